import type { LiveActivities } from "#contract/activities.ts";
import type { LiveProvider, LiveView } from "#contract/live-view.ts";
import { type Replica, replicaStates } from "#contract/replicas.ts";
import { packageVersion } from "#core/package.ts";
import type { WriteQueueHealth } from "#db/write-queue.ts";
import { createCounter, createGauge, type MetricFamily, toSamples } from "./prometheus.ts";

type ProviderGauge = [name: string, help: string, read: (provider: LiveProvider) => number | null];

const PROVIDER_GAUGES: ProviderGauge[] = [
  ["headgate_calls_running", "Calls that hold a slot", ({ running }) => running],
  ["headgate_calls_queued", "Calls that wait for a slot", ({ queued }) => queued],
  [
    "headgate_call_oldest_wait_seconds",
    "Queue time of the oldest queued call",
    ({ oldestWaitMs }) => (oldestWaitMs ?? 0) / 1000,
  ],
  ["headgate_concurrency_limit", "Configured limit", ({ concurrency }) => concurrency],
  ["headgate_concurrency_learned", "Learned limit", ({ learnedConcurrency }) => learnedConcurrency],
  ["headgate_rpm_learned", "Learned requests per minute", ({ learnedRpm }) => learnedRpm],
  ["headgate_tpm_learned", "Learned tokens per minute", ({ learnedTpm }) => learnedTpm],
  [
    "headgate_provider_unavailable",
    "1 during an outage",
    ({ unavailableSince }) => Number(unavailableSince !== null),
  ],
  ["headgate_provider_paused", "1 while paused by an operator", ({ paused }) => Number(paused)],
  [
    "headgate_provider_backing_off",
    "1 during the cooldown after a rate-limit error",
    ({ pausedUntil }) => Number(pausedUntil !== null),
  ],
];

export function readCallGauges({ global, providers }: LiveView): MetricFamily[] {
  const causes = providers.flatMap(({ id, evidence }) =>
    evidence
      ? toSamples(1, { provider: id, cause: evidence.cause, stable: String(evidence.isStable) })
      : [],
  );
  return [
    ...PROVIDER_GAUGES.map(([name, help, read]) => {
      const samples = providers.flatMap((live) => toSamples(read(live), { provider: live.id }));
      return createGauge(name, help, samples);
    }),
    createGauge("headgate_provider_error_cause", "1 for the cause of the latest errors", causes),
    createGauge("headgate_global_concurrency_limit", "Limit across providers", global.concurrency),
  ];
}

export function readActivityGauges({ running, queued, observed }: LiveActivities): MetricFamily[] {
  return [
    createGauge("headgate_activities_running", "Slots that activities hold", running),
    createGauge("headgate_activities_queued", "Activities that wait for a slot", queued),
    createGauge("headgate_activities_observed", "Observed and detected activities", observed),
  ];
}

export function readRecordMetrics(bufferedCount: number, droppedCount: number): MetricFamily[] {
  return [
    createGauge("headgate_records_buffered", "Call records in memory", bufferedCount),
    createCounter("headgate_records_dropped_total", "Call records lost", droppedCount),
  ];
}

export function readStorageMetrics(health: WriteQueueHealth): MetricFamily[] {
  return [
    createGauge("headgate_storage_writable", "0 while writes fail", Number(health.writable)),
    ...readRecordMetrics(health.bufferedRecords, health.droppedRecords),
  ];
}

/** Only the leader knows the other replicas. */
export function readReplicaCounts(replicas: readonly Replica[]): MetricFamily {
  const samples = replicaStates.flatMap((state) =>
    toSamples(replicas.filter((replica) => replica.state === state).length, { state }),
  );
  return createGauge("headgate_replicas", "Replicas that the leader knows of", samples);
}

interface RoleState {
  readonly isLeader: boolean;
  readonly isConnected: boolean;
}

/** Replaces prom-client's default metrics, whose observers also run between scrapes. */
export function readProcessMetrics({ isLeader, isConnected }: RoleState): MetricFamily[] {
  const { user, system } = process.cpuUsage();
  return [
    createGauge("headgate_replica_leader", "1 while this process is the leader", Number(isLeader)),
    createGauge("headgate_replica_connected", "1 while it has a leader", Number(isConnected)),
    createGauge("headgate_build_info", "Always 1", toSamples(1, { version: packageVersion })),
    createGauge("headgate_start_time_seconds", "Process start time", performance.timeOrigin / 1000),
    createGauge("headgate_resident_memory_bytes", "Resident set size", process.memoryUsage.rss()),
    createCounter("headgate_cpu_seconds_total", "User and system CPU time", (user + system) / 1e6),
  ];
}
