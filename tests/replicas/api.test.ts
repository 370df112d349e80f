import { readdirSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect } from "vitest";
import { createClient } from "#client/index.ts";
import { createCliRunner } from "../cli/cli.ts";
import { testWithPostgres } from "../support/postgres.ts";
import { sendRaw, signIn } from "../support/raw-http.ts";
import { getSessionHeaders } from "../support/session.ts";
import { sendChat, startSimulatorForTest } from "../support/suite.ts";
import type { Replica } from "./cluster.ts";
import { startClusterForFile } from "./fixture.ts";

const cluster = startClusterForFile();

function connect({ url, adminToken }: Replica) {
  return createClient({ url, token: adminToken, whenUnreachable: "fail" });
}

/** A lease that is never reopened, as in the Python recipe. */
async function openLease(replica: Replica, fields: { id: string; project?: string }) {
  await replica.api("POST", "/api/activities", fields);
  const controller = new AbortController();
  const events = await connect(replica).activities.lease(fields.id, controller);
  const statuses = [(await events.next()).value.status];
  const ended = (async () => {
    for await (const { status } of events) statuses.push(status);
    return statuses;
  })();
  ended.catch(() => {});
  return { statuses, ended, close: () => controller.abort() };
}

async function getStatus(replica: Replica, id: string) {
  return (await replica.api("GET", `/api/activities/${id}?peek=true`)).status;
}

/** Returns the sum of the samples of each metric. */
async function scrapeMetrics(replica: Replica, key: string) {
  const text: string = await replica.api("GET", "/metrics", undefined, key);
  const sums: Record<string, number> = {};
  for (const [, name, value] of text.matchAll(/^(\w+).* (\S+)$/gm))
    sums[name] = (sums[name] ?? 0) + Number(value);
  return sums;
}

// It also closes two leases. Three more tests run during the 10 s before their outcome is checked.
testWithPostgres(
  "a killed follower restarts with a configuration file, and writes nothing to its disk",
  async () => {
    const { followers } = await cluster.waitUntilStable();
    const [killed, survivor] = followers;
    await openLease(killed, { id: "on-killed-follower" });
    const closedLease = await openLease(survivor, { id: "closed-by-client" });
    await killed.kill();
    closedLease.close();

    const file = join(killed.dataDir, "config.json");
    writeFileSync(file, JSON.stringify({ projects: [{ name: "from-file", concurrency: 2 }] }));
    await killed.start({ HEADGATE_CONFIG: file });
    expect(await createCliRunner(survivor).expectSuccess("projects")).toMatch(/from-file +2/);
    expect(readdirSync(killed.dataDir)).toEqual(["config.json"]);
  },
);

testWithPostgres("a link that one replica printed signs in once, through any replica", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const token = followers[0].signInLink.split("#token=")[1];
  const headers = getSessionHeaders(await signIn(followers[1].url, token));
  for (const { url } of cluster.replicas)
    expect((await sendRaw(`${url}/api/keys`, { headers })).status).toBe(200);
  expect((await signIn(leader.url, token)).status).toBe(401);
  const link = await followers[1].api("POST", "/api/sign-in-links");
  expect(new URL(link.url).origin).toBe(followers[1].url);
});

testWithPostgres(
  "the sign-in limit, the audit log and the origin check see the client of a follower",
  async () => {
    const { leader, followers } = await cluster.waitUntilStable();
    const [{ url, adminToken }] = followers;
    const forged = { "x-forwarded-for": "192.0.2.1", "x-headgate-forwarding": "e30" };
    const sendWrongToken = async (replica: Replica, localAddress: string) => {
      const body = JSON.stringify({ token: "wrong" });
      const options = { method: "POST", headers: forged, body, localAddress };
      return (await sendRaw(`${replica.url}/api/session`, options)).status;
    };
    for (let index = 0; index < 10; index++)
      expect(await sendWrongToken(cluster.replicas[index % 3], "127.0.0.2")).toBe(401);
    expect(await sendWrongToken(followers[0], "127.0.0.2")).toBe(429);
    expect(await sendWrongToken(followers[0], "127.0.0.3")).toBe(401);

    const session = getSessionHeaders(await signIn(url, adminToken));
    const putProject = async (origin: string) => {
      const headers = { ...session, ...forged, origin };
      const options = { method: "PUT", headers, localAddress: "127.0.0.4" };
      return (await sendRaw(`${url}/api/projects/audited`, options)).status;
    };
    expect(await putProject(leader.url)).toBe(403);
    expect(await putProject(url)).toBe(200);
    const { items } = await leader.api("GET", "/api/audit");
    expect(items[0]).toMatchObject({ name: "audited", address: "127.0.0.4" });
  },
);

testWithPostgres("the metrics of all replicas sum to the calls that were made", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  const simulator = await startSimulatorForTest();
  await leader.addProvider({ id: "counted", baseUrl: simulator.getBaseUrl("openai") });
  for (const { url, adminToken } of cluster.replicas) {
    await (await sendChat(`${url}/p/counted`, adminToken)).text();
    await (await sendChat(`${url}/p/counted`, "hg_unknown")).text();
  }
  const { key } = await leader.createKey("scraper", "reader");
  await expect
    .poll(() => scrapeMetrics(leader, key))
    .toMatchObject({
      headgate_calls_total: 3,
      headgate_calls_turned_away_total: 3,
      headgate_replicas: 3,
      headgate_replica_leader: 1,
      headgate_replica_connected: 1,
    });
  expect(await scrapeMetrics(followers[0], key)).toEqual({
    headgate_records_buffered: 0,
    headgate_records_dropped_total: 0,
    headgate_replica_leader: 0,
    headgate_replica_connected: 1,
    headgate_build_info: 1,
    headgate_start_time_seconds: expect.any(Number),
    headgate_cpu_seconds_total: expect.any(Number),
    headgate_resident_memory_bytes: expect.any(Number),
  });
  expect((await followers[0].send("GET", "/metrics", undefined, null)).status).toBe(401);
});

testWithPostgres(
  "a lease that its client closed is lost, and one whose replica was killed is not",
  async () => {
    const { leader } = await cluster.waitUntilStable();
    await expect.poll(() => getStatus(leader, "closed-by-client")).toBe("lost");
    expect(await getStatus(leader, "on-killed-follower")).toBe("running");
  },
);

testWithPostgres.each(["SIGTERM", "SIGKILL"] as const)(
  "sessions, leases and long-polls outlive a leader's %s, and no change is applied twice",
  async (signal) => {
    const { leader, followers } = await cluster.waitUntilStable();
    const [first, second] = followers;
    const project = signal;
    const headers = getSessionHeaders(await signIn(leader.url, leader.adminToken));
    await first.api("PUT", `/api/projects/${project}`, { concurrency: 1 });
    const holder = await openLease(first, { id: `${signal}-holder`, project });
    const waiter = await openLease(second, { id: `${signal}-waiter`, project });
    const onLeader = await openLease(leader, { id: `${signal}-on-leader` });
    const watch = first.api("GET", `/api/activities/${signal}-waiter?waitMs=50000`);
    const start = second.send("POST", "/api/activities", { project, waitMs: 50_000 });
    const listActivities = async () =>
      (await first.api("GET", `/api/activities?project=${project}`)).items;
    await expect.poll(listActivities).toHaveLength(3);

    const row = `${JSON.stringify({ id: signal, status: "completed", started_at: "2026-01-01" })}\n`;
    const upload = request(`${first.url}/api/imports/activities`, {
      method: "POST",
      headers: { authorization: `Bearer ${first.adminToken}` },
    });
    const uploadError = new Promise((resolve, reject) => {
      upload.on("response", ({ headers }) => resolve(headers["x-headgate-error"]));
      upload.on("error", reject).write(row);
    });
    await expect
      .poll(() => first.api("GET", "/api/imports/progress"))
      .toMatchObject({ running: { phase: "receiving" } });

    const errorByKeyName = new Map<string, string | null>();
    let isChanging = true;
    const changing = followers.map(async (replica, replicaIndex) => {
      for (let index = 0; isChanging; index++) {
        const name = `${signal}-${replicaIndex}-${index}`;
        const response = await replica.send("POST", "/api/keys", { name });
        errorByKeyName.set(name, response.headers.get("x-headgate-error"));
      }
    });
    const exited = leader.stop(signal);
    await cluster.waitUntilStable(followers);
    isChanging = false;
    await Promise.all(changing);

    // Only a request that a killed leader had received can have an unknown result.
    const errors = [...errorByKeyName.values()].filter(Boolean);
    expect(errors).toEqual(signal === "SIGKILL" ? errors.slice(0, 2).fill("leader_lost") : []);
    const { items: keys } = await first.api("GET", "/api/keys?limit=1000");
    for (const [name, error] of errorByKeyName) {
      const count = keys.filter((key) => key.name === name).length;
      expect(error ? [0, 1] : [1], name).toContain(count);
    }

    expect(["leader_lost", "leader_unavailable"]).toContain(await uploadError);
    upload.destroy();
    expect((await second.api("GET", "/api/imports")).items).toEqual([]);
    expect((await sendRaw(`${second.url}/api/keys`, { headers })).status).toBe(200);

    const finish = (id: string) =>
      first.api("POST", `/api/activities/${id}/finish`, { status: "completed" });
    await finish(`${signal}-holder`);
    expect((await holder.ended).at(-1)).toBe("completed");
    expect((await watch).status).toBe("running");
    await expect.poll(() => waiter.statuses.at(-1)).toBe("running");
    await finish(`${signal}-waiter`);
    expect(await start).toMatchObject({ status: 201, body: { status: "running" } });
    expect(await listActivities()).toHaveLength(3);

    expect(await exited).toBe(signal === "SIGTERM" ? 0 : null);
    if (signal === "SIGTERM") expect((await onLeader.ended).at(-1)).toBe("running");
    expect(await getStatus(first, `${signal}-on-leader`)).toBe("running");
  },
);

testWithPostgres("the last replica responds to a long-poll before it exits", async () => {
  const { leader, followers } = await cluster.waitUntilStable();
  await Promise.all(followers.map((follower) => follower.kill()));
  await leader.api("PUT", "/api/projects/last", { concurrency: 1 });
  await leader.api("POST", "/api/activities", { project: "last" });
  const start = leader.send("POST", "/api/activities", { project: "last", waitMs: 50_000 });
  await expect
    .poll(() => leader.api("GET", "/api/live"))
    .toMatchObject({ activities: { queued: 1 } });
  await expect.poll(() => leader.listReplicas()).toHaveLength(1);
  expect(await leader.stop()).toBe(0);
  expect(await start).toMatchObject({ status: 202, body: { status: "queued" } });
});
