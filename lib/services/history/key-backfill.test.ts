import { expect, test } from "vitest";
import { HOUR_MS } from "#core/time.ts";
import { createActivityRow } from "#services/history/activity-row.ts";
import { createHistoryFixture, NOW } from "#tests/support/history.ts";

const CALL_COUNT = 120;

/** Leaves the rows and rollups as 0.1.0 stored them. */
const REMOVE_KEY_SCOPES = `
  delete from rollup where (id >> 32) % (1 << 28) in (select id from rollup_scope where key like '%"%key%",%');
  delete from waste_rank where dimension = 6;
  delete from key_backfill;
  update call set priced_model_id = null;
  update ending set key_id = null`;

test("a key's totals include what 0.1.0 stored, also if its waste changes during the backfill", async () => {
  const fixture = createHistoryFixture();
  const { storage, transact, stats, waste } = fixture;
  const activity = {
    id: "job",
    origin: "managed",
    keyId: "team",
    status: "completed",
    project: "web",
  };
  const row = createActivityRow({ ...activity, createdAt: NOW - HOUR_MS, endedAt: NOW });
  await storage.write.writeBatch([], [{ table: "activity", row }]);
  await fixture.call(
    ...Array.from({ length: CALL_COUNT }, (_, index) => ({
      startedAt: NOW - HOUR_MS + index,
      keyId: index % 2 === 0 ? "team" : "other",
      activityId: index % 2 === 0 ? "job" : null,
      project: "web",
    })),
  );
  const { totals } = await stats({ key: "team" });
  expect(totals).toMatchObject({ calls: 60, completedActivities: 1 });
  for (const statement of REMOVE_KEY_SCOPES.split(";"))
    await transact((db) => db.execute(statement));
  expect((await stats({ key: "team" })).totals.calls).toBe(0);

  await storage.write.aggregateBatch(NOW, { rowCount: 50, rollupSize: 1000 });
  expect((await stats({ key: "team" })).totals.calls).toBe(25);
  await fixture.setActivityWaste("job", "failed");
  fixture.history.aggregator.scheduleImport();

  const wasted = { wastedInputTokens: 6000, wastedOutputTokens: 600 };
  for (const filter of [{}, { provider: "main" }, { project: "web" }]) {
    expect((await stats({ ...filter, key: "team" })).totals).toMatchObject({
      calls: 60,
      inputTokens: 6000,
      ...wasted,
    });
    expect((await waste({ ...filter, by: "key" })).items).toMatchObject([
      { name: "team", calls: 60, ...wasted },
    ]);
  }
  expect((await stats({ key: "team" })).totals.completedActivities).toBe(1);
  expect((await stats()).totals).toMatchObject({
    calls: CALL_COUNT,
    completedActivities: 1,
    ...wasted,
  });
});

test("waste by subject is rejected with a key filter", async () => {
  await expect(createHistoryFixture().waste({ by: "subject", key: "team" })).rejects.toThrow(
    /filter by `project`/,
  );
});
