import { setImmediate } from "node:timers/promises";

/** Under load, batches start at most this far apart. */
const MAX_BATCH_INTERVAL_MS = 5;
const MAX_AWAITED_RECORDS = 50;

/**
 * Decides when the next batch starts. A transaction and its two thread wake-ups cost as much as ten
 * records do, so a batch that closely follows another waits for more, while more calls are in
 * progress than have ended. It uses real time, as the storage threads do.
 */
export class GroupCommit {
  #startedAt = -Infinity;
  #isDue = true;
  #stopWaiting: (() => void) | null = null;

  /** `expectedCount` is the number of calls that have no record yet. */
  update(recordCount: number, expectedCount: number): void {
    this.#isDue = recordCount >= Math.min(expectedCount, MAX_AWAITED_RECORDS);
    if (this.#isDue) this.#stopWaiting?.();
  }

  /** The next batch starts in this event-loop iteration. */
  expedite(): void {
    this.update(0, 0);
  }

  async waitForBatch(): Promise<void> {
    await setImmediate();
    const delayMs = this.#startedAt + MAX_BATCH_INTERVAL_MS - performance.now();
    if (!this.#isDue && delayMs >= 1) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const timeout = setTimeout(resolve, delayMs);
      this.#stopWaiting = resolve;
      await promise;
      this.#stopWaiting = null;
      clearTimeout(timeout);
      await setImmediate();
    }
    this.#startedAt = performance.now();
  }
}
