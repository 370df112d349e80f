"use client";

import { useQuery } from "@tanstack/react-query";
import { useParams } from "next/navigation";
import type { ReactNode } from "react";
import { type Activity, isTerminalStatus, isUnsuccessfulStatus } from "#contract/activities.ts";
import type { ActivityTree } from "#contract/activity-tree.ts";
import { getClient } from "../api/client.ts";
import { CallDialog } from "../calls/call-dialog.tsx";
import { formatCode, joinLabels } from "../format/names.ts";
import { formatCount } from "../format/numbers.ts";
import { CancelActivityButton } from "../live/cancel-activity-button.tsx";
import { ButtonLink } from "../ui/button.tsx";
import { Card } from "../ui/card.tsx";
import { Notice } from "../ui/notice.tsx";
import { PageHeader } from "../ui/page-header.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";
import { ActivityDetails } from "./activity-details.tsx";
import {
  describeActivityBlocker,
  getActivityContext,
  getActivityName,
} from "./describe-activity.ts";
import { StatusBadge } from "./status-badge.tsx";
import { TraceCard } from "./trace-card.tsx";
import { TreeMetrics } from "./tree-metrics.tsx";

/** Shows the limits that block a queued activity, or the reason for an unsuccessful status. */
function ActivityNotice({ activity }: { activity: Activity }): ReactNode {
  const { status, position, blockedBy = [], reason, error } = activity;
  if (position !== undefined) {
    return (
      <Notice
        tone="warn"
        action={
          <ButtonLink size="small" href="/limits">
            Change limits
          </ButtonLink>
        }
      >
        <p className="font-semibold">Position {formatCount(position)} in the queue</p>
        {blockedBy.map(describeActivityBlocker).map((text) => (
          <p key={text}>{text}</p>
        ))}
      </Notice>
    );
  }
  if (!isUnsuccessfulStatus(status)) return null;
  return (
    <Notice tone={status === "cancelled" ? "neutral" : "bad"}>
      <p className="font-semibold">
        {formatCode(status)}
        {reason && reason !== status && `: ${formatCode(reason)}`}
      </p>
      {error && <p className="mt-1 whitespace-pre-wrap font-mono text-xs">{error}</p>}
    </Notice>
  );
}

const REFRESH_MS = 2000;
/** A large tree is refreshed less often. */
const REFRESH_MS_PER_ITEM = 0.5;

interface ActivityData {
  activity: Activity;
  tree: ActivityTree;
}

function getRefreshMs(data: ActivityData | undefined): number {
  const items = data?.tree.items ?? [];
  const { calls = 0, activities = 0 } = items[0]?.total ?? {};
  const hasEnded = items.length > 0 && items.every(({ status }) => isTerminalStatus(status));
  return Math.max(REFRESH_MS, REFRESH_MS_PER_ITEM * (calls + activities)) * (hasEnded ? 3 : 1);
}

export function ActivityPage(): ReactNode {
  const id = decodeURIComponent(useParams<{ id: string }>().id);
  const query = useQuery({
    queryKey: ["activity", id],
    async queryFn({ signal }): Promise<ActivityData> {
      const { activities } = getClient(signal);
      const [activity, tree] = await Promise.all([
        activities.get(id, { peek: true }),
        activities.tree(id, { calls: true }),
      ]);
      return { activity, tree };
    },
    refetchInterval: ({ state }) => getRefreshMs(state.data),
    structuralSharing: false,
  });
  const data = query.data?.activity;

  return (
    <>
      <PageHeader
        title={data ? getActivityName(data) : "Activity"}
        description={data && joinLabels("Activity", getActivityContext(data))}
        actions={
          data && (
            <>
              <StatusBadge status={data.status} />
              {!isTerminalStatus(data.status) && <CancelActivityButton id={id} />}
            </>
          )
        }
      />
      <QueryPanel query={query}>
        {({ activity, tree }) => (
          <>
            <ActivityNotice activity={activity} />
            {tree.items[0] && <TreeMetrics node={tree.items[0]} />}
            <Card>
              <ActivityDetails activity={activity} models={tree.items[0]?.total.models ?? []} />
            </Card>
            <TraceCard key={id} tree={tree} />
          </>
        )}
      </QueryPanel>
      <CallDialog />
    </>
  );
}
