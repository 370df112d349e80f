import { getFirstCallIdAt } from "#contract/call-id.ts";
import { HeadgateError } from "#core/errors.ts";
import { DAY_MS, MINUTE_MS, toIsoTime } from "#core/time.ts";
import type { Database } from "../database.ts";
import { type StoredCall, selectCallsInRange } from "../queries/calls.ts";
import { selectPrunedThrough } from "../queries/pruning.ts";
import { concatRollups, type RollupSelection, selectId, selectScopes } from "../queries/rollups.ts";
import { selectTerminationsInRange } from "../queries/terminations.ts";
import { addEncoded, type Counters } from "./counter-set.ts";
import { type Accumulator, countCallPart, countTermination, listCallParts } from "./counting.ts";
import type { EventLabels, TerminationEvent } from "./events.ts";
import { loadPriceList, type PriceList, type Pricing } from "./prices.ts";
import {
  ceilToMultiple,
  floorToMultiple,
  MINUTE_READ_WINDOW_MS,
  partitionRange,
  QUARTER_HOUR_MS,
  type Range,
  type RangePartition,
} from "./resolutions.ts";
import {
  type Filter,
  getPrefix,
  getResolutions,
  getScopeLabels,
  getTotalsKind,
  isWholeScope,
  matchesFilter,
  type Scope,
  type ScopeKind,
} from "./scopes.ts";

const ROWS_PER_READ = 1000;

const IGNORED: Counters = { add: () => {} };

/** What a report needs besides its query. */
export interface ReportOptions {
  readonly now: number;
  readonly pricing: Pricing;
}

/** One query's view of the stored history. */
export interface StatsQueryContext {
  readonly db: Database;
  readonly now: number;
  readonly prices: PriceList;
  /** The earliest time from which no call or termination has been pruned. */
  readonly eventsFrom: number;
}

export async function createQueryContext(
  db: Database,
  { now, pricing }: ReportOptions,
): Promise<StatsQueryContext> {
  const [, prunedThrough = -1, prices] = await Promise.all([
    db.useGenericPlans(),
    selectPrunedThrough(db),
    loadPriceList(db, pricing),
  ]);
  return { db, now, prices, eventsFrom: ceilToMultiple(prunedThrough + 1, QUARTER_HOUR_MS) };
}

/** The default is the 24 hours up to the end of the current minute. */
export function resolveRange(query: Partial<Range>, now: number): Range {
  const to = query.to ?? floorToMultiple(Math.max(now, query.from ?? 0), MINUTE_MS) + MINUTE_MS;
  const from = query.from ?? to - DAY_MS;
  if (from < to) return { from, to };
  throw new HeadgateError("invalid", "`to` must be later than `from`", {
    fields: { to: "Must be later than `from`" },
  });
}

export function toIsoRange({ from, to }: Range): { from: string; to: string } {
  return { from: toIsoTime(from), to: toIsoTime(to) };
}

export function getElapsedMs({ from, to }: Range, now: number): number {
  return Math.min(to, now) - from;
}

/** Where events are pruned, a rollup counts wholly in the range that holds its start. */
export function partitionStoredRange(
  { now, eventsFrom }: StatsQueryContext,
  { from, to }: Range,
  kind: ScopeKind,
): RangePartition {
  const minutesFrom = ceilToMultiple(now - MINUTE_READ_WINDOW_MS, QUARTER_HOUR_MS);
  const align = (time: number): number =>
    time >= eventsFrom
      ? time
      : Math.max(0, ceilToMultiple(time, time >= minutesFrom ? MINUTE_MS : QUARTER_HOUR_MS));
  return partitionRange({ from: align(from), to: align(to) }, getResolutions(kind), minutesFrom);
}

/** The scopes of one kind that match `filter`, with their ids. */
export async function selectMatchingScopes(
  db: Database,
  kind: ScopeKind,
  filter: Filter,
): Promise<[number, Scope][]> {
  const prefix = getPrefix(kind, filter);
  if (isWholeScope(prefix)) {
    const id = await selectId(db, "rollup_scope", prefix);
    return id === undefined ? [] : [[id, prefix]];
  }
  const scopes = await selectScopes(db, prefix);
  return scopes.filter(([, scope]) => matchesFilter(getScopeLabels(scope), filter));
}

/** The ids of the scopes that add up to a filter's totals. */
export async function selectTotalsScopeIds(db: Database, filter: Filter): Promise<number[]> {
  return (await selectMatchingScopes(db, getTotalsKind(filter), filter)).map(([id]) => id);
}

/** Adds each selection's rollups to its `summary`. */
export async function addRollups(
  db: Database,
  selections: readonly (RollupSelection & { summary: Counters })[],
): Promise<void> {
  const encodedCounters = await concatRollups(db, selections);
  for (const [index, { summary }] of selections.entries()) {
    const encoded = encodedCounters[index];
    if (encoded) addEncoded(encoded, summary);
  }
}

async function forEachRow<Row>(
  selectAfter: (last?: Row) => Promise<Row[]>,
  visit: (row: Row) => void,
): Promise<void> {
  let last: Row | undefined;
  do {
    const rows = await selectAfter(last);
    for (const row of rows) visit(row);
    last = rows[ROWS_PER_READ - 1];
  } while (last !== undefined);
}

/** Counts the calls and terminations of ranges that no rollup fits. */
export async function countEvents(
  context: StatsQueryContext,
  ranges: readonly Range[],
  filter: Filter,
  getTarget: (labels: EventLabels) => Counters,
): Promise<void> {
  await Promise.all(ranges.map((range) => countRangeEvents(context, range, filter, getTarget)));
}

async function countRangeEvents(
  { db, prices }: StatsQueryContext,
  { from, to }: Range,
  filter: Filter,
  getTarget: (labels: EventLabels) => Counters,
): Promise<void> {
  const limit = ROWS_PER_READ;
  const createAccumulator = (labels: EventLabels): Accumulator => {
    const target = getTarget(labels);
    const getCounters = (time: number): Counters => (time < to ? target : IGNORED);
    return { wasteCause: labels.wasteCause, pricedModelId: prices.getModelId(labels), getCounters };
  };
  const callScan = forEachRow<StoredCall>(
    (last) =>
      selectCallsInRange(db, {
        ...filter,
        fromId: last ? last.id + 1 : getFirstCallIdAt(from),
        beforeId: getFirstCallIdAt(to),
        limit,
      }),
    (call) => {
      for (const part of listCallParts(call)) {
        const labels = { ...part.labels, wasteCause: call.wasteCause };
        if (matchesFilter(labels, filter)) countCallPart(createAccumulator(labels), call, part, 1);
      }
    },
  );
  const terminationScan = forEachRow<TerminationEvent>(
    (last) =>
      selectTerminationsInRange(db, {
        from: last?.endedAt ?? from,
        afterId: last?.id ?? 0,
        to,
        limit,
      }),
    (event) => {
      const labels = { ...event, keyId: event.keyId || null };
      if (matchesFilter(labels, filter)) countTermination(createAccumulator(labels), event, 1);
    },
  );
  await Promise.all([callScan, terminationScan]);
}
