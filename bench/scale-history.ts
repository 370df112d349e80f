import { setTimeout as sleep } from "node:timers/promises";
import type { Call } from "#contract/calls.ts";
import { createQueryIntegerSchema, type Page } from "#contract/fields.ts";
import { DAY_MS } from "#core/time.ts";
import type { HeadgateServer } from "./harness/headgate-server.ts";
import { checkAtMost, checkBelow, formatMeasurement, printTable } from "./harness/report.ts";
import { getMedian, measureDurationMs, measureInterleaved } from "./harness/statistics.ts";
import { isCaseSelected, type Suite, type Target } from "./harness/suite.ts";
import { generateHistoryFile, importAndUndo } from "./scale-history/import.ts";
import { buildDashboardQueries } from "./scale-history/queries.ts";
import { createPostgresStore, createSqliteStore, type Store } from "./scale-history/stores.ts";
import {
  type StreamGapMonitor,
  startStreamGapMonitor,
} from "./scale-history/stream-gap-monitor.ts";
import { PROVIDER_COUNT } from "./scale-history/traffic.ts";

const sizeSchema = createQueryIntegerSchema(100_000, 100_000_000).default(10_000_000);
const ROUND_COUNT = 9;
const MAX_QUERY_MS = 100;
const MAX_RATIO = 2;
const MAX_STREAM_GAP_MS = 75;
const EXPORTED_CALLS_PATH = "/api/calls.csv?provider=provider-3";

const STORE_FACTORIES = { SQLite: createSqliteStore, PostgreSQL: createPostgresStore };

type StoreName = keyof typeof STORE_FACTORIES;

interface MonitoredServer extends HeadgateServer {
  readonly gapMonitor: StreamGapMonitor;
  /** From the start of the process to the first event of a call. */
  readonly startMs: number;
}

async function listQueries(server: HeadgateServer): Promise<Map<string, string>> {
  const { items } = await server.api<Page<Call>>("GET", "/api/calls?provider=provider-0&limit=1");
  return buildDashboardQueries(Date.parse(String(items[0]?.startedAt)));
}

/** Advice is computed only for configured providers. */
async function addProviders(server: HeadgateServer): Promise<void> {
  const { items } = await server.api<Page<{ id: string }>>("GET", "/api/providers");
  for (let index = 0; index < PROVIDER_COUNT; index++) {
    const id = `provider-${index}`;
    if (items.some((provider) => provider.id === id)) continue;
    await server.api("POST", "/api/providers", {
      id,
      kind: "openai",
      baseUrl: "http://provider.invalid",
    });
  }
}

async function startMonitoredServer(store: Store): Promise<MonitoredServer> {
  const startedAt = performance.now();
  const server = await store.startServer();
  const gapMonitor = await startStreamGapMonitor(server);
  await gapMonitor.measureMaxGapMs(async () => {});
  const startMs = performance.now() - startedAt;
  await addProviders(server);
  const stop = (): Promise<void> => server.stop().then(() => gapMonitor.close());
  return { ...server, gapMonitor, startMs, stop };
}

/** Prints each query's median time on both `servers`, and returns the second's worst figures. */
async function compareQueries(
  servers: Record<string, HeadgateServer>,
): Promise<{ maxDurationMs: number; maxRatio: number }> {
  const [baselineName, subjectName] = Object.keys(servers);
  const paths = await Promise.all(Object.values(servers).map(listQueries));
  const subjects = Object.values(servers).map((server, index) => ({ server, paths: paths[index] }));
  const results = [];
  for (const name of paths[0]?.keys() ?? []) {
    const samples = await measureInterleaved(subjects, ROUND_COUNT, ({ server, paths }) =>
      measureDurationMs(() => server.api("GET", String(paths?.get(name)))),
    );
    const [baselineSamples = [], subjectSamples = []] = samples.values();
    const baselineMs = getMedian(baselineSamples);
    const durationMs = getMedian(subjectSamples);
    const maxMs = Math.max(...subjectSamples);
    results.push({ name, baselineMs, durationMs, maxMs, ratio: durationMs / baselineMs });
  }
  printTable(
    `Dashboard queries, median of ${ROUND_COUNT}`,
    results.map(({ name, baselineMs, durationMs, maxMs, ratio }) => ({
      Query: name,
      [`${baselineName}, ms`]: baselineMs,
      [`${subjectName}, ms`]: durationMs,
      [`${subjectName}, slowest, ms`]: maxMs,
      Ratio: ratio,
    })),
  );
  const ratios = results.map(({ ratio }) => ratio);
  console.log(
    `\nThe median ratio is ${formatMeasurement(getMedian(ratios))}, and ${ratios.filter((ratio) => ratio > MAX_RATIO).length} of ${ratios.length} exceed ${MAX_RATIO}.`,
  );
  const maxDurationMs = Math.max(...results.map(({ durationMs }) => durationMs));
  return { maxDurationMs, maxRatio: Math.max(...ratios) };
}

async function runEachQuery(server: HeadgateServer): Promise<void> {
  for (const path of (await listQueries(server)).values()) await server.api("GET", path);
}

async function exportCalls({ url, adminToken }: HeadgateServer): Promise<void> {
  const headers = { authorization: `Bearer ${adminToken}` };
  const response = await fetch(url + EXPORTED_CALLS_PATH, { headers });
  if (!response.ok) throw new Error(`The export returned status ${response.status}.`);
  await response.body?.pipeTo(new WritableStream());
}

/** Resolves once the expired calls are deleted, which follows their activities and terminations. */
async function pruneOldestDays(server: HeadgateServer): Promise<void> {
  const retentionDays = 330;
  const to = new Date(Date.now() - (retentionDays + 1) * DAY_MS).toISOString();
  await server.api("PATCH", "/api/settings", { retentionDays });
  while ((await server.api<Page<Call>>("GET", `/api/calls?to=${to}&limit=1`)).items.length > 0) {
    await sleep(500);
  }
}

/** Runs `work` beside a stream, and returns its duration and the target for the stream's gaps. */
async function measureWork(
  server: MonitoredServer,
  work: (server: HeadgateServer) => Promise<void>,
): Promise<{ durationMs: number; gapTarget: Target }> {
  let durationMs = Number.NaN;
  const gapMs = await server.gapMonitor.measureMaxGapMs(async () => {
    durationMs = await measureDurationMs(() => work(server));
  });
  const gapTarget = checkAtMost("longest gap in a stream", gapMs, MAX_STREAM_GAP_MS, " ms");
  return { durationMs, gapTarget };
}

export const runScaleHistorySuite: Suite = async (options) => {
  const { seed } = options;
  const callCount = sizeSchema.parse(process.env.HEADGATE_BENCH_CALLS);
  await using stack = new AsyncDisposableStack();
  const startServer = async (store: StoreName, size: number): Promise<MonitoredServer> =>
    stack.adopt(await startMonitoredServer(await STORE_FACTORIES[store](size, seed)), (server) =>
      server.stop(),
    );
  const fullServers = new Map<StoreName, Promise<MonitoredServer>>();
  const getFullServer = (store: StoreName): Promise<MonitoredServer> =>
    fullServers.getOrInsertComputed(store, () => startServer(store, callCount));

  const checkGap = async (
    store: StoreName,
    work: (server: HeadgateServer) => Promise<void>,
  ): Promise<Target[]> => [(await measureWork(await getFullServer(store), work)).gapTarget];

  async function checkSqliteQueries(): Promise<Target[]> {
    const server = await getFullServer("SQLite");
    const tenthServer = await startServer("SQLite", Math.round(callCount / 10));
    const gapTargets = await checkGap("SQLite", runEachQuery);
    await runEachQuery(tenthServer);
    const servers = { "A tenth": tenthServer, Full: server };
    const { maxDurationMs, maxRatio } = await compareQueries(servers);
    return [
      checkBelow("start to first call", server.startMs, 2000, " ms"),
      checkBelow("slowest query", maxDurationMs, MAX_QUERY_MS, " ms"),
      checkAtMost("worst ratio to a tenth of the size", maxRatio, MAX_RATIO, "×"),
      ...gapTargets,
    ];
  }

  async function checkPostgresQueries(): Promise<Target[]> {
    const SQLite = await getFullServer("SQLite");
    const PostgreSQL = await getFullServer("PostgreSQL");
    const gapTargets = await checkGap("PostgreSQL", runEachQuery);
    await runEachQuery(SQLite);
    const { maxRatio } = await compareQueries({ SQLite, PostgreSQL });
    return [checkAtMost("worst ratio to SQLite", maxRatio, MAX_RATIO, "×"), ...gapTargets];
  }

  async function checkImport(store: StoreName): Promise<Target[]> {
    const historyFile = generateHistoryFile(seed);
    const work = (server: HeadgateServer): Promise<void> => importAndUndo(server, historyFile);
    const emptyServer = await startServer(store, 0);
    const empty = await measureWork(emptyServer, work);
    await emptyServer.stop();
    const full = await measureWork(await getFullServer(store), work);
    printTable(`An import and its undo on ${store}`, [
      { "Empty, s": empty.durationMs / 1000, "Full, s": full.durationMs / 1000 },
    ]);
    const ratio = full.durationMs / empty.durationMs;
    return [checkAtMost("ratio to an empty database", ratio, MAX_RATIO, "×"), full.gapTarget];
  }

  // Pruning comes last, because it deletes history.
  const cases = {
    "SQLite queries": checkSqliteQueries,
    "PostgreSQL queries": checkPostgresQueries,
    "SQLite export": () => checkGap("SQLite", exportCalls),
    "PostgreSQL export": () => checkGap("PostgreSQL", exportCalls),
    "SQLite import": () => checkImport("SQLite"),
    "PostgreSQL import": () => checkImport("PostgreSQL"),
    "SQLite pruning": () => checkGap("SQLite", pruneOldestDays),
    "PostgreSQL pruning": () => checkGap("PostgreSQL", pruneOldestDays),
  };
  const targets: Target[] = [];
  for (const [name, runCase] of Object.entries(cases)) {
    if (!isCaseSelected(name, options)) continue;
    const startedAt = performance.now();
    for (const target of await runCase())
      targets.push({ ...target, name: `${name}, ${target.name}` });
    console.log(`\n${name} took ${Math.round((performance.now() - startedAt) / 1000)} s`);
  }
  return targets;
};
