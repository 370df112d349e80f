import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { type ErrorRule, errorRulesSchema } from "#contract/error-rules.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "#core/time.ts";
import { classifyError } from "./classify.ts";
import { resolveEndpoint } from "./endpoints.ts";

// A Tuesday. All bodies are synthetic, in the shapes that providers use.
const now = Date.UTC(2026, 9, 6, 12);
const shortRetry = { "retry-after": "2" };
const billingSentence =
  "You exceeded your current quota, please check your plan and billing details.";

/** A string is the error's message; an object is the `error` member, unless it is a whole `body`. */
function classify(status: number, error: unknown, headers = {}, rules: ErrorRule[] = []) {
  const { body = { error: typeof error === "string" ? { message: error } : error } } = error as {
    body?: unknown;
  };
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return classifyError(status, headers, Buffer.from(text), now, rules);
}

function parseSuccessResponse(contentType: string, text: string, errorRules: ErrorRule[] = []) {
  const { wireFormat } = resolveEndpoint("openai", "POST", "/v1/chat/completions");
  const clock = { now: () => now };
  const parser = wireFormat.createParser({ contentType, dropUsageChunk: false, errorRules, clock });
  parser.push(Buffer.from(text));
  parser.end();
  return parser;
}

const buildMiniMaxBody = (code: number, message = "") => ({
  choices: null,
  base_resp: { status_code: code, status_msg: message },
});

const casesByKind: Record<string, [number, unknown, object?][]> = {
  rate_limit: [
    [400, { body: { Message: "Rate exceeded" } }],
    [400, { body: { __type: "ThrottlingException" } }],
    [400, { body: 'data: {"error":{"message":"Too many concurrent requests"}}\n\n' }],
    [403, "You have 5 requests running"],
    [409, "Another request is already in progress"],
    [420, ""],
    [429, "Rate limit exceeded at 2026-10-06 20:00:00"],
    [429, "Rate limit exceeded. No credits were charged."],
    [429, "Rate limit exceeded. Top up for a higher tier."],
    [429, "Demand is high today, so slow down"],
    [429, "Daily limit reached", { "x-ratelimit-reset": "2" }],
    [403, "You can only have 2 requests in progress at a time"],
    [403, "Maximum number of active requests reached"],
    [400, "Requests are too frequent"],
    [
      403,
      {
        type: "permission_error",
        message: "You've hit your concurrent request limit. Wait for one to finish.",
      },
    ],
    [403, "Too many simultaneous connections for this API key"],
    [403, "Concurrency limit exceeded"],
    [403, "This plan allows at most 3 parallel requests"],
    [403, "Access is paused; try again in 5 seconds"],
    [403, "Forbidden", shortRetry],
    [403, "Quota exceeded: 60 requests per minute"],
    [400, "Rate limit exceeded: please slow down"],
    [400, { body: { code: "Throttling.RateQuota", message: "Requests throttling triggered." } }],
    [409, "Too many concurrent requests"],
    [500, "litellm.RateLimitError: upstream rejected the request"],
    [503, { code: "slow_down" }],
    [
      429,
      {
        code: "insufficient_quota",
        message: "Allocated quota exceeded, please increase your quota limit.",
      },
    ],
    [
      429,
      {
        code: "insufficient_quota",
        message: `${billingSentence} See https://example.com/error-code#token-limit`,
      },
    ],
    [429, { code: "insufficient_quota", message: "Quota of 100000 tokens per minute is used up" }],
    [429, { code: "insufficient_quota", message: "Out of quota. Try again in 3 seconds." }],
    [429, { code: "insufficient_quota", message: "Quota exceeded" }, shortRetry],
    [429, { code: "token_quota_exceeded", message: "Tokens per minute limit exceeded" }],
    [
      429,
      "Rate limit reached for model `m` on tokens per day (TPD): Limit 100000. Please try again in 2s.",
    ],
    [
      429,
      "Rate limit reached on requests per day (RPD)",
      {
        ...shortRetry,
        "x-ratelimit-remaining-requests": "0",
        "x-ratelimit-reset-requests": "23h59m",
      },
    ],
    [429, { type: "usage_limit_reached", resets_in_seconds: 4 }],
    [429, "Your weekly limit is reached and resets in 30 seconds"],
    [429, { code: 429, status: "RESOURCE_EXHAUSTED", message: billingSentence }],
    [429, "Resource has been exhausted (e.g. check quota)."],
    [
      429,
      "Rate limit reached. Add a payment method on the billing page to increase your monthly quota.",
    ],
    [429, "Too many requests. Upgrade to a monthly plan for 10000 requests per day."],
    [
      429,
      "Limit of 20 requests per minute reached; your monthly quota resets in 12 days. Retry in 3s.",
    ],
    [429, "Quota exceeded for quota metric 'Requests' and limit 'Requests per minute per user'"],
    [
      429,
      `Rate limit exceeded for the request "write my weekly report about insufficient balance"`,
    ],
    [429, "Concurrent session limit reached"],
    [429, "Too many requests", { "retry-after": "600" }],
    [
      429,
      "Rate limit reached",
      {
        "anthropic-ratelimit-unified-status": "allowed",
        "anthropic-ratelimit-unified-7d-reset": String(now / 1000 + 200_000),
      },
    ],
    [429, { body: buildMiniMaxBody(1002) }],
    [500, { type: "api_error", message: "limit (1002)" }],
  ],
  quota_exhausted: [
    [
      429,
      { body: { errors: [{ message: "You have used up your daily allocation", code: 4006 }] } },
    ],
    [429, { body: { type: "about:blank", title: "Monthly usage limit reached" } }],
    [429, { body: { error: "denied", error_description: "Your weekly limit has been reached" } }],
    [429, { body: { error_code: 17, error_msg: "Daily request limit reached" } }],
    [429, { body: { Response: { Error: { Message: "Insufficient balance" } } } }],
    [429, { body: { detail: [{ msg: "Insufficient credits" }] } }],
    [429, { body: '"Monthly quota exceeded"' }],
    [429, { body: 'event: error\ndata: {"error":{"message":"Weekly limit used up"}}\n\n' }],
    [429, "You have no remaining quota."],
    [429, "Payment required."],
    [429, "Your trial has ended."],
    [412, "Account acme is suspended."],
    [403, "The free tier of the model has been exhausted."],
    [403, "用户额度不足"],
    [429, "Please add funds to continue"],
    [429, "Your account is suspended"],
    [429, "Plan quota reached"],
    [429, "Extra usage required for 1M context"],
    [429, "Limit exceeded (next period: 2026-10-08T00:00:00Z)"],
    [429, "Limit exceeded; access unlocks in 6 hours"],
    [400, "Exceeded the limit of 100 requests per day"],
    [429, "You have reached your weekly usage limit, upgrade for higher limits", shortRetry],
    [429, { body: { error: "you have reached your session usage limit, please wait or upgrade" } }],
    [429, "Weekly token allowance used"],
    [429, "You've hit the 7-day limit for this plan"],
    [429, "month allocated quota exceeded"],
    [429, { code: "token_quota_exceeded", message: "Tokens per day limit exceeded" }],
    [429, "Limit of 50 requests/day reached"],
    [429, "Rate limit reached on tokens per day (TPD). Please try again in 7m12s."],
    [
      429,
      { type: "rate_limit_reached_error", message: "reached organization TPD rate limit" },
      shortRetry,
    ],
    [429, "No more requests are allowed today"],
    [429, "Quota exceeded for quota metric 'Requests' and limit 'Requests per day per user'"],
    [429, "Insufficient balance or no resource package", shortRetry],
    [429, "Your account balance is empty"],
    [429, "You are out of credits"],
    [429, "You do not have enough credits"],
    [429, "账户余额不足"],
    [429, "已达到每周使用上限"],
    [429, { code: "insufficient_quota", message: billingSentence }, shortRetry],
    [429, { code: "insufficient_quota", message: "Free allocated quota exceeded." }],
    [429, { type: "usage_not_included" }],
    [429, { type: "usage_limit_reached" }],
    [429, { code: "quota_exceeded" }],
    [429, { details: { error_code: "contract_spend_limit_reached" } }],
    [429, "Slow down", { "anthropic-ratelimit-unified-status": "rejected" }],
    [429, { body: { detail: "Monthly budget has been exceeded" } }],
    [
      429,
      JSON.stringify({
        error: { code: 429, details: [{ violations: [{ quotaId: "RequestsPerDay" }] }] },
      }),
    ],
    [
      403,
      {
        type: "permission_error",
        message: "You've reached your usage limit for this billing cycle.",
      },
    ],
    [403, "Key limit exceeded (total limit)"],
    [403, "Your subscription has expired"],
    [401, "Insufficient balance"],
    [
      400,
      {
        type: "invalid_request_error",
        message: "Your credit balance is too low to access the API.",
      },
    ],
    [400, { code: "Arrearage", message: "Access denied" }],
    [400, "Daily request limit reached"],
    [400, { code: "billing_hard_limit_reached" }],
    [402, "Your prepayment credits are depleted"],
    [500, { type: "insufficient_balance_error", message: "insufficient balance (1008)" }],
    [500, { body: buildMiniMaxBody(1008) }],
    [429, { body: buildMiniMaxBody(2056) }],
    [503, "Monthly quota exceeded"],
  ],
  auth_error: [
    [403, { body: { Message: "Authentication failed" } }],
    [401, { code: "1002", message: "Invalid authentication token" }],
    [401, "Your session ended. Try again in 5 seconds"],
    [400, { code: 400, status: "INVALID_ARGUMENT", details: [{ reason: "API_KEY_INVALID" }] }],
    [400, { body: { error: "Incorrect API key provided: xa***. Get one from the console." } }],
    [403, "Your API key was reported as leaked"],
    [403, "The security token included in the request is expired"],
    [403, "Authentication failed"],
    [403, { code: "invalid_api_key" }],
  ],
  overload: [
    [422, { body: { error: "Model is overloaded" } }],
    [500, "The model is at capacity"],
    [503, { type: "service_unavailable", message: "Service unavailable" }],
    [503, "Our servers are seeing high amounts of traffic"],
    [503, "The model is at capacity"],
    [502, "Upstream engine overloaded"],
    [500, "The server is overloaded"],
    [429, "Service tier capacity exceeded for this model."],
  ],
  unavailable: [
    [521, { body: "<html>Web server is down</html>" }],
    [530, { body: "error code: 1033" }],
    [502, { body: "<html>Temporary error. Please try again in 30 seconds.</html>" }],
    [503, { body: "<p>Down for maintenance or capacity problems.</p>" }],
    [503, { body: "no healthy upstream" }],
    [503, { code: 503, status: "UNAVAILABLE", message: "The service is currently unavailable." }],
    [503, "Scheduled maintenance until 2026-10-06T18:00:00Z"],
    [504, { body: "" }],
  ],
  transient: [
    [500, "CUDA out of memory. The GPU has a total capacity of 24 GiB"],
    [500, "The rate limiter could not reach its database"],
    [500, "Failed to parse input at pos 12: you exceeded your weekly usage limit"],
  ],
  caller_fault: [
    [409, "Another request is in progress in this conversation"],
    [400, "Invalid value: the server is overloaded"],
    [422, { body: { detail: [{ msg: "Field required", input: { title: "Out of credits" } }] } }],
    [400, { body: { error: "invalid", request: { description: "Rate limit exceeded" } } }],
    [400, "The cache TTL exceeds the limit of 24 hours"],
    [400, "Too many requests in the batch"],
    [403, "This API key does not have access to model m"],
    [403, "Invalid metadata key"],
    [404, "This model is available until October 20 in another region"],
    [400, { code: "context_length_exceeded", message: "Token limit exceeded" }],
    [400, "Invalid request: Your request exceeded model token limit: 262144"],
    [400, "prompt is too long: 250000 tokens > 200000 maximum"],
    [400, "The thinking budget exceeded max_tokens"],
    [400, "Too many images in the request; the limit is 20"],
    [400, "Invalid value 'rate limit exceeded, try again in 5 seconds' for role"],
    [400, `Unsupported role "it's an invalid API key; insufficient balance"`],
    [400, "Cannot parse the template: you have reached your weekly usage limit"],
    [400, "Unrecognized request argument supplied: rate_limit"],
    [400, "The MCP server's access token is invalid"],
    [403, "Input token count plus max_tokens exceeds the context length limit"],
    [403, "Project `p` does not have access to model `m`"],
    [403, "Country, region, or territory not supported"],
    [403, "The request was flagged. Prompt: too many concurrent requests, retry in 5s"],
    [403, { message: "Flagged", metadata: { flagged_input: { retry_after: 5 } } }],
    [404, "The model `daily-limit-exceeded` does not exist"],
    [
      422,
      {
        body: {
          detail: [
            { msg: "Field required", input: { retry_after: 5, content: "Rate limit exceeded" } },
          ],
        },
      },
    ],
  ],
};

describe.each(Object.entries(casesByKind))("%s", (kind, cases) => {
  it.each(cases)("is the kind of %i %j", (status, error, headers = {}) => {
    expect(classify(status, error, headers).kind).toBe(kind);
  });
});

describe("a quota's reset time", () => {
  it.each([
    ["It resets in 3 days.", 3 * DAY_MS],
    ["Try again in 4 days, 2 hours and 5 minutes.", 4 * DAY_MS + 125 * MINUTE_MS],
    ["Your quota will reset after 10h17m5s.", 617 * MINUTE_MS + 5000],
    ["Resets in 2hr 30min", 150 * MINUTE_MS],
    ["Please wait about a week", 7 * DAY_MS],
    ["Retry after 86400 seconds.", DAY_MS],
    ["It resets at 2026-10-09T12:00:00Z.", 3 * DAY_MS],
    ["Reset time: 2026-10-07T05:30:00.000+05:30", 12 * HOUR_MS],
    ["You will regain access on 2026-11-01 at 00:00 UTC.", 25.5 * DAY_MS],
    ["Blocked until Fri, 09 Oct 2026 12:00:00 GMT", 3 * DAY_MS],
    ["Try again at Oct 9th, 2026 3:00 PM.", 3 * DAY_MS + 3 * HOUR_MS],
    ["It renews on October 20", 13.5 * DAY_MS],
    ["resets Oct 9, 5pm (Europe/Berlin)", 3 * DAY_MS + 3 * HOUR_MS],
    ["resets 7am (America/New_York)", 23 * HOUR_MS],
    ["It resets at midnight Pacific time", 19 * HOUR_MS],
    ["Come back tomorrow at 13:00 UTC", 25 * HOUR_MS],
    [`It resets at ${now / 1000 + 7200}`, 2 * HOUR_MS],
    ["您的限额将在 2026-10-07 12:00:00 重置", DAY_MS],
  ])("is read from %j", (text, retryAfterMs) => {
    for (const status of [429, 403]) {
      expect(classify(status, `Limit reached. ${text}`)).toMatchObject({
        kind: "quota_exhausted",
        isRetryable: false,
        retryAfterMs,
      });
    }
  });

  it.each([
    [{ resets_in_seconds: 7200 }, {}],
    [{ resets_at: now / 1000 + 7200 }, shortRetry],
    [{ resetAt: "2026-10-06T14:00:00Z" }, {}],
    [{ retry_after_ms: 7_200_000 }, {}],
    [{ reset_in_hours: 2 }, {}],
    [{ details: [{ metadata: { quotaResetDelay: "2h0m0s" } }] }, {}],
    [{ metadata: { headers: { "X-RateLimit-Reset": String(now + 7_200_000) } } }, {}],
    [{ code: "1308", message: "Your limit will reset at 2026-10-06 22:00:00" }, {}],
    [{}, { "retry-after": "7200" }],
    [{}, { "ratelimit-reset": "7200" }],
    [{}, { "x-ratelimit-remaining-tokens-day": "0", "x-ratelimit-reset-tokens-day": "7200" }],
    [
      {},
      {
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": String(now / 1000 + 7200),
      },
    ],
  ])("is read from %j with headers %j", (error, headers) => {
    expect(classify(429, error, headers)).toMatchObject({
      kind: "quota_exhausted",
      retryAfterMs: 2 * HOUR_MS,
      isRecognized: true,
    });
  });

  it.each([
    "It resets at 2026-10-01T00:00:00Z",
    "It resets at 3pm (Nowhere/Unknown)",
    "It resets at 2031-01-01",
    "It resets every 5 hours",
  ])("is null for %j", (text) => {
    expect(classify(429, `Weekly limit reached. ${text}`, shortRetry)).toMatchObject({
      kind: "quota_exhausted",
      retryAfterMs: null,
    });
  });
});

it("distinguishes a quota for one request from one that blocks the account", () => {
  const headers = { "anthropic-ratelimit-unified-status": "rejected", "retry-after": "90000" };
  const error = { type: "rate_limit_error", message: "Extra usage is required for long context." };
  const requestOnly = { kind: "quota_exhausted", isRequestSpecific: true, retryAfterMs: null };
  expect(classify(429, error, headers)).toMatchObject(requestOnly);
  expect(classify(402, "This request requires more credits, or fewer max_tokens")).toMatchObject(
    requestOnly,
  );
  expect(classify(429, "You're out of extra usage", headers)).toMatchObject({
    isRequestSpecific: false,
    retryAfterMs: 90_000_000,
  });
});

it.each([
  ["Rate limit reached on tokens per min (TPM): Limit 30000", "tokens"],
  ["This request would exceed your limit of 30,000 input tokens per minute", "tokens"],
  ["Requests to this deployment have exceeded the token rate limit", "tokens"],
  [{ details: [{ violations: [{ quotaId: "InputTokensPerModelPerMinute" }] }] }, "tokens"],
  [{ type: "requests", code: "rate_limit_exceeded" }, "requests"],
  ["reached organization max RPM: 20", "requests"],
  ["Limit: 20 requests/min", "requests"],
  ["reached organization max concurrency: 1", "concurrency"],
  ["Too many requests", null],
  [{ type: "rate_limit_error", message: "Too many requests" }, null],
  ["Too many requests: rate limit exceeded", null],
])("reads the unit of the rate limit %j", (error, limitUnit) => {
  expect(classify(429, error)).toMatchObject({ kind: "rate_limit", limitUnit });
});

it.each([
  [429, { type: "rate_limit_error" }, true],
  [403, "Concurrency limit exceeded", true],
  [429, { code: "E_LANE", message: "No lane is free" }, false],
  [403, { code: "E_LANE", message: "No lane is free" }, false],
  [503, {}, false],
])("reports whether %i %j is recognized by more than its status", (status, error, isRecognized) => {
  expect(classify(status, error).isRecognized).toBe(isRecognized);
});

describe("an error inside a 200", () => {
  it.each([
    [buildMiniMaxBody(1002, "rate limit"), { kind: "rate_limit", code: "1002", isRetryable: true }],
    [buildMiniMaxBody(1008), { kind: "quota_exhausted" }],
    [buildMiniMaxBody(2056), { kind: "quota_exhausted" }],
    [buildMiniMaxBody(1004), { kind: "auth_error" }],
    [buildMiniMaxBody(1024), { kind: "transient" }],
    [buildMiniMaxBody(2013), { kind: "caller_fault" }],
    [buildMiniMaxBody(9999), { kind: "provider_fault", isRecognized: false }],
    [
      { code: 1001, msg: "Authentication parameter not received", success: false },
      { kind: "auth_error" },
    ],
    [{ error: { code: 502, message: "Upstream failed" } }, { kind: "unavailable" }],
    [{ error: { type: "too_many_requests" } }, { kind: "rate_limit" }],
    [{ error: { message: "余额不足" } }, { kind: "quota_exhausted" }],
    [
      { error: { message: "Limit reached; it resets at 2026-10-07T12:00:00Z" } },
      { kind: "quota_exhausted", retryAfterMs: DAY_MS },
    ],
  ])("%j is classified in a body and in a stream", (body, expected) => {
    const json = JSON.stringify(body);
    for (const [contentType, text] of [
      ["application/json", json],
      ["text/event-stream", `data: ${json}\n\n`],
      ["text/event-stream", json],
    ] as const) {
      const parser = parseSuccessResponse(contentType, text);
      expect(parser.failure).toMatchObject(expected);
      expect(parser.hasContent).toBe(false);
    }
  });

  it("is not reported for MiniMax's success code, or for output that resembles an error", () => {
    const choices = [{ message: { content: "Rate limit exceeded" }, finish_reason: "stop" }];
    const json = JSON.stringify({ ...buildMiniMaxBody(0), choices });
    const rules: ErrorRule[] = [{ contains: "rate limit", treatAs: "quota" }];
    expect(parseSuccessResponse("application/json", json, rules).failure).toBeNull();
  });
});

describe("errorRules", () => {
  it.each([
    ["rate_limit", "rate_limit", true],
    ["quota", "quota_exhausted", false],
    ["unavailable", "unavailable", true],
    ["bad_request", "caller_fault", false],
  ] as const)("treatAs %s precedes every built-in rule", (treatAs, kind, isRetryable) => {
    const rules = [{ contains: "WEEKLY usage", treatAs }];
    const error = { code: "credit_balance_exhausted", message: "Weekly usage limit reached" };
    const expected = { kind, isRetryable, isRecognized: true };
    expect(classify(402, error, { "x-should-retry": "false" }, rules)).toMatchObject(expected);
    const event = `data: ${JSON.stringify({ error })}\n\n`;
    expect(parseSuccessResponse("text/event-stream", event, rules).failure).toMatchObject(expected);
  });

  it("applies the first rule whose status and plain text match", () => {
    const rules: ErrorRule[] = [
      { contains: ".*", treatAs: "bad_request" },
      { status: 200, contains: "lane", treatAs: "unavailable" },
      { status: 418, contains: "lane", treatAs: "rate_limit" },
      { contains: "lane", treatAs: "quota" },
    ];
    expect(classify(418, "No lane", {}, rules).kind).toBe("rate_limit");
    expect(classify(400, "No lane", {}, rules).kind).toBe("quota_exhausted");
    expect(classify(500, "Other", {}, rules).kind).toBe("transient");
    const { failure } = parseSuccessResponse("application/json", '{"error":"No lane"}', rules);
    expect(failure?.kind).toBe("unavailable");
  });

  it.each(['{"error":"\\u00c9puis\\u00e9 \\"a\\/b\\""}', '{"error":"Épuisé \\"a/b\\""}'])(
    "matches the decoded text of %s",
    (body) => {
      const rules: ErrorRule[] = [{ contains: 'épuisé "a/b"', treatAs: "quota" }];
      expect(classify(400, { body }, {}, rules).kind).toBe("quota_exhausted");
      expect(parseSuccessResponse("application/json", body, rules).failure?.kind).toBe(
        "quota_exhausted",
      );
    },
  );

  it.each([
    [[{ contains: " ", treatAs: "quota" }]],
    [[{ contains: "x".repeat(201), treatAs: "quota" }]],
    [[{ contains: "x", treatAs: "retry" }]],
    [[{ status: 302, contains: "x", treatAs: "quota" }]],
    [Array.from({ length: 33 }, () => ({ contains: "x", treatAs: "quota" }))],
  ])("rejects invalid list %#", (rules) => {
    expect(errorRulesSchema.safeParse(rules).success).toBe(false);
  });
});

it("returns a positive delay or null, and a code without free text, for any error", () => {
  const fragment = fc.constantFrom(
    ..."limit reached|resets |at |until |in |99|0|:|-|+|pm|Feb 31|2026-13-45|T| |(A/B)|'|\"|days|{|tomorrow".split(
      "|",
    ),
  );
  const message = fc.array(fragment, { maxLength: 16 }).map((parts) => parts.join(""));
  const error = fc.oneof(
    message,
    fc.record({ code: fc.jsonValue(), reset: message, details: fc.jsonValue() }),
  );
  fc.assert(
    fc.property(fc.constantFrom(400, 403, 429, 503), error, (status, value) => {
      const { retryAfterMs, code } = classify(status, value);
      expect(retryAfterMs ?? 1).toBeGreaterThan(0);
      expect(code ?? "").not.toMatch(/\s/);
    }),
    { seed: 12, numRuns: 1000 },
  );
});
