import type { StorageDriver } from "../storage.ts";
import { createThreadDriver, StorageThread } from "../storage-thread.ts";

export interface PostgresDriver extends StorageDriver {
  /** Starts the writer's thread and loads its code, without connecting. */
  warmUp(): void;
}

/** PostgreSQL on two threads: one for the writer's connection, and one for the readers'. */
export function createPostgresDriver(url: string): PostgresDriver {
  const writer = new StorageThread("postgres-worker", import.meta.url, url);
  const reader = new StorageThread("postgres-worker", import.meta.url, url);
  return { ...createThreadDriver(writer, reader), warmUp: () => void writer.start() };
}
