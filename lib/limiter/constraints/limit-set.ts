import type { CallLimits } from "#contract/admission.ts";
import { Limiter } from "../limiter.ts";
import { RateLimiter, type RateLimiterState } from "./rate-limiter.ts";

export type LimitSetState = readonly RateLimiterState[];

/** The constraints for the limits that an operator sets on a provider or a model. */
export class LimitSet {
  readonly requests = new RateLimiter("requests");
  readonly tokens = new RateLimiter("tokens");
  readonly outputTokens = new RateLimiter("outputTokens");
  readonly slots: Limiter;
  readonly #rates = [this.requests, this.tokens, this.outputTokens];

  constructor(slots = new Limiter()) {
    this.slots = slots;
  }

  get needsExport(): boolean {
    return this.requests.needsExport || this.tokens.needsExport || this.outputTokens.needsExport;
  }

  configure(limits: CallLimits | undefined): void {
    this.slots.setMax(limits?.concurrency ?? null);
    this.requests.setMax(limits?.rpm ?? null);
    this.tokens.setMax(limits?.tpm ?? null);
    this.outputTokens.setMax(limits?.outputTpm ?? null);
  }

  exportState(now: number): LimitSetState {
    return this.#rates.map((rate) => rate.exportState(now));
  }

  restoreState(state: LimitSetState, offsetMs: number, unsavedAt: number): void {
    for (const [index, rate] of state.entries())
      this.#rates[index]?.restoreState(rate, offsetMs, unsavedAt);
  }
}
