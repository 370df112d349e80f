import { join } from "node:path";
import { type MigrationMeta, readMigrationFiles } from "drizzle-orm/migrator";
import type pg from "pg";
import { migrationsDirectory } from "#core/package.ts";

const MIN_SERVER_VERSION = 15;
const JOURNAL_TABLE = "__drizzle_migrations";

export type SchemaState = "empty" | "older" | "current" | "newer";

function readMigrations(): MigrationMeta[] {
  return readMigrationFiles({ migrationsFolder: join(migrationsDirectory, "postgres") });
}

/** Returns the time of the last applied migration, or 0. Throws if the database is unsuitable. */
async function selectLastMigrationTime(client: pg.Client): Promise<number> {
  const { rows } = await client.query(
    `select current_setting('server_version_num')::integer / 10000 as version,
      current_setting('server_encoding') as encoding, current_schema() as schema,
      exists (select from pg_tables where schemaname = current_schema() and tablename = $1) as has_journal`,
    [JOURNAL_TABLE],
  );
  const [{ version, encoding, schema, has_journal: hasJournal }] = rows;
  if (version < MIN_SERVER_VERSION) {
    throw new Error(
      `Headgate needs PostgreSQL ${MIN_SERVER_VERSION} or later, but the server runs version ${version}.`,
    );
  }
  if (encoding !== "UTF8") {
    throw new Error(
      `The database's encoding is ${encoding}. Create the database with ENCODING 'UTF8'.`,
    );
  }
  if (schema === null) {
    throw new Error("The connection's search_path names no schema that exists and is usable.");
  }
  if (!hasJournal) return 0;
  const journal = await client.query(`select max(created_at) as time from ${JOURNAL_TABLE}`);
  return Number(journal.rows[0].time);
}

/** Compares the connection's current schema with this release's, and writes nothing. */
export async function getSchemaState(client: pg.Client): Promise<SchemaState> {
  const lastTime = await selectLastMigrationTime(client);
  const expectedTime = Math.max(...readMigrations().map((migration) => migration.folderMillis));
  if (lastTime === 0) return "empty";
  if (lastTime === expectedTime) return "current";
  return lastTime < expectedTime ? "older" : "newer";
}

/**
 * Applies the missing migrations to the connection's current schema, atomically, and within the
 * caller's transaction if one is open. Drizzle's migrator needs the privilege to create schemas,
 * and drizzle-kit qualifies foreign keys with `public`.
 */
export async function migrateDatabase(client: pg.Client): Promise<void> {
  const lastTime = await selectLastMigrationTime(client);
  const statements = readMigrations()
    .filter(({ folderMillis }) => folderMillis > lastTime)
    .flatMap(({ sql, hash, folderMillis }) => [
      ...sql.map((statement) => statement.replaceAll('"public".', "")),
      `insert into ${JOURNAL_TABLE} (hash, created_at) values ('${hash}', ${folderMillis})`,
    ]);
  if (statements.length === 0) return;
  const createJournal = `create table if not exists ${JOURNAL_TABLE}
    (id serial primary key, hash text not null, created_at bigint)`;
  // The statements of one simple query run in one transaction.
  await client.query([createJournal, ...statements].join(";\n"));
}
