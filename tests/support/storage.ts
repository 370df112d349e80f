import { setImmediate } from "node:timers/promises";
import { migrationsDirectory } from "#core/package.ts";
import { SqliteConnection } from "#db/sqlite/connection.ts";
import { createStorage } from "#db/storage.ts";
import { isPostgres } from "./store.ts";

const postgres = isPostgres ? await import("./storage-postgres.ts") : undefined;

/**
 * Opens a real database on the test's thread. As with a worker, requests are cloned and
 * asynchronous. `client` exists only on SQLite.
 */
export function openStorage(file = ":memory:") {
  const connection =
    postgres?.openConnection(file) ?? new SqliteConnection({ file, migrationsDirectory });
  let requestCount = 0;
  const running = new Set<Promise<unknown>>();
  const storage = createStorage({
    close: () => connection.close(),
    async runOperation(request) {
      const clone = structuredClone(request);
      requestCount++;
      await setImmediate();
      const result = connection.runOperation(clone);
      running.add(result);
      return result.finally(() => running.delete(result));
    },
  });

  /** Resolves once several event-loop iterations have passed without a request. */
  async function waitUntilIdle() {
    for (let previousCount = -1; previousCount !== requestCount;) {
      previousCount = requestCount;
      if (isPostgres) await Promise.allSettled(running);
      for (let iteration = 0; iteration < 4; iteration++) await setImmediate();
      if (isPostgres && running.size > 0) previousCount = -1;
    }
  }

  return {
    storage,
    connection,
    client: connection.client,
    waitUntilIdle,
    /** Runs `work` with the `Database`, in a transaction of its own. */
    transact: (work) => connection.runInTransaction("write", work),
    selectValues: (sql: string) =>
      connection.runInTransaction("lookup", (db) => db.selectValues(sql)),
  };
}
