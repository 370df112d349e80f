import type { Clock, Timer } from "./clock.ts";
import { MAX_DURATION_MS } from "./time.ts";

/** A class, because every call holds timers, and closures would double their size. */
class SystemTimer implements Timer {
  #timeout: NodeJS.Timeout;

  constructor(delayMs: number, callback: () => void) {
    this.#timeout = this.#startTimeout(delayMs, callback);
  }

  cancel(): void {
    clearTimeout(this.#timeout);
  }

  #startTimeout(delayMs: number, callback: () => void): NodeJS.Timeout {
    if (delayMs <= MAX_DURATION_MS) return setTimeout(callback, Math.max(0, Math.ceil(delayMs)));
    return setTimeout(() => {
      this.#timeout = this.#startTimeout(delayMs - MAX_DURATION_MS, callback);
    }, MAX_DURATION_MS);
  }
}

export const systemClock: Clock = {
  now: (): number => Date.now(),

  // The origin keeps every reading far above 0, which the limiter uses for "immediately".
  monotonicNow: (): number => Math.round(performance.timeOrigin + performance.now()),

  setTimer: (delayMs: number, callback: () => void): Timer => new SystemTimer(delayMs, callback),
};
