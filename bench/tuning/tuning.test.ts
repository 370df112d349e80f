import { expect, test } from "vitest";
import { BURST_SHAPE, measureCap, measureRate, measureTightBudget } from "./measures.ts";
import { measureBurstTargets } from "./targets.ts";

test("every case of the storm stays within its regression bound on a simulated clock", () => {
  expect(measureBurstTargets([1, 2]).filter((target) => !target.met)).toEqual([]);
});

test.each([
  { cap: 1, callMs: 200, jobs: 12, hasRetryAfter: true },
  { cap: 3, callMs: 5000, jobs: 24, hasRetryAfter: false },
  { cap: 40, callMs: 60_000, jobs: 160, hasRetryAfter: true },
  { cap: 8, callMs: 1000, jobs: 32, hasRetryAfter: true, models: 3 },
  { cap: 4, callMs: 1000, jobs: 64, hasRetryAfter: true, models: 2, capIsPerModel: true },
  { ...BURST_SHAPE, connectMs: 200 },
  { ...BURST_SHAPE, connectMs: 400 },
])("an unknown cap is learned: %o", (shape) => {
  const { failedJobCount, rejectedPercent, overIdeal } = measureCap(shape, 1);
  expect(failedJobCount).toBe(0);
  expect(rejectedPercent).toBeLessThan(10);
  expect(overIdeal).toBeLessThan(1.2);
});

test.each([
  { requests: { limit: 60, burst: 1 }, hasRetryAfter: true },
  { requests: { limit: 300, burst: 5 }, hasRetryAfter: false },
  { requests: { limit: 300, algorithm: "window" as const }, hasRetryAfter: false },
  { tokens: { limit: 80_000 }, hasRetryAfter: true, headers: true },
])("an unknown rate is learned: %j", (provider) => {
  const { failedJobCount, rejectedPercent, overIdeal } = measureRate({ provider, callMs: 300 }, 1);
  expect(failedJobCount).toBe(0);
  expect(rejectedPercent).toBeLessThan(10);
  expect(overIdeal).toBeLessThan(1.2);
});

test("slow calls use most of a rate that allows no burst", () => {
  const provider = { requests: { limit: 30, burst: 1 }, hasRetryAfter: true };
  expect(measureRate({ provider, callMs: 10_000 }, 1).overIdeal).toBeLessThan(1.4);
});

test("random arrivals that a first-come queue serves in time lose no job", () => {
  expect(measureTightBudget({ ...BURST_SHAPE, jobs: 100, load: 1.1 }, 1)).toBe(0);
});

test("a model that others keep out of a shared cap is not retried without end", () => {
  const shape = { cap: 1, callMs: 120_000, jobs: 8, hasRetryAfter: true };
  const alone = measureCap(shape, 1).rejectedPercent;
  expect(measureCap({ ...shape, models: 3 }, 1).rejectedPercent).toBeLessThan(1.5 * alone);
});
