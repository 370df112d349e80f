import { describe, expect, test } from "vitest";
import { HOUR_MS } from "#core/time.ts";
import { createHistoryFixture, iso } from "#tests/support/history.ts";
import { listBuckets } from "./buckets.ts";

describe.each([
  "America/New_York",
  "Asia/Kathmandu",
  "Australia/Lord_Howe",
  "America/Santiago",
  "America/Havana",
  "Africa/Cairo",
  "Pacific/Apia",
])("in %s", (timeZone) => {
  test.each([
    ["day", { dateStyle: "short" }],
    ["month", { year: "numeric", month: "short" }],
  ])("each %s bucket is one whole local one", (size, format) => {
    const local = new Intl.DateTimeFormat("en", { timeZone, ...format });
    for (const year of [2011, 2026]) {
      const range = { from: Date.UTC(year, 0, 5), to: Date.UTC(year + 1, 0, 5) };
      const buckets = listBuckets(range, size, timeZone);
      const wrong = buckets.filter(
        ({ from, to }, index) =>
          local.format(from - 1) === local.format(from) ||
          local.format(from) !== local.format(to - 1) ||
          to !== (buckets[index + 1]?.from ?? to),
      );
      expect(wrong).toEqual([]);
      expect(buckets[0].from).toBeLessThanOrEqual(range.from);
      expect(buckets.at(-1).to).toBeGreaterThanOrEqual(range.to);
    }
  });
});

test("the hour that a clock change repeats is two buckets", () => {
  const range = { from: Date.parse("2026-11-01T04:00Z"), to: Date.parse("2026-11-02T05:00Z") };
  const lengths = listBuckets(range, "hour", "America/New_York").map(({ from, to }) => to - from);
  expect(lengths).toEqual(Array(25).fill(HOUR_MS));
});

test.each([
  ["Asia/Kolkata", "2026-10-01T18:30:00Z", "2026-10-02T18:30:00Z"],
  ["America/New_York", "2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z"],
  ["America/New_York", "2026-11-01T04:00:00Z", "2026-11-02T05:00:00Z"],
])(
  "calls countCallsAroundCut side of midnight in %s land in one right day (%s)",
  async (tz, first, next) => {
    const { call, stats } = createHistoryFixture();
    const [start, end] = [Date.parse(first), Date.parse(next)];
    await call(...[start - 1, start, end - 1, end].map((startedAt) => ({ startedAt })));
    const range = { from: iso(start - HOUR_MS), to: iso(end + 30 * HOUR_MS) };
    const { totals, series } = await stats({ ...range, bucket: "day", tz });
    expect(series.map((point) => point.calls)).toEqual([1, 2, 1, 0]);
    expect(series[1]).toMatchObject({ start: iso(start), end: iso(end) });
    expect(totals.calls).toBe(4);
  },
);

test.each([
  [{ from: "2026-01-01", to: "2026-02-01", bucket: "minute" }, /more than 5000 buckets/],
  [{ from: "0001-01-01", to: "9999-01-01" }, /more than 5000 buckets/],
  [{ from: "2026-01-02", to: "2026-01-01" }, /later than/],
  [{ tz: "IST" }, /IANA/],
  [{ tz: "Mars/Olympus" }, /IANA/],
])("rejects %j", async (query, message) => {
  await expect(createHistoryFixture().stats(query)).rejects.toThrow(message);
});

test("a range from before 1970 to far ahead holds everything", async () => {
  const { call, stats, waste } = createHistoryFixture();
  await call({ outcome: "cancelled" });
  const { totals, bucket } = await stats({ from: "1960-01-01", to: "2100-01-01" });
  expect([bucket, totals.calls]).toEqual(["month", 1]);
  const { items } = await waste({ from: "0001-01-01", to: "9999-12-31" });
  expect(items).toMatchObject([{ name: "cancelled", wastedInputTokens: 100 }]);
});
