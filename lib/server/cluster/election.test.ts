import { duplexPair } from "node:stream";
import { pino } from "pino";
import { expect, onTestFinished, vi } from "vitest";
import { systemClock as clock } from "#core/system-clock.ts";
import { ClusterSession } from "#db/postgres/cluster-session.ts";
import { Cipher } from "#services/auth/cipher.ts";
import { createTestDatabase, testWithPostgres as test } from "#tests/support/postgres.ts";
import { Election } from "./election.ts";
import { LeaderConnection } from "./leader-connection.ts";
import { probeReplica } from "./membership.ts";
import { joinDatabase } from "./registration.ts";

/** Starts the only replica of a new database, and waits until it leads. */
async function startLeader() {
  const databaseUrl = await createTestDatabase();
  const secret = "the-secret-of-the-tests";
  const { replicaId: id } = await joinDatabase(databaseUrl, secret, new Cipher(secret));
  const identity = {
    id,
    url: "http://own.invalid",
    version: "0",
    protocolVersion: 1,
    startedAt: 0,
  };
  const [session, log] = [new ClusterSession(databaseUrl), pino({ enabled: false })];
  const loading = Promise.withResolvers();
  const dependencies = {
    ...{ identity, session, clock, log },
    connection: new LeaderConnection(session, clock, log),
    loadServices: () => loading.promise,
    onTermFailed() {},
    async connect() {
      const [socket, peerSocket] = duplexPair();
      election.accept(peerSocket);
      return socket;
    },
  };
  const election = new Election(dependencies);
  onTestFinished(() => {
    loading.reject(new Error("The test has ended"));
    return election.stop(0);
  });
  await expect.poll(() => election.term?.epoch).toBe(1);
  return { databaseUrl, election, dependencies, loading };
}

test("a leader that the replica's own database does not name is ignored", async () => {
  const { election, dependencies } = await startLeader();
  const { identity } = dependencies;
  const snapshotLeader = { epoch: 2, url: "http://snapshot.invalid" };
  expect(await probeReplica(identity, snapshotLeader, dependencies)).toBeNull();
  expect(election.term?.epoch).toBe(1);
  expect(
    await probeReplica(identity, { epoch: 1, url: identity.url }, dependencies),
  ).not.toBeNull();
});

test("a lock that is granted after its term has ended is freed", async () => {
  const { databaseUrl, election, dependencies, loading } = await startLeader();
  const { session, identity } = dependencies;
  const tryLockLeader = session.tryLockLeader.bind(session);
  const [requested, resigned, granted] = Array.from({ length: 3 }, () => Promise.withResolvers());
  vi.spyOn(session, "tryLockLeader").mockImplementationOnce(async () => {
    await session.unlockLeader();
    requested.resolve();
    await resigned.promise;
    const isLocked = await tryLockLeader();
    granted.resolve(isLocked);
    return isLocked;
  });
  await requested.promise;
  const unlockLeader = vi.spyOn(session, "unlockLeader");
  loading.reject(new Error("The services failed"));
  await expect.poll(() => unlockLeader).toHaveResolved();
  expect(election.term).toBeNull();
  resigned.resolve();
  expect(await granted.promise).toBe(true);

  const otherSession = new ClusterSession(databaseUrl);
  onTestFinished(() => otherSession.close());
  await otherSession.readView({ ...identity, id: identity.id + 1 });
  await expect.poll(() => otherSession.tryLockLeader()).toBe(true);
});
