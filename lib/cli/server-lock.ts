const SQLITE_BUSY = 5;

/**
 * Returns whether a server holds the exclusive lock of `tryLockFile`. It needs no write access. It uses
 * Node's own SQLite, because loading the server's addon takes a quarter as long as starting Node.
 */
export function isFileLocked(file: string): boolean {
  const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
  using database = new DatabaseSync(file, { readOnly: true, timeout: 0 });
  try {
    database.exec("pragma schema_version");
    return false;
  } catch (error) {
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return true;
    throw error;
  }
}
