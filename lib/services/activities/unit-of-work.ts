import { isDeepStrictEqual } from "node:util";
import type { Clock } from "#core/clock.ts";
import type { RowWrite, WriteQueue } from "#db/write-queue.ts";

/** Applies `patch` to a row. All rows changed through one `RowEditor` share a transaction. */
export type RowEditor = <Row extends object>(owner: TrackedRow<Row>, patch: Partial<Row>) => void;

type RowChange<Result> = (edit: RowEditor, now: number) => Result;

/** The fields that a commit in progress sets. Only the write queue sees them. */
interface StagedPatch {
  readonly originalRow: object;
  readonly fields: object;
  isSent: boolean;
}

/** The write queue reads `row` when it sends a batch, which marks the patches as sent. */
class TrackedRowWrite {
  readonly table: RowWrite["table"];
  readonly #owner: TrackedRow;

  constructor(table: RowWrite["table"], owner: TrackedRow) {
    this.table = table;
    this.#owner = owner;
  }

  get row(): object {
    let { row } = this.#owner;
    for (const patch of this.#owner.stagedPatches) {
      patch.isSent = true;
      row = { ...row, ...patch.fields };
    }
    return row;
  }
}

/** A row in memory. Only a `UnitOfWork` replaces `row`. */
export class TrackedRow<Row extends object = object> {
  row: Row;
  /** Protects it from the next sweep. */
  isRecentlyUsed = true;
  readonly stagedPatches: StagedPatch[] = [];
  readonly write: RowWrite;

  constructor(table: RowWrite["table"], row: Row) {
    this.row = row;
    this.write = new TrackedRowWrite(table, this) as RowWrite;
  }
}

/** Changes rows in memory, and queues them for writing. */
export class UnitOfWork {
  readonly #writeQueue: WriteQueue;
  readonly #clock: Clock;
  /** Resolves each commit in progress, by the patch of its `target`. */
  readonly #resolvers = new Map<StagedPatch | undefined, () => void>();

  constructor(writeQueue: WriteQueue, clock: Clock) {
    this.#writeQueue = writeQueue;
    this.#clock = clock;
    writeQueue.commits.subscribe(() => {
      for (const [patch, resolve] of this.#resolvers) if (patch?.isSent) resolve();
    });
  }

  /** Write-behind: `change` applies at once, and is written when the database allows. */
  defer<Result>(change: RowChange<Result>): Result {
    const writes: RowWrite[] = [];
    const result = change((owner, fields) => {
      editRow(owner, fields);
      writes.push(owner.write);
    }, this.#clock.now());
    if (writes.length > 0) this.#writeQueue.saveRows(writes);
    return result;
  }

  /**
   * Write-ahead: `change` applies only once the row of `target` is stored with it, so nobody
   * observes a change that fails. It runs twice, first to stage its patches and then on the rows as
   * they are after the write, and must have no effect except through `edit`.
   */
  async commit<Result>(target: TrackedRow, change: RowChange<Result>): Promise<Result> {
    const now = this.#clock.now();
    const staged = applyChange(change, now).patches;
    for (const [owner, patch] of staged) {
      owner.row = patch.originalRow;
      owner.stagedPatches.push(patch);
    }
    this.#save(staged.keys());
    const owners = new Set(staged.keys());
    try {
      await new Promise<void>((resolve, reject) => {
        // `flush` also rejects if a later batch fails, so it cannot report success.
        this.#resolvers.set(staged.get(target), resolve);
        this.#writeQueue.flush().catch(reject);
      });
      const { result, patches } = applyChange(change, now);
      for (const owner of patches.keys()) owners.add(owner);
      return result;
    } finally {
      this.#resolvers.delete(staged.get(target));
      for (const [owner, patch] of staged) {
        owner.stagedPatches.splice(owner.stagedPatches.indexOf(patch), 1);
        const stagedRow = { ...patch.originalRow, ...patch.fields };
        if (isDeepStrictEqual(owner.row, stagedRow)) owners.delete(owner);
      }
      this.#save(owners);
    }
  }

  /** For a new row whose `commit` failed, and that must not be retried. */
  discard(owner: TrackedRow): void {
    this.#writeQueue.discardRow(owner.write);
  }

  #save(owners: Iterable<TrackedRow>): void {
    const writes = Array.from(owners, ({ write }) => write);
    if (writes.length > 0) this.#writeQueue.saveRows(writes);
  }
}

function editRow<Row extends object>(owner: TrackedRow<Row>, fields: Partial<Row>): void {
  owner.row = { ...owner.row, ...fields };
  owner.isRecentlyUsed = true;
}

function applyChange<Result>(
  change: RowChange<Result>,
  now: number,
): { result: Result; patches: Map<TrackedRow, StagedPatch> } {
  const patches = new Map<TrackedRow, StagedPatch>();
  const result = change((owner, fields) => {
    const patch = patches.getOrInsert(owner, { originalRow: owner.row, fields: {}, isSent: false });
    Object.assign(patch.fields, fields);
    editRow(owner, fields);
  }, now);
  return { result, patches };
}
