import { constants, existsSync, mkdtempSync, rmSync } from "node:fs";
import { chmod, copyFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { migrationsDirectory } from "#core/package.ts";
import { connectClient } from "#db/postgres/cluster-setup.ts";
import { beginCopy, copyToPostgres, type DatabaseCopy } from "#db/postgres/copy-database.ts";
import { SqliteConnection } from "#db/sqlite/connection.ts";
import { tryLockFileShared } from "#db/sqlite/file-lock.ts";
import { inspectDatabase } from "#db/sqlite/inspect.ts";
import { createNewerReleaseError, loadCipher } from "./data-directory.ts";
import { accessFile } from "./data-files.ts";

export interface MigrationOptions {
  readonly dataDir: string;
  readonly secret: string | undefined;
  readonly targetUrl: string;
  /** Names the target in messages, because `targetUrl` has a password. */
  readonly targetVariable: string;
  onTable(name: string): void;
}

/** Keeps a server from starting on `dataDir` until `stack` is disposed, and writes nothing. */
function lockSource(dataDir: string, stack: AsyncDisposableStack): void {
  const lockFile = join(dataDir, "server.lock");
  if (!existsSync(lockFile)) return;
  const lock = accessFile(lockFile, tryLockFileShared);
  if (!lock) throw new Error(`A server is running on ${dataDir}. Stop it, and then migrate.`);
  stack.defer(lock.release);
}

/** Opening `file` itself would replay its write-ahead log, and upgrade an older format. */
async function createTemporaryCopy(file: string, stack: AsyncDisposableStack): Promise<string> {
  const directory = mkdtempSync(join(tmpdir(), "headgate-migrate-"));
  const removeDirectory = (): void => rmSync(directory, { recursive: true, force: true });
  process.once("exit", removeDirectory);
  stack.defer(removeDirectory);
  const copy = join(directory, "headgate.db");
  for (const suffix of ["", "-wal"].filter((suffix) => existsSync(file + suffix))) {
    await copyFile(file + suffix, copy + suffix, constants.COPYFILE_FICLONE).catch((error) => {
      if (error.code !== "ENOSPC") throw error;
      throw new Error(`${tmpdir()} has no space for a copy of ${file}. Set TMPDIR.`);
    });
    await chmod(copy + suffix, 0o600);
  }
  return copy;
}

/** Copies a data directory into an empty PostgreSQL database, in one transaction. */
export async function migrateDataDirectory(options: MigrationOptions): Promise<DatabaseCopy> {
  const file = join(options.dataDir, "headgate.db");
  if (!existsSync(file)) throw new Error(`There is no ${file}. Check --data-dir`);
  await using stack = new AsyncDisposableStack();
  lockSource(options.dataDir, stack);
  const target = await connectClient(options.targetUrl, stack, options.targetVariable);
  await beginCopy(target);

  const copy = await createTemporaryCopy(file, stack);
  const { fromNewerRelease, keyCheck } = inspectDatabase(copy, migrationsDirectory, file);
  if (fromNewerRelease) throw createNewerReleaseError(file);
  if (keyCheck === null) throw new Error(`${file} has no data to migrate. Check --data-dir`);
  loadCipher(options, keyCheck);
  const source = new SqliteConnection({ file: copy, migrationsDirectory });
  stack.defer(() => source.close());

  const result = await copyToPostgres(source.client, target, options.onTable).catch((error) => {
    throw new Error(`${error.message} Nothing has been changed.`);
  });
  await target.query("commit");
  return result;
}
