import { afterEach, expect, test } from "vitest";
import {
  generateRows,
  importFile,
  NO_HISTORY,
  readHistory,
  undoAllImports,
} from "../support/imports.ts";
import { startHeadgateForFile } from "../support/suite.ts";

const headgate = startHeadgateForFile();
afterEach(() => undoAllImports(headgate));

const withoutIds = (...rows: string[]) => ["status,started_at,input_tokens", ...rows].join("\n");
const withIds = (...rows: string[]) => `id,${withoutIds(...rows)}`;
const undo = ({ id }) => headgate.api("DELETE", `/api/imports/${id}`);

async function expectTokens(inputTokens: number) {
  const { totals, activities } = await readHistory(headgate);
  const listedTokens = activities.reduce((sum, activity) => sum + activity.inputTokens, 0);
  expect([totals.inputTokens, listedTokens]).toEqual([inputTokens, inputTokens]);
  return activities;
}

const ORIGINAL = withoutIds(
  "failed,2026-03-20T09:00:12.500Z,1000",
  "failed,2026-03-20T09:00:47Z,1000",
  "completed,2026-03-20T23:59:59.700Z,5",
);

test.each([
  ["without seconds", ["3/20/26 9:00", "3/20/26 9:00", "3/20/26 23:59"], "UTC"],
  [
    "rounded to seconds",
    ["20.03.2026 09:00:13", "20.03.2026 09:00:47", "21.03.2026 00:00:00"],
    "UTC",
  ],
  ["in another zone", ["3/20/26 9:00", "3/20/26 9:00", "3/20/26 23:59"], "Asia/Kolkata"],
  ["as bare dates", ["2026-03-20", "2026-03-20", "2026-03-20"], "America/Denver"],
])(
  "rows without an id that are saved again %s add nothing",
  async (_, [first, second, third], tz) => {
    await importFile(headgate, ORIGINAL);
    const file = withoutIds(`Failed,${first},"1,000"`, `Failed,${second},1000`, `OK,${third},5`);
    const result = await importFile(headgate, file, `?tz=${tz}`);
    expect(result).toMatchObject({ imported: 0, skipped: 3 });
    expect(result.likelyDuplicates.rows[0]).toMatchObject({
      position: "Row 2",
      otherStartedAt: "2026-03-20T09:00:12.500Z",
    });
    await expectTokens(2005);
  },
);

test("a recurring job is recognized in another zone, and its other runs are new", async () => {
  const buildFile = (...hours) =>
    withoutIds(...hours.map((hour) => `failed,2026-03-20 ${hour}:00,1`));
  await importFile(headgate, buildFile(10, 11, 12), "?tz=UTC");
  expect(await importFile(headgate, buildFile(13, 14), "?tz=UTC&dryRun=true")).toMatchObject({
    imported: 2,
  });
  expect(await importFile(headgate, buildFile(10, 11, 12), "?tz=Europe/Paris")).toMatchObject({
    imported: 0,
  });
});

test("another second of the same minute is new, and likely duplicates can be imported", async () => {
  await importFile(headgate, ORIGINAL);
  const file = withoutIds("failed,2026-03-20T09:00:30Z,1000", "failed,2026-03-20T09:00Z,1000");
  expect(await importFile(headgate, file, "?dryRun=true")).toMatchObject({ imported: 1 });
  expect(await importFile(headgate, file, "?likelyDuplicates=import")).toMatchObject({
    imported: 2,
  });
});

test("two files that are numbered from 1 lose no job, and neither is imported twice", async () => {
  const first = await importFile(
    headgate,
    withIds("1,failed,2026-03-02,1", "2,failed,2026-03-03,2"),
  );
  // Its first job is the other file's second, and its second started on the same day.
  const file = withIds("1,failed,2026-03-03,2", "2,failed,2026-03-03,4", "3,failed,2026-03-04,8");
  expect(await importFile(headgate, file)).toMatchObject({
    imported: 2,
    duplicates: 1,
    clashes: { count: 1, rows: [{ position: "Row 3", activityId: "2" }] },
  });
  await expectTokens(15);
  await undo(first);
  expect(await importFile(headgate, file)).toMatchObject({ imported: 0, duplicates: 3 });
  await expectTokens(14);
});

test.each([
  ["another project and other tokens", "09:00:05", "web,1,failed", 2, 1],
  ["another status and other tokens at a full minute", "09:00:00", "shop,1,completed", 2, 1],
  ["only another project", "09:00:05", "web,1,failed", 1, 0],
  ["another status and other tokens", "09:00:05", "shop,1,completed", 2, 0],
  ["no project and other tokens", "09:00:05", ",1,failed", 2, 0],
])("a job 1 with the same start and %s", async (_, time, cells, tokenCount, imported) => {
  const buildFile = (first, last) => `project,${withIds(`${first},2026-03-02T${time}Z,${last}`)}`;
  await importFile(headgate, buildFile("shop,1,failed", 1));
  const result = await importFile(headgate, buildFile(cells, tokenCount));
  expect(result).toMatchObject({ imported, likelyDuplicates: { count: 1 - imported } });
});

test("labels that a spreadsheet has changed make likely duplicates", async () => {
  const buildFile = (...subjects) =>
    `subject,${withoutIds(...subjects.map((subject) => `${subject},failed,2026-03-02T09:00:07Z,1`))}`;
  await importFile(headgate, buildFile("007", "1.50", "true", "123456789012", "1234567"));
  const saved = buildFile("7", "1.5", "TRUE", "1.23457E+11", "1234568");
  expect(await importFile(headgate, saved, "?dryRun=true&likelyDuplicates=import")).toMatchObject({
    imported: 5,
  });
  expect(await importFile(headgate, saved)).toMatchObject({
    imported: 1,
    likelyDuplicates: { count: 4 },
  });
});

test("ids that a spreadsheet has changed lose no job and add none", async () => {
  const buildFile = (...ids) =>
    withIds(...ids.map((id, index) => `${id},failed,2026-03-02T09:00Z,${2 ** index}`));
  const saved = buildFile("1.23457E+11", "1.23457E+11", "7", "1.2e11", "1.2e11");
  expect(await importFile(headgate, saved)).toMatchObject({ imported: 5 });
  expect(await importFile(headgate, saved)).toMatchObject({ imported: 0 });
  expect(
    await importFile(headgate, buildFile("123456789012", "123456789013", "007")),
  ).toMatchObject({ imported: 0 });
  await expectTokens(31);
});

test("undo keeps the activities that another import contains, until that is undone too", async () => {
  const first = await importFile(headgate, generateRows(90));
  const second = await importFile(headgate, generateRows(70));
  const third = await importFile(headgate, generateRows(60));
  await undo(first);
  await expectTokens(70);
  await undo(second);
  await expectTokens(60);
  expect((await readHistory(headgate)).imports).toMatchObject([
    { id: third.id, imported: 60, skipped: 0, from: "2026-03-02T09:00:00.000Z" },
  ]);
  await undo(third);
  expect(await readHistory(headgate)).toMatchObject(NO_HISTORY);
});

test("undoing a mistaken import leaves the values of the corrected one", async () => {
  const first = await importFile(headgate, withIds("run-a,failed,2026-03-02 09:00,1"), "?tz=UTC");
  const corrected = withIds("run-a,completed,2026-03-02 09:00,20");
  expect(await importFile(headgate, corrected, "?tz=Europe/Paris")).toMatchObject({ imported: 0 });
  await undo(first);
  expect(await expectTokens(20)).toMatchObject([
    { id: "run-a", startedAt: "2026-03-02T08:00:00.000Z" },
  ]);
  expect((await readHistory(headgate)).totals.failedActivities).toBe(0);
});

test.each([
  ["a full timestamp", "2026-03-02T09:00:07Z", "started_at", "2026-03-02T09:00:07Z", ""],
  ["a bare date", "2026-03-02T00:00Z", "started_at", "2026-03-02", ""],
  ["a date and a time", "2026-03-02T00:00Z", "date,time", "2026-03-02,15:10", "?tz=Asia/Tokyo"],
  ["a local time", "2026-03-02T08:00:07Z", "started_at", "2026-03-02 09:00:07", "?tz=Asia/Tokyo"],
])(
  "a row with %s that format 0.1.0 stored is recognized",
  async (_, storedTime, headings, cells, query) => {
    await importFile(headgate, withoutIds(`failed,${storedTime},1`));
    await headgate.runSql("update history_import set tz = null");
    await headgate.runSql(
      `update activity set id = 'imported-5f1d0c9be2a47d3386b1-1', project = 'Cafe\u0301'`,
    );
    const file = `status,project,input_tokens,${headings}\nfailed,Cafe\u0301,1,${cells}`;
    expect(await importFile(headgate, file, query)).toMatchObject({ imported: 0, skipped: 1 });
  },
);
