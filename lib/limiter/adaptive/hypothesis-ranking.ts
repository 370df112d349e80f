import { MINUTE_MS } from "#core/time.ts";
import type { TokenCost } from "../constraints/constraint.ts";
import type { Attempt, AttemptLog } from "./attempt-log.ts";
import type { CongestionTracker } from "./congestion-tracker.ts";
import type { CredentialLimit, RejectedScope } from "./credential-limit.ts";
import type { Evidence } from "./evidence.ts";
import {
  CLEAR_LEAD,
  type Explanation,
  explainByChance,
  explainByConcurrency,
  explainByRates,
} from "./explanations.ts";
import {
  ConcurrencyHypothesis,
  createRateHypothesis,
  type LimitHypothesis,
  RateHypothesis,
} from "./hypotheses.ts";
import type { LearnedLimit } from "./learned-limit.ts";
import type { RateShape } from "./rate-fit.ts";

/** The lead that an explanation needs to replace the limit in force, for each confirmation. */
const SWITCH_MARGIN = 1;
const MIN_STABLE_CALL_COUNT = 3;
/** A rate is confirmed by this lead over every explanation that allows much more. */
const CONFIRMING_LEAD = 2;
const SIMILAR_RATE_RATIO = 1.25;
/** A rate that is not obeyed rejects nearly every attempt, or names a wait. Chance does neither. */
const RATE_PROOF = { sampleSize: 12, failureCount: 8, retryAfterMs: 1500 };
/** The loss of a rate without that proof. A wrong rate is hard to disprove once it is enforced. */
const UNPROVEN_RATE_LOSS = 4;
/** One that allows `ratio` times the calls of the cap in force is soon disproved, so its loss is less. */
const LAX_RATE = { ratio: 1.5, loss: 1, minRunCount: 6 };

/** What a scope gives its ranking. */
export interface RankedScope {
  readonly log: AttemptLog;
  readonly concurrency: ConcurrencyHypothesis;
  readonly learnedLimit: LearnedLimit;
  readonly credential: CredentialLimit;
  readonly congestion: CongestionTracker;
}

export interface RejectedAttempt {
  readonly attempt: Attempt;
  /** False if it was in flight when the previous rejection arrived. */
  readonly isNewEvent: boolean;
}

export interface RankingState {
  readonly leader: RateShape | { readonly kind: "concurrency"; readonly limit: number } | null;
  readonly isLimitShared: boolean;
  readonly isLeadClear: boolean;
  readonly confirmationCount: number;
}

/** Enforces the explanation of one scope's rejections that has the least loss. */
export class HypothesisRanking implements RejectedScope {
  /** `null` while rejections look random. */
  leader: LimitHypothesis | null = null;
  /** Whether every explanation of another kind is well behind `leader`. */
  isLeadClear = false;
  /** `Evidence.constantRetryAfterMs` at the last ranking. */
  constantRetryAfterMs: number | null = null;
  sharingGain = 0;
  /** Whether its evidence includes a `rate_limit` error. */
  hasRateLimits = false;
  /** The number of different calls whose rejections it has scored. */
  rejectedCallCount = 0;
  /** Until then, the rejections may all be of one prompt that its caller keeps sending again. */
  hasServedRejectedCall = false;
  readonly #scope: RankedScope;
  /** When the last rejection arrived, if the ranking was made before that. */
  #unrankedAt: number | null = null;
  #isRateProven = false;
  #minRateLimit = 0;

  constructor(scope: RankedScope) {
    this.#scope = scope;
    scope.credential.scopes.add(this);
  }

  get isLimitShared(): boolean {
    return this.leader === this.#scope.credential.hypothesis;
  }

  /** The constraint that enforces `leader`. */
  get learnedLimit(): LearnedLimit {
    return (this.isLimitShared ? this.#scope.credential : this.#scope).learnedLimit;
  }

  /** Whether `leader` and its limit have held for long enough to give advice from. */
  get isStable(): boolean {
    if (!this.hasSeveralCalls || !this.isLeadClear) return false;
    return !this.leader || (this.hasServedRejectedCall && this.learnedLimit.isStable);
  }

  /** One call that is always rejected looks like a limit at the load of the other calls. */
  get hasSeveralCalls(): boolean {
    return this.rejectedCallCount >= MIN_STABLE_CALL_COUNT;
  }

  get isAtConcurrencyLimit(): boolean {
    const { leader } = this;
    return leader instanceof ConcurrencyHypothesis && leader.inFlightCount >= leader.limit;
  }

  /** Whether `leader` is a rate that had no room for `cost` at `time`. */
  isRateExhausted(cost: TokenCost, time: number): boolean {
    const { leader } = this;
    return (
      leader instanceof RateHypothesis && leader.getAvailableAt(leader.limit, cost, time) > time
    );
  }

  /** Returns whether the limit in force predicted the rejection, or was probing when it came. */
  recordRejection({ attempt, isNewEvent }: RejectedAttempt, now: number): boolean {
    const { log, concurrency, credential, learnedLimit: ownLimit } = this.#scope;
    const probedLimits = [ownLimit, credential.learnedLimit].filter((limit) =>
      limit.cancelProbe(now),
    );
    const previous = this.leader;
    const wasProbing = probedLimits.includes(this.learnedLimit);
    const slotCount = Math.min(previous?.limit ?? 0, this.learnedLimit.confirmedLimit || Infinity);
    const failure = attempt.rejection?.failure;
    attempt.isFailedProbe = wasProbing;
    // Another model's attempt may have overtaken this one.
    if (credential.hypothesis.inFlightCount > concurrency.inFlightCount)
      attempt.credentialLoad = Math.max(
        attempt.credentialLoad,
        credential.hypothesis.inFlightCount,
      );
    this.hasRateLimits ||= failure?.kind === "rate_limit";
    this.#isRateProven ||=
      (failure?.retryAfterMs ?? 0) > RATE_PROOF.retryAfterMs ||
      failure?.limitUnit === "tokens" ||
      log.countFailures(RATE_PROOF.sampleSize) >= RATE_PROOF.failureCount;
    // A failed probe says nothing against the limit that it started from.
    if (isNewEvent)
      this.#minRateLimit =
        wasProbing && previous instanceof RateHypothesis && this.learnedLimit.confirmationCount > 0
          ? previous.shape.limit
          : 0;
    const isRateConfirmed = isNewEvent && this.#rank(now, now);
    this.#unrankedAt = isNewEvent ? null : now;

    const { leader, learnedLimit } = this;
    concurrency.recordRejection(attempt.scopeLoad, isNewEvent);
    // A limit that other models obey is not lowered for a cause that is this model's own.
    if (this.isLimitShared || !credential.learnedLimit.hypothesis)
      credential.hypothesis.recordRejection(attempt.credentialLoad, isNewEvent);
    let isExpected = leader !== null && leader === previous;
    if (leader instanceof ConcurrencyHypothesis) {
      const load = this.isLimitShared ? attempt.credentialLoad : attempt.scopeLoad;
      isExpected &&= wasProbing || Math.max(load, leader.inFlightCount) >= slotCount;
      if (isExpected && isNewEvent && learnedLimit.hasReusedSlots) this.#isRateProven = false;
      if (isNewEvent) learnedLimit.scheduleProbe(isExpected, now);
    } else if (isNewEvent) learnedLimit.scheduleProbe(isRateConfirmed, now);
    for (const limit of probedLimits) if (limit !== learnedLimit) limit.scheduleProbe(true, now);
    return isExpected || isRateConfirmed;
  }

  /** Call once every attempt of the last congestion event is known to be accepted or rejected. */
  completeEvent(now: number): void {
    const rejectedAt = this.#unrankedAt;
    this.#unrankedAt = null;
    if (rejectedAt === null) return;
    this.learnedLimit.cancelProbe(now);
    if (this.#rank(rejectedAt, now, true) && this.learnedLimit.confirmationCount === 0)
      this.learnedLimit.scheduleProbe(true, now);
  }

  onSharingChanged(now: number): void {
    if (this.leader?.kind === "concurrency") this.#setLeader(this.#getConcurrency(), now);
  }

  dispose(): void {
    for (const attempt of this.#scope.log.entries) attempt.rejection = null;
    this.#scope.learnedLimit.enforce(null, 0);
    this.#scope.credential.removeScope(this);
  }

  exportState(now: number): RankingState {
    const { leader, learnedLimit, isLimitShared, isLeadClear } = this;
    // This completes a probe that has ended, which changes the limit.
    const limit = learnedLimit.getLimit(now) ?? 1;
    const shape =
      leader instanceof RateHypothesis ? leader.shape : { kind: "concurrency" as const };
    const { confirmationCount } = learnedLimit;
    return { leader: leader && { ...shape, limit }, isLimitShared, isLeadClear, confirmationCount };
  }

  /** `offsetMs` converts the times in `state` to this process's clock. */
  restoreState(state: RankingState, lastRejectedAt: number, offsetMs: number): void {
    const { leader } = state;
    this.hasRateLimits = true;
    this.#isRateProven = true;
    this.hasServedRejectedCall = true;
    this.isLeadClear = state.isLeadClear;
    this.rejectedCallCount = MIN_STABLE_CALL_COUNT;
    this.#scope.credential.isShared ||= state.isLimitShared;
    if (leader?.kind === "concurrency") {
      this.#getConcurrency().limit = leader.limit;
      this.#setLeader(this.#getConcurrency(), lastRejectedAt);
    } else if (leader) {
      const resetAt = leader.resetAt === undefined ? undefined : leader.resetAt + offsetMs;
      this.#enforceRate({ ...leader, resetAt }, lastRejectedAt, lastRejectedAt);
    }
    this.learnedLimit.restoreConfirmations(state.confirmationCount, lastRejectedAt);
  }

  /**
   * Sets `leader`. Returns whether it is a rate that the evidence confirms. A limit `isProvisional`
   * if it was fitted during this event, since it then counts attempts that were rejected later.
   */
  #rank(rejectedAt: number, now: number, isProvisional = false): boolean {
    const { credential } = this.#scope;
    const evidence = this.#scope.congestion.collectEvidence();
    const own = explainByConcurrency(evidence, "scopeLoad");
    const shared = explainByConcurrency(evidence, "credentialLoad");
    this.sharingGain = own.loss - shared.loss;
    credential.updateSharing(now);
    this.constantRetryAfterMs = evidence.constantRetryAfterMs;

    const explanations = [
      credential.isShared ? shared : own,
      explainByChance(evidence, this.#isRateProven),
    ];
    const maxLoss = Math.min(...explanations.map(({ loss }) => loss)) + CLEAR_LEAD;
    const rate = this.leader instanceof RateHypothesis ? this.leader : undefined;
    const rateLoss = this.#isRateProven ? 0 : UNPROVEN_RATE_LOSS;
    const laxCallRate = this.#getLaxCallRate(evidence);
    for (const explanation of explainByRates(evidence, rate?.shape, maxLoss - rateLoss)) {
      const maxRateLoss =
        this.#getCallRate(explanation.shape) > laxCallRate ? LAX_RATE.loss : rateLoss;
      explanations.push({
        ...explanation,
        loss: explanation.loss + Math.min(rateLoss, maxRateLoss),
      });
    }
    const isInForce = ({ kind, shape }: Explanation): boolean =>
      shape
        ? rate?.matchesShape(shape) === true &&
          (isProvisional || shape.limit * SIMILAR_RATE_RATIO >= rate.shape.limit)
        : kind === this.leader?.kind;
    const isLaxer = (a: Explanation, b: Explanation): boolean =>
      this.#getCallRate(a.shape) > SIMILAR_RATE_RATIO * this.#getCallRate(b.shape);
    const lowest = explanations.reduce((a, b) => (b.loss < a.loss ? b : a));
    const inForce = explanations.find(isInForce);
    // Probes that find a raised cap undo its confirmations, and are inversions of the runs before.
    const { confirmationCount, isLevelHeld } = this.learnedLimit;
    const wasCapStable = isLevelHeld && !rate && lowest.kind === "random";
    const fullMargin = wasCapStable ? CLEAR_LEAD : SWITCH_MARGIN * confirmationCount;
    // The loss of an unproven rate is already a margin against it.
    const margin = lowest.shape && !rate ? Math.max(0, fullMargin - rateLoss) : fullMargin;
    // A laxer rate needs no lead, since the provider soon disproves it if it is wrong.
    const isKept =
      inForce !== undefined &&
      inForce.loss <= lowest.loss + (lowest.shape && isLaxer(lowest, inForce) ? 0 : margin);
    const best = isKept ? inForce : lowest;
    const runCount = evidence.runs.length;
    this.isLeadClear =
      runCount > 1 &&
      explanations.every(({ kind, loss }) => kind === best.kind || loss >= best.loss + CLEAR_LEAD);
    const { shape } = best;
    if (!shape) {
      this.#setLeader(best.kind === "concurrency" ? this.#getConcurrency() : null, now);
      if (best.kind === "random" && this.isLeadClear) this.#isRateProven = false;
      return false;
    }
    const limit = Math.max(shape.limit, isKept ? this.#minRateLimit : 0);
    this.#enforceRate({ ...shape, limit }, rejectedAt, now);
    const isAheadOfLaxer = explanations.every(
      (other) => other.loss >= best.loss + CONFIRMING_LEAD || !isLaxer(other, best),
    );
    const isConfirmed = (runCount > 1 && isAheadOfLaxer) || (runCount > 2 && isKept);
    if (!isConfirmed) this.learnedLimit.markUnconfirmed();
    return isConfirmed;
  }

  #getLaxCallRate(evidence: Evidence): number {
    const isCapHeld = this.leader?.kind === "concurrency";
    if (!isCapHeld || evidence.runs.length < LAX_RATE.minRunCount) return Infinity;
    return (LAX_RATE.ratio * evidence.sumAccepted(MINUTE_MS, () => 1)) / MINUTE_MS;
  }

  /** In mean calls a millisecond. */
  #getCallRate(shape: RateShape | undefined): number {
    if (!shape) return Infinity;
    return shape.limit / shape.windowMs / (this.#scope.log.getMeanCharge(shape.kind) || 1);
  }

  #enforceRate(shape: RateShape, rejectedAt: number, now: number): void {
    const { leader } = this;
    const isSame = leader instanceof RateHypothesis && leader.matchesShape(shape);
    const rate = isSame ? leader : createRateHypothesis(this.#scope.log, shape);
    rate.update(shape, rejectedAt);
    this.#setLeader(rate, now);
  }

  #getConcurrency(): ConcurrencyHypothesis {
    const { credential, concurrency } = this.#scope;
    return credential.isShared ? credential.hypothesis : concurrency;
  }

  #setLeader(leader: LimitHypothesis | null, now: number): void {
    const { credential, learnedLimit } = this.#scope;
    const wasShared = this.isLimitShared;
    this.leader = leader;
    if (wasShared || this.isLimitShared)
      credential.learnedLimit.enforce(this.isLimitShared ? leader : null, now);
    learnedLimit.enforce(this.isLimitShared ? null : leader, now);
  }
}
