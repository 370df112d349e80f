import type { Principal } from "#contract/principal.ts";
import type { Clock } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";

/** The admin token, or a key that is not revoked. */
export interface KeyEntry {
  readonly principal: Principal;
  readonly hash: string;
  readonly expiresAt: number | null;
}

/** All that authentication needs of the keys. Each replica has a copy. */
export class KeyIndex {
  readonly changes = new Emitter<{ keyId: string; entry: KeyEntry | null }>();
  readonly #byHash = new Map<string, KeyEntry>();
  readonly #byId = new Map<string, KeyEntry>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  listEntries(): KeyEntry[] {
    return [...this.#byId.values()];
  }

  /** `null` removes the key. */
  setEntry(keyId: string, entry: KeyEntry | null): void {
    this.#byHash.delete(this.#byId.get(keyId)?.hash ?? "");
    if (entry === null) this.#byId.delete(keyId);
    else {
      this.#byId.set(keyId, entry);
      this.#byHash.set(entry.hash, entry);
    }
    this.changes.emit({ keyId, entry });
  }

  replaceEntries(entries: readonly KeyEntry[]): void {
    this.#byHash.clear();
    this.#byId.clear();
    for (const entry of entries) this.setEntry(entry.principal.keyId, entry);
  }

  findByHash(hash: string): Principal | undefined {
    return this.#getUnexpired(this.#byHash.get(hash))?.principal;
  }

  /** For a key that must stop working when the key or token it came from does. */
  getKeyHash(keyId: string): string | undefined {
    return this.#getUnexpired(this.#byId.get(keyId))?.hash;
  }

  #getUnexpired(entry: KeyEntry | undefined): KeyEntry | undefined {
    if (entry === undefined || entry.expiresAt === null) return entry;
    return this.#clock.now() < entry.expiresAt ? entry : undefined;
  }
}
