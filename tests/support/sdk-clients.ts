import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogle } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { ApiError, GoogleGenAI } from "@google/genai";
import { APICallError, generateText, type LanguageModel, streamText } from "ai";
import OpenAI, { AzureOpenAI } from "openai";

export const model = "test-model";
const messages = [{ role: "user" as const, content: "Hello" }];

/** `ai` and its providers can each have a copy of `APICallError`, which `isInstance` allows for. */
function AiSdkCallError() {}
Object.defineProperty(AiSdkCallError, Symbol.hasInstance, { value: APICallError.isInstance });

/** The SDKs' own retries are off, or they could hide a failure. */
function buildClientOptions({ key, url }: { key: string; url: string }, suffix = "") {
  return { apiKey: key, baseURL: url + suffix, maxRetries: 0 };
}

async function concatText<Chunk>(
  chunks: AsyncIterable<Chunk>,
  getText: (chunk: Chunk) => string | null | undefined,
) {
  let text = "";
  for await (const chunk of chunks) text += getText(chunk) ?? "";
  return text;
}

async function requestChatText({ chat: { completions } }: OpenAI, stream: boolean) {
  if (!stream) return (await completions.create({ model, messages })).choices[0].message.content;
  return concatText(
    await completions.create({ model, messages, stream }),
    (chunk) => chunk.choices[0].delta.content,
  );
}

async function requestAiSdkText(languageModel: LanguageModel, stream: boolean) {
  const request = { model: languageModel, messages, maxOutputTokens: 10, maxRetries: 0 };
  if (!stream) return (await generateText(request)).text;
  return concatText(streamText({ ...request, onError() {} }).fullStream, (part) => {
    if (part.type === "error") throw part.error;
    return part.type === "text-delta" ? part.text : "";
  });
}

/** Each real client, and a function that returns the text of one response. */
export const sdkClients = [
  {
    name: "OpenAI chat",
    kind: "openai",
    error: OpenAI.InternalServerError,
    ask: (target, stream) => requestChatText(new OpenAI(buildClientOptions(target)), stream),
  },
  {
    name: "OpenAI Responses",
    kind: "openai",
    error: OpenAI.InternalServerError,
    async ask(target, stream) {
      const { responses } = new OpenAI(buildClientOptions(target));
      const request = { model, input: "Hello" };
      const response = await (stream
        ? responses.stream(request).finalResponse()
        : responses.create(request));
      return response.output[0].content[0].text;
    },
  },
  {
    name: "Azure OpenAI",
    kind: "azure",
    error: OpenAI.InternalServerError,
    ask(target, stream) {
      const { completions } = new AzureOpenAI({ ...buildClientOptions(target), apiVersion: "1" })
        .chat;
      const response = stream
        ? completions.stream({ model, messages }).finalChatCompletion()
        : completions.create({ model, messages });
      return response.then(({ choices }) => choices[0].message.content);
    },
  },
  {
    name: "Anthropic",
    kind: "anthropic",
    error: Anthropic.InternalServerError,
    async ask(target, stream) {
      const api = new Anthropic(buildClientOptions(target)).messages;
      const request = { model, messages, max_tokens: 10 };
      return (await (stream ? api.stream(request).finalMessage() : api.create(request))).content[0]
        .text;
    },
  },
  {
    name: "Google",
    kind: "gemini",
    error: ApiError,
    async ask(target, stream) {
      const { models } = new GoogleGenAI({
        apiKey: target.key,
        httpOptions: { baseUrl: target.url },
      });
      const request = { model, contents: "Hello" };
      if (!stream) return (await models.generateContent(request)).text;
      return concatText(await models.generateContentStream(request), (chunk) => chunk.text);
    },
  },
  {
    name: "AI SDK for OpenAI",
    kind: "openai",
    error: AiSdkCallError,
    ask: (target, stream) =>
      requestAiSdkText(createOpenAI(buildClientOptions(target))(model), stream),
  },
  {
    name: "AI SDK for Anthropic",
    kind: "anthropic",
    error: AiSdkCallError,
    ask: (target, stream) =>
      requestAiSdkText(createAnthropic(buildClientOptions(target, "/v1"))(model), stream),
  },
  {
    name: "AI SDK for Google",
    kind: "gemini",
    error: AiSdkCallError,
    ask: (target, stream) =>
      requestAiSdkText(createGoogle(buildClientOptions(target, "/v1beta"))(model), stream),
  },
] as const;
