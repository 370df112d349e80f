import type { Clock, Timer } from "./clock.ts";

/** A clock for services that end before their process does. No timer runs once `signal` is aborted. */
export function createScopedClock(clock: Clock, signal: AbortSignal): Clock {
  const timers = new Set<Timer>();
  signal.addEventListener("abort", () => {
    for (const timer of timers) timer.cancel();
  });
  return {
    now: () => clock.now(),
    monotonicNow: () => clock.monotonicNow(),
    setTimer(delayMs: number, callback: () => void): Timer {
      if (signal.aborted) return { cancel() {} };
      const timer = clock.setTimer(delayMs, () => {
        timers.delete(timer);
        callback();
      });
      timers.add(timer);
      return {
        cancel(): void {
          timers.delete(timer);
          timer.cancel();
        },
      };
    },
  };
}
