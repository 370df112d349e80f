import type { RateLimitHeaders } from "#contract/admission.ts";
import type { Clock } from "#core/clock.ts";
import { parseRateLimitHeaders } from "#protocols/rate-limit-headers.ts";
import { openai } from "#tools/simulator/formats/openai.ts";
import { ProviderModel } from "#tools/simulator/provider-model.ts";
import type { RateSetting } from "#tools/simulator/rate.ts";

/** One way, as on loopback. Latency varies, so calls reach the provider out of order. */
const MAX_LATENCY_MS = 2;

export interface ProviderShape {
  /** Calls served at once, by the time since the start. */
  readonly cap?: (elapsedMs: number) => number;
  /** Whether each model has that cap to itself. */
  readonly capIsPerModel?: boolean;
  readonly requests?: RateSetting;
  readonly tokens?: RateSetting;
  /** Whether a rejection has `Retry-After`, in whole seconds. */
  readonly hasRetryAfter: boolean;
  readonly headers?: boolean;
  /** The longest time to open a connection, which a call needs when none is free. */
  readonly connectMs?: number;
}

export interface Work {
  readonly model: string;
  readonly durationMs: number;
  readonly tokens: number;
}

type ProviderResponse =
  | { readonly isRejected: true; readonly retryAfterMs: number | null }
  | { readonly isRejected: false; readonly rateLimits: RateLimitHeaders | null };

/** A provider on a fake clock. It does not stream, which gives a gateway the least information. */
export class ClockProvider {
  attemptCount = 0;
  rejectedCount = 0;
  readonly served: (Work & { readonly atMs: number })[] = [];
  readonly #model = new ProviderModel(0);
  readonly #shape: ProviderShape;
  readonly #clock: Clock;
  readonly #random: () => number;
  #idleConnectionCount = 0;

  constructor(shape: ProviderShape, clock: Clock, random: () => number) {
    this.#shape = shape;
    this.#clock = clock;
    this.#random = random;
    this.#model.configure({
      concurrency: shape.cap ?? null,
      isConcurrencyPerModel: shape.capIsPerModel ?? false,
      requestRate: shape.requests,
      tokenRate: shape.tokens,
      rateLimitHeaders: shape.headers ?? false,
    });
  }

  send(work: Work, onResponse: (response: ProviderResponse) => void): void {
    this.attemptCount++;
    const connectMs =
      this.#idleConnectionCount > 0 ? 0 : (this.#shape.connectMs ?? 0) * this.#random();
    this.#idleConnectionCount = Math.max(0, this.#idleConnectionCount - 1);
    const respond = (response: ProviderResponse): void =>
      this.#transmit(0, () => {
        this.#idleConnectionCount++;
        onResponse(response);
      });
    this.#transmit(connectMs, () => this.#serve(work, respond));
  }

  #transmit(afterMs: number, arrive: () => void): void {
    this.#clock.setTimer(afterMs + MAX_LATENCY_MS * (0.2 + 0.8 * this.#random()), arrive);
  }

  #serve(work: Work, respond: (response: ProviderResponse) => void): void {
    const now = this.#clock.now();
    const usage = { input: work.tokens, cached: 0, output: 0, reasoning: 0 };
    const call = { model: work.model, usage, maxTokens: 0 };
    const failure = this.#model.admit(call, now);
    if (failure) {
      this.rejectedCount++;
      const retryAfterMs = Math.ceil((failure.retryAfterMs ?? 0) / 1000) * 1000;
      respond({ isRejected: true, retryAfterMs: this.#shape.hasRetryAfter ? retryAfterMs : null });
      return;
    }
    this.served.push({ ...work, atMs: now });
    const rateLimits = parseRateLimitHeaders(this.#model.getRateLimitHeaders(openai, now), now);
    this.#clock.setTimer(work.durationMs, () => {
      this.#model.release(call);
      respond({ isRejected: false, rateLimits });
    });
  }
}
