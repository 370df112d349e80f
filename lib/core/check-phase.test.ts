import { expect, test } from "vitest";
import { waitForCheckPhase } from "./check-phase.ts";

test("waiters from separate callbacks advance together, in order of arrival", async () => {
  const steps = [];
  async function runSteps(name) {
    await waitForCheckPhase();
    steps.push(`${name}1`);
    await null;
    steps.push(`${name}2`);
    await waitForCheckPhase();
    steps.push(`${name}3`);
  }
  const first = runSteps("a");
  await new Promise((resolve) => process.nextTick(resolve));
  expect(steps).toEqual([]);
  await Promise.all([first, runSteps("b")]);
  expect(steps).toEqual(["a1", "b1", "a2", "b2", "a3", "b3"]);
});
