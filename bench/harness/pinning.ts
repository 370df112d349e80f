import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { readStatusField } from "./proc.ts";

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 20_000;
const MAX_OUTPUT_LENGTH = 4000;

const allowedCores = readStatusField(process.pid, "Cpus_allowed_list").split(/[,-]/);
export const LOAD_CORE = allowedCores.at(0) ?? "0";
export const SERVER_CORE = allowedCores.at(-1) ?? "0";

export interface PinnedServer {
  pid: number;
  stop(): Promise<void>;
}

export interface ServerCommand {
  command: string[];
  env?: Record<string, string>;
  /** The server is ready once this URL returns a 2xx status. */
  readyUrl: string;
}

const killCallbacks = new Set<() => void>();
process.on("exit", () => {
  for (const killChild of killCallbacks) killChild();
});

/** Pins this process, which runs the load generator and the simulator, to `LOAD_CORE`. */
export function pinCurrentProcess(): void {
  execFileSync("taskset", ["--all-tasks", "--pid", "--cpu-list", LOAD_CORE, String(process.pid)]);
}

/** Returns `pid` and the ids of its child processes. */
export function listProcessTree(pid: number): number[] {
  const { stdout } = spawnSync("pgrep", ["--parent", String(pid)], { encoding: "utf8" });
  return [pid, ...stdout.split("\n").filter(Boolean).map(Number)];
}

/** Pins a running process and its children to `SERVER_CORE`. Later children inherit that. */
export function pinProcessTree(rootPid: number): void {
  for (const pid of listProcessTree(rootPid)) {
    // This fails for a child that has exited meanwhile.
    spawnSync("taskset", ["--all-tasks", "--pid", "--cpu-list", SERVER_CORE, String(pid)]);
  }
}

export async function startPinnedServer({
  command,
  env,
  readyUrl,
}: ServerCommand): Promise<PinnedServer> {
  const { PATH, HOME, NODE_EXTRA_CA_CERTS } = process.env;
  const child = spawn("taskset", ["--cpu-list", SERVER_CORE, ...command], {
    env: { PATH, HOME, NODE_EXTRA_CA_CERTS, NODE_ENV: "production", ...env },
  });
  const killChild = (): void => void child.kill("SIGKILL");
  killCallbacks.add(killChild);
  const exited = once(child, "close").finally(() => killCallbacks.delete(killChild));
  let output = "";
  const appendOutput = (chunk: Buffer): void => {
    output = (output + chunk).slice(-MAX_OUTPUT_LENGTH);
  };
  child.stdout.on("data", appendOutput);
  child.stderr.on("data", appendOutput);

  const deadline = performance.now() + START_TIMEOUT_MS;
  while (!(await isReady(readyUrl))) {
    if (!killCallbacks.has(killChild) || performance.now() > deadline) {
      killChild();
      throw new Error(`${command.join(" ")} did not start:\n${output}`);
    }
    await sleep(20);
  }
  return {
    pid: Number(child.pid),
    async stop() {
      child.kill("SIGTERM");
      const killTimer = setTimeout(killChild, STOP_TIMEOUT_MS);
      await exited;
      clearTimeout(killTimer);
    },
  };
}

async function isReady(url: string): Promise<boolean> {
  const response = await fetch(url, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
  await response?.body?.cancel();
  return response?.ok ?? false;
}
