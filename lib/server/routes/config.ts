import * as z from "zod";
import {
  agentTypeSchema,
  categoryPatchSchema,
  categorySchema,
  concurrencyPatchSchema,
  limitChangeQuerySchema,
  limitChangeSchema,
  projectSchema,
  settingsPatchSchema,
  settingsSchema,
} from "#contract/config.ts";
import {
  applyOptionsSchema,
  applyResultSchema,
  configDocumentSchema,
  exportedConfigSchema,
} from "#contract/config-document.ts";
import { createPageSchema, nameSchema } from "#contract/fields.ts";
import type { Storage } from "#db/storage.ts";
import { applyDocument, type DocumentStores, exportDocument } from "#services/config/document.ts";
import { exportKeyPolicies } from "#services/config/key-policies.ts";
import * as mutations from "#services/config/mutations.ts";
import type { ConfigurationStore } from "#services/config/store.ts";
import { getCategory, getProject } from "#services/config/views.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";
import { createEntryRoutes, createListRoute } from "./config-entry.ts";

const projectParamsSchema = z.strictObject({ project: nameSchema.describe("The project's name") });

export function createConfigurationRoutes(storage: Storage, store: ConfigurationStore): Route[] {
  return [
    defineRoute({
      method: "GET",
      path: "/api/settings",
      summary: "Read the settings",
      access: "reader",
      responses: defineJsonResponse("The settings", settingsSchema),
      handle: () => ({ json: store.current.settings }),
    }),
    defineRoute({
      method: "PATCH",
      path: "/api/settings",
      summary: "Change settings",
      access: "admin",
      body: settingsPatchSchema,
      responses: defineJsonResponse("The settings", settingsSchema),
      handle: async ({ body }) => ({
        json: await store.change((transaction) => mutations.updateSettings(transaction, body)),
      }),
    }),
    defineRoute({
      method: "GET",
      path: "/api/limit-changes",
      summary: "List limit changes",
      access: "reader",
      query: limitChangeQuerySchema,
      responses: defineJsonResponse("Changes, newest first", createPageSchema(limitChangeSchema)),
      handle: async ({ query }) => ({ json: await storage.read.selectLimitChangePage(query) }),
    }),
    createListRoute(store, "projects", projectSchema, getProject),
    ...createEntryRoutes(store, {
      path: "/api/projects/{project}",
      description: "a project's activity limit",
      params: projectParamsSchema,
      patchSchema: concurrencyPatchSchema,
      entrySchema: projectSchema,
      hasEntry: ({ projects }, { project }) => projects.has(project),
      putEntry: (transaction, { project }, patch) =>
        mutations.putProject(transaction, project, patch),
      deleteEntry: (transaction, { project }) => mutations.deleteProject(transaction, project),
    }),
    ...createEntryRoutes(store, {
      path: "/api/projects/{project}/agent-types/{type}",
      description: "an agent type's activity limit in a project",
      params: projectParamsSchema.extend({ type: nameSchema.describe("The agent type") }),
      patchSchema: concurrencyPatchSchema,
      entrySchema: agentTypeSchema,
      hasEntry: ({ projects }, { project, type }) => projects.get(project)?.agentTypes.has(type),
      putEntry: (transaction, { project, type }, patch) =>
        mutations.putAgentType(transaction, project, type, patch),
      deleteEntry: (transaction, { project, type }) =>
        mutations.deleteAgentType(transaction, project, type),
    }),
    createListRoute(store, "categories", categorySchema, getCategory),
    ...createEntryRoutes(store, {
      path: "/api/categories/{name}",
      description: "a category's model and timings",
      params: z.strictObject({ name: nameSchema.describe("The category's name") }),
      patchSchema: categoryPatchSchema,
      entrySchema: categorySchema,
      hasEntry: ({ categories }, { name }) => categories.has(name),
      putEntry: (transaction, { name }, patch) => mutations.putCategory(transaction, name, patch),
      deleteEntry: (transaction, { name }) => mutations.deleteCategory(transaction, name),
    }),
  ];
}

export function createConfigDocumentRoutes(stores: DocumentStores): Route[] {
  const { configuration, apiKeyStore, alertSection } = stores;
  return [
    defineRoute({
      method: "GET",
      path: "/api/config",
      summary: "Read all limits and settings as one document",
      access: "reader",
      responses: defineJsonResponse("The document, without secrets", exportedConfigSchema),
      handle: ({ principal }) => ({
        json: {
          ...exportDocument(configuration.current),
          ...(principal.role === "admin" && {
            keys: exportKeyPolicies(apiKeyStore.rows),
            alerts: alertSection.exportEntries(),
          }),
        },
      }),
    }),
    defineRoute({
      method: "PUT",
      path: "/api/config",
      summary: "Apply a document of limits and settings atomically",
      access: "admin",
      query: applyOptionsSchema,
      body: configDocumentSchema,
      // Fits the maximum number of entries, each with a name of the maximum length.
      maxBodyMegabytes: 8,
      responses: defineJsonResponse("The list of changes", applyResultSchema),
      handle: async ({ query, body }) => ({ json: await applyDocument(stores, body, query) }),
    }),
  ];
}
