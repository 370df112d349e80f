import * as z from "zod";
import { configChangeSchema } from "./config-document.ts";
import { descriptions } from "./descriptions.ts";
import { pageQueryFields, timeInputSchema, timeSchema } from "./fields.ts";

const { resource } = configChangeSchema.shape;

export const auditEntrySchema = z.strictObject({
  id: z.int().describe("Increases with each entry"),
  changedAt: timeSchema.describe("When the change was made"),
  actor: z
    .string()
    .describe(
      "`admin` for the admin token, `session_…` for one signed-in browser, or `server` for the file that is applied at start",
    ),
  address: z.string().nullable().describe("The IP address of the request; null for `server`"),
  request: z
    .string()
    .nullable()
    .describe("The route, such as `PUT /api/config`; null for `server`"),
  ...configChangeSchema.shape,
  name: z.string().nullable().describe("The resource's name or id; null for the settings"),
  resourceId: z.string().nullable().describe("The id of a key or an alert"),
});

export const auditQuerySchema = z.strictObject({
  from: timeInputSchema.optional().describe(descriptions.fromFilter),
  to: timeInputSchema.optional().describe(descriptions.toFilter),
  resource: resource.optional().describe("Only changes to this kind of resource"),
  actor: z.string().max(100).optional().describe("Only changes by this actor"),
  ...pageQueryFields,
});

export type AuditEntry = z.infer<typeof auditEntrySchema>;
export type AuditQuery = z.infer<typeof auditQuerySchema>;
export type AuditSource = Pick<AuditEntry, "actor" | "address" | "request">;
