import { clsx } from "clsx";
import type { ReactNode } from "react";
import { formatCount } from "../format/numbers.ts";
import { useRefreshMs } from "../live/refresh-rate.tsx";
import { useLiveTotals } from "../live/use-live.ts";
import { Link } from "../ui/link.tsx";

interface CountsProps {
  label: string;
  href: string;
  counts: { running: number; queued: number } | undefined;
}

function Counts({ label, href, counts }: CountsProps): ReactNode {
  return (
    <Link href={href} className="rounded-md px-2 py-1 text-muted hover:bg-sunken">
      <span className="font-medium text-ink max-sm:block sm:mr-1">{label}</span>{" "}
      <b className="font-semibold text-ink">{counts ? formatCount(counts.running) : "–"}</b> running
      ·{" "}
      <span className={clsx(counts?.queued && "text-warn")}>
        <b className={clsx("font-semibold", !counts?.queued && "text-ink")}>
          {counts ? formatCount(counts.queued) : "–"}
        </b>{" "}
        queued
      </span>
    </Link>
  );
}

function getConnectionState(
  hasFailed: boolean,
  isLoaded: boolean,
  isPolling: boolean,
): [string, string] {
  if (hasFailed) return ["Disconnected", "bg-chart-red"];
  if (!isLoaded) return ["Connecting", "bg-chart-grey"];
  return isPolling ? ["Connected", "bg-chart-green"] : ["Not refreshing", "bg-chart-grey"];
}

export function LiveCounts(): ReactNode {
  const { data, isError } = useLiveTotals();
  const [state, colorClass] = getConnectionState(
    isError,
    data !== undefined,
    useRefreshMs() !== false,
  );
  const live = isError ? undefined : data;
  return (
    <div className="-ml-2 flex min-h-11 items-center gap-2 text-xs">
      <Counts label="Calls" href="/live#calls" counts={live?.global} />
      <Counts
        label="Activities"
        href="/live#activities"
        counts={
          live && {
            ...live.activities,
            running: live.activities.running + live.activities.observed,
          }
        }
      />
      <span role="status" className="ml-auto flex items-center gap-1.5 text-muted">
        <span className={clsx("size-2 rounded-full", colorClass)} />
        <span className="max-sm:sr-only">{state}</span>
      </span>
    </div>
  );
}
