export interface Timer {
  cancel(): void;
}

export interface Clock {
  /** Wall time in milliseconds since the Unix epoch, for timestamps. It can step in either direction. */
  now(): number;
  /** Milliseconds from an arbitrary origin, for durations and deadlines. It never steps. */
  monotonicNow(): number;
  setTimer(delayMs: number, callback: () => void): Timer;
}

/** Two readings of the offset between the two clocks differ by less, unless the wall clock stepped. */
export const MIN_CLOCK_STEP_MS = 1000;

/** Converts a timestamp that an earlier process stored to a `monotonicNow` reading. */
export type ToMonotonic = (timestamp: number) => number;

/** The offset is read once, so a later step of the wall clock does not change any result. */
export function createMonotonicConverter(clock: Clock): ToMonotonic {
  const offsetMs = clock.monotonicNow() - clock.now();
  return (timestamp) => timestamp + offsetMs;
}

export function sleep(delayMs: number, clock: Clock): Promise<void> {
  return new Promise((resolve) => clock.setTimer(delayMs, resolve));
}

/** Waits until `promise` settles, or for `timeoutMs` if that is sooner. */
export async function waitWithTimeout(
  promise: Promise<unknown>,
  timeoutMs: number,
  clock: Clock,
): Promise<void> {
  let timer: Timer | undefined;
  const timeout = new Promise<void>((resolve) => {
    timer = clock.setTimer(timeoutMs, resolve);
  });
  await Promise.race([promise, timeout]).finally(() => timer?.cancel());
}
