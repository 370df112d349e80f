import { setImmediate as nextIteration } from "node:timers/promises";
import { pino } from "pino";
import { expect, test } from "vitest";
import { recordTermination, setActivityWaste } from "#db/queries/terminations.ts";
import {
  buildTermination,
  createHistoryFixture,
  createTempDatabaseFile,
  NOW,
} from "#tests/support/history.ts";
import { Importer } from "./imports/importer.ts";

const terminations = Array.from({ length: 1500 }, (_, index) =>
  buildTermination({ activityId: `old-${index}`, endedAt: NOW - index * 1000, inputTokens: 2 }),
);

/** Lets one batch commit, then closes the connection as a killed process would. */
async function crashAfterOneBatch({ history, clock, connection, waitUntilIdle }) {
  clock.advance(1000);
  history.close();
  await waitUntilIdle();
  await connection.close();
}

test("a large activity's calls become waste in batches, which resume after a crash", async () => {
  const file = createTempDatabaseFile();
  const first = createHistoryFixture({}, file);
  await first.call(...Array(3000).fill({ activityId: "job" }));
  await first.stats();
  await first.setActivityWaste("job", "rate_limit");
  await crashAfterOneBatch(first);

  const { stats, selectValues } = createHistoryFixture({}, file);
  const [moved] = await selectValues("select count(waste_cause) from call");
  expect(moved).toBeGreaterThan(0);
  expect(moved).toBeLessThan(3000);
  expect((await stats()).totals).toMatchObject({
    inputTokens: 300_000,
    rateLimitWastedInputTokens: 300_000,
  });
});

test("a termination in a transaction that rolls back is not counted", async () => {
  const { transact, call, stats } = createHistoryFixture();
  await call({ activityId: "job" });
  const failing = transact(async (db) => {
    await recordTermination(db, buildTermination({}));
    await setActivityWaste(db, "job", "failed", NOW);
    throw new Error("rolled back");
  });
  await expect(failing).rejects.toThrow("rolled back");
  expect((await stats()).totals).toMatchObject({ endedActivities: 0, wastedInputTokens: 0 });
});

test("an import is invisible until committed, and a restart discards it", async () => {
  const file = createTempDatabaseFile();
  const first = createHistoryFixture({}, file);
  await first.imports.stage("first", terminations);
  expect((await first.stats()).totals.endedActivities).toBe(0);
  await crashAfterOneBatch(first);

  const { stats, imports, storage, history, clock, waitUntilIdle } = createHistoryFixture({}, file);
  new Importer({ storage, aggregator: history.aggregator, clock, log: pino({ enabled: false }) });
  await waitUntilIdle();
  await expect(imports.commit("first")).rejects.toThrow("already over");
  expect(await imports.stage("second", terminations)).toHaveLength(terminations.length);
  expect((await stats()).totals.endedActivities).toBe(0);
});

test("a commit and an undo each complete after a crash", async () => {
  const file = createTempDatabaseFile();
  const first = createHistoryFixture({}, file);
  await first.imports.stage("one", terminations);
  await first.imports.commit("one");
  await crashAfterOneBatch(first);

  const second = createHistoryFixture({}, file);
  expect((await second.stats()).totals).toMatchObject({
    failedActivities: 1500,
    wastedInputTokens: 3000,
  });
  expect(await second.imports.stage("again", terminations)).toEqual([]);
  await second.imports.undo("one");
  await crashAfterOneBatch(second);

  const third = createHistoryFixture({}, file);
  expect(await third.stats()).toMatchObject({ history: null, totals: { inputTokens: 0 } });
});

test("queries stop waiting for a large import, count live calls and report importPending", async () => {
  const { clock, call, stats, history, imports } = createHistoryFixture();
  const spread = terminations.map((one, index) => ({ ...one, endedAt: NOW - index * 50_000 }));
  await imports.stage("large", spread);
  await imports.commit("large");
  await call({});
  clock.advance(2000);
  const meanwhile = await stats({ bucket: "month" });
  expect(meanwhile).toMatchObject({ importPending: true, totals: { calls: 1 } });
  expect(meanwhile.totals.failedActivities).toBeLessThan(1500);

  await history.aggregator.waitForAggregation({ includesImports: true });
  expect(await stats()).toMatchObject({ importPending: false, totals: { failedActivities: 1500 } });
});

test("an import that is undone at any stage of its aggregation leaves no rollup behind", async () => {
  const { selectValues, history, imports } = createHistoryFixture();
  const count = async (table) => (await selectValues(`select count(*) from ${table}`))[0];
  for (const state of ["common", "posted"]) {
    await imports.stage(
      state,
      terminations.map((one) => ({ ...one, activityId: state + one.activityId })),
    );
    await imports.commit(state);
    const counted = history.aggregator.waitForAggregation({ includesImports: true });
    while ((await count(`ending where state = '${state}'`)) === 0) await nextIteration();
    expect(await count(`ending where state <> '${state}'`)).toBeGreaterThan(0);
    await imports.undo(state);
    await counted;
    await history.aggregator.waitForAggregation({ includesImports: true });
    expect([await count("rollup"), await count("waste_rank where wasted_tokens <> 0")]).toEqual([
      0, 0,
    ]);
  }
});

test("a batch with an invalid termination is rejected as a whole", async () => {
  const { imports } = createHistoryFixture();
  const batch = [terminations[0], buildTermination({ endedAt: -1 })];
  await expect(imports.stage("one", batch)).rejects.toThrow("after 1970");
  expect(await imports.stage("one", [terminations[0]])).toHaveLength(1);
});
