import { readLeaseEvents } from "./lease-events.ts";
import {
  buildApiPath,
  type Connection,
  type RequestOptions,
  requestJson,
  sendRequest,
} from "./request.ts";
import type { RestClient } from "./rest-types.ts";

export type { RestClient };

export function createRestClient(connection: Connection): RestClient {
  const send = <Body>(method: string, path: string, options?: RequestOptions): Promise<Body> =>
    requestJson(connection, method, path, options);
  return {
    activities: {
      start: (json = {}, { signal } = {}) => send("POST", "/api/activities", { json, signal }),
      get: (id, { signal, waitMs, revision, peek } = {}) =>
        send("GET", buildApiPath`/api/activities/${id}`, {
          query: { waitMs, revision, peek },
          signal,
        }),
      lease: async (id, { signal } = {}) =>
        readLeaseEvents(
          await sendRequest(connection, "GET", buildApiPath`/api/activities/${id}/lease`, {
            signal,
          }),
        ),
      heartbeat: (id, { signal, waitMs } = {}) =>
        send("POST", buildApiPath`/api/activities/${id}/heartbeat`, { query: { waitMs }, signal }),
      finish: (id, json, { signal } = {}) =>
        send("POST", buildApiPath`/api/activities/${id}/finish`, { json, signal }),
      list: (query) => send("GET", "/api/activities", { query }),
      tree: (id, query) => send("GET", buildApiPath`/api/activities/${id}/tree`, { query }),
    },
    subjects: {
      list: (query) => send("GET", "/api/subjects", { query }),
      clear: (json) => send("POST", "/api/subjects/clear", { json }),
    },
    providers: {
      list: (query) => send("GET", "/api/providers", { query }),
      get: (id) => send("GET", buildApiPath`/api/providers/${id}`),
      create: (json) => send("POST", "/api/providers", { json }),
      update: (id, json) => send("PATCH", buildApiPath`/api/providers/${id}`, { json }),
      delete: (id) => send("DELETE", buildApiPath`/api/providers/${id}`),
      test: (id, json) =>
        send("POST", buildApiPath`/api/providers/${id}/connection-tests`, { json }),
      testUnsaved: (json) => send("POST", "/api/connection-tests", { json }),
      clearPause: (id) => send("DELETE", buildApiPath`/api/providers/${id}/pause`),
      endpoint: (id) => send("GET", buildApiPath`/api/providers/${id}/endpoint`),
      listModels: (id, query) => send("GET", buildApiPath`/api/providers/${id}/models`, { query }),
      putModel: (id, model, json, query) =>
        send("PUT", buildApiPath`/api/providers/${id}/models/${model}`, { json, query }),
      deleteModel: (id, model) =>
        send("DELETE", buildApiPath`/api/providers/${id}/models/${model}`),
    },
    pools: {
      list: (query) => send("GET", "/api/pools", { query }),
      get: (id) => send("GET", buildApiPath`/api/pools/${id}`),
      create: (json) => send("POST", "/api/pools", { json }),
      update: (id, json) => send("PATCH", buildApiPath`/api/pools/${id}`, { json }),
      delete: (id) => send("DELETE", buildApiPath`/api/pools/${id}`),
    },
    settings: {
      get: () => send("GET", "/api/settings"),
      update: (json) => send("PATCH", "/api/settings", { json }),
    },
    projects: {
      list: (query) => send("GET", "/api/projects", { query }),
      put: (name, json, query) => send("PUT", buildApiPath`/api/projects/${name}`, { json, query }),
      delete: (name) => send("DELETE", buildApiPath`/api/projects/${name}`),
      putAgentType: (project, type, json, query) =>
        send("PUT", buildApiPath`/api/projects/${project}/agent-types/${type}`, { json, query }),
      deleteAgentType: (project, type) =>
        send("DELETE", buildApiPath`/api/projects/${project}/agent-types/${type}`),
    },
    categories: {
      list: (query) => send("GET", "/api/categories", { query }),
      put: (name, json, query) =>
        send("PUT", buildApiPath`/api/categories/${name}`, { json, query }),
      delete: (name) => send("DELETE", buildApiPath`/api/categories/${name}`),
    },
    config: {
      get: () => send("GET", "/api/config"),
      apply: (json, query) => send("PUT", "/api/config", { json, query }),
      limitChanges: (query) => send("GET", "/api/limit-changes", { query }),
    },
    replicas: {
      list: (query) => send("GET", "/api/replicas", { query }),
    },
    audit: {
      list: (query) => send("GET", "/api/audit", { query }),
    },
    imports: {
      activities: (content, query) => send("POST", "/api/imports/activities", { content, query }),
      list: (query) => send("GET", "/api/imports", { query }),
      progress: () => send("GET", "/api/imports/progress"),
      undo: (id) => send("DELETE", buildApiPath`/api/imports/${id}`),
    },
    alerts: {
      list: (query) => send("GET", "/api/alerts", { query }),
      get: (id) => send("GET", buildApiPath`/api/alerts/${id}`),
      create: (json) => send("POST", "/api/alerts", { json }),
      update: (id, json) => send("PATCH", buildApiPath`/api/alerts/${id}`, { json }),
      delete: (id) => send("DELETE", buildApiPath`/api/alerts/${id}`),
      test: (id) => send("POST", buildApiPath`/api/alerts/${id}/tests`),
    },
    keys: {
      list: (query) => send("GET", "/api/keys", { query }),
      create: (json) => send("POST", "/api/keys", { json }),
      get: (id) => send("GET", buildApiPath`/api/keys/${id}`),
      update: (id, json) => send("PATCH", buildApiPath`/api/keys/${id}`, { json }),
      revoke: (id) => send("DELETE", buildApiPath`/api/keys/${id}`),
      forActivity: (id) => send("POST", buildApiPath`/api/activities/${id}/keys`),
    },
    usage: () => send("GET", "/api/usage"),
    session: () => send("GET", "/api/session"),
    signIn: (json) => send("POST", "/api/session", { json }),
    signOut: () => send("DELETE", "/api/session"),
    getOpenApiDocument: () => send("GET", "/api/openapi.json"),
    createSignInLink: () => send("POST", "/api/sign-in-links"),
    health: () => send("GET", "/api/health"),
    live: (query) => send("GET", "/api/live", { query }),
    stats: (query) => send("GET", "/api/stats", { query }),
    providerStats: (query) => send("GET", "/api/stats/providers", { query }),
    names: () => send("GET", "/api/names"),
    waste: (query) => send("GET", "/api/waste", { query }),
    advice: (query) => send("GET", "/api/advice", { query }),
    metrics: async () => (await sendRequest(connection, "GET", "/metrics")).text(),
    calls: {
      list: (query) => send("GET", "/api/calls", { query }),
      get: (id) => send("GET", buildApiPath`/api/calls/${id}`),
      cancel: (id) => send("DELETE", buildApiPath`/api/live/calls/${id}`),
      exportCsv: (query) => sendRequest(connection, "GET", "/api/calls.csv", { query }),
    },
  };
}
