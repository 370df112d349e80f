import type { CallLimitName } from "#contract/live-view.ts";
import { Heap, type HeapItem } from "#core/heap.ts";
import type { LimitEstimator } from "../adaptive/limit-estimator.ts";
import { TokenPredictor } from "../adaptive/token-predictor.ts";
import type { Constraint } from "../constraints/constraint.ts";
import type { Cooldown } from "../constraints/cooldown.ts";
import type { LimitSet } from "../constraints/limit-set.ts";
import type { RateLimiter } from "../constraints/rate-limiter.ts";
import type { Limiter } from "../limiter.ts";
import { MemberBreaker } from "./member-breaker.ts";
import { PriorityAging } from "./priority-aging.ts";

/** The constraints that apply to every call to a provider. */
export interface ProviderConstraints {
  readonly global: Limiter;
  readonly own: LimitSet;
  readonly manualPause: Cooldown;
}

export interface DeadlineWaiter extends HeapItem {
  /** When the wait budget runs out. */
  readonly deadline: number;
  onCooldownExceedsBudget(): void;
  reevaluate(): void;
}

/** The rate-limit state of one provider, model and credential, which is how providers count. */
export class RateLimitScope {
  readonly aging = new PriorityAging();
  readonly names: ReadonlyMap<Constraint, CallLimitName>;
  readonly constraints: readonly Constraint[];
  /** `constraints` and `breaker`, for a call that has an alternative. */
  readonly guardedConstraints: readonly Constraint[];
  readonly deadlines = new Heap<DeadlineWaiter>((a, b) => a.deadline < b.deadline);
  /** The waiting calls to a pool whose prompt cache is here. */
  readonly homeWaiters = new Set<DeadlineWaiter>();
  readonly breaker: MemberBreaker;
  /** Calls that run in it, wait for it or may overflow to it. */
  referenceCount = 0;
  usedAt = 0;
  readonly model: string | null;
  readonly credential: string | null;
  readonly estimator: LimitEstimator;
  readonly tokenPredictor: TokenPredictor;
  readonly tokenLimiters: readonly RateLimiter[];
  readonly modelLimits: LimitSet;

  constructor(
    provider: ProviderConstraints,
    { model, credential }: Pick<RateLimitScope, "model" | "credential">,
    modelLimits: LimitSet,
    estimator: LimitEstimator,
    random: () => number,
  ) {
    this.breaker = new MemberBreaker(estimator, random);
    this.model = model;
    this.credential = credential;
    this.estimator = estimator;
    this.modelLimits = modelLimits;
    this.tokenPredictor = new TokenPredictor([provider.own.tokens, modelLimits.tokens]);
    this.tokenLimiters = [provider.own, modelLimits].flatMap((set) => [
      set.tokens,
      set.outputTokens,
    ]);
    this.names = new Map<Constraint, CallLimitName>([
      [provider.manualPause, "paused"],
      [estimator.cooldown, "backoff"],
      [provider.global, "global"],
      [provider.own.slots, "provider"],
      [modelLimits.slots, "model"],
      [estimator.learnedLimit, "allowance"],
      [estimator.credential.learnedLimit, "learned"],
      [provider.own.requests, "provider_rpm"],
      [provider.own.tokens, "provider_tpm"],
      [provider.own.outputTokens, "provider_output_tpm"],
      [modelLimits.requests, "model_rpm"],
      [modelLimits.tokens, "model_tpm"],
      [modelLimits.outputTokens, "model_output_tpm"],
      [estimator.headerLimits, "allowance"],
    ]);
    this.constraints = [...this.names.keys()];
    this.guardedConstraints = [this.breaker, ...this.constraints];
  }

  /** Call after a failure. If one of `homeWaiters` keeps its home, the rest would too. */
  divertHomeWaiters(): void {
    for (const waiter of this.homeWaiters) {
      waiter.reevaluate();
      if (this.homeWaiters.has(waiter)) return;
    }
  }

  /** Call after a failure. Notifies each waiter whose `deadline` is before `cooldown.until`. */
  rejectWaitersBeforeCooldownEnd(): void {
    const { deadlines, estimator } = this;
    const waiters: DeadlineWaiter[] = [];
    for (
      let next = deadlines.first;
      next && next.deadline < estimator.bindingCooldownUntil;
      next = deadlines.first
    ) {
      deadlines.remove(next);
      waiters.push(next);
    }
    for (const waiter of waiters) waiter.onCooldownExceedsBudget();
  }

  /** The operator asks for calls to resume, or the provider's URL or key has changed. */
  clearCooldown(): void {
    this.estimator.clearCooldown();
    this.breaker.close();
  }
}
