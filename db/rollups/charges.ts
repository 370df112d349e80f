import type { Billing, UsagePart } from "#contract/call-record.ts";
import type { Database } from "../database.ts";
import { type RetiredPrices, selectRetiredPrices } from "../queries/retired-prices.ts";
import { ensureId } from "../queries/rollups.ts";
import { TOKEN_KIND_COUNT, TOKEN_KIND_OFFSETS } from "./counter-set.ts";
import type { Labels, StoredCharges, Tokens } from "./events.ts";
import {
  getPriceTier,
  type PricedModel,
  type PriceList,
  toPricedModel,
  UNITS_PER_PRICE,
} from "./prices.ts";

/** In the order of `TOKEN_KIND_OFFSETS`. No token is in more than one of them. */
type Amounts = [input: number, cachedInput: number, cacheWrite: number, output: number];

/** The part of an event that one row of `priced_model` prices. */
export type Charge = [pricedModelId: number, amounts: Amounts];

/** By provider, newest first. */
type Retirements = ReadonlyMap<string | null, readonly RetiredPrices[]>;
type ModelLabels = Pick<Labels, "providerId" | "model">;

function toAmounts(tokens: Tokens): Amounts {
  const { inputTokens, outputTokens } = tokens;
  const cached = Math.min(tokens.cachedInputTokens, inputTokens);
  const cacheWrite = Math.min(tokens.cacheWriteTokens ?? 0, inputTokens - cached);
  return [inputTokens - cached - cacheWrite, cached, cacheWrite, outputTokens];
}

/** `defaultModelId` is for an event that stores no `pricedModelId`. */
export function getCharges(event: Tokens & StoredCharges, defaultModelId: number): Charge[] {
  if (event.charges) return JSON.parse(event.charges);
  return [[event.pricedModelId ?? defaultModelId, toAmounts(event)]];
}

/** Subtracts `part` from `remainder`, as far as that holds it, and returns what was subtracted. */
function takeAmounts(remainder: Amounts, part: UsagePart): Amounts {
  return toAmounts(part).map((amount, kind) => {
    const available = remainder[kind] ?? 0;
    remainder[kind] = Math.max(0, available - amount);
    return Math.min(available, amount);
  }) as Amounts;
}

type BilledCall = Tokens & { readonly billing?: Billing };

export type CallPart = [PricedModel, Amounts];

/** Splits a call among the keys that price it. The first is that of its ordinary tokens. */
export function splitCall(call: BilledCall, callKey: PricedModel): CallPart[] {
  const { responseModel, parts = [], audioMs, isUnmetered } = call.billing ?? {};
  const key = { ...callKey, responseModel };
  const mainPromptTokens = parts.reduce(
    (tokenCount, part) => tokenCount - (part.promptTokens === undefined ? 0 : part.inputTokens),
    call.inputTokens,
  );
  const remainder = toAmounts(call);
  const priceTier = getPriceTier(mainPromptTokens);
  const shares: CallPart[] = [[{ ...key, priceTier }, remainder]];
  for (const part of parts) {
    const partKey = {
      ...key,
      ...(part.model !== undefined && { model: part.model, responseModel: undefined }),
      priceTier: getPriceTier(part.promptTokens ?? mainPromptTokens),
      rate: part.rate,
    };
    shares.push([partKey, takeAmounts(remainder, part)]);
  }
  if (audioMs !== undefined || isUnmetered) {
    const rate = isUnmetered ? "unmetered" : "duration";
    shares.push([{ ...key, rate }, [audioMs ?? 0, 0, 0, 1]]);
  }
  return shares;
}

/** Assigns new events to rows of `priced_model`, within one transaction. */
export class ChargeResolver {
  readonly #db: Database;
  readonly #retirements: Retirements;
  readonly #modelIds = new Map<string, Promise<number>>();

  static async load(db: Database): Promise<ChargeResolver> {
    const rows = await selectRetiredPrices(db);
    return new ChargeResolver(
      db,
      Map.groupBy(rows, (row) => row.providerId),
    );
  }

  constructor(db: Database, retirements: Retirements) {
    this.#db = db;
    this.#retirements = retirements;
  }

  /** An imported activity's tokens are those of many prompts, so they have no tier. */
  resolveTermination(event: ModelLabels & { readonly endedAt: number }): Promise<number> {
    return this.#ensureModelId(this.#getKey(event, event.endedAt));
  }

  async resolveCall(
    call: ModelLabels & BilledCall & { readonly startedAt: number },
  ): Promise<Required<StoredCharges>> {
    const charges: Charge[] = [];
    for (const [key, amounts] of splitCall(call, this.#getKey(call, call.startedAt))) {
      charges.push([await this.#ensureModelId(key), amounts]);
    }
    const pricedModelId = charges[0]?.[0] ?? null;
    return { pricedModelId, charges: charges.length > 1 ? JSON.stringify(charges) : null };
  }

  #getKey({ providerId, model }: ModelLabels, time: number): PricedModel {
    const generation = this.#retirements.get(providerId)?.find((row) => row.retiredAt < time)?.id;
    return { providerId, model: model || null, generation };
  }

  #ensureModelId(fields: PricedModel): Promise<number> {
    const key = toPricedModel(fields);
    const text = Object.values(key).join("\0");
    return this.#modelIds.getOrInsertComputed(text, () => ensureId(this.#db, "priced_model", key));
  }
}

/** A sum of charges at today's prices. */
export class Cost {
  unpricedTokens = 0;
  /** Calls that used no tokens, such as speech, and whose cost is unknown. */
  unpricedCalls = 0;
  #microdollars = 0;
  #hasPrice = false;
  readonly #priceList: PriceList;

  constructor(priceList: PriceList) {
    this.#priceList = priceList;
  }

  /** Unknown, not zero, when something was used and nothing has a price. */
  toDollars(): number | null {
    if (!this.#hasPrice && this.unpricedTokens + this.unpricedCalls > 0) return null;
    // Rounding to 12 decimals removes the error of binary fractions, and no digit of a price.
    return Math.round(this.#microdollars * UNITS_PER_PRICE) / UNITS_PER_PRICE ** 2;
  }

  add(pricedModelId: number, tokenKind: number, amount: number): void {
    if (amount === 0) return;
    const { prices, countsTokens } = this.#priceList.getPrices(pricedModelId);
    const price = prices[tokenKind] ?? Number.NaN;
    if (!Number.isNaN(price)) {
      this.#microdollars += price * amount;
      this.#hasPrice = true;
    } else if (countsTokens) this.unpricedTokens += amount;
    else if (tokenKind === TOKEN_KIND_OFFSETS.output) this.unpricedCalls += amount;
  }

  addCall(call: ModelLabels & Tokens & StoredCharges): this {
    const modelId = call.pricedModelId ?? this.#priceList.getModelId(call);
    return this.addCharges(getCharges(call, modelId));
  }

  addCharges(charges: readonly Charge[]): this {
    for (const [pricedModelId, amounts] of charges) {
      for (let kind = 0; kind < TOKEN_KIND_COUNT; kind++) {
        this.add(pricedModelId, kind, amounts[kind] ?? 0);
      }
    }
    return this;
  }

  include(other: Cost): void {
    this.#microdollars += other.#microdollars;
    this.#hasPrice ||= other.#hasPrice;
    this.unpricedTokens += other.unpricedTokens;
    this.unpricedCalls += other.unpricedCalls;
  }
}
