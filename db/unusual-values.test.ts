import { expect, test } from "vitest";
import { MAX_NAME_LENGTH } from "#contract/fields.ts";
import { createActivityRow } from "#services/history/activity-row.ts";
import { createHistoryFixture, NOW } from "#tests/support/history.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";

const random = createSeededRandom(1);

/** Three bytes for each character, and incompressible. */
function generateName(length = MAX_NAME_LENGTH) {
  return String.fromCharCode(...Array.from({ length }, () => random(0x4e00, 0x9fff)));
}

function buildActivity(fields: object) {
  const known = { origin: "managed", keyId: "admin", status: "failed" } as const;
  return createActivityRow({ ...known, id: "job", createdAt: NOW, endedAt: NOW, ...fields });
}

test.each(["a\0b", "\x01\x01", "\x01\x02\0\x01", "\\x00 '$1' ? :id %_", "ÅÄ😀"])(
  "the text %j is stored unchanged and can be searched for",
  async (text) => {
    const { storage, call, calls, waste } = createHistoryFixture();
    const row = buildActivity({ id: text, error: text, project: text });
    await storage.write.writeBatch([], [{ table: "activity", row }]);
    await call({ model: text, errorCode: text, outcome: "cancelled" }, { model: "a" });

    expect((await storage.lookup.selectActivity(text))?.row).toEqual(row);
    const page = await storage.read.selectActivityPage({ project: text, limit: 10 });
    expect(page.items).toEqual([row]);
    expect((await calls()).items[1]).toMatchObject({ model: text, errorCode: text });
    expect((await waste({ by: "model" })).items).toMatchObject([{ name: text }]);
  },
);

test("a call with a lone surrogate is aggregated", async () => {
  const { call, calls, stats } = createHistoryFixture();
  await call({ model: "a\ud83d", errorCode: "\udc00" });
  await stats();
  await call({ model: "a\ud83d" });
  expect((await stats()).totals.calls).toBe(2);
  expect((await calls()).items[0].model).toMatch(/^a\ufffd+$/);
});

test("labels that all have the maximum length are stored and aggregated", async () => {
  const { storage, call, calls, stats, waste } = createHistoryFixture();
  const [project, agentType, subject, model, reason] = Array.from({ length: 5 }, () =>
    generateName(),
  );
  const labels = { project, agentType, subject };
  const row = buildActivity({ ...labels, reason, modelName: model, providerId: generateName() });
  const subjectRow = { ...labels, failures: 1, timesBlocked: 0, spentTokens: 0, usedAt: NOW };
  const nulls = { blockedUntil: null, lastFailedAt: null, lastError: null };
  await storage.write.writeBatch(
    [],
    [
      { table: "activity", row },
      { table: "subject", row: { ...subjectRow, ...nulls } },
    ],
  );
  const attemptsByProvider = Array.from({ length: 20 }, () => ({
    providerId: generateName(21),
    attempts: 1,
    rateLimits: 1,
    faults: 0,
    durationMs: 1,
  }));
  const billing = { responseModel: "\x02".repeat(MAX_NAME_LENGTH) + generateName() };
  await call({ ...labels, model, billing, attemptsByProvider, outcome: "cancelled" });

  expect((await stats({ project })).totals).toMatchObject({ calls: 1, failedActivities: 1 });
  expect((await calls({ project, agentType, model })).items).toHaveLength(1);
  expect((await waste({ by: "subject", project })).items).toMatchObject([{ name: subject }]);
  expect(await storage.lookup.selectSubject(labels)).toMatchObject(subjectRow);
});

test("a background response with a very long id is stored", async () => {
  const { storage } = createHistoryFixture();
  const row = {
    ...{ providerId: "main", id: generateName(5000), servingProviderId: "main", keyId: "admin" },
    ...{ model: null, keyActivityId: null, activityId: null, project: null, agentType: null },
    ...{ subject: null, isCounted: false, createdAt: NOW },
  };
  await storage.write.writeBatch([], [{ table: "backgroundResponse", row }]);
  expect(await storage.lookup.selectBackgroundResponse("main", row.id)).toEqual(row);
  expect(await storage.write.pruneBackgroundResponses(Number.MAX_SAFE_INTEGER)).toBe(true);
  expect(await storage.lookup.selectBackgroundResponse("main", row.id)).toBeUndefined();
});

test("fractional durations, and token sums above 64 bits, do not stop aggregation", async () => {
  const { call, calls, stats, selectValues } = createHistoryFixture();
  const inputTokens = Number.MAX_SAFE_INTEGER;
  await call(...Array(1100).fill({ inputTokens, durationMs: 1.5, outcome: "cancelled" }));
  expect((await stats()).totals.calls).toBe(1100);
  expect((await calls()).items[0]).toMatchObject({ inputTokens });
  expect(await selectValues("select distinct duration_ms from call")).toEqual([1.5]);
});

test("text is ordered bytewise, whatever the database's locale", async () => {
  const { storage, selectValues } = createHistoryFixture();
  const ids = ["\0", "\x01", "\x02", "B", "_", "a", "a-b", "ab", "é"];
  const writes = ids.toReversed().map((id) => ({ table: "activity", row: buildActivity({ id }) }));
  await storage.write.writeBatch([], writes);
  expect(await selectValues("select id from activity order by id")).toEqual(ids);
});

test("selectStoredCallIds finds aggregated calls and those in the journal", async () => {
  const { storage, call, stats } = createHistoryFixture();
  const [aggregated] = await call({});
  await stats();
  const [journaled] = await call({});
  const ids = [aggregated.id, "1", journaled.id];
  expect(await storage.lookup.selectStoredCallIds(ids)).toEqual([aggregated.id, journaled.id]);
});
