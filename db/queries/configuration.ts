import { and, eq, getTableColumns, gte, isNull, lt, or, type SQL, sql } from "drizzle-orm";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import type { LimitChange, LimitChangeQuery } from "#contract/config.ts";
import type { Page } from "#contract/fields.ts";
import { toIsoTime } from "#core/time.ts";
import type { Database } from "../database.ts";
import { agentType, category, limitChange, project, setting } from "../schema/configuration.ts";
import { modelProvider, providerModel, providerPool } from "../schema/providers.ts";
import { retirePrices } from "./retired-prices.ts";
import { insertRows, type PageQuery, selectNewestFirst, upsertRows } from "./rows.ts";

const MAX_LIMIT_CHANGES = 100_000;

const tables = {
  settings: setting,
  providers: modelProvider,
  models: providerModel,
  pools: providerPool,
  projects: project,
  agentTypes: agentType,
  categories: category,
};

export type ConfigurationTable = keyof typeof tables;
export type ConfigurationRows = {
  [Table in ConfigurationTable]: (typeof tables)[Table]["$inferSelect"][];
};

/** Upserts `row`, or deletes the row with the primary key `key` if `row` is `null`. */
export interface RowChange {
  readonly table: ConfigurationTable;
  readonly key: Record<string, string>;
  readonly row: Record<string, unknown> | null;
}

/** Each table's rows in order of insertion. */
export async function selectConfiguration(db: Database): Promise<ConfigurationRows> {
  const rows: Record<string, unknown> = {};
  for (const [name, table] of Object.entries(tables)) {
    rows[name] = await db.orm.select().from(table).orderBy(sql`rowid`);
  }
  return rows as ConfigurationRows;
}

/** Returns the rows' names or ids. `providerId` selects one provider's models. */
export async function selectConfigurationPage(
  db: Database,
  table: ConfigurationTable,
  { providerId, ...query }: PageQuery & { readonly providerId?: string },
): Promise<Page<string>> {
  const where = providerId === undefined ? undefined : eq(providerModel.providerId, providerId);
  const { items, nextCursor } = await selectNewestFirst(db, tables[table], query, where);
  return { items: items.map((row) => ("id" in row ? row.id : row.name)), nextCursor };
}

async function deleteRow(
  db: Database,
  { table: name, key }: RowChange,
  now: number,
): Promise<void> {
  if (name === "providers" || name === "models") {
    await retirePrices(db, now, key.providerId ?? key.id ?? "", key.name);
  }
  const table: SQLiteTable = tables[name];
  const columns = getTableColumns(table);
  const conditions = Object.entries(key).map(([field, value]) => sql`${columns[field]} = ${value}`);
  await db.orm.delete(table).where(and(...conditions));
}

/** In `changes`, a deleted provider must precede its models, so that it retires their prices. */
export async function saveConfiguration(
  db: Database,
  changes: RowChange[],
  limitChanges: (typeof limitChange.$inferInsert)[],
  now: number,
): Promise<void> {
  for (const change of changes) if (change.row === null) await deleteRow(db, change, now);
  // `tables` lists a parent's table before its children's.
  for (const [name, table] of Object.entries(tables)) {
    const upserts = changes.filter((change) => change.table === name);
    const rows = upserts.map(({ row }) => row).filter((row) => row !== null);
    await upsertRows(db, table, Object.keys(upserts[0]?.key ?? {}), rows);
  }
  await insertRows(db, limitChange, limitChanges);
  await db.execute(
    "delete from limit_change where id <= (select max(id) from limit_change) - ?",
    MAX_LIMIT_CHANGES,
  );
}

function isNullOrEqual(column: SQLiteColumn, name: string | undefined): SQL | undefined {
  return name === undefined ? undefined : or(isNull(column), eq(column, name));
}

export async function selectLimitChangePage(
  db: Database,
  query: LimitChangeQuery,
): Promise<Page<LimitChange>> {
  const where = and(
    query.from === undefined ? undefined : gte(limitChange.changedAt, query.from),
    query.to === undefined ? undefined : lt(limitChange.changedAt, query.to),
    isNullOrEqual(limitChange.providerId, query.provider),
    isNullOrEqual(limitChange.project, query.project),
  );
  const { items, nextCursor } = await selectNewestFirst(db, limitChange, query, where);
  return {
    items: items.map(({ id: _id, ...row }) => ({ ...row, changedAt: toIsoTime(row.changedAt) })),
    nextCursor,
  };
}
