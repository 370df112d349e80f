import {
  CONNECTION_COUNT,
  prepareWorkload,
  runRound,
  STREAM_EVENT_COUNT,
  startProvider,
} from "../cost/workload.ts";
import { readCpuMicros } from "../harness/proc.ts";
import { checkAtMost, printTable } from "../harness/report.ts";
import { getMedian, getSum, measureInterleaved } from "../harness/statistics.ts";
import type { BenchOptions, Target } from "../harness/suite.ts";
import { chatFormat } from "../traffic/api-formats.ts";
import { ClosedLoop } from "../traffic/closed-loop.ts";
import { BenchCluster } from "./bench-cluster.ts";

const WORKLOAD = { name: "60 KB", format: chatFormat, bytes: 60 * 1024 };
const WARM_UP_MS = 10_000;
const ROUND_COUNT = 5;
const ROUND_MS = 4000;
const MAX_FOLLOWER_CALL_RATIO = 0.25;

interface Sample {
  leaderMicros: number;
  postgresMicros: number;
  callsPerSecond: number;
}

/** Returns 0 for a process that has exited. */
function tryReadCpuMicros(pid: number): number {
  try {
    return readCpuMicros(pid);
  } catch {
    return 0;
  }
}

/**
 * Measures the leader's CPU time for a call that it relays, and for one that a follower relays. The
 * followers share the load generator's core. Returns the second time over the first.
 */
async function measureLeaderCost(seed: number, stream: boolean): Promise<number> {
  await using cluster = await BenchCluster.create();
  const { leader, followers } = await cluster.waitUntilStable();
  cluster.pinProcesses([leader]);
  const provider = await startProvider();
  const traffic = prepareWorkload({ ...WORKLOAD, stream }, provider, seed);
  const loops = await Array.fromAsync(
    [leader, ...followers.slice(0, 1)],
    async ({ url }) =>
      new ClosedLoop(
        await cluster.addGateway(url, provider.url, { concurrency: 2 * CONNECTION_COUNT }),
        traffic,
      ),
  );

  const readPostgresMicros = (): Map<number, number> =>
    new Map(cluster.listPostgresPids().map((pid) => [pid, tryReadCpuMicros(pid)]));
  async function measureRound(loop: ClosedLoop, durationMs: number): Promise<Sample> {
    const before = { callCount: loop.callCount, postgres: readPostgresMicros() };
    const { cpuMicrosPerCall, callsPerSecond } = await runRound(loop, provider, durationMs);
    const postgresDeltas = [...readPostgresMicros()].map(([pid, micros]) =>
      Math.max(0, micros - (before.postgres.get(pid) ?? 0)),
    );
    const postgresMicros = getSum(postgresDeltas) / (loop.callCount - before.callCount);
    return { leaderMicros: cpuMicrosPerCall, postgresMicros, callsPerSecond };
  }
  await measureInterleaved(loops, 1, (loop) => measureRound(loop, WARM_UP_MS));
  const samples = await measureInterleaved(loops, ROUND_COUNT, (loop) =>
    measureRound(loop, ROUND_MS),
  );
  await provider.close();

  const getMedians = (field: keyof Sample): number[] =>
    [...samples.values()].map((rounds) => getMedian(rounds.map((round) => round[field])));
  const [ownMicros = Number.NaN, followerMicros = Number.NaN] = getMedians("leaderMicros");
  printTable(
    `Cost of a 60 KB call${stream ? ` with a ${STREAM_EVENT_COUNT}-event stream` : ""}`,
    [ownMicros, followerMicros].map((micros, index) => ({
      "Relayed by": index === 0 ? "The leader" : "A follower",
      "Measured calls a second": getMedians("callsPerSecond")[index] ?? "",
      "Leader's CPU per call, µs": micros,
      "PostgreSQL's CPU per call, µs": getMedians("postgresMicros")[index] ?? "",
      "Calls a second that would fill one core of the leader": 1e6 / micros,
    })),
  );
  return followerMicros / ownMicros;
}

/** The unstreamed case reaches a call rate that shows the leader's capacity. */
export async function runLeaderCostCase({ seed }: BenchOptions): Promise<Target[]> {
  const ratio = await measureLeaderCost(seed, true);
  await measureLeaderCost(seed, false);
  const name = "leader's CPU for a follower's streamed call over its own";
  return [checkAtMost(name, ratio, MAX_FOLLOWER_CALL_RATIO, "×")];
}
