export const statusByErrorCode = {
  invalid: 400,
  unauthorized: 401,
  budget_exceeded: 402,
  forbidden: 403,
  path_not_allowed: 403,
  unpriced_model: 403,
  not_found: 404,
  unknown_provider: 404,
  method_not_allowed: 405,
  request_timeout: 408,
  conflict: 409,
  busy: 409,
  duplicate: 409,
  subject_blocked: 409,
  activity_ended: 410,
  call_cancelled: 410,
  body_too_large: 413,
  websocket_unsupported: 426,
  too_many_attempts: 429,
  internal: 500,
  provider_redirect: 502,
  provider_unreachable: 502,
  leader_lost: 502,
  leader_unavailable: 503,
  queue_full: 503,
  queue_timeout: 503,
  shutting_down: 503,
  storage_unavailable: 503,
  provider_timeout: 504,
} as const;

export type ErrorCode = keyof typeof statusByErrorCode;

export interface ErrorDetails {
  /** An error message for each invalid field of the request. */
  fields?: Record<string, string>;
  retryAfterMs?: number;
}

/** A failure whose message is written for the caller. Any other error is only logged. */
export class HeadgateError extends Error {
  override readonly name = "HeadgateError";
  readonly status: number;
  readonly code: ErrorCode;
  readonly details: ErrorDetails;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message);
    this.code = code;
    this.details = details;
    this.status = statusByErrorCode[code];
  }
}

/** Compares `name`, because each bundle has its own copy of the class. */
export function isHeadgateError(error: unknown): error is HeadgateError {
  return error instanceof Error && error.name === "HeadgateError";
}

/** The time for the process to write its last records and exit, and for the next one to start. */
const RESTART_MS = 10_000;
/** SDKs ignore a `Retry-After` of 60 s or more, or stop retrying. */
const MAX_RETRY_AFTER_MS = 59_000;

/** `Retry-After` covers `remainingDrainMs` and a restart, as SDKs retry only twice. */
export function createShuttingDownError(remainingDrainMs = 0): HeadgateError {
  const message = "Headgate is shutting down. Retry after the Retry-After interval.";
  const retryAfterMs = Math.min(remainingDrainMs + RESTART_MS, MAX_RETRY_AFTER_MS);
  return new HeadgateError("shutting_down", message, { retryAfterMs });
}

export function createKeyRevokedError(keyId: string): HeadgateError {
  return new HeadgateError("unauthorized", `Headgate key ${keyId} was revoked or has expired.`);
}

export function createLeaderUnavailableError(): HeadgateError {
  const message = "This replica has no connection to a leader. Retry, or use another replica.";
  return new HeadgateError("leader_unavailable", message, { retryAfterMs: 1000 });
}
