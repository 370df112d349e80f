import type { CallBlocker } from "#contract/live-view.ts";
import type { Timer } from "#core/clock.ts";
import { NEVER } from "../constraints/constraint.ts";
import type { AdmissionOptions, Rejection } from "./admission.ts";
import type { CandidateContext, CandidateSet } from "./candidate-set.ts";
import type { AgingWaiter, PriorityAging } from "./priority-aging.ts";
import type { ProviderCandidate } from "./provider-candidate.ts";
import type { ProviderQueue, Waiter } from "./provider-queue.ts";
import type { DeadlineWaiter } from "./rate-limit-scope.ts";
import {
  createQueueFullRejection,
  createQueueTimeoutRejection,
  type WaitSnapshot,
} from "./rejections.ts";
import type { Route } from "./route.ts";
import { WaitBudget } from "./wait-budget.ts";

export interface QueueEntryOwner {
  readonly options: AdmissionOptions;
  reevaluate(): void;
  reject(rejection: Rejection): void;
}

/** A call's waits: where it is counted as queued, its deadline, and its aging. */
export class QueueEntry implements Waiter, AgingWaiter, DeadlineWaiter {
  deadline = 0;
  heapIndex = -1;
  readonly #context: CandidateContext;
  readonly #owner: QueueEntryOwner;
  readonly #candidates: CandidateSet;
  readonly #budget: WaitBudget;
  #isWaiting = false;
  /** The candidate in whose queue the call is, or was last, counted. */
  #primary: ProviderCandidate | null = null;
  /** The route whose `queuedCount` includes the call. */
  #queuedRoute: Route | undefined;
  #timer: Timer | null = null;
  #admittedCountBeforeWait = 0;

  constructor(context: CandidateContext, owner: QueueEntryOwner, candidates: CandidateSet) {
    this.#context = context;
    this.#owner = owner;
    this.#candidates = candidates;
    this.#budget = new WaitBudget(owner.options.maxWaitMs, owner.options.clientTimeoutMs);
  }

  get waitedMs(): number {
    return this.#budget.getWaitedMs(this.#context.clock.monotonicNow());
  }

  getBlockers(): CallBlocker[] {
    const primary = this.#isWaiting ? this.#primary : null;
    return primary?.getBlockers(this.#context.clock.monotonicNow()) ?? [];
  }

  /** Adds a wait under another scheduler. Only its part outside a pause of `route` is charged. */
  restoreWait(waitedMs: number, route: Route | undefined, now: number): void {
    const members = route?.listEligibleMembers(this.#owner.options) ?? [];
    const unpausedMs = Math.max(0, ...members.map(({ queue }) => queue.getUnpausedMs(now)));
    this.#budget.addWait(waitedMs, unpausedMs);
  }

  /** Starts the wait budget at `primary`. `enqueue` must follow, unless it returns a rejection. */
  beginWait(
    primary: ProviderCandidate,
    now: number,
    arrival: "new" | "restored" | null,
  ): Rejection | null {
    const { limits, own } = primary.provider;
    const { cooldownEnd } = this.#candidates;
    if (primary !== this.#primary) this.dequeue();
    this.#primary = primary;
    primary.scope.deadlines.remove(this);
    this.#budget.start(now, limits.paused);
    this.deadline = Math.max(this.#budget.deadline, now);
    // A restored call whose budget ran out with no scheduler still takes a slot that is free.
    const isExpired = this.deadline === now && arrival !== "restored";
    if (isExpired || cooldownEnd > this.deadline || cooldownEnd === NEVER) {
      return this.#createTimeoutRejection();
    }
    const isFull = arrival === "new" && own.slots.queued >= limits.maxQueue;
    return isFull ? createQueueFullRejection(limits, this.#takeWaitSnapshot()) : null;
  }

  /** The call may be granted before this returns. */
  enqueue(primary: ProviderCandidate, now: number): void {
    const { scheduler } = this.#context;
    const { provider, scope } = primary;
    const { active, route, updateAt } = this.#candidates;
    this.#isWaiting = true;
    this.#setQueuedRoute(route);
    this.#admittedCountBeforeWait = this.#getAging(primary).admittedCount;
    provider.waiters.add(this);
    scope.deadlines.add(this);
    if (updateAt === null) scope.homeWaiters.delete(this);
    else scope.homeWaiters.add(this);
    this.#setTimer(provider, now);
    scheduler.batch(() => {
      this.updateRank();
      for (const candidate of active) scheduler.wait(candidate.permit);
    });
  }

  /** Call before `dequeue`, if the wait ends in a grant. */
  recordWait(): void {
    const primary = this.#primary;
    const { job, keyLimits } = this.#owner.options;
    // Time spent behind a queued activity or a key's limit says nothing about the provider's queue.
    if (!primary || !this.#isWaiting || job?.constraints?.length || keyLimits?.slots) return;
    const now = this.#context.clock.monotonicNow();
    const route = this.#queuedRoute;
    const waitedMs = this.#budget.getCurrentChargeMs(now);
    const wait = {
      waitedMs,
      admittedCountBefore: this.#admittedCountBeforeWait,
      queued: route?.pool ? route.queuedCount : primary.scope.deadlines.size,
    };
    this.#getAging(primary).recordWait(wait, primary.provider.limits.maxWaitMs, now);
  }

  dequeue(): void {
    this.#timer?.cancel();
    this.#timer = null;
    const primary = this.#primary;
    if (!primary || !this.#isWaiting) return;
    this.#isWaiting = false;
    this.#budget.stop(this.#context.clock.monotonicNow());
    this.#setQueuedRoute(undefined);
    primary.provider.waiters.delete(this);
    primary.scope.aging.remove(this);
    primary.scope.deadlines.remove(this);
    primary.scope.homeWaiters.delete(this);
  }

  reevaluate(): void {
    this.#owner.reevaluate();
  }

  onCooldownExceedsBudget(): void {
    if (this.#candidates.route?.pool) this.reevaluate();
    else if (this.#isWaiting && this.#candidates.cooldownEnd > this.deadline)
      this.#owner.reject(this.#createTimeoutRejection());
  }

  updateRank(): void {
    const primary = this.#primary;
    if (!primary || !this.#isWaiting) return;
    const agedAt = this.#budget.getTimeOfCharge(primary.provider.limits.maxWaitMs / 2);
    const spent = this.#owner.options.job?.spentTokens ?? 0;
    const agingRank = this.#getAging(primary).getAgingRank(
      this,
      agedAt,
      spent,
      this.#context.clock.monotonicNow(),
    );
    for (const { permit } of this.#candidates.active)
      if (agingRank !== permit.agingRank) this.#context.scheduler.setAgingRank(permit, agingRank);
  }

  #getAging(primary: ProviderCandidate): PriorityAging {
    return this.#queuedRoute?.pool ? this.#queuedRoute.aging : primary.scope.aging;
  }

  #setQueuedRoute(route: Route | undefined): void {
    if (route === this.#queuedRoute) return;
    this.#queuedRoute?.aging.remove(this);
    if (this.#queuedRoute) this.#queuedRoute.queuedCount--;
    if (route) route.queuedCount++;
    this.#queuedRoute = route;
  }

  /** One timer at a time: for a change of affinity, for aging, and for the deadline. */
  #setTimer(provider: ProviderQueue, now: number): void {
    const { clock, scheduler } = this.#context;
    const updateAt = this.#candidates.updateAt ?? NEVER;
    this.#timer?.cancel();
    this.#timer = null;
    const agedAt = this.#budget.getTimeOfCharge(provider.limits.maxWaitMs / 2);
    const isAgingNext = agedAt > now && this.deadline !== NEVER;
    const at = Math.min(updateAt, isAgingNext ? agedAt : NEVER, this.deadline);
    if (at === NEVER) return;
    this.#timer = clock.setTimer(Math.ceil(at - now), () => {
      const firedAt = clock.monotonicNow();
      if (firedAt < this.deadline) {
        if (firedAt >= updateAt) return this.reevaluate();
        this.#setTimer(provider, firedAt);
        this.updateRank();
        return;
      }
      for (const candidate of this.#candidates.active)
        if (this.#isWaiting && !candidate.permit.isStandby) candidate.bypassEstimates();
      if (!this.#isWaiting) return;
      scheduler.batch(() => {
        this.recordWait();
        this.#owner.reject(this.#createTimeoutRejection());
      });
    });
  }

  #createTimeoutRejection(): Rejection {
    const { route, cooldownEnd } = this.#candidates;
    const addressType = route?.pool ? "pool" : "provider";
    const snapshot = this.#takeWaitSnapshot();
    const rejection = createQueueTimeoutRejection(this.#owner.options, addressType, snapshot);
    const estimator = this.#primary?.scope.estimator;
    if (!estimator || estimator.bindingCooldownUntil <= this.deadline) return rejection;
    // One member's error does not speak for a pool whose other members are only busy.
    if (route?.pool && cooldownEnd <= this.deadline) return rejection;
    return { ...rejection, providerError: estimator.cooldown.providerError };
  }

  #takeWaitSnapshot(): WaitSnapshot {
    const now = this.#context.clock.monotonicNow();
    const { cooldownEnd } = this.#candidates;
    this.#budget.stop(now);
    return {
      blockers: this.#primary?.getBlockers(now) ?? [],
      waitedMs: this.#budget.getWaitedMs(now),
      cooldownMs: cooldownEnd === NEVER ? 0 : cooldownEnd - now,
    };
  }
}
