import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { usePathname } from "next/navigation";
import type { Live } from "#contract/live.ts";
import { getClient } from "../api/client.ts";
import { useRefreshMs } from "./refresh-rate.tsx";

export const TREND_LENGTH = 60;
export const MAX_LISTED_ROWS = 50;

/** A server that stops responding must also show as disconnected. */
const REQUEST_TIMEOUT_MS = 5000;

export interface LiveWithTrends extends Live {
  /** By provider id: the running call count in each of the last `TREND_LENGTH` polls. */
  trends: ReadonlyMap<string, number[]>;
}

function appendTrends(live: Live, previous: LiveWithTrends | undefined): LiveWithTrends {
  const trends = live.providers.map(({ id, running }): [string, number[]] => [
    id,
    [...(previous?.trends.get(id) ?? []), running].slice(-TREND_LENGTH),
  ]);
  return { ...live, trends: new Map(trends) };
}

function useLiveQuery(limits: boolean): UseQueryResult<LiveWithTrends> {
  return useQuery({
    queryKey: ["live", limits],
    async queryFn({ client, queryKey, signal }) {
      const signalWithTimeout = AbortSignal.any([signal, AbortSignal.timeout(REQUEST_TIMEOUT_MS)]);
      const live = await getClient(signalWithTimeout).live({
        calls: limits ? MAX_LISTED_ROWS : 0,
        limits,
      });
      return appendTrends(live, client.getQueryData(queryKey));
    },
    placeholderData: keepPreviousData,
    refetchInterval: useRefreshMs(),
  });
}

/** All components share one poll, so every value on a page is from the same snapshot. */
export function useLive(): UseQueryResult<LiveWithTrends> {
  return useLiveQuery(true);
}

/** Shares the poll of `useLive` on the pages that list limits, and elsewhere polls only the totals. */
export function useLiveTotals(): UseQueryResult<Pick<Live, "now" | "global" | "activities">> {
  return useLiveQuery(/^\/(live|providers)\b/.test(usePathname()));
}
