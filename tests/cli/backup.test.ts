import { copyFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { packageRoot } from "#core/package.ts";
import { runHeadgate, spawnProgram } from "../support/headgate-process.ts";
import { createTestDatabase, testWithPostgres } from "../support/postgres.ts";
import { postgresInstallation, queryPostgres } from "../support/postgres-cluster.ts";
import { sendChat, startHeadgateForTest, startSimulatorForTest } from "../support/suite.ts";
import { createCliRunner, createTempDirectory } from "./cli.ts";

test("a backup taken under load restores completely", async () => {
  const [headgate, simulator] = await Promise.all([
    startHeadgateForTest(),
    startSimulatorForTest(),
  ]);
  const url = await headgate.addProvider({
    id: "sim",
    baseUrl: simulator.getBaseUrl("openai"),
    apiKey: "sk-stored",
  });
  const { key } = await headgate.createKey();
  const cli = createCliRunner(headgate);
  const directory = createTempDirectory();
  const file = join(directory, "headgate.db");

  const completedIds: string[] = [];
  let isSending = true;
  const senders = Array.from({ length: 4 }, async () => {
    while (isSending) {
      const response = await sendChat(url, key, { stream: true });
      expect(await response.text()).toContain("[DONE]");
      completedIds.push(`${response.headers.get("x-headgate-call-id")}`);
    }
  });
  await expect.poll(() => completedIds.length).toBeGreaterThan(20);
  const idsBeforeBackup = [...completedIds];
  const backup = `backup ${file} --data-dir ${headgate.dataDir}`;
  const { keyFile } = await cli.runJson(backup).finally(() => {
    isSending = false;
  });
  await Promise.all(senders);

  expect(completedIds.length).toBeGreaterThan(idsBeforeBackup.length);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(await cli.expectFailure(backup)).toContain("already exists");
  expect(await cli.expectFailure(backup.replace(file, join(directory, "gone", "x.db")))).toContain(
    "There is no directory",
  );
  expect(readdirSync(directory)).toEqual(["headgate.db"]);
  const copy = new Sqlite(file);
  expect(copy.pragma("integrity_check", { simple: true })).toBe("ok");
  copy.close();

  copyFileSync(keyFile, join(directory, "secret.key"));
  const restored = await startHeadgateForTest({ dataDir: directory });
  const { totals } = await restored.api("GET", "/api/stats");
  const { body: csv } = await restored.send("GET", "/api/calls.csv");
  expect(csv.trim().split("\n")).toHaveLength(totals.calls + 1);
  expect(idsBeforeBackup.filter((id) => !csv.includes(id))).toEqual([]);
  expect((await sendChat(`${restored.url}/p/sim`, key)).status).toBe(200);
  expect(simulator.calls.at(-1)?.headers.authorization).toBe("Bearer sk-stored");
});

test("backup does not copy a data directory that PostgreSQL has replaced", async () => {
  const directory = createTempDirectory();
  new Sqlite(join(directory, "headgate.db")).close();
  const { code, stderr } = await runHeadgate(
    ["backup", join(directory, "copy.db"), "--data-dir", directory],
    { HEADGATE_DATABASE_URL: "postgres://user:hunter2@127.0.0.1:1/headgate" },
  );
  expect(code).toBe(1);
  expect(stderr).toContain("pg_dump");
  expect(stderr).not.toContain("hunter2");
  expect(readdirSync(directory)).toEqual(["headgate.db"]);
});

/** Runs the code block of docs/operating.md that starts with `program`. */
async function runDocumentedCommand(program: string, databaseUrl: string, directory: string) {
  const manual = readFileSync(join(packageRoot, "docs/operating.md"), "utf8");
  const [, script] = new RegExp(`\`sh\\n(${program} [^\`]+)`).exec(manual);
  const PATH = postgresInstallation.directory + delimiter + process.env.PATH;
  const env = { PATH, HEADGATE_DATABASE_URL: databaseUrl };
  const { exited, output } = spawnProgram("sh", ["-c", script], env, directory);
  expect(await exited, output.stderr).toBe(0);
}

testWithPostgres("the documented dump of a running replica restores completely", async () => {
  const startReplica = (HEADGATE_DATABASE_URL: string) =>
    startHeadgateForTest({
      env: { HEADGATE_DATABASE_URL, HEADGATE_SECRET: "secret-of-the-backup" },
    });
  const [sourceUrl, targetUrl] = [await createTestDatabase(), await createTestDatabase()];
  const [headgate, simulator] = await Promise.all([
    startReplica(sourceUrl),
    startSimulatorForTest(),
  ]);
  const baseUrl = simulator.getBaseUrl("openai");
  const url = await headgate.addProvider({ id: "sim", baseUrl, apiKey: "sk-stored" });
  const { key } = await headgate.createKey();
  await (await sendChat(url, key)).text();
  const calls = await headgate.api("GET", "/api/calls");
  expect(calls.items).toHaveLength(1);

  const directory = createTempDirectory();
  await runDocumentedCommand("pg_dump", sourceUrl, directory);
  await runDocumentedCommand("pg_restore", targetUrl, directory);
  expect(await queryPostgres(targetUrl, "select from replica union select from leader")).toEqual(
    [],
  );

  const restored = await startReplica(targetUrl);
  expect(await restored.api("GET", "/api/calls")).toEqual(calls);
  await (await sendChat(`${restored.url}/p/sim`, key)).text();
  expect(simulator.calls[1].headers.authorization).toBe("Bearer sk-stored");
  expect((await restored.api("GET", "/api/stats")).totals.calls).toBe(2);
  expect((await restored.api("GET", "/api/replicas")).items).toHaveLength(1);
});
