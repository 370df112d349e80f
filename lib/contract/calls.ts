import * as z from "zod";
import { callOutcomes } from "./call-record.ts";
import { descriptions } from "./descriptions.ts";
import {
  createPageSchema,
  nameSchema,
  pageQueryFields,
  timeInputSchema,
  timeSchema,
} from "./fields.ts";
import { callBlockerSchema } from "./live.ts";
import { wasteCauses } from "./waste-cause.ts";

export const callFilterSchema = z.strictObject({
  provider: nameSchema
    .optional()
    .describe(
      "The provider of the last attempt, or the one that sent a rate-limit error if those are selected",
    ),
  model: nameSchema.optional().describe("The model's name"),
  activity: nameSchema.optional().describe("Only the calls of this activity"),
  project: nameSchema.optional().describe(descriptions.project),
  agentType: nameSchema.optional().describe(descriptions.agentType),
  subject: nameSchema.optional().describe(descriptions.subject),
  key: nameSchema.optional().describe("A client key's id"),
  outcome: z
    .enum([...callOutcomes, "failed", "not_failed"])
    .optional()
    .describe("`failed` is every outcome but `ok` and `cancelled`, which are `not_failed`"),
  providerRateLimited: z
    .stringbool()
    .optional()
    .describe("Whether any attempt got a rate-limit error: from `provider`, if that is set"),
  rateLimitAbsorbed: z
    .literal("true")
    .transform(Boolean)
    .optional()
    .describe("As `providerRateLimited=true`, without the calls that ended `rate_limited`"),
  cancelledWhileQueued: z
    .stringbool()
    .optional()
    .describe("Whether the client disconnected while the call was queued"),
  wasteCause: z
    .enum([...wasteCauses, "any", "none"])
    .optional()
    .describe("Why a call's tokens are waste; `any` for every cause, and `none` if they are not"),
  from: timeInputSchema.optional().describe(descriptions.fromFilter),
  to: timeInputSchema.optional().describe("Exclusive"),
});
export type CallFilter = z.infer<typeof callFilterSchema>;

export const callQuerySchema = callFilterSchema.extend({
  ...pageQueryFields,
  cursor: z
    .string()
    .regex(/^\d{1,16}$/, "Must be the `nextCursor` of an earlier page")
    .optional()
    .describe(descriptions.cursor),
});
export type CallQuery = z.infer<typeof callQuerySchema>;

export const attemptSchema = z.strictObject({
  providerId: z.string().describe("The provider's id"),
  model: z.string().optional().describe("In a call to a pool: the member's name for the model"),
  offsetMs: z.number().describe("From the call's arrival"),
  durationMs: z.number().describe(descriptions.providerDurationMs),
  status: z.int().nullable().describe(descriptions.providerStatus),
  result: z.string().describe("How the attempt ended, such as `ok` or `rate_limit`"),
  errorCode: z.string().nullable().describe(descriptions.errorCode),
  retryAfterMs: z.number().nullable().describe("The delay that the provider requested"),
  isUnrecognized: z
    .literal(true)
    .optional()
    .describe("Present if no rule matched the provider's error, so its status classified it"),
  isRequestSpecific: z
    .literal(true)
    .optional()
    .describe("Present if the account rejected only this request, which another may accept"),
});
export type Attempt = z.infer<typeof attemptSchema>;

export const callSchema = z.strictObject({
  id: z.string().describe("The call's id"),
  providerId: z.string().describe("The provider of the last attempt"),
  overflowedFrom: z
    .string()
    .nullable()
    .describe("The requested provider, if the call overflowed to another"),
  model: z.string().nullable().describe("The model's name"),
  keyId: z.string().describe(descriptions.keyId),
  activityId: z.string().nullable().describe(descriptions.activityId),
  project: z.string().nullable().describe(descriptions.project),
  agentType: z.string().nullable().describe(descriptions.agentType),
  subject: z.string().nullable().describe(descriptions.subject),
  method: z.string().describe("The HTTP method"),
  path: z.string().describe("The path at the provider, without the query, which can contain a key"),
  streamed: z.boolean().describe("Whether the response was a stream"),
  startedAt: timeSchema.describe("When the call arrived"),
  status: z
    .int()
    .describe("The status sent to the client; 499 if it disconnected before a response"),
  outcome: z.enum(callOutcomes).describe("How the call ended"),
  errorCode: z.string().nullable().describe(descriptions.errorCode),
  attempts: z.int().describe(descriptions.attempts),
  providerRateLimits: z.int().describe(descriptions.providerRateLimits),
  waitedMs: z.number().describe(descriptions.waitedMs),
  durationMs: z.number().describe("From arrival to the last byte, waiting included"),
  inputTokens: z.number().describe(descriptions.inputTokens),
  cachedInputTokens: z.number().describe(descriptions.cachedInputTokens),
  cacheWriteTokens: z.number().describe("Input tokens that were written to a cache"),
  outputTokens: z.number().describe(descriptions.outputTokens),
  usageEstimated: z.boolean().describe("Whether the token counts are estimates"),
  wasteCause: z.enum(wasteCauses).nullable().describe("Why its tokens are waste, if they are"),
  poolId: z.string().nullable().describe("The pool that the call addressed, if any"),
  costUsd: z
    .number()
    .nullable()
    .describe("Of what has a known price, in US dollars; null when nothing has one"),
  cancelledWhileQueued: z.boolean().describe("The client disconnected while the call was queued"),
  blockedBy: z
    .array(callBlockerSchema)
    .describe("The limits of the requested provider that the call waited on, longest first"),
  attemptLog: z.array(attemptSchema).describe("The attempts, in order"),
});
export type Call = z.infer<typeof callSchema>;

export const callPageSchema = createPageSchema(callSchema);
