import { join } from "node:path";
import { packageRoot } from "#core/package.ts";
import { findHaproxy } from "#scripts/programs.ts";
import { findFreePort } from "../support/free-port.ts";
import type { Headgate } from "../support/headgate.ts";
import { spawnProgram } from "../support/headgate-process.ts";
import { waitUntil } from "./wait-until.ts";

const CONFIG_FILE = join(packageRoot, "examples/replicas/haproxy.cfg");

/** Starts HAProxy in front of three replicas, with the configuration that the manual uses. */
export async function startLoadBalancer(replicas: readonly Headgate[]) {
  const program = findHaproxy();
  if (!program) throw new Error("HAProxy was not found. Install it, or set HAPROXY_PATH.");
  const address = `127.0.0.1:${await findFreePort()}`;
  const { child, exited, output } = spawnProgram(program, ["-db", "-f", CONFIG_FILE], {
    BIND_ADDRESS: address,
    ...Object.fromEntries(
      replicas.map(({ url }, index) => [`REPLICA_${index + 1}`, new URL(url).host]),
    ),
  });
  const url = `http://${address}`;
  await waitUntil("HAProxy serves", async () => {
    if (child.exitCode !== null) throw new Error(`HAProxy exited: ${output.stderr}`);
    return (await fetch(`${url}/api/health`)).ok;
  });
  return {
    url,
    isServing: true,
    async [Symbol.asyncDispose]() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
