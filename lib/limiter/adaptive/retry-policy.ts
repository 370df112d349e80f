import type { AttemptFailure } from "#contract/admission.ts";
import { MINUTE_MS } from "#core/time.ts";
import { NEVER, type TokenCost } from "../constraints/constraint.ts";
import type { Attempt } from "./attempt-log.ts";
import type { CongestionTracker } from "./congestion-tracker.ts";
import { ConcurrencyHypothesis } from "./hypotheses.ts";
import type { HypothesisRanking, RejectedAttempt } from "./hypothesis-ranking.ts";
import type { EstimatorContext, LimitEstimator } from "./limit-estimator.ts";
import { getRetryDelayMs, MIN_DELAY_MS } from "./shared-cooldown.ts";

/** A call is large from this multiple of the mean. */
const LARGE_CALL_FACTOR = 3;
const MIN_LARGE_CALL_DELAY_MS = 2000;
const MAX_FAULT_RETRIES = 2;
const UNEXPLAINED_COUNT_TO_ISOLATE = 2;
/** A call that is rejected this often while other models run may be short of a shared slot. */
const REPEAT_COUNT_TO_SUSPECT_SHARING = 3;
/** A longer delay is taken for a rate's, until it proves to be a constant. */
const MAX_SLOT_RETRY_AFTER_MS = 1500;

/** One call's failures in one scope. */
export class FailureHistory {
  faultCount = 0;
  rejectionCount = 0;
  /** Rejections that no limit predicted, with another call accepted before each. */
  unexplainedCount = 0;
  firstRejectedAt = Infinity;
  acceptedCountAtRejection = Infinity;
  isIsolated = false;
}

/** Decides who waits after a failure, and for how long: only its call, or the whole scope. */
export class RetryPolicy {
  readonly #scope: LimitEstimator;
  readonly #congestion: CongestionTracker;
  readonly #context: EstimatorContext;
  #lastRejectedCall: FailureHistory | null = null;

  constructor(scope: LimitEstimator, context: EstimatorContext) {
    this.#scope = scope;
    this.#congestion = scope.congestion;
    this.#context = context;
  }

  /** `cost` is what the attempt would have been charged. The result can be `NEVER`. */
  getRetryAt(
    attempt: Attempt,
    cost: TokenCost,
    call: FailureHistory,
    failure: AttemptFailure,
    now: number,
  ): number {
    if (failure.kind === "rate_limit" || failure.kind === "overload")
      return this.#recordRejection(attempt, cost, call, failure, now);
    if (failure.kind === "transient" || failure.kind === "unavailable")
      return this.#recordFault(attempt, call, failure, now);
    if (failure.isRequestSpecific) return NEVER;
    this.#scope.countFailure(attempt, "account", now);
    if (failure.retryAfterMs !== null) this.#startCooldown(failure, now);
    return NEVER;
  }

  #recordFault(
    attempt: Attempt,
    call: FailureHistory,
    failure: AttemptFailure,
    now: number,
  ): number {
    const { hasServed, maxWaitMs, random } = this.#context;
    const isOutage =
      failure.kind === "unavailable" &&
      hasServed &&
      (this.#congestion.unavailableSince !== null || this.#scope.log.isInFailureRun(attempt));
    if (isOutage) {
      this.#congestion.unavailableSince ??= now;
      this.#scope.countFailure(attempt, "outage", now);
      if (now - this.#congestion.unavailableSince < maxWaitMs) {
        this.#scope.cooldown.enterHalfOpen();
        // Another call goes next, in case only this one fails.
        return this.#startCooldown(failure, now) + 1;
      }
    }
    if (call.faultCount === MAX_FAULT_RETRIES) return NEVER;
    return now + getRetryDelayMs(failure.retryAfterMs, call.faultCount++, random);
  }

  #recordRejection(
    attempt: Attempt,
    cost: TokenCost,
    call: FailureHistory,
    failure: AttemptFailure,
    now: number,
  ): number {
    const isRepeat = this.#isRepeat(call, cost, now);
    const wasOtherAccepted = call.acceptedCountAtRejection < this.#congestion.acceptedCount;
    this.#lastRejectedCall = call;
    call.rejectionCount++;
    call.acceptedCountAtRejection = this.#congestion.acceptedCount;
    call.firstRejectedAt = Math.min(call.firstRejectedAt, now);

    if (
      failure.kind === "rate_limit" &&
      this.#scope.headerLimits.attributeRejection(attempt, cost, now)
    ) {
      if (!this.#scope.headerLimits.canEverFit(cost)) return this.#delayCall(call, failure, now);
      if (!this.#scope.countFailure(attempt, "reported_limit", now))
        this.#scope.cooldown.enterHalfOpen();
      return this.#startCooldown(failure, now);
    }
    // A provider reports its limits with one kind of error, so overloads beside 429s are random.
    if (failure.kind === "overload" && this.#scope.ranking?.hasRateLimits) {
      return this.#scope.log.isInFailureRun(attempt)
        ? this.#startCooldown(failure, now)
        : this.#delayCall(call, failure, now);
    }
    if (failure.kind === "rate_limit" && this.#scope.ranking?.hasRateLimits === false)
      this.#scope.forgetFailures();
    if (isRepeat) return this.#recordRepeat(cost, call, failure, wasOtherAccepted, now);

    const rejected = {
      attempt,
      isNewEvent: this.#scope.countFailure(attempt, null, now),
    };
    if (this.#context.adaptive) {
      const ranking = this.#scope.getRanking();
      if (call.rejectionCount === 1) ranking.rejectedCallCount++;
      attempt.rejection = { cost, failure };
      const isExpected = ranking.recordRejection(rejected, now);
      if (ranking.leader && !isExpected && wasOtherAccepted) countUnexplained(call);
      if (!this.#needsCooldown(ranking, rejected, isExpected, failure, now)) {
        const retryAt = this.#delayCall(call, failure, now);
        // A call is the oldest after its delay, so it could be every probe and use up its wait budget.
        const isWaitingForSlot =
          call.rejectionCount > 1 &&
          isExpected &&
          ranking.isLeadClear &&
          failure.retryAfterMs !== null &&
          failure.retryAfterMs === ranking.constantRetryAfterMs;
        return isWaitingForSlot ? Math.min(retryAt, now + MAX_SLOT_RETRY_AFTER_MS) : retryAt;
      }
    }
    // When a rate's delay ends, the provider may accept only one call.
    const needsHalfOpen =
      !rejected.isNewEvent ||
      this.#congestion.cooldownCount > 0 ||
      (failure.retryAfterMs ?? 0) > MAX_SLOT_RETRY_AFTER_MS;
    if (this.#scope.ranking && needsHalfOpen) this.#scope.cooldown.enterHalfOpen();
    return this.#startCooldown(failure, now);
  }

  /** The same call again says nothing about the provider, unless a known limit accounts for it. */
  #isRepeat(call: FailureHistory, cost: TokenCost, now: number): boolean {
    if (this.#scope.learnedLimit.isProbingConfirmed(now)) return false;
    if (this.#scope.credential.learnedLimit.isProbingConfirmed(now)) return false;
    if (call.isIsolated) return true;
    if (this.#scope.ranking?.hasSeveralCalls && this.#scope.ranking.isRateExhausted(cost, now))
      return false;
    // With no other call to try, a call that keeps failing while others run is short of a slot.
    const isShortOfSlot =
      call.rejectionCount >= REPEAT_COUNT_TO_SUSPECT_SHARING &&
      this.#scope.learnedLimit.queued === 0 &&
      (this.#scope.ranking?.isAtConcurrencyLimit ||
        this.#scope.credential.hypothesis.inFlightCount > this.#scope.concurrency.inFlightCount);
    return this.#lastRejectedCall === call && !isShortOfSlot;
  }

  #recordRepeat(
    cost: TokenCost,
    call: FailureHistory,
    failure: AttemptFailure,
    wasOtherAccepted: boolean,
    now: number,
  ): number {
    this.#scope.learnedLimit.cancelProbe(now);
    this.#scope.credential.learnedLimit.cancelProbe(now);
    if (failure.kind === "overload" && this.#scope.ranking?.leader === null) {
      return this.#delayCall(call, failure, now);
    }
    // Smaller calls would use up the room that a large one waits for, so it holds them for a while.
    const meanTokens = this.#scope.log.getMeanCharge("tokens");
    const isLarge = meanTokens > 0 && cost.tokens >= LARGE_CALL_FACTOR * meanTokens;
    const heldMs = now - call.firstRejectedAt;
    if (isLarge && heldMs < MINUTE_MS) {
      this.#scope.cooldown.enterHalfOpen();
      const backoffMs = Math.min(Math.max(heldMs, MIN_LARGE_CALL_DELAY_MS), MINUTE_MS - heldMs);
      return this.#startCooldown(
        { ...failure, retryAfterMs: failure.retryAfterMs ?? backoffMs },
        now,
      );
    }
    if (!wasOtherAccepted) this.#scope.cooldown.enterHalfOpen();
    else if (!this.#scope.ranking?.isAtConcurrencyLimit) countUnexplained(call);
    call.isIsolated ||= isLarge;
    const backoffMs = getRetryDelayMs(null, call.rejectionCount - 2, this.#context.random);
    return Math.max(this.#delayCall(call, failure, now), now + backoffMs);
  }

  /** Whether other calls must wait too. They need not for a random failure, or for a full slot. */
  #needsCooldown(
    { leader, isLeadClear, constantRetryAfterMs, learnedLimit }: HypothesisRanking,
    { attempt, isNewEvent }: RejectedAttempt,
    isExpected: boolean,
    { retryAfterMs, limitUnit }: AttemptFailure,
    now: number,
  ): boolean {
    if (!leader)
      return (retryAfterMs !== null && !isLeadClear) || this.#scope.log.isInFailureRun(attempt);
    if (
      !isNewEvent &&
      this.#scope.credential.hypothesis.inFlightCount === 0 &&
      leader.kind === "concurrency"
    )
      learnedLimit.markUnconfirmed();
    if (!(leader instanceof ConcurrencyHypothesis) || leader.inFlightCount === 0) return true;
    const delayMs = retryAfterMs ?? 0;
    const cooldownMs = this.#scope.cooldown.until - now;
    if (delayMs > MINUTE_MS) return true;
    if (limitUnit === "concurrency" || (isExpected && isNewEvent)) return false;
    if (Math.max(delayMs, cooldownMs) > MAX_SLOT_RETRY_AFTER_MS) {
      // A rate's delay is the time until it allows a call, which varies.
      if (delayMs === constantRetryAfterMs) return false;
      // The first rejection of an event decides for the rest, unless the limit is in doubt.
      return isNewEvent || cooldownMs > 0 || !(isExpected || isLeadClear);
    }
    if (isNewEvent) return !learnedLimit.hasReusedSlots;
    if (learnedLimit.confirmationCount > 0) return false;
    // Several calls were rejected while others ran, which confirms the limit as a probe would.
    learnedLimit.scheduleProbe(true, now);
    this.#scope.cooldown.clear();
    return false;
  }

  #delayCall(call: FailureHistory, { retryAfterMs }: AttemptFailure, now: number): number {
    const firstBackoffMs = this.#scope.ranking?.leader === null ? MIN_DELAY_MS : undefined;
    const repeatCount = call.rejectionCount - 1;
    return now + getRetryDelayMs(retryAfterMs, repeatCount, this.#context.random, firstBackoffMs);
  }

  #startCooldown(failure: AttemptFailure, now: number): number {
    const { retryAfterMs } = failure;
    if (now >= this.#scope.cooldown.until) this.#congestion.cooldownCount++;
    const repeatCount = Math.max(0, this.#congestion.cooldownCount - 1);
    const until = now + getRetryDelayMs(retryAfterMs, repeatCount, this.#context.random);
    this.#scope.cooldown.extend(until, failure, now);
    return this.#scope.cooldown.until;
  }
}

function countUnexplained(call: FailureHistory): void {
  if (++call.unexplainedCount >= UNEXPLAINED_COUNT_TO_ISOLATE) call.isIsolated = true;
}
