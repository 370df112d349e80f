import type { AttemptFailure } from "#contract/admission.ts";
import type { AttemptResult } from "#contract/call-record.ts";

const FAILURE_KIND_BY_RESULT: Partial<Record<AttemptResult, AttemptFailure["kind"]>> = {
  rate_limit: "rate_limit",
  overload: "overload",
  unavailable: "unavailable",
  unreachable: "unavailable",
  transient: "transient",
  quota_exhausted: "quota",
  auth_error: "auth",
};

interface FailedAttempt extends Omit<AttemptFailure, "kind"> {
  readonly result: AttemptResult;
  readonly isDropped?: boolean;
}

/** The limiter's input for a failed attempt; `null` if it says nothing about the provider. */
export function toAttemptFailure(attempt: FailedAttempt): AttemptFailure | null {
  if (attempt.isRequestSpecific) return { ...attempt, kind: "quota" };
  const kind = attempt.isDropped ? "unavailable" : FAILURE_KIND_BY_RESULT[attempt.result];
  return kind === undefined ? null : { ...attempt, kind };
}
