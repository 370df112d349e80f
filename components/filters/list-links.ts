import { appendQuery, type QueryValues } from "#client/request.ts";
import { unsuccessfulStatuses } from "#contract/activities.ts";
import type { TimeRange } from "./time-range.ts";

/** The statuses that the statistics count as failed. */
export const FAILED_STATUSES = unsuccessfulStatuses
  .filter((status) => status !== "cancelled")
  .join();

/** Builds the URL of `page` with `range` and `filters` in its query string. */
export function buildPageLink(
  page: "/calls" | "/activities" | "/waste",
  range: TimeRange | null,
  filters?: QueryValues,
): string {
  return appendQuery(page, { ...filters, ...(typeof range === "string" ? { range } : range) });
}

export function buildActivityLink(id: string): string {
  return `/activities/${encodeURIComponent(id)}`;
}

/** The fragments that focus a field of a provider's page. */
export const providerFieldAnchors = { apiKey: "api-key", baseUrl: "base-url" } as const;

export function buildProviderFieldLink(
  providerId: string,
  field: keyof typeof providerFieldAnchors,
): string {
  return `/providers/${providerId}#${providerFieldAnchors[field]}`;
}
