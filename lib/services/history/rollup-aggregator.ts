import type { Logger } from "pino";
import type { Clock, Timer } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import type { WasteChange } from "#db/rollups/events.ts";
import { isStorageUnavailable, type Storage } from "#db/storage.ts";
import type { WriteQueue } from "#db/write-queue.ts";

/** Events that are aggregated together share their writes to the rollups. */
const AGGREGATION_DELAY_MS = 1000;
const EAGER_EVENT_COUNT = 500;
/** Queries wait this long for an import, so that one of usual size appears all at once. */
const IMPORT_WAIT_TIMEOUT_MS = 2000;

interface AggregatorDependencies {
  readonly storage: Storage;
  readonly writeQueue: WriteQueue;
  readonly clock: Clock;
  readonly log: Logger;
  /** The time against which minute rollups expire. */
  getExpiryTime(): number;
}

interface Waiter extends PromiseWithResolvers<void> {
  readonly includesImports: boolean;
}

/** Decides when stored events are added to the rollups: soon after their commit, and before a query. */
export class RollupAggregator {
  /** Emits once the rollups count the change. Imported history is left out. */
  readonly wasteChanges = new Emitter<WasteChange>();
  readonly #dependencies: AggregatorDependencies;
  readonly #waiters = new Set<Waiter>();
  #timer: Timer | null = null;
  #pendingEventCount = 0;
  #importDeadline = 0;
  #isRunning = false;
  #isClosed = false;

  constructor(dependencies: AggregatorDependencies) {
    this.#dependencies = dependencies;
    dependencies.writeQueue.commits.subscribe((count) => this.scheduleAggregation(count));
    // The previous process may have left events or an import behind.
    this.scheduleImport();
  }

  scheduleAggregation(eventCount: number): void {
    if (this.#isClosed) return;
    this.#pendingEventCount += eventCount;
    if (this.#pendingEventCount >= EAGER_EVENT_COUNT) void this.#run();
    this.#timer ??= this.#dependencies.clock.setTimer(AGGREGATION_DELAY_MS, () => {
      this.#timer = null;
      if (this.#isRunning) this.scheduleAggregation(0);
      else void this.#run();
    });
  }

  /** Call after an import is committed or undone. */
  scheduleImport(): void {
    this.#importDeadline = this.#dependencies.clock.monotonicNow() + IMPORT_WAIT_TIMEOUT_MS;
    this.scheduleAggregation(1);
  }

  /**
   * Resolves once the rollups count every event so far, or the database proves unwritable. Unless
   * `includesImports`, it waits for an import only until `IMPORT_WAIT_TIMEOUT_MS` after its commit.
   */
  async waitForAggregation({ includesImports = false } = {}): Promise<void> {
    await this.#dependencies.writeQueue.flushIfWritable();
    if (this.#pendingEventCount === 0 && !this.#isRunning) return;
    const waiter = { ...Promise.withResolvers<void>(), includesImports };
    this.#waiters.add(waiter);
    void this.#run();
    await waiter.promise;
  }

  /** Events that are not yet aggregated stay in the database for the next start. */
  close(): void {
    this.#isClosed = true;
    this.#timer?.cancel();
  }

  async #run(): Promise<void> {
    if (this.#isRunning) return;
    this.#isRunning = true;
    try {
      for (let isFull = true; !this.#isClosed && (isFull || this.#waiters.size > 0);) {
        isFull = await this.#aggregateBatch();
      }
    } catch (error) {
      if (!isStorageUnavailable(error)) {
        this.#dependencies.log.error({ err: error }, "The rollups could not be updated");
        for (const waiter of this.#waiters) waiter.reject(error);
      }
      this.scheduleAggregation(1);
    }
    for (const waiter of this.#waiters) waiter.resolve();
    this.#waiters.clear();
    this.#isRunning = false;
  }

  /** Returns whether work may remain. A waiter needs a batch that began after it did. */
  async #aggregateBatch(): Promise<boolean> {
    const { storage, clock, getExpiryTime } = this.#dependencies;
    const waiters = [...this.#waiters];
    this.#pendingEventCount = 0;
    const { isFull, isLiveDone, wasteChanges } = await storage.write.aggregateBatch(
      getExpiryTime(),
    );
    for (const change of wasteChanges) this.wasteChanges.emit(change);
    const maySkipImports = isLiveDone && clock.monotonicNow() >= this.#importDeadline;
    for (const waiter of waiters) {
      if (isFull && (waiter.includesImports || !maySkipImports)) continue;
      this.#waiters.delete(waiter);
      waiter.resolve();
    }
    return isFull;
  }
}
