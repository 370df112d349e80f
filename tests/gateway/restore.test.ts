import { setImmediate } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { openStorage } from "../support/storage.ts";
import { startLeader } from "./restore-fixture.ts";

const getId = ({ start }) => start.callId;
const overloaded = { result: "overload", isRetryable: true, retryAfterMs: 1000, errorCode: null };

test("running calls hold their slots above the limit, and waiters follow in order", async () => {
  const { buildSnapshot, restore, release, permits, getLiveView } = await startLeader({
    maxQueue: 1,
  });
  const running = [buildSnapshot("running"), buildSnapshot("running")];
  const [newest, oldest, late] = [100, 300, 200].map((waitedMs) =>
    buildSnapshot("waiting", { waitedMs }),
  );
  await restore(newest, oldest, ...running);
  await restore(late);
  expect(getLiveView().providers).toMatchObject([{ running: 2, queued: 3 }]);
  expect(await release(running[0])).toBe(true);
  expect(permits.size).toBe(0);
  for (const call of [running[1], oldest, late]) await release(call);
  expect([...permits.keys()]).toEqual([oldest, late, newest].map(getId));
  expect(permits.get(getId(oldest))).toMatchObject({ providerId: "main", waitedMs: 300 });
});

test("a late waiter goes before a newer call of the same activity", async () => {
  const { buildSnapshot, restore, release, startCall, permits, clock } = await startLeader();
  const request = { activityId: "job" };
  const running = await startCall();
  await restore(buildSnapshot("idle", { request }));
  await startCall({ request });
  clock.advance(10);
  const late = buildSnapshot("waiting", { request, waitedMs: 50 });
  await restore(late);
  await release(running);
  expect([...permits.keys()]).toEqual([running, late].map(getId));
});

test("a waiter keeps the rest of its budget, and takes a free slot even with none left", async () => {
  const { buildSnapshot, restore, permits, clock } = await startLeader();
  const [expired, waiter] = [61_000, 59_000].map((waitedMs) =>
    buildSnapshot("waiting", { waitedMs }),
  );
  await restore(waiter, expired);
  expect(permits.get(getId(expired))).toMatchObject({ providerId: "main" });
  clock.advance(999);
  expect(permits.size).toBe(1);
  clock.advance(1);
  expect(permits.get(getId(waiter))).toMatchObject({
    error: { code: "queue_timeout" },
    waitedMs: 60_000,
  });
});

test("a running call takes its key's slot and its pool member's, and can retry", async () => {
  const { api, buildSnapshot, restore, startCall, callControl, permits, getLiveView, clock } =
    await startLeader({ concurrency: 5 });
  await api("POST", "/api/providers", {
    id: "other",
    kind: "openai",
    baseUrl: "http://127.0.0.1:1",
    paused: true,
  });
  await api("POST", "/api/pools", {
    id: "pool",
    members: [{ provider: "main" }, { provider: "other" }],
  });
  const key = await api("POST", "/api/keys", {
    name: "one",
    role: "client",
    concurrency: 1,
  });
  const permit = { providerId: "other", model: "alias" };
  const running = buildSnapshot("running", { keyId: key.id, poolId: "pool", permit });
  await restore(running);
  expect(getLiveView().calls).toMatchObject([
    { providerId: "other", model: "alias", state: "running" },
  ]);
  await startCall({ keyId: key.id, slot: { priority: "low" } });
  expect(permits.size).toBe(0);
  const retried = callControl.acquire({
    type: "retry",
    callId: getId(running),
    outcome: overloaded,
  });
  clock.advance(0);
  expect(await retried).toMatchObject({ providerId: "main" });
});

test("a call at a deleted provider holds a global slot until it is released", async () => {
  const { buildSnapshot, restore, release, permits, getLiveView } = await startLeader();
  const [running, waiter] = ["running", "waiting"].map((state) =>
    buildSnapshot(state, { providerId: "gone" }),
  );
  await restore(running, waiter);
  expect(getLiveView().global).toMatchObject({ running: 1, queued: 0 });
  // The gateway rejects a permit for a provider that does not exist.
  expect(permits.get(getId(waiter))).toMatchObject({ providerId: "gone" });
  await release(running);
  expect(getLiveView().global.running).toBe(0);
});

test("the calls of an inactive key are rejected, and a running one keeps its slot", async () => {
  const { buildSnapshot, restore, startCall, permits, cancellations, getLiveView } =
    await startLeader();
  const running = buildSnapshot("running", { keyId: "gone" });
  await restore(running, buildSnapshot("waiting", { keyId: "gone" }));
  await startCall({ keyId: "gone" });
  const error = { code: "unauthorized" };
  expect([...permits.values()]).toMatchObject([{ error }, { error }]);
  expect(cancellations).toMatchObject([{ callId: getId(running), error, outcome: "refused" }]);
  expect(getLiveView().global.running).toBe(1);
});

test("the calls of a cancelled activity are cancelled, and each record counts in it", async () => {
  const { api, provider, buildSnapshot, restore, release, permits, cancellations } =
    await startLeader();
  await api("POST", "/api/activities", { id: "job", agentType: "review" }, provider.key);
  await api("POST", "/api/activities/job/finish", { status: "cancelled" });
  const calls = ["running", "waiting", "idle"].map((state) =>
    buildSnapshot(state, { request: { activityId: "job" } }),
  );
  await restore(...calls);
  const error = { code: "activity_ended" };
  expect(cancellations).toMatchObject([{ callId: getId(calls[0]), error, outcome: "cancelled" }]);
  expect([...permits.values()]).toMatchObject([{ error }]);
  for (const call of calls) await release(call);
  expect(await api("GET", "/api/activities/job")).toMatchObject({ calls: 3 });
});

test("an attempt is charged once, however often it is restored", async () => {
  const { buildSnapshot, restore, startCall, callControl, getLiveView } = await startLeader({
    rpm: 2,
    tpm: 100,
  });
  const granted = await startCall();
  const unknown = buildSnapshot("running", { permit: { grantId: [1, 1] } });
  await restore(unknown);
  await startCall();
  const expectCharges = () =>
    expect(getLiveView().providers[0].blockedBy).toEqual(
      expect.arrayContaining([
        { limit: "provider_rpm", used: 2, max: 2 },
        { limit: "provider_tpm", used: tokenCount, max: 100 },
      ]),
    );
  const tokenCount = getLiveView().providers[0].blockedBy.at(-1).used;
  expectCharges();
  for (const call of [granted, unknown]) callControl.abandonCall(getId(call));
  expectCharges();
  await restore(granted, unknown);
  expectCharges();
});

test.each([
  ["fails", () => Promise.reject(new Error("Connection refused"))],
  ["hangs", () => new Promise(() => {})],
])("calls are restored, and none overtakes them, when a read %s", async (_name, selectActivity) => {
  const { storage } = openStorage();
  const lookup = new Proxy(
    {},
    {
      get: (_, name) => (name === "selectActivity" ? vi.fn(selectActivity) : storage.lookup[name]),
    },
  );
  const { buildSnapshot, restore, startCall, permits, clock } = await startLeader(
    { concurrency: 2 },
    { ...storage, lookup },
  );
  const request = { activityId: "job" };
  const waiter = buildSnapshot("waiting", { request, waitedMs: 10 });
  const restored = restore(buildSnapshot("running", { request }), waiter);
  await startCall();
  clock.advance(1000);
  await restored;
  await setImmediate();
  expect([...permits.keys()]).toEqual([getId(waiter)]);
});

test("a call that is abandoned during its join is never queued", async () => {
  const { buildSnapshot, restore, callControl, getLiveView, permits } = await startLeader();
  const snapshot = buildSnapshot("waiting", { request: { activityId: "job" } });
  callControl.report(snapshot.start);
  const onPermit = vi.fn();
  void callControl.acquire(snapshot.request).then(onPermit);
  callControl.abandonCall(getId(snapshot));
  const restored = restore(snapshot);
  callControl.abandonCall(getId(snapshot));
  await Promise.all([restored, restore(snapshot)]);
  await setImmediate();
  expect(onPermit).not.toHaveBeenCalled();
  expect(permits.size).toBe(1);
  expect(getLiveView().global).toMatchObject({ running: 1, queued: 0 });
});

test("for any snapshots, the limit holds and waiters are admitted by priority and age", async () => {
  const concurrency = 3;
  const { buildSnapshot, restore, release, permits, getLiveView } = await startLeader({
    concurrency,
    maxQueue: 2,
  });
  const priorities = ["high", "normal", "low"];
  const callArbitrary = fc.record({
    state: fc.constantFrom("running", "waiting", "waiting", "idle"),
    priority: fc.constantFrom(...priorities),
    waitedMs: fc.nat(29_000),
    isLate: fc.boolean(),
  });
  const callsArbitrary = fc.uniqueArray(callArbitrary, {
    selector: (call) => call.waitedMs,
    maxLength: 16,
    size: "max",
  });
  const getRank = ({ priority, waitedMs }) => priorities.indexOf(priority) * 1e6 - waitedMs;
  const property = fc.asyncProperty(callsArbitrary, async (definitions) => {
    const calls = definitions.map((call) => ({
      ...call,
      ...buildSnapshot(call.state, { ...call, slot: { priority: call.priority } }),
    }));
    const [running, waiting, admitted] = [[], [], []];
    permits.clear();
    function checkAdmissions() {
      waiting.sort((a, b) => getRank(a) - getRank(b));
      const expected = waiting.splice(0, Math.max(0, concurrency - running.length));
      running.push(...expected);
      admitted.push(...expected);
      expect([...permits.keys()]).toEqual(admitted.map(getId));
      expect(getLiveView().global).toMatchObject({
        running: running.length,
        queued: waiting.length,
      });
    }
    for (const isLate of [false, true]) {
      const batch = calls.filter((call) => call.isLate === isLate);
      await restore(...batch);
      running.push(...batch.filter(({ state }) => state === "running"));
      waiting.push(...batch.filter(({ state }) => state === "waiting"));
      checkAdmissions();
    }
    for (; running.length > 0; checkAdmissions()) void release(running.shift());
    for (const call of calls) if (call.state === "idle") void release(call);
    expect(getLiveView().calls).toEqual([]);
  });
  await fc.assert(property, { seed: 16, numRuns: 60 });
});
