import type { ReactNode } from "react";
import type { LiveLimit } from "#contract/activities.ts";
import { useProviderLabels } from "../api/labels.ts";
import { formatCount } from "../format/numbers.ts";
import { LimitEditor } from "../limits/limit-editor.tsx";
import type { LimitTarget } from "../limits/limit-target.ts";
import { type Column, Table } from "../ui/table.tsx";
import { formatActivityLimitName } from "./limit-names.ts";
import { ConcurrencyUsage, Queue } from "./usage.tsx";

function getLimitTarget({ limit, project, agentType, model }: LiveLimit): LimitTarget | null {
  const [providerId = "", ...modelName] = model?.split("/") ?? [];
  switch (limit) {
    case "global":
      return { kind: "setting", field: "activityConcurrency" };
    case "default":
      return { kind: "setting", field: "defaultActivityConcurrency" };
    case "project":
    case "agent_type":
      return project === null
        ? null
        : { kind: "project", project, agentType: limit === "project" ? null : agentType };
    case "provider":
      return { kind: "activities", providerId };
    case "model":
      return { kind: "activities", providerId, model: modelName.join("/") };
    case "subject":
      return null;
  }
}

type Row = LiveLimit & { label: string };

function renderEditor(row: Row): ReactNode {
  const target = getLimitTarget(row);
  if (!target) return null;
  const value = row.max ?? (target.kind === "activities" ? "unlimited" : null);
  return <LimitEditor label={`Limit: ${row.label}`} target={target} value={value} />;
}

function renderUsage({ used, max }: Row): ReactNode {
  return <ConcurrencyUsage running={used} limit={max} />;
}

const columns: Column<Row>[] = [
  {
    header: "Applies to",
    cell: (row) => (
      <>
        <p className="wrap-anywhere whitespace-normal">{row.label}</p>
        <div className="flex flex-wrap gap-x-3 md:hidden">
          {renderUsage(row)}
          {row.queued > 0 && <span className="text-warn">{formatCount(row.queued)} queued</span>}
        </div>
      </>
    ),
  },
  { header: "Running", wideOnly: true, cell: renderUsage },
  {
    header: "Queued",
    wideOnly: true,
    cell: ({ queued, oldestWaitMs }) => <Queue queued={queued} oldestWaitMs={oldestWaitMs} />,
  },
  { header: "Limit", cell: renderEditor },
];

export function ActivityLimits({ limits }: { limits: LiveLimit[] }): ReactNode {
  const getProviderLabel = useProviderLabels();
  return (
    <Table
      label="Activity limits"
      columns={columns}
      rows={limits.map((limit) => ({
        ...limit,
        label: formatActivityLimitName(limit, getProviderLabel),
      }))}
      pagination={{ getSearchText: (row) => row.label, isBusy: (row) => row.used + row.queued > 0 }}
      rowKey={({ limit, name, project, agentType, model }) =>
        JSON.stringify([limit, name, project, agentType, model])
      }
    />
  );
}
