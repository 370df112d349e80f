import { type CallFilter, callSchema } from "#contract/calls.ts";
import type { CallBlocker } from "#contract/live-view.ts";
import type { Database } from "../database.ts";
import type { Pricing } from "../rollups/prices.ts";
import { selectCallPage } from "./call-search.ts";

/** Other reports wait for a page, and each page repeats the search for its filter's groups. */
const CALLS_PER_PAGE = 500;
const NEWLINE = "\r\n";
/** Without it, Excel reads the file in a legacy encoding. */
const BYTE_ORDER_MARK = "\uFEFF";
const FORMULA = /^\s*[=+\-@]|^[\t\r]/;

const columns = callSchema.omit({ attemptLog: true }).keyof().options;

/** Strings are always quoted, so that a spreadsheet that splits on semicolons keeps them intact. */
function toCell(value: unknown): string {
  if (Array.isArray(value)) return toCell(value.map(({ limit }: CallBlocker) => limit).join(" "));
  if (typeof value !== "string") return String(value ?? "");
  return `"${FORMULA.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/**
 * One page of calls as CSV, after the header if there is no `cursor`. The thread that relays
 * streams receives one string, and allocates nothing for each call.
 */
export async function selectCallCsvPage(
  db: Database,
  query: CallFilter & { readonly cursor?: string },
  pricing: Pricing,
): Promise<{ text: string; nextCursor: string | null }> {
  const page = await selectCallPage(db, { ...query, limit: CALLS_PER_PAGE }, pricing);
  const lines = page.items.map((call) => columns.map((name) => toCell(call[name])).join());
  if (query.cursor === undefined) lines.unshift(BYTE_ORDER_MARK + columns.join());
  return { text: lines.map((line) => line + NEWLINE).join(""), nextCursor: page.nextCursor };
}
