import type { RateLimitHeaders } from "#contract/admission.ts";
import type { Usage } from "#contract/call-record.ts";
import type { Clock, Timer } from "#core/clock.ts";
import { HOUR_MS } from "#core/time.ts";
import type { AccountIdScanner } from "#protocols/account-ids.ts";
import { parseRateLimitHeaders } from "#protocols/rate-limit-headers.ts";
import type { ToolCalls } from "#protocols/tool-calls.ts";
import type { HeaderMap, ResponseParser } from "#protocols/wire-format.ts";
import { classifyAttempt } from "./attempt-classifier.ts";
import {
  type AttemptOutcome,
  classifyNetworkError,
  createFinalOutcome,
} from "./attempt-outcome.ts";
import type { CallError } from "./call-control.ts";
import { buildResponseHeaders } from "./headers.ts";
import { Redactor } from "./redactor.ts";
import { resolveRedirect } from "./redirect.ts";
import { type ResponseTarget, ResponseWriter } from "./response-writer.ts";
import type { UpstreamRequest } from "./upstream-request.ts";
import { UpstreamResponseHandler } from "./upstream-response-handler.ts";

/** The start of a response is buffered, so that an early error can still be retried. */
const INITIAL_BUFFER_MS = 2000;
const INITIAL_BUFFER_BYTES = 64 * 1024;
/** How long a provider may keep a stream open after its terminal event. */
const STREAM_CLOSE_TIMEOUT_MS = 500;
/** Of an error, which is buffered to be classified, or of the bytes after a terminal event. */
const MAX_BUFFERED_BYTES = 16 * 2 ** 20;
/** Added to the provider's `timeoutMs`, so that keep-alives cannot hold a slot indefinitely. */
const MAX_ATTEMPT_EXTRA_MS = 2 * HOUR_MS;
const MAX_RESPONSE_BYTES = 512 * 2 ** 20;
/** Lets the provider see the socket close before the next call takes the slot. */
const SOCKET_CLOSE_DELAY_MS = 10;
/** A reused connection that closes this soon was already being closed when the request was sent. */
const STALE_CONNECTION_MS = 1000;

export interface AttemptListener extends ResponseTarget {
  /** Receives the tool calls of the response, unless it is `null`. */
  readonly toolCalls: ToolCalls | null;
  /** Scans a successful response, unless it is `null`. */
  readonly accountIds: AccountIdScanner | null;
  onAccountIds(keys: readonly string[]): void;
  onRateLimitHeaders(headers: RateLimitHeaders): void;
  /**
   * The first byte is about to be written to the client, so no retry can follow. If `usage` is
   * `null`, it is called again once the stream reports the usage of the prompt.
   */
  onAccepted(usage: Usage | null): void;
  /** Called before the client receives the id of a response that runs in the background. */
  onBackgroundResponse(responseId: string): void;
}

/** One request to a provider. Relays the response except for its end, which `Call` writes. */
export class UpstreamAttempt {
  readonly request: UpstreamRequest;
  /** A reading of `clock.monotonicNow()`. */
  readonly startedAt: number;
  readonly handler = new UpstreamResponseHandler(this);
  /** As the provider sent them. */
  responseHeaders: HeaderMap = {};
  /** `null` until the response headers arrive. */
  writer: ResponseWriter | null = null;
  /** `null` unless the response is a 2xx. */
  parser: ResponseParser | null = null;
  /** The response stopped before the end of its HTTP message. */
  isTruncated = false;
  /** The provider closed an idle connection as it was being reused, so it processed nothing. */
  isConnectionStale = false;
  /** Sent to the client instead of a redirect that is not safe to relay. */
  redirectError: CallError | null = null;
  readonly #outcome = Promise.withResolvers<AttemptOutcome>();
  readonly #listener: AttemptListener;
  readonly #clock: Clock;
  #redactor: Redactor | null = null;
  #receivedBytes = 0;
  /** Each phase needs one timer, which replaces the previous one. */
  #timer: Timer | null = null;
  #hasTerminalEvent = false;
  #finishReason: "unseen" | "buffered" | "flushed" = "unseen";
  #hasReportedUsage = false;
  #hasReportedId = false;

  constructor(request: UpstreamRequest, listener: AttemptListener, clock: Clock) {
    this.request = request;
    this.#listener = listener;
    this.#clock = clock;
    this.startedAt = clock.monotonicNow();
  }

  /** Never rejects. After an abort, resolves only once the socket is closed. */
  get outcome(): Promise<AttemptOutcome> {
    return this.#outcome.promise;
  }

  cancel(): void {
    // A client that stops reading at the finish reason has received the whole output.
    this.#abortUpstream(this.parser?.isFinished ? null : createFinalOutcome("cancelled"));
  }

  onHeaders(status: number, headers: HeaderMap): void {
    const { target, metadata, hasAddedUsageOption } = this.request;
    this.responseHeaders = headers;
    const sentAt = this.#clock.now() - this.#getElapsedMs();
    const rateLimits = parseRateLimitHeaders(headers, sentAt);
    if (rateLimits !== null) this.#listener.onRateLimitHeaders(rateLimits);
    const { secrets } = target;
    this.#redactor = new Redactor(status < 300 ? secrets.distinctive : secrets.all);
    const relayed = status >= 300 && status < 400 ? this.#rewriteLocation(headers) : headers;
    const headerList = buildResponseHeaders(relayed, secrets);
    if (status < 300) {
      this.parser = target.endpoint.wireFormat.createParser({
        status,
        contentType: String(headers["content-type"] ?? ""),
        stream: metadata.stream,
        dropUsageChunk: hasAddedUsageOption,
        errorRules: target.provider.errorRules,
        clock: this.#clock,
        toolCalls: this.#listener.toolCalls,
      });
      if (this.parser.streamed) headerList.push("x-accel-buffering", "no");
      this.#setTimer(INITIAL_BUFFER_MS, () => this.#flush());
    }
    const length = headers["content-length"];
    const hasLength = length !== undefined && !this.parser?.streamed && !this.handler.isDecoding;
    const contentLength = hasLength ? Number(length) : null;
    this.writer = new ResponseWriter(this.#listener, status, headerList, contentLength);
    if (this.redirectError !== null) this.#abortUpstream(null);
  }

  onChunk(chunk: Buffer): void {
    const { writer, parser } = this;
    if (writer === null) return;
    this.#receivedBytes += chunk.length;
    const hasOutput = this.#consumeBytes(this.#redactor?.push(chunk));
    if (this.#isOverLimit()) this.#abortUpstream(createFinalOutcome("broken", "endless_answer"));
    else if (parser === null || this.#hasTerminalEvent || parser.isInOversizedError) {
      if (writer.buffer.length > MAX_BUFFERED_BYTES) this.#abortUpstream(null);
    } else if (parser.failure !== null || parser.complete) {
      this.#hasTerminalEvent = true;
      this.#setTimer(STREAM_CLOSE_TIMEOUT_MS, () => this.#abortUpstream(null));
    } else if (parser.isFinished && this.#finishReason !== "flushed" && this.#hasToolCalls()) {
      this.#bufferFinishReason();
    } else if (hasOutput && this.#receivedBytes !== writer.contentLength) {
      const isBufferFull = writer.buffer.length >= INITIAL_BUFFER_BYTES;
      if (writer.headersSent || parser.hasContent || isBufferFull) this.#flush();
    }
  }

  onEnd(): void {
    this.#consumeBytes(this.#redactor?.end(false));
    this.#end(null);
  }

  onError(error: NodeJS.ErrnoException): void {
    // An error status or a terminal event has already determined the outcome.
    if (this.#hasTerminalEvent || (this.writer !== null && this.parser === null)) {
      this.#end(null);
      return;
    }
    const outcome = classifyNetworkError(error, this.handler.isSent);
    const isDropped =
      outcome.result === "broken" &&
      this.writer === null &&
      this.#getElapsedMs() <= STALE_CONNECTION_MS;
    this.isConnectionStale = isDropped && this.handler.hasNoResponseOnReusedConnection;
    if (this.isConnectionStale) this.#end({ ...outcome, isRetryable: true });
    else this.#end(isDropped ? { ...outcome, isDropped } : outcome);
  }

  #hasToolCalls(): boolean {
    return Boolean(this.#listener.toolCalls?.names.size);
  }

  /**
   * A client may send its tool results as soon as it reads the finish reason, but the ids are linked
   * only when the call ends. The finish reason therefore waits for the terminal event.
   */
  #bufferFinishReason(): void {
    if (this.#finishReason === "buffered") return;
    this.#finishReason = "buffered";
    this.#setTimer(STREAM_CLOSE_TIMEOUT_MS, () => {
      this.#finishReason = "flushed";
      this.#clearTimer();
      this.#flush();
    });
  }

  #getElapsedMs(): number {
    return this.#clock.monotonicNow() - this.startedAt;
  }

  #rewriteLocation(headers: HeaderMap): HeaderMap {
    const [location] = [headers.location].flat();
    if (location === undefined) return headers;
    const result = resolveRedirect(location, this.request);
    if (typeof result === "string") return { ...headers, location: result };
    this.redirectError = result;
    return headers;
  }

  /** Passes `redacted` through the parser to the writer. Returns whether the writer got any bytes. */
  #consumeBytes(redacted: Buffer | undefined): boolean {
    if (redacted === undefined || redacted.length === 0) return false;
    const keys = this.parser && this.#listener.accountIds?.push(redacted);
    if (keys?.length) this.#listener.onAccountIds(keys);
    const bytes = this.parser === null ? redacted : this.parser.push(redacted);
    if (bytes !== null) this.writer?.buffer.add(bytes);
    return bytes !== null;
  }

  #isOverLimit(): boolean {
    const { provider, endpoint } = this.request.target;
    // A file download may be of any size.
    if (this.#receivedBytes > MAX_RESPONSE_BYTES && endpoint.operation !== "other") return true;
    return this.#getElapsedMs() > provider.timeoutMs + MAX_ATTEMPT_EXTRA_MS;
  }

  #flush(): void {
    if (this.writer === null) return;
    if (!this.writer.headersSent) this.#clearTimer();
    this.#reportBackgroundResponse();
    if (!this.#hasReportedUsage) {
      // Compatible servers send zeros as placeholders.
      const usage = this.parser?.usage?.inputTokens ? this.parser.usage : null;
      this.#hasReportedUsage = usage !== null;
      if (usage !== null || !this.writer.headersSent) this.#listener.onAccepted(usage);
    }
    if (this.writer.flush() || this.#timer !== null) return;
    this.handler.pause();
    // A client that has stopped reading would otherwise hold its slot indefinitely.
    const { response } = this.#listener;
    this.#setTimer(this.request.target.provider.timeoutMs, () => response.destroy());
    response.once("drain", () => {
      if (!this.#hasTerminalEvent && !this.handler.isClosed) this.#clearTimer();
      this.handler.resume();
    });
  }

  #reportBackgroundResponse(): void {
    const responseId = this.request.metadata.isBackground && this.parser?.details.id;
    if (!responseId || this.#hasReportedId) return;
    this.#hasReportedId = true;
    this.#listener.onBackgroundResponse(responseId);
  }

  #setTimer(delayMs: number, callback: () => void): void {
    this.#timer?.cancel();
    this.#timer = this.#clock.setTimer(delayMs, callback);
  }

  #clearTimer(): void {
    this.#timer?.cancel();
    this.#timer = null;
  }

  #abortUpstream(interruption: AttemptOutcome | null): void {
    if (this.handler.isClosed) return;
    this.handler.abort();
    const outcome = this.#hasTerminalEvent ? null : interruption;
    this.#setTimer(SOCKET_CLOSE_DELAY_MS, () => this.#end(outcome));
  }

  /** Without an `interruption`, the outcome is classified from the response. */
  #end(interruption: AttemptOutcome | null): void {
    this.#clearTimer();
    this.isTruncated = interruption !== null;
    this.#consumeBytes(this.#redactor?.end(true));
    const remainder = this.parser?.end();
    if (remainder) this.writer?.buffer.add(remainder);
    this.#reportBackgroundResponse();
    this.#outcome.resolve(interruption ?? classifyAttempt(this, this.#clock));
  }
}
