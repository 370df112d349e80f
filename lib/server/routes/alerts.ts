import {
  alertPatchSchema,
  alertSchema,
  createdAlertSchema,
  deliverySchema,
  newAlertSchema,
} from "#contract/alerts.ts";
import { createIdParamsSchema, createPageSchema, pageQuerySchema } from "#contract/fields.ts";
import type { AlertService } from "#services/monitoring/alerts/alert-service.ts";
import {
  defineEmptyResponse,
  defineJsonResponse,
  defineRoute,
  noContent,
  type Route,
} from "../http/route.ts";

export function createAlertRoutes(alerts: AlertService): Route[] {
  const collectionPath = { path: "/api/alerts", access: "admin" } as const;
  const alertPath = {
    path: "/api/alerts/{id}",
    access: "admin",
    params: createIdParamsSchema("alert"),
  } as const;
  return [
    defineRoute({
      ...collectionPath,
      method: "GET",
      summary: "List alerts",
      query: pageQuerySchema,
      responses: defineJsonResponse("Alerts, newest first", createPageSchema(alertSchema)),
      handle: async ({ query }) => ({ json: await alerts.list(query) }),
    }),
    defineRoute({
      ...collectionPath,
      method: "POST",
      summary: "Add an alert",
      body: newAlertSchema,
      responses: { 201: { description: "The alert and its secret", schema: createdAlertSchema } },
      handle: async ({ body }) => ({ status: 201, json: await alerts.create(body) }),
    }),
    defineRoute({
      ...alertPath,
      method: "GET",
      summary: "Read an alert",
      responses: defineJsonResponse("The alert", alertSchema),
      handle: ({ params }) => ({ json: alerts.get(params.id) }),
    }),
    defineRoute({
      ...alertPath,
      method: "PATCH",
      summary: "Change an alert",
      body: alertPatchSchema,
      responses: defineJsonResponse("The alert", alertSchema),
      handle: async ({ params, body }) => ({ json: await alerts.update(params.id, body) }),
    }),
    defineRoute({
      ...alertPath,
      method: "DELETE",
      summary: "Remove an alert",
      responses: defineEmptyResponse("Removed, with its pending messages"),
      async handle({ params }) {
        await alerts.remove(params.id);
        return noContent;
      },
    }),
    defineRoute({
      ...alertPath,
      method: "POST",
      path: "/api/alerts/{id}/tests",
      summary: "Send a test message, without retries",
      responses: defineJsonResponse("The result, also on failure", deliverySchema),
      handle: async ({ params }) => ({ json: await alerts.test(params.id) }),
    }),
  ];
}
