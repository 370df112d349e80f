import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { GroupCommit } from "./group-commit.ts";

/** Returns the state of a batch that follows another after `elapsedMs`, with one record so far. */
async function startSecondBatch(expectedCount, elapsedMs = 0) {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const groupCommit = new GroupCommit();
  await groupCommit.waitForBatch();
  vi.advanceTimersByTime(elapsedMs);
  groupCommit.update(1, expectedCount);
  const onStart = vi.fn();
  void groupCommit.waitForBatch().then(onStart);
  async function hasStarted() {
    for (let iteration = 0; iteration < 3; iteration++) await setImmediate();
    return onStart.mock.calls.length > 0;
  }
  return { groupCommit, hasStarted };
}

test.each([
  ["no other call is in progress", 0, 0],
  ["the last batch is not recent", 100, 5],
])("a batch starts at once if %s", async (_name, expectedCount, elapsedMs) => {
  const { hasStarted } = await startSecondBatch(expectedCount, elapsedMs);
  expect(await hasStarted()).toBe(true);
});

test.each([
  ["half of the calls have ended", (groupCommit) => groupCommit.update(5, 5)],
  ["a flush", (groupCommit) => groupCommit.expedite()],
  ["the interval has passed", () => vi.advanceTimersByTime(5)],
])("under load, a batch waits until %s", async (_name, trigger) => {
  const { groupCommit, hasStarted } = await startSecondBatch(9);
  expect(await hasStarted()).toBe(false);
  trigger(groupCommit);
  expect(await hasStarted()).toBe(true);
});
