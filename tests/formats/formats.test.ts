import { readMigrationFiles } from "drizzle-orm/migrator";
import { expect, onTestFinished, test } from "vitest";
import { migrationsDirectory } from "#core/package.ts";
import { Headgate } from "../support/headgate.ts";
import { sendChat, startSimulatorForTest } from "../support/suite.ts";
import { readSample, sampleFiles, writeDataDirectory } from "./data-directory.ts";
import { sample } from "./sample.ts";

test("the current format has a sample, which make-sample.ts writes", () => {
  const { folderMillis } = readMigrationFiles({ migrationsFolder: migrationsDirectory }).at(-1);
  expect(sampleFiles.some((name) => readSample(name).includes(String(folderMillis)))).toBe(true);
});

test.each(sampleFiles)("a data directory made from %s opens with all of its data", async (name) => {
  const simulator = await startSimulatorForTest({ apiKey: sample.apiKey });
  const headgate = new Headgate({ env: { HEADGATE_ADMIN_TOKEN: undefined } });
  writeDataDirectory(headgate, readSample(name).replaceAll(sample.providerOrigin, simulator.url));
  await headgate.start();
  onTestFinished(() => headgate.close());
  const getResource = (path: string) => headgate.api("GET", `/api${path}`);

  const lists = {
    "/providers": [{ id: "main", concurrency: 3, hasApiKey: true, headerNames: ["x-team"] }],
    "/providers/main/models": [{ name: "small", rpm: 600, inputPrice: 2 }],
    "/projects": [
      { name: "shop", concurrency: 4, agentTypes: [{ name: "review", concurrency: 2 }] },
    ],
    "/categories": [{ name: "quick", model: "main/small", timeoutMs: 90_000 }],
    "/alerts": [{ name: "Quota", host: "alerts.invalid" }],
    "/keys": [{ name: "agents" }],
    "/imports": [...(name === "0.1.0.sql" ? [] : [{ skipped: 1 }]), { imported: 1 }],
    "/subjects": [{ subject: "Café !7", failures: 1, spentTokens: 220 }],
    "/activities?to=2026-02-01": [
      { id: "running", status: "running" },
      { id: "failed", wasted: true, inputTokens: 100 },
      { id: "completed", wasted: false, outputTokens: 10 },
      { id: "past", inputTokens: 5000 },
    ],
    "/calls?to=2026-02-01": [
      { activityId: null, outcome: "ok", cachedInputTokens: 20, costUsd: 0.00028 },
      { activityId: "failed", attemptLog: [{ status: 429 }, { status: 200 }] },
      { activityId: "completed", wasteCause: null },
    ],
    "/waste?by=project&from=2026-01-01&to=2026-02-01": [
      { name: null, wastedInputTokens: 5000 },
      { name: "shop", wastedInputTokens: 100 },
    ],
  };
  for (const [path, items] of Object.entries(lists)) {
    expect.soft((await getResource(path)).items, path).toMatchObject(items);
  }
  if (name !== "0.1.0.sql") {
    expect(await getResource("/providers/main")).toMatchObject({
      outputTpm: 50_000,
      tpmAccounting: "uncached_total",
      errorRules: [{ status: 400, contains: "is busy", treatAs: "rate_limit" }],
    });
    expect((await getResource("/providers/main/models")).items[0].outputTpm).toBe(20_000);
    expect((await getResource("/pools/pool")).members).toMatchObject([
      { provider: "main", weight: 2 },
    ]);
    expect((await getResource("/keys")).items).toMatchObject([{ budgetUsd: 5 }]);
    const loops = await getResource("/activities?origin=detected&totals=true");
    expect(loops.items).toMatchObject([{ total: { calls: 2 } }]);
  }
  expect((await getResource("/limit-changes?from=2026-01-01")).items).toContainEqual(
    expect.objectContaining({ field: "rpm", to: 600 }),
  );
  expect(await getResource("/settings")).toMatchObject({ retentionDays: null });
  // One of the calls was pruned, and remains only in the rollups.
  expect((await getResource("/stats?from=2026-01-01&to=2026-02-01")).totals).toMatchObject({
    calls: 4,
    providerRateLimits: 2,
    completedActivities: 1,
    failedActivities: 2,
    inputTokens: 5400,
    wastedOutputTokens: 60,
    costUsd: 0.00112,
  });

  expect((await sendChat(`${headgate.url}/p/main`, headgate.adminToken)).status).toBe(200);
  expect(simulator.calls[0].headers["x-team"]).toBe("platform");
});
