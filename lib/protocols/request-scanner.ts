import { mayStartAccountId } from "./account-ids.ts";
import {
  BACKSLASH,
  COLON,
  COMMA,
  findStringEnd,
  isContainerEnd,
  isContainerStart,
  isEscaped,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  SPACE,
} from "./json-bytes.ts";
import { parseJson } from "./json-values.ts";
import { type MessageIndex, MIN_OMITTED_BYTES } from "./message-index.ts";
import type { ByteRange } from "./wire-format.ts";

/** Far longer than any real model name or option. A longer key or value is ignored. */
export const MAX_VALUE_BYTES = 4096;
const MIN_ATTACHMENT_BYTES = 2048;
const ATTACHMENT_PREFIX = /^(?:data:[\w/\\.+;=-]+;base64,|[\w+/\\-]{128})/;
const MAX_ACCOUNT_ID_OFFSETS = 1024;
const NO_OFFSET = -1;

/** Each has an id, or an object with an `id` or a `previous_message_id`. */
export const ACCOUNT_ID_KEYS = [
  "previous_response_id",
  "previous_interaction_id",
  "conversation",
  "thread",
  "container",
  "cachedContent",
  "cached_content",
  "input_file_id",
  "prompt",
] as const;

const EXTRACTED_KEYS = [
  "messages",
  "contents",
  "input",
  "tools",
  "model",
  "stream",
  "stream_options",
  "background",
  "max_tokens",
  "max_completion_tokens",
  "max_output_tokens",
  "n_predict",
  "generationConfig",
  "options",
  ...ACCOUNT_ID_KEYS,
] as const;

/** Go servers match keys in any letter case, and routers fall back to the models that these list. */
const OTHER_MODEL_KEY = /^(?:models?|fallbacks)$/i;

/** A body is at depth 1, its `tools` at 2, and each tool's members at 3. */
const TOOL_DEPTH = 3;
const MODEL_KEY = "model";
const MAX_ESCAPED_MODEL_KEY_BYTES = MODEL_KEY.length * "\\u0000".length;

/** Whether the string from `start` to `end` is `model`, or could be that with escapes. */
function mayBeModelKey(body: Buffer, start: number, end: number): boolean {
  if (body[start] !== MODEL_KEY.charCodeAt(0) && body[start] !== BACKSLASH) return false;
  if (end - start > MAX_ESCAPED_MODEL_KEY_BYTES) return false;
  return /^model$|\\u/.test(body.toString("latin1", start, end));
}

const CACHE_CONTROL_KEY = Buffer.from("cache_control");

function isCacheControlKey(body: Buffer, start: number, end: number): boolean {
  if (end - start !== CACHE_CONTROL_KEY.length) return false;
  return CACHE_CONTROL_KEY.every((byte, index) => body[start + index] === byte);
}

/** Returns the offset after `prefix`, and after the escape that its end splits, if any. */
function skipUnclosedString(prefix: Buffer, from: number): number {
  return prefix.length + (isEscaped(prefix, from, prefix.length) ? 1 : 0);
}

export function parseRange(body: Buffer, range: ByteRange | undefined): unknown {
  if (range === undefined || range.end - range.start > MAX_VALUE_BYTES) return undefined;
  return parseJson(body.toString("utf8", range.start, range.end));
}

/** Incrementally scans the top-level members of a JSON body without decoding the prompt. */
export class RequestScanner {
  state: "reading" | "closed" | "malformed" = "reading";
  /** The last value of a repeated key wins, as in `JSON.parse`. */
  readonly values: Partial<Record<(typeof EXTRACTED_KEYS)[number], ByteRange>> = {};
  /** Servers differ in which value of a repeated key wins. */
  isModelAmbiguous = false;
  isBackgroundRepeated = false;
  /** Whether an entry of `tools` may name a model of its own. */
  mayHaveToolModel = false;
  /** Inline images and files. */
  attachmentCount = 0;
  attachmentBytes = 0;
  /** The start of the last `cache_control` key. */
  cacheControlOffset = -Infinity;
  /** The starts of the last nested strings that passed `mayStartAccountId`. */
  readonly accountIdOffsets: number[] = [];
  /** Whether a string in the current top-level member has passed `mayBeModelKey`. */
  #hasNestedModel = false;
  #offset = 0;
  #depth = 0;
  #stringStart = NO_OFFSET;
  /** The key or value in progress at the top level, without surrounding whitespace. */
  #tokenStart = NO_OFFSET;
  #tokenEnd = NO_OFFSET;
  #key: ByteRange | undefined;
  readonly body: Buffer;
  readonly messageIndex: MessageIndex | null;

  constructor(body: Buffer, messageIndex: MessageIndex | null = null) {
    this.messageIndex = messageIndex;
    this.body = body;
  }

  /** Scans up to `maxBytes` more bytes, and returns whether the scan has finished. */
  advance(maxBytes: number): boolean {
    const { body } = this;
    const end = this.#offset + maxBytes;
    const prefix = end < body.length ? body.subarray(0, end) : body;
    let offset =
      this.#stringStart === NO_OFFSET ? this.#offset : this.#skipString(prefix, this.#offset);
    while (offset < prefix.length && this.state === "reading") {
      if (this.#depth > 1) offset = this.#scanNested(prefix, offset);
      else {
        const byte = prefix[offset++] ?? 0;
        this.#consumeTopLevelByte(byte, offset);
        if (byte !== QUOTE) continue;
        this.#stringStart = offset;
        offset = this.#skipString(prefix, offset);
      }
    }
    this.#offset = offset;
    return this.state !== "reading" || offset >= body.length;
  }

  /** Returns the offset after the top-level member's value, or that at which `prefix` ends. */
  #scanNested(prefix: Buffer, from: number): number {
    const { messageIndex } = this;
    const { length } = prefix;
    let depth = this.#depth;
    let offset = from;
    while (offset < length) {
      const byte = prefix[offset++];
      if (byte === QUOTE) {
        const quote = findStringEnd(prefix, offset);
        if (quote === -1) {
          this.#stringStart = offset;
          offset = skipUnclosedString(prefix, offset);
        } else {
          this.#examineString(offset, quote, depth);
          offset = quote + 1;
        }
      } else if (isContainerStart(byte)) {
        depth++;
        messageIndex?.openContainer(depth, offset - 1);
      } else if (isContainerEnd(byte)) {
        messageIndex?.closeContainer(depth, offset);
        if (--depth === 1) break;
      }
    }
    this.#depth = depth;
    this.#tokenEnd = offset;
    return offset;
  }

  /** Returns the next offset, which is after the closing quote if `prefix` has it. */
  #skipString(prefix: Buffer, from: number): number {
    const quote = findStringEnd(prefix, from);
    if (quote === -1) return skipUnclosedString(prefix, from);
    this.#examineString(this.#stringStart, quote, this.#depth);
    this.#stringStart = NO_OFFSET;
    this.#tokenEnd = quote + 1;
    return quote + 1;
  }

  /** `start` and `end` exclude the quotes. */
  #examineString(start: number, end: number, depth: number): void {
    const { body } = this;
    if (depth > 1 && mayStartAccountId(body, start, end, depth)) {
      const offsets = this.accountIdOffsets;
      if (offsets.push(start) === MAX_ACCOUNT_ID_OFFSETS) offsets.splice(0, offsets.length / 2);
    }
    if (depth === TOOL_DEPTH) this.#hasNestedModel ||= mayBeModelKey(body, start, end);
    if (isCacheControlKey(body, start, end)) this.cacheControlOffset = start;
    if (end - start + 2 < MIN_OMITTED_BYTES) return;
    this.messageIndex?.addLongString(depth, start - 1, end + 1);
    if (
      end - start >= MIN_ATTACHMENT_BYTES &&
      ATTACHMENT_PREFIX.test(body.toString("latin1", start, start + 128))
    ) {
      this.attachmentCount++;
      this.attachmentBytes += end - start;
    }
  }

  #consumeTopLevelByte(byte: number, end: number): void {
    if (byte <= SPACE) return;
    if (this.#depth === 0) {
      if (byte === OPEN_BRACE) this.#depth = 1;
      else this.state = "malformed";
    } else if (byte === COLON) {
      this.#key = this.#takeToken();
    } else if (byte === COMMA || isContainerEnd(byte)) {
      if (!this.#endMember()) this.state = "malformed";
      else if (byte !== COMMA) this.state = "closed";
    } else {
      if (this.#tokenStart === NO_OFFSET) this.#tokenStart = end - 1;
      this.#tokenEnd = end;
      if (isContainerStart(byte)) this.#depth++;
    }
  }

  /** Returns `false` for a malformed member, which ends the scan and avoids one exception per key. */
  #endMember(): boolean {
    const key = this.#key;
    const value = this.#takeToken();
    this.#key = undefined;
    if (key === undefined || value === undefined) return false;
    const name = parseRange(this.body, key);
    const extractedKey = EXTRACTED_KEYS.find((candidate) => candidate === name);
    if (extractedKey === "model") this.isModelAmbiguous ||= this.values.model !== undefined;
    else if (extractedKey === "background") this.isBackgroundRepeated = "background" in this.values;
    else if (typeof name === "string") this.isModelAmbiguous ||= OTHER_MODEL_KEY.test(name);
    if (extractedKey === "tools") this.mayHaveToolModel = this.#hasNestedModel;
    this.#hasNestedModel = false;
    if (extractedKey !== undefined) this.values[extractedKey] = value;
    this.messageIndex?.endMember(extractedKey, this.body[value.start] === OPEN_BRACKET);
    return typeof name === "string" || key.end - key.start > MAX_VALUE_BYTES;
  }

  #takeToken(): ByteRange | undefined {
    const start = this.#tokenStart;
    this.#tokenStart = NO_OFFSET;
    return start === NO_OFFSET ? undefined : { start, end: this.#tokenEnd };
  }
}
