import { expect, onTestFinished } from "vitest";
import { testWithPostgres as test } from "../support/postgres.ts";
import { startReceiver } from "../support/receiver.ts";
import { sendChat } from "../support/suite.ts";
import {
  enqueueCalls,
  expectInvariants,
  startClusterForFile,
  waitForLiveState,
} from "./fixture.ts";
import { LOAD_SIMULATION, startLoad } from "./load.ts";
import { addTrackedProvider } from "./tracked-provider.ts";

const cluster = startClusterForFile();

test("killing the leader frees only its slots, and cuts no other replica's stream", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [first, second] = followers;
  await using provider = await addTrackedProvider(leader, { concurrency: 3 });
  await provider.holdStreams([leader, first, second]);
  await enqueueCalls(provider, [
    [leader, "lost"],
    [second, "a"],
    [first, "b"],
    [second, "c"],
  ]);

  await leader.kill();
  await provider.simulator.waitForRequest(4);
  await waitForLiveState(first, provider, { running: 3, queued: 2 });
  expect(provider.receivedCallNames.slice(3)).toEqual(["a"]);
  await expectInvariants(provider, first, 3);
});

test("killing a follower frees its slots and removes its waiters", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [killed, survivor] = followers;
  await using provider = await addTrackedProvider(leader, { concurrency: 3 });
  await provider.holdStreams([killed, killed, survivor]);
  await enqueueCalls(provider, [
    [leader, "a"],
    [survivor, "b"],
    [leader, "c"],
    [killed, "lost"],
  ]);

  await killed.kill();
  await provider.simulator.waitForRequest(5);
  await waitForLiveState(leader, provider, { running: 3, queued: 1 });
  expect(provider.receivedCallNames.slice(3).sort()).toEqual(["a", "b"]);
  await expectInvariants(provider, leader, 3);
});

test("waiters keep their order and priority over a failover", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [first, second] = followers;
  await using provider = await addTrackedProvider(leader, { concurrency: 1 });
  await provider.holdStreams([first]);
  await enqueueCalls(provider, [
    [first, "low", { "x-headgate-priority": "low" }],
    [second, "a"],
    [first, "b"],
    [second, "c"],
    [first, "d"],
    [second, "high", { "x-headgate-priority": "high" }],
  ]);

  await leader.kill();
  await cluster.waitUntilStable(followers);
  await waitForLiveState(first, provider, { running: 1, queued: 6 });
  await enqueueCalls(provider, [[second, "later"]]);
  await expectInvariants(provider, first, 1);
  expect(provider.receivedCallNames.slice(1)).toEqual(["high", "a", "b", "c", "d", "later", "low"]);
});

test("killing the leader under load loses no record and no spend", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { concurrency: 4 }, LOAD_SIMULATION);
  {
    using load = startLoad(provider, cluster.replicas, 4);
    await load.waitForProgress();
    await leader.kill();
    await load.waitForProgress(followers);
  }
  await expectInvariants(provider, followers[0], 4);
  const { totals } = await followers[0].api("GET", `/api/stats?provider=${provider.id}`);
  const { spentTokens } = await followers[1].api("GET", "/api/usage", undefined, provider.key);
  expect(spentTokens).toBe(totals.inputTokens + totals.outputTokens);
});

test("an activity keeps its slot over a failover", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [first, second] = followers;
  await leader.api("PUT", "/api/projects/failover", { concurrency: 1 });
  for (const id of ["running", "queued"]) {
    expect(await leader.api("POST", "/api/activities", { id, project: "failover" })).toMatchObject({
      status: id,
    });
  }

  await leader.kill();
  await cluster.waitUntilStable(followers);
  expect((await first.api("GET", "/api/activities/queued")).status).toBe("queued");
  await second.api("POST", "/api/activities/running/finish", { status: "completed" });
  expect((await first.api("GET", "/api/activities/queued")).status).toBe("running");
});

test("an alert is sent once, whichever replicas see its cause, also over a failover", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const receiver = await startReceiver();
  onTestFinished(receiver.close);
  const alert = await followers[0].api("POST", "/api/alerts", { name: "ops", url: receiver.url });
  const fault = { type: "status", status: 429, headers: { "retry-after-ms": "1" } } as const;
  const fields = { maxAttempts: 1, adaptive: false };
  await using provider = await addTrackedProvider(leader, fields, { fault });
  async function sendCalls(replicas) {
    for (const { url } of replicas) {
      const response = await sendChat(`${url}/p/${provider.id}`, provider.key);
      await response.text();
      expect(response.status).toBe(429);
    }
  }
  const waitForDelivery = (type) =>
    expect
      .poll(() => followers[0].api("GET", `/api/alerts/${alert.id}`))
      .toMatchObject({ pendingMessages: 0, lastDelivery: { ok: true, type } });

  await sendCalls(cluster.replicas);
  await waitForDelivery("calls.rate_limited");
  // The delivery is committed no later than the record of a call that follows it.
  await sendCalls([leader]);
  await leader.kill();
  await cluster.waitUntilStable(followers);
  await sendCalls(followers);
  // Messages are delivered in order, so a duplicate would arrive before this one.
  provider.simulator.injectFault({ type: "quota" });
  await sendCalls([followers[1]]);
  await waitForDelivery("quota.exhausted");
  const types = receiver.messages(alert.secret).map(({ type }) => type);
  expect(types).toEqual(["calls.rate_limited", "quota.exhausted"]);
});
