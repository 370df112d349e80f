import { and, eq, gte, lt } from "drizzle-orm";
import type { AuditEntry, AuditQuery } from "#contract/audit.ts";
import type { Page } from "#contract/fields.ts";
import { toIsoTime } from "#core/time.ts";
import type { Database } from "../database.ts";
import { auditEntry } from "../schema/audit.ts";
import { deleteAlert, insertAlert, updateAlert } from "./alerts.ts";
import { insertKey, revokeKey, updateKeys } from "./auth.ts";
import { saveConfiguration } from "./configuration.ts";
import { insertRows, selectNewestFirst } from "./rows.ts";

const MAX_AUDIT_ENTRIES = 1_000_000;

/** These are not operations of their own, so none can be committed without its audit entries. */
const auditedWrites = {
  deleteAlert,
  insertAlert,
  insertKey,
  revokeKey,
  saveConfiguration,
  updateAlert,
  updateKeys,
};

type Writes = typeof auditedWrites;

/** The name of one of `auditedWrites`, followed by its arguments. */
export type AuditedWrite = {
  [Name in keyof Writes]: Parameters<Writes[Name]> extends [Database, ...infer Args]
    ? [Name, ...Args]
    : never;
}[keyof Writes];

export async function commitChange(
  db: Database,
  writes: AuditedWrite[],
  entries: (typeof auditEntry.$inferInsert)[],
): Promise<void> {
  for (const [name, ...args] of writes) {
    await Reflect.apply(auditedWrites[name], undefined, [db, ...args]);
  }
  await insertRows(db, auditEntry, entries);
  await db.execute(
    "delete from audit_entry where id <= (select max(id) from audit_entry) - ?",
    MAX_AUDIT_ENTRIES,
  );
}

export async function selectAuditPage(db: Database, query: AuditQuery): Promise<Page<AuditEntry>> {
  const where = and(
    query.from === undefined ? undefined : gte(auditEntry.changedAt, query.from),
    query.to === undefined ? undefined : lt(auditEntry.changedAt, query.to),
    query.resource === undefined ? undefined : eq(auditEntry.resource, query.resource),
    query.actor === undefined ? undefined : eq(auditEntry.actor, query.actor),
  );
  const { items, nextCursor } = await selectNewestFirst(db, auditEntry, query, where);
  return {
    items: items.map((row) => ({ ...row, changedAt: toIsoTime(row.changedAt) })),
    nextCursor,
  };
}
