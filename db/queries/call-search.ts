import { getCallIdTime, getFirstCallIdAt } from "#contract/call-id.ts";
import { callOutcomes, isFailure } from "#contract/call-record.ts";
import type { Call, CallFilter, CallQuery } from "#contract/calls.ts";
import type { Page } from "#contract/fields.ts";
import { toIsoTime } from "#core/time.ts";
import type { Database } from "../database.ts";
import { Cost } from "../rollups/charges.ts";
import type { StoredCharges } from "../rollups/events.ts";
import { loadPriceList, type PriceList, type Pricing } from "../rollups/prices.ts";
import { FROM_CALLS_WHERE, STORED_CALL_COLUMNS } from "./calls.ts";
import { selectRowsIn } from "./multi-row.ts";
import { toPage } from "./rows.ts";

/** How many of the newest calls are scanned for each requested one, before an index is used. */
const SCAN_FACTOR = 20;
/** A scan that finds this fraction of a page is repeated, which costs less than a search of groups. */
const MIN_SCAN_YIELD = 1 / 5;

interface CallRow
  extends Omit<Call, "id" | "startedAt" | "attemptLog" | "costUsd" | "blockedBy">,
    StoredCharges {
  readonly id: number;
  readonly attemptLog: string | null;
  readonly blockedBy: string | null;
}

interface CallSearch extends CallFilter {
  readonly fromId: number;
  readonly beforeId: number;
  readonly limit: number;
}

const SELECT_CALLS_WHERE = `
  select ${STORED_CALL_COLUMNS}, activity_id, overflowed_from, method, path, streamed,
    status, error_code, attempt_log, blocked_by, pool_id
  ${FROM_CALLS_WHERE}`;

const FAILURE_OUTCOMES = callOutcomes.filter(isFailure).map((outcome) => `'${outcome}'`);
const OUTCOME_CONDITIONS: Partial<Record<string, string>> = {
  failed: `outcome in (${FAILURE_OUTCOMES})`,
  not_failed: `outcome not in (${FAILURE_OUTCOMES})`,
};
const IN_RANGE = "call.id >= :fromId and call.id < :beforeId";
const BY_CAUSE = "waste_cause desc, call.id desc";

/** Whether `:provider` rate-limited the call. See `call_group.rate_limited_by`. */
const IS_RATE_LIMITED_BY_PROVIDER = `(provider_rate_limited = 1 and case rate_limited_by
  when '' then provider_id = :provider
  else replace(rate_limited_by, ' ' || :provider || ' ', '') <> rate_limited_by end)`;

/** With `provider`, a rate limit must be that provider's, wherever the call ended. */
function getProviderConditions(search: CallSearch): (string | false | undefined)[] {
  const { provider, providerRateLimited, rateLimitAbsorbed } = search;
  const isRateLimited = provider ? IS_RATE_LIMITED_BY_PROVIDER : "provider_rate_limited = 1";
  return [
    providerRateLimited || rateLimitAbsorbed
      ? isRateLimited
      : provider && "provider_id = :provider",
    providerRateLimited === false && `not (${isRateLimited})`,
    rateLimitAbsorbed && "outcome <> 'rate_limited'",
  ];
}

function getGroupConditions(search: CallSearch): string[] {
  const conditions = [
    ...getProviderConditions(search),
    search.model && "model = :model",
    search.project && "project = :project",
    search.agentType && "agent_type = :agentType",
    search.key && "key_id = :key",
    search.outcome && (OUTCOME_CONDITIONS[search.outcome] ?? "outcome = :outcome"),
    search.cancelledWhileQueued !== undefined &&
      `cancelled_while_queued = ${Number(search.cancelledWhileQueued)}`,
  ];
  return conditions.filter((condition) => typeof condition === "string");
}

/** The test on `waste_cause`, and the index that lists each group's calls that pass it. */
function getWasteFilter({ wasteCause }: CallSearch): { test?: string; index: string } {
  if (wasteCause === undefined) return { index: "call_by_group" };
  if (wasteCause === "none") return { test: "is null", index: "call_by_group" };
  if (wasteCause === "any") return { test: "is not null", index: "call_wasted" };
  return { test: "= :wasteCause", index: "call_by_cause" };
}

function hasSingleCause({ wasteCause = "any" }: CallSearch): boolean {
  return wasteCause !== "any" && wasteCause !== "none";
}

/** The smallest superset of the matching calls that an index gives in order of time. */
function getCandidateCondition(db: Database, search: CallSearch): string {
  if (hasSingleCause(search))
    return `${IN_RANGE} and ${db.matchIndexPrefix("waste_cause", ":wasteCause")}`;
  const { outcome = "ok", providerRateLimited, rateLimitAbsorbed, cancelledWhileQueued } = search;
  const hasAttemptLog =
    providerRateLimited ||
    rateLimitAbsorbed ||
    cancelledWhileQueued ||
    (outcome !== "ok" && outcome !== "not_failed");
  return hasAttemptLog ? `${IN_RANGE} and attempt_log is not null` : IN_RANGE;
}

/** Finds the ids of a page through an index, newest first. */
async function selectIdsByIndex(db: Database, search: CallSearch): Promise<number[]> {
  const { test, index } = getWasteFilter(search);
  const where = test ? `${IN_RANGE} and waste_cause ${test}` : IN_RANGE;
  const groupConditions = getGroupConditions(search);
  const groups = `call_group where ${["true", ...groupConditions].join(" and ")}`;
  const bySubject = `${db.useIndex("call", "call_by_subject")}
    where ${db.matchIndexPrefix("subject", ":subject")} and ${where}`;
  // A project has few groups. Without one, a subject is likely to have fewer calls than groups match.
  if (search.subject && !search.project) {
    // With `or false`, PostgreSQL hashes the groups instead of looking one up for each call.
    const isInGroups = `(group_id in (select id from ${groups}) or false)`;
    const inGroups = groupConditions.length > 0 ? `and ${isInGroups}` : "";
    return db.selectValues(
      `select id from ${bySubject} ${inGroups} order by subject desc, id desc limit :limit`,
      search,
    );
  }
  const selectNewest = (groupId: string): string => {
    if (search.subject) {
      return `select call.id from ${bySubject} and group_id = ${groupId}
        order by subject desc, call.id desc`;
    }
    const select = `select call.id from ${db.useIndex("call", index)} where`;
    return hasSingleCause(search)
      ? `${select} ${getCandidateCondition(db, search)} and group_id = ${groupId} order by ${BY_CAUSE}`
      : `${select} ${db.matchIndexPrefix("group_id", groupId)} and ${where}
        order by group_id desc, call.id desc`;
  };
  // A page lies within the `limit` groups whose newest calls are the newest.
  const heads = await db.selectRows<{ groupId: number; newestId: number | null }>(
    `select id as group_id, (${selectNewest("call_group.id")} limit 1) as newest_id from ${groups}
    order by newest_id desc nulls last limit :limit`,
    search,
  );
  const fromId = heads[search.limit - 1]?.newestId ?? search.fromId;
  const ids = await Promise.all(
    heads
      .filter(({ newestId }) => newestId !== null)
      .map(({ groupId }, rank) =>
        db.selectValues<number>(`${selectNewest(":groupId")} limit :limit`, {
          ...search,
          groupId,
          fromId,
          limit: search.limit - rank,
        }),
      ),
  );
  return ids
    .flat()
    .sort((a, b) => b - a)
    .slice(0, search.limit);
}

/** A common filter fills its page from the newest calls; a rare one matches few groups. */
async function searchCalls(db: Database, search: CallSearch): Promise<CallRow[]> {
  const isByCause = hasSingleCause(search) && !search.activity;
  const order = isByCause ? BY_CAUSE : "call.id desc";
  const selectWhere = (where: string[], overrides?: object): Promise<CallRow[]> =>
    db.selectRows(`${SELECT_CALLS_WHERE} ${where.join(" and ")} order by ${order} limit :limit`, {
      ...search,
      ...overrides,
    });
  // The indexes on these two columns are not in order of time.
  const filters = getGroupConditions(search);
  const { test } = getWasteFilter(search);
  if (test && !isByCause) filters.push(`${db.ignoreIndex("waste_cause")} ${test}`);
  if (search.subject) filters.push(`${db.ignoreIndex("subject")} = :subject`);
  if (search.activity) return selectWhere([IN_RANGE, ...filters, "activity_id = :activity"]);
  const candidates = getCandidateCondition(db, search);
  if (filters.length === 0) return selectWhere([candidates]);

  const newest: CallRow[] = [];
  let rest = search;
  let scanned: CallRow[];
  do {
    const [fromId] = await db.selectValues<number>(
      `select id from call where ${candidates} order by ${order} limit 1 offset :scanCount`,
      { ...rest, scanCount: search.limit * SCAN_FACTOR },
    );
    scanned = await selectWhere([candidates, ...filters], {
      ...rest,
      fromId: fromId ?? search.fromId,
    });
    newest.push(...scanned);
    if (fromId === undefined || newest.length === search.limit) return newest;
    rest = { ...search, beforeId: fromId, limit: search.limit - newest.length };
  } while (scanned.length >= search.limit * MIN_SCAN_YIELD);
  const ids = await selectIdsByIndex(db, rest);
  const older = await selectRowsIn<CallRow>(db, `${SELECT_CALLS_WHERE} call.id in`, ids);
  return [...newest, ...older.sort((a, b) => b.id - a.id)];
}

function toCall(stored: CallRow, prices: PriceList): Call {
  const { pricedModelId: _pricedModelId, charges: _charges, ...row } = stored;
  const { providerId, waitedMs, durationMs, status } = row;
  const timing = { offsetMs: waitedMs, durationMs: durationMs - waitedMs };
  return {
    ...row,
    id: String(row.id),
    startedAt: toIsoTime(getCallIdTime(row.id)),
    streamed: Boolean(row.streamed),
    usageEstimated: Boolean(row.usageEstimated),
    cancelledWhileQueued: Boolean(row.cancelledWhileQueued),
    blockedBy: JSON.parse(row.blockedBy ?? "[]"),
    costUsd: new Cost(prices).addCall(stored).toDollars(),
    attemptLog: row.attemptLog
      ? JSON.parse(row.attemptLog)
      : [{ providerId, ...timing, status, result: "ok", errorCode: null, retryAfterMs: null }],
  };
}

/** Newest first. The page holds the calls whose ids are below `cursor`. */
export async function selectCallPage(
  db: Database,
  query: CallQuery,
  pricing: Pricing,
): Promise<Page<Call>> {
  const { from = 0, to, cursor = Number.MAX_SAFE_INTEGER, limit } = query;
  const beforeId = Math.min(
    to === undefined ? Infinity : getFirstCallIdAt(to),
    Number(cursor) || 0,
  );
  const [, rows, prices] = await Promise.all([
    db.useGenericPlans(),
    searchCalls(db, { ...query, fromId: getFirstCallIdAt(from), beforeId, limit: limit + 1 }),
    loadPriceList(db, pricing),
  ]);
  return toPage(
    rows,
    limit,
    (row) => toCall(row, prices),
    ({ id }) => String(id),
  );
}
