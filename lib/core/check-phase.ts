import { setImmediate } from "node:timers/promises";

let checkPhase: Promise<void> | null = null;

/**
 * Resolves in the event loop's next check phase. All waiters share one promise, so they advance
 * together from one `await` to the next, and each step runs while its code is in the CPU's caches.
 */
export function waitForCheckPhase(): Promise<void> {
  checkPhase ??= setImmediate().then(() => {
    checkPhase = null;
  });
  return checkPhase;
}
