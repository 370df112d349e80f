import type { ReactNode } from "react";
import type { QueryValues } from "#client/request.ts";
import type { HistoryFilter, ProviderTotals } from "#contract/stats.ts";
import { useProviderLabels } from "../api/labels.ts";
import { useProviders } from "../api/queries.ts";
import { useRangeQuery } from "../filters/history-queries.ts";
import { buildPageLink } from "../filters/list-links.ts";
import type { TimeRange } from "../filters/time-range.ts";
import { formatCompact, formatCount } from "../format/numbers.ts";
import { formatDuration } from "../format/times.ts";
import { Card } from "../ui/card.tsx";
import { OptionalLink } from "../ui/link.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";
import { type Column, NameCell, Table } from "../ui/table.tsx";
import { buildWasteLinks } from "../waste/waste-links.ts";
import { formatFraction, formatKnownCost, getWastedTokens } from "../waste/waste-metrics.tsx";

const TITLE = "By provider";

interface ProviderTableProps {
  range: TimeRange;
  filters: HistoryFilter;
}

interface ProviderRow extends ProviderTotals {
  label: string;
  /** `undefined` for a provider that is not configured. */
  concurrency: number | null | undefined;
}

function getLimitUse({ meanConcurrency, concurrency }: ProviderRow): number | null {
  return concurrency ? meanConcurrency / concurrency : null;
}

function createColumns({ range, filters }: ProviderTableProps): Column<ProviderRow>[] {
  const getFilters = (row: ProviderRow): QueryValues => ({ ...filters, provider: row.providerId });

  /** `callCount` is the number of calls, or of their attempts, that `filter` selects. */
  function renderCallLink(
    row: ProviderRow,
    text: string,
    callCount: number,
    filter?: QueryValues,
  ): ReactNode {
    const href = buildPageLink("/calls", range, { ...getFilters(row), ...filter });
    return <OptionalLink href={callCount > 0 ? href : null}>{text}</OptionalLink>;
  }

  function createCountColumn(
    header: string,
    field: "calls" | "failedCalls" | "providerRateLimits" | "cancelledWhileQueuedCalls",
    filter?: QueryValues,
  ): Column<ProviderRow> {
    return {
      header,
      getSortValue: (row) => row[field],
      cell: (row) => renderCallLink(row, formatCount(row[field]), row[field], filter),
    };
  }

  /** Imported activities have no calls, so their tokens have a link of their own. */
  function renderWaste(row: ProviderRow): ReactNode {
    const links = buildWasteLinks(row, range, getFilters(row));
    const importedTokens = row.importedWastedTokens;
    return (
      <>
        <OptionalLink href={links.calls}>
          {formatCount(getWastedTokens(row) - importedTokens)}
        </OptionalLink>
        {links.imported && (
          <div className="text-xs">
            <OptionalLink href={links.imported}>
              + {formatCompact(importedTokens)} imported
            </OptionalLink>
          </div>
        )}
      </>
    );
  }

  const figures: Column<ProviderRow>[] = [
    createCountColumn("Calls", "calls"),
    createCountColumn("Rejections", "providerRateLimits", { providerRateLimited: true }),
    createCountColumn("Failed", "failedCalls", { outcome: "failed" }),
    createCountColumn("Gave up", "cancelledWhileQueuedCalls", { cancelledWhileQueued: true }),
    {
      header: "Wait, p95",
      getSortValue: (row) => row.waitP95Ms,
      cell: (row) =>
        renderCallLink(
          row,
          row.waitP95Ms === null ? "–" : formatDuration(row.waitP95Ms),
          row.calls,
        ),
    },
    {
      header: "Limit used",
      getSortValue: getLimitUse,
      cell(row) {
        const { meanConcurrency, concurrency } = row;
        if (!concurrency)
          return <span className="text-muted">{concurrency === null ? "No limit" : "–"}</span>;
        const text = `${formatFraction(meanConcurrency, concurrency)} of ${formatCount(concurrency)}`;
        return renderCallLink(row, text, row.calls);
      },
    },
    { header: "Wasted tokens", getSortValue: getWastedTokens, cell: renderWaste },
    {
      header: "Cost",
      getSortValue: (row) => row.costUsd,
      cell: (row) =>
        renderCallLink(
          row,
          formatKnownCost(row.costUsd, row.unpricedTokens + row.unpricedCalls),
          row.calls,
        ),
    },
  ];
  return [
    {
      header: "Provider",
      getSortValue: (row) => row.label,
      cell: ({ providerId, label, concurrency }) => (
        <div className="min-w-32">
          <NameCell>
            <OptionalLink href={concurrency === undefined ? null : `/providers/${providerId}`}>
              {label}
            </OptionalLink>
          </NameCell>
        </div>
      ),
    },
    ...figures.map((column) => ({ ...column, alignRight: true })),
  ];
}

/** Renders nothing if no provider has anything in the range. */
export function ProviderTable({ range, filters }: ProviderTableProps): ReactNode {
  const query = useRangeQuery(["providerStats", filters], range, (client, period) =>
    client.providerStats({ ...filters, ...period }),
  );
  const getProviderLabel = useProviderLabels();
  const limits = new Map(useProviders().data?.map(({ id, concurrency }) => [id, concurrency]));
  if (query.data?.items.length === 0) return null;
  return (
    <Card
      flush
      title={TITLE}
      description="Rejections are attempts that the provider rate-limited, wherever their calls ended. Limit used is the mean number of running calls, against the current limit."
    >
      <QueryPanel query={query}>
        {({ items }) => (
          <Table
            capped
            stacked
            label={TITLE}
            columns={createColumns({ range, filters })}
            initialOrder={{ header: "Rejections", direction: "descending" }}
            rows={items.map((item) => ({
              ...item,
              label: getProviderLabel(item.providerId),
              concurrency: limits.get(item.providerId),
            }))}
            pagination={{ getSearchText: (row) => row.label }}
            rowKey={(row) => row.providerId}
          />
        )}
      </QueryPanel>
    </Card>
  );
}
