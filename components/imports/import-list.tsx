import { addDays, startOfDay } from "date-fns";
import type { ReactNode } from "react";
import type { HistoryImport } from "#contract/imports.ts";
import { getClient } from "../api/client.ts";
import { useApiList } from "../api/queries.ts";
import { buildPageLink } from "../filters/list-links.ts";
import { formatPeriod } from "../filters/time-range.ts";
import { formatCount, formatCountWithNoun } from "../format/numbers.ts";
import { formatRecentTime } from "../format/times.ts";
import { Card } from "../ui/card.tsx";
import { ConfirmButton } from "../ui/confirm-button.tsx";
import { Link } from "../ui/link.tsx";
import { QueryTable } from "../ui/query-panel.tsx";
import { type Column, createActionsColumn, NameCell } from "../ui/table.tsx";

const REFRESH_MS = 5000;

function getImportName({ name }: HistoryImport): string {
  return name ?? "Unnamed file";
}

function WasteLink({ from, to }: HistoryImport): ReactNode {
  if (from === null || to === null) return <span className="text-muted">Nothing new</span>;
  const days = {
    from: startOfDay(from).toISOString(),
    to: addDays(startOfDay(to), 1).toISOString(),
  };
  return (
    <Link href={buildPageLink("/waste", days)} className="whitespace-normal text-accent underline">
      {formatPeriod(days)}
    </Link>
  );
}

const columns: Column<HistoryImport>[] = [
  { header: "File", cell: (item) => <NameCell>{getImportName(item)}</NameCell> },
  { header: "When", wideOnly: true, cell: ({ createdAt }) => formatRecentTime(createdAt) },
  { header: "See its waste", cell: (item) => <WasteLink {...item} /> },
  {
    header: "Imported",
    alignRight: true,
    wideOnly: true,
    cell: ({ imported }) => formatCount(imported),
  },
  {
    header: "Skipped",
    alignRight: true,
    wideOnly: true,
    cell: ({ skipped }) => formatCount(skipped),
  },
  createActionsColumn((item) => (
    <ConfirmButton
      size="small"
      aria-label={`Undo ${getImportName(item)}`}
      question={`Undo ${getImportName(item)}?`}
      consequence={`This takes ${formatCountWithNoun(item.imported, "activity", "activities")} out of every list and figure, except any that another import also contains. You can import the file again.`}
      confirmLabel="Undo import"
      onConfirm={() => getClient().imports.undo(item.id)}
    >
      Undo
    </ConfirmButton>
  )),
];

export function ImportList(): ReactNode {
  const imports = useApiList(["imports"], (client, page) => client.imports.list(page), REFRESH_MS);
  return (
    <Card title="Imports" flush>
      <QueryTable
        query={imports}
        label="Imports"
        columns={columns}
        rowKey={({ id }) => id}
        emptyTitle="Nothing imported"
        emptyHint="Each file that you import is listed here, and can be undone."
      />
    </Card>
  );
}
