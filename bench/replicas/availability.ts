import type { Replica } from "#tests/replicas/cluster.ts";
import { LOAD_SIMULATION, startLoad } from "#tests/replicas/load.ts";
import { startLoadBalancer } from "#tests/replicas/load-balancer.ts";
import { addTrackedProvider, type TrackedProvider } from "#tests/replicas/tracked-provider.ts";
import { checkAtMost, printTable, type Row } from "../harness/report.ts";
import { getMedian } from "../harness/statistics.ts";
import type { Target } from "../harness/suite.ts";
import { BenchCluster } from "./bench-cluster.ts";

const CONCURRENCY = 8;
const CALLER_COUNT = 16;
const SIMULATION = { ...LOAD_SIMULATION, logSize: Number.POSITIVE_INFINITY };

const LEADER_FAULTS = [
  {
    name: "kill -9",
    inject: (leader: Replica) => leader.kill(),
    roundCount: 7,
    maxPauseSeconds: 2,
  },
  {
    name: "a freeze",
    inject: (leader: Replica) => leader.freeze(),
    roundCount: 3,
    maxPauseSeconds: 10,
  },
];

/** The longest interval between the arrivals of two consecutive calls at the provider. */
function getLongestPauseSeconds({ simulator }: TrackedProvider): number {
  const times = simulator.calls.map(({ arrivedAt }) => arrivedAt);
  return Math.max(...times.map((time, index) => time - (times[index - 1] ?? time))) / 1000;
}

/** Measures the pause in admission when the leader fails while both followers are under load. */
export async function runFailoverCase(): Promise<Target[]> {
  await using cluster = await BenchCluster.create();
  const rows: Row[] = [];
  const targets: Target[] = [];
  for (const { name, inject, roundCount, maxPauseSeconds } of LEADER_FAULTS) {
    const pauses: number[] = [];
    let errorCount = 0;
    for (let round = 0; round < roundCount; round++) {
      const { leader, followers } = await cluster.recover();
      cluster.pinProcesses();
      await using provider = await addTrackedProvider(
        leader,
        { concurrency: CONCURRENCY },
        SIMULATION,
      );
      {
        using load = startLoad(provider, followers, CALLER_COUNT / followers.length);
        await load.waitForProgress();
        await inject(leader);
        await load.waitForProgress();
      }
      await provider.waitForCallsToEnd();
      pauses.push(getLongestPauseSeconds(provider));
      errorCount += provider.listCallerErrors().length;
    }
    const longest = Math.max(...pauses);
    rows.push({
      After: name,
      Rounds: roundCount,
      "Median, s": getMedian(pauses),
      "Longest, s": longest,
    });
    targets.push(
      checkAtMost(
        `longest pause in admission after ${name} of the leader`,
        longest,
        maxPauseSeconds,
        " s",
      ),
      checkAtMost(`followers' caller errors after ${name} of the leader`, errorCount, 0),
    );
  }
  printTable("Pause in admission when the leader fails", rows);
  return targets;
}

export async function runRollingRestartCase(): Promise<Target[]> {
  await using cluster = await BenchCluster.create();
  const { leader, followers } = await cluster.waitUntilStable();
  await using balancer = await startLoadBalancer(cluster.replicas);
  await using provider = await addTrackedProvider(leader, { concurrency: CONCURRENCY }, SIMULATION);
  const startedAt = performance.now();
  {
    using load = startLoad(provider, [balancer], CALLER_COUNT);
    for (const replica of [leader, ...followers]) {
      cluster.pinProcesses();
      await load.waitForProgress();
      await replica.stop();
      await cluster.recover();
    }
    await load.waitForProgress();
  }
  await provider.waitForCallsToEnd();
  printTable("A rolling restart of three replicas behind HAProxy", [
    {
      Calls: provider.results.length,
      "Total, s": (performance.now() - startedAt) / 1000,
      "Longest pause in admission, s": getLongestPauseSeconds(provider),
    },
  ]);
  return [
    checkAtMost("rolling restart, caller errors", provider.listCallerErrors().length, 0),
    checkAtMost(
      "rolling restart, provider's peak concurrency",
      provider.peakConcurrency,
      CONCURRENCY,
    ),
    checkAtMost(
      "rolling restart, wrong or missing records",
      (await provider.listRecordErrors(leader)).length,
      0,
    ),
  ];
}
