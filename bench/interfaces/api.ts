import { listAll } from "#client/index.ts";
import { type Action, ROOT_ACTIVITY_ID } from "./installation.ts";

function createGetAction(path: string): Action {
  return ({ server }) => server.api("GET", path);
}

function createListAction(path: string): Action {
  return ({ server, size }) => server.api("GET", `${path}?limit=${size.items}`);
}

/** Incremented for every write, because a write that changes nothing may be skipped. */
let lastLimit = 1000;

export const restActions: Record<string, Action> = {
  "GET /api/providers": createListAction("/api/providers"),
  "GET /api/pools": createListAction("/api/pools"),
  "GET /api/keys": createListAction("/api/keys"),
  "GET /api/audit": createListAction("/api/audit"),
  "GET /api/replicas": createListAction("/api/replicas"),
  "GET /api/calls": createListAction("/api/calls"),
  "GET /api/activities": createListAction("/api/activities"),
  "GET an activity's tree": createGetAction(`/api/activities/${ROOT_ACTIVITY_ID}/tree?calls=true`),
  "GET /api/names": createGetAction("/api/names"),
  "GET /api/live": createGetAction("/api/live"),
  "GET /api/stats": createGetAction("/api/stats"),
  "GET /api/stats/providers": createGetAction("/api/stats/providers"),
  "GET /api/advice": createGetAction("/api/advice"),
  "GET /api/waste": createGetAction("/api/waste?by=subject"),
  "GET /api/config": createGetAction("/api/config"),
  "GET /api/openapi.json": createGetAction("/api/openapi.json"),
  "GET /metrics": ({ client }) => client.metrics(),
  "PATCH a provider": ({ server }) =>
    server.api("PATCH", "/api/providers/provider-0", { rpm: ++lastLimit }),
  "PATCH a pool": ({ server }) =>
    server.api("PATCH", "/api/pools/pool-0", { affinityWaitMs: ++lastLimit }),
  "PATCH a key's budget": ({ server, apiKey }) =>
    server.api("PATCH", `/api/keys/${apiKey.id}`, { budgetUsd: ++lastLimit }),
  "PUT a project's limit": ({ server }) =>
    server.api("PUT", "/api/projects/project-0", { concurrency: ++lastLimit }),
  "POST /api/keys": ({ server }) => server.api("POST", "/api/keys", { name: "benchmark" }),
  "PUT /api/config, changing every provider": ({ server, config }) =>
    server.api("PUT", "/api/config", {
      ...config,
      providers: config.providers?.map((provider) => ({ ...provider, maxQueue: ++lastLimit })),
    }),
};

export const clientActions: Record<string, Action> = {
  withActivity: ({ client }) => client.withActivity({ project: "project-0" }, async () => {}),
  "fanOut, a child for each provider": ({ client, size }) =>
    client.withActivity({}, ({ fanOut }) =>
      fanOut(Array(size.providers).fill(0), {}, async () => {}),
    ),
  "listAll of keys, with their spend": ({ client }) => listAll(client.keys.list),
  "listAll of the audit log": ({ client }) => listAll(client.audit.list),
  "listAll of pools": ({ client }) => listAll(client.pools.list),
  "listAll of replicas": ({ client }) => listAll(client.replicas.list),
  "activities.tree": ({ client }) => client.activities.tree(ROOT_ACTIVITY_ID),
  "waste by key": ({ client }) => client.waste({ by: "key" }),
  advice: ({ client }) => client.advice(),
  "config.get, then config.apply as a dry run": async ({ client }) =>
    client.config.apply(await client.config.get(), { dryRun: true }),
  "listAll of calls, five pages": ({ client, size }) => listAll(client.calls.list, 5 * size.items),
};
