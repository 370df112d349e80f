import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { DrizzleQueryError } from "drizzle-orm";
import { Mutex } from "#core/mutex.ts";
import type { Database } from "../database.ts";
import { operations } from "../operations.ts";
import {
  isStorageUnavailable,
  mayBeCommitted,
  POSTGRES_COMMIT_UNKNOWN,
  type StorageDriver,
  type StorageRequest,
  type TransactionMode,
} from "../storage.ts";
import { createUnavailableError, PostgresSession } from "./session.ts";

/** The writer's timeout bounds how long a frozen leader's transaction blocks its successor. */
const TIMEOUTS_MS = { writer: 4000, reader: 60_000 };
const MAX_PREPARED_STATEMENTS = 1000;
const MAX_TERMINATE_ATTEMPTS = 10;
const RESOLVE_INTERVAL_MS = 250;

/** The queries are written for indexes, and a plan made for an empty table outlives its growth. */
const CONFIGURE_SESSION = `select set_config('application_name', :name, false),
  set_config('idle_in_transaction_session_timeout', :timeoutMs, false),
  set_config('idle_session_timeout', '0', false),
  set_config('enable_seqscan', 'off', false), set_config('jit', 'off', false),
  set_config('max_parallel_workers_per_gather', '0', false)`;

/** Once it finds none, no earlier transaction can still commit, however late its packets are. */
const TERMINATE_EARLIER_SESSIONS = `select pg_terminate_backend(pid) from pg_stat_activity
  where application_name = ? and pid <> pg_backend_pid()`;

/** Divides by zero for another epoch, which aborts the statements that are pipelined behind it. */
const CHECK_EPOCH = "select 1 / count(*) from (select from leader where epoch = ? for share) held";
const DIVISION_BY_ZERO = "22012";

type Work<Result> = (db: Database) => Promise<Result>;

/** Runs transactions one at a time, and opens a new session after one has failed. */
export class PostgresConnection implements StorageDriver {
  /** The transactions that are queued or running. */
  pendingCount = 0;
  readonly #url: string;
  readonly #name: string;
  readonly #timeoutMs: number;
  readonly #mutex = new Mutex();
  #session: PostgresSession | undefined;
  /** The last timeout or failure to connect. It also fails the transactions queued at that time. */
  #outage: unknown;
  #isClosed = false;

  constructor(url: string, role: keyof typeof TIMEOUTS_MS) {
    this.#url = url;
    this.#name = `headgate ${role} ${randomUUID()}`;
    this.#timeoutMs = TIMEOUTS_MS[role];
  }

  runOperation({ mode, name, args, epoch }: StorageRequest): Promise<unknown> {
    const work: Work<unknown> = (db) => Reflect.get(operations[mode], name)(db, ...args);
    if (mode === "durableWrite") return this.#runWithKnownOutcome(work, epoch);
    return this.runInTransaction(mode, work, epoch);
  }

  /** If the commit gets no response, this rejects with an error for which `mayBeCommitted` is true. */
  runInTransaction<Result>(
    mode: TransactionMode,
    work: Work<Result>,
    epoch?: number,
  ): Promise<Result> {
    const isReadOnly = mode === "read" || mode === "lookup";
    const earlierOutage = this.#outage;
    this.pendingCount++;
    return this.#mutex.runExclusive(async () => {
      let session: PostgresSession | undefined;
      let epochCheck: Promise<Error | undefined> | undefined;
      let isCommitSent = false;
      try {
        if (this.#outage !== earlierOutage) throw this.#outage;
        session = await this.#ensureSession();
        const isolation = isReadOnly ? "repeatable read read only" : "read committed";
        await session.execute(`begin isolation level ${isolation}`);
        if (!isReadOnly && epoch !== undefined) epochCheck = checkEpoch(session, epoch);
        const result = await work(session);
        isCommitSent = !isReadOnly && !session.failure;
        // A read's result does not depend on the response.
        await (isReadOnly ? session.execute("commit") : session.executeAndCount("commit"));
        return result;
      } catch (thrown) {
        // Drizzle's message quotes the bound values.
        const cause = (thrown instanceof DrizzleQueryError ? thrown.cause : thrown) as Error;
        // This rolls back, and also stops any concurrent branch of `work`.
        const error = session?.abort(cause) ?? cause;
        if (!session || session.isTimedOut) this.#outage = error;
        const epochError = await epochCheck;
        if (epochError) throw epochError;
        if (!isCommitSent || !isStorageUnavailable(error)) throw error;
        throw Object.assign(new Error(error.message), { code: POSTGRES_COMMIT_UNKNOWN });
      } finally {
        this.pendingCount--;
      }
    });
  }

  close(): Promise<void> {
    return this.#mutex.runExclusive(async () => {
      this.#isClosed = true;
      this.#session?.close();
    });
  }

  /**
   * Rejects only if the write is not stored, because the caller's memory must agree with the
   * database. The transaction stores a token. If the commit gets no response, the token is looked
   * up as soon as the server is reachable, however long that takes.
   */
  async #runWithKnownOutcome(work: Work<unknown>, epoch?: number): Promise<unknown> {
    const token = randomUUID();
    let result: unknown;
    const workWithToken: Work<unknown> = async (db) => {
      result = await work(db);
      await db.execute("delete from commit_token where created_at < now() - interval '1 day'");
      // This round trip detects most outages while the outcome is still certain.
      await db.executeAndCount("insert into commit_token (token) values (?)", token);
      return result;
    };
    try {
      return await this.runInTransaction("durableWrite", workWithToken, epoch);
    } catch (error) {
      if (mayBeCommitted(error) && (await this.#isCommitted(token))) return result;
      throw error;
    }
  }

  async #isCommitted(token: string): Promise<boolean> {
    const countTokens: Work<number> = (db) =>
      db.executeAndCount("select from commit_token where token = ?", token);
    for (;;) {
      try {
        return (await this.runInTransaction("lookup", countTokens)) > 0;
      } catch (error) {
        if (this.#isClosed || !isStorageUnavailable(error)) throw error;
        await setTimeout(RESOLVE_INTERVAL_MS);
      }
    }
  }

  async #ensureSession(): Promise<PostgresSession> {
    if (this.#isClosed) throw createUnavailableError("the connection is closed");
    const previous = this.#session;
    if (previous && !previous.failure && previous.statementCount < MAX_PREPARED_STATEMENTS)
      return previous;
    previous?.close();
    const session = new PostgresSession(this.#url, this.#timeoutMs);
    this.#session = session;
    await session.connect();
    await session.executeAndCount(CONFIGURE_SESSION, {
      name: this.#name,
      timeoutMs: this.#timeoutMs,
    });
    for (
      let attempt = 0;
      previous && (await session.executeAndCount(TERMINATE_EARLIER_SESSIONS, this.#name));
      attempt++
    ) {
      if (attempt === MAX_TERMINATE_ATTEMPTS)
        throw session.abort(createUnavailableError("an earlier session is still running"));
      await setTimeout(2 ** attempt);
    }
    return session;
  }
}

/** Resolves with an error if `epoch` is not the leader's. */
function checkEpoch(db: Database, epoch: number): Promise<Error | undefined> {
  return db.executeAndCount(CHECK_EPOCH, epoch).then(
    () => undefined,
    ({ code }) =>
      code === DIVISION_BY_ZERO
        ? createUnavailableError(`epoch ${epoch} is not the leader's`)
        : undefined,
  );
}
