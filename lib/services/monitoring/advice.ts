import type { Subject } from "#contract/activities.ts";
import type { Advice } from "#contract/advice.ts";
import type {
  ConfigurationSource,
  ProviderConfiguration,
  Settings,
} from "#contract/config-snapshot.ts";
import type { Live, LiveProvider } from "#contract/live.ts";
import type { HistoryFilter, Totals } from "#contract/stats.ts";
import type { Clock } from "#core/clock.ts";
import { DAY_MS, MINUTE_MS, toIsoTime } from "#core/time.ts";
import type { Storage } from "#db/storage.ts";
import type { HistoryReports } from "#services/history/history-reports.ts";
import { listLimitSuggestions } from "./limit-suggestions.ts";

/** Fewer rate-limit errors can be a transient fault at the provider. */
const MIN_RATE_LIMIT_COUNT = 3;
const MIN_CALL_COUNT = 20;
const MIN_WAIT_P95_MS = 5000;
const RAISE_FACTOR = 1.5;
const MIN_FAILURE_COUNT = 3;
const MAX_ADVISED_SUBJECTS = 3;
const SUBJECT_QUERY_LIMIT = 200;
/** The number of recent calls that show which models a provider serves, and what callers wait on. */
const CALL_SAMPLE_SIZE = 200;
const LIMIT_CHANGE_QUERY_LIMIT = 100;

export interface AdviceDependencies {
  readonly storage: Storage;
  readonly configuration: ConfigurationSource;
  readonly reports: HistoryReports;
  readonly callControl: { getLiveView(maxCallCount: number): Pick<Live, "providers"> };
  readonly activities: { listFailingSubjects(limit: number): Promise<Subject[]> };
  readonly clock: Clock;
}

interface ProviderEvidence {
  readonly provider: ProviderConfiguration;
  readonly settings: Settings;
  readonly live: LiveProvider;
  /** The start of `recent`. The provider's limits have not changed since. */
  readonly since: string;
  readonly recent: Totals;
}

async function getTotals(
  reports: HistoryReports,
  query: HistoryFilter & { from: number },
): Promise<Totals> {
  return (await reports.getStats({ ...query, bucket: "month", tz: "UTC" })).totals;
}

async function listLowerLimitAdvice(
  { provider, live, since, recent }: ProviderEvidence,
  reports: HistoryReports,
): Promise<Advice[]> {
  const { id: providerId, concurrency } = provider;
  const { calls, providerRateLimits, rateLimitedCalls } = recent;
  if (providerRateLimits === 0) return [];
  const hasEnoughErrors = providerRateLimits >= MIN_RATE_LIMIT_COUNT;
  const totals = { providerId, since, calls, providerRateLimits, rateLimitedCalls };
  if (!provider.adaptive && hasEnoughErrors) {
    const unlearned = {
      model: null,
      suggestedConcurrency: null,
      evidence: null,
      reportedLimits: [],
    };
    return [{ kind: "limit_too_high", ...totals, concurrency, ...unlearned }];
  }
  const query = { provider: providerId, limit: CALL_SAMPLE_SIZE };
  const items = [
    ...(await reports.listCalls(query)).items,
    // These include the calls that an overflow provider served.
    ...(await reports.listCalls({ ...query, providerRateLimited: true, from: Date.parse(since) }))
      .items,
  ];
  const isOnlyModel = (name: string): boolean =>
    items.every(({ model }) => (model ?? name) === name);
  const suggestions = listLimitSuggestions(provider, live, isOnlyModel).filter(
    ({ source }) => hasEnoughErrors || source === "reported",
  );
  return suggestions.map((suggestion) => {
    const { configured, setting, suggestedLimit, source, ...scope } = suggestion;
    const fields = { ...totals, ...scope, concurrency: configured?.concurrency ?? null };
    if (setting === "concurrency") {
      return { kind: "limit_too_high", ...fields, suggestedConcurrency: suggestedLimit };
    }
    const limit = configured?.[setting] ?? null;
    return { kind: "rate_too_high", ...fields, setting, limit, suggestedLimit, source };
  });
}

/** The rollups do not count queue time per limit, so it is attributed to a limit only if nothing else fits. */
function hasOtherWaitCauses({ provider, settings, live }: ProviderEvidence): boolean {
  const models = [...provider.models.values()];
  return (
    provider.paused ||
    live.evidence !== null ||
    live.reportedLimits.some(({ windowMs }) => windowMs !== null) ||
    settings.callConcurrency !== null ||
    models.some((model) => model.concurrency !== null) ||
    [provider, ...models].some(({ rpm, tpm, outputTpm }) => (rpm ?? tpm ?? outputTpm) !== null)
  );
}

/**
 * The totals from after the last provider fault. A fault is counted when its call arrived, and that
 * call can be retried, and delay others, for the whole wait budget.
 */
async function getTotalsAfterFaults(
  { provider, since, recent }: ProviderEvidence,
  reports: HistoryReports,
): Promise<Pick<ProviderEvidence, "since" | "recent">> {
  if (recent.providerFaults === 0) return { since, recent };
  const query = { provider: provider.id, from: Date.parse(since) };
  const { series } = await reports.getStats({ ...query, bucket: "minute", tz: "UTC" });
  const lastFaultEnd = series.findLast((point) => point.providerFaults > 0)?.end ?? since;
  const from = Date.parse(lastFaultEnd) + provider.maxWaitMs;
  return { since: toIsoTime(from), recent: await getTotals(reports, { ...query, from }) };
}

function hasLongWaits({ calls, waitP95Ms }: Totals): boolean {
  return calls >= MIN_CALL_COUNT && (waitP95Ms ?? 0) >= MIN_WAIT_P95_MS;
}

async function getRaiseLimitAdvice(
  evidence: ProviderEvidence,
  reports: HistoryReports,
  now: number,
): Promise<Advice | null> {
  const { id: providerId, concurrency, kind } = evidence.provider;
  if (concurrency === null || hasOtherWaitCauses(evidence)) return null;
  // Ollama queues excess requests, so the absence of rate-limit errors is no evidence.
  if (kind === "ollama" || !hasLongWaits(evidence.recent)) return null;
  // A limit that stopped last week's rate-limit errors is needed.
  const lastWeek = await getTotals(reports, { provider: providerId, from: now - 7 * DAY_MS });
  if (lastWeek.providerRateLimits > 0) return null;
  const { since, recent } = await getTotalsAfterFaults(evidence, reports);
  if (!hasLongWaits(recent)) return null;
  return {
    kind: "limit_only_waits",
    providerId,
    concurrency,
    since,
    calls: recent.calls,
    waitP95Ms: recent.waitP95Ms ?? 0,
    suggestedConcurrency: Math.ceil(concurrency * RAISE_FACTOR),
  };
}

async function getGiveUpAdvice(
  { provider, since, recent }: ProviderEvidence,
  reports: HistoryReports,
  filter: HistoryFilter,
): Promise<Advice | null> {
  if (recent.cancelledWhileQueuedCalls < MIN_FAILURE_COUNT) return null;
  const { id: providerId, concurrency, maxWaitMs } = provider;
  const query = { ...filter, provider: providerId, from: Date.parse(since) };
  const { calls, cancelledWhileQueuedCalls } = await getTotals(reports, query);
  if (cancelledWhileQueuedCalls < MIN_FAILURE_COUNT) return null;
  const { items } = await reports.listCalls({
    ...query,
    cancelledWhileQueued: true,
    limit: CALL_SAMPLE_SIZE,
  });
  const waits = items.map((call) => call.waitedMs).sort((a, b) => a - b);
  const blockers = items.flatMap((call) => call.blockedBy.slice(0, 1));
  const groups = [...Map.groupBy(blockers, ({ limit, cause }) => cause ?? limit).values()];
  return {
    kind: "callers_give_up",
    providerId,
    concurrency,
    since,
    calls,
    cancelledWhileQueuedCalls,
    medianWaitMs: waits[Math.floor(waits.length / 2)] ?? 0,
    blockedBy: groups.sort((a, b) => b.length - a.length)[0]?.[0] ?? null,
    maxWaitMs,
  };
}

/** A subject matches `provider` and `key` if one of its activities does. */
async function matchesSubject(
  storage: Storage,
  { project, agentType, subject }: Subject,
  filter: HistoryFilter,
): Promise<boolean> {
  if ((filter.project ?? project) !== project) return false;
  if (filter.provider === undefined && filter.key === undefined) return true;
  const labels = { project: project ?? undefined, agentType: agentType ?? undefined, subject };
  const { items } = await storage.read.selectActivityPage({ ...filter, ...labels, limit: 1 });
  return items.length > 0;
}

async function listSubjectAdvice(
  { storage, configuration, activities }: AdviceDependencies,
  filter: HistoryFilter,
): Promise<Advice[]> {
  const { subjectMaxFailures } = configuration.current.settings;
  const suggestedMaxFailures = subjectMaxFailures === null ? MIN_FAILURE_COUNT : null;
  const subjects = (await activities.listFailingSubjects(SUBJECT_QUERY_LIMIT))
    .filter((subject) => subject.failures >= MIN_FAILURE_COUNT)
    .sort((a, b) => b.spentTokens - a.spentTokens);
  const advice: Advice[] = [];
  for (const subject of subjects) {
    if (advice.length === MAX_ADVISED_SUBJECTS) break;
    if (await matchesSubject(storage, subject, filter))
      advice.push({ kind: "subject_keeps_failing", ...subject, suggestedMaxFailures });
  }
  return advice;
}

/** Returns `from`, or the time of a later limit change: calls under an old limit are no evidence. */
async function getEvidenceStart(storage: Storage, provider: string, from: number): Promise<number> {
  const limit = LIMIT_CHANGE_QUERY_LIMIT;
  const { items } = await storage.read.selectLimitChangePage({ provider, from, limit });
  const latestChange = items.find(({ providerId, field }) =>
    providerId === provider ? field !== "adaptive" : field === "callConcurrency",
  );
  return latestChange ? Date.parse(latestChange.changedAt) : from;
}

/** If this is false for a period, no part of that period yields advice. */
function mayNeedAdvice(evidence: ProviderEvidence): boolean {
  const { calls, providerRateLimits, cancelledWhileQueuedCalls } = evidence.recent;
  if (providerRateLimits > 0 || cancelledWhileQueuedCalls >= MIN_FAILURE_COUNT) return true;
  const hasLimit = evidence.provider.concurrency !== null;
  return calls >= MIN_CALL_COUNT && hasLimit && !hasOtherWaitCauses(evidence);
}

/**
 * Sorted by urgency: failed calls, then wasted tokens, then queue time. `filter` selects the
 * providers that its calls used in the last day, whose limits are evaluated on all of their calls.
 */
export async function gatherAdvice(
  dependencies: AdviceDependencies,
  filter: HistoryFilter = {},
): Promise<Advice[]> {
  const { storage, configuration, reports, callControl, clock } = dependencies;
  const { providers, settings } = configuration.current;
  // A range that starts on a whole minute is the fastest to query.
  const now = Math.floor(clock.now() / MINUTE_MS) * MINUTE_MS;
  const dayStart = now - DAY_MS;
  const getDayTotals = async (dayFilter: HistoryFilter): Promise<Map<string, Totals>> => {
    const { items } = await reports.getProviderStats({ ...dayFilter, from: dayStart });
    return new Map(items.map((item) => [item.providerId, item]));
  };
  const filteredTotals = await getDayTotals(filter);
  const dayTotals = Object.keys(filter).length === 0 ? filteredTotals : await getDayTotals({});
  const evidence: ProviderEvidence[] = [];
  for (const live of callControl.getLiveView(0).providers) {
    const provider = providers.get(live.id);
    const totals = dayTotals.get(live.id);
    if (!provider || !totals || !filteredTotals.has(live.id)) continue;
    const day = { provider, settings, live, since: toIsoTime(dayStart), recent: totals };
    if (!mayNeedAdvice(day)) continue;
    const from = await getEvidenceStart(storage, live.id, dayStart);
    const recent =
      from === dayStart ? totals : await getTotals(reports, { provider: live.id, from });
    evidence.push({ ...day, since: toIsoTime(from), recent });
  }
  const advice = await Promise.all([
    ...evidence.map((item) => listLowerLimitAdvice(item, reports)),
    ...evidence.map((item) => getGiveUpAdvice(item, reports, filter)),
    listSubjectAdvice(dependencies, filter),
    ...evidence.map((item) => getRaiseLimitAdvice(item, reports, now)),
  ]);
  return advice.flat().filter((item) => item !== null);
}
