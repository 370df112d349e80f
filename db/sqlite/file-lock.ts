import Sqlite from "better-sqlite3";

export interface FileLock {
  release(): void;
}

/** The CLI's `isFileLocked` briefly holds a shared lock, which `tryLockFile` must wait for. */
const LOCK_TIMEOUT_MS = 250;

function isBusy(error: unknown): boolean {
  return error instanceof Sqlite.SqliteError && error.code === "SQLITE_BUSY";
}

/**
 * Returns `null` when another process holds the lock. Node has no file locks of its own; SQLite's
 * are the operating system's, so a lock is released when its process exits.
 */
export function tryLockFile(file: string): FileLock | null {
  const client = new Sqlite(file, { timeout: LOCK_TIMEOUT_MS });
  try {
    client.pragma("journal_mode = MEMORY");
    client.exec("begin exclusive");
    return { release: (): void => void client.close() };
  } catch (error) {
    client.close();
    if (isBusy(error)) return null;
    throw error;
  }
}

/** Returns `null` when another process holds the lock of `tryLockFile`. It needs no write access. */
export function tryLockFileShared(file: string): FileLock | null {
  const client = new Sqlite(file, { readonly: true, timeout: 0 });
  try {
    client.exec("begin; pragma schema_version");
    return { release: (): void => void client.close() };
  } catch (error) {
    client.close();
    if (isBusy(error)) return null;
    throw error;
  }
}
