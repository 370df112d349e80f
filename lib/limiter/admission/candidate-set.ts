/*
 * Which members of its route a call waits at, and in which order it tries them. Pools and
 * `overflowTo` differ only in the call's *home*:
 *
 * | Address                 | Home                       | The other members                        |
 * |-------------------------|----------------------------|------------------------------------------|
 * | A provider              | That provider              | On standby, in order                     |
 * | A pool, with affinity   | Holds the prompt cache, if | Unused for `affinityWaitMs`, then on     |
 * |                         | it can serve in that time  | standby for half of the wait budget      |
 * | A pool, otherwise       | None                       | Equal, tried by `strategy`               |
 *
 * A standby permit is granted only when none of that member's own waiters can be. When every member
 * is saturated, calls therefore keep their homes, since moving would gain nothing and lose the cache.
 */
import { mapModel } from "#contract/pools.ts";
import type { Clock } from "#core/clock.ts";
import type { PermitRequest } from "../scheduler/permit-request.ts";
import type { Scheduler } from "../scheduler/scheduler.ts";
import { type CandidateOwner, ProviderCandidate } from "./provider-candidate.ts";
import type { Route, RouteMember } from "./route.ts";

export interface CandidateContext {
  readonly clock: Clock;
  readonly scheduler: Scheduler;
}

function getLoad({ provider, member }: ProviderCandidate): number {
  const { used, queued } = provider.own.slots;
  return (used + queued) / member.weight;
}

function isQueueFull({ provider }: ProviderCandidate): boolean {
  return provider.own.slots.queued >= provider.limits.maxQueue;
}

/** One call's candidates, one for each eligible member of its route. */
export class CandidateSet {
  /** In the route's order. Empty if the address does not exist. */
  all: readonly ProviderCandidate[] = [];
  /** Those that may be granted now, best first. The call is counted in the first one's queue. */
  active: readonly ProviderCandidate[] = [];
  route: Route | undefined;
  /** Set while the call has a home in a pool: when `update` must be called again. */
  updateAt: number | null = null;
  /** Whether only the home is active. */
  #isHeld = false;
  #home: ProviderCandidate | undefined;
  readonly #context: CandidateContext;
  readonly #owner: CandidateOwner;

  constructor(context: CandidateContext, owner: CandidateOwner) {
    this.#context = context;
    this.#owner = owner;
  }

  /** The earliest time at which a cooldown allows an attempt. */
  get cooldownEnd(): number {
    return Math.min(...this.all.map((candidate) => candidate.cooldownUntil));
  }

  /** Unless every permit is idle, call it inside `Scheduler.batch`. */
  update(route: Route | undefined, now: number): void {
    const previous = this.all;
    const members = route?.listEligibleMembers(this.#owner.options) ?? [];
    this.route = route;
    this.all = members.map((member) => this.#getCandidate(member));
    for (const candidate of previous) if (!this.all.includes(candidate)) candidate.dispose(null);
    this.updateAt = null;
    this.#isHeld = false;
    if (this.all.length <= 1 && previous.length <= 1) {
      this.active = this.all;
      this.#home = this.all[0];
      return;
    }
    this.#applyBreakers(now);
    this.#home = route?.pool ? this.#findPoolHome(route.pool.affinityWaitMs, now) : this.all[0];
    this.active = this.#sort(
      this.#isHeld ? this.all.filter((c) => c === this.#home) : this.all,
      now,
    );
    for (const candidate of this.all) {
      const isStandby = this.#home !== undefined && candidate !== this.#home;
      candidate.setRole(isStandby, candidate === this.active[0]);
      if (!this.active.includes(candidate)) this.#context.scheduler.release(candidate.permit);
    }
  }

  /** The candidate of a running attempt, whose member may have left the route. */
  restore(route: Route | undefined, member: RouteMember, model: string | null): ProviderCandidate {
    const { scheduler, clock } = this.#context;
    const candidate = new ProviderCandidate(scheduler, member, model, this.#owner, clock);
    this.route = route;
    this.all = [candidate];
    return candidate;
  }

  /** The active permits, in the order that applies at this moment. */
  listPermits(): PermitRequest[] {
    return this.#sort(this.active, this.#context.clock.monotonicNow()).map(({ permit }) => permit);
  }

  recordGrant(granted: ProviderCandidate): void {
    if (this.route?.pool) this.route.aging.admittedCount++;
    if (!this.#home) this.route?.recordSelection(granted.member);
    for (const candidate of this.all)
      if (candidate !== granted) this.#context.scheduler.release(candidate.permit);
  }

  #getCandidate(member: RouteMember): ProviderCandidate {
    const model = mapModel(member, this.#owner.options.model);
    for (const candidate of this.all) {
      if (candidate.provider !== member.queue || candidate.scope.model !== model) continue;
      candidate.member = member;
      return candidate;
    }
    const { scheduler, clock } = this.#context;
    return new ProviderCandidate(scheduler, member, model, this.#owner, clock);
  }

  /**
   * With no usable member, those that are down are tried as if they had been addressed. Of the
   * unusable accounts only the last is, so that the caller gets a provider's own error at once.
   */
  #applyBreakers(now: number): void {
    const { all } = this;
    const hasAlternative = all.length > 1 && all.some((candidate) => candidate.isUsable(now));
    for (const candidate of all) {
      const isSkipped = candidate !== all.at(-1) && candidate.scope.breaker.isAccountUnusable(now);
      candidate.setBreakerEnabled(hasAlternative || isSkipped);
    }
  }

  /** Also sets `updateAt` and `#isHeld`. */
  #findPoolHome(affinityWaitMs: number, now: number): ProviderCandidate | undefined {
    const { options, arrivedAt } = this.#owner;
    const home = this.all.find(({ member }) => member.provider === options.affinityProviderId);
    if (!home?.isUsable(now) || (home.permit.state === "idle" && isQueueFull(home))) return;
    const expiresAt = arrivedAt + options.maxWaitMs / 2;
    if (now >= expiresAt || home.cooldownUntil > Math.min(now + affinityWaitMs, expiresAt)) return;
    const heldUntil = Math.min(arrivedAt + affinityWaitMs, expiresAt);
    this.#isHeld = now < heldUntil && home.cooldownUntil <= heldUntil;
    this.updateAt = this.#isHeld ? heldUntil : expiresAt;
    return home;
  }

  /** The sort is stable, so `ordered` and overflow keep the route's order. */
  #sort(candidates: readonly ProviderCandidate[], now: number): readonly ProviderCandidate[] {
    const pool = this.route?.pool;
    if (!pool) return candidates;
    const getRank = (candidate: ProviderCandidate): number => {
      if (candidate === this.#home) return 0;
      if (candidate.cooldownUntil > now || candidate.scope.breaker.getAvailableAt() > now) return 3;
      if (isQueueFull(candidate)) return 2;
      return candidate.member.provider === this.#owner.options.affinityProviderId ? 0 : 1;
    };
    const compareLoads = (a: ProviderCandidate, b: ProviderCandidate): number =>
      getLoad(a) - getLoad(b) ||
      b.member.credit + b.member.weight - (a.member.credit + a.member.weight);
    return candidates.toSorted(
      (a, b) => getRank(a) - getRank(b) || (pool.strategy === "ordered" ? 0 : compareLoads(a, b)),
    );
  }
}
