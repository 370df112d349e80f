import type { ModelPrice } from "@pydantic/genai-prices";
import { LRUCache } from "lru-cache";
import type { TokenRate } from "#contract/call-record.ts";
import type { ModelPrices, ProviderConfiguration } from "#contract/config-snapshot.ts";
import { providerPresets } from "#contract/presets.ts";
import { HOUR_MS } from "#core/time.ts";
import type { Database } from "../database.ts";
import { type RetiredPrices, selectRetiredPrices } from "../queries/retired-prices.ts";
import { selectPricedModels } from "../queries/rollups.ts";

/** Everything that selects a price. It is the key of a `priced_model` row. */
export interface PricedModel {
  readonly providerId: string | null;
  readonly model: string | null;
  /** From `getPriceTier`. */
  readonly priceTier?: number;
  /** Set if it differs from `model`. */
  readonly responseModel?: string;
  /**
   * Absent for ordinary tokens. `duration` and `unmetered` count no tokens: their input counter
   * holds milliseconds of audio, and their output counter holds calls.
   */
  readonly rate?: TokenRate | "duration" | "unmetered";
  /** The id of the provider's last `retired_price` row before the event. */
  readonly generation?: number;
}

/** What the configuration says of one provider's prices. */
export interface ProviderPricing extends Pick<ProviderConfiguration, "kind" | "baseUrl"> {
  readonly models: ReadonlyMap<string, ModelPrices>;
}

export type Pricing = ReadonlyMap<string, ProviderPricing>;

/** US dollars for a million units of each of a model's counters, or NaN if unknown. */
export interface CounterPrices {
  /** In the order of `TOKEN_KIND_OFFSETS`. */
  readonly prices: readonly [input: number, cached: number, cacheWrite: number, output: number];
  readonly countsTokens: boolean;
}

type PriceTable = typeof import("@pydantic/genai-prices");

export const UNITS_PER_PRICE = 1e6;

/** The bundled table's field for each kind of token. */
const PRICE_FIELDS = {
  input: "input_mtok",
  cached: "cache_read_mtok",
  cacheWrite: "cache_write_mtok",
  output: "output_mtok",
};

/** These take precedence over `PRICE_FIELDS` for a model that has them. */
const RATE_FIELDS: Readonly<Record<TokenRate, Partial<typeof PRICE_FIELDS>>> = {
  "1h": { cacheWrite: "cache_write_1h_mtok" },
  audio: {
    input: "input_audio_mtok",
    cached: "cache_audio_read_mtok",
    output: "output_audio_mtok",
  },
  image: {
    input: "input_image_mtok",
    cached: "cache_image_read_mtok",
    output: "output_image_mtok",
  },
};

/** Rows of `priced_model` never change, so each connection reads each row once. */
const dictionaries = new WeakMap<Database, { models: PricedModel[]; ids: Map<string, number> }>();
const bundledPriceCache = new LRUCache<string, ModelPrice>({ max: 10_000 });

/** Each prompt length above which some bundled price rises, in descending order. */
export const PRICE_TIERS = [512_000, 272_000, 256_000, 200_000, 199_999, 128_000, 100_000];

/** The highest of `PRICE_TIERS` that a prompt exceeds. Each tier has its own token counters. */
export function getPriceTier(promptTokens: number): number | undefined {
  return PRICE_TIERS.find((start) => promptTokens > start);
}

/** Copies the fields of a key, whose order is stored. */
export function toPricedModel(fields: PricedModel): PricedModel {
  const { providerId, model, priceTier, responseModel, rate, generation } = fields;
  return { providerId, model, priceTier, responseModel, rate, generation };
}

/** A model that runs on the user's own machine does not cost what its maker charges for it. */
function isLocalServer({ kind, baseUrl }: ProviderPricing): boolean {
  const url = baseUrl.replace("//127.0.0.1:", "//localhost:");
  return (
    kind === "ollama" || providerPresets.some((preset) => preset.local && preset.baseUrl === url)
  );
}

function findBundledPrices(
  table: PriceTable,
  model: string,
  provider?: ProviderPricing,
): ModelPrice {
  const key = `${provider?.baseUrl} ${provider?.kind} ${model}`;
  let prices = bundledPriceCache.get(key);
  if (!prices) {
    const seller = provider && table.findProvider({ providerApiUrl: provider.baseUrl });
    const isFree = !seller && provider && isLocalServer(provider);
    const findAt = (providerId?: string): ModelPrice | undefined =>
      table.calcPrice({}, model, { providerId })?.model_price;
    // An Azure resource can have any host, and a name such as `text-embedding-3-small` no maker.
    const fallback = provider?.kind === "azure" ? findAt("azure") : undefined;
    prices = isFree ? {} : (findAt(seller?.id) ?? fallback ?? {});
    bundledPriceCache.set(key, prices);
  }
  return prices;
}

/** Restores what was deleted after `generation`. `retired` is the provider's, newest first. */
function restorePricing(
  current: ProviderPricing | undefined,
  retired: readonly RetiredPrices[],
  generation: number,
): ProviderPricing | undefined {
  let provider = current;
  for (const { id, provider: deleted, models } of retired) {
    if (id <= generation) break;
    if (deleted !== null) provider = { ...deleted, models: new Map(models) };
    else provider &&= { ...provider, models: new Map([...provider.models, ...models]) };
  }
  return provider;
}

export function findPrices(
  table: PriceTable,
  provider: ProviderPricing | undefined,
  { model, responseModel, priceTier = 0, rate }: PricedModel,
): CounterPrices {
  const names = [model, responseModel].filter((name) => typeof name === "string");
  const getOwnPrice = (field: keyof ModelPrices): number | undefined =>
    names.map((name) => provider?.models.get(name)?.[field]).find(Number.isFinite) ?? undefined;
  // An Azure deployment can have any name, even that of another model.
  const bundled = (provider?.kind === "azure" ? names.toReversed() : names)
    .map((name) => findBundledPrices(table, name, provider))
    .find((prices) => Object.keys(prices).length > 0);
  const getBundledPrice = (field: string): number | undefined => {
    const price = bundled?.[field];
    if (typeof price !== "object") return price;
    return price.tiers.findLast(({ start }) => start <= priceTier)?.price ?? price.base;
  };

  if (rate === "duration" || rate === "unmetered") {
    const hourly = rate === "duration" ? getBundledPrice("audio_hours") : undefined;
    const input = ((hourly ?? Number.NaN) * UNITS_PER_PRICE) / HOUR_MS;
    return { prices: [input, 0, 0, hourly === undefined ? Number.NaN : 0], countsTokens: false };
  }
  const findBundledPrice = (kind: keyof typeof PRICE_FIELDS): number | undefined =>
    getBundledPrice((rate && RATE_FIELDS[rate][kind]) ?? "") ?? getBundledPrice(PRICE_FIELDS[kind]);
  const ownInput = getOwnPrice("inputPrice");
  const input = ownInput ?? findBundledPrice("input") ?? Number.NaN;
  // The bundled cache prices go with the bundled input price, not with a configured one.
  return {
    prices: [
      input,
      getOwnPrice("cachedInputPrice") ?? ownInput ?? findBundledPrice("cached") ?? input,
      ownInput ?? findBundledPrice("cacheWrite") ?? input,
      getOwnPrice("outputPrice") ?? findBundledPrice("output") ?? Number.NaN,
    ],
    countsTokens: true,
  };
}

export interface PriceList {
  /** The id for an event that stores none, as those of 0.1.0 do. */
  getModelId(labels: Pick<PricedModel, "providerId" | "model">): number;
  getPrices(modelId: number): CounterPrices;
}

export async function loadPriceList(db: Database, pricing: Pricing): Promise<PriceList> {
  const { models, ids } = dictionaries.getOrInsertComputed(db, () => ({
    models: [],
    ids: new Map(),
  }));
  const [newModels, retiredPrices, table] = await Promise.all([
    selectPricedModels(db, models.length - 1),
    selectRetiredPrices(db),
    // Imported here, so that the writer thread loads the table only for a key with a budget.
    import("@pydantic/genai-prices"),
  ]);
  for (const { id, key } of newModels) {
    models[id] = JSON.parse(key);
    ids.set(key, id);
  }
  const retiredByProvider = Map.groupBy(retiredPrices, (row) => row.providerId);
  // An array, because a report looks up the prices for each of its counters.
  const pricesById: CounterPrices[] = [];
  const findPricesById = (modelId: number): CounterPrices => {
    const key = models[modelId] ?? { providerId: null, model: null };
    const providerId = key.providerId ?? "";
    const retired = retiredByProvider.get(providerId) ?? [];
    const provider = restorePricing(pricing.get(providerId), retired, key.generation ?? 0);
    pricesById[modelId] = findPrices(table, provider, key);
    return pricesById[modelId];
  };
  return {
    getModelId: ({ providerId, model }) => ids.get(JSON.stringify({ providerId, model })) ?? 0,
    getPrices: (modelId) => pricesById[modelId] ?? findPricesById(modelId),
  };
}
