import { isDeepStrictEqual } from "node:util";
import type { ConfigChange } from "#contract/config-document.ts";

export type Fields = Record<string, unknown>;

const SECRET_FIELD = /^(apiKey$|url$|secret$|headers\.)/;

/** The fields that differ, with the values of secrets masked. */
function diffFields(before: Fields, after: Fields): ConfigChange["fields"] {
  return Object.keys({ ...after, ...before }).flatMap((field) => {
    const [from, to] = [before[field] ?? null, after[field] ?? null];
    if (isDeepStrictEqual(from, to)) return [];
    const values = SECRET_FIELD.test(field)
      ? { from: from && "***", to: to && "***" }
      : { from, to };
    return { field, ...values } as ConfigChange["fields"][number];
  });
}

/** `from` or `to` is `undefined` where the resource does not exist. Empty if nothing differs. */
export function describeChange<Identity>(
  identity: Identity,
  from: Fields | undefined,
  to: Fields | undefined,
  defaults: Fields = {},
): (Identity & Pick<ConfigChange, "action" | "fields">)[] {
  const fields = to ? diffFields(from ?? defaults, to) : [];
  if (from && to && fields.length === 0) return [];
  return [{ action: to ? (from ? "update" : "create") : "delete", ...identity, fields }];
}
