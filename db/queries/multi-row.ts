import type { Database } from "../database.ts";

const MAX_ROWS_PER_STATEMENT = 64;

type Tuple = readonly unknown[];

/**
 * Calls `run` with the placeholders `(?, ?), (?, ?)` and the values of each chunk of `tuples`. A
 * chunk's length is a power of two, so that few distinct statements are prepared.
 */
export function mapChunks<Result>(
  tuples: readonly Tuple[],
  run: (placeholders: string, params: unknown[]) => Promise<Result>,
): Promise<Result[]> {
  const tuplePlaceholder = `(${tuples[0]?.map(() => "?")})`;
  const results: Promise<Result>[] = [];
  for (let start = 0, length = MAX_ROWS_PER_STATEMENT; start < tuples.length; start += length) {
    while (length > tuples.length - start) length /= 2;
    const placeholders = tuplePlaceholder + `,${tuplePlaceholder}`.repeat(length - 1);
    const params = ([] as unknown[]).concat(...tuples.slice(start, start + length));
    results.push(run(placeholders, params));
  }
  return Promise.all(results);
}

/** `into` is a table with its list of columns, and `clause` follows the values. */
export async function insertTuples(
  db: Database,
  into: string,
  tuples: readonly Tuple[],
  clause = "",
): Promise<void> {
  await mapChunks(tuples, (values, params) =>
    db.execute(`insert into ${into} values ${values} ${clause}`, ...params),
  );
}

/** Runs `query`, which ends with `in`, for all of `keys`. */
export async function selectRowsIn<Row>(
  db: Database,
  query: string,
  keys: readonly unknown[],
): Promise<Row[]> {
  const chunks = await mapChunks(
    keys.map((key) => [key]),
    (list, params) => db.selectRows<Row>(`${query} (${list})`, ...params),
  );
  return chunks.flat();
}

/** Runs `statement`, which ends with `in`, for all of `keys`. `params` precede them. */
export async function executeIn(
  db: Database,
  statement: string,
  keys: readonly unknown[],
  ...params: unknown[]
): Promise<void> {
  await mapChunks(
    keys.map((key) => [key]),
    (list, values) => db.execute(`${statement} (${list})`, ...params, ...values),
  );
}

/**
 * Runs the scalar `subquery` for each of `items`, in one statement whose
 * text does not depend on their number. `subquery` reads one as `item.key` and `item.value`.
 */
export async function selectForEach<Value>(
  db: Database,
  subquery: string,
  items: readonly [key: string | number, json: string][],
): Promise<(Value | null)[]> {
  if (items.length === 0) return [];
  const rows = await db.selectRows<{ key: string; result: Value | null }>(
    `select item.key, (${subquery}) as result from jsonb_each(?) item`,
    `{${items.map(([key, json]) => `${JSON.stringify(String(key))}:${json}`)}}`,
  );
  const results = new Map(rows.map(({ key, result }) => [key, result]));
  return items.map(([key]) => results.get(String(key)) ?? null);
}
