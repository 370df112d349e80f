import { type ConfigDocument, configDocumentSchema } from "#contract/config-document.ts";
import { validateInput } from "#contract/validate.ts";

export function validateConfigDocument(content: unknown): ConfigDocument {
  return validateInput(configDocumentSchema, content);
}
