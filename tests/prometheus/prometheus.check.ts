// Needs `prometheus` and `promtool` on the PATH, and PostgreSQL's programs.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, test } from "vitest";
import { requestJson } from "#client/request.ts";
import { ReplicaCluster } from "../replicas/cluster.ts";
import { addTrackedProvider } from "../replicas/tracked-provider.ts";
import { spawnHeadgate, waitUntilServing } from "../support/headgate-process.ts";
import { PostgresCluster } from "../support/postgres-cluster.ts";

const RULES_FILE = resolve("monitoring/prometheus-rules.yml");
const VARIABLES = { $job: ".*", $provider: ".*", $__rate_interval: "1m", $__range: "1h" };

const dashboard = JSON.parse(readFileSync("monitoring/grafana-dashboard.json", "utf8"));
const queries = dashboard.panels.flatMap(({ title, targets = [] }) =>
  targets.map(({ refId, expr }) => [`${title} (${refId})`, expr]),
);

const cleanup = new AsyncDisposableStack();
let prometheusUrl = "";

async function startDemo(directory: string) {
  const token = "admin-token-of-the-demo";
  const env = { TMPDIR: directory, HEADGATE_ADMIN_TOKEN: token };
  const demo = spawnHeadgate(["--port", "0"], env, "demo.js");
  cleanup.defer(async () => void (demo.child.kill("SIGKILL") && (await demo.exited)));
  const { url } = await waitUntilServing(demo);
  const json = { name: "prometheus", role: "reader" };
  const { key } = await requestJson<{ key: string }>({ url, token }, "POST", "/api/keys", { json });
  return { urls: [url], key };
}

async function startPrometheus(directory: string, { urls, key }): Promise<string> {
  const job = {
    job_name: "headgate",
    authorization: { credentials: key },
    static_configs: [{ targets: urls.map((url) => new URL(url).host) }],
  };
  const global = { scrape_interval: "2s", evaluation_interval: "2s" };
  const configFile = join(directory, "prometheus.yml");
  writeFileSync(
    configFile,
    JSON.stringify({ global, rule_files: [RULES_FILE], scrape_configs: [job] }),
  );
  const child = spawn("prometheus", [
    `--config.file=${configFile}`,
    `--storage.tsdb.path=${join(directory, "data")}`,
    "--web.listen-address=127.0.0.1:0",
  ]);
  await once(child, "spawn");
  cleanup.defer(async () => void (child.kill() && (await once(child, "exit"))));
  const lines: string[] = [];
  for await (const line of createInterface(child.stderr)) {
    const address = line.match(/"Listening on".* address=(\S+)/)?.[1];
    if (address) {
      setImmediate(() => child.stderr.resume());
      return `http://${address}`;
    }
    lines.push(line);
  }
  throw new Error(`Prometheus did not start:\n${lines.join("\n")}`);
}

async function fetchData(path: string, parameters = {}, url = prometheusUrl) {
  const response = await fetch(`${url}/api/v1/${path}?${new URLSearchParams(parameters)}`);
  expect(response.status).toBe(200);
  return (await response.json()).data;
}

async function listValues(expression: string, url = prometheusUrl) {
  const query = expression.replace(/\$\w+/g, (name) => VARIABLES[name]);
  return (await fetchData("query", { query }, url)).result.map(({ value }) => Number(value[1]));
}

function createDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "headgate-prometheus-"));
  cleanup.defer(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

beforeAll(async () => {
  const directory = createDirectory();
  prometheusUrl = await startPrometheus(directory, await startDemo(directory));
});
afterAll(() => cleanup.disposeAsync());

test("promtool accepts the rules, and their unit tests pass", () => {
  expect(String(execFileSync("promtool", ["check", "rules", RULES_FILE]))).toContain("SUCCESS");
  const testFile = RULES_FILE.replace(".yml", ".test.yml");
  expect(String(execFileSync("promtool", ["test", "rules", testFile]))).toContain("SUCCESS");
});

test.each(queries)("the panel %s returns data", async (_title, expression) => {
  await expect.poll(() => listValues(expression)).toContainEqual(expect.toSatisfy(Number.isFinite));
});

test("the demo's cost is above zero by model, key and project", async () => {
  for (const scope of ["", "key_", "project_"]) {
    const query = `sum(increase(headgate_${scope}cost_usd_total[1h])) > 0`;
    await expect.poll(async () => (await fetchData("query", { query })).result).toHaveLength(1);
  }
});

test("each variable of the dashboard has values", async () => {
  for (const { query } of dashboard.templating.list.filter(({ type }) => type === "query")) {
    const [, metric, label] = query.match(/^label_values\((\w+), (\w+)\)$/);
    expect(await fetchData(`label/${label}/values`, { "match[]": metric })).not.toEqual([]);
  }
});

test("Prometheus evaluates every rule without an error", async () => {
  const listStates = async () =>
    new Set((await fetchData("rules")).groups[0].rules.map(({ health }) => health));
  await expect.poll(listStates).toEqual(new Set(["ok"]));
});

test("three scraped replicas count each call once, also after a change of leader", async () => {
  await using postgres = await PostgresCluster.create();
  await using cluster = new ReplicaCluster();
  const { leader, followers } = await cluster.start(await postgres.createDatabase());
  await using provider = await addTrackedProvider(leader, {});
  const { key } = await leader.createKey("prometheus", "reader");
  const urls = cluster.replicas.map(({ url }) => url);
  const url = await startPrometheus(createDirectory(), { urls, key });
  const expectValues = (expression: string, values: number[]) =>
    expect.poll(() => listValues(expression, url), { message: expression }).toEqual(values);
  const [, runningCalls] = queries.find(([, query]) => query.includes("headgate_calls_running"));

  await provider.holdStreams(cluster.replicas);
  await expectValues("sum(up)", [3]);
  await expectValues(runningCalls, [3]);
  await expectValues("sum(headgate_replicas)", [3]);

  await leader.kill();
  await expectValues("sum(up)", [2]);
  await expectValues("sum(headgate_replica_leader)", [1]);
  await expectValues(runningCalls, [2]);
  provider.simulator.release();
  await expectValues('sum(headgate_calls_total{outcome="ok"})', [2]);

  const roles = await cluster.waitUntilStable(followers);
  await expectValues('ALERTS{alertname!="HeadgateDown"}', []);
  cluster.partitionFollower(roles.followers[0], roles.leader, "reset");
  await expectValues('ALERTS{alertname="HeadgateReplicaDisconnected"}', [1]);
  await expectValues('headgate_replicas{state="disconnected"}', [1]);
});
