import type { ReactNode } from "react";
import { formatPeriod, type Period } from "../filters/time-range.ts";
import { Link } from "../ui/link.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { type ChartData, describeValue, getMarkersWithin } from "./series.ts";

interface Row {
  period: Period;
  index: number;
}

/** A chart's values and links as a table, newest period first. */
export function ChartTable({ label, chart }: { label: string; chart: ChartData }): ReactNode {
  const timeColumn: Column<Row> = {
    header: "Time",
    cell: ({ period }) => (
      <>
        {formatPeriod(period)}
        {getMarkersWithin(chart, period).map(({ at, description }) => (
          <p key={at + description} className="whitespace-normal text-muted text-xs">
            {description}
          </p>
        ))}
      </>
    ),
  };
  const seriesColumns = chart.series.map(
    (series): Column<Row> => ({
      header: series.label,
      alignRight: true,
      cell: ({ period, index }) =>
        series.link && series.values[index] ? (
          <Link className="link" href={series.link(period)}>
            {describeValue(chart, series, index)}
          </Link>
        ) : (
          describeValue(chart, series, index)
        ),
    }),
  );
  return (
    <div className="text-xs">
      <Table
        capped
        label={label}
        columns={[timeColumn, ...seriesColumns]}
        rows={chart.periods.map((period, index) => ({ period, index })).reverse()}
        rowKey={({ period }) => period.from}
      />
    </div>
  );
}
