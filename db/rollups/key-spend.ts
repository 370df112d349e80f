import type { CallRecord } from "#contract/call-record.ts";
import type { KeySpend } from "#contract/keys.ts";
import type { Database } from "../database.ts";
import { selectJournalRecords } from "../queries/calls.ts";
import { selectScopeIds } from "../queries/rollups.ts";
import {
  addRollups,
  createQueryContext,
  partitionStoredRange,
  type ReportOptions,
} from "./query-context.ts";
import { toScope } from "./scopes.ts";
import { Summary } from "./summary.ts";

/** Later than any event, and within the range of a rollup's id. */
const END_OF_LIFETIME = Date.UTC(3000, 0);

/** `from` and `to` are midnights in UTC, so the rollups cover the range, and pruning keeps those. */
export interface KeySpendQuery {
  readonly keyId: string;
  readonly from: number;
  readonly to: number | null;
}

/** What the stats report for each key and range. */
export async function selectKeySpends(
  db: Database,
  queries: readonly KeySpendQuery[],
  options: ReportOptions,
): Promise<KeySpend[]> {
  const scopeKeys = queries.map(({ keyId }) => JSON.stringify(toScope("key", { keyId })));
  const [context, scopeIds] = await Promise.all([
    createQueryContext(db, options),
    selectScopeIds(db, scopeKeys),
  ]);
  const selections = queries.map(({ from, to }, index) => ({
    scopeIds: [scopeIds[index]].filter((id) => typeof id === "number"),
    spans: partitionStoredRange(context, { from, to: to ?? END_OF_LIFETIME }, "key").spans,
    summary: new Summary(context.prices),
  }));
  await addRollups(db, selections);
  return selections.map(({ summary }) => {
    const { costUsd, inputTokens, outputTokens } = summary.toTotals(0);
    return { spentUsd: costUsd ?? 0, spentTokens: inputTokens + outputTokens };
  });
}

/** Covers every committed call of the key: each is either in the rollups or in the journal. */
export async function selectCommittedKeySpend(
  db: Database,
  query: KeySpendQuery,
  options: ReportOptions,
): Promise<{ aggregated: KeySpend; journalRecords: CallRecord[] }> {
  return {
    aggregated: (await selectKeySpends(db, [query], options))[0] as KeySpend,
    journalRecords: (await selectJournalRecords(db)).filter(({ keyId }) => keyId === query.keyId),
  };
}
