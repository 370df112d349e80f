import { expect, it } from "vitest";
import { TransientMap } from "./transient-map.ts";

it("replaces in place, and skips a value that is deleted during iteration", () => {
  const map = new TransientMap();
  for (const key of ["a", "b", "c"]) map.set(key, 1);
  map.set("a", 2);
  const values = map.values();
  expect(values.next().value).toBe(2);
  map.delete("b");
  map.delete("unknown");
  expect([...values]).toEqual([1]);
  expect([map.size, map.get("b"), [...map.keys()]]).toEqual([2, undefined, ["a", "c"]]);
});
