import { startHeadgateServer } from "./harness/headgate-server.ts";
import {
  checkAtLeast,
  checkAtMost,
  formatMeasurement,
  printTable,
  type Row,
} from "./harness/report.ts";
import { getMedian, getSum } from "./harness/statistics.ts";
import { type BenchOptions, isCaseSelected, type Target } from "./harness/suite.ts";
import { headgate } from "./shapes/headgate.ts";
import { direct, runOracle } from "./shapes/reference.ts";
import { EVENT_RUN_MS, SHAPES, type Shape } from "./shapes/scenarios.ts";
import { type RunResult, Simulation } from "./shapes/simulation.ts";
import { runOverSockets } from "./shapes/sockets.ts";
import { VARIANT_SHAPES } from "./shapes/variants.ts";
import type { Scenario } from "./shapes/workload.ts";

const SEED_COUNT = 50;
/** The limiter was tuned on seeds below this, which is added to `--seed`. */
const SEED_OFFSET = 10_000;
/** A run over sockets confirms its simulation if its share is at most this many points lower. */
const SOCKET_TOLERANCE_PERCENT = 10;

interface Measurement {
  readonly sharePercent: number;
  readonly rejectedPercent: number;
  readonly errorCount: number;
}

function toMeasurement(run: Omit<RunResult, "maxWaitedMs">, oracleRun: RunResult): Measurement {
  return {
    sharePercent: (100 * run.work) / oracleRun.work,
    rejectedPercent: (100 * run.rejectedCount) / run.attemptCount,
    errorCount: run.errorCount,
  };
}

function getWorst(runs: readonly Measurement[]): Measurement {
  return {
    sharePercent: Math.min(...runs.map((run) => run.sharePercent)),
    rejectedPercent: Math.max(...runs.map((run) => run.rejectedPercent)),
    errorCount: getSum(runs.map((run) => run.errorCount)),
  };
}

function formatRun({ sharePercent, rejectedPercent, errorCount }: Measurement): string {
  return `${sharePercent.toFixed(1)}%, ${rejectedPercent.toFixed(1)}%, ${formatMeasurement(errorCount)}`;
}

function measureShape(shape: Shape, firstSeed: number): { row: Row; targets: Target[] } {
  const runs = Array.from({ length: SEED_COUNT }, (_, index) => {
    const seed = firstSeed + index;
    const { callerCount, result } = runOracle(shape.createScenario(seed), seed);
    return [headgate, direct].map((contender) => {
      const scenario = { ...shape.createScenario(seed), callerCount };
      return toMeasurement(new Simulation(scenario, seed).run(contender), result);
    }) as [Measurement, Measurement];
  });
  const ours = runs.map(([run]) => run);
  const worst = getWorst(ours);
  const { name, minSharePercent, maxRejectedPercent } = shape;
  const targets = [checkAtMost(`${name}, caller errors`, worst.errorCount, 0)];
  if (minSharePercent)
    targets.push(
      checkAtLeast(`${name}, share of oracle`, worst.sharePercent, minSharePercent, "%"),
    );
  if (maxRejectedPercent)
    targets.push(
      checkAtMost(`${name}, attempts rejected`, worst.rejectedPercent, maxRejectedPercent, "%"),
    );
  const row = {
    Shape: name,
    Headgate: formatRun(worst),
    "Median share": `${getMedian(ours.map((run) => run.sharePercent)).toFixed(1)}%`,
    Direct: formatRun(getWorst(runs.map(([, run]) => run))),
  };
  return { row, targets };
}

/** The first draw that is light enough to run in real time beside the others, cut to three minutes. */
function findLightSeed(
  shape: Shape,
  firstSeed: number,
): { seed: number; createScenario(): Scenario } {
  for (let seed = firstSeed; ; seed++) {
    const createScenario = (): Scenario => {
      const scenario = shape.createScenario(seed);
      const durationMs = scenario.measureFromMs + EVENT_RUN_MS;
      return { ...scenario, durationMs, isStreamed: false, roundTripMs: 5 };
    };
    const scenario = createScenario();
    if (scenario.measureFromMs > 40_000 || scenario.createCall(0).durationMs > 20_000) continue;
    const { callerCount, result } = runOracle(scenario, seed);
    if (result.attemptCount < 100 || result.attemptCount > 1000) continue;
    return { seed, createScenario: () => ({ ...createScenario(), callerCount }) };
  }
}

async function confirmOverSockets(shapes: readonly Shape[], firstSeed: number): Promise<Target[]> {
  const cases = shapes.map((shape) => {
    const { seed, createScenario } = findLightSeed(shape, firstSeed);
    const oracleRun = runOracle(createScenario(), seed).result;
    const simulated = toMeasurement(
      new Simulation(createScenario(), seed).run(headgate),
      oracleRun,
    );
    return { name: shape.name, seed, createScenario, oracleRun, simulated };
  });
  const server = await startHeadgateServer();
  const results = await Promise.all(
    cases.map(async (entry, index) => {
      const run = await runOverSockets(
        server,
        `shape-${index}`,
        entry.createScenario(),
        entry.seed,
      );
      return { ...entry, real: toMeasurement(run, entry.oracleRun) };
    }),
  );
  await server.stop();
  printTable(
    "One seed for three minutes: share of oracle, attempts rejected, caller errors",
    results.map(({ name, seed, real, simulated }) => ({
      Shape: name,
      Seed: String(seed),
      Sockets: formatRun(real),
      "Fake clock": formatRun(simulated),
    })),
  );
  return results.flatMap(({ name, real, simulated }) => [
    checkAtMost(`${name}, caller errors over sockets`, real.errorCount, 0),
    checkAtLeast(
      `${name}, share over sockets`,
      real.sharePercent,
      simulated.sharePercent - SOCKET_TOLERANCE_PERCENT,
      "%",
    ),
  ]);
}

/** Headgate against each way in which providers limit and fail, beside an oracle and no gateway. */
export async function runShapesSuite(options: BenchOptions): Promise<Target[]> {
  const shapes = [...SHAPES, ...VARIANT_SHAPES].filter(({ name }) => isCaseSelected(name, options));
  const firstSeed = SEED_OFFSET + options.seed;
  if (options.case === "sockets") return confirmOverSockets(SHAPES, firstSeed);
  if (shapes.length === 0) return [];
  const results = shapes.map((shape) => measureShape(shape, firstSeed));
  printTable(
    `Seeds ${firstSeed} to ${firstSeed + SEED_COUNT - 1}: least share of oracle, most attempts rejected, all caller errors`,
    results.map(({ row }) => row),
  );
  return [
    ...results.flatMap(({ targets }) => targets),
    ...(await confirmOverSockets(shapes, firstSeed)),
  ];
}
