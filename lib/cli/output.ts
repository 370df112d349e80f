import { pipeline } from "node:stream/promises";

type Cell = string | number | boolean | null | undefined;

/** The name of a scalar field of `Item`, or a function that computes the cell. */
type Column<Item> =
  | { [Field in keyof Item]: Item[Field] extends Cell ? Field : never }[keyof Item]
  | ((item: Item) => Cell);

export type TableFormatter<Item> = (items: readonly Item[]) => string[];

/** A command's output: `json` with `--json`, and `lines` without it. */
export interface Report {
  readonly json: unknown;
  readonly lines: readonly string[];
}

/** Control characters and bidirectional text overrides. */
const UNSAFE_CHARACTERS = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Names and errors are untrusted input, and a terminal would execute their escape sequences. */
function escapeText(text: string): string {
  return text.replace(
    UNSAFE_CHARACTERS,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function formatCell(cell: Cell): string {
  if (typeof cell === "number") return cell.toLocaleString("en-US");
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  return cell ?? "-";
}

function alignColumns(rows: readonly (readonly Cell[])[]): string[] {
  const textRows = rows.map((row) => row.map((cell) => escapeText(formatCell(cell))));
  const widths = (textRows[0] ?? []).map((_, index) =>
    textRows.reduce((maxWidth, row) => Math.max(maxWidth, row[index]?.length ?? 0), 0),
  );
  const paddedRows = textRows.map((row) =>
    row.map((text, index) => text.padEnd(widths[index] ?? 0)),
  );
  return paddedRows.map((row) => row.join("  ").trimEnd());
}

/** The keys of `columns` are the headings. An empty list is formatted as `emptyMessage`. */
export function defineTable<Item>(
  emptyMessage: string,
  columns: Readonly<Record<string, Column<Item>>>,
): TableFormatter<Item> {
  const getCells = (item: Item): Cell[] =>
    Object.values(columns).map((column) =>
      typeof column === "function" ? column(item) : (item[column] as Cell),
    );
  return (items) =>
    items.length > 0
      ? alignColumns([Object.keys(columns), ...items.map(getCells)])
      : [emptyMessage];
}

export function formatDollars(amount: number | null): string {
  return amount?.toLocaleString("en-US", { style: "currency", currency: "USD" }) ?? "unknown";
}

/** Formats one field per line. */
export function formatFieldList(fields: Readonly<Record<string, Cell>>): string[] {
  return alignColumns(Object.entries(fields));
}

/** `escapeText` writes valid JSON escapes, so the printed JSON parses to the same value. */
export function printReport({ json, lines }: Report, isJson: boolean | undefined): void {
  const outputLines = isJson ? JSON.stringify(json, null, 2).split("\n") : lines;
  process.stdout.write(outputLines.map((line) => `${escapeText(line)}\n`).join(""));
}

/** Streams the response body to stdout without escaping it. */
export async function printStream({ body }: Response): Promise<void> {
  if (body) await pipeline(body, process.stdout, { end: false }).catch(throwUnlessPipeClosed);
}

/** Writes to stderr, so that stdout contains only the output that scripts parse. */
export function printMessage(message: string): void {
  process.stderr.write(`headgate: ${escapeText(message.replace(/\s*\n\s*/g, "; "))}\n`);
}

/** EPIPE is expected when a reader such as `head` exits early. */
function throwUnlessPipeClosed(error: NodeJS.ErrnoException): void {
  if (error.code !== "EPIPE") throw error;
}

export function ignoreClosedPipes(): void {
  process.stdout.on("error", throwUnlessPipeClosed);
  // A failed log write, to a full disk for example, must not crash the server.
  process.stderr.on("error", () => {});
}
