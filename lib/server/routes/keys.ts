import { createIdParamsSchema, createPageSchema } from "#contract/fields.ts";
import {
  activityKeySchema,
  createdKeySchema,
  keyPatchSchema,
  keyQuerySchema,
  keySchema,
  keyUsageSchema,
  newKeySchema,
} from "#contract/keys.ts";
import { toIsoTime } from "#core/time.ts";
import type { ActivityKeys } from "#services/auth/activity-keys.ts";
import type { ApiKeyStore } from "#services/auth/api-key-store.ts";
import { getBudgetPeriod } from "#services/auth/key-policy.ts";
import { addKeySpends, getKeyUsage, type UsageDependencies } from "#services/history/key-usage.ts";
import {
  defineEmptyResponse,
  defineJsonResponse,
  defineRoute,
  noContent,
  type Route,
} from "../http/route.ts";

const idParams = createIdParamsSchema("key");

export function createKeyRoutes(apiKeyStore: ApiKeyStore, usage: UsageDependencies): Route[] {
  const getKey = async (id: string): Promise<unknown> =>
    (await addKeySpends(usage, [apiKeyStore.get(id)]))[0];
  return [
    defineRoute({
      method: "GET",
      path: "/api/keys",
      summary: "List keys",
      access: "admin",
      query: keyQuerySchema,
      responses: defineJsonResponse("Keys, newest first", createPageSchema(keySchema)),
      async handle({ query }) {
        const { items, nextCursor } = await apiKeyStore.list(query);
        return { json: { items: await addKeySpends(usage, items), nextCursor } };
      },
    }),
    defineRoute({
      method: "POST",
      path: "/api/keys",
      summary: "Create a key",
      access: "admin",
      body: newKeySchema,
      responses: {
        201: { description: "The key, which is never shown again", schema: createdKeySchema },
      },
      async handle({ body }) {
        const key = await apiKeyStore.create(body);
        const resetsAt = toIsoTime(getBudgetPeriod(key.budgetPeriod, usage.clock.now()).to);
        return { status: 201, json: { ...key, spentUsd: 0, spentTokens: 0, resetsAt } };
      },
    }),
    defineRoute({
      method: "GET",
      path: "/api/keys/{id}",
      summary: "Read a key, with its policy and spend",
      access: "admin",
      params: idParams,
      responses: defineJsonResponse("The key", keySchema),
      handle: async ({ params }) => ({ json: await getKey(params.id) }),
    }),
    defineRoute({
      method: "PATCH",
      path: "/api/keys/{id}",
      summary: "Change a key's name or policy, also for its queued calls",
      access: "admin",
      params: idParams,
      body: keyPatchSchema,
      responses: defineJsonResponse("The key", keySchema),
      async handle({ params, body }) {
        await apiKeyStore.update(new Map([[params.id, body]]));
        return { json: await getKey(params.id) };
      },
    }),
    defineRoute({
      method: "GET",
      path: "/api/usage",
      summary: "Read the calling key's spend, policy and reset time",
      access: "client",
      responses: defineJsonResponse("The key's usage", keyUsageSchema),
      handle: async ({ principal: { keyId } }) => ({
        json: await getKeyUsage(usage, keyId, apiKeyStore.getKeyPolicy(keyId)),
      }),
    }),
    defineRoute({
      method: "DELETE",
      path: "/api/keys/{id}",
      summary: "Revoke a key, reject its queued calls and cancel its activities",
      access: "admin",
      params: idParams,
      responses: defineEmptyResponse("Revoked; its history stays"),
      async handle({ params }) {
        await apiKeyStore.revoke(params.id);
        return noContent;
      },
    }),
  ];
}

export function createActivityKeyRoute(keys: ActivityKeys): Route {
  return defineRoute({
    method: "POST",
    path: "/api/activities/{id}/keys",
    summary: "Create a key whose calls and activities all belong to this activity",
    access: "client",
    params: createIdParamsSchema("activity"),
    responses: {
      201: {
        description: "The key, whose calls are rejected once the activity ends",
        schema: activityKeySchema,
      },
    },
    handle: async ({ params, principal }) => ({
      status: 201,
      json: { key: await keys.issue(params.id, principal) },
    }),
  });
}
