import type { Usage } from "#contract/call-record.ts";
import { concatChunks } from "#core/growing-buffer.ts";
import { EventBuffer, JsonTruncator } from "./event-buffer.ts";
import { ERROR_EVENT_PATTERN, type Framing, removeByteOrderMark } from "./framing.ts";
import { isObject, parseJson, toObject, unwrapArray } from "./json-values.ts";
import { isFailureEnvelope } from "./provider-error.ts";
import { type ResponseFormat, ResponseState } from "./response-state.ts";
import { isStatusMessage } from "./response-validity.ts";
import { estimateTextTokens } from "./token-estimate.ts";
import type { Failure, ParserOptions, ResponseDetails, ResponseParser } from "./wire-format.ts";

/** Matches every event with token counts, in any format. Most streams have them only at the end. */
const USAGE_PATTERN = /(?:usage|usageMetadata|timings)"\s*:\s*\{|eval_count"/;

/** Some servers put an event's type only in its SSE `event:` field. */
function addEventType(value: unknown, event: string): unknown {
  if (!event.startsWith("event:") || !isObject(value) || value.type !== undefined) return value;
  return { ...value, type: /^event: ?(\S*)/.exec(event)?.[1] };
}

/** Whether an event is neither JSON, nor a comment, an SSE field or the punctuation of an array. */
function isPlainText(event: string, data: string): boolean {
  if (data !== "") return !/^[{[]/.test(data);
  return /^\s*(?!(?:event|data|id|retry):)[^\s:,[\]]/.test(event);
}

/**
 * Events are decoded as Latin-1, which costs one copy, keeps every index a byte offset and cannot
 * split a character. The consumer of a non-ASCII value must decode it as UTF-8.
 */
export class StreamParser implements ResponseParser {
  readonly streamed = true;
  readonly #state: ResponseState;
  #buffer: EventBuffer | null = null;
  /** The last event that was not parsed, in case it has the latest cumulative usage. */
  #unparsedEvent: string | null = null;
  /** The first event that is plain text, HTML or only a status message. */
  #invalidEvent: unknown;
  #hasValidEvent = false;
  #isLastEventDropped = false;
  #textTokenCount = 0;
  readonly #format: ResponseFormat;
  readonly #framing: Framing;
  readonly #dropUsageChunk: boolean;
  readonly #toolCalls: ParserOptions["toolCalls"];

  constructor(
    format: ResponseFormat,
    framing: Framing,
    options: ParserOptions,
    state = new ResponseState(options),
  ) {
    this.#state = state;
    this.#format = format;
    this.#framing = framing;
    this.#dropUsageChunk = options.dropUsageChunk;
    this.#toolCalls = options.toolCalls;
  }

  get hasContent(): boolean {
    return this.#state.hasContent;
  }

  get isFinished(): boolean {
    return this.#state.isFinished && !this.#framing.isUnclosed;
  }

  get complete(): boolean {
    return this.#state.complete;
  }

  get failure(): Failure | null {
    return this.#state.failure;
  }

  get isInOversizedError(): boolean {
    return this.#buffer?.isOversizedError ?? false;
  }

  get details(): ResponseDetails {
    return this.#state.details;
  }

  get usage(): Usage | null {
    return this.#readPendingUsage().usage;
  }

  get isUsageFinal(): boolean {
    return this.#readPendingUsage().isUsageFinal;
  }

  get estimatedOutputTokens(): number {
    return Math.ceil(this.#textTokenCount);
  }

  push(chunk: Buffer): Buffer | null {
    const latin1 = chunk.toString("latin1");
    const output: Buffer[] = [];
    let runStart = 0;
    let start = 0;
    while (start < chunk.length) {
      const end = this.#framing.findEnd(chunk, start, latin1);
      if (end === -1) break;
      if (this.#buffer !== null) {
        this.#bufferChunk(chunk.subarray(start, end), output);
        this.#flushBuffer(output);
        runStart = end;
      } else if (!this.#readEvent(latin1.slice(start, end))) {
        if (start > runStart) output.push(chunk.subarray(runStart, start));
        runStart = end;
      }
      start = end;
    }
    if (start - runStart === chunk.length) return chunk.length > 0 ? chunk : null;
    if (start > runStart) output.push(chunk.subarray(runStart, start));
    if (start < chunk.length) this.#bufferChunk(chunk.subarray(start), output);
    return concatChunks(output);
  }

  end(): Buffer | null {
    const output: Buffer[] = [];
    this.#flushBuffer(output);
    const state = this.#state;
    if (state.hasUnexplainedFailure) state.recordError({});
    if (this.#invalidEvent !== undefined) this.#checkValidity();
    state.complete ||= this.isFinished;
    return concatChunks(output);
  }

  #bufferChunk(chunk: Buffer, output: Buffer[]): void {
    this.#buffer ??= new EventBuffer();
    const excess = this.#buffer.add(chunk);
    if (excess !== null) output.push(excess);
  }

  #flushBuffer(output: Buffer[]): void {
    if (this.#buffer === null) return;
    const { contents: event, isOversizedError } = this.#buffer;
    this.#buffer = null;
    if (event instanceof JsonTruncator) {
      const value = event.parse();
      // Truncation drops the event's name, and empties an `error` that is one long string.
      if (isOversizedError) this.#state.recordError(toObject(unwrapArray(value)));
      this.#readValue(value);
    } else if (this.#readEvent(event.toString("latin1"))) output.push(event);
  }

  /** Returns whether the event is forwarded. */
  #readEvent(text: string): boolean {
    const event = removeByteOrderMark(text);
    // The LF of a CRLF that spans two chunks is forwarded or dropped with the event that it ends.
    if (event === "\n") return !this.#isLastEventDropped;
    this.#isLastEventDropped = false;
    const state = this.#state;
    const tokenCount = estimateTextTokens(event, this.#format.textPattern);
    this.#textTokenCount += tokenCount;
    if (
      tokenCount > 0 &&
      state.hasContent &&
      !state.isFinished &&
      !this.#format.parsePattern.test(event) &&
      !(this.#toolCalls && this.#format.toolCallFormat?.pattern.test(event))
    ) {
      this.#unparsedEvent = event;
      return true;
    }
    const data = this.#framing.getData(event).trim();
    if (ERROR_EVENT_PATTERN.test(event)) {
      const errorText = data || event.slice(event.indexOf(":") + 1);
      state.recordError(toObject(parseJson(errorText) ?? { message: errorText }));
    }
    if (!this.#hasValidEvent && isPlainText(event, data)) this.#invalidEvent ??= event;
    if (data === "[DONE]") {
      this.#checkValidity();
      state.recordContent();
      state.complete = true;
      state.isUsageFinal ||= state.usage !== null && state.failure === null;
    } else if (data !== "") {
      const value = addEventType(parseJson(data), event);
      this.#readValue(value);
      this.#isLastEventDropped =
        this.#dropUsageChunk && this.#format.isUsageChunk?.(toObject(value)) === true;
    }
    return !this.#isLastEventDropped;
  }

  #readValue(value: unknown): void {
    const event = unwrapArray(value);
    if (!isObject(event)) return;
    if (!this.#hasValidEvent) {
      const isMessage = isStatusMessage(event);
      this.#hasValidEvent = !isMessage && event.choices !== null;
      if (!this.#hasValidEvent) this.#invalidEvent ??= event;
      if (isMessage) return;
    }
    if (isFailureEnvelope(event)) this.#state.recordError(event);
    this.#state.recordModel(event.model);
    const usage = this.#state.usage;
    this.#format.readEvent(event, this.#state);
    if (this.#toolCalls) this.#format.toolCallFormat?.read(event, this.#toolCalls);
    if (this.#state.usage !== usage) this.#unparsedEvent = null;
  }

  /** Call at the end of the stream. */
  #checkValidity(): void {
    if (!this.#hasValidEvent) this.#state.recordInvalidBody(this.#invalidEvent);
  }

  #readPendingUsage(): ResponseState {
    const event = this.#unparsedEvent;
    this.#unparsedEvent = null;
    if (event !== null && USAGE_PATTERN.test(event)) {
      // A separate state keeps this older event from overwriting `isFinished` or `complete`.
      const scratch = new ResponseState();
      this.#format.readEvent(toObject(parseJson(this.#framing.getData(event))), scratch);
      if (scratch.usage !== null) {
        this.#state.recordUsage(scratch.usage, this.#state.isFinished || this.#state.complete);
      }
    }
    return this.#state;
  }
}
