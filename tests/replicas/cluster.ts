import type { Replica as ReplicaStatus } from "#contract/replicas.ts";
import { findFreePort } from "../support/free-port.ts";
import { Headgate } from "../support/headgate.ts";
import type { Environment } from "../support/headgate-process.ts";
import { type PartitionMode, TcpProxy } from "./tcp-proxy.ts";
import { waitUntil } from "./wait-until.ts";

export const SECRET = "secret-of-the-replicas-under-test";
/** A request to a follower does not return while the leader is frozen. */
const REQUEST_TIMEOUT_MS = 5000;

/** One server process on PostgreSQL. */
export class Replica extends Headgate {
  /** As of the last `waitUntilStable`. */
  id = "";
  /** False from the signal that stops the process until the next one listens. */
  isServing = false;
  /** In front of this replica, at its advertised URL. */
  readonly linkProxy = new TcpProxy();
  /** Between this replica and PostgreSQL. */
  readonly databaseProxy = new TcpProxy();
  readonly #environment: Environment;

  constructor(databaseUrl: string) {
    super({});
    this.#environment = { HEADGATE_DATABASE_URL: databaseUrl, HEADGATE_SECRET: SECRET };
  }

  get advertisedUrl() {
    return this.#environment.HEADGATE_ADVERTISE_URL ?? this.url;
  }

  /** Routes the connections of later processes through `linkProxy` and `databaseProxy`. */
  async enableProxies() {
    await Promise.all([this.linkProxy.listen(), this.databaseProxy.listen()]);
    this.linkProxy.targetPort = Number(new URL(this.url).port);
    const databaseUrl = new URL(String(this.#environment.HEADGATE_DATABASE_URL));
    this.databaseProxy.targetPort = Number(databaseUrl.port);
    databaseUrl.port = String(this.databaseProxy.port);
    this.#environment.HEADGATE_DATABASE_URL = databaseUrl.href;
    this.#environment.HEADGATE_ADVERTISE_URL = `http://127.0.0.1:${this.linkProxy.port}`;
  }

  override async start(env: Environment = {}) {
    await super.start({ ...this.#environment, ...env });
    this.isServing = true;
  }

  override stop(signal?: NodeJS.Signals) {
    this.isServing = false;
    return super.stop(signal);
  }

  override async close() {
    await super.close();
    this.linkProxy.close();
    this.databaseProxy.close();
  }

  freeze() {
    this.process.child.kill("SIGSTOP");
  }

  thaw() {
    this.process.child.kill("SIGCONT");
  }

  async getHealthStatus() {
    return (await this.#fetch("/api/health")).status;
  }

  async listReplicas(): Promise<ReplicaStatus[]> {
    const { status, text } = await this.#fetch("/api/replicas");
    if (status !== 200) throw new Error(`GET ${this.url}/api/replicas: ${status} ${text}`);
    return JSON.parse(text).items;
  }

  async #fetch(path: string) {
    const response = await fetch(this.url + path, {
      headers: { authorization: `Bearer ${this.adminToken}` },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    return { status: response.status, text: await response.text() };
  }
}

export interface Roles {
  leader: Replica;
  followers: Replica[];
}

/** Several replicas on one database. */
export class ReplicaCluster {
  readonly replicas: Replica[] = [];
  databaseUrl = "";

  /** Starts all replicas at once. Without `hasProxies`, no partition is possible. */
  async start(databaseUrl: string, { replicaCount = 3, hasProxies = true } = {}) {
    this.databaseUrl = databaseUrl;
    for (let index = 0; index < replicaCount; index++) {
      const replica = new Replica(databaseUrl);
      this.replicas.push(replica);
      replica.url = `http://127.0.0.1:${await findFreePort()}`;
      if (hasProxies) await replica.enableProxies();
    }
    await Promise.all(this.replicas.map((replica) => replica.start()));
    return this.waitUntilStable();
  }

  /** Waits until all of `replicas` are healthy, and connected to a leader that is one of them. */
  waitUntilStable(replicas: readonly Replica[] = this.replicas): Promise<Roles> {
    const findLeader = async (observer: Replica) => {
      const statuses = await observer.listReplicas();
      const connected = statuses.filter(({ state }) => state === "connected");
      let leader: Replica | undefined;
      for (const replica of replicas) {
        const status = connected.find(({ url }) => url === replica.advertisedUrl);
        if (!status)
          throw new Error(`${replica.advertisedUrl} is not in ${JSON.stringify(connected)}`);
        replica.id = status.id;
        if (status.role === "leader") leader = replica;
      }
      return (await observer.getHealthStatus()) === 200 ? leader : undefined;
    };
    return waitUntil("the replicas agree on a leader", async () => {
      const [leader, ...others] = await Promise.all(replicas.map(findLeader));
      if (!leader || others.some((other) => other !== leader)) return undefined;
      return { leader, followers: replicas.filter((replica) => replica !== leader) };
    });
  }

  /** Partitions `follower` from `leader`, and from any later leader. It still reaches PostgreSQL. */
  partitionFollower(follower: Replica, leader: Replica, mode: PartitionMode) {
    for (const replica of this.replicas) {
      replica.linkProxy.partition(mode, replica === follower ? leader.id : follower.id);
    }
  }

  /** Ends every partition and freeze, and starts each replica that is stopped. */
  async recover() {
    for (const replica of this.replicas) {
      replica.linkProxy.restore();
      replica.databaseProxy.restore();
      replica.thaw();
    }
    const stoppedReplicas = this.replicas.filter(({ isServing }) => !isServing);
    await Promise.all(stoppedReplicas.map((replica) => replica.start()));
    return this.waitUntilStable();
  }

  /** The last `lineCount` log lines of each replica. */
  formatLogs(lineCount = 40) {
    const formatLog = ({ url, id, logs }: Replica) =>
      `Replica ${id} at ${url}:\n${logs.split("\n").slice(-lineCount).join("\n")}`;
    return this.replicas.map(formatLog).join("\n");
  }

  async [Symbol.asyncDispose]() {
    await Promise.all(this.replicas.map((replica) => replica.close()));
  }
}
