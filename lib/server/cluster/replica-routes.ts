import { createLeaderUnavailableError, createShuttingDownError } from "#core/errors.ts";
import { LOCK_TIMEOUT_MS } from "#db/postgres/cluster-session.ts";
import type { MetricFamily } from "#services/monitoring/prometheus.ts";
import { readProcessMetrics, readRecordMetrics } from "#services/monitoring/state-metrics.ts";
import type { Route } from "../http/route.ts";
import { createHealthRoute, createMetricsRoute } from "../routes/monitoring.ts";
import type { Election } from "./election.ts";
import type { LeaderConnection } from "./leader-connection.ts";

export interface ReplicaState {
  readonly connection: LeaderConnection;
  /** `null` until the replica has started. */
  getElection(): Election | null;
}

/** Throws if a load balancer should send calls to another replica. */
function assertServing({ connection, getElection }: ReplicaState): void {
  if (connection.isDraining) throw createShuttingDownError();
  const election = getElection();
  // When no replica leads, each of them holds calls equally well.
  const isIsolated = connection.leaderlessMs > LOCK_TIMEOUT_MS && election?.view?.isLeaderLocked;
  if (election === null || isIsolated) throw createLeaderUnavailableError();
}

async function listProblems(state: ReplicaState): Promise<string[]> {
  assertServing(state);
  const { leader, outbox } = state.connection;
  const election = state.getElection();
  const problems = (await election?.term?.services?.listProblems()) ?? [];
  if (problems.length === 0 && !election?.view) {
    problems.push(`PostgreSQL is unreachable, and ${outbox.size} records are buffered in memory`);
  }
  if (leader === null) problems.push("This replica has no leader. Its new calls wait for one");
  if (outbox.droppedCount > 0) problems.push(`${outbox.droppedCount} records were not confirmed`);
  return problems;
}

function readFollowerMetrics({ leader, outbox }: LeaderConnection): MetricFamily[] {
  return [
    ...readRecordMetrics(outbox.size, outbox.droppedCount),
    ...readProcessMetrics({ isLeader: false, isConnected: leader !== null }),
  ];
}

/** The routes that each replica serves itself. A leader serves `/metrics` from its services. */
export function createReplicaRoutes(state: ReplicaState): Route[] {
  return [
    createHealthRoute(() => listProblems(state)),
    createMetricsRoute({ readMetrics: async () => readFollowerMetrics(state.connection) }),
  ];
}
