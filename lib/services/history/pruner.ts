import type { Logger } from "pino";
import type { ConfigurationSource } from "#contract/config-snapshot.ts";
import type { Clock, Timer } from "#core/clock.ts";
import { DAY_MS, MINUTE_MS } from "#core/time.ts";
import type { Storage } from "#db/storage.ts";

const PASS_INTERVAL_MS = MINUTE_MS;

interface PrunerDependencies {
  readonly storage: Storage;
  readonly configuration: ConfigurationSource;
  readonly clock: Clock;
  readonly log: Logger;
  waitForAggregation(): Promise<void>;
}

/** Deletes what is past its retention, once a minute. */
export class Pruner {
  readonly #dependencies: PrunerDependencies;
  /** Wall time minus monotonic time, at each pass of the last day. */
  readonly #clockOffsets: number[] = [];
  #timer: Timer;
  #isClosed = false;

  constructor(dependencies: PrunerDependencies) {
    this.#dependencies = dependencies;
    this.#timer = this.#schedulePass();
  }

  /** Wall time without the last day's forward steps, so that a wrong clock deletes nothing early. */
  getExpiryTime(): number {
    const { clock } = this.#dependencies;
    return Math.min(clock.now(), clock.monotonicNow() + Math.min(...this.#clockOffsets));
  }

  async prune(): Promise<void> {
    const { storage, configuration, waitForAggregation } = this.#dependencies;
    // A change of waste cause that is still to be aggregated needs the calls that it concerns.
    await waitForAggregation();
    const now = this.getExpiryTime();
    // Read for each batch, so that raising the setting stops a pass at once.
    const getCutoff = (): number => {
      const { retentionDays } = configuration.current.settings;
      return retentionDays === null ? 0 : now - retentionDays * DAY_MS;
    };
    while (!this.#isClosed && (await storage.write.pruneRollups(now)));
    while (!this.#isClosed && (await storage.write.pruneBackgroundResponses(now)));
    while (!this.#isClosed && (await storage.write.pruneAccountIds(now)));
    // Activities go first: their calls are kept for as long as they are.
    while (!this.#isClosed && (await storage.write.pruneEndedActivities(getCutoff())));
    for (let lastId: number | null = 0; !this.#isClosed && lastId !== null;) {
      lastId = await storage.write.pruneCalls(getCutoff(), lastId);
    }
  }

  close(): void {
    this.#isClosed = true;
    this.#timer.cancel();
  }

  #schedulePass(): Timer {
    const { clock, log } = this.#dependencies;
    this.#clockOffsets.push(clock.now() - clock.monotonicNow());
    if (this.#clockOffsets.length > DAY_MS / PASS_INTERVAL_MS) this.#clockOffsets.shift();
    return clock.setTimer(PASS_INTERVAL_MS, async () => {
      await this.prune().catch((error: unknown) => log.warn({ err: error }, "Pruning failed"));
      if (!this.#isClosed) this.#timer = this.#schedulePass();
    });
  }
}
