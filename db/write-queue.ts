import type { Logger } from "pino";
import type { CallRecord } from "#contract/call-record.ts";
import { type Clock, sleep, type Timer } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import { HeadgateError } from "#core/errors.ts";
import { Mutex } from "#core/mutex.ts";
import { type ActivityPatch, toPlainPatch } from "./activity-patch.ts";
import { GroupCommit } from "./group-commit.ts";
import type { AccountIdRow } from "./queries/account-ids.ts";
import type { AlertRow } from "./queries/alerts.ts";
import type { BackgroundResponseRow } from "./queries/background-responses.ts";
import type { CallAdoptionRow } from "./queries/call-adoptions.ts";
import type { LimiterStateRow } from "./queries/limiter-state.ts";
import type { ActivityRow, SubjectRow } from "./schema/activities.ts";
import { mayBeCommitted, type Storage } from "./storage.ts";

export const MAX_BUFFERED_RECORDS = 100_000;
const BACKLOG_RECORDS_PER_BATCH = 500;
const ROWS_PER_BATCH = 200;
/** A journal row is aggregated whole, so it must be well below the size of an aggregation batch. */
const RECORDS_PER_JOURNAL_ROW = 50;
const RETRY_INTERVAL_MS = 250;

/** An object that owns a row. The queue reads `row` when it sends a batch, so changes coalesce. */
export type RowWrite =
  | { readonly table: "activity"; readonly row: ActivityRow }
  | { readonly table: "discardedActivity"; readonly row: ActivityRow }
  | { readonly table: "callAdoption"; readonly row: CallAdoptionRow }
  | { readonly table: "subject"; readonly row: SubjectRow }
  | { readonly table: "limiterState"; readonly row: LimiterStateRow }
  | { readonly table: "backgroundResponse"; readonly row: BackgroundResponseRow }
  | { readonly table: "accountId"; readonly row: AccountIdRow }
  | { readonly table: "alert"; readonly row: AlertRow };

/** What a batch carries for one `RowWrite`. */
export type BatchWrite =
  RowWrite | { readonly table: "activityPatch"; readonly row: ActivityPatch };

export interface WriteQueueHealth {
  /** False from a failed batch until the next committed one. */
  readonly writable: boolean;
  /** Records that a failed batch left in memory. */
  readonly bufferedRecords: number;
  /** Records lost since the start because `MAX_BUFFERED_RECORDS` were buffered. */
  readonly droppedRecords: number;
}

function toJournalRows(records: readonly CallRecord[]): string[] {
  const journalRows: string[] = [];
  for (let start = 0; start < records.length; start += RECORDS_PER_JOURNAL_ROW) {
    journalRows.push(JSON.stringify(records.slice(start, start + RECORDS_PER_JOURNAL_ROW)));
  }
  return journalRows;
}

/**
 * Commits call records and changed rows in batches, one batch at a time. Whatever is queued in
 * one event-loop iteration shares a transaction, up to `ROWS_PER_BATCH`, so a crash keeps both a
 * call's record and its activity's token count, or neither. What a failed batch held stays in
 * memory, and is retried every `RETRY_INTERVAL_MS`.
 */
export class WriteQueue {
  /** The number of records and rows in each committed batch. */
  readonly commits = new Emitter<number>();
  readonly #storage: Storage;
  readonly #clock: Clock;
  readonly #log: Logger;
  #newRecords: CallRecord[] = [];
  readonly #backlog: CallRecord[] = [];
  /** Each changed row, with the rows that must be committed together with it. */
  readonly #dirtyRows = new Map<RowWrite, readonly RowWrite[]>();
  readonly #rowsInFlight = new Set<RowWrite>();
  /** The row that was last committed for each write. */
  readonly #storedRows = new WeakMap<RowWrite, RowWrite["row"]>();
  /** The records and writes of batches that failed, and yet may be stored. */
  readonly #uncertain = new WeakSet<CallRecord | RowWrite>();
  readonly #groupCommit = new GroupCommit();
  readonly #batchMutex = new Mutex();
  /** Resolves with whether the batch of `#newRecords` is committed. */
  #nextAttempt = Promise.withResolvers<boolean>();
  /** Settles the appends and flushes of the batch in flight as failed. */
  #failBatch: ((error: unknown) => void) | null = null;
  #abandonError: Error | null = null;
  #flushWaiters: PromiseWithResolvers<void>[] = [];
  #retryTimer: Timer | undefined;
  #isRunning = false;
  #isWritable = true;
  #droppedCount = 0;

  constructor(storage: Storage, clock: Clock, log: Logger) {
    this.#storage = storage;
    this.#clock = clock;
    this.#log = log;
  }

  get dirtyRowCount(): number {
    return this.#dirtyRows.size + this.#rowsInFlight.size;
  }

  getHealth(): WriteQueueHealth {
    const bufferedRecords = this.#backlog.length;
    return { writable: this.#isWritable, bufferedRecords, droppedRecords: this.#droppedCount };
  }

  isDirty(write: RowWrite): boolean {
    return this.#dirtyRows.has(write) || this.#rowsInFlight.has(write);
  }

  /**
   * Resolves with `true` once `record` is committed, or `false` once it is buffered or dropped.
   * `expectedCount` is the number of other calls in progress.
   */
  appendRecord(record: CallRecord, expectedCount = 0): Promise<boolean> {
    if (!this.#isWritable) {
      if (this.#abandonError === null) this.#bufferRecord(record);
      return Promise.resolve(false);
    }
    this.#groupCommit.update(this.#newRecords.push(record), expectedCount);
    void this.#run();
    return this.#nextAttempt.promise;
  }

  /** Queues `writes` for one transaction. */
  saveRows(writes: readonly RowWrite[]): void {
    if (this.#abandonError) return;
    for (const write of writes) this.#dirtyRows.set(write, writes);
    if (this.#isWritable) void this.#run();
  }

  /** For a new row whose `flush` failed, and that must not be retried. */
  discardRow(write: RowWrite): void {
    this.#dirtyRows.delete(write);
    if (write.table === "activity" && this.#uncertain.has(write))
      this.saveRows([{ table: "discardedActivity", row: write.row }]);
  }

  /** Resolves once everything queued is committed. Rejects with the error of a failed batch. */
  async flush(): Promise<void> {
    if (this.#abandonError) throw this.#abandonError;
    if (!this.#isRunning && this.#isWritable) return;
    const waiter = Promise.withResolvers<void>();
    this.#flushWaiters.push(waiter);
    this.#groupCommit.expedite();
    void this.#run();
    await waiter.promise;
  }

  /** As `flush`, but it never rejects, and does not try a database that has just failed. */
  async flushIfWritable(): Promise<void> {
    if (this.#isWritable) await this.flush().catch(() => {});
  }

  /** No batch is written during `task`, so each record is either committed or listed as unsaved. */
  runBetweenBatches(
    task: (listUnsavedRecords: () => CallRecord[]) => Promise<void>,
  ): Promise<void> {
    return this.#batchMutex.runExclusive(() => task(() => this.#backlog.concat(this.#newRecords)));
  }

  /** Retries for `timeoutMs`, and then rejects if anything is still unsaved. */
  async close(timeoutMs: number): Promise<void> {
    const deadline = this.#clock.monotonicNow() + timeoutMs;
    for (;;) {
      const error = await this.flush().catch((error: Error) => error);
      this.#retryTimer?.cancel();
      if (!error || this.#isEmpty()) return;
      if (this.#clock.monotonicNow() >= deadline) {
        const lost = `${this.#backlog.length} call records and ${this.dirtyRowCount} changed rows`;
        throw new Error(`${lost} were lost at shutdown: ${error.message}`);
      }
      await sleep(RETRY_INTERVAL_MS, this.#clock);
    }
  }

  /** Drops everything unsaved, and never writes again. A batch in flight may still be committed. */
  abandon(): void {
    this.#abandonError = new HeadgateError(
      "storage_unavailable",
      "This replica is no longer the leader, so the change was not saved.",
    );
    this.#isWritable = false;
    this.#retryTimer?.cancel();
    this.#newRecords = [];
    this.#backlog.length = 0;
    this.#dirtyRows.clear();
    this.#failBatch?.(this.#abandonError);
    this.#failQueued(this.#abandonError);
  }

  #failQueued(error: unknown): void {
    for (const waiter of this.#flushWaiters.splice(0)) waiter.reject(error);
    this.#nextAttempt.resolve(false);
    this.#nextAttempt = Promise.withResolvers();
  }

  #isEmpty(): boolean {
    return this.#newRecords.length + this.#backlog.length + this.#dirtyRows.size === 0;
  }

  async #run(): Promise<void> {
    if (this.#isRunning) return;
    this.#isRunning = true;
    do {
      await this.#groupCommit.waitForBatch();
      await this.#batchMutex.runExclusive(() => this.#commitBatch());
    } while (this.#flushWaiters.length > 0 || (this.#isWritable && !this.#isEmpty()));
    this.#isRunning = false;
  }

  #takeRows(): RowWrite[] {
    for (const group of this.#dirtyRows.values()) {
      if (this.#rowsInFlight.size >= ROWS_PER_BATCH) break;
      for (const write of group) if (this.#dirtyRows.delete(write)) this.#rowsInFlight.add(write);
    }
    return [...this.#rowsInFlight];
  }

  async #commitBatch(): Promise<void> {
    if (this.#abandonError) return;
    const [newRecords, attempt] = [this.#newRecords, this.#nextAttempt];
    [this.#newRecords, this.#nextAttempt] = [[], Promise.withResolvers()];
    const retriedRecords = this.#backlog.slice(0, BACKLOG_RECORDS_PER_BATCH);
    const records = newRecords.concat(retriedRecords);
    const writes = this.#takeRows();
    const isLastBatch =
      this.#dirtyRows.size === 0 && retriedRecords.length === this.#backlog.length;
    const waiters = isLastBatch ? this.#flushWaiters.splice(0) : [];
    this.#failBatch = (error): void => {
      for (const waiter of waiters) waiter.reject(error);
      attempt.resolve(false);
    };
    try {
      if (records.length + writes.length > 0) {
        // Read with the records, so that no row counts a call whose record is in the next batch.
        const rows = writes.map((write) => [write, write.row] as const);
        const changes = rows.map(([write, row]) => this.#toBatchWrite(write, row));
        const isUncertain = records.some((record) => this.#uncertain.has(record));
        const unsavedRecords = isUncertain ? await this.#omitStored(records) : records;
        if (this.#abandonError) return;
        await this.#storage.write.writeBatch(toJournalRows(unsavedRecords), changes);
        if (this.#abandonError) return;
        for (const [write, row] of rows) this.#storedRows.set(write, row);
        this.commits.emit(records.length + writes.length);
      }
      this.#backlog.splice(0, retriedRecords.length);
      if (!this.#isWritable) this.#log.info("The database is writable again");
      this.#isWritable = true;
      for (const waiter of waiters) waiter.resolve();
      attempt.resolve(true);
    } catch (error) {
      if (this.#abandonError) return;
      if (mayBeCommitted(error)) {
        for (const item of [...records, ...writes]) this.#uncertain.add(item);
        for (const write of writes) this.#storedRows.delete(write);
      }
      this.#scheduleRetry(error, [...newRecords, ...this.#newRecords.splice(0)], writes);
      this.#failBatch(error);
      this.#failQueued(error);
    } finally {
      this.#rowsInFlight.clear();
    }
  }

  async #omitStored(records: CallRecord[]): Promise<CallRecord[]> {
    const storedIds = new Set(
      await this.#storage.lookup.selectStoredCallIds(records.map(({ id }) => id)),
    );
    return records.filter(({ id }) => !storedIds.has(id));
  }

  /** Every call changes its activity, and a patch costs far less than reading and sending the row. */
  #toBatchWrite(write: RowWrite, row: RowWrite["row"]): BatchWrite {
    const stored = write.table === "activity" && this.#storedRows.get(write);
    const patch = stored && toPlainPatch(stored as ActivityRow, row as ActivityRow);
    return patch
      ? { table: "activityPatch", row: patch }
      : ({ table: write.table, row } as RowWrite);
  }

  #scheduleRetry(error: unknown, records: CallRecord[], writes: RowWrite[]): void {
    if (this.#isWritable) {
      this.#log.error({ err: error }, "The database cannot be written; changes are buffered");
    }
    this.#isWritable = false;
    for (const record of records) this.#bufferRecord(record);
    this.saveRows(writes);
    this.#retryTimer?.cancel();
    this.#retryTimer = this.#clock.setTimer(RETRY_INTERVAL_MS, () => void this.#run());
  }

  #bufferRecord(record: CallRecord): void {
    if (this.#backlog.length < MAX_BUFFERED_RECORDS) this.#backlog.push(record);
    else this.#droppedCount++;
  }
}
