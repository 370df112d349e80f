import { clsx } from "clsx";
import { ArrowDown, ArrowUp } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Paginated, type Pagination } from "./paginated.tsx";
import { ScrollRegion } from "./scroll-region.tsx";

export interface Column<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  /** For numbers and buttons. */
  alignRight?: boolean;
  /** The header is visible only to screen readers. */
  hideHeader?: boolean;
  /** Hidden on narrow screens. */
  wideOnly?: boolean;
  /** Makes the column sortable. A row whose value is `null` comes last in either direction. */
  getSortValue?: (row: Row) => string | number | null;
}

/** The last column, which holds each row's buttons. */
export function createActionsColumn<Row>(cell: Column<Row>["cell"]): Column<Row> {
  return { header: "Actions", hideHeader: true, alignRight: true, cell };
}

interface SortOrder {
  header: string;
  direction: "ascending" | "descending";
}

function sortRows<Row>(
  rows: readonly Row[],
  columns: readonly Column<Row>[],
  order: SortOrder | undefined,
): readonly Row[] {
  const getValue = columns.find(({ header }) => header === order?.header)?.getSortValue;
  if (!getValue) return rows;
  const sign = order?.direction === "ascending" ? 1 : -1;
  return rows.toSorted((first, second) => {
    const [a, b] = [getValue(first), getValue(second)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (typeof a === "number" ? a - Number(b) : a.localeCompare(String(b)));
  });
}

export interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  rowKey: (row: Row) => string;
  /** Limits the height and scrolls, so that a changing row count causes little layout shift. */
  capped?: boolean;
  /** On a narrow screen, each row becomes a grid of labelled cells instead of scrolling sideways. */
  stacked?: boolean;
  initialOrder?: SortOrder;
  /** For a list that can be long. The rows are sorted before they are split into pages. */
  pagination?: Pagination<Row>;
}

const stackedClasses = {
  headerRow:
    "flex-wrap gap-x-3 gap-y-2 max-lg:flex max-lg:px-4 max-lg:py-2 max-lg:before:content-['Sort_by:']",
  row: "grid-cols-3 gap-2 max-lg:grid max-lg:px-4 max-lg:py-3 sm:grid-cols-4",
  cell: "before:block before:text-muted before:text-xs first:col-span-full max-lg:not-first:before:content-[attr(data-label)]",
};

export function Table<Row>({
  label,
  columns,
  rows,
  rowKey,
  capped,
  stacked,
  initialOrder,
  pagination,
}: TableProps<Row>): ReactNode {
  const [order, setOrder] = useState(initialOrder);
  const lastNarrowColumn = columns.findLast((column) => !column.wideOnly);
  const getCellClass = (column: Column<Row>): string =>
    clsx(
      "whitespace-nowrap px-1.5 py-2 first:pl-4 last:pr-4 sm:px-3",
      column.alignRight ? "text-right" : "text-left",
      column.wideOnly && "max-md:hidden",
      column === lastNarrowColumn && "max-md:pr-4",
      stacked && "max-lg:whitespace-normal max-lg:p-0! max-lg:text-left",
    );

  /** The first click puts the largest number, or the first name, at the top. */
  function renderHeader({ header, hideHeader, alignRight, getSortValue }: Column<Row>): ReactNode {
    if (!getSortValue) return <span className={clsx(hideHeader && "sr-only")}>{header}</span>;
    const isActive = order?.header === header;
    const isNextDescending = isActive ? order.direction === "ascending" : alignRight;
    const Arrow = isNextDescending ? ArrowUp : ArrowDown;
    return (
      <button
        type="button"
        className="inline-flex items-center gap-1 rounded-xs hover:underline"
        onClick={() =>
          setOrder({ header, direction: isNextDescending ? "descending" : "ascending" })
        }
      >
        {header}
        {isActive && <Arrow className="size-3" />}
      </button>
    );
  }

  const renderRows = (visibleRows: readonly Row[]): ReactNode => (
    <ScrollRegion label={label} className={clsx("rounded-b-lg", capped && "max-h-[30rem]")}>
      <table className={clsx("w-full", stacked && "max-lg:block max-lg:*:block")}>
        <thead className="text-muted text-xs">
          <tr className={clsx(stacked && stackedClasses.headerRow)}>
            {columns.map((column) => (
              <th
                key={column.header}
                scope="col"
                aria-sort={order?.header === column.header ? order.direction : undefined}
                className={clsx(getCellClass(column), "font-medium")}
              >
                {renderHeader(column)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {visibleRows.map((row) => (
            <tr
              key={rowKey(row)}
              className={clsx("border-t hover:bg-canvas", stacked && stackedClasses.row)}
            >
              {columns.map((column) => (
                <td
                  key={column.header}
                  data-label={column.header}
                  className={clsx(getCellClass(column), stacked && stackedClasses.cell)}
                >
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </ScrollRegion>
  );

  const sortedRows = sortRows(rows, columns, order);
  if (!pagination) return renderRows(sortedRows);
  return (
    <Paginated {...pagination} label={label} items={sortedRows}>
      {renderRows}
    </Paginated>
  );
}

/** A name in a table cell, with `detail` below it. Both wrap, as names can differ in any part. */
export function NameCell({
  children,
  detail,
}: {
  children: ReactNode;
  detail?: ReactNode;
}): ReactNode {
  return (
    <div className="wrap-anywhere min-w-16 max-w-md whitespace-normal">
      <div>{children}</div>
      {detail && <div className="text-muted text-xs">{detail}</div>}
    </div>
  );
}
