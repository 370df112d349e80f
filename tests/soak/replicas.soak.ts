import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, test } from "vitest";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import type { Replica } from "../replicas/cluster.ts";
import {
  expectInvariants,
  startClusterForFile,
  startPostgresForFile,
} from "../replicas/fixture.ts";
import { LOAD_SIMULATION, startLoad } from "../replicas/load.ts";
import { startLoadBalancer } from "../replicas/load-balancer.ts";
import { type PartitionMode, partitionModes } from "../replicas/tcp-proxy.ts";
import { addTrackedProvider, type TrackedProvider } from "../replicas/tracked-provider.ts";
import { printReport } from "./size.ts";

const SEED = Number(process.env.SOAK_SEED ?? 1);
const ROUND_COUNT = 50;
const CONCURRENCY = 9;
const CALLERS_PER_REPLICA = 4;
/** Faults end before, near and after the link timeout of 3 s and the lock timeout of 5 s. */
const MAX_FAULT_MS = 9000;

interface Round {
  provider: TrackedProvider;
  leader: Replica;
  follower: Replica;
  mode: PartitionMode;
  /** Disposed when the fault ends. */
  cleanup: AsyncDisposableStack;
}

const postgres = startPostgresForFile();
const cluster = startClusterForFile(postgres.createDatabase);

/** The calls of a frozen replica stop counting when its lock expires, but still run. */
function freeze(provider: TrackedProvider, replica: Replica) {
  replica.freeze();
  provider.exemptOpenCalls(replica);
}

const faults: Record<string, (round: Round) => unknown> = {
  "kill the leader": ({ leader }) => leader.kill(),
  "kill a follower": ({ follower }) => follower.kill(),
  "freeze the leader": ({ provider, leader }) => freeze(provider, leader),
  "freeze a follower": ({ provider, follower }) => freeze(provider, follower),
  "partition a follower": ({ leader, follower, mode }) =>
    cluster.partitionFollower(follower, leader, mode),
  "partition a follower and kill the leader": ({ leader, follower, mode }) => {
    cluster.partitionFollower(follower, leader, mode);
    return leader.kill();
  },
  "partition the leader from PostgreSQL": ({ leader, mode }) =>
    leader.databaseProxy.partition(mode),
  "stop PostgreSQL": async ({ mode, cleanup }) =>
    cleanup.use(await postgres.stop(mode === "reset" ? "immediate" : "fast")),
};
const ROLLING_RESTART = "restart each replica behind HAProxy";

const random = createSeededRandom(SEED);
const faultNames = [...Object.keys(faults), ROLLING_RESTART];
// Each fault occurs equally often, in a random order.
const rounds = Array.from({ length: ROUND_COUNT }, (_, index) => ({
  sortKey: random(0, 2 ** 30),
  name: faultNames[index % faultNames.length],
  mode: partitionModes[random(0, 1)],
  followerIndex: random(0, 1),
  durationMs: random(0, MAX_FAULT_MS),
})).sort((left, right) => left.sortKey - right.sortKey);

const rows = new Map(
  faultNames.map((name) => [name, { Fault: name, "Passed rounds": 0, "Served calls": 0 }]),
);
afterAll(() => printReport(`Faults of three replicas, with SOAK_SEED=${SEED}`, ...rows.values()));

async function restartEachReplica(provider: TrackedProvider) {
  await using balancer = await startLoadBalancer(cluster.replicas);
  {
    using load = startLoad(provider, [balancer], CALLERS_PER_REPLICA * cluster.replicas.length);
    for (const replica of cluster.replicas) {
      await load.waitForProgress();
      await replica.stop();
      await cluster.recover();
    }
  }
  await provider.waitForCallsToEnd();
}

test.each(rounds)(
  "round %$: $name ($mode, $durationMs ms)",
  { timeout: 180_000 },
  async ({ name, mode, followerIndex, durationMs }) => {
    const { leader, followers } = await cluster.waitUntilStable();
    await using provider = await addTrackedProvider(
      leader,
      { concurrency: CONCURRENCY },
      LOAD_SIMULATION,
    );
    if (name === ROLLING_RESTART) await restartEachReplica(provider);
    else {
      await provider.holdStreams(cluster.replicas);
      provider.simulator.configure({ hold: false });
      using load = startLoad(provider, cluster.replicas, CALLERS_PER_REPLICA);
      await load.waitForProgress();
      {
        await using cleanup = new AsyncDisposableStack();
        await faults[name]({ provider, leader, follower: followers[followerIndex], mode, cleanup });
        await sleep(durationMs);
      }
      await cluster.recover();
      await load.waitForProgress();
    }
    await expectInvariants(provider, leader, CONCURRENCY);
    const row = rows.get(name);
    row["Passed rounds"]++;
    row["Served calls"] += provider.results.filter(({ callId }) => callId).length;
  },
);
