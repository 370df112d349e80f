import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { requestJson } from "#client/request.ts";
import { DEMO_CONCURRENCY, DEMO_PROVIDER_ID } from "#contract/demo.ts";
import type { Stats } from "#contract/stats.ts";
import { spawnHeadgate, waitUntilServing } from "../support/headgate-process.ts";

test("the demo's activities fail until the limit is set, and it deletes its data on exit", async () => {
  const directory = mkdtempSync(join(tmpdir(), "headgate-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  const token = "admin-token-of-the-demo";
  const env = {
    TMPDIR: directory,
    HEADGATE_DATA_DIR: join(directory, "real-data"),
    HEADGATE_ADMIN_TOKEN: token,
  };
  const demo = spawnHeadgate(["--port", "0"], env, "demo.js");
  onTestFinished(() => void demo.child.kill("SIGKILL"));
  const admin = { url: (await waitUntilServing(demo)).url, token };

  async function listEndedActivities(from = "2000-01-01"): Promise<object[]> {
    const { items } = await requestJson<{ items: { origin: string }[] }>(
      admin,
      "GET",
      `/api/activities?status=completed,failed&from=${from}`,
    );
    return items.filter(({ origin }) => origin === "managed");
  }

  expect(await requestJson(admin, "GET", "/api/health")).toMatchObject({ simulated: true });
  expect(
    (await requestJson<Stats>(admin, "GET", "/api/stats")).totals.rateLimitedActivities,
  ).toBeGreaterThan(20);
  await expect
    .poll(() => listEndedActivities())
    .toContainEqual(expect.objectContaining({ status: "failed", reason: "rate_limit" }));

  await requestJson(admin, "PATCH", `/api/providers/${DEMO_PROVIDER_ID}`, {
    json: { concurrency: DEMO_CONCURRENCY },
  });
  const limitedAt = new Date().toISOString();
  await expect
    .poll(async () => (await listEndedActivities(limitedAt)).length, {
      interval: 200,
      timeout: 40_000,
    })
    .toBeGreaterThanOrEqual(5);
  for (const activity of await listEndedActivities(limitedAt))
    expect(activity).toMatchObject({ status: "completed" });

  await expect
    .poll(async () => (await requestJson(admin, "GET", "/api/activities?origin=detected")).items)
    .toContainEqual(
      expect.objectContaining({
        providerId: expect.stringMatching(/^token-limited-/),
        status: "completed",
        sessionId: expect.any(String),
        parentId: expect.any(String),
      }),
    );
  for (const provider of ["token-limited-1", "token-limited-2"]) {
    await expect
      .poll(async () => (await requestJson(admin, "GET", `/api/calls?provider=${provider}`)).items)
      .toContainEqual(expect.objectContaining({ poolId: "team", outcome: "ok" }));
  }

  expect(readdirSync(directory)).toEqual([expect.stringMatching(/^headgate-demo-/)]);
  demo.child.kill("SIGINT");
  expect(await demo.exited).toBe(0);
  expect(readdirSync(directory)).toEqual([]);
});
