import type { Suite } from "./harness/suite.ts";

/** In execution order. A suite's module is loaded only if the suite is selected. */
export const SUITES: Record<string, () => Promise<Suite>> = {
  // First, because a process that has grown takes longer to start each command and its baseline.
  interfaces: async () => (await import("./interfaces.ts")).runInterfacesSuite,
  cost: async () => (await import("./cost.ts")).runCostSuite,
  detection: async () => (await import("./detection.ts")).runDetectionSuite,
  storm: async () => (await import("./storm.ts")).runStormSuite,
  tuning: async () => (await import("./tuning.ts")).runTuningSuite,
  shapes: async () => (await import("./shapes.ts")).runShapesSuite,
  pools: async () => (await import("./pools.ts")).runPoolsSuite,
  replicas: async () => (await import("./replicas.ts")).runReplicasSuite,
  limiter: async () => (await import("./limiter.ts")).runLimiterSuite,
  load: async () => (await import("./load.ts")).runLoadSuite,
  "scale-history": async () => (await import("./scale-history.ts")).runScaleHistorySuite,
  activities: async () => (await import("./activities.ts")).runActivitiesSuite,
};
