import { setTimeout as sleep } from "node:timers/promises";

const TIMEOUT_MS = 45_000;
const POLL_INTERVAL_MS = 50;

/**
 * Polls `read` until it returns a truthy value, which is the result. An error counts as a falsy
 * value. Unlike `expect.poll`, it also works in benchmarks and in concurrent tests.
 */
export async function waitUntil<Value>(description: string, read: () => Value) {
  const deadline = performance.now() + TIMEOUT_MS;
  let cause: unknown;
  while (performance.now() < deadline) {
    try {
      const value = await read();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(POLL_INTERVAL_MS);
  }
  throw new Error(`Timed out after ${TIMEOUT_MS} ms waiting until ${description}`, { cause });
}
