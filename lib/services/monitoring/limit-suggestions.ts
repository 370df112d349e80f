import type { CallLimits, RateUnit } from "#contract/admission.ts";
import type { RateTooHigh } from "#contract/advice.ts";
import type { ProviderConfiguration } from "#contract/config-snapshot.ts";
import type { LimitStatus, LiveProvider } from "#contract/live.ts";
import type { LimitCause } from "#contract/live-view.ts";
import { MINUTE_MS } from "#core/time.ts";

interface FoundLimit {
  readonly setting: keyof CallLimits;
  readonly suggestedLimit: number;
  readonly source: RateTooHigh["source"];
}

/** A limit that the provider enforces, and that is below the configured one. */
export interface LimitSuggestion
  extends FoundLimit,
    Pick<RateTooHigh, "model" | "evidence" | "reportedLimits"> {
  /** The configured limits of `model`, or of the provider if `model` is `null`. */
  readonly configured: CallLimits | undefined;
}

const SETTING_BY_UNIT: Record<RateUnit, RateTooHigh["setting"]> = {
  requests: "rpm",
  tokens: "tpm",
  outputTokens: "outputTpm",
};

/** No setting prevents the errors of the other causes. */
const LEARNED_LIMIT_BY_CAUSE: Partial<
  Record<LimitCause, [keyof CallLimits, Extract<keyof LimitStatus, `learned${string}`>]>
> = {
  concurrency: ["concurrency", "learnedConcurrency"],
  request_rate: ["rpm", "learnedRpm"],
  token_rate: ["tpm", "learnedTpm"],
};

/** A limit in the provider's headers is exact, so it replaces a learned value of its setting. */
function findLimits(live: LimitStatus): FoundLimit[] {
  if (!live.evidence?.isStable) return [];
  const { cause } = live.evidence;
  const reported = live.reportedLimits.flatMap(({ unit, limit, windowMs }): FoundLimit[] =>
    limit !== null && limit >= 1 && windowMs === MINUTE_MS
      ? [{ setting: SETTING_BY_UNIT[unit], suggestedLimit: Math.floor(limit), source: "reported" }]
      : [],
  );
  if (cause === "reported_limit") return reported;
  const [setting, field] = LEARNED_LIMIT_BY_CAUSE[cause] ?? [];
  const suggestedLimit = field && live[field];
  if (!setting || !suggestedLimit) return [];
  const learned = { setting, suggestedLimit, source: "learned" } as const;
  return [reported.find((limit) => limit.setting === setting) ?? learned];
}

/** Whether some models' errors point to a shared concurrency limit, and others' to their own. */
function isSharingUndecided({ models }: LiveProvider): boolean {
  const evidence = models.flatMap(({ evidence }) =>
    evidence?.cause === "concurrency" ? evidence : [],
  );
  return new Set(evidence.map(({ model }) => model === null)).size > 1;
}

/** The provider's row shows the latest model to fail, but any model can confirm a shared limit. */
function getProviderEvidence({ evidence, models }: LiveProvider): LimitStatus["evidence"] {
  const confirmed = models.find(
    (row) =>
      row.evidence?.isStable &&
      row.evidence.model === null &&
      row.evidence.cause === evidence?.cause,
  );
  return evidence?.model === null ? (confirmed?.evidence ?? evidence) : evidence;
}

/** `isOnlyModel` returns whether the provider's recent calls name no model but the given one. */
export function listLimitSuggestions(
  provider: ProviderConfiguration,
  live: LiveProvider,
  isOnlyModel: (model: string) => boolean,
): LimitSuggestion[] {
  // A row also carries evidence that belongs to another row: a model's, or that of a shared limit.
  const rows = [
    { ...live, model: null, evidence: getProviderEvidence(live) },
    ...live.models,
  ].filter(({ model, evidence }) => evidence?.model === model);
  return rows.flatMap((row) => {
    const { evidence, reportedLimits } = row;
    const modelLimits = row.model === null ? undefined : provider.models.get(row.model);
    if (evidence?.cause === "concurrency" && isSharingUndecided(live)) return [];
    return findLimits(row)
      .filter(({ setting, suggestedLimit }) =>
        [provider, modelLimits].every((limits) => suggestedLimit < (limits?.[setting] ?? Infinity)),
      )
      .map((found) => {
        // One model's errors cannot show that a limit is its own. Headers are always per model.
        const isProviderLimit =
          row.model === null || (found.source === "learned" && isOnlyModel(row.model));
        const target = isProviderLimit
          ? { model: null, configured: provider }
          : { model: row.model, configured: modelLimits };
        return { ...found, ...target, evidence, reportedLimits };
      });
  });
}
