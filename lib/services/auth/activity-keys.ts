import { type Authenticate, type Principal, TOKEN_PREFIX } from "#contract/principal.ts";
import { HeadgateError } from "#core/errors.ts";
import type { Cipher } from "./cipher.ts";
import type { KeyIndex } from "./key-index.ts";
import { hashToken } from "./tokens.ts";

const PREFIX = `${TOKEN_PREFIX}activity_`;

interface ActivityLookup {
  /** Returns the owner and creation time of activity `id`. Throws if `principal` cannot access it. */
  getOwner(id: string, principal: Principal): Promise<{ keyId: string; createdAt: number }>;
}

/**
 * Keys that are bound to one activity, for a program that can be given a key but no headers.
 * Each is its owner and its activity, encrypted, so none is stored and all survive a restart.
 */
export class ActivityKeys {
  readonly #keyIndex: KeyIndex;
  readonly #cipher: Cipher;
  readonly #activities: ActivityLookup;

  constructor(keyIndex: KeyIndex, cipher: Cipher, activities: ActivityLookup) {
    this.#keyIndex = keyIndex;
    this.#cipher = cipher;
    this.#activities = activities;
  }

  async issue(activityId: string, principal: Principal): Promise<string> {
    const { keyId, createdAt } = await this.#activities.getOwner(activityId, principal);
    const ownerHash = this.#keyIndex.getKeyHash(keyId);
    if (!ownerHash) throw new HeadgateError("conflict", "No active key owns this activity");
    const ciphertext = this.#cipher.encrypt(JSON.stringify([ownerHash, activityId, createdAt]));
    return PREFIX + Buffer.from(ciphertext, "base64").toString("base64url");
  }
}

function decryptKey(token: string, keyIndex: KeyIndex, cipher: Cipher): Principal | null {
  try {
    const plaintext = cipher.decrypt(token.slice(PREFIX.length));
    const [ownerHash, activityId, createdAt] = JSON.parse(plaintext);
    const owner = keyIndex.findByHash(ownerHash);
    if (!owner) return null;
    return { role: "client", keyId: owner.keyId, activityId, activityCreatedAt: createdAt };
  } catch {
    return null;
  }
}

/** Accepts the entries of `keyIndex`, and the activity keys that they own. */
export function createAuthenticator(keyIndex: KeyIndex, cipher: Cipher): Authenticate {
  return (token) =>
    keyIndex.findByHash(hashToken(token)) ??
    (token.startsWith(PREFIX) ? decryptKey(token, keyIndex, cipher) : null);
}
