import { addAbortListener } from "node:events";
import {
  type Agent,
  type ClientRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  type ServerResponse,
} from "node:http";
import { pipeline } from "node:stream/promises";
import { type Clock, sleep } from "#core/clock.ts";
import { createLeaderUnavailableError, HeadgateError } from "#core/errors.ts";
import { createErrorReply, STALLED_READER_TIMEOUT_MS, sendReply } from "../http/send-reply.ts";
import {
  decodeHeaderValue,
  encodeHeaderValue,
  FORWARDING_HEADER,
  type Forwarding,
} from "./tunnel-server.ts";

const HOLD_TIMEOUT_MS = 30_000;
/** The hold timeout of a replica that is about to exit. */
export const FINAL_HOLD_TIMEOUT_MS = 1000;
const RETRY_DELAY_MS = 50;
/** The maximum body size of the routes that call `allowRetry`. */
const MAX_RETRY_BODY_BYTES = 1024 * 1024;
const LEASE_PATH = /^\/api\/activities\/[^/?]+\/lease\/?(\?|$)/;
const HOP_BY_HOP_HEADER = /^(connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect)$/;

interface Dependencies {
  waitForAgent(signal: AbortSignal): Promise<Agent>;
  readonly replicaId: number;
  readonly clock: Clock;
}

function getEndToEndHeaders(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !HOP_BY_HOP_HEADER.test(name)),
  );
}

/** One client request, over all its attempts. `LeaderProxy` describes when it is sent again. */
export class ForwardedRequest {
  readonly #incoming: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #dependencies: Dependencies;
  readonly #kind: "read" | "lease" | "change";
  readonly #receivedAt: number;
  #holdDeadline: number;
  #isFinal = false;
  /** Aborting it ends the current wait for a leader. */
  #hold = new AbortController();
  #upstream: ClientRequest | null = null;
  #retryState: object | undefined;
  /** `null` until a leader has asked for the body. */
  #body: { readonly chunks: Buffer[]; byteCount: number } | null = null;

  constructor(incoming: IncomingMessage, response: ServerResponse, dependencies: Dependencies) {
    this.#incoming = incoming;
    this.#response = response;
    this.#dependencies = dependencies;
    const { method, url = "" } = incoming;
    if (method === "GET" && LEASE_PATH.test(url)) this.#kind = "lease";
    else this.#kind = method === "GET" || method === "HEAD" ? "read" : "change";
    this.#receivedAt = dependencies.clock.monotonicNow();
    this.#holdDeadline = this.#receivedAt + HOLD_TIMEOUT_MS;
    response.once("close", () => {
      this.#hold.abort();
      if (this.#kind === "lease") this.#upstream?.end();
      else if (!response.writableFinished) this.#upstream?.destroy();
    });
  }

  async run(): Promise<void> {
    const response = this.#response;
    const { clock } = this.#dependencies;
    while (!response.destroyed) {
      if (response.headersSent && this.#isFinal) return void response.end();
      const agent = await this.#waitForAgent();
      if (response.destroyed) return;
      if (agent && (await this.#runAttempt(agent).catch(() => false))) return;
      const isTimedOut = clock.monotonicNow() >= this.#holdDeadline;
      if (!response.headersSent && (isTimedOut || !this.#canRetry())) return this.#sendError();
      if (isTimedOut) {
        // An open lease waits for a leader without a timeout, since its client may never reopen it.
        response.write(": keep-alive\n\n");
        this.#extendHold();
      }
      await sleep(RETRY_DELAY_MS, clock);
    }
  }

  /** Ends a lease, and repeats a long-poll without its wait. */
  stopWaiting(): void {
    this.#isFinal = true;
    this.#extendHold();
    this.#hold.abort();
    const isPolling = this.#retryState && !this.#response.headersSent && this.#canRetry();
    if (this.#kind === "lease" || isPolling) this.#upstream?.destroy();
  }

  #extendHold(): void {
    const timeoutMs = this.#isFinal ? FINAL_HOLD_TIMEOUT_MS : HOLD_TIMEOUT_MS;
    this.#holdDeadline = this.#dependencies.clock.monotonicNow() + timeoutMs;
  }

  #canRetry(): boolean {
    if (!this.#body) return true;
    const isStored = this.#incoming.readableEnded && this.#body.byteCount <= MAX_RETRY_BODY_BYTES;
    return isStored && this.#retryState !== undefined;
  }

  /** Returns `null` at `#holdDeadline`, or when `#hold` aborts. */
  async #waitForAgent(): Promise<Agent | null> {
    const { waitForAgent, clock } = this.#dependencies;
    const hold = new AbortController();
    this.#hold = hold;
    const timer = clock.setTimer(this.#holdDeadline - clock.monotonicNow(), () => hold.abort());
    const aborted = Promise.withResolvers<null>();
    using _listener = addAbortListener(hold.signal, () => aborted.resolve(null));
    const agent = waitForAgent(hold.signal).catch(() => null);
    return await Promise.race([agent, aborted.promise]).finally(() => timer.cancel());
  }

  /** Resolves with whether the client's response is finished, and rejects on a disconnect. */
  async #runAttempt(agent: Agent): Promise<boolean> {
    const incoming = this.#incoming;
    const { method, url: path } = incoming;
    const upstream = request({ agent, method, path, headers: this.#buildHeaders() });
    this.#upstream = upstream;
    let isAccepted = false;
    upstream.on("continue", () => this.#sendBody(upstream));
    upstream.on("information", ({ statusCode, headers }) => {
      if (statusCode !== 102) return;
      isAccepted = true;
      this.#retryState = decodeHeaderValue(headers[FORWARDING_HEADER]);
    });
    if (this.#kind === "read") upstream.end();
    else upstream.flushHeaders();
    try {
      const reply = await new Promise<IncomingMessage>((resolve, reject) => {
        upstream.on("response", resolve).on("error", reject);
      });
      if (this.#kind === "lease" && reply.statusCode === 200) await this.#relayEvents(reply);
      else if (!this.#response.headersSent) await this.#relayReply(reply);
      // A reopened lease was rejected. A status below 500, as for a revoked key, is permanent.
      else if (Number(reply.statusCode) < 500) this.#response.end();
      else return false;
      return true;
    } finally {
      if (isAccepted && !this.#isFinal) this.#extendHold();
      this.#upstream = null;
      if (!upstream.writableEnded) upstream.destroy();
      // The rest of a rejected upload is discarded, so that its client can read the response.
      if (this.#body) incoming.unpipe(upstream).resume();
    }
  }

  #buildHeaders(): OutgoingHttpHeaders {
    const { headers, socket } = this.#incoming;
    const elapsedMs = Math.floor(this.#dependencies.clock.monotonicNow() - this.#receivedAt);
    const forwarding: Forwarding = {
      replicaId: this.#dependencies.replicaId,
      address: socket.remoteAddress ?? "",
      elapsedMs: this.#isFinal ? Number.MAX_SAFE_INTEGER : elapsedMs,
      retryState: this.#retryState,
    };
    const { "content-length": length, ...forwarded } = getEndToEndHeaders(headers);
    forwarded[FORWARDING_HEADER] = encodeHeaderValue(forwarding);
    if (this.#kind === "read") return forwarded;
    if (this.#kind === "lease") return { ...forwarded, "transfer-encoding": "chunked" };
    // An empty body is chunked, because the leader waits for its end.
    const framing =
      Number(length) > 0 ? { "content-length": length } : { "transfer-encoding": "chunked" };
    return { ...forwarded, ...framing, expect: "100-continue" };
  }

  #sendBody(upstream: ClientRequest): void {
    if (this.#body) return void upstream.end(Buffer.concat(this.#body.chunks));
    const body = { chunks: [] as Buffer[], byteCount: 0 };
    this.#body = body;
    this.#incoming.pipe(upstream);
    this.#incoming.on("data", (chunk: Buffer) => {
      body.byteCount += chunk.length;
      if (body.byteCount <= MAX_RETRY_BODY_BYTES) body.chunks.push(chunk);
    });
  }

  #writeHead({ statusCode = 500, headers }: IncomingMessage): void {
    this.#response.writeHead(statusCode, getEndToEndHeaders(headers));
    this.#response.setTimeout(STALLED_READER_TIMEOUT_MS);
  }

  async #relayReply(reply: IncomingMessage): Promise<void> {
    this.#writeHead(reply);
    // A failure destroys the response, so the client cannot take a truncated body for a whole one.
    await pipeline(reply, this.#response);
  }

  /** Writes only whole events, because the next attempt continues the same response. */
  async #relayEvents(reply: IncomingMessage): Promise<void> {
    const response = this.#response;
    if (!response.headersSent) this.#writeHead(reply);
    let partialEvent = "";
    for await (const text of reply.setEncoding("utf8")) {
      const events = (partialEvent + text).split("\n\n");
      partialEvent = events.pop() ?? "";
      for (const event of events) response.write(`${event}\n\n`);
      if (this.#isFinal) break;
      this.#extendHold();
    }
    response.end();
  }

  #sendError(): Promise<void> {
    const error = this.#body
      ? new HeadgateError(
          "leader_lost",
          "The connection to the leader closed during this request, which may have been applied. Check before you retry",
        )
      : createLeaderUnavailableError();
    return sendReply(this.#response, createErrorReply(error));
  }
}
