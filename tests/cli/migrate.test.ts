import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { createClientConfig } from "#db/postgres/client-config.ts";
import { tryLockFile } from "#db/sqlite/file-lock.ts";
import { Cipher } from "#services/auth/cipher.ts";
import { readSample, sampleFiles, writeDataDirectory } from "../formats/data-directory.ts";
import { sample } from "../formats/sample.ts";
import { type Environment, runHeadgate, spawnHeadgate } from "../support/headgate-process.ts";
import { createTestDatabase, describeWithPostgres } from "../support/postgres.ts";
import { queryPostgres } from "../support/postgres-cluster.ts";
import { sendChat, startHeadgateForTest, startSimulatorForTest } from "../support/suite.ts";
import { createTempDirectory } from "./cli.ts";

const ADMIN_TOKEN = "admin-token-of-the-source";
const RANGE = "from=2026-01-01&to=2026-02-01";
const COMPARED_PATHS = [
  ...["providers", "providers/main/models", "pools", "projects", "categories", "settings"],
  ...["alerts", "keys", "imports", "subjects", "audit", "config", `limit-changes?${RANGE}`],
  ...[`calls?${RANGE}`, `calls.csv?${RANGE}`, `stats?${RANGE}`, `waste?by=project&${RANGE}`],
  ...["activities/failed", "activities/completed", "activities/past"],
];
const MANY_SESSIONS = `with recursive n(i) as (select 1 union all select i + 1 from n where i < 9000)
  insert into session (hash, expires_at) select 'hash ' || i, i from n;`;

function createSource(sql = readSample("0.2.0.sql")) {
  const dataDir = createTempDirectory();
  writeDataDirectory({ dataDir, adminToken: ADMIN_TOKEN }, sql);
  return dataDir;
}

function readFiles(directory: string) {
  return readdirSync(directory).map((name) => [
    name,
    readFileSync(join(directory, name), "base64"),
  ]);
}

function buildArguments(dataDir: string) {
  return ["migrate", "--to-env", "TARGET", "--data-dir", dataDir];
}

/** Also asserts that the source is unchanged, no copy of it remains, and no secret is printed. */
async function runMigrate(dataDir: string, url: string, env: Environment = {}, ...flags: string[]) {
  const files = readFiles(dataDir);
  const TMPDIR = createTempDirectory();
  const args = [...buildArguments(dataDir), ...flags];
  const result = await runHeadgate(args, { TARGET: url, TMPDIR, ...env });
  expect(readFiles(dataDir)).toEqual(files);
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith("headgate"))).toEqual([]);
  for (const secret of [new URL(url).password, sample.secret, ADMIN_TOKEN])
    expect(result.stdout + result.stderr).not.toContain(secret);
  return result;
}

async function expectRefusal(message: string, ...args: Parameters<typeof runMigrate>) {
  const stderr = expect.stringContaining(message);
  expect(await runMigrate(...args)).toEqual({ code: 1, stdout: "", stderr });
}

function listTables(url: string) {
  return queryPostgres(url, "select tablename from pg_tables where schemaname = 'public'");
}

async function connectForTest(url: string) {
  const client = new pg.Client(createClientConfig(url));
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

test("a missing, malformed or unreachable target is refused without its password", async () => {
  const dataDir = createSource();
  const url = "postgres://user:hunter2@127.0.0.1:1/headgate";
  await expectRefusal("TARGET is not set", dataDir, url, { TARGET: "" });
  await expectRefusal("not the URL", dataDir, url, {}, "--to-env", url);
  await expectRefusal("percent-encoded", dataDir, url, { TARGET: url.replace(":h", ":1/h") });
  await expectRefusal("Cannot connect to TARGET: connect ECONNREFUSED", dataDir, url);
  await expectRefusal("Check --data-dir", createTempDirectory(), url);
  onTestFinished(tryLockFile(join(dataDir, "server.lock")).release);
  // Reading the lock file, as `runMigrate` does, would release this process's lock.
  const { stderr } = await runHeadgate(buildArguments(dataDir), { TARGET: url });
  expect(stderr).toContain("A server is running");
});

describeWithPostgres("with PostgreSQL", () => {
  test.each(sampleFiles)("the API returns the same after %s is migrated", async (name) => {
    const simulator = await startSimulatorForTest({ apiKey: sample.apiKey });
    const dataDir = createSource(readSample(name).replaceAll(sample.providerOrigin, simulator.url));
    const referenceDirectory = createTempDirectory();
    cpSync(dataDir, referenceDirectory, { recursive: true });
    for (const file of readdirSync(dataDir)) chmodSync(join(dataDir, file), 0o400);
    chmodSync(dataDir, 0o500);
    const url = await createTestDatabase();
    const result = await runMigrate(dataDir, url).finally(() => chmodSync(dataDir, 0o700));
    expect(result).toMatchObject({ code: 0, stderr: "" });
    expect(result.stdout).not.toMatch(/Skipped|rounded/);
    expect(result.stdout).toMatch(/HEADGATE_SECRET .*secret\.key\n.*_TOKEN .*admin\.token\n$/);

    const [reference, replica] = await Promise.all([
      startHeadgateForTest({ dataDir: referenceDirectory }),
      startHeadgateForTest({ env: { HEADGATE_DATABASE_URL: url, HEADGATE_SECRET: sample.secret } }),
    ]);
    for (const path of COMPARED_PATHS) {
      const expected = await reference.api("GET", `/api/${path}`);
      expect.soft(await replica.api("GET", `/api/${path}`), path).toEqual(expected);
    }

    // New rows follow the copied ones.
    await replica.addProvider({ id: "added", baseUrl: simulator.url });
    const { key } = await replica.createKey();
    expect((await sendChat(`${replica.url}/p/main`, key)).status).toBe(200);
    expect(simulator.calls[0].headers["x-team"]).toBe("platform");
    const { items } = await replica.api("GET", "/api/calls?limit=1");
    expect(items).toMatchObject([{ providerId: "main", outcome: "ok", model: "m" }]);
    await expectRefusal("Replicas are running", dataDir, url);
  });

  test("unusual values, row order and a short secret survive", async () => {
    const names = ["z\0\x01\x01", 'a "\\,{}', "NULL", "", "😀\n"];
    const encrypted = new Cipher("short").encrypt("https://alerts.invalid/");
    const insertions = names.map((name) => {
      const hex = Buffer.from(name).toString("hex");
      return `insert into category (name) values (cast(x'${hex}' as text));`;
    });
    const dataDir = createSource(`${readSample("0.1.0.sql")} ${insertions.join("")} ${MANY_SESSIONS}
      update category set timeout_ms = 1e30, initial_wait_ms = 1.75 where name = '';
      update session set expires_at = 1.75 where hash = 'hash 1';
      update session set expires_at = 1e30 where hash = 'hash 2';
      update provider_model set input_price = 1e-7, activity_concurrency = 'unlimited';
      update model_provider set activity_concurrency = 3, encrypted_api_key = null, encrypted_headers = '{}';
      update alert set encrypted_url = '${encrypted}', encrypted_secret = '${encrypted}';
      update installation set key_check = '${encrypted}';
      create table _other_program as select 1;`);
    const url = await createTestDatabase();
    const result = await runMigrate(dataDir, url, { HEADGATE_SECRET: "short" }, "--json");
    expect(result).toMatchObject({ code: 0, stderr: "" });
    const report = JSON.parse(result.stdout);
    expect(report).toMatchObject({ keyFile: null, skippedTables: ["_other_program"] });
    expect(report.tables).toContainEqual({ name: "category", rowCount: 6, roundedValueCount: 0 });
    expect(report.tables.find(({ name }) => name === "session").roundedValueCount).toBe(2);

    const client = await connectForTest(url);
    const selectValues = async (text: string) =>
      (await client.query({ text, rowMode: "array" })).rows.flat();
    await client.query("insert into category (name) values ('added')");
    const expectedNames = ["quick", ...names, "added"];
    expect(await selectValues("select name from category order by rowid")).toEqual(expectedNames);
    expect(
      await selectValues(`select timeout_ms, initial_wait_ms, input_price, activity_concurrency,
        (select count(*) from session where hash like 'hash %')
        from category c, provider_model where c.name = ''`),
    ).toEqual([1e30, 1.75, 1e-7, "unlimited", 9000]);
    const rounded =
      "select expires_at from session where hash in ('hash 1', 'hash 2') order by hash";
    expect(await selectValues(rounded)).toEqual([2, Number.MAX_SAFE_INTEGER]);
    expect(await selectValues("select 'call_by_group'::regclass::text")).toHaveLength(1);
    await expectRefusal("is not empty", dataDir, url, { HEADGATE_SECRET: "short" });
    await startHeadgateForTest({ env: { HEADGATE_DATABASE_URL: url, HEADGATE_SECRET: "short" } });
  });

  test("an unusable source is refused, and the target stays empty", async () => {
    const url = await createTestDatabase();
    const createChangedSource = (sql: string) => createSource(readSample("0.2.0.sql") + sql);
    const dataDir = createSource();
    await expectRefusal("not the one that encrypted", dataDir, url, { HEADGATE_SECRET: "wrong" });
    rmSync(join(dataDir, "secret.key"));
    await expectRefusal("The encryption key is missing", dataDir, url);
    rmSync(join(dataDir, "headgate.db-wal"));
    writeFileSync(join(dataDir, "headgate.db"), "text ".repeat(1000));
    await expectRefusal(`${dataDir}/headgate.db is damaged`, dataDir, url);
    const newer = createChangedSource("update __drizzle_migrations set created_at = 9e12");
    await expectRefusal("comes from a newer release", newer, url);
    // PostgreSQL accepts this text as a blob, so only the checksum finds the difference.
    const mistyped = createChangedSource("update rollup set tally = 'text'");
    await expectRefusal('Cannot copy the table "rollup": the copy has', mistyped, url);
    expect(await listTables(url)).toEqual([]);
  });

  test.each(["SIGKILL", "SIGINT"] as const)("a run ended by %s can be repeated", async (signal) => {
    const [dataDir, url, TMPDIR] = [
      createSource(),
      await createTestDatabase(),
      createTempDirectory(),
    ];
    // An uncommitted table of the same name blocks the run after it has created others.
    const blocker = await connectForTest(url);
    await blocker.query("begin; create table waste_rank ()");
    const { child, exited } = spawnHeadgate(buildArguments(dataDir), { TARGET: url, TMPDIR });
    const blockedSessions = `select from pg_stat_activity
      where datname = current_database() and wait_event = 'transactionid'`;
    await expect.poll(() => queryPostgres(url, blockedSessions), { interval: 100 }).toHaveLength(1);
    expect(tryLockFile(join(dataDir, "server.lock")), "a server's lock").toBeNull();
    child.kill(signal);
    await exited;
    await blocker.query("rollback");

    const copies = readdirSync(TMPDIR).filter((name) => name.startsWith("headgate"));
    expect(copies).toHaveLength(signal === "SIGKILL" ? 1 : 0);
    expect(await listTables(url)).toEqual([]);
    expect(await runMigrate(dataDir, url)).toMatchObject({ code: 0, stderr: "" });
  });
});
