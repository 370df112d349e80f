import type { SqliteRemoteDatabase } from "drizzle-orm/sqlite-proxy";

/**
 * What a driver gives the queries, which are written in SQL that SQLite and PostgreSQL both accept.
 * `params` are positional values for `?`, or one object for `:name`.
 */
export interface Database {
  readonly orm: SqliteRemoteDatabase;
  /** Each row's keys are its column names in camelCase. */
  selectRows<Row>(sql: string, ...params: unknown[]): Promise<Row[]>;
  /** Returns the first column of each row. */
  selectValues<Value>(sql: string, ...params: unknown[]): Promise<Value[]>;
  /**
   * On PostgreSQL, this and drizzle's writes cost no round trip: they do not wait for the server,
   * and a failure is thrown by a later statement or by the commit.
   */
  execute(sql: string, ...params: unknown[]): Promise<void>;
  /** Returns the number of changed rows. */
  executeAndCount(sql: string, ...params: unknown[]): Promise<number>;
  /** Builds a drizzle query once for each `key`; building costs several times more than running. */
  prepare<Query>(key: string, build: (orm: SqliteRemoteDatabase) => { prepare(): Query }): Query;
  /** Planner hint: returns the `from` item that reads `table` through `index`. */
  useIndex(table: string, index: string): string;
  /** Planner hint: returns `column` in a form for which no index is chosen. */
  ignoreIndex(column: string): string;
  /**
   * Planner hint: returns the condition `column = value`, where `column` must be the first of an
   * index. With `column` first in `order by`, only such an index can give the order.
   */
  matchIndexPrefix(column: string, value: string): string;
  /**
   * Planner hint for the rest of the transaction, whose queries each have one good plan for any
   * values: nested loops over indexes, in the order of `order by`. Each is then planned only once.
   */
  useGenericPlans(): Promise<void>;
}

export function toCamelCase({ name }: { name: string }): string {
  return name.replace(/_(.)/g, (_match, letter: string) => letter.toUpperCase());
}

export function toRowObjects<Row>(rows: unknown[][], keys: readonly string[]): Row[] {
  return rows.map((values) => {
    const row: Record<string, unknown> = {};
    for (const [index, key] of keys.entries()) row[key] = values[index];
    return row as Row;
  });
}
