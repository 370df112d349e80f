import { randomBytes } from "node:crypto";
import type { Page } from "#contract/fields.ts";
import {
  EMPTY_KEY_POLICY,
  type KeyPatch,
  type KeyPolicy,
  type KeyPolicyPatch,
  type KeyQuery,
  type NewKey,
  type StoredKey,
} from "#contract/keys.ts";
import { adminPrincipal } from "#contract/principal.ts";
import type { Clock, Timer } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import { HeadgateError } from "#core/errors.ts";
import { toIsoTime } from "#core/time.ts";
import type { KeyRow } from "#db/queries/auth.ts";
import type { Storage } from "#db/storage.ts";
import type { AuditLog, PreparedChange } from "./audit-log.ts";
import { describeChange } from "./field-changes.ts";
import { KeyIndex } from "./key-index.ts";
import { createToken, hashToken } from "./tokens.ts";

const MAX_ACTIVE_KEYS = 10_000;
const VISIBLE_PREFIX_LENGTH = 10;
/** Expiry is a wall time, so a step of the wall clock must be noticed. */
const MAX_EXPIRY_TIMER_MS = 10_000;

function toKey({ id, name, role, prefix, policy, ...row }: KeyRow): StoredKey {
  const [createdAt, revokedAt] = [toIsoTime(row.createdAt), toIsoTime(row.revokedAt)];
  return { id, name, role, prefix, createdAt, revokedAt, ...(policy ?? EMPTY_KEY_POLICY) };
}

function describeKeyChange(
  { id, name }: KeyRow,
  ...versions: (KeyRow | undefined)[]
): PreparedChange["changes"] {
  const [from, to] = versions.map(
    (row) => row && { name: row.name, role: row.role, ...row.policy },
  );
  return describeChange(
    { resource: "key" as const, parent: null, name, resourceId: id },
    from,
    to,
    { name },
  );
}

export function patchPolicy(policy: KeyPolicy | null, patch: KeyPolicyPatch): KeyPolicy | null {
  const patched = { ...EMPTY_KEY_POLICY, ...policy, ...patch };
  return Object.values(patched).some((value) => value !== null) ? patched : null;
}

/** The admin token and every key. All are held in memory, since each call is checked here. */
export class ApiKeyStore {
  /** Emits a key's id when it expires, and after its revocation is stored and before `revoke` resolves. */
  readonly revocations = new Emitter<string>();
  /** Emits a key's id after a change to it is stored and before `update` resolves. */
  readonly updates = new Emitter<string>();
  readonly index: KeyIndex;
  readonly #rows = new Map<string, KeyRow>();
  /** The expiry time of each key whose expiry has not been emitted. */
  readonly #pendingExpiries = new Map<string, number>();
  readonly #auditLog: AuditLog;
  readonly #storage: Storage;
  readonly #clock: Clock;
  #expiryTimer: Timer | null = null;

  static async load(
    storage: Storage,
    clock: Clock,
    adminToken: string,
    auditLog: AuditLog,
  ): Promise<ApiKeyStore> {
    const apiKeyStore = new ApiKeyStore(storage, clock, adminToken, auditLog);
    for (const row of await storage.lookup.selectActiveKeys()) apiKeyStore.#putRow(row);
    apiKeyStore.#emitExpiries();
    return apiKeyStore;
  }

  constructor(storage: Storage, clock: Clock, adminToken: string, auditLog: AuditLog) {
    this.#auditLog = auditLog;
    this.#storage = storage;
    this.#clock = clock;
    this.index = new KeyIndex(clock);
    this.index.replaceEntries([
      { principal: adminPrincipal, hash: hashToken(adminToken), expiresAt: null },
    ]);
  }

  /** The keys that are not revoked, by id. */
  get rows(): ReadonlyMap<string, Pick<KeyRow, "id" | "name" | "policy">> {
    return this.#rows;
  }

  readonly isKeyActive = (keyId: string): boolean => this.index.getKeyHash(keyId) !== undefined;

  readonly getKeyPolicy = (keyId: string): KeyPolicy | null =>
    this.#rows.get(keyId)?.policy ?? null;

  get(id: string): StoredKey {
    return toKey(this.#getRow(id));
  }

  async list(query: KeyQuery): Promise<Page<StoredKey>> {
    const { items, nextCursor } = await this.#storage.read.selectKeyPage(query);
    return { items: items.map(toKey), nextCursor };
  }

  async create({ name, role, ...policy }: NewKey): Promise<StoredKey & { key: string }> {
    const key = createToken();
    const row: KeyRow = {
      id: `key_${randomBytes(8).toString("hex")}`,
      name,
      role,
      hash: hashToken(key),
      prefix: key.slice(0, VISIBLE_PREFIX_LENGTH),
      createdAt: this.#clock.now(),
      revokedAt: null,
      policy: patchPolicy(null, policy),
    };
    await this.#auditLog.commit(() => {
      if (this.#rows.size >= MAX_ACTIVE_KEYS) {
        throw new HeadgateError("conflict", `There can be at most ${MAX_ACTIVE_KEYS} active keys`);
      }
      return {
        changes: describeKeyChange(row, undefined, row),
        writes: [["insertKey", row]],
        publish: () => {
          this.#putRow(row);
          this.#emitExpiries();
        },
      };
    });
    return { ...toKey(row), key };
  }

  /** Stores all of `patches`, which are by key id, or none. */
  async update(patches: ReadonlyMap<string, KeyPatch>): Promise<void> {
    await this.#auditLog.commit(() => this.prepareUpdate(patches));
  }

  prepareUpdate(patches: ReadonlyMap<string, KeyPatch>): PreparedChange {
    const rows = [...patches].map(([id, { name, ...patch }]) => {
      const row = this.#getRow(id);
      return { ...row, name: name ?? row.name, policy: patchPolicy(row.policy, patch) };
    });
    return {
      changes: rows.flatMap((row) => describeKeyChange(row, this.#getRow(row.id), row)),
      writes: [["updateKeys", rows]],
      publish: () => {
        for (const row of rows) this.#putRow(row);
        this.#emitExpiries();
        for (const { id } of rows) this.updates.emit(id);
      },
    };
  }

  async revoke(id: string): Promise<void> {
    await this.#auditLog.commit(() => {
      const row = this.#getRow(id);
      return {
        changes: describeKeyChange(row, row, undefined),
        writes: [["revokeKey", id, this.#clock.now()]],
        publish: () => {
          this.index.setEntry(id, null);
          for (const map of [this.#rows, this.#pendingExpiries]) map.delete(id);
          this.revocations.emit(id);
        },
      };
    });
  }

  close(): void {
    this.#expiryTimer?.cancel();
  }

  #getRow(id: string): KeyRow {
    const row = this.#rows.get(id);
    if (row) return row;
    throw new HeadgateError("not_found", `There is no active key "${id}"`);
  }

  #putRow(row: KeyRow): void {
    const { id, role, hash, policy } = row;
    const expiresAt = policy?.expiresAt ? Date.parse(policy.expiresAt) : null;
    this.#rows.set(id, row);
    this.index.setEntry(id, { principal: { role, keyId: id }, hash, expiresAt });
    if (expiresAt === null) this.#pendingExpiries.delete(id);
    else this.#pendingExpiries.set(id, expiresAt);
  }

  /** Emits each expiry that is due, and sets the timer for the next. */
  #emitExpiries(): void {
    const now = this.#clock.now();
    for (const [id, expiresAt] of this.#pendingExpiries) {
      if (expiresAt <= now && this.#pendingExpiries.delete(id)) this.revocations.emit(id);
    }
    this.#expiryTimer?.cancel();
    if (this.#pendingExpiries.size === 0) return;
    const delayMs = Math.min(
      Math.min(...this.#pendingExpiries.values()) - now,
      MAX_EXPIRY_TIMER_MS,
    );
    this.#expiryTimer = this.#clock.setTimer(delayMs, () => this.#emitExpiries());
  }
}
