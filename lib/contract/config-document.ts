import * as z from "zod";
import { alertPatchSchema } from "./alerts.ts";
import { categoryPatchSchema, concurrencyPatchSchema, settingsPatchSchema } from "./config.ts";
import { descriptions } from "./descriptions.ts";
import { errorRulesSchema } from "./error-rules.ts";
import { nameSchema } from "./fields.ts";
import { keyPolicyPatchSchema, keySchema } from "./keys.ts";
import { newPoolSchema, poolMemberSchema } from "./pools.ts";
import { modelPatchSchema, providerIdSchema, providerPatchSchema } from "./providers.ts";
import { resourceKinds } from "./resource-kinds.ts";

/** Lists, not maps, so that any name is valid: `__proto__` as well as `1.10`. */
function createUniqueListSchema<Key extends string, Entry extends z.ZodType<Record<Key, string>>>(
  key: Key,
  entry: Entry,
): z.ZodOptional<z.ZodArray<Entry>> {
  return z
    .array(entry, { error: `Must be a list of entries, each with its ${key}` })
    .superRefine((entries, context) => {
      const seen = new Set<string>();
      for (const [index, { [key]: name }] of entries.entries()) {
        if (seen.has(name)) {
          context.addIssue({ code: "custom", path: [index, key], message: "Is listed twice" });
        }
        seen.add(name);
      }
    })
    .optional();
}

const nameField = { name: nameSchema.describe("The entry's name") };

const providerEntrySchema = providerPatchSchema.extend({
  id: providerIdSchema.describe(descriptions.providerRouteId),
  models: createUniqueListSchema("name", modelPatchSchema.extend(nameField)).describe(
    "The models that have their own limits or prices",
  ),
});

const poolEntrySchema = newPoolSchema.partial({ members: true });

const projectEntrySchema = concurrencyPatchSchema.extend({
  ...nameField,
  agentTypes: createUniqueListSchema("name", concurrencyPatchSchema.extend(nameField)).describe(
    descriptions.agentTypes,
  ),
});

const keyEntrySchema = z.strictObject({
  name: nameSchema.describe("The entry applies to every key of this name"),
  id: nameSchema.optional().describe("Selects one of several keys of that name"),
  ...keyPolicyPatchSchema.shape,
});

const alertEntrySchema = alertPatchSchema.extend({
  name: nameSchema.describe("The entry applies to the alert of this name"),
  id: nameSchema.optional().describe("Selects one of several alerts of that name, or renames one"),
  url: alertPatchSchema.shape.url.describe("The webhook's URL. A new alert needs it"),
  secret: z
    .string()
    .regex(
      /^whsec_(?=.{32,88}$)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
      "Must be whsec_ and 24 to 64 bytes in base64",
    )
    .optional()
    .meta({
      writeOnly: true,
      description: "Signs the messages. A new alert without it gets a random one",
    }),
});

export const configDocumentSchema = z.strictObject({
  settings: settingsPatchSchema.optional().describe("The global settings"),
  providers: createUniqueListSchema("id", providerEntrySchema).describe(descriptions.providers),
  pools: createUniqueListSchema("id", poolEntrySchema).describe("The pools of providers"),
  projects: createUniqueListSchema("name", projectEntrySchema).describe(
    "The projects, with their agent types",
  ),
  categories: createUniqueListSchema("name", categoryPatchSchema.extend(nameField)).describe(
    "The categories of activities",
  ),
  keys: z
    .array(keyEntrySchema, { error: "Must be a list of entries, each with its name" })
    .optional()
    .describe("The policies of keys that exist. Without it, `prune` changes no key"),
  alerts: z
    .array(alertEntrySchema, { error: "Must be a list of entries, each with its name" })
    .max(1000, "Must have at most 1000 entries")
    .optional()
    .describe("The alerts. Without it, `prune` changes no alert"),
});

/** The exported form: complete, and without secrets. */
export const exportedConfigSchema = configDocumentSchema
  .extend({
    providers: z
      .array(
        providerEntrySchema
          .omit({ apiKey: true, headers: true })
          .extend({ baseUrl: z.string().describe(descriptions.baseUrl) }),
      )
      .describe(descriptions.providers),
  })
  .required()
  .extend({
    keys: z
      .array(keyEntrySchema.extend({ expiresAt: keySchema.shape.expiresAt.optional() }))
      .optional()
      .describe(
        "The keys that have a policy. Omitted for a read-only key, which may not read them",
      ),
    alerts: z
      .array(alertEntrySchema.omit({ url: true, secret: true }))
      .optional()
      .describe("The alerts. Omitted for a read-only key, which may not read them"),
  });

export const applyOptionsSchema = z.strictObject({
  dryRun: z.stringbool().default(false).describe("List the changes, and make none"),
  prune: z
    .stringbool()
    .default(false)
    .describe("Remove or reset everything that the document omits, except stored secrets"),
});

const valueSchema = z
  .union([
    z.string(),
    z.number(),
    z.boolean(),
    errorRulesSchema,
    z.array(poolMemberSchema),
    z.array(z.string()),
  ])
  .nullable();

export const configChangeSchema = z.strictObject({
  action: z.enum(["create", "update", "delete"]).describe("What happens to the resource"),
  resource: z.enum(resourceKinds).describe("The kind of resource"),
  parent: z.string().nullable().describe("A model's provider, or an agent type's project"),
  name: z.string().nullable().describe("The resource's name"),
  fields: z
    .array(
      z.strictObject({
        field: z.string().describe(descriptions.changedField),
        from: valueSchema.describe("The previous value"),
        to: valueSchema.describe("The new value"),
      }),
    )
    .describe("The changed fields"),
});

export const applyResultSchema = z.strictObject({
  dryRun: z.boolean().describe("Whether the changes were only listed"),
  changes: z.array(configChangeSchema).describe("The differences from the previous configuration"),
  skippedAlerts: z
    .array(z.string())
    .optional()
    .describe("The names of alerts that do not exist and have no `url`, if there are any"),
});

export type ProviderEntry = z.infer<typeof providerEntrySchema>;
export type PoolEntry = z.infer<typeof poolEntrySchema>;
export type AlertEntry = z.infer<typeof alertEntrySchema>;
export type KeyEntry = z.infer<typeof keyEntrySchema>;
export type ConfigDocument = z.infer<typeof configDocumentSchema>;
export type ExportedConfig = z.infer<typeof exportedConfigSchema>;
export type ApplyOptions = z.infer<typeof applyOptionsSchema>;
export type ConfigChange = z.infer<typeof configChangeSchema>;
export type ApplyResult = z.infer<typeof applyResultSchema>;
