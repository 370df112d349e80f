import { expect, test } from "vitest";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import { Redactor } from "./redactor.ts";

test("any chunking gives the same output, and only a proper prefix of a secret is withheld", () => {
  const pickInteger = createSeededRandom(7);
  // Two letters make secrets overlap, nest and repeat.
  const generateText = (length) => Array.from({ length }, () => "ab"[pickInteger(0, 1)]).join("");
  for (let trial = 0; trial < 2000; trial++) {
    const secrets = Array.from({ length: pickInteger(1, 3) }, () =>
      generateText(pickInteger(3, 9)),
    );
    const input = generateText(pickInteger(0, 9)) + secrets[0] + generateText(pickInteger(0, 30));
    const expected = [...input];
    for (let index = 0; index < input.length; index++) {
      for (const secret of secrets) {
        if (input.startsWith(secret, index)) expected.fill("*", index, index + secret.length);
      }
    }
    const redactor = new Redactor(secrets);
    let output = "";
    for (let offset = 0; offset < input.length;) {
      const text = input.slice(offset, offset + pickInteger(0, 8));
      const chunk = Buffer.from(text);
      output += redactor.push(chunk);
      offset += text.length;
      const withheld = input.slice(output.length, offset);
      const isPrefix = secrets.some((secret) => secret !== withheld && secret.startsWith(withheld));
      if (!isPrefix || String(chunk) !== text) expect.fail(`${secrets} in ${input} at ${offset}`);
    }
    expect(output + redactor.end(false)).toBe(expected.join(""));
  }
});

test("a chunk without a secret is returned without a copy", () => {
  const chunk = Buffer.from('data: {"content":"sk-"}\n\n');
  expect(new Redactor(["sk-secret"]).push(chunk)).toBe(chunk);
});

test.each([
  ["key sk-secre", true, "key ********"],
  ["key sk-secre", false, "key sk-secre"],
  ["many requests", true, "many requests"],
])("%j, with isTruncated=%s, ends as %j", (input, isTruncated, expected) => {
  const redactor = new Redactor(["sk-secret"]);
  expect(`${redactor.push(Buffer.from(input))}${redactor.end(isTruncated)}`).toBe(expected);
});
