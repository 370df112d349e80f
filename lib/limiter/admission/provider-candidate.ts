import type { AttemptFailure, RateLimitHeaders } from "#contract/admission.ts";
import type { Usage } from "#contract/call-record.ts";
import type { CallBlocker } from "#contract/live-view.ts";
import type { Clock } from "#core/clock.ts";
import type { Attempt } from "../adaptive/attempt-log.ts";
import { FailureHistory } from "../adaptive/retry-policy.ts";
import { countTokens } from "../adaptive/token-predictor.ts";
import { type Constraint, NEVER, type TokenCost } from "../constraints/constraint.ts";
import { Cooldown } from "../constraints/cooldown.ts";
import { PermitRequest } from "../scheduler/permit-request.ts";
import type { Scheduler } from "../scheduler/scheduler.ts";
import type { AdmissionOptions } from "./admission.ts";
import type { GrantId } from "./grant-counter.ts";
import type { ProviderQueue } from "./provider-queue.ts";
import type { RateLimitScope } from "./rate-limit-scope.ts";
import { toBlocker } from "./rejections.ts";
import type { RouteMember } from "./route.ts";

export interface CandidateOwner {
  readonly options: AdmissionOptions;
  /** A `monotonicNow` reading. */
  readonly arrivedAt: number;
  /** Set for a call to a pool. */
  readonly listAlternatives?: () => readonly PermitRequest[];
  onGranted(candidate: ProviderCandidate): void;
}

/**
 * A call's permit request at one member of its route. It is also the permit's cost,
 * which follows the scope's predictions until an attempt starts.
 */
export class ProviderCandidate implements TokenCost {
  readonly requests = 1;
  isPrecharged = false;
  /** Of the latest attempt. */
  grantId: GrantId | undefined;
  member: RouteMember;
  readonly provider: ProviderQueue;
  readonly scope: RateLimitScope;
  readonly permit: PermitRequest;
  readonly #options: AdmissionOptions;
  readonly #scheduler: Scheduler;
  readonly #clock: Clock;
  #constraints: readonly Constraint[];
  #ownCooldown: Cooldown | null = null;
  #failures: FailureHistory | null = null;
  #lastFailureKind: AttemptFailure["kind"] | undefined;
  #attempt: Attempt | null = null;
  #isInputRecorded = false;
  #isBreakerEnabled = false;
  /** What the running attempt is charged for. */
  #usage: Usage | null = null;

  constructor(
    scheduler: Scheduler,
    member: RouteMember,
    model: string | null,
    owner: CandidateOwner,
    clock: Clock,
  ) {
    const { options } = owner;
    const provider = member.queue;
    this.member = member;
    this.#options = options;
    this.#scheduler = scheduler;
    this.#clock = clock;
    this.provider = provider;
    const now = clock.monotonicNow();
    this.scope = provider.scopes.enter(model, options.credential, now);
    this.#constraints = this.#listConstraints();
    this.permit = new PermitRequest(
      {
        constraints: this.#constraints,
        // Per provider, so that a key that is busy at one provider keeps its share of another.
        key: `${provider.limits.id} ${options.keyId}`,
        priority: options.priority,
        since: options.job?.startedAt ?? owner.arrivedAt,
        workSequenceNumber: options.job ? (options.job.sequenceNumber ?? 0) : undefined,
        arrivedAt: owner.arrivedAt,
        cost: this,
        listAlternatives: owner.listAlternatives,
      },
      () => owner.onGranted(this),
    );
  }

  get tokens(): number {
    const { tokenAccounting } = this.provider.limits;
    return countTokens(tokenAccounting, this.#getUsage(), this.#options.maxOutputTokens);
  }

  get outputTokens(): number {
    return this.#getUsage().outputTokens;
  }

  get isIsolated(): boolean {
    return this.#failures?.isIsolated ?? false;
  }

  /** No attempt can start before this time. `NEVER` once the call has given up on this provider. */
  get cooldownUntil(): number {
    const { breaker, estimator } = this.scope;
    if (this.#isBreakerEnabled && breaker.isAccountUnusable(this.#clock.monotonicNow()))
      return NEVER;
    return Math.max(estimator.bindingCooldownUntil, this.#ownCooldown?.until ?? 0);
  }

  /** False if the provider is down, its account is unusable, or the call has given up on it. */
  isUsable(now: number): boolean {
    const { breaker } = this.scope;
    return !breaker.isDown && !breaker.isAccountUnusable(now) && this.#ownCooldown?.until !== NEVER;
  }

  get isBreakerEnabled(): boolean {
    return this.#isBreakerEnabled;
  }

  setBreakerEnabled(isEnabled: boolean): void {
    if (isEnabled === this.#isBreakerEnabled) return;
    this.#isBreakerEnabled = isEnabled;
    this.updateConstraints();
  }

  /** A waiting permit becomes idle if its role changes, and keeps its position when it waits again. */
  setRole(isStandby: boolean, isCounted: boolean): void {
    const { permit } = this;
    if (permit.isStandby === isStandby && permit.isCounted === isCounted) return;
    this.#scheduler.release(permit);
    permit.isStandby = isStandby;
    permit.isCounted = isCounted;
  }

  /** Call once the permit is granted. */
  beginAttempt(now: number): void {
    this.#usage = this.#getUsage();
    this.#attempt = this.scope.estimator.beginAttempt(this, now);
    this.scope.tokenPredictor.recordSend(this.#options, now);
    this.grantId = this.provider.grants.createGrantId();
  }

  /** Takes the permit, even above its limits, for an attempt that is already running. */
  restoreAttempt(grantId: GrantId | undefined, now: number): void {
    this.isPrecharged = grantId !== undefined && this.provider.grants.addRestoredGrant(grantId);
    this.#scheduler.force(this.permit);
    this.isPrecharged = false;
    this.#usage = this.#getUsage();
    this.#attempt = this.scope.estimator.restoreAttempt(this, now);
  }

  /** Ends the running attempt without settling it. `dispose` must follow. */
  abandonAttempt(now: number): void {
    if (this.#attempt) this.scope.estimator.endAttempt(this.#attempt, now);
    this.#attempt = null;
  }

  reportRateLimitHeaders(headers: RateLimitHeaders, now: number): void {
    if (this.#attempt) this.scope.estimator.recordHeaders(this.#attempt, headers, now);
  }

  accept(inputUsage: Usage | undefined, now: number): void {
    const attempt = this.#attempt;
    if (!attempt) return;
    if (inputUsage?.inputTokens) {
      this.#settle(attempt, { ...inputUsage, outputTokens: this.outputTokens }, now);
      for (const limiter of this.scope.tokenLimiters) limiter.settle(this, now);
    }
    this.scope.estimator.recordSuccess(attempt, this.#failures);
    this.scope.breaker.close();
  }

  /** Releases the permit, and delays the call until it may be retried here. */
  failAttempt(failure: AttemptFailure, now: number): void {
    const attempt = this.#attempt;
    if (!attempt) return;
    this.#lastFailureKind = failure.kind;
    this.#failures ??= new FailureHistory();
    const retryAt = this.scope.estimator.recordFailure(attempt, this.#failures, failure, now);
    this.scope.breaker.recordFailure(failure, now);
    this.#attempt = null;
    this.#refund();
    this.#scheduler.release(this.permit);
    this.#usage = null;
    this.delayUntil(retryAt);
  }

  /** Delays only this call until `time`, unless the shared cooldown already does. */
  delayUntil(time: number): void {
    const isCovered = time <= this.scope.estimator.cooldown.until;
    this.#ownCooldown = isCovered ? null : new Cooldown();
    this.#ownCooldown?.extend(time);
    this.#setConstraints(this.#constraints);
  }

  /** Call after `options.keyLimits` has changed. */
  updateConstraints(): void {
    this.#constraints = this.#listConstraints();
    this.#setConstraints(this.#constraints);
  }

  /** Drops the constraints that rest on an estimate, for a last attempt before the deadline. */
  bypassEstimates(): void {
    if (this.#ownCooldown?.until === NEVER) return;
    const estimates = this.scope.estimator.prepareLastAttempt();
    this.#setConstraints(this.#constraints.filter((constraint) => !estimates.includes(constraint)));
  }

  getBlockers(now: number): CallBlocker[] {
    const constraints = this.#scheduler.getBlockers(this.permit);
    // The call's own cooldown, the shared one and the breaker are shown as one.
    const backoffs = [
      this.scope.estimator.cooldown,
      this.#ownCooldown,
      this.scope.breaker,
    ] as Constraint[];
    const shownBackoff = backoffs.find((backoff) => constraints.includes(backoff));
    return constraints
      .filter((constraint) => constraint === shownBackoff || !backoffs.includes(constraint))
      .map((constraint) => {
        const name = constraint === this.#options.keyLimits?.slots ? "key" : "backoff";
        const blocker = toBlocker(this.scope.names.get(constraint) ?? name, constraint, now);
        if (blocker.limit !== "backoff") return blocker;
        const isOwn = constraint === this.#ownCooldown;
        const cause = isOwn ? this.#lastFailureKind : this.scope.estimator.cooldown.cause;
        return cause === undefined ? blocker : { ...blocker, cause };
      });
  }

  /** `usage` is what the running attempt spent, if there is one. */
  dispose(usage: Usage | null): void {
    const attempt = this.#attempt;
    if (attempt) {
      const now = this.#clock.monotonicNow();
      if (usage && usage.inputTokens + usage.outputTokens > 0) {
        this.#settle(attempt, usage, now);
        this.scope.tokenPredictor.recordOutput(usage);
      } else {
        this.#refund();
        attempt.settle(this);
      }
      this.scope.estimator.endAttempt(attempt, now);
      this.#attempt = null;
    }
    this.provider.scopes.leave(this.scope);
    this.#scheduler.release(this.permit);
  }

  /** The activity's and the key's come first, so that a waiter blocked by one blocks no other call. */
  #listConstraints(): readonly Constraint[] {
    const { job, keyLimits } = this.#options;
    const constraints = this.#isBreakerEnabled
      ? this.scope.guardedConstraints
      : this.scope.constraints;
    const shared = keyLimits?.slots ? [keyLimits.slots, ...constraints] : constraints;
    return job?.constraints?.length ? [...job.constraints, ...shared] : shared;
  }

  #getUsage(): Usage {
    return this.#usage ?? this.scope.tokenPredictor.predictUsage(this.#options, this.#clock);
  }

  #settle(attempt: Attempt, usage: Usage, now: number): void {
    this.#usage = usage;
    attempt.settle(this);
    if (!this.#isInputRecorded) this.scope.tokenPredictor.recordInput(this.#options, usage, now);
    this.#isInputRecorded = true;
  }

  /** A `reserved` provider charges on arrival, whatever becomes of the attempt. */
  #refund(): void {
    const isReserved = this.provider.limits.tokenAccounting === "reserved";
    const inputTokens = isReserved ? this.#getUsage().inputTokens : 0;
    this.#usage = { inputTokens, cachedInputTokens: 0, cacheWriteTokens: 0, outputTokens: 0 };
  }

  #setConstraints(shared: readonly Constraint[]): void {
    const own = this.#ownCooldown;
    this.#scheduler.setConstraints(this.permit, own ? [own, ...shared] : shared);
  }
}
