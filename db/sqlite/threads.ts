import type { StorageDriver } from "../storage.ts";
import { createThreadDriver, StorageThread } from "../storage-thread.ts";
import type { ConnectionOptions } from "./connection.ts";

/** SQLite on two threads: one writer, and one reader whose connection is read-only. */
export function createSqliteDriver(options: ConnectionOptions): StorageDriver {
  return createThreadDriver(
    new StorageThread("storage-worker", import.meta.url, options),
    new StorageThread("storage-worker", import.meta.url, { ...options, isReadOnly: true }),
  );
}
