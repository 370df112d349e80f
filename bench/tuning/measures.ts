import { MINUTE_MS } from "#core/time.ts";
import { getMean, getSum } from "../harness/statistics.ts";
import { UNLIMITED_PROVIDER } from "./calls.ts";
import type { ProviderShape } from "./provider.ts";
import {
  CALLS_PER_JOB,
  MEAN_TOKENS,
  runScenario,
  type Scenario,
  type ScenarioResult,
} from "./run.ts";

export interface Cost {
  readonly failedJobCount: number;
  readonly rejectedPercent: number;
  readonly overIdeal: number;
}

interface CapShape {
  readonly cap: number;
  readonly callMs: number;
  readonly hasRetryAfter: boolean;
  readonly jobs: number;
  readonly limit?: number;
  readonly models?: number;
  readonly capIsPerModel?: boolean;
  readonly connectMs?: number;
}

export const BURST_SHAPE: CapShape = { cap: 6, callMs: 200, hasRetryAfter: true, jobs: 24 };

function toScenario({
  cap,
  hasRetryAfter,
  limit,
  connectMs,
  capIsPerModel,
  ...rest
}: CapShape): Scenario {
  return {
    ...rest,
    provider: { cap: () => cap, hasRetryAfter, connectMs, capIsPerModel },
    limits: { concurrency: limit ?? null },
  };
}

function getCost({ provider, failedJobCount, totalMs }: ScenarioResult, idealMs: number): Cost {
  const rejectedPercent = (100 * provider.rejectedCount) / provider.attemptCount;
  return { failedJobCount, rejectedPercent, overIdeal: totalMs / idealMs };
}

export function measureCap(shape: CapShape, seed: number): Cost {
  const result = runScenario(toScenario(shape), seed);
  const slots = shape.cap * (shape.capIsPerModel ? (shape.models ?? 1) : 1);
  return getCost(result, getSum(result.provider.served.map((call) => call.durationMs)) / slots);
}

/** A first-come queue's mean job time over ours, with the limit known. */
export function measureOrder(shape: CapShape, seed: number): number {
  const scenario = toScenario({ ...shape, limit: shape.cap });
  const firstCome = runScenario({ ...scenario, firstCome: true }, seed);
  return getMean(firstCome.jobTimesMs) / getMean(runScenario(scenario, seed).jobTimesMs);
}

export interface RateShape {
  readonly provider: ProviderShape;
  readonly callMs: number;
  /** Whether `rpm` and `tpm` are set to the provider's. */
  readonly isLimitSet?: boolean;
}

/** Ten minutes' worth of calls, measured until the last is sent. */
export function measureRate({ isLimitSet, ...shape }: RateShape, seed: number): Cost {
  const { requests, tokens } = shape.provider;
  const callsPerMinute = requests?.limit ?? (tokens?.limit ?? 0) / MEAN_TOKENS;
  const jobs = Math.ceil((10 * callsPerMinute) / CALLS_PER_JOB);
  const limits = isLimitSet ? { rpm: requests?.limit ?? null, tpm: tokens?.limit ?? null } : {};
  const result = runScenario({ ...shape, jobs, limits, arrivalGapMs: MINUTE_MS / jobs }, seed);
  // The last jobs cannot fill the allowance, however they are scheduled.
  const busy = result.provider.served.slice(0, Math.floor(0.8 * result.provider.served.length));
  const calls = requests ? busy.length : getSum(busy.map((call) => call.tokens)) / MEAN_TOKENS;
  const totalMs = busy.at(-1)?.atMs ?? Number.NaN;
  return getCost({ ...result, totalMs }, (calls / callsPerMinute) * MINUTE_MS);
}

/** The cap halves, then doubles. Gives the longer of the two times to be back at 90% use. */
export function measureRecovery(
  shape: CapShape,
  seed: number,
): { failedJobCount: number; recoveryMs: number } {
  const windowMs = Math.max(2000, 2 * shape.callMs);
  // The seed also moves the changes against the probes.
  const spanMs = 60_000 + 10 * windowMs + ((seed * 7919) % 16_000);
  const getCap = (ms: number): number =>
    ms >= spanMs && ms < 2 * spanMs ? shape.cap / 2 : shape.cap;
  const jobs = Math.ceil((3 * spanMs * shape.cap) / shape.callMs / CALLS_PER_JOB);
  const provider = { cap: getCap, hasRetryAfter: shape.hasRetryAfter };
  const arrivalGapMs = spanMs / jobs;
  const result = runScenario({ provider, jobs, arrivalGapMs, callMs: shape.callMs }, seed);
  const getUtilization = (from: number): number => {
    const overlaps = result.provider.served.map(({ atMs, durationMs }) =>
      Math.max(0, Math.min(atMs + durationMs, from + windowMs) - Math.max(atMs, from)),
    );
    return getSum(overlaps) / (windowMs * getCap(from));
  };
  const recoveries = [spanMs, 2 * spanMs].map((changedAt) => {
    // Straight after a cut, the calls that were let in before it still fill the provider.
    let lastLow = 0;
    for (let ms = 0; ms + windowMs < spanMs * 0.9; ms += 1000) {
      if (getUtilization(changedAt + ms) < 0.9) lastLow = ms + 1000;
    }
    return lastLow;
  });
  return { failedJobCount: result.failedJobCount, recoveryMs: Math.max(...recoveries) };
}

interface LoadShape extends CapShape {
  /** Work that arrives, over what the provider can serve. Without it, all arrives at once. */
  readonly load?: number;
}

function toLoadScenario(shape: LoadShape, maxWaitMs: number): Scenario {
  const { cap, callMs, load } = shape;
  const arrivalGapMs = load && (CALLS_PER_JOB * callMs) / cap / load;
  return { ...toScenario(shape), arrivalGapMs, limits: { concurrency: cap, maxWaitMs } };
}

function measureMaxFirstComeWaitMs(shape: LoadShape, seed: number): number {
  return runScenario(
    { ...toLoadScenario(shape, UNLIMITED_PROVIDER.maxWaitMs), firstCome: true },
    seed,
  ).maxWaitedMs;
}

/** Jobs that fail under a budget that a first-come queue uses three quarters of. */
export function measureTightBudget(shape: LoadShape, seed: number): number {
  const maxWaitMs = Math.ceil(measureMaxFirstComeWaitMs(shape, seed) / 0.75);
  return runScenario(toLoadScenario(shape, maxWaitMs), seed).failedJobCount;
}

/** Our waste over a first-come queue's, with twice the jobs that it could serve in time. */
export function measureOverload(shape: LoadShape, seed: number): number {
  const half = { ...shape, jobs: shape.jobs / 2, load: shape.load && shape.load / 2 };
  const scenario = toLoadScenario(shape, Math.ceil(measureMaxFirstComeWaitMs(half, seed)));
  const firstCome = runScenario({ ...scenario, firstCome: true }, seed);
  return runScenario(scenario, seed).wastedTokens / firstCome.wastedTokens;
}
