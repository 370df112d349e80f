import { pgTable, text, timestamp } from "drizzle-orm/pg-core";
import * as access from "../schema/access.ts";
import * as activities from "../schema/activities.ts";
import * as alerts from "../schema/alerts.ts";
import * as audit from "../schema/audit.ts";
import * as calls from "../schema/calls.ts";
import * as configuration from "../schema/configuration.ts";
import * as history from "../schema/history.ts";
import * as imports from "../schema/imports.ts";
import * as providers from "../schema/providers.ts";
import { deriveTable } from "./derive-table.ts";

// Only drizzle-kit reads this module. The queries use the tables of `db/schema` on both databases.
export const accessKey = deriveTable(access.accessKey, { hasRowId: true });
export const session = deriveTable(access.session);
export const installation = deriveTable(access.installation);
export const activity = deriveTable(activities.activity);
export const subject = deriveTable(activities.subject);
export const alert = deriveTable(alerts.alert, { hasRowId: true });
export const auditEntry = deriveTable(audit.auditEntry);
export const callJournal = deriveTable(calls.callJournal);
export const callGroup = deriveTable(calls.callGroup);
export const call = deriveTable(calls.call);
export const backgroundResponse = deriveTable(calls.backgroundResponse);
export const accountId = deriveTable(calls.accountId);
export const callAdoption = deriveTable(calls.callAdoption);
export const project = deriveTable(configuration.project, { hasRowId: true });
export const agentType = deriveTable(configuration.agentType, { hasRowId: true });
export const category = deriveTable(configuration.category, { hasRowId: true });
export const setting = deriveTable(configuration.setting, { hasRowId: true });
export const limitChange = deriveTable(configuration.limitChange);
export const rollupScope = deriveTable(history.rollupScope);
export const pricedModel = deriveTable(history.pricedModel);
export const retiredPrice = deriveTable(history.retiredPrice);
export const rollup = deriveTable(history.rollup);
export const wasteRank = deriveTable(history.wasteRank);
export const activityWaste = deriveTable(history.activityWaste);
export const termination = deriveTable(history.termination);
export const importAggregation = deriveTable(history.importAggregation);
export const pruneMark = deriveTable(history.pruneMark);
export const keyBackfill = deriveTable(history.keyBackfill);
export const historyImport = deriveTable(imports.historyImport, { hasRowId: true });
export const importShare = deriveTable(imports.importShare);
export const modelProvider = deriveTable(providers.modelProvider, { hasRowId: true });
export const providerModel = deriveTable(providers.providerModel, { hasRowId: true });
export const providerPool = deriveTable(providers.providerPool, { hasRowId: true });
export const limiterState = deriveTable(providers.limiterState);

/** One row for each recent `durableWrite`, which proves a commit whose response was lost. */
export const commitToken = pgTable("commit_token", {
  token: text().primaryKey(),
  createdAt: timestamp("created_at", { withTimezone: true }).notNull().defaultNow(),
});
