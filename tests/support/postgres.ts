import { describe, onTestFinished, test } from "vitest";
import { createDatabase, queryPostgres } from "./postgres-cluster.ts";

/** Set by postgres-setup.ts, unless PostgreSQL is not installed. */
const superuserUrl = process.env.HEADGATE_TEST_POSTGRES_URL ?? "";

export const hasPostgres = superuserUrl !== "";
export const describeWithPostgres = describe.runIf(hasPostgres);
export const testWithPostgres = test.runIf(hasPostgres);

/** Creates an empty database in the shared cluster, which lasts until the end of the run. */
export function createSuiteDatabase(): Promise<string> {
  return createDatabase(superuserUrl);
}

/** Creates an empty database in the shared cluster, and drops it when the current test ends. */
export async function createTestDatabase(): Promise<string> {
  const url = await createSuiteDatabase();
  const name = new URL(url).pathname.slice(1);
  onTestFinished(async () => {
    await queryPostgres(superuserUrl, `DROP DATABASE ${name} WITH (FORCE)`);
  });
  return url;
}
