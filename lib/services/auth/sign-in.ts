import { LRUCache } from "lru-cache";
import { type Authenticate, adminPrincipal } from "#contract/principal.ts";
import type { Session, SignInLink } from "#contract/sessions.ts";
import type { Clock } from "#core/clock.ts";
import { HeadgateError } from "#core/errors.ts";
import { Mutex } from "#core/mutex.ts";
import { toIsoTime } from "#core/time.ts";
import type { SessionCredentials, SessionStore } from "./session-store.ts";
import { createToken, hashToken } from "./tokens.ts";

export const LINK_LIFETIME_MINUTES = 15;
const LINK_LIFETIME_MS = LINK_LIFETIME_MINUTES * 60_000;
const MAX_LINKS = 1000;
const MAX_FAILURES = 10;
const FAILURE_WINDOW_MS = 60_000;
const MAX_ADDRESSES = 10_000;

export interface SignInAttempt {
  readonly token: string;
  readonly address: string;
  readonly isSecure: boolean;
}

/** Exchanges the admin token, a read-only key or a one-time link, for a browser session. */
export class SignInService {
  readonly #links: LRUCache<string, true>;
  readonly #failures: LRUCache<string, number>;
  readonly #mutex = new Mutex();
  readonly #sessions: SessionStore;
  readonly #authenticate: Authenticate;
  readonly #clock: Clock;

  constructor(sessions: SessionStore, authenticate: Authenticate, clock: Clock) {
    this.#sessions = sessions;
    this.#authenticate = authenticate;
    this.#clock = clock;
    // With any other `ttlResolution`, the cache reuses a clock reading until a real timer fires.
    const expiry = {
      perf: { now: () => clock.monotonicNow() },
      ttlResolution: 0,
      noUpdateTTL: true,
    };
    this.#links = new LRUCache({ ...expiry, ttl: LINK_LIFETIME_MS, max: MAX_LINKS });
    this.#failures = new LRUCache({ ...expiry, ttl: FAILURE_WINDOW_MS, max: MAX_ADDRESSES });
  }

  createLink(origin: string): SignInLink {
    const token = createToken();
    this.#links.set(hashToken(token), true);
    // A fragment is not sent with the request, so no proxy logs it and no link preview consumes it.
    const url = `${origin}/sign-in#token=${token}`;
    return { url, expiresAt: toIsoTime(this.#clock.now() + LINK_LIFETIME_MS) };
  }

  /** A valid token always works, so failed attempts cannot lock the admin out. */
  attemptSignIn({
    token,
    address,
    isSecure,
  }: SignInAttempt): Promise<SessionCredentials & Pick<Session, "role">> {
    // Exclusive, so that a link is used once, and only by an attempt whose session was stored.
    return this.#mutex.runExclusive(async () => {
      const hash = hashToken(token);
      const principal = this.#links.get(hash) ? adminPrincipal : this.#authenticate(token);
      if (!principal || principal.role === "client") throw this.#countFailure(address);
      const credentials = await this.#sessions.createSession(principal, isSecure);
      this.#links.delete(hash);
      return { ...credentials, role: principal.role };
    });
  }

  #countFailure(address: string): HeadgateError {
    const failureCount = (this.#failures.get(address) ?? 0) + 1;
    this.#failures.set(address, failureCount);
    if (failureCount <= MAX_FAILURES) {
      const message =
        "That is not the admin token or a read-only key, or the link has been used or has expired";
      return new HeadgateError("unauthorized", message);
    }
    return new HeadgateError("too_many_attempts", "Too many failed sign-ins. Wait a minute", {
      retryAfterMs: Math.ceil(this.#failures.getRemainingTTL(address)),
    });
  }
}
