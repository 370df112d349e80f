import {
  getTerminationWasteCause,
  type TerminalStatus,
  type WasteCause,
} from "#contract/waste-cause.ts";
import type { Database } from "../database.ts";
import type { Labels, TerminationEvent, Tokens } from "../rollups/events.ts";
import type { Range } from "../rollups/resolutions.ts";
import type { termination } from "../schema/history.ts";
import { executeIn, insertTuples, selectRowsIn } from "./multi-row.ts";

/** The import id of every activity that ran through Headgate. */
export const NOT_IMPORTED = "";

export type TerminationState = (typeof termination.$inferSelect)["state"];

export interface Termination extends Labels {
  readonly activityId: string;
  /** Ignored for an imported activity. */
  readonly keyId?: string;
  readonly endedAt: number;
  readonly status: TerminalStatus;
  readonly reason: string | null;
}

const NO_TOKENS: Tokens = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0 };

const EVENT_COLUMNS = `ended_at, status, waste_cause, provider_id, model, project, agent_type,
  subject, input_tokens, cached_input_tokens, output_tokens, key_id`;

export function insertTerminations(
  db: Database,
  importId: string,
  rows: readonly (Termination & Tokens)[],
): Promise<void> {
  return insertTuples(
    db,
    `ending (activity_id, import_id, state, ${EVENT_COLUMNS})`,
    rows.map((row) => [
      row.activityId,
      importId,
      "new",
      row.endedAt,
      row.status,
      getTerminationWasteCause(row.status, row.reason),
      row.providerId,
      row.model,
      row.project,
      row.agentType,
      row.subject,
      row.inputTokens,
      row.cachedInputTokens,
      row.outputTokens,
      importId === NOT_IMPORTED ? (row.keyId ?? "") : "",
    ]),
  );
}

/** Replaces any earlier termination of the activity. `setActivityWaste` covers its tokens. */
export async function recordTermination(db: Database, row: Termination): Promise<void> {
  await retractTermination(db, row.activityId);
  await insertTerminations(db, NOT_IMPORTED, [{ ...row, ...NO_TOKENS }]);
}

export async function retractTermination(db: Database, activityId: string): Promise<void> {
  const table = db.useIndex("ending", "ending_by_activity");
  const where = `activity_id = ? and import_id = '${NOT_IMPORTED}'`;
  await db.execute(`delete from ${table} where ${where} and state = 'new'`, activityId);
  await db.execute(`update ${table} set state = 'retracted' where ${where}`, activityId);
}

/** In order of time, but project by project in the states where only some scopes count them. */
export function selectTerminationsInState(
  db: Database,
  importId: string,
  state: TerminationState,
  limit: number,
): Promise<TerminationEvent[]> {
  const where = `${db.matchIndexPrefix("import_id", ":importId")} and state = :state`;
  const source =
    state === "common" || state === "project"
      ? `${db.useIndex("ending", "ending_half_counted")}
        where ${where} and state in ('common', 'project') order by import_id, project, ended_at`
      : `ending where ${where} order by import_id, ended_at`;
  return db.selectRows(`select id, priced_model_id, ${EVENT_COLUMNS} from ${source} limit :limit`, {
    importId,
    state,
    limit,
  });
}

/** The terminations that the rollups count, in order of time and id, after (`from`, `afterId`). */
export function selectTerminationsInRange(
  db: Database,
  search: Range & { afterId: number; limit: number },
): Promise<TerminationEvent[]> {
  return db.selectRows(
    `select id, priced_model_id, ${EVENT_COLUMNS} from ending
    where (ended_at, id) > (:from, :afterId) and ended_at < :to and state <> 'new'
    order by ended_at, id limit :limit`,
    search,
  );
}

/** Sets `key_id` in the newest `limit` rows below `beforeId` that have none, and returns them. */
export function assignTerminationKeys(
  db: Database,
  beforeId: number,
  limit: number,
): Promise<(TerminationEvent & { state: TerminationState })[]> {
  return db.selectRows(
    `update ending set key_id = coalesce((select activity.key_id from activity
      where activity.id = activity_id and activity.import_id is null), '')
    where id in (select id from ending where id < ? and key_id is null order by id desc limit ?)
    returning id, state, priced_model_id, ${EVENT_COLUMNS}`,
    beforeId,
    limit,
  );
}

/** A `state` of `null` deletes the rows. */
export async function setTerminationStates(
  db: Database,
  events: readonly TerminationEvent[],
  state: TerminationState | null,
): Promise<void> {
  for (const [pricedModelId, group] of Map.groupBy(events, (event) => event.pricedModelId)) {
    const ids = group.map(({ id }) => id);
    const update = "update ending set state = ?, priced_model_id = ? where id in";
    if (state === null) await executeIn(db, "delete from ending where id in", ids);
    else await executeIn(db, update, ids, state, pricedModelId);
  }
}

/** The waste cause of each of `activityIds` that has one. */
export async function selectWasteCauses(
  db: Database,
  activityIds: readonly (string | null)[],
): Promise<Map<string | null, WasteCause | null>> {
  const rows = await selectRowsIn<Pick<Reaggregation, "activityId" | "cause">>(
    db,
    "select activity_id, cause from activity_waste where activity_id in",
    [...new Set(activityIds)].filter((id) => id !== null),
  );
  return new Map(rows.map(({ activityId, cause }) => [activityId, cause]));
}

/** Makes all the activity's tokens, past and future, waste. A `cause` of `null` reverts that. */
export async function setActivityWaste(
  db: Database,
  activityId: string,
  cause: WasteCause | null,
  changedAt: number,
): Promise<void> {
  await db.execute(
    `insert into activity_waste (activity_id, cause, repost_after, changed_at)
    values (:activityId, :cause, 0, :changedAt)
    on conflict (activity_id) do update set cause = :cause, repost_after = 0, changed_at = :changedAt`,
    { activityId, cause, changedAt },
  );
}

export interface Reaggregation {
  readonly activityId: string;
  readonly cause: WasteCause | null;
  readonly afterCallId: number;
}

/** An activity whose calls may still be counted under an earlier waste cause. */
export async function selectNextReaggregation(db: Database): Promise<Reaggregation | undefined> {
  const [next] = await db.selectRows<Reaggregation>(`
    select activity_id, cause, repost_after as after_call_id from activity_waste
    where repost_after is not null order by repost_after limit 1`);
  return next;
}

/** `lastCallId` is `null` once the last call is done. */
export async function advanceReaggregation(
  db: Database,
  activityId: string,
  lastCallId: number | null,
): Promise<void> {
  await db.execute(
    "update activity_waste set repost_after = ? where activity_id = ?",
    lastCallId,
    activityId,
  );
}
