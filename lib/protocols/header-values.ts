import { DAY_MS, HOUR_MS, MINUTE_MS } from "#core/time.ts";
import type { HeaderMap } from "./wire-format.ts";

const UNIT_MS_BY_INITIAL: Readonly<Record<string, number>> = {
  s: 1000,
  m: MINUTE_MS,
  h: HOUR_MS,
  d: DAY_MS,
  w: 7 * DAY_MS,
};

const LEADING_DURATION =
  /(\d+(?:\.\d+)?) ?(ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|weeks?)(?![a-z])(?:,? (?:and )?)?/gy;

/** Empty when the header is missing. */
export function getHeaderText(headers: HeaderMap, name: string): string {
  const value = headers[name];
  return (Array.isArray(value) ? value[0] : value)?.trim() ?? "";
}

/** Whether Anthropic reports that a subscription's usage limit rejected the call. */
export function isSubscriptionRejected(headers: HeaderMap): boolean {
  return getHeaderText(headers, "anthropic-ratelimit-unified-status") === "rejected";
}

/** Plain decimals only: `Number` also accepts an empty string, signs, hex and exponents. */
export function parseDecimal(text: string): number | null {
  return /^\d+(?:\.\d+)?$/.test(text) ? Number(text) : null;
}

/** Parses `480ms`, `1m5.2s` or `2 hours and 20 seconds` at the start of `text`. */
export function parseDurationMs(text: string): number | null {
  let totalMs: number | null = null;
  for (const [, amount, unit = ""] of text.toLowerCase().matchAll(LEADING_DURATION)) {
    const unitMs =
      unit === "ms" || unit.startsWith("milli") ? 1 : UNIT_MS_BY_INITIAL[unit.charAt(0)];
    totalMs = (totalMs ?? 0) + Number(amount) * (unitMs ?? 0);
  }
  return totalMs;
}
