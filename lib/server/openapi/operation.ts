import * as z from "zod";
import { priorities } from "#contract/admission.ts";
import { descriptions } from "#contract/descriptions.ts";
import { createIntegerSchema } from "#contract/fields.ts";
import type {
  Header,
  JsonSchema,
  Operation,
  Parameter,
  Paths,
  Response,
} from "#contract/openapi.ts";
import { errorAnswerSchema } from "#contract/openapi.ts";
import type { Access } from "#contract/principal.ts";
import { type ErrorCode, statusByErrorCode } from "#core/errors.ts";
import { MAX_DURATION_MS } from "#core/time.ts";
import type { Route } from "../http/route.ts";
import { capitalizeWord, jsonSchemaOptions, type SchemaComponents } from "./components.ts";

const ACCESS_DESCRIPTIONS: Record<Access, string> = {
  any: "Needs the admin token, a read-only key, or the client key that started the activity.",
  public: "Needs no token.",
  client: "Needs the admin token, or a client key for its own activities.",
  reader: "Needs the admin token or a read-only key.",
  admin: "Needs the admin token.",
};

const tokenSecurity: Operation["security"] = [{ bearer: [] }, { keyHeader: [] }];

function getPathSegments(path: string): string[] {
  return path.replace(/^\/(api\/)?/, "").split("/");
}

/** `POST /api/activities/{id}/finish` is `postActivitiesByIdFinish`. */
function getOperationId({ method, path }: Route): string {
  const words = getPathSegments(path).flatMap((segment) => segment.replace("{", "by-").split(/\W/));
  return method.toLowerCase() + words.map(capitalizeWord).join("");
}

export function describeParameters(
  fields: z.ZodType | undefined,
  location: Parameter["in"],
): Parameter[] {
  if (!fields) return [];
  const { properties = {}, required = [] } = z.toJSONSchema(fields, jsonSchemaOptions);
  return Object.entries(properties).map(([name, property]) => {
    const { description, ...schema } = property as JsonSchema;
    return { name, in: location, required: required.includes(name), description, schema };
  });
}

function describeRequestBody(route: Route, components: SchemaComponents): Operation["requestBody"] {
  const { body, rawBody } = route;
  if (body) {
    const content = components.describeContent(body, `${getOperationId(route)}Request`);
    return { required: !body.safeParse({}).success, content };
  }
  if (!rawBody) return undefined;
  return { required: true, content: Object.fromEntries(rawBody.map((type) => [type, {}])) };
}

function describeResponses(route: Route, components: SchemaComponents): Record<string, Response> {
  const responses: Record<string, Response> = {};
  for (const [status, { description, schema, contentType }] of Object.entries(route.responses)) {
    const json = schema && components.describeContent(schema, `${getOperationId(route)}Answer`);
    responses[status] = { description, content: contentType ? { [contentType]: {} } : json };
  }
  const content = components.describeContent(errorAnswerSchema);
  return {
    ...responses,
    "4XX": { description: "The request was rejected", content },
    "5XX": { description: "Headgate failed or is temporarily unavailable", content },
  };
}

export function describeRoute(route: Route, components: SchemaComponents): Operation {
  const [resource = ""] = getPathSegments(route.path);
  return {
    operationId: getOperationId(route),
    tags: [resource.replace(/\..*/, "")],
    summary: route.summary,
    description: ACCESS_DESCRIPTIONS[route.access],
    security: route.access === "public" ? [] : [...tokenSecurity, { session: [] }],
    parameters: [
      ...describeParameters(route.params, "path"),
      ...describeParameters(route.query, "query"),
    ],
    requestBody: describeRequestBody(route, components),
    responses: describeResponses(route, components),
  };
}

const GATEWAY_ERROR_CODES: ErrorCode[] = [
  "invalid",
  "unauthorized",
  "budget_exceeded",
  "forbidden",
  "path_not_allowed",
  "unpriced_model",
  "unknown_provider",
  "subject_blocked",
  "activity_ended",
  "call_cancelled",
  "body_too_large",
  "websocket_unsupported",
  "internal",
  "provider_redirect",
  "provider_unreachable",
  "queue_full",
  "queue_timeout",
  "shutting_down",
  "provider_timeout",
];

const labelSchema = z
  .string()
  .describe("A label for an observed activity, percent-encoded if not ASCII");

const pathFields = z.object({
  provider: z.string().describe("The id of a provider or a pool"),
  path: z.string().describe("The path after the provider's base URL. Its slashes are not encoded"),
});

const headerFields = z
  .object({
    "x-headgate-activity": z.string().describe("An unknown id starts an observed activity"),
    "x-headgate-project": labelSchema,
    "x-headgate-agent-type": labelSchema,
    "x-headgate-subject": labelSchema,
    "x-headgate-priority": z.enum(priorities).describe(descriptions.priority),
    "x-headgate-max-wait-ms": createIntegerSchema(0, MAX_DURATION_MS).describe(
      "Overrides the provider's maxWaitMs for this call. 0 disables queueing",
    ),
  })
  .partial();

const callHeaders: Record<string, Header> = {
  "x-headgate-call-id": { description: "The call record's id", schema: { type: "string" } },
  "x-headgate-waited-ms": { description: "Time queued or paused", schema: { type: "integer" } },
  "x-headgate-attempts": { description: "Requests to the provider", schema: { type: "integer" } },
};

function describeErrorResponse(status: number): Response {
  const codes = GATEWAY_ERROR_CODES.filter((code) => statusByErrorCode[code] === status);
  const description = "Absent when the error comes from the provider";
  const headers: Record<string, Header> = {
    "x-headgate-error": { description, schema: { type: "string", enum: codes } },
    ...(status === 503 && {
      "retry-after": { description: "Seconds", schema: { type: "integer" } },
    }),
  };
  return { description: "An error in the client's wire format", headers };
}

function describeCall(operationId: string, summary: string): Operation {
  const statuses = GATEWAY_ERROR_CODES.map((code) => statusByErrorCode[code]);
  return {
    operationId,
    tags: ["gateway"],
    summary,
    description:
      "Any method is relayed. Needs a client key or the admin token, where the SDK puts its API key. " +
      "With the key in x-headgate-key, the client's own provider credential is forwarded.",
    security: tokenSecurity,
    parameters: [
      ...describeParameters(pathFields, "path"),
      ...describeParameters(headerFields, "header"),
    ],
    responses: {
      ...Object.fromEntries(statuses.map((status) => [status, describeErrorResponse(status)])),
      default: {
        description: "The provider's response, with any stored secret redacted",
        headers: callHeaders,
        content: { "*/*": {} },
      },
    },
  };
}

export function describeGatewayPath(): Paths {
  return {
    "/p/{provider}/{path}": {
      post: {
        ...describeCall("postCall", "Call a provider, queueing for a slot if necessary"),
        requestBody: { required: true, content: { "*/*": {} } },
      },
      get: describeCall("getCall", "Read from a provider, such as its models, without a slot"),
    },
  };
}
