import type { AttemptFailure } from "#contract/admission.ts";
import { MINUTE_MS } from "#core/time.ts";
import { getCharge } from "../constraints/constraint.ts";
import type { Attempt } from "./attempt-log.ts";
import type { Evidence } from "./evidence.ts";
import {
  RateFitter,
  type RateKind,
  type RateShape,
  RETRY_AFTER_LOSS,
  RETRY_AFTER_ROUNDING_MS,
} from "./rate-fit.ts";

/** The lead over every explanation of another kind from which the best one is clear. */
export const CLEAR_LEAD = 4;
/** A 429 is seldom random. */
const RANDOM_RATE_LIMIT_LOSS = 1.2;
/** For each run, if as many attempts get a 429 as are accepted. */
const MAJORITY_LOSS = 2;
/** An overload usually is. */
const CONCURRENCY_OVERLOAD_LOSS = 5;
/** For each run whose error names another unit. Errors are often worded loosely. */
const UNIT_LOSS = 0.8;
/** A token rate that explains no more than a request rate does is a request rate. */
const TOKEN_LOSS = 0.5;
/** Calls whose sizes are within this ratio cannot tell a token rate from a request rate. */
const UNIFORM_SIZE_RATIO = 1.1;
/**
 * No rate accepts this many times its limit in a minute, even with a burst. The loss compares only
 * neighbours, so without this bound a window of any size can fit a few random rejections.
 */
const MAX_BURST_FACTOR = 3;
/** A longer `Retry-After` is evidence against a concurrency limit. */
const MAX_PLAUSIBLE_SLOT_WAIT_MS = 11_000;
/**
 * The share of `endedInTransitCount` that is taken off a rejected attempt's load. The count is
 * approximate: at 1 its errors are inversions, and at 0 random rejections look like a limit.
 */
const REJECTED_IN_TRANSIT_SHARE = 0.75;

export type Explanation = { readonly loss: number } & (
  | { readonly kind: "random" | "concurrency"; readonly shape?: undefined }
  | { readonly kind: RateKind; readonly shape: RateShape }
);

/** `loadKey` selects the calls in flight of the scope, or of its whole credential. */
export function explainByConcurrency(
  evidence: Evidence,
  loadKey: "scopeLoad" | "credentialLoad",
): Explanation {
  const { entries, runs } = evidence;
  const failure = runs[0]?.failure;
  const isWaitTooLong =
    failure?.limitUnit !== "concurrency" &&
    (failure?.retryAfterMs ?? 0) > MAX_PLAUSIBLE_SLOT_WAIT_MS &&
    isRetryAfterComputed(evidence);
  const getLoad = (index: number): number => {
    const attempt = entries[index] as Attempt;
    const share = attempt.hasFailed ? REJECTED_IN_TRANSIT_SHARE : 1;
    return attempt[loadKey] - Math.floor(share * attempt.endedInTransitCount);
  };
  const loss =
    evidence.getLoss({ getLoad, getCharge: () => 1 }) +
    // Some providers name requests in every 429, so only tokens count against a concurrency limit.
    evidence.sumOverRuns((run) => (run.failure.limitUnit === "tokens" ? UNIT_LOSS : 0)) +
    (isWaitTooLong ? RETRY_AFTER_LOSS : 0) +
    (isOverload(failure) ? CONCURRENCY_OVERLOAD_LOSS : 0);
  return { kind: "concurrency", loss };
}

export function explainByChance(evidence: Evidence, isRateProven: boolean): Explanation {
  if (isOverload(evidence.runs[0]?.failure))
    return { kind: "random", loss: evidence.getRandomLoss(false) };
  const isMostlyRejected = evidence.sumOverRuns((run) => run.excessRejectionCount) >= 0;
  const majorityLoss = isMostlyRejected ? evidence.sumOverRuns(() => MAJORITY_LOSS) : 0;
  const loss = evidence.getRandomLoss(isRateProven || isMostlyRejected);
  return { kind: "random", loss: RANDOM_RATE_LIMIT_LOSS + majorityLoss + loss };
}

/** `current` is the rate in force, if any. A rate whose loss is over `maxLoss` may be left out. */
export function explainByRates(
  evidence: Evidence,
  current: RateShape | undefined,
  maxLoss: number,
): Explanation[] {
  const { entries, runs } = evidence;
  // Providers do not report a rate as an overload.
  if (isOverload(runs[0]?.failure) || maxLoss <= 0) return [];
  const isTokenRatePossible = runs[0]?.failure.limitUnit === "tokens" || !isUniform(entries);
  const isLogComplete = entries[0]?.sequenceNumber === 0;
  const startBacklogMs = isLogComplete ? 0 : Math.min(current?.refillMs ?? 0, MINUTE_MS);
  const kinds: RateKind[] = isTokenRatePossible ? ["requests", "tokens"] : ["requests"];
  return kinds.flatMap((kind) => {
    const fitter = new RateFitter(evidence, kind);
    const unitLoss =
      (kind === "tokens" ? TOKEN_LOSS : 0) +
      evidence.sumOverRuns(({ failure }) => ((failure.limitUnit ?? kind) === kind ? 0 : UNIT_LOSS));
    const minRate =
      evidence.sumAccepted(MINUTE_MS, (attempt) => getCharge(attempt, kind)) /
      (MAX_BURST_FACTOR * MINUTE_MS);
    return [...fitter.fitWindows(maxLoss), fitter.fitBucket(startBacklogMs, maxLoss)]
      .filter(({ shape }) => shape.limit >= Math.max(1, minRate * shape.windowMs))
      .map(({ shape, loss }) => ({ kind, shape, loss: loss + unitLoss }));
  });
}

/** A provider may name the same delay for any rejection, which says nothing about its limit. */
function isRetryAfterComputed({ entries, runs, constantRetryAfterMs }: Evidence): boolean {
  const [run] = runs;
  if (!run || runs.length > 1) return constantRetryAfterMs === null;
  // A single delay counts if it ends when a sliding minute would have room.
  const rejectedAt = entries[run.lastIndex]?.sentAt ?? 0;
  const oldest = entries.find(({ sentAt }) => sentAt > rejectedAt - MINUTE_MS);
  const expiryMs = (oldest?.sentAt ?? rejectedAt) + MINUTE_MS - rejectedAt;
  return Math.abs((run.failure.retryAfterMs ?? 0) - expiryMs) <= 2 * RETRY_AFTER_ROUNDING_MS;
}

function isOverload(failure: AttemptFailure | undefined): boolean {
  return failure?.kind === "overload";
}

function isUniform(entries: readonly Attempt[]): boolean {
  const sizes = entries
    .filter((entry) => entry.isSettled && !entry.hasFailed)
    .map((entry) => entry.tokens);
  return Math.max(...sizes) <= UNIFORM_SIZE_RATIO * Math.min(...sizes);
}
