import * as z from "zod";
import { timeSchema } from "./fields.ts";

export const replicaRoles = ["leader", "follower"] as const;
export const replicaStates = ["connected", "disconnected", "draining"] as const;

export const replicaSchema = z.strictObject({
  id: z.string().describe("Identifies one process. A replica gets a new id each time it starts"),
  role: z
    .enum(replicaRoles)
    .describe("The leader admits every call. A server without other replicas is the leader"),
  state: z
    .enum(replicaStates)
    .describe(
      "`disconnected` while the replica has no connection to the leader; `draining` while it shuts down",
    ),
  url: z
    .string()
    .nullable()
    .describe("The URL at which other replicas reach it; null for a server that uses SQLite"),
  version: z.string().describe("The version of Headgate that the replica runs"),
  startedAt: timeSchema.describe("When the process started"),
  lastContactAt: timeSchema.describe("When the leader last received a message from the replica"),
  runningCalls: z.int().describe("The replica's calls that hold a slot"),
  queuedCalls: z.int().describe("The replica's calls that are waiting for a slot"),
});

export type Replica = z.infer<typeof replicaSchema>;
