import { createFailure } from "#tools/simulator/faults.ts";
import type { RateSetting } from "#tools/simulator/rate.ts";
import { drawBase, drawRateLoad } from "./draw.ts";
import {
  createCapScenario,
  createRandomFailureScenario,
  defineShape,
  type Shape,
} from "./scenarios.ts";
import type { Scenario } from "./workload.ts";

const SHORT_RUN_MS = 120_000;

function createRequestRateScenario(
  seed: number,
  createRate: (rpm: number) => RateSetting,
): Scenario {
  const drawn = drawBase(seed);
  const { callsPerMinute, load } = drawRateLoad(drawn);
  const retryAfterMs = drawn.sampler.chance(0.5) ? 1000 : null;
  return {
    ...load,
    workUnit: "calls",
    provider: { requestRate: createRate(callsPerMinute), retryAfterMs },
  };
}

function createLongRetryAfterScenario(seed: number): Scenario {
  const scenario = createCapScenario(seed, "fixed");
  return {
    ...scenario,
    provider: { ...scenario.provider, retryAfterMs: seed % 2 ? 5000 : 30_000 },
  };
}

/** Calls of 0.1 to 3 s for two minutes, so that the time to learn a limit counts. */
function createShortScenario(seed: number, kind: "window" | "lowered cap"): Scenario {
  const { sampler, mix, base } = drawBase(seed, (sampler) => ({
    callMs: sampler.logUniform(100, 3000),
  }));
  const retryAfterMs = sampler.chance(0.5) ? 1000 : null;
  const load = { ...base, durationMs: SHORT_RUN_MS };
  if (kind === "lowered cap") {
    const cap = sampler.integer(4, 40);
    const lowCap = Math.ceil(cap * sampler.uniform(0.2, 0.6));
    const loweredAtMs = sampler.uniform(5000, 40_000);
    const concurrency = (elapsedMs: number): number => (elapsedMs < loweredAtMs ? cap : lowCap);
    return { ...load, callerCount: 2 * cap, provider: { concurrency, retryAfterMs } };
  }
  const requestRate = {
    limit: sampler.integer(10, 50),
    windowMs: sampler.chance(0.5) ? 1000 : 10_000,
    algorithm: sampler.chance(0.5) ? "window" : "fixed",
  } as const;
  const callerCount = Math.ceil(10 + (2 * requestRate.limit * mix.callMs) / requestRate.windowMs);
  return { ...load, callerCount, workUnit: "calls", provider: { requestRate, retryAfterMs } };
}

/** Harder cases of the shapes, without rate-limit headers. Their only target is that no caller sees an error. */
export const VARIANT_SHAPES: readonly Shape[] = [
  defineShape("Bucket that holds one second", null, null, (seed) =>
    createRequestRateScenario(seed, (limit) => ({ limit, burst: Math.ceil(limit / 60) })),
  ),
  defineShape("Sliding minute that counts rejections", null, null, (seed) =>
    createRequestRateScenario(seed, (limit) => ({
      limit,
      algorithm: "window",
      chargesRejected: true,
    })),
  ),
  defineShape("Cap with a Retry-After of 5 or 30 s", null, null, createLongRetryAfterScenario),
  defineShape("Random 429", null, null, (seed) =>
    createRandomFailureScenario(seed, createFailure("rate_limit", { retryAfterMs: undefined })),
  ),
  defineShape("Window of 1 or 10 s, for two minutes", null, null, (seed) =>
    createShortScenario(seed, "window"),
  ),
  defineShape("Cap lowered, for two minutes", null, null, (seed) =>
    createShortScenario(seed, "lowered cap"),
  ),
];
