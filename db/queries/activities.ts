import {
  and,
  desc,
  eq,
  getTableColumns,
  gt,
  gte,
  inArray,
  isNotNull,
  notInArray,
  or,
  type SQL,
  sql,
} from "drizzle-orm";
import { isTerminalStatus, unsuccessfulStatuses } from "#contract/activities.ts";
import type { Page } from "#contract/fields.ts";
import { type ActivityPatch, diffActivityRows } from "../activity-patch.ts";
import type { Database } from "../database.ts";
import { type ActivityRow, activity, type SubjectRow, subject } from "../schema/activities.ts";
import {
  createPlaceholders,
  insertRow,
  type PageQuery,
  parseCursor,
  toPage,
  upsertRow,
} from "./rows.ts";
import { recordTermination, retractTermination, setActivityWaste } from "./terminations.ts";

export type SubjectKey = Pick<SubjectRow, "project" | "agentType" | "subject">;

export type DedupHolder = Pick<ActivityRow, "id" | "keyId" | "project" | "dedupKey" | "createdAt">;

export interface StoredActivity {
  readonly row: ActivityRow;
  readonly childCount: number;
  /** 0 while its import is unfinished, and once that is undone. */
  readonly isPublished: number;
}

export interface SubjectSearch extends PageQuery {
  readonly blockedAfter: number;
  readonly maxTokens: number | null;
  readonly includeFailing: boolean;
}

/** An import's rows are written and deleted in batches, but are visible all or not at all. */
export const isPublished = sql`(import_id is null or import_id in
  (select id from ending_import where state in ('committed', 'posted')))`;

const { sequence: _sequence, ...columns } = getTableColumns(activity);
export const activityColumns = columns;
const hasId = eq(activity.id, sql.placeholder("id"));

/** Oldest first, so a parent precedes its children. `name` identifies the condition `where`. */
function selectActivities(
  db: Database,
  name: string,
  where: SQL | undefined,
  params?: Record<string, unknown>,
): Promise<StoredActivity[]> {
  const query = db.prepare(`select activities ${name}`, (orm) =>
    orm
      .select({
        row: activityColumns,
        childCount: sql<number>`(select count(*) from activity child where child.parent_id = activity.id)`,
        isPublished: sql<number>`cast(${isPublished} as integer)`,
      })
      .from(activity)
      .where(where)
      .orderBy(sql.raw(db.ignoreIndex("sequence"))),
  );
  return query.all(params);
}

export async function selectActivity(
  db: Database,
  id: string,
): Promise<StoredActivity | undefined> {
  return (await selectActivities(db, "by id", hasId, { id }))[0];
}

export function selectChildActivities(db: Database, id: string): Promise<StoredActivity[]> {
  return selectActivities(db, "by parent", eq(activity.parentId, sql.placeholder("id")), { id });
}

/** Includes the activities whose waste cause has yet to reach all their descendants. */
export async function selectUnfinishedActivities(db: Database): Promise<StoredActivity[]> {
  return [
    ...(await selectActivities(db, "propagating", sql`is_spreading = 1 and ended_at is not null`)),
    ...(await selectActivities(db, "unfinished", inArray(activity.status, ["queued", "running"]))),
  ];
}

/** The detected ones among the latest `limit` abandoned activities. */
export function selectAbandonedLoops(db: Database, limit: number): Promise<ActivityRow[]> {
  const latest = sql`(select sequence from ${sql.raw(db.useIndex("activity", "activity_by_status"))}
    where status = 'abandoned' order by created_at desc limit ${limit})`;
  return db.orm
    .select(activityColumns)
    .from(activity)
    .where(and(sql`sequence in ${latest}`, isNotNull(activity.loopState)));
}

/** The activities created with a `dedupKey` after `since` that have not ended badly, oldest first. */
export async function selectDedupKeyHolders(db: Database, since: number): Promise<DedupHolder[]> {
  const { id, keyId, project, dedupKey, createdAt, status } = activity;
  return db.orm
    .select({ id, keyId, project, dedupKey, createdAt })
    .from(activity)
    .where(
      and(isNotNull(dedupKey), gt(createdAt, since), notInArray(status, [...unsuccessfulStatuses])),
    )
    .orderBy(createdAt);
}

/** The stored rows of one transaction's activities by id, which its writes keep up to date. */
type StoredRows = Map<string, ActivityRow | undefined>;

/** Its statements are concurrent, so that they share a round trip. */
export async function selectActivityRows(db: Database, ids: string[]): Promise<StoredRows> {
  const query = db.prepare("select activity row", (orm) =>
    orm.select(activityColumns).from(activity).where(hasId),
  );
  const rows = await Promise.all(ids.map((id) => query.get({ id })));
  return new Map(ids.map((id, index) => [id, rows[index]]));
}

/** Deletes `row`, but not a later activity with the same id. */
export async function deleteActivity(
  db: Database,
  row: ActivityRow,
  storedRows: StoredRows,
): Promise<void> {
  await db.execute("delete from activity where id = :id and created_at = :createdAt", row);
  if (storedRows.get(row.id)?.createdAt === row.createdAt) storedRows.delete(row.id);
}

/** Also records the row's termination and waste cause in the history, in the same transaction. */
export async function saveActivity(
  db: Database,
  row: ActivityRow,
  storedRows: StoredRows,
): Promise<void> {
  const { id, status, endedAt, wasteCause } = row;
  const stored = storedRows.get(id);
  storedRows.set(id, row);
  if (stored) await updateActivity(db, diffActivityRows(stored, row));
  else await insertRow(db, activity, row);

  if (stored?.status !== status || stored.endedAt !== endedAt) {
    if (isTerminalStatus(status) && endedAt !== null) {
      await recordTermination(db, {
        ...row,
        activityId: id,
        status,
        endedAt,
        model: row.modelName,
      });
    } else if (stored && isTerminalStatus(stored.status)) await retractTermination(db, id);
  }
  if ((stored?.wasteCause ?? null) === wasteCause) return;
  await setActivityWaste(db, id, wasteCause, endedAt ?? row.createdAt);
}

/** Sets only the columns in `patch`, as SQLite rewrites the index of every column that is set. */
export async function updateActivity(db: Database, patch: ActivityPatch): Promise<void> {
  const fields = Object.keys(patch).filter((field) => field !== "id");
  if (fields.length === 0) return;
  await db
    .prepare(`update activity ${fields}`, (orm) =>
      orm.update(activity).set(createPlaceholders(fields)).where(hasId),
    )
    .run(patch);
}

export async function selectSubject(
  db: Database,
  key: SubjectKey,
): Promise<SubjectRow | undefined> {
  const [row] = await db.selectRows<SubjectRow>(
    "select * from subject where (project, agent_type, subject) = (:project, :agentType, :subject)",
    key,
  );
  return row;
}

export function saveSubject(db: Database, row: SubjectRow): Promise<void> {
  return upsertRow(db, subject, ["project", "agentType", "subject"], row);
}

/** The subjects with `min` ≤ `spentTokens` < `max`, most recently used first. */
export function selectSubjectsBySpentTokens(
  db: Database,
  min: number,
  max: number,
  limit: number,
): Promise<SubjectRow[]> {
  const query =
    "select * from subject where spent_tokens >= ? and spent_tokens < ? order by used_at desc limit ?";
  return db.selectRows(query, min, max, limit);
}

/** Subjects that are blocked or over budget, those with the most consecutive failures first. */
export async function selectSubjectPage(
  db: Database,
  { blockedAfter, maxTokens, includeFailing, cursor, limit }: SubjectSearch,
): Promise<Page<SubjectRow>> {
  const after = parseCursor(cursor, 2);
  // A blocked subject is always a failing one too.
  const isFailing = includeFailing
    ? gt(subject.failures, 0)
    : gt(subject.blockedUntil, blockedAfter);
  const isOverBudget = maxTokens === null ? undefined : gte(subject.spentTokens, maxTokens);
  const rows = await db.orm
    .select()
    .from(subject)
    .where(and(or(isFailing, isOverBudget), after && sql`(failures, sequence) < ${after}`))
    .orderBy(desc(subject.failures), desc(subject.sequence))
    .limit(limit + 1);
  return toPage(
    rows,
    limit,
    (row) => row,
    (row) => `${row.failures}_${row.sequence}`,
  );
}
