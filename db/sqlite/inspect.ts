import { statSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { readMigrationFiles } from "drizzle-orm/migrator";

export interface Inspection {
  /** The file is missing, or no migration has been applied to it. */
  readonly isEmpty: boolean;
  readonly fromNewerRelease: boolean;
  readonly keyCheck: string | null;
}

function readValue(client: Sqlite.Database, table: string, expression: string): unknown {
  const exists = client.prepare("select 1 from sqlite_master where name = ?").get(table);
  return exists && client.prepare(`select ${expression} from ${table}`).pluck().get();
}

/** Reads what decides whether a database may be opened, and writes nothing. Errors name `displayPath`. */
export function inspectDatabase(
  file: string,
  migrationsDirectory: string,
  displayPath: string = file,
): Inspection {
  // SQLite would delete the write-ahead log of a zero-length file.
  if (!statSync(file, { throwIfNoEntry: false })?.size) {
    return { isEmpty: true, fromNewerRelease: false, keyCheck: null };
  }
  const client = new Sqlite(file, { readonly: true });
  try {
    const migrationTimes = readMigrationFiles({ migrationsFolder: migrationsDirectory }).map(
      (migration) => migration.folderMillis,
    );
    const lastAppliedTime = readValue(client, "__drizzle_migrations", "max(created_at)");
    if (Number(lastAppliedTime) > Math.max(...migrationTimes))
      return { isEmpty: false, fromNewerRelease: true, keyCheck: null };
    const keyCheck = readValue(client, "installation", "key_check");
    return {
      isEmpty: !lastAppliedTime,
      fromNewerRelease: false,
      keyCheck: typeof keyCheck === "string" ? keyCheck : null,
    };
  } catch (error) {
    if (!(error instanceof Sqlite.SqliteError && /NOTADB|CORRUPT/.test(error.code))) throw error;
    throw new Error(
      `${displayPath} is damaged (${error.message}). Restore a backup. Nothing has been changed.`,
    );
  } finally {
    client.close();
  }
}
