/**
 * The gateway's interface to scheduling, activities and the call log. Every message in either
 * direction is plain data that survives JSON, so an implementation may be in another process.
 */
import type { Priority, RateLimitHeaders } from "#contract/admission.ts";
import type { CallRecord, Usage } from "#contract/call-record.ts";
import type { Principal } from "#contract/principal.ts";
import type { Emitter } from "#core/emitter.ts";
import type { HeadgateError } from "#core/errors.ts";
import type { AttemptOutcome } from "./attempt-outcome.ts";
import type { CallWork } from "./call-work.ts";
import type { LoopRequest, LoopResponse } from "./loop-evidence.ts";
import type { SharedProviderError } from "./shared-error.ts";

export type CallError = Pick<HeadgateError, "code" | "message" | "details">;

export interface ActivityLabels {
  readonly project: string | null;
  readonly agentType: string | null;
  readonly subject: string | null;
}

export interface SlotRequest {
  /** `null` selects the activity's priority. */
  readonly priority: Priority | null;
  readonly estimatedInputTokens: number;
  readonly hasCacheBreakpoint?: boolean;
  readonly maxOutputTokens: number | null;
  readonly maxWaitMs: number;
  /** The queue timeout that the client's headers set, which also runs while a provider is paused. */
  readonly clientTimeoutMs: number | null;
}

/** A call that polls, streams or cancels a response by its id. */
export interface RetrievalRequest {
  readonly responseId: string;
  /** Whether the path is allowed only to the key that created the response. */
  readonly isOwnerRequired: boolean;
  readonly usesStoredKey: boolean;
}

export interface InitialPermitRequest {
  readonly type: "initial";
  readonly callId: string;
  readonly model: string | null;
  readonly work: CallWork;
  /** A digest of the client's own provider credential; `null` when the stored key is used. */
  readonly credential: string | null;
  /** `null` if any account can serve the call. Otherwise the account ids that it may name. */
  readonly accountKeys: readonly string[] | null;
  readonly activityId: string | null;
  /** `null` unless the call runs a model and `detectActivities` is set. */
  readonly loop: LoopRequest | null;
  /** `null` for a call that no limit applies to, such as a model list. */
  readonly slot: SlotRequest | null;
  readonly retrieval?: RetrievalRequest;
}

/** A retry keeps its slot only if `toAttemptFailure` returns `null` for `outcome`. */
export type PermitRequest =
  | InitialPermitRequest
  | { readonly type: "retry"; readonly callId: string; readonly outcome: AttemptOutcome };

export interface PermitResponse {
  /** The provider for the next attempt, or `null` if there is no next attempt. */
  readonly providerId: string | null;
  /** Set if a pool maps the requested model to another name at that provider. */
  readonly model?: string;
  /** Why the call is rejected. `null` if it was withdrawn, or if its last response is final. */
  readonly error: CallError | null;
  /** Sent instead of `error` if a cooldown outlasts the call's wait budget. */
  readonly cooldown?: { readonly error: SharedProviderError; readonly remainingMs: number };
  /** Total queue time over all attempts. */
  readonly waitedMs: number;
  /** Tells a leader that restores the attempt whether its rate windows already include it. */
  readonly grantId?: readonly [number, number];
}

export interface CallStartReport {
  readonly type: "started";
  readonly callId: string;
  readonly principal: Principal;
  /** The provider in the URL, or the first member of the pool in it. */
  readonly providerId: string;
  readonly poolId: string | null;
  readonly startedAt: number;
  /** From the request's headers. Each applies unless the call's activity has that label. */
  readonly labels: ActivityLabels;
}

export type CallReport =
  | CallStartReport
  | { readonly type: "rate_limits"; readonly callId: string; readonly headers: RateLimitHeaders }
  /** The response has started to reach the client, so no retry follows. It can be sent twice. */
  | { readonly type: "accepted"; readonly callId: string; readonly usage: Usage | null }
  /** The provider has named the response to a request with `background: true`. */
  | { readonly type: "background"; readonly callId: string; readonly responseId: string }
  /** Sent before the client receives these account ids, if the provider shares an address. */
  | { readonly type: "account_ids"; readonly callId: string; readonly keys: readonly string[] }
  /** The call was cancelled with no attempt running. Resolves its pending `acquire`. */
  | { readonly type: "withdrawn"; readonly callId: string }
  /** A request failed authentication or routing, so it has no id and no record. */
  | { readonly type: "rejected"; readonly error: CallError };

export interface CallRelease {
  /** The implementation sets its activity, its labels and what it waited on. */
  readonly record: CallRecord;
  /** Of the last attempt, unless a `retry` request has reported it. */
  readonly outcome: AttemptOutcome | null;
  /** `null` unless the initial request had `loop` and an attempt was made. */
  readonly loop: LoopResponse | null;
}

export interface CallCancellation {
  readonly callId: string;
  readonly error: CallError;
  /** `refused` does not interrupt an attempt that has been sent to the provider. */
  readonly outcome: "cancelled" | "refused";
}

/** What a replica knows of one unreleased call. A leader that does not know the call restores it from this. */
export interface CallSnapshot {
  readonly start: CallStartReport;
  /** `null` until the request body has been read. */
  readonly request: InitialPermitRequest | null;
  /** `waiting` has a pending `acquire`, `running` holds `permit`, and `idle` is neither. */
  readonly state: "idle" | "waiting" | "running";
  /** The last permit that was granted. */
  readonly permit: PermitResponse | null;
  /** The number of permits that were granted. */
  readonly attemptCount: number;
  /** Whether the call has reported `accepted`. */
  readonly isAccepted: boolean;
  /** The time since `start`. */
  readonly ageMs: number;
  /** The `ageMs` at which the last attempt's `Retry-After` ends. A leader may not have saved it. */
  readonly retryAgeMs?: number;
  /** Total queue time over all attempts, including that of a pending `acquire`. */
  readonly waitedMs: number;
}

/** A call reports `started`, acquires once before each attempt, and is released exactly once. */
export interface CallControl {
  /** Resolves when the call is admitted or rejected. Checks its key and activity at that time. */
  acquire(request: PermitRequest): Promise<PermitResponse>;
  report(report: CallReport): void;
  /** Frees the slot. Resolves once the record is committed, or buffered if the write fails. */
  release(release: CallRelease): Promise<unknown>;
  readonly cancellations: Pick<Emitter<CallCancellation>, "subscribe">;
}
