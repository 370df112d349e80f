import { hash } from "node:crypto";
import { and, eq } from "drizzle-orm";
import { MAX_NAME_LENGTH } from "#contract/fields.ts";
import { DAY_MS } from "#core/time.ts";
import type { Database } from "../database.ts";
import { backgroundResponse } from "../schema/calls.ts";
import { deleteBatch } from "./pruning.ts";
import { upsertRow } from "./rows.ts";

/** Longer than OpenAI and Gemini keep a response. */
const RETENTION_MS = 60 * DAY_MS;

export type BackgroundResponseRow = typeof backgroundResponse.$inferSelect;

/** A provider's id may have any length, and an entry of a PostgreSQL index may not. */
function toStoredId(id: string): string {
  return id.length > MAX_NAME_LENGTH ? hash("sha256", id) : id;
}

export async function selectBackgroundResponse(
  db: Database,
  providerId: string,
  id: string,
): Promise<BackgroundResponseRow | undefined> {
  const where = and(
    eq(backgroundResponse.providerId, providerId),
    eq(backgroundResponse.id, toStoredId(id)),
  );
  const [row] = await db.orm.select().from(backgroundResponse).where(where);
  return row && { ...row, id };
}

export function saveBackgroundResponse(db: Database, row: BackgroundResponseRow): Promise<void> {
  return upsertRow(db, backgroundResponse, ["providerId", "id"], {
    ...row,
    id: toStoredId(row.id),
  });
}

/** Deletes one batch of expired rows. Returns whether more may remain. */
export async function pruneBackgroundResponses(db: Database, now: number): Promise<boolean> {
  const source = "background_response where created_at < ?";
  return (
    (await deleteBatch(db, "background_response", "provider_id, id", source, now - RETENTION_MS)) >
    0
  );
}
