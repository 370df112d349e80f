import { pino } from "pino";
import { onTestFinished } from "vitest";
import { liveActivitiesSchema } from "#contract/activities.ts";
import { validateInput } from "#contract/validate.ts";
import { createActivityRoutes } from "#server/routes/activities.ts";
import { createActivityService } from "#services/activities/activity-service.ts";
import { type ConfigurationFields, TestConfiguration } from "./configuration.ts";
import { type CallFields, createHistoryFixture } from "./history.ts";

export const owner = { role: "client", keyId: "owner" } as const;
export const otherClient = { role: "client", keyId: "other-client" } as const;
export const operator = { role: "admin", keyId: "admin" } as const;

/** Timings under which nothing ends unless a test ends it. */
export const noTimeoutSettings = { pollIntervalMs: 2 ** 31 - 1 };

/** Activities on a real database and history service. Requests pass through the routes and their schemas. */
export async function createActivityFixture(fields: ConfigurationFields = {}, file?: string) {
  const history = createHistoryFixture(fields, file);
  const { storage, writeQueue, client, clock, waitUntilIdle } = history;
  let configuration: TestConfiguration;
  let settings = fields;
  const revokedKeyIds = new Set<string>();
  const createService = (options = {}) => {
    configuration = new TestConfiguration(settings);
    return createActivityService({
      storage,
      writeQueue,
      configuration,
      clock,
      log: pino({ level: "silent" }),
      getKeyPolicy: () => null,
      isKeyActive: (keyId) => !revokedKeyIds.has(keyId),
      ...options,
    });
  };
  let activities = await createService();
  onTestFinished(() => activities.close());

  async function sendRequest(method: string, path: string, request: Record<string, unknown>) {
    const routes = createActivityRoutes(activities);
    const route = routes.find((route) => route.method === method && route.path === path);
    const { status = 200, json } = await route.handle({
      principal: request.principal ?? owner,
      signal: request.signal ?? new AbortController().signal,
      params: { id: request.id },
      query: route.query && validateInput(route.query, request.query ?? {}),
      body: route.body && validateInput(route.body, request.body),
    });
    return route.responses[status].schema.parse(json);
  }

  /** Begins a call, as the gateway does. */
  async function join(id: string, labels = {}, principal = owner) {
    const stopReasons = [];
    const call = {
      stop: (reason) => stopReasons.push(reason),
      getRateLimitingProvider: () => null,
    };
    const noLabels = { project: null, agentType: null, subject: null };
    const link = await activities.tracker.join(id, { ...noLabels, ...labels }, principal, call);
    const { project, agentType, subject } = link;
    const end = async (outcome: CallFields = {}) => {
      const record = history.record({ activityId: id, project, agentType, subject, ...outcome });
      link.leave(record);
      await history.write([record]);
    };
    return { link, stopReasons, end };
  }

  const get = (id: string, request = {}) =>
    sendRequest("GET", "/api/activities/{id}", { id, ...request });

  return {
    history,
    client,
    waitUntilIdle,
    clock,
    sendRequest,
    get,
    join,
    revokedKeyIds,
    get activities() {
      return activities;
    },
    start: (id: string, body = {}, principal = owner) =>
      sendRequest("POST", "/api/activities", { body: { id, ...body }, principal }),
    finish: (id: string, status = "completed", body = {}, principal = owner) =>
      sendRequest("POST", "/api/activities/{id}/finish", {
        id,
        body: { status, ...body },
        principal,
      }),
    heartbeat: (id: string, principal = owner) =>
      sendRequest("POST", "/api/activities/{id}/heartbeat", { id, principal }),
    list: (query = {}) => sendRequest("GET", "/api/activities", { query }),
    listSubjects: async (query = {}) =>
      (await sendRequest("GET", "/api/subjects", { query })).items,
    /** Uses `peek`, so that no queued activity is kept alive. */
    getStatuses: (...ids: string[]) =>
      Promise.all(
        ids.map(
          async (id) => (await get(id, { principal: operator, query: { peek: "true" } })).status,
        ),
      ),
    /** A whole call: 100 input and 10 output tokens by default. */
    async call(id: string, outcome: CallFields = {}, labels = {}) {
      const { link, end } = await join(id, labels);
      const rejection = link.getRejectionError();
      await end(rejection ? { outcome: "refused", inputTokens: 0, outputTokens: 0 } : outcome);
      if (rejection) throw rejection;
    },
    getLiveView: () => liveActivitiesSchema.parse(activities.getLiveView()),
    async getTotals() {
      return (await history.stats()).totals;
    },
    async getWasteBy(by: string) {
      const { items } = await history.waste({ by });
      return Object.fromEntries(items.map((item) => [item.name, item.wastedInputTokens]));
    },
    configure(next: ConfigurationFields) {
      settings = next;
      configuration.set(next);
    },
    async restart(downtimeMs = 0, options = {}) {
      activities.close();
      await writeQueue.flush();
      clock.advance(downtimeMs);
      activities = await createService(options);
    },
  };
}
