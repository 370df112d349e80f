import { type BenchOptions, isCaseSelected, type Suite, type Target } from "./harness/suite.ts";
import { runFailoverCase, runRollingRestartCase } from "./replicas/availability.ts";
import { runLeaderCostCase } from "./replicas/leader-cost.ts";
import { runStormCase } from "./replicas/storm.ts";

const CASES: Record<string, Suite> = {
  failover: runFailoverCase,
  "rolling restart": runRollingRestartCase,
  "leader's cost": runLeaderCostCase,
  storm: runStormCase,
};

/** Measures three replicas on one PostgreSQL cluster. */
export async function runReplicasSuite(options: BenchOptions): Promise<Target[]> {
  const targets: Target[] = [];
  for (const [name, runCase] of Object.entries(CASES)) {
    if (isCaseSelected(name, options)) targets.push(...(await runCase(options)));
  }
  return targets;
}
