import * as z from "zod";
import { MAX_DURATION_MS } from "#core/time.ts";
import { tpmAccountings } from "./admission.ts";
import { baseUrlSchema } from "./base-url.ts";
import { descriptions } from "./descriptions.ts";
import { errorRulesSchema } from "./error-rules.ts";
import {
  createIdParamsSchema,
  createIntegerSchema,
  createTextSchema,
  durationSchema,
  limitSchema,
  nameSchema,
  timeSchema,
} from "./fields.ts";

export const providerKinds = ["openai", "anthropic", "gemini", "azure", "ollama"] as const;

export type ProviderKind = (typeof providerKinds)[number];

export const MAX_HEADERS = 32;
const MAX_SECRET_LENGTH = 8192;
const MAX_QUEUE = 1_000_000;
const MAX_PRICE = 1_000_000;

export const providerDefaults = {
  maxWaitMs: 240_000,
  maxQueue: 10_000,
  timeoutMs: 600_000,
  adaptive: true,
  paused: false,
  allowAllPaths: false,
} as const;

export const providerIdSchema = z
  .string({ error: "Must be text" })
  .regex(
    /^[a-z0-9][a-z0-9_-]{0,63}$/,
    "Must be up to 64 lower-case letters, digits, dashes or underscores, starting with a letter or digit",
  );

export const providerParamsSchema = createIdParamsSchema("provider");

export const activityOverrideSchema = z
  .union([limitSchema.unwrap(), z.literal("unlimited")], {
    error: 'Must be a whole number of at least 1, or "unlimited"',
  })
  .nullable();

/** Trimmed, since a pasted key often ends in a line break. */
const secretSchema = createTextSchema(MAX_SECRET_LENGTH, "Must be text").regex(
  /^[ -~]*$/,
  "Must be printable ASCII on one line",
);

/** These frame a message or belong to Headgate, so a fixed value would corrupt requests or leak data. */
const RESERVED_HEADER =
  /^(host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|content-length|content-encoding|accept-encoding|x-headgate-.*)$/;

export const headerNameSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[a-z0-9][a-z0-9_.-]{0,127}$/, "Must be a header name")
  .refine((name) => !RESERVED_HEADER.test(name), "Headgate sets this header itself");

export const headerValueSchema = secretSchema.min(1, "Must not be empty");

const callLimitFields = {
  concurrency: limitSchema.describe(descriptions.callConcurrency),
  rpm: limitSchema.describe("Maximum requests per minute"),
  tpm: limitSchema.describe("Maximum tokens per minute"),
  outputTpm: limitSchema.describe("Output tokens per minute"),
  activityConcurrency: activityOverrideSchema.describe(
    "Maximum concurrent activities; null inherits the next level's limit",
  ),
};

const tpmAccountingSchema = z
  .enum(tpmAccountings, { error: `Must be one of ${tpmAccountings.join(", ")}` })
  .nullable()
  .describe("Which tokens `tpm` counts. Null selects it by the base URL's host, else by `kind`");

const ERROR_RULES_DESCRIPTION = "Classifies the provider's errors. The first matching rule applies";

/** An omitted field keeps its value; `null` clears it, or restores its default. */
export const providerPatchSchema = z
  .strictObject({
    label: nameSchema.nullable().describe(descriptions.label),
    kind: z
      .enum(providerKinds, { error: `Must be one of ${providerKinds.join(", ")}` })
      .describe(descriptions.providerKind),
    baseUrl: baseUrlSchema.describe(descriptions.baseUrl),
    apiKey: secretSchema
      .nullable()
      .meta({ writeOnly: true })
      .describe("The provider's key. It is stored encrypted and never returned"),
    headers: z
      .record(headerNameSchema, headerValueSchema.nullable())
      .nullable()
      .meta({ writeOnly: true, description: "Merged by name; a null value removes that header" }),
    ...callLimitFields,
    tpmAccounting: tpmAccountingSchema,
    maxWaitMs: createIntegerSchema(0, MAX_DURATION_MS).nullable().describe(descriptions.maxWaitMs),
    maxQueue: createIntegerSchema(1, MAX_QUEUE).nullable().describe(descriptions.maxQueue),
    timeoutMs: durationSchema.nullable().describe(descriptions.providerTimeoutMs),
    maxAttempts: limitSchema.describe(descriptions.maxAttempts),
    adaptive: z.boolean().nullable().describe(descriptions.adaptive),
    paused: z.boolean().nullable().describe(descriptions.paused),
    allowAllPaths: z.boolean().nullable().describe(descriptions.allowAllPaths),
    overflowTo: providerIdSchema.nullable().describe(descriptions.overflowTo),
    errorRules: errorRulesSchema
      .nullable()
      .describe(`${ERROR_RULES_DESCRIPTION}. Replaces the whole list`),
  })
  .partial();

export const newProviderSchema = providerPatchSchema.extend({
  id: providerIdSchema.describe(descriptions.providerRouteId),
  kind: providerPatchSchema.shape.kind.unwrap(),
  baseUrl: baseUrlSchema.describe(descriptions.baseUrl),
});

export const providerSchema = z.strictObject({
  id: z.string().describe(descriptions.providerRouteId),
  label: z.string().describe(descriptions.label),
  kind: z.enum(providerKinds).describe(descriptions.providerKind),
  baseUrl: z.string().describe(descriptions.baseUrl),
  hasApiKey: z.boolean().describe("Whether a key is stored"),
  headerNames: z.array(z.string()).describe("The names of the stored headers"),
  ...callLimitFields,
  tpmAccounting: tpmAccountingSchema,
  maxWaitMs: z.int().describe(descriptions.maxWaitMs),
  maxQueue: z.int().describe(descriptions.maxQueue),
  timeoutMs: z.int().describe(descriptions.providerTimeoutMs),
  maxAttempts: limitSchema.describe(descriptions.maxAttempts),
  adaptive: z.boolean().describe(descriptions.adaptive),
  paused: z.boolean().describe(descriptions.paused),
  allowAllPaths: z.boolean().describe(descriptions.allowAllPaths),
  overflowTo: z.string().nullable().describe(descriptions.overflowTo),
  errorRules: errorRulesSchema.describe(ERROR_RULES_DESCRIPTION),
  createdAt: timeSchema.describe("When it was created"),
});

export const providerEndpointSchema = z.strictObject({
  format: z
    .enum(["openai", "anthropic", "gemini"])
    .describe("The wire format of the SDKs that can call it"),
  path: z.string().describe("Replaces the provider's base URL"),
  versionedPath: z.string().describe("For an SDK that does not add the API's version itself"),
});

const priceSchema = z
  .number({ error: "Must be a number of US dollars for a million tokens" })
  .min(0, "Must not be negative")
  .max(MAX_PRICE, `Must be at most ${MAX_PRICE}`)
  .nullable();

export const modelSchema = z.strictObject({
  providerId: z.string().describe("The provider's id"),
  name: z.string().describe("The model's name"),
  ...callLimitFields,
  inputPrice: priceSchema.describe(
    "US dollars per million input tokens; null uses the bundled price",
  ),
  cachedInputPrice: priceSchema.describe(
    "US dollars per million input tokens that are read from a cache",
  ),
  outputPrice: priceSchema.describe(
    "US dollars per million output tokens; null uses the bundled price",
  ),
});

export const modelPatchSchema = modelSchema.omit({ providerId: true, name: true }).partial();

const connectionFields = { kind: true, baseUrl: true, apiKey: true, headers: true } as const;

/** For a provider that is not saved yet. */
export const newConnectionTestSchema = newProviderSchema.pick(connectionFields);

/** Unsaved edits that override the fields of a saved provider. */
export const savedConnectionTestSchema = providerPatchSchema.pick(connectionFields);

export const connectionTestResultSchema = z.strictObject({
  ok: z.boolean().describe("Whether the provider accepted the request"),
  status: z.int().nullable().describe(descriptions.providerStatus),
  message: z.string().describe(descriptions.message),
  durationMs: z.number().describe(descriptions.providerDurationMs),
  models: z.array(z.string()).describe("The models that the provider lists"),
  slotCount: z.int().nullable().describe("How many requests a llama.cpp server runs at once"),
});

export type Provider = z.infer<typeof providerSchema>;
export type ProviderEndpoint = z.infer<typeof providerEndpointSchema>;
export type NewProvider = z.infer<typeof newProviderSchema>;
export type ProviderPatch = z.infer<typeof providerPatchSchema>;
export type Model = z.infer<typeof modelSchema>;
export type ModelPatch = z.infer<typeof modelPatchSchema>;
export type ConnectionTestResult = z.infer<typeof connectionTestResultSchema>;
