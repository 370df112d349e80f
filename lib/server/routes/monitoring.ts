import { adviceListSchema, adviceQuerySchema } from "#contract/advice.ts";
import { type Health, healthSchema } from "#contract/health.ts";
import type { Clock } from "#core/clock.ts";
import { isStorageUnavailable, type Storage } from "#db/storage.ts";
import type { WriteQueue } from "#db/write-queue.ts";
import { type AdviceDependencies, gatherAdvice } from "#services/monitoring/advice.ts";
import type { Monitoring } from "#services/monitoring/monitoring.ts";
import { formatMetrics, METRICS_CONTENT_TYPE } from "#services/monitoring/prometheus.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";

/** The route is public, so the write probe that it triggers is rate-limited. */
const PROBE_INTERVAL_MS = 250;

function probeStorage(storage: Storage): Promise<boolean> {
  return storage.write.probeWriting().then(
    () => true,
    (error) => (isStorageUnavailable(error) ? false : Promise.reject(error)),
  );
}

/** Returns a function that lists the problems of the storage. */
export function createStorageCheck(
  storage: Storage,
  writeQueue: WriteQueue,
  clock: Clock,
): () => Promise<string[]> {
  let probe = { time: 0, canWrite: Promise.resolve(true) };
  return async () => {
    const now = clock.monotonicNow();
    if (now - probe.time >= PROBE_INTERVAL_MS)
      probe = { time: now, canWrite: probeStorage(storage) };
    const isProbeWritten = await probe.canWrite;
    const { writable, bufferedRecords, droppedRecords } = writeQueue.getHealth();
    if (isProbeWritten && writable) return [];
    const problems = [
      `The database cannot be written. Calls are served, and ${bufferedRecords} records are buffered in memory`,
    ];
    if (droppedRecords > 0) problems.push(`${droppedRecords} call records have been dropped`);
    return problems;
  };
}

/** `listProblems` throws if the server should get no calls. */
export function createHealthRoute(listProblems: () => Promise<string[]>, simulated?: true): Route {
  return defineRoute({
    method: "GET",
    path: "/api/health",
    summary: "Check that calls are served and recorded",
    access: "public",
    responses: defineJsonResponse("Calls are served", healthSchema),
    async handle() {
      const problems = await listProblems();
      const status: Health["status"] = problems.length > 0 ? "degraded" : "ok";
      return { json: { status, problems, simulated } };
    },
  });
}

export function createMetricsRoute(monitoring: Pick<Monitoring, "readMetrics">): Route {
  return defineRoute({
    method: "GET",
    path: "/metrics",
    summary: "Read the metrics, for Prometheus",
    access: "reader",
    responses: { 200: { description: "Prometheus text", contentType: "text/plain" } },
    handle: async () => ({
      headers: { "content-type": METRICS_CONTENT_TYPE },
      content: formatMetrics(await monitoring.readMetrics()),
    }),
  });
}

export function createAdviceRoute(dependencies: AdviceDependencies): Route {
  return defineRoute({
    method: "GET",
    path: "/api/advice",
    summary: "List changes that recent history suggests, each with its evidence",
    access: "reader",
    query: adviceQuerySchema,
    responses: defineJsonResponse("Advice, most urgent first", adviceListSchema),
    handle: async ({ query }) => ({
      json: { items: await gatherAdvice(dependencies, query), nextCursor: null },
    }),
  });
}
