import { type Replica, ReplicaCluster } from "#tests/replicas/cluster.ts";
import { PostgresCluster } from "#tests/support/postgres-cluster.ts";
import { type Gateway, type GatewayLimits, PROVIDER_KEY } from "../gateways/gateway.ts";
import { listProcessTree, pinProcessTree } from "../harness/pinning.ts";

function getReplicaPid(replica: Replica): number {
  return Number(replica.process.child.pid);
}

/** Three replicas without proxies, on a PostgreSQL server that syncs its commits. */
export class BenchCluster extends ReplicaCluster {
  readonly #postgres = new PostgresCluster({ fsync: true });

  static async create(): Promise<BenchCluster> {
    const cluster = new BenchCluster();
    await cluster.#postgres.start();
    await cluster.start(await cluster.#postgres.createDatabase(), { hasProxies: false });
    return cluster;
  }

  listPostgresPids(): number[] {
    return listProcessTree(Number(this.#postgres.pid));
  }

  /** Moves PostgreSQL and `replicas` to `SERVER_CORE`. They start on the core of this process. */
  pinProcesses(replicas: Replica[] = this.replicas): void {
    for (const pid of [Number(this.#postgres.pid), ...replicas.map(getReplicaPid)])
      pinProcessTree(pid);
  }

  /** Creates a provider and a client key, and returns the provider's gateway at `origin`. */
  async addGateway(origin: string, providerUrl: string, limits: GatewayLimits): Promise<Gateway> {
    const { leader } = await this.waitUntilStable();
    const { key } = await leader.createKey();
    const id = `provider-${crypto.randomUUID()}`;
    await leader.addProvider({ id, baseUrl: `${providerUrl}/v1`, apiKey: PROVIDER_KEY, ...limits });
    let checkedCount = 0;
    return {
      name: "Three replicas",
      pid: getReplicaPid(leader),
      baseUrl: `${origin}/p/${id}`,
      apiKey: key,
      headers: {},
      async assertRecordCount(expectedCount) {
        const { totals } = await leader.api("GET", `/api/stats?provider=${id}`);
        checkedCount += expectedCount;
        if (totals.calls !== checkedCount) {
          throw new Error(`Expected ${checkedCount} call records, got ${totals.calls}.`);
        }
      },
      stop: async () => {},
    };
  }

  override async [Symbol.asyncDispose](): Promise<void> {
    await super[Symbol.asyncDispose]();
    await this.#postgres.destroy();
  }
}
