import { expect, test } from "vitest";
import { CallIdGenerator, MAX_REPLICAS } from "./call-id.ts";

test("replicas never generate the same id, in bursts or after their clocks step back", () => {
  const ids = [1, 2, MAX_REPLICAS, 2 * MAX_REPLICAS - 1].flatMap((replicaId) => {
    const generator = new CallIdGenerator();
    generator.setReplicaId(replicaId);
    const times = [...Array(100).fill(5000), 5001, 5020, 5019, 5020, 5021];
    return times.map((time) => generator.next(time));
  });
  expect(new Set(ids).size).toBe(ids.length);
});
