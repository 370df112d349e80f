import { expect, test } from "vitest";
import { createdKeySchema } from "#contract/keys.ts";
import { signIn } from "../support/raw-http.ts";
import { sendChat, startHeadgateForFile, startSimulatorForTest } from "../support/suite.ts";

const headgate = startHeadgateForFile();

test("a key is shown once, stops working when revoked, and keeps its history", async () => {
  const simulator = await startSimulatorForTest();
  const url = await headgate.addProvider({ id: "keyed", baseUrl: simulator.getBaseUrl("openai") });
  const { key, ...shown } = createdKeySchema.parse(await headgate.createKey("reviews"));
  expect((await headgate.api("GET", "/api/keys")).items).toEqual([shown]);
  expect(await (await sendChat(url, key)).json()).toHaveProperty("choices");

  await headgate.api("DELETE", `/api/keys/${shown.id}`);
  expect((await sendChat(url, key)).status).toBe(401);
  expect((await headgate.send("DELETE", `/api/keys/${shown.id}`)).status).toBe(404);
  expect((await headgate.api("GET", "/api/keys")).items).toEqual([]);
  expect((await headgate.api("GET", "/api/keys?includeRevoked=true")).items).toEqual([
    { ...shown, revokedAt: expect.any(String), spentTokens: expect.toSatisfy(Boolean) },
  ]);
  expect((await headgate.api("GET", "/api/calls")).items).toMatchObject([{ keyId: shown.id }]);
});

test("secrets work after a crash, and are in no file, response or log", async () => {
  const [apiKey, headerValue] = ["sk-provider-secret", "header-secret"];
  const simulator = await startSimulatorForTest({ apiKey });
  const baseUrl = simulator.getBaseUrl("openai");
  const headers = { "x-tenant": headerValue };
  const url = await headgate.addProvider({ id: "secret", baseUrl, apiKey, headers });
  const [kept, revoked] = [await headgate.createKey(), await headgate.createKey()];
  await headgate.api("DELETE", `/api/keys/${revoked.id}`);
  const { cookie } = await signIn(headgate.url, headgate.adminToken);
  await headgate.restart("SIGKILL");

  expect((await sendChat(url, kept.key)).status).toBe(200);
  expect((await simulator.waitForRequest(1)).headers["x-tenant"]).toBe(headerValue);
  expect((await sendChat(url, revoked.key)).status).toBe(401);

  const allOutput = [
    await headgate.readStoredData(),
    JSON.stringify(await headgate.api("GET", "/api/providers")),
    JSON.stringify(await headgate.api("GET", "/api/keys")),
    headgate.logs,
  ].join();
  expect(allOutput).toContain("x-tenant");
  for (const secret of [
    apiKey,
    headerValue,
    kept.key,
    headgate.adminToken,
    cookie?.split("=")[1],
  ]) {
    expect(allOutput).not.toContain(secret);
  }
});

test("search selects the keys whose name contains the text, with no wildcards", async () => {
  const names = ["Night Bot", "100%", "a_b", "axb", "a!b", "a\\b"];
  for (const name of names) await headgate.createKey(name);
  const searchKeys = async (search: string) => {
    const { items } = await headgate.api("GET", `/api/keys?${new URLSearchParams({ search })}`);
    return items.map(({ name }: { name: string }) => name);
  };
  expect(await searchKeys("ht bOT")).toEqual(["Night Bot"]);
  for (const name of names) expect(await searchKeys(name)).toEqual([name]);
  expect(await searchKeys("%")).toEqual(["100%"]);
});
