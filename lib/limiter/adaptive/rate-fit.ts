import { MINUTE_MS } from "#core/time.ts";
import { getCharge } from "../constraints/constraint.ts";
import type { Evidence, LoadModel } from "./evidence.ts";

export type RateKind = "requests" | "tokens";

/** The parameters of a rate limit. */
export interface RateShape {
  readonly kind: RateKind;
  readonly windowMs: number;
  /** What is allowed in `windowMs`. */
  readonly limit: number;
  /** Set for a token bucket: the time in which it refills from empty. */
  readonly refillMs?: number;
  /** Set for a fixed window: one of the times at which it resets. */
  readonly resetAt?: number;
  /** Set for a sliding window of requests that counts the rejected ones too. */
  readonly countsRejected?: boolean;
}

type WindowVariant = Pick<RateShape, "resetAt" | "countsRejected">;

export interface RateFit {
  readonly shape: RateShape;
  readonly loss: number;
}

/**
 * The loss with which each window starts. Ties go to the shorter, which is the laxer limit: the
 * provider soon disproves a lax limit, but never a strict one. Uncommon lengths need more evidence.
 */
const WINDOW_LOSSES: Record<RateKind, readonly (readonly [seconds: number, loss: number])[]> = {
  requests: [
    [1, 1],
    [10, 1.1],
    [2, 1.3],
    [3, 1.35],
    [5, 1.4],
    [60, 1.7],
    [15, 2.1],
    [20, 2.15],
    [30, 2.2],
  ],
  tokens: [
    [60, 1.7],
    [10, 2],
  ],
};
/** A bucket has a rate that can be tuned to each run, so it pays for each. */
const BUCKET_LOSS = { start: 1.4, eachRun: 0.25 };
/** A fixed window has one more parameter with which to fit by chance. */
const FIXED_WINDOW_LOSS = 1.5;
const COUNTS_REJECTED_LOSS = 1.5;
/** For a fixed window that fits only if its limit has just fallen by more than this ratio. */
const LOWERED_LIMIT_LOSS = 4;
const EXCEEDED_LIMIT_RATIO = 1.1;
const PHASE_COUNT = 12;
/** The loss of a limit that could not have caused the wait in `retryAfterMs`. */
export const RETRY_AFTER_LOSS = 2.5;
/** `Retry-After` is rounded up to a whole second. */
export const RETRY_AFTER_ROUNDING_MS = 1000;
/** A bucket's rate is first tried at these multiples of the last minute's use. */
const RATE_FACTORS = Array.from({ length: 18 }, (_, index) => 0.5 * 1.4 ** index);
const RATE_REFINEMENTS = [1.15, 1.06, 1.02, 1.007];
/** A bucket refills within a minute, give or take the error of a fit. */
const REFILL_MS = { min: 400, max: 1.15 * MINUTE_MS };
/** Bucket rates whose losses are this close fit equally well. */
const TIE_LOSS = 0.2;

/** Finds the rate limits of one unit that best explain the evidence. */
export class RateFitter {
  readonly #evidence: Evidence;
  readonly #kind: RateKind;
  readonly #times: Float64Array;
  /** The accepted charges before each index. */
  readonly #sums: Float64Array;
  /** Of the latest bucket model. A fit tries dozens of rates, and an array for each costs more. */
  readonly #backlogs: Float64Array;
  readonly #getCharge: LoadModel["getCharge"];
  readonly #minWaitMs: number;

  constructor(evidence: Evidence, kind: RateKind) {
    const { entries, runs } = evidence;
    const charges = new Float64Array(entries.length);
    this.#evidence = evidence;
    this.#kind = kind;
    this.#times = new Float64Array(entries.length);
    this.#backlogs = new Float64Array(entries.length);
    this.#sums = new Float64Array(entries.length + 1);
    for (const [index, attempt] of entries.entries()) {
      this.#times[index] = attempt.sentAt;
      this.#sums[index + 1] = this.#getSum(index) + getCharge(attempt, kind);
      charges[index] = getCharge(attempt.rejection?.cost ?? attempt, kind);
    }
    this.#getCharge = (index) => charges[index] ?? 0;
    this.#minWaitMs = (runs[0]?.failure.retryAfterMs ?? 0) - RETRY_AFTER_ROUNDING_MS;
  }

  /** One fit for each window length, sliding or fixed. A loss over `maxLoss` may be `Infinity`. */
  fitWindows(maxLoss: number): RateFit[] {
    return WINDOW_LOSSES[this.#kind].map(([seconds, startLoss]) => {
      const windowMs = 1000 * seconds;
      const baseLoss = startLoss + (this.#minWaitMs > windowMs ? RETRY_AFTER_LOSS : 0);
      let best = { variant: {} as WindowVariant, loss: Infinity };
      const tryVariant = (variant: WindowVariant, variantLoss: number): void => {
        const ownLoss = baseLoss + variantLoss;
        const model = this.#createWindowModel(windowMs, variant);
        const loss =
          ownLoss + this.#evidence.getLoss(model, Math.min(maxLoss, best.loss) - ownLoss);
        if (loss < best.loss) best = { variant, loss };
      };
      const tryReset = (resetAt: number): void => tryVariant({ resetAt }, FIXED_WINDOW_LOSS);
      tryVariant({}, 0);
      if (this.#kind === "requests") tryVariant({ countsRejected: true }, COUNTS_REJECTED_LOSS);
      // A fixed window resets between a run of rejections and the next acceptance.
      for (const { lastIndex, after } of this.#evidence.runs.slice(0, 3)) {
        const [from, to] = [this.#getTime(lastIndex), this.#getTime(after[0] ?? lastIndex)];
        if (to > from) for (const share of [0.5, 0.99]) tryReset(from + share * (to - from));
      }
      for (let phase = 0; phase < PHASE_COUNT; phase++) tryReset((phase * windowMs) / PHASE_COUNT);
      const { variant, loss } = best;
      const limit = this.#evidence.getLimit(this.#createWindowModel(windowMs, variant));
      const shape = { kind: this.#kind, windowMs, limit, ...variant };
      return { shape, loss: loss + (this.#wasLimitExceeded(shape) ? LOWERED_LIMIT_LOSS : 0) };
    });
  }

  /** Whether the fixed window before that of the latest rejection accepted well over the limit. */
  #wasLimitExceeded({ windowMs, resetAt, limit }: RateShape): boolean {
    if (resetAt === undefined) return false;
    const lastIndex = this.#evidence.runs[0]?.lastIndex ?? 0;
    const endAt = getWindowStart(this.#getTime(lastIndex), windowMs, resetAt);
    const getSumAt = (time: number): number => this.#getSum(this.#findIndexAfter(time, lastIndex));
    return getSumAt(endAt) - getSumAt(endAt - windowMs) > EXCEEDED_LIMIT_RATIO * limit;
  }

  /** `startBacklogMs` is how far from full the bucket is taken to be where the log starts. */
  fitBucket(startBacklogMs: number, maxLoss: number): RateFit {
    const evidence = this.#evidence;
    const lastIndex = evidence.runs[0]?.lastIndex ?? 0;
    const startLoss = BUCKET_LOSS.start + evidence.sumOverRuns(() => BUCKET_LOSS.eachRun);
    const fit = (limit: number): RateFit => {
      const model = this.#createBucketModel(limit / MINUTE_MS, startBacklogMs);
      const isWaitTooLong = this.#minWaitMs > (this.#getCharge(lastIndex) / limit) * MINUTE_MS;
      const loss =
        startLoss + (isWaitTooLong ? RETRY_AFTER_LOSS : 0) + evidence.getLoss(model, maxLoss);
      const refillMs = loss < Infinity ? (evidence.getLimit(model) / limit) * MINUTE_MS : Infinity;
      const shape = { kind: this.#kind, windowMs: MINUTE_MS, limit, refillMs };
      const isPlausible = refillMs >= REFILL_MS.min && refillMs <= REFILL_MS.max + startBacklogMs;
      return { shape, loss: isPlausible ? loss : Infinity };
    };
    const fits = this.#listBucketRates(lastIndex).map(fit);
    for (const factor of RATE_REFINEMENTS) {
      const tied = getTiedFits(fits);
      const [lowest, highest] = [tied[0], tied.at(-1)];
      if (lowest && highest)
        fits.push(fit(lowest.shape.limit / factor), fit(highest.shape.limit * factor));
    }
    const tied = getTiedFits(fits);
    const middle = fit(Math.sqrt((tied[0]?.shape.limit ?? 1) * (tied.at(-1)?.shape.limit ?? 1)));
    const best = tied[tied.length >> 1] ?? { ...middle, loss: Infinity };
    return tied.length > 0 && middle.loss <= best.loss + TIE_LOSS ? middle : best;
  }

  #listBucketRates(lastIndex: number): number[] {
    const lastAt = this.#getTime(lastIndex);
    const lastSum = this.#getSum(lastIndex);
    const minuteSum = lastSum - this.#getSum(this.#findIndexAfter(lastAt - MINUTE_MS, lastIndex));
    // The bucket was about empty at each run, so what was accepted between two is its refill.
    const refillRates = this.#evidence.runs.map(
      ({ lastIndex: index }) =>
        ((lastSum - this.#getSum(index)) * MINUTE_MS) / (lastAt - this.#getTime(index)),
    );
    const fromFullRate = lastSum / (1 + (lastAt - this.#getTime(0)) / MINUTE_MS);
    return [
      ...RATE_FACTORS.map((factor) => factor * minuteSum),
      ...refillRates,
      fromFullRate,
    ].filter((rate) => rate > 0 && rate < Infinity);
  }

  #createWindowModel(windowMs: number, { resetAt, countsRejected }: WindowVariant): LoadModel {
    const getLoad = (index: number): number => {
      const startAt = getWindowStart(this.#getTime(index), windowMs, resetAt);
      const startIndex = this.#findIndexAfter(startAt, index);
      return countsRejected ? index - startIndex : this.#getSum(index) - this.#getSum(startIndex);
    };
    return { getLoad, getCharge: this.#getCharge };
  }

  /** The load is what is missing from the bucket, which does not depend on its capacity. */
  #createBucketModel(perMs: number, startBacklogMs: number): LoadModel {
    const backlogs = this.#backlogs;
    backlogs[0] = startBacklogMs * perMs;
    for (let index = 1, backlog = startBacklogMs * perMs; index < this.#times.length; index++) {
      backlog += this.#getSum(index) - this.#getSum(index - 1);
      backlog = Math.max(0, backlog - (this.#getTime(index) - this.#getTime(index - 1)) * perMs);
      backlogs[index] = backlog;
    }
    return { getLoad: (index) => backlogs[index] ?? 0, getCharge: this.#getCharge };
  }

  #findIndexAfter(time: number, maxIndex: number): number {
    let low = 0;
    for (let high = maxIndex; low < high;) {
      const middle = (low + high) >> 1;
      if (this.#getTime(middle) > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  #getTime(index: number): number {
    return this.#times[index] ?? 0;
  }

  #getSum(index: number): number {
    return this.#sums[index] ?? 0;
  }
}

/** The start of the window that ends at `time`, or of the fixed window that contains it. */
export function getWindowStart(time: number, windowMs: number, resetAt?: number): number {
  if (resetAt === undefined) return time - windowMs;
  return resetAt + Math.floor((time - resetAt) / windowMs) * windowMs;
}

/** The fits of least loss, by ascending limit. */
function getTiedFits(fits: readonly RateFit[]): RateFit[] {
  const maxLoss = Math.min(...fits.map(({ loss }) => loss)) + TIE_LOSS;
  return fits.filter(({ loss }) => loss < maxLoss).sort((a, b) => a.shape.limit - b.shape.limit);
}
