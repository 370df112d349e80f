import manifest from "headgate/package.json" with { type: "json" };
import { getErrorMessage, HeadgateUnreachableError, hasStatus } from "#client/errors.ts";
import { CliCommand } from "./command.ts";
import { addActivitiesCommand } from "./commands/activities.ts";
import { addAlertsCommand } from "./commands/alerts.ts";
import { addAuditCommand } from "./commands/audit.ts";
import { addBackupCommand } from "./commands/backup.ts";
import { addCallsCommand } from "./commands/calls.ts";
import { addConfigCommand } from "./commands/config.ts";
import { addImportCommand } from "./commands/import.ts";
import {
  addAdminTokenCommand,
  addKeysCommand,
  addLoginLinkCommand,
  addUsageCommand,
} from "./commands/keys.ts";
import { addMigrateCommand } from "./commands/migrate.ts";
import { addPoolsCommand } from "./commands/pools.ts";
import { addAgentsCommand, addProjectsCommand } from "./commands/projects.ts";
import { addProvidersCommand } from "./commands/providers.ts";
import { addReplicasCommand } from "./commands/replicas.ts";
import { addRunCommand } from "./commands/run.ts";
import { addServeCommand } from "./commands/serve.ts";
import { addCategoriesCommand, addSettingsCommand } from "./commands/settings.ts";
import { addStatsCommand, addWasteCommand } from "./commands/stats.ts";
import { addStatusCommand } from "./commands/status.ts";
import { formatFileError } from "./file-errors.ts";
import { ignoreClosedPipes, printMessage } from "./output.ts";

/** The function that defines each command, in the order of `--help`. */
const COMMANDS = new Map([
  ["serve", addServeCommand],
  ["status", addStatusCommand],
  ["replicas", addReplicasCommand],
  ["providers", addProvidersCommand],
  ["pools", addPoolsCommand],
  ["projects", addProjectsCommand],
  ["agents", addAgentsCommand],
  ["categories", addCategoriesCommand],
  ["settings", addSettingsCommand],
  ["activities", addActivitiesCommand],
  ["run", addRunCommand],
  ["calls", addCallsCommand],
  ["usage", addUsageCommand],
  ["keys", addKeysCommand],
  ["stats", addStatsCommand],
  ["waste", addWasteCommand],
  ["alerts", addAlertsCommand],
  ["config", addConfigCommand],
  ["audit", addAuditCommand],
  ["import", addImportCommand],
  ["backup", addBackupCommand],
  ["migrate", addMigrateCommand],
  ["login-link", addLoginLinkCommand],
  ["admin-token", addAdminTokenCommand],
]);

/** Lets `--json`, `--url` and `--data-dir` precede the name of a subcommand at any depth. */
function addSharedFlagsToGroups(command: CliCommand): void {
  if (command.commands.length === 0) return;
  command.addJsonFlag().addServerFlags();
  for (const subcommand of command.commands) addSharedFlagsToGroups(subcommand as CliCommand);
}

function formatError(error: unknown): string {
  if (error instanceof HeadgateUnreachableError) {
    return `${error.message}. Start it with "headgate serve", or set HEADGATE_URL or HEADGATE_DATA_DIR`;
  }
  if (hasStatus(error, 401)) {
    return "The token is invalid or missing. Set HEADGATE_TOKEN to the server's admin token or to a key";
  }
  return formatFileError(error) ?? getErrorMessage(error);
}

const program = new CliCommand("headgate")
  .description("Queues LLM calls so that they do not fail on rate limits")
  .version(manifest.version)
  .enablePositionalOptions()
  .showHelpAfterError("Add --help to see the arguments and options.")
  .addExamples(
    "serve",
    "providers create openai --api-key-env OPENAI_API_KEY --concurrency 3",
    "run --project web --provider openai -- python review.py",
  )
  .addHelpText(
    "after",
    "\nOn the server's machine, commands find it automatically. Elsewhere, set HEADGATE_URL and\nHEADGATE_TOKEN.",
  );

// Defining every command takes a quarter as long as starting Node.
const addNamedCommand = COMMANDS.get(process.argv[2] ?? "");
for (const addCommand of addNamedCommand ? [addNamedCommand] : COMMANDS.values())
  addCommand(program);
addSharedFlagsToGroups(program);

program.hook("preAction", (_program, command) => {
  for (const [name, value] of Object.entries(command.optsWithGlobals())) {
    if (!command.options.some((option) => option.attributeName() === name)) {
      throw new Error(`"headgate ${command.name()}" does not take --${name}`);
    }
    command.setOptionValue(name, value);
  }
});

ignoreClosedPipes();
program.parseAsync().catch((error) => {
  printMessage(formatError(error));
  // A server that failed to start may have active timers.
  process.stderr.write("", () => process.exit(1));
});
