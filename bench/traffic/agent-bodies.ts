import { createSeededRandom, type Random } from "#tools/simulator/seeded-random.ts";
import type { ApiFormat, Conversation, Step, Tool } from "./api-formats.ts";
import { generateCodeLine, generatePhrase, generateProseLine, VARIANT_COUNT } from "./prompts.ts";

/** As long as the simulator's ids, and unknown to every gateway. */
const UNKNOWN_TOOL_CALL_ID = `call_${"0".repeat(25)}`;

const MAX_TOOL_BYTES = 30_000;
const MAX_SYSTEM_BYTES = 12_000;
/** About the size of a step without its result, and of a body without its strings. */
const STEP_OVERHEAD_BYTES = 400;
const PARAMETER_TYPES = ["string", "string", "number", "boolean"];

export interface BodyShape {
  format: ApiFormat;
  bytes: number;
  /** What the tool results hold. The default is `text`: source code and prose. */
  content?: "text" | "json" | "images";
  stream?: boolean;
}

function getJsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

function generateText(bytes: number, generateLine: () => string): string {
  const lines: string[] = [];
  for (let size = 0; size < bytes; size += getJsonBytes(lines.at(-1)) - 2) {
    lines.push(generateLine());
  }
  return lines.join("");
}

function generateTool(random: Random, index: number, descriptionBytes: number): Tool {
  const properties = Array.from({ length: descriptionBytes < 100 ? 1 : random(1, 6) }, () => [
    generatePhrase(random, 2, "_"),
    { type: PARAMETER_TYPES[random(0, 3)], description: generatePhrase(random, random(3, 16)) },
  ]);
  return {
    name: `tool_${index}`,
    description: generateText(descriptionBytes, () => generateProseLine(random)),
    parameters: {
      type: "object",
      properties: Object.fromEntries(properties),
      required: [properties[0]?.[0]],
      additionalProperties: false,
    },
  };
}

function generateRecordLine(random: Random): string {
  const tags = Array.from({ length: random(0, 3) }, () => generatePhrase(random, 1));
  const owner = { login: generatePhrase(random, 1), isAdmin: random(0, 1) === 1 };
  const record = { id: random(1, 99_999), name: generatePhrase(random, random(1, 4)), tags, owner };
  return `${JSON.stringify(record)},`;
}

function generateStep(random: Random, content: BodyShape["content"], bytes: number): Step {
  const step = {
    id: `call_${random(0, 2 ** 31).toString(36)}`,
    text: generatePhrase(random, random(4, 20)),
    name: "tool_0",
    input: { path: `src/${generatePhrase(random, 2, "/")}.ts`, limit: random(1, 500) },
  };
  if (content === "json") {
    const records = generateText(bytes, () => generateRecordLine(random));
    return { ...step, result: `[${records.slice(0, -1)}]` };
  }
  if (content === "images" && bytes > 50_000) {
    const pixels = Uint8Array.from({ length: bytes * 0.75 }, () => random(0, 255));
    return { ...step, result: "A screenshot", image: pixels.toBase64() };
  }
  const generateLine = random(0, 2) === 0 ? generateProseLine : generateCodeLine;
  const result = generateText(bytes, () => generateLine(random)).replaceAll("\t", "    ");
  return { ...step, result };
}

function generateConversation(random: Random, { bytes, content }: BodyShape): Conversation {
  const toolBytes = Math.min(MAX_TOOL_BYTES, bytes / 3);
  const tools: Tool[] = [];
  do tools.push(generateTool(random, tools.length, Math.min(random(100, 2000), toolBytes / 8)));
  while (getJsonBytes(tools) < toolBytes * 0.6);
  const generateLine = (): string => generateProseLine(random);
  const conversation = {
    system: generateText(Math.min(MAX_SYSTEM_BYTES, bytes / 8 - 100), generateLine),
    prompt: generateLine(),
    tools,
    steps: [] as Step[],
  };
  let remainingBytes = bytes - getJsonBytes(conversation);
  do {
    // Most results are short, and a few are long.
    const resultBytes = random(0, 3) === 0 ? random(bytes / 50, bytes / 6) : random(100, 2000);
    const maxBytes = Math.max(1, remainingBytes - STEP_OVERHEAD_BYTES);
    const step = generateStep(random, content, Math.min(maxBytes, resultBytes));
    conversation.steps.push(step);
    remainingBytes -= getJsonBytes(step) + STEP_OVERHEAD_BYTES / 3;
    if (remainingBytes < STEP_OVERHEAD_BYTES) step.id = UNKNOWN_TOOL_CALL_ID;
  } while (remainingBytes >= STEP_OVERHEAD_BYTES);
  return conversation;
}

/**
 * Generates a coding agent's requests of about `bytes`: a system prompt, tool schemas, and tool
 * calls with their results. The last tool call has `UNKNOWN_TOOL_CALL_ID`.
 */
export function generateAgentBodies(shape: BodyShape, seed: number): Buffer[] {
  const random = createSeededRandom(seed);
  return Array.from({ length: VARIANT_COUNT }, () => {
    const body = shape.format.buildBody(generateConversation(random, shape), shape.stream ?? false);
    return Buffer.from(JSON.stringify(body));
  });
}

/** Gives the last tool result of `body` the id of the tool call in `lastResponse`. */
export function linkToolResult(body: Buffer, lastResponse: string): Buffer {
  const idOffset = lastResponse.lastIndexOf('"call_') + 1;
  if (idOffset === 0) return body;
  const copy = Buffer.from(body);
  const id = lastResponse.slice(idOffset, idOffset + UNKNOWN_TOOL_CALL_ID.length);
  copy.write(id, body.lastIndexOf(UNKNOWN_TOOL_CALL_ID));
  return copy;
}
