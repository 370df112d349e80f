import { listAll } from "#client/index.ts";
import type { AuditFilters } from "#client/rest-types.ts";
import type { AuditEntry } from "#contract/audit.ts";
import { resourceKinds } from "#contract/resource-kinds.ts";
import type { CliCommand } from "../command.ts";
import { defineTable } from "../output.ts";
import { formatChange } from "./config.ts";

const formatEntries = defineTable<AuditEntry>("No change matches.", {
  TIME: "changedAt",
  ACTOR: "actor",
  ADDRESS: "address",
  CHANGE: formatChange,
});

export function addAuditCommand(program: CliCommand): void {
  program
    .addSubcommand("audit", "list changes to the configuration, keys and alerts, newest first")
    .addExamples("audit --resource key")
    .addRangeFlags()
    .option("--resource <kind>", `one of ${resourceKinds.join(", ")}`)
    .addFilterFlags("--actor <actor>")
    .addRowLimitFlag(50)
    .setListAction(formatEntries, (client, { limit, ...filters }: AuditFilters) =>
      listAll((page) => client.audit.list({ ...filters, ...page }), limit),
    );
}
