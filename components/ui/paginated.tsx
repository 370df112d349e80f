import { ChevronLeft, ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { formatCount } from "../format/numbers.ts";
import { Button } from "./button.tsx";
import { Input, Switch } from "./controls.tsx";
import { EmptyState } from "./empty-state.tsx";

export interface Pagination<Item> {
  /** The search box matches any part of this text, in any letter case. */
  getSearchText: (item: Item) => string;
  /** Adds a switch that hides the items for which this returns false. */
  isBusy?: (item: Item) => boolean;
  pageSize?: number;
}

interface PaginatedProps<Item> extends Pagination<Item> {
  label: string;
  items: readonly Item[];
  children: (pageItems: readonly Item[]) => ReactNode;
}

/** Renders one page of `items`. The controls are hidden while all of them fit on one page. */
export function Paginated<Item>({
  label,
  items,
  getSearchText,
  isBusy,
  pageSize = 20,
  children,
}: PaginatedProps<Item>): ReactNode {
  const [view, setView] = useState({ search: "", isBusyOnly: false, pageIndex: 0 });
  const search = view.search.trim().toLowerCase();
  const matches = items.filter(
    (item) =>
      (!view.isBusyOnly || isBusy?.(item)) && getSearchText(item).toLowerCase().includes(search),
  );
  const pageCount = Math.max(1, Math.ceil(matches.length / pageSize));
  // A refresh can shorten the list.
  const pageIndex = Math.min(view.pageIndex, pageCount - 1);
  const start = pageIndex * pageSize;
  const pageItems = matches.slice(start, start + pageSize);
  const hasControls = items.length > pageSize || view.search !== "" || view.isBusyOnly;

  /** The pages wrap around, so the last one is next to the first. */
  const renderPageButton = (name: string, step: number, icon: ReactNode): ReactNode => (
    <Button
      size="icon"
      aria-label={name}
      disabled={pageCount === 1}
      onClick={() => setView({ ...view, pageIndex: (pageIndex + step + pageCount) % pageCount })}
    >
      {icon}
    </Button>
  );

  return (
    <>
      {hasControls && (
        <search aria-label={label} className="flex flex-wrap items-center gap-2 border-b px-4 py-2">
          <Input
            type="search"
            aria-label="Search"
            placeholder={`Search ${label.charAt(0).toLowerCase()}${label.slice(1)}`}
            className="grow basis-36 sm:max-w-56"
            value={view.search}
            onChange={({ target }) => setView({ ...view, search: target.value, pageIndex: 0 })}
          />
          {isBusy && (
            // biome-ignore lint/a11y/noLabelWithoutControl: `Switch` renders an input.
            <label className="flex items-center gap-2 text-xs">
              <Switch
                checked={view.isBusyOnly}
                onChange={({ target }) =>
                  setView({ ...view, isBusyOnly: target.checked, pageIndex: 0 })
                }
              />
              Busy only ({formatCount(items.filter(isBusy).length)})
            </label>
          )}
          <div className="ml-auto flex items-center gap-2">
            <span role="status" className="text-muted text-xs">
              {matches.length > 0 &&
                `${formatCount(start + 1)}–${formatCount(start + pageItems.length)} of ${formatCount(matches.length)}`}
            </span>
            {renderPageButton("Previous page", -1, <ChevronLeft />)}
            {renderPageButton("Next page", 1, <ChevronRight />)}
          </div>
        </search>
      )}
      {hasControls && matches.length === 0 ? (
        <EmptyState title="No matches">
          Clear the search or filter to see the whole list.
        </EmptyState>
      ) : (
        children(pageItems)
      )}
    </>
  );
}
