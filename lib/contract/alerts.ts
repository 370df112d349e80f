import * as z from "zod";
import { MAX_URL_LENGTH } from "./base-url.ts";
import { descriptions } from "./descriptions.ts";
import { durationSchema, nameSchema, timeSchema } from "./fields.ts";

export const alertEvents = [
  "calls.rate_limited",
  "quota.exhausted",
  "provider.unavailable",
  "queue.long",
  "subject.blocked",
  "key.budget",
] as const;

const messageTypeSchema = z.enum([
  ...alertEvents,
  ...alertEvents.map((event) => `${event}.resolved` as const),
  "alert.test",
]);

const messageDataSchema = z
  .record(z.string(), z.union([z.string(), z.number(), z.null()]))
  .describe("The provider, queue, subject or key concerned, and the event's details");

export const alertDefaults = {
  events: [...alertEvents],
  callWaitMs: 60_000,
  activityWaitMs: 30 * 60_000,
};

const urlSchema = z
  .url({ protocol: /^https?$/, error: "Must be a URL that starts with http:// or https://" })
  .max(MAX_URL_LENGTH, `Must be at most ${MAX_URL_LENGTH} characters`)
  .refine((url) => !/^\w+:\/\/[^/?#]*@/.test(url), "Must not hold a user name or password")
  .meta({ writeOnly: true });

const ruleFields = {
  name: nameSchema.describe("The alert's name"),
  events: z
    .array(z.enum(alertEvents))
    .min(1, "Choose at least one")
    .max(alertEvents.length, "Must name each event once")
    .describe(descriptions.events),
  callWaitMs: durationSchema.describe(descriptions.callWaitMs),
  activityWaitMs: durationSchema.describe(descriptions.activityWaitMs),
};

/** An omitted field keeps its value; `null` restores its default. */
export const alertPatchSchema = z
  .strictObject({
    name: nameSchema.describe("The alert's name"),
    url: urlSchema.describe(descriptions.webhookUrl),
    events: ruleFields.events.nullable().describe(descriptions.events),
    callWaitMs: durationSchema.nullable().describe(descriptions.callWaitMs),
    activityWaitMs: durationSchema.nullable().describe(descriptions.activityWaitMs),
  })
  .partial();

export const newAlertSchema = alertPatchSchema.extend({
  name: nameSchema.describe("The alert's name"),
  url: urlSchema.describe(descriptions.webhookUrl),
});

export const deliverySchema = z.strictObject({
  type: messageTypeSchema.describe(descriptions.messageType),
  at: timeSchema.describe("When the attempt began"),
  ok: z.boolean().describe("Whether the receiver returned a 2xx status"),
  status: z.int().nullable().describe("The receiver's HTTP status; null without a response"),
  message: z.string().describe(descriptions.message),
});

const firingCauseSchema = z.strictObject({
  type: z.enum(alertEvents).describe("The event"),
  since: timeSchema.describe("When the cause was first detected"),
  text: z.string().describe("The text of its message, not escaped"),
  data: messageDataSchema,
});

export const alertSchema = z.strictObject({
  id: z.string().describe("The alert's id"),
  ...ruleFields,
  host: z.string().describe("The URL's host. The path is often a secret, so it is never returned"),
  createdAt: timeSchema.describe("When it was created"),
  firing: z.array(firingCauseSchema).describe("The unresolved causes, oldest first"),
  lastDelivery: deliverySchema.nullable().describe("The last attempt at the current URL"),
  pendingMessages: z.int().describe("Messages that are being sent, or wait for a retry"),
});

export const createdAlertSchema = alertSchema.extend({
  secret: z.string().describe("Verifies the signatures. It is never shown again"),
});

export const alertMessageSchema = z.strictObject({
  type: messageTypeSchema.describe(descriptions.messageType),
  timestamp: timeSchema.describe("When the message was created"),
  data: messageDataSchema,
  text: z.string().describe("Human-readable text, escaped as Slack requires"),
  mrkdwn: z.literal(false).describe("Stops Slack from formatting `text`"),
  unfurl_links: z.literal(false).describe("Stops Slack from fetching links in `text`"),
});

export type AlertEvent = (typeof alertEvents)[number];
export type AlertPatch = z.infer<typeof alertPatchSchema>;
export type NewAlert = z.infer<typeof newAlertSchema>;
export type Delivery = z.infer<typeof deliverySchema>;
export type Alert = z.infer<typeof alertSchema>;
export type CreatedAlert = z.infer<typeof createdAlertSchema>;
export type AlertMessage = z.infer<typeof alertMessageSchema>;

/** A condition that an alert has reported, and does not report again while it lasts. */
export interface AlertCause {
  /** What the alert reported. */
  payload: z.infer<typeof firingCauseSchema>;
  /** The condition expires at this time unless it is observed again. */
  endsAt: number;
  /** Whether expiry alone does not end it: a quota stays exhausted while there are no calls. */
  awaitsRecovery: boolean;
}

export interface PendingMessage {
  /** The same on every attempt, so that a receiver can deduplicate. */
  readonly id: string;
  readonly message: AlertMessage;
  /** Messages with the same cause are delivered in order. */
  readonly causeKey?: string;
  failures: number;
  dueAt: number;
}

/** The alert state that persists across a restart. */
export interface AlertProgress {
  /** By event and scope. Version 0.1.0 stored no `payload`, and kept a cause after its end. */
  causes: Record<string, Omit<AlertCause, "payload"> & Partial<AlertCause>>;
  pending: PendingMessage[];
  lastDelivery: Delivery | null;
}
