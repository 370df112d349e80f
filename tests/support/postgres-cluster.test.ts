import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect } from "vitest";
import { spawnProgram } from "./headgate-process.ts";
import { createTestDatabase, testWithPostgres } from "./postgres.ts";
import { queryPostgres } from "./postgres-cluster.ts";

testWithPostgres("a test database's owner is no superuser, and needs its password", async () => {
  const url = new URL(await createTestDatabase());
  expect(await queryPostgres(url.href, "SHOW is_superuser")).toEqual([{ is_superuser: "off" }]);
  url.password = "wrong";
  await expect(queryPostgres(url.href, "SELECT")).rejects.toThrow("authentication failed");
});

testWithPostgres(
  "a cluster survives a restart, and is deleted if its owner is killed",
  async () => {
    const script = `
    import { PostgresCluster, queryPostgres } from "${import.meta.resolve("./postgres-cluster.ts")}";
    const cluster = await PostgresCluster.create();
    const url = await cluster.createDatabase();
    await queryPostgres(url, "CREATE TABLE sample AS SELECT 7 AS value");
    await cluster.stop("immediate");
    await cluster.start();
    console.log(url, cluster.superuserUrl);
    process.stdin.resume();`;
    const { child, output } = spawnProgram(process.execPath, ["--input-type=module", "-e", script]);
    await once(child.stdout, "data");
    const [url = "", superuserUrl = ""] = output.stdout.trim().split(" ");
    const directory = decodeURIComponent(new URL(superuserUrl).hostname);
    expect(await queryPostgres(url, "TABLE sample")).toEqual([{ value: 7 }]);
    expect(existsSync(directory)).toBe(true);

    child.kill("SIGKILL");
    await expect.poll(() => existsSync(directory)).toBe(false);
    await expect(queryPostgres(url, "SELECT")).rejects.toThrow("ECONNREFUSED");
  },
);
