import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import pg from "pg";
import { pino } from "pino";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { createActivityRow } from "#services/history/activity-row.ts";
import { buildRecord, NOW } from "#tests/support/history.ts";
import { createSuiteDatabase, describeWithPostgres } from "#tests/support/postgres.ts";
import { queryPostgres } from "#tests/support/postgres-cluster.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { createStorage, isStorageUnavailable } from "../storage.ts";
import { WriteQueue } from "../write-queue.ts";
import { createClientConfig } from "./client-config.ts";
import { PostgresConnection } from "./connection.ts";
import { migrateDatabase } from "./migrate.ts";

const EPOCH = 7;
let databaseUrl: string;

const selectValues = async (sql: string) =>
  (await queryPostgres(databaseUrl, sql)).flatMap(Object.values);

/** A proxy that can fail the connection at the next commit. */
async function startProxy() {
  const proxy = {
    url: "",
    /** `request` holds the commit back until `deliverHeldRequest`. `response` commits first. */
    lostAtCommit: undefined as "request" | "response" | undefined,
    isRefusing: false,
    isBlackHole: false,
    refusedCount: 0,
    roundTripCount: 0,
    deliverHeldRequest: async () => {},
  };
  const sockets: Socket[] = [];
  const server = createServer({ noDelay: true }, (client) => {
    if (proxy.isRefusing) proxy.refusedCount++;
    if (proxy.isRefusing) return void client.destroy();
    const upstream = connect({
      host: "127.0.0.1",
      port: +new URL(databaseUrl).port,
      noDelay: true,
    });
    sockets.push(
      client.on("error", () => {}),
      upstream.on("error", () => {}),
    );
    let commitName: string | undefined;
    let isCutting = false;
    upstream.on("close", () => client.destroy());
    upstream.on("data", (chunk) => {
      if (!isCutting) client.write(chunk);
      else if (chunk.includes("COMMIT")) client.destroy();
    });
    client.on("data", (chunk) => {
      if (proxy.isBlackHole) return;
      proxy.roundTripCount++;
      commitName ??= /s\d+\0(?=commit\0)/.exec(chunk.toString("latin1"))?.[0];
      const lost = commitName && chunk.includes(commitName) && proxy.lostAtCommit;
      if (lost) [isCutting, proxy.isRefusing, proxy.lostAtCommit] = [true, true, undefined];
      if (lost !== "request") return void upstream.write(chunk);
      proxy.deliverHeldRequest = async () => {
        if (!upstream.closed) await once(upstream.end(chunk), "close").catch(() => {});
      };
      client.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  proxy.url = Object.assign(new URL(databaseUrl), { port: server.address().port }).href;
  return proxy;
}

async function createFixture(epoch = EPOCH) {
  await queryPostgres(
    databaseUrl,
    `delete from call_journal; delete from activity; delete from session; update leader set epoch = ${EPOCH}`,
  );
  const proxy = await startProxy();
  const connection = new PostgresConnection(proxy.url, "writer");
  onTestFinished(() => connection.close());
  const storage = createStorage(connection, epoch);
  const queue = new WriteQueue(storage, new FakeClock(), pino({ level: "silent" }));
  const saveSession = (hash: string) =>
    storage.durableWrite.saveSessions([{ hash, expiresAt: 1, keyId: null }], []);
  return { proxy, connection, storage, queue, saveSession };
}

async function listJournalIds() {
  const rows = await selectValues("select records from call_journal order by id");
  return rows.flatMap((records) => JSON.parse(records).map(({ id }) => id));
}

function expectUnavailable(promise: Promise<unknown>) {
  return expect(promise).rejects.toSatisfy(isStorageUnavailable);
}

describeWithPostgres("PostgresConnection", () => {
  beforeAll(async () => {
    databaseUrl = await createSuiteDatabase();
    const client = new pg.Client(createClientConfig(databaseUrl));
    await client.connect();
    await migrateDatabase(client);
    await client.query("insert into leader values (1, 0, 1)");
    await client.end();
  });

  test("a batch of records takes one round trip, with the check of its epoch", async () => {
    const { proxy, storage } = await createFixture();
    await storage.write.writeBatch(["[]"], []);
    proxy.roundTripCount = 0;
    await storage.write.writeBatch(["[]", "[]", "[]"], []);
    expect(proxy.roundTripCount).toBe(1);
  });

  test("with another epoch, writes fail as unavailable and store nothing, and reads succeed", async () => {
    const { storage, saveSession } = await createFixture(EPOCH - 1);
    await expectUnavailable(storage.write.writeBatch(['[{"id":"1"}]'], []));
    await expectUnavailable(storage.write.aggregateBatch(NOW));
    await expectUnavailable(saveSession("a"));
    expect(await storage.lookup.selectSessions()).toEqual([]);
    expect(await listJournalIds()).toEqual([]);
  });

  test("a new epoch waits for a running write", async () => {
    const { connection } = await createFixture();
    const update = "set lock_timeout = 10; update leader set epoch = epoch + 1";
    const work = async (db) => {
      await db.selectValues("select 1");
      await expect(queryPostgres(databaseUrl, update)).rejects.toThrow("lock timeout");
      return db.selectValues("show idle_in_transaction_session_timeout");
    };
    expect(await connection.runInTransaction("write", work, EPOCH)).toEqual(["4s"]);
  });

  test.each(["request", "response"] as const)(
    "a record is stored once if its commit's %s is lost",
    async (lost) => {
      const { proxy, queue } = await createFixture();
      proxy.lostAtCommit = lost;
      expect(await queue.appendRecord(buildRecord({ id: "1" }))).toBe(false);
      await queue.appendRecord(buildRecord({ id: "2" }));
      await expectUnavailable(queue.flush());
      proxy.isRefusing = false;
      await queue.flush();
      await proxy.deliverHeldRequest();
      expect(await listJournalIds()).toEqual(["1", "2"]);
    },
  );

  test("rows that were committed without a response follow their later state in memory", async () => {
    const { proxy, queue } = await createFixture();
    const [kept, discarded] = ["kept", "discarded"].map((id) => ({
      table: "activity",
      row: createActivityRow({
        id,
        origin: "managed",
        keyId: "admin",
        status: "queued",
        createdAt: NOW,
      }),
    }));
    const originalRow = kept.row;
    queue.saveRows([kept]);
    await queue.flush();
    kept.row = { ...originalRow, calls: 1 };
    proxy.lostAtCommit = "response";
    queue.saveRows([kept, discarded]);
    await expectUnavailable(queue.flush());
    expect(await selectValues("select id || calls from activity order by 1")).toEqual([
      "discarded0",
      "kept1",
    ]);

    kept.row = originalRow;
    queue.discardRow(discarded);
    proxy.isRefusing = false;
    await queue.flush();
    expect(await selectValues("select id || calls from activity")).toEqual(["kept0"]);
  });

  test.each([
    ["request", false],
    ["response", true],
  ] as const)(
    "a durable write whose commit's %s is lost reports its true outcome",
    async (lost, isStored) => {
      const { proxy, storage, saveSession } = await createFixture();
      proxy.lostAtCommit = lost;
      const outcome = saveSession("a").then(
        () => true,
        () => false,
      );
      await expect.poll(() => proxy.refusedCount).toBeGreaterThan(0);
      await expectUnavailable(storage.write.probeWriting());
      proxy.isRefusing = false;
      expect(await outcome).toBe(isStored);
      await proxy.deliverHeldRequest();
      expect(await selectValues("select hash from session")).toEqual(isStored ? ["a"] : []);
    },
  );

  test("one timeout fails every queued write, and the connection recovers", async () => {
    const { proxy, storage, saveSession } = await createFixture();
    await saveSession("a");
    proxy.isBlackHole = true;
    const [first, ...others] = ["b", "c", "d"].map(saveSession);
    const checks = [first, ...others].map((write) => expect(write).rejects.toThrow("no response"));
    await Promise.all(checks);
    proxy.isBlackHole = false;
    expect(await storage.lookup.selectSessions()).toMatchObject([{ hash: "a" }]);
  });

  test("a terminated session is replaced, and a read-only server is unavailable", async () => {
    const { storage, saveSession } = await createFixture();
    await saveSession("a");
    const alterRole = (clause) =>
      queryPostgres(databaseUrl, `begin read write; alter role current_user ${clause}; commit`);
    await alterRole("set default_transaction_read_only = on");
    onTestFinished(() => alterRole("reset all"));
    await selectValues(`select pg_terminate_backend(pid, 10000) from pg_stat_activity
      where usename = current_user and application_name like 'headgate writer%'`);
    await expect.poll(() => storage.lookup.selectSessions()).toHaveLength(1);
    await expectUnavailable(saveSession("b"));
  });

  test("a failed statement stores nothing, and its error has no bound value", async () => {
    const { storage, saveSession } = await createFixture();
    await saveSession("secret");
    const valid = { hash: "b", expiresAt: 1, keyId: null };
    for (const invalid of [{ hash: "secret" }, { hash: "c", expiresAt: "secret" }]) {
      const error = await storage.durableWrite
        .saveSessions([valid, { ...valid, ...invalid }], [])
        .catch((error) => error);
      expect(error.code).toMatch(/^2[23]/);
      expect(JSON.stringify([error, error.stack])).not.toContain("secret");
    }
    expect(await storage.lookup.selectSessions()).toHaveLength(1);
  });

  test("a statement that fails in the same round trip as its commit fails the write", async () => {
    const { storage } = await createFixture();
    await expect(storage.write.writeBatch([null], [])).rejects.toThrow("not-null");
  });
});
