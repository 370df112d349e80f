import type { Database } from "./database.ts";
import type { operations } from "./operations.ts";

export type TransactionMode = keyof typeof operations;

/** One operation of `operations.ts`, with its arguments as plain data. It is one transaction. */
export interface StorageRequest {
  readonly mode: TransactionMode;
  readonly name: string;
  readonly args: unknown[];
  /** On PostgreSQL, a write fails as unavailable unless this is the current leader's epoch. */
  readonly epoch?: number;
}

export interface StorageDriver {
  runOperation(request: StorageRequest): Promise<unknown>;
  close(): Promise<void>;
}

type WithoutDatabase<Operation> = Operation extends (
  db: Database,
  ...args: infer Args
) => infer Result
  ? (...args: Args) => Result
  : never;

/** All that the services know of the database: `storage.read.selectCalls(query)`, and so on. */
export type Storage = {
  readonly [Mode in TransactionMode]: {
    readonly [Name in keyof (typeof operations)[Mode]]: WithoutDatabase<
      (typeof operations)[Mode][Name]
    >;
  };
};

/** Uses proxies, so that the calling thread does not load the operations' code. */
export function createStorage(driver: StorageDriver, epoch?: number): Storage {
  const bindMode = (mode: TransactionMode): unknown =>
    new Proxy(
      {},
      {
        get:
          (_target, name: string) =>
          (...args: unknown[]) =>
            driver.runOperation({ mode, name, args, epoch }),
      },
    );
  return {
    read: bindMode("read"),
    lookup: bindMode("lookup"),
    write: bindMode("write"),
    durableWrite: bindMode("durableWrite"),
  } as Storage;
}

export const POSTGRES_UNAVAILABLE = "POSTGRES_UNAVAILABLE";
export const POSTGRES_COMMIT_UNKNOWN = "POSTGRES_COMMIT_UNKNOWN";

/** Whether a write that failed with `error` may be stored, because its commit got no response. */
export function mayBeCommitted(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === POSTGRES_COMMIT_UNKNOWN;
}

/** Whether the database is unreachable, locked, full or failing, so that the same write may succeed later. */
export function isStorageUnavailable(error: unknown): boolean {
  const { code = "" } = error as NodeJS.ErrnoException;
  return (
    code === POSTGRES_UNAVAILABLE ||
    mayBeCommitted(error) ||
    /^SQLITE_(BUSY|LOCKED|FULL|IOERR|READONLY|CANTOPEN)/.test(code)
  );
}
