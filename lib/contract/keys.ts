import * as z from "zod";
import { descriptions } from "./descriptions.ts";
import { limitSchema, nameSchema, pageQueryFields, timeInputSchema, timeSchema } from "./fields.ts";

/** A client makes calls and runs its own activities. A reader has read-only access. */
export const keyRoles = ["client", "reader"] as const;

const budgetPeriods = ["day", "week", "month"] as const;

const MAX_ALLOW_LIST_LENGTH = 200;
const MAX_BUDGET_USD = 1e9;

function createAllowListSchema(entry: z.ZodString): z.ZodNullable<z.ZodArray<z.ZodString>> {
  return z
    .array(entry, "Must be a list of names")
    .max(MAX_ALLOW_LIST_LENGTH, `Must have at most ${MAX_ALLOW_LIST_LENGTH} entries`)
    .nullable();
}

/** `null` is no restriction. An empty allow list allows nothing. */
const policyFields = {
  budgetUsd: z
    .number("Must be a number of US dollars")
    .min(0, "Must be at least 0")
    .max(MAX_BUDGET_USD, `Must be at most ${MAX_BUDGET_USD}`)
    .nullable()
    .describe("The US dollars that the key may spend in each period"),
  budgetTokens: limitSchema.describe("The input and output tokens that it may use in each period"),
  budgetPeriod: z
    .enum(budgetPeriods)
    .nullable()
    .describe(
      "When the budgets reset, in UTC. A week starts on Monday; null is the key's lifetime",
    ),
  concurrency: limitSchema.describe("The key's calls that may run at once; more wait"),
  providers: createAllowListSchema(nameSchema).describe(
    "The ids of the providers and pools that the key may use; null allows all",
  ),
  models: createAllowListSchema(
    nameSchema.regex(/^[^*]*\*?$/, "May have * only at its end"),
  ).describe("The models that the key may use. A name may end in `*`; null allows all"),
  project: nameSchema.nullable().describe("The project of calls and activities that name none"),
  expiresAt: timeSchema.nullable().describe("From this time on, the key is treated as revoked"),
};

/** An omitted field keeps its value; `null` removes the restriction. */
export const keyPolicyPatchSchema = z
  .strictObject({
    ...policyFields,
    expiresAt: timeInputSchema
      .transform((time) => new Date(time).toISOString())
      .pipe(z.iso.datetime("Must be before the year 10000"))
      .nullable()
      .describe("From this time on, the key is treated as revoked"),
  })
  .partial();

export const keyPatchSchema = keyPolicyPatchSchema.extend({
  name: nameSchema.optional().describe("The key's name"),
});

export const newKeySchema = z.strictObject({
  name: nameSchema.describe("The key's name"),
  role: z.enum(keyRoles).default("client").describe(descriptions.role),
  ...keyPolicyPatchSchema.shape,
});

export const keySchema = z.strictObject({
  id: z.string().describe("The key's id"),
  name: z.string().describe("The key's name"),
  role: z.enum(keyRoles).describe(descriptions.role),
  prefix: z.string().describe("The key's first characters, for identification"),
  createdAt: timeSchema.describe("When it was created"),
  revokedAt: timeSchema.nullable().describe("When the key was revoked"),
  ...policyFields,
  spentUsd: z.number().describe("The cost in this period, without models that have no price"),
  spentTokens: z.int().describe("The input and output tokens in this period"),
  resetsAt: timeSchema.nullable().describe("The end of this period; null without `budgetPeriod`"),
});

export const createdKeySchema = keySchema.extend({ key: z.string().describe(descriptions.key) });

/** What a key may know of itself. */
export const keyUsageSchema = keySchema
  .omit({ id: true, name: true, role: true, prefix: true, createdAt: true, revokedAt: true })
  .extend({ keyId: z.string().describe("The key's id; `admin` for the admin token") });

export const activityKeySchema = z.strictObject({ key: z.string().describe(descriptions.key) });

export const keyQuerySchema = z.strictObject({
  includeRevoked: z.stringbool().default(false).describe("Also list revoked keys"),
  search: nameSchema
    .optional()
    .describe("Only keys whose name contains this text, ignoring ASCII case"),
  ...pageQueryFields,
});

export type KeyPolicyPatch = z.infer<typeof keyPolicyPatchSchema>;
export type KeyPolicy = Required<KeyPolicyPatch>;
export type KeyPatch = z.infer<typeof keyPatchSchema>;
export type NewKey = z.infer<typeof newKeySchema>;
export type Key = z.infer<typeof keySchema>;
export type KeySpend = Pick<Key, "spentUsd" | "spentTokens">;
/** A key without the fields that come from its history. */
export type StoredKey = Omit<Key, keyof KeySpend | "resetsAt">;
export type CreatedKey = z.infer<typeof createdKeySchema>;
export type KeyUsage = z.infer<typeof keyUsageSchema>;
export type ActivityKey = z.infer<typeof activityKeySchema>;
export type KeyQuery = z.infer<typeof keyQuerySchema>;

export const EMPTY_KEY_POLICY: Readonly<KeyPolicy> = {
  budgetUsd: null,
  budgetTokens: null,
  budgetPeriod: null,
  concurrency: null,
  providers: null,
  models: null,
  project: null,
  expiresAt: null,
};

/** The fraction of the more spent budget that is used; 0 for a key that has no budget. */
export function getBudgetFraction(
  { budgetUsd, budgetTokens }: Pick<KeyPolicy, "budgetUsd" | "budgetTokens">,
  { spentUsd, spentTokens }: KeySpend,
): number {
  const usdFraction = budgetUsd === 0 ? 1 : spentUsd / (budgetUsd ?? Infinity);
  return Math.max(usdFraction, spentTokens / (budgetTokens ?? Infinity));
}
