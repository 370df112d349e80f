import { bigint, integer, pgTable, text } from "drizzle-orm/pg-core";

/** At most one row, whose `id` is 1. Each write transaction checks its `epoch`. */
export const leader = pgTable("leader", {
  id: integer().primaryKey(),
  epoch: integer().notNull(),
  replicaId: integer("replica_id").notNull(),
});

export const replica = pgTable("replica", {
  id: integer().primaryKey().generatedByDefaultAsIdentity(),
  url: text().notNull(),
  version: text().notNull(),
  protocolVersion: integer("protocol_version").notNull(),
  startedAt: bigint("started_at", { mode: "number" }).notNull(),
  /** The last epoch whose leader the replica could not reach. */
  reportedEpoch: integer("reported_epoch").notNull().default(0),
  /** JSON: the calls that the replica was running at that time. */
  runningCalls: text("running_calls").notNull().default("[]"),
});

/** Calls that ended without a leader's confirmation. A leader records them and deletes the rows. */
export const replicaCall = pgTable("replica_call", {
  callId: text("call_id").primaryKey(),
  /** JSON. */
  report: text().notNull(),
});
