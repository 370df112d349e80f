import { describe, expect, it } from "vitest";
import type { Subject } from "#contract/activities.ts";
import { adviceSchema } from "#contract/advice.ts";
import { HOUR_MS } from "#core/time.ts";
import { diffLimits, diffResources } from "#services/config/differences.ts";
import { buildConfiguration, type ConfigurationFields } from "#tests/support/configuration.ts";
import { type CallFields, createHistoryFixture, iso, NOW } from "#tests/support/history.ts";
import { gatherAdvice } from "./advice.ts";

interface Scenario extends ConfigurationFields {
  calls?: CallFields[];
  /** Fields of the provider in the live view. */
  live?: object;
  subjects?: Partial<Subject>[];
  /** The time at which this configuration replaced an empty one. */
  configuredAt?: number;
}

function repeatCall(count: number, call: CallFields) {
  return Array.from({ length: count }, () => ({ startedAt: NOW - HOUR_MS, ...call }));
}

function buildSubject(fields: Partial<Subject>): Subject {
  return {
    project: null,
    agentType: null,
    subject: "mr-1",
    failures: 3,
    timesBlocked: 0,
    blockedUntil: null,
    spentTokens: 0,
    overBudget: false,
    lastFailedAt: null,
    lastError: null,
    ...fields,
  };
}

function buildLive(cause: string, fields: object = {}, isStable = true) {
  const failures = { failureCount: 8, lastFailedAt: iso(NOW) };
  return { evidence: { cause, isStable, model: null, windowMs: null, ...failures }, ...fields };
}

async function getAdvice({ calls = [], live, subjects = [], configuredAt, ...fields }: Scenario) {
  const { storage, clock, configuration, history, call } = createHistoryFixture(fields);
  await call(...calls);
  if (configuredAt) {
    const differences = diffLimits(diffResources(buildConfiguration(), configuration.current));
    const limitChanges = differences.map((change) => ({ ...change, changedAt: configuredAt }));
    await storage.durableWrite.commitChange(
      [["saveConfiguration", [], limitChanges, configuredAt]],
      [],
    );
  }
  const providers = [...configuration.current.providers.keys()].map((id) => ({
    id,
    evidence: null,
    reportedLimits: [],
    models: [],
    ...live,
  }));
  const advice = await gatherAdvice({
    storage,
    clock,
    configuration,
    reports: history.reports,
    callControl: { getLiveView: () => ({ providers }) },
    activities: { listFailingSubjects: () => subjects.map(buildSubject) },
  });
  return advice.map((item) => adviceSchema.parse(item));
}

describe("a limit above what the provider accepts", () => {
  const rateLimited: Scenario = {
    providers: { main: { concurrency: 10 } },
    calls: repeatCall(4, { attempts: 3, providerRateLimits: 2 }),
    live: buildLive("concurrency", { learnedConcurrency: 6 }),
  };

  it.each([10, null])("suggests the learned concurrency instead of %s", async (concurrency) => {
    expect(await getAdvice({ ...rateLimited, providers: { main: { concurrency } } })).toMatchObject(
      [
        {
          kind: "limit_too_high",
          concurrency,
          calls: 4,
          providerRateLimits: 8,
          suggestedConcurrency: 6,
        },
      ],
    );
  });

  it("suggests the learned tpm for a token rate", async () => {
    const live = buildLive("token_rate", { learnedConcurrency: 6, learnedTpm: 90_000 });
    const providers = { main: { tpm: 200_000 } };
    expect(await getAdvice({ ...rateLimited, providers, live })).toMatchObject([
      { kind: "rate_too_high", setting: "tpm", limit: 200_000, suggestedLimit: 90_000 },
    ]);
  });

  it("suggests a shared concurrency that one model has confirmed, unless another disagrees", async () => {
    const unconfirmed = buildLive("concurrency", { learnedConcurrency: 6 }, false);
    const models = [{ model: "small", ...buildLive("concurrency") }];
    expect(await getAdvice({ ...rateLimited, live: { ...unconfirmed, models } })).toMatchObject([
      { model: null, suggestedConcurrency: 6 },
    ]);
    models.push({ model: "large", evidence: { ...unconfirmed.evidence, model: "large" } });
    expect(await getAdvice({ ...rateLimited, live: { ...unconfirmed, models } })).toEqual([]);
  });

  it("suggests no value when adaptive is false", async () => {
    const providers = { main: { adaptive: false } };
    expect(await getAdvice({ ...rateLimited, providers, live: {} })).toMatchObject([
      { kind: "limit_too_high", suggestedConcurrency: null },
    ]);
  });

  it("counts only calls made under the current limit", async () => {
    const calls = [
      ...repeatCall(5, { startedAt: NOW - 3 * HOUR_MS, providerRateLimits: 1 }),
      ...repeatCall(3, { providerRateLimits: 1 }),
    ];
    expect(
      await getAdvice({ ...rateLimited, calls, configuredAt: NOW - 2 * HOUR_MS }),
    ).toMatchObject([{ since: iso(NOW - 2 * HOUR_MS), calls: 3, providerRateLimits: 3 }]);
  });

  it.each<[string, Scenario]>([
    [
      "the limit is already at the learned concurrency",
      { providers: { main: { concurrency: 6 } } },
    ],
    ["no concurrency was learned", { live: buildLive("concurrency") }],
    [
      "the evidence is not stable",
      { live: buildLive("concurrency", { learnedConcurrency: 6 }, false) },
    ],
    ["the cause is an outage", { live: buildLive("outage", { learnedConcurrency: 6 }) }],
    ["rate-limit errors are few", { calls: repeatCall(2, { providerRateLimits: 1 }) }],
    [
      "rate-limit errors are old",
      { calls: repeatCall(9, { startedAt: NOW - 30 * HOUR_MS, providerRateLimits: 1 }) },
    ],
    [
      "another provider was rate-limited",
      { calls: repeatCall(9, { providerId: "other", providerRateLimits: 1 }) },
    ],
  ])("returns no advice when %s", async (_, change) => {
    expect(await getAdvice({ ...rateLimited, ...change })).toEqual([]);
  });
});

describe("a limit that only causes waiting", () => {
  const slowCalls = repeatCall(20, { waitedMs: 8000, durationMs: 8100 });
  const waiting: Scenario = { providers: { main: { concurrency: 3 } }, calls: slowCalls };

  it("suggests 1.5 times the limit", async () => {
    expect(await getAdvice(waiting)).toMatchObject([
      { kind: "limit_only_waits", concurrency: 3, calls: 20, suggestedConcurrency: 5 },
    ]);
  });

  it.each<[string, Scenario]>([
    ["waits are short", { calls: repeatCall(20, { waitedMs: 900 }) }],
    ["calls are few", { calls: slowCalls.slice(1) }],
    ["the limit has just changed", { configuredAt: NOW - 60_000 }],
    [
      "the limit ended earlier rate-limit errors",
      { calls: [{ startedAt: NOW - 72 * HOUR_MS, providerRateLimits: 1 }, ...slowCalls] },
    ],
    ["there is no limit", { providers: { main: {} } }],
    ["an outage could be the cause", { live: buildLive("outage") }],
    ["outputTpm could be the cause", { providers: { main: { concurrency: 3, outputTpm: 10 } } }],
    ["a rate could be the cause", { providers: { main: { concurrency: 3, rpm: 10 } } }],
    [
      "a model's limit could be the cause",
      { providers: { main: { concurrency: 3, models: { small: { concurrency: 1 } } } } },
    ],
    ["the global limit could be the cause", { settings: { callConcurrency: 3 } }],
    [
      "the provider never returns rate-limit errors",
      { providers: { main: { concurrency: 3, kind: "ollama" } } },
    ],
  ])("returns no advice when %s", async (_, change) => {
    expect(await getAdvice({ ...waiting, ...change })).toEqual([]);
  });
});

describe("a subject that keeps failing", () => {
  it("lists the three subjects with the most tokens among those with three failures", async () => {
    const subjects = [10, 40, 20, 30].map((spentTokens) => ({ spentTokens }));
    const advice = await getAdvice({ subjects: [...subjects, { failures: 2, spentTokens: 99 }] });
    expect(advice).toMatchObject(
      [40, 30, 20].map((spentTokens) => ({ spentTokens, suggestedMaxFailures: null })),
    );
  });

  it("suggests blocking when subjectMaxFailures is null", async () => {
    expect(
      await getAdvice({ subjects: [{}], settings: { subjectMaxFailures: null } }),
    ).toMatchObject([{ kind: "subject_keeps_failing", suggestedMaxFailures: 3 }]);
  });
});
