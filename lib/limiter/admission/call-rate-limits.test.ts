import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createCallFixture, UNLIMITED } from "#tests/support/call-fixture.ts";

test("rpm spaces calls evenly and uses over 95% of the limit", () => {
  const { startMany, clock, getCallsInState } = createCallFixture({ main: { rpm: 60 } });
  const calls = startMany(200);
  clock.advance(2500);
  expect(calls.slice(0, 4).map((call) => call.admittedAt[0])).toEqual([0, 1030, 2060, undefined]);
  expect(calls[3].request.getBlockers()).toEqual([{ limit: "provider_rpm", used: 3, max: 60 }]);
  clock.advance(177_500);
  expect(getCallsInState("running").length).toBeGreaterThan(0.95 * 180);
});

test("raising a model's rpm applies to the call that waits", () => {
  const limits = (rpm) => ({ main: { models: new Map([["m", { ...UNLIMITED, rpm }]]) } });
  const { startMany, clock, configure } = createCallFixture(limits(1));
  const [, second] = startMany(2);
  clock.advance(2000);
  expect(second.state).toBe("waiting");
  configure(limits(600));
  expect(second.state).toBe("running");
});

test("an estimate is settled from what the call really used", () => {
  const { startMany, clock } = createCallFixture({ main: { tpm: 60_000 } });
  const [first, second] = startMany(2, { estimatedInputTokens: 40_000 });
  clock.advance(5000);
  expect(second.request.getBlockers()).toEqual([
    { limit: "provider_tpm", used: 40_000, max: 60_000 },
  ]);
  first.end(1000);
  expect(second.state).toBe("running");
});

test("a call larger than tpm goes alone, and small ones do not starve it", () => {
  const { start, clock } = createCallFixture({ main: { tpm: 1000 } });
  start({ estimatedInputTokens: 100 });
  const large = start({ estimatedInputTokens: 5000 });
  const small = start({ estimatedInputTokens: 1, model: "other" });
  clock.advance(61_000);
  expect([large.state, small.state]).toEqual(["running", "waiting"]);
});

test("no sliding minute goes over rpm or tpm", async () => {
  const call = fc.record({
    gapMs: fc.nat(3000),
    durationMs: fc.nat(90_000),
    tokens: fc.integer({ min: 1, max: 2000 }),
  });
  const limits = fc.record({
    rpm: fc.integer({ min: 1, max: 90 }),
    tpm: fc.integer({ min: 5000, max: 60_000 }),
    estimateFactor: fc.constantFrom(1, 2, 4),
  });
  await fc.assert(
    fc.property(
      limits,
      fc.array(call, { minLength: 60, maxLength: 120 }),
      ({ rpm, tpm, estimateFactor }, calls) => {
        const { start, clock, endAll } = createCallFixture({ main: { rpm, tpm } });
        const sent = [];
        for (const { gapMs, durationMs, tokens } of calls) {
          const onAdmit = (call) => {
            sent.push({ at: clock.now(), tokens });
            clock.setTimer(durationMs, () => call.end(tokens));
          };
          start({ estimatedInputTokens: tokens * estimateFactor, maxWaitMs: 1e9, onAdmit });
          clock.advance(gapMs);
        }
        clock.advance(1e8);
        endAll();
        expect(sent).toHaveLength(calls.length);
        for (const { at } of sent) {
          const minute = sent.filter((other) => other.at >= at && other.at <= at + 60_000);
          expect(minute.length).toBeLessThanOrEqual(rpm);
          expect(minute.reduce((total, { tokens }) => total + tokens, 0)).toBeLessThanOrEqual(tpm);
        }
      },
    ),
    { seed: 4290, numRuns: 40 },
  );
});

test("headers that say nothing is left hold calls until the bucket refills", () => {
  const { start, startMany, clock } = createCallFixture();
  start().request.reportRateLimitHeaders({
    requests: { limit: 60, remaining: 1, resetMs: 59_000 },
    tokens: null,
  });
  const calls = startMany(3);
  clock.advance(5000);
  expect(calls.map((call) => call.admittedAt[0])).toEqual([0, 1000, 2000]);
});

test("a call that only headers hold gets one attempt at its deadline", () => {
  const { start, clock } = createCallFixture();
  start().request.reportRateLimitHeaders({ requests: { limit: 2, remaining: 0, resetMs: 60_000 } });
  const call = start({ maxWaitMs: 3000 });
  clock.advance(2999);
  expect(call.state).toBe("waiting");
  clock.advance(1);
  expect(call.state).toBe("running");
});

test("a reported limit that is used up and resets soon is waited for in full", () => {
  const { start, startMany, clock } = createCallFixture();
  start().request.reportRateLimitHeaders({
    requests: { limit: 5, remaining: 0, resetMs: 1000 },
    tokens: null,
  });
  const calls = startMany(5);
  clock.advance(5000);
  expect(calls.map((call) => call.admittedAt[0])).toEqual(Array(5).fill(1000));
});

test("a report counts the calls sent after it, and an older one does not replace it", () => {
  const { start, startMany } = createCallFixture();
  const [older, newer] = startMany(3, { estimatedInputTokens: 100 });
  newer.request.reportRateLimitHeaders({
    requests: null,
    tokens: { limit: null, remaining: 150, resetMs: 9000 },
  });
  older.request.reportRateLimitHeaders({
    requests: null,
    tokens: { limit: null, remaining: 9999, resetMs: 9000 },
  });
  expect(start({ estimatedInputTokens: 100 }).request.getBlockers()).toMatchObject([
    { limit: "allowance" },
  ]);
});

describe("token accounting", () => {
  const usage = { inputTokens: 1000, cachedInputTokens: 900, outputTokens: 50 };
  const getUsed = (call) => call.request.getBlockers()[0].used;

  test.each([
    ["total", 1050],
    ["uncached_total", 150],
    ["input", 1000],
    ["uncached_input", 100],
    ["reserved", 5000],
  ])("%s settles a call at %i tokens", (tokenAccounting, expected) => {
    const { start } = createCallFixture({ main: { tpm: 6000, tokenAccounting } });
    const options = { estimatedInputTokens: 1000, maxOutputTokens: 4000 };
    start(options).end(usage);
    expect(getUsed(start(options))).toBe(expected);
  });

  test("only reserved charges max_tokens, and it charges a rejected attempt too", () => {
    const options = { estimatedInputTokens: 1000, maxOutputTokens: 32_000 };
    const providers = {
      main: { tpm: 40_000 },
      azure: { tpm: 40_000, tokenAccounting: "reserved" },
    };
    const { start } = createCallFixture(providers);
    start(options);
    expect(getUsed(start(options))).toBe(1500);
    const rejected = start({ ...options, providerId: "azure" });
    rejected.fail(100);
    expect(rejected.request.getBlockers()).toContainEqual({
      limit: "provider_tpm",
      used: 33_000,
      max: 40_000,
    });
  });

  test.each(["accept", "end"])("cache reads hold no call once %s reports them", (method) => {
    const { start, clock } = createCallFixture({
      main: { tpm: 30_000, tokenAccounting: "uncached_input" },
    });
    const cached = {
      inputTokens: 20_050,
      cachedInputTokens: 20_000,
      cacheWriteTokens: 0,
      outputTokens: 5,
    };
    const first = start({ estimatedInputTokens: 20_050 });
    clock.advance(200);
    first.request[method](cached);
    const second = start({ estimatedInputTokens: 20_050 });
    expect(second.state).toBe("running");
    expect(getUsed(start({ estimatedInputTokens: 20_050 }))).toBe(100);
  });

  test("a call that writes the cache does not hold the calls that read it", () => {
    const { start, clock } = createCallFixture({
      main: { tpm: 30_000, tokenAccounting: "uncached_input" },
    });
    const options = { estimatedInputTokens: 20_050 };
    start(options).end({ inputTokens: 20_050, cacheWriteTokens: 20_000 });
    const readers = Array.from({ length: 10 }, () => start(options));
    clock.advance(5000);
    expect(readers.map((call) => call.state)).toEqual(Array(10).fill("running"));
  });

  test.each([
    [true, 20],
    [false, 2],
  ])(
    "before any response, hasCacheBreakpoint=%s starts %i calls in a minute",
    (hasCacheBreakpoint, count) => {
      const { startMany, clock, getCallsInState } = createCallFixture({
        main: { tpm: 50_000, tokenAccounting: "uncached_input" },
      });
      startMany(20, { estimatedInputTokens: 20_000, hasCacheBreakpoint });
      clock.advance(9000);
      expect(getCallsInState("running")).toHaveLength(1);
      clock.advance(51_000);
      expect(getCallsInState("running")).toHaveLength(count);
    },
  );

  test.each([
    [true, 1000],
    [false, 20_000],
  ])(
    "a first prompt over tpm with hasCacheBreakpoint=%s reserves %i tokens",
    (hasCacheBreakpoint, tokenCount) => {
      const { start } = createCallFixture({
        main: { tpm: 10_000, tokenAccounting: "uncached_input" },
      });
      const options = { estimatedInputTokens: 20_000, hasCacheBreakpoint };
      start(options);
      expect(getUsed(start(options))).toBe(tokenCount);
    },
  );

  test("an activity's last call predicts its next, whatever other calls read from the cache", () => {
    const { start, clock } = createCallFixture({
      main: { tpm: 100_000, tokenAccounting: "uncached_input" },
    });
    const job = { id: "a1", startedAt: 0, spentTokens: 0 };
    start({ estimatedInputTokens: 20_000 }).end({ inputTokens: 20_000 });
    clock.advance(61_000);
    start({ job, estimatedInputTokens: 20_000 }).end({
      inputTokens: 20_000,
      cacheWriteTokens: 20_000,
    });
    clock.advance(61_000);
    start({ job, estimatedInputTokens: 20_700 });
    expect(getUsed(start({ estimatedInputTokens: 20_000 }))).toBe(700);
  });

  test("outputTpm counts output alone, at the mean of recent calls", () => {
    const { start, clock } = createCallFixture({ main: { outputTpm: 1000 } });
    const options = { estimatedInputTokens: 50_000, maxOutputTokens: 32_000 };
    start(options).end({ inputTokens: 50_000, outputTokens: 200 });
    clock.advance(13_000);
    start(options);
    expect(start(options).request.getBlockers()).toEqual([
      { limit: "provider_output_tpm", used: 400, max: 1000 },
    ]);
  });
});

test("headers that the provider does not enforce stop holding calls", () => {
  const { startMany, clock, getCallsInState } = createCallFixture();
  const requests = { limit: 10, remaining: 0, resetMs: 60_000 };
  startMany(300, { onAdmit: (call) => call.request.reportRateLimitHeaders({ requests }) });
  clock.advance(5000);
  expect(getCallsInState("running")).toHaveLength(1);
  clock.advance(6000);
  expect(getCallsInState("waiting")).toHaveLength(0);
});

test("calls past the headers about double in each round trip of 100 ms", () => {
  const { start, startMany, clock, live } = createCallFixture();
  const first = start();
  first.request.reportRateLimitHeaders({
    requests: { limit: 1, remaining: 0, resetMs: 60_000 },
    tokens: null,
  });
  first.end();
  startMany(300);
  clock.advance(10_000);
  const runningCounts = Array.from({ length: 5 }, () => {
    clock.advance(100);
    return live().running;
  });
  expect(runningCounts).toEqual([1, 2, 4, 8, 16]);
});
