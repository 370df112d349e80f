import { expect, test, vi } from "vitest";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "#core/time.ts";
import { floorToMultiple } from "#db/rollups/resolutions.ts";
import { activity } from "#db/schema/activities.ts";
import { buildTermination, createHistoryFixture, iso, NOW } from "#tests/support/history.ts";

const OLD = floorToMultiple(NOW - 10 * DAY_MS, HOUR_MS);
const always = { from: iso(OLD - DAY_MS) };
const week = { settings: { retentionDays: 7 } };

test("expired rows are pruned automatically, and their totals stay", async () => {
  const { transact, selectValues, call, calls, stats, clock, recordTermination } =
    createHistoryFixture(week);
  const records = await call(...Array(600).fill({ startedAt: OLD, outcome: "cancelled" }), {});
  await recordTermination(buildTermination({ endedAt: OLD }));
  const range = { ...always, to: iso(NOW + 1) };
  const before = await stats(range);
  const cutoff = NOW + MINUTE_MS - 7 * DAY_MS;
  const finished = { origin: "managed", keyId: "admin", status: "completed", createdAt: OLD };
  await transact((db) =>
    db.orm.insert(activity).values([
      { ...finished, id: "expired", endedAt: cutoff - 1 },
      { ...finished, id: "kept", endedAt: cutoff },
    ]),
  );

  clock.advance(MINUTE_MS);
  await vi.waitFor(async () => expect((await calls()).items).toHaveLength(1), 20_000);
  expect((await calls()).items[0].id).toBe(records.at(-1).id);
  expect(await selectValues("select id from activity")).toEqual(["kept"]);
  expect(before.totals).toMatchObject({ calls: 601, failedActivities: 1 });
  expect((await stats(range)).totals).toMatchObject({
    ...before.totals,
    meanConcurrency: expect.any(Number),
  });
});

test("an unfinished activity keeps its calls, so that it can still turn out to be waste", async () => {
  const { transact, call, stats, history, setActivityWaste } = createHistoryFixture(week);
  await transact((db) =>
    db.orm
      .insert(activity)
      .values({ id: "job", origin: "managed", keyId: "admin", status: "running", createdAt: OLD }),
  );
  await call({ startedAt: OLD, activityId: "job" });
  await history.pruner.prune();
  await setActivityWaste("job", "lost");
  expect((await stats(always)).totals.wastedInputTokens).toBe(100);
});

test("where calls are pruned, a quarter hour counts in the range that holds its start", async () => {
  const { call, stats, history } = createHistoryFixture(week);
  await call({ startedAt: OLD + MINUTE_MS }, { startedAt: OLD + 9 * MINUTE_MS });
  const cut = iso(OLD + 5 * MINUTE_MS);
  const countCallsAroundCut = async () => [
    (await stats({ ...always, to: cut })).totals.calls,
    (await stats({ from: cut })).totals.calls,
  ];
  expect(await countCallsAroundCut()).toEqual([1, 1]);
  await history.pruner.prune();
  expect(await countCallsAroundCut()).toEqual([2, 0]);
});

test("without a retention only minute rollups are pruned, and no result changes", async () => {
  const { call, calls, stats, clock, selectValues, history } = createHistoryFixture({
    settings: { retentionDays: null },
  });
  await call({ startedAt: OLD }, {});
  const countMinutes = async () => (await selectValues("select count(expires_at) from rollup"))[0];
  const range = { from: iso(NOW - 90_000), to: iso(NOW + 30_000) };
  expect((await stats(range)).series).toMatchObject([{ calls: 0 }, { calls: 1 }]);
  expect(await countMinutes()).toBeGreaterThan(0);

  clock.advance(2 * DAY_MS);
  await history.pruner.prune();
  expect(await countMinutes()).toBe(0);
  expect((await stats(range)).series).toMatchObject([{ calls: 0 }, { calls: 1 }]);
  expect((await calls()).items).toHaveLength(2);
});

test("a wall clock that jumps ahead and is corrected deletes nothing", async () => {
  const { call, calls, stats, clock, history } = createHistoryFixture(week);
  await call({ startedAt: NOW - 6 * DAY_MS }, { startedAt: NOW - 24 * HOUR_MS });
  const range = { from: iso(NOW - 24 * HOUR_MS - 90_000), to: iso(NOW - 24 * HOUR_MS + 30_000) };
  clock.stepWallClock(30 * DAY_MS);
  await history.pruner.prune();
  clock.stepWallClock(-30 * DAY_MS);
  expect((await calls()).items).toHaveLength(2);
  expect((await stats(range)).totals.calls).toBe(1);
});
