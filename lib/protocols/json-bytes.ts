export const SPACE = 0x20;
export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const OPEN_BRACKET = 0x5b;
export const CLOSE_BRACKET = 0x5d;
export const OPEN_BRACE = 0x7b;
export const CLOSE_BRACE = 0x7d;
export const BACKSLASH = 0x5c;

export function isContainerStart(byte: number | undefined): boolean {
  return byte === OPEN_BRACE || byte === OPEN_BRACKET;
}

export function isContainerEnd(byte: number | undefined): boolean {
  return byte === CLOSE_BRACE || byte === CLOSE_BRACKET;
}

/** Whether an odd number of backslashes, counted no further back than `start`, precedes `index`. */
export function isEscaped(bytes: Buffer, start: number, index: number): boolean {
  let runStart = index;
  while (runStart > start && bytes[runStart - 1] === BACKSLASH) runStart--;
  return ((index - runStart) & 1) === 1;
}

/** Most strings are keys, and reading this many bytes costs less than a call of `indexOf`. */
const MAX_SHORT_STRING_BYTES = 24;
/** Reading blocks costs less than `indexOf` while quotes are closer than this. */
const MAX_QUOTE_GAP_BYTES = 96;
const BLOCK_BYTES = 8;

function getByteMask(byte: number): number {
  return Number(byte === QUOTE) | (Number(byte === BACKSLASH) << 8);
}

/** By two bytes as a little-endian integer: bits 0 and 1 mark quotes, and bits 8 and 9 backslashes. */
const PAIR_MASKS = new Uint16Array(2 ** 16);
for (let other = 0; other < 256; other++) {
  for (const pair of [QUOTE, BACKSLASH].flatMap((byte) => [
    byte | (other << 8),
    other | (byte << 8),
  ])) {
    PAIR_MASKS[pair] = getByteMask(pair & 0xff) | (getByteMask(pair >> 8) << 1);
  }
}

/**
 * The index has a bit for each backslash of a block, and bit 8 if its first byte is escaped. The
 * value has a bit for each escaped byte, and bit 8 if the next block's first byte is escaped.
 */
const ESCAPED_MASKS = Uint16Array.from({ length: 2 ** 9 }, (_, backslashes) => {
  let escaped = backslashes >> 8;
  for (let bit = 1; bit < 1 << 8; bit <<= 1) escaped |= (backslashes & ~escaped & bit) << 1;
  return escaped;
});

/**
 * Skips text that is dense in escaped quotes, without a branch for each. Returns the index of the
 * closing quote, or an index before it that is not inside an escape.
 */
function skipEscapedQuotes(view: DataView, start: number): number {
  const lastIndex = view.byteLength - BLOCK_BYTES;
  let escaped = 0;
  let index = start;
  for (let quotes = 1; quotes !== 0;) {
    quotes = 0;
    const end = Math.min(lastIndex, index + MAX_QUOTE_GAP_BYTES);
    for (; index <= end; index += BLOCK_BYTES) {
      const low = view.getInt32(index, true);
      const high = view.getInt32(index + 4, true);
      const masks =
        (PAIR_MASKS[low & 0xffff] as number) |
        ((PAIR_MASKS[low >>> 16] as number) << 2) |
        ((PAIR_MASKS[high & 0xffff] as number) << 4) |
        ((PAIR_MASKS[high >>> 16] as number) << 6);
      escaped = ESCAPED_MASKS[(masks >> 8) | (escaped & 0x100)] as number;
      const unescaped = masks & 0xff & ~escaped;
      if (unescaped !== 0) return index + 31 - Math.clz32(unescaped & -unescaped);
      quotes |= masks & 0xff;
    }
  }
  return index + (escaped >> 8);
}

/** The index of the quote that closes a JSON string, or -1. `start` must not be inside an escape. */
export function findStringEnd(bytes: Buffer, start: number): number {
  const shortEnd = Math.min(bytes.length, start + MAX_SHORT_STRING_BYTES);
  for (let index = start; index < shortEnd; index++) {
    if (bytes[index] === QUOTE) return index;
    if (bytes[index] === BACKSLASH) index++;
  }
  return findLongStringEnd(bytes, start);
}

function findLongStringEnd(bytes: Buffer, start: number): number {
  let view: DataView | undefined;
  let quote = bytes.indexOf(QUOTE, start);
  while (quote !== -1 && isEscaped(bytes, start, quote)) {
    view ??= new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    quote = bytes.indexOf(QUOTE, skipEscapedQuotes(view, quote + 1));
  }
  return quote;
}
