import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  type Server,
  type ServerResponse,
} from "node:http";
import type { Duplex } from "node:stream";
import { type Clock, waitWithTimeout } from "#core/clock.ts";
import { forwardedAttempts } from "../http/route.ts";

/** What a replica adds to a request that it forwards. */
export interface Forwarding {
  readonly replicaId: number;
  /** The remote address of the client's connection. */
  readonly address: string;
  readonly elapsedMs: number;
  /** The `state` that an earlier attempt passed to `allowRetry`. */
  readonly retryState?: object;
}

/** In a request, a `Forwarding`. In a 102 response, the state that was passed to `allowRetry`. */
export const FORWARDING_HEADER = "x-headgate-forwarding";

const SERVER_OPTIONS = { maxHeaderSize: 128 * 1024, keepAliveTimeout: 60_000 };
/** How long the end of a term waits for changes that are in progress. */
const CLOSE_TIMEOUT_MS = 1000;

export function encodeHeaderValue(value: object): string {
  return Buffer.from(JSON.stringify(value)).toString("base64url");
}

export function decodeHeaderValue<Value>(text: string | string[] | undefined): Value {
  return JSON.parse(Buffer.from(String(text), "base64url").toString());
}

/** Serves the requests of each replica's `LeaderProxy` for one term. Its note has the protocol. */
export class TunnelServer {
  readonly #server: Server;
  /** Each has its replica's id from its first request on. */
  readonly #sockets = new Map<Duplex, number | null>();
  /** The open responses, by whether their replica would send the request again. */
  readonly #retryability = new Map<ServerResponse, boolean>();
  #isClosing = false;
  readonly #listener: RequestListener;
  readonly #clock: Clock;

  constructor(listener: RequestListener, clock: Clock) {
    this.#listener = listener;
    this.#clock = clock;
    this.#server = createServer(SERVER_OPTIONS)
      .on("request", (request, response) => this.#handleRead(request, response))
      .on("checkContinue", (request, response) => this.#handleChange(request, response));
    this.#server.maxHeadersCount = 0;
  }

  /** `socket` must be authenticated, because its requests state their client's address. */
  accept(socket: Duplex): void {
    if (this.#isClosing) return void socket.destroy();
    this.#sockets.set(socket, null);
    socket.once("close", () => this.#sockets.delete(socket));
    this.#server.emit("connection", socket);
  }

  /** A frozen replica does not close its tunnels, and its leases would hold their slots indefinitely. */
  disconnectReplica(replicaId: number): void {
    for (const [socket, id] of this.#sockets) if (id === replicaId) socket.destroy();
  }

  /** Disconnects the requests that the next leader can serve, and waits for the others. */
  async close(): Promise<void> {
    this.#isClosing = true;
    const closings: Promise<unknown>[] = [];
    const activeSockets = new Set<unknown>();
    for (const [response, isRetryable] of this.#retryability) {
      if (isRetryable && !response.writableEnded) continue;
      activeSockets.add(response.socket);
      closings.push(new Promise((resolve) => response.once("close", resolve)));
    }
    for (const socket of this.#sockets.keys()) if (!activeSockets.has(socket)) socket.destroy();
    await waitWithTimeout(Promise.all(closings), CLOSE_TIMEOUT_MS, this.#clock);
  }

  #handleRead(request: IncomingMessage, response: ServerResponse): void {
    if (!this.#register(request, response, true)) return;
    // Only a lease has a body, whose end means that its client has disconnected.
    if (request.headers["transfer-encoding"]) request.resume().on("end", () => response.destroy());
    this.#listener(request, response);
  }

  #handleChange(request: IncomingMessage, response: ServerResponse): void {
    if (!this.#register(request, response, false)) return;
    response.writeContinue();
    request.once("readable", () => {
      if (!request.destroyed) this.#listener(request, response);
    });
  }

  /** Returns false, and disconnects, if the term is ending. */
  #register(request: IncomingMessage, response: ServerResponse, isRetryable: boolean): boolean {
    if (this.#isClosing) {
      response.destroy();
      return false;
    }
    const forwarding = decodeHeaderValue<Forwarding>(request.headers[FORWARDING_HEADER]);
    if (!request.socket.destroyed) this.#sockets.set(request.socket, forwarding.replicaId);
    // A tunnel carries one request at a time.
    const property = { value: forwarding.address, configurable: true };
    Object.defineProperty(request.socket, "remoteAddress", property);
    this.#retryability.set(response, isRetryable);
    response.once("close", () => this.#retryability.delete(response));
    forwardedAttempts.set(request, {
      elapsedMs: forwarding.elapsedMs,
      allowRetry: (state) => {
        const firstState = (forwarding.retryState as typeof state | undefined) ?? state;
        if (this.#retryability.has(response)) this.#sendRetryState(response, firstState);
        return firstState;
      },
    });
    return true;
  }

  #sendRetryState(response: ServerResponse, state: object): void {
    this.#retryability.set(response, true);
    response.writeInformation(102, { [FORWARDING_HEADER]: encodeHeaderValue(state) }, () => {
      if (this.#isClosing && !response.writableEnded) response.destroy();
    });
  }
}
