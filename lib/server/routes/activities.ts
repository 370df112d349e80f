import {
  activityDetailSchema,
  activityPageSchema,
  activityQuerySchema,
  activitySchema,
  finishActivitySchema,
  startActivitySchema,
  subjectNameSchema,
  subjectPageSchema,
  subjectQuerySchema,
  subjectSchema,
  waitQuerySchema,
  watchQuerySchema,
} from "#contract/activities.ts";
import { createIdParamsSchema } from "#contract/fields.ts";
import type { ActivityApi } from "#services/activities/activity-service.ts";
import type { LeaseEvent } from "#services/activities/leases.ts";
import type { HistoryReports } from "#services/history/history-reports.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";

const params = createIdParamsSchema("activity");

/** `x-accel-buffering` turns off nginx's response buffering. */
const EVENT_STREAM_HEADERS = { "content-type": "text/event-stream", "x-accel-buffering": "no" };

async function* formatEvents(events: AsyncIterable<LeaseEvent>): AsyncGenerator<string> {
  for await (const event of events) {
    yield event ? `data: ${JSON.stringify(event)}\n\n` : ": keep-alive\n\n";
  }
}

export function createActivityRoutes(activities: ActivityApi, reports: HistoryReports): Route[] {
  return [
    defineRoute({
      method: "POST",
      path: "/api/activities",
      summary: "Start an activity, or queue it for a slot",
      access: "client",
      body: startActivitySchema,
      responses: {
        200: { description: "An activity with this id exists already", schema: activitySchema },
        201: { description: "The activity is running", schema: activitySchema },
        202: { description: "It is queued, or ended while queued", schema: activitySchema },
      },
      async handle(request) {
        const { view, isNew } = await activities.startActivity(request.body, request);
        const status = view.startedAt === null ? 202 : 201;
        return { status: isNew ? status : 200, json: view };
      },
    }),
    defineRoute({
      method: "GET",
      path: "/api/activities",
      summary: "List activities",
      access: "reader",
      query: activityQuerySchema,
      responses: defineJsonResponse("Activities, newest first", activityPageSchema),
      async handle({ query }) {
        const { items, nextCursor } = await activities.listActivities(query);
        return {
          json: { items: query.totals ? await reports.addTreeTotals(items) : items, nextCursor },
        };
      },
    }),
    defineRoute({
      method: "GET",
      path: "/api/activities/{id}",
      summary: "Read an activity, or wait for it to change",
      access: "any",
      params,
      query: watchQuerySchema,
      responses: defineJsonResponse("The activity and its children", activityDetailSchema),
      handle: async (request) => ({
        json: await activities.watchActivity(request.params.id, request.query, request),
      }),
    }),
    defineRoute({
      method: "GET",
      path: "/api/activities/{id}/lease",
      summary: "Keep an activity alive, and receive each change of its status",
      access: "client",
      params,
      responses: {
        200: {
          description:
            "Events whose data is the activity. The stream ends with the activity. If the client closes it first, the activity is lost after 10 s without a new lease, a heartbeat or a call",
          contentType: "text/event-stream",
        },
      },
      async handle(request) {
        const { params, principal, incoming } = request;
        // A HEAD request takes no lease, since closing it would make the activity `lost`.
        if (incoming.method === "HEAD") {
          await activities.getOwner(params.id, principal);
          return { headers: EVENT_STREAM_HEADERS };
        }
        const events = await activities.openLease(params.id, request);
        return { headers: EVENT_STREAM_HEADERS, content: formatEvents(events) };
      },
    }),
    defineRoute({
      method: "POST",
      path: "/api/activities/{id}/heartbeat",
      summary: "Send a heartbeat, and optionally wait for the activity to end",
      access: "client",
      params,
      query: waitQuerySchema,
      responses: defineJsonResponse("The activity has not ended", activitySchema),
      handle: async (request) => ({
        json: await activities.recordHeartbeat(request.params.id, request.query.waitMs, request),
      }),
    }),
    defineRoute({
      method: "POST",
      path: "/api/activities/{id}/finish",
      summary: "End an activity and free its slots",
      access: "client",
      params,
      body: finishActivitySchema,
      responses: defineJsonResponse("The activity, with its first terminal status", activitySchema),
      async handle({ params, body, principal, attempt }) {
        attempt?.allowRetry({});
        return { json: await activities.finishActivity(params.id, body, principal) };
      },
    }),
    defineRoute({
      method: "GET",
      path: "/api/subjects",
      summary: "List the subjects that are failing, blocked or over their token budget",
      access: "reader",
      query: subjectQuerySchema,
      responses: defineJsonResponse("Subjects, by descending failure count", subjectPageSchema),
      handle: async ({ query }) => ({ json: await activities.listSubjects(query) }),
    }),
    defineRoute({
      method: "POST",
      path: "/api/subjects/clear",
      summary: "Unblock a subject, and reset its failures and its token budget",
      access: "admin",
      body: subjectNameSchema,
      responses: defineJsonResponse("The subject", subjectSchema),
      handle: async ({ body }) => ({ json: await activities.clearSubject(body) }),
    }),
  ];
}
