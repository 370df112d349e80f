import * as table from "@pydantic/genai-prices";
import { LRUCache } from "lru-cache";
import type { CallRecord, UsageKind } from "#contract/call-record.ts";
import { type CallPart, Cost, splitCall } from "./charges.ts";
import { TOKEN_KIND_OFFSETS } from "./counter-set.ts";
import { type CounterPrices, findPrices, type PricedModel, type Pricing } from "./prices.ts";

/** Elsewhere, only `verbose_json` has the duration of a transcript. */
const REPORTS_DURATION_URL = /^https:\/\/(?:\w+\.)?api\.(?:openai\.com|mistral\.ai)(?:\/|$)/;

const MAX_CACHED_PRICES = 1000;

/** Prices calls as the reports do, without the database. Import it lazily: it loads the price table. */
export class CallPricer {
  readonly #source: { readonly current: { readonly providers: Pricing } };
  readonly #cache = new LRUCache<string, CounterPrices>({ max: MAX_CACHED_PRICES });
  /** The snapshot that `#cache` was filled from. */
  #cachedPricing: Pricing | null = null;

  constructor(source: { readonly current: { readonly providers: Pricing } }) {
    this.#source = source;
  }

  /** Whether the provider's response will have a usage that the model has a price for. */
  hasPrice(providerId: string, model: string | null, usageKind: UsageKind): boolean {
    const [durationPrice] = this.#findPrices({ providerId, model, rate: "duration" }).prices;
    if (Number.isFinite(durationPrice)) {
      const baseUrl = this.#source.current.providers.get(providerId)?.baseUrl ?? "";
      const reportsDuration = usageKind === "transcript" && REPORTS_DURATION_URL.test(baseUrl);
      return usageKind === "timed_transcript" || reportsDuration;
    }
    const { prices } = this.#findPrices({ providerId, model });
    const isKnown = (kind: number): boolean => Number.isFinite(prices[kind]);
    return (
      isKnown(TOKEN_KIND_OFFSETS.input) &&
      (usageKind === "input" || isKnown(TOKEN_KIND_OFFSETS.output))
    );
  }

  /** `null` if the call used something and none of it has a price. */
  getCostUsd(call: CallRecord): number | null {
    const parts = splitCall(call, { providerId: call.providerId, model: call.model });
    return this.priceParts(parts).toDollars();
  }

  priceParts(parts: readonly CallPart[]): Cost {
    const prices = parts.map(([key]) => this.#findPrices(key));
    const cost = new Cost({
      getModelId: () => 0,
      getPrices: (index) => prices[index] as CounterPrices,
    });
    return cost.addCharges(parts.map(([, amounts], index) => [index, amounts]));
  }

  #findPrices(key: PricedModel): CounterPrices {
    const { providers } = this.#source.current;
    if (providers !== this.#cachedPricing) this.#cache.clear();
    this.#cachedPricing = providers;
    const cacheKey = JSON.stringify(key);
    let prices = this.#cache.get(cacheKey);
    if (prices === undefined) {
      prices = findPrices(table, providers.get(key.providerId ?? ""), key);
      this.#cache.set(cacheKey, prices);
    }
    return prices;
  }
}
