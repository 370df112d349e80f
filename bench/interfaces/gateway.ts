import { MODEL as model } from "#tools/simulator/formats/format.ts";
import { type Action, type Installation, postJson } from "./installation.ts";

/** Returns the path after `/p/`, and the request body. */
type BuildRequest = (
  messages: Installation["messages"],
  stream: boolean,
) => [path: string, body: object];

const REQUEST_BUILDERS: Record<string, BuildRequest> = {
  "OpenAI chat": (messages, stream) => ["openai/chat/completions", { model, messages, stream }],
  "OpenAI Responses": (input, stream) => ["openai/responses", { model, input, stream }],
  Azure: (messages, stream) => [
    `azure/deployments/${model}/chat/completions`,
    { messages, stream },
  ],
  Anthropic: (messages, stream) => [
    "anthropic/v1/messages",
    { model, max_tokens: 1000, messages, stream },
  ],
  Gemini: (messages, stream) => [
    `gemini/v1beta/models/${model}:${stream ? "streamGenerateContent?alt=sse" : "generateContent"}`,
    { contents: messages.map(({ content }) => ({ parts: [{ text: content }] })) },
  ],
  Ollama: (messages, stream) => ["ollama/api/chat", { model, messages, stream }],
};

export const gatewayActions: Record<string, Action> = {};
for (const stream of [false, true]) {
  const suffix = stream ? ", streamed" : "";
  gatewayActions[`OpenAI chat without Headgate${suffix}`] = ({ simulator, messages }) =>
    postJson(`${simulator.getBaseUrl("openai")}/chat/completions`, { model, messages, stream });
  for (const [name, buildRequest] of Object.entries(REQUEST_BUILDERS)) {
    gatewayActions[name + suffix] = ({ server, messages }) => {
      const [path, body] = buildRequest(messages, stream);
      return postJson(`${server.url}/p/${path}`, body, { "x-headgate-key": server.adminToken });
    };
  }
}
gatewayActions["OpenAI chat to a pool, with a key's policy"] = ({ server, messages, apiKey }) =>
  postJson(
    `${server.url}/p/pool-0/chat/completions`,
    { model, messages },
    { "x-headgate-key": apiKey.key },
  );
