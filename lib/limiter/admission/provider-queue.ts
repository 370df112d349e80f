import type { CallBlocker } from "#contract/live-view.ts";
import { NEVER } from "../constraints/constraint.ts";
import { Cooldown } from "../constraints/cooldown.ts";
import { LimitSet } from "../constraints/limit-set.ts";
import { type Limiter, loadLimiter } from "../limiter.ts";
import type { ScheduledProvider } from "./admission.ts";
import { GrantCounter } from "./grant-counter.ts";
import type { ProviderConstraints } from "./rate-limit-scope.ts";
import { RateLimitScopeMap } from "./rate-limit-scope-map.ts";

export interface Waiter {
  readonly waitedMs: number;
  getBlockers(): CallBlocker[];
  /** The call's route or the state of a member has changed, or the server stops. */
  reevaluate(): void;
}

/** One provider's constraints and waiters. Reconfigured in place, never replaced. */
export class ProviderQueue implements ProviderConstraints {
  readonly own: LimitSet;
  readonly manualPause = new Cooldown();
  readonly grants = new GrantCounter();
  readonly scopes: RateLimitScopeMap;
  /** In the order in which they began to wait. */
  readonly waiters = new Set<Waiter>();
  readonly global: Limiter;
  limits: ScheduledProvider;
  /** When `paused` was last cleared, as a `monotonicNow` reading. */
  resumedAt: number | null = null;

  constructor(global: Limiter, limits: ScheduledProvider, random: () => number) {
    this.global = global;
    this.limits = limits;
    this.own = new LimitSet(loadLimiter(limits.id));
    this.scopes = new RateLimitScopeMap(this, limits, random);
  }

  /** How much of the time up to `now` is known to be outside a pause. */
  getUnpausedMs(now: number): number {
    return this.limits.paused ? 0 : now - (this.resumedAt ?? -Infinity);
  }

  configure(limits: ScheduledProvider, now: number): void {
    if (this.limits.paused && !limits.paused) this.resumedAt = now;
    this.limits = limits;
    this.own.configure(limits);
    this.scopes.configure(limits);
    if (limits.paused) this.manualPause.extend(NEVER);
    else this.manualPause.clear();
  }
}

export function reevaluateWaiters(providerQueues: Iterable<ProviderQueue>): void {
  // A waiter can move to another of these queues, so all are listed first.
  const waiters = [...new Set(providerQueues)].flatMap((provider) => [...provider.waiters]);
  for (const waiter of waiters) waiter.reevaluate();
}
