import { describe, expect, test } from "vitest";
import { createCallFixture } from "#tests/support/call-fixture.ts";

import { MAX_IDLE_SCOPES } from "./rate-limit-scope-map.ts";

describe("the cooldown", () => {
  test("holds all who share the model and credential, and no other call", () => {
    const { start, clock, live } = createCallFixture({ main: { concurrency: 3 } });
    const rateLimited = start();
    rateLimited.fail(2000);
    const later = start();
    expect(live()).toMatchObject({ running: 0, queued: 2, pausedUntil: 2000 });
    expect([start({ model: "other" }), start({ credential: "own" })].map((c) => c.state)).toEqual([
      "running",
      "running",
    ]);
    clock.advance(5000);
    expect(rateLimited.admittedAt).toEqual([0, 2000]);
    expect(later.state).toBe("waiting");
  });

  test("is never shortened by a later retryAfterMs", () => {
    const { startMany, live } = createCallFixture();
    const [first, second] = startMany(2);
    first.fail(30_000);
    second.fail(1000);
    expect(live().pausedUntil).toBe(30_000);
  });

  test.each([0, -5, null])("with a retryAfterMs of %s is no tight loop", (retryAfterMs) => {
    const { start, clock } = createCallFixture();
    const call = start({ onAdmit: (call) => clock.setTimer(1, () => call.fail(retryAfterMs)) });
    clock.advance(10_000);
    expect(call.admittedAt.length).toBeGreaterThan(3);
    expect(call.admittedAt.length).toBeLessThan(16);
  });

  test("rejects at once every call whose budget it would outlast", () => {
    const { start, startMany } = createCallFixture({ main: { concurrency: 1 } });
    const [rateLimited, queued] = startMany(2, { maxWaitMs: 5000 });
    const longWaiter = start();
    expect(rateLimited.fail(60_000)).toBe(false);
    expect(queued.rejection).toMatchObject({ code: "queue_timeout", retryAfterMs: 60_000 });
    expect(start({ maxWaitMs: 5000 }).rejection.message).toContain("a cooldown");
    expect(longWaiter.state).toBe("waiting");
  });

  test("that a long retryAfterMs started ends with one call, then twice as many", () => {
    const { start, startMany, clock, live } = createCallFixture();
    start().fail(60_000);
    startMany(50);
    clock.advance(60_000);
    expect(live().running).toBe(1);
    clock.advance(40);
    expect(live().running).toBe(3);
  });

  test("can be cleared", () => {
    const { start, scheduler, live } = createCallFixture();
    const call = start();
    call.fail(60_000);
    scheduler.clearCooldown("main");
    expect([call.state, live().pausedUntil]).toEqual(["running", null]);
  });

  test("after a transient fault holds only that call", () => {
    const { start, clock } = createCallFixture();
    const call = start();
    call.fail(null, "transient");
    expect(start().state).toBe("running");
    clock.advance(1000);
    expect(call.admittedAt).toEqual([0, 250]);
  });

  test("is remembered for a bounded number of models", () => {
    const { start, clock, live } = createCallFixture();
    for (let model = 0; model < 5 * MAX_IDLE_SCOPES; model++) {
      start({ model: `m${model}`, maxWaitMs: 0 }).fail(1000);
    }
    expect(live().models.length).toBeLessThanOrEqual(2 * MAX_IDLE_SCOPES);
    clock.advance(2 * 3_600_000);
    expect(live().models).toEqual([]);
  });
});

describe("a retryAfterMs of 30 s while other calls run", () => {
  /** Of 20 calls, 4 are accepted. They end at once, and the clock stops just inside the cooldown. */
  function createRejectedBurst() {
    const fixture = createCallFixture();
    const calls = fixture.startMany(20);
    for (const call of calls.slice(4)) call.fail(30_000);
    for (const call of calls.slice(0, 4)) call.end();
    fixture.clock.advance(29_999);
    return fixture;
  }

  test("holds every call the first time, and is not taken for a rate", () => {
    const { clock, live } = createRejectedBurst();
    expect(live()).toMatchObject({ running: 0, pausedUntil: 30_000 });
    clock.advance(101);
    // The fifth call is a probe.
    expect(live()).toMatchObject({ running: 5, learnedConcurrency: 4 });
  });

  test("holds only its call if the error names a concurrency limit", () => {
    const { startMany, live } = createCallFixture();
    const [served, , rejected] = startMany(3);
    const failure = { kind: "rate_limit", retryAfterMs: 30_000, limitUnit: "concurrency" };
    rejected.request.scheduleRetry(failure, true);
    served.end();
    expect(startMany(1)[0].state).toBe("running");
    expect([rejected.admittedAt, live().pausedUntil]).toEqual([[0], null]);
  });

  test("delays a rejected probe in full, and then only until a slot is free", () => {
    const { start, startMany, clock } = createCallFixture();
    let runningCount = 0;
    function onAdmit(call) {
      if (runningCount === 4) return void clock.setTimer(5, () => call.fail(30_000));
      runningCount++;
      clock.setTimer(500 + 10 * (clock.now() % 97), () => {
        runningCount--;
        call.request.accept();
        call.end();
        startMany(1, { onAdmit });
      });
    }
    startMany(8, { onAdmit });
    clock.advance(120_000);
    const calls = Array.from({ length: 100 }, () => start({ onAdmit }));
    clock.advance(120_000);
    const retryDelaysMs = calls
      .filter(({ admittedAt }) => admittedAt.length > 1)
      .map(({ admittedAt: [firstAt, secondAt] }) => secondAt - firstAt);
    expect(retryDelaysMs.length).toBeGreaterThan(0);
    expect(Math.min(...retryDelaysMs)).toBeGreaterThanOrEqual(30_000);
    // At most one call's duration more.
    expect(Math.max(...retryDelaysMs)).toBeLessThan(31_500);
  });

  test.each([
    ["only its call once it has proved to be a constant", 30_000, null],
    ["every call again if the next one differs", 9000, 40_000],
  ])("holds %s", (_name, retryAfterMs, pausedUntil) => {
    const { clock, live, getCallsInState } = createRejectedBurst();
    clock.advance(101);
    getCallsInState("running").at(-1).fail(30_000);
    clock.advance(900);
    // The limit of 4 does not predict the rejection of a call that takes a freed slot.
    getCallsInState("running")[0].end();
    getCallsInState("running").at(-1).fail(retryAfterMs);
    expect(live().pausedUntil).toBe(pausedUntil);
  });
});

describe("the learned concurrency", () => {
  function learnLimitOfThree(limits = {}) {
    const fixture = createCallFixture({ main: limits });
    for (const call of fixture.startMany(10).slice(3)) call.fail(1000);
    fixture.clock.advance(1000);
    return fixture;
  }

  test("is what was still running when the rate-limit errors arrived", () => {
    const { live, getCallsInState } = learnLimitOfThree();
    expect(live()).toMatchObject({ learnedConcurrency: 3, running: 3, queued: 7 });
    expect(getCallsInState("waiting")[0].request.getBlockers()).toEqual([
      { limit: "learned", used: 3, max: 3 },
    ]);
  });

  test("a rejected probe delays only itself", () => {
    const { clock, calls, live } = learnLimitOfThree();
    clock.advance(3000);
    expect(calls[3].state).toBe("running");
    calls[3].fail(1000);
    expect(live()).toMatchObject({ learnedConcurrency: 3, pausedUntil: null });
    calls[0].end();
    expect([calls[3].state, calls[4].state]).toEqual(["waiting", "running"]);
  });

  test("successful probes follow each other quickly, up to the limit that is set", () => {
    const { clock, live, startMany } = learnLimitOfThree({ concurrency: 12 });
    startMany(10);
    clock.advance(3500);
    expect(live()).toMatchObject({ running: 12, learnedConcurrency: null });
  });

  test("is not learned, or kept, with adaptive off", () => {
    const off = learnLimitOfThree({ adaptive: false });
    expect(off.live()).toMatchObject({ running: 10, learnedConcurrency: null });
    off.endAll();
    const { configure, live } = learnLimitOfThree();
    configure({ main: { adaptive: false } });
    expect(live()).toMatchObject({ running: 10, learnedConcurrency: null });
  });

  test("is not claimed when nothing was accepted, though calls restart one by one", () => {
    const { startMany, clock, live } = createCallFixture();
    for (const call of startMany(50)) call.fail(1000);
    clock.advance(1000);
    expect(live()).toMatchObject({ running: 1, learnedConcurrency: null });
    clock.advance(1000);
    expect(live().running).toBe(50);
  });
});
