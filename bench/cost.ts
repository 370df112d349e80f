import { resolve } from "node:path";
import { generateCertificate } from "#tools/simulator/certificate.ts";
import type { Simulator } from "#tools/simulator/simulator.ts";
import { COST_CASES, type CostCase, WARM_UP_CASE } from "./cost/cases.ts";
import { CONNECTION_COUNT, prepareWorkload, runRound, startProvider } from "./cost/workload.ts";
import { startBareProxy } from "./gateways/bare-proxy.ts";
import type { Gateway, StartGateway } from "./gateways/gateway.ts";
import { startHeadgate } from "./gateways/headgate.ts";
import { listLitellmGateways } from "./gateways/litellm.ts";
import { createPortkeyStarter } from "./gateways/portkey.ts";
import { checkAtLeast, checkAtMost, printTable, type Row } from "./harness/report.ts";
import { getMean, getMedian, measureInterleaved } from "./harness/statistics.ts";
import { type BenchOptions, isCaseSelected, type Target } from "./harness/suite.ts";
import { createTempDirectory } from "./harness/temp-directory.ts";
import { UnexpectedResponseError } from "./traffic/chat-connection.ts";
import { ClosedLoop } from "./traffic/closed-loop.ts";

/** V8 keeps compiling for tens of thousands of calls, and that CPU time is not a cost per call. */
const PROCESS_WARM_UP_MS = 8000;
const CASE_WARM_UP_MS = 1000;
const ROUND_COUNT = 5;
const ROUND_MS = 700;
const PROFILED_ROUND_MS = 3000;

const MAX_SMALL_CALL_RATIO = 2;
const MAX_BARE_PROXY_RATIO = 1.5;
const MIN_PORTKEY_RATIO = 5;

interface CaseResult {
  costCase: CostCase;
  bodies: Buffer[];
  /** By gateway name: the CPU time per call of each round, in microseconds. */
  microsByGateway: Map<string, number[]>;
}

/** Measures each gateway's CPU time per call, against a provider with no latency. */
export async function runCostSuite(options: BenchOptions): Promise<Target[]> {
  const cases = COST_CASES.filter(({ name }) => isCaseSelected(name, options));
  // The cases of a group share their processes, as mixed traffic does. A profile needs its own.
  const groups = Map.groupBy(cases, ({ name, isTls }) => (options.profile ? name : isTls));
  const results: CaseResult[] = [];
  for (const group of groups.values()) results.push(...(await measureGroup(group, options)));
  printTable("CPU per call, in µs", results.map(toRow));
  return options.profile ? [] : results.flatMap(checkTargets);
}

/** The median of the rounds' ratios, which cancels a change in the machine's speed. */
function getRatio({ microsByGateway }: CaseResult, numerator: string, denominator: string): number {
  const denominators = microsByGateway.get(denominator) ?? [];
  const numerators = microsByGateway.get(numerator) ?? [];
  return getMedian(numerators.map((micros, round) => micros / (denominators[round] ?? Number.NaN)));
}

function toRow(result: CaseResult): Row {
  const { costCase, bodies, microsByGateway } = result;
  const meanBytes = getMean(bodies.map(({ length }) => length));
  const escapeCounts = bodies.map((body) => String(body).match(/\\./g)?.length ?? 0);
  return {
    Case: costCase.name,
    KB: meanBytes / 1024,
    "Escapes per 100 bytes": (100 * getMean(escapeCounts)) / meanBytes,
    ...Object.fromEntries([...microsByGateway].map(([name, micros]) => [name, getMedian(micros)])),
  };
}

function checkTargets(result: CaseResult): Target[] {
  const { name, bytes, stream } = result.costCase;
  const maxRatio =
    bytes === WARM_UP_CASE.bytes && !stream ? MAX_SMALL_CALL_RATIO : MAX_BARE_PROXY_RATIO;
  const bareRatio = getRatio(result, "Headgate", "Bare proxy");
  const targets = [checkAtMost(`${name}, over the bare proxy`, bareRatio, maxRatio, "×")];
  if (result.microsByGateway.has("Portkey")) {
    const ratio = getRatio(result, "Portkey", "Headgate");
    targets.push(checkAtLeast(`${name}, Portkey over Headgate`, ratio, MIN_PORTKEY_RATIO, "×"));
  }
  return targets;
}

function listGateways(caseName: string, options: BenchOptions): StartGateway[] {
  if (!options.profile) {
    return [
      startHeadgate,
      startBareProxy,
      createPortkeyStarter(0),
      ...listLitellmGateways(options),
    ];
  }
  // The default file names contain the thread id. With a fixed name, threads overwrite one file.
  const directory = resolve(options.profile, caseName.replaceAll(/\W+/g, "-"));
  const flags = ["--cpu-prof", `--cpu-prof-dir=${directory}`];
  return [(providerUrl, limits) => startHeadgate(providerUrl, limits, flags)];
}

async function measureGroup(cases: CostCase[], options: BenchOptions): Promise<CaseResult[]> {
  const [{ name, isTls } = WARM_UP_CASE] = cases;
  const certificate = isTls ? generateCertificate(createTempDirectory()) : undefined;
  if (certificate) process.env.NODE_EXTRA_CA_CERTS = certificate.file;
  const provider = await startProvider(certificate);
  const gateways: Gateway[] = [];
  for (const start of listGateways(name, options)) {
    gateways.push(await start(provider.url, { concurrency: 2 * CONNECTION_COUNT }));
  }
  if (!options.profile) {
    await warmUp(WARM_UP_CASE, gateways, provider, options.seed, PROCESS_WARM_UP_MS);
  }

  const results: CaseResult[] = [];
  for (const costCase of cases) {
    const loops = await warmUp(costCase, gateways, provider, options.seed, CASE_WARM_UP_MS);
    const samples = await measureInterleaved(loops, ROUND_COUNT, async (loop) => {
      const roundMs = options.profile ? PROFILED_ROUND_MS : ROUND_MS;
      return (await runRound(loop, provider, roundMs)).cpuMicrosPerCall;
    });
    const entries = samples.entries().map(([loop, micros]) => [loop.gateway.name, micros] as const);
    const bodies = loops[0]?.traffic.bodies ?? [];
    results.push({ costCase, bodies, microsByGateway: new Map(entries) });
  }
  for (const gateway of gateways) await gateway.stop();
  await provider.close();
  delete process.env.NODE_EXTRA_CA_CERTS;
  return results;
}

/** Returns a loop for each gateway that can serve `costCase`. */
async function warmUp(
  costCase: CostCase,
  gateways: Gateway[],
  provider: Simulator,
  seed: number,
  durationMs: number,
): Promise<ClosedLoop[]> {
  const traffic = prepareWorkload(costCase, provider, seed);
  const loops: ClosedLoop[] = [];
  for (const gateway of gateways) {
    const isRequired = gateway.name === "Headgate" || gateway.name === "Bare proxy";
    const { kind } = costCase.format;
    const connection = kind === "openai" ? {} : gateway.connectTo?.(kind);
    if (!isRequired && (costCase.stream || connection === undefined)) continue;
    const loop = new ClosedLoop({ ...gateway, ...connection }, traffic);
    try {
      await runRound(loop, provider, durationMs);
      loops.push(loop);
    } catch (error) {
      if (isRequired || !(error instanceof UnexpectedResponseError)) throw error;
      console.log(`${costCase.name}, ${gateway.name}: ${error.message.slice(0, 120)}`);
    }
  }
  return loops;
}
