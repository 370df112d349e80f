import type Sqlite from "better-sqlite3";
import type pg from "pg";
import { HELD_LOCKS, LOCK_CLASS } from "./cluster-session.ts";
import { SETUP_LOCK } from "./cluster-setup.ts";
import { copyTable, type Table, type TableCopy } from "./copy-table.ts";
import { getSchemaState, migrateDatabase } from "./migrate.ts";

/** The role or the server may set these, and a large copy outlasts them. */
const DISABLE_TIMEOUTS = `select set_config(name, '0', true) from pg_settings where name in
  ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')`;

/** A table with a foreign key comes after the tables that it refers to. */
const SELECT_TABLES = `select relname as name, json_agg(json_build_object('name', attname,
    'type', atttypid::regtype, 'isIdentity', attidentity <> '') order by attnum) as columns
  from pg_class c join pg_attribute on attrelid = c.oid
  where relnamespace = ${LOCK_CLASS} and relkind = 'r' and attnum > 0 and not attisdropped
  group by c.oid, relname
  order by exists (select from pg_constraint where conrelid = c.oid and contype = 'f'), relname`;

const SELECT_INDEXES = `select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as sql
  from pg_index where indrelid = quote_ident($1)::regclass and not indisunique and not indisexclusion`;

const SELECT_SOURCE_TABLES = `select name from sqlite_master
  where type = 'table' and name not glob 'sqlite_*' and name <> '__drizzle_migrations'`;

export interface DatabaseCopy {
  readonly tables: TableCopy[];
  /** Tables that another program added to the source. */
  readonly skippedTables: string[];
}

/**
 * Begins the transaction of `copyToPostgres`, and throws unless the current schema has no table. A
 * replica or another copy that starts meanwhile waits for that transaction.
 */
export async function beginCopy(target: pg.Client): Promise<void> {
  // It throws for an unsuitable server version, encoding or search_path.
  await getSchemaState(target);
  await target.query("begin isolation level read committed");
  await target.query(DISABLE_TIMEOUTS);
  if ((await target.query(`${HELD_LOCKS} and objid::int4 > 0`)).rowCount)
    throw new Error("Replicas are running on the target database. Migrate into a new, empty one.");
  await target.query(`select pg_advisory_xact_lock(${LOCK_CLASS}::int, ${SETUP_LOCK})`);
  const { rows } = await target.query<Table>(SELECT_TABLES);
  if (rows.length === 0) return;
  throw new Error(
    `The target database is not empty: it has the table "${rows.at(-1)?.name}". Migrate into a new, empty one.`,
  );
}

async function loadTable(
  source: Sqlite.Database,
  target: pg.Client,
  table: Table,
): Promise<TableCopy> {
  // Building an index afterwards is several times as fast as updating it for each row.
  const { rows: indexes } = await target.query(SELECT_INDEXES, [table.name]);
  for (const { name } of indexes) await target.query(`drop index ${name}`);
  const copy = await copyTable(source, target, table);
  for (const { sql } of indexes) await target.query(sql);
  for (const { name } of table.columns.filter((column) => column.isIdentity)) {
    await target.query(
      `select setval(pg_get_serial_sequence($1, $2), max("${name}")) from "${table.name}" where "${name}" > 0`,
      [table.name, name],
    );
  }
  // An empty table keeps the planner's default estimates.
  if (copy.rowCount > 0) await target.query(`analyze "${table.name}"`);
  return copy;
}

/** Creates the tables, and copies and verifies the rows of `source`. The caller commits. */
export async function copyToPostgres(
  source: Sqlite.Database,
  target: pg.Client,
  onTable: (name: string) => void,
): Promise<DatabaseCopy> {
  await migrateDatabase(target);
  const remainingNames = new Set(source.prepare<[], string>(SELECT_SOURCE_TABLES).pluck().all());
  const tables: TableCopy[] = [];
  for (const table of (await target.query<Table>(SELECT_TABLES)).rows) {
    if (!remainingNames.delete(table.name)) continue;
    onTable(table.name);
    const copy = await loadTable(source, target, table).catch((error) => {
      throw new Error(`Cannot copy the table "${table.name}": ${error.message}.`);
    });
    tables.push(copy);
  }
  return { tables, skippedTables: [...remainingNames] };
}
