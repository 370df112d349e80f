import { drizzle, type SqliteRemoteDatabase } from "drizzle-orm/sqlite-proxy";
import pg from "pg";
import { type Database, toCamelCase, toRowObjects } from "../database.ts";
import { POSTGRES_UNAVAILABLE } from "../storage.ts";
import { createClientConfig, encodeValue } from "./client-config.ts";
import { type TranslatedStatement, translateStatement } from "./dialect.ts";

/**
 * SQLSTATE prefixes after which the same statement may succeed: connection, read-only server, idle
 * transaction, deadlock or recovery conflict, resources, lock timeout, shutdown and I/O.
 */
const TRANSIENT_SQLSTATE = /^(08|25006|25P03|40|53|55P03|57|58)/;

/** Without the values, the planner misjudges the number of rows, and would favor these methods. */
const USE_GENERIC_PLANS = `select set_config('plan_cache_mode', 'force_generic_plan', true),
  set_config('enable_bitmapscan', 'off', true), set_config('enable_sort', 'off', true),
  set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
  set_config('enable_material', 'off', true)`;

export function createUnavailableError(reason: string): Error {
  const error = new Error(`PostgreSQL is unavailable: ${reason}`);
  return Object.assign(error, { code: POSTGRES_UNAVAILABLE });
}

/** Drops the fields of `error` that quote bound values, and such values in a data exception. */
function toStorageError(error: Error): Error {
  const { message, code } = error as NodeJS.ErrnoException;
  if (!(error instanceof pg.DatabaseError) || TRANSIENT_SQLSTATE.test(code ?? ""))
    return createUnavailableError(message || String(code));
  const redacted = code?.startsWith("22") ? message.replace(/".*"/s, "(value)") : message;
  return Object.assign(new Error(redacted), { code });
}

/**
 * One connection, until its first error. Statements are pipelined: only one whose result is needed
 * costs a round trip, and a failure of any other is thrown by the next that is awaited.
 */
export class PostgresSession implements Database {
  /** The first error. The socket is then closed, so the server rolls back. */
  failure: Error | undefined;
  isTimedOut = false;
  readonly #client: pg.Client;
  readonly #timeoutMs: number;
  readonly #statements = new Map<string, TranslatedStatement & { name: string }>();
  readonly #rowKeys = new Map<string, string[]>();
  readonly #queries = new Map<string, unknown>();
  #pendingCount = 0;
  #timer: NodeJS.Timeout | undefined;

  readonly orm: SqliteRemoteDatabase = drizzle(async (sql, params, method) => {
    if (method === "run") return this.execute(sql, ...params).then(() => ({ rows: [] }));
    const { rows } = await this.#query(sql, params);
    return { rows: method === "get" ? (rows[0] as unknown[]) : rows };
  });

  /** The session fails if the server owes a response and sends none for `timeoutMs`. */
  constructor(url: string, timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
    this.#client = new pg.Client({ ...createClientConfig(url), pipeline: true });
    this.#client.on("error", (error) => this.abort(toStorageError(error)));
  }

  get statementCount(): number {
    return this.#statements.size;
  }

  async connect(): Promise<void> {
    await this.#client.connect().catch(({ message, code }) => {
      throw this.abort(createUnavailableError(message || code));
    });
  }

  async selectRows<Row>(sql: string, ...params: unknown[]): Promise<Row[]> {
    const { rows, fields } = await this.#query(sql, params);
    return toRowObjects(
      rows,
      this.#rowKeys.getOrInsertComputed(sql, () => fields.map(toCamelCase)),
    );
  }

  async selectValues<Value>(sql: string, ...params: unknown[]): Promise<Value[]> {
    return (await this.#query(sql, params)).rows.map(([value]) => value);
  }

  async execute(sql: string, ...params: unknown[]): Promise<void> {
    if (this.failure) throw this.failure;
    this.#query(sql, params).catch(() => {});
  }

  async executeAndCount(sql: string, ...params: unknown[]): Promise<number> {
    return (await this.#query(sql, params)).rowCount ?? 0;
  }

  prepare<Query>(key: string, build: (orm: SqliteRemoteDatabase) => { prepare(): Query }): Query {
    return this.#queries.getOrInsertComputed(key, () => build(this.orm).prepare()) as Query;
  }

  useIndex(table: string): string {
    return table;
  }

  ignoreIndex(column: string): string {
    return column;
  }

  /**
   * The planner would drop a column that equals a value from `order by`. With `between`, a bound
   * on the index's next column would not end the scan.
   */
  matchIndexPrefix(column: string, value: string): string {
    return `${column} in (${value}, ${value})`;
  }

  useGenericPlans(): Promise<void> {
    return this.execute(USE_GENERIC_PLANS);
  }

  /** Closes the socket, and returns the session's first error. */
  abort(error: Error): Error {
    this.failure ??= error;
    this.#client.connection.stream.destroy();
    return this.failure;
  }

  /** Does not wait for the server, which may be unreachable. */
  close(): void {
    if (this.failure) return;
    this.#client.connection.end();
    this.#client.connection.stream.end(() => this.abort(createUnavailableError("closed")));
  }

  #query(sql: string, params: unknown[]): Promise<pg.QueryArrayResult> {
    if (this.failure) return Promise.reject(this.failure);
    const { name, text, parameterNames } = this.#statements.getOrInsertComputed(sql, () => ({
      ...translateStatement(sql),
      name: `s${this.#statements.size}`,
    }));
    const named = params[0] as Record<string, unknown>;
    const values = parameterNames.length > 0 ? parameterNames.map((key) => named[key]) : params;
    this.#coalesceWrites();
    if (this.#pendingCount++ === 0) this.#timer = setTimeout(this.#onTimeout, this.#timeoutMs);
    const { promise, resolve, reject } = Promise.withResolvers<pg.QueryArrayResult>();
    const query = { name, text, values: values.map(encodeValue), rowMode: "array" as const };
    this.#client.query(query, (error, result) => {
      if (--this.#pendingCount === 0) clearTimeout(this.#timer);
      else this.#timer?.refresh();
      if (error) this.abort(toStorageError(error));
      // The server reports success for the `commit` of a failed transaction, and rolls back.
      if (this.failure) reject(this.failure);
      else resolve(result);
    });
    return promise;
  }

  /** Sends the statements of one run of microtasks in one system call. */
  #coalesceWrites(): void {
    const { stream } = this.#client.connection;
    if (stream.writableCorked) return;
    stream.cork();
    process.nextTick(() => stream.uncork());
  }

  readonly #onTimeout = (): void => {
    this.isTimedOut = true;
    this.abort(createUnavailableError(`no response within ${this.#timeoutMs} ms`));
  };
}
