import type { IncomingMessage } from "node:http";
import type * as z from "zod";
import type { Access, Principal } from "#contract/principal.ts";
import type { ForwardedAttempt } from "#services/activities/activity-service.ts";

/** Has only the requests that arrived from a replica, through an authenticated tunnel. */
export const forwardedAttempts = new WeakMap<IncomingMessage, ForwardedAttempt>();

export interface RouteRequest<Params, Query, Body> {
  readonly params: Params;
  readonly query: Query;
  readonly body: Body;
  /** Reading it in an unauthenticated request to a public route throws `unauthorized`. */
  readonly principal: Principal;
  /** Aborts when the client disconnects or the server stops. */
  readonly signal: AbortSignal;
  /** Unread when the route has no `body` schema. */
  readonly incoming: IncomingMessage;
  readonly attempt?: ForwardedAttempt;
}

export interface Reply {
  /** 200 when omitted. */
  readonly status?: number;
  readonly headers?: Readonly<Record<string, string>>;
  readonly json?: unknown;
  /** Replaces `json`, and needs a `content-type` in `headers`. Sent with back-pressure. */
  readonly content?: string | AsyncIterable<string | Uint8Array>;
}

export interface ResponseDescription {
  readonly description: string;
  readonly schema?: z.ZodType;
  /** `application/json` when omitted. */
  readonly contentType?: string;
}

/** One declaration drives authorization, validation and the OpenAPI document. */
export interface Route<Params = unknown, Query = unknown, Body = unknown> {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** With `{name}` for each parameter. */
  readonly path: string;
  readonly summary: string;
  readonly access: Access;
  readonly params?: z.ZodType<Params>;
  readonly query?: z.ZodType<Query>;
  /** A JSON body. An empty one is read as `{}`. */
  readonly body?: z.ZodType<Body>;
  /** The size limit of a JSON body; 1 when omitted. */
  readonly maxBodyMegabytes?: number;
  /** The content types of a body that the handler reads from `incoming` itself. */
  readonly rawBody?: readonly string[];
  /** By status. Errors all share one shape and are not listed. */
  readonly responses: Readonly<Record<number, ResponseDescription>>;
  handle(request: RouteRequest<Params, Query, Body>): Reply | Promise<Reply>;
}

/** Infers the handler's types from the schemas beside it. */
export function defineRoute<Params, Query, Body>(route: Route<Params, Query, Body>): Route {
  return route;
}

export const noContent: Reply = { status: 204 };

/** The `responses` of a route that returns 200. */
export function defineJsonResponse(description: string, schema: z.ZodType): Route["responses"] {
  return { 200: { description, schema } };
}

/** The `responses` of a route that returns 204. */
export function defineEmptyResponse(description: string): Route["responses"] {
  return { 204: { description } };
}
