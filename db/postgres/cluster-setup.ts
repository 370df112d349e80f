import type { Socket } from "node:net";
import pg from "pg";
import { MAX_REPLICAS } from "#contract/call-id.ts";
import { packageVersion } from "#core/package.ts";
import { createClientConfig } from "./client-config.ts";
import { HELD_LOCKS, LOCK_CLASS } from "./cluster-session.ts";
import { getSchemaState, migrateDatabase } from "./migrate.ts";

/** A failure to connect ends the process, so it waits longer than a running replica does. */
const CONNECT_TIMEOUT_MS = 30_000;
export const SETUP_LOCK = -1;
const LIVE_REPLICAS = `from replica where id in (${HELD_LOCKS})`;
const SELECT_DATABASE_ID = `select oid || ' ' || 'replica'::regclass::oid
  from pg_database where datname = current_database()`;

/** An unencoded delimiter in a password makes its parts the host or the database, which errors quote. */
const UNAMBIGUOUS_URL = /^postgres(ql)?:\/\/[^/?#]*(\/[^?#@]*)?(\?(\w+=[^#]*)?)?$/;

export interface Applicant {
  readonly protocolVersion: number;
  /** Returns the `keyCheck` of a new installation. */
  createKeyCheck(): string;
  /** Throws unless the replica's secret decrypts `keyCheck`. */
  verifyKeyCheck(keyCheck: string): void;
}

export interface Registration {
  readonly replicaId: number;
  readonly keyCheck: string;
  /** Unlike `keyCheck`, it differs in a restored dump. `pg_upgrade` and a standby preserve it. */
  readonly databaseId: string;
  /** The address of the network interface that reaches PostgreSQL, unless that is a Unix socket. */
  readonly localAddress: string | undefined;
}

/** `variable` names `url` in errors. */
export async function connectClient(
  url: string,
  stack: AsyncDisposableStack,
  variable = "HEADGATE_DATABASE_URL",
): Promise<pg.Client> {
  if (!UNAMBIGUOUS_URL.test(url)) {
    throw new Error(
      `${variable} must be a URL such as postgres://user:password@host/database, with a percent-encoded password`,
    );
  }
  try {
    const client = new pg.Client({
      ...createClientConfig(url),
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    });
    // The next query reports the error.
    client.on("error", () => {});
    await client.connect();
    return stack.adopt(client, () => client.end());
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    throw new Error(`Cannot connect to ${variable}: ${message || code}`);
  }
}

async function selectValues<Value>(client: pg.Client, text: string): Promise<Value[]> {
  return (await client.query({ text, rowMode: "array" })).rows.map(([value]) => value);
}

/** A transaction pooler gives two clients one session, or does not keep a client's session. */
async function assertOwnSession(client: pg.Client, other: pg.Client): Promise<void> {
  const pids: unknown[] = [];
  // Two consecutive queries of `client` detect a pooler that alternates between two sessions.
  for (const each of [client, other, client, client])
    pids.push(...(await selectValues(each, "select pg_backend_pid()")));
  if (pids[0] !== pids[1] && pids[0] === pids[2] && pids[0] === pids[3]) return;
  throw new Error(
    "HEADGATE_DATABASE_URL goes through a pooler in transaction mode, which cannot hold session locks. " +
      "Connect directly, or use session pooling.",
  );
}

/** Throws unless this release can use the database beside the replicas that are running. */
async function assertCompatible(
  client: pg.Client,
  state: string,
  protocolVersion: number,
): Promise<void> {
  if (state === "newer") {
    throw new Error(
      `The database's schema version comes from a newer release than this one (${packageVersion}). ` +
        "Upgrade this replica. Nothing has been changed.",
    );
  }
  const isOutdated = state === "older" ? "true" : `protocol_version <> ${protocolVersion}`;
  const versions = await selectValues(
    client,
    `select distinct version ${LIVE_REPLICAS} and ${isOutdated}`,
  );
  if (versions.length === 0) return;
  throw new Error(
    `The running replicas (${versions.join(", ")}) have another ${state === "older" ? "schema" : "protocol"} version than this release (${packageVersion}). ` +
      "Stop all of them, and then start this release. Nothing has been changed.",
  );
}

/** No two replicas have the same remainder of `MAX_REPLICAS`, which keeps their call ids apart. */
async function allocateReplicaId(client: pg.Client): Promise<number> {
  const usedIds = await selectValues<number>(client, `select id ${LIVE_REPLICAS}`);
  for (let attemptCount = 0; attemptCount < MAX_REPLICAS; attemptCount++) {
    const nextId = "select nextval(pg_get_serial_sequence('replica', 'id'))::int";
    const [id = 0] = await selectValues<number>(client, nextId);
    if (usedIds.every((usedId) => (id - usedId) % MAX_REPLICAS !== 0)) return id;
  }
  throw new Error(`${MAX_REPLICAS} replicas are running, which is the maximum.`);
}

/** Creates or upgrades the tables, and checks that the applicant may join. One replica runs it at a time. */
export async function registerReplica(url: string, applicant: Applicant): Promise<Registration> {
  await using stack = new AsyncDisposableStack();
  const client = await connectClient(url, stack);
  await assertOwnSession(client, await connectClient(url, stack));
  await client.query(`select pg_advisory_lock(${LOCK_CLASS}::int, ${SETUP_LOCK})`);
  const selectKeyCheck = async (): Promise<string | undefined> =>
    (await selectValues<string>(client, "select key_check from installation"))[0];

  const state = await getSchemaState(client);
  if (state !== "empty") await assertCompatible(client, state, applicant.protocolVersion);
  const storedKeyCheck = state === "empty" ? undefined : await selectKeyCheck();
  if (storedKeyCheck !== undefined) applicant.verifyKeyCheck(storedKeyCheck);
  const keyCheck = storedKeyCheck ?? applicant.createKeyCheck();
  if (state !== "current") await migrateDatabase(client);
  const insert = "insert into installation (id, key_check) values (1, $1) on conflict do nothing";
  await client.query(insert, [keyCheck]);
  const { localAddress } = client.connection.stream as Socket;
  const [databaseId = ""] = await selectValues<string>(client, SELECT_DATABASE_ID);
  return { replicaId: await allocateReplicaId(client), keyCheck, databaseId, localAddress };
}
