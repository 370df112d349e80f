import { isDeepStrictEqual } from "node:util";
import type { KeyEntry } from "#contract/config-document.ts";
import { EMPTY_KEY_POLICY, type KeyPolicyPatch } from "#contract/keys.ts";
import { createInvalidFieldsError } from "#contract/validate.ts";
import { type ApiKeyStore, patchPolicy } from "#services/auth/api-key-store.ts";

type KeyRows = ApiKeyStore["rows"];

export function matchesEntry(key: Pick<KeyEntry, "id" | "name">, { name, id }: KeyEntry): boolean {
  return key.name === name && key.id === (id ?? key.id);
}

/** An entry has an `id` only if keys of one name have different policies. */
export function exportKeyPolicies(rows: KeyRows): KeyEntry[] {
  const entries = [...Map.groupBy(rows.values(), ({ name }) => name).values()].flatMap((keys) => {
    const isUniform = keys.every(({ policy }) => isDeepStrictEqual(policy, keys[0]?.policy));
    return keys
      .slice(0, isUniform ? 1 : undefined)
      .filter(({ policy }) => policy !== null)
      .map(({ id, name, policy }): KeyEntry => ({ name, ...(!isUniform && { id }), ...policy }));
  });
  const getSortKey = ({ name, id = "" }: KeyEntry): string => `${name}\0${id}`;
  return entries.sort((a, b) => (getSortKey(a) < getSortKey(b) ? -1 : 1));
}

/**
 * Returns the patches, by key id, that apply `entries`. Without `entries`, `prune` changes no key,
 * so that a document that does not manage keys cannot remove their budgets.
 */
export function planKeyPolicies(
  rows: KeyRows,
  entries: readonly KeyEntry[] | undefined,
  prune: boolean,
): Map<string, KeyPolicyPatch> {
  if (entries === undefined) return new Map();
  const keysByName = Map.groupBy(rows.values(), ({ name }) => name);
  const listed = new Map<string, KeyPolicyPatch>();
  for (const [index, { name, id, ...patch }] of entries.entries()) {
    const keys = keysByName.get(name)?.filter((key) => matchesEntry(key, { name, id })) ?? [];
    const field = `keys.${index}.${id === undefined ? "name" : "id"}`;
    if (keys.length === 0) {
      const message = "Names no key. Create the key first: a document cannot hold its secret";
      throw createInvalidFieldsError({ [field]: message });
    }
    if (keys.some((key) => listed.has(key.id))) {
      throw createInvalidFieldsError({ [field]: "Is listed twice" });
    }
    for (const key of keys) listed.set(key.id, patch);
  }
  const patches = new Map<string, KeyPolicyPatch>();
  for (const { id, policy } of rows.values()) {
    const patch = { ...(prune && EMPTY_KEY_POLICY), ...listed.get(id) };
    if (!isDeepStrictEqual(policy, patchPolicy(policy, patch))) patches.set(id, patch);
  }
  return patches;
}
