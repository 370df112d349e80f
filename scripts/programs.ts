// Finds the programs that the tests run besides Node.
import { spawnSync } from "node:child_process";
import { existsSync, globSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The headless shell has no browser window, so a test takes less CPU time in it. */
const CHROMIUM_NAMES = [
  "chromium-headless-shell",
  "chromium",
  "chromium-browser",
  "google-chrome",
  "google-chrome-stable",
];
const MIN_POSTGRES_VERSION = 15;
const POSTGRES_PROGRAMS = ["postgres", "initdb", "pg_ctl", "pg_dump", "pg_restore"];
const POSTGRES_DIRECTORY_PATTERNS = [
  "/usr/lib/postgresql/*/bin",
  "/usr/pgsql-*/bin",
  "/{opt/homebrew,usr/local,home/linuxbrew/.linuxbrew}/opt/postgresql*/bin",
];

function getPathDirectories(): string[] {
  return (process.env.PATH ?? "").split(delimiter);
}

function findProgram(names: string[], directories: string[]): string | undefined {
  return names
    .flatMap((name) => directories.map((directory) => join(directory, name)))
    .find((path) => existsSync(path));
}

/** Returns the program's trimmed stdout, which is empty if it cannot be spawned. */
function readOutput(program: string, argument: string): string {
  return spawnSync(program, [argument], { encoding: "utf8" }).stdout?.trim() ?? "";
}

export function findChromium(): string | undefined {
  return process.env.CHROMIUM_PATH || findProgram(CHROMIUM_NAMES, getPathDirectories());
}

export function findHaproxy(): string | undefined {
  // Debian has `/usr/sbin` only in root's PATH.
  const directories = [...getPathDirectories(), "/usr/sbin"];
  return process.env.HAPROXY_PATH || findProgram(["haproxy"], directories);
}

function* listPostgresDirectories(): Generator<string> {
  yield* getPathDirectories();
  yield readOutput("pg_config", "--bindir");
  yield* globSync(POSTGRES_DIRECTORY_PATTERNS).sort().reverse();
}

export interface PostgresInstallation {
  directory: string;
  /** Such as `15.18`. */
  version: string;
}

/** If `POSTGRES_BIN_DIR` is set, no other directory is searched. */
export function findPostgres(): PostgresInstallation | undefined {
  const configured = process.env.POSTGRES_BIN_DIR;
  for (const directory of configured ? [configured] : listPostgresDirectories()) {
    if (!POSTGRES_PROGRAMS.every((name) => existsSync(join(directory, name)))) continue;
    const [version = ""] = /\d\S*/.exec(readOutput(join(directory, "postgres"), "-V")) ?? [];
    if (Number.parseInt(version, 10) >= MIN_POSTGRES_VERSION) return { directory, version };
  }
  return undefined;
}
