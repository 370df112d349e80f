import * as fc from "fast-check";
import { expect, it } from "vitest";
import { findStringEnd } from "./json-bytes.ts";

const run = fc
  .tuple(
    fc.constantFrom('"', "\\", '\\"', '":"', "a", "é", "\n", "\u225c", "plain text "),
    fc.constantFrom(1, 1, 1, 2, 3, 7, 8, 9, 30),
  )
  .map(([text, count]) => text.repeat(count));
const text = fc.array(run, { maxLength: 40, size: "max" }).map((runs) => runs.join(""));

it("ends a string where JSON.parse does, at any alignment and density of escapes", () => {
  const property = fc.property(text, text, fc.nat(8), (value, nextValue, byteOffset) => {
    const json = `${"\\".repeat(byteOffset)}${JSON.stringify([value, nextValue])}`;
    const bytes = Buffer.from(json).subarray(byteOffset);
    const end = findStringEnd(bytes, 2);
    expect(JSON.parse(bytes.toString("utf8", 1, end + 1))).toBe(value);
    expect(findStringEnd(bytes.subarray(0, end + 1), 2)).toBe(end);
    for (let length = Math.max(2, end - 9); length <= end; length++) {
      expect(findStringEnd(bytes.subarray(0, length), 2)).toBe(-1);
    }
  });
  fc.assert(property, { seed: 17, numRuns: 2000 });
});
