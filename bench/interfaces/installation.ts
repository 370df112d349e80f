import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { createClient, type HeadgateClient } from "#client/index.ts";
import type { ConfigDocument } from "#contract/config-document.ts";
import type { CreatedKey } from "#contract/keys.ts";
import { runConcurrently } from "#tests/support/run-concurrently.ts";
import { MODEL } from "#tools/simulator/formats/format.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import { type Simulator, startSimulator } from "#tools/simulator/simulator.ts";
import {
  HEADGATE_ENTRY_FILE,
  type HeadgateServer,
  startHeadgateServer,
} from "../harness/headgate-server.ts";
import { createTempDirectory } from "../harness/temp-directory.ts";
import { generateHistoryFile } from "../scale-history/import.ts";
import { getSeededHistoryDirectory } from "../scale-history/seed.ts";
import { generateChatBodies } from "../traffic/prompts.ts";
import { buildArray, generateConfig, generateKey, type Size } from "./configuration.ts";

export const ROOT_ACTIVITY_ID = "root";
const CALLER_COUNT = 10;

/** A running Headgate with data and inputs of one size. */
export interface Installation extends AsyncDisposable {
  readonly size: Size;
  readonly server: HeadgateServer;
  /** On SQLite it has no URL, so that a command's time includes discovering the server. */
  readonly commandEnv: Record<string, string>;
  readonly simulator: Simulator;
  readonly client: HeadgateClient;
  readonly config: ConfigDocument;
  /** Contains `headgate.json` and `history.csv`. */
  readonly inputDirectory: string;
  readonly historyFile: Blob;
  /** A key with a policy and a budget. */
  readonly apiKey: CreatedKey;
  readonly messages: { role: string; content: string }[];
}

/** One user operation. It throws on an unexpected response. */
export type Action = (installation: Installation) => Promise<unknown>;

export function runNode(args: string[], env: object, cwd?: string): Promise<unknown> {
  const { PATH, NODE_ENV } = process.env;
  const options = { cwd, env: { PATH, NODE_ENV, ...env }, maxBuffer: Infinity };
  return promisify(execFile)(process.execPath, args, options);
}

export async function postJson(url: string, body: object, headers = {}): Promise<void> {
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${url} returned ${response.status}: ${text}`);
}

/** Starts a server on a copy of the seeded history, in PostgreSQL if `databaseUrl` is set. */
async function startServer(
  dataDir: string,
  databaseUrl: string | undefined,
): Promise<HeadgateServer> {
  if (!databaseUrl) return startHeadgateServer({ dataDir });
  const secretEnv = { HEADGATE_SECRET: randomBytes(32).toString("hex") };
  // `migrate` accepts only a directory in which a server has run.
  await (await startHeadgateServer({ dataDir, env: secretEnv })).stop();
  const args = [HEADGATE_ENTRY_FILE, "migrate", "--to-env=TARGET_URL", `--data-dir=${dataDir}`];
  await runNode(args, { ...secretEnv, TARGET_URL: databaseUrl });
  return startHeadgateServer({
    dataDir,
    env: { ...secretEnv, HEADGATE_DATABASE_URL: databaseUrl },
  });
}

export async function startInstallation(
  size: Size,
  seed: number,
  databaseUrl: string | undefined,
): Promise<Installation> {
  const random = createSeededRandom(seed);
  const dataDir = createTempDirectory();
  cpSync(await getSeededHistoryDirectory(size.calls, seed), dataDir, { recursive: true });
  const server = await startServer(dataDir, databaseUrl);
  const simulator = await startSimulator({ logSize: 1 });
  const client = createClient({
    url: server.url,
    token: server.adminToken,
    whenUnreachable: "fail",
  });
  const config = generateConfig(size, simulator, random);
  await client.config.apply(config);

  const drawProviderId = (): string => `provider-${random(0, size.providers - 1)}`;
  const sendCall = (providerId: string, headers: object): Promise<void> =>
    postJson(
      `${server.url}/p/${providerId}/chat/completions`,
      { model: MODEL, messages: [] },
      headers,
    );
  // Every key has some spend, and nearly every provider has calls in the last hour.
  await runConcurrently(
    buildArray(size.keys, (index) => [generateKey(size, index, random), drawProviderId()] as const),
    CALLER_COUNT,
    async ([newKey, providerId]) =>
      sendCall(providerId, { "x-headgate-key": (await client.keys.create(newKey)).key }),
  );
  await client.activities.start({ id: ROOT_ACTIVITY_ID });
  await runConcurrently(
    buildArray(size.children, (index) => [index, drawProviderId()] as const),
    CALLER_COUNT,
    async ([index, providerId]) => {
      const child = { parentId: ROOT_ACTIVITY_ID, subject: `!${index}` };
      const { id } = await client.activities.start(child);
      await sendCall(providerId, {
        "x-headgate-key": server.adminToken,
        "x-headgate-activity": id,
      });
      await client.activities.finish(id, { status: index % 5 === 0 ? "failed" : "completed" });
    },
  );
  await client.activities.finish(ROOT_ACTIVITY_ID, { status: "completed" });
  simulator.configure({ events: size.events });

  const inputDirectory = createTempDirectory();
  const historyFile = generateHistoryFile(seed, size.importRows);
  writeFileSync(join(inputDirectory, "headgate.json"), JSON.stringify(config, null, 2));
  writeFileSync(join(inputDirectory, "history.csv"), await historyFile.bytes());
  const [body] = generateChatBodies(size.promptBytes, seed);
  return {
    size,
    server,
    commandEnv: {
      HEADGATE_ADMIN_TOKEN: server.adminToken,
      ...(databaseUrl
        ? { HEADGATE_URL: server.url, HEADGATE_TOKEN: server.adminToken }
        : { HEADGATE_DATA_DIR: dataDir }),
    },
    simulator,
    client,
    config,
    inputDirectory,
    historyFile,
    apiKey: await client.keys.create(generateKey(size, size.keys, random)),
    messages: JSON.parse(String(body)).messages,
    async [Symbol.asyncDispose]() {
      await Promise.all([server.stop(), simulator.close()]);
    },
  };
}
