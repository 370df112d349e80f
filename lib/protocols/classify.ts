import type { FailureKind } from "#contract/call-record.ts";
import type { ErrorRule } from "#contract/error-rules.ts";
import { HOUR_MS, MINUTE_MS } from "#core/time.ts";
import {
  type ClassificationRule,
  type ErrorEvidence,
  matchesRule,
  statusRules,
  wordingRules,
} from "./classification-rules.ts";
import { extractWording, findLimitPeriod, findLimitUnit } from "./error-wording.ts";
import { getHeaderText, isSubscriptionRejected } from "./header-values.ts";
import { type JsonObject, parseJson } from "./json-values.ts";
import { type ProviderError, readProviderError } from "./provider-error.ts";
import { findBodyDelaysMs, readResetHeaderMs, readRetryAfterMs } from "./reset-time.ts";
import { vendorRules } from "./vendor-rules.ts";
import type { ErrorOptions, Failure, HeaderMap } from "./wire-format.ts";

const MAX_ERROR_BYTES = 256 * 1024;
/** A limit that resets within this time is waited for, even if it is a quota. */
const MAX_SHORT_DELAY_MS = MINUTE_MS;
/** A limit that resets later than this is a quota, whatever it is called. */
const MAX_RATE_LIMIT_DELAY_MS = HOUR_MS;

/** Codes are stored and displayed, so only a word or number is accepted, never a key or prompt. */
const SAFE_CODE = /^(?:[A-Za-z_.]{1,48}|\d{1,6})$/;

const RATE_LIMIT_TEXT =
  /(?<![\w.#!/-])429(?![\w/-]|\.\d)|rate[ _-]?limit|too[ _-]?many[ _-]?(?:concurrent )?requests|resource[ _]?(?:has been )?exhausted|insufficient_quota|quota[ _](?:exceeded|exhausted)|exceeded[ _](?:your )?current[ _]quota|(?:spend|usage|concurrency)[ _]limit|max concurrency|credit[ _]balance/i;

const KIND_BY_TREATMENT: Readonly<Record<ErrorRule["treatAs"], FailureKind>> = {
  rate_limit: "rate_limit",
  quota: "quota_exhausted",
  unavailable: "unavailable",
  bad_request: "caller_fault",
};

const RETRYABLE_KINDS: readonly FailureKind[] = [
  "rate_limit",
  "overload",
  "unavailable",
  "transient",
];

const recognizingRules = [...vendorRules, ...wordingRules];
const FALLBACK_RULE: ClassificationRule = { kind: "provider_fault" };

/** Classifies a non-2xx response. `body` must be decompressed. */
export function classifyError(
  status: number,
  headers: HeaderMap,
  body: Buffer,
  now: number,
  errorRules: readonly ErrorRule[] = [],
): Failure {
  const text = body.toString("utf8", 0, MAX_ERROR_BYTES);
  // Some servers frame the error of a streamed request as an event.
  const json = parseJson(text) ?? parseJson(/^data:(.*)/m.exec(text)?.[1] ?? "") ?? text;
  const error = readProviderError(typeof json === "string" ? { message: json } : json);
  const operatorRule = findOperatorRule(errorRules, [status], text);
  return classifyEvidence(collectEvidence({ ...error, status }, headers, now), operatorRule);
}

/** Classifies an error in the body of a 2xx response, which the parsers decode as Latin-1. */
export function classifyInBandError(
  body: JsonObject,
  hasContent: boolean,
  { errorRules = [], clock }: ErrorOptions,
): Failure {
  const text = serializeBody(body).replace(/[\x80-\xff]+/g, decodeUtf8);
  const error = readProviderError(parseJson(text));
  const operatorRule = findOperatorRule(errorRules, [200, error.status], text);
  const failure = classifyEvidence(
    collectEvidence(error, {}, clock?.now() ?? Number.NaN),
    operatorRule,
  );
  const isFault = failure.kind === "transient" || failure.kind === "unavailable";
  return isFault && hasContent
    ? { ...failure, kind: "provider_fault", retryAfterMs: null, isRetryable: false }
    : failure;
}

/** Whether the error text of a failed activity mentions a rate limit or an exhausted quota. */
export function isRateLimitMessage(errorText: string): boolean {
  return RATE_LIMIT_TEXT.test(errorText);
}

function serializeBody(body: JsonObject): string {
  try {
    return JSON.stringify(body);
  } catch {
    // `JSON.parse` accepts deeper nesting than `JSON.stringify` does.
    return "{}";
  }
}

function decodeUtf8(latin1: string): string {
  const decoded = Buffer.from(latin1, "latin1").toString();
  // A character from a JSON escape is already decoded.
  return decoded.includes("\ufffd") ? latin1 : decoded;
}

/** `contains` matches the body as it was sent, or with its JSON escapes decoded. */
function findOperatorRule(
  errorRules: readonly ErrorRule[],
  statuses: readonly (number | null)[],
  body: string,
): ClassificationRule | undefined {
  if (errorRules.length === 0) return undefined;
  const decoded = body.replace(/\\(?:u[\da-f]{4}|["\\/bfnrt])/gi, (sequence) =>
    String(parseJson(`"${sequence}"`) ?? sequence),
  );
  const text = `${body}\0${decoded}`.toLowerCase();
  const rule = errorRules.find(
    ({ status, contains }) =>
      (status === undefined || statuses.includes(status)) && text.includes(contains.toLowerCase()),
  );
  return rule && { kind: KIND_BY_TREATMENT[rule.treatAs], overriddenBy: "nothing" };
}

function collectEvidence(error: ProviderError, headers: HeaderMap, now: number): ErrorEvidence {
  const retryAfterMs = readRetryAfterMs(headers, now);
  return { ...error, ...extractWording(error, error.status), headers, retryAfterMs, now };
}

function classifyEvidence(evidence: ErrorEvidence, operatorRule?: ClassificationRule): Failure {
  const { codes, fields, text, headers, now, status } = evidence;
  const isMatch = (rule: ClassificationRule): boolean => matchesRule(rule, evidence);
  const recognizingRule = operatorRule ?? recognizingRules.find(isMatch);
  const rule = recognizingRule ?? statusRules.find(isMatch) ?? FALLBACK_RULE;
  const isLimit =
    rule.kind === "rate_limit" ||
    rule.kind === "quota_exhausted" ||
    (rule.kind === "overload" && status === 429);

  const bodyDelaysMs = findBodyDelaysMs(fields, text, now, rule.timeZone);
  const resetHeaderMs = isLimit ? readResetHeaderMs(headers, now) : null;
  const delaysMs = [evidence.retryAfterMs ?? [], bodyDelaysMs].flat();
  // A rejected subscription's reset is exact. Any other reset header yields to an explicit delay.
  if (resetHeaderMs !== null && (isSubscriptionRejected(headers) || delaysMs.length === 0))
    delaysMs.push(resetHeaderMs);

  let { kind } = rule;
  if (isLimit && rule.overriddenBy !== "nothing") {
    if (isQuotaExhausted(rule, evidence, delaysMs, bodyDelaysMs.length > 0))
      kind = "quota_exhausted";
    else if (kind === "quota_exhausted") kind = "rate_limit";
  }

  const isRequestSpecific = rule.isRequestSpecific ?? kind === "too_large";
  const isRetryable = RETRYABLE_KINDS.includes(kind);
  const resetMs = Math.max(0, ...delaysMs);
  const hasReset = kind === "quota_exhausted" && !isRequestSpecific && resetMs > MAX_SHORT_DELAY_MS;
  const retryDelayMs = evidence.retryAfterMs ?? (resetMs > 0 ? Math.min(...delaysMs) : null);
  return {
    kind,
    code: codes.find((code) => SAFE_CODE.test(code)) ?? null,
    retryAfterMs: isRetryable ? retryDelayMs : hasReset ? resetMs : null,
    isRetryable:
      isRetryable &&
      (operatorRule !== undefined || getHeaderText(headers, "x-should-retry") !== "false"),
    isRequestSpecific,
    limitUnit: kind === "rate_limit" ? findLimitUnit(evidence, codes) : null,
    isRecognized: recognizingRule !== undefined || kind !== rule.kind,
  };
}

/** Distinguishes an exhausted quota from a temporary limit by its reset time, then by its period. */
function isQuotaExhausted(
  rule: ClassificationRule,
  evidence: ErrorEvidence,
  delaysMs: readonly number[],
  hasBodyDelay: boolean,
): boolean {
  const period = findLimitPeriod(evidence);
  const isLong = (delayMs: number): boolean => delayMs > MAX_RATE_LIMIT_DELAY_MS;
  // An error about a per-minute limit may also mention when an unrelated quota resets.
  if (period === "short") return delaysMs.length > 0 && delaysMs.every(isLong);
  if (delaysMs.some(isLong)) return true;
  const isShort = delaysMs.length > 0 && Math.max(...delaysMs) <= MAX_SHORT_DELAY_MS;
  if (isShort && hasBodyDelay) return false;
  // Proxies add a short `Retry-After` to every 429. Only a daily limit refills that quickly.
  if (period === "long") return true;
  if (rule.kind === "quota_exhausted") return !(isShort && rule.overriddenBy === "header");
  return period === "day" && !isShort;
}
