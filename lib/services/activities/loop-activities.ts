import { randomUUID } from "node:crypto";
import { isImplicitOrigin, isInferredStatus } from "#contract/activities.ts";
import { isFailure } from "#contract/call-record.ts";
import { nameSchema } from "#contract/fields.ts";
import type { ActivityRow } from "#db/schema/activities.ts";
import { createActivityRow } from "#services/history/activity-row.ts";
import { ActivityState } from "./activity-state.ts";
import { MAX_CHILDREN, MAX_DEPTH, MAX_UNSAVED } from "./bounds.ts";
import { Loop, LoopLinks } from "./loop-links.ts";
import type { ActivityTracker, TrackerDependencies } from "./tracker.ts";

/** The JSON in `ActivityRow.loopState`. */
type StoredLoop = Pick<Loop, "agentHash" | "hasTools" | "linkHashes"> &
  Partial<Pick<Loop, "expectsPrompt" | "hasCalledOutputTool">>;

function toLoopState(loop: StoredLoop): string {
  const { agentHash, hasTools, linkHashes, expectsPrompt, hasCalledOutputTool } = loop;
  return JSON.stringify({ agentHash, hasTools, linkHashes, expectsPrompt, hasCalledOutputTool });
}

/** A tool's header that is no valid name is dropped, since detection rejects no call. */
function toName(text: string | null): string | null {
  return nameSchema.safeParse(text).data ?? null;
}

export function hasFailed({ row }: ActivityState): boolean {
  return row.lastCallOutcome !== null && isFailure(row.lastCallOutcome);
}

export function acceptsChild(parent: ActivityState): boolean {
  const { haltedBy, ancestorChain, childCount } = parent;
  return !haltedBy && ancestorChain.length < MAX_DEPTH && childCount < MAX_CHILDREN;
}

/** Creates, saves and completes the activities of loops. */
export class LoopActivities {
  readonly links = new LoopLinks();
  readonly #dependencies: TrackerDependencies;
  readonly #tracker: ActivityTracker;

  constructor(dependencies: TrackerDependencies, tracker: ActivityTracker) {
    this.#dependencies = dependencies;
    this.#tracker = tracker;
  }

  /** Reads memory only, which has at least every unfinished activity. */
  get(loop: Loop | null | undefined): ActivityState | null {
    return (loop?.activityId && this.#dependencies.registry.get(loop.activityId)) || null;
  }

  async load(loop: Loop | null | undefined): Promise<void> {
    if (loop?.activityId) await this.#dependencies.registry.load(loop.activityId);
  }

  /** Lets the calls after a restart continue the activity of `row`. */
  restore(row: ActivityRow): void {
    if (row.loopState === null) return;
    const { agentHash, hasTools, linkHashes, ...flags }: StoredLoop = JSON.parse(row.loopState);
    const origin = { ...row, startedAt: row.createdAt, monotonicStartedAt: 0 };
    const loop = Object.assign(new Loop(origin, agentHash, hasTools), { activityId: row.id });
    if (row.calls > 0) this.links.add(loop, linkHashes);
    Object.assign(loop, flags);
    if (agentHash !== null) this.links.ensureAgent(agentHash).latest = loop;
  }

  /** Returns `null` if the key is revoked, or too many rows are waiting for the database. */
  create(loop: Loop, parent: ActivityState | null): ActivityState | null {
    const { unitOfWork, writeQueue, registry, liveness, isKeyActive } = this.#dependencies;
    const { origin, firstRecord, agentHash } = loop;
    if (writeQueue.dirtyRowCount >= MAX_UNSAVED || !isKeyActive(origin.keyId)) return null;
    const row = createActivityRow({
      id: randomUUID(),
      origin: "detected",
      status: "running",
      keyId: parent?.row.keyId ?? origin.keyId,
      createdAt: origin.startedAt,
      startedAt: origin.startedAt,
      project: parent?.row.project ?? origin.project,
      agentType: toName(origin.agentType),
      subject: parent?.row.subject ?? origin.subject,
      parentId: parent?.row.id ?? null,
      priority: parent?.row.priority ?? "normal",
      wasteCause: parent?.row.wasteCause ?? null,
      sessionId: parent?.row.sessionId ?? toName(origin.sessionId),
      loopState: toLoopState(loop),
    });
    const activity = new ActivityState(row, parent, null, () => origin.monotonicStartedAt);
    if (parent) parent.childCount++;
    registry.add(activity);
    unitOfWork.defer((edit) => edit(activity, {}));
    liveness.watch(activity);
    this.#tracker.recordUse(activity);
    Object.assign(loop, { activityId: row.id, firstRecord: null });
    if (agentHash !== null) this.links.ensureAgent(agentHash).latest = loop;
    if (firstRecord !== null) {
      this.#tracker.countCall(activity, firstRecord, origin.monotonicStartedAt);
      const adoption = { callId: Number(firstRecord.id), activityId: row.id };
      writeQueue.saveRows([{ table: "callAdoption", row: adoption }]);
    }
    return activity;
  }

  /** Retracts the inferred terminations of `activity` and of the ancestors that wait for it. */
  revive(activity: ActivityState): void {
    for (const member of activity.ancestorChain.toReversed()) {
      const { origin, status } = member.row;
      if (!isImplicitOrigin(origin) || !isInferredStatus(status)) continue;
      this.#dependencies.lifecycle.revive(member);
      this.#tracker.recordUse(member);
    }
  }

  /** Stores the links of `loop`, or completes its activity. */
  save(loop: Loop): void {
    const { unitOfWork, lifecycle } = this.#dependencies;
    const activity = this.get(loop);
    if (activity === null || activity.isTerminal) return;
    const isComplete = loop.hasFinalResponse && loop.runningStepCount === 0;
    const loopState = isComplete ? null : toLoopState(loop);
    if (loopState !== activity.row.loopState)
      unitOfWork.defer((edit) => edit(activity, { loopState }));
    // A retry would not be recognized, so a failed call is no evidence that the loop was abandoned.
    if (loop.linkHashes.length === 0 && !loop.expectsPrompt && hasFailed(activity))
      unitOfWork.defer((edit) => edit(activity, { lastCallOutcome: null }));
    if (isComplete) lifecycle.end(activity, { status: "completed" });
  }
}
