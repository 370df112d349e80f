import { listAll } from "#client/index.ts";
import type { Replica } from "#contract/replicas.ts";
import type { CliCommand } from "../command.ts";
import { defineTable } from "../output.ts";

const formatReplicas = defineTable<Replica>("There are no replicas.", {
  ID: "id",
  ROLE: "role",
  STATE: "state",
  URL: "url",
  VERSION: "version",
  RUNNING: "runningCalls",
  QUEUED: "queuedCalls",
  "LAST CONTACT": "lastContactAt",
});

export function addReplicasCommand(program: CliCommand): void {
  program
    .addSubcommand("replicas", "inspect the replicas")
    .addExamples("replicas list --json")
    .addDefaultSubcommand("list", "list the replicas, with their roles and calls")
    .setListAction(formatReplicas, (client) => listAll(client.replicas.list));
}
