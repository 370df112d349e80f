import * as fc from "fast-check";
import { expect, it } from "vitest";
import { toObjects, toText } from "./json-values.ts";
import { MessageIndex, MIN_OMITTED_BYTES } from "./message-index.ts";
import { extractRequestMetadata } from "./request-metadata.ts";
import { RequestScanner } from "./request-scanner.ts";
import { endsWithUserContent, findToolResults } from "./tool-results.ts";

function scanConversation(json: string, bytesPerStep = Infinity) {
  const body = Buffer.from(json);
  const scanner = new RequestScanner(body, new MessageIndex(body));
  while (!scanner.advance(bytesPerStep));
  return extractRequestMetadata(scanner).conversation;
}

const getIds = (body: object) => scanConversation(JSON.stringify(body)).continuedIds;

const space = fc.constantFrom("", "", "", " ", "\r\n\t");

/** `text` as a JSON string, sometimes with one character escaped. */
function spell(text: string) {
  return fc.nat(4 * text.length).map((index) => {
    if (index >= text.length) return `"${text}"`;
    return `"${text.slice(0, index)}\\u00${text.charCodeAt(index).toString(16)}${text.slice(index + 1)}"`;
  });
}

const spellOneOf = (...texts: string[]) => fc.oneof(...texts.map(spell));

const text = fc
  .oneof(
    fc.constantFrom("a", "b", "é🌊", "", "0", '"tool_call_id":"x"', "\\", '}]"'),
    fc.nat(6).map((extra) => "7".padEnd(MIN_OMITTED_BYTES - 4 + extra)),
    fc.nat(99).map((id) => `${id}${'{"role":"tool"}\\é'.repeat(20)}`),
  )
  .map((value) => JSON.stringify(value));

const { payload } = fc.letrec<{ payload: string }>((tie) => ({
  payload: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.constantFrom("null", "1"),
    arrayOf(tie("payload"), 3),
    objectOf({ id: tie("payload"), tool_use_id: text, content: tie("payload") }),
  ),
}));

function arrayOf(element: fc.Arbitrary<string>, maxLength: number) {
  const elements = fc.array(fc.tuple(space, element), { maxLength });
  return elements.map((items) => `[${items.map((item) => item.join(""))}]`);
}

/** Its members come in any order, and can be missing or repeated. */
function objectOf(values: Record<string, fc.Arbitrary<string>>, minLength = 1) {
  const members = Object.entries(values).map(([key, value]) =>
    fc.tuple(space, spell(key), space, fc.constant(":"), space, value, space),
  );
  return fc
    .array(fc.oneof(...members), { minLength, maxLength: 5 })
    .map((items) => `{${items.map((item) => item.join(""))}}`);
}

const toolCall = objectOf({ id: text, args: payload, response: payload });
const part = fc.oneof(
  objectOf(
    { type: spellOneOf("tool_result", "tool_result", "text"), tool_use_id: text, content: payload },
    3,
  ),
  objectOf({ functionResponse: toolCall, functionCall: toolCall, thoughtSignature: text }),
);
const role = spellOneOf("tool", "user", "assistant", "model");
const message = fc.oneof(
  objectOf({ role, tool_call_id: text, content: payload, tool_calls: arrayOf(toolCall, 2) }, 3),
  objectOf({ role, content: arrayOf(part, 3), parts: arrayOf(part, 3) }, 2),
  objectOf({
    type: spellOneOf("function_call", "function_call_output"),
    call_id: text,
    output: payload,
  }),
  payload,
);
const messages = fc.oneof(
  { arbitrary: arrayOf(message, 5), weight: 9 },
  { arbitrary: message, weight: 1 },
);
const body = objectOf({
  messages,
  contents: messages,
  input: messages,
  tools: messages,
  other: messages,
});

it.each([Infinity, 3])("finds the ids that JSON.parse does, %d bytes at a time", (bytesPerStep) => {
  let linkedCount = 0;
  const property = fc.property(body, (json) => {
    const parsed = JSON.parse(json);
    const lists = [parsed.messages, parsed.contents, parsed.input].map(toObjects);
    const items = lists.find((list) => list.length > 0) ?? [];
    const continuedIds = findToolResults(items.toReversed(), toText)?.ids ?? null;
    const hasTools = toObjects(parsed.tools).length > 0;
    expect(scanConversation(json, bytesPerStep)).toEqual({
      continuedIds,
      hasTools,
      endsWithUserContent: (continuedIds && endsWithUserContent(items.at(-1))) || undefined,
    });
    if (continuedIds?.length) linkedCount++;
  });
  fc.assert(property, { seed: 13, numRuns: 800 });
  expect(linkedCount).toBeGreaterThan(150);
});

it("throws for no malformed body", () => {
  const property = fc.property(
    body,
    fc.nat(),
    fc.constantFrom(...'{}[]",:\\'),
    (json, position, character) => {
      const index = position % json.length;
      expect(() =>
        scanConversation(json.slice(0, index) + character + json.slice(index + 1)),
      ).not.toThrow();
    },
  );
  fc.assert(property, { seed: 13, numRuns: 400 });
});

const USER = { role: "user", content: "Go on" };
const ASSISTANT = { role: "assistant", content: "Done" };
const RESULT = { role: "tool", tool_call_id: "a" };
const BLOCKS = [
  { type: "tool_result", tool_use_id: "a" },
  { type: "text", text: "A reminder" },
];

it.each([
  [USER, true],
  [RESULT, false],
  [{ role: "user", content: BLOCKS }, true],
  [{ role: "user", content: BLOCKS.toReversed() }, false],
  [{ role: "user", parts: [{ functionResponse: {} }] }, false],
  [{ role: "user", parts: [{ functionResponse: {} }, { text: "Next" }] }, true],
])("%j ends with user content: %s", (message, expected) => {
  expect(endsWithUserContent(message)).toBe(expected);
});

it.each([
  [{ messages: [ASSISTANT, RESULT, USER, { role: "system" }] }, ["a"]],
  [{ messages: [RESULT, ASSISTANT] }, ["a"]],
  [{ messages: [RESULT, ASSISTANT, USER] }, null],
  [{ messages: [{ role: "user", content: BLOCKS }] }, ["a"]],
  [{ messages: [{ role: "user", content: JSON.stringify(RESULT) }] }, null],
  [{ messages: [{ ...ASSISTANT, tool_calls: [{ id: "a" }] }, { role: "tool" }] }, ["a"]],
  [{ messages: [ASSISTANT, { role: "tool" }] }, []],
  [{ input: [{ type: "shell_call_output", id: "own", call_id: "a" }, USER] }, ["a"]],
  [{ input: [{ type: "local_shell_call_output", id: "a" }] }, ["a"]],
  [{ input: [{ type: "mcp_approval_response", approval_request_id: "a" }] }, ["a"]],
  [{ input: [{ type: "function_call_output", call_id: "a" }, { type: "reasoning" }, USER] }, null],
  [{ input: "Go on", previous_response_id: "a" }, ["a"]],
  [
    { input: [{ type: "function_result", call_id: "b" }], previous_interaction_id: "a" },
    ["a", "b"],
  ],
  [
    {
      contents: [
        { role: "model", parts: [{ thought_signature: "-_8" }] },
        { parts: [{ function_response: {} }] },
      ],
    },
    ["+/8="],
  ],
])("%j continues %j", (request, expected) => {
  expect(getIds(request)).toEqual(expected);
});

it("finds an id after any number of messages, and beside a result of any size", () => {
  const response = Array.from({ length: 100_000 }, (_, id) => ({ id }));
  const parts = [{ functionResponse: { response, id: "a" } }];
  expect(getIds({ contents: [{ parts }] })).toEqual(["a"]);
  const result = { content: JSON.stringify(response), ...RESULT };
  for (const count of [511, 512, 5000]) {
    expect(getIds({ messages: [...Array(count).fill(ASSISTANT), result, USER] })).toEqual(["a"]);
  }
});

it("does not parse a last message of over 256 KB of short values", () => {
  expect(getIds({ messages: [{ ...RESULT, content: Array(100_000).fill("ab") }] })).toBeNull();
});
