import type { Activity } from "#contract/activities.ts";
import type { Call, CallFilter, CallQuery } from "#contract/calls.ts";
import type { Configuration, ConfigurationSource, ModelPrices } from "#contract/config-snapshot.ts";
import type { Page } from "#contract/fields.ts";
import type { KeySpend } from "#contract/keys.ts";
import type { LiveCall } from "#contract/live.ts";
import type {
  Names,
  ProviderStats,
  ProviderStatsQuery,
  Stats,
  StatsQuery,
  Waste,
  WasteQuery,
} from "#contract/stats.ts";
import type { Clock } from "#core/clock.ts";
import { HeadgateError } from "#core/errors.ts";
import type { KeySpendQuery } from "#db/rollups/key-spend.ts";
import type { Pricing, ProviderPricing } from "#db/rollups/prices.ts";
import type { ReportOptions } from "#db/rollups/query-context.ts";
import type { Storage } from "#db/storage.ts";

interface ReportDependencies {
  readonly storage: Storage;
  readonly configuration: ConfigurationSource;
  readonly clock: Clock;
  waitForAggregation(): Promise<void>;
}

function listOwnPrices(models: ProviderPricing["models"]): [string, ModelPrices][] {
  return [...models].flatMap(([name, { inputPrice, cachedInputPrice, outputPrice }]) =>
    (inputPrice ?? cachedInputPrice ?? outputPrice) === null
      ? []
      : [[name, { inputPrice, cachedInputPrice, outputPrice }]],
  );
}

/** Each report copies this to a storage thread, so it has nothing but what selects a price. */
export function getPricing({ providers }: Configuration): Pricing {
  return new Map(
    providers
      .values()
      .map(({ id, kind, baseUrl, models }) => [
        id,
        { kind, baseUrl, models: new Map(listOwnPrices(models)) },
      ]),
  );
}

/** Each report includes every call whose response has ended. */
export class HistoryReports {
  readonly #dependencies: ReportDependencies;

  constructor(dependencies: ReportDependencies) {
    this.#dependencies = dependencies;
  }

  async getStats(query: StatsQuery): Promise<Stats> {
    return this.#dependencies.storage.read.selectStats(query, await this.#prepareReport());
  }

  async getProviderStats(query: ProviderStatsQuery): Promise<ProviderStats> {
    return this.#dependencies.storage.read.selectProviderStats(query, await this.#prepareReport());
  }

  async getNames(): Promise<Names> {
    await this.#dependencies.waitForAggregation();
    return this.#dependencies.storage.read.selectNames();
  }

  async getWaste(query: WasteQuery): Promise<Waste> {
    return this.#dependencies.storage.read.selectWaste(query, await this.#prepareReport());
  }

  async getKeySpends(queries: readonly KeySpendQuery[]): Promise<KeySpend[]> {
    return this.#dependencies.storage.read.selectKeySpends(queries, await this.#prepareReport());
  }

  async listCalls(query: CallQuery): Promise<Page<Call>> {
    // A later page is older than the first, which has waited.
    if (query.cursor === undefined) await this.#dependencies.waitForAggregation();
    return this.#dependencies.storage.read.selectCallPage(query, this.#getPricing());
  }

  /** Yields the parts of a CSV file, newest call first. */
  async *exportCalls(filter: CallFilter): AsyncGenerator<string> {
    const { storage, waitForAggregation } = this.#dependencies;
    await waitForAggregation();
    let cursor: string | undefined;
    do {
      const page = await storage.read.selectCallCsvPage({ ...filter, cursor }, this.#getPricing());
      yield page.text;
      cursor = page.nextCursor ?? undefined;
    } while (cursor !== undefined);
  }

  async getCall(id: string): Promise<Call> {
    await this.#dependencies.waitForAggregation();
    const [call] = (await this.listCalls({ cursor: String(Number(id) + 1), limit: 1 })).items;
    if (call?.id !== id) throw new HeadgateError("not_found", `There is no call "${id}"`);
    return call;
  }

  /** An `ActivityTree` as JSON. It lists no calls if `liveCalls` is null. */
  async getActivityTreeJson(id: string, liveCalls: LiveCall[] | null): Promise<string> {
    const { read } = this.#dependencies.storage;
    const json = await read.selectActivityTreeJson(id, liveCalls, await this.#prepareReport());
    if (json === undefined) throw new HeadgateError("not_found", `There is no activity ${id}`);
    return json;
  }

  async addTreeTotals(activities: readonly Activity[]): Promise<Activity[]> {
    const { pricing } = await this.#prepareReport();
    const ids = activities.map(({ id }) => id);
    const totals = await this.#dependencies.storage.read.selectTreeTotals(ids, pricing);
    return activities.map((activity) => ({ ...activity, total: totals.get(activity.id) }));
  }

  async #prepareReport(): Promise<ReportOptions> {
    const { clock, waitForAggregation } = this.#dependencies;
    await waitForAggregation();
    return { now: clock.now(), pricing: this.#getPricing() };
  }

  #getPricing(): Pricing {
    return getPricing(this.#dependencies.configuration.current);
  }
}
