import { readdirSync, readFileSync } from "node:fs";
import { getSum } from "./statistics.ts";

// /proc reports CPU time in hundredths of a second, regardless of the kernel's tick rate.
const MICROS_PER_TICK = 10_000;

export function readStatusField(pid: number, name: string): string {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return new RegExp(`^${name}:\\s*(.*)$`, "m").exec(status)?.[1] ?? "";
}

/**
 * User and system time, summed over all threads of the process, including those that have exited.
 * It therefore covers the storage workers, garbage collection and socket I/O.
 */
export function readCpuMicros(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const [userTicks, systemTicks] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11);
  return (Number(userTicks) + Number(systemTicks)) * MICROS_PER_TICK;
}

/** As `readCpuMicros`, without rounding to 10 ms. It omits threads that have exited. */
export function readLiveThreadCpuMicros(pid: number): number {
  const nanos = readdirSync(`/proc/${pid}/task`).map((threadId) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${threadId}/schedstat`, "utf8"), 10),
  );
  return getSum(nanos) / 1000;
}

export function readPeakResidentMegabytes(pid: number): number {
  return (Number.parseInt(readStatusField(pid, "VmHWM"), 10) * 1024) / 1e6;
}
