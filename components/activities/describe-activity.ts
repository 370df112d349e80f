import {
  type Activity,
  type Blocker,
  isTerminalStatus,
  type TreeTotals,
} from "#contract/activities.ts";
import type { Span } from "../charts/timeline.tsx";
import { joinLabels } from "../format/names.ts";
import { formatCount } from "../format/numbers.ts";
import { formatActivityLimitName } from "../live/limit-names.ts";
import { formatKnownCost } from "../waste/waste-metrics.tsx";

export function describeActivityBlocker(blocker: Blocker): string {
  const { used, max } = blocker;
  const usage = max === null ? formatCount(used) : `${formatCount(used)} of ${formatCount(max)}`;
  return `${formatActivityLimitName(blocker)}: ${usage} in use`;
}

type ActivityLabels = Pick<
  Activity,
  "id" | "origin" | "parentId" | "project" | "agentType" | "subject" | "sessionId"
>;

/** A child has its parent's subject and session, so it is named by its agent type. */
export function getActivityName(activity: ActivityLabels): string {
  const { id, origin, parentId, agentType, subject, sessionId } = activity;
  if (parentId !== null) return agentType ?? subject ?? id;
  if (origin === "detected") return joinLabels(agentType ?? "Agent loop", sessionId ?? id);
  return subject ?? agentType ?? id;
}

/** The labels that `getActivityName` omits. */
export function getActivityContext(activity: ActivityLabels): string {
  const { project, subject, agentType, parentId } = activity;
  const name = getActivityName(activity);
  const isNamedByTool = activity.origin === "detected";
  const otherLabels = [subject, !isNamedByTool && agentType].filter((label) => label !== name);
  return joinLabels(project, ...otherLabels, parentId !== null && "child");
}

export function formatTotalCost({ costUsd, unpricedTokens }: TreeTotals): string {
  return formatKnownCost(costUsd, unpricedTokens);
}

/** An imported activity can have a terminal status and no `endedAt`. */
export function getActivitySpans(
  {
    status,
    createdAt,
    startedAt,
    endedAt,
  }: Pick<Activity, "status" | "createdAt" | "startedAt" | "endedAt">,
  now: number,
): Span[] {
  const created = Date.parse(createdAt);
  const unrecordedEnd = isTerminalStatus(status) ? created : Math.max(created, now);
  const ended = endedAt ? Date.parse(endedAt) : unrecordedEnd;
  const started = startedAt ? Date.parse(startedAt) : ended;
  const spans: Span[] = [
    { phase: "waiting", from: created, to: started },
    { phase: "working", from: started, to: ended },
  ];
  return spans.filter((span) => span.to > span.from);
}
