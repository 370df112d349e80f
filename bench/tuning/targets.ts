import { checkAtLeast, checkAtMost, checkBelow } from "../harness/report.ts";
import type { Target } from "../harness/suite.ts";
import {
  BURST_SHAPE,
  type Cost,
  measureCap,
  measureOrder,
  measureOverload,
  measureRate,
  measureRecovery,
  measureTightBudget,
  type RateShape,
} from "./measures.ts";

function getMax<Name extends string>(runs: Record<Name, number>[], name: Name): number {
  return Math.max(...runs.map((run) => run[name]));
}

function buildCostTargets(
  name: string,
  runs: Cost[],
  overIdeal: number,
  mayReject: boolean,
): Target[] {
  const rejectedPercent = getMax(runs, "rejectedPercent");
  return [
    checkAtMost(`${name}, jobs failed`, getMax(runs, "failedJobCount"), 0),
    checkAtMost(`${name}, time over ideal`, getMax(runs, "overIdeal"), overIdeal, "×"),
    mayReject
      ? checkBelow(`${name}, attempts rejected`, rejectedPercent, 10, "%")
      : checkAtMost(`${name}, attempts rejected`, rejectedPercent, 0, "%"),
  ];
}

/** Every case of the burst workload, each by its worst seed. */
export function measureBurstTargets(seeds: number[]): Target[] {
  const measureSeeds = <Shape, Result>(
    measure: (shape: Shape, seed: number) => Result,
    shape: Shape,
  ): Result[] => seeds.map((seed) => measure(shape, seed));
  const measureKnownRate = (provider: Pick<RateShape["provider"], "requests" | "tokens">): Cost[] =>
    measureSeeds(measureRate, {
      provider: { ...provider, hasRetryAfter: true },
      callMs: BURST_SHAPE.callMs,
      isLimitSet: true,
    });
  const recoveries = measureSeeds(measureRecovery, BURST_SHAPE);
  const doubled = { ...BURST_SHAPE, jobs: 2 * BURST_SHAPE.jobs };
  const sustained = { ...BURST_SHAPE, jobs: 5 * BURST_SHAPE.jobs, load: 2 };
  return [
    ...buildCostTargets(
      "limit known",
      measureSeeds(measureCap, { ...BURST_SHAPE, limit: BURST_SHAPE.cap }),
      1.08,
      false,
    ),
    checkAtLeast(
      "limit known, first-come job time over ours",
      Math.min(...measureSeeds(measureOrder, BURST_SHAPE)),
      1.6,
      "×",
    ),
    ...buildCostTargets("no limit", measureSeeds(measureCap, BURST_SHAPE), 1.2, true),
    ...buildCostTargets(
      "limit too high",
      measureSeeds(measureCap, { ...BURST_SHAPE, limit: 10 }),
      1.2,
      true,
    ),
    checkAtMost("cap changes, jobs failed", getMax(recoveries, "failedJobCount"), 0),
    checkAtMost("cap changes, back to 90% use", getMax(recoveries, "recoveryMs") / 1000, 30, " s"),
    ...buildCostTargets(
      "rpm set",
      measureKnownRate({ requests: { limit: 120, burst: 2 } }),
      1 / 0.9,
      false,
    ),
    ...buildCostTargets(
      "tpm set",
      measureKnownRate({ tokens: { limit: 100_000, algorithm: "window" } }),
      1 / 0.9,
      false,
    ),
    checkAtMost(
      "budget sufficient, jobs failed",
      Math.max(...measureSeeds(measureTightBudget, BURST_SHAPE)),
      0,
    ),
    checkAtMost(
      "overload at once, waste over first-come",
      Math.max(...measureSeeds(measureOverload, doubled)),
      0.5,
      "×",
    ),
    checkAtMost(
      "overload sustained, waste over first-come",
      Math.max(...measureSeeds(measureOverload, sustained)),
      0.5,
      "×",
    ),
  ];
}
