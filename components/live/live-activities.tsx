import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { type Activity, isImplicitOrigin } from "#contract/activities.ts";
import { getActivityContext, getActivityName } from "../activities/describe-activity.ts";
import { getClient } from "../api/client.ts";
import { useProviderLabels } from "../api/labels.ts";
import { buildActivityLink } from "../filters/list-links.ts";
import { formatCompact } from "../format/numbers.ts";
import { Badge } from "../ui/badge.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { Link } from "../ui/link.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";
import { type Column, createActionsColumn, NameCell, Table } from "../ui/table.tsx";
import { CancelActivityButton } from "./cancel-activity-button.tsx";
import { formatActivityLimitName, formatBlocker } from "./limit-names.ts";
import { useRefreshMs } from "./refresh-rate.tsx";
import { WaitState } from "./usage.tsx";
import { MAX_LISTED_ROWS } from "./use-live.ts";

interface LiveActivities {
  /** Running activities, then queued ones, each oldest first. */
  items: Activity[];
  hasMore: boolean;
}

/**
 * Fetches each status separately: lists are newest first, so a long queue would hide every running
 * activity.
 */
export function useLiveActivities(): UseQueryResult<LiveActivities> {
  return useQuery({
    queryKey: ["liveActivities"],
    async queryFn({ signal }) {
      const { activities } = getClient(signal);
      // In this order, an activity that starts between the requests is in both lists, not in
      // neither.
      const queued = await activities.list({ status: "queued", limit: MAX_LISTED_ROWS });
      const running = await activities.list({ status: "running", limit: MAX_LISTED_ROWS });
      const waiting = queued.items.filter(
        ({ id }) => !running.items.some((activity) => activity.id === id),
      );
      return {
        items: [...waiting, ...running.items].reverse(),
        hasMore: queued.nextCursor !== null || running.nextCursor !== null,
      };
    },
    refetchInterval: useRefreshMs(),
  });
}

function createActivityColumns(
  now: number,
  getProviderLabel: (id: string) => string,
): Column<Activity>[] {
  return [
    {
      header: "State",
      cell: ({ status, createdAt, startedAt, blockedBy = [] }) => (
        <WaitState
          queued={status === "queued"}
          durationMs={now - Date.parse(startedAt ?? createdAt)}
          blockers={blockedBy.map((blocker) =>
            formatBlocker(formatActivityLimitName(blocker, getProviderLabel), blocker),
          )}
        />
      ),
    },
    {
      header: "Activity",
      cell: (activity) => (
        <NameCell detail={getActivityContext(activity)}>
          <Link href={buildActivityLink(activity.id)} className="link">
            {getActivityName(activity)}
          </Link>
        </NameCell>
      ),
    },
    {
      header: "Model",
      wideOnly: true,
      cell: ({ providerId, modelName }) => (
        <NameCell detail={providerId && getProviderLabel(providerId)}>{modelName}</NameCell>
      ),
    },
    {
      header: "Notes",
      hideHeader: true,
      wideOnly: true,
      cell: ({ origin }) =>
        isImplicitOrigin(origin) && (
          <Badge>{origin === "observed" ? "Observed" : "Detected"}: takes no slot</Badge>
        ),
    },
    {
      header: "Tokens",
      wideOnly: true,
      alignRight: true,
      cell: ({ spentTokens }) => formatCompact(spentTokens),
    },
    createActionsColumn((activity) => (
      <CancelActivityButton id={activity.id} name={getActivityName(activity)} />
    )),
  ];
}

export function LiveActivitiesCard({ now }: { now: number }): ReactNode {
  const getProviderLabel = useProviderLabels();
  return (
    <QueryPanel
      query={useLiveActivities()}
      empty={({ items, hasMore }) =>
        items.length === 0 &&
        !hasMore && (
          <EmptyState title="No activities right now">
            An activity is a whole job, such as a code review. They are listed here while they run
            or wait.
          </EmptyState>
        )
      }
    >
      {({ items, hasMore }) => (
        <>
          <Table
            label="Activities right now"
            columns={createActivityColumns(now, getProviderLabel)}
            capped
            rows={items}
            rowKey={({ id }) => id}
          />
          {hasMore && (
            <p className="border-t px-4 py-2 text-muted text-xs">
              These are the newest. See all that are{" "}
              <Link href="/activities?status=running" className="link">
                running
              </Link>{" "}
              or{" "}
              <Link href="/activities?status=queued" className="link">
                queued
              </Link>
              .
            </p>
          )}
        </>
      )}
    </QueryPanel>
  );
}
