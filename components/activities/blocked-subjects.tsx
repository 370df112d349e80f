import type { ReactNode } from "react";
import type { Subject } from "#contract/activities.ts";
import { getClient } from "../api/client.ts";
import { usePagedList } from "../filters/history-queries.ts";
import { buildPageLink } from "../filters/list-links.ts";
import { ShowMore } from "../filters/record-list.tsx";
import { joinLabels } from "../format/names.ts";
import { formatCount } from "../format/numbers.ts";
import { formatRecentTime } from "../format/times.ts";
import { Card } from "../ui/card.tsx";
import { ConfirmButton } from "../ui/confirm-button.tsx";
import { Link } from "../ui/link.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";
import { type Column, createActionsColumn, NameCell, Table } from "../ui/table.tsx";

const PAGE_SIZE = 5;

const columns: Column<Subject>[] = [
  {
    header: "Subject",
    cell: ({ project, agentType, subject }) => (
      <NameCell detail={joinLabels(project, agentType)}>
        <Link
          className="link"
          href={buildPageLink("/activities", null, { project, agentType, subject })}
        >
          {subject}
        </Link>
      </NameCell>
    ),
  },
  {
    header: "Blocked until",
    cell: ({ overBudget, blockedUntil }) =>
      blockedUntil && !overBudget ? formatRecentTime(blockedUntil) : "You clear it (over budget)",
  },
  {
    header: "Last error",
    wideOnly: true,
    cell: ({ lastError }) => lastError && <NameCell>{lastError}</NameCell>,
  },
  {
    header: "Failures in a row",
    alignRight: true,
    wideOnly: true,
    cell: (row) => formatCount(row.failures),
  },
  {
    header: "Tokens spent",
    alignRight: true,
    wideOnly: true,
    cell: (row) => formatCount(row.spentTokens),
  },
  createActionsColumn(({ project, agentType, subject }) => (
    <ConfirmButton
      size="small"
      aria-label={`Clear ${subject}`}
      question={`Clear ${subject}?`}
      consequence="It can run again at once, and its counts of failures and tokens start from zero."
      confirmLabel="Clear the block"
      onConfirm={() => getClient().subjects.clear({ project, agentType, subject })}
    >
      Clear
    </ConfirmButton>
  )),
];

/** Renders nothing while no subject is blocked. */
export function BlockedSubjects(): ReactNode {
  const list = usePagedList(["blockedSubjects"], null, (client, { cursor }) =>
    client.subjects.list({ state: "blocked", limit: PAGE_SIZE, cursor }),
  );
  if (!list.data?.length) return null;
  return (
    <Card flush title="Blocked subjects" description="New activities for these are rejected.">
      <QueryPanel query={list}>
        {(subjects) => (
          <Table
            label="Blocked subjects"
            columns={columns}
            rows={subjects}
            rowKey={({ project, agentType, subject }) =>
              JSON.stringify([project, agentType, subject])
            }
          />
        )}
      </QueryPanel>
      <ShowMore list={list} label="Show more subjects" />
    </Card>
  );
}
