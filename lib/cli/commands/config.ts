import { type HeadgateClient, listAll } from "#client/index.ts";
import type { ApplyOptions, ApplyResult, ConfigChange } from "#contract/config-document.ts";
import type { CliCommand } from "../command.ts";
import { printMessage, type Report } from "../output.ts";

const SIGN_BY_ACTION = { create: "+", update: "~", delete: "-" };

function formatValue(value: ConfigChange["fields"][number]["to"]): string {
  return Array.isArray(value) ? JSON.stringify(value) : String(value ?? "none");
}

export function formatChange({ action, resource, parent, name, fields }: ConfigChange): string {
  const path = [parent, name].filter((part) => part !== null).join("/");
  const values = fields.map(({ field, from, to }) =>
    action === "create"
      ? `${field} ${formatValue(to)}`
      : `${field} ${formatValue(from)} -> ${formatValue(to)}`,
  );
  const heading = `${SIGN_BY_ACTION[action]} ${resource.replace("_", " ")} ${path}`.trimEnd();
  return values.length > 0 ? `${heading}: ${values.join(", ")}` : heading;
}

export function formatChanges({ changes, dryRun }: ApplyResult): string[] {
  if (changes.length === 0) return ["Nothing to change."];
  const total = changes.length === 1 ? "1 change" : `${changes.length} changes`;
  return [...changes.map(formatChange), dryRun ? `Would make ${total}.` : `Made ${total}.`];
}

async function exportConfig(client: HeadgateClient): Promise<Report> {
  const [document, providers, { formatConfigYaml }] = await Promise.all([
    client.config.get(),
    listAll(client.providers.list),
    import("../config-yaml.ts"),
  ]);
  const ids = providers
    .filter(({ hasApiKey, headerNames }) => hasApiKey || headerNames.length > 0)
    .map(({ id }) => id);
  if (ids.length > 0) printMessage(`Keys and headers are not exported: ${ids.join(", ")}`);
  const alertNames = document.alerts?.map(({ name }) => name).join(", ");
  if (alertNames) printMessage(`The URLs and secrets of alerts are not exported: ${alertNames}`);
  return { json: document, lines: formatConfigYaml(document).trimEnd().split("\n") };
}

export function addConfigCommand(program: CliCommand): void {
  const config = program
    .addSubcommand("config", "keep all limits and settings in a file")
    .addExamples("config export > headgate.yaml", "config apply headgate.yaml --prune --dry-run");
  config
    .addSubcommand("export", "print the configuration as YAML, without secrets")
    .setApiAction(exportConfig);
  config
    .addSubcommand("apply <file>", "apply YAML or JSON atomically; - is standard input")
    .option("--dry-run", "list the changes without applying them")
    .option("--check", "like --dry-run, and exit with status 1 if the server differs from the file")
    .option("--prune", "delete or reset everything that the file omits")
    .setApiAction(
      async (client, { check, ...options }: Partial<ApplyOptions> & { check?: boolean }, file) => {
        const { sendConfigFile } = await import("../config-file.ts");
        const result = await sendConfigFile(file, (document) =>
          client.config.apply(document, { ...options, dryRun: check || options.dryRun }),
        );
        const { changes, skippedAlerts } = result;
        if (skippedAlerts)
          printMessage(`New alerts without a url are skipped: ${skippedAlerts.join(", ")}`);
        if (check && (changes.length > 0 || skippedAlerts)) process.exitCode = 1;
        return { json: result, lines: formatChanges(result) };
      },
    );
}
