import { monitorEventLoopDelay } from "node:perf_hooks";
import { connectDirectly } from "./gateways/gateway.ts";
import { listLitellmGateways } from "./gateways/litellm.ts";
import { createPortkeyStarter, installPortkey } from "./gateways/portkey.ts";
import { formatMeasurement, printTable } from "./harness/report.ts";
import { type BenchOptions, isCaseSelected, type Target } from "./harness/suite.ts";
import type { BurstCase } from "./storm/burst-case.ts";
import { runChangingCapCase } from "./storm/changing-cap.ts";
import { runKnownLimitCase, runLimitTooHighCase, runUnsetLimitCase } from "./storm/fixed-cap.ts";
import { createKnownRateCase } from "./storm/rates.ts";
import { parseShape } from "./storm/shape.ts";
import { runUntaggedLoopsCase } from "./storm/untagged-loops.ts";
import {
  runBurstOverloadCase,
  runSufficientBudgetCase,
  runSustainedOverloadCase,
} from "./storm/wait-budget.ts";

/**
 * Stages run sequentially, and the case sequences of one stage run concurrently. Only the rate
 * cases, which are mostly idle, overlap with others. `cap changes` is last, so that its recovery is
 * measured after they have ended.
 */
const STAGES: Record<string, BurstCase>[][] = [
  [
    {
      "limit known": runKnownLimitCase,
      "untagged loops": runUntaggedLoopsCase,
      "no limit": runUnsetLimitCase,
      "limit too high": runLimitTooHighCase,
      "budget sufficient": runSufficientBudgetCase,
    },
  ],
  [
    { "rpm bucket": createKnownRateCase("rpm", "bucket") },
    { "rpm window": createKnownRateCase("rpm", "window") },
    { "tpm bucket": createKnownRateCase("tpm", "bucket") },
    { "tpm window": createKnownRateCase("tpm", "window") },
    {
      "overload sustained": runSustainedOverloadCase,
      "overload at once": runBurstOverloadCase,
      "cap changes": runChangingCapCase,
    },
  ],
];

/** Runs a burst of agent jobs that exceeds the provider's capacity. */
export async function runStormSuite(options: BenchOptions): Promise<Target[]> {
  const litellmGateways = listLitellmGateways(options);
  const peersWithoutQueue = [connectDirectly, createPortkeyStarter(5), ...litellmGateways];
  const context = {
    shape: parseShape(options.shape),
    seed: options.seed,
    peersWithoutQueue,
    litellmGateways,
  };
  await installPortkey();

  async function runSequence(sequence: Record<string, BurstCase>): Promise<Target[]> {
    const sequenceTargets: Target[] = [];
    for (const [name, runCase] of Object.entries(sequence)) {
      if (!isCaseSelected(name, options)) continue;
      const { description, rows, targets } = await runCase(context);
      printTable(`Storm, ${name}: ${description}`, rows);
      sequenceTargets.push(
        ...targets.map((target) => ({ ...target, name: `${name}, ${target.name}` })),
      );
    }
    return sequenceTargets;
  }

  const targets: Target[] = [];
  const eventLoopDelay = monitorEventLoopDelay({ resolution: 1 });
  eventLoopDelay.enable();
  for (const sequences of STAGES)
    targets.push(...(await Promise.all(sequences.map(runSequence))).flat());
  eventLoopDelay.disable();
  const [p99, max] = [eventLoopDelay.percentile(99), eventLoopDelay.max].map((ns) =>
    formatMeasurement(ns / 1e6, " ms"),
  );
  console.log(`\nEvent-loop delay of the agents and simulators: ${p99} at p99, ${max} at maximum.`);
  return targets;
}
