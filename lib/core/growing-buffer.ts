const EMPTY_BUFFER: Buffer = Buffer.alloc(0);
const MIN_CAPACITY_BYTES = 512;
const MAX_CAPACITY_BYTES = 2 ** 30;
/** Large, so that few reallocations happen. Unwritten capacity uses no physical memory. */
const GROWTH_FACTOR = 8;
/** `expectedLength` is untrusted, so capacity above this is allocated only as bytes arrive. */
const MAX_PREALLOCATED_BYTES = 2 * 2 ** 20;
/** Below this, freeing a buffer at once costs more than its garbage collection. */
const MIN_DEALLOCATED_BYTES = 8 * 1024;

/**
 * Frees `bytes` at once, unless it shares its allocation, as a pooled `Buffer` does. Left to the
 * garbage collector, large buffers accumulate, take fresh pages, and force full collections.
 */
function deallocateBuffer(bytes: Buffer): void {
  if (bytes.length < MIN_DEALLOCATED_BYTES || bytes.length !== bytes.buffer.byteLength) return;
  (bytes.buffer as ArrayBuffer).transfer(0);
}

export function concatChunks(chunks: readonly Buffer[]): Buffer | null {
  return chunks.length > 1 ? Buffer.concat(chunks) : (chunks[0] ?? null);
}

/**
 * Accumulates chunks in one contiguous buffer. A list of tiny chunks would use 100 times their
 * size, and concatenating it would block the thread. A single chunk is not copied.
 */
export class GrowingBuffer {
  length = 0;
  #storage = EMPTY_BUFFER;
  readonly #expectedLength: number;

  constructor(expectedLength = Infinity) {
    this.#expectedLength = expectedLength;
  }

  get bytes(): Buffer {
    return this.length === this.#storage.length
      ? this.#storage
      : this.#storage.subarray(0, this.length);
  }

  add(chunk: Buffer): void {
    const length = this.length + chunk.length;
    if (this.length === 0) this.#storage = chunk;
    else {
      if (length > this.#storage.length) this.#grow(length);
      this.#storage.set(chunk, this.length);
    }
    this.length = length;
  }

  /** As `add`, but frees what it has copied. Nothing else may use `chunk`, or an earlier `bytes`. */
  addAndDeallocate(chunk: Buffer): void {
    const previousStorage = this.#storage;
    this.add(chunk);
    if (previousStorage !== this.#storage) deallocateBuffer(previousStorage);
    if (chunk !== this.#storage) deallocateBuffer(chunk);
  }

  /** Empties the buffer and frees its memory. Nothing else may use an earlier `bytes`. */
  deallocate(): void {
    deallocateBuffer(this.#storage);
    this.clear();
  }

  clear(): void {
    this.#storage = EMPTY_BUFFER;
    this.length = 0;
  }

  /** Returns the bytes and empties the buffer. */
  take(): Buffer {
    const { bytes } = this;
    this.clear();
    return bytes;
  }

  /** Each capacity is a fraction of `expectedLength`, so that the last step copies little. */
  #grow(length: number): void {
    let size = Math.min(this.#expectedLength, MAX_CAPACITY_BYTES);
    const minSize = size <= MAX_PREALLOCATED_BYTES ? size : Math.max(length, MIN_CAPACITY_BYTES);
    while (size > 0 && size / GROWTH_FACTOR >= minSize) size = Math.ceil(size / GROWTH_FACTOR);
    const storage = Buffer.allocUnsafe(Math.max(length, size));
    storage.set(this.bytes);
    this.#storage = storage;
  }
}
