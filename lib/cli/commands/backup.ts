import { existsSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { CliCommand } from "../command.ts";
import { attachPathToErrors } from "../file-errors.ts";
import {
  findDataDir,
  findLocalServer,
  getExplicitUrl,
  readVariable,
  type ServerFlags,
} from "../find-server.ts";
import { formatCell, printReport } from "../output.ts";

function assertNotExists(file: string): void {
  if (existsSync(file)) throw new Error(`${file} already exists. Choose another name or delete it`);
}

/** Writes a temporary file and renames it, so that an interrupted backup never creates `file`. */
async function writeBackup(database: string, file: string): Promise<void> {
  const { copyDatabase } = await import("#db/sqlite/copy-database.ts");
  const partialFile = `${file}.${process.pid}.partial`;
  assertNotExists(file);
  if (!existsSync(dirname(file))) throw new Error(`There is no directory ${dirname(file)}`);
  writeFileSync(partialFile, "", { flag: "wx", mode: 0o600 });
  try {
    await attachPathToErrors(`${database} -> ${file}`, () => copyDatabase(database, partialFile));
    assertNotExists(file);
    renameSync(partialFile, file);
  } finally {
    rmSync(partialFile, { force: true });
  }
}

async function runBackup(target: string, flags: ServerFlags & { json?: boolean }): Promise<void> {
  if (readVariable("HEADGATE_DATABASE_URL")) {
    throw new Error(
      "HEADGATE_DATABASE_URL is set, so the data is in PostgreSQL. Back it up with pg_dump, as docs/operating.md describes. To copy a data directory instead, unset that variable",
    );
  }
  if (flags.dataDir === undefined && getExplicitUrl(flags) && !findLocalServer(flags)) {
    throw new Error(
      "A backup reads the data directory, not HEADGATE_URL. Run it on the server's machine, with --data-dir",
    );
  }
  const dataDir = findDataDir(flags);
  const database = join(dataDir, "headgate.db");
  if (!existsSync(database)) throw new Error(`There is no ${database}. Check --data-dir`);
  const file = resolve(target);
  await writeBackup(database, file);

  const { size: bytes } = statSync(file);
  const keyPath = join(dataDir, "secret.key");
  const keyFile = existsSync(keyPath) ? keyPath : null;
  const lines = [
    `Copied ${database} to ${file} (${formatCell(bytes)} bytes).`,
    `A restore also needs the encryption key, which the backup does not contain. It is in ${keyFile ?? "the server's HEADGATE_SECRET"}`,
  ];
  printReport({ json: { file, bytes, keyFile }, lines }, flags.json);
}

export function addBackupCommand(program: CliCommand): void {
  program
    .addSubcommand("backup <file>", "copy the database to a new file, even while the server runs")
    .addJsonFlag()
    .option("--data-dir <path>", "the server's data directory (HEADGATE_DATA_DIR)")
    .addExamples("backup headgate-backup.db")
    .action(runBackup);
}
