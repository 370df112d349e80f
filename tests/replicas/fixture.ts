import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { createSuiteDatabase } from "../support/postgres.ts";
import { PostgresCluster } from "../support/postgres-cluster.ts";
import { type Replica, ReplicaCluster } from "./cluster.ts";
import type { CallOptions, TrackedProvider } from "./tracked-provider.ts";

const POLL_OPTIONS = { timeout: 45_000, interval: 50 };

/** Starts three replicas that all tests of the calling file share, and recovers them before each. */
export function startClusterForFile(createDatabase = createSuiteDatabase) {
  const cluster = new ReplicaCluster();
  beforeAll(async () => void (await cluster.start(await createDatabase())));
  afterAll(() => cluster[Symbol.asyncDispose]());
  beforeEach(async ({ onTestFailed }) => {
    onTestFailed(() => console.error(cluster.formatLogs()));
    await cluster.recover();
  });
  return cluster;
}

/** For the tests that stop PostgreSQL, and so cannot use the shared server. */
export function startPostgresForFile() {
  let postgres: PostgresCluster;
  beforeAll(async () => {
    postgres = await PostgresCluster.create();
  });
  afterAll(() => postgres.destroy());
  return {
    createDatabase: () => postgres.createDatabase(),
    /** Stops the server until the result is disposed. */
    async stop(mode?: "fast" | "immediate") {
      await postgres.stop(mode);
      return { [Symbol.asyncDispose]: () => postgres.start() };
    },
  };
}

export async function getLiveState(replica: Replica, provider: TrackedProvider) {
  const { providers } = await replica.api("GET", "/api/live");
  return providers.find(({ id }) => id === provider.id);
}

export function waitForLiveState(replica: Replica, provider: TrackedProvider, expected: object) {
  return expect.poll(() => getLiveState(replica, provider), POLL_OPTIONS).toMatchObject(expected);
}

/** Starts the calls in order, each once the one before it is queued. */
export async function enqueueCalls(
  provider: TrackedProvider,
  calls: [replica: Replica, name: string, headers?: CallOptions["headers"]][],
) {
  for (const [replica, name, headers] of calls) {
    const { queued } = await getLiveState(replica, provider);
    provider.startCall(replica, { name, headers });
    await waitForLiveState(replica, provider, { queued: queued + 1 });
  }
}

/**
 * Releases the held calls, and expects a response to every call on a replica that was not killed,
 * exactly one record for each response, and no leaked slot.
 */
export async function expectRecordedResponses(provider: TrackedProvider, replica: Replica) {
  provider.simulator.release();
  await provider.waitForCallsToEnd();
  expect(provider.listCallerErrors()).toEqual([]);
  await expect.poll(() => provider.listRecordErrors(replica), POLL_OPTIONS).toEqual([]);
  await waitForLiveState(replica, provider, { running: 0, queued: 0 });
}

/** As `expectRecordedResponses`, and expects the provider's peak concurrency. */
export async function expectInvariants(
  provider: TrackedProvider,
  replica: Replica,
  expectedPeak: number,
) {
  await expectRecordedResponses(provider, replica);
  expect(provider.peakConcurrency).toBe(expectedPeak);
}
