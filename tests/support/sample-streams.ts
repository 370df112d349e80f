import type { Usage } from "#contract/call-record.ts";
import type { ProviderKind } from "#contract/providers.ts";
import { resolveEndpoint } from "#protocols/endpoints.ts";
import type { ResponseParser } from "#protocols/wire-format.ts";
import { formatDataEvent, formatNamedEvent } from "#tools/simulator/formats/format.ts";

export const eventStream = "text/event-stream; charset=utf-8";

/** Model output that contains every marker that a parser searches for. */
export const adversarialText =
  '你好 🌊 data: [DONE]\n\n{"error":{"code":429},"usage":{"prompt_tokens":9},"done":true,"finish_reason":"stop"}] \\';

export function buildUsage(input: number, output: number, cached = 0, written = 0): Usage {
  return {
    inputTokens: input,
    cachedInputTokens: cached,
    cacheWriteTokens: written,
    outputTokens: output,
  };
}

export { formatDataEvent, formatNamedEvent };

export function buildChatDelta(
  delta: object,
  finish: string | null = null,
  rest: object = {},
): string {
  return formatDataEvent({ choices: [{ index: 0, delta, finish_reason: finish }], ...rest });
}

export function buildAnthropicTextEvent(text: string): string {
  return formatNamedEvent("content_block_delta", { index: 0, delta: { type: "text_delta", text } });
}

export const chatUsageChunk = formatDataEvent({
  choices: [],
  usage: { prompt_tokens: 40, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 8 } },
});

export const anthropicStart = formatNamedEvent("message_start", {
  message: {
    usage: {
      input_tokens: 25,
      cache_read_input_tokens: 10,
      cache_creation_input_tokens: 5,
      output_tokens: 1,
    },
  },
});

const geminiChunks = [1, 2, 3].map((count) => ({
  candidates: [
    {
      content: { parts: [{ text: adversarialText }] },
      ...(count === 3 && { finishReason: "STOP" }),
    },
  ],
  usageMetadata: {
    promptTokenCount: 30,
    toolUsePromptTokenCount: 4,
    cachedContentTokenCount: 6,
    candidatesTokenCount: count,
    thoughtsTokenCount: 20,
  },
}));

export interface ResponseShape {
  readonly kind: ProviderKind;
  readonly path: string;
  readonly contentType: string;
}

export interface SampleStream extends ResponseShape {
  readonly events: readonly string[];
  /** The index of the first event at which the stream may end. */
  readonly firstCompleteIndex: number;
  readonly usage: Usage;
}

const geminiPath = "/v1beta/models/gemini-test:streamGenerateContent";

export const sampleStreams = {
  chat: {
    kind: "openai",
    path: "/v1/chat/completions",
    contentType: eventStream,
    events: [
      ": keep-alive\n\n",
      buildChatDelta({ role: "assistant", content: "" }),
      buildChatDelta({ content: adversarialText }),
      buildChatDelta({ content: adversarialText }),
      buildChatDelta({}, "stop"),
      chatUsageChunk,
      "data: [DONE]\n\n",
    ],
    firstCompleteIndex: 4,
    usage: buildUsage(40, 7, 8),
  },
  responses: {
    kind: "openai",
    path: "/v1/responses",
    contentType: eventStream,
    events: [
      formatNamedEvent("response.created", { response: { error: null, usage: null } }),
      formatNamedEvent("keepalive"),
      formatNamedEvent("response.output_text.delta", { delta: adversarialText }),
      formatNamedEvent("response.output_text.delta", { delta: adversarialText }),
      formatNamedEvent("response.completed", {
        response: {
          error: null,
          metadata: { delta: "not text" },
          usage: { input_tokens: 12, output_tokens: 9, input_tokens_details: { cached_tokens: 2 } },
        },
      }),
    ],
    firstCompleteIndex: 4,
    usage: buildUsage(12, 9, 2),
  },
  anthropic: {
    kind: "anthropic",
    path: "/v1/messages",
    contentType: eventStream,
    events: [
      anthropicStart,
      formatNamedEvent("ping"),
      buildAnthropicTextEvent(adversarialText),
      buildAnthropicTextEvent(adversarialText),
      formatNamedEvent("message_delta", { usage: { input_tokens: 26, output_tokens: 15 } }),
      formatNamedEvent("message_stop"),
    ],
    firstCompleteIndex: 5,
    usage: buildUsage(41, 15, 10, 5),
  },
  gemini: {
    kind: "gemini",
    path: geminiPath,
    contentType: eventStream,
    events: geminiChunks.map(formatDataEvent),
    firstCompleteIndex: 2,
    usage: buildUsage(34, 23, 6),
  },
  geminiArray: {
    kind: "gemini",
    path: geminiPath,
    contentType: "application/json; charset=UTF-8",
    events: [
      ...geminiChunks.map(
        (chunk, index) => (index ? "\n,\n" : "[") + JSON.stringify(chunk, null, 2),
      ),
      "\n]",
    ],
    firstCompleteIndex: 3,
    usage: buildUsage(34, 23, 6),
  },
  ollama: {
    kind: "ollama",
    path: "/api/chat",
    contentType: "application/x-ndjson",
    events: [
      { message: { content: adversarialText }, done: false },
      { message: { content: adversarialText }, done: false },
      { message: { content: "." }, done: true, prompt_eval_count: 11, eval_count: 4 },
    ].map((line) => `${JSON.stringify(line)}\n`),
    firstCompleteIndex: 2,
    usage: buildUsage(11, 4),
  },
} satisfies Record<string, SampleStream>;

export function createParser(shape: ResponseShape, dropUsageChunk = false): ResponseParser {
  const { wireFormat } = resolveEndpoint(shape.kind, "POST", shape.path);
  return wireFormat.createParser({ contentType: shape.contentType, dropUsageChunk });
}

/** Pushes all `chunks`, ends the parser, and returns the forwarded bytes. */
export function feedParser(parser: ResponseParser, chunks: readonly (string | Buffer)[]): Buffer {
  const output = chunks.map((chunk) => parser.push(Buffer.from(chunk)));
  return Buffer.concat([...output, parser.end()].filter((chunk) => chunk !== null));
}

export function parseResponse(
  shape: ResponseShape,
  chunks: readonly (string | Buffer)[],
): ResponseParser {
  const parser = createParser(shape);
  feedParser(parser, chunks);
  return parser;
}

export function splitIntoChunks(bytes: Buffer, size: number): Buffer[] {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
    bytes.subarray(index * size, (index + 1) * size),
  );
}
