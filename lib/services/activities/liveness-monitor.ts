import { isImplicitOrigin } from "#contract/activities.ts";
import type { Clock, Timer } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import { MINUTE_MS } from "#core/time.ts";
import type { ActivityState } from "./activity-state.ts";
import type { SlotManager } from "./slots.ts";
import { inferTermination, type Termination } from "./termination.ts";

const MISSED_INTERVAL_COUNT = 3;
const OBSERVED_IDLE_TIMEOUT_MS = 15 * MINUTE_MS;
const CHILD_STALL_TIMEOUT_MS = 30 * MINUTE_MS;
const MIN_CHECK_INTERVAL_MS = 50;
const CLOSED_LEASE_TIMEOUT_MS = 10_000;
const CLOSED_LEASE_CHECK_INTERVAL_MS = 1000;

interface ClosedLease {
  readonly closedAt: number;
  /** `CLOSED_LEASE_TIMEOUT_MS` counts from here. */
  idleSince: number;
}

interface LivenessState {
  /** The heartbeat timeout counts from here, which is in the future during `initialWaitMs`. */
  idleSince: number;
  /** Open requests for a queued activity. */
  openPollCount: number;
  /** The start of a queued child's wait with no sibling running. */
  stalledSince: number;
  /** Unless `null`, it replaces the heartbeat timeout. */
  lease: "open" | ClosedLease | null;
  timer: Timer | null;
}

function getPollIntervalMs({ row }: ActivityState): number {
  return row.pollIntervalMs ?? OBSERVED_IDLE_TIMEOUT_MS / MISSED_INTERVAL_COUNT;
}

function getClosedLease(liveness: LivenessState | undefined): ClosedLease | null {
  return !liveness || liveness.lease === "open" ? null : liveness.lease;
}

function getCheckIntervalMs(activity: ActivityState): number {
  return Math.max(getPollIntervalMs(activity), MIN_CHECK_INTERVAL_MS);
}

/**
 * One timer for each unfinished activity. A heartbeat only records the time, and the timer checks
 * about once an interval. While a timer is late, Headgate cannot receive heartbeats, so that delay
 * does not count toward the heartbeat timeout.
 */
export class LivenessMonitor {
  readonly timeouts = new Emitter<[ActivityState, Termination]>();
  readonly #livenessStates = new Map<ActivityState, LivenessState>();
  /** By parent. */
  readonly #childLastRanAt = new WeakMap<ActivityState, number>();
  readonly #clock: Clock;
  readonly #slots: SlotManager;
  /** No heartbeat timeout counts the time before this. */
  readonly #reachableAt: number;
  #isClosed = false;

  constructor(clock: Clock, slots: SlotManager, startupGraceMs: number) {
    this.#reachableAt = clock.monotonicNow() + startupGraceMs;
    this.#clock = clock;
    this.#slots = slots;
  }

  /** Restarts the timeouts for the current status of `activity`. */
  watch(activity: ActivityState): void {
    if (this.#isClosed) return;
    const now = this.#clock.monotonicNow();
    const { startedAt } = activity.monotonic;
    const { initialWaitMs } = activity.row;
    const idleSince = Math.max(now, startedAt === null ? now : startedAt + (initialWaitMs ?? 0));
    const lease = this.#livenessStates.get(activity)?.lease ?? null;
    const liveness = { idleSince, openPollCount: 0, stalledSince: now, lease, timer: null };
    this.#livenessStates.get(activity)?.timer?.cancel();
    this.#livenessStates.set(activity, liveness);
    this.#scheduleCheck(activity, liveness);
  }

  unwatch(activity: ActivityState): void {
    this.#livenessStates.get(activity)?.timer?.cancel();
    this.#livenessStates.delete(activity);
    if (activity.parent && activity.row.startedAt !== null) {
      this.#childLastRanAt.set(activity.parent, this.#clock.monotonicNow());
    }
  }

  recordHeartbeat(activity: ActivityState): void {
    const liveness = this.#livenessStates.get(activity);
    if (!liveness) return;
    liveness.idleSince = Math.max(liveness.idleSince, this.#clock.monotonicNow());
    if (liveness.lease !== "open") liveness.lease = null;
  }

  /**
   * The calls of a killed process also end after its lease has closed. Such a call, which joined
   * earlier or was cancelled, only restarts the timeout of the closed lease.
   */
  recordCallEnd(activity: ActivityState, joinedAt: number, isCancelled: boolean): void {
    const lease = getClosedLease(this.#livenessStates.get(activity));
    if (lease && (isCancelled || joinedAt <= lease.closedAt)) {
      lease.idleSince = this.#clock.monotonicNow();
    } else this.recordHeartbeat(activity);
  }

  recordLeaseOpened(activity: ActivityState): void {
    const liveness = this.#livenessStates.get(activity);
    if (liveness) liveness.lease = "open";
  }

  /** For the last open lease. If the server closed it, the heartbeat timeout restarts. */
  recordLeaseClosed(activity: ActivityState, isClosedByClient: boolean): void {
    const liveness = this.#livenessStates.get(activity);
    if (!liveness) return;
    const now = this.#clock.monotonicNow();
    liveness.idleSince = Math.max(liveness.idleSince, now);
    liveness.lease = isClosedByClient ? { closedAt: now, idleSince: now } : null;
    liveness.timer?.cancel();
    this.#scheduleCheck(activity, liveness);
  }

  /** Keeps a queued activity alive until `poll` settles. */
  async keepAliveDuring(activity: ActivityState, poll: () => Promise<void>): Promise<void> {
    const liveness = activity.isQueued ? this.#livenessStates.get(activity) : undefined;
    if (!liveness) return poll();
    liveness.openPollCount++;
    try {
      await poll();
    } finally {
      liveness.openPollCount--;
      liveness.idleSince = this.#clock.monotonicNow();
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const activity of this.#livenessStates.keys()) this.unwatch(activity);
  }

  #getHeartbeatDeadline(activity: ActivityState, liveness: LivenessState): number {
    if (activity.calls.size > 0 || liveness.lease === "open") return Number.POSITIVE_INFINITY;
    if (liveness.lease) return liveness.lease.idleSince + CLOSED_LEASE_TIMEOUT_MS;
    if (liveness.openPollCount > 0) return Number.POSITIVE_INFINITY;
    return (
      Math.max(liveness.idleSince, this.#reachableAt) +
      MISSED_INTERVAL_COUNT * getPollIntervalMs(activity)
    );
  }

  #getRunDeadline({ monotonic: { startedAt }, row: { timeoutMs } }: ActivityState): number {
    return (startedAt ?? Number.POSITIVE_INFINITY) + (timeoutMs ?? Number.POSITIVE_INFINITY);
  }

  #getStallDeadline({ parent, row }: ActivityState, liveness: LivenessState): number {
    if (!parent || row.status !== "queued") return Number.POSITIVE_INFINITY;
    const now = this.#clock.monotonicNow();
    const deadline =
      Math.max(liveness.stalledSince, this.#childLastRanAt.get(parent) ?? 0) +
      CHILD_STALL_TIMEOUT_MS;
    if (deadline > now || ![...parent.children].some(({ row }) => row.status === "running"))
      return deadline;
    this.#childLastRanAt.set(parent, now);
    return now + CHILD_STALL_TIMEOUT_MS;
  }

  #scheduleCheck(activity: ActivityState, liveness: LivenessState): void {
    const now = this.#clock.monotonicNow();
    const nextCheckAt = getClosedLease(liveness)
      ? now + CLOSED_LEASE_CHECK_INTERVAL_MS
      : Math.max(now, liveness.idleSince) + getCheckIntervalMs(activity);
    const deadlines = [
      this.#getHeartbeatDeadline(activity, liveness),
      this.#getRunDeadline(activity),
      this.#getStallDeadline(activity, liveness),
    ];
    const dueAt = Math.max(now, Math.min(nextCheckAt, ...deadlines));
    liveness.timer = this.#clock.setTimer(dueAt - now, () =>
      this.#checkTimeouts(activity, liveness, dueAt),
    );
  }

  #checkTimeouts(activity: ActivityState, liveness: LivenessState, dueAt: number): void {
    const now = this.#clock.monotonicNow();
    const lateMs = Math.max(now - dueAt, 0);
    // After a delay of a whole interval, the heartbeat timeout restarts.
    const creditMs = lateMs > getCheckIntervalMs(activity) ? Number.POSITIVE_INFINITY : lateMs;
    if (liveness.idleSince < now) liveness.idleSince = Math.min(liveness.idleSince + creditMs, now);
    liveness.stalledSince = Math.min(liveness.stalledSince + lateMs, now);
    const lease = getClosedLease(liveness);
    if (lease) lease.idleSince = Math.min(lease.idleSince + lateMs, now);
    const termination = this.#findTimeout(activity, liveness, now);
    if (termination) this.timeouts.emit([activity, termination]);
    else this.#scheduleCheck(activity, liveness);
  }

  #findTimeout(activity: ActivityState, liveness: LivenessState, now: number): Termination | null {
    const { origin, status, timeoutMs } = activity.row;
    if (now >= this.#getRunDeadline(activity)) {
      return { status: "timed_out", error: `Still running after ${timeoutMs} ms` };
    }
    if (now >= this.#getStallDeadline(activity, liveness)) {
      const error = `Deadlock: no sibling ran for ${CHILD_STALL_TIMEOUT_MS / MINUTE_MS} minutes, and every holder of the slots that it needs has a queued descendant`;
      if (this.#slots.isDeadlocked(activity)) return { status: "failed", reason: "stalled", error };
      liveness.stalledSince = now;
    }
    if (now < this.#getHeartbeatDeadline(activity, liveness)) return null;
    if (liveness.lease) {
      const error = `The client closed its lease, and no lease, heartbeat or call followed for ${CLOSED_LEASE_TIMEOUT_MS} ms`;
      return { status: "lost", error };
    }
    const elapsedMs = now - liveness.idleSince;
    if (isImplicitOrigin(origin)) return { ...inferTermination(activity), elapsedMs };
    const problem = status === "queued" ? "Queued activity was not polled" : "No heartbeat or call";
    const intervalMs = getPollIntervalMs(activity);
    const error = `${problem} for ${MISSED_INTERVAL_COUNT * intervalMs} ms (${MISSED_INTERVAL_COUNT} × pollIntervalMs=${intervalMs})`;
    return { status: "lost", error };
  }
}
