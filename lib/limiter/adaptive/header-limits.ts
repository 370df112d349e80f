import { type RateLimitHeaders, type RateUnit, rateUnits } from "#contract/admission.ts";
import { MINUTE_MS } from "#core/time.ts";
import { Constraint, IMMEDIATELY, type TokenCost } from "../constraints/constraint.ts";
import type { Attempt, AttemptLog } from "./attempt-log.ts";
import { ReportedLimit, type ReportedLimitState } from "./reported-limit.ts";

/** Headers that have held calls for this long, with no rejection to confirm them, are tested. */
const UNCONFIRMED_TRUST_MS = 10_000;
const CONFIRMED_TRUST_MS = 10 * MINUTE_MS;
/**
 * The number of calls past the headers grows by a factor of e in `failureLatencyMs`, or in this time
 * if it is longer. Until an attempt has failed, `failureLatencyMs` can be well below the round trip.
 */
const MIN_OVERDRAFT_GROWTH_MS = 150;

/**
 * Holds calls for which a provider's rate-limit headers leave no room. Wrong headers must not cost
 * throughput, so from time to time calls go past them, ever faster, until one is rejected.
 */
export class HeaderLimits extends Constraint {
  readonly limits = new Map<RateUnit, ReportedLimit>();
  readonly #log: AttemptLog;
  #trustedUntil: number | null = null;
  #overdraftCount = 0;
  #lastReport: { readonly attempt: Attempt; readonly headers: RateLimitHeaders } | null = null;

  constructor(log: AttemptLog) {
    super();
    this.#log = log;
  }

  report(attempt: Attempt, headers: RateLimitHeaders, now: number): void {
    const { sentAt, sequenceNumber } = attempt;
    for (const unit of rateUnits) {
      const status = headers[unit];
      if (!status) continue;
      const { limit, remaining, resetMs } = status;
      const report = { limit, remaining, resetMs, sentAt, sequenceNumber };
      const known = this.limits.get(unit);
      if (known) known.update(report, now);
      else this.limits.set(unit, new ReportedLimit(this.#log, unit, report, now));
    }
    this.#lastReport = { attempt, headers };
    this.notifyChanged();
  }

  /** Returns whether the attempt's own headers explain its rejection, which confirms them. */
  attributeRejection(attempt: Attempt, cost: TokenCost, now: number): boolean {
    const headers = this.#lastReport?.attempt === attempt ? this.#lastReport.headers : null;
    const isExplained = this.limits.values().some((limit) => {
      const status = headers?.[limit.unit];
      return status && limit.explainsRejection(status, cost);
    });
    for (const limit of this.limits.values()) limit.scoreModels();
    if (isExplained) {
      this.#trustedUntil = now + CONFIRMED_TRUST_MS;
      this.#overdraftCount = 0;
    }
    return isExplained;
  }

  canEverFit(cost: TokenCost): boolean {
    return this.limits.values().every((limit) => limit.canEverFit(cost));
  }

  /** Call before an attempt is counted. */
  recordSend(cost: TokenCost, failureLatencyMs: number, now: number): void {
    const isTrusted = this.#trustedUntil === null || now < this.#trustedUntil;
    if (isTrusted || this.#getForecastAt(cost, now) <= now) return;
    const growthMs = Math.max(failureLatencyMs, MIN_OVERDRAFT_GROWTH_MS);
    this.#trustedUntil = now + Math.floor(growthMs / ++this.#overdraftCount);
  }

  getAvailableAt(cost: TokenCost, now: number): number {
    const forecastAt = this.#getForecastAt(cost, now);
    if (forecastAt <= now) return IMMEDIATELY;
    this.#trustedUntil ??= now + UNCONFIRMED_TRUST_MS;
    return Math.min(forecastAt, this.#trustedUntil);
  }

  clear(): void {
    this.limits.clear();
    this.#trustedUntil = null;
    this.notifyChanged();
  }

  exportState(): ReportedLimitState[] {
    return Array.from(this.limits.values(), ({ unit, report, errors }) => ({
      unit,
      report,
      errors,
    }));
  }

  /** Call after the log is restored. */
  restoreState(state: readonly ReportedLimitState[], offsetMs: number): void {
    for (const { unit, report, errors } of state) {
      const sentAt = report.sentAt + offsetMs;
      const laterCount = this.#log.entries.length - this.#log.findIndexAfter(sentAt);
      const sequenceNumber = this.#log.lastSequenceNumber - laterCount;
      const limit = new ReportedLimit(
        this.#log,
        unit,
        { ...report, sentAt, sequenceNumber },
        sentAt,
      );
      limit.errors = errors;
      this.limits.set(unit, limit);
    }
  }

  #getForecastAt(cost: TokenCost, now: number): number {
    let availableAt = IMMEDIATELY;
    if (this.limits.size === 0) return availableAt;
    for (const limit of this.limits.values()) {
      availableAt = Math.max(availableAt, limit.getAvailableAt(cost, now));
    }
    return availableAt;
  }
}
