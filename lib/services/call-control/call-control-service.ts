import type { Live, LiveCall, LiveProvider } from "#contract/live.ts";
import type { LiveLimits } from "#contract/live-view.ts";
import { waitWithTimeout } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import { createKeyRevokedError, HeadgateError } from "#core/errors.ts";
import { toIsoTime } from "#core/time.ts";
import { TransientMap } from "#core/transient-map.ts";
import type {
  CallCancellation,
  CallControl,
  CallRelease,
  CallReport,
  CallSnapshot,
  PermitRequest,
  PermitResponse,
} from "#gateway/call-control.ts";
import { toCallError } from "#gateway/response-writer.ts";
import { ActiveCall, type ActiveCallContext } from "./active-call.ts";

/** After this time, calls are restored without the activities and accounts that are still loading. */
const RESTORE_READ_TIMEOUT_MS = 1000;

export interface CallControlDependencies extends Omit<ActiveCallContext, "cancellations"> {
  onRequestRejected(error: HeadgateError): void;
}

type LiveTimes = Pick<
  LiveProvider,
  "pausedUntil" | "unavailableSince" | "evidence" | "reportedLimits"
>;

function formatTimes(limits: LiveLimits): LiveTimes {
  const { evidence } = limits;
  return {
    pausedUntil: toIsoTime(limits.pausedUntil),
    unavailableSince: toIsoTime(limits.unavailableSince),
    evidence: evidence && { ...evidence, lastFailedAt: toIsoTime(evidence.lastFailedAt) },
    reportedLimits: limits.reportedLimits.map((reported) => ({
      ...reported,
      reportedAt: toIsoTime(reported.reportedAt),
    })),
  };
}

/** Implements `CallControl` over the call scheduler, the activity tracker and the call recorder. */
export class CallControlService implements CallControl {
  readonly cancellations = new Emitter<CallCancellation>();
  /** In order of arrival. */
  readonly #calls = new TransientMap<string, ActiveCall>();
  readonly #context: CallControlDependencies & ActiveCallContext;
  /** Set until every `restoreCalls` has resolved. */
  #restoration: Promise<unknown> | null = null;

  constructor(dependencies: CallControlDependencies) {
    this.#context = { ...dependencies, cancellations: this.cancellations };
    // Rejects the key's queued calls now. A call rejected at admission counts toward `rpm`.
    dependencies.recorder.records.subscribe((record) => {
      if (dependencies.keyPolicies.hasSpentBudget(record)) this.applyKeyPolicy(record.keyId);
    });
  }

  acquire(request: PermitRequest): Promise<PermitResponse> {
    const call = this.#getCall(request.callId);
    // While grants are suspended, a call that may not wait would be rejected.
    return call.acquire(request, this.#restoration);
  }

  report(report: CallReport): void {
    if (report.type === "rejected") {
      this.#context.onRequestRejected(new HeadgateError(report.error.code, report.error.message));
    } else if (report.type === "started") {
      this.#calls.set(report.callId, new ActiveCall(this.#context, report));
    } else if (report.type === "rate_limits") {
      this.#getCall(report.callId).permits.admission?.reportRateLimitHeaders(report.headers);
    } else if (report.type === "account_ids") {
      this.#getCall(report.callId).addAccountIds(report.keys);
    } else if (report.type === "background") {
      this.#getCall(report.callId).addBackgroundResponse(report.responseId);
    } else if (report.type === "accepted") this.#getCall(report.callId).accept(report.usage);
    else this.#getCall(report.callId).withdraw();
  }

  /** Resolves with whether the record is committed, as opposed to buffered. */
  release(release: CallRelease): Promise<boolean> {
    const call = this.#getCall(release.record.id);
    this.#calls.delete(release.record.id);
    return call.release(release, this.#calls.size);
  }

  /**
   * Registers calls that began under another leader, or that were abandoned. No call is admitted
   * until each running one holds its slots and each waiter is queued, which is when it resolves.
   * `onPermit` receives the result of each waiter, possibly before that.
   */
  async restoreCalls(
    snapshots: readonly CallSnapshot[],
    onPermit: (callId: string, response: PermitResponse) => void,
  ): Promise<void> {
    const restored = this.#restoreCalls(snapshots, onPermit);
    const restoration = Promise.allSettled([this.#restoration, restored]).then(() => {
      if (this.#restoration === restoration) this.#restoration = null;
    });
    this.#restoration = restoration;
    await restored;
  }

  /** Frees a call's slots or queue entry, with no record. Does nothing for an unknown call. */
  abandonCall(callId: string): void {
    const call = this.#calls.get(callId);
    this.#calls.delete(callId);
    call?.abandon();
  }

  /** Abandons every call. A provider's `Limiter` belongs to the process, and outlives this service. */
  close(): void {
    using _suspension = this.#context.callScheduler.suspendGrants();
    for (const callId of this.#calls.keys()) this.abandonCall(callId);
  }

  cancelCall(callId: string): void {
    this.#getCall(callId).stop(
      new HeadgateError("call_cancelled", "An operator cancelled this call."),
    );
  }

  clearCooldown(providerId: string): void {
    this.#context.callScheduler.clearCooldown(providerId);
    this.#context.limiterStates.scheduleSave(providerId);
  }

  /** Rejects each call of the key that has not been sent, and prevents retries of the others. */
  revokeKey(keyId: string): void {
    const error = toCallError(createKeyRevokedError(keyId), this.#context.log);
    const calls = [...this.#calls.values()].filter((call) => call.principal.keyId === keyId);
    // All are marked first, because removing one waiter can admit the next.
    for (const call of calls) call.checks.revocationError = error;
    for (const { id } of calls) this.cancellations.emit({ callId: id, error, outcome: "refused" });
  }

  /** Applies the key's current policy and spend to its calls. */
  applyKeyPolicy(keyId: string): void {
    const calls = [...this.#calls.values()].filter((call) => call.principal.keyId === keyId);
    // Running calls take their slots of a new limit before a waiter can.
    calls.sort((a, b) => Number(b.permits.isRunning) - Number(a.permits.isRunning));
    for (const call of calls) call.permits.applyKeyPolicy();
    this.#context.keyPolicies.applyChange(keyId);
  }

  /** Lists the oldest `maxCallCount` running calls and the oldest `maxCallCount` queued calls. */
  getLiveView(maxCallCount: number, listsLimits = true): Live {
    const { callScheduler, activities, clock } = this.#context;
    const { global, providers, pools } = callScheduler.getLiveView(listsLimits);
    const counts = { running: 0, queued: 0 };
    const calls = this.#calls.values().filter(({ permits: { admission, isRunning } }) => {
      return admission !== null && ++counts[isRunning ? "running" : "queued"] <= maxCallCount;
    });
    return {
      now: toIsoTime(clock.now()),
      global,
      providers: providers.map((provider) => ({
        ...provider,
        ...formatTimes(provider),
        models: provider.models.map((model) => ({ ...model, ...formatTimes(model) })),
      })),
      pools,
      activities: activities.getLiveView(listsLimits),
      calls: calls.map((call) => call.toLiveCall()).toArray(),
    };
  }

  /** The running and queued calls of activity `rootId` and its descendants. */
  listSubtreeCalls(rootId: string): LiveCall[] {
    const { activities } = this.#context;
    return this.#calls
      .values()
      .filter(({ activityId }) => activityId !== null && activities.isInSubtree(activityId, rootId))
      .map((call) => call.toLiveCall())
      .toArray();
  }

  async #restoreCalls(
    snapshots: readonly CallSnapshot[],
    onPermit: (callId: string, response: PermitResponse) => void,
  ): Promise<void> {
    const { callScheduler, clock } = this.#context;
    using _suspension = callScheduler.suspendGrants();
    const takenAt = clock.monotonicNow();
    const entries = snapshots
      .toSorted((a, b) => b.ageMs - a.ageMs)
      .map((snapshot) => {
        this.abandonCall(snapshot.start.callId);
        const call = new ActiveCall(this.#context, snapshot.start);
        this.#calls.set(call.id, call);
        return {
          call,
          snapshot,
          joined: snapshot.request && call.rejoin(snapshot.request, snapshot.attemptCount),
        };
      });
    await waitWithTimeout(
      Promise.all(entries.map(({ joined }) => joined)),
      RESTORE_READ_TIMEOUT_MS,
      clock,
    );
    for (const state of ["idle", "running", "waiting"]) {
      for (const { call, snapshot } of entries) {
        if (snapshot.state !== state || this.#calls.get(call.id) !== call) continue;
        call.restore(snapshot, takenAt, (response) => onPermit(call.id, response));
      }
    }
  }

  #getCall(callId: string): ActiveCall {
    const call = this.#calls.get(callId);
    if (call !== undefined) return call;
    throw new HeadgateError("not_found", `No call "${callId}" is running or waiting`);
  }
}
