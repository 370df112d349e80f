import { callFilterSchema, callPageSchema, callQuerySchema, callSchema } from "#contract/calls.ts";
import { createIdParamsSchema } from "#contract/fields.ts";
import type { HistoryReports } from "#services/history/history-reports.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";

const CSV_HEADERS = {
  "content-type": "text/csv; charset=utf-8",
  "content-disposition": 'attachment; filename="headgate-calls.csv"',
};

export function createCallRoutes(reports: HistoryReports): Route[] {
  return [
    defineRoute({
      method: "GET",
      path: "/api/calls",
      summary: "List calls, newest first",
      access: "reader",
      query: callQuerySchema,
      responses: defineJsonResponse("A page of calls", callPageSchema),
      handle: async ({ query }) => ({ json: await reports.listCalls(query) }),
    }),
    defineRoute({
      method: "GET",
      path: "/api/calls.csv",
      summary: "Export calls, newest first",
      access: "reader",
      query: callFilterSchema,
      responses: { 200: { description: "Every matching call", contentType: "text/csv" } },
      handle: ({ query }) => ({ headers: CSV_HEADERS, content: reports.exportCalls(query) }),
    }),
    defineRoute({
      method: "GET",
      path: "/api/calls/{id}",
      summary: "Read a call and its attempts",
      access: "reader",
      params: createIdParamsSchema("call"),
      responses: defineJsonResponse("The call", callSchema),
      handle: async ({ params }) => ({ json: await reports.getCall(params.id) }),
    }),
  ];
}
