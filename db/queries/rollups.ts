import { MINUTE_MS } from "#core/time.ts";
import type { Database } from "../database.ts";
import {
  QUARTER_HOUR_RESOLUTION,
  type Range,
  type Resolution,
  type Span,
} from "../rollups/resolutions.ts";
import type { Scope } from "../rollups/scopes.ts";
import { executeIn, insertTuples, selectForEach, selectRowsIn } from "./multi-row.ts";

export interface Rank {
  readonly scopeId: number;
  readonly wastedTokens: number;
}

/** Tables that give an integer `id` to each JSON `key`. */
type DictionaryTable = "rollup_scope" | "priced_model";

const MAX_MINUTE = 2 ** 32 - 1;
const LOW_32_BITS = `(id & ${MAX_MINUTE})`;
const FROM_SPAN = "from rollup where id >= ? and id < ?";

/** A rollup's id is 3 bits of resolution, 28 bits of scope id and 32 bits of minute. */
export function getRollupId(scopeId: number, resolution: Resolution, time: number): bigint {
  return (BigInt(resolution.id * 2 ** 28 + scopeId) << 32n) + BigInt(time / MINUTE_MS);
}

function getIdRange(scopeId: number, { resolution, from, to }: Span): [bigint, bigint] {
  return [getRollupId(scopeId, resolution, from), getRollupId(scopeId, resolution, to)];
}

/** The keys that continue `prefix` with a comma. The hyphen is the character after the comma. */
function getKeyRange(prefix: Scope): [from: string, to: string] {
  const start = JSON.stringify(prefix).slice(0, -1);
  return [`${start},`, `${start}-`];
}

export async function selectId(
  db: Database,
  table: DictionaryTable,
  key: unknown,
): Promise<number | undefined> {
  return (
    await db.selectValues<number>(`select id from ${table} where key = ?`, JSON.stringify(key))
  )[0];
}

export async function ensureId(
  db: Database,
  table: DictionaryTable,
  key: unknown,
): Promise<number> {
  const id = await selectId(db, table, key);
  if (id !== undefined) return id;
  await db.execute(`insert into ${table} (key) values (?)`, JSON.stringify(key));
  return ensureId(db, table, key);
}

export function selectPricedModels(
  db: Database,
  afterId: number,
): Promise<{ id: number; key: string }[]> {
  return db.selectRows("select id, key from priced_model where id > ? order by id", afterId);
}

/** Each of `keys` is a scope as JSON. An unknown one has the id `null`. */
export function selectScopeIds(db: Database, keys: readonly string[]): Promise<(number | null)[]> {
  return selectForEach(
    db,
    "select id from rollup_scope where key = item.key",
    keys.map((key) => [key, "null"]),
  );
}

export async function selectScopesByIds(db: Database, ids: readonly number[]): Promise<Scope[]> {
  const keys = await selectForEach<string>(
    db,
    "select key from rollup_scope where id = cast(item.key as bigint)",
    ids.map((id) => [id, "null"]),
  );
  return keys.map((key) => JSON.parse(String(key)));
}

/** The scopes that start with `prefix` and are longer, with their ids. */
export async function selectScopes(db: Database, prefix: Scope): Promise<[number, Scope][]> {
  const rows = await db.selectRows<{ id: number; key: string }>(
    "select id, key from rollup_scope where key >= ? and key < ? order by key",
    ...getKeyRange(prefix),
  );
  return rows.map(({ id, key }) => [id, JSON.parse(key)]);
}

/** Every provider that history names, in order of id. */
export async function selectProviderIds(db: Database): Promise<string[]> {
  return (await selectScopes(db, ["provider"])).flatMap(([, [, id]]) => id ?? []).sort();
}

/** The rollups of each of `scopeIds` in each of `spans`. */
export interface RollupSelection {
  readonly scopeIds: readonly number[];
  readonly spans: readonly Span[];
}

/** Returns the value of `aggregate` for each of `selections`, or `null` if it has no rollup. */
function aggregateRollups<Value>(
  db: Database,
  aggregate: string,
  selections: readonly RollupSelection[],
): Promise<(Value | null)[]> {
  const formatIdRange = (scopeId: number, span: Span): string => {
    const [fromId, toId] = getIdRange(scopeId, span);
    return `"${fromId}":${toId}`;
  };
  return selectForEach(
    db,
    `select ${aggregate} from jsonb_each(item.value) span cross join rollup
    where rollup.id >= cast(span.key as bigint) and rollup.id < cast(span.value as bigint)`,
    selections.map(({ scopeIds, spans }, index) => [
      index,
      `{${scopeIds.flatMap((id) => spans.map((span) => formatIdRange(id, span)))}}`,
    ]),
  );
}

/** Concatenates each selection's encoded `CounterSet`s, which `addEncoded` reads as their sum. */
export function concatRollups(
  db: Database,
  selections: readonly RollupSelection[],
): Promise<(Uint8Array | null)[]> {
  return aggregateRollups(db, "cast(string_agg(tally, '') as blob)", selections);
}

export function sumWastedTokens(
  db: Database,
  selections: readonly RollupSelection[],
): Promise<(number | null)[]> {
  return aggregateRollups(db, "sum(cast(wasted_tokens as double precision))", selections);
}

/** Each stored one's encoded `CounterSet`. */
export async function selectRollupsByIds(
  db: Database,
  ids: readonly bigint[],
): Promise<Map<bigint, Uint8Array>> {
  const query = "select cast(id as text) as id_text, tally from rollup where id in";
  const rows = await selectRowsIn<{ idText: string; tally: Uint8Array }>(db, query, ids);
  return new Map(rows.map(({ idText, tally }) => [BigInt(idText), tally]));
}

export type RollupTuple = [
  id: bigint,
  wastedTokens: number,
  expiresAt: number | null,
  counters: Uint8Array,
];

/** Empty `counters` delete the rollup. */
export async function saveRollups(db: Database, rollups: readonly RollupTuple[]): Promise<void> {
  const { empty = [], filled = [] } = Object.groupBy(rollups, ([, , , counters]) =>
    counters.length === 0 ? "empty" : "filled",
  );
  await executeIn(
    db,
    "delete from rollup where id in",
    empty.map(([id]) => id),
  );
  await insertTuples(
    db,
    "rollup (id, wasted_tokens, expires_at, tally)",
    filled,
    "on conflict (id) do update set wasted_tokens = excluded.wasted_tokens, tally = excluded.tally",
  );
}

/** From the start of the scope's first quarter hour to the end of its last. */
export async function selectExtent(db: Database, scopeId: number): Promise<Range | null> {
  const resolution = QUARTER_HOUR_RESOLUTION;
  const ids = getIdRange(scopeId, { resolution, from: 0, to: MAX_MINUTE * MINUTE_MS });
  const query = `select ${LOW_32_BITS} ${FROM_SPAN} order by id`;
  const [[first], [last]] = await Promise.all([
    db.selectValues<number>(`${query} limit 1`, ...ids),
    db.selectValues<number>(`${query} desc limit 1`, ...ids),
  ]);
  if (first === undefined || last === undefined) return null;
  return { from: first * MINUTE_MS, to: last * MINUTE_MS + resolution.ms };
}

export interface RankChange extends Rank {
  readonly ranking: number;
  readonly windowId: number;
}

/** `changes` holds each pair of window and scope at most once. */
export function addToRanks(db: Database, changes: readonly RankChange[]): Promise<void> {
  return insertTuples(
    db,
    "waste_rank (id, dimension, window_id, wasted_tokens)",
    changes.map(({ scopeId, ranking, windowId, wastedTokens }) => [
      (BigInt(windowId) << 32n) + BigInt(scopeId),
      ranking,
      windowId,
      wastedTokens,
    ]),
    "on conflict (id) do update set wasted_tokens = waste_rank.wasted_tokens + excluded.wasted_tokens",
  );
}

/** Most waste first. */
export function selectRanks(
  db: Database,
  search: { ranking: number; windowId: number; offset: number; limit: number },
): Promise<Rank[]> {
  return db.selectRows(
    `select ${LOW_32_BITS} as scope_id, wasted_tokens from waste_rank
    where dimension = :ranking and window_id = :windowId and wasted_tokens > 0
    order by wasted_tokens desc, id desc limit :limit offset :offset`,
    search,
  );
}

/** The ranks of the scopes that start with `prefix`, most waste first. */
export function selectRanksByPrefix(
  db: Database,
  prefix: Scope,
  windowId: number,
): Promise<Rank[]> {
  return db.selectRows(
    `select rollup_scope.id as scope_id, wasted_tokens from rollup_scope cross join waste_rank
    where waste_rank.id = cast(? as bigint) + rollup_scope.id
      and key >= ? and key < ? and wasted_tokens > 0
    order by wasted_tokens desc, key`,
    BigInt(windowId) << 32n,
    ...getKeyRange(prefix),
  );
}
