import * as z from "zod";
import { MAX_DURATION_MS } from "#core/time.ts";
import type { Settings } from "./config-snapshot.ts";
import { descriptions } from "./descriptions.ts";
import {
  createIntegerSchema,
  durationSchema,
  limitSchema,
  nameSchema,
  pageQueryFields,
  timeInputSchema,
  timeSchema,
} from "./fields.ts";

const MAX_RETENTION_DAYS = 36_500;

const durationOrZeroSchema = createIntegerSchema(0, MAX_DURATION_MS);

export const defaultSettings: Settings = {
  callConcurrency: null,
  activityConcurrency: null,
  defaultActivityConcurrency: 5,
  initialWaitMs: 300_000,
  pollIntervalMs: 60_000,
  timeoutMs: null,
  dedupMs: 60_000,
  detectActivities: true,
  subjectMaxFailures: 3,
  subjectMaxTokens: null,
  retentionDays: 90,
};

export const settingsSchema = z.strictObject({
  callConcurrency: limitSchema.describe("Maximum concurrent calls across all providers"),
  activityConcurrency: limitSchema.describe("Maximum concurrent activities across all projects"),
  defaultActivityConcurrency: limitSchema.describe(
    "The activity limit of a model, unless it or its provider has one",
  ),
  initialWaitMs: durationOrZeroSchema.describe(descriptions.initialWaitMs),
  pollIntervalMs: durationSchema.describe(descriptions.pollIntervalMs),
  timeoutMs: durationSchema.nullable().describe(descriptions.activityTimeoutMs),
  dedupMs: durationOrZeroSchema.nullable().describe("How long a repeated `dedupKey` is rejected"),
  detectActivities: z.boolean().describe("Whether each agent loop becomes an activity"),
  subjectMaxFailures: limitSchema.describe(
    "The number of consecutive failures that block a subject",
  ),
  subjectMaxTokens: limitSchema.describe("Maximum tokens that one subject may use"),
  retentionDays: createIntegerSchema(1, MAX_RETENTION_DAYS)
    .nullable()
    .describe("Days for which call records are kept; null keeps all. Totals are not deleted"),
});

const clearableTimings = {
  initialWaitMs: durationOrZeroSchema.nullable().describe(descriptions.initialWaitMs),
  pollIntervalMs: durationSchema.nullable().describe(descriptions.pollIntervalMs),
  timeoutMs: durationSchema.nullable().describe(descriptions.activityTimeoutMs),
};

/** `null` removes a limit, and resets `initialWaitMs` or `pollIntervalMs` to its default. */
export const settingsPatchSchema = settingsSchema.extend(clearableTimings).partial();

/** For a project, and for an agent type in one. */
export const concurrencyPatchSchema = z.strictObject({
  concurrency: limitSchema.optional().describe(descriptions.activityConcurrency),
});

export const agentTypeSchema = z.strictObject({
  project: z.string().describe(descriptions.project),
  name: z.string().describe("The agent type's name"),
  concurrency: limitSchema.describe(descriptions.activityConcurrency),
});

export const projectSchema = z.strictObject({
  name: z.string().describe("The project's name"),
  concurrency: limitSchema.describe(descriptions.activityConcurrency),
  agentTypes: z.array(agentTypeSchema).describe(descriptions.agentTypes),
});

export const categorySchema = z.strictObject({
  name: z.string().describe("The category's name"),
  model: nameSchema
    .regex(/^[^/]+\/.+$/, "Must be provider/model")
    .nullable()
    .describe(descriptions.activityModel),
  ...clearableTimings,
});

export const categoryPatchSchema = categorySchema.omit({ name: true }).partial();

export const putOptionsSchema = z.strictObject({
  createOnly: z
    .stringbool()
    .default(false)
    .describe("Fail with `conflict` if the entry exists, instead of changing it"),
});

export const limitScopes = ["global", "provider", "model", "project", "agent_type"] as const;

/** `null` is not set. The boolean is a provider's `paused`. */
const limitValueSchema = z.union([z.number(), z.literal("unlimited"), z.boolean()]).nullable();

export const limitChangeSchema = z.strictObject({
  changedAt: timeSchema.describe("When the limit changed"),
  scope: z.enum(limitScopes).describe("The kind of resource that has the limit"),
  providerId: z.string().nullable().describe("The provider's id"),
  model: z.string().nullable().describe("The model's name"),
  project: z.string().nullable().describe(descriptions.project),
  agentType: z.string().nullable().describe(descriptions.agentType),
  field: z.string().describe(descriptions.changedField),
  from: limitValueSchema.describe("The previous value"),
  to: limitValueSchema.describe("The new value"),
});

/** `provider` and `project` exclude the changes to other providers and projects. */
export const limitChangeQuerySchema = z.strictObject({
  from: timeInputSchema.optional().describe(descriptions.fromFilter),
  to: timeInputSchema.optional().describe(descriptions.toFilter),
  provider: nameSchema.optional().describe(descriptions.providerFilter),
  project: nameSchema.optional().describe(descriptions.project),
  ...pageQueryFields,
});

export type SettingsPatch = z.infer<typeof settingsPatchSchema>;
export type PutOptions = Partial<z.infer<typeof putOptionsSchema>>;
export type ConcurrencyPatch = z.infer<typeof concurrencyPatchSchema>;
export type Project = z.infer<typeof projectSchema>;
export type AgentType = z.infer<typeof agentTypeSchema>;
export type Category = z.infer<typeof categorySchema>;
export type CategoryPatch = z.infer<typeof categoryPatchSchema>;
export type LimitValue = z.infer<typeof limitValueSchema>;
export type LimitChange = z.infer<typeof limitChangeSchema>;
export type LimitChangeQuery = z.infer<typeof limitChangeQuerySchema>;
