// Benchmarks use this module too, so it does not import Vitest.
import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, closeSync, existsSync, mkdtempSync, openSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { findPostgres } from "#scripts/programs.ts";
import { findFreePort } from "./free-port.ts";

export const postgresInstallation = findPostgres();

const STOP_SIGNALS = { fast: "SIGINT", immediate: "SIGQUIT" } as const;

/** The superuser can connect only through the Unix socket, whose directory has mode 0700. */
const INITDB_ARGUMENTS = [
  ...["--username=postgres", "--auth-local=trust", "--auth-host=scram-sha-256"],
  ...["--encoding=UTF8", "--locale=C", "--no-sync"],
];

/** Runs when stdin closes, which also happens if the parent process gets SIGKILL. */
const CLEANUP_SCRIPT = 'read line; "$1" stop --pgdata="$2/data" --mode=immediate; rm -rf "$2"';

export function getPostgresProgram(name: string): string {
  if (postgresInstallation) return join(postgresInstallation.directory, name);
  throw new Error("PostgreSQL 15 or later was not found. Install it, or set POSTGRES_BIN_DIR.");
}

/** PostgreSQL refuses to run as root. */
function getServerUser(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const readId = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  return { uid: readId("-u"), gid: readId("-g") };
}

/** Runs `sql` on a connection of its own, and returns the rows. */
export async function queryPostgres(url: string, sql: string, parameters?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql, parameters)).rows;
  } finally {
    await client.end();
  }
}

/**
 * Creates an empty database, and returns the URL of its owner, who has no other privilege. If the
 * server has ICU, the collation is `en-US`, which exposes a query that assumes byte order.
 */
export async function createDatabase(superuserUrl: string): Promise<string> {
  const name = `headgate_${randomBytes(6).toString("hex")}`;
  const password = randomBytes(12).toString("hex");
  await queryPostgres(superuserUrl, `CREATE ROLE ${name} LOGIN PASSWORD '${password}'`);
  const icu = await queryPostgres(
    superuserUrl,
    "SELECT FROM pg_collation WHERE collprovider = 'i'",
  );
  const locale = icu.length > 0 ? "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'" : "";
  await queryPostgres(
    superuserUrl,
    `CREATE DATABASE ${name} OWNER ${name} TEMPLATE template0 STRATEGY file_copy ${locale}`,
  );
  return `postgresql://${name}:${password}@127.0.0.1:${new URL(superuserUrl).port}/${name}`;
}

export interface PostgresClusterOptions {
  /** Defaults to false. Benchmarks set it, to pay the real cost of a commit. */
  fsync?: boolean;
  /** Further server settings, such as `{ shared_buffers: "1GB" }`. */
  settings?: Record<string, string>;
}

/** A PostgreSQL server on loopback, whose temporary directory does not outlive this process. */
export class PostgresCluster {
  port = 0;
  readonly #options: PostgresClusterOptions;
  readonly #user = getServerUser();
  readonly #directory = mkdtempSync(join(tmpdir(), "headgate-postgres-"));
  readonly #cleaner: ChildProcess;
  #postmaster: ChildProcess | undefined;

  constructor(options: PostgresClusterOptions = {}) {
    this.#options = options;
    if (this.#user) chownSync(this.#directory, this.#user.uid, this.#user.gid);
    const args = ["-c", CLEANUP_SCRIPT, "sh", getPostgresProgram("pg_ctl"), this.#directory];
    this.#cleaner = spawn("sh", args, {
      ...this.#user,
      cwd: "/",
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    this.#cleaner.unref();
    (this.#cleaner.stdin as Socket).unref();
  }

  /** Creates a cluster and starts it. */
  static async create(options?: PostgresClusterOptions): Promise<PostgresCluster> {
    const cluster = new PostgresCluster(options);
    await cluster.start();
    return cluster;
  }

  /** The postmaster's process id. */
  get pid(): number | undefined {
    return this.#postmaster?.pid;
  }

  /** `start` creates it, unless the caller has copied another cluster's there. */
  get dataDirectory(): string {
    return join(this.#directory, "data");
  }

  get superuserUrl(): string {
    return `postgresql://postgres@${encodeURIComponent(this.#directory)}:${this.port}/postgres`;
  }

  /** Resolves when the server accepts connections. After `stop`, it keeps its data and port. */
  async start(): Promise<void> {
    // Next.js declares `NODE_ENV` as required.
    const env = { LC_ALL: "C", NODE_ENV: process.env.NODE_ENV };
    const spawnOptions = { ...this.#user, cwd: this.#directory, env };
    if (!existsSync(this.dataDirectory)) {
      const args = ["--pgdata=data", ...INITDB_ARGUMENTS];
      await promisify(execFile)(getPostgresProgram("initdb"), args, spawnOptions);
    }
    this.port ||= await findFreePort();
    const settings = Object.entries({
      port: this.port,
      listen_addresses: "127.0.0.1",
      unix_socket_directories: this.#directory,
      max_connections: 200,
      fsync: this.#options.fsync ?? false,
      ...this.#options.settings,
    }).map(([name, value]) => `--${name}=${value}`);
    const logFile = join(this.#directory, "server.log");
    const logDescriptor = openSync(logFile, "a");
    const postmaster = spawn(getPostgresProgram("postgres"), ["-D", "data", ...settings], {
      ...spawnOptions,
      stdio: ["ignore", logDescriptor, logDescriptor],
    });
    closeSync(logDescriptor);
    postmaster.unref();
    this.#postmaster = postmaster;
    while (!(await this.#isReady())) {
      if (!this.#isRunning()) throw new Error(`PostgreSQL exited:\n${readFileSync(logFile)}`);
      await setTimeout(20);
    }
  }

  /** `fast` rolls back and checkpoints. `immediate` acts as a crash, so `start` runs recovery. */
  async stop(mode: keyof typeof STOP_SIGNALS = "fast"): Promise<void> {
    if (!this.#postmaster || !this.#isRunning()) return;
    this.#postmaster.ref();
    this.#postmaster.kill(STOP_SIGNALS[mode]);
    await once(this.#postmaster, "exit");
  }

  createDatabase(): Promise<string> {
    return createDatabase(this.superuserUrl);
  }

  /** Stops the server and deletes its directory. */
  async destroy(): Promise<void> {
    await this.stop("immediate");
    if (this.#cleaner.exitCode !== null) return;
    this.#cleaner.ref();
    this.#cleaner.stdin?.end();
    await once(this.#cleaner, "exit");
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.destroy();
  }

  #isRunning(): boolean {
    return this.#postmaster?.exitCode === null && this.#postmaster.signalCode === null;
  }

  /** The first line of `postmaster.pid` is the process id, and the eighth is the status. */
  async #isReady(): Promise<boolean> {
    const pidFile = join(this.dataDirectory, "postmaster.pid");
    const lines = (await readFile(pidFile, "utf8").catch(() => "")).split("\n");
    return Number(lines[0]) === this.pid && lines[7]?.trim() === "ready";
  }
}
