import { LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { describeError } from "../api/client.ts";
import { Button } from "./button.tsx";
import { EmptyState } from "./empty-state.tsx";
import { Notice } from "./notice.tsx";
import { Table, type TableProps } from "./table.tsx";

interface QueryPanelProps<Data> {
  query: {
    data: Data | undefined;
    error: Error | null;
    isPlaceholderData: boolean;
    refetch: () => unknown;
  };
  /** Returns the empty state, or false to render the children. */
  empty?: (data: Data) => ReactNode;
  children: (data: Data) => ReactNode;
}

/**
 * Renders the loading, error and empty states. Data stays visible during a refetch and after a
 * failed one.
 */
export function QueryPanel<Data>({ query, empty, children }: QueryPanelProps<Data>): ReactNode {
  const { data, error } = query;
  const retry = (
    <Button size="small" onClick={() => query.refetch()}>
      Try again
    </Button>
  );
  if (data === undefined && error) {
    return (
      <div role="alert">
        <EmptyState title="This could not be loaded" action={retry}>
          {describeError(error)}
        </EmptyState>
      </div>
    );
  }
  if (data === undefined) {
    return (
      <div role="status" className="flex items-center justify-center gap-2 py-12 text-muted">
        <LoaderCircle className="size-4 motion-safe:animate-spin" />
        Loading
      </div>
    );
  }
  return (
    <div aria-busy={query.isPlaceholderData} className="contents">
      {error && (
        <Notice tone="warn" action={retry}>
          This is out of date. {describeError(error)}
        </Notice>
      )}
      {empty?.(data) || children(data)}
    </div>
  );
}

interface QueryTableProps<Row> extends Omit<TableProps<Row>, "rows"> {
  query: QueryPanelProps<Row[]>["query"];
  emptyTitle: string;
  emptyHint: string;
}

/** A table of the rows that `query` returns. */
export function QueryTable<Row>({
  query,
  emptyTitle,
  emptyHint,
  ...table
}: QueryTableProps<Row>): ReactNode {
  return (
    <QueryPanel
      query={query}
      empty={(rows) => rows.length === 0 && <EmptyState title={emptyTitle}>{emptyHint}</EmptyState>}
    >
      {(rows) => <Table {...table} rows={rows} />}
    </QueryPanel>
  );
}
