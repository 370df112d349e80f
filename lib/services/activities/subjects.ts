import type { ActivityStatus, Subject, SubjectName, SubjectQuery } from "#contract/activities.ts";
import type { ConfigurationSource } from "#contract/config-snapshot.ts";
import type { Page } from "#contract/fields.ts";
import {
  type Clock,
  createMonotonicConverter,
  MIN_CLOCK_STEP_MS,
  type ToMonotonic,
} from "#core/clock.ts";
import { HeadgateError } from "#core/errors.ts";
import { DAY_MS, MINUTE_MS, toIsoTime } from "#core/time.ts";
import type { ActivityRow, SubjectRow } from "#db/schema/activities.ts";
import type { Storage } from "#db/storage.ts";
import { type ActivityState, SubjectState } from "./activity-state.ts";
import type { RowEditor } from "./unit-of-work.ts";

const INITIAL_BLOCK_MS = 15 * MINUTE_MS;
const MAX_BLOCK_MS = 30 * DAY_MS;
const FAILURE_STATUSES: readonly ActivityStatus[] = ["failed", "timed_out", "lost", "abandoned"];
const RESET_FAILURE_STATE = { failures: 0, timesBlocked: 0, blockedUntil: null };
const UNUSED_FIELDS = { spentTokens: 0, lastFailedAt: null, lastError: null, usedAt: 0 };

/** `subjectMaxFailures` or `subjectMaxTokens` was reached. */
export type BlockCause = "failures" | "budget";

function getBlockKey({ project, agentType, subject, blockedUntil }: SubjectRow): string {
  return JSON.stringify([project, agentType, subject, blockedUntil]);
}

/** Each subject's failures and spent tokens, and whether it may run again. */
export class SubjectRegistry {
  readonly #states = new Map<string, SubjectState>();
  readonly #storage: Storage;
  readonly #configuration: ConfigurationSource;
  readonly #clock: Clock;
  readonly #toMonotonic: ToMonotonic;
  /**
   * Blocks that began in this process. A clock step can invalidate the stored `blockedUntil`, but
   * not `deadline`, which is a `monotonicNow` reading.
   */
  readonly #blocks = new Map<string, { blockedUntil: number; deadline: number }>();

  constructor(storage: Storage, configuration: ConfigurationSource, clock: Clock) {
    this.#storage = storage;
    this.#configuration = configuration;
    this.#clock = clock;
    this.#toMonotonic = createMonotonicConverter(clock);
  }

  async load({ project, agentType, subject }: SubjectName): Promise<SubjectState> {
    const key = { project: project ?? "", agentType: agentType ?? "", subject };
    const name = JSON.stringify(key);
    const stored = this.#states.has(name) ? null : await this.#storage.lookup.selectSubject(key);
    const row = stored ?? { ...key, ...RESET_FAILURE_STATE, ...UNUSED_FIELDS };
    const state = this.#states.getOrInsertComputed(name, () => new SubjectState("subject", row));
    return Object.assign(state, { isRecentlyUsed: true });
  }

  /** Loads the subject of `row`, unless it has none, shares that of `parent`, or was detected. */
  async loadOwn(row: ActivityRow, parent: ActivityState | null): Promise<SubjectState | null> {
    const { subject } = row;
    if (row.origin === "detected" || subject === null || subject === parent?.row.subject)
      return null;
    return this.load({ ...row, subject });
  }

  /** Evicts the subjects that have been unused since before the previous sweep. */
  sweep(isInUse: (state: SubjectState) => boolean): void {
    for (const [name, state] of this.#states) {
      if (!state.isRecentlyUsed && !isInUse(state)) this.#states.delete(name);
      state.isRecentlyUsed = isInUse(state);
    }
    const now = this.#clock.monotonicNow();
    for (const [key, { blockedUntil, deadline }] of this.#blocks) {
      if (Math.max(deadline, this.#toMonotonic(blockedUntil)) <= now) this.#blocks.delete(key);
    }
  }

  /** Lists the stored rows, so flush the write queue first. */
  async list({ state, ...query }: SubjectQuery): Promise<Page<Subject>> {
    const now = this.#clock.monotonicNow();
    // Every block in force has a stored `blockedUntil` greater than this.
    let blockedAfter = now - this.#toMonotonic(0);
    for (const { blockedUntil, deadline } of this.#blocks.values()) {
      if (deadline > now) blockedAfter = Math.min(blockedAfter, blockedUntil - 1);
    }
    const includeFailing = state === "failing";
    const maxTokens = this.#configuration.current.settings.subjectMaxTokens;
    const search = { ...query, includeFailing, blockedAfter, maxTokens };
    const { items, nextCursor } = await this.#storage.read.selectSubjectPage(search);
    const isListed = (row: SubjectRow): boolean => includeFailing || !!this.getBlockCause(row);
    return { items: items.filter(isListed).map((row) => this.toView(row)), nextCursor };
  }

  getBlockCause(row: SubjectRow): BlockCause | null {
    if (this.#getRemainingBlockMs(row) > 0) return "failures";
    return this.isOverBudget(row) ? "budget" : null;
  }

  /**
   * Throws if `activity`, which is new or terminal, would begin work on a subject that is blocked
   * or over budget. Work under an unfinished ancestor predates a block, so only budgets apply to it.
   */
  assertAvailable(activity: ActivityState): void {
    for (const member of activity.ancestorChain) {
      if (member !== activity && !member.isTerminal) break;
      const row = member.subject?.row;
      const retryAfterMs = row ? this.#getRemainingBlockMs(row) : 0;
      if (!row || retryAfterMs === 0) continue;
      const message = `Subject ${row.subject} failed ${row.failures} times in a row and is blocked until ${this.toView(row).blockedUntil}`;
      throw new HeadgateError("subject_blocked", message, { retryAfterMs });
    }
    const error = this.#getSubjectBudgetError(activity);
    if (error) throw error;
  }

  /** Checks `maxTokens` of `activity` and its ancestors, and `subjectMaxTokens`. */
  getBudgetError(activity: ActivityState): HeadgateError | null {
    for (const { row } of activity.ancestorChain) {
      if (row.maxTokens === null || row.spentTokens < row.maxTokens) continue;
      const message = `Activity ${row.id} has spent ${row.spentTokens} tokens; its maxTokens is ${row.maxTokens}`;
      return new HeadgateError("budget_exceeded", message);
    }
    return this.#getSubjectBudgetError(activity);
  }

  /**
   * Counts a parentless activity's termination, and returns whether that blocks its subject. After
   * a `previousStatus` of `abandoned`, its failure has been counted already.
   */
  countTermination(
    { subject, row: activity }: ActivityState,
    previousStatus: ActivityStatus,
    edit: RowEditor,
    now: number,
  ): boolean {
    if (!subject || activity.parentId !== null) return false;
    const { failures, timesBlocked } = subject.row;
    const { status, error, reason, lastCallOutcome } = activity;
    const isBlocked = this.#getRemainingBlockMs(subject.row) > 0;
    // An observed activity never reports success, so its last call is the evidence.
    const isInferredSuccess = status === "unreported" && lastCallOutcome === "ok" && !isBlocked;
    if ((status === "completed" || isInferredSuccess) && failures > 0) {
      edit(subject, { ...RESET_FAILURE_STATE, usedAt: now });
    }
    if (previousStatus === "abandoned" || !FAILURE_STATUSES.includes(status)) return false;
    const lastError = error ?? reason ?? status;
    edit(subject, { failures: failures + 1, lastFailedAt: now, lastError, usedAt: now });
    const maxFailures = this.#configuration.current.settings.subjectMaxFailures;
    if (maxFailures === null || failures + 1 < maxFailures || isBlocked) return false;
    const blockMs = Math.min(INITIAL_BLOCK_MS * 2 ** timesBlocked, MAX_BLOCK_MS);
    edit(subject, { timesBlocked: timesBlocked + 1, blockedUntil: now + blockMs });
    const deadline = this.#clock.monotonicNow() + blockMs;
    this.#blocks.set(getBlockKey(subject.row), { blockedUntil: now + blockMs, deadline });
    return true;
  }

  /** Removes a block, and resets the failure count and the spent tokens. */
  clear(subject: SubjectState, edit: RowEditor, now: number): void {
    edit(subject, { ...RESET_FAILURE_STATE, spentTokens: 0, usedAt: now });
  }

  isOverBudget(row: SubjectRow): boolean {
    const maxTokens = this.#configuration.current.settings.subjectMaxTokens;
    return maxTokens !== null && row.spentTokens >= maxTokens;
  }

  toView(row: SubjectRow): Subject {
    return {
      project: row.project || null,
      agentType: row.agentType || null,
      subject: row.subject,
      failures: row.failures,
      timesBlocked: row.timesBlocked,
      blockedUntil: toIsoTime(this.#getBlockedUntil(row)),
      spentTokens: row.spentTokens,
      overBudget: this.isOverBudget(row),
      lastFailedAt: toIsoTime(row.lastFailedAt),
      lastError: row.lastError,
    };
  }

  #getSubjectBudgetError({ subjects }: ActivityState): HeadgateError | null {
    const row = subjects.find(({ row }) => this.isOverBudget(row))?.row;
    if (!row) return null;
    const message = `Subject ${row.subject} has spent ${row.spentTokens} tokens, which reaches subjectMaxTokens`;
    return new HeadgateError("budget_exceeded", message);
  }

  /** On the current wall clock. `null` when no block is in force. */
  #getBlockedUntil(row: SubjectRow): number | null {
    const remainingMs = this.#getRemainingBlockMs(row);
    if (row.blockedUntil === null || remainingMs === 0) return null;
    const projected = this.#clock.now() + remainingMs;
    const hasClockStepped = Math.abs(projected - row.blockedUntil) >= MIN_CLOCK_STEP_MS;
    return hasClockStepped ? projected : row.blockedUntil;
  }

  #getRemainingBlockMs(row: SubjectRow): number {
    if (row.blockedUntil === null) return 0;
    const deadline =
      this.#blocks.get(getBlockKey(row))?.deadline ?? this.#toMonotonic(row.blockedUntil);
    return Math.max(deadline - this.#clock.monotonicNow(), 0);
  }
}
