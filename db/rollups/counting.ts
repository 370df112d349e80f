import { getCallIdTime } from "#contract/call-id.ts";
import { isFailure, type ProviderAttempts, splitByProvider } from "#contract/call-record.ts";
import type { WasteCause } from "#contract/waste-cause.ts";
import { MINUTE_MS } from "#core/time.ts";
import { getCharges } from "./charges.ts";
import {
  COUNTERS_PER_MODEL,
  type Counters,
  FIRST_TOKEN_COUNTER,
  getWaitCounter,
  MEASURES,
  TOKEN_KIND_COUNT,
} from "./counter-set.ts";
import type { CallEvent, EventLabels, StoredCharges, TerminationEvent, Tokens } from "./events.ts";
import { floorToMultiple } from "./resolutions.ts";

/** The sink for events with one set of labels and one waste cause. */
export interface Accumulator {
  readonly wasteCause: WasteCause | null;
  /** For an event that stores none. */
  readonly pricedModelId: number;
  getCounters(time: number): Counters;
}

/** -1 subtracts what 1 added. */
export type Sign = 1 | -1;

/** What one provider counts of a call. */
export interface CallPart extends ProviderAttempts {
  /** The call's labels, with this provider. */
  readonly labels: Omit<EventLabels, "wasteCause">;
  /** From the call's arrival. The parts follow the wait and each other without gaps. */
  readonly offsetMs: number;
}

export function listCallParts(call: CallEvent): CallPart[] {
  let offsetMs = Math.round(call.waitedMs);
  return splitByProvider(call, call.attemptsByProvider).map((part) => {
    const { providerId, durationMs } = part;
    const labels =
      providerId === call.providerId
        ? call
        : { ...call, providerId, model: part.model ?? call.model };
    offsetMs += durationMs;
    return { ...part, labels, offsetMs: offsetMs - durationMs };
  });
}

/** Attempts count where they were made, and the call itself at the provider of its last one. */
export function countCallPart(
  accumulator: Accumulator,
  call: CallEvent,
  part: CallPart,
  sign: Sign,
): void {
  const startedAt = getCallIdTime(Number(call.id));
  const counters = accumulator.getCounters(startedAt);
  const isRateLimited = call.outcome === "rate_limited";
  counters.add(MEASURES.providerRateLimits, sign * part.rateLimits);
  counters.add(MEASURES.providerFaults, sign * part.faults);
  if (!isRateLimited) counters.add(MEASURES.absorbedRateLimits, sign * part.rateLimits);

  // `busyMs` is split over every minute in which the call ran.
  const endedAt = startedAt + part.offsetMs + part.durationMs;
  for (let from = startedAt + part.offsetMs; from < endedAt;) {
    const to = Math.min(endedAt, floorToMultiple(from, MINUTE_MS) + MINUTE_MS);
    accumulator.getCounters(from).add(MEASURES.busyMs, sign * (to - from));
    from = to;
  }

  if (part.providerId !== call.providerId) return;
  counters.add(MEASURES.calls, sign);
  counters.add(getWaitCounter(call.waitedMs), sign);
  if (isRateLimited) counters.add(MEASURES.rateLimitedCalls, sign);
  if (isFailure(call.outcome)) counters.add(MEASURES.failedCalls, sign);
  if (call.cancelledWhileQueued) counters.add(MEASURES.cancelledWhileQueuedCalls, sign);
  if (call.usageEstimated) counters.add(MEASURES.estimatedCalls, sign);
  countTokens(accumulator, counters, call, sign);
}

export function countTermination(
  accumulator: Accumulator,
  termination: TerminationEvent,
  sign: Sign,
): void {
  const counters = accumulator.getCounters(termination.endedAt);
  counters.add(MEASURES.endedActivities, sign);
  if (termination.status === "completed") counters.add(MEASURES.completedActivities, sign);
  if (termination.wasteCause !== null && termination.status !== "cancelled") {
    counters.add(MEASURES.failedActivities, sign);
    if (termination.wasteCause === "rate_limit") counters.add(MEASURES.rateLimitedActivities, sign);
  }
  if (termination.wasteCause !== null) {
    counters.add(
      MEASURES.importedWastedTokens,
      sign * (termination.inputTokens + termination.outputTokens),
    );
  }
  countTokens(accumulator, counters, termination, sign);
}

function countTokens(
  accumulator: Accumulator,
  counters: Counters,
  tokens: Tokens & StoredCharges,
  sign: Sign,
): void {
  const { inputTokens: input, outputTokens: output } = tokens;
  counters.add(MEASURES.inputTokens, sign * input);
  counters.add(MEASURES.cachedInputTokens, sign * Math.min(tokens.cachedInputTokens, input));
  counters.add(MEASURES.outputTokens, sign * output);

  let firstCounter = FIRST_TOKEN_COUNTER;
  if (accumulator.wasteCause !== null) {
    firstCounter += TOKEN_KIND_COUNT;
    counters.add(MEASURES.wastedInputTokens, sign * input);
    counters.add(MEASURES.wastedOutputTokens, sign * output);
  }
  if (accumulator.wasteCause === "rate_limit") {
    counters.add(MEASURES.rateLimitWastedInputTokens, sign * input);
  }
  for (const [modelId, amounts] of getCharges(tokens, accumulator.pricedModelId)) {
    for (const [kind, amount] of amounts.entries()) {
      counters.add(firstCounter + modelId * COUNTERS_PER_MODEL + kind, sign * amount);
    }
  }
}

/** Control characters cannot occur in a name, and this is far cheaper than JSON. */
export function toLabelKey(
  labels: Omit<EventLabels, "wasteCause">,
  wasteCause: WasteCause | null,
): string {
  const { providerId, model, project, agentType, subject, keyId } = labels;
  return `${keyId ?? ""}\0${providerId ?? ""}\0${project ?? ""}\0${agentType ?? ""}\0${subject ?? ""}\0${wasteCause}\0${model ?? ""}`;
}
