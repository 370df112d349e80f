import {
  CLOSE_BRACKET,
  COLON,
  isContainerEnd,
  isContainerStart,
  OPEN_BRACE,
  OPEN_BRACKET,
  SPACE,
} from "./json-bytes.ts";
import { JsonCursor } from "./json-cursor.ts";

const LF = 0x0a;
const CR = 0x0d;

/** Matches an event named `error`, or one that starts with an `error:` field. */
export const ERROR_EVENT_PATTERN = /^(?:event: ?error\s|error:)/;

/** `latin1` is UTF-8 that was decoded as Latin-1. */
export function removeByteOrderMark(latin1: string): string {
  return latin1.startsWith("\xef\xbb\xbf") ? latin1.slice(3) : latin1;
}

/** Splits a stream into events. Separators between events become events with no data. */
export interface Framing {
  /** Returns the end offset of the event in progress at `from`, or -1 if it continues past `chunk`. */
  findEnd(chunk: Buffer, from: number, latin1: string): number;
  /** The JSON, or other data, that an event carries. */
  getData(event: string): string;
  /** Whether the framing requires more bytes, as an open JSON array does. */
  readonly isUnclosed: boolean;
}

/** Server-sent events, with any of the three line endings. */
export class EventStreamFraming implements Framing {
  readonly isUnclosed = false;
  #hasField = false;
  /** The first byte of the current line. */
  #lineFirstByte: number | undefined;
  #hasTrailingCr = false;
  #normalizedText = "";

  findEnd(chunk: Buffer, from: number, latin1: string): number {
    let index = from;
    if (from === 0) {
      this.#normalizedText = latin1.includes("\r") ? latin1.replace(/\r(?!\n)/g, "\n") : latin1;
      const isSplitCrLf = this.#hasTrailingCr && chunk[0] === LF;
      this.#hasTrailingCr = chunk[chunk.length - 1] === CR;
      if (isSplitCrLf && !this.#hasField) return 1;
      if (isSplitCrLf) index = 1;
    }
    while (index < chunk.length) {
      this.#lineFirstByte ??= chunk[index];
      index = this.#normalizedText.indexOf("\n", index) + 1;
      if (index === 0) break;
      const firstByte = this.#lineFirstByte;
      this.#lineFirstByte = undefined;
      // A keep-alive comment must not wait for a blank line, which some servers never send.
      if (firstByte === LF || firstByte === CR || (firstByte === COLON && !this.#hasField)) {
        this.#hasField = false;
        return index;
      }
      this.#hasField = true;
    }
    return -1;
  }

  getData(event: string): string {
    // Gemini sends an error as bare JSON.
    if (/^\s*[{[]/.test(event)) return event;
    return event
      .split(/\r\n?|\n/)
      .filter((line) => line.startsWith("data:"))
      .map((line) => line.slice("data:".length))
      .join("\n");
  }
}

/** Newline-delimited JSON. */
export const lineFraming: Framing = {
  isUnclosed: false,
  findEnd(_chunk, from, latin1): number {
    const lineEnd = latin1.indexOf("\n", from);
    return lineEnd === -1 ? -1 : lineEnd + 1;
  },
  getData: (event): string => event,
};

/** Whitespace that is left after an event would be buffered, and copied with the next one. */
function skipWhitespace(chunk: Buffer, from: number): number {
  let index = from;
  while (index < chunk.length && (chunk[index] ?? 0) <= SPACE) index++;
  return index;
}

/** The elements of one JSON array that is streamed incrementally. */
export class ArrayFraming implements Framing {
  /** Whether the outer array is open. An object outside it, as an error can be, is an event too. */
  isUnclosed = false;
  readonly #cursor = new JsonCursor();
  #elementDepth = 0;

  findEnd(chunk: Buffer, from: number): number {
    let index = this.#cursor.next(chunk, from);
    for (; index !== -1; index = this.#cursor.next(chunk, index + 1)) {
      const byte = chunk[index];
      if (this.#elementDepth > 0 || byte === OPEN_BRACE) {
        if (isContainerStart(byte)) this.#elementDepth++;
        else if (isContainerEnd(byte)) this.#elementDepth--;
      } else if (byte === OPEN_BRACKET || byte === CLOSE_BRACKET) {
        this.isUnclosed = byte === OPEN_BRACKET;
      }
      if (this.#elementDepth === 0) return skipWhitespace(chunk, index + 1);
    }
    return -1;
  }

  getData(event: string): string {
    return event.includes("{") ? event : "";
  }
}
