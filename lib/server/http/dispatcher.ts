import type { IncomingMessage, ServerResponse } from "node:http";
import type { Logger } from "pino";
import type { Principal } from "#contract/principal.ts";
import { validateInput } from "#contract/validate.ts";
import type { Clock } from "#core/clock.ts";
import { createKeyRevokedError, HeadgateError, isHeadgateError } from "#core/errors.ts";
import { isStorageUnavailable } from "#db/storage.ts";
import { auditSource } from "#services/auth/audit-log.ts";
import { type Authorizer, createUnauthorizedError } from "#services/auth/authorizer.ts";
import { getClientAddress, type ProxyOptions } from "#services/auth/request-source.ts";
import { readJson } from "./read-json.ts";
import { forwardedAttempts, type Reply, type Route } from "./route.ts";
import { parseQuery, Router } from "./router.ts";
import { createErrorReply, sendReply } from "./send-reply.ts";

const RETRY_AFTER_MS = 1000;

interface DispatcherDependencies {
  readonly routes: readonly Route[];
  readonly authorizer: Authorizer;
  readonly proxy: ProxyOptions;
  readonly clock: Clock;
  readonly log: Logger;
  /** The error's `Retry-After` covers the remaining drain time. */
  createShutdownError(): HeadgateError;
}

interface OpenRequest {
  readonly incoming: IncomingMessage;
  readonly controller: AbortController;
  /** Rejecting it sends an error response without waiting for the route's handler. */
  readonly reply: PromiseWithResolvers<Reply>;
  keyId?: string;
}

/** Serves API requests: matches a route, authorizes, validates the input and runs the handler. */
export class Dispatcher {
  readonly #router: Router;
  readonly #openRequests = new Set<OpenRequest>();
  #isClosing = false;
  readonly #dependencies: DispatcherDependencies;

  constructor(dependencies: DispatcherDependencies) {
    this.#dependencies = dependencies;
    this.#router = new Router(dependencies.routes);
  }

  async handle(incoming: IncomingMessage, response: ServerResponse, path: string): Promise<void> {
    const controller = new AbortController();
    const openRequest: OpenRequest = { incoming, controller, reply: Promise.withResolvers() };
    this.#openRequests.add(openRequest);
    response.once("close", () => {
      this.#openRequests.delete(openRequest);
      if (response.writableFinished) return;
      // A replica ends the request of a lease whose client has disconnected, unless it has failed.
      const isTunnelLost = forwardedAttempts.has(incoming) && !incoming.complete;
      controller.abort(isTunnelLost ? this.#dependencies.createShutdownError() : undefined);
    });
    try {
      this.#runRoute(openRequest, path).then(openRequest.reply.resolve, openRequest.reply.reject);
      await sendReply(response, await openRequest.reply.promise);
    } catch (error) {
      if (response.destroyed && !response.errored) return;
      const publicError = this.#toPublicError(error, path, controller.signal);
      if (response.headersSent) response.destroy();
      else await sendReply(response, createErrorReply(publicError));
    }
  }

  /** Rejects new requests and incomplete uploads, and aborts the signal of every open request. */
  close(): void {
    this.#isClosing = true;
    const error = this.#dependencies.createShutdownError();
    for (const { incoming, controller, reply } of this.#openRequests) {
      controller.abort(error);
      if (!incoming.complete) reply.reject(error);
    }
  }

  /** Responds 401 to each open request of the key, such as a long-poll or an upload. */
  revokeKey(keyId: string): void {
    const error = createKeyRevokedError(keyId);
    for (const openRequest of this.#openRequests) {
      if (openRequest.keyId !== keyId) continue;
      openRequest.controller.abort(error);
      openRequest.reply.reject(error);
    }
  }

  async #runRoute(openRequest: OpenRequest, path: string): Promise<Reply> {
    const { authorizer, proxy, clock, createShutdownError } = this.#dependencies;
    const { incoming } = openRequest;
    const { signal } = openRequest.controller;
    if (this.#isClosing) throw createShutdownError();
    const match = this.#router.find(incoming.method ?? "", path);
    if (!match) return this.#rejectUnmatchedRequest(path);
    const { route } = match;
    const principal = authorizer.authorize(incoming, route);
    openRequest.keyId = principal?.keyId;
    const search = incoming.url?.slice(path.length) ?? "";
    const input = {
      params: route.params ? validateInput(route.params, match.params) : match.params,
      query: route.query && validateInput(route.query, parseQuery(search)),
      body:
        route.body &&
        validateInput(route.body, await readJson(incoming, clock, route.maxBodyMegabytes)),
    };
    // The key may have been revoked, or the server stopped, while the body was uploading.
    if (isHeadgateError(signal.reason)) throw signal.reason;
    const request = {
      ...input,
      get principal(): Principal {
        if (!principal) throw createUnauthorizedError();
        return principal;
      },
      signal,
      incoming,
      attempt: forwardedAttempts.get(incoming),
    };
    // Only an admin changes anything that is audited.
    if (route.access !== "admin") return route.handle(request);
    const source = {
      actor: request.principal.sessionId ?? request.principal.keyId,
      address: getClientAddress(incoming, proxy),
      request: `${route.method} ${route.path}`,
    };
    return auditSource.run(source, () => route.handle(request));
  }

  #rejectUnmatchedRequest(path: string): Reply {
    const allow = this.#router.getAllowedMethods(path).join(", ");
    if (!allow) throw new HeadgateError("not_found", "No API route matches this path");
    const error = new HeadgateError("method_not_allowed", `Allowed methods: ${allow}`);
    return createErrorReply(error, { allow });
  }

  /** Logs an unexpected error, and replaces it with one that is safe to send. */
  #toPublicError(error: unknown, path: string, signal: AbortSignal): HeadgateError {
    const { log, createShutdownError } = this.#dependencies;
    if (isHeadgateError(error))
      return error.code === "shutting_down" ? createShutdownError() : error;
    if (signal.aborted && this.#isClosing) return createShutdownError();
    if (isStorageUnavailable(error)) {
      log.warn({ err: error, path }, "The database cannot be written");
      const message = "The database is locked, full or unreachable";
      return new HeadgateError("storage_unavailable", message, { retryAfterMs: RETRY_AFTER_MS });
    }
    log.error({ err: error, path }, "A request failed");
    return new HeadgateError("internal", "Internal error. The server's log has the cause");
  }
}
