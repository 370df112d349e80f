import type { RateLimitStatus, RateUnit } from "#contract/admission.ts";
import { MINUTE_MS } from "#core/time.ts";
import { getCharge, IMMEDIATELY, NEVER, type TokenCost } from "../constraints/constraint.ts";
import { TRANSIT_MS } from "../constraints/minute-window.ts";
import type { AttemptLog } from "./attempt-log.ts";

const REPORT_LIFETIME_MS = 4 * MINUTE_MS;
/** An allowance that is used up and resets within this time is waited for in full. */
const MAX_FULL_WAIT_MS = 10_000;
const WINDOWS_MS = [1000, 10_000, MINUTE_MS];
/** Reports that are closer together differ mostly by the order in which calls arrived. */
const SCORING_INTERVAL_MS = 1000;
const ERROR_MEMORY_MS = 10 * MINUTE_MS;
/** Room left for estimation errors. In a bucket it costs no throughput. */
const BUCKET_MARGIN_SHARE = 0.03;
const REQUEST_MARGIN_SHARE = 0.01;
const TOKEN_MARGIN_CALLS = 0.3;
/** Anthropic rounds remaining tokens to the nearest thousand. */
const TOKEN_ROUNDING = 500;
/** With at most this share of a limit left, its reset time is close to its whole period. */
const NEARLY_EXHAUSTED_SHARE = 0.2;

/** Rate-limit headers, which describe the moment when their attempt arrived. */
export interface Report extends RateLimitStatus {
  readonly sentAt: number;
  readonly sequenceNumber: number;
}

export interface ReportedLimitState {
  readonly unit: RateUnit;
  readonly report: Omit<Report, "sequenceNumber">;
  readonly errors: readonly number[];
}

/** What a refill model computes from: a report, and the attempts after it up to `endIndex`. */
interface Replay {
  readonly log: AttemptLog;
  readonly unit: RateUnit;
  readonly report: Report;
  readonly startIndex: number;
  readonly endIndex: number;
  readonly windowMs: number;
}

interface Forecast {
  /** What is left at the time that the forecast is for. */
  readonly level: number;
  /** When `amount` will be left, if it is not already. */
  getTimeOf(amount: number): number;
}

type RefillModel = (replay: Replay, limit: number, now: number) => Forecast;

function replayBucket(replay: Replay, capacity: number, perMs: number, now: number): Forecast {
  const { log, unit, report, startIndex, endIndex } = replay;
  const start = { level: report.remaining, at: report.sentAt, index: startIndex };
  const level = log.replayBucket(unit, start, endIndex, capacity, perMs, now);
  const unreported = unit === "requests" ? 0 : log.sumCharges(unit, startIndex, endIndex);
  const margin = Math.floor(
    (unit === "requests" ? REQUEST_MARGIN_SHARE : BUCKET_MARGIN_SHARE) * capacity +
      Math.min(TOKEN_MARGIN_CALLS * unreported, 0.2 * capacity),
  );
  return {
    level,
    getTimeOf(amount) {
      const shortfall = Math.min(amount + margin, capacity) - level;
      return shortfall > 1e-6 ? now + shortfall / perMs : IMMEDIATELY;
    },
  };
}

/** A bucket that is full at the reported reset, whatever period its limit covers. */
const forecastBucketByReset: RefillModel = (replay, limit, now) => {
  const { remaining, resetMs } = replay.report;
  const perMs = resetMs && limit > remaining ? (limit - remaining) / resetMs : limit / MINUTE_MS;
  return replayBucket(replay, limit, perMs, now);
};

/** A bucket that gains its limit in a minute, and may hold less than that. */
const forecastBucketByMinute: RefillModel = (replay, limit, now) => {
  const { remaining, resetMs } = replay.report;
  const perMs = limit / MINUTE_MS;
  const capacity = Math.min(limit, Math.max(1, remaining + (resetMs ?? MINUTE_MS) * perMs));
  // A small bucket has no room for a margin against jitter, so its margin is in time.
  return replayBucket(replay, capacity, capacity < limit / 4 ? 0.95 * perMs : perMs, now);
};

/**
 * The reported usage that the attempts since `windowStart` do not account for: another client's,
 * or an estimation error. Attempts near either end of the window may or may not have been counted.
 */
function getUnexplained(
  { log, unit, report }: Replay,
  limit: number,
  windowStart: number,
  startMarginMs: number,
): number {
  const subtractCharges = (from: number, to: number): number =>
    limit -
    report.remaining -
    log.sumCharges(unit, log.findIndexAfter(from), log.findIndexAfter(to));
  const minUsage = subtractCharges(windowStart - startMarginMs, report.sentAt + TRANSIT_MS);
  const maxUsage = subtractCharges(windowStart + TRANSIT_MS, report.sentAt - TRANSIT_MS);
  return Math.max(minUsage, Math.min(0, maxUsage));
}

/** A reset is off by the transit time, and can be rounded up to a whole second. */
function getResetErrorMs(windowMs: number): number {
  return TRANSIT_MS + Math.min(1000, windowMs / 10);
}

const forecastSlidingWindow: RefillModel = (replay, limit, now) => {
  const { log, unit, report, endIndex, windowMs } = replay;
  const unexplained = getUnexplained(replay, limit, report.sentAt - windowMs, TRANSIT_MS);
  const expiryMs = windowMs + TRANSIT_MS;
  const startIndex = log.findIndexAfter(now - expiryMs);
  const level = limit - unexplained - log.sumCharges(unit, startIndex, endIndex);
  return {
    level,
    getTimeOf: (amount) =>
      amount <= level
        ? IMMEDIATELY
        : (log.findTimeOfSum(unit, startIndex, amount - level) ?? NEVER) + expiryMs,
  };
};

const forecastFixedWindow: RefillModel = (replay, limit, now) => {
  const { log, unit, report, startIndex, endIndex, windowMs } = replay;
  const firstResetAt = report.sentAt + (report.resetMs ?? MINUTE_MS) + TRANSIT_MS;
  const resetCount = Math.max(0, Math.floor((now - firstResetAt) / windowMs) + 1);
  const resetAt = firstResetAt + resetCount * windowMs;
  const marginMs = TRANSIT_MS + getResetErrorMs(windowMs);
  const used = log.sumCharges(unit, log.findIndexAfter(resetAt - windowMs - marginMs), endIndex);
  let level = limit - used;
  if (resetCount === 0) {
    level = report.limit
      ? level - getUnexplained(replay, limit, resetAt - windowMs, marginMs)
      : report.remaining - log.sumCharges(unit, startIndex, endIndex);
  }
  return { level, getTimeOf: (amount) => (amount <= level ? IMMEDIATELY : resetAt) };
};

/** Of models with equal errors, the first is used. */
const REFILL_MODELS = [
  forecastBucketByReset,
  forecastBucketByMinute,
  forecastSlidingWindow,
  forecastFixedWindow,
];
const BUCKET_MODEL_COUNT = 2;
/**
 * Under bursts, the two kinds of window look alike. Taking a sliding one for fixed costs a whole
 * window, while the opposite costs little, so the fixed model's errors count this many times.
 */
const FIXED_WINDOW_WEIGHT = 3;

/**
 * One limit in a provider's rate-limit headers. Headers say what was left, but not how it refills,
 * so each report scores the refill models by how well they predicted it from the report before.
 */
export class ReportedLimit {
  readonly unit: RateUnit;
  #report: Report;
  readonly #log: AttemptLog;
  /** Each refill model's recent prediction errors, summed. */
  errors: readonly number[] = REFILL_MODELS.map(() => 0);
  /** The period that the limit covers. `null` until a report shows it nearly exhausted. */
  windowMs: number | null = null;
  #scoredReport: Report;
  #maxResetMs: number;
  #receivedAt: number;

  constructor(log: AttemptLog, unit: RateUnit, report: Report, now: number) {
    this.#log = log;
    this.unit = unit;
    this.#report = report;
    this.#scoredReport = report;
    this.#scoreReset(report);
    this.#measureWindow(report);
    this.#maxResetMs = report.resetMs ?? 0;
    this.#receivedAt = now;
  }

  get report(): Report {
    return this.#report;
  }

  update(report: Report, now: number): void {
    this.#scoreReset(report);
    this.#measureWindow(report);
    if (report.sequenceNumber <= this.#report.sequenceNumber) return;
    this.scoreModels();
    this.#report = report;
    this.#maxResetMs = Math.max(this.#maxResetMs, report.resetMs ?? 0);
    this.#receivedAt = now;
  }

  /** Whether the headers of a rejected attempt show too little left for its `cost`. */
  explainsRejection({ remaining }: RateLimitStatus, cost: TokenCost): boolean {
    const charge = getCharge(cost, this.unit);
    return remaining < (this.unit === "requests" ? 1 : 1.25 * charge + TOKEN_ROUNDING);
  }

  canEverFit(cost: TokenCost): boolean {
    return getCharge(cost, this.unit) <= (this.#report.limit || Infinity);
  }

  getAvailableAt(cost: TokenCost, now: number): number {
    const { limit, remaining, resetMs, sentAt } = this.#report;
    const replay = this.#createReplay(this.#report, Infinity, now);
    // Waiting would not help a call that never fits, and the provider may count it as smaller.
    if (!replay || !this.canEverFit(cost)) return IMMEDIATELY;
    if (remaining === 0 && resetMs !== null && resetMs <= MAX_FULL_WAIT_MS) {
      const resetAt = Math.min(this.#receivedAt, sentAt + TRANSIT_MS) + resetMs;
      if (now < resetAt) return resetAt;
    }
    const isRequests = this.unit === "requests";
    const charge = cost.isIsolated && !isRequests ? 0 : getCharge(cost, this.unit);
    const margin = isRequests
      ? 0
      : TOKEN_MARGIN_CALLS * Math.max(charge, this.#log.getMeanCharge(this.unit));
    const amount = Math.min(charge + margin, limit || Infinity);
    const model = REFILL_MODELS[this.errors.indexOf(Math.min(...this.errors))];
    const forecast = ((limit && model) || forecastFixedWindow)(replay, limit || Infinity, now);
    // A forecast can be wrong for good, so a call renews the report at least once a minute.
    const renewAt = Math.max(this.#receivedAt, this.#log.entries.at(-1)?.sentAt ?? 0) + MINUTE_MS;
    return Math.min(forecast.getTimeOf(amount), renewAt + TRANSIT_MS);
  }

  #measureWindow({ limit, remaining, resetMs }: Report): void {
    if (!limit || remaining > NEARLY_EXHAUSTED_SHARE * limit) return;
    // Reset times can be rounded up to whole seconds.
    const minWindowMs = Math.max(this.windowMs ?? 0, resetMs ?? MINUTE_MS);
    this.windowMs = WINDOWS_MS.find((ms) => ms + 1500 >= minWindowMs) ?? minWindowMs;
  }

  /** A bucket that refills within a minute is full sooner than a window resets. */
  #scoreReset({ limit, remaining, resetMs }: Report): void {
    if (!limit || !resetMs || resetMs > MINUTE_MS + 1000 || remaining > 0.9 * limit) return;
    const error = (limit * (resetMs - 2000)) / MINUTE_MS - (limit - remaining);
    if (error > 0)
      this.errors = this.errors.map((sum, index) =>
        index < BUCKET_MODEL_COUNT ? sum + error : sum,
      );
  }

  /** Scores the models on the latest report. Call once it is known whether its attempt failed. */
  scoreModels(): void {
    const { limit, remaining, resetMs, sentAt, sequenceNumber } = this.#report;
    const previous = this.#scoredReport;
    if (sentAt - previous.sentAt < SCORING_INTERVAL_MS) return;
    const replay = this.#createReplay(previous, sequenceNumber, sentAt);
    this.#scoredReport = this.#report;
    if (!limit || !replay) return;
    const decay = Math.exp((previous.sentAt - sentAt) / ERROR_MEMORY_MS);
    // A fixed window resets at the same phase every time.
    const { windowMs } = replay;
    const shiftMs = sentAt + (resetMs ?? 0) - previous.sentAt - (previous.resetMs ?? 0);
    const driftMs = Math.abs(shiftMs - Math.round(shiftMs / windowMs) * windowMs);
    const driftError =
      resetMs === null ? 0 : (limit * Math.max(0, driftMs - getResetErrorMs(windowMs))) / windowMs;
    this.errors = REFILL_MODELS.map((forecast, index) => {
      // A forecast is cautious by `TRANSIT_MS`, so any level between these two is no error.
      const low = Math.floor(forecast(replay, limit, sentAt).level);
      const high = forecast(replay, limit, sentAt + 2 * TRANSIT_MS).level;
      const error = Math.max(0, low - remaining, remaining - high);
      return (
        (this.errors[index] ?? 0) * decay +
        (forecast === forecastFixedWindow ? FIXED_WINDOW_WEIGHT * (error + driftError) : error)
      );
    });
  }

  /** `null` if `report` is too old to replay from. */
  #createReplay(report: Report, lastSequenceNumber: number, now: number): Replay | null {
    const log = this.#log;
    const startIndex = log.getIndex(report.sequenceNumber) + 1;
    if (startIndex < 0 || now > report.sentAt + REPORT_LIFETIME_MS) return null;
    const endIndex = Math.min(log.getIndex(lastSequenceNumber) + 1, log.entries.length);
    const windowMs = WINDOWS_MS.find((ms) => ms >= this.#maxResetMs) ?? this.#maxResetMs;
    return { log, unit: this.unit, report, startIndex, endIndex, windowMs };
  }
}
