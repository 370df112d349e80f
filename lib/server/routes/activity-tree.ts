import { activityTreeSchema, treeQuerySchema } from "#contract/activity-tree.ts";
import { createIdParamsSchema } from "#contract/fields.ts";
import type { ActivityService } from "#services/activities/activity-service.ts";
import type { CallControlService } from "#services/call-control/call-control-service.ts";
import type { HistoryReports } from "#services/history/history-reports.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";

export function createActivityTreeRoute(
  activities: ActivityService,
  callControl: CallControlService,
  reports: HistoryReports,
): Route {
  return defineRoute({
    method: "GET",
    path: "/api/activities/{id}/tree",
    summary: "Read an activity and every descendant, with their calls, tokens, cost and waste",
    access: "any",
    params: createIdParamsSchema("activity"),
    query: treeQuerySchema,
    responses: defineJsonResponse("The tree", activityTreeSchema),
    async handle({ params: { id }, query, principal }) {
      if (principal.role === "client") await activities.getOwner(id, principal);
      // Read before the stored calls, so that a call that ends in between is not missed.
      const liveCalls = query.calls ? callControl.listSubtreeCalls(id) : null;
      return {
        headers: { "content-type": "application/json" },
        content: await reports.getActivityTreeJson(id, liveCalls),
      };
    },
  });
}
