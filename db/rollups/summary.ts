import type { Totals } from "#contract/stats.ts";
import { Cost } from "./charges.ts";
import {
  COUNTERS_PER_MODEL,
  type Counters,
  FIRST_TOKEN_COUNTER,
  FIRST_WAIT_COUNTER,
  getCounterWaitMs,
  MEASURES,
  TOKEN_KIND_COUNT,
} from "./counter-set.ts";
import type { PriceList } from "./prices.ts";

type MeasureName = keyof typeof MEASURES;

const MEASURE_NAMES = Object.keys(MEASURES) as MeasureName[];

/** Sums counters into the totals of a response, and prices token counters as they are added. */
export class Summary implements Counters {
  readonly #counts = new Float64Array(FIRST_TOKEN_COUNTER);
  readonly #cost: Cost;
  readonly #wastedCost: Cost;

  constructor(prices: PriceList) {
    this.#cost = new Cost(prices);
    this.#wastedCost = new Cost(prices);
  }

  add(counter: number, amount: number): void {
    if (counter < FIRST_TOKEN_COUNTER) {
      this.#counts[counter] = this.#getCount(counter) + amount;
      return;
    }
    const offset = counter - FIRST_TOKEN_COUNTER;
    const modelId = (offset / COUNTERS_PER_MODEL) | 0;
    const kind = offset % TOKEN_KIND_COUNT;
    this.#cost.add(modelId, kind, amount);
    if (offset % COUNTERS_PER_MODEL >= TOKEN_KIND_COUNT)
      this.#wastedCost.add(modelId, kind, amount);
  }

  include(other: Summary): void {
    for (let counter = 0; counter < FIRST_TOKEN_COUNTER; counter++) {
      this.add(counter, other.#getCount(counter));
    }
    this.#cost.include(other.#cost);
    this.#wastedCost.include(other.#wastedCost);
  }

  toTotals(elapsedMs: number): Totals {
    // A copy of `MEASURES` has its shape. `Object.fromEntries` would take several times as long.
    const counts: Record<MeasureName, number> = { ...MEASURES };
    for (const name of MEASURE_NAMES) counts[name] = this.#getCount(MEASURES[name]);
    return Object.assign(counts, {
      costUsd: this.#cost.toDollars(),
      wastedCostUsd: this.#wastedCost.toDollars(),
      unpricedTokens: this.#cost.unpricedTokens,
      unpricedWastedTokens: this.#wastedCost.unpricedTokens,
      unpricedCalls: this.#cost.unpricedCalls,
      waitP50Ms: this.#getWaitQuantile(0.5),
      waitP95Ms: this.#getWaitQuantile(0.95),
      meanConcurrency: elapsedMs > 0 ? counts.busyMs / elapsedMs : 0,
    });
  }

  #getCount(counter: number): number {
    return this.#counts[counter] ?? 0;
  }

  #getWaitQuantile(quantile: number): number | null {
    let remainingCount = Math.ceil(this.#getCount(MEASURES.calls) * quantile);
    if (remainingCount === 0) return null;
    let counter = FIRST_WAIT_COUNTER;
    for (; counter < FIRST_TOKEN_COUNTER - 1; counter++) {
      remainingCount -= this.#getCount(counter);
      if (remainingCount <= 0) break;
    }
    return getCounterWaitMs(counter);
  }
}
