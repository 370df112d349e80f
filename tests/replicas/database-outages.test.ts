import { expect } from "vitest";
import { testWithPostgres as test } from "../support/postgres.ts";
import { expectInvariants, startClusterForFile, startPostgresForFile } from "./fixture.ts";
import { LOAD_SIMULATION, startLoad } from "./load.ts";
import { partitionModes } from "./tcp-proxy.ts";
import { addTrackedProvider } from "./tracked-provider.ts";
import { waitUntil } from "./wait-until.ts";

const postgres = startPostgresForFile();
const cluster = startClusterForFile(postgres.createDatabase);

test.each(partitionModes)("a leader that loses PostgreSQL (%s) is replaced", async (mode) => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { concurrency: 4 }, LOAD_SIMULATION);
  await provider.holdStreams(cluster.replicas);
  provider.simulator.configure({ hold: false });
  {
    using load = startLoad(provider, cluster.replicas, 2);
    await load.waitForProgress();
    leader.databaseProxy.partition(mode);
    await cluster.waitUntilStable(followers);
    await load.waitForProgress(followers);
    await cluster.recover();
    await load.waitForProgress();
  }
  await expectInvariants(provider, leader, 4);
});

test("without PostgreSQL, calls are admitted only with a majority, and are recorded later", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { concurrency: 4 }, LOAD_SIMULATION);
  await provider.holdStreams(cluster.replicas);
  provider.simulator.configure({ hold: false });
  using load = startLoad(provider, cluster.replicas, 2);
  await load.waitForProgress();
  await using outage = new AsyncDisposableStack();
  outage.use(await postgres.stop());
  await load.waitForProgress();
  load.stop();
  await waitUntil("only the streams run", () => provider.openCallCount === 3);
  expect(await followers[0].api("GET", "/metrics")).toMatch(/^headgate_records_buffered [1-9]/m);

  cluster.partitionFollower(followers[0], leader, "reset");
  for (const replica of [leader, followers[1]]) {
    expect((await provider.startCall(replica).response).status).toBe(200);
  }

  leader.linkProxy.partition("reset");
  // The leader does not admit a call once it has noticed that its last link is closed.
  const headers = { "x-headgate-max-wait-ms": "200" };
  await waitUntil("the leader stops admitting", async () => {
    const { status } = await provider.startCall(leader, { headers, isErrorExpected: true })
      .response;
    return status === 503;
  });
  const { received } = provider.simulator.counts;
  const heldCalls = cluster.replicas.map((replica) => provider.startCall(replica));
  for (const replica of cluster.replicas) {
    const call = provider.startCall(replica, { headers, isErrorExpected: true });
    expect((await call.response).status).toBe(503);
  }
  expect(provider.simulator.counts.received).toBe(received);

  await outage.disposeAsync();
  await cluster.recover();
  await Promise.all(heldCalls.map(({ response }) => response));
  await expectInvariants(provider, leader, 4);
});
