import type {
  AttemptFailure,
  Priority,
  ProviderLimits,
  RateLimitHeaders,
  TpmAccounting,
} from "#contract/admission.ts";
import type { Usage } from "#contract/call-record.ts";
import type { CallBlocker } from "#contract/live-view.ts";
import type { ActivityConstraint } from "../constraints/activity-constraint.ts";
import type { Limiter } from "../limiter.ts";
import type { GrantId } from "./grant-counter.ts";

/** A provider's limits, with the values that are derived from the rest of its configuration. */
export interface ScheduledProvider extends ProviderLimits {
  /** `tpmAccounting`, or its default for this provider. */
  readonly tokenAccounting: TpmAccounting;
  /** Of the base URL and the stored key. When it changes, what was learned is discarded. */
  readonly upstreamDigest: string;
}

/** The job a call belongs to. `spentTokens` is read when it is needed, as it keeps growing. */
export interface CallJob {
  readonly id: string;
  /** A `monotonicNow` reading. */
  readonly startedAt: number;
  /** Orders jobs with the same `startedAt`. */
  readonly sequenceNumber?: number;
  readonly spentTokens: number;
  /** One for the job and for each ancestor that was queued when the call arrived. */
  readonly constraints?: readonly ActivityConstraint[];
}

/** What the policy of a call's key adds to its admission. */
export interface KeyLimits {
  /** For the key's `concurrency`. */
  readonly slots: Limiter | null;
  /** Whether the call may go to a provider other than the one it names, as `model` there. */
  allowsProvider(providerId: string, model: string | null): boolean;
}

/** What decides the providers that may serve a call. */
export interface RoutingOptions {
  /** The provider or pool that the call addressed. */
  readonly providerId: string;
  readonly model: string | null;
  /** A digest of the caller's own provider credential; `null` when the stored key is used. */
  readonly credential: string | null;
  /** Absent for a key without a policy. `AdmissionRequest.setKeyLimits` replaces it. */
  keyLimits?: KeyLimits;
  /** If false, the call goes only to `accountProviderId`, or else to its route's first member. */
  readonly mayOverflow: boolean;
  /** The provider that issued an id which the request names. */
  readonly accountProviderId?: string;
}

export interface AdmissionOptions extends RoutingOptions {
  /** The member of the pool that holds the call's prompt cache. */
  readonly affinityProviderId?: string;
  readonly keyId: string;
  readonly priority: Priority;
  readonly job: CallJob | null;
  /** From the size of the prompt, cached or not. 0 for a call that runs no model. */
  readonly estimatedInputTokens: number;
  /** Whether the request asks the provider to cache its prompt. */
  readonly hasCacheBreakpoint?: boolean;
  /** The request's `max_tokens`. */
  readonly maxOutputTokens: number | null;
  /** Summed over every wait of the call. 0 never waits. */
  readonly maxWaitMs: number;
  /** The longest wait that the caller itself named. It runs even while the provider is paused. */
  readonly clientTimeoutMs: number;
}

/** A provider, and its name for the requested model. */
export interface CallTarget {
  readonly providerId: string;
  readonly model: string | null;
}

/** What a call had reached under another scheduler, or before it was abandoned. */
export interface AdmissionProgress {
  /** When it was first queued, as a `monotonicNow` reading. */
  readonly arrivedAt: number;
  readonly waitedMs: number;
  /** Set if an attempt is running. Without `grantId`, it is charged to the rate windows. */
  readonly running: (CallTarget & { readonly grantId?: GrantId }) | null;
  /** For a waiter: the target of its failed attempt, and when that target's `Retry-After` ends. */
  readonly backoff?: CallTarget & { readonly until: number };
}

export interface Rejection {
  readonly code: "queue_full" | "queue_timeout" | "shutting_down";
  /** For the caller: names the limit that blocked the call. */
  readonly message: string;
  readonly retryAfterMs: number;
  readonly blockers: readonly CallBlocker[];
  /** Set if a cooldown outlasts the wait budget: the `providerError` of the failure that began it. */
  readonly providerError?: unknown;
}

/** Never called from inside `createAdmissionRequest`; may be called from inside any other method. */
export interface AdmissionListener {
  /** Make an attempt at this provider, with the name in `AdmissionRequest.target`. */
  onAdmit(providerId: string): void;
  /** The request has ended and holds no permit. */
  onReject(rejection: Rejection): void;
}

/** One call's admission state over all its attempts. */
export interface AdmissionRequest {
  /** Includes time while the provider is `paused`, which does not count against `maxWaitMs`. */
  readonly waitedMs: number;
  /** Where the call runs, or else where it is or was last counted as queued. */
  readonly target: CallTarget;
  /** Of the running attempt. */
  readonly grantId: GrantId | undefined;
  /** Whether the export of the target's state must not be delayed, or a crash could exceed a rate. */
  readonly needsExport: boolean;
  /** Empty unless the call is waiting. */
  getBlockers(): CallBlocker[];
  /** Requests the first attempt. */
  start(): void;
  /**
   * Replaces `start`; call it while grants are suspended. A running call takes its slots even above
   * their limits, with no `onAdmit`. A waiter is queued even above `maxQueue`.
   */
  restore(progress: AdmissionProgress): void;
  /** Applies a changed policy. A waiter keeps its position, and a running call takes a slot. */
  setKeyLimits(keyLimits: KeyLimits | undefined): void;
  /** The rate-limit headers of any response. For an error, call it before `scheduleRetry`. */
  reportRateLimitHeaders(headers: RateLimitHeaders): void;
  /**
   * A successful response has begun. `inputUsage` is the prompt's usage, if the response has
   * already reported it; its `outputTokens` is ignored. It may be called more than once.
   */
  accept(inputUsage?: Usage): void;
  /**
   * Releases the slot after a failed attempt. With `mayRetry`, the call keeps its position and one
   * of the listener's methods follows, never from inside this call. False means that the request
   * has ended: `mayRetry` is false, no provider is left to try, or the wait budget is too short.
   */
  scheduleRetry(failure: AttemptFailure, mayRetry: boolean): boolean;
  /**
   * The attempt failed before any output in a way that is not retried, such as a timeout. It counts
   * toward skipping the provider where a call has an alternative. Call it before `end`.
   */
  reportFault(): void;
  /** Leaves the queue or releases the slot, and settles the reservation. A repeat does nothing. */
  end(usage: Usage | null): void;
  /** As `end`, for an attempt whose result is unknown. Its reservation stays in the rate windows. */
  abandon(): void;
}
