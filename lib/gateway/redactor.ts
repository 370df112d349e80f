import { MIN_SECRET_LENGTH } from "./secrets.ts";

const NO_BYTES: Buffer = Buffer.alloc(0);
const MASK = "*";

interface EncodedSecrets {
  readonly secrets: readonly Buffer[];
  /** Every byte value that occurs in a secret. */
  readonly byteValues: ReadonlySet<number | undefined>;
}

const encodedSecrets = new WeakMap<readonly string[], EncodedSecrets>();

function encodeSecrets(texts: readonly string[]): EncodedSecrets {
  const secrets = texts.map((text) => Buffer.from(text));
  return { secrets, byteValues: new Set(Buffer.concat(secrets)) };
}

/** Replaces each byte of a secret with an asterisk, so the length of a body does not change. */
export class Redactor {
  readonly #encoded: EncodedSecrets;
  /** The end of the input, unredacted, while it is a proper prefix of a secret. */
  #tail = NO_BYTES;
  /** How many bytes at the start of `#tail` belong to a secret that has already matched. */
  #matchedLength = 0;

  constructor(secrets: readonly string[]) {
    this.#encoded = encodedSecrets.getOrInsertComputed(secrets, encodeSecrets);
  }

  /** Returns the redacted bytes that no later chunk can affect. Never modifies `chunk`. */
  push(chunk: Buffer): Buffer {
    const input = this.#tail.length === 0 ? chunk : Buffer.concat([this.#tail, chunk]);
    let tailStart = input.length;
    const { secrets, byteValues } = this.#encoded;
    // An event ends with a line feed, which cannot be inside a secret.
    if (byteValues.has(input[input.length - 1])) {
      for (const secret of secrets)
        tailStart = Math.min(tailStart, findPartialMatch(input, secret));
    }
    this.#tail = tailStart === input.length ? NO_BYTES : input.subarray(tailStart);
    return this.#redact(input, tailStart);
  }

  /** Returns the withheld bytes. If `isTruncated`, they may be most of a secret, and are redacted. */
  end(isTruncated: boolean): Buffer {
    const tail = this.#tail;
    if (tail.length === 0) return tail;
    const isPartialSecret = isTruncated && tail.length >= MIN_SECRET_LENGTH;
    if (isPartialSecret) this.#matchedLength = tail.length;
    this.#tail = NO_BYTES;
    return this.#redact(tail, tail.length);
  }

  /** Returns `input` up to `tailStart`, redacted. */
  #redact(input: Buffer, tailStart: number): Buffer {
    let matchEnd = this.#matchedLength;
    let output = matchEnd === 0 ? input : Buffer.from(input).fill(MASK, 0, matchEnd);
    for (const secret of this.#encoded.secrets) {
      let index = input.indexOf(secret);
      // A match that starts in the tail is found again when the tail is released.
      for (; index !== -1 && index < tailStart; index = input.indexOf(secret, index + 1)) {
        if (output === input) output = Buffer.from(input);
        output.fill(MASK, index, index + secret.length);
        matchEnd = Math.max(matchEnd, index + secret.length);
      }
    }
    this.#matchedLength = Math.max(0, matchEnd - tailStart);
    return tailStart === input.length ? output : output.subarray(0, tailStart);
  }
}

/** The index of the longest suffix of `input` that is a proper prefix of `secret`, or its length. */
function findPartialMatch(input: Buffer, secret: Buffer): number {
  for (let start = Math.max(0, input.length - secret.length + 1); start < input.length; start++) {
    let index = start;
    while (index < input.length && input[index] === secret[index - start]) index++;
    if (index === input.length) return start;
  }
  return input.length;
}

/** Returns `text` itself, without a copy, unless it contains a secret. */
export function redactText(text: string, secrets: readonly string[]): string {
  if (!secrets.some((secret) => text.includes(secret))) return text;
  const redactor = new Redactor(secrets);
  return Buffer.concat([redactor.push(Buffer.from(text)), redactor.end(false)]).toString();
}
