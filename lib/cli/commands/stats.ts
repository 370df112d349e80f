import type { HeadgateClient } from "#client/index.ts";
import type { Filters } from "#client/rest-types.ts";
import type {
  ProviderTotals,
  Stats,
  StatsQuery,
  Totals,
  Waste,
  WasteQuery,
} from "#contract/stats.ts";
import type { CliCommand } from "../command.ts";
import { defineTable, formatCell, formatDollars, formatFieldList, type Report } from "../output.ts";
import { formatTimeInZone, parseTimeInZone } from "../time-zone.ts";

type StatsFlags = Filters<StatsQuery> & { byProvider?: boolean };

const formatSeries = defineTable<Stats["series"][number]>("", {
  START: "start",
  CALLS: "calls",
  "RATE LIMITED": "rateLimitedCalls",
  "FAILED ACTIVITIES": "failedActivities",
  "INPUT TOKENS": "inputTokens",
  WASTED: "wastedInputTokens",
});

const formatProviders = defineTable<ProviderTotals>("Nothing was recorded.", {
  PROVIDER: "providerId",
  CALLS: "calls",
  FAILED: "failedCalls",
  "RATE LIMITS": "providerRateLimits",
  "WAIT P95 MS": "waitP95Ms",
  "WASTED INPUT": "wastedInputTokens",
  COST: ({ costUsd }) => formatDollars(costUsd),
});

const formatWaste = defineTable<Waste["items"][number]>("Nothing was wasted.", {
  // A model name is unique only within its provider, and a subject only within its project.
  NAME: ({ providerId, project, agentType, name }) =>
    [providerId, project, agentType, name ?? "(none)"].filter(Boolean).join(" / "),
  "WASTED INPUT": "wastedInputTokens",
  "WASTED OUTPUT": "wastedOutputTokens",
  COST: ({ wastedCostUsd }) => formatDollars(wastedCostUsd),
});

function formatTotals(totals: Totals): string[] {
  const { inputTokens, wastedInputTokens, waitP50Ms, waitP95Ms, unpricedTokens } = totals;
  const wastedPercentage =
    inputTokens > 0 ? ` (${((100 * wastedInputTokens) / inputTokens).toFixed(1)}%)` : "";
  return formatFieldList({
    Calls: totals.calls,
    "  failed": totals.failedCalls,
    "  cancelled while queued": totals.cancelledWhileQueuedCalls,
    "Rate limits absorbed": totals.absorbedRateLimits,
    "Rate limits that reached a caller": totals.rateLimitedCalls,
    "Wait in ms, p50 / p95": `${formatCell(waitP50Ms)} / ${formatCell(waitP95Ms)}`,
    "Activities completed": totals.completedActivities,
    "Activities failed": totals.failedActivities,
    "  by a rate limit": totals.rateLimitedActivities,
    "Input tokens": inputTokens,
    "  wasted": formatCell(wastedInputTokens) + wastedPercentage,
    "Output tokens": totals.outputTokens,
    "  also wasted": totals.wastedOutputTokens,
    Cost:
      formatDollars(totals.costUsd) +
      (unpricedTokens > 0 ? ` (${formatCell(unpricedTokens)} tokens have no price)` : "") +
      (totals.unpricedCalls > 0
        ? ` (${formatCell(totals.unpricedCalls)} calls have no known cost)`
        : ""),
    "Cost of the waste": formatDollars(totals.wastedCostUsd),
  });
}

function resolveDates(filters: Filters<StatsQuery>): Filters<StatsQuery> {
  const { from, to, tz } = filters;
  return {
    ...filters,
    ...(tz && { from: parseTimeInZone(from, tz), to: parseTimeInZone(to, tz) }),
  };
}

async function showProviderStats(
  client: HeadgateClient,
  filters: Filters<StatsQuery>,
): Promise<Report> {
  const { tz: _tz, bucket: _bucket, ...selection } = resolveDates(filters);
  const stats = await client.providerStats(selection);
  return { json: stats, lines: formatProviders(stats.items) };
}

async function showStats(client: HeadgateClient, filters: Filters<StatsQuery>): Promise<Report> {
  const { tz, bucket } = filters;
  const stats = await client.stats(resolveDates(filters));
  const formatTime = (time: string): string => (tz ? formatTimeInZone(time, tz) : time);
  const heading = `From ${formatTime(stats.from)} to ${formatTime(stats.to)}`;
  const series = stats.series.map((row) => ({ ...row, start: formatTime(row.start) }));
  const seriesLines = bucket === undefined ? [] : ["", ...formatSeries(series)];
  return { json: stats, lines: [heading, "", ...formatTotals(stats.totals), ...seriesLines] };
}

export function addStatsCommand(program: CliCommand): void {
  program
    .addSubcommand("stats", "show calls, rate limits, tokens and waste (default: last 24 hours)")
    .option("--bucket <size>", "add a row for each minute, quarter_hour, hour, day or month")
    .option("--tz <zone>", "the time zone of dates and buckets, such as Europe/Paris")
    .option("--by-provider", "show a row for each provider")
    .addFilterFlags("--provider <id>", "--project <project>", "--key <id>")
    .addRangeFlags()
    .addExamples("stats --bucket hour", "stats --from 2026-10-02 --json")
    .setApiAction((client, { byProvider, ...filters }: StatsFlags) =>
      byProvider ? showProviderStats(client, filters) : showStats(client, filters),
    );
}

export function addWasteCommand(program: CliCommand): void {
  program
    .addSubcommand("waste", "rank the sources of wasted tokens (default: last 24 hours)")
    .option(
      "--by <dimension>",
      "cause, provider, model, project, agentType, subject or key",
      "cause",
    )
    .addFilterFlags("--provider <id>", "--project <project>", "--key <id>")
    .addRowLimitFlag()
    .addRangeFlags()
    .addExamples("waste --by subject --from 2026-10-02")
    .setApiAction(async (client, filters: Filters<WasteQuery>) => {
      const waste = await client.waste(filters);
      return { json: waste, lines: formatWaste(waste.items) };
    });
}
