import { expect, test } from "vitest";
import { HOUR_MS } from "#core/time.ts";
import { startFakeClockServer } from "./fake-clock-server.ts";

test("every kind of message is unchanged by JSON", async () => {
  const { provider, api, messages, advanceUntilSettled } = await startFakeClockServer({
    maxQueue: 1,
  });
  const rateLimitHeaders = { "retry-after": "1", "x-ratelimit-remaining-requests": "100" };
  provider.sim.injectFault({ type: "status", status: 429, headers: rateLimitHeaders });
  const headers = { "x-headgate-activity": "job", "x-headgate-project": "docs" };
  const retried = await advanceUntilSettled(provider.call({ stream: true, headers }));
  expect(retried).toMatchObject({ status: 200, headers: { "x-headgate-attempts": "2" } });
  expect(await provider.call({ token: "wrong" })).toMatchObject({ status: 401 });
  expect(await provider.call({ method: "GET", path: "/models" })).toMatchObject({ status: 200 });

  const [running] = await provider.occupySlots(1);
  const queued = await provider.enqueue({ headers: { "x-stainless-timeout": "600" } });
  expect(await provider.call()).toMatchObject({ status: 503 });
  for (const { id } of (await api("GET", "/api/live")).calls.reverse()) {
    await api("DELETE", `/api/live/calls/${id}`);
  }
  expect(await queued.response).toMatchObject({ status: 410 });
  expect(await advanceUntilSettled(running.response)).toMatchObject({ status: 410 });

  const [firstRecord] = await provider.waitForRecords(5);
  expect(firstRecord).toMatchObject({ activityId: "job", project: "docs", outputTokens: 7 });
  const kinds = messages.map(({ message }) => message.type ?? Object.keys(message).join());
  expect([...new Set(kinds)].sort()).toEqual([
    "accepted",
    "callId,error,outcome",
    "initial",
    "providerId,error,waitedMs",
    "providerId,error,waitedMs,grantId",
    "rate_limits",
    "record,outcome,loop",
    "rejected",
    "retry",
    "started",
    "withdrawn",
  ]);
});

test.each([
  ["its key is revoked", 401, ({ callControl, keyId }) => callControl.revokeKey(keyId)],
  ["it is cancelled", 410, ({ callControl }, callId) => callControl.cancelCall(callId)],
  ["its provider is deleted", 404, ({ api }) => api("DELETE", "/api/providers/main")],
])("a call is not sent if %s after its permit is granted", async (_name, status, interrupt) => {
  const server = await startFakeClockServer();
  const { provider, control, callControl, api } = server;
  control.acquire.mockImplementationOnce(async (request) => {
    const permit = await callControl.acquire(request);
    await interrupt(server, request.callId);
    return permit;
  });
  expect(await provider.call()).toMatchObject({ status });
  expect(provider.sim.calls).toEqual([]);
  expect(await api("GET", "/api/live")).toMatchObject({ global: { running: 0 }, calls: [] });
});

test("a call that is cancelled in the iteration in which it is rejected gets 410", async () => {
  const { provider, control, callControl } = await startFakeClockServer();
  const headers = { "retry-after": "1", "x-ratelimit-remaining-requests": "100" };
  provider.sim.injectFault({ type: "status", status: 429, headers });
  const { report } = control;
  control.report = (message) => {
    report(message);
    if (message.type === "rate_limits") setImmediate(() => callControl.cancelCall(message.callId));
  };
  expect(await provider.call()).toMatchObject({ status: 410 });
  expect(await provider.waitForRecords(1)).toMatchObject([{ outcome: "cancelled" }]);
});

test("a response ends only after `release` resolves", async () => {
  const { provider, control, callControl } = await startFakeClockServer();
  const commit = Promise.withResolvers();
  control.release.mockImplementationOnce(async (release) => {
    await callControl.release(release);
    await commit.promise;
  });
  const call = provider.start({ stream: true });
  await provider.waitForRecords(1);
  expect(call.text).not.toContain("[DONE]");
  commit.resolve();
  expect((await call.response).text).toContain("[DONE]");
});

test.each([HOUR_MS, -HOUR_MS])(
  "a wall-clock step of %i ms changes later timestamps and no duration",
  async (stepMs) => {
    const { provider, api, clock } = await startFakeClockServer();
    const startedAt = clock.now();
    const [running] = await provider.occupySlots(1);
    clock.advance(100);
    const queued = await provider.enqueue();
    clock.advance(200);
    clock.stepWallClock(stepMs);
    clock.advance(400);
    provider.sim.configure({ hold: false });
    provider.sim.release();
    const responses = [await running.response, await queued.response, await provider.call()];

    const records = await Promise.all(
      responses.map(({ headers }) => api("GET", `/api/calls/${headers["x-headgate-call-id"]}`)),
    );
    const getTimestamp = (offsetMs) => new Date(startedAt + offsetMs).toISOString();
    expect(records).toMatchObject([
      {
        startedAt: getTimestamp(0),
        waitedMs: 0,
        durationMs: 700,
        attemptLog: [{ offsetMs: 0, durationMs: 700 }],
      },
      {
        startedAt: getTimestamp(100),
        waitedMs: 600,
        durationMs: 600,
        attemptLog: [{ offsetMs: 600, durationMs: 0 }],
      },
      { startedAt: getTimestamp(700 + stepMs), waitedMs: 0, durationMs: 0 },
    ]);
  },
);
