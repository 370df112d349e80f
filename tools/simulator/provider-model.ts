import { createFailure } from "./faults.ts";
import type { Failure, Headers, Usage, Vendor } from "./formats/format.ts";
import { createRate, type Rate, type RateSetting } from "./rate.ts";

/** What a provider's limits know of one call. */
export interface ModelCall {
  readonly model: string;
  readonly usage: Usage;
  readonly maxTokens: number;
}

export interface LimitSettings {
  /** Calls served at once, or that number by the time since the start. The rest get 429. */
  concurrency: number | null | ((elapsedMs: number) => number);
  /** Whether each model has `concurrency` slots of its own. */
  isConcurrencyPerModel: boolean;
  requestRate: RateSetting | null;
  /** Charged on arrival, with the amount that `tokenAccounting` selects. */
  tokenRate: RateSetting | null;
  tokenAccounting: keyof typeof TOKEN_CHARGES;
  /** The `Retry-After` of a concurrency rejection. `null` omits it from every rejection. */
  retryAfterMs: number | null;
  rateLimitHeaders: boolean;
  /** Fails a call before any limit is checked: an outage, an overload or an unservable request. */
  getFailure: (call: ModelCall, elapsedMs: number) => Failure | undefined;
}

export const DEFAULT_LIMIT_SETTINGS: LimitSettings = {
  concurrency: null,
  isConcurrencyPerModel: false,
  requestRate: null,
  tokenRate: null,
  tokenAccounting: "total",
  retryAfterMs: 1000,
  rateLimitHeaders: false,
  getFailure: () => undefined,
};

export const TOKEN_CHARGES = {
  total: ({ usage }: ModelCall): number => usage.input + usage.output,
  /** Anthropic's input limit, which exempts cache reads. */
  uncached_input: ({ usage }: ModelCall): number => usage.input - usage.cached,
  /** Azure's, which is never refunded. */
  reserved: ({ usage, maxTokens }: ModelCall): number => usage.input + maxTokens,
};

type RateUnit = "requests" | "tokens";

/** The limits of one provider account. It has no clock and no I/O, so any driver can use it. */
export class ProviderModel {
  #settings = DEFAULT_LIMIT_SETTINGS;
  readonly #rates = new Map<RateUnit, Rate & RateSetting>();
  readonly #runningCounts = new Map<string, number>();
  readonly #startedAt: number;

  constructor(startedAt: number) {
    this.#startedAt = startedAt;
  }

  /** A rate that is set starts unused. A rate that is omitted keeps its state. */
  configure(changes: Partial<LimitSettings>): void {
    this.#settings = { ...this.#settings, ...changes };
    this.#setRate("requests", changes.requestRate);
    this.#setRate("tokens", changes.tokenRate);
  }

  /** Starts the call, which must then be released, or returns why it is rejected. */
  admit(call: ModelCall, now: number): Failure | undefined {
    const failure =
      this.#settings.getFailure(call, now - this.#startedAt) ?? this.checkLimits(call, now);
    for (const [unit, rate] of this.#rates) {
      if (!failure || rate.chargesRejected) rate.charge(this.#getCharge(unit, call), now);
    }
    if (!failure) this.#addRunning(call, 1);
    return failure;
  }

  release(call: ModelCall): void {
    this.#addRunning(call, -1);
  }

  /** Returns the rejection that a limit would give the call, and changes nothing. */
  checkLimits(call: ModelCall, now: number): Failure | undefined {
    const { concurrency, retryAfterMs } = this.#settings;
    const slotCount =
      typeof concurrency === "function" ? concurrency(now - this.#startedAt) : concurrency;
    if (this.#addRunning(call, 0) >= (slotCount ?? Infinity)) {
      const message = "Too many concurrent requests.";
      return createFailure("rate_limit", { message, retryAfterMs: retryAfterMs ?? undefined });
    }
    for (const [limitUnit, rate] of this.#rates) {
      const waitMs = rate.getWaitMs(this.#getCharge(limitUnit, call), now);
      if (waitMs === Infinity) {
        const message = `Request too large: it exceeds the whole limit on ${limitUnit}.`;
        return createFailure("rate_limit", { message, limitUnit });
      }
      if (waitMs > 0) {
        const message = `Rate limit reached for ${limitUnit}.`;
        return createFailure("rate_limit", { message, limitUnit, retryAfterMs: waitMs });
      }
    }
    return undefined;
  }

  getRateLimitHeaders(vendor: Vendor, now: number): Headers {
    const headers: Headers = {};
    if (!this.#settings.rateLimitHeaders) return headers;
    for (const [unit, rate] of this.#rates) {
      Object.assign(headers, vendor.buildRateLimitHeaders(unit, rate.getStatus(now), now));
    }
    return headers;
  }

  #setRate(unit: RateUnit, setting: RateSetting | null | undefined): void {
    if (setting) this.#rates.set(unit, { ...setting, ...createRate(setting) });
    else if (setting === null) this.#rates.delete(unit);
  }

  #getCharge(unit: RateUnit, call: ModelCall): number {
    return unit === "requests" ? 1 : TOKEN_CHARGES[this.#settings.tokenAccounting](call);
  }

  #addRunning({ model }: ModelCall, change: number): number {
    const key = this.#settings.isConcurrencyPerModel ? model : "";
    const runningCount = (this.#runningCounts.get(key) ?? 0) + change;
    this.#runningCounts.set(key, runningCount);
    return runningCount;
  }
}

/** A failure's retry headers and error body, in the vendor's format. */
export function formatFailure(
  vendor: Vendor,
  failure: Failure,
  settings: Partial<LimitSettings>,
): { headers: Headers; body: object } {
  const retryAfterMs = settings.retryAfterMs === null ? undefined : failure.retryAfterMs;
  return {
    headers: retryAfterMs === undefined ? {} : vendor.buildRetryHeaders(retryAfterMs),
    body: vendor.buildErrorBody({ ...failure, retryAfterMs }),
  };
}
