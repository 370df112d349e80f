import pg from "pg";
import { createClientConfig } from "#db/postgres/client-config.ts";
import { PostgresConnection } from "#db/postgres/connection.ts";
import { migrateDatabase } from "#db/postgres/migrate.ts";
import { createSuiteDatabase } from "./postgres.ts";

/** Empties every table and restarts every sequence, which is much faster than a migration. */
const RESET_SCHEMA = `do $$ declare name text; begin
  for name in select tablename from pg_tables
    where schemaname = current_schema() and tablename <> '__drizzle_migrations'
  loop execute format('delete from %I', name); end loop;
  perform setval(oid, 1, false) from pg_class
    where relkind = 'S' and relnamespace = current_schema()::regnamespace;
end $$`;

const databaseUrl = await createSuiteDatabase();
const unusedSchemas: string[] = [];
const urlsByFile = new Map<string, Promise<string>>();
let schemaCount = 0;

async function prepareSchema(schema: string) {
  const url = new URL(databaseUrl);
  url.searchParams.set("options", `-c search_path=${schema}`);
  const client = new pg.Client(createClientConfig(url.href));
  await client.connect();
  await client.query(`create schema if not exists ${schema}; ${RESET_SCHEMA}`);
  await migrateDatabase(client);
  await client.end();
  return url.href;
}

/** A `PostgresConnection` to an empty schema, or to the one that `file` was first opened with. */
export function openConnection(file: string) {
  const isTemporary = file === ":memory:";
  const schema = (isTemporary && unusedSchemas.pop()) || `test_${schemaCount++}`;
  const url = isTemporary
    ? prepareSchema(schema)
    : urlsByFile.getOrInsertComputed(file, () => prepareSchema(schema));
  const opened = url.then((href) => new PostgresConnection(href, "writer"));
  let closed: Promise<void> | undefined;
  return {
    runInTransaction: async (mode, work) => (await opened).runInTransaction(mode, work),
    runOperation: async (request) => (await opened).runOperation(request),
    close() {
      closed ??= opened.then(async (connection) => {
        await connection.close();
        if (isTemporary) unusedSchemas.push(schema);
      });
      return closed;
    },
  };
}
