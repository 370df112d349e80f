import { clsx } from "clsx";
import { type ReactNode, useMemo, useState } from "react";
import { type ActivityTree, MAX_TREE_ITEMS } from "#contract/activity-tree.ts";
import { useProviderLabels } from "../api/labels.ts";
import { AxisLabels, getTimeAxis, PhaseLegend } from "../charts/timeline.tsx";
import { useSelectedCall } from "../filters/url-state.ts";
import { formatCount } from "../format/numbers.ts";
import { Button } from "../ui/button.tsx";
import { Card } from "../ui/card.tsx";
import { Segmented } from "../ui/segmented.tsx";
import {
  ActivityRow,
  CallRow,
  METRIC_LABELS,
  TRACE_GRID_CLASS,
  WIDE_CELL_CLASS,
} from "./trace-row.tsx";
import { type ActivityItem, buildTrace, flattenTrace } from "./trace-rows.ts";

const INITIAL_ROW_COUNT = 50;
const MAX_EXPANDED_ITEMS = 200;

const scopeOptions = [
  { value: "all", label: "Everything" },
  { value: "problems", label: "Only failures" },
] as const;

/** The whole tree and its calls on one time axis. */
export function TraceCard({ tree }: { tree: ActivityTree }): ReactNode {
  const [, selectCall] = useSelectedCall();
  const getProviderLabel = useProviderLabels();
  const [expandedByKey, setExpandedByKey] = useState<Record<string, boolean>>({});
  const [scope, setScope] = useState<"all" | "problems">("all");
  const [maxRowCount, setMaxRowCount] = useState(INITIAL_ROW_COUNT);
  const { root, itemCount, allSpans, axis } = useMemo(() => {
    const root = buildTrace(tree);
    const items = root ? flattenTrace(root, () => true) : [];
    const allSpans = items.flatMap((item) => item.spans);
    return { root, itemCount: items.length, allSpans, axis: getTimeAxis(allSpans) };
  }, [tree]);
  if (!root) return null;

  // A large tree starts collapsed, apart from the paths to its failures.
  const isExpanded = ({ key, depth, hasProblem }: ActivityItem): boolean =>
    expandedByKey[key] ?? (itemCount <= MAX_EXPANDED_ITEMS || depth === 0 || hasProblem);
  const showsOnlyProblems = scope === "problems" && root.hasProblem;
  const rows = flattenTrace(root, isExpanded).filter(
    (item) => item.hasProblem || !showsOnlyProblems,
  );

  return (
    <Card
      flush
      title="Trace"
      description={
        tree.isTruncated
          ? `Only the first ${formatCount(MAX_TREE_ITEMS)} activities and calls are listed. Open a child to see more.`
          : "Each activity's tokens, cost and waste include everything below it."
      }
      actions={
        root.hasProblem && (
          <Segmented label="Rows" options={scopeOptions} value={scope} onChange={setScope} />
        )
      }
    >
      <div aria-hidden="true" className={clsx(TRACE_GRID_CLASS, "text-muted text-xs")}>
        <div className={WIDE_CELL_CLASS}>
          <PhaseLegend spans={allSpans} />
        </div>
        <div className={WIDE_CELL_CLASS}>
          <AxisLabels axis={axis} />
        </div>
        {METRIC_LABELS.map((label) => (
          <span key={label} className="text-right font-medium max-lg:hidden">
            {label}
          </span>
        ))}
      </div>
      <ol aria-label="Trace">
        {rows
          .slice(0, maxRowCount)
          .map((item) =>
            "call" in item ? (
              <CallRow
                key={item.key}
                item={item}
                axis={axis}
                providerLabel={getProviderLabel(item.call.providerId)}
                onSelect={() => selectCall(item.call.id)}
              />
            ) : (
              <ActivityRow
                key={item.key}
                item={item}
                axis={axis}
                isExpanded={isExpanded(item)}
                onToggle={() =>
                  setExpandedByKey({ ...expandedByKey, [item.key]: !isExpanded(item) })
                }
              />
            ),
          )}
      </ol>
      {rows.length > maxRowCount && (
        <div className="flex justify-center border-t p-2">
          <Button variant="ghost" onClick={() => setMaxRowCount(2 * maxRowCount)}>
            Show more ({formatCount(rows.length - maxRowCount)} rows left)
          </Button>
        </div>
      )}
    </Card>
  );
}
