import { execFileSync } from "node:child_process";
import { expect, onTestFinished } from "vitest";
import { createTestDatabase, testWithPostgres as test } from "../support/postgres.ts";
import { getPostgresProgram, queryPostgres } from "../support/postgres-cluster.ts";
import { Replica } from "./cluster.ts";
import { startClusterForFile } from "./fixture.ts";

const cluster = startClusterForFile();

function query(sql: string) {
  return queryPostgres(cluster.databaseUrl, sql);
}

/** Expects a fourth replica to exit with an error that matches `message`, and not to be listed. */
async function expectRejection(env, message: RegExp) {
  const applicant = new Replica(cluster.databaseUrl);
  onTestFinished(() => applicant.close());
  await expect(applicant.start(env)).rejects.toThrow(/^Headgate exited [12]: /);
  expect(applicant.logs).toMatch(message);
  expect(applicant.logs).not.toContain(new URL(cluster.databaseUrl).password);
  const { leader } = await cluster.waitUntilStable();
  expect(await leader.listReplicas()).toHaveLength(3);
}

test("three replicas that start at once on an empty database have one leader", async () => {
  for (const replica of cluster.replicas) {
    const roles = (await replica.listReplicas()).map(({ role }) => role);
    expect(roles.sort()).toEqual(["follower", "follower", "leader"]);
    expect(replica.logs).not.toMatch(/"level":"(error|fatal)"/);
  }
});

test.each(["HEADGATE_SECRET", "HEADGATE_ADMIN_TOKEN"])("a replica needs %s", (name) =>
  expectRejection({ [name]: "" }, new RegExp(`HEADGATE_DATABASE_URL needs ${name}`)),
);

test("a replica with another secret does not join", () =>
  expectRejection(
    { HEADGATE_SECRET: "another-secret-of-sufficient-length" },
    /HEADGATE_SECRET is not the secret/,
  ));

test("a replica that cannot decrypt a stored secret exits, and names its owner", async () => {
  const databaseUrl = await createTestDatabase();
  const replica = new Replica(databaseUrl);
  onTestFinished(() => replica.close());
  await replica.start();
  await replica.addProvider({ id: "altered", baseUrl: replica.url, apiKey: "sk-stored" });
  await replica.api("POST", "/api/alerts", { name: "altered", url: replica.url });
  await replica.stop();
  for (const [owner, sql] of [
    ["alert", "update alert set encrypted_url = 'AAAA'"],
    ["provider", "update model_provider set encrypted_api_key = 'AAAA'"],
  ]) {
    await queryPostgres(databaseUrl, sql);
    await expect(replica.start()).rejects.toThrow(/^Headgate exited 1: /);
    expect(replica.logs).toContain(`headgate: A stored secret of ${owner} "altered" cannot be`);
  }
});

test.each([
  [
    "a newer schema",
    "__drizzle_migrations",
    "created_at",
    1,
    /schema version comes from a newer release/,
  ],
  [
    "an older schema",
    "__drizzle_migrations",
    "created_at",
    -1,
    /running replicas .* another schema version/,
  ],
  ["another protocol", "replica", "protocol_version", 1, /another protocol version/],
])("a replica does not join replicas with %s", async (_name, table, column, offset, message) => {
  await query(`update ${table} set ${column} = ${column} + (${offset})`);
  onTestFinished(() => query(`update ${table} set ${column} = ${column} - (${offset})`));
  await expectRejection({}, message);
});

test("a password with an unencoded delimiter is refused, and no part of it is printed", async () => {
  const url = cluster.databaseUrl.replace("@", "@localhost/tail@");
  await expectRejection(
    { HEADGATE_DATABASE_URL: url },
    /^headgate: HEADGATE_DATABASE_URL must be .* percent-encoded password\n$/,
  );
});

test("a replica warns of another admin token, and of an advertised URL that is not its own", async () => {
  const applicant = new Replica(cluster.databaseUrl);
  onTestFinished(() => applicant.close());
  await applicant.start({
    HEADGATE_ADMIN_TOKEN: "another-admin-token-of-the-tests",
    HEADGATE_ADVERTISE_URL: cluster.replicas[0].url,
  });
  await expect.poll(() => applicant.logs).toContain("HEADGATE_ADMIN_TOKEN differs");
  await expect.poll(() => applicant.logs).toContain("Check its HEADGATE_ADVERTISE_URL");
  for (const { logs } of cluster.replicas) expect(logs).not.toContain("HEADGATE_ADMIN_TOKEN");
  await applicant.kill();
  await expect.poll(() => cluster.replicas[0].listReplicas()).toHaveLength(3);
});

test("a replica on a restored dump is independent of the replicas that the dump lists", async () => {
  const [{ epoch }] = await query("select epoch from leader");
  const copyUrl = await createTestDatabase();
  const input = execFileSync(getPostgresProgram("pg_dump"), ["--no-owner", cluster.databaseUrl]);
  execFileSync(getPostgresProgram("psql"), [copyUrl], { input });
  const copy = new Replica(copyUrl);
  onTestFinished(() => copy.close());
  await copy.start();
  await expect.poll(() => copy.listReplicas()).toHaveLength(1);
  await cluster.waitUntilStable();
  expect(await query("select epoch from leader")).toEqual([{ epoch }]);
});
