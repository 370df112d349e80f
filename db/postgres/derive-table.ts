import { is, SQL, sql } from "drizzle-orm";
import * as pg from "drizzle-orm/pg-core";
import {
  getTableConfig,
  type Index,
  type SQLiteColumn,
  SQLiteSyncDialect,
  type SQLiteTable,
} from "drizzle-orm/sqlite-core";
import { translateStatement } from "./dialect.ts";

/** Compares bytewise, as SQLite does, whatever the database's locale. */
const bytewiseText = pg.customType<{ data: unknown }>({ dataType: () => 'text COLLATE "C"' });
const bytea = pg.customType<{ data: unknown }>({ dataType: () => "bytea" });

/**
 * The number of leading columns that fit in a B-tree entry, for the unique indexes whose entries
 * may not. Such an index is not unique here: the single writer looks a row up before inserting it.
 */
const INDEX_PREFIX_LENGTHS: Partial<Record<string, number>> = { call_group_by_labels: 7 };

const derivedTables = new Map<SQLiteTable, pg.PgTable>();

function translateSql(expression: SQL): SQL {
  const text = new SQLiteSyncDialect().sqlToQuery(expression).sql;
  // A `bigint` column needs no check of its type.
  return sql.raw(translateStatement(text.replace(/typeof\(.*?\) = 'integer' and /, "")).text);
}

function isRowId(column: SQLiteColumn): boolean {
  return column.primary && column.getSQLType() === "integer";
}

/** A JSON key may exceed the 2704 bytes of a B-tree entry. SP-GiST has no such limit. */
function isDictionaryKey(column: SQLiteColumn): boolean {
  return column.isUnique && column.name === "key";
}

function createColumnBuilder(column: SQLiteColumn): pg.PgColumnBuilderBase {
  const { name, columnType } = column;
  const type = column.getSQLType();
  if (isRowId(column)) return pg.bigint(name, { mode: "number" }).generatedByDefaultAsIdentity();
  // A custom column holds both numbers and text.
  if (type === "text" || columnType === "SQLiteCustomColumn") return bytewiseText(name);
  // SQLite's integer columns also take fractions and overflowing sums, which quantities may be.
  if (type === "real" || /_(tokens|ms)$/.test(name)) return pg.doublePrecision(name);
  return type === "integer" ? pg.bigint(name, { mode: "number" }) : bytea(name);
}

function deriveColumn(column: SQLiteColumn): pg.PgColumnBuilderBase {
  const builder = createColumnBuilder(column) as pg.PgColumnBuilder;
  if (column.primary) builder.primaryKey();
  if (column.notNull) builder.notNull();
  if (column.isUnique && !isDictionaryKey(column)) builder.unique();
  if (column.default !== undefined) builder.default(column.mapToDriverValue(column.default));
  return builder;
}

/** Each entry of a SQLite index ends with `rowIdColumns`, and the queries rely on that order. */
function deriveIndex({ config }: Index, rowIdColumns: SQLiteColumn[]): pg.IndexBuilder {
  const { name, unique, columns, where } = config;
  const prefixLength = INDEX_PREFIX_LENGTHS[name];
  const terms = unique ? columns.slice(0, prefixLength) : new Set([...columns, ...rowIdColumns]);
  const keys = Array.from(terms, (term) =>
    is(term, SQL) ? sql`(${translateSql(term)})` : sql.raw(`"${term.name}"`),
  );
  const index = (unique && !prefixLength ? pg.uniqueIndex : pg.index)(name).on(...(keys as [SQL]));
  return where ? index.where(translateSql(where)) : index;
}

/**
 * Returns the PostgreSQL equivalent of `table`. `hasRowId` adds SQLite's implicit `rowid` column,
 * for a table that is listed in order of insertion and has no integer key.
 */
export function deriveTable(table: SQLiteTable, { hasRowId = false } = {}): pg.PgTable {
  const { name, columns, indexes, checks, primaryKeys, foreignKeys } = getTableConfig(table);
  const builders = Object.fromEntries(columns.map((column) => [column.name, deriveColumn(column)]));
  if (hasRowId)
    builders.rowid = pg.bigint("rowid", { mode: "number" }).generatedByDefaultAsIdentity();
  const derived = pg.pgTable(name, builders, (derivedTable) => {
    const mapColumns = (source: SQLiteColumn[], target: object = derivedTable): [pg.PgColumn] =>
      source.map((column) => Reflect.get(target, column.name)) as [pg.PgColumn];
    return [
      ...primaryKeys.map((key) => pg.primaryKey({ columns: mapColumns(key.columns) })),
      ...columns
        .filter(isDictionaryKey)
        .map((column) => pg.index(`${name}_by_key`).using("spgist", ...mapColumns([column]))),
      ...checks.map((check) => pg.check(check.name, translateSql(check.value))),
      ...foreignKeys.map((key) => {
        const { columns, foreignColumns, foreignTable } = key.reference();
        return pg
          .foreignKey({
            columns: mapColumns(columns),
            foreignColumns: mapColumns(foreignColumns, derivedTables.get(foreignTable)),
          })
          .onDelete(key.onDelete ?? "no action");
      }),
      ...indexes.map((index) => deriveIndex(index, columns.filter(isRowId))),
    ];
  });
  derivedTables.set(table, derived);
  return derived;
}
