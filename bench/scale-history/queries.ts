import { wasteDimensions } from "#contract/stats.ts";
import { DAY_MS } from "#core/time.ts";

/** Aligns with no bucket boundary, so that each query must also read individual calls. */
const UNALIGNED_OFFSET_MS = 7 * 60_000 + 12_345;

/** Returns request paths by query name, for a history that ends at `endsAt`. */
export function buildDashboardQueries(endsAt: number): Map<string, string> {
  const queries = new Map<string, string>();
  const formatDaysAgo = (daysAgo: number): string =>
    new Date(endsAt - UNALIGNED_OFFSET_MS - daysAgo * DAY_MS).toISOString();
  for (const days of [1, 7, 30, 365]) {
    const range = `from=${formatDaysAgo(days)}&to=${formatDaysAgo(0)}`;
    for (const filter of [
      "tz=Asia/Kolkata",
      "tz=America/New_York&provider=provider-0",
      "project=project-0",
      "provider=provider-1&project=project-40",
      "key=key-0",
      "key=key-0&project=project-0",
    ]) {
      queries.set(`stats, ${days} d, ${filter}`, `/api/stats?${range}&${filter}`);
    }
    queries.set(`stats by provider, ${days} d`, `/api/stats/providers?${range}`);
    for (const by of wasteDimensions) {
      queries.set(`waste, ${days} d, by ${by}`, `/api/waste?${range}&by=${by}`);
      for (const filter of ["provider=provider-0", "project=project-0", "key=key-0"]) {
        if (by === "subject" && filter.startsWith("key=")) continue;
        queries.set(
          `waste, ${days} d, by ${by}, ${filter}`,
          `/api/waste?${range}&by=${by}&${filter}`,
        );
      }
    }
  }
  for (const filter of [
    "limit=100",
    "outcome=failed",
    "provider=provider-3&providerRateLimited=true",
    "cancelledWhileQueued=true",
    "outcome=quota_exhausted",
    "provider=provider-3&model=local-8",
    "project=project-200",
    "project=project-0&key=key-1",
    "provider=provider-2&project=project-7&outcome=rate_limited",
    "wasteCause=any&project=project-200",
    "wasteCause=quota_exhausted",
    "wasteCause=provider_error",
    "wasteCause=provider_error&project=project-200",
    "activity=activity-5",
    "subject=nightly&project=project-200",
  ]) {
    queries.set(`calls, ${filter}`, `/api/calls?${filter}`);
  }
  queries.set(
    "calls, failed, a day long ago",
    `/api/calls?outcome=failed&from=${formatDaysAgo(200)}&to=${formatDaysAgo(199)}`,
  );
  for (const filter of [
    "limit=100",
    "status=failed&project=project-200",
    "wasteCause=rate_limit",
  ]) {
    queries.set(`activities, ${filter}`, `/api/activities?${filter}`);
  }
  queries.set("advice", "/api/advice");
  return queries;
}
