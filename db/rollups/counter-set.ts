/**
 * A rollup is a sparse set of numbered counters: the measures, then the bins of the wait
 * histogram, then eight token counters for each priced model. The numbers are stored, so they
 * must never change.
 */
export const MEASURES = {
  calls: 0,
  failedCalls: 1,
  providerRateLimits: 2,
  absorbedRateLimits: 3,
  rateLimitedCalls: 4,
  estimatedCalls: 5,
  endedActivities: 6,
  completedActivities: 7,
  failedActivities: 8,
  rateLimitedActivities: 9,
  inputTokens: 10,
  cachedInputTokens: 11,
  outputTokens: 12,
  wastedInputTokens: 13,
  wastedOutputTokens: 14,
  rateLimitWastedInputTokens: 15,
  busyMs: 16,
  importedWastedTokens: 17,
  cancelledWhileQueuedCalls: 18,
  providerFaults: 19,
} as const;

export const FIRST_WAIT_COUNTER = 32;
export const FIRST_TOKEN_COUNTER = 192;

/** A model has one counter of each kind for useful tokens, then one of each for waste. */
export const TOKEN_KIND_OFFSETS = { input: 0, cachedInput: 1, cacheWrite: 2, output: 3 } as const;
export const TOKEN_KIND_COUNT = 4;
export const COUNTERS_PER_MODEL = 2 * TOKEN_KIND_COUNT;

/** Each bin is 19% wider than the last, so its middle is within 10% of all it holds. */
const BINS_PER_DOUBLING = 4;

export function getWaitCounter(waitedMs: number): number {
  if (waitedMs < 1) return FIRST_WAIT_COUNTER;
  return FIRST_WAIT_COUNTER + 1 + Math.round(Math.log2(waitedMs) * BINS_PER_DOUBLING);
}

export function getCounterWaitMs(counter: number): number {
  const bin = counter - FIRST_WAIT_COUNTER;
  return bin === 0 ? 0 : Math.round(2 ** ((bin - 1) / BINS_PER_DOUBLING));
}

export interface Counters {
  add(counter: number, amount: number): void;
}

const MAX_VARINT_BYTES = 8;

export class CounterSet implements Counters {
  #amounts = new Map<number, number>();

  get wastedTokens(): number {
    const amounts = this.#amounts;
    return (
      (amounts.get(MEASURES.wastedInputTokens) ?? 0) +
      (amounts.get(MEASURES.wastedOutputTokens) ?? 0)
    );
  }

  add(counter: number, amount: number): void {
    if (amount !== 0) this.#amounts.set(counter, (this.#amounts.get(counter) ?? 0) + amount);
  }

  clone(): CounterSet {
    const copy = new CounterSet();
    copy.#amounts = new Map(this.#amounts);
    return copy;
  }

  addTo(target: Counters): void {
    for (const [counter, amount] of this.#amounts) target.add(counter, amount);
  }

  /** Pairs of varints, counter then amount. It uses arithmetic, as amounts exceed 32 bits. */
  encode(): Buffer {
    const bytes = Buffer.allocUnsafe(this.#amounts.size * 2 * MAX_VARINT_BYTES);
    let length = 0;
    const writeVarint = (value: number): void => {
      let rest = Math.min(value, Number.MAX_SAFE_INTEGER);
      for (; rest >= 128; rest = Math.floor(rest / 128)) bytes[length++] = (rest % 128) + 128;
      bytes[length++] = rest;
    };
    for (const [counter, amount] of this.#amounts) {
      if (amount <= 0) continue;
      writeVarint(counter);
      writeVarint(amount);
    }
    return bytes.subarray(0, length);
  }
}

export function addEncoded(bytes: Uint8Array, target: Counters): void {
  for (let index = 0; index < bytes.length;) {
    let byte = bytes[index++] ?? 0;
    let counter = byte & 127;
    for (let shift = 7; byte >= 128; shift += 7) {
      byte = bytes[index++] ?? 0;
      counter |= (byte & 127) << shift;
    }
    byte = bytes[index++] ?? 0;
    let amount = byte & 127;
    for (let scale = 128; byte >= 128; scale *= 128) {
      byte = bytes[index++] ?? 0;
      amount += (byte & 127) * scale;
    }
    target.add(counter, amount);
  }
}
