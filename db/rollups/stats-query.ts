import type {
  ProviderStats,
  ProviderStatsQuery,
  ProviderTotals,
  Stats,
  StatsPoint,
  StatsQuery,
} from "#contract/stats.ts";
import type { Database } from "../database.ts";
import { selectUnaggregatedImports } from "../queries/imports.ts";
import { selectExtent, selectId, selectProviderIds } from "../queries/rollups.ts";
import { getDefaultBucketSize, listBuckets } from "./buckets.ts";
import {
  addRollups,
  countEvents,
  createQueryContext,
  getElapsedMs,
  partitionStoredRange,
  type ReportOptions,
  resolveRange,
  selectTotalsScopeIds,
  toIsoRange,
} from "./query-context.ts";
import { getTotalsKind, toFilter } from "./scopes.ts";
import { Summary } from "./summary.ts";

async function selectHistoryRange(db: Database): Promise<Stats["history"]> {
  const scopeId = await selectId(db, "rollup_scope", ["all"]);
  const extent = scopeId === undefined ? null : await selectExtent(db, scopeId);
  return extent && toIsoRange(extent);
}

export async function selectStats(
  db: Database,
  query: StatsQuery,
  options: ReportOptions,
): Promise<Stats> {
  const { now } = options;
  const range = resolveRange(query, now);
  const bucketSize = query.bucket ?? getDefaultBucketSize(range);
  const filter = toFilter(query);
  // Concurrent statements share a round trip.
  const [context, scopeIds, history, pendingImports] = await Promise.all([
    createQueryContext(db, options),
    selectTotalsScopeIds(db, filter),
    selectHistoryRange(db),
    selectUnaggregatedImports(db),
  ]);
  const buckets = listBuckets(range, bucketSize, query.tz).map((bucket) => {
    const part = { from: Math.max(bucket.from, range.from), to: Math.min(bucket.to, range.to) };
    const partition = partitionStoredRange(context, part, getTotalsKind(filter));
    return { bucket, part, scopeIds, ...partition, summary: new Summary(context.prices) };
  });
  if (scopeIds.length > 0) {
    await Promise.all([
      addRollups(db, buckets),
      ...buckets.map(({ remainders, summary }) =>
        countEvents(context, remainders, filter, () => summary),
      ),
    ]);
  }
  const total = new Summary(context.prices);
  const series = buckets.map(({ bucket, part, summary }): StatsPoint => {
    total.include(summary);
    const { from: start, to: end } = toIsoRange(bucket);
    return { start, end, ...summary.toTotals(getElapsedMs(part, now)) };
  });
  return {
    ...toIsoRange(range),
    bucket: bucketSize,
    totals: total.toTotals(getElapsedMs(range, now)),
    series,
    history,
    importPending: pendingImports.length > 0,
  };
}

/** Each provider's totals, as `selectStats` gives them with that provider as a filter. */
export async function selectProviderStats(
  db: Database,
  query: ProviderStatsQuery,
  options: ReportOptions,
): Promise<ProviderStats> {
  const range = resolveRange(query, options.now);
  const filter = toFilter(query);
  const [context, providerIds] = await Promise.all([
    createQueryContext(db, options),
    filter.provider ? [filter.provider] : selectProviderIds(db),
  ]);
  const { spans, remainders } = partitionStoredRange(context, range, "provider");
  const summaries = new Map<string | null, Summary>();
  const getSummary = (providerId: string | null): Summary =>
    summaries.getOrInsertComputed(providerId, () => new Summary(context.prices));
  const selections = await Promise.all(
    providerIds.map(async (provider) => ({
      scopeIds: await selectTotalsScopeIds(db, { ...filter, provider }),
      spans,
      summary: getSummary(provider),
    })),
  );
  await Promise.all([
    addRollups(db, selections),
    countEvents(context, remainders, filter, ({ providerId }) => getSummary(providerId)),
  ]);
  const items: ProviderTotals[] = [];
  for (const providerId of providerIds) {
    const totals = getSummary(providerId).toTotals(getElapsedMs(range, context.now));
    if (Object.values(totals).some(Boolean)) items.push({ providerId, ...totals });
  }
  return { ...toIsoRange(range), items };
}
