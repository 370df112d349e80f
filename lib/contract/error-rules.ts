import * as z from "zod";
import { createIntegerSchema, createTextSchema } from "./fields.ts";

export const MAX_ERROR_RULES = 32;
const MAX_CONTAINS_LENGTH = 200;

const errorTreatments = ["rate_limit", "quota", "unavailable", "bad_request"] as const;

export const errorRuleSchema = z.strictObject({
  status: createIntegerSchema(200, 599)
    .refine((status) => status === 200 || status >= 400, "Must be 200, or from 400 to 599")
    .optional()
    .describe("The HTTP status, or 200 for an error inside a successful response. Default: any"),
  contains: createTextSchema(MAX_CONTAINS_LENGTH, "Must be text")
    .min(1, "Must not be empty")
    .describe("Plain text to find in the error body, in any letter case"),
  treatAs: z
    .enum(errorTreatments, { error: `Must be one of ${errorTreatments.join(", ")}` })
    .describe("How a matching error is classified"),
});

/** The first matching rule applies, before any built-in rule. */
export const errorRulesSchema = z
  .array(errorRuleSchema, { error: "Must be a list of rules" })
  .max(MAX_ERROR_RULES, `Must have at most ${MAX_ERROR_RULES} rules`);

export type ErrorRule = z.infer<typeof errorRuleSchema>;
