import { readFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { SECRET_PATH, startReceiver } from "../support/receiver.ts";
import {
  sendChat,
  startHeadgateForFile,
  startHeadgateForTest,
  startSimulatorForTest,
} from "../support/suite.ts";

const headgate = startHeadgateForFile({ env: { HEADGATE_LOG_LEVEL: "debug" } });

async function addAlert() {
  const receiver = await startReceiver();
  const alert = await headgate.api("POST", "/api/alerts", {
    name: "ops",
    url: ` ${receiver.url}\n`,
  });
  const path = `/api/alerts/${alert.id}`;
  onTestFinished(async () => {
    receiver.close();
    await headgate.api("DELETE", path);
  });
  return { receiver, path, secret: alert.secret };
}

test("a rate limit that reaches a client alerts once, even across kill -9", async () => {
  const { receiver, path, secret } = await addAlert();
  const simulator = await startSimulatorForTest();
  const baseUrl = simulator.getBaseUrl("openai");
  const url = await headgate.addProvider({ id: "busy", baseUrl, maxAttempts: 1, adaptive: false });
  const rateLimitFault = {
    type: "status",
    status: 429,
    headers: { "retry-after-ms": "1" },
  } as const;
  const pollAlert = () => expect.poll(() => headgate.api("GET", path));
  simulator.injectFault(rateLimitFault, 2);
  simulator.injectFault({ type: "quota" });

  await (await sendChat(url, headgate.adminToken)).text();
  await pollAlert().toMatchObject({ pendingMessages: 0, lastDelivery: { ok: true } });
  // A delivery is shown before it is committed. A report flushes the write queue.
  await headgate.api("GET", "/api/stats");
  await headgate.restart("SIGKILL");
  await (await sendChat(url, headgate.adminToken)).text();
  await (await sendChat(url, headgate.adminToken)).text();
  await pollAlert().toMatchObject({
    pendingMessages: 0,
    lastDelivery: { type: "quota.exhausted" },
  });

  expect(receiver.messages(secret)).toMatchObject([
    { type: "calls.rate_limited", data: { providerId: "busy" } },
    { type: "quota.exhausted" },
  ]);
  expect(() => receiver.messages(`whsec_${btoa("another secret of some length")}`)).toThrow(
    "No matching signature",
  );
});

test("the URL and the secret are in no later response, file or log", async () => {
  const { receiver, path, secret } = await addAlert();
  receiver.setResponse(404, `Cannot POST ${SECRET_PATH}`);
  const delivery = await headgate.api("POST", `${path}/tests`);
  const renamed = await headgate.api("PATCH", path, { name: "on call" });
  expect(renamed).toMatchObject({ name: "on call", host: receiver.host, lastDelivery: delivery });

  const allOutput = [
    JSON.stringify([renamed, await headgate.api("GET", "/api/alerts")]),
    await headgate.readStoredData(),
    headgate.logs,
  ].join();
  expect([allOutput.includes(SECRET_PATH), allOutput.includes(secret)]).toEqual([false, false]);
});

test("a new URL receives the next message, signed with the same secret", async () => {
  const { receiver, path, secret } = await addAlert();
  await headgate.api("PATCH", path, { url: `http://${receiver.host}/moved?token=a` });
  await headgate.api("POST", `${path}/tests`);
  expect(receiver.requests).toMatchObject([{ url: "/moved?token=a" }]);
  expect(receiver.messages(secret)).toMatchObject([{ type: "alert.test" }]);
});

test("an omitted field keeps its value, and null restores the default", async () => {
  const { path } = await addAlert();
  await headgate.api("PATCH", path, { callWaitMs: 5, activityWaitMs: 6 });
  await headgate.api("PATCH", path, { callWaitMs: null });
  await headgate.restart();
  expect(await headgate.api("GET", path)).toMatchObject({ callWaitMs: 60_000, activityWaitMs: 6 });
});

test.each([
  { url: "hooks.invalid/x" },
  { url: "ftp://hooks.invalid/x" },
  { url: "https://user:password@hooks.invalid/x" },
  { events: [] },
  { callWaitMs: 0 },
])("%j is rejected with an error for that field", async (invalidFields) => {
  const fields = { name: "ops", url: "https://hooks.invalid/x", ...invalidFields };
  const { status, body } = await headgate.send("POST", "/api/alerts", fields);
  expect([status, Object.keys(body.error.fields)]).toEqual([400, Object.keys(invalidFields)]);
});

test("the documented recovery from a lost encryption key leaves no undecryptable alert", async () => {
  const server = await startHeadgateForTest();
  await server.api("POST", "/api/alerts", { name: "ops", url: "https://receiver.invalid" });
  await server.stop();
  const manual = readFileSync(new URL("../../docs/access.md", import.meta.url), "utf8");
  new Sqlite(server.databaseFile).exec(/```sql(.*?)```/s.exec(manual)?.[1] ?? "").close();
  await server.start({ HEADGATE_SECRET: "a new key, since the old one is lost for good" });
  expect((await server.api("GET", "/api/alerts")).items).toEqual([]);
});
