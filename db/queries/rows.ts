import {
  and,
  desc,
  getTableColumns,
  getTableName,
  lt,
  type Placeholder,
  type SQL,
  sql,
} from "drizzle-orm";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import type { Page } from "#contract/fields.ts";
import { createInvalidFieldsError } from "#contract/validate.ts";
import type { Database } from "../database.ts";
import { insertTuples } from "./multi-row.ts";

export interface PageQuery {
  readonly limit: number;
  readonly cursor?: string;
}

/** A placeholder for each of `fields`, for a prepared `values` or `set`. */
export function createPlaceholders(fields: readonly string[]): Record<string, Placeholder> {
  return Object.fromEntries(fields.map((field) => [field, sql.placeholder(field)]));
}

/** PostgreSQL rejects the table-qualified names that drizzle writes for `target` columns. */
export async function upsertRow(
  db: Database,
  table: SQLiteTable,
  keyFields: string[],
  row: object,
): Promise<void> {
  const upsert = db.prepare(`upsert ${getTableName(table)}`, (orm) => {
    const columns = Object.fromEntries(listInsertedColumns(table));
    const set = createPlaceholders(Object.keys(columns));
    const target = sql.raw(keyFields.map((field) => columns[field]?.name).join());
    return orm.insert(table).values(set).onConflictDoUpdate({ target, set });
  });
  await upsert.run({ ...row });
}

export async function insertRow<Table extends SQLiteTable>(
  db: Database,
  table: Table,
  row: Table["$inferInsert"],
): Promise<void> {
  const fields = Object.keys(row);
  await db
    .prepare(`insert ${getTableName(table)} ${fields}`, (orm) =>
      orm.insert<SQLiteTable>(table).values(createPlaceholders(fields)),
    )
    .run(row);
}

/** Every column but the integer key, which the database generates. */
function listInsertedColumns(table: SQLiteTable): [field: string, SQLiteColumn][] {
  return Object.entries(getTableColumns(table)).filter(
    ([, column]) => !column.primary || column.dataType !== "number",
  );
}

/** `clause` follows the values. */
export function insertRows<Table extends SQLiteTable>(
  db: Database,
  table: Table,
  rows: readonly Table["$inferInsert"][],
  clause?: string,
): Promise<void> {
  const entries = listInsertedColumns(table);
  const tuples = rows.map((row) =>
    entries.map(([field, column]) => {
      const value = Reflect.get(row, field) ?? column.default ?? null;
      return value === null ? null : column.mapToDriverValue(value);
    }),
  );
  const into = `${getTableName(table)} (${entries.map(([, column]) => column.name)})`;
  return insertTuples(db, into, tuples, clause);
}

/** No two of `rows` have the same values in `keyFields`. */
export function upsertRows(
  db: Database,
  table: SQLiteTable,
  keyFields: string[],
  rows: readonly Record<string, unknown>[],
): Promise<void> {
  const target = keyFields.map((field) => getTableColumns(table)[field]?.name);
  const updates = listInsertedColumns(table).map(([, { name }]) => `${name} = excluded.${name}`);
  return insertRows(db, table, rows, `on conflict (${target}) do update set ${updates}`);
}

/** Parses a cursor of integers joined by `_`. The last is a row's id, so it is never negative. */
export function parseCursor(cursor: string | undefined, length: number): number[] | undefined {
  if (cursor === undefined) return undefined;
  const parts = cursor.split("_");
  if (parts.length === length && /^(?:-?\d{1,16}_)*\d{1,16}$/.test(cursor))
    return parts.map(Number);
  throw createInvalidFieldsError({ cursor: "Must be the nextCursor of an earlier page" });
}

/** `rows` holds one row more than `limit` if a next page exists. */
export function toPage<Row, Item>(
  rows: Row[],
  limit: number,
  toItem: (row: Row) => Item,
  getCursor: (row: Row) => string,
): Page<Item> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { items: rows.slice(0, limit).map(toItem), nextCursor: last ? getCursor(last) : null };
}

/** One page of `table` in reverse order of insertion, which its integer `id` or its `rowid` gives. */
export async function selectNewestFirst<Table extends SQLiteTable>(
  db: Database,
  table: Table,
  { limit, cursor }: PageQuery,
  where?: SQL,
): Promise<Page<Table["$inferSelect"]>> {
  const columns = getTableColumns<SQLiteTable>(table);
  const rowid = columns.id?.dataType === "number" ? sql<number>`id` : sql<number>`rowid`;
  const [before] = parseCursor(cursor, 1) ?? [];
  // Drizzle's own mapping inspects a column's class for each cell, which takes longer than the query.
  const rows = await db.orm
    .select({ rowid, row: columns })
    .from<SQLiteTable>(table)
    .where(and(where, before === undefined ? undefined : lt(rowid, before)))
    .orderBy(desc(rowid))
    .limit(limit + 1)
    .values();
  const entries = Object.entries(columns);
  function toRow(values: unknown[]): Record<string, unknown> {
    const row: Record<string, unknown> = {};
    for (const [index, [field, column]] of entries.entries()) {
      const value = values[index + 1];
      row[field] = value === null ? null : column.mapFromDriverValue(value);
    }
    return row;
  }
  return toPage(rows, limit, toRow, ([rowid]) => String(rowid));
}
