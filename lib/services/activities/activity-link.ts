import type { Priority } from "#contract/admission.ts";
import type { CallRecord } from "#contract/call-record.ts";
import type { HeadgateError } from "#core/errors.ts";
import type { ActivityLabels } from "#gateway/call-control.ts";
import type { CallJob } from "#limiter/admission/admission.ts";
import { ActivityConstraint } from "#limiter/constraints/activity-constraint.ts";
import type { ActivityState, StoppableCall } from "./activity-state.ts";
import type { SlotManager } from "./slots.ts";
import type { ActivityTracker, TrackerDependencies } from "./tracker.ts";

function getConstraint(activity: ActivityState, slots: SlotManager): ActivityConstraint {
  activity.constraint ??= new ActivityConstraint(
    () =>
      `activity ${activity.row.id}, which is queued on these limits: ${slots.describeBlockers(activity)}`,
  );
  return activity.constraint;
}

/**
 * The activity that a call belongs to, for as long as the call lasts. All calls of a tree are
 * ordered by the age and tokens of its root, so that it finishes together.
 */
export class ActivityLink implements ActivityLabels, CallJob {
  readonly id: string;
  readonly project: string | null;
  readonly agentType: string | null;
  readonly subject: string | null;
  readonly priority: Priority;
  readonly startedAt: number;
  readonly sequenceNumber: number;
  readonly constraints: readonly ActivityConstraint[];
  readonly #dependencies: TrackerDependencies;
  readonly #tracker: ActivityTracker;
  readonly #activity: ActivityState;
  readonly #call: StoppableCall;
  readonly #isHeartbeat: boolean;
  readonly #joinedAt: number;
  readonly #keptAlive: readonly ActivityState[];

  constructor(
    dependencies: TrackerDependencies,
    tracker: ActivityTracker,
    activity: ActivityState,
    call: StoppableCall,
    isHeartbeat: boolean,
  ) {
    const { root, row, ancestorChain } = activity;
    this.id = row.id;
    this.project = row.project;
    this.agentType = row.agentType;
    this.subject = row.subject;
    this.priority = row.priority;
    this.startedAt = root.monotonic.startedAt ?? root.monotonic.createdAt;
    this.sequenceNumber = root.sequenceNumber;
    this.constraints = ancestorChain
      .filter(({ isQueued }) => isQueued)
      .map((member) => getConstraint(member, dependencies.slots));
    this.#dependencies = dependencies;
    this.#tracker = tracker;
    this.#activity = activity;
    this.#call = call;
    this.#isHeartbeat = isHeartbeat;
    this.#joinedAt = dependencies.clock.monotonicNow();
    // A detected sub-agent has no way to keep its parent alive, so its calls do.
    const explicitIndex = ancestorChain.findIndex(({ row }) => row.origin !== "detected");
    this.#keptAlive =
      explicitIndex === -1 ? ancestorChain : ancestorChain.slice(0, explicitIndex + 1);
    for (const member of this.#keptAlive) {
      tracker.recordUse(member);
      member.calls.add(call);
    }
  }

  get spentTokens(): number {
    return this.#activity.root.row.spentTokens;
  }

  getRejectionError(): HeadgateError | null {
    return this.#tracker.getRejectionError(this.#activity);
  }

  /**
   * Once for each call that joined, just before its record is written. A side call adds only its
   * tokens: it is no heartbeat, and its outcome does not decide the activity's.
   */
  leave(record: CallRecord, isSideCall = false): void {
    const joinedAt = this.#joinedAt;
    this.detach();
    for (const member of this.#isHeartbeat && !isSideCall ? this.#keptAlive : []) {
      this.#dependencies.liveness.recordCallEnd(member, joinedAt, record.outcome === "cancelled");
    }
    const providerId = this.#call.getRateLimitingProvider();
    this.#tracker.countCall(this.#activity, record, joinedAt, isSideCall, providerId);
  }

  /** Replaces `leave` for a call that moves to another activity, or is abandoned. */
  detach(): void {
    for (const member of this.#keptAlive) member.calls.delete(this.#call);
  }
}
