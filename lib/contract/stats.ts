import * as z from "zod";
import { descriptions } from "./descriptions.ts";
import { createQueryIntegerSchema, nameSchema, timeInputSchema, timeSchema } from "./fields.ts";

export const MAX_BUCKETS = 5000;
const MAX_WASTE_ROWS = 200;

const bucketSizes = ["minute", "quarter_hour", "hour", "day", "month"] as const;
export type BucketSize = (typeof bucketSizes)[number];

/** Stored by index, so only append to this list. */
export const wasteDimensions = [
  "cause",
  "provider",
  "model",
  "project",
  "agentType",
  "subject",
  "key",
] as const;
export type WasteDimension = (typeof wasteDimensions)[number];

function isTimeZone(timeZone: string): boolean {
  try {
    new Temporal.ZonedDateTime(0n, timeZone);
    return true;
  } catch {
    return false;
  }
}

export const historyFilterSchema = z.strictObject({
  provider: nameSchema.optional().describe(descriptions.providerFilter),
  project: nameSchema.optional().describe(descriptions.project),
  key: nameSchema.optional().describe("A client key's id"),
});
export type HistoryFilter = z.infer<typeof historyFilterSchema>;

const selectionFields = {
  from: timeInputSchema.optional().describe("24 hours before `to` when omitted"),
  to: timeInputSchema.optional().describe("Exclusive. The end of this minute when omitted"),
  ...historyFilterSchema.shape,
};

export const statsQuerySchema = z.strictObject({
  ...selectionFields,
  bucket: z.enum(bucketSizes).optional().describe("Chosen from the range when omitted"),
  tz: z
    .string()
    .max(64)
    .refine(isTimeZone, "Must be an IANA time zone, such as Europe/Paris")
    .default("UTC")
    .describe("The IANA time zone in which buckets begin"),
});
export type StatsQuery = z.infer<typeof statsQuerySchema>;

const countSchema = z.number().nonnegative();
const costSchema = countSchema.nullable();

export const totalsSchema = z.strictObject({
  calls: countSchema.describe("The number of calls"),
  failedCalls: countSchema.describe("Calls with any outcome but `ok` and `cancelled`"),
  cancelledWhileQueuedCalls: countSchema.describe("Calls whose client left while they waited"),
  providerRateLimits: countSchema.describe("Attempts that a provider rate-limited"),
  providerFaults: countSchema.describe("Attempts that ended in a provider error or a timeout"),
  absorbedRateLimits: countSchema.describe("Provider rate limits that no caller received"),
  rateLimitedCalls: countSchema.describe(descriptions.rateLimitedCalls),
  estimatedCalls: countSchema.describe("Calls whose tokens are an estimate"),
  endedActivities: countSchema.describe("Activities that reached any terminal status"),
  completedActivities: countSchema.describe(descriptions.completedActivities),
  failedActivities: countSchema.describe(descriptions.failedActivities),
  rateLimitedActivities: countSchema.describe(descriptions.rateLimitedActivities),
  inputTokens: countSchema.describe(descriptions.inputTokens),
  cachedInputTokens: countSchema.describe(descriptions.cachedInputTokens),
  outputTokens: countSchema.describe(descriptions.outputTokens),
  wastedInputTokens: countSchema.describe(descriptions.wastedInputTokens),
  wastedOutputTokens: countSchema.describe(
    "Output tokens of failed or cancelled calls and activities",
  ),
  rateLimitWastedInputTokens: countSchema.describe(descriptions.rateLimitWastedInputTokens),
  importedWastedTokens: countSchema.describe(
    "Wasted input and output of imported activities, which have no calls",
  ),
  costUsd: costSchema.describe("Of the tokens with a known price; null when none of them has one"),
  wastedCostUsd: costSchema.describe(
    "The cost of the wasted tokens that have a known price, in US dollars",
  ),
  unpricedTokens: countSchema.describe("Tokens that `costUsd` excludes"),
  unpricedWastedTokens: countSchema.describe("Tokens that `wastedCostUsd` excludes"),
  unpricedCalls: countSchema.describe("Audio and image calls with no tokens and no known cost"),
  waitP50Ms: countSchema.nullable().describe("Within 10%; null without calls"),
  waitP95Ms: countSchema.nullable().describe(descriptions.waitP95Ms),
  busyMs: countSchema.describe("Time that finished calls spent at the provider"),
  meanConcurrency: countSchema.describe("`busyMs` divided by the elapsed time"),
});
export type Totals = z.infer<typeof totalsSchema>;

export const statsPointSchema = totalsSchema.extend({
  start: timeSchema.describe("For the first bucket this can lie before `from`"),
  end: timeSchema.describe("The end of the bucket, exclusive"),
});
export type StatsPoint = z.infer<typeof statsPointSchema>;

export const statsSchema = z.strictObject({
  from: timeSchema.describe("The start of the range"),
  to: timeSchema.describe("The end of the range"),
  bucket: z.enum(bucketSizes).describe("The size of each bucket in `series`"),
  totals: totalsSchema.describe(descriptions.totals),
  series: z.array(statsPointSchema).describe("The totals of each bucket"),
  history: z
    .strictObject({
      from: timeSchema.describe("The start of the range"),
      to: timeSchema.describe("The end of the range"),
    })
    .nullable()
    .describe("The time range of all data, regardless of the requested range and filters"),
  importPending: z
    .boolean()
    .describe("Whether a large import or its undoing is only partly counted"),
});
export type Stats = z.infer<typeof statsSchema>;

export const providerStatsQuerySchema = z.strictObject(selectionFields);
export type ProviderStatsQuery = z.infer<typeof providerStatsQuerySchema>;

export const providerTotalsSchema = totalsSchema.extend({
  providerId: z.string().describe("The provider's id"),
});
export type ProviderTotals = z.infer<typeof providerTotalsSchema>;

export const providerStatsSchema = z.strictObject({
  from: timeSchema.describe("The start of the range"),
  to: timeSchema.describe("The end of the range"),
  items: z
    .array(providerTotalsSchema)
    .describe("Each provider with anything counted in the range, also if it was deleted"),
});
export type ProviderStats = z.infer<typeof providerStatsSchema>;

const providerNameSchema = z.strictObject({
  id: z.string().describe("The provider's id"),
  label: z.string().describe("Its latest label"),
  deleted: z.boolean().describe("Whether the provider was deleted"),
});

const keyNameSchema = z.strictObject({
  id: z.string().describe("The key's id"),
  name: z.string().describe("The key's name"),
  revoked: z.boolean().describe("Whether the key was revoked"),
});

export const namesSchema = z.strictObject({
  providers: z.array(providerNameSchema).describe("Those that are configured or have history"),
  keys: z.array(keyNameSchema).describe("The admin token and every key"),
});
export type Names = z.infer<typeof namesSchema>;

export const wasteQuerySchema = z.strictObject({
  ...selectionFields,
  by: z.enum(wasteDimensions).default("cause").describe("`subject` cannot be used with `key`"),
  limit: createQueryIntegerSchema(1, MAX_WASTE_ROWS).default(20).describe(descriptions.limit),
});
export type WasteQuery = z.infer<typeof wasteQuerySchema>;

export const wasteRowSchema = totalsSchema.extend({
  name: z.string().nullable().describe("null for everything that lacks this label"),
  providerId: z.string().nullable().describe("Set for a model"),
  project: z.string().nullable().describe("Set for a subject"),
  agentType: z.string().nullable().describe("Set for a subject"),
});
export type WasteRow = z.infer<typeof wasteRowSchema>;

export const wasteSchema = z.strictObject({
  from: timeSchema.describe("The start of the range"),
  to: timeSchema.describe("The end of the range"),
  by: z.enum(wasteDimensions).describe("The label that rows are grouped by"),
  totals: totalsSchema.describe(descriptions.totals),
  items: z.array(wasteRowSchema).describe("Rows with any waste, most wasted tokens first"),
});
export type Waste = z.infer<typeof wasteSchema>;
