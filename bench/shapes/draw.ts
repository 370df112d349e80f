import { MINUTE_MS } from "#core/time.ts";
import { openai } from "#tools/simulator/formats/openai.ts";
import { type CallMix, generateCall, Sampler, type Scenario } from "./workload.ts";

export const MIN_CALLERS = 5;
export const MAX_CALLERS = 200;
/** Callers are limited so that the oracle's mean wait is at most half of the default `maxWaitMs`. */
export const MAX_MEAN_WAIT_MS = 120_000;
/** A rate limit is drawn so that demand exceeds it by at least this factor. */
const MIN_DEMAND_FACTOR = 1.3;
/** The bucket that the oracle finds full at the start is then 3% of the run. */
const RATE_RUN_MS = 30 * MINUTE_MS;
export const MIN_CALL_LENGTHS_PER_RUN = 30;

interface Draw {
  readonly sampler: Sampler;
  readonly mix: CallMix;
  readonly base: Omit<Scenario, "provider" | "callerCount" | "durationMs">;
}

/** The parameters that every shape draws. */
export function drawBase(
  seed: number,
  changes: (sampler: Sampler) => Partial<CallMix> = () => ({}),
): Draw {
  const sampler = new Sampler(seed);
  const mix: CallMix = {
    callMs: sampler.logUniform(1000, 120_000),
    inputTokens: sampler.logUniform(500, 50_000),
    outputTokens: sampler.logUniform(100, 1000),
    maxTokens: sampler.integer(2000, 8000),
    cachedShare: 0,
    largeShare: 0,
    modelCount: 1,
    estimateBias: sampler.uniform(0.85, 1.15),
    ...changes(sampler),
  };
  const base = {
    vendor: openai,
    limits: {},
    roundTripMs: sampler.logUniform(10, 100),
    isStreamed: sampler.chance(0.5),
    measureFromMs: 0,
    workUnit: "time",
    createCall: (index: number) => generateCall(mix, seed, index),
  } as const;
  return { sampler, mix, base };
}

/** A limit of 15 to 600 mean calls a minute, and enough callers to exceed it. */
export function drawRateLoad({ sampler, mix: { callMs }, base }: Draw): {
  callsPerMinute: number;
  load: Omit<Scenario, "provider">;
} {
  const maxCallsPerMinute = (MAX_CALLERS * MINUTE_MS) / callMs / MIN_DEMAND_FACTOR;
  const callsPerMinute = sampler.integer(15, Math.min(600, maxCallsPerMinute));
  const callsPerMs = callsPerMinute / MINUTE_MS;
  const callerCount = sampler.integer(
    Math.max(MIN_CALLERS, MIN_DEMAND_FACTOR * callsPerMs * callMs),
    Math.min(MAX_CALLERS, callsPerMs * (callMs + MAX_MEAN_WAIT_MS)),
  );
  // A fraction of a minute is added so that the run does not always end with a window.
  const durationMs =
    Math.max(RATE_RUN_MS, MIN_CALL_LENGTHS_PER_RUN * callMs) + sampler.uniform(0, MINUTE_MS);
  return { callsPerMinute, load: { ...base, callerCount, durationMs } };
}
