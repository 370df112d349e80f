import { eq } from "drizzle-orm";
import type { Page } from "#contract/fields.ts";
import type { TerminalStatus } from "#contract/waste-cause.ts";
import { HeadgateError } from "#core/errors.ts";
import type { Database } from "../database.ts";
import type { Labels, Tokens } from "../rollups/events.ts";
import { type ActivityRow, activity } from "../schema/activities.ts";
import { importAggregation } from "../schema/history.ts";
import { historyImport, type ImportRow, type ImportShare, importShare } from "../schema/imports.ts";
import { selectRowsIn } from "./multi-row.ts";
import { insertRow, insertRows, type PageQuery, selectNewestFirst } from "./rows.ts";
import { insertTerminations, type Termination } from "./terminations.ts";

const TRANSFER_BATCH_SIZE = 50;

type ImportAggregation = typeof importAggregation.$inferSelect;

export interface ImportedActivity extends ActivityRow {
  readonly status: TerminalStatus;
  readonly startedAt: number;
  readonly endedAt: number;
}

export type StagingResult = "imported" | "idTaken";

/** What an import compares its rows with. */
export interface ComparedActivity extends Labels {
  readonly sequence: number;
  readonly id: string;
  readonly importId: string | null;
  /** The `tz` of its import. */
  readonly tz: string | null;
  readonly status: string;
  readonly error: string | null;
  readonly startedAt: number;
  readonly endedAt: number | null;
  readonly inputTokens: number | null;
  readonly cachedInputTokens: number | null;
  readonly outputTokens: number | null;
}

const COMPARED_COLUMNS = `sequence, id, import_id, status, error, provider_id, model_name as model,
  project, agent_type, subject, coalesce(started_at, created_at) as started_at, ended_at,
  input_tokens, cached_input_tokens, output_tokens,
  (select tz from history_import where history_import.id = import_id) as tz`;

/** The imported activities that started after (`from`, `afterSequence`) and until `to`, in order. */
export function selectImportedActivities(
  db: Database,
  search: { from: number; afterSequence: number; to: number; limit: number },
): Promise<ComparedActivity[]> {
  return db.selectRows(
    `select ${COMPARED_COLUMNS} from ${db.useIndex("activity", "activity_by_created_at")}
    where (created_at, sequence) > (:from, :afterSequence) and created_at <= :to
      and import_id is not null
    order by created_at, sequence limit :limit`,
    search,
  );
}

export function selectActivitiesByIds(db: Database, ids: string[]): Promise<ComparedActivity[]> {
  return selectRowsIn(db, `select ${COMPARED_COLUMNS} from activity where id in`, [
    ...new Set(ids),
  ]);
}

export function selectImportPage(db: Database, query: PageQuery): Promise<Page<ImportRow>> {
  return selectNewestFirst(db, historyImport, query, eq(historyImport.isKept, true));
}

export async function beginImport(
  db: Database,
  row: typeof historyImport.$inferInsert,
): Promise<void> {
  await db.orm.insert(historyImport).values(row);
  await setImportState(db, row.id, "staged");
}

/** Unknown tokens count as 0. */
function toTermination(row: ImportedActivity): Termination & Tokens {
  const { providerId, project, agentType, subject, status, reason, endedAt } = row;
  const inputTokens = row.inputTokens ?? 0;
  const cachedInputTokens = row.cachedInputTokens ?? 0;
  const outputTokens = row.outputTokens ?? 0;
  if (![endedAt, inputTokens, cachedInputTokens, outputTokens].every(isCount)) {
    const message = `Activity "${row.id}": endedAt must be after 1970, and token counts must be non-negative integers`;
    throw new HeadgateError("invalid", message);
  }
  return {
    ...{ activityId: row.id, providerId, model: row.modelName, project, agentType, subject },
    ...{ status, reason, endedAt, inputTokens, cachedInputTokens, outputTokens },
  };
}

async function insertImportedActivities(
  db: Database,
  importId: string,
  rows: ImportedActivity[],
): Promise<void> {
  await insertTerminations(db, importId, rows.map(toTermination));
  await insertRows(db, activity, rows);
}

/** Stores `rows`, which stay invisible until `commitImport`. */
export async function stageImportBatch(
  db: Database,
  importId: string,
  rows: ImportedActivity[],
): Promise<StagingResult[]> {
  await assertStaged(db, importId);
  const query = "select id from activity where id in";
  const taken = await selectRowsIn<{ id: string }>(
    db,
    query,
    rows.map(({ id }) => id),
  );
  const takenIds = new Set(taken.map(({ id }) => id));
  const results = rows.map(({ id }): StagingResult => {
    if (takenIds.has(id)) return "idTaken";
    takenIds.add(id);
    return "imported";
  });
  await insertImportedActivities(
    db,
    importId,
    rows.filter((_, index) => results[index] === "imported"),
  );
  return results;
}

export function insertImportShares(db: Database, shares: ImportShare[]): Promise<void> {
  return insertRows(db, importShare, shares, "on conflict do nothing");
}

function isCount(value: number): boolean {
  return Number.isSafeInteger(value) && value >= 0;
}

async function assertStaged(db: Database, id: string): Promise<void> {
  const [state] = await db.selectValues("select state from ending_import where id = ?", id);
  if (state !== "staged") throw new HeadgateError("conflict", `Import "${id}" is already over`);
}

/** After this one transaction the whole import is visible, and will be aggregated. */
export async function commitImport(
  db: Database,
  id: string,
  result: Partial<ImportRow>,
): Promise<void> {
  await assertStaged(db, id);
  await db.orm
    .update(historyImport)
    .set({ ...result, isKept: true })
    .where(eq(historyImport.id, id));
  await setImportState(db, id, "committed");
}

/** Makes the activity part of the import `importId`, with the values that this import read. */
async function transferActivity(db: Database, share: ImportShare): Promise<void> {
  const { activityId, importId } = share;
  const replacement = share.replacement && { id: activityId, ...JSON.parse(share.replacement) };
  if (!replacement) {
    await db.execute("update activity set import_id = :importId where id = :activityId", share);
    await db.execute(
      `update ${db.useIndex("ending", "ending_by_activity")} set import_id = :importId
      where activity_id = :activityId and import_id = :ownerId`,
      share,
    );
  } else {
    // The owner keeps its termination, which its undo subtracts from the rollups.
    await db.execute("delete from activity where id = ?", activityId);
    await insertImportedActivities(db, importId, [replacement]);
  }
  const params = { ...share, newId: replacement?.id ?? activityId };
  const where = "owner_id = :ownerId and activity_id = :activityId";
  await db.execute(`delete from import_share where ${where} and import_id = :importId`, share);
  await db.execute(
    `update import_share set owner_id = :importId, activity_id = :newId where ${where}`,
    params,
  );
  await db.execute(
    `update history_import set imported = imported + 1, skipped = skipped - 1,
      first_started_at = case when first_started_at < started_at then first_started_at else started_at end,
      last_ended_at = case when last_ended_at > ended_at then last_ended_at else ended_at end
    from activity where history_import.id = :importId and activity.id = :newId`,
    params,
  );
}

/**
 * Transfers one batch of the activities that other imports share. Once none remains, it makes the
 * import invisible and returns `false`.
 */
async function releaseSharedBatch(db: Database, id: string): Promise<boolean> {
  // A share without a replacement comes first, because it relies on the stored row.
  const shares = await db.selectRows<ImportShare>(
    `select owner_id, activity_id, import_id, replacement from import_share
    where owner_id = ? and exists (select 1 from history_import where id = import_id and is_kept = 1)
    order by activity_id, replacement is not null, import_id limit ?`,
    id,
    TRANSFER_BATCH_SIZE,
  );
  if (shares.length === 0) await setImportState(db, id, "undone");
  const newOwnerIds = new Set<string>();
  for (const [index, share] of shares.entries()) {
    if (share.activityId === shares[index - 1]?.activityId) continue;
    await transferActivity(db, share);
    newOwnerIds.add(share.importId);
  }
  // A transferred termination may not be aggregated yet.
  for (const ownerId of newOwnerIds) await setImportState(db, ownerId, "committed");
  return shares.length > 0;
}

/** After this one transaction the import is unlisted, and `deleteImportBatch` completes the undo. */
export async function undoImport(db: Database, id: string): Promise<void> {
  if (
    !(await db.executeAndCount(
      "update history_import set is_kept = 0 where id = ? and is_kept = 1",
      id,
    ))
  ) {
    throw new HeadgateError("not_found", "There is no such import");
  }
  await releaseSharedBatch(db, id);
}

/** Imports that were undone, or interrupted before their commit, and still have rows. */
export function selectDiscardedImportIds(db: Database): Promise<string[]> {
  return db.selectValues("select id from history_import where is_kept = 0");
}

/** Deletes up to `limit` rows of a discarded import. Returns whether more may remain. */
export async function deleteImportBatch(db: Database, id: string, limit: number): Promise<boolean> {
  if (await releaseSharedBatch(db, id)) return true;
  const keys = { activity: "sequence", import_share: "owner_id, activity_id, import_id" };
  for (const [table, key] of Object.entries(keys)) {
    const batch = `select ${key} from ${table} where import_id = ? limit ?`;
    if (await db.executeAndCount(`delete from ${table} where (${key}) in (${batch})`, id, limit))
      return true;
  }
  await db.orm.delete(historyImport).where(eq(historyImport.id, id));
  return false;
}

/** Imports that are committed or undone, but not yet so in the rollups. */
export function selectUnaggregatedImports(db: Database): Promise<ImportAggregation[]> {
  return db.selectRows(
    "select id, state from ending_import where state in ('committed', 'undone')",
  );
}

/** A `state` of `null` deletes the row. */
export async function setImportState(
  db: Database,
  id: string,
  state: ImportAggregation["state"] | null,
): Promise<void> {
  await db.execute("delete from ending_import where id = ?", id);
  if (state !== null) await insertRow(db, importAggregation, { id, state });
}
