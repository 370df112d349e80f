import { stripComments } from "jsonc-parser";
import { getErrorMessage } from "#client/errors.ts";
import type { ConfigDocument } from "#contract/config-document.ts";
import { resolveSecrets } from "./config-secrets.ts";
import { parseConfigYaml } from "./config-yaml.ts";
import { readText } from "./read-text.ts";

interface ParsedFile {
  /** Its secrets are resolved, and nothing else is validated. */
  readonly content: unknown;
  validate(): Promise<ConfigDocument>;
}

/** Text pasted from a web page can contain U+00A0, which looks like an ordinary space. */
function formatNonBreakingSpaceHint(text: string): string {
  const lineNumber = text.split("\n").findIndex((line) => line.includes("\u00a0")) + 1;
  return lineNumber ? `. Line ${lineNumber} has a non-breaking space, a possible cause` : "";
}

async function parseConfigFile(file: string): Promise<ParsedFile> {
  const text = await readText(file);
  function nameFileInErrors<Result>(operation: () => Result): Result {
    try {
      return operation();
    } catch (error) {
      throw new Error(`${file}: ${getErrorMessage(error)}${formatNonBreakingSpaceHint(text)}`);
    }
  }
  const content = nameFileInErrors(() =>
    resolveSecrets(parseConfigYaml(/\.jsonc?$/i.test(file) ? stripComments(text, " ") : text)),
  );
  return {
    content,
    async validate(): Promise<ConfigDocument> {
      const { validateConfigDocument } = await import("./config-validation.ts");
      return nameFileInErrors(() => validateConfigDocument(content));
    },
  };
}

/** Parses and validates a YAML or JSON file, and resolves its secrets from `process.env`. */
export async function readConfigFile(file: string): Promise<ConfigDocument> {
  return (await parseConfigFile(file)).validate();
}

/** JSON would turn YAML's `.inf` into a valid `null`, and cannot represent a circular alias. */
function isJsonValue(value: unknown, ancestors: unknown[] = []): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null) return true;
  const isPlain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  if (!isPlain || ancestors.includes(value)) return false;
  return Object.values(value).every((child) => isJsonValue(child, [...ancestors, value]));
}

/**
 * Passes the file's document to `send`, and throws the same errors as `readConfigFile`. The server
 * validates the document, so the schemas, which are slow to load, are used only if `send` fails.
 */
export async function sendConfigFile<Result>(
  file: string,
  send: (document: ConfigDocument) => Promise<Result>,
): Promise<Result> {
  const { content, validate } = await parseConfigFile(file);
  if (!isJsonValue(content)) return send(await validate());
  try {
    return await send(content as ConfigDocument);
  } catch (error) {
    await validate();
    throw error;
  }
}
