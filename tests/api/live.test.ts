import { expect, test } from "vitest";
import { liveSchema } from "#contract/live.ts";
import { sendChat, startHeadgateForFile, startSimulatorForTest } from "../support/suite.ts";

const headgate = startHeadgateForFile();

const getLive = async (query = "") =>
  liveSchema.parse(await headgate.api("GET", `/api/live${query}`));
const getLiveProvider = async (id: string) =>
  (await getLive()).providers.find((provider) => provider.id === id);

test("lists running and queued calls, cancels a call, and applies a new limit immediately", async () => {
  const simulator = await startSimulatorForTest({ hold: true });
  const baseUrl = simulator.getBaseUrl("openai");
  const url = await headgate.addProvider({ id: "busy", baseUrl, concurrency: 1 });
  const calls = Array.from({ length: 3 }, () => sendChat(url, headgate.adminToken));
  await expect.poll(() => getLiveProvider("busy")).toMatchObject({ running: 1, queued: 2 });

  expect(await getLive("?limits=false&calls=0")).toMatchObject({
    global: { running: 1, queued: 2 },
    providers: [],
    calls: [],
  });

  const listed = (await getLive("?calls=1")).calls;
  expect(listed).toMatchObject([
    { state: "running", blockedBy: [] },
    { state: "queued", blockedBy: [{ limit: "provider", used: 1, max: 1 }] },
  ]);
  const cancelCall = () => headgate.send("DELETE", `/api/live/calls/${listed[1]?.id}`);
  expect((await cancelCall()).status).toBe(204);
  expect((await Promise.race(calls)).headers.get("x-headgate-error")).toBe("call_cancelled");
  expect((await cancelCall()).status).toBe(404);

  await headgate.api("PATCH", "/api/providers/busy", { concurrency: 2 });
  expect(await getLiveProvider("busy")).toMatchObject({ running: 2, queued: 0, concurrency: 2 });
  simulator.release();
  expect((await Promise.all(calls)).filter((response) => response.ok)).toHaveLength(2);
});

test("a long cooldown is shown, and clearing it admits the queued call", async () => {
  const simulator = await startSimulatorForTest();
  simulator.injectFault({ type: "status", status: 429, headers: { "retry-after": "200" } });
  const url = await headgate.addProvider({ id: "paused", baseUrl: simulator.getBaseUrl("openai") });
  const call = sendChat(url, headgate.adminToken);
  await expect
    .poll(() => getLiveProvider("paused"))
    .toMatchObject({ pausedUntil: expect.any(String) });

  await headgate.api("DELETE", "/api/providers/paused/pause");
  expect((await call).status).toBe(200);
  expect(await getLiveProvider("paused")).toMatchObject({ pausedUntil: null });
});
