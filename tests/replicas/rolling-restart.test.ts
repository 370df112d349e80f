import { expect, test } from "vitest";
import { findHaproxy } from "#scripts/programs.ts";
import { hasPostgres, testWithPostgres } from "../support/postgres.ts";
import { enqueueCalls, expectInvariants, startClusterForFile } from "./fixture.ts";
import { LOAD_SIMULATION, startLoad } from "./load.ts";
import { startLoadBalancer } from "./load-balancer.ts";
import { addTrackedProvider } from "./tracked-provider.ts";
import { waitUntil } from "./wait-until.ts";

const cluster = startClusterForFile();

function waitForLog({ process }, message: string, offset = 0) {
  return waitUntil(`"${message}" is logged`, () => process.output.stderr.includes(message, offset));
}

test.runIf(hasPostgres && findHaproxy())(
  "restarting each replica behind HAProxy fails no call",
  { timeout: 120_000 },
  async () => {
    const { leader, followers } = await cluster.waitUntilStable();
    await using balancer = await startLoadBalancer(cluster.replicas);
    await using provider = await addTrackedProvider(leader, { concurrency: 6 }, LOAD_SIMULATION);
    const restartOrder = [followers[0], leader, followers[1]];
    const streams = await provider.holdStreams(restartOrder);
    provider.simulator.configure({ hold: false });
    {
      using load = startLoad(provider, [balancer], 8);
      for (const [index, replica] of restartOrder.entries()) {
        const exited = replica.stop();
        await waitUntil("it drains", async () => (await replica.getHealthStatus()) === 503);
        await load.waitForProgress();
        streams[index].release();
        expect(await exited).toBe(0);
        await cluster.recover();
      }
      await load.waitForProgress();
    }
    await expectInvariants(provider, leader, 6);
  },
);

testWithPostgres("replicas that stop at once serve their queue in order", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await using provider = await addTrackedProvider(leader, { concurrency: 1 });
  await provider.holdStreams([followers[0]]);
  const names = ["a", "b", "c", "d"];
  await enqueueCalls(
    provider,
    names.map((name, index) => [followers[index % 2], name]),
  );
  const exitCodes = Promise.all(cluster.replicas.map((replica) => replica.stop()));
  for (const replica of cluster.replicas) await waitForLog(replica, "No longer accepting calls");
  provider.simulator.release();
  expect(await exitCodes).toEqual([0, 0, 0]);
  expect(provider.receivedCallNames.slice(1)).toEqual(names);
  await cluster.recover();
  await expectInvariants(provider, leader, 1);
});

testWithPostgres("a leader that has closed its port hands over to a new replica", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [draining, other] = followers;
  await using provider = await addTrackedProvider(leader, { concurrency: 1 });
  await provider.holdStreams([draining]);
  const exitCode = draining.stop();
  await waitForLog(draining, "No longer accepting calls");
  const offset = draining.process.output.stderr.length;
  await other.kill();
  await leader.kill();
  await waitForLog(draining, "This replica is the leader", offset);

  await leader.start();
  await enqueueCalls(provider, [[leader, "queued"]]);
  await expectInvariants(provider, leader, 1);
  expect(await exitCode).toBe(0);
});
