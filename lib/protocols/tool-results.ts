import { type JsonObject, toObject, toObjects, toText } from "./json-values.ts";
import { normalizeSignature } from "./tool-calls.ts";

const MAX_IDS = 32;

/** The Responses and Interactions APIs give most of the model's items a type and no role. */
const MODEL_ITEM_TYPE =
  /_call$|^(?:reasoning|thought|model_output|item_reference|mcp_approval_request)$/;

type TextReader = (value: unknown) => string;

function isFromModel({ role, type }: JsonObject): boolean {
  return role === "assistant" || role === "model" || MODEL_ITEM_TYPE.test(toText(type));
}

/** One for each tool result in `item`, and `undefined` for a result with no id. */
function listResultIds(item: JsonObject): unknown[] {
  const functionResponse = item.functionResponse ?? item.function_response;
  if (functionResponse) return [toObject(functionResponse).id];
  if (item.role === "tool") return [item.tool_call_id];
  if (item.type === "tool_result") return [item.tool_use_id];
  if (item.type === "mcp_approval_response") return [item.approval_request_id];
  if (item.call_id || item.type === "local_shell_call_output") return [item.call_id ?? item.id];
  return [];
}

function listToolCallIds(message: JsonObject, getText: TextReader): string[] {
  const partIds = toObjects(message.parts).flatMap((part) => [
    getText(toObject(part.functionCall ?? part.function_call).id),
    normalizeSignature(getText(part.thoughtSignature ?? part.thought_signature)),
  ]);
  return [...partIds, ...toObjects(message.tool_calls).map(({ id }) => getText(id))];
}

/** Whether `message` is the user's, and ends with anything but a tool result. */
export function endsWithUserContent(message: JsonObject): boolean {
  const lastItem = toObjects(message.parts ?? message.content).at(-1) ?? {};
  return message.role === "user" && listResultIds(lastItem).length === 0;
}

/**
 * Returns the ids that name the response whose tool calls a conversation answers, or `null` if it
 * answers none. A tool result counts if no turn of the model lies between it and the end: agents
 * put reminders and notifications after it, and a prefill or a paused turn after those.
 */
export function findToolResults(
  messagesLastFirst: Iterable<JsonObject>,
  getText: TextReader,
): { ids: string[]; endsWithUserContent: boolean } | null {
  let lastMessage: JsonObject | undefined;
  const resultIds: string[] = [];
  const toolCallIds: string[] = [];
  let section: "prefill" | "client" | "model" = "prefill";
  for (const message of messagesLastFirst) {
    lastMessage ??= message;
    if (isFromModel(message)) {
      if (section === "prefill") continue;
      if (resultIds.length === 0) break;
      section = "model";
      toolCallIds.push(...listToolCallIds(message, getText).filter(Boolean).slice(0, MAX_IDS));
    } else if (section === "model") break;
    else {
      section = "client";
      const ids = listResultIds(message);
      for (const item of toObjects(message.parts ?? message.content))
        ids.push(...listResultIds(item));
      for (const id of ids.slice(-MAX_IDS)) resultIds.push(getText(id));
      // Gemini's clients make up ids and Ollama's drop them, so there the model's turn is read too.
      if (!message.parts && resultIds.some(Boolean)) break;
    }
  }
  if (lastMessage === undefined || resultIds.length === 0) return null;
  return {
    ids: [...resultIds.filter(Boolean).slice(0, MAX_IDS), ...toolCallIds.slice(0, MAX_IDS)],
    endsWithUserContent: endsWithUserContent(lastMessage),
  };
}
