import { setTimeout as sleep } from "node:timers/promises";
import type { CallTarget, TrackedProvider } from "./tracked-provider.ts";
import { waitUntil } from "./wait-until.ts";

const RETRY_DELAY_MS = 50;

/** A stream takes about 100 ms, so that each fault occurs during several of them. */
export const LOAD_SIMULATION = { latencyMs: 40, events: 3, eventIntervalMs: 20 };

/** Starts `callersPerTarget` closed-loop callers for each target, which pause while it is stopped. */
export function startLoad(
  provider: TrackedProvider,
  targets: readonly CallTarget[],
  callersPerTarget: number,
) {
  let isRunning = true;
  const servedCounts = new Map<CallTarget, number>();
  const getServedCount = (target: CallTarget) => servedCounts.get(target) ?? 0;

  async function runCaller(target: CallTarget) {
    for (let index = 0; isRunning; index++) {
      const call = target.isServing && provider.startCall(target, { stream: index % 4 > 0 });
      if (call && (await call.response).status === 200) {
        servedCounts.set(target, getServedCount(target) + 1);
      } else await sleep(RETRY_DELAY_MS);
    }
  }
  for (const target of targets) {
    for (let index = 0; index < callersPerTarget; index++) void runCaller(target);
  }

  /** Starts no more calls. */
  function stop() {
    isRunning = false;
  }

  return {
    /** Waits until each of `expectedTargets` has served calls that were not yet admitted. */
    async waitForProgress(expectedTargets = targets) {
      const waitForTarget = (target: CallTarget) => {
        const expectedCount = getServedCount(target) + 2 * callersPerTarget;
        return waitUntil(
          `${target.url} serves calls`,
          () => getServedCount(target) >= expectedCount,
        );
      };
      await Promise.all(expectedTargets.map(waitForTarget));
    },
    stop,
    [Symbol.dispose]: stop,
  };
}
