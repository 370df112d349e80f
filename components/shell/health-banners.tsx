import { useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import { useHealth } from "../api/queries.ts";
import { formatRecentTime } from "../format/times.ts";
import { useLiveTotals } from "../live/use-live.ts";
import { Notice } from "../ui/notice.tsx";

const HEALTH_REFRESH_MS = 5000;

export function HealthBanners(): ReactNode {
  const { isError: isDisconnected, dataUpdatedAt } = useLiveTotals();
  const health = useHealth(HEALTH_REFRESH_MS);
  const queryClient = useQueryClient();

  // Refetch the queries that failed during an outage as soon as the connection is restored.
  useEffect(() => {
    if (isDisconnected) return;
    queryClient.refetchQueries({
      type: "active",
      predicate: ({ state }) => state.status === "error",
    });
  }, [isDisconnected, queryClient]);

  if (isDisconnected) {
    return (
      <Notice tone="bad">
        <b className="font-semibold">Headgate is not responding.</b>{" "}
        {dataUpdatedAt > 0 && `Figures on this page are from ${formatRecentTime(dataUpdatedAt)}.`}
      </Notice>
    );
  }
  return health.data?.problems.map((problem) => (
    <Notice key={problem} tone="bad">
      {problem}
    </Notice>
  ));
}
