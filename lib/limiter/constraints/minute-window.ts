import { MINUTE_MS } from "#core/time.ts";

const BUCKET_MS = 250;
/** A call reaches the provider after it is sent, so it leaves the window that much later. */
export const TRANSIT_MS = 250;

export interface WindowBucket {
  readonly expiresAt: number;
  amount: number;
}

/** A sum over the last minute, in buckets so that its size does not grow with the rate. */
export class MinuteWindow {
  readonly #buckets: WindowBucket[] = [];
  #total = 0;

  getTotal(now: number): number {
    for (let old = this.#buckets[0]; old && old.expiresAt <= now; old = this.#buckets[0]) {
      this.#total -= old.amount;
      this.#buckets.shift();
    }
    return this.#total;
  }

  /** When the total will have fallen to `amount`. */
  getTimeOfTotal(amount: number, now: number): number {
    let total = this.getTotal(now);
    let time = now;
    for (const bucket of this.#buckets) {
      if (total <= amount) break;
      total -= bucket.amount;
      time = bucket.expiresAt;
    }
    return time;
  }

  add(amount: number, now: number): WindowBucket {
    const expiresAt = (Math.floor(now / BUCKET_MS) + 1) * BUCKET_MS + MINUTE_MS + TRANSIT_MS;
    let bucket = this.#buckets.at(-1);
    if (bucket?.expiresAt !== expiresAt) {
      bucket = { expiresAt, amount: 0 };
      this.#buckets.push(bucket);
    }
    bucket.amount += amount;
    this.#total = this.getTotal(now) + amount;
    return bucket;
  }

  exportBuckets(now: number): WindowBucket[] {
    return this.#buckets
      .filter(({ expiresAt }) => expiresAt > now)
      .map((bucket) => ({ ...bucket }));
  }

  /** Call before anything is added. */
  restoreBuckets(buckets: readonly WindowBucket[], offsetMs: number): void {
    for (const { expiresAt, amount } of buckets) {
      this.#buckets.push({ expiresAt: expiresAt + offsetMs, amount });
      this.#total += amount;
    }
  }

  /** Corrects an amount that was added to `bucket`, unless that has expired. */
  adjust(bucket: WindowBucket, amount: number, now: number): void {
    if (bucket.expiresAt <= now) return;
    bucket.amount += amount;
    this.#total += amount;
  }
}
