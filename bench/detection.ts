import type { Simulator } from "#tools/simulator/simulator.ts";
import {
  CONNECTION_COUNT,
  prepareWorkload,
  runRound,
  STREAM_EVENT_COUNT,
  startProvider,
  type Workload,
} from "./cost/workload.ts";
import { startHeadgate } from "./gateways/headgate.ts";
import { checkBelow, printTable, type Row } from "./harness/report.ts";
import { getMedian, getPercentile, measureInterleaved } from "./harness/statistics.ts";
import { type BenchOptions, isCaseSelected, type Target } from "./harness/suite.ts";
import { chatFormat } from "./traffic/api-formats.ts";
import { ClosedLoop } from "./traffic/closed-loop.ts";

const WARM_UP_MS = 1500;
const ROUND_COUNT = 9;
const ROUND_MS = 550;
const MAX_EXTRA_PERCENT = 10;

const CASES: Workload[] = [
  { name: "1 KB", bytes: 1024 },
  { name: "60 KB", bytes: 60 * 1024 },
  { name: "400 KB of JSON", bytes: 400 * 1024, content: "json" as const },
  { name: `${STREAM_EVENT_COUNT}-event stream`, bytes: 1024, stream: true },
].flatMap(({ name, ...fields }) => [
  { ...fields, format: chatFormat, name: `${name}, single calls` },
  { ...fields, format: chatFormat, name: `${name}, loops`, isLoop: true },
]);

/** Measures the CPU time per call of one server, with `detectActivities` alternately off and on. */
export async function runDetectionSuite(options: BenchOptions): Promise<Target[]> {
  const rows: Row[] = [];
  const targets: Target[] = [];
  const provider = await startProvider();
  const gateway = await startHeadgate(provider.url, { concurrency: 2 * CONNECTION_COUNT });
  for (const detectionCase of CASES.filter(({ name }) => isCaseSelected(name, options))) {
    const [off = [], on = []] = await measureCase(detectionCase, gateway, provider, options.seed);
    const extraPercents = on.map((micros, round) => 100 * (micros / (off[round] ?? 0) - 1));
    const extraPercent = getMedian(extraPercents);
    rows.push({
      Calls: detectionCase.name,
      "Off, µs": getMedian(off),
      "On, µs": getMedian(on),
      "Extra, %": extraPercent,
      Quartiles: [25, 75].map((rank) => getPercentile(extraPercents, rank).toFixed(1)).join(" to "),
    });
    targets.push(
      checkBelow(`${detectionCase.name}, extra CPU`, extraPercent, MAX_EXTRA_PERCENT, "%"),
    );
  }
  await gateway.stop();
  await provider.close();
  printTable("CPU per call of loop detection", rows);
  return targets;
}

/** Returns the microseconds per call of each round: first with detection off, then on. */
async function measureCase(
  workload: Workload,
  gateway: Awaited<ReturnType<typeof startHeadgate>>,
  provider: Simulator,
  seed: number,
): Promise<number[][]> {
  const loop = new ClosedLoop(gateway, prepareWorkload(workload, provider, seed));
  async function measureRound(detectActivities: boolean, durationMs: number): Promise<number> {
    await gateway.api("PATCH", "/api/settings", { detectActivities });
    return (await runRound(loop, provider, durationMs)).cpuMicrosPerCall;
  }
  async function countActivities(): Promise<number> {
    const stats = await gateway.api<{ totals: { completedActivities: number } }>(
      "GET",
      "/api/stats",
    );
    return stats.totals.completedActivities;
  }

  await measureInterleaved([false, true], 1, (isOn) => measureRound(isOn, WARM_UP_MS));
  const countBefore = await countActivities();
  const samples = await measureInterleaved([false, true], ROUND_COUNT, (isOn) =>
    measureRound(isOn, ROUND_MS),
  );
  const loopCount = (await countActivities()) - countBefore;
  if (loopCount > 0 !== Boolean(workload.isLoop)) {
    throw new Error(`${workload.name}: ${loopCount} loops were detected.`);
  }
  return [...samples.values()];
}
