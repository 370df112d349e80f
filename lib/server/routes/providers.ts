import type { ConfigurationSource } from "#contract/config-snapshot.ts";
import { createPageSchema, nameSchema, pageQuerySchema } from "#contract/fields.ts";
import { findFirstProvider } from "#contract/pools.ts";
import {
  connectionTestResultSchema,
  modelPatchSchema,
  modelSchema,
  newConnectionTestSchema,
  newProviderSchema,
  providerEndpointSchema,
  providerParamsSchema,
  providerPatchSchema,
  providerSchema,
  savedConnectionTestSchema,
} from "#contract/providers.ts";
import {
  buildGatewayUrl,
  buildVersionedUrl,
  getSnippetFormat,
} from "#contract/snippets/addresses.ts";
import type { Clock } from "#core/clock.ts";
import { testConnection } from "#services/config/connection-test.ts";
import * as mutations from "#services/config/mutations.ts";
import { applyProviderDefaults, patchProvider } from "#services/config/provider-patch.ts";
import type { ConfigurationStore } from "#services/config/store.ts";
import { getModel, getOrThrow, getProvider } from "#services/config/views.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";
import { createEntryRoutes, createResourceRoutes } from "./config-entry.ts";

export function createProviderRoutes(store: ConfigurationStore): Route[] {
  return [
    ...createResourceRoutes(store, {
      name: "provider",
      newSchema: newProviderSchema,
      patchSchema: providerPatchSchema,
      itemSchema: providerSchema,
      deletedDescription: "Removed; its history is kept",
      getItem: getProvider,
      createItem: mutations.createProvider,
      updateItem: mutations.updateProvider,
      deleteItem: mutations.deleteProvider,
    }),
    defineRoute({
      method: "GET",
      path: "/api/providers/{id}/endpoint",
      summary: "Read the gateway paths that an SDK uses for a provider or a pool",
      access: "client",
      params: providerParamsSchema,
      responses: defineJsonResponse("Paths on this server", providerEndpointSchema),
      handle({ params }) {
        const { id } = params;
        const provider = findFirstProvider(store.current, id) ?? getProvider(store.current, id);
        const target = { origin: "", provider: { ...provider, id } };
        const format = getSnippetFormat(target.provider.kind);
        return {
          json: { format, path: buildGatewayUrl(target), versionedPath: buildVersionedUrl(target) },
        };
      },
    }),
    defineRoute({
      method: "GET",
      path: "/api/providers/{id}/models",
      summary: "List the models that have their own limits or prices",
      access: "reader",
      params: providerParamsSchema,
      query: pageQuerySchema,
      responses: defineJsonResponse("Models, newest first", createPageSchema(modelSchema)),
      handle: async ({ params, query }) => ({
        json: await store.list(
          "models",
          { ...query, providerId: getProvider(store.current, params.id).id },
          (configuration, name) => getModel(configuration, params.id, name),
        ),
      }),
    }),
    ...createEntryRoutes(store, {
      path: "/api/providers/{id}/models/{model}",
      description: "a model's limits and prices",
      params: providerParamsSchema.extend({
        model: nameSchema.describe("The model's name, exactly as calls give it"),
      }),
      patchSchema: modelPatchSchema,
      entrySchema: modelSchema,
      hasEntry: ({ providers }, { id, model }) => providers.get(id)?.models.has(model),
      putEntry: (transaction, { id, model }, patch) =>
        mutations.putModel(transaction, id, model, patch),
      deleteEntry: (transaction, { id, model }) => mutations.deleteModel(transaction, id, model),
    }),
  ];
}

export function createConnectionTestRoutes(
  configuration: ConfigurationSource,
  clock: Clock,
): Route[] {
  const responses = defineJsonResponse("The result, also on failure", connectionTestResultSchema);
  return [
    defineRoute({
      method: "POST",
      path: "/api/connection-tests",
      summary: "Test a provider that is not saved yet",
      access: "admin",
      body: newConnectionTestSchema,
      responses,
      handle: async ({ body }) => ({
        json: await testConnection(applyProviderDefaults({ id: "unsaved", ...body }), clock),
      }),
    }),
    defineRoute({
      method: "POST",
      path: "/api/providers/{id}/connection-tests",
      summary: "Test a saved provider, with any edits that are not saved yet",
      access: "admin",
      params: providerParamsSchema,
      body: savedConnectionTestSchema,
      responses,
      async handle({ params, body }) {
        const provider = getOrThrow(configuration.current.providers, params.id, "provider");
        return { json: await testConnection(patchProvider(provider, body), clock) };
      },
    }),
  ];
}
