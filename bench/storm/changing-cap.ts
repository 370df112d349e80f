import { setTimeout as sleep } from "node:timers/promises";
import type { Simulator } from "#tools/simulator/simulator.ts";
import { createJobGenerator } from "#tools/simulator/workload.ts";
import type { StartGateway } from "../gateways/gateway.ts";
import { startHaproxy } from "../gateways/haproxy.ts";
import { startHeadgate } from "../gateways/headgate.ts";
import { checkAtMost } from "../harness/report.ts";
import { getMean } from "../harness/statistics.ts";
import { type BurstOptions, type CaseResult, checkNoClientRateLimits } from "./burst-case.ts";
import { type Arrivals, runTrial, type TrialResult, toResultRow } from "./trial.ts";

const FULL_CAP_MS = 8000;
const HALVED_CAP_MS = 20_000;
const RECOVERY_TIMEOUT_MS = 35_000;
const SAMPLE_INTERVAL_MS = 20;
/** Utilization is averaged over this window, so that a brief peak does not count as recovery. */
const WINDOW_MS = 3000;

export async function runChangingCapCase(options: BurstOptions): Promise<CaseResult> {
  const { cap } = options.shape;
  const [headgate, ...peers] = await Promise.all([
    runChangingCapTrial(options, startHeadgate),
    ...options.peersWithoutQueue.map((start) => runChangingCapTrial(options, start)),
    // HAProxy cannot infer a limit, so it is configured with the initial cap.
    runChangingCapTrial(options, startHaproxy, cap),
  ]);
  return {
    description: `cap ${cap}, then ${Math.ceil(cap / 2)}, then ${cap}; no limit (HAProxy ${cap})`,
    rows: [...peers, headgate].map((result) => ({
      ...toResultRow(result),
      "Back to 90% utilization, s": result.recoveryMs / 1000,
    })),
    targets: [
      checkNoClientRateLimits(headgate),
      checkAtMost("back to 90% utilization", headgate.recoveryMs / 1000, 30, " s"),
    ],
  };
}

async function runChangingCapTrial(
  { shape, seed }: BurstOptions,
  start: StartGateway,
  concurrency?: number,
): Promise<TrialResult & { recoveryMs: number }> {
  let recoveryMs: number | undefined;
  const generateJob = createJobGenerator(shape, seed);
  // Each finished job is replaced, so demand always exceeds the provider's capacity.
  const arrivals: Arrivals = async (run, provider) => {
    const agents = Array.from({ length: shape.jobs }, async () => {
      while (recoveryMs === undefined) await run(generateJob());
    });
    await sleep(FULL_CAP_MS);
    provider.configure({ concurrency: Math.ceil(shape.cap / 2) });
    await sleep(HALVED_CAP_MS);
    provider.configure({ concurrency: shape.cap });
    recoveryMs = await measureRecoveryMs(provider, 0.9 * shape.cap);
    await Promise.all(agents);
  };
  const scenario = { provider: { concurrency: shape.cap }, limits: { concurrency }, arrivals };
  const result = await runTrial(start, scenario);
  return { ...result, recoveryMs: recoveryMs ?? Infinity };
}

/** Returns the time until the provider's mean concurrency over `WINDOW_MS` is `minConcurrency`. */
async function measureRecoveryMs(provider: Simulator, minConcurrency: number): Promise<number> {
  const startedAt = performance.now();
  const samples: { atMs: number; running: number }[] = [];
  for (let atMs = 0; atMs < RECOVERY_TIMEOUT_MS; atMs = performance.now() - startedAt) {
    samples.push({ atMs, running: provider.counts.running });
    const recent = samples.filter((sample) => sample.atMs > atMs - WINDOW_MS);
    if (atMs >= WINDOW_MS && getMean(recent.map(({ running }) => running)) >= minConcurrency)
      return atMs;
    await sleep(SAMPLE_INTERVAL_MS);
  }
  return Infinity;
}
