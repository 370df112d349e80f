import { readAccountKeys, toAccountKey } from "./account-ids.ts";
import { OPEN_BRACE } from "./json-bytes.ts";
import { parseJson, toCount, toObject, toText } from "./json-values.ts";
import { MessageIndex } from "./message-index.ts";
import { scanMultipart } from "./multipart.ts";
import { ACCOUNT_ID_KEYS, parseRange, RequestScanner } from "./request-scanner.ts";
import { BYTES_PER_TOKEN } from "./token-estimate.ts";
import { findToolResults } from "./tool-results.ts";
import type { ConversationMetadata, RequestMetadata } from "./wire-format.ts";

/** Providers charge for an image by its pixels, typically about 1,500 tokens. */
const ATTACHMENT_AS_TEXT_BYTES = 1500 * BYTES_PER_TOKEN;

/** Scanning this much of the densest JSON takes about 10 ms. */
const SCAN_BYTES_PER_ITERATION = 256 * 1024;

/** Parsing this much takes about 10 ms. */
const MAX_PARSED_TOOLS_BYTES = 2 ** 20;
const MAX_TOOL_MODELS = 16;

/** The JSON values that servers with Pydantic's validation read as `true`. */
const COERCED_TRUE = /^(?:1|"(?:1|t|true|y|yes|on)")$/i;

/** A cache breakpoint that covers most of a prompt is within this many bytes of the body's end. */
const CACHE_BREAKPOINT_SEARCH_BYTES = 64 * 1024;

/** Awaits `yieldToEventLoop` between chunks of a large `body`, and stops if that returns `false`. */
export async function readRequestMetadata(
  body: Buffer,
  contentType: string,
  yieldToEventLoop: () => Promise<boolean>,
  readsConversation = false,
): Promise<RequestMetadata> {
  const scanner = new RequestScanner(body, readsConversation ? new MessageIndex(body) : null);
  while (!scanner.advance(SCAN_BYTES_PER_ITERATION)) {
    if (!(await yieldToEventLoop())) break;
  }
  if (!/^multipart\/form-data/i.test(contentType)) return extractRequestMetadata(scanner);
  // Some servers parse JSON under any content type. To others, it is the preamble of a form.
  if (scanner.state === "closed")
    return { ...extractRequestMetadata(scanner), isModelAmbiguous: true };
  const { promptBytes, imageCount, ...modelFields } = await scanMultipart(
    body,
    contentType,
    yieldToEventLoop,
  );
  // Audio adds nothing: its size does not determine its tokens, and it is often billed by duration.
  const textBytes = promptBytes + imageCount * ATTACHMENT_AS_TEXT_BYTES;
  const estimatedInputTokens = Math.ceil(textBytes / BYTES_PER_TOKEN);
  return {
    ...modelFields,
    stream: null,
    maxOutputTokens: null,
    estimatedInputTokens,
    streamOptions: null,
  };
}

/** `scanner` must have finished. A body that is not a JSON object is estimated as one attachment. */
export function extractRequestMetadata(scanner: RequestScanner): RequestMetadata {
  const { body, attachmentCount, attachmentBytes } = scanner;
  const isObject = scanner.state === "closed";
  const values = isObject ? scanner.values : {};
  const textBytes = isObject
    ? body.length - attachmentBytes + attachmentCount * ATTACHMENT_AS_TEXT_BYTES
    : Math.min(body.length, ATTACHMENT_AS_TEXT_BYTES);
  const model = parseRange(body, values.model);
  const stream = parseRange(body, values.stream);
  const background = parseRange(body, values.background);
  const isBackgroundAmbiguous =
    scanner.isBackgroundRepeated ||
    (background !== undefined && COERCED_TRUE.test(JSON.stringify(background)));
  const accountKeys = isObject ? extractAccountKeys(scanner) : [];
  const toolModels = isObject && scanner.mayHaveToolModel ? extractToolModels(scanner) : undefined;
  return {
    model: typeof model === "string" ? model : null,
    modelRange: values.model,
    hasThread: values.thread && true,
    accountKeys: accountKeys.length > 0 ? accountKeys : undefined,
    isModelAmbiguous: scanner.isModelAmbiguous || toolModels === null || undefined,
    toolModels: toolModels ?? undefined,
    isBackgroundAmbiguous: isBackgroundAmbiguous || undefined,
    stream: typeof stream === "boolean" ? stream : null,
    isBackground: background === true || undefined,
    hasCacheBreakpoint:
      body.length - scanner.cacheControlOffset <= CACHE_BREAKPOINT_SEARCH_BYTES || undefined,
    maxOutputTokens:
      toCount(parseRange(body, values.max_completion_tokens)) ??
      toCount(parseRange(body, values.max_output_tokens)) ??
      toCount(parseRange(body, values.n_predict)) ??
      toCount(parseRange(body, values.max_tokens)) ??
      toCount(toObject(parseRange(body, values.generationConfig)).maxOutputTokens) ??
      toCount(toObject(parseRange(body, values.options)).num_predict),
    estimatedInputTokens: Math.ceil(textBytes / BYTES_PER_TOKEN),
    streamOptions: values.stream_options ?? null,
    conversation: isObject ? extractConversation(scanner) : undefined,
  };
}

/** `null` if `tools` is too large to parse, or names too many models. */
function extractToolModels({ body, values }: RequestScanner): string[] | null {
  const { start = 0, end = 0 } = values.tools ?? {};
  if (end - start > MAX_PARSED_TOOLS_BYTES) return null;
  const tools = parseJson(body.toString("utf8", start, end));
  if (!Array.isArray(tools)) return null;
  const models = new Set(tools.flatMap((tool) => toText(toObject(tool).model) || []));
  return models.size > MAX_TOOL_MODELS ? null : [...models];
}

function extractAccountKeys({ body, values, accountIdOffsets }: RequestScanner): string[] {
  const keys: string[] = [];
  for (const name of ACCOUNT_ID_KEYS) {
    const range = values[name];
    // Only an object in `prompt` names a stored template.
    if (!range || (name === "prompt" && body[range.start] !== OPEN_BRACE)) continue;
    const value = parseRange(body, range);
    const object = toObject(value);
    const id = toText(value) || toText(object.id ?? object.previous_message_id);
    if (id !== "") keys.push(toAccountKey(id));
  }
  if (accountIdOffsets.length > 0) keys.push(...readAccountKeys(body, accountIdOffsets));
  return keys;
}

function extractConversation(scanner: RequestScanner): ConversationMetadata | undefined {
  const { body, values, messageIndex } = scanner;
  if (messageIndex === null) return undefined;
  const key = ["messages", "contents"].find((key) => messageIndex.hasObjects(key)) ?? "input";
  const results = findToolResults(messageIndex.readMessages(key), (value) =>
    messageIndex.getText(value),
  );
  const resultIds = results?.ids ?? null;
  const previousId = toText(
    parseRange(body, values.previous_response_id ?? values.previous_interaction_id),
  );
  return {
    continuedIds: previousId === "" ? resultIds : [previousId, ...(resultIds ?? [])],
    hasTools: messageIndex.hasObjects("tools"),
    ...(results?.endsWithUserContent && { endsWithUserContent: true }),
  };
}
