import * as z from "zod";
import { subjectSchema } from "./activities.ts";
import { descriptions } from "./descriptions.ts";
import { limitSchema, timeSchema } from "./fields.ts";
import { callBlockerSchema, liveLimitsSchema } from "./live.ts";
import { historyFilterSchema } from "./stats.ts";

const providerEvidence = {
  providerId: z.string().describe("The provider's id"),
  concurrency: limitSchema.describe("The configured limit of the provider, or of `model`"),
  since: timeSchema.describe("A day ago, or later if a limit has changed since"),
  calls: z.int().describe("Like the other counts, of the whole provider since `since`"),
};

const rateLimitEvidence = {
  ...providerEvidence,
  model: z.string().nullable().describe("The model to set the limit on; null for the provider"),
  providerRateLimits: z.int().describe(descriptions.providerRateLimits),
  rateLimitedCalls: z.int().describe(descriptions.rateLimitedCalls),
  ...liveLimitsSchema.pick({ evidence: true, reportedLimits: true }).shape,
};

const limitTooHighSchema = z.strictObject({
  kind: z.literal("limit_too_high").describe("The finding"),
  ...rateLimitEvidence,
  suggestedConcurrency: z
    .int()
    .nullable()
    .describe(
      "The learned concurrency limit; null when `adaptive` is off and must be turned on to find it",
    ),
});

const rateTooHighSchema = z.strictObject({
  kind: z.literal("rate_too_high").describe("The finding"),
  ...rateLimitEvidence,
  setting: z.enum(["rpm", "tpm", "outputTpm"]).describe("The field to set"),
  limit: limitSchema.describe("The configured value of `setting`"),
  suggestedLimit: z.int().describe("The value to give `setting`"),
  source: z
    .enum(["learned", "reported"])
    .describe("Whether `suggestedLimit` is from rate-limit errors or from the provider's headers"),
});

const limitOnlyWaitsSchema = z.strictObject({
  kind: z.literal("limit_only_waits").describe("The finding"),
  ...providerEvidence,
  waitP95Ms: z.number().describe(descriptions.waitP95Ms),
  suggestedConcurrency: z.int().describe("The value to give the provider's `concurrency`"),
});

const callersGiveUpSchema = z.strictObject({
  kind: z.literal("callers_give_up").describe("The finding"),
  ...providerEvidence,
  calls: z
    .int()
    .describe("Like the other fields, of the calls since `since` that match the filters"),
  cancelledWhileQueuedCalls: z.int().describe("Calls whose client left while they waited"),
  medianWaitMs: z.number().describe("How long the latest of those calls waited"),
  blockedBy: callBlockerSchema.nullable().describe("The limit that most of them waited on"),
  maxWaitMs: z.int().describe("The provider's wait budget"),
});

const subjectKeepsFailingSchema = subjectSchema.extend({
  kind: z.literal("subject_keeps_failing").describe("The finding"),
  suggestedMaxFailures: z
    .int()
    .nullable()
    .describe("A value for `subjectMaxFailures`, when that is not set"),
});

export const adviceSchema = z.discriminatedUnion("kind", [
  limitTooHighSchema,
  rateTooHighSchema,
  limitOnlyWaitsSchema,
  callersGiveUpSchema,
  subjectKeepsFailingSchema,
]);

export const adviceQuerySchema = historyFilterSchema;

export const adviceListSchema = z.strictObject({
  items: z.array(adviceSchema).describe("One page of the list"),
  nextCursor: z.null().describe("The `cursor` of the next page; null on the last one"),
});

export type LimitTooHigh = z.infer<typeof limitTooHighSchema>;
export type RateTooHigh = z.infer<typeof rateTooHighSchema>;
export type LimitOnlyWaits = z.infer<typeof limitOnlyWaitsSchema>;
export type CallersGiveUp = z.infer<typeof callersGiveUpSchema>;
export type SubjectKeepsFailing = z.infer<typeof subjectKeepsFailingSchema>;
export type Advice = z.infer<typeof adviceSchema>;
