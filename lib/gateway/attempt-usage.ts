import { type Billing, type CallRecord, NO_USAGE, type Usage } from "#contract/call-record.ts";
import { MAX_NAME_LENGTH } from "#contract/fields.ts";
import { decodeLatin1AsUtf8 } from "#core/latin1.ts";
import type { ResponseDetails } from "#protocols/wire-format.ts";
import type { UpstreamAttempt } from "./attempt.ts";
import type { AttemptOutcome } from "./attempt-outcome.ts";

export type AttemptUsage = Usage & Required<Pick<CallRecord, "usageEstimated" | "billing">>;

export const ZERO_USAGE: AttemptUsage = { ...NO_USAGE, usageEstimated: false, billing: {} };

/** Bounds a call's record. Further iterations are counted at the price of the call's model. */
const MAX_PARTS = 100;

/** The parsers decode a body as Latin-1. */
function decodeModelName(name: string): string {
  return decodeLatin1AsUtf8(name).slice(0, MAX_NAME_LENGTH);
}

function getBilling(details: ResponseDetails, requestedModel: string | null): Billing {
  const { model, iterations, ratedParts, audioMs } = details;
  const parts = [...ratedParts, ...iterations]
    .slice(0, MAX_PARTS)
    .map((part) => (part.model ? { ...part, model: decodeModelName(part.model) } : part));
  return {
    ...(model !== "" && model !== requestedModel && { responseModel: decodeModelName(model) }),
    ...(parts.length > 0 && { parts }),
    ...(audioMs !== null && { audioMs }),
  };
}

/** What the provider bills for an attempt that was sent to it. */
export function countUsage(
  { parser, request }: UpstreamAttempt,
  { result }: AttemptOutcome,
  requestedModel: string | null,
): AttemptUsage {
  const { metadata, target } = request;
  // Without a response, tokens were used only if the provider was still processing the request.
  const isInterrupted = result === "timeout" || result === "cancelled";
  const isBilled = isInterrupted || (parser !== null && (parser.hasContent || result === "broken"));
  // The call that gets a background response's terminal status counts all of its tokens.
  const isBackground = metadata.isBackground || target.endpoint.responseId !== undefined;
  if (!isBilled || (isBackground && parser?.details.isPending)) return ZERO_USAGE;

  const usage = parser?.usage ?? null;
  const isFinal = usage !== null && parser?.isUsageFinal === true;
  const billing = parser === null ? {} : getBilling(parser.details, requestedModel);
  const metering = parser?.details.metering ?? target.endpoint.wireFormat.metering;
  if (metering === "none")
    return isFinal ? { ...usage, usageEstimated: false, billing } : ZERO_USAGE;
  if (metering === "media") {
    const isUnmetered = usage === null && billing.audioMs === undefined;
    return { ...ZERO_USAGE, ...usage, billing: { ...billing, isUnmetered } };
  }
  // A zero is a placeholder if the request has a prompt, or the response has text.
  const { inputTokens, cachedInputTokens, cacheWriteTokens, outputTokens } = usage ?? NO_USAGE;
  const estimatedOutputTokens =
    isFinal && outputTokens > 0 ? 0 : (parser?.estimatedOutputTokens ?? 0);
  return {
    inputTokens: inputTokens || metadata.estimatedInputTokens,
    cachedInputTokens,
    cacheWriteTokens,
    outputTokens: Math.max(outputTokens, estimatedOutputTokens),
    usageEstimated: !isFinal || inputTokens === 0 || estimatedOutputTokens > 0,
    billing,
  };
}
