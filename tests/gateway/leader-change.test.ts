import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { TrackedCall } from "#server/cluster/tracked-call.ts";
import { openStorage } from "../support/storage.ts";
import { startLeader } from "./restore-fixture.ts";

const getId = ({ start }) => start.callId;

/** Two leaders of one database. After `crash`, none of the first one's writes is stored. */
async function startFirstLeader(providerFields = {}) {
  const { storage } = openStorage();
  let hasCrashed = false;
  const writeBatch = async (...args) =>
    void (hasCrashed || (await storage.write.writeBatch(...args)));
  const write = new Proxy(
    {},
    { get: (_, name) => (name === "writeBatch" ? writeBatch : storage.write[name]) },
  );
  const first = await startLeader(providerFields, { ...storage, write });
  return {
    first,
    async crash() {
      hasCrashed = true;
      first.callControl.close();
      return startLeader(providerFields, storage, first.clock.now());
    },
  };
}

function buildStep(leader, continuedId) {
  const continuedIds = continuedId && [continuedId];
  const loop = { continuedIds, hasTools: true, session: null, agentType: null, purpose: "step" };
  return { keyId: leader.keyId, request: { loop } };
}

const callTool = (id) => ({ type: "tool_calls", ids: [id] });

test("a large call just before a crash counts toward tpm, although saves are being delayed", async () => {
  const { first, crash } = await startFirstLeader({ tpm: 10_000_000 });
  for (let count = 0; count < 40; count++) {
    const call = await first.startCall();
    await first.release(call, { inputTokens: count === 39 ? 10_000_000 : 1 });
    first.clock.advance(5);
  }
  const next = await crash();
  await next.startCall();
  expect(next.getLiveView().calls).toMatchObject([
    { state: "queued", blockedBy: [{ limit: "provider_tpm" }] },
  ]);
});

test.each([40, 75, 110])(
  "no request is missing from rpm after a crash at call %i",
  async (callCount) => {
    const { first, crash } = await startFirstLeader({ rpm: 3000 });
    for (let count = 0; count < callCount; count++) {
      await first.release(await first.startCall());
      first.clock.advance(21);
    }
    const next = await crash();
    await next.api("PATCH", "/api/providers/main", { rpm: 1 });
    await next.startCall({ slot: { maxWaitMs: 600_000 } });
    const [{ used }] = next.getLiveView().calls[0].blockedBy;
    expect(used).toBeGreaterThanOrEqual(callCount);
    expect(used).toBeLessThanOrEqual(callCount + 3000 / 60);
  },
);

test("a running call is charged again only if the saved state lacks it", async () => {
  const { first, crash } = await startFirstLeader({ rpm: 2, concurrency: 5 });
  const saved = await first.startCall();
  await first.api("GET", "/api/activities");
  const [counterId, sequenceNumber] = saved.permit.grantId;
  const unsaved = first.buildSnapshot("running", {
    permit: { grantId: [counterId, sequenceNumber + 1] },
  });
  const next = await crash();
  await next.restore(saved, unsaved);
  await next.startCall();
  expect(next.getLiveView().calls[2].blockedBy).toEqual([
    { limit: "provider_rpm", used: 2, max: 2 },
  ]);
});

test("a restored call's success does not end a cooldown", async () => {
  const { first, crash } = await startFirstLeader({ concurrency: 5 });
  const [running, rejected] = [await first.startCall(), await first.startCall()];
  const outcome = {
    result: "rate_limit",
    isRetryable: true,
    retryAfterMs: 30_000,
    errorCode: null,
  };
  void first.callControl.acquire({ type: "retry", callId: getId(rejected), outcome });
  await first.api("GET", "/api/activities");
  const next = await crash();
  await next.restore(running);
  next.callControl.report({ type: "accepted", callId: getId(running), usage: null });
  await next.release(running);
  expect(next.getLiveView().providers[0].pausedUntil).not.toBeNull();
});

test.each([
  ["waits until it ends", null, 5000, "main"],
  ["goes to another member of its pool", "pool", 0, "other"],
])(
  "a retry whose Retry-After no leader received %s",
  async (_name, poolId, delayMs, providerId) => {
    const { api, buildSnapshot, restore, permits, clock } = await startLeader();
    await api("POST", "/api/providers", {
      id: "other",
      kind: "openai",
      baseUrl: "http://127.0.0.1:1",
    });
    const members = [{ provider: "main" }, { provider: "other" }];
    await api("POST", "/api/pools", { id: "pool", members });
    const { start, request, permit } = buildSnapshot("running", { poolId });
    const call = new TrackedCall(start, clock);
    void call.acquire(request);
    call.resolvePermit(permit);
    clock.advance(1000);
    const outcome = {
      result: "rate_limit",
      isRetryable: true,
      retryAfterMs: 8000,
      errorCode: null,
    };
    void call.acquire({ type: "retry", callId: start.callId, outcome });
    clock.advance(3000);
    await restore(call.toReportedCall().snapshot);
    const restoredAt = clock.monotonicNow();
    while (permits.size === 0) clock.advance(100);
    expect([...permits.values()]).toMatchObject([{ providerId }]);
    expect(clock.monotonicNow() - restoredAt).toBe(delayMs);
  },
);

test("the time that a waiter spent at a paused provider is not charged to its budget", async () => {
  const { first, crash } = await startFirstLeader({ paused: true });
  await first.api("PATCH", "/api/providers/main", { paused: false });
  await first.api("GET", "/api/activities");
  first.clock.advance(10_000);
  const calls = ["running", "waiting"].map((state) =>
    first.buildSnapshot(state, { waitedMs: 600_000 }),
  );
  const next = await crash();
  await next.restore(...calls);
  next.clock.advance(49_999);
  expect(next.permits.size).toBe(0);
  next.clock.advance(1);
  expect([...next.permits.values()]).toMatchObject([{ error: { code: "queue_timeout" } }]);
});

test("a loop stays one activity, also through steps whose records were not committed", async () => {
  const { first, crash } = await startFirstLeader();
  await first.release(await first.startCall(buildStep(first, null)), {}, callTool("id-1"));
  await first.release(await first.startCall(buildStep(first, "id-1")), {}, callTool("id-2"));
  const steps = ["id-2", "id-3", "id-4"].map((id) =>
    first.buildSnapshot("running", buildStep(first, id)),
  );
  const next = await crash();
  await next.restore(...steps);
  for (const [index, step] of steps.entries())
    await next.release(step, {}, callTool(`id-${index + 3}`));
  await next.release(
    await next.startCall(buildStep(first, "id-5")),
    {},
    { type: "final", ids: [] },
  );
  const { items } = await next.api("GET", "/api/activities");
  expect(items).toMatchObject([{ origin: "detected", status: "completed", calls: 6 }]);
});

test("a running call counts in its activity although its key was revoked meanwhile", async () => {
  const { first, crash } = await startFirstLeader();
  const running = await first.startCall({ request: { activityId: "job" } });
  await first.api("GET", "/api/activities");
  await first.api("DELETE", `/api/keys/${first.keyId}`);
  const next = await crash();
  await next.restore(running);
  await next.release(running);
  expect(await next.api("GET", "/api/activities/job")).toMatchObject({
    calls: 1,
    inputTokens: 100,
  });
});

test("closed services leave no timer and no slot in use", async () => {
  const { startCall, callControl, runtime, clock, getLiveView } = await startLeader();
  for (let count = 0; count < 3; count++)
    await startCall({ request: { activityId: `job-${count}` } });
  callControl.close();
  await runtime.close(0);
  await setImmediate();
  expect(getLiveView().providers).toMatchObject([{ running: 0, queued: 0 }]);
  expect(clock.hasTimers).toBe(false);
});
