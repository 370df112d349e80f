import { expect, test } from "vitest";
import { sendChat, startHeadgateForFile, startSimulatorForTest } from "../support/suite.ts";

const headgate = startHeadgateForFile();

async function startWithKey(id: string, token: string): Promise<string> {
  await headgate.api("POST", "/api/activities", { id }, token);
  return (await headgate.api("POST", `/api/activities/${id}/keys`, undefined, token)).key;
}

test("an activity key accesses only its own tree, and makes no calls after the activity ends", async () => {
  const simulator = await startSimulatorForTest();
  const url = await headgate.addProvider({ id: "bound", baseUrl: simulator.getBaseUrl("openai") });
  const owner = await headgate.createKey();
  for (const id of ["mine", "sibling"])
    await headgate.api("POST", "/api/activities", { id }, owner.key);
  const { key } = await headgate.api("POST", "/api/activities/mine/keys", undefined, owner.key);
  const getStatus = async (method: string, path: string, token = key) =>
    (await headgate.send(method, path, undefined, token)).status;

  await headgate.restart();
  expect((await sendChat(url, key)).status).toBe(200);
  expect(await getStatus("GET", "/api/activities/sibling")).toBe(404);
  expect(await getStatus("POST", "/api/activities/sibling/keys")).toBe(404);
  expect(await getStatus("GET", "/api/providers")).toBe(403);
  expect(await getStatus("GET", "/api/activities/mine", key.slice(0, -4))).toBe(401);

  await headgate.api("POST", "/api/activities/mine/finish", { status: "completed" }, key);
  expect((await sendChat(url, key)).status).toBe(410);
  const headers = { authorization: `Bearer ${key}`, "x-headgate-activity": "made-up" };
  expect((await fetch(`${url}/models`, { headers })).status).toBe(410);
  expect(await getStatus("POST", "/api/activities")).toBe(410);
  await headgate.api("DELETE", `/api/keys/${owner.id}`);
  expect(await getStatus("GET", "/api/activities/mine")).toBe(401);
});

test("an activity key cannot create a key that outlives its owner's, even for a child that the admin started", async () => {
  const owner = await headgate.createKey();
  const key = await startWithKey("parent", owner.key);
  await headgate.api("POST", "/api/activities", { id: "the-admins", parentId: "parent" });
  const created = await headgate.api("POST", "/api/activities/the-admins/keys", undefined, key);
  const readActivity = () =>
    headgate.send("GET", "/api/activities/the-admins", undefined, created.key);
  expect((await readActivity()).status).toBe(200);
  await headgate.api("DELETE", `/api/keys/${owner.id}`);
  expect((await readActivity()).status).toBe(401);
});

test("an activity key is not valid for a later activity with the same id", async () => {
  const owner = await headgate.createKey();
  const key = await startWithKey("nightly", owner.key);
  await headgate.api("POST", "/api/activities/nightly/finish", { status: "completed" });
  await headgate.stop();
  // Simulates pruning after retentionDays.
  await headgate.runSql("delete from activity where id = 'nightly'");
  await headgate.start();

  const laterKey = await startWithKey("nightly", owner.key);
  const readActivity = (token: string) =>
    headgate.send("GET", "/api/activities/nightly", undefined, token);
  expect((await readActivity(laterKey)).status).toBe(200);
  expect((await readActivity(key)).status).toBe(401);
});
