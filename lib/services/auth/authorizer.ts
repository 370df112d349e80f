import type { IncomingMessage } from "node:http";
import type { Access, Authenticate, Principal } from "#contract/principal.ts";
import { HeadgateError } from "#core/errors.ts";
import { isCrossOrigin, type ProxyOptions } from "./request-source.ts";
import type { SessionStore } from "./session-store.ts";

const FORBIDDEN_MESSAGES = {
  client: "A client key may only make calls and run its own activities",
  reader: "A read-only key may only read statistics and limits",
};

type Sessions = Pick<SessionStore, "authenticate" | "hasCookie">;

/** The fields of a route that authorization depends on. */
interface ProtectedRoute {
  readonly method: string;
  readonly access: Access;
}

export function createUnauthorizedError(): HeadgateError {
  const message = "Sign in, or send a valid token as Authorization: Bearer";
  return new HeadgateError("unauthorized", message);
}

/** Decides who may use the API and the pages. Calls are checked by the gateway, by token alone. */
export class Authorizer {
  readonly #authenticate: Authenticate;
  readonly #sessions: Sessions;
  readonly #proxy: ProxyOptions;

  constructor(authenticate: Authenticate, sessions: Sessions, proxy: ProxyOptions) {
    this.#authenticate = authenticate;
    this.#sessions = sessions;
    this.#proxy = proxy;
  }

  /** Throws unless the request may use the route. `null` is an anonymous caller on a public route. */
  authorize(request: IncomingMessage, route: ProtectedRoute): Principal | null {
    const principal = this.#authenticateToken(request) ?? this.#authenticateSession(request, route);
    if (route.access === "public") return principal;
    if (!principal) throw createUnauthorizedError();
    if (principal.role === "admin" || [principal.role, "any"].includes(route.access))
      return principal;
    throw new HeadgateError("forbidden", FORBIDDEN_MESSAGES[principal.role]);
  }

  /**
   * A navigation carries no session secret, so this only selects between a page and a redirect to
   * sign-in. Pages must therefore contain no data: they read all of it from the API.
   */
  canAccessDashboard(request: IncomingMessage): boolean {
    const role = this.#authenticateToken(request)?.role;
    return this.#sessions.hasCookie(request.headers) || role === "admin" || role === "reader";
  }

  #authenticateToken({ headers }: IncomingMessage): Principal | null {
    const token = headers["x-headgate-key"] ?? headers.authorization?.match(/^Bearer +(.+)/i)?.[1];
    return token === undefined ? null : this.#authenticate(token.toString());
  }

  #authenticateSession(request: IncomingMessage, route: ProtectedRoute): Principal | null {
    if (!isCrossOrigin(request, this.#proxy)) {
      return this.#sessions.authenticate(request.headers);
    }
    if (route.access === "public" && route.method === "GET") return null;
    throw new HeadgateError(
      "forbidden",
      "This request came from another site's page. Behind a reverse proxy, set HEADGATE_PUBLIC_URL",
    );
  }
}
