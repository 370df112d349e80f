import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PostgresCluster, queryPostgres } from "#tests/support/postgres-cluster.ts";
import {
  HEADGATE_ENTRY_FILE,
  type HeadgateServer,
  startHeadgateServer,
} from "../harness/headgate-server.ts";
import { pinProcessTree, SERVER_CORE } from "../harness/pinning.ts";
import { createTempDirectory } from "../harness/temp-directory.ts";
import { getSeededHistoryDirectory } from "./seed.ts";

const POSTGRES_OPTIONS = { fsync: true, settings: { shared_buffers: "1GB" } };

/** Prints the peak memory of a Node process when it exits. `maxRSS` would include its parent's. */
const PRINT_PEAK_MEMORY = `data:text/javascript,process.on("exit", () =>
  console.log("Peak memory:", process.getBuiltinModule("fs").readFileSync("/proc/self/status", "utf8")
    .match(/VmHWM:[^0-9]*([0-9]+)/)[1] >> 10, "MB"))`;

/** A database that only this run uses, since the benchmark modifies it. */
export interface Store {
  startServer(): Promise<HeadgateServer>;
}

interface Credentials {
  readonly databaseUrl: string;
  readonly secret: string;
}

/** Otherwise the first checkpoint would wait for the whole copy to reach the disk. */
function syncFileSystem(directory: string): void {
  execFileSync("sync", ["--file-system", directory]);
}

async function copySeed(callCount: number, seed: number): Promise<string> {
  const dataDir = createTempDirectory();
  cpSync(await getSeededHistoryDirectory(callCount, seed), dataDir, { recursive: true });
  return dataDir;
}

export async function createSqliteStore(callCount: number, seed: number): Promise<Store> {
  const dataDir = callCount > 0 ? await copySeed(callCount, seed) : createTempDirectory();
  syncFileSystem(dataDir);
  return { startServer: () => startHeadgateServer({ dataDir }) };
}

/** Runs `headgate migrate` on the seed, and moves the cluster's files to `outputDirectory`. */
async function migrateSeed(
  callCount: number,
  seed: number,
  outputDirectory: string,
): Promise<Credentials> {
  const dataDir = await copySeed(callCount, seed);
  // The first start creates the installation's secret, which `migrate` requires.
  await (await startHeadgateServer({ dataDir })).stop();
  await using cluster = await PostgresCluster.create(POSTGRES_OPTIONS);
  const databaseUrl = await cluster.createDatabase();
  const startedAt = performance.now();
  const command = [process.execPath, "--import", PRINT_PEAK_MEMORY, HEADGATE_ENTRY_FILE, "migrate"];
  const flags = ["--to-env=TARGET_URL", `--data-dir=${dataDir}`];
  const output = execFileSync("taskset", ["--cpu-list", SERVER_CORE, ...command, ...flags], {
    env: { PATH: process.env.PATH, NODE_ENV: "production", TARGET_URL: databaseUrl },
    encoding: "utf8",
  });
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.log(`Migrated ${callCount} calls in ${seconds} s. ${output.trim().split("\n").at(-1)}`);
  // Autovacuum would otherwise do this during each run.
  await queryPostgres(databaseUrl, "vacuum");
  await cluster.stop();
  execFileSync("mv", ["--no-target-directory", cluster.dataDirectory, outputDirectory]);
  return { databaseUrl, secret: readFileSync(join(dataDir, "secret.key"), "utf8").trim() };
}

/** Returns a cluster's data directory with the seed's history. It expires with the seed. */
async function getMigratedHistory(
  callCount: number,
  seed: number,
): Promise<Credentials & { dataDirectory: string }> {
  const cacheDirectory = `${await getSeededHistoryDirectory(callCount, seed)}-postgres`;
  const dataDirectory = join(cacheDirectory, "data");
  const credentialsFile = join(cacheDirectory, "credentials.json");
  if (!existsSync(credentialsFile)) {
    mkdirSync(cacheDirectory, { recursive: true });
    const credentials = await migrateSeed(callCount, seed, dataDirectory);
    writeFileSync(credentialsFile, JSON.stringify(credentials));
  }
  return { ...JSON.parse(readFileSync(credentialsFile, "utf8")), dataDirectory };
}

/** PostgreSQL shares `SERVER_CORE` with Headgate, as SQLite does, and stops with the server. */
export async function createPostgresStore(callCount: number, seed: number): Promise<Store> {
  const history = callCount > 0 ? await getMigratedHistory(callCount, seed) : undefined;
  const cluster = new PostgresCluster(POSTGRES_OPTIONS);
  if (history) {
    execFileSync("cp", ["--archive", history.dataDirectory, cluster.dataDirectory]);
    syncFileSystem(cluster.dataDirectory);
  }
  await cluster.start();
  pinProcessTree(Number(cluster.pid));
  const url = new URL(history?.databaseUrl ?? (await cluster.createDatabase()));
  url.port = String(cluster.port);
  const env = {
    HEADGATE_DATABASE_URL: url.href,
    HEADGATE_SECRET: history?.secret ?? crypto.randomUUID(),
  };
  return {
    async startServer() {
      const server = await startHeadgateServer({ env });
      return { ...server, stop: () => server.stop().then(() => cluster.destroy()) };
    },
  };
}
