import { createHmac } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { adminPrincipal, type Principal, SESSION_SECRET_HEADER } from "#contract/principal.ts";
import type { Clock } from "#core/clock.ts";
import type { SessionRow } from "#db/queries/auth.ts";
import type { Storage } from "#db/storage.ts";
import { createToken, hashToken } from "./tokens.ts";

const LIFETIME_SECONDS = 30 * 24 * 3600;
/** For each key, so that signing in with one cannot evict the sessions of another. */
const MAX_SESSIONS = 1000;

interface SessionOptions {
  readonly storage: Storage;
  readonly clock: Clock;
  readonly adminToken: string;
  /** Equal on all replicas, and different for any other server on the same host. */
  readonly installationId: string;
  readonly isKeyActive: (keyId: string) => boolean;
}

export interface SessionCredentials {
  /** The `Set-Cookie` value. */
  readonly setCookie: string;
  readonly sessionSecret: string;
}

/**
 * Browser sessions. Each has two independent random credentials, and a request needs both. The
 * cookie is hidden from scripts, but browsers send it to every port of the host. The secret is in
 * `localStorage`, which scripts can read, but only those of Headgate's own origin.
 */
export class SessionStore {
  readonly #cookieName: string;
  readonly #options: SessionOptions;

  /** By session hash, oldest first. */
  readonly #rows = new Map<string, SessionRow>();

  static async load(options: SessionOptions): Promise<SessionStore> {
    const sessions = new SessionStore(options);
    for (const row of await options.storage.lookup.selectSessions())
      sessions.#rows.set(row.hash, row);
    return sessions;
  }

  constructor(options: SessionOptions) {
    this.#options = options;
    // Cookies ignore ports, so two servers on one host need different names.
    this.#cookieName = `headgate_session_${hashToken(options.installationId).slice(0, 8)}`;
  }

  async createSession(principal: Principal, isSecure: boolean): Promise<SessionCredentials> {
    const [token, sessionSecret] = [createToken(), createToken()];
    const hash = this.#hashCredentials(token, sessionSecret);
    const expiresAt = this.#options.clock.now() + LIFETIME_SECONDS * 1000;
    const keyId = principal.role === "admin" ? null : principal.keyId;
    const rowsOfKey = [...this.#rows.values()].filter((row) => row.keyId === keyId);
    const evictedHashes = rowsOfKey.slice(0, 1 - MAX_SESSIONS).map((row) => row.hash);
    await this.#save([{ hash, expiresAt, keyId }], evictedHashes);
    const setCookie = this.#formatCookie(token, LIFETIME_SECONDS) + (isSecure ? "; Secure" : "");
    return { setCookie, sessionSecret };
  }

  /** A key's session is read-only, and is valid only while the key is. */
  authenticate(headers: IncomingHttpHeaders): Principal | null {
    const row = this.#rows.get(this.#getSessionHash(headers) ?? "");
    if (!row || !this.#isActive(row)) return null;
    if (row.keyId !== null) return { role: "reader", keyId: row.keyId };
    return { ...adminPrincipal, sessionId: `session_${hashToken(row.hash).slice(0, 8)}` };
  }

  /** Not authentication: a cookie cannot be verified without its secret. */
  hasCookie(headers: IncomingHttpHeaders): boolean {
    return this.#parseCookieToken(headers.cookie) !== undefined;
  }

  /** Deletes the session if `headers` has both credentials. Returns the `Set-Cookie` value. */
  async deleteSession(headers: IncomingHttpHeaders): Promise<string> {
    const hash = this.#getSessionHash(headers);
    if (hash !== undefined && this.#rows.has(hash)) await this.#save([], [hash]);
    return this.#formatCookie("", 0);
  }

  /** Ends the sessions of inactive keys for good, since an expired key can get a later `expiresAt`. */
  async deleteSessionsOfInactiveKeys(): Promise<void> {
    const { isKeyActive, storage } = this.#options;
    const rows = [...this.#rows.values()].filter(({ keyId }) => keyId && !isKeyActive(keyId));
    const hashes = rows.map(({ hash }) => hash);
    for (const hash of hashes) this.#rows.delete(hash);
    if (hashes.length > 0) await storage.durableWrite.saveSessions([], hashes);
  }

  async #save(added: SessionRow[], removedHashes: string[]): Promise<void> {
    await this.#options.storage.durableWrite.saveSessions(added, removedHashes);
    for (const hash of removedHashes) this.#rows.delete(hash);
    for (const row of added) this.#rows.set(row.hash, row);
  }

  #isActive({ expiresAt, keyId }: SessionRow): boolean {
    const { clock, isKeyActive } = this.#options;
    return expiresAt > clock.now() && (keyId === null || isKeyActive(keyId));
  }

  #getSessionHash(headers: IncomingHttpHeaders): string | undefined {
    const token = this.#parseCookieToken(headers.cookie);
    const secret = headers[SESSION_SECRET_HEADER];
    return token && secret ? this.#hashCredentials(token, secret.toString()) : undefined;
  }

  /** Keyed by the admin token, so that changing it ends every session. `token` contains no dot. */
  #hashCredentials(token: string, secret: string): string {
    const hmac = createHmac("sha256", this.#options.adminToken);
    return hmac.update(`${token}.${secret}`).digest("base64url");
  }

  #parseCookieToken(cookies: string | undefined): string | undefined {
    return cookies?.match(`(?:^|;) *${this.#cookieName}=(\\w+)`)?.[1];
  }

  #formatCookie(token: string, maxAgeSeconds: number): string {
    return `${this.#cookieName}=${token}; Path=/; Max-Age=${maxAgeSeconds}; HttpOnly; SameSite=Lax`;
  }
}
