import type { Clock } from "#core/clock.ts";
import { classifyError } from "#protocols/classify.ts";
import { isUsageOptionError } from "#protocols/usage-option.ts";
import type { HeaderMap, ResponseParser } from "#protocols/wire-format.ts";
import {
  type AttemptOutcome,
  classifyFailure,
  classifyResponse,
  createFinalOutcome,
} from "./attempt-outcome.ts";
import type { ResponseWriter } from "./response-writer.ts";
import { createSharedError } from "./shared-error.ts";
import type { UpstreamRequest } from "./upstream-request.ts";

/** After a slower 504, the model behind the proxy may still be generating, and billing. */
const MAX_RETRYABLE_504_MS = 10_000;

/** The fields of an `UpstreamAttempt` whose response has ended. */
interface EndedAttempt {
  readonly request: UpstreamRequest;
  readonly startedAt: number;
  readonly responseHeaders: HeaderMap;
  readonly writer: ResponseWriter | null;
  readonly parser: ResponseParser | null;
}

/** For an attempt that no network error, timeout or cancellation interrupted. */
export function classifyAttempt(attempt: EndedAttempt, clock: Clock): AttemptOutcome {
  const { parser, writer, request } = attempt;
  if (writer === null || (parser === null && writer.status < 400)) {
    return createFinalOutcome("provider_fault", "redirect");
  }
  const outcome =
    parser === null ? classifyErrorResponse(attempt, writer, clock) : classifyResponse(parser);
  if (outcome.result === "auth_error" && request.inbound.caller.credential !== null) {
    return { ...outcome, result: "caller_fault", isRetryable: false };
  }
  const providerError = createSharedError(request, writer, outcome);
  return providerError === null ? outcome : { ...outcome, providerError };
}

function classifyErrorResponse(
  { request, responseHeaders, startedAt }: EndedAttempt,
  { status, buffer }: ResponseWriter,
  clock: Clock,
): AttemptOutcome {
  const { errorRules } = request.target.provider;
  const outcome = classifyFailure(
    classifyError(status, responseHeaders, buffer.bytes, clock.now(), errorRules),
  );
  const mayBeBilled =
    status === 504 &&
    !outcome.isRecognized &&
    clock.monotonicNow() - startedAt > MAX_RETRYABLE_504_MS;
  return mayBeBilled ? { ...outcome, isRetryable: false } : outcome;
}

/** Whether the provider rejected the `stream_options.include_usage` that the gateway added. */
export function isUsageOptionRejected({ request, writer }: EndedAttempt): boolean {
  if (writer === null || !request.hasAddedUsageOption) return false;
  return isUsageOptionError(writer.status, writer.buffer.bytes);
}
