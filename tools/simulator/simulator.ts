import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Clock } from "#core/clock.ts";
import { systemClock } from "#core/system-clock.ts";
import type { Certificate } from "./certificate.ts";
import { BASE_PATHS } from "./endpoints.ts";
import type { Fault } from "./faults.ts";
import type { Vendor } from "./formats/format.ts";
import { type Counts, SimulatedProvider } from "./provider.ts";
import { receiveBody } from "./request-body.ts";
import type { Settings } from "./settings.ts";
import type { SimulatedCall } from "./simulated-call.ts";

export interface Simulator {
  /** The origin, such as `http://127.0.0.1:41234`. */
  readonly url: string;
  readonly counts: Readonly<Counts>;
  /** The latest requests, oldest first. */
  readonly calls: readonly SimulatedCall[];
  /** The base URL that this kind of provider's official SDK would be given. */
  getBaseUrl(kind: Vendor["kind"]): string;
  configure(changes: Partial<Settings>): void;
  /** Applies the fault to the next `times` requests that no limit rejects, after any faults injected earlier. */
  injectFault(fault: Fault, times?: number): void;
  /** The request with this number, counted from 1, once it has arrived in full. */
  waitForRequest(number: number): Promise<SimulatedCall>;
  waitUntil(condition: (counts: Readonly<Counts>) => boolean): Promise<void>;
  /** Lets every held call finish, and holds no more. */
  release(): void;
  close(): Promise<void>;
}

export type SimulatorOptions = Partial<Settings> & {
  clock?: Clock;
  /** If it is set, the provider serves HTTPS. */
  certificate?: Certificate;
};

// Benchmarks open thousands of connections at once.
const BACKLOG = 4096;

/** Starts an LLM provider on a free loopback port, with configurable limits and faults. */
export async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  const { clock = systemClock, certificate, ...settings } = options;
  const provider = new SimulatedProvider(clock);
  provider.configure(settings);

  const latestCalls = new WeakMap<Socket, SimulatedCall>();
  const onRequest: RequestListener = (request, response) => {
    receiveBody(request, provider.settings.maxParsedBytes, (body) => {
      latestCalls.set(request.socket, provider.receive(request, body, response));
    });
  };
  const serverOptions = { keepAliveTimeout: 0, requestTimeout: 0, ...certificate };
  const server = certificate
    ? createTlsServer(serverOptions, onRequest)
    : createServer(serverOptions, onRequest);
  server.on(certificate ? "secureConnection" : "connection", (socket: Socket) => {
    const onDisconnect = (): void => {
      const call = latestCalls.get(socket);
      if (call) provider.end(call, "disconnected");
    };
    // "close" alone comes late enough for the caller's next request to overtake it.
    socket.on("end", onDisconnect).on("error", onDisconnect).on("close", onDisconnect);
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: BACKLOG }), "listening");
  const { port } = server.address() as AddressInfo;
  const url = `${certificate ? "https" : "http"}://127.0.0.1:${port}`;

  const { counts, log } = provider;
  async function waitUntil(condition: (counts: Readonly<Counts>) => boolean): Promise<void> {
    while (!condition(counts)) await once(provider.changes, "change");
  }
  return {
    url,
    counts,
    calls: log,
    waitUntil,
    getBaseUrl: (kind) => url + BASE_PATHS[kind],
    configure: (changes) => provider.configure(changes),
    injectFault(fault, times = 1) {
      for (let count = 0; count < times; count++) provider.injected.push(fault);
    },
    async waitForRequest(number) {
      await waitUntil(({ received }) => received >= number);
      const call = log.at(number - counts.received - 1);
      if (!call) throw new Error(`Request ${number} is no longer in the log; raise logSize.`);
      return call;
    },
    release() {
      provider.configure({ hold: false });
      for (const call of provider.open) call.release();
    },
    async close() {
      if (!server.listening) return;
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
