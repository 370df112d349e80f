import { startLoadBalancer } from "#tests/replicas/load-balancer.ts";
import { createJobGenerator } from "#tools/simulator/workload.ts";
import { startHeadgate } from "../gateways/headgate.ts";
import { checkAtMost, printTable } from "../harness/report.ts";
import type { BenchOptions, Target } from "../harness/suite.ts";
import { checkNoJobFails, checkNoProviderRateLimits } from "../storm/burst-case.ts";
import { parseShape } from "../storm/shape.ts";
import { createFixedIntervalArrivals, runTrial, toResultRow } from "../storm/trial.ts";
import { BenchCluster } from "./bench-cluster.ts";

const MAX_RATIO = 1.05;

/** Runs the storm's case `limit known` through one process, and through replicas behind HAProxy. */
export async function runStormCase(options: BenchOptions): Promise<Target[]> {
  const shape = parseShape(options.shape);
  const jobs = Array.from({ length: shape.jobs }, createJobGenerator(shape, options.seed));
  const limits = { concurrency: shape.cap };
  const scenario = { provider: limits, limits, arrivals: createFixedIntervalArrivals(0, jobs) };
  const single = await runTrial(startHeadgate, scenario);

  await using cluster = await BenchCluster.create();
  cluster.pinProcesses();
  await using balancer = await startLoadBalancer(cluster.replicas);
  const replicated = await runTrial(
    (providerUrl) => cluster.addGateway(balancer.url, providerUrl, limits),
    scenario,
  );

  printTable(`Storm, cap ${shape.cap}, limit ${shape.cap}`, [single, replicated].map(toResultRow));
  return [
    checkNoJobFails(replicated),
    checkNoProviderRateLimits(replicated),
    checkAtMost("total over one process's", replicated.totalMs / single.totalMs, MAX_RATIO, "×"),
    checkAtMost(
      "mean job over one process's",
      replicated.meanJobMs / single.meanJobMs,
      MAX_RATIO,
      "×",
    ),
  ].map((target) => ({ ...target, name: `storm, ${target.name}` }));
}
