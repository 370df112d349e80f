import * as z from "zod";
import { MAX_DURATION_MS } from "#core/time.ts";
import { priorities } from "./admission.ts";
import { descriptions } from "./descriptions.ts";
import {
  createIntegerSchema,
  createPageSchema,
  createQueryIntegerSchema,
  durationSchema,
  limitSchema,
  nameSchema,
  pageQueryFields,
  timeInputSchema,
  timeSchema,
} from "./fields.ts";
import { wasteCauses } from "./waste-cause.ts";

const MAX_WAIT_MS = 3_600_000;
export const MAX_ERROR_LENGTH = 4000;

/** The statuses that a client may report. */
const finishStatuses = ["completed", "failed", "cancelled"] as const;

/** These make an activity's tokens waste, and its descendants' too. */
export const unsuccessfulStatuses = [
  "failed",
  "cancelled",
  "timed_out",
  "lost",
  "abandoned",
] as const;

export const activityStatuses = [
  "queued",
  "running",
  "completed",
  ...unsuccessfulStatuses,
  "unreported",
] as const;

/** Started through the API, named by a call's header, detected as an agent loop, or imported. */
export const activityOrigins = ["managed", "observed", "detected", "imported"] as const;

/** What a start does when no slot is free. */
export const ifBusyOptions = ["queue", "reject"] as const;

const limitKinds = [
  "global",
  "project",
  "agent_type",
  "model",
  "provider",
  "default",
  "subject",
] as const;

export type ActivityStatus = (typeof activityStatuses)[number];
export type LimitKind = (typeof limitKinds)[number];

export function isTerminalStatus(
  status: ActivityStatus,
): status is Exclude<ActivityStatus, "queued" | "running"> {
  return status !== "queued" && status !== "running";
}

/** Whether calls alone create and end an activity of this origin, which takes no slot. */
export function isImplicitOrigin(origin: Activity["origin"]): boolean {
  return origin === "observed" || origin === "detected";
}

export function isUnsuccessfulStatus(status: ActivityStatus): boolean {
  return unsuccessfulStatuses.some((candidate) => candidate === status);
}

/** The inferred termination of an observed activity, which a later call or finish corrects. */
export function isInferredStatus(status: ActivityStatus): boolean {
  return status === "abandoned" || status === "unreported";
}

/** Whether `status` stops the activity's calls and its descendants. */
export function isHaltingStatus(status: ActivityStatus): boolean {
  return isUnsuccessfulStatus(status) && !isInferredStatus(status);
}

/** An id goes in a path, where a dot segment would be lost. */
export const activityIdSchema = nameSchema.refine(
  (id) => id !== "." && id !== "..",
  "Must not be . or ..",
);

const modelSchema = nameSchema.regex(/^[^/]+\/.+$/, "Must be provider/model");

export const startActivitySchema = z.strictObject({
  id: activityIdSchema
    .nullish()
    .describe("Generated if omitted. Starting an existing id again returns that activity"),
  project: nameSchema.nullish().describe(descriptions.project),
  agentType: nameSchema.nullish().describe(descriptions.agentType),
  model: modelSchema.nullish().describe(descriptions.activityModel),
  category: nameSchema.nullish().describe(descriptions.category),
  subject: nameSchema.nullish().describe(descriptions.subject),
  parentId: nameSchema.nullish().describe(descriptions.parentId),
  priority: z.enum(priorities).nullish().describe(descriptions.priority),
  dedupKey: nameSchema.nullish().describe(descriptions.dedupKey),
  maxTokens: limitSchema.optional().describe(descriptions.maxTokens),
  ifBusy: z.enum(ifBusyOptions).nullish().describe(descriptions.ifBusy),
  waitMs: createIntegerSchema(0, MAX_WAIT_MS).nullish().describe(descriptions.waitMs),
  initialWaitMs: createIntegerSchema(0, MAX_DURATION_MS)
    .nullish()
    .describe(descriptions.initialWaitMs),
  pollIntervalMs: durationSchema.nullish().describe(descriptions.pollIntervalMs),
  timeoutMs: durationSchema.nullish().describe(descriptions.activityTimeoutMs),
});

export const finishActivitySchema = z.strictObject({
  status: z.enum(finishStatuses).describe("The activity's status"),
  reason: nameSchema.nullish().describe(descriptions.reason),
  /** A rejection of a long one would leave the slot in use. */
  error: z.string().nullish().describe(descriptions.activityError),
});

export const waitQuerySchema = z.strictObject({
  waitMs: createQueryIntegerSchema(0, MAX_WAIT_MS)
    .default(0)
    .describe("The maximum time to hold the request, waiting for the activity to change"),
});

export const watchQuerySchema = waitQuerySchema.extend({
  revision: createQueryIntegerSchema(0, Number.MAX_SAFE_INTEGER)
    .optional()
    .describe("The last `revision` seen. If the activity has changed, the response is immediate"),
  peek: z.stringbool().default(false).describe("Reads without keeping a queued activity alive"),
});

export const activityQuerySchema = z.strictObject({
  ...pageQueryFields,
  status: z
    .string()
    .transform((text) => [...new Set(text.split(","))])
    .pipe(z.array(z.enum(activityStatuses)))
    .optional()
    .describe("Only these statuses, separated by commas"),
  reason: nameSchema.optional().describe("Only activities that ended for this reason"),
  project: nameSchema.optional().describe(descriptions.project),
  agentType: nameSchema.optional().describe(descriptions.agentType),
  subject: nameSchema.optional().describe(descriptions.subject),
  provider: nameSchema.optional().describe(descriptions.providerFilter),
  model: nameSchema.optional().describe("The model's name"),
  parentId: nameSchema.optional().describe("Only the children of this activity"),
  topLevel: z.stringbool().optional().describe("If true, only activities with no parent"),
  totals: z.stringbool().optional().describe("If true, each activity also has `total`"),
  session: nameSchema.optional().describe("Only this `sessionId`"),
  key: nameSchema.optional().describe("The id of the client key that started the activity"),
  wasteCause: z
    .enum(wasteCauses)
    .optional()
    .describe("Only activities whose tokens are waste for this cause"),
  origin: z.enum(activityOrigins).optional().describe("Only activities of this origin"),
  from: timeInputSchema.optional().describe(descriptions.fromFilter),
  to: timeInputSchema.optional().describe(descriptions.toFilter),
  endedFrom: timeInputSchema
    .optional()
    .describe("Only those that ended at or after this time. The latest to end comes first"),
  endedTo: timeInputSchema
    .optional()
    .describe("Only those that ended before this time. The latest to end comes first"),
});

const countSchema = z.int().min(0);
const labelSchema = z.string().nullable();

export const blockerSchema = z.strictObject({
  limit: z.enum(limitKinds).describe("The kind of limit"),
  name: labelSchema.describe(
    "The project, `project/agentType`, provider, `provider/model` or subject that it limits",
  ),
  used: countSchema.describe("How much of the limit is in use"),
  max: countSchema.nullable().describe("The value of the limit; null if it has none"),
});

export const treeTotalsSchema = z.strictObject({
  activities: countSchema.describe("The number of activities that are summed"),
  calls: countSchema.describe("Calls that have ended"),
  inputTokens: countSchema.describe(descriptions.inputTokens),
  cachedInputTokens: countSchema.describe(descriptions.cachedInputTokens),
  outputTokens: countSchema.describe(descriptions.outputTokens),
  wastedTokens: countSchema.describe("Input and output"),
  costUsd: z.number().nullable().describe("Of what has a known price; null when nothing has one"),
  wastedCostUsd: z.number().nullable().describe("The same for waste"),
  unpricedTokens: countSchema.describe("Tokens that `costUsd` leaves out"),
  unpricedWastedTokens: countSchema.describe("Tokens that `wastedCostUsd` leaves out"),
  models: z.array(z.string()).describe("The distinct models of those calls"),
});

export const activitySchema = z.strictObject({
  id: z.string().describe("The activity's id"),
  origin: z
    .enum(activityOrigins)
    .describe("Started through the API, named by a header, detected as an agent loop, or imported"),
  status: z.enum(activityStatuses).describe("The activity's status"),
  reason: labelSchema.describe(descriptions.reason),
  error: labelSchema.describe(descriptions.activityError),
  project: labelSchema.describe(descriptions.project),
  agentType: labelSchema.describe(descriptions.agentType),
  subject: labelSchema.describe(descriptions.subject),
  category: labelSchema.describe(descriptions.category),
  model: labelSchema.describe(descriptions.activityModel),
  providerId: labelSchema.describe("The provider of `model`, or else of the activity's calls"),
  modelName: labelSchema.describe("The name in `model`, or else the model of the activity's calls"),
  parentId: labelSchema.describe(descriptions.parentId),
  sessionId: labelSchema.describe("The calling tool's own session id"),
  priority: z.enum(priorities).describe(descriptions.priority),
  dedupKey: labelSchema.describe(descriptions.dedupKey),
  maxTokens: countSchema.nullable().describe(descriptions.maxTokens),
  /** Only a managed activity has these two and the timings. */
  ifBusy: z.enum(ifBusyOptions).nullable().describe(descriptions.ifBusy),
  waitMs: countSchema.nullable().describe(descriptions.waitMs),
  initialWaitMs: countSchema.nullable().describe(descriptions.initialWaitMs),
  pollIntervalMs: countSchema.nullable().describe(descriptions.pollIntervalMs),
  timeoutMs: countSchema.nullable().describe(descriptions.activityTimeoutMs),
  createdAt: timeSchema.describe("When it was created"),
  startedAt: timeSchema.nullable().describe("When it left the queue"),
  endedAt: timeSchema.nullable().describe("When it reached a terminal status"),
  calls: countSchema.describe("The number of its own calls"),
  /** Of its own calls. `null` is unknown, in imported history. */
  inputTokens: countSchema.nullable().describe(descriptions.inputTokens),
  cachedInputTokens: countSchema.nullable().describe(descriptions.cachedInputTokens),
  outputTokens: countSchema.nullable().describe(descriptions.outputTokens),
  spentTokens: countSchema.describe("Input and output tokens, including descendants"),
  wasted: z.boolean().describe("Whether it or an ancestor ended unsuccessfully"),
  revision: countSchema.describe("Increases when its status changes or a child ends"),
  position: countSchema
    .optional()
    .describe("While queued: 1 is next among those that the same limit blocks"),
  blockedBy: z.array(blockerSchema).optional().describe("The limits that block it"),
  total: treeTotalsSchema.optional().describe("In a list with `totals=true`: with its descendants"),
});

export const activityDetailSchema = activitySchema.extend({
  children: z.array(activitySchema).describe("Its direct children"),
});

export const activityPageSchema = createPageSchema(activitySchema);

export const subjectNameSchema = z.strictObject({
  project: nameSchema.nullish().describe(descriptions.project),
  agentType: nameSchema.nullish().describe(descriptions.agentType),
  subject: nameSchema.describe(descriptions.subject),
});

export const subjectQuerySchema = z.strictObject({
  ...pageQueryFields,
  state: z
    .enum(["failing", "blocked"])
    .default("failing")
    .describe("`blocked` excludes subjects that are failing but may still run"),
});

export const subjectSchema = z.strictObject({
  project: labelSchema.describe(descriptions.project),
  agentType: labelSchema.describe(descriptions.agentType),
  subject: z.string().describe(descriptions.subject),
  failures: countSchema.describe("Consecutive failed activities"),
  timesBlocked: countSchema.describe("Blocks since the subject last completed or was cleared"),
  blockedUntil: timeSchema.nullable().describe("The end of the current block for failures"),
  spentTokens: countSchema.describe("Tokens since the subject was last cleared"),
  overBudget: z.boolean().describe("Whether `spentTokens` has reached `subjectMaxTokens`"),
  lastFailedAt: timeSchema.nullable().describe("When its latest failed activity ended"),
  lastError: labelSchema.describe("The error, reason or status of that activity"),
});

export const subjectPageSchema = createPageSchema(subjectSchema);

export const liveLimitSchema = z.strictObject({
  ...blockerSchema.shape,
  project: labelSchema.describe(descriptions.project),
  agentType: labelSchema.describe(descriptions.agentType),
  model: labelSchema.describe("The `provider/model` that it limits, if any"),
  queued: countSchema.describe(descriptions.queued),
  oldestWaitMs: countSchema.nullable().describe(descriptions.oldestWaitMs),
});

export const liveActivitiesSchema = z.strictObject({
  running: countSchema.describe("Slots in use. An inherited slot counts once"),
  queued: countSchema.describe(descriptions.queued),
  observed: countSchema.describe("Running observed and detected activities, which take no slot"),
  limits: z.array(liveLimitSchema).describe("The usage of each activity limit"),
});

export type StartActivity = z.infer<typeof startActivitySchema>;
export type FinishActivity = z.infer<typeof finishActivitySchema>;
export type WatchQuery = z.infer<typeof watchQuerySchema>;
export type ActivityQuery = z.infer<typeof activityQuerySchema>;
export type Blocker = z.infer<typeof blockerSchema>;
export type TreeTotals = z.infer<typeof treeTotalsSchema>;
export type Activity = z.infer<typeof activitySchema>;
export type ActivityDetail = z.infer<typeof activityDetailSchema>;
export type SubjectName = z.infer<typeof subjectNameSchema>;
export type SubjectQuery = z.infer<typeof subjectQuerySchema>;
export type Subject = z.infer<typeof subjectSchema>;
export type LiveLimit = z.infer<typeof liveLimitSchema>;
export type LiveActivities = z.infer<typeof liveActivitiesSchema>;
