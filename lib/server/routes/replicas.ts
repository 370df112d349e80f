import { createPageSchema, pageQuerySchema } from "#contract/fields.ts";
import { type Replica, replicaSchema } from "#contract/replicas.ts";
import { defineJsonResponse, defineRoute, type Route } from "../http/route.ts";

function getCursor({ startedAt, id }: Replica): string {
  return `${startedAt}_${id}`;
}

export function createReplicaRoute(listReplicas: () => Replica[]): Route {
  return defineRoute({
    method: "GET",
    path: "/api/replicas",
    summary: "List the replicas, with their roles and calls",
    access: "reader",
    query: pageQuerySchema,
    responses: defineJsonResponse("Replicas, newest first", createPageSchema(replicaSchema)),
    handle({ query: { limit, cursor } }) {
      const replicas = listReplicas()
        .filter((replica) => !cursor || getCursor(replica) < cursor)
        .sort((a, b) => (getCursor(a) < getCursor(b) ? 1 : -1));
      const lastItem = replicas.length > limit ? replicas[limit - 1] : undefined;
      const nextCursor = lastItem ? getCursor(lastItem) : null;
      return { json: { items: replicas.slice(0, limit), nextCursor } };
    },
  });
}
