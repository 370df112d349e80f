import { MINUTE_MS } from "#core/time.ts";
import { createFailure } from "#tools/simulator/faults.ts";
import { anthropic } from "#tools/simulator/formats/anthropic.ts";
import type { Failure } from "#tools/simulator/formats/format.ts";
import { azure } from "#tools/simulator/formats/openai.ts";
import type { LimitSettings } from "#tools/simulator/provider-model.ts";
import type { RateSetting } from "#tools/simulator/rate.ts";
import {
  drawBase,
  drawRateLoad,
  MAX_CALLERS,
  MAX_MEAN_WAIT_MS,
  MIN_CALL_LENGTHS_PER_RUN,
  MIN_CALLERS,
} from "./draw.ts";
import {
  type CallMix,
  generateCall,
  LARGE_CALL_FACTOR,
  Sampler,
  type Scenario,
} from "./workload.ts";

/** Finding a limit takes a few rejections, which must not dominate the share rejected. */
const MIN_CALLS_PER_RUN = 1000;
/** How long a change in the provider is followed. */
export const EVENT_RUN_MS = 3 * MINUTE_MS;

export interface Shape {
  readonly name: string;
  /** The minimum share of the oracle's throughput, in percent. */
  readonly minSharePercent: number | null;
  readonly maxRejectedPercent: number | null;
  createScenario(seed: number): Scenario;
}

function getMeanTokens({ inputTokens, outputTokens, largeShare }: CallMix): number {
  return (inputTokens + outputTokens) * (1 + largeShare * (LARGE_CALL_FACTOR - 1));
}

function createCachedScenario(seed: number, isTpmSet: boolean): Scenario {
  const drawn = drawBase(seed, (sampler) => ({
    inputTokens: sampler.logUniform(10_000, 130_000),
    cachedShare: 0.97,
  }));
  const { callsPerMinute, load } = drawRateLoad(drawn);
  const tpm = Math.round(callsPerMinute * drawn.mix.inputTokens * (1 - drawn.mix.cachedShare));
  return {
    ...load,
    vendor: anthropic,
    workUnit: "tokens",
    provider: {
      tokenRate: { limit: tpm },
      tokenAccounting: "uncached_input",
      rateLimitHeaders: true,
    },
    limits: isTpmSet ? { tpm } : {},
  };
}

function createRealUseScenario(seed: number): Scenario {
  const drawn = drawBase(seed, (sampler) => ({ maxTokens: sampler.integer(16_000, 32_000) }));
  const { callsPerMinute, load } = drawRateLoad(drawn);
  const tpm = Math.round(callsPerMinute * getMeanTokens(drawn.mix));
  const provider = { tokenRate: { limit: tpm }, rateLimitHeaders: drawn.sampler.chance(0.5) };
  return { ...load, workUnit: "tokens", provider, limits: { tpm } };
}

/** Azure resets its token count each minute, and allows 6 requests a minute for 1,000 tokens. */
function createAzureScenario(seed: number): Scenario {
  const drawn = drawBase(seed);
  const { callsPerMinute, load } = drawRateLoad(drawn);
  const tpm = Math.round(callsPerMinute * (drawn.mix.inputTokens + drawn.mix.maxTokens));
  const window = { algorithm: "fixed", chargesRejected: true } as const;
  return {
    ...load,
    vendor: azure,
    workUnit: "tokens",
    provider: {
      tokenRate: { ...window, limit: tpm },
      requestRate: { ...window, limit: Math.round(tpm / 1000), windowMs: 10_000 },
      tokenAccounting: "reserved",
      rateLimitHeaders: true,
    },
    limits: { tpm },
  };
}

/** Half of the seeds limit requests, and half tokens. */
function createWindowScenario(seed: number, rateLimitHeaders: boolean): Scenario {
  const drawn = drawBase(seed);
  const { sampler, mix } = drawn;
  const { callsPerMinute, load } = drawRateLoad(drawn);
  const countsTokens = sampler.chance(0.5);
  const rate: RateSetting = {
    limit: Math.round(callsPerMinute * (countsTokens ? getMeanTokens(mix) : 1)),
    algorithm: rateLimitHeaders || sampler.chance(0.5) ? "window" : "fixed",
  };
  const provider = {
    [countsTokens ? "tokenRate" : "requestRate"]: rate,
    rateLimitHeaders,
    retryAfterMs: rateLimitHeaders || sampler.chance(0.5) ? 1000 : null,
  };
  return { ...load, workUnit: countsTokens ? "tokens" : "calls", provider };
}

function createMixedSizeScenario(seed: number, rateLimitHeaders: boolean): Scenario {
  const drawn = drawBase(seed, (sampler) => ({
    inputTokens: sampler.logUniform(500, 5000),
    outputTokens: sampler.logUniform(20, 200),
    largeShare: 0.1,
  }));
  const { callsPerMinute, load } = drawRateLoad(drawn);
  const provider = {
    tokenRate: { limit: Math.round(callsPerMinute * getMeanTokens(drawn.mix)) },
    rateLimitHeaders,
    retryAfterMs: rateLimitHeaders || drawn.sampler.chance(0.5) ? 1000 : null,
  };
  return { ...load, workUnit: "tokens", provider };
}

function createRaisedCapScenario(seed: number): Scenario {
  const { sampler, base } = drawBase(seed, () => ({ callMs: 15_000 }));
  const raisedAtMs = sampler.uniform(10_000, 120_000);
  return {
    ...base,
    provider: {
      concurrency: (elapsedMs) => (elapsedMs < raisedAtMs ? 2 : 16),
      retryAfterMs: sampler.chance(0.5) ? 1000 : null,
    },
    callerCount: sampler.integer(16, MAX_CALLERS),
    measureFromMs: raisedAtMs,
    durationMs: raisedAtMs + EVENT_RUN_MS,
  };
}

function getRunMs(callMs: number, slotCount: number): number {
  const callLengths = Math.max(MIN_CALL_LENGTHS_PER_RUN, MIN_CALLS_PER_RUN / slotCount);
  return Math.max(EVENT_RUN_MS, callLengths * callMs);
}

export function createRandomFailureScenario(seed: number, failure: Failure): Scenario {
  const { sampler, mix, base } = drawBase(seed);
  const probability = sampler.uniform(0.2, 0.3);
  const callerCount = sampler.integer(MIN_CALLERS, MAX_CALLERS);
  return {
    ...base,
    vendor: anthropic,
    provider: { getFailure: () => (sampler.chance(probability) ? failure : undefined) },
    callerCount,
    durationMs: getRunMs(mix.callMs, callerCount),
  };
}

function createUnservableScenario(seed: number, sizeFactor: number): Scenario {
  const { sampler, mix, base } = drawBase(seed, (sampler) => ({
    inputTokens: sampler.logUniform(500, 5000),
  }));
  // The provider recognises the call by its `maxTokens`.
  const scaledMix = {
    ...mix,
    inputTokens: sizeFactor * mix.inputTokens,
    maxTokens: mix.maxTokens + 1,
  };
  const extraCall = { ...generateCall(scaledMix, seed, -2), isUnservable: true };
  const failure = createFailure("rate_limit", { retryAfterMs: 1000 * sampler.integer(1, 5) });
  const measureFromMs = sampler.chance(0.5) ? 0 : sampler.uniform(0, MINUTE_MS);
  return {
    ...base,
    provider: {
      getFailure: (call) => (call.maxTokens === extraCall.maxTokens ? failure : undefined),
      retryAfterMs: sampler.chance(0.5) ? 1000 : null,
    },
    callerCount: sampler.integer(MIN_CALLERS, MAX_CALLERS),
    extraCall,
    measureFromMs,
    durationMs: measureFromMs + EVENT_RUN_MS,
  };
}

/** The operator's `concurrency` keeps 100 calls queued. The outage starts once a call has ended. */
function createOutageScenario(seed: number): Scenario {
  const { sampler, mix, base } = drawBase(seed);
  const queuedCount = 100;
  const minConcurrency = Math.max(1, (queuedCount * mix.callMs) / MAX_MEAN_WAIT_MS);
  const concurrency = sampler.integer(minConcurrency, MAX_CALLERS - queuedCount);
  const downAtMs = 2000 + mix.callMs * sampler.uniform(1.5, 3);
  const failure = createFailure("server", { status: sampler.chance(0.5) ? 502 : 503 });
  const isDown = (elapsedMs: number): boolean =>
    elapsedMs >= downAtMs && elapsedMs < downAtMs + 8000;
  return {
    ...base,
    provider: {
      concurrency,
      getFailure: (_call, elapsedMs) => (isDown(elapsedMs) ? failure : undefined),
    },
    limits: { concurrency },
    callerCount: concurrency + queuedCount,
    measureFromMs: downAtMs,
    durationMs: downAtMs + EVENT_RUN_MS,
  };
}

/** The other client holds up to half of the slots, and changes that every 10 to 30 call lengths. */
function createSharedCap(seed: number, cap: number, callMs: number): LimitSettings["concurrency"] {
  const periodMs = Math.max(MINUTE_MS, callMs * new Sampler(seed, -1).uniform(10, 30));
  return (elapsedMs) => {
    const sampler = new Sampler(seed, -2 - Math.floor(elapsedMs / periodMs));
    return cap - Math.floor(sampler.uniform(0, Math.floor(cap / 2) + 1));
  };
}

type CapKind = "fixed" | "shared with a client" | "per model" | "shared by models";

export function createCapScenario(seed: number, kind: CapKind): Scenario {
  const { sampler, mix, base } = drawBase(seed, (sampler) => ({
    modelCount: kind === "per model" || kind === "shared by models" ? sampler.integer(2, 4) : 1,
  }));
  const poolCount = kind === "per model" ? mix.modelCount : 1;
  const isShared = kind === "shared with a client";
  // All callers can queue for one model, and the other client can hold half of the slots.
  const callersPerSlot = (1 + MAX_MEAN_WAIT_MS / mix.callMs) / (isShared ? 2 : 1);
  const minCap = Math.max(isShared ? 2 : 1, MIN_CALLERS / callersPerSlot);
  const cap = sampler.integer(minCap, MAX_CALLERS / poolCount);
  const maxCallers = Math.min(MAX_CALLERS, cap * callersPerSlot);
  const minCallers = Math.min(Math.floor(maxCallers), Math.max(MIN_CALLERS, cap * poolCount + 1));
  return {
    ...base,
    provider: {
      concurrency: isShared ? createSharedCap(seed, cap, mix.callMs) : cap,
      isConcurrencyPerModel: kind === "per model",
      retryAfterMs: sampler.chance(0.5) ? 1000 : null,
    },
    callerCount: sampler.integer(minCallers, maxCallers),
    durationMs: Math.max(10 * MINUTE_MS, getRunMs(mix.callMs, cap)),
  };
}

export function defineShape(
  name: string,
  minSharePercent: number | null,
  maxRejectedPercent: number | null,
  createScenario: Shape["createScenario"],
): Shape {
  return { name, minSharePercent, maxRejectedPercent, createScenario };
}

/** In every shape, no caller may see an error, except for an unservable call. */
export const SHAPES: readonly Shape[] = [
  defineShape("Cache reads exempt, tpm set", 90, null, (seed) => createCachedScenario(seed, true)),
  defineShape("Cache reads exempt, no limit set", 95, null, (seed) =>
    createCachedScenario(seed, false),
  ),
  defineShape("Bucket on real use, large max_tokens, tpm set", 90, null, createRealUseScenario),
  defineShape("max_tokens charged, tpm set", 90, 2, createAzureScenario),
  defineShape("Sliding minute, full headers", 95, 3, (seed) => createWindowScenario(seed, true)),
  defineShape("Sliding or fixed minute, no headers", 90, 10, (seed) =>
    createWindowScenario(seed, false),
  ),
  defineShape("Mixed sizes, full headers", 90, 3, (seed) => createMixedSizeScenario(seed, true)),
  defineShape("Mixed sizes, no headers", 90, 10, (seed) => createMixedSizeScenario(seed, false)),
  defineShape("Cap of 2 raised to 16", 70, null, createRaisedCapScenario),
  defineShape("Random 529", 90, null, (seed) =>
    createRandomFailureScenario(seed, createFailure("overloaded", { status: 529 })),
  ),
  defineShape("One ordinary call always rejected", 90, null, (seed) =>
    createUnservableScenario(seed, 1),
  ),
  defineShape("One large call always rejected", 60, null, (seed) =>
    createUnservableScenario(seed, 100),
  ),
  defineShape("Down for 8 s, 100 calls queued", null, null, createOutageScenario),
  ...(["fixed", "shared with a client", "per model", "shared by models"] as const).map((kind) =>
    defineShape(`Cap, ${kind}`, 95, 7, (seed) => createCapScenario(seed, kind)),
  ),
];
