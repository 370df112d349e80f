import type { AttemptFailure, RateLimitHeaders } from "#contract/admission.ts";
import type { Usage } from "#contract/call-record.ts";
import type { CallBlocker } from "#contract/live-view.ts";
import type { Timer } from "#core/clock.ts";
import type { PermitRequest } from "../scheduler/permit-request.ts";
import type {
  AdmissionListener,
  AdmissionOptions,
  AdmissionProgress,
  AdmissionRequest,
  CallTarget,
  KeyLimits,
  Rejection,
} from "./admission.ts";
import { type CandidateContext, CandidateSet } from "./candidate-set.ts";
import type { GrantId } from "./grant-counter.ts";
import type { CandidateOwner, ProviderCandidate } from "./provider-candidate.ts";
import { type ProviderQueue, reevaluateWaiters } from "./provider-queue.ts";
import { QueueEntry, type QueueEntryOwner } from "./queue-entry.ts";
import { shuttingDownRejection } from "./rejections.ts";
import type { Route } from "./route.ts";

export interface AdmissionContext extends CandidateContext {
  /** By the id of a provider or a pool. */
  readonly routes: ReadonlyMap<string, Route>;
  readonly isShutDown: boolean;
  /** For a deleted provider, a queue that belongs to no route. */
  getProviderQueue(providerId: string): ProviderQueue;
}

/** One call from its first wait to its end. It waits at every candidate and takes the first grant. */
export class CallAdmissionRequest implements AdmissionRequest, CandidateOwner, QueueEntryOwner {
  readonly options: AdmissionOptions;
  arrivedAt: number;
  readonly listAlternatives?: () => readonly PermitRequest[];
  readonly #context: AdmissionContext;
  readonly #listener: AdmissionListener;
  #state: "new" | "restored" | "waiting" | "admitted" | "failed" | "ended" = "new";
  readonly #candidates: CandidateSet;
  /** The candidate in whose queue the call is counted, or that runs it. */
  #primary: ProviderCandidate | null = null;
  #running: ProviderCandidate | null = null;
  /** `null` until the call is blocked. */
  #queueEntry: QueueEntry | null = null;
  #retryTimer: Timer | null = null;
  #isSchedulingRetry = false;

  constructor(context: AdmissionContext, options: AdmissionOptions, listener: AdmissionListener) {
    this.options = options;
    this.#context = context;
    this.#listener = listener;
    this.arrivedAt = context.clock.monotonicNow();
    this.#candidates = new CandidateSet(context, this);
    if (context.routes.get(options.providerId)?.pool)
      this.listAlternatives = (): PermitRequest[] => this.#candidates.listPermits();
  }

  get target(): CallTarget {
    const primary = this.#primary;
    return primary
      ? { providerId: primary.member.provider, model: primary.scope.model }
      : this.options;
  }

  get waitedMs(): number {
    return this.#queueEntry?.waitedMs ?? 0;
  }

  get grantId(): GrantId | undefined {
    return this.#running?.grantId;
  }

  get needsExport(): boolean {
    const primary = this.#primary;
    return (
      primary !== null &&
      (primary.provider.own.needsExport || primary.scope.modelLimits.needsExport)
    );
  }

  getBlockers(): CallBlocker[] {
    return this.#queueEntry?.getBlockers() ?? [];
  }

  start(): void {
    if (this.#state === "new") this.reject(this.#acquireOrEnqueue());
  }

  restore({ arrivedAt, waitedMs, running, backoff }: AdmissionProgress): void {
    const { clock, routes } = this.#context;
    const route = routes.get(this.options.providerId);
    this.arrivedAt = arrivedAt;
    const now = clock.monotonicNow();
    this.#getQueueEntry().restoreWait(waitedMs, route, now);
    this.#state = running ? "admitted" : "restored";
    const restoreCandidate = ({ providerId, model }: CallTarget): ProviderCandidate => {
      const queue = this.#context.getProviderQueue(providerId);
      const member = { provider: providerId, weight: 1, models: {}, queue, credit: 0 };
      return this.#candidates.restore(route, member, model);
    };
    if (running === null) {
      if (backoff && backoff.until > now) restoreCandidate(backoff).delayUntil(backoff.until);
      this.reject(this.#acquireOrEnqueue());
      return;
    }
    this.#running = restoreCandidate(running);
    this.#primary = this.#running;
    this.#running.restoreAttempt(running.grantId, now);
  }

  abandon(): void {
    this.#context.scheduler.batch(() => {
      this.#running?.abandonAttempt(this.#context.clock.monotonicNow());
      this.end(null);
    });
  }

  setKeyLimits(keyLimits: KeyLimits | undefined): void {
    this.options.keyLimits = keyLimits;
    this.#context.scheduler.batch(() => {
      for (const candidate of this.#candidates.all) candidate.updateConstraints();
      this.reevaluate();
    });
  }

  reportRateLimitHeaders(headers: RateLimitHeaders): void {
    const { clock, scheduler } = this.#context;
    scheduler.batch(() => this.#running?.reportRateLimitHeaders(headers, clock.monotonicNow()));
  }

  accept(inputUsage?: Usage): void {
    const { clock, scheduler } = this.#context;
    scheduler.batch(() => this.#running?.accept(inputUsage, clock.monotonicNow()));
  }

  scheduleRetry(failure: AttemptFailure, mayRetry: boolean): boolean {
    if (this.#state !== "admitted") return false;
    const { clock, scheduler } = this.#context;
    const candidate = this.#running;
    this.#state = "failed";
    this.#running = null;
    this.#isSchedulingRetry = true;
    // One batch, so that no waiter gets the freed slot before the cooldown applies.
    const willRetry = scheduler.batch(() => {
      if (candidate) this.#failAttempt(candidate, failure, clock.monotonicNow());
      return mayRetry && this.#acquireOrEnqueue() === null;
    });
    this.#isSchedulingRetry = false;
    if (!willRetry) this.end(null);
    return willRetry;
  }

  reportFault(): void {
    const candidate = this.#running;
    if (!candidate) return;
    const now = this.#context.clock.monotonicNow();
    this.#context.scheduler.batch(() => {
      candidate.scope.breaker.recordFault(now);
      this.#divertWaiters(candidate, now);
    });
  }

  end(usage: Usage | null): void {
    if (this.#state === "ended") return;
    this.#retryTimer?.cancel();
    this.#queueEntry?.dequeue();
    this.#state = "ended";
    this.#running = null;
    this.#context.scheduler.batch(() => {
      for (const candidate of this.#candidates.all) candidate.dispose(usage);
    });
  }

  reevaluate(): void {
    if (this.#state !== "waiting") return;
    this.#context.scheduler.batch(() => this.reject(this.#acquireOrEnqueue()));
  }

  reject(rejection: Rejection | null): void {
    if (!rejection) return;
    this.end(null);
    this.#listener.onReject(rejection);
  }

  /** A `null` candidate means that the address was deleted; the listener must reject the call. */
  onGranted(candidate: ProviderCandidate | null): void {
    const { clock } = this.#context;
    this.#queueEntry?.recordWait();
    this.#queueEntry?.dequeue();
    this.#state = "admitted";
    this.#running = candidate;
    this.#primary = candidate;
    candidate?.beginAttempt(clock.monotonicNow());
    if (candidate) candidate.scope.aging.admittedCount++;
    if (candidate) this.#candidates.recordGrant(candidate);
    const providerId = candidate?.provider.limits.id ?? this.options.providerId;
    if (!this.#isSchedulingRetry) this.#listener.onAdmit(providerId);
    else this.#retryTimer = clock.setTimer(0, () => this.#listener.onAdmit(providerId));
  }

  #failAttempt(candidate: ProviderCandidate, failure: AttemptFailure, now: number): void {
    candidate.failAttempt(failure, now);
    this.#divertWaiters(candidate, now);
  }

  /** Call after a failure at `candidate`. */
  #divertWaiters(candidate: ProviderCandidate, now: number): void {
    const { all } = this.#candidates;
    candidate.scope.divertHomeWaiters();
    candidate.scope.rejectWaitersBeforeCooldownEnd();
    // The last usable member has failed, so the waiters behind the breakers have no alternative.
    const { breaker } = candidate.scope;
    const isOpen = breaker.isDown || breaker.isAccountUnusable(now);
    if (candidate.isBreakerEnabled && isOpen && !all.some((other) => other.isUsable(now)))
      reevaluateWaiters(all.map(({ provider }) => provider));
  }

  /** Admits or enqueues the call. Returns a rejection if it can do neither. */
  #acquireOrEnqueue(): Rejection | null {
    const { clock, scheduler, routes, isShutDown } = this.#context;
    if (isShutDown) return shuttingDownRejection;
    const now = clock.monotonicNow();
    const candidates = this.#candidates;
    candidates.update(routes.get(this.options.providerId), now);
    // A waiter is granted by the scheduler, so that it overtakes no other.
    if (this.#state !== "waiting") {
      for (const candidate of candidates.active) {
        if (!scheduler.tryAcquire(candidate.permit)) continue;
        this.onGranted(candidate);
        return null;
      }
    }
    const [primary] = candidates.active;
    if (primary) return this.#wait(primary, now);
    this.onGranted(null);
    return null;
  }

  #wait(primary: ProviderCandidate, now: number): Rejection | null {
    const state = this.#state;
    const entry = this.#getQueueEntry();
    this.#primary = primary;
    const rejection = entry.beginWait(
      primary,
      now,
      state === "new" || state === "restored" ? state : null,
    );
    if (rejection) return rejection;
    this.#state = "waiting";
    entry.enqueue(primary, now);
    return null;
  }

  #getQueueEntry(): QueueEntry {
    this.#queueEntry ??= new QueueEntry(this.#context, this, this.#candidates);
    return this.#queueEntry;
  }
}
