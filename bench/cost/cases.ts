import {
  anthropicFormat,
  chatFormat,
  createGeminiFormat,
  ollamaFormat,
  responsesFormat,
} from "../traffic/api-formats.ts";
import { STREAM_EVENT_COUNT, type Workload } from "./workload.ts";

const KB = 1024;

export interface CostCase extends Workload {
  /** Whether the provider is reached over TLS. */
  isTls?: boolean;
}

const SMALL_CALL = { name: "1 KB chat call", format: chatFormat, bytes: KB };
const AGENT_CALL = { name: "60 KB Anthropic call", format: anthropicFormat, bytes: 60 * KB };
const DENSE_CALL: CostCase = {
  name: "400 KB of JSON results",
  format: chatFormat,
  bytes: 400 * KB,
  content: "json",
};

const STREAMS: CostCase[] = Object.entries({
  chat: chatFormat,
  Responses: responsesFormat,
  Anthropic: anthropicFormat,
  Gemini: createGeminiFormat("streamGenerateContent?alt=sse"),
  "Gemini array": createGeminiFormat("streamGenerateContent"),
  Ollama: ollamaFormat,
}).map(([formatName, format]) => ({
  name: `${STREAM_EVENT_COUNT}-event ${formatName} stream`,
  format,
  bytes: KB,
  stream: true,
}));

export const WARM_UP_CASE: CostCase = SMALL_CALL;

export const COST_CASES: CostCase[] = [
  SMALL_CALL,
  { name: "25 KB chat call", format: chatFormat, bytes: 25 * KB },
  AGENT_CALL,
  { name: "60 KB streamed chat call", format: chatFormat, bytes: 60 * KB, stream: true },
  { ...AGENT_CALL, name: "60 KB streamed Anthropic call", stream: true },
  { name: "60 KB chat loop", format: chatFormat, bytes: 60 * KB, isLoop: true },
  { name: "140 KB Responses call", format: responsesFormat, bytes: 140 * KB },
  DENSE_CALL,
  { name: "1 MB Gemini call", format: createGeminiFormat("generateContent"), bytes: KB * KB },
  { name: "2 MB of images", format: anthropicFormat, bytes: 2 * KB * KB, content: "images" },
  ...STREAMS,
  ...[SMALL_CALL, AGENT_CALL, DENSE_CALL, ...STREAMS].map((costCase) => ({
    ...costCase,
    name: `TLS, ${costCase.name}`,
    isTls: true,
  })),
];
