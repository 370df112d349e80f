import { hash } from "node:crypto";
import type Sqlite from "better-sqlite3";
import pg from "pg";
import { encodeValue } from "./client-config.ts";

const MAX_BATCH_ROWS = 4000;
const MAX_BATCH_BYTES = 1_000_000;
const CHECKSUM_MODULUS = 2 ** 48;

export interface Column {
  readonly name: string;
  /** The type in PostgreSQL. */
  readonly type: string;
  readonly isIdentity: boolean;
}

export interface Table {
  readonly name: string;
  readonly columns: Column[];
}

export interface TableCopy {
  readonly name: string;
  readonly rowCount: number;
  /** Values of integer columns that were fractional or too large, which only SQLite allows. */
  readonly roundedValueCount: number;
}

type Row = unknown[];

/** The sum of the rows' hashes, which does not depend on the order in which they are read. */
class TableChecksum {
  rowCount = 0;
  sum = 0;

  addRow(row: Row): void {
    this.rowCount++;
    this.sum += Number.parseInt(hash("sha256", JSON.stringify(row)).slice(0, 12), 16);
    this.sum %= CHECKSUM_MODULUS;
  }
}

/** Returns a number if that is exact, and otherwise the digits. Rollups' ids use 63 bits. */
function toExactInteger(value: bigint | string): number | string {
  const number = Number(value);
  return Number.isSafeInteger(number) ? number : String(value);
}

function roundToSafeInteger(value: number): number {
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(Math.round(value), Number.MAX_SAFE_INTEGER));
}

function* splitIntoBatches(rows: Iterable<Row>): Generator<Row[]> {
  let batch: Row[] = [];
  let byteCount = 0;
  for (const row of rows) {
    batch.push(row);
    for (const value of row) byteCount += (value as string | Buffer | null)?.length ?? 0;
    if (batch.length < MAX_BATCH_ROWS && byteCount < MAX_BATCH_BYTES) continue;
    yield batch;
    batch = [];
    byteCount = 0;
  }
  if (batch.length > 0) yield batch;
}

/** Returns one column of `batch` as an array parameter. Joining numbers is much faster than `pg`. */
function encodeColumn(batch: Row[], { type }: Column, index: number): unknown {
  if (type === "bigint" || type === "double precision")
    return `{${batch.map((row) => row[index] ?? "null").join()}}`;
  return batch.map((row) => encodeValue(row[index]));
}

async function readChecksum(
  target: pg.Client,
  select: string,
  batchSize: number,
): Promise<TableChecksum> {
  const checksum = new TableChecksum();
  const types = new pg.TypeOverrides(target);
  types.setTypeParser(pg.types.builtins.INT8, toExactInteger);
  await target.query(`declare copied_rows no scroll cursor for ${select}`);
  for (;;) {
    const text = `fetch ${batchSize} from copied_rows`;
    const { rows } = await target.query({ text, rowMode: "array", types });
    for (const row of rows) checksum.addRow(row);
    if (rows.length < batchSize) break;
  }
  await target.query("close copied_rows");
  return checksum;
}

/**
 * Copies `table` in batches, within the open transaction of `target`. Then it reads the rows back,
 * and throws unless their count and checksum equal the source's.
 */
export async function copyTable(
  source: Sqlite.Database,
  target: pg.Client,
  { name, columns }: Table,
): Promise<TableCopy> {
  const columnList = columns.map((column) => `"${column.name}"`).join();
  const select = `select ${columnList} from "${name}"`;
  const arrays = columns.map(({ type }, index) => `unnest($${index + 1}::${type}[])`);
  const insert = `insert into "${name}" (${columnList}) select ${arrays.join()}`;
  const expected = new TableChecksum();
  let roundedValueCount = 0;

  function convertValue(value: unknown, index: number): unknown {
    if (typeof value !== "number" && typeof value !== "bigint") return value;
    const type = columns[index]?.type;
    if (type === "text") return String(value);
    if (type !== "bigint") return Number(value);
    if (typeof value === "bigint") return toExactInteger(value);
    roundedValueCount++;
    return roundToSafeInteger(value);
  }

  const statement = source.prepare<[], Row>(`${select} order by rowid`).raw().safeIntegers();
  const rows = Iterator.from(statement.iterate()).map((row) => row.map(convertValue));
  let batchCount = 0;
  let insertion: Promise<unknown> | undefined;
  for (const batch of splitIntoBatches(rows)) {
    for (const row of batch) expected.addRow(row);
    const values = columns.map((column, index) => encodeColumn(batch, column, index));
    // The server inserts one batch while the next is read.
    await insertion;
    insertion = target.query(insert, values);
    insertion.catch(() => {});
    batchCount++;
  }
  await insertion;

  const actual = await readChecksum(target, select, Math.ceil(expected.rowCount / batchCount) || 1);
  if (actual.rowCount !== expected.rowCount || actual.sum !== expected.sum) {
    throw new Error(
      `the copy has ${actual.rowCount} rows with checksum ${actual.sum}, and the source has ${expected.rowCount} with checksum ${expected.sum}`,
    );
  }
  return { name, rowCount: expected.rowCount, roundedValueCount };
}
