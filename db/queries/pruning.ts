import { getCallIdTime, getFirstCallIdAt } from "#contract/call-id.ts";
import type { Database } from "../database.ts";
import { NOT_IMPORTED } from "./terminations.ts";

const BATCH_SIZE = 200;

/** While an activity's row exists, its outcome can still change. */
const ACTIVITY_IS_PRUNED = "not exists (select 1 from activity where activity.id = activity_id)";

/** The time of the newest call or termination that was pruned. */
export async function selectPrunedThrough(db: Database): Promise<number | undefined> {
  return (await db.selectValues<number>("select pruned_through from prune_mark"))[0];
}

async function markPruned(db: Database, times: number[]): Promise<void> {
  if (times.length === 0) return;
  await db.execute(
    `insert into prune_mark (id, pruned_through) values (1, ?)
    on conflict (id) do update set pruned_through = excluded.pruned_through
    where excluded.pruned_through > prune_mark.pruned_through`,
    Math.max(...times),
  );
}

export function deleteBatch(
  db: Database,
  table: string,
  key: string,
  source: string,
  before: number,
): Promise<number> {
  return db.executeAndCount(
    `delete from ${table} where (${key}) in (select ${key} from ${source} limit ?)`,
    before,
    BATCH_SIZE,
  );
}

/** Deletes one batch of expired minute rollups. Returns whether more may remain. */
export async function pruneRollups(db: Database, now: number): Promise<boolean> {
  return (await deleteBatch(db, "rollup", "id", "rollup where expires_at < ?", now)) > 0;
}

/**
 * Deletes one batch of what ended before `before`, and returns whether more may remain. Imported
 * history stays, and so do the children of a parent that is still stored.
 */
export async function pruneEndedActivities(db: Database, before: number): Promise<boolean> {
  const activities = `${db.useIndex("activity", "activity_prunable")}
    where ended_at < ? and import_id is null
      and not exists (select 1 from activity parent where parent.id = activity.parent_id)`;
  if (await deleteBatch(db, "activity", "sequence", activities, before)) return true;
  if (await deleteBatch(db, "subject", "sequence", "subject where used_at < ?", before))
    return true;
  const wasteCauses = `activity_waste where changed_at < ? and repost_after is null and ${ACTIVITY_IS_PRUNED}`;
  if (await deleteBatch(db, "activity_waste", "activity_id", wasteCauses, before)) return true;
  const endTimes = await db.selectValues<number>(
    `delete from ending where id in (select id from ending
      where import_id = '${NOT_IMPORTED}' and state = 'posted' and ended_at < ?
        and ${ACTIVITY_IS_PRUNED} limit ?)
    returning ended_at`,
    before,
    BATCH_SIZE,
  );
  await markPruned(db, endTimes);
  return endTimes.length > 0;
}

/** Prunes among one batch of calls after `afterId`. Returns its last id, or `null` at the end. */
export async function pruneCalls(
  db: Database,
  before: number,
  afterId: number,
): Promise<number | null> {
  const [lastId = null] = await db.selectValues<number | null>(
    "select max(id) from (select id from call where id > ? and id < ? order by id limit ?) batch",
    afterId,
    getFirstCallIdAt(before),
    BATCH_SIZE,
  );
  const query = `delete from call where id > ? and id <= ? and ${ACTIVITY_IS_PRUNED} returning id`;
  await markPruned(db, (await db.selectValues<number>(query, afterId, lastId)).map(getCallIdTime));
  return lastId;
}
