import { once } from "node:events";
import {
  createServer,
  type IncomingMessage,
  type RequestListener,
  type Server,
  type ServerResponse,
} from "node:http";
import type { AddressInfo, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { HeadgateError } from "#core/errors.ts";
import { GATEWAY_PREFIX } from "#gateway/call-url.ts";
import type { ServerOptions } from "../options.ts";
import { createErrorReply, sendReply } from "./send-reply.ts";

const SERVER_OPTIONS = {
  maxHeaderSize: 64 * 1024,
  headersTimeout: 60_000,
  // Bounds slow uploads. A body is read before its call is queued, so queue time does not count.
  requestTimeout: 300_000,
  // Above the idle timeouts of clients and load balancers, so none reuses a closing connection.
  keepAliveTimeout: 620_000,
};
const MAX_CONNECTIONS = 50_000;
const MAX_PIPELINED_REQUESTS = 100;
const LISTEN_BACKLOG = 65_535;
const CLOSE_TIMEOUT_MS = 2000;

const API_PATH = /^\/(api(\/|$)|metrics\/?$)/;

const WEBSOCKET_REJECTION = createErrorReply(
  new HeadgateError("websocket_unsupported", "Headgate does not relay WebSockets. Use HTTP"),
);

export interface RequestHandler {
  handle(incoming: IncomingMessage, response: ServerResponse, path: string): unknown;
}

export interface ServerHandlers {
  readonly gateway: { handle(incoming: IncomingMessage, response: ServerResponse): void };
  readonly api: RequestHandler;
  readonly dashboard: RequestHandler;
  /** Takes the connections of other replicas. */
  readonly tunnels?: {
    isTunnelRequest(incoming: IncomingMessage): boolean;
    accept(socket: Duplex): void;
  };
}

/** Passes a request that is not a call to the API or to the pages. */
export function routeRequest(
  { api, dashboard }: Pick<ServerHandlers, "api" | "dashboard">,
  request: IncomingMessage,
  response: ServerResponse,
): void {
  const [path = ""] = (request.url ?? "").split("?", 1);
  void (API_PATH.test(path) ? api : dashboard).handle(request, response, path);
}

/** A count, because a `Set` would keep closed responses alive, as `TransientMap` explains. */
interface OpenResponses {
  count: number;
  onEmpty?: () => void;
}

const openResponsesByServer = new WeakMap<Server, OpenResponses>();

/**
 * Defers a pipelined request until its response has the socket. Before that, Node does not report a
 * client disconnect on the response, so the call would never release its slot.
 */
function deferPipelinedRequests(listener: RequestListener): RequestListener {
  const pipelines = new WeakMap<Socket, { deferredCount: number }>();
  return (request, response) => {
    if (response.socket !== null) return listener(request, response);
    const pipeline = pipelines.getOrInsert(request.socket, { deferredCount: 0 });
    if (++pipeline.deferredCount > MAX_PIPELINED_REQUESTS) return request.socket.destroy();
    return response.once("socket", () => {
      pipeline.deferredCount -= 1;
      // Node has not finished assigning the socket when it emits this event.
      process.nextTick(listener, request, response);
    });
  };
}

export async function startListening(
  handlers: ServerHandlers,
  { host, port }: ServerOptions,
): Promise<Server> {
  const { gateway, tunnels } = handlers;
  const openResponses: OpenResponses = { count: 0 };
  // One listener for all responses, because a closure would use memory for each queued call.
  function onResponseClose(): void {
    if (--openResponses.count === 0) openResponses.onEmpty?.();
  }
  const handleRequest: RequestListener = (request, response) => {
    openResponses.count++;
    response.on("close", onResponseClose);
    const url = request.url ?? "";
    if (request.headers.upgrade?.toLowerCase().includes("websocket")) {
      void sendReply(response, WEBSOCKET_REJECTION);
    } else if (url.startsWith(GATEWAY_PREFIX)) {
      gateway.handle(request, response);
    } else routeRequest(handlers, request, response);
  };
  // Any other upgrade request, such as h2c, is served as plain HTTP.
  const shouldUpgradeCallback = (request: IncomingMessage): boolean =>
    tunnels?.isTunnelRequest(request) ?? false;
  const server = createServer(
    { ...SERVER_OPTIONS, shouldUpgradeCallback },
    deferPipelinedRequests(handleRequest),
  );
  server.on("upgrade", (_request, socket) => tunnels?.accept(socket));
  openResponsesByServer.set(server, openResponses);
  server.maxConnections = MAX_CONNECTIONS;
  // By default Node silently drops excess headers. `maxHeaderSize` already bounds their total.
  server.maxHeadersCount = 0;
  server.listen({ host, port, backlog: LISTEN_BACKLOG });
  await once(server, "listening").catch((error: Error) => {
    throw new Error(`${error.message}. Choose another --port or --host.`);
  });
  return server;
}

/** The URL at which a client on this machine reaches `server`. */
export function getLocalUrl(server: Server): string {
  const { address, family, port } = server.address() as AddressInfo;
  if (address === "0.0.0.0" || address === "::") return `http://127.0.0.1:${port}`;
  return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
}

/** Waits for open responses only: a connection with an incomplete request does not delay the exit. */
export async function stopListening(server: Server): Promise<void> {
  const timeout = setTimeout(() => server.closeAllConnections(), CLOSE_TIMEOUT_MS);
  const closed = new Promise((resolve) => server.close(resolve));
  const openResponses = openResponsesByServer.get(server);
  if (openResponses?.count) {
    const emptied = Promise.withResolvers<void>();
    openResponses.onEmpty = emptied.resolve;
    await Promise.race([closed, emptied.promise]);
  }
  clearTimeout(timeout);
  server.closeAllConnections();
  await closed;
}
