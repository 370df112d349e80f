import type { CallBlocker } from "#contract/live-view.ts";
import type { Clock, Timer } from "#core/clock.ts";

const FIRST_INTERVAL_MS = 250;
const INTERVAL_GROWTH = 1.5;
const MAX_BLOCKER_COUNT = 3;
/** Of the longest wait. A limit that blocked the call for less is omitted. */
const MIN_WAIT_FRACTION = 0.25;

interface BlockedCall {
  getBlockers(): readonly CallBlocker[];
}

function getKey({ cause, limit }: CallBlocker): string {
  return cause ?? limit;
}

export function isRateLimitCooldown({ cause }: CallBlocker): boolean {
  return cause === "rate_limit" || cause === "overload";
}

/**
 * Estimates which limits one call waited on longest. The scheduler does not visit waiters when a
 * constraint changes, so the blockers are sampled, at growing intervals: 16 times in four minutes.
 * The time between two samples is split between them.
 */
export class BlockerSampler {
  /** The blockers of the last sample that had any. */
  latest: readonly CallBlocker[] = [];
  #totals: { blocker: CallBlocker; waitedMs: number }[] = [];
  readonly #clock: Clock;
  readonly #call: BlockedCall;
  #timer: Timer | null = null;
  #sampledAt = 0;

  constructor(clock: Clock, call: BlockedCall) {
    this.#clock = clock;
    this.#call = call;
  }

  /** Call at the start of each wait. */
  start(intervalMs = FIRST_INTERVAL_MS): void {
    this.stop(this.#call.getBlockers());
    this.#timer = this.#clock.setTimer(intervalMs, () => this.start(intervalMs * INTERVAL_GROWTH));
  }

  /** `blockers` is the last sample. It is empty for a call that was admitted. */
  stop(blockers: readonly CallBlocker[] = []): void {
    const now = this.#clock.monotonicNow();
    const elapsedMs = this.#timer === null ? 0 : now - this.#sampledAt;
    this.#timer?.cancel();
    this.#timer = null;
    this.#sampledAt = now;
    this.#addWait(this.latest, elapsedMs / 2);
    if (blockers.length > 0) this.latest = blockers;
    this.#addWait(this.latest, elapsedMs / 2);
  }

  /** Longest first. */
  listLongest(): CallBlocker[] {
    const totals = this.#totals.toSorted((a, b) => b.waitedMs - a.waitedMs);
    const minWaitMs = (totals[0]?.waitedMs ?? 0) * MIN_WAIT_FRACTION;
    return totals
      .filter(({ waitedMs }) => waitedMs >= minWaitMs)
      .slice(0, MAX_BLOCKER_COUNT)
      .map(({ blocker }) => blocker);
  }

  #addWait(blockers: readonly CallBlocker[], durationMs: number): void {
    for (const blocker of blockers) {
      const key = getKey(blocker);
      if (blocker !== blockers.findLast((other) => getKey(other) === key)) continue;
      const total = this.#totals.find((other) => getKey(other.blocker) === key);
      // Unlike `push`, `concat` allocates no spare capacity, which every waiter would hold.
      if (!total) this.#totals = this.#totals.concat({ blocker, waitedMs: durationMs });
      else Object.assign(total, { blocker, waitedMs: total.waitedMs + durationMs });
    }
  }
}
