/*
 * The estimator decides what a scope's failed attempts mean. A scope is one provider, model and
 * credential. Each failure takes the first explanation below that fits it.
 *
 * | Explanation     | Evidence                                 | Response                           |
 * |-----------------|------------------------------------------|------------------------------------|
 * | Account         | A `quota` or `auth` failure              | Overflow; cool down until a reset  |
 * | Outage          | A run of `unavailable` failures, from a  | Cool down, then send one call; for |
 * |                 | provider that has served                 | `maxWaitMs` at most                |
 * | Reported limit  | The rejection's headers show no room     | Cool down; follow `HeaderLimits`   |
 * | This call only  | The same call again, and no other        | Delay it alone. A large one first  |
 * |                 |                                          | holds the others for a minute      |
 * | Concurrency,    | `HypothesisRanking`: the load that       | `LearnedLimit` holds that limit    |
 * | request rate or | best separates the rejected attempts     | and probes above it                |
 * | token rate      | from the accepted ones (`Evidence`)      |                                    |
 * | Random overload | No load does so better than chance       | Retry that call; lower nothing     |
 *
 * States of a scope:
 *
 *   unlimited --rejection--> unconfirmed --failed probe--> confirmed --failed probe--> stable
 *   - Unlimited: there is no ranking, and an attempt costs one log entry.
 *   - Unconfirmed: a waiter probes at once, and each successful probe doubles the step.
 *   - Confirmed and stable: probes are spaced out. Each successful one moves back a state.
 *   - An hour without a failure returns any state to unlimited.
 */
import type { AttemptFailure, RateLimitHeaders } from "#contract/admission.ts";
import type { LimitCause } from "#contract/live-view.ts";
import { HOUR_MS, MINUTE_MS } from "#core/time.ts";
import { type Constraint, type TokenCost, ZERO_COST } from "../constraints/constraint.ts";
import { Attempt, AttemptLog, type LogState } from "./attempt-log.ts";
import { CongestionTracker } from "./congestion-tracker.ts";
import type { CredentialLimit } from "./credential-limit.ts";
import { HeaderLimits } from "./header-limits.ts";
import { ConcurrencyHypothesis } from "./hypotheses.ts";
import { HypothesisRanking, type RankingState } from "./hypothesis-ranking.ts";
import { LearnedLimit } from "./learned-limit.ts";
import type { ReportedLimitState } from "./reported-limit.ts";
import { type FailureHistory, RetryPolicy } from "./retry-policy.ts";
import { type CooldownState, SharedCooldown } from "./shared-cooldown.ts";

export interface EstimatorContext {
  readonly adaptive: boolean;
  readonly maxWaitMs: number;
  /** Whether the provider has served a call since its URL was set. */
  hasServed: boolean;
  readonly random: () => number;
}

/** A summary of a scope's failures. */
export interface FailureSummary {
  readonly count: number;
  readonly lastAt: number;
  /** Set unless `ranking` explains the latest. */
  readonly cause: LimitCause | null;
  /** The calls in flight at the latest, in this scope and in the credential's others. */
  readonly inFlightCount: number;
  readonly otherInFlightCount: number;
}

export interface EstimatorState {
  readonly failures: FailureSummary | null;
  readonly cooldown: CooldownState;
  readonly ranking: RankingState | null;
  readonly reportedLimits: readonly ReportedLimitState[];
  readonly log: LogState;
}

export class LimitEstimator {
  readonly cooldown = new SharedCooldown();
  readonly learnedLimit = new LearnedLimit();
  readonly headerLimits: HeaderLimits;
  readonly credential: CredentialLimit;
  ranking: HypothesisRanking | null = null;
  failures: FailureSummary | null = null;
  readonly #context: EstimatorContext;
  readonly log = new AttemptLog();
  readonly concurrency = new ConcurrencyHypothesis();
  readonly congestion = new CongestionTracker(this.log);
  readonly #retryPolicy: RetryPolicy;

  constructor(context: EstimatorContext, credential: CredentialLimit) {
    this.#context = context;
    this.credential = credential;
    this.#retryPolicy = new RetryPolicy(this, context);
    this.headerLimits = new HeaderLimits(this.log);
  }

  get unavailableSince(): number | null {
    return this.congestion.unavailableSince;
  }

  /** The end of a cooldown that no call may bypass. In an outage, its length is only a guess. */
  get bindingCooldownUntil(): number {
    return this.unavailableSince === null ? this.cooldown.until : 0;
  }

  /** When calls that can go elsewhere should try this account again; `null` if it is usable. */
  get accountRetryAt(): number | null {
    return this.failures?.cause === "account" ? this.failures.lastAt + MINUTE_MS : null;
  }

  /** Returns the constraints that a waiter at its deadline may bypass. */
  prepareLastAttempt(): Constraint[] {
    const limits = [this.learnedLimit, this.credential.learnedLimit];
    for (const limit of limits) limit.allowProbe();
    const estimates = [...limits, this.headerLimits];
    return this.unavailableSince === null ? estimates : [...estimates, this.cooldown];
  }

  beginAttempt(cost: TokenCost, now: number): Attempt {
    const { learnedLimit: sharedLimit } = this.credential;
    if (this.failures && now > Math.max(this.failures.lastAt, this.cooldown.until) + HOUR_MS) {
      this.forgetFailures();
      this.congestion.stopConfirming();
    }
    this.#confirmAttempts(now);
    if (this.congestion.isEventDecided) this.ranking?.completeEvent(now);
    const latencyMs = this.congestion.failureLatencyMs;
    this.learnedLimit.startProbeIfNeeded(cost, latencyMs, now);
    sharedLimit.startProbeIfNeeded(cost, latencyMs, now);
    this.headerLimits.recordSend(cost, latencyMs, now);
    const attempt = this.log.append(cost, now);
    this.credential.recordSend(attempt, this.concurrency);
    this.learnedLimit.recordSend(attempt);
    sharedLimit.recordSend(attempt);
    this.cooldown.recordSend(attempt, latencyMs);
    return attempt;
  }

  /**
   * For an attempt that another estimator began. It counts as in flight, but is older than any in
   * the log, so that it is no probe and its success ends no cooldown.
   */
  restoreAttempt(cost: TokenCost, now: number): Attempt {
    const attempt = new Attempt(cost, now, -1);
    this.credential.recordSend(attempt, this.concurrency);
    return attempt;
  }

  recordHeaders(attempt: Attempt, headers: RateLimitHeaders, now: number): void {
    const isLogged = attempt.sequenceNumber >= 0;
    if (this.#context.adaptive && isLogged) this.headerLimits.report(attempt, headers, now);
  }

  /** The provider has begun a successful response. */
  recordSuccess(attempt: Attempt, call: FailureHistory | null): void {
    if (call?.rejectionCount && this.ranking) this.ranking.hasServedRejectedCall = true;
    this.#context.hasServed = true;
    const { failures } = this;
    if (!failures || !this.congestion.isAfterEvent(attempt)) return;
    this.congestion.recordRecovery();
    this.cooldown.recordSuccess(attempt);
    if (failures.cause === "account") this.failures = { ...failures, cause: null };
  }

  endAttempt(attempt: Attempt, now: number): void {
    if (this.ranking && !attempt.hasFailed) this.congestion.recordEnd(attempt, now);
    this.#confirmAttempts(now);
    this.concurrency.inFlightCount--;
    this.credential.hypothesis.inFlightCount--;
    this.learnedLimit.notifyChanged();
    this.credential.learnedLimit.notifyChanged();
    this.headerLimits.notifyChanged();
  }

  /** Ends the attempt. Returns when its call may be retried in this scope, which can be `NEVER`. */
  recordFailure(
    attempt: Attempt,
    call: FailureHistory,
    failure: AttemptFailure,
    now: number,
  ): number {
    const { requests, tokens, outputTokens } = attempt;
    attempt.settle(ZERO_COST);
    if (failure.kind !== "transient") this.credential.correctLoads(attempt, this.concurrency);
    this.congestion.recordFailure(attempt, failure, now);
    this.endAttempt(attempt, now);
    return this.#retryPolicy.getRetryAt(
      attempt,
      { requests, tokens, outputTokens },
      call,
      failure,
      now,
    );
  }

  /** The operator asks for calls to resume. */
  clearCooldown(): void {
    this.congestion.recordRecovery();
    this.cooldown.clear();
    this.headerLimits.clear();
    this.ranking?.learnedLimit.markUnconfirmed();
    if (this.failures?.cause === "account") this.failures = { ...this.failures, cause: null };
  }

  forgetLimits(): void {
    this.forgetFailures();
    this.headerLimits.clear();
  }

  exportState(now: number): EstimatorState {
    const reportedLimits = this.headerLimits.exportState();
    const isLogNeeded = reportedLimits.length > 0 || this.ranking !== null;
    return {
      failures: this.failures,
      cooldown: this.cooldown.exportState(),
      ranking: this.ranking?.exportState(now) ?? null,
      reportedLimits,
      log: isLogNeeded ? this.log.exportState(now) : [],
    };
  }

  /** `offsetMs` converts the times in `state` to this process's clock. */
  restoreState(state: EstimatorState, offsetMs: number): void {
    this.failures = state.failures && {
      ...state.failures,
      lastAt: state.failures.lastAt + offsetMs,
    };
    this.cooldown.restoreState(state.cooldown, offsetMs);
    this.log.restoreState(state.log, offsetMs);
    if (!this.#context.adaptive) return;
    this.headerLimits.restoreState(state.reportedLimits, offsetMs);
    if (state.ranking && this.failures)
      this.getRanking().restoreState(state.ranking, this.failures.lastAt, offsetMs);
  }

  /** Returns whether the failure starts a congestion event. */
  countFailure(attempt: Attempt, cause: LimitCause | null, now: number): boolean {
    const { inFlightCount } = this.concurrency;
    const otherInFlightCount = this.credential.hypothesis.inFlightCount - inFlightCount;
    const count = (this.failures?.count ?? 0) + 1;
    this.failures = { count, lastAt: now, cause, inFlightCount, otherInFlightCount };
    return this.congestion.startEventIfNew(attempt, cause === null);
  }

  forgetFailures(): void {
    this.ranking?.dispose();
    this.failures = null;
    this.ranking = null;
  }

  getRanking(): HypothesisRanking {
    this.ranking ??= new HypothesisRanking(this);
    return this.ranking;
  }

  #confirmAttempts(now: number): void {
    this.congestion.confirmAttempts(now, this.#onAccepted);
  }

  readonly #onAccepted = (attempt: Attempt): void => {
    if (this.congestion.isAfterEvent(attempt)) this.congestion.recordRecovery();
    // A single rejection that is disproved must not make the next one look predicted.
    const isConcurrencyDisproved = attempt.isProbe && this.ranking?.leader?.kind === "concurrency";
    if (isConcurrencyDisproved && this.failures?.count === 1) this.forgetFailures();
  };
}
