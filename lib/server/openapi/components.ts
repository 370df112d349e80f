import * as z from "zod";
import * as activities from "#contract/activities.ts";
import * as activityTree from "#contract/activity-tree.ts";
import * as advice from "#contract/advice.ts";
import * as alerts from "#contract/alerts.ts";
import * as audit from "#contract/audit.ts";
import * as calls from "#contract/calls.ts";
import * as configuration from "#contract/config.ts";
import * as configDocument from "#contract/config-document.ts";
import * as health from "#contract/health.ts";
import * as imports from "#contract/imports.ts";
import * as keys from "#contract/keys.ts";
import * as live from "#contract/live.ts";
import type { Content, JsonSchema } from "#contract/openapi.ts";
import * as openapi from "#contract/openapi.ts";
import * as pools from "#contract/pools.ts";
import * as providers from "#contract/providers.ts";
import * as replicas from "#contract/replicas.ts";
import * as sessions from "#contract/sessions.ts";
import * as stats from "#contract/stats.ts";

const contractModules: object[] = [
  activities,
  activityTree,
  advice,
  alerts,
  audit,
  calls,
  configDocument,
  configuration,
  health,
  imports,
  keys,
  live,
  openapi,
  pools,
  providers,
  replicas,
  sessions,
  stats,
];

/** For `z.toJSONSchema`. Describes the input, before any transform. */
export const jsonSchemaOptions = {
  io: "input",
  override({ zodSchema, jsonSchema }: { zodSchema: unknown; jsonSchema: JsonSchema }): void {
    // These keywords only repeat what `format` and `type` imply.
    if (jsonSchema.format?.startsWith("date")) delete jsonSchema.pattern;
    if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
    if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    // OpenAPI types a query parameter by its decoded value, whereas zod types it as a string.
    if (zodSchema instanceof z.ZodCodec && zodSchema.out instanceof z.ZodBoolean) {
      jsonSchema.type = "boolean";
    }
    if (zodSchema instanceof z.ZodDefault) jsonSchema.default = zodSchema.def.defaultValue;
  },
} as const;

const SCHEMA_REFERENCE = /"#\/components\/schemas\/(\w+)"/g;
const getSchemaUri = (name: string): string => `#/components/schemas/${name}`;

export function capitalizeWord(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/** The document's named schemas. An object schema exported as `keySchema` is named `Key`. */
export class SchemaComponents {
  readonly #names = new Map<z.ZodType, string>();

  constructor() {
    for (const [exportName, value] of contractModules.flatMap(Object.entries)) {
      if (value instanceof z.ZodObject || value instanceof z.ZodDiscriminatedUnion) {
        this.#names.getOrInsert(value, capitalizeWord(exportName.replace(/Schema$/, "")));
      }
    }
  }

  /** JSON content that references `schema`. `fallbackName` is used if no module exports it. */
  describeContent(schema: z.ZodType, fallbackName = ""): Content {
    const name = this.#names.getOrInsert(schema, capitalizeWord(fallbackName));
    return { "application/json": { schema: { $ref: getSchemaUri(name) } } };
  }

  /** The schemas that `root` references directly or transitively, sorted by name. */
  getReferencedSchemas(root: object): Record<string, JsonSchema> {
    const registry = z.registry<{ id: string }>();
    for (const [schema, id] of this.#names) registry.add(schema, { id });
    const { schemas } = z.toJSONSchema(registry, { ...jsonSchemaOptions, uri: getSchemaUri });
    const referenced = new Map<string, JsonSchema>();
    const visitReferences = (value: object): void => {
      for (const [, name = ""] of JSON.stringify(value).matchAll(SCHEMA_REFERENCE)) {
        if (referenced.has(name)) continue;
        const { $schema: _dialect, $id: _id, ...schema } = schemas[name] ?? {};
        referenced.set(name, schema);
        visitReferences(schema);
      }
    };
    visitReferences(root);
    return Object.fromEntries([...referenced].sort(([a], [b]) => (a < b ? -1 : 1)));
  }
}
