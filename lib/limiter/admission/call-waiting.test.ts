import { describe, expect, test } from "vitest";
import { createCallFixture, UNLIMITED } from "#tests/support/call-fixture.ts";

describe("limits", () => {
  test("a call with room goes at once and sets no timer", () => {
    const { start, clock } = createCallFixture({ main: { concurrency: 1 } });
    expect(start().state).toBe("running");
    expect(clock.hasTimers).toBe(false);
  });

  test("saving admits no call, lowering interrupts no call and raising admits at once", () => {
    const { startMany, configure, live } = createCallFixture({ main: { concurrency: 3 } });
    const calls = startMany(9);
    configure({ main: { concurrency: 3 } });
    expect(live()).toMatchObject({ running: 3, queued: 6 });
    configure({ main: { concurrency: 1 } });
    calls[0].end();
    calls[1].end();
    expect(live()).toMatchObject({ running: 1, queued: 6 });
    configure({ main: { concurrency: 4 } });
    expect(live()).toMatchObject({ running: 4, queued: 3, concurrency: 4 });
  });

  test("no call is admitted under a partly applied configuration", () => {
    const { startMany, configure, live } = createCallFixture({ main: {} }, 1);
    startMany(5);
    configure({ main: { concurrency: 2 } }, null);
    expect(live().running).toBe(2);
  });

  test("a full provider does not hold up an idle one under a global limit", () => {
    const { start, startMany, scheduler } = createCallFixture(
      { main: { concurrency: 1 }, idle: {} },
      2,
    );
    startMany(5);
    expect(start({ providerId: "idle" }).state).toBe("running");
    expect(start({ providerId: "idle" }).request.getBlockers()).toEqual([
      { limit: "global", used: 2, max: 2 },
    ]);
    expect(scheduler.getLiveView().global).toEqual({ running: 2, queued: 5, concurrency: 2 });
  });

  test("a model's limit counts calls that began before it was set, and spares other models", () => {
    const { start, startMany, configure, live } = createCallFixture();
    startMany(2);
    configure({ main: { models: new Map([["m", { ...UNLIMITED, concurrency: 2 }]]) } });
    expect(start().request.getBlockers()).toEqual([{ limit: "model", used: 2, max: 2 }]);
    expect(start({ model: "other" }).state).toBe("running");
    expect(live().models).toMatchObject([
      { model: "m", running: 2, queued: 1, concurrency: 2 },
      { model: "other", running: 1, queued: 0, concurrency: null },
    ]);
  });

  test("a key that is busy at one provider still gets its share of another", () => {
    const { start, startMany } = createCallFixture({ main: { concurrency: 1 }, other: {} });
    startMany(10, { providerId: "other", keyId: "busy" });
    const [running] = startMany(3);
    const busy = start({ keyId: "busy" });
    running.end();
    expect(busy.state).toBe("running");
  });
});

describe("waiting", () => {
  test("the budget ends a wait, names the limit and never ends a running call", () => {
    const { startMany, clock, live } = createCallFixture({ main: { concurrency: 1 } });
    const [running, waiting] = startMany(2, { maxWaitMs: 1000 });
    clock.advance(400);
    expect(live().oldestWaitMs).toBe(400);
    clock.advance(4000);
    expect(running.state).toBe("running");
    expect(waiting).toMatchObject({ state: "queue_timeout", rejectedAt: 1000 });
    expect(waiting.request.waitedMs).toBe(1000);
    expect(waiting.rejection.message).toContain("concurrency=1 (1 in use)");
  });

  test.each([
    [200, 1000],
    [8000, 8000],
    [240_000, 30_000],
  ])(
    "a call that timed out after %i ms gets a retryAfterMs of %i ms",
    (maxWaitMs, retryAfterMs) => {
      const { startMany, clock } = createCallFixture({ main: { concurrency: 1 } });
      const [, waiting] = startMany(2, { maxWaitMs });
      clock.advance(maxWaitMs);
      expect(waiting.rejection.retryAfterMs).toBe(retryAfterMs);
    },
  );

  test("a budget of 0 never waits", () => {
    const { startMany } = createCallFixture({ main: { concurrency: 1 } });
    expect(startMany(2, { maxWaitMs: 0 }).map((c) => c.state)).toEqual([
      "running",
      "queue_timeout",
    ]);
  });

  test("the budget is summed over attempts and leaves out their running time", () => {
    const { start, clock } = createCallFixture();
    const call = start({ maxWaitMs: 2500 });
    for (const willRetry of [true, true, false]) {
      expect(call.fail(1000)).toBe(willRetry);
      clock.advance(60_000);
    }
    expect(call.request.waitedMs).toBe(2000);
  });

  test("a full queue rejects a new call but keeps a retried one", () => {
    const { startMany } = createCallFixture({ main: { concurrency: 1, maxQueue: 1 } });
    const [running, , late] = startMany(3);
    expect(late.state).toBe("queue_full");
    expect(late.rejection.message).toContain("maxQueue=1");
    expect(running.fail(1000)).toBe(true);
  });

  test("a paused provider holds calls without using their budget", () => {
    const { start, startMany, configure, clock } = createCallFixture({ main: { concurrency: 1 } });
    const [, waiting] = startMany(2, { maxWaitMs: 1000 });
    clock.advance(300);
    configure({ main: { concurrency: 1, paused: true } });
    clock.advance(3_600_000);
    expect(waiting.request.getBlockers()[0].limit).toBe("paused");
    expect(start({ maxWaitMs: 0 }).rejection.message).toContain("paused=true");
    configure({ main: { concurrency: 1 } });
    clock.advance(1000);
    expect(waiting.rejectedAt).toBe(3_601_000);
  });

  test("a call that has waited half the budget passes older jobs", () => {
    const { start, clock } = createCallFixture({ main: { concurrency: 1, maxWaitMs: 1000 } });
    const job = { startedAt: -5, spentTokens: 10 };
    const [first, young] = [start({ job }), start()];
    clock.advance(400);
    const second = start({ job });
    first.end();
    expect(second.state).toBe("running");
    clock.advance(100);
    start({ job });
    second.end();
    expect(young.state).toBe("running");
  });

  test("under overload the job that has spent least is the one that fails", () => {
    const { start, clock } = createCallFixture({ main: { concurrency: 1, maxWaitMs: 1000 } });
    const [running, unstarted] = [start(), start({ maxWaitMs: 1000 })];
    clock.advance(200);
    const [lowSpender, highSpender] = [5, 500].map((spentTokens) =>
      start({ maxWaitMs: 1000, job: { startedAt: spentTokens / 100, spentTokens } }),
    );
    clock.advance(900);
    running.end();
    clock.advance(200);
    expect([unstarted, lowSpender, highSpender].map((c) => c.state)).toEqual([
      "queue_timeout",
      "queue_timeout",
      "running",
    ]);
  });

  test("a deleted provider's waiters are admitted, for the listener to reject, and take no slot", () => {
    const { startMany, configure, scheduler } = createCallFixture({ main: { concurrency: 1 } });
    const [, waiting] = startMany(2);
    configure({});
    expect(waiting.state).toBe("running");
    expect(scheduler.getLiveView()).toEqual({
      global: { running: 1, queued: 0, concurrency: null },
      providers: [],
      pools: [],
    });
  });

  test("shutting down rejects those that wait and those that come, and no running call", () => {
    const { start, startMany, scheduler, calls } = createCallFixture({ main: { concurrency: 1 } });
    startMany(2);
    scheduler.shutDown();
    start();
    expect(calls.map((c) => c.state)).toEqual(["running", "shutting_down", "shutting_down"]);
  });
});
