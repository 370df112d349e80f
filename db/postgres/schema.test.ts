import pg from "pg";
import { expect, onTestFinished } from "vitest";
import { migrationsDirectory } from "#core/package.ts";
import { createTestDatabase, testWithPostgres } from "#tests/support/postgres.ts";
import { queryPostgres } from "#tests/support/postgres-cluster.ts";
import { SqliteConnection } from "../sqlite/connection.ts";
import { createClientConfig } from "./client-config.ts";
import { getSchemaState, migrateDatabase } from "./migrate.ts";

const POSTGRES_ONLY_TABLES = ["commit_token", "leader", "replica", "replica_call"];

async function connect(url: string) {
  const client = new pg.Client(createClientConfig(url));
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

/** Removes what only the spelling of an expression depends on. */
function normalizeSql(sql: string) {
  return sql
    .toLowerCase()
    .replace(/typeof\(.*?\) = 'integer' and |"\w+"\.|::(double precision|\w+)/g, "")
    .replace("= any (array", "in")
    .replace(/[\s"`()[\]]/g, "");
}

/** Each table's columns, foreign keys, checks and indexes, with one line for each. */
function describeSqlite() {
  const { client } = new SqliteConnection({ file: ":memory:", migrationsDirectory });
  const selectAll = (sql, ...params) => client.prepare(sql).all(...params);
  const tables = selectAll(
    "select name, sql from sqlite_master where type = 'table' and name not glob '__drizzle*' and name not glob 'sqlite*'",
  );
  return tables.flatMap(({ name: table, sql }) => {
    const columns = selectAll("select * from pragma_table_info(?)", table);
    const rowId = columns.find(({ pk, type }) => pk && /^integer$/i.test(type))?.name;
    const indexes = selectAll("select * from pragma_index_list(?)", table).map((index) => {
      const keys = selectAll("select name from pragma_index_info(?)", index.name).map(
        ({ name }) => name ?? "expression",
      );
      const [definition] = selectAll("select sql from sqlite_master where name = ?", index.name);
      const where = normalizeSql(/ where (.*)/is.exec(definition.sql)?.[1] ?? "");
      if (index.unique) return `${index.origin === "pk" ? "primary key" : "unique"} ${keys}`;
      return `index ${[...new Set([...keys, rowId ?? []].flat())]} ${where}`;
    });
    return [
      ...columns.map(({ name, type, notnull, dflt_value }) => {
        const defaultValue = normalizeSql(dflt_value ?? "").replace("false", "0");
        return `column ${name} ${getPostgresType(name, type.toLowerCase())} ${Boolean(notnull)} ${defaultValue}`;
      }),
      ...selectAll("select * from pragma_foreign_key_list(?)", table).map((key) =>
        normalizeSql(
          `foreign key (${key.from}) references ${key.table}(${key.to}) on delete ${key.on_delete}`,
        ),
      ),
      ...Array.from(sql.matchAll(/check\(.*\)/gi), ([check]) => normalizeSql(check)),
      ...(rowId ? [`primary key ${rowId}`] : []),
      ...indexes,
    ].map((line) => `${table}: ${line.trim()}`);
  });
}

function getPostgresType(column: string, sqliteType: string) {
  if (sqliteType === "text" || column === "activity_concurrency") return "text/C";
  if (sqliteType === "real" || /_(tokens|ms)$/.test(column)) return "double precision";
  return { integer: "bigint", blob: "bytea" }[sqliteType];
}

async function describePostgres(client: pg.Client) {
  const selectAll = async (sql) => (await client.query(sql)).rows;
  const columns = await selectAll(`
    select table_name as table, column_name, concat_ws('/', data_type, collation_name) as type,
      is_nullable = 'NO' as is_not_null, column_default
    from information_schema.columns where table_schema = current_schema() and column_name <> 'rowid'`);
  const constraints = await selectAll(`
    select conrelid::regclass::text as table, pg_get_constraintdef(oid) as definition from pg_constraint
    where contype in ('c', 'f') and connamespace = current_schema()::regnamespace`);
  const indexes = await selectAll(`
    select relname as table, indisprimary, indisunique, pg_get_expr(indpred, indrelid) as predicate,
      (select string_agg(coalesce(attname, 'expression'), ',' order by position)
        from unnest(indkey) with ordinality keys (number, position)
        left join pg_attribute on attrelid = indrelid and attnum = number) as keys
    from pg_index join pg_class on oid = indrelid where relnamespace = current_schema()::regnamespace`);
  return [
    ...columns.map((row) => [
      row.table,
      `column ${row.column_name} ${row.type} ${row.is_not_null} ${normalizeSql(row.column_default ?? "")}`,
    ]),
    ...constraints.map((row) => [row.table, normalizeSql(row.definition)]),
    ...indexes.map((row) => {
      const kind = row.indisprimary ? "primary key" : row.indisunique ? "unique" : "index";
      return [row.table, `${kind} ${row.keys} ${normalizeSql(row.predicate ?? "")}`];
    }),
  ]
    .filter(([table]) => !POSTGRES_ONLY_TABLES.includes(table) && table !== "__drizzle_migrations")
    .map(([table, line]) => `${table}: ${line.trim()}`);
}

testWithPostgres(
  "the migrated schemas differ only in the keys that are too long for a B-tree",
  async () => {
    const client = await connect(await createTestDatabase());
    await migrateDatabase(client);
    const sqlite = new Set(describeSqlite());
    const postgres = new Set(await describePostgres(client));
    const labels = "project,provider_id,model,agent_type,key_id,outcome,provider_rate_limited";
    expect([...sqlite.difference(postgres)].sort()).toEqual([
      `call_group: unique ${labels},rate_limited_by,cancelled_while_queued`,
      "priced_model: unique key",
      "rollup_scope: unique key",
    ]);
    expect([...postgres.difference(sqlite)].sort()).toEqual([
      `call_group: index ${labels}`,
      "priced_model: index key",
      "rollup_scope: index key",
    ]);
  },
);

testWithPostgres(
  "everything is created in the current schema, whose state is reported",
  async () => {
    const client = await connect(await createTestDatabase());
    await client.query("set search_path = gateway");
    await expect(getSchemaState(client)).rejects.toThrow("search_path");
    await client.query("create schema gateway");
    expect(await getSchemaState(client)).toBe("empty");
    await migrateDatabase(client);
    await migrateDatabase(client);
    expect(await getSchemaState(client)).toBe("current");
    const { rows } = await client.query(
      "select from pg_class where relnamespace = 'public'::regnamespace",
    );
    expect(rows).toEqual([]);
    await client.query("update __drizzle_migrations set created_at = created_at + 1");
    expect(await getSchemaState(client)).toBe("newer");
    await client.query("update __drizzle_migrations set created_at = 1");
    expect(await getSchemaState(client)).toBe("older");
  },
);

testWithPostgres("a database that is not in UTF-8 is refused", async () => {
  const url = new URL(process.env.HEADGATE_TEST_POSTGRES_URL);
  await queryPostgres(
    url.href,
    "create database latin encoding 'LATIN1' locale 'C' template template0",
  );
  url.pathname = "latin";
  await expect(migrateDatabase(await connect(url.href))).rejects.toThrow("ENCODING 'UTF8'");
});
