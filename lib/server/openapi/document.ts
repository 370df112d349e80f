import * as z from "zod";
import { alertMessageSchema } from "#contract/alerts.ts";
import type { OpenApiDocument, Operation, Paths } from "#contract/openapi.ts";
import { openApiDocumentSchema } from "#contract/openapi.ts";
import { packageVersion } from "#core/package.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";
import { SchemaComponents } from "./components.ts";
import { addExamples } from "./examples.ts";
import { describeGatewayPath, describeParameters, describeRoute } from "./operation.ts";

const securitySchemes = {
  bearer: { type: "http", scheme: "bearer", description: "The admin token, or a key" },
  keyHeader: {
    type: "apiKey",
    in: "header",
    name: "x-headgate-key",
    description: "The same tokens, when Authorization holds another credential",
  },
  session: {
    type: "apiKey",
    in: "header",
    name: "x-headgate-session",
    description:
      "For browsers: the sessionSecret from POST /api/session. It is valid only together with " +
      "the cookie that the same response sets, and neither is valid on /p/",
  },
};

function describeAlertWebhook(components: SchemaComponents): Operation {
  const headers = z.object({
    "webhook-id": z.string().describe("The same for every attempt"),
    "webhook-timestamp": z.int().describe("Seconds since the epoch"),
    "webhook-signature": z.string().describe("The HMAC of the id, the timestamp and the body"),
  });
  return {
    operationId: "receiveAlert",
    tags: ["alerts"],
    summary: "The message that Headgate posts to an alert's URL",
    description: "Signed with the alert's secret, as Standard Webhooks specifies.",
    security: [],
    parameters: describeParameters(headers, "header"),
    requestBody: { required: true, content: components.describeContent(alertMessageSchema) },
    responses: { "2XX": { description: "Delivered. Any other status causes a retry" } },
  };
}

function buildDocument(routes: readonly Route[]): OpenApiDocument {
  const components = new SchemaComponents();
  const paths: Paths = describeGatewayPath();
  for (const route of routes) {
    const operation = describeRoute(route, components);
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operation };
  }
  const webhooks = { alert: { post: describeAlertWebhook(components) } };
  const operations = Object.values(paths).flatMap((byMethod) => Object.values(byMethod));
  for (const [path, byMethod] of Object.entries({ ...paths, ...webhooks })) {
    for (const operation of Object.values(byMethod)) addExamples(path, operation);
  }
  const schemas = components.getReferencedSchemas([paths, webhooks]);
  return {
    openapi: "3.1.0",
    info: {
      title: "Headgate",
      version: packageVersion,
      description:
        "Times are ISO 8601, durations end in Ms, and unknown fields are rejected. " +
        "In an update, an omitted field keeps its value and null clears it.",
    },
    servers: [{ url: "/" }],
    tags: [...new Set(operations.flatMap(({ tags }) => tags))].map((name) => ({ name })),
    paths,
    webhooks,
    components: { schemas, securitySchemes },
  };
}

/** Returns `routes` plus the route that serves their OpenAPI document. */
export function addOpenApiRoute(routes: readonly Route[]): Route[] {
  let document: OpenApiDocument | undefined;
  const allRoutes: Route[] = [
    ...routes,
    defineRoute({
      method: "GET",
      path: "/api/openapi.json",
      summary: "Read this description of the API",
      access: "reader",
      responses: defineJsonResponse("An OpenAPI 3.1 document", openApiDocumentSchema),
      handle() {
        document ??= buildDocument(allRoutes);
        return { json: document };
      },
    }),
  ];
  return allRoutes;
}
