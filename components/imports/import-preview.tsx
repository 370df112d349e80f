import type { ReactNode } from "react";
import type { ImportResult, MatchedRows } from "#contract/imports.ts";
import { joinLabels } from "../format/names.ts";
import { formatCount, formatCountWithNoun } from "../format/numbers.ts";
import { formatDateTime } from "../format/times.ts";
import { Card } from "../ui/card.tsx";
import { Switch } from "../ui/controls.tsx";
import { DescriptionList } from "../ui/description-list.tsx";
import { type Column, NameCell, Table } from "../ui/table.tsx";
import type { FileImport } from "./use-file-import.ts";

type SampleRow = ImportResult["sample"][number];

function formatTokens(count: number | null): string {
  return count === null ? "Unknown" : formatCount(count);
}

function TimeCell({ time }: { time: string }): ReactNode {
  return <div className="min-w-20 whitespace-normal">{formatDateTime(time)}</div>;
}

/** Keeps a readable width on a narrow screen, where the table scrolls. */
function LabelCell({ name, detail }: { name: string | null; detail: string | null }): ReactNode {
  return (
    <div className="min-w-32">
      <NameCell detail={detail && <span className="line-clamp-3">{detail}</span>}>{name}</NameCell>
    </div>
  );
}

const sampleColumns: Column<SampleRow>[] = [
  { header: "Row", cell: (row) => <NameCell detail={row.id}>{row.position}</NameCell> },
  { header: "Started", cell: ({ startedAt }) => <TimeCell time={startedAt} /> },
  { header: "Status", cell: (row) => <LabelCell name={row.status} detail={row.error} /> },
  {
    header: "Project",
    cell: (row) => <LabelCell name={row.project} detail={joinLabels(row.agentType, row.subject)} />,
  },
  { header: "Model", cell: (row) => <LabelCell name={row.model} detail={row.provider} /> },
  { header: "Input", alignRight: true, cell: (row) => formatTokens(row.inputTokens) },
  { header: "Output", alignRight: true, cell: (row) => formatTokens(row.outputTokens) },
];

const matchColumns: Column<MatchedRows["rows"][number]>[] = [
  { header: "Row", cell: ({ position }) => position },
  { header: "Started", cell: ({ startedAt }) => <TimeCell time={startedAt} /> },
  {
    header: "Other activity",
    cell: (row) => (
      <NameCell detail={formatDateTime(row.otherStartedAt)}>{row.activityId}</NameCell>
    ),
  },
];

function MatchTable({ label, count, rows }: MatchedRows & { label: string }): ReactNode {
  if (count === 0) return null;
  return (
    <>
      <Table
        capped
        label={label}
        columns={matchColumns}
        rows={rows}
        rowKey={(row) => row.position}
      />
      {count > rows.length && (
        <p className="border-t px-4 py-2 text-muted">
          And {formatCount(count - rows.length)} more.
        </p>
      )}
    </>
  );
}

export function MatchedColumns({ matched, unused }: ImportResult["columns"]): ReactNode {
  return (
    <Card title="Columns" description="Each field, with the column that it is read from.">
      <DescriptionList
        entries={{
          ...Object.fromEntries(
            matched.map(({ field }) => [
              field,
              joinLabels(...matched.map((other) => (other.field === field ? other.heading : null))),
            ]),
          ),
          "Not used": unused.join(", "),
        }}
      />
    </Card>
  );
}

export function ImportPreview({
  preview,
  options,
  setOptions,
}: FileImport & { preview: ImportResult }): ReactNode {
  const { totals, from, to, likelyDuplicates, clashes } = preview;
  const isProvisional = preview.questions.length + preview.problemCount > 0;
  const importsLikely = options.likelyDuplicates === "import";
  return (
    <>
      <Card
        flush
        title="Preview"
        description={`Nothing is stored yet.${isProvisional ? " These values can change once the file's questions and problems are resolved." : ""}`}
      >
        <div className="flex flex-col gap-3 border-b p-4">
          <DescriptionList
            entries={{
              "To import": formatCountWithNoun(preview.imported, "activity", "activities"),
              "To skip": formatCountWithNoun(preview.skipped, "row"),
              "Exact duplicates": formatCount(preview.duplicates),
              "First start": from && formatDateTime(from),
              "Last end": to && formatDateTime(to),
              Completed: formatCount(totals.completedActivities),
              Failed: formatCount(totals.failedActivities),
              "Failed on a rate limit": formatCount(totals.rateLimitedActivities),
              "Input tokens": formatCount(totals.inputTokens),
              "Output tokens": formatCount(totals.outputTokens),
              "Wasted input tokens": formatCount(totals.wastedInputTokens),
            }}
          />
          {preview.notes.length > 0 && (
            <p className="wrap-anywhere text-muted">{preview.notes.join(" ")}</p>
          )}
        </div>
        <Table
          label="First rows"
          columns={sampleColumns}
          rows={preview.sample}
          rowKey={(row) => row.position}
        />
      </Card>
      {(likelyDuplicates.count > 0 || importsLikely) && (
        <Card
          flush
          title={
            importsLikely
              ? "Likely duplicates"
              : formatCountWithNoun(likelyDuplicates.count, "likely duplicate")
          }
          description={`Rows that match another activity, but with another precision, time zone or value. They are ${importsLikely ? "imported" : "skipped"}.`}
          actions={
            // biome-ignore lint/a11y/noLabelWithoutControl: `Switch` renders an input.
            <label className="flex items-center gap-2">
              <Switch
                checked={importsLikely}
                onChange={({ target }) =>
                  setOptions({ ...options, likelyDuplicates: target.checked ? "import" : "skip" })
                }
              />
              Import them anyway
            </label>
          }
        >
          <MatchTable label="Likely duplicates" {...likelyDuplicates} />
        </Card>
      )}
      {clashes.count > 0 && (
        <Card
          flush
          title={formatCountWithNoun(clashes.count, "clashing id")}
          description="Rows whose id belongs to a different activity. They are imported with a suffix on the id."
        >
          <MatchTable label="Clashing ids" {...clashes} />
        </Card>
      )}
    </>
  );
}
