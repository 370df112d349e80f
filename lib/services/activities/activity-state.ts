import { isHaltingStatus, isTerminalStatus } from "#contract/activities.ts";
import type { Principal } from "#contract/principal.ts";
import { HeadgateError } from "#core/errors.ts";
import type { ActivityRow, SubjectRow } from "#db/schema/activities.ts";
import type { ActivityConstraint } from "#limiter/constraints/activity-constraint.ts";
import { createSequenceNumber } from "#limiter/scheduler/permit-request.ts";
import { TrackedRow } from "./unit-of-work.ts";

export interface StoppableCall {
  /** Cancels the call, whether it is queued or running. `leave` follows. */
  stop(reason: HeadgateError): void;
  /** The provider whose rate-limit cooldown blocks the call. */
  getRateLimitingProvider(): string | null;
}

export class SubjectState extends TrackedRow<SubjectRow> {
  /** The last parentless activity that was queued for it. Its status may have changed since. */
  latestQueued: ActivityState | null = null;
}

/** The row's timestamps as `monotonicNow` readings, for durations, deadlines and ordering. */
export interface MonotonicTimes {
  readonly createdAt: number;
  startedAt: number | null;
  endedAt: number | null;
}

/** An activity in memory. The registry keeps one for each id. */
export class ActivityState extends TrackedRow<ActivityRow> {
  /** Orders the calls of activities that started in the same millisecond. */
  readonly sequenceNumber = createSequenceNumber();
  /** Includes the children that are not in memory. */
  childCount = 0;
  /** False for an imported activity whose import is unfinished or undone. */
  isPublished = true;
  /** True until its start is committed. If that commit fails, it stays true. */
  isUncommitted = false;
  /** Set while its start or finish is being written. Every other change of status waits for it. */
  pendingCommit: Promise<void> | null = null;
  /** The children in memory, which are at least the unfinished ones and their ancestors. */
  readonly children = new Set<ActivityState>();
  readonly calls = new Set<StoppableCall>();
  /** Itself, then each ancestor up to the root. */
  readonly ancestorChain: readonly ActivityState[];
  /** Every subject that its tokens count against: its own and its ancestors'. */
  readonly subjects: readonly SubjectState[];
  readonly parent: ActivityState | null;
  /** Null for a child that works on its parent's subject. */
  readonly subject: SubjectState | null;
  readonly monotonic: MonotonicTimes;
  /** Blocks calls while it is queued. The first such call creates it. */
  constraint: ActivityConstraint | null = null;
  /**
   * The source of `row.metRateLimit`: by the id of itself or a descendant, when that activity's
   * latest call ended `rate_limited`, as a `monotonicNow` reading.
   */
  readonly rateLimitedAt = new Map<string, number>();

  constructor(
    row: ActivityRow,
    parent: ActivityState | null,
    subject: SubjectState | null,
    toMonotonic: (time: number) => number,
  ) {
    super("activity", row);
    this.parent = parent;
    this.subject = subject;
    const startedAt = row.startedAt === null ? null : toMonotonic(row.startedAt);
    this.monotonic = { createdAt: toMonotonic(row.createdAt), startedAt, endedAt: null };
    // The row does not say which activity was rate limited, so only its own call can clear the flag.
    if (row.metRateLimit) this.rateLimitedAt.set(row.id, 0);
    this.ancestorChain = [this, ...(parent?.ancestorChain ?? [])];
    this.subjects = [...new Set(this.ancestorChain.flatMap((member) => member.subject ?? []))];
  }

  get root(): ActivityState {
    return this.ancestorChain.at(-1) ?? this;
  }

  get isTerminal(): boolean {
    return isTerminalStatus(this.row.status);
  }

  get isQueued(): boolean {
    return this.row.status === "queued";
  }

  /** It ended unsuccessfully, or without ever running, so no call or descendant may continue. */
  get isHalted(): boolean {
    const { status, startedAt, origin } = this.row;
    return (
      isHaltingStatus(status) || (this.isTerminal && startedAt === null) || origin === "imported"
    );
  }

  /** Itself or the ancestor whose termination forbids any more work. */
  get haltedBy(): ActivityState | undefined {
    return this.ancestorChain.find((member) => member.isHalted);
  }

  /** Itself and its descendants in memory, each after its parent. */
  getTree(): ActivityState[] {
    const tree: ActivityState[] = [this];
    for (const member of tree) tree.push(...member.children);
    return tree;
  }

  isAccessibleTo({ role, keyId, activityId }: Principal): boolean {
    if (!this.isPublished) return false;
    if (activityId === undefined) return role !== "client" || keyId === this.row.keyId;
    return this.isInSubtree(activityId);
  }

  /** Whether it is activity `rootId`, or one of its descendants. */
  isInSubtree(rootId: string): boolean {
    return this.ancestorChain.some(({ row }) => row.id === rootId);
  }

  /** An activity's key starts nothing under an activity that has ended, whatever its status. */
  assertKeyNotExpired({ activityId }: Principal): void {
    if (activityId !== undefined && this.isTerminal) throw this.createEndedError();
  }

  createEndedError(): HeadgateError {
    const { id, status, reason, startedAt } = this.row;
    const detail = reason ?? (status === "completed" && startedAt === null ? "never ran" : null);
    const suffix = detail === null ? "" : ` (${detail})`;
    return new HeadgateError("activity_ended", `Activity ${id} has ended: ${status}${suffix}`);
  }
}
