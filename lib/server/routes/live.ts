import type { ConfigurationSource } from "#contract/config-snapshot.ts";
import { createIdParamsSchema } from "#contract/fields.ts";
import { liveQuerySchema, liveSchema } from "#contract/live.ts";
import { providerParamsSchema } from "#contract/providers.ts";
import type { CallControlService } from "#services/call-control/call-control-service.ts";
import { getProvider } from "#services/config/views.ts";
import {
  defineEmptyResponse,
  defineJsonResponse,
  defineRoute,
  noContent,
  type Route,
} from "../http/route.ts";

export function createLiveRoutes(
  callControl: CallControlService,
  configuration: ConfigurationSource,
): Route[] {
  return [
    defineRoute({
      method: "GET",
      path: "/api/live",
      summary: "List running and queued work",
      access: "reader",
      query: liveQuerySchema,
      responses: defineJsonResponse("The counts that are being enforced", liveSchema),
      handle: ({ query }) => ({ json: callControl.getLiveView(query.calls, query.limits) }),
    }),
    defineRoute({
      method: "DELETE",
      path: "/api/live/calls/{id}",
      summary: "Cancel a running or waiting call",
      access: "admin",
      params: createIdParamsSchema("call"),
      responses: defineEmptyResponse("Cancelled"),
      handle({ params }) {
        callControl.cancelCall(params.id);
        return noContent;
      },
    }),
    defineRoute({
      method: "DELETE",
      path: "/api/providers/{id}/pause",
      summary: "End the cooldown that follows a provider's rate-limit error",
      access: "admin",
      params: providerParamsSchema,
      responses: defineEmptyResponse("Queued calls are retried"),
      handle({ params }) {
        callControl.clearCooldown(getProvider(configuration.current, params.id).id);
        return noContent;
      },
    }),
  ];
}
