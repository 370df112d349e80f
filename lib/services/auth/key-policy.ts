import type { KeyPolicy } from "#contract/keys.ts";
import { HeadgateError } from "#core/errors.ts";
import { DAY_MS } from "#core/time.ts";

/** Times in epoch milliseconds. `to` is exclusive, and `null` for a key's lifetime. */
export interface BudgetPeriod {
  readonly from: number;
  readonly to: number | null;
}

const LIFETIME: BudgetPeriod = { from: 0, to: null };
const DAYS_PER_WEEK = 7;

type BudgetUnit = NonNullable<KeyPolicy["budgetPeriod"]>;

/** Each call needs its period several times, and consecutive calls have the same one. */
const latestPeriods = new Map<BudgetUnit, { from: number; to: number }>();

/** The period, in UTC, that contains `time`. A week starts on Monday. */
export function getBudgetPeriod(unit: BudgetUnit | null, time: number): BudgetPeriod {
  if (unit === null) return LIFETIME;
  let period = latestPeriods.get(unit);
  if (period === undefined || time < period.from || time >= period.to) {
    period = calculatePeriod(unit, time);
    latestPeriods.set(unit, period);
  }
  return period;
}

function calculatePeriod(unit: BudgetUnit, time: number): { from: number; to: number } {
  const date = new Date(time);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  if (unit === "month") return { from: Date.UTC(year, month), to: Date.UTC(year, month + 1) };
  const elapsedDays = unit === "week" ? (date.getUTCDay() + DAYS_PER_WEEK - 1) % DAYS_PER_WEEK : 0;
  const from = Date.UTC(year, month, date.getUTCDate() - elapsedDays);
  return { from, to: from + (unit === "week" ? DAYS_PER_WEEK : 1) * DAY_MS };
}

export function hasBudget({ budgetUsd, budgetTokens }: KeyPolicy): boolean {
  return budgetUsd !== null || budgetTokens !== null;
}

function matchesModel(pattern: string, model: string): boolean {
  return pattern.endsWith("*") ? model.startsWith(pattern.slice(0, -1)) : model === pattern;
}

/** Checks the names that are not `null` against the policy's allow lists. */
export function getScopeError(
  { providers, models }: KeyPolicy,
  providerId: string | null,
  model: string | null,
): HeadgateError | null {
  const createError = (noun: string, name: string, allowed: string[]): HeadgateError =>
    new HeadgateError(
      "forbidden",
      `This key may not use the ${noun} "${name}". Its ${noun}s are: ${allowed.join(", ") || "none"}.`,
    );
  if (providerId !== null && providers?.includes(providerId) === false) {
    return createError("provider", providerId, providers);
  }
  if (model !== null && models?.some((pattern) => matchesModel(pattern, model)) === false) {
    return createError("model", model, models);
  }
  return null;
}
