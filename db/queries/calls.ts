import type { CallRecord } from "#contract/call-record.ts";
import type { WasteCause } from "#contract/waste-cause.ts";
import type { Database } from "../database.ts";
import type { CallEvent, StoredCharges } from "../rollups/events.ts";
import type { Filter } from "../rollups/scopes.ts";
import { insertTuples, mapChunks, selectRowsIn } from "./multi-row.ts";

const JOURNAL_ROWS_PER_READ = 25;
const MIN_RECORDS_PER_CHUNK = 50;

export interface StoredCall extends CallEvent {
  readonly id: number;
  readonly wasteCause: WasteCause | null;
}

export const STORED_CALL_COLUMNS = `
  call.id, provider_id, nullif(model, '') as model, nullif(project, '') as project,
  nullif(agent_type, '') as agent_type, subject, outcome, waited_ms, duration_ms, input_tokens,
  cached_input_tokens, cache_write_tokens, output_tokens, provider_rate_limits, usage_estimated,
  waste_cause, priced_model_id, charges, key_id, attempts, cancelled_while_queued`;

/** `cross join` fixes SQLite's join order: calls are found first, by one of their own indexes. */
export const FROM_CALLS_WHERE =
  "from call cross join call_group where call_group.id = group_id and";

const GROUP_COLUMNS = `project, provider_id, model, agent_type, key_id, outcome,
  provider_rate_limited, rate_limited_by, cancelled_while_queued`;

/** Each of `journalRows` is a JSON array of `CallRecord`. */
export async function appendToJournal(db: Database, journalRows: readonly string[]): Promise<void> {
  await insertTuples(
    db,
    "call_journal (records)",
    journalRows.map((records) => [records]),
  );
}

export async function selectJournalRecords(db: Database): Promise<CallRecord[]> {
  const rows = await db.selectValues<string>("select records from call_journal");
  return rows.flatMap((records) => JSON.parse(records));
}

/** Those of `ids` that are in the journal or in `call`. */
export async function selectStoredCallIds(db: Database, ids: string[]): Promise<string[]> {
  const storedIds = new Set((await selectJournalRecords(db)).map(({ id }) => id));
  const calls = await selectRowsIn<{ id: number }>(
    db,
    "select id from call where id in",
    ids.map(Number),
  );
  for (const { id } of calls) storedIds.add(String(id));
  return ids.filter((id) => storedIds.has(id));
}

/** Yields the journal's records in chunks of whole rows, oldest first, and deletes what it yields. */
export async function* drainJournal(db: Database): AsyncGenerator<CallRecord[]> {
  for (let readCount = JOURNAL_ROWS_PER_READ; readCount === JOURNAL_ROWS_PER_READ;) {
    const rows = await db.selectRows<{ id: number; records: string }>(
      `select id, records from call_journal order by id limit ${JOURNAL_ROWS_PER_READ}`,
    );
    let chunk: CallRecord[] = [];
    for (const row of rows) {
      chunk = chunk.concat(JSON.parse(row.records));
      if (chunk.length < MIN_RECORDS_PER_CHUNK && row !== rows.at(-1)) continue;
      await db.execute("delete from call_journal where id <= ?", row.id);
      yield chunk;
      chunk = [];
    }
    readCount = rows.length;
  }
}

/** The values of `GROUP_COLUMNS`. */
export function getGroupLabels(record: Omit<CallEvent, "pricedModelId">): (string | number)[] {
  const { project, providerId, model, agentType, keyId, outcome, attemptsByProvider = [] } = record;
  const limitingIds = attemptsByProvider
    .filter(({ rateLimits }) => rateLimits > 0)
    .map((part) => part.providerId);
  return [
    project ?? "",
    providerId,
    model ?? "",
    agentType ?? "",
    keyId,
    outcome,
    Number(record.providerRateLimits > 0),
    limitingIds.some((id) => id !== providerId) ? ` ${limitingIds.sort().join(" ")} ` : "",
    Number(record.cancelledWhileQueued ?? false),
  ];
}

/** Returns the id of the `call_group` row with `labels`, which is inserted if it is new. */
export async function ensureCallGroup(db: Database, labels: (string | number)[]): Promise<number> {
  const values = "(?, ?, ?, ?, ?, ?, ?, ?, ?)";
  const [id] = await db.selectValues<number>(
    `select id from call_group where (${GROUP_COLUMNS}) = ${values}`,
    ...labels,
  );
  if (id !== undefined) return id;
  await db.execute(`insert into call_group (${GROUP_COLUMNS}) values ${values}`, ...labels);
  return ensureCallGroup(db, labels);
}

export interface NewCall {
  readonly id: number;
  readonly record: CallRecord & Required<StoredCharges>;
  readonly groupId: number;
  readonly wasteCause: WasteCause | null;
}

const CALL_COLUMNS = `id, group_id, activity_id, subject, overflowed_from, method, path, streamed, status,
  error_code, waited_ms, duration_ms, input_tokens, cached_input_tokens, cache_write_tokens,
  output_tokens, usage_estimated, attempts, provider_rate_limits, attempt_log, waste_cause,
  priced_model_id, charges, attempts_by_provider, blocked_by, pool_id`;

/** The values of `CALL_COLUMNS`. */
function toCallTuple({ id, record, groupId, wasteCause }: NewCall): unknown[] {
  const isSingleSuccess =
    record.attempts === 1 && record.outcome === "ok" && !record.providerRateLimits;
  return [
    id,
    groupId,
    record.activityId,
    record.subject,
    record.overflowedFrom,
    record.method,
    record.path,
    Number(record.streamed),
    record.status,
    record.errorCode,
    record.waitedMs,
    record.durationMs,
    record.inputTokens,
    record.cachedInputTokens,
    record.cacheWriteTokens,
    record.outputTokens,
    Number(record.usageEstimated),
    record.attempts,
    record.providerRateLimits,
    isSingleSuccess ? null : JSON.stringify(record.attemptLog),
    wasteCause,
    record.pricedModelId,
    record.charges,
    record.attemptsByProvider ? JSON.stringify(record.attemptsByProvider) : null,
    record.blockedBy?.length ? JSON.stringify(record.blockedBy) : null,
    record.poolId ?? null,
  ];
}

export async function insertCalls(db: Database, calls: readonly NewCall[]): Promise<void> {
  const chunks = await mapChunks(calls.map(toCallTuple), (values, params) =>
    db.selectValues<number>(
      `insert into call (${CALL_COLUMNS}) values ${values} on conflict do nothing returning id`,
      ...params,
    ),
  );
  const insertedIds = new Set(chunks.flat());
  // An id is taken only if the wall clock was set back.
  for (const call of calls) {
    if (!insertedIds.delete(call.id)) await insertCalls(db, [{ ...call, id: call.id + 1 }]);
  }
}

export async function selectCalls(
  db: Database,
  where: string,
  ...params: unknown[]
): Promise<StoredCall[]> {
  const rows = await db.selectRows<StoredCall & { attemptsJson: string | null }>(
    `select ${STORED_CALL_COLUMNS}, attempts_by_provider as attempts_json ${FROM_CALLS_WHERE} ${where}`,
    ...params,
  );
  return rows.map((row) =>
    row.attemptsJson === null ? row : { ...row, attemptsByProvider: JSON.parse(row.attemptsJson) },
  );
}

export function selectActivityCalls(
  db: Database,
  activityId: string,
  afterId: number,
  limit: number,
): Promise<StoredCall[]> {
  const where = "activity_id = ? and call.id > ? order by call.id limit ?";
  return selectCalls(db, where, activityId, afterId, limit);
}

/** Newest first. */
export function selectCallsBefore(
  db: Database,
  beforeId: number,
  limit: number,
): Promise<StoredCall[]> {
  return selectCalls(db, "call.id < ? order by call.id desc limit ?", beforeId, limit);
}

/** Includes the calls that ended at another provider and may have had attempts at `provider`. */
export function selectCallsInRange(
  db: Database,
  search: Filter & { fromId: number; beforeId: number; limit: number },
): Promise<StoredCall[]> {
  return selectCalls(
    db,
    `call.id >= :fromId and call.id < :beforeId
      and (provider_id = coalesce(:provider, provider_id) or attempts_by_provider is not null)
      and project = coalesce(:project, project) and key_id = coalesce(:key, key_id)
    order by call.id limit :limit`,
    search,
  );
}

export async function setCallWaste(
  db: Database,
  id: number,
  cause: WasteCause | null,
): Promise<void> {
  await db.execute("update call set waste_cause = ? where id = ?", cause, id);
}
