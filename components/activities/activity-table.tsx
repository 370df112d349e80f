import type { ReactNode } from "react";
import type { Activity } from "#contract/activities.ts";
import { getPhaseDurationMs, type Phase } from "../charts/timeline.tsx";
import { buildActivityLink } from "../filters/list-links.ts";
import { formatCode, joinLabels } from "../format/names.ts";
import { formatCount, formatCountWithNoun } from "../format/numbers.ts";
import { formatDuration, formatRecentTime } from "../format/times.ts";
import { Link } from "../ui/link.tsx";
import { type Column, NameCell, Table } from "../ui/table.tsx";
import {
  formatTotalCost,
  getActivityContext,
  getActivityName,
  getActivitySpans,
} from "./describe-activity.ts";
import { StatusBadge } from "./status-badge.tsx";

function getStatusDetail({ position, error, reason }: Activity): string | undefined {
  if (position !== undefined) return `Position ${formatCount(position)}`;
  return error ?? (reason === null ? undefined : formatCode(reason));
}

function describeDescendants({ total }: Activity): string | false {
  const count = (total?.activities ?? 1) - 1;
  return count > 0 && formatCountWithNoun(count, "descendant");
}

/** An imported activity's tokens can be unknown. */
function formatTotalTokens({ inputTokens, outputTokens, total }: Activity): string {
  const isUnknown = !total || (inputTokens === null && outputTokens === null);
  return isUnknown ? "Unknown" : formatCount(total.inputTokens + total.outputTokens);
}

const leadingColumns: Column<Activity>[] = [
  {
    header: "Activity",
    cell: (activity) => (
      <NameCell detail={joinLabels(getActivityContext(activity), describeDescendants(activity))}>
        <Link className="link" href={buildActivityLink(activity.id)}>
          {getActivityName(activity)}
        </Link>
      </NameCell>
    ),
  },
  {
    header: "Status",
    cell: (activity) => (
      <NameCell detail={<span className="line-clamp-2 max-w-56">{getStatusDetail(activity)}</span>}>
        <StatusBadge status={activity.status} />
      </NameCell>
    ),
  },
  { header: "Created", wideOnly: true, cell: (activity) => formatRecentTime(activity.createdAt) },
];

interface ActivityTableProps {
  activities: readonly Activity[];
  now: number;
}

export function ActivityTable({ activities, now }: ActivityTableProps): ReactNode {
  function createPhaseCell(phase: Phase): Column<Activity>["cell"] {
    return (activity) => {
      const ms = getPhaseDurationMs(phase, getActivitySpans(activity, now));
      return ms > 0 ? formatDuration(ms) : "–";
    };
  }

  const metricColumns: Column<Activity>[] = [
    { header: "Queued", cell: createPhaseCell("waiting") },
    { header: "Ran", cell: createPhaseCell("working") },
    { header: "Calls", cell: ({ total }) => formatCount(total?.calls ?? 0) },
    { header: "Tokens", cell: formatTotalTokens },
    { header: "Cost", cell: ({ total }) => total && formatTotalCost(total) },
    {
      header: "Wasted",
      cell: ({ total }) => (total?.wastedTokens ? formatCount(total.wastedTokens) : "–"),
    },
  ];
  return (
    <Table
      label="Activities"
      columns={[
        ...leadingColumns,
        ...metricColumns.map((column) => ({ ...column, alignRight: true, wideOnly: true })),
      ]}
      rows={activities}
      rowKey={(activity) => activity.id}
    />
  );
}
