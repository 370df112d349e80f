import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { HeadgateApiError } from "#client/request.ts";
import { readDataFile } from "#server/data-files.ts";
import { type Contract, fetchContract } from "./contract.ts";
import {
  type Environment,
  type HeadgateProcess,
  spawnHeadgate,
  waitUntilServing,
} from "./headgate-process.ts";

import { createDatabase, queryPostgres } from "./postgres-cluster.ts";
import { isPostgres } from "./store.ts";

// biome-ignore lint/suspicious/noExplicitAny: each test asserts the shape that it expects
type Json = any;

/** All servers of a run are the same build, so they share the first one's OpenAPI document. */
let contract: Contract;

const SECRET = "encryption-secret-of-the-tests-0123456789";

export interface HeadgateOptions {
  env?: Environment;
  /** An existing data directory, which the caller must remove. It always selects SQLite. */
  dataDir?: string;
}

/** The real server in a child process, on a free port and with a temporary data directory. */
export class Headgate {
  readonly adminToken = "admin-token-of-the-tests";
  readonly dataDir: string;
  url = "";
  signInLink = "";
  process!: HeadgateProcess;
  /** Set if the server runs on PostgreSQL, as its only replica. */
  databaseUrl: string | undefined;
  #previousLogs = "";
  readonly #options: HeadgateOptions;

  constructor(options: HeadgateOptions) {
    this.#options = options;
    this.dataDir = options.dataDir ?? mkdtempSync(join(tmpdir(), "headgate-"));
  }

  get databaseFile() {
    return join(this.dataDir, "headgate.db");
  }

  /** The stderr output of every process that this instance has started. */
  get logs() {
    return this.#previousLogs + (this.process?.output.stderr ?? "");
  }

  /** After `stop` or `kill`, it starts again with the same port and `dataDir`. */
  async start(env: Environment = {}) {
    this.#previousLogs = this.logs;
    const port = this.url ? new URL(this.url).port : "0";
    if (isPostgres && !this.#options.dataDir)
      this.databaseUrl ??= await createDatabase(process.env.HEADGATE_TEST_POSTGRES_URL ?? "");
    const variables = {
      HEADGATE_ADMIN_TOKEN: this.adminToken,
      ...(this.databaseUrl && { HEADGATE_DATABASE_URL: this.databaseUrl, HEADGATE_SECRET: SECRET }),
      ...this.#options.env,
      ...env,
    };
    this.process = spawnHeadgate(["serve", "--port", port, "--data-dir", this.dataDir], variables);
    Object.assign(this, await waitUntilServing(this.process));
    const token = variables.HEADGATE_ADMIN_TOKEN || readDataFile(this.dataDir, "admin.token");
    contract ??= await fetchContract(this.url, token);
  }

  /** Sends `signal`, and resolves with the exit code. */
  stop(signal: NodeJS.Signals = "SIGTERM") {
    this.process.child.kill(signal);
    return this.process.exited;
  }

  kill() {
    return this.stop("SIGKILL");
  }

  async restart(signal: NodeJS.Signals = "SIGTERM", env: Environment = {}) {
    await this.stop(signal);
    await this.start(env);
  }

  /** Kills the process and removes its temporary data directory. */
  async close() {
    await this.kill();
    if (!this.#options.dataDir) rmSync(this.dataDir, { recursive: true, force: true });
  }

  /** Runs one statement on the server's database, and returns its rows. */
  async runSql(sql: string) {
    if (this.databaseUrl) return queryPostgres(this.databaseUrl, sql);
    using database = new DatabaseSync(this.databaseFile, { timeout: 5000 });
    return database.prepare(sql).all();
  }

  /** Every file of the data directory, and on PostgreSQL every row, as text. */
  async readStoredData() {
    const files = readdirSync(this.dataDir).map((name) => readFileSync(join(this.dataDir, name)));
    const dump = "select schema_to_xml(current_schema(), false, false, '')";
    return files.join() + (this.databaseUrl ? JSON.stringify(await this.runSql(dump)) : "");
  }

  /** Returns the response's JSON body. Throws a `HeadgateApiError` for a status of 400 or above. */
  async api<Body = Json>(method: string, path: string, json?: unknown, token = this.adminToken) {
    const { status, body } = await this.send(method, path, json, token);
    if (status < 400) return (status === 204 ? undefined : body) as Body;
    throw new HeadgateApiError(status, body.error.code, body.error.message, body.error.fields);
  }

  /**
   * Returns the response, whatever its status, after validating it against the OpenAPI document. If
   * `token` is `null`, no `authorization` header is sent.
   */
  async send(method: string, path: string, json?: unknown, token: string | null = this.adminToken) {
    const response = await fetch(this.url + path, {
      method,
      headers: token === null ? {} : { authorization: `Bearer ${token}` },
      body: json === undefined ? undefined : JSON.stringify(json),
    });
    const { status, headers } = response;
    const text = await response.text();
    const body: Json = headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
    contract.check(method, path, { status, headers, body });
    return { status, headers, body };
  }

  createKey(name = "tests", role: "client" | "reader" = "client") {
    return this.api<{ id: string; key: string }>("POST", "/api/keys", { name, role });
  }

  /** Creates a provider, and returns its gateway base URL for an SDK. */
  async addProvider(fields: { id: string; baseUrl: string } & Record<string, unknown>) {
    await this.api("POST", "/api/providers", { kind: "openai", ...fields });
    return `${this.url}/p/${fields.id}`;
  }
}

export async function startHeadgate(options: HeadgateOptions = {}) {
  const headgate = new Headgate(options);
  await headgate.start();
  return headgate;
}
