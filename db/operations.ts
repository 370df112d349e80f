import type { Database } from "./database.ts";
import * as accountIds from "./queries/account-ids.ts";
import * as activities from "./queries/activities.ts";
import { selectActivityPage } from "./queries/activity-list.ts";
import { selectActivityTreeJson, selectTreeTotals } from "./queries/activity-tree.ts";
import * as alerts from "./queries/alerts.ts";
import { commitChange, selectAuditPage } from "./queries/audit.ts";
import * as auth from "./queries/auth.ts";
import * as backgroundResponses from "./queries/background-responses.ts";
import { insertCallAdoption } from "./queries/call-adoptions.ts";
import { selectCallCsvPage } from "./queries/call-csv.ts";
import { selectCallPage } from "./queries/call-search.ts";
import { appendToJournal, selectStoredCallIds } from "./queries/calls.ts";
import * as configuration from "./queries/configuration.ts";
import * as imports from "./queries/imports.ts";
import { saveLimiterState, selectLimiterStates } from "./queries/limiter-state.ts";
import { selectNames } from "./queries/names.ts";
import { pruneCalls, pruneEndedActivities, pruneRollups } from "./queries/pruning.ts";
import { aggregateBatch } from "./rollups/aggregation.ts";
import { selectCommittedKeySpend, selectKeySpends } from "./rollups/key-spend.ts";
import { selectProviderStats, selectStats } from "./rollups/stats-query.ts";
import { selectWaste } from "./rollups/waste-query.ts";
import type { BatchWrite } from "./write-queue.ts";

/** One batch of the write queue. */
async function writeBatch(
  db: Database,
  journalRows: string[],
  writes: BatchWrite[],
): Promise<void> {
  await appendToJournal(db, journalRows);
  const storedRows = await activities.selectActivityRows(
    db,
    writes.flatMap(({ table, row }) => (table === "activity" ? row.id : [])),
  );
  for (const { table, row } of writes) {
    if (table === "activity") await activities.saveActivity(db, row, storedRows);
    else if (table === "discardedActivity") await activities.deleteActivity(db, row, storedRows);
    else if (table === "activityPatch") await activities.updateActivity(db, row);
    else if (table === "callAdoption") await insertCallAdoption(db, row);
    else if (table === "subject") await activities.saveSubject(db, row);
    else if (table === "limiterState") await saveLimiterState(db, row);
    else if (table === "accountId") await accountIds.saveAccountId(db, row);
    else if (table === "backgroundResponse")
      await backgroundResponses.saveBackgroundResponse(db, row);
    else await alerts.updateAlert(db, row.id, { progress: row.progress });
  }
}

/** Everything that can be asked of the database, by the kind of transaction that it needs. */
export const operations = {
  /** Lists and reports, on the reader. Each sees one snapshot, and may take long. */
  read: {
    selectActivitiesByIds: imports.selectActivitiesByIds,
    selectActivityPage,
    selectActivityTreeJson,
    selectAlertPage: alerts.selectAlertPage,
    selectAuditPage,
    selectCallCsvPage,
    selectCallPage,
    selectImportedActivities: imports.selectImportedActivities,
    selectImportPage: imports.selectImportPage,
    selectKeyPage: auth.selectKeyPage,
    selectKeySpends,
    selectLimitChangePage: configuration.selectLimitChangePage,
    selectNames,
    selectProviderStats,
    selectStats,
    selectSubjectPage: activities.selectSubjectPage,
    selectSubjectsBySpentTokens: activities.selectSubjectsBySpentTokens,
    selectTreeTotals,
    selectWaste,
  },
  /** Short reads, on the writer. A call, a change or the start waits for them, so they must not queue behind a report. */
  lookup: {
    selectAbandonedLoops: activities.selectAbandonedLoops,
    selectActiveKeys: auth.selectActiveKeys,
    selectActivity: activities.selectActivity,
    selectAlerts: alerts.selectAlerts,
    selectAccountIds: accountIds.selectAccountIds,
    selectBackgroundResponse: backgroundResponses.selectBackgroundResponse,
    selectChildActivities: activities.selectChildActivities,
    selectCommittedKeySpend,
    selectConfiguration: configuration.selectConfiguration,
    selectConfigurationPage: configuration.selectConfigurationPage,
    selectDedupKeyHolders: activities.selectDedupKeyHolders,
    selectDiscardedImportIds: imports.selectDiscardedImportIds,
    selectLimiterStates,
    selectSessions: auth.selectSessions,
    selectStoredCallIds,
    selectSubject: activities.selectSubject,
    selectUnfinishedActivities: activities.selectUnfinishedActivities,
  },
  /** Survives the death of the process. Each is short, since responses end after `writeBatch`. */
  write: {
    aggregateBatch,
    beginImport: imports.beginImport,
    deleteImportBatch: imports.deleteImportBatch,
    insertImportShares: imports.insertImportShares,
    probeWriting: auth.probeWriting,
    pruneAccountIds: accountIds.pruneAccountIds,
    pruneBackgroundResponses: backgroundResponses.pruneBackgroundResponses,
    pruneCalls,
    pruneEndedActivities,
    pruneRollups,
    stageImportBatch: imports.stageImportBatch,
    writeBatch,
  },
  /** Also survives a power failure, which must not undo a revocation or an operator's change. */
  durableWrite: {
    commitChange,
    commitImport: imports.commitImport,
    insertInstallation: auth.insertInstallation,
    saveSessions: auth.saveSessions,
    undoImport: imports.undoImport,
  },
};
