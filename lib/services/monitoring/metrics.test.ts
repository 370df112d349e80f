import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { createHistoryFixture } from "#tests/support/history.ts";
import {
  ActivityMetrics,
  CallMetrics,
  MAX_MODEL_LABELS,
  MAX_PROJECT_LABELS,
  MAX_PROVIDER_LABELS,
  WasteMetrics,
} from "./event-metrics.ts";
import { formatMetrics, OTHER_LABEL } from "./prometheus.ts";
import { MAX_KEY_LABELS, SpendMetrics } from "./spend-metrics.ts";

function countCalls(calls) {
  const { record } = createHistoryFixture();
  const metrics = new CallMetrics();
  for (const call of calls) metrics.recordCall(record(call));
  return metrics.readMetrics();
}

const getLabelValues = ({ values }, label) => new Set(values.map(({ labels }) => labels[label]));
const sumSamples = ({ values }) => values.reduce((sum, { value }) => sum + value, 0);
const generateNamed = (create) =>
  Array.from({ length: 1000 }, (_, index) => create(`name-${index}`));

test("label values are bounded, and events beyond the bound are still counted", () => {
  const [byModel] = countCalls(generateNamed((model) => ({ model })));
  const [byProvider] = countCalls(generateNamed((providerId) => ({ providerId })));
  const activities = new ActivityMetrics();
  generateNamed((project) =>
    activities.recordTermination(
      { project, status: "failed" },
      { createdAt: 0, startedAt: 0, endedAt: 0 },
    ),
  );
  const [byProject] = activities.readMetrics();

  expect(getLabelValues(byModel, "model").size).toBe(MAX_MODEL_LABELS + 1);
  expect(getLabelValues(byProvider, "provider").size).toBe(MAX_PROVIDER_LABELS + 1);
  expect(getLabelValues(byProject, "project").size).toBe(MAX_PROJECT_LABELS + 1);
  expect([byModel, byProvider, byProject].map(sumSamples)).toEqual([1000, 1000, 1000]);
});

test("key and project labels are bounded, and spend beyond the bound is still counted", async () => {
  const { record, configuration } = createHistoryFixture({
    providers: { main: { models: { m: { inputPrice: 1e6, outputPrice: 2e6 } } } },
  });
  const metrics = new SpendMetrics({ configuration, getKeyName: () => undefined });
  const modelSeries = { costUsd: 0, unpricedTokens: 0 };
  const usage = { inputTokens: 3, cachedInputTokens: 0, outputTokens: 1 };
  for (const name of generateNamed(String)) {
    const labels = { providerId: "main", model: "m", keyId: name, project: name };
    metrics.recordCall(record({ ...labels, ...usage }), modelSeries);
  }
  await metrics.pricePending();
  const families = metrics.readMetrics();

  expect(getLabelValues(families[0], "key").size).toBe(MAX_KEY_LABELS + 1);
  expect(getLabelValues(families[2], "project").size).toBe(MAX_PROJECT_LABELS + 1);
  expect(families.map(sumSamples)).toEqual([4000, 5000, 4000, 5000]);
  expect(modelSeries.costUsd).toBe(5000);
});

test("models that the provider rejects do not count toward MAX_MODEL_LABELS", () => {
  const [calls] = countCalls([
    ...generateNamed((model) => ({ model, outcome: "bad_request" })),
    { model: "real" },
  ]);
  expect([...getLabelValues(calls, "model")]).toEqual([OTHER_LABEL, "real"]);
});

test("an attempt at a pool's member counts under that member's name for the model", () => {
  const part = { attempts: 1, rateLimits: 0, faults: 0, durationMs: 1 };
  const attemptsByProvider = [
    { ...part, providerId: "backup", model: "openai/gpt-5", rateLimits: 1 },
    { ...part, providerId: "main", model: "gpt-5" },
  ];
  const families = countCalls([
    { providerId: "main", model: "gpt-5", attempts: 2, attemptsByProvider },
  ]);
  expect(families.find(({ name }) => name === "headgate_attempts_total").values).toEqual([
    { labels: { provider: "backup", model: "openai/gpt-5" }, value: 1 },
    { labels: { provider: "main", model: "gpt-5" }, value: 1 },
  ]);
});

test("label values are escaped, and buckets are cumulative", async () => {
  const calls = [0, 100, 101].map((waitedMs) => ({ model: 'a"}\\\nb', waitedMs, durationMs: 600 }));
  expect((await text(formatMetrics(countCalls(calls)))).split("\n")).toEqual(
    expect.arrayContaining([
      String.raw`headgate_attempts_total{provider="main",model="a\"}\\\nb"} 3`,
      'headgate_call_wait_seconds_bucket{provider="main",le="0.01"} 1',
      'headgate_call_wait_seconds_bucket{provider="main",le="0.1"} 2',
      'headgate_call_wait_seconds_bucket{provider="main",le="0.25"} 3',
      'headgate_call_wait_seconds_sum{provider="main"} 0.201',
      'headgate_call_duration_seconds_bucket{provider="main",le="0.5"} 2',
    ]),
  );
});

test("wasted tokens minus retracted tokens equals the stats", async () => {
  const { call, stats, history, setActivityWaste } = createHistoryFixture();
  const metrics = new WasteMetrics();
  history.aggregator.wasteChanges.subscribe((change) => metrics.recordChange(change));
  await call({ activityId: "job" }, { activityId: "job", outcome: "provider_error" }, {});
  for (const [cause, expectedTokens] of [
    [null, 110],
    ["abandoned", 220],
    [null, 110],
  ]) {
    await setActivityWaste("job", cause);
    const { totals } = await stats();
    const [recorded, retracted] = metrics.readMetrics().map(sumSamples);
    expect([recorded - retracted, totals.wastedInputTokens + totals.wastedOutputTokens]).toEqual([
      expectedTokens,
      expectedTokens,
    ]);
  }
});
