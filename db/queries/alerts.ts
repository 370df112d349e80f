import { eq, sql } from "drizzle-orm";
import type { Page } from "#contract/fields.ts";
import type { Database } from "../database.ts";
import { alert } from "../schema/alerts.ts";
import { insertRow, type PageQuery, selectNewestFirst } from "./rows.ts";

export type AlertRow = typeof alert.$inferSelect;

export async function selectAlerts(db: Database): Promise<AlertRow[]> {
  return db.orm.select().from(alert).orderBy(sql`rowid`);
}

export function selectAlertPage(db: Database, query: PageQuery): Promise<Page<AlertRow>> {
  return selectNewestFirst(db, alert, query);
}

export function insertAlert(db: Database, row: AlertRow): Promise<void> {
  return insertRow(db, alert, row);
}

export async function updateAlert(
  db: Database,
  id: string,
  fields: Partial<AlertRow>,
): Promise<void> {
  await db.orm.update(alert).set(fields).where(eq(alert.id, id));
}

export async function deleteAlert(db: Database, id: string): Promise<void> {
  await db.orm.delete(alert).where(eq(alert.id, id));
}
