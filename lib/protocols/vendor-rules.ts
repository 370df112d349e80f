import type { ClassificationRule } from "./classification-rules.ts";
import { getHeaderText, isSubscriptionRejected } from "./header-values.ts";

interface VendorRule extends ClassificationRule {
  /** The vendor's documentation or SDK; or a public report, where the vendor documents nothing. */
  readonly source: string;
}

const OPENAI_DOCS = "https://developers.openai.com/docs/guides/error-codes";
const OPENAI_SDK = "npm openai: src/resources/beta/agents/agents.ts";
const ANTHROPIC_SDK = "npm @anthropic-ai/sdk: src/resources/shared.ts";
const GEMINI_CLI =
  "github.com/google-gemini/gemini-cli: packages/core/src/utils/googleQuotaErrors.ts";
const ZAI_DOCS = "https://docs.z.ai/api-reference/api-code";
const MINIMAX_DOCS = "https://platform.minimax.io/docs/api-reference/errorcode";

const LIMIT_STATUSES = [429, null];
const QUOTA = { kind: "quota_exhausted" } as const;
/** A retry delay in such an error is boilerplate: a retry after it fails again. */
const FINAL_QUOTA = { ...QUOTA, overriddenBy: "nothing" } as const;

/** Codes, and wording whose meaning is particular to one vendor. The first matching rule applies. */
export const vendorRules: readonly VendorRule[] = [
  // OpenRouter: credit that is reserved by calls in flight.
  {
    kind: "rate_limit",
    codes: ["openrouter_in_flight_budget"],
    overriddenBy: "nothing",
    source: "https://openrouter.ai/docs/features/limits",
  },
  // DashScope: a per-minute token limit with OpenAI's code, and sometimes its message, for no credit.
  {
    kind: "rate_limit",
    statuses: LIMIT_STATUSES,
    message: /#token-limit|^Allocated quota exceeded/,
    source: "https://github.com/can1357/oh-my-pi/issues/8496",
  },

  {
    ...FINAL_QUOTA,
    codes: [
      "credit_balance_exhausted",
      "billing_not_active",
      "organization_spend_limit_exceeded",
      "project_spend_limit_exceeded",
      "organization_usage_limit_exceeded",
    ],
    source: OPENAI_SDK,
  },
  { ...QUOTA, codes: ["insufficient_quota"], message: /billing details/, source: OPENAI_DOCS },
  { ...QUOTA, codes: ["insufficient_quota"], overriddenBy: "header", source: OPENAI_DOCS },
  // One request exceeds the entire per-minute limit, at OpenAI and at Groq.
  {
    kind: "too_large",
    statuses: LIMIT_STATUSES,
    message: /^Request too large/,
    source: "https://github.com/continuedev/continue/issues/11717",
  },
  {
    kind: "too_large",
    statuses: [413],
    codes: ["rate_limit_exceeded"],
    source: "https://github.com/HunorLaczko/ha-groq-cloud-api/issues/27",
  },
  { kind: "overload", codes: ["server_is_overloaded", "server_overloaded"], source: OPENAI_SDK },
  { kind: "caller_fault", codes: ["context_length_exceeded"], source: OPENAI_SDK },
  {
    kind: "caller_fault",
    codes: ["invalid_prompt"],
    source: "npm openai: src/resources/responses/responses.ts",
  },
  {
    ...FINAL_QUOTA,
    codes: ["usage_not_included"],
    source: "github.com/openai/codex: codex-rs/codex-api/src/api_bridge.rs",
  },

  {
    ...FINAL_QUOTA,
    codes: ["billing_error", "enforced_spend_limit_reached", "contract_spend_limit_reached"],
    source: ANTHROPIC_SDK,
  },
  { kind: "overload", codes: ["overloaded_error"], source: ANTHROPIC_SDK },
  // A subscription's limit. Its "Extra usage is required" concerns one request, and has the header too.
  {
    ...QUOTA,
    statuses: [429],
    test: ({ headers, summary }) =>
      isSubscriptionRejected(headers) && !/extra usage (?:is )?required/.test(summary),
    overriddenBy: "header",
    source: "https://github.com/router-for-me/CLIProxyAPI/pull/3148",
  },

  {
    ...FINAL_QUOTA,
    statuses: LIMIT_STATUSES,
    test: ({ fields }) =>
      fields.some(
        ([name, value]) => /^quota(?:Id|_limit)$/.test(name) && /PerDay|Daily/.test(value),
      ),
    source: GEMINI_CLI,
  },
  // The plan does not include the model.
  {
    ...FINAL_QUOTA,
    statuses: LIMIT_STATUSES,
    message: /limit: 0(?!\.?\d)/,
    source: "https://github.com/google-gemini/gemini-cli/issues/22486",
  },
  {
    ...QUOTA,
    codes: ["quota_exceeded"],
    overriddenBy: "header",
    source: "https://www.developersdigest.tech/errors/api/gemini-api/429-quota-exceeded",
  },
  {
    kind: "auth_error",
    codes: ["API_KEY_INVALID", "API_KEY_EXPIRED"],
    source: "https://www.developersdigest.tech/errors/api/gemini-api",
  },
  // Gemini reports a model's overload with this status, unless the message says otherwise.
  {
    kind: "overload",
    codes: ["UNAVAILABLE"],
    test: ({ message }) => !/service is (?:currently )?unavailable/i.test(message),
    source: "https://www.developersdigest.tech/errors/api/gemini-api/503-unavailable",
  },

  // Z.ai: the balance, the state of the account, and a model that the plan does not include.
  {
    ...FINAL_QUOTA,
    statuses: LIMIT_STATUSES,
    codes: ["1113", "1309", "1313", "1314", "1315"],
    source: ZAI_DOCS,
  },
  {
    ...FINAL_QUOTA,
    statuses: LIMIT_STATUSES,
    codes: ["1311"],
    isRequestSpecific: true,
    source: ZAI_DOCS,
  },
  {
    ...QUOTA,
    statuses: LIMIT_STATUSES,
    codes: ["1304", "1308", "1310", "1316", "1317", "1318", "1319", "1320", "1321"],
    timeZone: "Asia/Shanghai",
    source: ZAI_DOCS,
  },
  { kind: "overload", statuses: LIMIT_STATUSES, codes: ["1305", "1312"], source: ZAI_DOCS },
  {
    kind: "rate_limit",
    statuses: [429, 500, 503, null],
    codes: ["1302", "1303"],
    source: ZAI_DOCS,
  },

  {
    ...FINAL_QUOTA,
    codes: ["exceeded_current_quota_error"],
    source: "https://github.com/Alishahryar1/free-claude-code/issues/1223",
  },
  {
    ...FINAL_QUOTA,
    codes: ["rate_limit_reached_error"],
    wording: /\btpd\b/,
    source: "https://github.com/MoonshotAI/kimi-cli/issues/1599",
  },
  {
    kind: "overload",
    codes: ["engine_overloaded_error"],
    source: "https://www.kimi.com/code/docs/en/kimi-code/error-reference.html",
  },

  { kind: "rate_limit", miniMaxCodes: ["1002", "1039", "1041", "2045"], source: MINIMAX_DOCS },
  { ...FINAL_QUOTA, miniMaxCodes: ["1008"], source: MINIMAX_DOCS },
  { ...QUOTA, miniMaxCodes: ["2056"], source: MINIMAX_DOCS },
  { kind: "auth_error", miniMaxCodes: ["1004", "2049"], source: MINIMAX_DOCS },
  {
    kind: "transient",
    statuses: [null],
    miniMaxCodes: ["1000", "1001", "1024", "1033"],
    source: MINIMAX_DOCS,
  },
  { kind: "caller_fault", miniMaxCodes: ["1026", "1027", "1042", "2013"], source: MINIMAX_DOCS },

  // Mistral: a model that the plan does not include, and a service tier at capacity.
  {
    ...FINAL_QUOTA,
    statuses: [429],
    test: ({ headers }) => getHeaderText(headers, "x-ratelimit-limit-req-minute") === "0",
    source: "Public logs of responses to free-plan keys; not documented",
  },
  {
    kind: "overload",
    statuses: LIMIT_STATUSES,
    codes: ["3505"],
    source: "Public logs of responses; not documented",
  },
  {
    kind: "rate_limit",
    statuses: [429, 500, 503, null],
    codes: ["1300"],
    source: "https://github.com/cline/cline/issues/9085",
  },

  // Together responds with 503 when a model is at capacity.
  {
    kind: "overload",
    statuses: [503],
    codes: ["service_unavailable"],
    source: "https://docs.together.ai/docs/error-codes",
  },
  // llama.cpp, while it loads a model.
  {
    kind: "overload",
    codes: ["unavailable_error"],
    source: "github.com/ggml-org/llama.cpp: tools/server/README.md",
  },
];
