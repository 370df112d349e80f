import { readdirSync } from "node:fs";
import { expect } from "vitest";
import { Agent, SCRIPTED_REPLIES } from "../activities/loop-fixture.ts";
import { testWithPostgres as test } from "../support/postgres.ts";
import { startSimulatorForTest } from "../support/suite.ts";
import {
  enqueueCalls,
  expectInvariants,
  expectRecordedResponses,
  getLiveState,
  startClusterForFile,
  waitForLiveState,
} from "./fixture.ts";
import { addTrackedProvider } from "./tracked-provider.ts";

const cluster = startClusterForFile();
const { replicas } = cluster;

/** Calls every replica at once, and returns each one's error code, or else its status. */
function callEachReplica(provider, token = provider.key) {
  const headers = { authorization: `Bearer ${token}` };
  const responses = replicas.map((replica) => provider.startCall(replica, { headers }).response);
  return Array.fromAsync(responses, ({ status, errorCode }) => errorCode ?? status);
}

const repeatPerReplica = (value) => replicas.map(() => value);

test("one queue orders the calls of all replicas by priority and arrival", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [first, second] = followers;
  await using provider = await addTrackedProvider(first, { concurrency: 1 });
  await provider.holdStreams([second]);
  await enqueueCalls(provider, [
    [leader, "low", { "x-headgate-priority": "low" }],
    [first, "a"],
    [leader, "b"],
    [second, "c"],
    [first, "high", { "x-headgate-priority": "high" }],
  ]);
  await expectInvariants(provider, first, 1);
  expect(provider.receivedCallNames.slice(1)).toEqual(["high", "a", "b", "c", "low"]);
});

test("rpm counts the calls of all replicas", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { rpm: 1 });
  await provider.startCall(followers[0]).response;
  await enqueueCalls(provider, [
    [followers[1], "a"],
    [leader, "b"],
  ]);
  expect((await getLiveState(leader, provider)).blockedBy).toMatchObject([
    { limit: "provider_rpm" },
  ]);
  expect(provider.simulator.counts.received).toBe(1);
  await leader.api("PATCH", `/api/providers/${provider.id}`, { rpm: null, concurrency: 1 });
  await expectInvariants(provider, leader, 1);
});

test("a limit that is learned from one replica's calls holds back the others", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const simulation = { concurrency: 2, retryAfterMs: 10 };
  await using provider = await addTrackedProvider(leader, {}, simulation);
  await provider.holdStreams([followers[0], followers[0]]);
  for (let index = 0; index < 3; index++) provider.startCall(followers[0]);
  // Until then a probe is due, and a slow rejection lets it grow to several calls.
  const blockedBy = [{ limit: "learned", max: 2 }];
  const state = { learnedConcurrency: 2, running: 2, queued: 3, blockedBy };
  await waitForLiveState(leader, provider, state);
  provider.startCall(followers[1], { name: "a" });
  provider.startCall(leader, { name: "b" });
  await waitForLiveState(leader, provider, { running: 2, queued: 5 });
  // A probe above the limit takes the oldest waiter.
  expect(provider.receivedCallNames.filter((name) => ["a", "b"].includes(name))).toEqual([]);
  await waitForLiveState(leader, provider, { blockedBy });
  await expectRecordedResponses(provider, leader);
});

test("a loop is detected when each of its calls reaches another replica", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const simulator = await startSimulatorForTest(SCRIPTED_REPLIES);
  await leader.addProvider({ id: "loops", baseUrl: simulator.getBaseUrl("openai") });
  const { key } = await leader.createKey();
  const getTarget = ({ url }) => ({ url: `${url}/p/loops`, key });
  let agent = new Agent(getTarget(leader));
  for (const replica of [...followers, leader]) {
    agent = agent.fork({}, getTarget(replica));
    await agent.callTools();
  }
  await agent.fork({}, getTarget(followers[0])).finish();
  await expect
    .poll(async () => (await followers[1].api("GET", "/api/activities")).items)
    .toContainEqual(expect.objectContaining({ origin: "detected", status: "completed", calls: 4 }));
});

test("a budget counts the calls of all replicas", async () => {
  await using provider = await addTrackedProvider(replicas[0], {});
  const { id, key } = await replicas[1].createKey();
  expect(await callEachReplica(provider, key)).toEqual(repeatPerReplica(200));
  const { inputTokens, outputTokens } = provider.simulator.counts;
  const spentTokens = inputTokens + outputTokens;
  expect(
    await replicas[2].api("PATCH", `/api/keys/${id}`, { budgetTokens: spentTokens }),
  ).toMatchObject({ spentTokens });
  expect(await callEachReplica(provider, key)).toEqual(repeatPerReplica("budget_exceeded"));
});

test("an activity's limit, key and calls hold across replicas", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [first, second] = followers;
  await using provider = await addTrackedProvider(leader, {});
  const post = (replica, path, json?) =>
    replica.api("POST", `/api/activities${path}`, json, provider.key);
  await leader.api("PUT", "/api/projects/shared", { concurrency: 1 });
  expect((await post(first, "", { id: "a", project: "shared" })).status).toBe("running");
  expect((await post(second, "", { id: "b", project: "shared" })).status).toBe("queued");
  const { key } = await post(second, "/a/keys");
  expect(await callEachReplica(provider, key)).toEqual(repeatPerReplica(200));

  await post(leader, "/a/finish", { status: "completed" });
  expect((await first.api("GET", "/api/activities/b")).status).toBe("running");
  const { inputTokens, outputTokens } = provider.simulator.counts;
  expect(await second.api("GET", "/api/activities/a")).toMatchObject({
    calls: 3,
    spentTokens: inputTokens + outputTokens,
  });
  expect(await callEachReplica(provider, key)).not.toContain(200);
});

test("a new or revoked key applies on every replica when the request returns", async () => {
  await using provider = await addTrackedProvider(replicas[0], {});
  for (const replica of replicas) {
    const { id, key } = await replica.createKey();
    expect(await callEachReplica(provider, key)).toEqual(repeatPerReplica(200));
    await replica.api("DELETE", `/api/keys/${id}`);
    expect(await callEachReplica(provider, key)).toEqual(repeatPerReplica("unauthorized"));
  }
});

test("revoking a key ends its calls on every replica", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { concurrency: 1 });
  await provider.holdStreams([leader]);
  const { id, key } = await leader.createKey();
  const results = callEachReplica(provider, key);
  await waitForLiveState(leader, provider, { queued: 3 });
  await followers[0].api("DELETE", `/api/keys/${id}`);
  expect(await results).toEqual(repeatPerReplica("unauthorized"));
});

test("a changed provider applies on every replica when the request returns", async () => {
  await using provider = await addTrackedProvider(replicas[0], {});
  const path = `/api/providers/${provider.id}`;
  for (const [index, replica] of replicas.entries()) {
    const apiKey = `sk-stored-key-number-${index}`;
    const simulator = await startSimulatorForTest({ apiKey });
    await replica.api("PATCH", path, { apiKey, baseUrl: simulator.getBaseUrl("openai") });
    expect(await callEachReplica(provider)).toEqual(repeatPerReplica(200));
    expect(simulator.counts).toMatchObject({ received: 3, served: 3 });
  }
  await replicas[1].api("DELETE", path);
  expect(await callEachReplica(provider)).toEqual(repeatPerReplica("unknown_provider"));
});

test("a changed limit applies on every replica when the request returns", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { concurrency: 9 }, { hold: true });
  await followers[0].api("PATCH", `/api/providers/${provider.id}`, { concurrency: 2 });
  for (const replica of [...replicas, ...replicas]) provider.startCall(replica);
  await waitForLiveState(leader, provider, { running: 2, queued: 4 });
  await provider.simulator.waitForRequest(2);
  await expectInvariants(provider, leader, 2);
});

test("a replica writes nothing to its data directory", () => {
  expect(replicas.map(({ dataDir }) => readdirSync(dataDir))).toEqual(repeatPerReplica([]));
});
