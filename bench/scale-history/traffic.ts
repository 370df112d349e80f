import { getFirstCallIdAt } from "#contract/call-id.ts";
import type { CallOutcome, CallRecord } from "#contract/call-record.ts";
import { DAY_MS } from "#core/time.ts";
import type { Termination } from "#db/queries/terminations.ts";
import type { Random } from "#tools/simulator/seeded-random.ts";

export const CALLS_PER_ACTIVITY = 10;
const PROJECT_COUNT = 300;
export const PROVIDER_COUNT = 4;
const MODELS = ["gpt-4o", "gpt-4o-mini", "claude-sonnet-4-5", "gemini-2.5-pro"];
const MODELS_PER_PROVIDER = 9;
const AGENT_TYPES = ["review", "reply", "triage", "docs"];
const KEY_COUNT = 20;

interface GeneratedActivity {
  readonly termination: Termination;
  readonly calls: CallRecord[];
}

/** Favors low indexes, because a few projects and models receive most real traffic. */
function drawSkewedIndex(random: Random, count: number): number {
  return random(0, random(0, random(0, count - 1)));
}

function generateOutcome(random: Random): CallOutcome {
  const draw = random(0, 99_999);
  if (draw === 0) return "quota_exhausted";
  if (draw < 1000) return "rate_limited";
  return draw < 2000 ? "provider_error" : "ok";
}

/** Most subjects last for a week. One activity in 50 uses the permanent subject `nightly`. */
export function generateActivity(
  random: Random,
  index: number,
  startedAt: number,
): GeneratedActivity {
  const projectIndex = drawSkewedIndex(random, PROJECT_COUNT);
  const modelIndex = drawSkewedIndex(random, MODELS_PER_PROVIDER);
  const week = Math.floor(startedAt / (7 * DAY_MS));
  const isNightly = random(0, 49) === 0;
  const labels = {
    activityId: `activity-${index}`,
    providerId: `provider-${drawSkewedIndex(random, PROVIDER_COUNT)}`,
    model: MODELS[modelIndex] ?? `local-${modelIndex}`,
    project: `project-${projectIndex}`,
    keyId: `key-${projectIndex % KEY_COUNT}`,
    agentType: AGENT_TYPES[drawSkewedIndex(random, AGENT_TYPES.length)] ?? null,
    subject: isNightly ? "nightly" : `!${week}${drawSkewedIndex(random, 10)}`,
  };
  const calls = Array.from({ length: CALLS_PER_ACTIVITY }, (_, step): CallRecord => {
    const callStartedAt = startedAt + step * 3000;
    const outcome = generateOutcome(random);
    const waitedMs = random(0, 2) === 0 ? 2 ** random(0, 14) + random(0, 500) : 0;
    const inputTokens = outcome === "rate_limited" ? 0 : random(500, 2 ** random(10, 17));
    const providerRateLimits = Number(outcome === "rate_limited" || random(0, 29) === 0);
    return {
      id: String(getFirstCallIdAt(callStartedAt) + (index % 1000)),
      overflowedFrom: null,
      method: "POST",
      path: "/chat/completions",
      streamed: true,
      startedAt: callStartedAt,
      status: outcome === "ok" ? 200 : 429,
      outcome,
      errorCode: null,
      waitedMs,
      durationMs: waitedMs + random(200, 2900),
      inputTokens,
      cachedInputTokens: random(0, inputTokens),
      cacheWriteTokens: 0,
      outputTokens: random(0, inputTokens >> 4),
      usageEstimated: false,
      attempts: 1,
      providerRateLimits,
      attemptLog: [],
      ...labels,
    };
  });
  const hasFailed = random(0, 3) === 0;
  const termination: Termination = {
    ...labels,
    endedAt: startedAt + CALLS_PER_ACTIVITY * 3000,
    status: hasFailed ? "failed" : "completed",
    reason: hasFailed && random(0, 1) === 0 ? "rate_limit" : null,
  };
  return { termination, calls };
}
