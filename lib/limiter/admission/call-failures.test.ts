import { describe, expect, test } from "vitest";
import { DAY_MS, MINUTE_MS } from "#core/time.ts";
import { createCallFixture } from "#tests/support/call-fixture.ts";

test("a lone call's rejection leaves no limit, however slowly it came", () => {
  const { start, startMany, clock, live } = createCallFixture();
  const call = start();
  clock.advance(3000);
  call.fail(1000);
  startMany(50);
  clock.advance(1000);
  expect(live()).toMatchObject({ running: 51, learnedConcurrency: null });
});

test("one rejection among running calls is disproved within moments, each time", () => {
  const { startMany, clock, live } = createCallFixture();
  for (const running of [53, 106]) {
    const [served, , isolated] = startMany(3);
    served.request.accept();
    isolated.fail(1000);
    startMany(50);
    clock.advance(1200);
    expect(live()).toMatchObject({ running, learnedConcurrency: null });
  }
});

test("one rejection is confirmed once another call's probe is rejected too", () => {
  const { startMany, clock, live } = createCallFixture();
  const third = startMany(3)[2];
  third.fail(1000);
  const [fourth] = startMany(2);
  clock.advance(1000);
  third.fail(1000);
  fourth.fail(1000);
  clock.advance(3000);
  expect(live()).toMatchObject({ running: 2, learnedConcurrency: 2 });
});

test("after an overload that rejected every call, calls double until all run", () => {
  const { startMany, clock, live } = createCallFixture();
  for (const call of startMany(100)) call.fail(1000, "overload");
  clock.advance(1000);
  expect(live().running).toBe(1);
  clock.advance(300);
  expect(live().running).toBe(100);
});

test("a second burst of rejections lowers the limit to the calls that were still running", () => {
  const { startMany, clock, live, getCallsInState } = createCallFixture();
  for (const call of startMany(40).slice(30)) call.fail(1000);
  for (const call of getCallsInState("running")) call.end();
  startMany(20);
  clock.advance(1000);
  for (const call of getCallsInState("running").slice(5)) call.fail(1000);
  for (const call of getCallsInState("running")) call.end();
  clock.advance(1000);
  expect(live()).toMatchObject({ running: 5, learnedConcurrency: 5 });
});

test("rejections of one call at a time start no rate limit", () => {
  const { start, startMany, clock, live } = createCallFixture();
  for (let round = 0; round < 6; round++) {
    const call = start();
    call.fail(1000);
    clock.advance(1000);
    call.request.accept();
    call.end();
  }
  startMany(30);
  expect(live().running).toBe(30);
});

test("rejections that slowing down does not stop cannot slow calls without end", () => {
  const { startMany, clock, getCallsInState } = createCallFixture({ main: { concurrency: 8 } });
  let attempts = 0;
  function onAdmit(call) {
    if (++attempts % 5 === 0) clock.setTimer(1, () => call.fail(50));
    else
      clock.setTimer(50, () => {
        call.request.accept();
        call.end();
      });
  }
  startMany(400, { onAdmit });
  // One call at a time, with every cooldown, takes 25 s.
  clock.advance(35_000);
  expect(getCallsInState("ended")).toHaveLength(400);
});

/** Serves each attempt after `callMs`, unless `getFailure` returns the arguments of `fail`. */
function createResponder(clock, getFailure, callMs = 1000) {
  return (call) => {
    const failure = getFailure(call);
    clock.setTimer(failure ? 5 : callMs, () => {
      if (failure) return call.fail(...failure);
      call.request.accept();
      call.end(call.tokens);
      call.isServed = true;
    });
  };
}

function serveOneCall({ start }, options) {
  const call = start(options);
  call.request.accept();
  call.end(100);
}

describe("a call that is always rejected", () => {
  test.each([null, 2000])("holds others for one cooldown (retryAfterMs %s)", (retryAfterMs) => {
    const { start, startMany, clock } = createCallFixture();
    const rejected = start({ onAdmit: createResponder(clock, () => [retryAfterMs]) });
    clock.advance(100);
    const others = startMany(10, { onAdmit: createResponder(clock, () => null) });
    clock.advance((retryAfterMs ?? 250) + 400);
    expect(others.map((call) => call.admittedAt.length)).toEqual(Array(10).fill(1));
    clock.advance(30_000);
    expect(start().state).toBe("running");
    clock.advance(4 * MINUTE_MS);
    expect(rejected.state).toBe("ended");
    expect(rejected.admittedAt.length).toBeLessThan(40);
  });

  test("holds others for a minute, once, if it is large", () => {
    const fixture = createCallFixture();
    const { start, clock } = fixture;
    serveOneCall(fixture, { estimatedInputTokens: 100 });
    start({ estimatedInputTokens: 10_000, onAdmit: createResponder(clock, () => [null]) });
    clock.advance(1000);
    const held = start({ estimatedInputTokens: 100 });
    clock.advance(MINUTE_MS - 2000);
    expect(held.state).toBe("waiting");
    clock.advance(2000);
    expect(held.state).toBe("running");
    for (let second = 0; second < 100; second++) {
      clock.advance(1000);
      expect(start({ estimatedInputTokens: 100 }).state).toBe("running");
    }
  });

  test("holds no other call if the headers show that it can never fit", () => {
    const { start } = createCallFixture();
    const large = start({ estimatedInputTokens: 50_000 });
    const tokens = { limit: 30_000, remaining: 30_000, resetMs: 0 };
    large.request.reportRateLimitHeaders({ tokens });
    large.fail(30_000);
    expect(start({ estimatedInputTokens: 100 }).state).toBe("running");
  });
});

test("a random overload delays only its call and lowers nothing", () => {
  const { start, startMany, clock, live } = createCallFixture();
  const [overloaded] = startMany(5);
  overloaded.fail(null, "overload");
  expect(start().state).toBe("running");
  clock.advance(100);
  expect(live()).toMatchObject({
    running: 6,
    learnedConcurrency: null,
    pausedUntil: null,
    evidence: { cause: "random_overload" },
  });
});

test("a waiter that only a learned limit blocks gets one attempt at its deadline", () => {
  const { start, startMany, clock } = createCallFixture();
  for (const call of startMany(6, { maxWaitMs: 0 }).slice(2)) call.fail(100);
  const waiter = start({ maxWaitMs: 1000 });
  clock.advance(1000);
  expect(waiter.admittedAt).toEqual([1000]);
  expect(waiter.fail(100)).toBe(false);
});

describe("an outage", () => {
  function startOutage(outageMs, limits) {
    const fixture = createCallFixture({ main: { concurrency: 10, ...limits } });
    const getFailure = () => (fixture.clock.now() < outageMs ? [null, "unavailable"] : null);
    return { ...fixture, onAdmit: createResponder(fixture.clock, getFailure) };
  }

  test("holds the queue, probes with one call, and fails none", () => {
    const fixture = startOutage(8000);
    const { startMany, clock, live, onAdmit } = fixture;
    serveOneCall(fixture);
    const calls = startMany(100, { onAdmit });
    clock.advance(7000);
    expect(live()).toMatchObject({ unavailableSince: 5, evidence: { cause: "outage" } });
    expect(calls.flatMap((call) => call.admittedAt).length).toBeLessThan(20);
    clock.advance(25_000);
    expect(calls.filter((call) => call.isServed)).toHaveLength(100);
    expect(live()).toMatchObject({ unavailableSince: null, learnedConcurrency: null });
  });

  test.each([
    ["has never served", () => {}],
    [
      "has not served since its URL changed",
      (fixture) => {
        serveOneCall(fixture);
        fixture.configure({ main: { upstreamDigest: "other" } });
      },
    ],
  ])("is not assumed of a provider that %s", (_, prepare) => {
    const fixture = startOutage(Infinity);
    prepare(fixture);
    const calls = fixture.startMany(5, { onAdmit: fixture.onAdmit });
    fixture.clock.advance(1000);
    for (const call of calls) expect([call.state, call.admittedAt.length]).toEqual(["ended", 3]);
  });

  test("that outlasts maxWaitMs fails calls quickly, and gives each an attempt", () => {
    const fixture = startOutage(Infinity, { concurrency: null, maxWaitMs: 20_000 });
    const { start, startMany, clock, onAdmit } = fixture;
    serveOneCall(fixture);
    startMany(3, { onAdmit, maxWaitMs: 20_000 });
    clock.advance(100);
    const early = startMany(30, { onAdmit, maxWaitMs: 20_000 });
    clock.advance(40_000);
    expect(early.filter((call) => call.admittedAt.length === 0)).toEqual([]);
    const late = start({ onAdmit, maxWaitMs: 20_000 });
    clock.advance(1000);
    expect(late.state).toBe("ended");
  });
});

describe("a spent quota", () => {
  const providerError = { status: 429, body: "Weekly limit reached" };

  test("gives later calls the provider's error, with one probe a minute until a top-up", () => {
    const { start, startMany, clock, live } = createCallFixture();
    expect(start().fail(3 * DAY_MS, "quota", providerError)).toBe(false);
    expect(start().rejection).toMatchObject({ providerError, retryAfterMs: 3 * DAY_MS });
    clock.advance(MINUTE_MS);
    const [probe, next] = startMany(2);
    expect([probe.state, next.state]).toEqual(["running", "queue_timeout"]);
    probe.fail(3 * DAY_MS - MINUTE_MS, "quota", providerError);
    expect(start().state).toBe("queue_timeout");
    clock.advance(MINUTE_MS);
    start().request.accept();
    expect([start().state, live().pausedUntil]).toEqual(["running", null]);
  });

  test.each(["quota", "auth"])("or a rejected key overflows (%s)", (kind) => {
    const providers = { main: { overflowTo: "second" }, second: {} };
    const { start, clock } = createCallFixture(providers);
    const call = start();
    expect(call.fail(null, kind)).toBe(true);
    clock.advance(0);
    expect([call.providerId, start().providerId]).toEqual(["second", "second"]);
    expect(call.fail(null, kind)).toBe(false);
    clock.advance(MINUTE_MS);
    expect(start().providerId).toBe("main");
  });

  test("that concerns one request overflows only that call", () => {
    const { start, clock } = createCallFixture({ main: { overflowTo: "second" }, second: {} });
    const call = start();
    call.request.scheduleRetry(
      { kind: "quota", retryAfterMs: null, isRequestSpecific: true },
      true,
    );
    clock.advance(0);
    expect([call.providerId, start().providerId]).toEqual(["second", "main"]);
  });
});

test("an error that names a concurrency limit sets one, however long its retry delay", () => {
  const { startMany, live } = createCallFixture();
  const failure = { kind: "rate_limit", retryAfterMs: 100_000, limitUnit: "concurrency" };
  startMany(3)[2].request.scheduleRetry(failure, true);
  expect(live()).toMatchObject({ learnedConcurrency: 2, evidence: { cause: "concurrency" } });
});
