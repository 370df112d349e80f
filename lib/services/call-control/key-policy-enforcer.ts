import type { CallRecord } from "#contract/call-record.ts";
import type { ConfigurationSource } from "#contract/config-snapshot.ts";
import { getBudgetFraction, type KeyPolicy, type KeySpend } from "#contract/keys.ts";
import { mapModel } from "#contract/pools.ts";
import { createKeyRevokedError, HeadgateError } from "#core/errors.ts";
import { toIsoTime } from "#core/time.ts";
import type { CallWork } from "#gateway/call-work.ts";
import type { KeyLimits } from "#limiter/admission/admission.ts";
import { Limiter } from "#limiter/limiter.ts";
import type { ApiKeyStore } from "#services/auth/api-key-store.ts";
import {
  type BudgetPeriod,
  getBudgetPeriod,
  getScopeError,
  hasBudget,
} from "#services/auth/key-policy.ts";
import type { KeySpendTracker } from "#services/history/key-spend-tracker.ts";

/** What a policy needs to know of a call. */
export interface PolicyCall {
  readonly keyId: string;
  readonly startedAt: number;
  /** The provider or pool in the call's URL. */
  readonly providerId: string;
  readonly model: string | null;
  readonly work: CallWork;
}

/** Rejects a call whose model or cost cannot be determined, if the policy depends on those. */
function getUncheckableError(policy: KeyPolicy, { model, work }: PolicyCall): HeadgateError | null {
  if (work.isUnmetered && hasBudget(policy)) {
    return new HeadgateError(
      policy.budgetUsd === null ? "forbidden" : "unpriced_model",
      "This key has a budget, and speech, a transcript in a format other than JSON, or an image from a model other than gpt-image has no usage to count.",
    );
  }
  const hasModelList = policy.models !== null;
  let message: string | undefined;
  if (work.kind === "opaque" && (hasModelList || hasBudget(policy))) {
    message =
      "This key has a budget or a list of models, and a write to this path could run a model that Headgate cannot check or count.";
  } else if (work.mayRunInBackground && (hasBudget(policy) || policy.concurrency !== null)) {
    message =
      "This key has a budget or a concurrency limit, so it may not set background: true. Such a response runs on after its call has ended.";
  } else if (work.isModelAmbiguous && (hasModelList || policy.budgetUsd !== null)) {
    message =
      "This key has budgetUsd or a list of models, so a request must name one model, once, with no fallback models.";
  } else if (work.kind === "inference" && model === null && hasModelList) {
    message = "This key has a list of models, and the request has no readable model.";
  }
  return message === undefined ? null : new HeadgateError("forbidden", message);
}

function getBudgetError(
  { budgetUsd, budgetTokens }: KeyPolicy,
  { spentUsd, spentTokens }: KeySpend,
  { to }: BudgetPeriod,
): HeadgateError | null {
  const isUsdSpent = spentUsd >= (budgetUsd ?? Infinity);
  if (!isUsdSpent && spentTokens < (budgetTokens ?? Infinity)) return null;
  const spend = isUsdSpent
    ? `$${spentUsd} of budgetUsd=${budgetUsd}`
    : `${spentTokens} tokens of budgetTokens=${budgetTokens}`;
  const reset =
    to === null ? "never resets, as it has no budgetPeriod" : `resets at ${toIsoTime(to)}`;
  return new HeadgateError("budget_exceeded", `This key has spent ${spend}. The budget ${reset}.`);
}

function createUnpricedError(
  providerId: string,
  model: string | null,
  { usageKind }: CallWork,
): HeadgateError {
  const durationHint =
    usageKind === "transcript"
      ? " If it is priced by duration, send response_format=verbose_json instead."
      : "";
  const message =
    model === null
      ? "This key has budgetUsd, and the request has no readable model, so it has no price."
      : `This key has budgetUsd, and the model "${model}" has no price at "${providerId}". Set the model's inputPrice and outputPrice.${durationHint}`;
  return new HeadgateError("unpriced_model", message);
}

/** Applies each key's current policy to its calls. A key without one costs a map lookup. */
export class KeyPolicyEnforcer {
  readonly getKeyPolicy: ApiKeyStore["getKeyPolicy"];
  readonly isKeyActive: ApiKeyStore["isKeyActive"];
  readonly #keys: ApiKeyStore;
  readonly #spends: KeySpendTracker;
  readonly #configuration: ConfigurationSource;
  /** Resized in place, and kept when the limit is removed, since calls may hold its slots. */
  readonly #limiters = new Map<string, Limiter>();

  constructor(keys: ApiKeyStore, spends: KeySpendTracker, configuration: ConfigurationSource) {
    this.#configuration = configuration;
    this.getKeyPolicy = keys.getKeyPolicy;
    this.isKeyActive = keys.isKeyActive;
    this.#keys = keys;
    this.#spends = spends;
    keys.revocations.subscribe((keyId) => {
      spends.delete(keyId);
      // An expired key can be extended while its last calls still hold slots.
      if (!keys.rows.has(keyId)) this.#limiters.delete(keyId);
    });
  }

  /** Non-null if `getRejectionError` must wait. Call it again afterwards, until it returns `null`. */
  loadSpend({ keyId, startedAt, work }: PolicyCall): Promise<void> | null {
    const policy = this.getKeyPolicy(keyId);
    if (policy === null || !hasBudget(policy) || work.kind !== "inference") return null;
    const period = getBudgetPeriod(policy.budgetPeriod, startedAt);
    if (this.#spends.getSpend(keyId, period) === null) return this.#spends.load(keyId, period);
    this.#spends.refresh(keyId, period);
    return null;
  }

  /**
   * `servingProviderId` is the provider that the call was admitted to, if it was. The budget is
   * that of the period in which the call arrived, because its tokens count there.
   */
  getRejectionError(call: PolicyCall, servingProviderId?: string): HeadgateError | null {
    const { keyId, providerId, model, work } = call;
    const policy = this.getKeyPolicy(keyId);
    if (policy === null) return null;
    if (!this.#keys.isKeyActive(keyId)) return createKeyRevokedError(keyId);
    const error =
      getScopeError(policy, providerId, model) ??
      work.toolModels.map((name) => getScopeError(policy, null, name)).find(Boolean) ??
      getUncheckableError(policy, call);
    if (error !== null) return error;
    const period = getBudgetPeriod(policy.budgetPeriod, call.startedAt);
    const isCharged = hasBudget(policy) && work.kind === "inference";
    const spend = isCharged ? this.#spends.getSpend(keyId, period) : null;
    // Prices are loaded with the spend, and the call is checked again after that.
    if (isCharged && spend === null) return null;
    const members = this.#configuration.current.pools.get(providerId)?.members;
    const providerIds = servingProviderId
      ? [servingProviderId]
      : (members?.map(({ provider }) => provider) ?? [providerId]);
    const errors = providerIds.map((id) => this.#getProviderError(policy, call, id));
    if (!errors.includes(null)) return errors[0] ?? null;
    return spend && getBudgetError(policy, spend, period);
  }

  /** Whether `record` used tokens, and a budget of its key is spent. */
  hasSpentBudget({ keyId, startedAt, inputTokens, outputTokens }: CallRecord): boolean {
    const policy = this.getKeyPolicy(keyId);
    if (policy === null || !hasBudget(policy) || inputTokens + outputTokens === 0) return false;
    const spend = this.#spends.getSpend(keyId, getBudgetPeriod(policy.budgetPeriod, startedAt));
    return spend !== null && getBudgetFraction(policy, spend) >= 1;
  }

  /** `undefined` for a key that has no policy. */
  getKeyLimits(call: PolicyCall): KeyLimits | undefined {
    const { keyId } = call;
    const policy = this.getKeyPolicy(keyId);
    if (policy === null) return undefined;
    if (policy.concurrency !== null) {
      this.#limiters.getOrInsertComputed(keyId, () => new Limiter(policy.concurrency));
    }
    return {
      slots: this.#limiters.get(keyId) ?? null,
      allowsProvider: (providerId) => this.#getProviderError(policy, call, providerId) === null,
    };
  }

  /** Call once the key's waiting calls have the new policy, because a higher limit admits them. */
  applyChange(keyId: string): void {
    const policy = this.getKeyPolicy(keyId);
    if (policy === null || !hasBudget(policy)) this.#spends.delete(keyId);
    this.#limiters.get(keyId)?.setMax(policy?.concurrency ?? null);
  }

  /** Why `servingId` may not serve the call. A pool in `providers` allows its members through it. */
  #getProviderError(policy: KeyPolicy, call: PolicyCall, servingId: string): HeadgateError | null {
    const pool = this.#configuration.current.pools.get(call.providerId);
    const member = pool?.members.find(({ provider }) => provider === servingId);
    const scopeError = member ? null : getScopeError(policy, servingId, null);
    if (scopeError || policy.budgetUsd === null || call.work.kind !== "inference")
      return scopeError;
    const { work } = call;
    const unpricedModel = [mapModel(member, call.model), ...work.toolModels].find(
      (model) => !this.#spends.hasPrice(servingId, model, work.usageKind),
    );
    return unpricedModel === undefined ? null : createUnpricedError(servingId, unpricedModel, work);
  }
}
