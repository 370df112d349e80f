import { customType, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { tpmAccountings } from "#contract/admission.ts";
import type { ActivityOverride } from "#contract/config-snapshot.ts";
import type { ErrorRule } from "#contract/error-rules.ts";
import { type PoolMember, poolStrategies } from "#contract/pools.ts";
import { providerKinds } from "#contract/providers.ts";
import { createLimitChecks } from "./checks.ts";

/** SQLite keeps the word "unlimited" as text in a column of numbers. PostgreSQL's column is text. */
const activityOverride = customType<{ data: NonNullable<ActivityOverride> }>({
  dataType: () => "integer",
  fromDriver: (value) => (value === "unlimited" ? value : Number(value)),
});

export const modelProvider = sqliteTable(
  "model_provider",
  {
    id: text("id").primaryKey(),
    label: text("label").notNull(),
    kind: text("kind", { enum: providerKinds }).notNull(),
    baseUrl: text("base_url").notNull(),
    encryptedApiKey: text("encrypted_api_key"),
    /** Names are plain text; each value is encrypted. */
    encryptedHeaders: text("encrypted_headers", { mode: "json" })
      .$type<Record<string, string>>()
      .notNull(),
    concurrency: integer("concurrency"),
    rpm: integer("rpm"),
    tpm: integer("tpm"),
    activityConcurrency: activityOverride("activity_concurrency"),
    maxWaitMs: integer("max_wait_ms").notNull(),
    maxQueue: integer("max_queue").notNull(),
    timeoutMs: integer("timeout_ms").notNull(),
    maxAttempts: integer("max_attempts"),
    adaptive: integer("adaptive", { mode: "boolean" }).notNull(),
    paused: integer("paused", { mode: "boolean" }).notNull(),
    allowAllPaths: integer("allow_all_paths", { mode: "boolean" }).notNull(),
    overflowTo: text("overflow_to"),
    createdAt: integer("created_at").notNull(),
    outputTpm: integer("output_tpm"),
    tpmAccounting: text("tpm_accounting", { enum: tpmAccountings }),
    errorRules: text("error_rules", { mode: "json" }).$type<ErrorRule[]>().notNull().default([]),
  },
  (table) => createLimitChecks(table.concurrency, table.rpm, table.tpm),
);

export const providerModel = sqliteTable(
  "provider_model",
  {
    providerId: text("provider_id")
      .notNull()
      .references(() => modelProvider.id, { onDelete: "cascade" }),
    name: text("name").notNull(),
    concurrency: integer("concurrency"),
    rpm: integer("rpm"),
    tpm: integer("tpm"),
    activityConcurrency: activityOverride("activity_concurrency"),
    inputPrice: real("input_price"),
    cachedInputPrice: real("cached_input_price"),
    outputPrice: real("output_price"),
    outputTpm: integer("output_tpm"),
  },
  (table) => [
    primaryKey({ columns: [table.providerId, table.name] }),
    ...createLimitChecks(table.concurrency, table.rpm, table.tpm),
  ],
);

export const providerPool = sqliteTable("provider_pool", {
  id: text("id").primaryKey(),
  label: text("label").notNull(),
  members: text("members", { mode: "json" }).$type<PoolMember[]>().notNull(),
  strategy: text("strategy", { enum: poolStrategies }).notNull(),
  affinityWaitMs: integer("affinity_wait_ms").notNull(),
  createdAt: integer("created_at").notNull(),
});

/** What the call scheduler keeps across a restart, as one opaque text per provider. */
export const limiterState = sqliteTable("limiter_state", {
  providerId: text("provider_id").primaryKey(),
  state: text("state").notNull(),
});
