import { clsx } from "clsx";
import type { ReactNode } from "react";
import { type ChartData, isWithin } from "./series.ts";

/** The fraction of the chart's width that one tag needs. */
const TAG_WIDTH_FRACTION = 0.3;
/** About a pixel. */
const LINE_WIDTH_FRACTION = 0.002;

/** Returns 0 to 1. Periods have equal widths even when their durations differ, as days can. */
function getRelativePosition(time: string, { periods }: ChartData): number | null {
  const index = periods.findIndex((period) => isWithin(time, period));
  const period = periods[index];
  if (!period) return null;
  const from = Date.parse(period.from);
  return (index + (Date.parse(time) - from) / (Date.parse(period.to) - from)) / periods.length;
}

/** Draws the markers' lines. Where lines or tags would overlap, only the later one is shown. */
export function ChartMarkers({ chart }: { chart: ChartData }): ReactNode {
  const lines: ReactNode[] = [];
  let lastTagPosition = Number.POSITIVE_INFINITY;
  let lastLinePosition = Number.POSITIVE_INFINITY;
  for (const marker of chart.markers.toSorted((a, b) => b.at.localeCompare(a.at))) {
    const position = getRelativePosition(marker.at, chart);
    if (position === null || lastLinePosition - position < LINE_WIDTH_FRACTION) continue;
    lastLinePosition = position;
    // A tag is left of its line, unless the chart's left edge would clip it.
    const isOnRight = position < TAG_WIDTH_FRACTION / 2;
    const hasTag = lastTagPosition - position >= (isOnRight ? 2 : 1) * TAG_WIDTH_FRACTION;
    if (hasTag) lastTagPosition = position;
    lines.push(
      <div
        key={lines.length}
        className={clsx(
          "absolute bottom-0 border-chart-violet border-l border-dashed",
          hasTag ? "-top-4" : "top-0",
        )}
        style={{ left: `${position * 100}%` }}
      >
        {hasTag && (
          <span
            className={clsx(
              "absolute truncate font-medium text-[11px] text-muted leading-3.5",
              isOnRight ? "left-1" : "right-1",
            )}
            style={{ maxWidth: `${TAG_WIDTH_FRACTION * 100}cqw` }}
          >
            {marker.tag}
            <span className="@max-sm:hidden"> ({marker.owner})</span>
          </span>
        )}
      </div>,
    );
  }
  return lines;
}
