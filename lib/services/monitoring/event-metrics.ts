import { type Activity, activityStatuses, isTerminalStatus } from "#contract/activities.ts";
import { type CallRecord, callOutcomes, splitByProvider } from "#contract/call-record.ts";
import { wasteCauses } from "#contract/waste-cause.ts";
import type { WasteChange } from "#db/rollups/events.ts";
import type { MonotonicTimes } from "#services/activities/activity-state.ts";
import {
  BoundedSeriesMap,
  createCounter,
  createHistogram,
  DurationHistogram,
  LabelCounter,
  type MetricFamily,
  type Sample,
} from "./prometheus.ts";

export const MAX_PROVIDER_LABELS = 100;
/** Shared by all providers. */
export const MAX_MODEL_LABELS = 200;
export const MAX_PROJECT_LABELS = 100;

/** Each sums a field by provider and model. An attempt counts at the provider that it was sent to. */
const MODEL_COUNTERS = [
  ["attempts", "headgate_attempts_total", "Requests to providers, including retries"],
  ["rateLimits", "headgate_provider_rate_limits_total", "Rate-limited attempts"],
  ["inputTokens", "headgate_input_tokens_total", "Input tokens, including cached tokens"],
  ["cachedInputTokens", "headgate_cached_input_tokens_total", "Input tokens read from a cache"],
  ["outputTokens", "headgate_output_tokens_total", "Output tokens, including reasoning tokens"],
] as const;

export interface CostSeries {
  costUsd: number;
  unpricedTokens: number;
}

/** `recordCall` runs for every call, so label objects are built only at a scrape. */
export class CallMetrics {
  readonly #modelBudget = { remainingCount: MAX_MODEL_LABELS };
  readonly #providers = new BoundedSeriesMap({ remainingCount: MAX_PROVIDER_LABELS }, () => ({
    waits: new DurationHistogram(),
    durations: new DurationHistogram(),
    models: new BoundedSeriesMap(this.#modelBudget, () => ({
      outcomes: new LabelCounter("outcome", callOutcomes),
      sums: MODEL_COUNTERS.map(([field]) => ({ field, value: 0 })),
      cost: { costUsd: 0, unpricedTokens: 0 },
    })),
  }));

  /** Returns the series that the cost of `call` counts in. */
  recordCall(call: CallRecord): CostSeries {
    // Misspelled model names must not exhaust MAX_MODEL_LABELS.
    const canModelExist = call.outcome !== "bad_request" && call.outcome !== "refused";
    for (const part of splitByProvider(call, call.attemptsByProvider)) {
      const isLast = part.providerId === call.providerId;
      const provider = this.#providers.getSeries(part.providerId);
      const modelName = isLast ? call.model : (part.model ?? call.model);
      const model = provider.models.getSeries(modelName ?? "", canModelExist);
      if (part.attempts > 0) provider.durations.observe(part.durationMs);
      for (const sum of model.sums) {
        if (sum.field === "attempts" || sum.field === "rateLimits") sum.value += part[sum.field];
        else if (isLast) sum.value += call[sum.field];
      }
      if (!isLast) continue;
      provider.waits.observe(call.waitedMs);
      model.outcomes.increment(call.outcome);
    }
    const { models } = this.#providers.getSeries(call.providerId);
    return models.getSeries(call.model ?? "", canModelExist).cost;
  }

  readMetrics(): MetricFamily[] {
    const providers = [...this.#providers];
    const models = providers.flatMap(([provider, { models }]) =>
      [...models].map(([model, series]) => ({ labels: { provider, model }, ...series })),
    );
    const calls = models.flatMap(({ labels, outcomes }) => outcomes.getSamples(labels));
    const waits = providers.map(([provider, series]) => [{ provider }, series.waits] as const);
    const durations = providers.map(
      ([provider, series]) => [{ provider }, series.durations] as const,
    );
    const getCostSamples = (field: keyof CostSeries): Sample[] =>
      models.map(({ labels, cost }) => ({ labels, value: cost[field] }));
    return [
      createCounter("headgate_calls_total", "Calls that have ended", calls),
      ...MODEL_COUNTERS.map(([, name, help], index) => {
        const samples = models.map(({ labels, sums }) => ({
          labels,
          value: sums[index]?.value ?? 0,
        }));
        return createCounter(name, help, samples);
      }),
      createCounter("headgate_cost_usd_total", "US dollars", getCostSamples("costUsd")),
      createCounter(
        "headgate_unpriced_tokens_total",
        "Tokens that have no price",
        getCostSamples("unpricedTokens"),
      ),
      createHistogram("headgate_call_wait_seconds", "Time queued or paused", waits),
      createHistogram("headgate_call_duration_seconds", "Time at the provider", durations),
    ];
  }
}

export class ActivityMetrics {
  subjectBlockCount = 0;
  readonly #waits = new DurationHistogram();
  readonly #durations = new DurationHistogram();
  readonly #projects = new BoundedSeriesMap(
    { remainingCount: MAX_PROJECT_LABELS },
    () => new LabelCounter("status", activityStatuses.filter(isTerminalStatus)),
  );

  recordTermination(activity: Activity, { createdAt, startedAt, endedAt }: MonotonicTimes): void {
    this.#projects.getSeries(activity.project ?? "").increment(activity.status);
    // An observed activity is never queued, and its `endedAt` is inferred.
    if (activity.origin !== "managed" || endedAt === null) return;
    this.#waits.observe((startedAt ?? endedAt) - createdAt);
    if (startedAt !== null) this.#durations.observe(endedAt - startedAt);
  }

  readMetrics(): MetricFamily[] {
    const terminations = [...this.#projects].flatMap(([project, statuses]) =>
      statuses.getSamples({ project }),
    );
    return [
      createCounter("headgate_activity_endings_total", "Activity terminations", terminations),
      createHistogram("headgate_activity_wait_seconds", "Time queued", [[{}, this.#waits]]),
      createHistogram("headgate_activity_duration_seconds", "Run time", [[{}, this.#durations]]),
      createCounter("headgate_subject_blocks_total", "Subject blocks", this.subjectBlockCount),
    ];
  }
}

/** A late outcome can retract waste. A counter cannot decrease, so retractions have their own. */
export class WasteMetrics {
  readonly #causes = wasteCauses.map((cause) => ({
    cause,
    wasted: new LabelCounter("type", ["input", "output"]),
    retracted: new LabelCounter("type", ["input", "output"]),
  }));

  recordChange({ sign, cause, inputTokens, outputTokens }: WasteChange): void {
    const counters = this.#causes.find((entry) => entry.cause === cause);
    const counter = sign === 1 ? counters?.wasted : counters?.retracted;
    counter?.increment("input", inputTokens);
    counter?.increment("output", outputTokens);
  }

  readMetrics(): MetricFamily[] {
    const getSamples = (field: "wasted" | "retracted"): Sample[] =>
      this.#causes.flatMap((entry) => entry[field].getSamples({ cause: entry.cause }));
    return [
      createCounter("headgate_wasted_tokens_total", "Wasted tokens", getSamples("wasted")),
      createCounter(
        "headgate_waste_retracted_tokens_total",
        "Tokens that a later outcome removed from a waste cause",
        getSamples("retracted"),
      ),
    ];
  }
}
