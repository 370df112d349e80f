import type { PoolConfiguration } from "#contract/config-snapshot.ts";
import type { LiveView } from "#contract/live-view.ts";
import { mapModel, type PoolMember } from "#contract/pools.ts";
import type { Clock } from "#core/clock.ts";
import { Limiter } from "../limiter.ts";
import { Scheduler } from "../scheduler/scheduler.ts";
import type {
  AdmissionListener,
  AdmissionOptions,
  AdmissionRequest,
  CallTarget,
  RoutingOptions,
  ScheduledProvider,
} from "./admission.ts";
import { type AdmissionContext, CallAdmissionRequest } from "./call-admission-request.ts";
import { ProviderQueue, reevaluateWaiters } from "./provider-queue.ts";
import { exportProviderState, type ProviderState, restoreProviderState } from "./provider-state.ts";
import { readCounts, readProvider } from "./read-live.ts";
import { getMemberState, readPool } from "./read-pool.ts";
import { Route } from "./route.ts";

export interface CallSchedulerOptions {
  readonly clock: Clock;
  /** For backoff jitter. A simulation passes a seeded one. */
  readonly random?: () => number;
}

export interface CallConfiguration {
  readonly callConcurrency: number | null;
  readonly providers: ReadonlyMap<string, ScheduledProvider>;
  readonly pools?: ReadonlyMap<string, PoolConfiguration>;
}

const DELETED_PROVIDER: Omit<ScheduledProvider, "id"> = {
  concurrency: null,
  rpm: null,
  tpm: null,
  outputTpm: null,
  maxWaitMs: 0,
  maxQueue: 0,
  adaptive: false,
  paused: false,
  overflowTo: null,
  models: new Map(),
  tokenAccounting: "total",
  upstreamDigest: "",
};

/** Decides when each call goes, and to which provider. */
export class CallScheduler {
  readonly #global = new Limiter();
  readonly #providerQueues = new Map<string, ProviderQueue>();
  readonly #routes = new Map<string, Route>();
  /** What each route was built from. */
  readonly #routeSignatures = new WeakMap<Route, string>();
  readonly #random: () => number;
  readonly #context: AdmissionContext & { isShutDown: boolean };

  constructor({ clock, random = Math.random }: CallSchedulerOptions) {
    this.#random = random;
    const scheduler = new Scheduler(clock);
    this.#context = {
      clock,
      scheduler,
      routes: this.#routes,
      isShutDown: false,
      getProviderQueue: (id): ProviderQueue =>
        this.#providerQueues.get(id) ??
        new ProviderQueue(this.#global, { ...DELETED_PROVIDER, id }, random),
    };
  }

  createAdmissionRequest(options: AdmissionOptions, listener: AdmissionListener): AdmissionRequest {
    return new CallAdmissionRequest(this.#context, options, listener);
  }

  /** No call is admitted until the result is disposed. */
  suspendGrants(): Disposable {
    return this.#context.scheduler.suspendGrants();
  }

  /** For a call that takes no slot: its first eligible member that is available, if any is. */
  selectTarget(options: RoutingOptions): CallTarget {
    const route = this.#routes.get(options.providerId);
    const members = route?.listEligibleMembers(options) ?? [];
    const now = this.#context.clock.monotonicNow();
    const member =
      (route?.pool && members.find(({ queue }) => getMemberState(queue, now) === "available")) ??
      members[0];
    return member
      ? { providerId: member.provider, model: mapModel(member, options.model) }
      : options;
  }

  /** Whether a call to the provider or pool `id` has more than one provider to go to. */
  hasAlternatives(id: string): boolean {
    return (this.#routes.get(id)?.members.length ?? 0) > 1;
  }

  /** No call is admitted until the whole configuration applies. */
  configure({ callConcurrency, providers, pools = new Map() }: CallConfiguration): void {
    const [queues, routes] = [this.#providerQueues, this.#routes];
    this.#context.scheduler.batch(() => {
      this.#global.setMax(callConcurrency);
      for (const id of queues.keys()) if (!providers.has(id)) queues.delete(id);
      for (const [id, limits] of providers) {
        queues
          .getOrInsertComputed(id, () => new ProviderQueue(this.#global, limits, this.#random))
          .configure(limits, this.#context.clock.monotonicNow());
      }
      const previous = new Map(routes);
      routes.clear();
      for (const id of providers.keys()) {
        const members = listOverflowChain(id, providers);
        routes.set(id, this.#getRoute(members, null, previous.get(id)));
      }
      for (const [id, pool] of pools)
        routes.set(id, this.#getRoute(pool.members, pool, previous.get(id)));
      const replaced = [...previous].filter(([id, route]) => routes.get(id) !== route);
      reevaluateWaiters(replaced.flatMap(([, { members }]) => members.map(({ queue }) => queue)));
    });
  }

  /** Ends a provider's cooldowns. `paused` is configuration and is not affected. */
  clearCooldown(providerId: string): void {
    this.#context.scheduler.batch(() => {
      const scopes = this.#providerQueues.get(providerId)?.scopes.scopes ?? [];
      for (const scope of scopes) scope.clearCooldown();
    });
  }

  /** Rejects current and future waiters. Running calls continue. */
  shutDown(): void {
    this.#context.isShutDown = true;
    this.#context.scheduler.batch(() => reevaluateWaiters(this.#providerQueues.values()));
  }

  /** A provider's rate windows, cooldowns and learned limits as JSON data; `null` if it is unknown. */
  exportState(providerId: string): ProviderState | null {
    const provider = this.#providerQueues.get(providerId);
    return provider ? exportProviderState(provider, this.#context.clock) : null;
  }

  /** Call after `configure`, and before the provider's first call. */
  restoreState(providerId: string, state: ProviderState): void {
    const provider = this.#providerQueues.get(providerId);
    if (provider) restoreProviderState(provider, state, this.#context.clock);
  }

  getLiveView(listsLimits = true): LiveView {
    const global = readCounts(this.#global);
    if (!listsLimits) return { global, providers: [], pools: [] };
    const { clock } = this.#context;
    return {
      global,
      providers: [...this.#providerQueues.values()].map((provider) =>
        readProvider(provider, clock),
      ),
      pools: [...this.#routes]
        .filter(([, route]) => route.pool)
        .map(([id, route]) => readPool(id, route, clock.monotonicNow())),
    };
  }

  /** Returns `previous` if nothing that its waiters depend on has changed. */
  #getRoute(
    definitions: readonly PoolMember[],
    pool: PoolConfiguration | null,
    previous: Route | undefined,
  ): Route {
    const members = definitions.flatMap((member) => {
      const queue = this.#providerQueues.get(member.provider);
      return queue ? { ...member, queue, credit: 0 } : [];
    });
    const states = members.map(({ provider, queue }) => [provider, queue.limits.paused]);
    const signature = JSON.stringify([pool, states]);
    if (previous && this.#routeSignatures.get(previous) === signature) return previous;
    const route = new Route(members, pool);
    this.#routeSignatures.set(route, signature);
    return route;
  }
}

/** The provider `id`, then each that it overflows to in turn. */
function listOverflowChain(id: string, providers: CallConfiguration["providers"]): PoolMember[] {
  const ids = new Set([id]);
  for (const reachedId of ids) ids.add(providers.get(reachedId)?.overflowTo ?? id);
  return Array.from(ids, (provider) => ({ provider, weight: 1, models: {} }));
}
