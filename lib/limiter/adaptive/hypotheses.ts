import { MINUTE_MS } from "#core/time.ts";
import { getCharge, IMMEDIATELY, NEVER, type TokenCost } from "../constraints/constraint.ts";
import { TRANSIT_MS } from "../constraints/minute-window.ts";
import type { Attempt, AttemptLog } from "./attempt-log.ts";
import { getWindowStart, type RateKind, type RateShape } from "./rate-fit.ts";

/** Spacing makes up for delays of up to this share of the window. */
const CATCH_UP_SHARE = 0.1;
/** Calls can arrive closer together than they were sent, by about this much. */
export const JITTER_MS = 50;
/** A probe of a bucket lasts for three refills, within these bounds. */
const BUCKET_PROBE_MS = { min: 5000, max: 15_000 };
/** Above the rounding error of a time. */
const EPSILON_MS = 0.01;
const EPSILON = 1e-6;

/** "The provider rejects an attempt exactly when it takes this load over `limit`." */
export abstract class LimitHypothesis {
  abstract readonly kind: "concurrency" | RateKind;
  /** The period that the load covers; 0 for calls in flight. */
  abstract readonly windowMs: number;
  limit = 1;

  /** For how long the provider may absorb a load above its limit. */
  get probeMs(): number {
    return this.windowMs;
  }

  /** The load above which a probe must go. */
  get probeBase(): number {
    return this.limit;
  }

  /** What a typical call adds to the load. */
  abstract getMeanCost(): number;

  abstract getAvailableAt(limit: number, cost: TokenCost, now: number): number;

  /** The same for a limit that may be far too low, which must not block for long. */
  getTentativeAvailableAt(limit: number, cost: TokenCost, now: number): number {
    return this.getAvailableAt(limit, cost, now);
  }

  /** Call for each attempt sent while `limit` is enforced. Returns the limit that it tests. */
  recordSend(limit: number, _attempt: Attempt): number {
    return limit;
  }

  /** Discards the credit for earlier delays. */
  restartPace(_now: number): void {}
}

/** It also counts the attempts in flight for one scope or one credential. */
export class ConcurrencyHypothesis extends LimitHypothesis {
  readonly kind = "concurrency";
  readonly windowMs = 0;
  inFlightCount = 0;

  /** An attempt that was no probe can take the calls in flight over the limit, and run for minutes. */
  override get probeBase(): number {
    return Math.max(this.limit, this.inFlightCount);
  }

  getMeanCost(): number {
    return 1;
  }

  /** `load` is the rejected attempt's. Attempts that were sent after it may have overtaken it. */
  recordRejection(load: number, isNewEvent: boolean): void {
    const limit = Math.max(1, load, this.inFlightCount);
    this.limit = isNewEvent ? limit : Math.min(limit, this.limit);
  }

  getAvailableAt(limit: number): number {
    return this.inFlightCount < limit ? IMMEDIATELY : NEVER;
  }

  override recordSend(limit: number): number {
    return Math.min(limit, this.inFlightCount);
  }
}

export abstract class RateHypothesis extends LimitHypothesis {
  readonly kind: RateKind;
  readonly windowMs: number;
  protected readonly log: AttemptLog;
  #shape: RateShape;

  constructor(log: AttemptLog, shape: RateShape) {
    super();
    this.log = log;
    this.kind = shape.kind;
    this.windowMs = shape.windowMs;
    this.#shape = shape;
  }

  /** As fitted. Probes raise `limit` above `shape.limit`. */
  get shape(): RateShape {
    return this.#shape;
  }

  getMeanCost(): number {
    return this.log.getMeanCharge(this.kind) || 1;
  }

  /** Whether `shape` differs from this hypothesis only in values that `update` can change. */
  matchesShape({ kind, windowMs, refillMs }: RateShape): boolean {
    const isSameAlgorithm = (refillMs === undefined) === (this.#shape.refillMs === undefined);
    return isSameAlgorithm && kind === this.kind && windowMs === this.windowMs;
  }

  /** The limit was used up at `rejectedAt`. */
  update(shape: RateShape, _rejectedAt: number): void {
    this.#shape = shape;
    this.limit = shape.limit;
  }
}

/** A sum over a sliding or fixed window, enforced together with even spacing. */
class WindowHypothesis extends RateHypothesis {
  /** When the last attempt would have been sent at an even pace. */
  #pacedAt = -Infinity;

  override update(shape: RateShape, rejectedAt: number): void {
    super.update(shape, rejectedAt);
    this.#pacedAt = rejectedAt;
  }

  getAvailableAt(limit: number, cost: TokenCost, now: number): number {
    const { log, kind, windowMs } = this;
    const { resetAt, countsRejected } = this.shape;
    // A call that is larger than the limit goes alone.
    const charge = Math.min(getCharge(cost, kind), limit);
    const pacedAt = this.getTentativeAvailableAt(limit, cost);
    const marginMs = Math.min(TRANSIT_MS, JITTER_MS * Math.sqrt(windowMs / 1000));
    const startAt = getWindowStart(now - marginMs, windowMs, resetAt);
    const startIndex = log.findIndexAfter(startAt);
    const load = countsRejected
      ? log.entries.length - startIndex
      : log.sumCharges(kind, startIndex);
    // The spacing enforces the fraction of a limit.
    const excess = load + charge - Math.ceil(limit) - EPSILON;
    if (excess <= 0) return pacedAt;
    const chargedAt = countsRejected
      ? log.entries[startIndex + Math.floor(excess)]?.sentAt
      : log.findTimeOfSum(kind, startIndex, excess);
    const expiringAt = resetAt === undefined ? (chargedAt ?? now) : startAt;
    return Math.max(pacedAt, expiringAt + windowMs + marginMs + EPSILON_MS);
  }

  /** Only the spacing. If the window is right, the provider enforces it. */
  override getTentativeAvailableAt(limit: number, cost: TokenCost): number {
    return this.#pacedAt + this.#getIntervalMs(limit, getCharge(cost, this.kind));
  }

  override recordSend(limit: number, attempt: Attempt): number {
    const intervalMs = this.#getIntervalMs(limit, getCharge(attempt, this.kind));
    const earliestAt = attempt.sentAt - CATCH_UP_SHARE * this.windowMs;
    this.#pacedAt = Math.max(this.#pacedAt + intervalMs, earliestAt);
    return limit;
  }

  override restartPace(now: number): void {
    const intervalMs = this.#getIntervalMs(this.limit, this.getMeanCost());
    this.#pacedAt = Math.max(this.#pacedAt, now - intervalMs);
  }

  #getIntervalMs(limit: number, charge: number): number {
    return Math.min(1, charge / limit) * this.windowMs;
  }
}

/** A bucket that gains `limit` in a minute, and was nearly empty at the last rejection. */
class BucketHypothesis extends RateHypothesis {
  /** The level from which the log is replayed. */
  #start = { level: 0, at: -Infinity };

  override get probeMs(): number {
    const { min, max } = BUCKET_PROBE_MS;
    return Math.min(Math.max(3 * (this.shape.refillMs ?? 0), min), max);
  }

  override update(shape: RateShape, rejectedAt: number): void {
    super.update(shape, rejectedAt);
    this.#start = { level: 0, at: rejectedAt + JITTER_MS };
  }

  getAvailableAt(limit: number, cost: TokenCost, now: number): number {
    const charge = Math.min(getCharge(cost, this.kind), this.#getCapacity(limit));
    const shortfall = charge - this.#getLevel(limit, now);
    return shortfall > EPSILON ? now + (shortfall / limit) * MINUTE_MS : IMMEDIATELY;
  }

  /** A new limit applies from `now`, not from the last rejection. */
  override restartPace(now: number): void {
    const level = this.#getLevel(this.limit, now, this.log.findIndexAfter(now - EPSILON_MS));
    this.#start = { level, at: now };
  }

  #getCapacity(limit: number): number {
    const refillMs = Math.min((this.shape.refillMs ?? 0) - 2 * JITTER_MS, MINUTE_MS);
    return Math.max((limit * refillMs) / MINUTE_MS, Math.min(limit, this.getMeanCost()));
  }

  #getLevel(limit: number, time: number, endIndex = this.log.entries.length): number {
    const { log, kind } = this;
    const { level, at } = this.#start;
    // If the log does not reach back to `#start`, the replay begins where it does.
    const replayAt = Math.max(at, log.entries[0]?.sentAt ?? at);
    const start = { level, at: replayAt, index: log.findIndexAfter(at - EPSILON_MS) };
    const capacity = this.#getCapacity(limit);
    return log.replayBucket(kind, start, endIndex, capacity, limit / MINUTE_MS, time);
  }
}

export function createRateHypothesis(log: AttemptLog, shape: RateShape): RateHypothesis {
  return shape.refillMs === undefined
    ? new WindowHypothesis(log, shape)
    : new BucketHypothesis(log, shape);
}
