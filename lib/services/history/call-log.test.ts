import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { callSchema } from "#contract/calls.ts";
import { createHistoryFixture, iso, NOW } from "#tests/support/history.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";

test("pages of every filter, common or rare, hold just the matching calls, newest first", async () => {
  const { call, calls } = createHistoryFixture();
  const random = createSeededRandom(7);
  const pickRarely = (odds, rare, usual) => (random(1, odds) === 1 ? rare : usual);
  const records = await call(
    ...Array.from({ length: 3000 }, (_, index) => ({
      startedAt: NOW - 3000 + index,
      providerId: pickRarely(3, "spare", "main"),
      model: pickRarely(100, "rare", `model-${random(1, 9)}`),
      project: pickRarely(80, "web", null),
      agentType: pickRarely(2, "review", null),
      subject: pickRarely(70, "!1", "!2"),
      keyId: pickRarely(90, "ci", "admin"),
      activityId: pickRarely(100, "job", null),
      outcome: pickRarely(120, "queue_full", pickRarely(9, "cancelled", "ok")),
      providerRateLimits: pickRarely(100, 2, 0),
    })),
  );
  const cases = [
    [{ provider: "spare" }, (one) => one.providerId === "spare"],
    [{ model: "rare" }, (one) => one.model === "rare"],
    [{ project: "web", provider: "main" }, (c) => c.project === "web" && c.providerId === "main"],
    [{ key: "ci", to: iso(NOW - 900) }, (one) => one.keyId === "ci" && one.startedAt < NOW - 900],
    [{ outcome: "failed" }, (one) => one.outcome === "queue_full"],
    [{ providerRateLimited: "true" }, (one) => one.providerRateLimits > 0],
    [{ subject: "!1" }, (one) => one.subject === "!1"],
    [{ subject: "!1", agentType: "review" }, (one) => one.subject === "!1" && one.agentType],
    [{ subject: "!2", project: "web" }, (one) => one.subject === "!2" && one.project === "web"],
    [{ activity: "job", outcome: "ok" }, (one) => one.activityId && one.outcome === "ok"],
    [{ wasteCause: "any", model: "model-1" }, (c) => c.outcome !== "ok" && c.model === "model-1"],
    [{ wasteCause: "queue_full" }, (one) => one.outcome === "queue_full"],
    [
      { wasteCause: "cancelled", model: "model-2" },
      (one) => one.outcome === "cancelled" && one.model === "model-2",
    ],
    [
      { wasteCause: "cancelled", subject: "!2", provider: "spare" },
      (one) => one.outcome === "cancelled" && one.subject === "!2" && one.providerId === "spare",
    ],
    [{ wasteCause: "any", subject: "!2" }, (one) => one.outcome !== "ok" && one.subject === "!2"],
    [{ from: iso(NOW - 10) }, (one) => one.startedAt >= NOW - 10],
  ];
  for (const [filter, matches] of cases) {
    const ids = [];
    let cursor: string | undefined;
    do {
      const page = await calls({ ...filter, cursor, limit: "4" });
      ids.push(...page.items.map((item) => item.id));
      cursor = page.nextCursor ?? undefined;
    } while (cursor);
    const expected = records.filter(matches).map((one) => one.id);
    expect(expected.length).toBeGreaterThan(4);
    expect(ids, JSON.stringify(filter)).toEqual(expected.reverse());
  }
});

test("a rare filter finds its calls among over a thousand groups", async () => {
  const { call, calls } = createHistoryFixture();
  const records = await call(
    ...Array.from({ length: 1400 }, (_, index) => ({
      startedAt: NOW - 3000 + index,
      providerId: index < 1200 ? "rare" : "main",
      model: `model-${(index * 7) % 1100}`,
    })),
  );
  const { items } = await calls({ provider: "rare", limit: "5" });
  const newest = records.slice(1195, 1200).reverse();
  expect(items.map(({ id }) => id)).toEqual(newest.map(({ id }) => id));
});

test("a call reads back whole, with its attempts", async () => {
  const { call, get } = createHistoryFixture();
  const attempt = { providerId: "main", errorCode: null, retryAfterMs: null };
  const rejectedAttempt = {
    ...attempt,
    offsetMs: 0,
    durationMs: 5,
    status: 429,
    result: "rate_limit",
  };
  const successfulAttempt = { ...attempt, offsetMs: 30, durationMs: 70, status: 200, result: "ok" };
  const records = await call(
    {
      waitedMs: 30,
      attemptLog: [successfulAttempt],
      streamed: true,
      project: "a/b",
      cacheWriteTokens: 3,
    },
    {
      waitedMs: 25,
      attempts: 2,
      providerRateLimits: 1,
      attemptLog: [rejectedAttempt, successfulAttempt],
    },
  );
  for (const record of records) {
    const { json } = await get("/api/calls/{id}", {}, { id: record.id });
    expect(callSchema.parse(json)).toEqual({
      ...record,
      costUsd: null,
      poolId: null,
      blockedBy: [],
      cancelledWhileQueued: false,
      startedAt: iso(NOW),
      wasteCause: null,
    });
  }
  for (const id of ["1", "nonsense"]) {
    await expect(get("/api/calls/{id}", {}, { id })).rejects.toMatchObject({ code: "not_found" });
  }
});

test("an export holds every call once, and no cell that could run as a formula", async () => {
  const { call, get } = createHistoryFixture();
  const formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", '=A1\n"x"'];
  const records = await call(
    ...Array.from({ length: 1200 }, () => ({ subject: "合并, a;b" })),
    ...formulas.map((model) => ({ model })),
  );
  let text = "";
  for await (const batch of (await get("/api/calls.csv")).content) text += batch;
  const rows = parse(text, { columns: true, bom: true }).reverse();
  expect(rows.map((row) => row.id)).toEqual(records.map((one) => one.id));
  expect(rows[0]).toMatchObject({ subject: "合并, a;b", inputTokens: "100", project: "" });
  expect(rows.slice(1200).map((row) => row.model)).toEqual(formulas.map((cell) => `'${cell}`));
});
