import * as z from "zod";
import { liveActivitiesSchema } from "./activities.ts";
import { attemptFailureKinds, priorities, rateUnits } from "./admission.ts";
import { descriptions } from "./descriptions.ts";
import { createQueryIntegerSchema, limitSchema, timeSchema } from "./fields.ts";
import { callLimitNames, limitCauses } from "./live-view.ts";

const MAX_LIVE_CALLS = 1000;

export const liveQuerySchema = z.strictObject({
  calls: createQueryIntegerSchema(0, MAX_LIVE_CALLS)
    .default(100)
    .describe("The maximum number of running calls to list, and of queued calls"),
  limits: z
    .stringbool()
    .default(true)
    .describe("If false, `providers`, `pools` and `activities.limits` are empty"),
});

const countsSchema = z.strictObject({
  running: z.int().describe("The number that hold a slot"),
  queued: z.int().describe(descriptions.queued),
  concurrency: limitSchema.describe(descriptions.callConcurrency),
});

export const liveLimitsSchema = countsSchema.extend({
  learnedConcurrency: z
    .int()
    .nullable()
    .describe("The inferred concurrency limit, if it is below the configured one"),
  learnedRpm: z
    .int()
    .nullable()
    .describe("The inferred requests per minute, if that is below the configured limit"),
  learnedTpm: z
    .int()
    .nullable()
    .describe("The inferred tokens per minute, if that is below the configured limit"),
  pausedUntil: timeSchema.nullable().describe("The end of the longest cooldown"),
  unavailableSince: timeSchema.nullable().describe("The start of an outage that has not ended"),
  evidence: z
    .strictObject({
      cause: z.enum(limitCauses).describe("What the provider's latest errors are attributed to"),
      isStable: z.boolean().describe("Whether probes have confirmed the cause"),
      model: z
        .string()
        .nullable()
        .describe("The model that got the errors; null if all models share the limit"),
      windowMs: z.int().nullable().describe("The period over which a learned rate is counted"),
      failureCount: z.int().describe("Failed attempts since the last hour without one"),
      lastFailedAt: timeSchema.describe("When the latest attempt failed"),
    })
    .nullable()
    .describe("What the latest failed attempts are attributed to"),
  reportedLimits: z
    .array(
      z.strictObject({
        unit: z.enum(rateUnits).describe("What the limit counts"),
        limit: z.number().nullable().describe("The provider's limit, if it reports one"),
        remaining: z.number().describe("How much of the limit was left"),
        windowMs: z
          .number()
          .nullable()
          .describe("The period that `limit` covers; null until it has been nearly exhausted"),
        reportedAt: timeSchema.describe("When the call with these headers was sent"),
      }),
    )
    .describe("The limits in the provider's latest rate-limit headers"),
});

export const callBlockerSchema = z.strictObject({
  limit: z.enum(callLimitNames).describe("The limit that blocks the call"),
  used: z.number().nullable().describe("How much of the limit is in use; null if it has no number"),
  max: z.number().nullable().describe("The value of the limit; null if it has no number"),
  description: z
    .string()
    .optional()
    .describe("For `activity`: which activity is queued, and on which limits"),
  cause: z
    .enum(attemptFailureKinds)
    .optional()
    .describe("For `backoff`: the provider's error that started the cooldown"),
});

export const liveProviderSchema = liveLimitsSchema.extend({
  id: z.string().describe(descriptions.providerRouteId),
  paused: z.boolean().describe(descriptions.paused),
  oldestWaitMs: z.number().nullable().describe(descriptions.oldestWaitMs),
  blockedBy: z.array(callBlockerSchema).describe("The limits that block the oldest queued call"),
  models: z
    .array(
      liveLimitsSchema.extend({
        model: z.string().describe("The model's name, exactly as calls give it"),
      }),
    )
    .describe("The models that are in use, or have a limit or a cooldown"),
});

const memberStates = [
  "available",
  "paused",
  "cooling_down",
  "down",
  "out_of_quota",
  "key_rejected",
] as const;

export const livePoolSchema = z.strictObject({
  id: z.string().describe("The pool's id"),
  queued: z.int().describe("The calls to the pool that are waiting. Each counts at one member too"),
  members: z
    .array(
      countsSchema.extend({
        provider: z.string().describe("The member's provider id"),
        weight: z.number().describe("The member's weight"),
        state: z
          .enum(memberStates)
          .describe("Why calls skip the member, for at least one model, unless it is `available`"),
      }),
    )
    .describe("The load and state of each member, including the calls that address it directly"),
});

export const liveCallSchema = z.strictObject({
  id: z.string().describe("The call's id"),
  providerId: z.string().describe("The provider's id"),
  poolId: z.string().nullable().describe("The pool that the call addressed, if any"),
  model: z.string().nullable().describe("The model's name"),
  keyId: z.string().describe(descriptions.keyId),
  activityId: z.string().nullable().describe(descriptions.activityId),
  project: z.string().nullable().describe(descriptions.project),
  agentType: z.string().nullable().describe(descriptions.agentType),
  subject: z.string().nullable().describe(descriptions.subject),
  priority: z.enum(priorities).describe(descriptions.priority),
  state: z.enum(["running", "queued"]).describe("Whether the call is at the provider or waiting"),
  startedAt: timeSchema.describe("When the call arrived"),
  waitedMs: z.number().describe(descriptions.waitedMs),
  attempts: z.int().describe(descriptions.attempts),
  blockedBy: z.array(callBlockerSchema).describe("The limits that block it"),
});

export const liveSchema = z.strictObject({
  now: timeSchema.describe("The server's time, for computing ages"),
  global: countsSchema.describe("The usage of all providers together"),
  providers: z.array(liveProviderSchema).describe("The usage of each provider"),
  pools: z.array(livePoolSchema).describe("The usage of each pool"),
  activities: liveActivitiesSchema.describe("The usage of the activity limits"),
  calls: z.array(liveCallSchema).describe("The oldest running and queued calls"),
});

export type Live = z.infer<typeof liveSchema>;
/** The limits of a provider or a model, and what was learned about them. */
export type LimitStatus = z.infer<typeof liveLimitsSchema>;
export type LiveProvider = z.infer<typeof liveProviderSchema>;
export type LivePool = z.infer<typeof livePoolSchema>;
export type MemberState = (typeof memberStates)[number];
export type LiveCall = z.infer<typeof liveCallSchema>;
