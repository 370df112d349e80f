import type { ProviderLimits } from "#contract/admission.ts";
import type { AdmissionRequest } from "#limiter/admission/admission.ts";
import { CallScheduler } from "#limiter/admission/call-scheduler.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import { buildAdmissionOptions, UNLIMITED_PROVIDER } from "./calls.ts";
import { ClockProvider, type ProviderShape, type Work } from "./provider.ts";

/** Chains that run side by side, and the calls in each: plan, work in parallel, write. */
const STAGES = [
  { chains: 1, calls: 1 },
  { chains: 3, calls: 4 },
  { chains: 1, calls: 1 },
];
export const CALLS_PER_JOB = STAGES.reduce((total, { chains, calls }) => total + chains * calls, 0);
export const MEAN_TOKENS = 1000;
const MAX_OUTPUT_TOKENS = 1000;

export interface Scenario {
  readonly provider: ProviderShape;
  readonly limits?: Partial<ProviderLimits>;
  readonly jobs: number;
  /** The mean time between random arrivals. Without it, all jobs start together. */
  readonly arrivalGapMs?: number;
  /** Each call takes from half of this to one and a half times it. */
  readonly callMs: number;
  readonly models?: number;
  /** Hides the jobs from the scheduler, which leaves a first-come queue. */
  readonly firstCome?: boolean;
}

export interface ScenarioResult {
  readonly provider: ClockProvider;
  readonly jobTimesMs: number[];
  failedJobCount: number;
  wastedTokens: number;
  maxWaitedMs: number;
  totalMs: number;
}

interface Job {
  readonly id: string;
  readonly startedAt: number;
  readonly random: () => number;
  readonly waiting: Set<AdmissionRequest>;
  spentTokens: number;
  hasFailed: boolean;
}

function createFractionRandom(seed: number): () => number {
  const random = createSeededRandom(seed);
  return () => random(0, 2 ** 32 - 1) / 2 ** 32;
}

/** Runs agent jobs through the real scheduler on a simulated clock, to their end. */
export function runScenario(scenario: Scenario, seed: number): ScenarioResult {
  const clock = new FakeClock(0);
  const random = createFractionRandom(seed);
  const provider = new ClockProvider(scenario.provider, clock, random);
  const limits = { ...UNLIMITED_PROVIDER, ...scenario.limits };
  const scheduler = new CallScheduler({ clock, random });
  scheduler.configure({ callConcurrency: null, providers: new Map([[limits.id, limits]]) });
  const result: ScenarioResult = {
    provider,
    jobTimesMs: [],
    failedJobCount: 0,
    wastedTokens: 0,
    maxWaitedMs: 0,
    totalMs: 0,
  };

  function failJob(job: Job): void {
    job.hasFailed = true;
    result.failedJobCount++;
    result.wastedTokens += job.spentTokens;
    for (const request of job.waiting) request.end(null);
  }

  function sendAttempt(job: Job, request: AdmissionRequest, work: Work, done: () => void): void {
    job.waiting.delete(request);
    result.maxWaitedMs = Math.max(result.maxWaitedMs, request.waitedMs);
    provider.send(work, (response) => {
      if (response.isRejected) {
        const failure = { kind: "rate_limit", retryAfterMs: response.retryAfterMs } as const;
        if (request.scheduleRetry(failure, !job.hasFailed)) job.waiting.add(request);
        else if (!job.hasFailed) failJob(job);
        return;
      }
      if (response.rateLimits) request.reportRateLimitHeaders(response.rateLimits);
      request.accept();
      request.end({
        inputTokens: work.tokens,
        cachedInputTokens: 0,
        cacheWriteTokens: 0,
        outputTokens: 0,
      });
      job.spentTokens += work.tokens;
      result.totalMs = clock.now();
      if (job.hasFailed) result.wastedTokens += work.tokens;
      else done();
    });
  }

  function startCall(job: Job, done: () => void): void {
    if (job.hasFailed) return;
    const tokens = Math.round(MEAN_TOKENS * (0.5 + job.random()));
    const model = `model-${Math.floor(job.random() * (scenario.models ?? 1))}`;
    const work = { model, tokens, durationMs: scenario.callMs * (0.5 + job.random()) };
    const request: AdmissionRequest = scheduler.createAdmissionRequest(
      {
        ...buildAdmissionOptions(limits),
        model,
        job: scenario.firstCome ? null : job,
        estimatedInputTokens: tokens,
        maxOutputTokens: MAX_OUTPUT_TOKENS,
      },
      { onAdmit: () => sendAttempt(job, request, work, done), onReject: () => failJob(job) },
    );
    job.waiting.add(request);
    request.start();
  }

  function runChain(job: Job, calls: number, done: () => void): void {
    startCall(job, calls === 1 ? done : () => runChain(job, calls - 1, done));
  }

  function runStage(job: Job, index: number): void {
    const stage = STAGES[index];
    if (!stage) {
      result.jobTimesMs.push(clock.now() - job.startedAt);
      return;
    }
    let open = stage.chains;
    for (let chain = 0; chain < stage.chains; chain++) {
      runChain(job, stage.calls, () => {
        if (--open === 0) runStage(job, index + 1);
      });
    }
  }

  for (let index = 0, startedAt = 0; index < scenario.jobs; index++) {
    const own = createFractionRandom(Math.floor(random() * 2 ** 32));
    const job = {
      id: String(index),
      startedAt,
      random: own,
      waiting: new Set<AdmissionRequest>(),
      spentTokens: 0,
      hasFailed: false,
    };
    clock.setTimer(startedAt, () => runStage(job, 0));
    // Jobs that start together still arrive one after another.
    startedAt += scenario.arrivalGapMs ? -Math.log(1 - random()) * scenario.arrivalGapMs : 0.1;
  }
  while (clock.hasTimers) clock.advance(3_600_000);
  return result;
}
