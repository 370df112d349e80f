import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { getTerminationWasteCause } from "#contract/waste-cause.ts";
import { migrationsDirectory } from "#core/package.ts";
import { DAY_MS } from "#core/time.ts";
import { appendToJournal } from "#db/queries/calls.ts";
import { recordTermination } from "#db/queries/terminations.ts";
import { aggregateBatch } from "#db/rollups/aggregation.ts";
import { setting } from "#db/schema/configuration.ts";
import { SqliteConnection } from "#db/sqlite/connection.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import { CALLS_PER_ACTIVITY, generateActivity } from "./traffic.ts";

const DAY_COUNT = 366;
const NO_LIMITS = { rowCount: Infinity, rollupSize: Infinity };

/**
 * Generates a year of traffic and aggregates it with the product's code, one transaction per day.
 */
async function seedHistory(db: SqliteConnection, callCount: number, seed: number): Promise<void> {
  const random = createSeededRandom(seed);
  const now = Date.now();
  const firstAt = now - DAY_COUNT * DAY_MS;
  const activityCount = callCount / CALLS_PER_ACTIVITY;
  const getStartTime = (index: number): number =>
    firstAt + Math.floor((index / activityCount) * (now - firstAt - 60_000));
  for (let index = 0, day = 1; day <= DAY_COUNT; day++) {
    await db.runInTransaction("write", async () => {
      for (; index < (activityCount * day) / DAY_COUNT; index++) {
        const { termination, calls } = generateActivity(random, index, getStartTime(index));
        await recordTermination(db, termination);
        await appendToJournal(db, [JSON.stringify(calls)]);
        const cause = getTerminationWasteCause(termination.status, termination.reason);
        const insertCause =
          "insert into activity_waste (activity_id, cause, changed_at) values (?, ?, ?)";
        if (cause)
          await db.execute(insertCause, termination.activityId, cause, termination.endedAt);
      }
      await aggregateBatch(db, now, NO_LIMITS);
    });
  }
  db.client.exec(`
    insert into activity (
      id, origin, key_id, status, waste_cause, project, agent_type, subject, provider_id,
      model_name, created_at, started_at, ended_at)
    select activity_id, 'managed', 'admin', status, waste_cause, project, agent_type, subject,
      provider_id, model, ended_at - 30000, ended_at - 30000, ended_at
    from ending`);
  await db.orm.insert(setting).values({ name: "retentionDays", value: null });
}

/**
 * Returns a data directory with a year of history, cached for a day or until the schema changes.
 */
export async function getSeededHistoryDirectory(callCount: number, seed: number): Promise<string> {
  const version = createHash("sha256")
    .update(readFileSync(join(migrationsDirectory, "meta", "_journal.json")))
    .digest("hex");
  const cacheDirectory = join(tmpdir(), "headgate-history", `${callCount}-calls-seed-${seed}`);
  const dataDir = join(cacheDirectory, version.slice(0, 12));
  if (existsSync(dataDir) && Date.now() - statSync(dataDir).birthtimeMs < DAY_MS) return dataDir;

  const startedAt = performance.now();
  const stagingDirectory = join(cacheDirectory, "unfinished");
  rmSync(cacheDirectory, { recursive: true, force: true });
  mkdirSync(stagingDirectory, { recursive: true });
  const db = new SqliteConnection({
    file: join(stagingDirectory, "headgate.db"),
    migrationsDirectory,
  });
  for (const pragma of ["journal_mode = OFF", "synchronous = OFF", "cache_size = -600000"]) {
    db.client.unsafeMode().pragma(pragma);
  }
  await seedHistory(db, callCount, seed);
  db.client.close();
  renameSync(stagingDirectory, dataDir);
  console.log(
    `Seeded ${callCount} calls in ${Math.round((performance.now() - startedAt) / 1000)} s`,
  );
  return dataDir;
}
