"use client";

import { parseAsStringLiteral, useQueryState } from "nuqs";
import type { ReactNode } from "react";
import { activityStatuses, unsuccessfulStatuses } from "#contract/activities.ts";
import {
  FilterBar,
  FilterChip,
  KeyFilter,
  ProviderFilter,
  SelectFilter,
  TextFilter,
  WasteCauseChip,
} from "../filters/filter-controls.tsx";
import { usePagedList } from "../filters/history-queries.ts";
import { FAILED_STATUSES } from "../filters/list-links.ts";
import { RangePicker } from "../filters/range-picker.tsx";
import { RecordList } from "../filters/record-list.tsx";
import { useFilters, useTimeRange } from "../filters/url-state.ts";
import { formatCode } from "../format/names.ts";
import { PageHeader } from "../ui/page-header.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { ActivityTable } from "./activity-table.tsx";
import { BlockedSubjects } from "./blocked-subjects.tsx";

const filterNames = [
  "status",
  "provider",
  "project",
  "key",
  "agentType",
  "subject",
  "model",
  "reason",
  "wasteCause",
  "origin",
  "parentId",
  "session",
] as const;

const statusOptions = [
  ["queued,running", "Queued or running"] as const,
  [FAILED_STATUSES, "Failed in any way"] as const,
  [unsuccessfulStatuses.join(), "Failed or cancelled"] as const,
  ...activityStatuses.map((status) => [status, formatCode(status)] as const),
];

const levelOptions = [
  { value: "top", label: "Top level" },
  { value: "all", label: "With children" },
] as const;
const levelParser = parseAsStringLiteral(["top", "all"]).withOptions({ history: "push" });

export function ActivitiesPage(): ReactNode {
  const [range, setRange] = useTimeRange();
  const filters = useFilters(filterNames);
  const { values } = filters;
  // Charts count an activity at its end time, so a bar's link must filter by end time too.
  const isFilteredByEndTime = values.status !== undefined && !/queued|running/.test(values.status);
  // Any other filter can select children, and a link from a statistic counts them.
  const isNarrowed = filterNames.some((name) => name !== "project" && values[name] !== undefined);
  const [chosenLevel, setLevel] = useQueryState("level", levelParser);
  const level = chosenLevel ?? (isNarrowed ? "all" : "top");
  const list = usePagedList(["activities", values, level], range, (client, page, { from, to }) =>
    client.activities.list({
      ...values,
      ...page,
      topLevel: level === "top",
      totals: true,
      ...(isFilteredByEndTime ? { endedFrom: from, endedTo: to } : { from, to }),
    }),
  );

  return (
    <>
      <PageHeader
        title="Activities"
        description={
          range
            ? `Jobs that ${isFilteredByEndTime ? "ended" : "were created"} in this range.`
            : "Jobs made of many calls, such as a code review."
        }
        actions={<RangePicker hasAllTimeOption range={range} onChange={setRange} />}
      />
      <BlockedSubjects />
      <FilterBar filters={filters}>
        <Segmented label="Level" options={levelOptions} value={level} onChange={setLevel} />
        <SelectFilter filters={filters} name="status" label="Status" options={statusOptions} />
        <ProviderFilter filters={filters} />
        <TextFilter filters={filters} name="project" label="Project" />
        <KeyFilter filters={filters} />
        <TextFilter filters={filters} name="agentType" label="Agent type" />
        <TextFilter filters={filters} name="subject" label="Subject" />
        <FilterChip filters={filters} name="model" label={`Model: ${values.model}`} />
        <FilterChip filters={filters} name="reason" label={`Reason: ${values.reason}`} />
        <FilterChip filters={filters} name="origin" label={`Origin: ${values.origin}`} />
        <WasteCauseChip filters={filters} />
        <FilterChip filters={filters} name="parentId" label={`Children of ${values.parentId}`} />
        <FilterChip filters={filters} name="session" label={`Session: ${values.session}`} />
      </FilterBar>
      <RecordList
        noun="activities"
        list={list}
        isFiltered={filters.isActive || range !== null}
        hint={
          <>
            A coding agent's loops appear here by themselves. For any other job, send the same{" "}
            <code className="whitespace-nowrap">x-headgate-activity</code> header with each call, or
            start it with <code>withActivity</code> to give it a slot.
          </>
        }
      >
        {(activities) => <ActivityTable activities={activities} now={list.dataUpdatedAt} />}
      </RecordList>
    </>
  );
}
