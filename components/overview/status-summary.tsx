import { clsx } from "clsx";
import { CircleCheck, OctagonAlert, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Stats } from "#contract/stats.ts";
import { type CallFilters, useLatestCall } from "../api/queries.ts";
import { HISTORY_REFRESH_MS } from "../filters/history-queries.ts";
import { formatDuration } from "../format/times.ts";
import { useLiveTotals } from "../live/use-live.ts";
import { toneClasses } from "../ui/badge.tsx";
import { summarizeStats } from "./summarize-stats.ts";

/** Shows the effect of a new limit within seconds; the charts need their next bucket. */
function LatestRateLimit({ filters }: { filters: CallFilters }): ReactNode {
  const now = useLiveTotals().data?.now;
  const call = useLatestCall({ ...filters, outcome: "rate_limited" }, HISTORY_REFRESH_MS).data
    ?.items[0];
  if (!now || !call) return null;
  const agoMs = Date.parse(now) - Date.parse(call.startedAt) - call.durationMs;
  return `The last such call was ${formatDuration(Math.max(0, agoMs))} ago.`;
}

const icons = { good: CircleCheck, warn: TriangleAlert, bad: OctagonAlert };

/** Not a live region: its counts change at each refresh, and would be read out every time. */
export function StatusSummary({
  stats,
  filters,
}: {
  stats: Stats;
  filters: CallFilters;
}): ReactNode {
  const { tone, headline, detail } = summarizeStats(stats);
  const Icon = icons[tone];
  return (
    <p className={clsx("flex gap-2.5 rounded-lg px-4 py-3", toneClasses[tone])}>
      <Icon className="mt-0.5 size-5 shrink-0" />
      <span>
        <strong className="mr-1 font-semibold text-base">{headline}</strong> {detail}
        {tone === "bad" && stats.totals.rateLimitedCalls > 0 && (
          <LatestRateLimit filters={{ ...filters, from: stats.from, to: stats.to }} />
        )}
      </span>
    </p>
  );
}
