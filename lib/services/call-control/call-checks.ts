import type { Logger } from "pino";
import { createKeyRevokedError, HeadgateError } from "#core/errors.ts";
import type { CallError } from "#gateway/call-control.ts";
import { toCallError } from "#gateway/response-writer.ts";
import type { KeyLimits } from "#limiter/admission/admission.ts";
import type { CallAttribution } from "./call-attribution.ts";
import type { KeyPolicyEnforcer, PolicyCall } from "./key-policy-enforcer.ts";

export interface CallChecksContext {
  readonly keyPolicies: KeyPolicyEnforcer;
  readonly log: Logger;
}

/** Whether a call's key and activity allow it an attempt. Both can change while it is queued. */
export class CallChecks {
  /** Set when the call's key is revoked. No permit is granted afterwards. */
  revocationError: CallError | null = null;
  /** `null` until the request body has been read. */
  policyCall: PolicyCall | null = null;
  readonly #context: CallChecksContext;
  readonly #attribution: CallAttribution;
  #joinError: HeadgateError | null = null;

  constructor(context: CallChecksContext, keyId: string, attribution: CallAttribution) {
    this.#context = context;
    this.#attribution = attribution;
    // A follower's copy of the keys can be stale.
    if (!context.keyPolicies.isKeyActive(keyId))
      this.revocationError = toCallError(createKeyRevokedError(keyId), context.log);
  }

  /** For a restored call, which continues without its activity if the database cannot be read. */
  recordJoinError(error: unknown): void {
    if (error instanceof HeadgateError && error.code !== "storage_unavailable")
      this.#joinError = error;
  }

  /** Non-null if the checks must wait. Call it again afterwards, until it returns `null`. */
  loadSpend(): Promise<void> | null {
    return this.policyCall && this.#context.keyPolicies.loadSpend(this.policyCall);
  }

  getKeyLimits(): KeyLimits | undefined {
    return this.policyCall ? this.#context.keyPolicies.getKeyLimits(this.policyCall) : undefined;
  }

  getPolicyError(servingProviderId?: string): CallError | null {
    const { keyPolicies, log } = this.#context;
    const error =
      this.policyCall && keyPolicies.getRejectionError(this.policyCall, servingProviderId);
    return error && toCallError(error, log);
  }

  getRejectionError(servingProviderId?: string): CallError | null {
    const keyError = this.revocationError ?? this.getPolicyError(servingProviderId);
    if (keyError) return keyError;
    const error = this.#joinError ?? this.#attribution.link?.getRejectionError();
    return error ? toCallError(error, this.#context.log) : null;
  }
}
