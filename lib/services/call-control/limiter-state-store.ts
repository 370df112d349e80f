import { crc32 } from "node:zlib";
import type { Logger } from "pino";
import type { Clock, Timer } from "#core/clock.ts";
import type { LimiterStateRow } from "#db/queries/limiter-state.ts";
import type { Storage } from "#db/storage.ts";
import type { WriteQueue } from "#db/write-queue.ts";
import type { CallScheduler } from "#limiter/admission/call-scheduler.ts";
import { MAX_UNSAVED_MS, type ProviderState } from "#limiter/admission/provider-state.ts";
import type { ConfigurationStore } from "#services/config/store.ts";

/** A provider's saves are limited by a token bucket with this refill interval and size. */
const SAVE_INTERVAL_MS = MAX_UNSAVED_MS / 2;
const MAX_SAVE_BURST = 30;

export interface LimiterStateDependencies {
  readonly storage: Storage;
  readonly writeQueue: WriteQueue;
  readonly configuration: ConfigurationStore;
  readonly callScheduler: CallScheduler;
  readonly clock: Clock;
  readonly log: Logger;
}

/** The scheduler does not validate what it restores, so the text includes a checksum. */
function serializeState(state: ProviderState): string {
  const json = JSON.stringify(state);
  return `{"checksum":${crc32(json)},"state":${json}}`;
}

function parseState(text: string): ProviderState {
  const { state } = JSON.parse(text);
  if (serializeState(state) !== text) throw new Error("The checksum does not match");
  return state;
}

/** One provider's row. The write queue reads `row` when it sends a batch. */
class LimiterStateWrite {
  readonly table = "limiterState";
  readonly #providerId: string;
  readonly #dependencies: LimiterStateDependencies;
  /** From a change until `row` is read. */
  #isDirty = false;
  #timer: Timer | null = null;
  #bucketFullAt = -Infinity;

  constructor(providerId: string, dependencies: LimiterStateDependencies) {
    this.#providerId = providerId;
    this.#dependencies = dependencies;
  }

  get row(): LimiterStateRow {
    this.#isDirty = false;
    const state = this.#dependencies.callScheduler.exportState(this.#providerId);
    return { providerId: this.#providerId, state: state && serializeState(state) };
  }

  scheduleSave(): void {
    if (this.#isDirty) return;
    this.#isDirty = true;
    const { clock } = this.#dependencies;
    const now = clock.monotonicNow();
    this.#bucketFullAt =
      Math.min(Math.max(this.#bucketFullAt, now), now + MAX_SAVE_BURST * SAVE_INTERVAL_MS) +
      SAVE_INTERVAL_MS;
    const delayMs = this.#bucketFullAt - now - MAX_SAVE_BURST * SAVE_INTERVAL_MS;
    if (delayMs > 0) this.#timer = clock.setTimer(delayMs, () => this.save());
    else this.save();
  }

  save(): void {
    this.#timer?.cancel();
    this.#timer = null;
    this.#dependencies.writeQueue.saveRows([this]);
  }

  saveIfScheduled(): void {
    if (this.#timer !== null) this.save();
  }
}

/**
 * Persists each provider's rate windows, cooldowns and learned limits. Under light traffic a change
 * is committed with the call's record, before the response ends. Under heavy traffic a crash loses
 * at most `SAVE_INTERVAL_MS` of changes, and no more of a rate limit than a restore assumes.
 */
export class LimiterStateStore {
  /** The providers that have a row, or a pending write of one. */
  readonly #writes = new Map<string, LimiterStateWrite>();
  readonly #dependencies: LimiterStateDependencies;
  #isClosed = false;

  private constructor(dependencies: LimiterStateDependencies) {
    this.#dependencies = dependencies;
  }

  /** Call after `callScheduler` has subscribed to the configuration, and before its first call. */
  static async load(dependencies: LimiterStateDependencies): Promise<LimiterStateStore> {
    const { storage, callScheduler, configuration, log } = dependencies;
    const store = new LimiterStateStore(dependencies);
    for (const { providerId, state } of await storage.lookup.selectLimiterStates()) {
      const write = store.#getWrite(providerId);
      try {
        callScheduler.restoreState(providerId, parseState(state ?? ""));
      } catch (error) {
        log.warn({ err: error, providerId }, "The saved limiter state is invalid and is discarded");
        write.save();
      }
    }
    let previous = configuration.current.providers;
    store.#deleteOrphans();
    configuration.changes.subscribe(({ providers }) => {
      store.#deleteOrphans();
      for (const [id, provider] of providers) {
        const isSaved = store.#writes.has(id) || previous.get(id)?.paused;
        if (isSaved && provider !== previous.get(id)) store.scheduleSave(id, true);
      }
      previous = providers;
    });
    return store;
  }

  /** Call whenever the scheduler's state for `providerId` changes. */
  scheduleSave(providerId: string, isUrgent = false): void {
    if (this.#isClosed || !this.#dependencies.configuration.current.providers.has(providerId))
      return;
    const write = this.#getWrite(providerId);
    write.scheduleSave();
    if (isUrgent) write.saveIfScheduled();
  }

  /** Queues every delayed save. Call before the write queue closes. */
  close(): void {
    this.#isClosed = true;
    for (const write of this.#writes.values()) write.saveIfScheduled();
  }

  #getWrite(providerId: string): LimiterStateWrite {
    return this.#writes.getOrInsertComputed(
      providerId,
      () => new LimiterStateWrite(providerId, this.#dependencies),
    );
  }

  #deleteOrphans(): void {
    for (const [providerId, write] of this.#writes) {
      if (this.#dependencies.configuration.current.providers.has(providerId)) continue;
      this.#writes.delete(providerId);
      write.save();
    }
  }
}
