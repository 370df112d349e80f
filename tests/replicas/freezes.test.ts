import { expect } from "vitest";
import { testWithPostgres as test } from "../support/postgres.ts";
import {
  enqueueCalls,
  expectInvariants,
  startClusterForFile,
  waitForLiveState,
} from "./fixture.ts";
import { addTrackedProvider } from "./tracked-provider.ts";

const cluster = startClusterForFile();

test("a leader that thaws after its lock expired admits and writes nothing stale", async () => {
  const { leader: frozen, followers } = await cluster.waitUntilStable();
  const [first, second] = followers;
  await using provider = await addTrackedProvider(frozen, { concurrency: 3 });
  const path = `/api/providers/${provider.id}`;
  const [stream] = await provider.holdStreams([frozen, ...followers]);
  await enqueueCalls(provider, [
    [frozen, "stale"],
    [first, "a"],
    [second, "b"],
  ]);

  frozen.freeze();
  // On thawing, it finds a slot that is free in its own scheduler, a new call and a write.
  stream.release();
  provider.startCall(frozen, { name: "sent while frozen" });
  const staleWrite = frozen.send("PATCH", path, { maxQueue: 77 });
  const { leader } = await cluster.waitUntilStable(followers);
  await provider.simulator.waitForRequest(4);
  await leader.api("PATCH", path, { label: "From the new leader" });

  frozen.thaw();
  expect((await cluster.waitUntilStable()).leader).toBe(leader);
  await waitForLiveState(frozen, provider, { running: 3, queued: 3 });
  expect(provider.receivedCallNames.slice(3)).toEqual(["a"]);
  await expectInvariants(provider, frozen, 3);

  const expected = {
    label: "From the new leader",
    maxQueue: (await staleWrite).status === 200 ? 77 : 10_000,
  };
  expect(await frozen.api("GET", path)).toMatchObject(expected);
  // The next leader loads what the database has.
  await leader.kill();
  await cluster.recover();
  expect(await frozen.api("GET", path)).toMatchObject(expected);
});

test("a frozen follower's calls stop counting when its lock expires, and count once it thaws", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const [frozen, other] = followers;
  await using provider = await addTrackedProvider(leader, { concurrency: 3 });
  const [stream] = await provider.holdStreams([other, frozen, leader]);
  await enqueueCalls(provider, [
    [leader, "a"],
    [other, "b"],
    [frozen, "c"],
  ]);

  frozen.freeze();
  await provider.simulator.waitForRequest(4);
  await waitForLiveState(leader, provider, { running: 3, queued: 1 });

  frozen.thaw();
  await waitForLiveState(leader, provider, { running: 4, queued: 2 });
  stream.release();
  await waitForLiveState(leader, provider, { running: 3, queued: 2 });
  expect(provider.receivedCallNames.slice(3)).toEqual(["a"]);
  await expectInvariants(provider, leader, 4);
});
