import type { CallRecord } from "#contract/call-record.ts";
import type { Principal } from "#contract/principal.ts";
import type { InitialPermitRequest } from "#gateway/call-control.ts";
import type { CallTarget } from "#limiter/admission/admission.ts";
import type { CallScheduler } from "#limiter/admission/call-scheduler.ts";
import type { BackgroundResponse, BackgroundResponseStore } from "./background-responses.ts";
import type { AttributionFields } from "./call-attribution.ts";
import type { AffinityScope, MemberDirectory } from "./member-directory.ts";

export interface CallRouteContext {
  readonly callScheduler: CallScheduler;
  readonly backgroundResponses: BackgroundResponseStore;
  readonly memberDirectory: MemberDirectory;
}

/** What ties one call to a provider: an account's ids, a background response or a prompt cache. */
export class CallRoute {
  /** The provider or pool in the URL. */
  readonly addressId: string;
  readonly poolId: string | null;
  /** The provider that issued an id in the request, if that is known. */
  accountProviderId: string | undefined;
  readonly #context: CallRouteContext;
  readonly #principal: Principal;
  /** Set if the call creates or retrieves one; `null` if it retrieves an unknown response. */
  #backgroundResponse: BackgroundResponse | null | undefined;
  /** Set for an inference call to a pool. */
  #affinity: AffinityScope | null = null;

  constructor(
    context: CallRouteContext,
    principal: Principal,
    providerId: string,
    poolId: string | null,
  ) {
    this.#context = context;
    this.#principal = principal;
    this.addressId = poolId ?? providerId;
    this.poolId = poolId;
  }

  /** A background response stays at its provider, even if that has left the route. */
  get backgroundProviderId(): string | undefined {
    return this.#backgroundResponse ? this.accountProviderId : undefined;
  }

  /** Set if the call retrieves a known background response. */
  get creator(): AttributionFields | undefined {
    return this.#backgroundResponse?.row;
  }

  /** Whether the provider is still working on the call's background response. */
  get isResponsePending(): boolean {
    return this.#backgroundResponse?.row.isCounted === false;
  }

  /** Throws if the request retrieves a background response that is not its key's. */
  async loadAccount({ retrieval, accountKeys }: InitialPermitRequest): Promise<void> {
    const { backgroundResponses, callScheduler, memberDirectory } = this.#context;
    if (retrieval !== undefined) {
      [this.#backgroundResponse, this.accountProviderId] = await backgroundResponses.authorize(
        this.addressId,
        retrieval,
        this.#principal,
      );
    }
    if (accountKeys?.length && callScheduler.hasAlternatives(this.addressId)) {
      this.accountProviderId ??= await memberDirectory.findIssuer(accountKeys);
    }
  }

  /** Returns the member that holds the prompt cache, and enables `setCacheHolder`. */
  findCacheHolder(request: InitialPermitRequest, activityId: string | null): string | undefined {
    const { model, work, loop, activityId: explicitActivityId } = request;
    const { poolId } = this;
    if (poolId === null || work.kind !== "inference") return undefined;
    this.#affinity = { poolId, keyId: this.#principal.keyId, model, explicitActivityId, loop };
    return this.#context.memberDirectory.findCacheHolder(this.#affinity, activityId);
  }

  setCacheHolder(
    providerId: string,
    activityId: string | null,
    toolCallIds: readonly string[],
  ): void {
    if (this.#affinity === null) return;
    this.#context.memberDirectory.setCacheHolder(
      this.#affinity,
      activityId,
      toolCallIds,
      providerId,
    );
  }

  addBackgroundResponse(
    id: string,
    { providerId, model }: CallTarget,
    creator: AttributionFields,
    createdAt: number,
  ): void {
    if (this.#backgroundResponse?.row.id === id) return;
    const { keyId, activityId = null } = this.#principal;
    this.#backgroundResponse = this.#context.backgroundResponses.add({
      id,
      providerId: this.addressId,
      servingProviderId: providerId,
      model,
      keyId,
      keyActivityId: activityId,
      ...creator,
      createdAt,
    });
  }

  /** Removes the tokens of a background response that an earlier call has counted. */
  countOnce(record: CallRecord): CallRecord {
    if (this.#backgroundResponse === undefined) return record;
    return this.#context.backgroundResponses.countOnce(this.#backgroundResponse, record);
  }
}
