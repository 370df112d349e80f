import { setImmediate } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { DrizzleQueryError } from "drizzle-orm";
import { drizzle as drizzleSynchronous } from "drizzle-orm/better-sqlite3";
import { migrate } from "drizzle-orm/better-sqlite3/migrator";
import { drizzle, type SqliteRemoteDatabase } from "drizzle-orm/sqlite-proxy";
import { LRUCache } from "lru-cache";
import { Mutex } from "#core/mutex.ts";
import { type Database, toCamelCase, toRowObjects } from "../database.ts";
import { operations } from "../operations.ts";
import type { StorageDriver, StorageRequest, TransactionMode } from "../storage.ts";

/** The end of a response waits this long for another process's write lock. */
const BUSY_TIMEOUT_MS = 20;
const MAX_CACHED_STATEMENTS = 500;

export interface ConnectionOptions {
  /** `:memory:` opens a temporary database. */
  readonly file: string;
  readonly migrationsDirectory: string;
  /** Opens a database that a writer has already migrated. */
  readonly isReadOnly?: boolean;
}

interface CachedStatement {
  readonly statement: Sqlite.Statement;
  readonly keys: string[];
}

/** Runs operations on the calling thread. The server opens one on each storage thread. */
export class SqliteConnection implements Database, StorageDriver {
  readonly client: Sqlite.Database;
  readonly #mutex = new Mutex();
  #isRunningWork = false;
  readonly #queries = new Map<string, unknown>();
  readonly #statements = new LRUCache<string, CachedStatement>({
    max: MAX_CACHED_STATEMENTS,
    memoMethod: (sql) => {
      const statement = this.client.prepare(sql);
      return { statement, keys: statement.reader ? statement.columns().map(toCamelCase) : [] };
    },
  });

  readonly orm: SqliteRemoteDatabase = drizzle(async (sql, params, method) => {
    const { statement } = this.#getStatement(sql);
    if (method === "run") return { ...statement.run(params), rows: [] };
    return { rows: statement.raw()[method === "get" ? "get" : "all"](params) as unknown[] };
  });

  constructor({ file, migrationsDirectory, isReadOnly = false }: ConnectionOptions) {
    this.client = new Sqlite(file, { readonly: isReadOnly });
    if (isReadOnly) return;
    this.client.pragma("journal_mode = WAL");
    // A migration that rebuilds a table must not cascade into the rows that refer to it.
    this.client.pragma("foreign_keys = OFF");
    migrate(drizzleSynchronous(this.client), { migrationsFolder: migrationsDirectory });
    this.client.pragma("foreign_keys = ON");
    // A commit does not wait for the disk, except in `durableWrite`.
    this.client.pragma("synchronous = NORMAL");
    // Each write is small, and the undo log of a multi-row statement would go to a temporary file.
    this.client.pragma("temp_store = MEMORY");
    this.client.pragma(`busy_timeout = ${BUSY_TIMEOUT_MS}`);
  }

  async selectRows<Row>(sql: string, ...params: unknown[]): Promise<Row[]> {
    const { statement, keys } = this.#getStatement(sql);
    return toRowObjects(statement.raw().all(...params) as unknown[][], keys);
  }

  async selectValues<Value>(sql: string, ...params: unknown[]): Promise<Value[]> {
    return this.#getStatement(sql)
      .statement.pluck()
      .all(...params) as Value[];
  }

  async execute(sql: string, ...params: unknown[]): Promise<void> {
    this.#getStatement(sql).statement.run(...params);
  }

  async executeAndCount(sql: string, ...params: unknown[]): Promise<number> {
    return this.#getStatement(sql).statement.run(...params).changes;
  }

  prepare<Query>(key: string, build: (orm: SqliteRemoteDatabase) => { prepare(): Query }): Query {
    return this.#queries.getOrInsertComputed(key, () => build(this.orm).prepare()) as Query;
  }

  useIndex(table: string, index: string): string {
    return `${table} indexed by ${index}`;
  }

  ignoreIndex(column: string): string {
    return `+${column}`;
  }

  matchIndexPrefix(column: string, value: string): string {
    return `${column} = ${value}`;
  }

  async useGenericPlans(): Promise<void> {}

  runOperation({ mode, name, args }: StorageRequest): Promise<unknown> {
    return this.runInTransaction(mode, () => Reflect.get(operations[mode], name)(this, ...args));
  }

  /** A write takes the lock first, so that a locked database fails before any work is done. */
  runInTransaction<Result>(
    mode: TransactionMode,
    work: (db: Database) => Promise<Result>,
  ): Promise<Result> {
    return this.#mutex.runExclusive(async () => {
      try {
        if (mode === "durableWrite") this.client.pragma("synchronous = FULL");
        await this.execute(mode === "read" || mode === "lookup" ? "begin" : "begin immediate");
        this.#isRunningWork = true;
        const result = await work(this);
        await this.execute("commit");
        return result;
      } catch (error) {
        // SQLite rolls back by itself after some errors.
        if (this.client.inTransaction) this.client.exec("rollback");
        // Lets the concurrent branches of `work` fail before the next transaction begins.
        await setImmediate();
        // Drizzle's message quotes the bound values.
        throw error instanceof DrizzleQueryError ? error.cause : error;
      } finally {
        this.#isRunningWork = false;
        if (mode === "durableWrite") this.client.pragma("synchronous = NORMAL");
      }
    });
  }

  close(): Promise<void> {
    return this.#mutex.runExclusive(async () => void this.client.close());
  }

  /** After a rollback, a concurrent branch of the same operation must not commit by itself. */
  #getStatement(sql: string): CachedStatement {
    if (this.#isRunningWork && !this.client.inTransaction)
      throw new Sqlite.SqliteError("The transaction was rolled back", "SQLITE_IOERR");
    return this.#statements.memo(sql);
  }
}
