import type { Priority } from "#contract/admission.ts";
import type { Usage } from "#contract/call-record.ts";
import type { LiveCall } from "#contract/live.ts";
import type { Principal } from "#contract/principal.ts";
import type { Emitter } from "#core/emitter.ts";
import type { HeadgateError } from "#core/errors.ts";
import { toIsoTime } from "#core/time.ts";
import { isProviderFault } from "#gateway/attempt-outcome.ts";
import type {
  CallCancellation,
  CallRelease,
  CallSnapshot,
  CallStartReport,
  InitialPermitRequest,
  PermitRequest,
  PermitResponse,
} from "#gateway/call-control.ts";
import { toCallError } from "#gateway/response-writer.ts";
import type { AdmissionOptions, AdmissionProgress } from "#limiter/admission/admission.ts";
import { toAttemptFailure } from "#protocols/attempt-failure.ts";
import type { ActivityService } from "#services/activities/activity-service.ts";
import type { CallRecorder } from "#services/history/call-recorder.ts";
import { CallAttribution } from "./call-attribution.ts";
import { CallChecks } from "./call-checks.ts";
import { CallPermits, type CallPermitsContext } from "./call-permits.ts";
import { CallRoute, type CallRouteContext } from "./call-route.ts";

export interface ActiveCallContext extends CallRouteContext, CallPermitsContext {
  readonly activities: ActivityService;
  readonly recorder: CallRecorder;
  readonly cancellations: Emitter<CallCancellation>;
}

/** One call, from its arrival or restore to its release. */
export class ActiveCall {
  readonly id: string;
  readonly principal: Principal;
  readonly startedAt: number;
  readonly checks: CallChecks;
  readonly permits: CallPermits;
  readonly #context: ActiveCallContext;
  readonly #route: CallRoute;
  readonly #attribution: CallAttribution;
  #priority: Priority = "normal";
  #estimatedInputTokens = 0;
  #isAccepted = false;
  #isWithdrawn = false;
  /** Set for a restored call. Resolves once its activity and account are loaded or cannot be. */
  #restoredJoin: Promise<void> | null = null;

  constructor(context: ActiveCallContext, startReport: CallStartReport) {
    const { labels, principal, providerId } = startReport;
    this.#context = context;
    this.id = startReport.callId;
    this.principal = principal;
    this.startedAt = startReport.startedAt;
    this.#route = new CallRoute(context, principal, providerId, startReport.poolId);
    const project = context.keyPolicies.getKeyPolicy(principal.keyId)?.project ?? null;
    const isLabeled = project === null || labels.project !== null;
    this.#attribution = new CallAttribution(
      context.activities,
      this,
      isLabeled ? labels : { ...labels, project },
    );
    this.checks = new CallChecks(context, principal.keyId, this.#attribution);
    this.permits = new CallPermits(context, this.checks, providerId);
  }

  get activityId(): string | null {
    return this.#attribution.link?.id ?? null;
  }

  /** An initial request is queued only after `restoration`. */
  acquire(request: PermitRequest, restoration: Promise<unknown> | null): Promise<PermitResponse> {
    const { promise, resolve } = Promise.withResolvers<PermitResponse>();
    this.permits.onResponse = resolve;
    if (request.type === "initial") void this.#enqueue(request, restoration);
    else this.permits.retry(request.outcome);
    return promise;
  }

  /** The first step of a restore, which may read the database. It never rejects. */
  rejoin(request: InitialPermitRequest, attemptCount: number): Promise<void> {
    this.#attribution.wasAdmitted = attemptCount > 0;
    this.#restoredJoin = this.#join(request).catch((error) => this.checks.recordJoinError(error));
    return this.#restoredJoin;
  }

  /** The second step, while grants are suspended. `takenAt` is the snapshot's `monotonicNow`. */
  restore(
    snapshot: CallSnapshot,
    takenAt: number,
    onPermit: (response: PermitResponse) => void,
  ): void {
    const { request, state, permit, attemptCount, ageMs, retryAgeMs, waitedMs } = snapshot;
    const { permits, checks } = this;
    this.#isAccepted = snapshot.isAccepted;
    permits.attemptCount = attemptCount;
    permits.providerId = permit?.providerId ?? permits.providerId;
    if (request === null || state === "idle") return;
    // A call is ordered by when it was first queued, which is after its body has been read.
    const arrivedAt = takenAt - (attemptCount === 0 ? waitedMs : ageMs);
    const target = { providerId: permits.providerId, model: permit?.model ?? request.model };
    if (state === "waiting") {
      const backoff = retryAgeMs ? { ...target, until: takenAt - ageMs + retryAgeMs } : undefined;
      permits.onResponse = onPermit;
      const totalWaitedMs = waitedMs + this.#context.clock.monotonicNow() - takenAt;
      const error = checks.getRejectionError();
      if (error !== null) permits.respond(null, error, { waitedMs: Math.round(totalWaitedMs) });
      else
        this.#startAdmission(request, {
          arrivedAt,
          waitedMs: totalWaitedMs,
          running: null,
          backoff,
        });
      return;
    }
    const running = { ...target, grantId: permit?.grantId };
    permits.isRunning = true;
    this.#startAdmission(request, { arrivedAt, waitedMs, running });
    const error = checks.revocationError;
    if (error) this.#context.cancellations.emit({ callId: this.id, error, outcome: "refused" });
    const activityError = this.#attribution.link?.getRejectionError();
    if (activityError?.code === "activity_ended") this.stop(activityError);
  }

  /** Frees the slots or the queue entry. A pending `acquire` is never resolved. */
  abandon(): void {
    this.#isWithdrawn = true;
    this.#attribution.abandon();
    this.permits.abandon();
  }

  accept(usage: Usage | null): void {
    const { admission, providerId } = this.permits;
    if (!this.#isAccepted || usage !== null) admission?.accept(usage ?? undefined);
    if (!this.#isAccepted) this.#route.setCacheHolder(providerId, this.activityId, []);
    this.#isAccepted = true;
  }

  addAccountIds(keys: readonly string[]): void {
    this.#context.memberDirectory.addAccountIds(this.permits.providerId, keys);
  }

  addBackgroundResponse(id: string): void {
    const target = { providerId: this.permits.providerId, model: this.permits.target.model };
    this.#route.addBackgroundResponse(id, target, this.#attribution.getFields(), this.startedAt);
  }

  /** A call that is joining its activity is resolved by `#enqueue`, so that it is counted there. */
  withdraw(): void {
    this.#isWithdrawn = true;
    this.permits.withdraw();
  }

  release(
    { record: reported, outcome, loop }: CallRelease,
    otherCallCount: number,
  ): Promise<boolean> {
    const { permits } = this;
    const { admission } = permits;
    const route = this.#route;
    const record = permits.describeWait(route.countOnce(reported), route.poolId !== null);
    // Tokens are counted before the slot is freed, so the next call is checked against them. The
    // count and the record are queued in one synchronous step, so one transaction commits both.
    const committed = this.#context.recorder.recordCall(
      this.#attribution.countRecord(record, loop),
      otherCallCount,
    );
    if (outcome?.result === "ok") this.accept(null);
    if (this.#isAccepted)
      route.setCacheHolder(permits.providerId, this.activityId, loop?.ids ?? []);
    const failure = outcome && toAttemptFailure(outcome);
    if (failure) admission?.scheduleRetry(failure, false);
    else if (outcome && !this.#isAccepted && isProviderFault(outcome)) admission?.reportFault();
    // A response that is still running keeps the tokens that its admission was charged.
    const isPending = route.isResponsePending && !failure;
    admission?.end(isPending ? { ...record, inputTokens: this.#estimatedInputTokens } : record);
    if (permits.isRunning) permits.saveLimiterState();
    return committed;
  }

  /** Called by the operator, and by the call's activity when it terminates. */
  stop(reason: HeadgateError): void {
    const { cancellations, log } = this.#context;
    const error = toCallError(reason, log);
    cancellations.emit({ callId: this.id, error, outcome: "cancelled" });
  }

  getRateLimitingProvider(): string | null {
    return this.permits.getRateLimitingProvider();
  }

  toLiveCall(): LiveCall {
    const { permits } = this;
    const { providerId, model } = permits.target;
    return {
      id: this.id,
      state: permits.isRunning ? "running" : "queued",
      providerId,
      poolId: this.#route.poolId,
      model,
      keyId: this.principal.keyId,
      ...this.#attribution.getFields(),
      priority: this.#priority,
      startedAt: toIsoTime(this.startedAt),
      waitedMs: permits.waitedMs,
      attempts: permits.attemptCount,
      blockedBy: permits.getBlockers(),
    };
  }

  async #join(request: InitialPermitRequest): Promise<void> {
    const { activityId, loop, retrieval, accountKeys, model, work } = request;
    const { principal, startedAt } = this;
    const route = this.#route;
    const providerId = route.addressId;
    this.checks.policyCall = { keyId: principal.keyId, startedAt, providerId, model, work };
    if (retrieval !== undefined || accountKeys?.length) await route.loadAccount(request);
    if (activityId === null && route.creator) this.#attribution.inherit(route.creator);
    if (activityId !== null || loop) await this.#attribution.join(activityId, loop);
  }

  async #enqueue(
    request: InitialPermitRequest,
    restoration: Promise<unknown> | null,
  ): Promise<void> {
    const { checks, permits } = this;
    try {
      await (this.#restoredJoin ?? this.#join(request));
      if (restoration) await restoration;
      for (let load = checks.loadSpend(); load; load = checks.loadSpend()) await load;
      const error = checks.getRejectionError();
      if (error !== null || this.#isWithdrawn) permits.respond(null, error);
      else this.#startAdmission(request);
    } catch (error) {
      permits.respond(null, toCallError(error, this.#context.log));
    }
  }

  #startAdmission(request: InitialPermitRequest, progress?: AdmissionProgress): void {
    const { model, slot, credential, accountKeys } = request;
    const route = this.#route;
    const job = this.#attribution.link;
    const options: AdmissionOptions = {
      providerId: route.addressId,
      model,
      credential,
      keyLimits: this.checks.getKeyLimits(),
      mayOverflow: accountKeys === null,
      accountProviderId: route.accountProviderId,
      affinityProviderId: slot ? route.findCacheHolder(request, this.activityId) : undefined,
      keyId: this.principal.keyId,
      priority: slot?.priority ?? job?.priority ?? "normal",
      job,
      estimatedInputTokens: slot?.estimatedInputTokens ?? 0,
      hasCacheBreakpoint: slot?.hasCacheBreakpoint,
      maxOutputTokens: slot?.maxOutputTokens ?? null,
      maxWaitMs: slot?.maxWaitMs ?? 0,
      clientTimeoutMs: slot?.clientTimeoutMs ?? Infinity,
    };
    if (slot === null) {
      const providerId = progress?.running?.providerId ?? route.backgroundProviderId;
      this.permits.startWithoutSlot(
        providerId
          ? { providerId, model: progress?.running?.model ?? model }
          : this.#context.callScheduler.selectTarget(options),
      );
      return;
    }
    this.#estimatedInputTokens = slot.estimatedInputTokens;
    this.#priority = options.priority;
    this.permits.start(options, progress);
  }
}
