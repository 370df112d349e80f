import type { Totals, Waste, WasteDimension, WasteQuery, WasteRow } from "#contract/stats.ts";
import { HeadgateError } from "#core/errors.ts";
import type { Database } from "../database.ts";
import {
  type Rank,
  selectId,
  selectRanks,
  selectRanksByPrefix,
  selectScopeIds,
  selectScopesByIds,
  sumWastedTokens,
} from "../queries/rollups.ts";
import { CounterSet } from "./counter-set.ts";
import {
  addRollups,
  countEvents,
  createQueryContext,
  getElapsedMs,
  partitionStoredRange,
  type ReportOptions,
  resolveRange,
  type StatsQueryContext,
  selectMatchingScopes,
  selectTotalsScopeIds,
  toIsoRange,
} from "./query-context.ts";
import { findSmallestWindow, getRanking } from "./rank-windows.ts";
import type { Range, RangePartition } from "./resolutions.ts";
import {
  type Filter,
  getBreakdownKind,
  getPrefix,
  getRowNames,
  getScopeLabels,
  type Scope,
  type ScopeKind,
  toFilter,
  toScope,
} from "./scopes.ts";
import { Summary } from "./summary.ts";

const RANKS_PER_READ = 500;
const CANDIDATES_PER_SUM = 16;

interface Breakdown extends RangePartition {
  /** What each scope, by id, has in the remainders. */
  readonly remainderCounters: ReadonlyMap<number | null, CounterSet>;
}

/** A row of the response: the scopes that add up to it, and its waste or an upper bound on that. */
interface Candidate {
  readonly scopeIds: [number, ...number[]];
  readonly wastedTokens: number;
}

async function createBreakdown(
  context: StatsQueryContext,
  range: Range,
  kind: ScopeKind,
  filter: Filter,
): Promise<Breakdown> {
  const partition = partitionStoredRange(context, range, kind);
  const byScopeKey = new Map<string, CounterSet>();
  await countEvents(context, partition.remainders, filter, (labels) =>
    byScopeKey.getOrInsertComputed(JSON.stringify(toScope(kind, labels)), () => new CounterSet()),
  );
  const scopeIds = await selectScopeIds(context.db, [...byScopeKey.keys()]);
  const remainderCounters = new Map<number | null, CounterSet>();
  for (const [index, counters] of [...byScopeKey.values()].entries()) {
    const scopeId = scopeIds[index] ?? null;
    counters.addTo(remainderCounters.getOrInsertComputed(scopeId, () => new CounterSet()));
  }
  return { ...partition, remainderCounters };
}

function getWastedTokens({ wastedInputTokens, wastedOutputTokens }: Totals): number {
  return wastedInputTokens + wastedOutputTokens;
}

function toCandidate({ scopeId, wastedTokens }: Rank): Candidate {
  return { scopeIds: [scopeId], wastedTokens };
}

/** Each row that may have waste, in descending order of its upper bound, in batches. */
async function* listCandidates(
  db: Database,
  by: WasteDimension,
  filter: Filter,
  { spans, remainders }: RangePartition,
): AsyncGenerator<Candidate[]> {
  const prefix = getPrefix(getBreakdownKind(by, filter), filter);
  const ranking = await getRanking(prefix, (scope) => selectId(db, "rollup_scope", scope));
  if (ranking === null) {
    const rows = new Map<string, Candidate>();
    for (const [id, scope] of await selectMatchingScopes(db, prefix[0], filter)) {
      const key = JSON.stringify(toScope(by, getScopeLabels(scope)));
      const row = rows.get(key);
      if (row) row.scopeIds.push(id);
      else rows.set(key, { scopeIds: [id], wastedTokens: Number.POSITIVE_INFINITY });
    }
    return yield [...rows.values()];
  }
  const parts = [...spans, ...remainders];
  const windowId = findSmallestWindow({
    from: Math.min(...parts.map((part) => part.from)),
    to: Math.max(...parts.map((part) => part.to)),
  });
  // One project's subjects are a small part of their ranking.
  if (getScopeLabels(prefix).project)
    return yield (await selectRanksByPrefix(db, prefix, windowId)).map(toCandidate);
  for (let offset = 0; ; offset += RANKS_PER_READ) {
    const ranks = await selectRanks(db, { ranking, windowId, offset, limit: RANKS_PER_READ });
    yield ranks.map(toCandidate);
    if (ranks.length < RANKS_PER_READ) return;
  }
}

/**
 * Finds the `limit` rows with the most waste without summing every row. A scope's waste in a window
 * around the range is an upper bound on its waste in the range, so candidates are summed in the
 * window's order until the next one's bound is too low to enter the list. If all rows fit, it may
 * return them unsorted, including those without waste.
 */
async function findTopRows(
  db: Database,
  candidates: AsyncIterable<Candidate[]>,
  limit: number,
  { spans, remainderCounters }: Breakdown,
): Promise<Candidate[]> {
  const topRows: Candidate[] = [];
  const getThreshold = (): number => topRows[limit - 1]?.wastedTokens ?? 0;
  for await (const batch of candidates) {
    // Rows without a bound come in a single batch.
    const isUnbounded = batch[0]?.wastedTokens === Number.POSITIVE_INFINITY;
    if (isUnbounded && batch.length <= limit) return batch;
    while (batch.length > 0) {
      const rows = batch
        .splice(
          0,
          isUnbounded ? batch.length : Math.max(CANDIDATES_PER_SUM, limit - topRows.length),
        )
        .filter((row) => row.wastedTokens > getThreshold());
      if (rows.length === 0) return topRows;
      const sums = await sumWastedTokens(
        db,
        rows.map(({ scopeIds }) => ({ scopeIds, spans })),
      );
      for (const [index, { scopeIds }] of rows.entries()) {
        let wastedTokens = sums[index] ?? 0;
        for (const id of scopeIds) wastedTokens += remainderCounters.get(id)?.wastedTokens ?? 0;
        if (wastedTokens <= getThreshold()) continue;
        topRows.push({ scopeIds, wastedTokens });
        topRows.sort((a, b) => b.wastedTokens - a.wastedTokens).splice(limit);
      }
    }
  }
  return topRows;
}

export async function selectWaste(
  db: Database,
  query: WasteQuery,
  options: ReportOptions,
): Promise<Waste> {
  const { by, limit } = query;
  const range = resolveRange(query, options.now);
  const elapsedMs = getElapsedMs(range, options.now);
  const filter = toFilter(query);
  if (by === "subject" && filter.key !== null) {
    const message = "Waste by subject cannot be filtered by `key`: filter by `project` instead";
    throw new HeadgateError("invalid", message, { fields: { key: message } });
  }
  // Concurrent statements share a round trip.
  const [context, totalsScopeIds] = await Promise.all([
    createQueryContext(db, options),
    selectTotalsScopeIds(db, filter),
  ]);
  const total = new Summary(context.prices);
  const { spans } = partitionStoredRange(context, range, "all");
  const [breakdown] = await Promise.all([
    createBreakdown(context, range, getBreakdownKind(by, filter), filter),
    addRollups(db, [{ scopeIds: totalsScopeIds, spans, summary: total }]),
  ]);
  for (const counters of breakdown.remainderCounters.values()) counters.addTo(total);
  const totals = total.toTotals(elapsedMs);

  const hasWaste = getWastedTokens(totals) > 0;
  const candidates = listCandidates(db, by, filter, breakdown);
  const topRows = hasWaste ? await findTopRows(db, candidates, limit, breakdown) : [];
  const selections = topRows.map(({ scopeIds }) => {
    const summary = new Summary(context.prices);
    for (const scopeId of scopeIds) breakdown.remainderCounters.get(scopeId)?.addTo(summary);
    return { scopeIds, spans: breakdown.spans, summary };
  });
  const [scopes] = await Promise.all([
    selectScopesByIds(
      db,
      topRows.map(({ scopeIds }) => scopeIds[0]),
    ),
    addRollups(db, selections),
  ]);
  const items = selections
    .map(
      ({ summary }, index): WasteRow => ({
        ...getRowNames(by, getScopeLabels(scopes[index] as Scope)),
        ...summary.toTotals(elapsedMs),
      }),
    )
    .filter((row) => getWastedTokens(row) > 0)
    .sort((a, b) => getWastedTokens(b) - getWastedTokens(a));
  return { ...toIsoRange(range), by, totals, items };
}
