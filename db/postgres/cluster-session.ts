import pg from "pg";
import { Mutex } from "#core/mutex.ts";
import { createClientConfig } from "./client-config.ts";

/** PostgreSQL ends a session that is idle for this long, which frees the locks of a frozen process. */
export const LOCK_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 2500;
export const MAX_RELEASED_CALLS_PER_READ = 1000;

/** The first key of every advisory lock, so installations in different schemas are independent. */
export const LOCK_CLASS = "(select oid from pg_namespace where nspname = current_schema())";
/** The second key. A replica's lock has its id, which is positive. */
const LEADER_LOCK = 0;

export const HELD_LOCKS = `select objid::int8 from pg_locks
  where locktype = 'advisory' and granted and objsubid = 2 and classid = ${LOCK_CLASS}
    and database = (select oid from pg_database where datname = current_database())`;

/** A restart of PostgreSQL frees every lock, so they count as held until their owners can reconnect. */
const IS_RESTARTING = "now() - pg_postmaster_start_time() < interval '2 seconds'";

const SELECT_VIEW = `with held as (${HELD_LOCKS})
  select
    coalesce((select epoch from leader), 0) as epoch,
    (select url from replica join leader on replica.id = replica_id) as "leaderUrl",
    ${LEADER_LOCK} in (table held)
      or (${IS_RESTARTING} and exists (select from replica join leader on replica.id = replica_id))
      as "isLeaderLocked",
    exists (select from replica_call) as "hasReleasedCalls",
    (select coalesce(json_agg(json_build_object(
      'id', id, 'url', url, 'version', version, 'protocolVersion', protocol_version,
      'startedAt', started_at, 'reportedEpoch', reported_epoch,
      'isLocked', id in (table held) or ${IS_RESTARTING})), '[]')::text from replica) as replicas`;

export interface ReplicaIdentity {
  readonly id: number;
  readonly url: string;
  readonly version: string;
  readonly protocolVersion: number;
  readonly startedAt: number;
}

export interface ReplicaRow extends ReplicaIdentity {
  readonly reportedEpoch: number;
  readonly isLocked: boolean;
}

export interface ClusterView {
  /** 0 before the first election. */
  readonly epoch: number;
  readonly leaderUrl: string | null;
  readonly isLeaderLocked: boolean;
  readonly hasReleasedCalls: boolean;
  readonly replicas: readonly ReplicaRow[];
}

/** The connection that holds one replica's advisory locks. Any error closes it, and frees them. */
export class ClusterSession {
  holdsLeaderLock = false;
  readonly #url: string;
  readonly #mutex = new Mutex();
  #client: pg.Client | null = null;

  constructor(url: string) {
    this.#url = url;
  }

  /** Connects if necessary, which takes the lock of `replica` and saves its row. Also the heartbeat. */
  async readView(replica: ReplicaIdentity): Promise<ClusterView> {
    if (this.#client === null) await this.#connect(replica);
    return this.selectView();
  }

  /** Rejects unless the session is connected. */
  async selectView(): Promise<ClusterView> {
    const [view] = await this.#query<ClusterView>({ name: "view", text: SELECT_VIEW });
    return { ...(view as ClusterView), replicas: JSON.parse(String(view?.replicas)) };
  }

  /** Takes the leader's lock, and returns a new epoch. Returns `null` if another session holds it. */
  async tryLead(replicaId: number): Promise<number | null> {
    if (!(await this.tryLockLeader())) return null;
    const text = `insert into leader (id, epoch, replica_id) values (1, 1, $1)
      on conflict (id) do update set epoch = leader.epoch + 1, replica_id = $1 returning epoch`;
    const [row] = await this.#query<{ epoch: number }>({ text, values: [replicaId] });
    return row?.epoch ?? null;
  }

  async tryLockLeader(): Promise<boolean> {
    this.holdsLeaderLock ||= await this.#tryLock(LEADER_LOCK);
    return this.holdsLeaderLock;
  }

  async unlockLeader(): Promise<void> {
    if (!this.holdsLeaderLock) return;
    this.holdsLeaderLock = false;
    await this.#query({ text: `select pg_advisory_unlock(${LOCK_CLASS}::int, ${LEADER_LOCK})` });
  }

  async saveRunningCalls(replicaId: number, epoch: number, json: string): Promise<void> {
    const text = "update replica set reported_epoch = $2, running_calls = $3 where id = $1";
    await this.#query({ text, values: [replicaId, epoch, json] });
  }

  async selectRunningCalls(replicaId: number): Promise<string | undefined> {
    const text = "select running_calls as json from replica where id = $1";
    const [row] = await this.#query<{ json: string }>({ text, values: [replicaId] });
    return row?.json;
  }

  async insertReleasedCalls(callIds: string[], reports: string[]): Promise<void> {
    const text = `insert into replica_call (call_id, report)
      select * from unnest($1::text[], $2::text[]) on conflict do nothing`;
    await this.#query({ text, values: [callIds, reports] });
  }

  /** The oldest, as JSON. */
  async selectReleasedCalls(): Promise<string[]> {
    const text = `select report from replica_call order by call_id limit ${MAX_RELEASED_CALLS_PER_READ}`;
    return (await this.#query<{ report: string }>({ text })).map(({ report }) => report);
  }

  async deleteReleasedCalls(callIds: string[]): Promise<void> {
    const text = "delete from replica_call where call_id = any($1)";
    await this.#query({ text, values: [callIds] });
  }

  /** Does nothing if another session holds the replica's lock. */
  async deleteReplica(replicaId: number): Promise<void> {
    const text = `delete from replica
      where id = $1 and pg_try_advisory_xact_lock(${LOCK_CLASS}::int, $1)`;
    await this.#query({ text, values: [replicaId] });
  }

  close(): void {
    // A graceful `end` would wait for a server that does not respond.
    this.#client?.connection.stream.destroy();
    this.#client = null;
    this.holdsLeaderLock = false;
  }

  async #connect({ id, url, version, protocolVersion, startedAt }: ReplicaIdentity): Promise<void> {
    const client = new pg.Client({
      ...createClientConfig(this.#url),
      connectionTimeoutMillis: QUERY_TIMEOUT_MS,
      query_timeout: QUERY_TIMEOUT_MS,
    });
    client.on("error", () => this.#client === client && this.close());
    await client.connect();
    this.#client = client;
    await this.#query({ text: `set idle_session_timeout = ${LOCK_TIMEOUT_MS}` });
    if (!(await this.#tryLock(id))) {
      this.close();
      throw new Error(`An earlier session of replica ${id} still holds its lock`);
    }
    const text = `insert into replica (id, url, version, protocol_version, started_at)
      values ($1, $2, $3, $4, $5) on conflict do nothing`;
    await this.#query({ text, values: [id, url, version, protocolVersion, startedAt] });
  }

  async #tryLock(key: number): Promise<boolean> {
    const text = `select pg_try_advisory_lock(${LOCK_CLASS}::int, $1) as "isLocked"`;
    const [row] = await this.#query<{ isLocked: boolean }>({ text, values: [key] });
    return Boolean(row?.isLocked);
  }

  #query<Row>(query: pg.QueryConfig): Promise<Row[]> {
    const client = this.#client;
    return this.#mutex.runExclusive(async () => {
      try {
        if (client === null) throw new Error("Not connected to PostgreSQL");
        return (await client.query(query)).rows;
      } catch (error) {
        if (this.#client === client) this.close();
        throw error;
      }
    });
  }
}
