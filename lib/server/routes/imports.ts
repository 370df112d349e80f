import { createIdParamsSchema, pageQuerySchema } from "#contract/fields.ts";
import {
  importOptionsSchema,
  importPageSchema,
  importProgressSchema,
  importResultSchema,
} from "#contract/imports.ts";
import type { Importer } from "#services/history/imports/importer.ts";
import {
  defineEmptyResponse,
  defineJsonResponse,
  defineRoute,
  noContent,
  type Route,
} from "../http/route.ts";

export function createImportRoutes(importer: Importer): Route[] {
  return [
    defineRoute({
      method: "POST",
      path: "/api/imports/activities",
      summary: "Import past activities from a file, atomically",
      access: "admin",
      query: importOptionsSchema,
      rawBody: ["text/csv", "application/json", "application/x-ndjson"],
      responses: defineJsonResponse("The import, or with dryRun its preview", importResultSchema),
      handle: async ({ incoming, query, signal }) => ({
        json: await importer.import(incoming, query, signal),
      }),
    }),
    defineRoute({
      method: "GET",
      path: "/api/imports",
      summary: "List imports",
      access: "reader",
      query: pageQuerySchema,
      responses: defineJsonResponse("Newest first", importPageSchema),
      handle: async ({ query }) => ({ json: await importer.list(query) }),
    }),
    defineRoute({
      method: "GET",
      path: "/api/imports/progress",
      summary: "Get the progress of the running import",
      access: "reader",
      responses: defineJsonResponse("The running import, if any", importProgressSchema),
      handle: () => ({ json: { running: importer.running } }),
    }),
    defineRoute({
      method: "DELETE",
      path: "/api/imports/{id}",
      summary: "Undo an import",
      access: "admin",
      params: createIdParamsSchema("import"),
      responses: defineEmptyResponse("Its activities are removed from all lists and statistics"),
      async handle({ params }) {
        await importer.undo(params.id);
        return noContent;
      },
    }),
  ];
}
