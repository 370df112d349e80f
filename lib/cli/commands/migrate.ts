import { constants } from "node:os";
import { join } from "node:path";
import { readDataFile } from "#server/data-files.ts";
import type { CliCommand } from "../command.ts";
import { findDataDir, readVariable, type ServerFlags } from "../find-server.ts";
import { formatCell, printMessage, printReport } from "../output.ts";

interface MigrateFlags extends ServerFlags {
  readonly toEnv: string;
  readonly json?: boolean;
}

/** No message quotes the value, nor a `name` that may be the URL itself. */
function readTargetUrl(name: string): string {
  if (!/^\w+$/.test(name))
    throw new Error("--to-env takes the name of a variable that holds the URL, not the URL");
  const url = readVariable(name);
  if (!url) throw new Error(`${name} is not set. Set it to the URL of an empty database`);
  return url;
}

async function runMigrate(flags: MigrateFlags): Promise<void> {
  const targetUrl = readTargetUrl(flags.toEnv);
  const dataDir = findDataDir(flags);
  const secret = readVariable("HEADGATE_SECRET");
  // Unlike the default action, `process.exit` removes the temporary copy.
  for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  const { migrateDataDirectory } = await import("#server/migrate-data-directory.ts");
  const { tables, skippedTables } = await migrateDataDirectory({
    dataDir,
    secret,
    targetUrl,
    targetVariable: flags.toEnv,
    onTable: (name) => process.stderr.isTTY && printMessage(`Copying ${name}`),
  });

  const keyFile = secret ? null : join(dataDir, "secret.key");
  const hasTokenFile =
    !readVariable("HEADGATE_ADMIN_TOKEN") && readDataFile(dataDir, "admin.token");
  const tokenFile = hasTokenFile ? join(dataDir, "admin.token") : null;
  const describeValue = (file: string | null): string =>
    file ? `the content of ${file}` : "the value that the server had";
  const rowCount = tables.reduce((sum, table) => sum + table.rowCount, 0);
  const lines = [
    `Copied and verified ${formatCell(rowCount)} rows in ${tables.length} tables. ${dataDir} is unchanged.`,
    ...tables
      .filter((table) => table.roundedValueCount > 0)
      .map((table) => `Values rounded to integers in "${table.name}": ${table.roundedValueCount}.`),
    ...skippedTables.map((name) => `Skipped the table "${name}", which is not Headgate's.`),
    'Start each replica with "headgate serve" and these variables:',
    `  HEADGATE_DATABASE_URL  the URL in ${flags.toEnv}`,
    `  HEADGATE_SECRET        ${describeValue(keyFile)}`,
    `  HEADGATE_ADMIN_TOKEN   ${describeValue(tokenFile)}`,
  ];
  printReport({ json: { rowCount, tables, skippedTables, keyFile, tokenFile }, lines }, flags.json);
}

export function addMigrateCommand(program: CliCommand): void {
  program
    .addSubcommand("migrate", "copy a stopped server's data into an empty PostgreSQL database")
    .requiredOption("--to-env <name>", "the variable that holds the database's URL")
    .addJsonFlag()
    .option("--data-dir <path>", "the data directory to copy (HEADGATE_DATA_DIR)")
    .addExamples("migrate --to-env HEADGATE_DATABASE_URL")
    .action(runMigrate);
}
