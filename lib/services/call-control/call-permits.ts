import type { CallRecord } from "#contract/call-record.ts";
import type { CallBlocker } from "#contract/live-view.ts";
import type { Clock } from "#core/clock.ts";
import type { AttemptOutcome } from "#gateway/attempt-outcome.ts";
import type { CallError, PermitResponse } from "#gateway/call-control.ts";
import { toCallError } from "#gateway/response-writer.ts";
import type { SharedProviderError } from "#gateway/shared-error.ts";
import type {
  AdmissionListener,
  AdmissionOptions,
  AdmissionProgress,
  AdmissionRequest,
  CallTarget,
  Rejection,
} from "#limiter/admission/admission.ts";
import type { CallScheduler } from "#limiter/admission/call-scheduler.ts";
import { toAttemptFailure } from "#protocols/attempt-failure.ts";
import { BlockerSampler, isRateLimitCooldown } from "./blocker-sampler.ts";
import type { CallChecks, CallChecksContext } from "./call-checks.ts";
import type { LimiterStateStore } from "./limiter-state-store.ts";

export interface CallPermitsContext extends CallChecksContext {
  readonly callScheduler: CallScheduler;
  readonly limiterStates: LimiterStateStore;
  readonly clock: Clock;
}

/** Turns the scheduler's decisions on one call into responses to its `acquire` requests. */
export class CallPermits implements AdmissionListener {
  /** `null` until the call is queued, and always for a call that takes no slot. */
  admission: AdmissionRequest | null = null;
  /** Whether the call holds a permit. */
  isRunning = false;
  /** Of the last attempt, if there was one. */
  providerId: string;
  attemptCount = 0;
  /** Set while an `acquire` is pending. */
  onResponse: ((response: PermitResponse) => void) | null = null;
  readonly #context: CallPermitsContext;
  readonly #checks: CallChecks;
  /** Set for a call that takes no slot. */
  #slotlessTarget: CallTarget | null = null;
  /** `null` until the call is blocked. */
  #blockers: BlockerSampler | null = null;
  /** Set if the call left the queue without a permit. */
  #queueExit: "withdrawn" | "rejected" | null = null;

  constructor(context: CallPermitsContext, checks: CallChecks, providerId: string) {
    this.#context = context;
    this.#checks = checks;
    this.providerId = providerId;
  }

  get target(): CallTarget {
    return (
      this.admission?.target ?? this.#slotlessTarget ?? { providerId: this.providerId, model: null }
    );
  }

  get waitedMs(): number {
    return Math.round(this.admission?.waitedMs ?? 0);
  }

  getBlockers(): CallBlocker[] {
    return this.admission?.getBlockers() ?? [];
  }

  /** `progress` is set for a restored call. */
  start(options: AdmissionOptions, progress?: AdmissionProgress): void {
    this.admission = this.#context.callScheduler.createAdmissionRequest(options, this);
    if (progress) this.admission.restore(progress);
    else this.admission.start();
    if (progress?.running) this.saveLimiterState();
    this.#sampleBlockers();
  }

  startWithoutSlot(target: CallTarget): void {
    this.#slotlessTarget = target;
    if (!this.isRunning) this.onAdmit(target.providerId);
  }

  retry(outcome: AttemptOutcome): void {
    const failure = toAttemptFailure(outcome);
    this.isRunning = false;
    this.saveLimiterState();
    if (failure === null) this.onAdmit(this.providerId);
    // One call frees the slot and starts the cooldown, so no waiter is admitted in between.
    else if (!this.admission?.scheduleRetry(failure, true)) this.respond(null, null);
    else if (this.#checks.revocationError) this.respond(null, this.#checks.revocationError);
    this.#sampleBlockers();
  }

  withdraw(): void {
    if (this.admission === null || this.isRunning) return;
    if (this.onResponse !== null) this.#recordQueueExit("withdrawn", this.getBlockers());
    this.admission.end(null);
    this.respond(null, null);
  }

  abandon(): void {
    this.onResponse = null;
    this.#blockers?.stop();
    this.admission?.abandon();
  }

  /** Call when the key's policy has changed or its budget is spent. A running call is not rejected. */
  applyKeyPolicy(): void {
    const { admission } = this;
    if (admission === null) return;
    const error = this.isRunning ? null : this.#checks.getPolicyError();
    if (error !== null) {
      admission.end(null);
      this.respond(null, error);
      return;
    }
    admission.setKeyLimits(this.#checks.getKeyLimits());
    // If the load fails, `onAdmit` repeats it.
    if (this.onResponse) this.#checks.loadSpend()?.then(this.applyKeyPolicy.bind(this), () => {});
  }

  onAdmit(providerId: string): void {
    const pendingLoad = this.#checks.loadSpend();
    if (pendingLoad) {
      pendingLoad.then(
        () => this.onResponse && this.onAdmit(providerId),
        (error) => this.respond(null, toCallError(error, this.#context.log)),
      );
      return;
    }
    const error = this.#checks.getRejectionError(providerId);
    this.isRunning = error === null;
    if (error !== null) {
      this.respond(null, error);
      return;
    }
    this.providerId = providerId;
    this.attemptCount += 1;
    this.saveLimiterState();
    const { model } = this.target;
    const grantId = this.admission?.grantId;
    const fields = grantId && { grantId };
    const isRewritten = model !== null && model !== this.#checks.policyCall?.model;
    this.respond(providerId, null, isRewritten ? { model, ...fields } : fields);
  }

  /** When a retry times out in the queue, the client gets the provider's last response. */
  onReject({ code, message, retryAfterMs, providerError, blockers }: Rejection): void {
    this.#recordQueueExit("rejected", blockers);
    // `providerError` is the target's, and a call's record names the provider of its last attempt.
    if (providerError && (this.attemptCount === 0 || this.providerId === this.target.providerId)) {
      const cooldown = { error: providerError as SharedProviderError, remainingMs: retryAfterMs };
      this.respond(null, null, { cooldown });
      return;
    }
    const isLastResponseFinal = this.attemptCount > 0 && code !== "shutting_down";
    this.respond(null, isLastResponseFinal ? null : { code, message, details: { retryAfterMs } });
  }

  respond(
    providerId: string | null,
    error: CallError | null,
    fields?: Partial<PermitResponse>,
  ): void {
    this.#blockers?.stop();
    const { onResponse } = this;
    this.onResponse = null;
    onResponse?.({ providerId, error, waitedMs: this.waitedMs, ...fields });
  }

  /** The provider whose rate-limit cooldown blocks the call, or did until it left the queue. */
  getRateLimitingProvider(): string | null {
    const blockers = this.#queueExit ? this.#blockers?.latest : this.getBlockers();
    return blockers?.some(isRateLimitCooldown) ? this.target.providerId : null;
  }

  /** Adds what the call waited on to `record`. */
  describeWait(record: CallRecord, isPooled: boolean): CallRecord {
    if (this.#blockers === null && record.attempts > 0) return record;
    const { providerId, model } = this.target;
    // An operator's or an activity's cancellation has an error code.
    const hasClientLeft = record.outcome === "cancelled" && record.errorCode === null;
    return {
      ...record,
      // A call to a pool that made no attempt counts at the member where it waited.
      ...(isPooled && this.admission && record.attempts === 0 && { providerId, model }),
      ...(this.#blockers && { blockedBy: this.#blockers.listLongest() }),
      ...(hasClientLeft && this.#queueExit === "withdrawn" && { cancelledWhileQueued: true }),
    };
  }

  /** The state is exported in a later event-loop iteration, so it includes this one's changes. */
  saveLimiterState(): void {
    const { admission } = this;
    if (admission) this.#context.limiterStates.scheduleSave(this.providerId, admission.needsExport);
  }

  /** Does nothing unless the call is waiting for a permit. */
  #sampleBlockers(): void {
    if (this.onResponse !== null) this.#getSampler().start();
  }

  #getSampler(): BlockerSampler {
    this.#blockers ??= new BlockerSampler(this.#context.clock, this);
    return this.#blockers;
  }

  #recordQueueExit(exit: "withdrawn" | "rejected", blockers: readonly CallBlocker[]): void {
    this.#queueExit = exit;
    this.#getSampler().stop(blockers);
  }
}
