import { chromium } from "@playwright/test";
import { PostgresCluster } from "#tests/support/postgres-cluster.ts";
import { launchOptions } from "../playwright.config.ts";
import { pinProcessTree } from "./harness/pinning.ts";
import { checkAtMost, checkBelow, printTable } from "./harness/report.ts";
import { getMedian, measureDurationMs, measureInterleaved } from "./harness/statistics.ts";
import { type BenchOptions, isCaseSelected, type Suite, type Target } from "./harness/suite.ts";
import { clientActions, restActions } from "./interfaces/api.ts";
import { BASELINE_COMMAND, cliActions } from "./interfaces/cli.ts";
import { LARGE, SMALL } from "./interfaces/configuration.ts";
import { gatewayActions } from "./interfaces/gateway.ts";
import { importActions } from "./interfaces/imports.ts";
import { type Action, type Installation, startInstallation } from "./interfaces/installation.ts";
import { measurePages } from "./interfaces/pages.ts";

interface Measurement {
  readonly name: string;
  readonly smallMs: number;
  readonly largeMs: number;
}

async function measureActions(
  title: string,
  actions: Record<string, Action>,
  installations: Installation[],
  roundCount: number,
): Promise<Measurement[]> {
  const measurements = await Array.fromAsync(Object.entries(actions), async ([name, action]) => {
    const samples = await measureInterleaved(installations, roundCount, (installation) =>
      measureDurationMs(() => action(installation)),
    );
    const [smallMs = Number.NaN, largeMs = Number.NaN] = [...samples.values()].map(getMedian);
    return { name, smallMs, largeMs };
  });
  printTable(
    roundCount > 1 ? `${title}, median of ${roundCount}` : title,
    measurements.map(({ name, smallMs, largeMs }) => ({
      [title]: name,
      "Small, ms": smallMs,
      "Large, ms": largeMs,
    })),
  );
  return measurements;
}

/** The cases that only read come first, so that they see the data as it was generated. */
const CASES: Record<string, (installations: Installation[]) => Promise<Target[]>> = {
  async pages(installations) {
    await using browser = await chromium.launch(launchOptions);
    return await measurePages(browser, installations);
  },
  async commands(installations) {
    const measurements = await measureActions("Command", cliActions, installations, 7);
    const baseline = measurements.find(({ name }) => name === BASELINE_COMMAND);
    const maxMs = Math.max(...measurements.map(({ smallMs }) => smallMs));
    const ratio = maxMs / (baseline?.smallMs ?? Number.NaN);
    return [checkAtMost(`slowest command, small, over ${BASELINE_COMMAND}`, ratio, 3, "×")];
  },
  async rest(installations) {
    const measurements = await measureActions("REST", restActions, installations, 5);
    const maxMs = Math.max(...measurements.map(({ largeMs }) => largeMs));
    return [checkBelow("slowest REST request, large", maxMs, 100, " ms")];
  },
  async client(installations) {
    await measureActions("Client", clientActions, installations, 3);
    return [];
  },
  async gateway(installations) {
    await measureActions("Gateway", gatewayActions, installations, 9);
    return [];
  },
  async imports(installations) {
    await measureActions("Import", importActions, installations, 1);
    return [];
  },
};

/** PostgreSQL shares Headgate's core, as SQLite's threads do. */
async function startPostgres(): Promise<PostgresCluster> {
  const postgres = await PostgresCluster.create({ fsync: true });
  pinProcessTree(Number(postgres.pid));
  return postgres;
}

/** A case is named after its store and its interface, such as `sqlite pages`. */
async function measureStore(store: string, options: BenchOptions): Promise<Target[]> {
  const cases = Object.entries(CASES).filter(([name]) =>
    isCaseSelected(`${store} ${name}`, options),
  );
  if (cases.length === 0) return [];
  await using postgres = store === "PostgreSQL" ? await startPostgres() : undefined;
  await using small = await startInstallation(
    SMALL,
    options.seed,
    await postgres?.createDatabase(),
  );
  await using large = await startInstallation(
    LARGE,
    options.seed,
    await postgres?.createDatabase(),
  );
  printTable(`Installations on ${store}`, [SMALL, LARGE]);
  const targets: Target[] = [];
  for (const [, measure] of cases) targets.push(...(await measure([small, large])));
  return targets.map((target) => ({ ...target, name: `${store}, ${target.name}` }));
}

export const runInterfacesSuite: Suite = async (options) => [
  ...(await measureStore("SQLite", options)),
  ...(await measureStore("PostgreSQL", options)),
];
