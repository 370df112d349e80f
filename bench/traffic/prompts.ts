import { MODEL } from "#tools/simulator/formats/format.ts";
import { createSeededRandom, type Random } from "#tools/simulator/seeded-random.ts";

export const VARIANT_COUNT = 16;
const WORDS = `the a of to and in that is for it with as on this change review function request
  should test value when error model stream return because before caller limit queue file user
  handles missing which every response would message naïve — isn't 設定 🙂`.split(/\s+/);

export function generatePhrase(random: Random, wordCount: number, separator = " "): string {
  return Array.from({ length: wordCount }, () => WORDS[random(0, WORDS.length - 1)]).join(
    separator,
  );
}

export function generateProseLine(random: Random): string {
  const quotation = random(0, 3) === 0 ? ` "${generatePhrase(random, 2)}"` : "";
  return `${generatePhrase(random, random(6, 24))}${quotation}.${random(0, 2) === 0 ? "\n\n" : " "}`;
}

export function generateCodeLine(random: Random): string {
  const name = generatePhrase(random, 2, "_");
  const lines = [
    `const ${name} = await client.send({ "model": "${generatePhrase(random, 1)}", "stream": true });`,
    `if (!/^\\w+\\.ts$/.test(${name})) throw new Error("${generatePhrase(random, 4)}\\n");`,
    `// ${generatePhrase(random, 8)}`,
    `for (const item of ${name}) {`,
    `total += item.${name}[index] ?? 0;`,
    `return ${name}.map((entry) => entry.id);`,
    "}",
  ];
  return `${"\t".repeat(random(0, 3))}${lines[random(0, lines.length - 1)]}\n`;
}

function generateConversation(random: Random, bytes: number): object[] {
  const messages: object[] = [];
  for (let remainingBytes = bytes; remainingBytes > 0;) {
    const generateLine = random(0, 1) === 0 ? generateProseLine : generateCodeLine;
    const length = Math.min(remainingBytes * 0.8, random(200, 5000));
    let content = generateLine(random);
    while (content.length < length) content += generateLine(random);
    const message = { role: messages.length % 2 === 0 ? "user" : "assistant", content };
    messages.push(message);
    remainingBytes -= Buffer.byteLength(JSON.stringify(message));
  }
  return messages;
}

/**
 * Generates chat requests whose sizes are evenly distributed within 20% of `bytes`. As with real
 * SDKs, `model` comes before `messages` in only some.
 */
export function generateChatBodies(bytes: number, seed: number): Buffer[] {
  const random = createSeededRandom(seed);
  return Array.from({ length: VARIANT_COUNT }, (_, index) => {
    const messages = generateConversation(
      random,
      bytes * (0.8 + (0.4 * index) / (VARIANT_COUNT - 1)) - 100,
    );
    const body = index % 2 === 0 ? { model: MODEL, messages } : { messages, model: MODEL };
    return Buffer.from(JSON.stringify(body));
  });
}
