import { expect } from "vitest";
import { testWithPostgres as test } from "../support/postgres.ts";
import { queryPostgres } from "../support/postgres-cluster.ts";
import {
  enqueueCalls,
  expectInvariants,
  startClusterForFile,
  waitForLiveState,
} from "./fixture.ts";
import { partitionModes } from "./tcp-proxy.ts";
import { addTrackedProvider } from "./tracked-provider.ts";
import { waitUntil } from "./wait-until.ts";

const cluster = startClusterForFile();

test.each(partitionModes)(
  "a follower without a link (%s) keeps its slots, admits nothing and has its calls recorded",
  async (mode) => {
    const { leader, followers } = await cluster.waitUntilStable();
    const [isolated, other] = followers;
    await using provider = await addTrackedProvider(leader, { concurrency: 3 });
    const [stream] = await provider.holdStreams([isolated, isolated, other]);
    await enqueueCalls(provider, [
      [isolated, "held"],
      [other, "a"],
      [leader, "b"],
    ]);

    cluster.partitionFollower(isolated, leader, mode);
    provider.startCall(isolated, { name: "sent without a link" });
    await waitUntil("it is unhealthy", async () => (await isolated.getHealthStatus()) === 503);
    await cluster.waitUntilStable([leader, other]);
    const expectedStatus = expect.objectContaining({ id: isolated.id, state: "disconnected" });
    expect(await leader.listReplicas()).toContainEqual(expectedStatus);
    expect(provider.simulator.counts.received).toBe(3);

    stream.release();
    await waitUntil("the stream has ended", () => provider.results.length === 1);
    await provider.simulator.waitForRequest(4);
    expect(provider.receivedCallNames.slice(3)).toEqual(["a"]);
    await expect.poll(() => provider.listRecordErrors(leader)).toEqual([]);

    await cluster.recover();
    await waitForLiveState(leader, provider, { running: 3, queued: 3 });
    await expectInvariants(provider, leader, 3);
  },
);

test.each(partitionModes)(
  "the slots of a follower without a link (%s) still count after the leader is killed",
  async (mode) => {
    const { leader, followers } = await cluster.waitUntilStable();
    const [isolated, other] = followers;
    await using provider = await addTrackedProvider(leader, { concurrency: 3 });
    const [stream] = await provider.holdStreams([isolated, isolated, leader]);
    await enqueueCalls(provider, [
      [other, "a"],
      [other, "b"],
      [other, "c"],
    ]);

    cluster.partitionFollower(isolated, leader, mode);
    await leader.kill();
    // Either survivor can win the election.
    await provider.simulator.waitForRequest(4);
    await waitForLiveState(other, provider, { running: 3, queued: 2 });
    stream.release();
    await provider.simulator.waitForRequest(5);
    await waitForLiveState(other, provider, { running: 3, queued: 1 });
    await expectInvariants(provider, other, 3);
  },
);

test("a call that is cancelled while its follower has no link ends when it reconnects", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { concurrency: 1 });
  const [stream] = await provider.holdStreams([followers[0]]);
  const { calls } = await leader.api("GET", "/api/live");
  const { id } = calls.find(({ providerId }) => providerId === provider.id);
  cluster.partitionFollower(followers[0], leader, "reset");
  const expectedStatus = expect.objectContaining({ id: followers[0].id, state: "disconnected" });
  await expect.poll(() => leader.listReplicas()).toContainEqual(expectedStatus);
  await leader.api("DELETE", `/api/live/calls/${id}`);
  await waitForLiveState(leader, provider, { running: 1 });
  expect(stream.outcome).toBeFalsy();

  await cluster.recover();
  await provider.waitForCallsToEnd();
  await waitForLiveState(leader, provider, { running: 0 });
  await expect
    .poll(() => leader.api("GET", `/api/calls?provider=${provider.id}`))
    .toMatchObject({ items: [{ id, outcome: "cancelled", errorCode: "call_cancelled" }] });
});

test("a follower without a link stores its running calls again if its row is deleted", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [isolated] = followers;
  await using provider = await addTrackedProvider(leader, { concurrency: 1 });
  await provider.holdStreams([isolated]);
  cluster.partitionFollower(isolated, leader, "reset");
  const sql = "select from replica, leader where replica.id = $1 and reported_epoch = epoch";
  await expect.poll(() => queryPostgres(cluster.databaseUrl, sql, [isolated.id])).toHaveLength(1);
  isolated.databaseProxy.partition("reset");
  await expect.poll(() => leader.listReplicas()).toHaveLength(2);
  await waitForLiveState(leader, provider, { running: 0 });

  isolated.databaseProxy.restore();
  await waitForLiveState(leader, provider, { running: 1 });
  await cluster.recover();
  await expectInvariants(provider, leader, 1);
});
