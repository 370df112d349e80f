import { MODEL, type Vendor } from "#tools/simulator/formats/format.ts";

const MAX_TOKENS = 8192;
const CACHE_BREAKPOINT = { cache_control: { type: "ephemeral" } };

export interface Tool {
  name: string;
  description: string;
  parameters: object;
}

/** One tool call and its result. */
export interface Step {
  id: string;
  /** What the model wrote before the call. */
  text: string;
  name: string;
  input: object;
  result: string;
  /** A PNG file in base64, which the result includes. */
  image?: string;
}

/** An agent's conversation, before any wire format is chosen. */
export interface Conversation {
  system: string;
  prompt: string;
  tools: Tool[];
  steps: Step[];
}

export interface ApiFormat {
  kind: Vendor["kind"];
  /** After the base URL of the provider's SDK. */
  path: string;
  /** Occurs after the text of every complete response, streamed or not. */
  endMarker: string;
  buildBody(conversation: Conversation, stream: boolean): object;
}

function toDataUrl(image: string): string {
  return `data:image/png;base64,${image}`;
}

export const chatFormat: ApiFormat = {
  kind: "openai",
  path: "/chat/completions",
  endMarker: '"finish_reason":"',
  buildBody: ({ system, prompt, tools, steps }, stream) => ({
    messages: [
      { role: "system", content: system },
      { role: "user", content: prompt },
      ...steps.flatMap(({ id, text, name, input, result, image }) => [
        {
          role: "assistant",
          content: text,
          tool_calls: [
            { id, type: "function", function: { name, arguments: JSON.stringify(input) } },
          ],
        },
        { role: "tool", tool_call_id: id, content: result },
        ...(image
          ? [
              {
                role: "user",
                content: [{ type: "image_url", image_url: { url: toDataUrl(image) } }],
              },
            ]
          : []),
      ]),
    ],
    model: MODEL,
    tools: tools.map((tool) => ({ type: "function", function: tool })),
    stream,
  }),
};

export const responsesFormat: ApiFormat = {
  kind: "openai",
  path: "/responses",
  endMarker: "total_tokens",
  buildBody: ({ system, prompt, tools, steps }, stream) => ({
    model: MODEL,
    instructions: system,
    input: [
      { type: "message", role: "user", content: [{ type: "input_text", text: prompt }] },
      ...steps.flatMap(({ id, text, name, input, result, image }) => [
        { type: "message", role: "assistant", content: [{ type: "output_text", text }] },
        { type: "function_call", name, arguments: JSON.stringify(input), call_id: id },
        {
          type: "function_call_output",
          call_id: id,
          output: image ? [{ type: "input_image", image_url: toDataUrl(image) }] : result,
        },
      ]),
    ],
    tools: tools.map((tool) => ({ type: "function", ...tool, strict: false })),
    store: false,
    stream,
  }),
};

export const anthropicFormat: ApiFormat = {
  kind: "anthropic",
  path: "/v1/messages",
  endMarker: '"stop_reason":"',
  buildBody: ({ system, prompt, tools, steps }, stream) => ({
    model: MODEL,
    messages: [
      { role: "user", content: [{ type: "text", text: prompt }] },
      ...steps.flatMap(({ id, text, name, input, result, image }, index) => [
        {
          role: "assistant",
          content: [
            { type: "text", text },
            { type: "tool_use", id, name, input },
          ],
        },
        {
          role: "user",
          content: [
            {
              tool_use_id: id,
              type: "tool_result",
              content: image
                ? [
                    {
                      type: "image",
                      source: { type: "base64", media_type: "image/png", data: image },
                    },
                  ]
                : result,
              ...(index === steps.length - 1 && CACHE_BREAKPOINT),
            },
          ],
        },
      ]),
    ],
    system: [{ type: "text", text: system, ...CACHE_BREAKPOINT }],
    tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
    max_tokens: MAX_TOKENS,
    stream,
  }),
};

export function createGeminiFormat(method: string): ApiFormat {
  return {
    kind: "gemini",
    path: `/v1beta/models/${MODEL}:${method}`,
    endMarker: "finishReason",
    buildBody: ({ system, prompt, tools, steps }) => ({
      contents: [
        { parts: [{ text: prompt }], role: "user" },
        ...steps.flatMap(({ id, text, name, input, result, image }) => [
          { parts: [{ text }, { functionCall: { id, name, args: input } }], role: "model" },
          {
            parts: [
              { functionResponse: { id, name, response: { output: result } } },
              ...(image ? [{ inlineData: { mimeType: "image/png", data: image } }] : []),
            ],
            role: "user",
          },
        ]),
      ],
      systemInstruction: { parts: [{ text: system }], role: "user" },
      tools: [{ functionDeclarations: tools }],
      generationConfig: { maxOutputTokens: MAX_TOKENS },
    }),
  };
}

export const ollamaFormat: ApiFormat = {
  kind: "ollama",
  path: "/api/chat",
  endMarker: "eval_count",
  buildBody: chatFormat.buildBody,
};
