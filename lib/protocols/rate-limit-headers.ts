import type { RateLimitHeaders, RateLimitStatus } from "#contract/admission.ts";
import {
  getHeaderText,
  isSubscriptionRejected,
  parseDecimal,
  parseDurationMs,
} from "./header-values.ts";
import type { HeaderMap } from "./wire-format.ts";

type HeaderNames = Readonly<Record<"limit" | "remaining" | "reset", string>>;

function expandHeaderNames(pattern: string): HeaderNames {
  return {
    limit: pattern.replace("*", "limit"),
    remaining: pattern.replace("*", "remaining"),
    reset: pattern.replace("*", "reset"),
  };
}

/** OpenRouter's. Its reset ends a window, where the others' is the time of a full refill. */
const windowHeaders = expandHeaderNames("x-ratelimit-*");

const requestHeaders = [
  "x-ratelimit-*-requests",
  "anthropic-ratelimit-requests-*",
  "x-ratelimit-*-req-minute",
]
  .map(expandHeaderNames)
  .concat(windowHeaders);

/** Anthropic's plain `tokens` can be its output limit, which a prompt is not counted against. */
const tokenHeaders = [
  "x-ratelimit-*-tokens",
  "anthropic-ratelimit-input-tokens-*",
  "anthropic-ratelimit-tokens-*",
  "x-ratelimit-*-tokens-minute",
].map(expandHeaderNames);

const projectTokenHeaders = [expandHeaderNames("x-ratelimit-*-project-tokens")];

const outputTokenHeaders = [expandHeaderNames("anthropic-ratelimit-output-tokens-*")];

const allHeaderNames = [
  ...requestHeaders,
  ...tokenHeaders,
  ...projectTokenHeaders,
  ...outputTokenHeaders,
];

/** A bucket has room for one call long before a distant full refill. */
const MAX_REFILL_WAIT_MS = 10_000;

/** For a rate-limit error: the time until each exhausted limit resets, or 0 if none is reported. */
export function readResetMs(headers: HeaderMap, now: number): number {
  const getResetMs = (name: string): number => parseResetMs(getHeaderText(headers, name), now) ?? 0;
  if (isSubscriptionRejected(headers)) {
    return getResetMs("anthropic-ratelimit-unified-reset");
  }
  const resets = allHeaderNames
    .filter((names) => !parseDecimal(getHeaderText(headers, names.remaining)))
    .filter((names) => names === windowHeaders || getResetMs(names.reset) <= MAX_REFILL_WAIT_MS)
    .map((names) => getResetMs(names.reset));
  return Math.max(0, ...resets);
}

/**
 * The limits in a response's rate-limit headers, or `null` if it has none. They describe the moment
 * when the request arrived, so `sentAt` is the wall time at which it was sent.
 */
export function parseRateLimitHeaders(headers: HeaderMap, sentAt: number): RateLimitHeaders | null {
  const requests = readFirst(requestHeaders, headers, sentAt);
  const shared = readFirst(tokenHeaders, headers, sentAt);
  const project = readFirst(projectTokenHeaders, headers, sentAt);
  const tokens = project && project.remaining < (shared?.remaining ?? Infinity) ? project : shared;
  const outputTokens = readFirst(outputTokenHeaders, headers, sentAt);
  return requests || tokens || outputTokens ? { requests, tokens, outputTokens } : null;
}

function readFirst(
  choices: HeaderNames[],
  headers: HeaderMap,
  now: number,
): RateLimitStatus | null {
  const names = choices.find((choice) => headers[choice.remaining] !== undefined);
  if (names === undefined) return null;
  // Azure sends -1 for a figure that it does not know.
  const remaining = parseDecimal(getHeaderText(headers, names.remaining));
  if (remaining === null) return null;
  return {
    limit: parseDecimal(getHeaderText(headers, names.limit)),
    remaining,
    resetMs: parseResetMs(getHeaderText(headers, names.reset), now),
  };
}

/** A duration, an RFC 3339 time, seconds from now, or an epoch time in seconds or milliseconds. */
function parseResetMs(text: string, now: number): number | null {
  const number = parseDecimal(text);
  if (number !== null && number < 1e9) return number * 1000;
  if (number !== null) return Math.max(0, (number < 1e12 ? number * 1000 : number) - now);
  if (!/^\d{4}-/.test(text)) return parseDurationMs(text);
  const time = Date.parse(text);
  return Number.isNaN(time) ? null : Math.max(0, time - now);
}
