import { and, eq, inArray, isNull, sql } from "drizzle-orm";
import type { Page } from "#contract/fields.ts";
import type { KeyQuery } from "#contract/keys.ts";
import type { Database } from "../database.ts";
import { accessKey, installation, session } from "../schema/access.ts";
import { insertRow, selectNewestFirst } from "./rows.ts";

export type KeyRow = typeof accessKey.$inferSelect;
export type SessionRow = typeof session.$inferSelect;

const isActive = isNull(accessKey.revokedAt);

export async function selectActiveKeys(db: Database): Promise<KeyRow[]> {
  return db.orm.select().from(accessKey).where(isActive).orderBy(sql`rowid`);
}

export function selectKeyPage(db: Database, query: KeyQuery): Promise<Page<KeyRow>> {
  const pattern = query.search && `%${query.search.replaceAll(/[!%_]/g, "!$&")}%`;
  const isMatch = pattern
    ? sql`lower(${accessKey.name}) like lower(${pattern}) escape '!'`
    : undefined;
  return selectNewestFirst(
    db,
    accessKey,
    query,
    and(query.includeRevoked ? undefined : isActive, isMatch),
  );
}

export function insertKey(db: Database, row: KeyRow): Promise<void> {
  return insertRow(db, accessKey, row);
}

export async function updateKeys(db: Database, rows: KeyRow[]): Promise<void> {
  for (const { id, name, policy } of rows) {
    await db.orm.update(accessKey).set({ name, policy }).where(eq(accessKey.id, id));
  }
}

export async function revokeKey(db: Database, id: string, revokedAt: number): Promise<void> {
  await db.orm.update(accessKey).set({ revokedAt }).where(eq(accessKey.id, id));
}

/** Oldest first. */
export async function selectSessions(db: Database): Promise<SessionRow[]> {
  return db.orm.select().from(session).orderBy(session.expiresAt);
}

export async function saveSessions(
  db: Database,
  added: SessionRow[],
  removedHashes: string[],
): Promise<void> {
  await db.orm.delete(session).where(inArray(session.hash, removedHashes));
  for (const row of added) await insertRow(db, session, row);
}

export function insertInstallation(db: Database, keyCheck: string): Promise<void> {
  return insertRow(db, installation, { id: 1, keyCheck });
}

/** Increments a counter, because SQLite skips a write that changes nothing. */
export async function probeWriting(db: Database): Promise<void> {
  await db.orm.update(installation).set({ writeProbes: sql`${installation.writeProbes} + 1` });
}
