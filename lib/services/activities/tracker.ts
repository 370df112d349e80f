import { unescape as decodePercents } from "node:querystring";
import * as z from "zod";
import { activityIdSchema, isImplicitOrigin, isInferredStatus } from "#contract/activities.ts";
import type { CallRecord } from "#contract/call-record.ts";
import type { Principal } from "#contract/principal.ts";
import { validateInput } from "#contract/validate.ts";
import type { Clock } from "#core/clock.ts";
import { createKeyRevokedError, HeadgateError } from "#core/errors.ts";
import type { WriteQueue } from "#db/write-queue.ts";
import type { ActivityLabels } from "#gateway/call-control.ts";
import { decodeName } from "#gateway/inbound-request.ts";
import { createActivityRow } from "#services/history/activity-row.ts";
import { ActivityLink } from "./activity-link.ts";
import { ActivityState, type StoppableCall } from "./activity-state.ts";
import { MAX_OBSERVED, MAX_UNSAVED } from "./bounds.ts";
import type { ActivityLifecycle } from "./lifecycle.ts";
import type { LivenessMonitor } from "./liveness-monitor.ts";
import type { ActivityRegistry } from "./registry.ts";
import type { SlotManager } from "./slots.ts";
import type { SubjectRegistry } from "./subjects.ts";
import { inferTermination } from "./termination.ts";
import type { UnitOfWork } from "./unit-of-work.ts";

export interface TrackerDependencies {
  readonly unitOfWork: UnitOfWork;
  readonly writeQueue: WriteQueue;
  readonly registry: ActivityRegistry;
  readonly subjects: SubjectRegistry;
  readonly slots: SlotManager;
  readonly liveness: LivenessMonitor;
  readonly lifecycle: ActivityLifecycle;
  readonly clock: Clock;
  readonly isKeyActive: (keyId: string) => boolean;
}

const headerSchema = z.object({ "x-headgate-activity": activityIdSchema });

/** Links calls to activities, and starts an observed activity for an unknown id. */
export class ActivityTracker {
  /** The unfinished observed and detected activities, least recently used first. */
  readonly observed = new Set<ActivityState>();
  readonly #dependencies: TrackerDependencies;

  constructor(dependencies: TrackerDependencies) {
    this.#dependencies = dependencies;
    dependencies.lifecycle.terminations.subscribe((activity) => this.observed.delete(activity));
  }

  /**
   * Throws if the activity belongs to another key, or its subject is blocked. For a stored,
   * unfinished activity, it neither reads the database nor waits for a write. A restored call that
   * `wasAdmitted` joins whatever has happened since, so that its tokens count.
   */
  async join(
    id: string,
    labels: ActivityLabels,
    principal: Principal,
    call: StoppableCall,
    wasAdmitted = false,
  ): Promise<ActivityLink> {
    const { registry, subjects, lifecycle, isKeyActive } = this.#dependencies;
    const { activityId, keyId } = principal;
    using _pin = registry.pin();
    await registry.assertKeyActivityExists(principal);
    const decodedId = decodePercents(id).trim();
    const activity =
      (await registry.load(id)) ??
      (decodedId === id ? undefined : await registry.load(decodedId)) ??
      (await (activityId
        ? registry.loadAccessible(activityId, principal)
        : this.#startObserved(id, labels, keyId)));
    // A finish that is being written decides whether an inferred termination can be retracted.
    while (activity.pendingCommit && activity.isTerminal) await activity.pendingCommit;
    if (
      wasAdmitted &&
      activity.isAccessibleTo(principal) &&
      !isInferredStatus(activity.row.status) &&
      activity.row.origin !== "imported"
    )
      return this.attach(activity, call);
    if (!isKeyActive(keyId)) throw createKeyRevokedError(keyId);
    if (!activity.isAccessibleTo(principal)) {
      throw new HeadgateError("forbidden", "This activity id is not available to this key");
    }
    activity.assertKeyNotExpired(principal);
    if (activity.row.origin === "imported") throw activity.createEndedError();
    const canRun = this.getRejectionError(activity) === null;
    if (canRun && activity.isTerminal) subjects.assertAvailable(activity);
    if (canRun && isInferredStatus(activity.row.status)) lifecycle.revive(activity);
    return this.attach(activity, call, canRun);
  }

  /** For a call that names no activity, and so must not be rejected because of this one. */
  joinIfRunning(id: string, principal: Principal, call: StoppableCall): ActivityLink | null {
    const activity = this.#dependencies.registry.get(id);
    const canRun =
      activity?.row.status === "running" &&
      activity.isAccessibleTo(principal) &&
      this.getRejectionError(activity) === null;
    return canRun ? this.attach(activity, call) : null;
  }

  /** At `MAX_OBSERVED`, ends the least recently used activity, which a later call can revive. */
  recordUse(activity: ActivityState): void {
    if (!isImplicitOrigin(activity.row.origin) || activity.isTerminal) return;
    this.observed.delete(activity);
    for (const oldest of this.observed) {
      if (this.observed.size < MAX_OBSERVED) break;
      if (oldest.calls.size === 0)
        this.#dependencies.lifecycle.end(oldest, inferTermination(oldest));
    }
    this.observed.add(activity);
  }

  async #startObserved(id: string, labels: ActivityLabels, keyId: string): Promise<ActivityState> {
    const { unitOfWork, writeQueue, registry, subjects, liveness, clock, isKeyActive } =
      this.#dependencies;
    const now = clock.now();
    const header = validateInput(headerSchema, { "x-headgate-activity": decodeName(id) });
    const row = createActivityRow({
      id: header["x-headgate-activity"],
      ...labels,
      origin: "observed",
      status: "running",
      keyId,
      createdAt: now,
      startedAt: now,
    });
    if (writeQueue.dirtyRowCount >= MAX_UNSAVED) {
      const message = `The database cannot be written, and ${MAX_UNSAVED} activities wait for it`;
      throw new HeadgateError("storage_unavailable", message, { retryAfterMs: 5000 });
    }
    const subject = await subjects.loadOwn(row, null);
    // During the loads, another request may have taken the id or revoked the key.
    if (registry.get(row.id)) {
      return (await registry.load(row.id)) ?? this.#startObserved(id, labels, keyId);
    }
    if (!isKeyActive(keyId)) throw createKeyRevokedError(keyId);
    const activity = new ActivityState(row, null, subject, () => clock.monotonicNow());
    subjects.assertAvailable(activity);
    registry.add(activity);
    unitOfWork.defer((edit) => edit(activity, {}));
    liveness.watch(activity);
    return activity;
  }

  /** Non-null if the activity has halted or a token budget is exhausted. */
  getRejectionError(activity: ActivityState): HeadgateError | null {
    const { subjects } = this.#dependencies;
    return activity.haltedBy?.createEndedError() ?? subjects.getBudgetError(activity);
  }

  /** Links `call` to `activity` with no check. */
  attach(activity: ActivityState, call: StoppableCall, isHeartbeat = true): ActivityLink {
    return new ActivityLink(this.#dependencies, this, activity, call, isHeartbeat);
  }

  /** Adds the call to `activity`, and its tokens to the budgets of its ancestors and subjects. */
  countCall(
    activity: ActivityState,
    record: CallRecord,
    joinedAt: number,
    isSideCall = false,
    blockingProviderId: string | null = null,
  ): void {
    const { unitOfWork, clock, subjects, lifecycle } = this.#dependencies;
    const { row } = activity;
    // A call that leaves the queue during a rate limit's cooldown has also ended on that limit.
    const rateLimitedBy =
      record.outcome === "rate_limited" ? record.providerId : blockingProviderId;
    const outcome = rateLimitedBy === null ? record.outcome : "rate_limited";
    const isRateLimitFailure = row.reason === "rate_limit" && row.rateLimitedBy !== null;
    const tokenCount = record.inputTokens + record.outputTokens;
    const subjectsWithinBudget = activity.subjects.filter(({ row }) => !subjects.isOverBudget(row));
    unitOfWork.defer((edit, now) => {
      edit(activity, {
        calls: row.calls + 1,
        lastCallOutcome: isSideCall ? row.lastCallOutcome : outcome,
        providerId:
          row.modelName === null && !isRateLimitFailure ? record.providerId : row.providerId,
        modelName: row.modelName ?? record.model,
        inputTokens: (row.inputTokens ?? 0) + record.inputTokens,
        cachedInputTokens: (row.cachedInputTokens ?? 0) + record.cachedInputTokens,
        outputTokens: (row.outputTokens ?? 0) + record.outputTokens,
      });
      for (const member of activity.ancestorChain) {
        const { rateLimitedAt } = member;
        // A successful call clears a rate-limit error only if it began afterwards, as a retry does.
        const isRetry = joinedAt > (rateLimitedAt.get(row.id) ?? joinedAt);
        if (rateLimitedBy !== null) rateLimitedAt.set(row.id, clock.monotonicNow());
        else if (record.outcome === "ok" && isRetry) rateLimitedAt.delete(row.id);
        const spentTokens = member.row.spentTokens + tokenCount;
        edit(member, { spentTokens, metRateLimit: rateLimitedAt.size > 0 });
        if (rateLimitedBy !== null) edit(member, { rateLimitedBy });
      }
      for (const subject of activity.subjects) {
        edit(subject, { spentTokens: subject.row.spentTokens + tokenCount, usedAt: now });
      }
    });
    for (const subject of subjectsWithinBudget) {
      if (subjects.isOverBudget(subject.row)) lifecycle.reportBlock(subject, "budget");
    }
  }
}
