import { getErrorMessage } from "#client/errors.ts";
import { createInvalidFieldsError } from "#contract/validate.ts";
import { readSecretFromEnv } from "./flag-values.ts";

const SECRET_ERROR = "Must name an environment variable, as in { env: MY_KEY }";

/** The fields that hold a secret. `[]` matches every list index, and `*` every header name. */
const SECRET_PATHS = [
  ["providers", "[]", "apiKey"],
  ["providers", "[]", "headers", "*"],
  ["alerts", "[]", "url"],
  ["alerts", "[]", "secret"],
];

type PathKey = string | number;
type FieldErrors = Record<string, string>;

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function matchesKey(pattern: string | undefined, key: PathKey): boolean {
  if (typeof key === "number") return pattern === "[]";
  return pattern === "*" || pattern === key;
}

/** Returns the value of the variable that `reference` names, or adds to `errors`. */
function readSecretReference(reference: unknown, field: string, errors: FieldErrors): unknown {
  if (reference === null) return null;
  if (!isRecord(reference)) {
    errors[field] = SECRET_ERROR;
    return undefined;
  }
  const { env, ...unknownFields } = reference;
  if (typeof env !== "string")
    errors[`${field}.env`] = env === undefined ? "Is required" : SECRET_ERROR;
  for (const name of Object.keys(unknownFields)) errors[`${field}.${name}`] = "Unknown field";
  try {
    return typeof env === "string" ? readSecretFromEnv(env) : undefined;
  } catch (error) {
    errors[field] = getErrorMessage(error);
    return undefined;
  }
}

/** Returns a copy, because a YAML alias shares its value between several paths. */
function resolveValue(value: unknown, path: PathKey[], errors: FieldErrors): unknown {
  const patterns = SECRET_PATHS.filter((pattern) =>
    path.every((key, index) => matchesKey(pattern[index], key)),
  );
  if (patterns.length === 0) return value;
  if (patterns.some(({ length }) => length === path.length))
    return readSecretReference(value, path.join("."), errors);
  const resolveChild = (child: unknown, key: PathKey): unknown =>
    resolveValue(child, [...path, key], errors);
  if (Array.isArray(value)) return value.map(resolveChild);
  if (!isRecord(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [key, resolveChild(child, key)]),
  );
}

/**
 * Replaces each `{ env: NAME }` with that variable's value. The secrets are the one difference between
 * a file and `ConfigDocument`, whose schema reports every other error.
 */
export function resolveSecrets(content: unknown): unknown {
  if (!isRecord(content))
    throw new Error("Must contain settings, providers, projects or categories");
  const errors: FieldErrors = {};
  const resolved = resolveValue(content, [], errors);
  if (Object.keys(errors).length > 0) throw createInvalidFieldsError(errors);
  return resolved;
}
