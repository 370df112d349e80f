import type { ReactNode } from "react";
import type { Live, LiveCall } from "#contract/live.ts";
import { getActivityName } from "../activities/describe-activity.ts";
import { getClient } from "../api/client.ts";
import { useKeyNames, useProviderLabels } from "../api/labels.ts";
import { buildActivityLink } from "../filters/list-links.ts";
import { joinLabels } from "../format/names.ts";
import { formatCount } from "../format/numbers.ts";
import { formatRecentTime } from "../format/times.ts";
import { Badge } from "../ui/badge.tsx";
import { ConfirmButton } from "../ui/confirm-button.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { Link } from "../ui/link.tsx";
import { type Column, createActionsColumn, NameCell, Table } from "../ui/table.tsx";
import { formatCallBlocker } from "./limit-names.ts";
import { useLiveActivities } from "./live-activities.tsx";
import { WaitState } from "./usage.tsx";

interface Labels {
  getProviderLabel: (id: string) => string;
  getKeyName: (id: string) => string;
  getActivityLabel: (call: LiveCall) => string;
}

function CancelCallButton({ call, labels }: { call: LiveCall; labels: Labels }): ReactNode {
  const { id, model, providerId, keyId, activityId, state, startedAt } = call;
  const target = `${model ? `${model} at ` : ""}${labels.getProviderLabel(providerId)}`;
  const purpose = activityId ? ` for ${labels.getActivityLabel(call)}` : "";
  return (
    <ConfirmButton
      size="small"
      question={`Cancel the ${state} call to ${target}?`}
      consequence={`Call ${id} arrived at ${formatRecentTime(startedAt)} from ${labels.getKeyName(keyId)}${purpose}. Its caller gets an error, and any tokens it has spent count as waste.`}
      confirmLabel="Cancel call"
      onConfirm={() => getClient().calls.cancel(id)}
    >
      Cancel
    </ConfirmButton>
  );
}

function createCallColumns(now: number, labels: Labels): Column<LiveCall>[] {
  return [
    {
      header: "State",
      cell: ({ state, startedAt, waitedMs, blockedBy }) => (
        <WaitState
          queued={state === "queued"}
          durationMs={state === "queued" ? waitedMs : now - Date.parse(startedAt) - waitedMs}
          blockers={blockedBy.map(formatCallBlocker)}
        />
      ),
    },
    {
      header: "Model",
      cell: ({ model, providerId }) => (
        <NameCell detail={labels.getProviderLabel(providerId)}>{model ?? "Not named"}</NameCell>
      ),
    },
    {
      header: "Key",
      wideOnly: true,
      cell: ({ keyId }) => <NameCell>{labels.getKeyName(keyId)}</NameCell>,
    },
    {
      header: "Activity",
      wideOnly: true,
      cell: (call) =>
        call.activityId && (
          <NameCell detail={call.project}>
            <Link href={buildActivityLink(call.activityId)} className="link">
              {labels.getActivityLabel(call)}
            </Link>
          </NameCell>
        ),
    },
    {
      header: "Notes",
      hideHeader: true,
      wideOnly: true,
      cell: ({ priority, attempts }) => (
        <span className="flex gap-1">
          {priority !== "normal" && <Badge>{priority} priority</Badge>}
          {attempts > 1 && <Badge>{attempts} attempts</Badge>}
        </span>
      ),
    },
    createActionsColumn((call) => <CancelCallButton call={call} labels={labels} />),
  ];
}

export function LiveCallsCard({ live }: { live: Live }): ReactNode {
  const activities = useLiveActivities().data?.items;
  const labels: Labels = {
    getProviderLabel: useProviderLabels(),
    getKeyName: useKeyNames(),
    getActivityLabel({ activityId, agentType, subject }) {
      const activity = activities?.find(({ id }) => id === activityId);
      if (!activity) return subject ?? joinLabels(agentType, activityId);
      // The sub-agents of different sessions share their agent type.
      return joinLabels(getActivityName(activity), activity.parentId && activity.sessionId);
    },
  };
  const queuedFirst = live.calls.toSorted((a, b) => a.state.localeCompare(b.state));
  const unlistedCount = live.global.running + live.global.queued - live.calls.length;
  if (live.calls.length === 0) {
    return (
      <EmptyState title="No calls right now">
        They are listed here while they run or wait.
      </EmptyState>
    );
  }
  return (
    <>
      <Table
        label="Calls right now"
        columns={createCallColumns(Date.parse(live.now), labels)}
        capped
        rows={queuedFirst}
        rowKey={(call) => call.id}
      />
      {unlistedCount > 0 && (
        <p className="border-t px-4 py-2 text-muted text-xs">
          These are the oldest. {formatCount(unlistedCount)} more are not listed.
        </p>
      )}
    </>
  );
}
