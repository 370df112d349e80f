import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import {
  type Activity,
  type ActivityDetail,
  type ActivityQuery,
  type FinishActivity,
  isImplicitOrigin,
  isInferredStatus,
  isUnsuccessfulStatus,
  type LiveActivities,
  type StartActivity,
  type Subject,
  type SubjectName,
  type SubjectQuery,
  type WatchQuery,
} from "#contract/activities.ts";
import type { ConfigurationSource } from "#contract/config-snapshot.ts";
import type { Page } from "#contract/fields.ts";
import type { KeyPolicy } from "#contract/keys.ts";
import type { Principal } from "#contract/principal.ts";
import type { Clock } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import type { Storage } from "#db/storage.ts";
import type { WriteQueue } from "#db/write-queue.ts";
import type { ActivityState, MonotonicTimes } from "./activity-state.ts";
import { MAX_REPORTED_BUDGET_BLOCKS, MAX_RESTORED_ABANDONED } from "./bounds.ts";
import { DedupKeys } from "./dedup.ts";
import { type LeaseEvent, LeaseRegistry } from "./leases.ts";
import { ActivityLifecycle } from "./lifecycle.ts";
import { LivenessMonitor } from "./liveness-monitor.ts";
import { LongPollRegistry } from "./long-polls.ts";
import { LoopActivities } from "./loop-activities.ts";
import { LoopCall, type LoopCallOptions } from "./loop-call.ts";
import { ActivityRegistry } from "./registry.ts";
import { SlotManager } from "./slots.ts";
import { startActivity } from "./start.ts";
import { type BlockCause, SubjectRegistry } from "./subjects.ts";
import { ActivityTracker } from "./tracker.ts";
import { UnitOfWork } from "./unit-of-work.ts";
import { ActivityViews, toLiveView } from "./views.ts";
import { WasteCausePropagator } from "./waste-cause-propagator.ts";

const SWEEP_INTERVAL_MS = 10_000;

export interface ActivityServiceOptions {
  readonly storage: Storage;
  readonly writeQueue: WriteQueue;
  readonly configuration: ConfigurationSource;
  readonly clock: Clock;
  readonly log: Logger;
  readonly isKeyActive: (keyId: string) => boolean;
  readonly getKeyPolicy: (keyId: string) => KeyPolicy | null;
  /** How long after the start heartbeats may still fail to arrive, as during a change of leader. */
  readonly startupGraceMs?: number;
}

/** One attempt of a request that a replica has forwarded to the leader. */
export interface ForwardedAttempt {
  /** The time that earlier attempts took, which counts toward the request's `waitMs`. */
  readonly elapsedMs: number;
  /**
   * Lets the replica send the request again if the leader changes. Returns the `state` of the first
   * attempt, with which the handler must be idempotent.
   */
  allowRetry<State extends object>(state: State): State;
}

interface Caller {
  readonly principal: Principal;
  readonly signal: AbortSignal;
  readonly attempt?: ForwardedAttempt;
}

/** The operations behind the routes. */
export interface ActivityApi {
  startActivity(body: StartActivity, caller: Caller): Promise<{ view: Activity; isNew: boolean }>;
  watchActivity(id: string, query: WatchQuery, caller: Caller): Promise<ActivityDetail>;
  recordHeartbeat(id: string, waitMs: number, caller: Caller): Promise<Activity>;
  openLease(id: string, caller: Caller): Promise<AsyncIterable<LeaseEvent>>;
  finishActivity(id: string, body: FinishActivity, principal: Principal): Promise<Activity>;
  /** Returns the owner and creation time of activity `id`. Throws if `principal` cannot access it. */
  getOwner(id: string, principal: Principal): Promise<{ keyId: string; createdAt: number }>;
  listActivities(query: ActivityQuery): Promise<Page<Activity>>;
  listSubjects(query: SubjectQuery): Promise<Page<Subject>>;
  clearSubject(name: SubjectName): Promise<Subject>;
}

export interface ActivityService extends ActivityApi {
  readonly tracker: ActivityTracker;
  createLoopCall(options: LoopCallOptions): LoopCall;
  /** Only for an `id` that is in memory, as that of a running or queued call is. */
  isInSubtree(id: string, rootId: string): boolean;
  getLiveView(listsLimits?: boolean): LiveActivities;
  /** Those with the most consecutive failures come first. */
  listFailingSubjects(limit: number): Promise<Subject[]>;
  /** An observed activity is reported again when its inferred termination is corrected. */
  onEnded(listener: (activity: Activity, times: MonotonicTimes) => void): void;
  isSubjectBlocked(name: SubjectName): Promise<boolean>;
  /** Called once for each block. */
  onSubjectBlocked(listener: (subject: Subject, cause: BlockCause) => void): void;
  /** Cancels the key's running and queued activities, and so their descendants. */
  cancelForRevokedKey(keyId: string): void;
  /** Ends the open polls and leases, and stops the timers. No activity is ended. */
  close(): void;
}

export async function createActivityService(
  options: ActivityServiceOptions,
): Promise<ActivityService> {
  const { storage, writeQueue, configuration, clock, log, isKeyActive, getKeyPolicy } = options;
  const closeController = new AbortController();
  const closeSignal = closeController.signal;
  const unitOfWork = new UnitOfWork(writeQueue, clock);
  const subjects = new SubjectRegistry(storage, configuration, clock);
  const registry = new ActivityRegistry(storage, subjects, clock);
  const slots = new SlotManager(configuration, clock);
  const liveness = new LivenessMonitor(clock, slots, options.startupGraceMs ?? 0);
  const polls = new LongPollRegistry(clock);
  const dedupKeys = new DedupKeys(configuration, clock);
  const views = new ActivityViews(storage, registry, slots);
  const leases = new LeaseRegistry({ clock, liveness, views, writeQueue });
  const propagator = new WasteCausePropagator({
    unitOfWork,
    writeQueue,
    registry,
    log,
    closeSignal,
  });
  const common = { registry, subjects, slots, clock, isKeyActive };
  const lifecycle = new ActivityLifecycle({
    ...common,
    unitOfWork,
    liveness,
    propagator,
    closeSignal,
  });
  const trackerDependencies = { ...common, unitOfWork, writeQueue, liveness, lifecycle };
  const tracker = new ActivityTracker(trackerDependencies);
  const loops = new LoopActivities(trackerDependencies, tracker);
  const loopDependencies = { loops, tracker, registry, clock, log };
  const startDependencies = { ...common, lifecycle, polls, dedupKeys, configuration, getKeyPolicy };

  // A listener that throws must not fail the request for a change that has been applied.
  const logError = (err: unknown): void => log.error({ err }, "A listener to activities failed");
  const terminations = new Emitter<ActivityState>(logError);
  const blocks = new Emitter<[Subject, BlockCause]>(logError);
  lifecycle.grants.subscribe((activity) => polls.notifyChanged(activity));
  for (const changes of [lifecycle.grants, lifecycle.terminations]) {
    changes.subscribe((activity) => leases.notifyStatusChanged(activity));
  }
  lifecycle.blocks.subscribe(({ subject, cause }) =>
    blocks.emit([subjects.toView(subject.row), cause]),
  );
  lifecycle.terminations.subscribe((activity) => {
    polls.notifyChanged(activity);
    if (activity.parent) polls.notifyChanged(activity.parent);
    if (isUnsuccessfulStatus(activity.row.status)) dedupKeys.release(activity);
    terminations.emit(activity);
  });

  await dedupKeys.restore(storage);
  const storedActivities = await storage.lookup.selectUnfinishedActivities();
  const restored = await Array.fromAsync(storedActivities, (stored) => registry.adopt(stored));
  lifecycle.restore(restored);
  for (const activity of restored) tracker.recordUse(activity);
  for (const row of await storage.lookup.selectAbandonedLoops(MAX_RESTORED_ABANDONED))
    loops.restore(row);
  for (const { row, isTerminal } of restored) if (!isTerminal) loops.restore(row);

  // Lowering `subjectMaxTokens` blocks subjects although none of their calls ends.
  let maxTokens = configuration.current.settings.subjectMaxTokens ?? Number.MAX_SAFE_INTEGER;
  async function reportBudgetBlocks(min: number, max: number): Promise<void> {
    using _pin = registry.pin();
    await writeQueue.flushIfWritable();
    const rows = await storage.read.selectSubjectsBySpentTokens(
      min,
      max,
      MAX_REPORTED_BUDGET_BLOCKS,
    );
    for (const row of rows) {
      const subject = await subjects.load(row);
      if (subjects.isOverBudget(subject.row)) lifecycle.reportBlock(subject, "budget");
    }
  }
  configuration.changes.subscribe(({ settings }) => {
    const previousMaxTokens = maxTokens;
    maxTokens = settings.subjectMaxTokens ?? Number.MAX_SAFE_INTEGER;
    if (maxTokens >= previousMaxTokens) return;
    reportBudgetBlocks(maxTokens, previousMaxTokens).catch((err) =>
      log.error({ err }, "Subjects over budget could not be read"),
    );
  });

  let sweepTimer = clock.setTimer(SWEEP_INTERVAL_MS, function sweep(): void {
    registry.sweep(writeQueue);
    dedupKeys.deleteExpired();
    propagator.retryFailed();
    sweepTimer = clock.setTimer(SWEEP_INTERVAL_MS, sweep);
  });

  async function pollUntil(
    activity: ActivityState,
    { waitMs, peek }: { waitMs?: number | null; peek?: boolean },
    { signal, attempt }: Caller,
    isReady: () => boolean,
  ): Promise<void> {
    const remainingMs = Math.max((waitMs ?? 0) - (attempt?.elapsedMs ?? 0), 0);
    const poll = (): Promise<void> => polls.waitUntil(activity, remainingMs, signal, isReady);
    await (peek ? poll() : liveness.keepAliveDuring(activity, poll));
    // A grant is stored before any response reports it, if the database allows.
    await writeQueue.flushIfWritable();
  }

  const listSubjects = (query: SubjectQuery): Promise<Page<Subject>> =>
    writeQueue.flushIfWritable().then(() => subjects.list(query));

  return {
    async startActivity(body, caller) {
      const current = { id: body.id ?? randomUUID(), receivedAt: clock.now() };
      const first = caller.attempt?.allowRetry(current) ?? current;
      // An id that was generated for this attempt needs no lookup.
      const start = first === current ? body : { ...body, id: first.id };
      const { activity, isNew } = await startActivity(
        startDependencies,
        start,
        caller.principal,
        first.id,
      );
      await pollUntil(activity, body, caller, () => !activity.isQueued);
      const isFromEarlierAttempt = first !== current && activity.row.createdAt >= first.receivedAt;
      return { view: views.toView(activity.row), isNew: isNew || isFromEarlierAttempt };
    },
    async watchActivity(id, query, caller) {
      const { principal, attempt } = caller;
      const activity = await registry.loadAccessible(id, principal);
      const current = { revision: query.revision ?? activity.row.revision };
      const { revision } = attempt?.allowRetry(current) ?? current;
      // A read-only key must not keep an activity alive.
      const peek = query.peek || principal.role === "reader";
      await pollUntil(
        activity,
        { ...query, peek },
        caller,
        () => activity.row.revision !== revision,
      );
      return views.loadDetail(activity);
    },
    async recordHeartbeat(id, waitMs, caller) {
      caller.attempt?.allowRetry({});
      const activity = await registry.loadAccessible(id, caller.principal);
      liveness.recordHeartbeat(activity);
      await pollUntil(activity, { waitMs }, caller, () => false);
      if (activity.isTerminal) throw activity.createEndedError();
      return views.toView(activity.row);
    },
    openLease: async (id, { principal, signal }) =>
      leases.open(await registry.loadAccessible(id, principal), signal),
    async finishActivity(id, body, principal) {
      using _pin = registry.pin();
      const activity = await registry.loadAccessible(id, principal);
      while (activity.pendingCommit) await activity.pendingCommit;
      const { origin, status } = activity.row;
      if (!activity.isTerminal || (isImplicitOrigin(origin) && isInferredStatus(status))) {
        await lifecycle.finish(activity, body);
      }
      await writeQueue.flushIfWritable();
      return views.toView(activity.row);
    },
    async clearSubject(name) {
      using _pin = registry.pin();
      const subject = await subjects.load(name);
      await unitOfWork.commit(subject, (edit, now) => subjects.clear(subject, edit, now));
      return subjects.toView(subject.row);
    },
    listActivities: (query) => writeQueue.flushIfWritable().then(() => views.list(query)),
    listSubjects,
    listFailingSubjects: async (limit) => (await listSubjects({ state: "failing", limit })).items,
    tracker,
    createLoopCall: (options) => new LoopCall(loopDependencies, options),
    getOwner: async (id, principal) => (await registry.loadAccessible(id, principal)).row,
    isInSubtree: (id, rootId) => registry.get(id)?.isInSubtree(rootId) ?? false,
    getLiveView: (listsLimits = true) =>
      toLiveView(slots, tracker.observed.size, clock.monotonicNow(), listsLimits),
    onEnded: (listener) =>
      terminations.subscribe(({ row, monotonic }) => listener(views.toView(row), monotonic)),
    isSubjectBlocked: async (name) =>
      subjects.getBlockCause((await subjects.load(name)).row) !== null,
    onSubjectBlocked: (listener) => blocks.subscribe((block) => listener(...block)),
    cancelForRevokedKey: (keyId) => void lifecycle.cancelForRevokedKey(keyId),
    close() {
      closeController.abort();
      sweepTimer.cancel();
      liveness.close();
      polls.close();
      leases.close();
    },
  };
}
