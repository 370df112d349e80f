import { expect, test } from "vitest";
import { insertRows } from "#db/queries/rows.ts";
import { activity } from "#db/schema/activities.ts";
import { createActivityRow } from "#services/history/activity-row.ts";
import { createActivityFixture } from "#tests/support/activities.ts";
import { iso } from "#tests/support/history.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";

function insertActivities({ history }, rows) {
  return history.transact((db) => insertRows(db, activity, rows));
}

async function listAllIds(fixture, query) {
  const ids = [];
  let cursor: string | undefined;
  do {
    const page = await fixture.list({ ...query, limit: 700, cursor });
    ids.push(...page.items.map(({ id }) => id));
    cursor = page.nextCursor ?? undefined;
  } while (cursor);
  return ids;
}

test("paging gives exactly the matches, newest first, in a table too large for one scan", async () => {
  const fixture = await createActivityFixture();
  const random = createSeededRandom(7);
  const rows = Array.from({ length: 20_000 }, (_, n) =>
    createActivityRow({
      id: `job${n}`,
      origin: "imported",
      keyId: "admin",
      status: ["completed", "failed", "lost"][n % 2 ? random(1, 2) : 0],
      project: (n % 2 === 0) !== (random(1, 500) === 1) ? "even" : "odd",
      reason: random(1, 100) === 1 ? "rare" : null,
      createdAt: random(0, 50),
      endedAt: random(100, 150),
    }),
  );
  await insertActivities(fixture, rows);
  const expected = (matches, time = "createdAt") =>
    rows
      .filter(matches)
      .reverse()
      .sort((a, b) => b[time] - a[time])
      .map(({ id }) => id);

  expect(await listAllIds(fixture, { project: "even", status: "failed,lost" })).toEqual(
    expected((row) => row.project === "even" && row.status !== "completed"),
  );
  expect(await listAllIds(fixture, { project: "odd", reason: "rare" })).toEqual(
    expected((row) => row.project === "odd" && row.reason === "rare"),
  );
  expect(await listAllIds(fixture, { from: iso(10), to: iso(14) })).toEqual(
    expected((row) => row.createdAt >= 10 && row.createdAt < 14),
  );
  expect(await listAllIds(fixture, { endedTo: iso(140), reason: "rare", from: iso(5) })).toEqual(
    expected((row) => row.endedAt < 140 && row.reason && row.createdAt >= 5, "endedAt"),
  );
});

test("each label filters, and a model may be named with or without its provider", async () => {
  const fixture = await createActivityFixture();
  await fixture.start("a", {
    model: "router/vendor/large",
    agentType: "review",
    subject: "__proto__",
  });
  await fixture.start("b", { model: "vendor/small", parentId: "a", subject: "other" });
  expect(await listAllIds(fixture, { model: "vendor/large" })).toEqual(["a"]);
  expect(await listAllIds(fixture, { model: "vendor/small" })).toEqual(["b"]);
  expect(await listAllIds(fixture, { provider: "router", agentType: "review" })).toEqual(["a"]);
  expect(await listAllIds(fixture, { subject: "__proto__" })).toEqual(["a"]);
  expect(await listAllIds(fixture, { parentId: "a" })).toEqual(["b"]);
  await expect(fixture.list({ cursor: "nonsense" })).rejects.toMatchObject({ code: "invalid" });
});

test("pruning keeps the ended children of a parent that is still there", async () => {
  const fixture = await createActivityFixture();
  for (const id of ["old", "running"]) await fixture.start(id);
  await fixture.start("child", { parentId: "running" });
  for (const id of ["old", "child"]) await fixture.finish(id);
  await fixture.history.storage.write.pruneEndedActivities(fixture.clock.now() + 1);
  expect(await listAllIds(fixture, {})).toEqual(["child", "running"]);
});

test("the first page holds an old match of two common filters, and none means no cursor", async () => {
  const fixture = await createActivityFixture();
  const rows = [];
  const add = (id, project, agentType, at) => {
    const known = { origin: "managed", keyId: "admin", status: "completed" } as const;
    rows.push(createActivityRow({ ...known, id, project, agentType, createdAt: at, endedAt: at }));
  };

  add("old", "web", "review", 0);
  for (let n = 1; n < 9000; n++) {
    add(`web${n}`, "web", "plan", n);
    add(`api${n}`, "api", "review", n);
  }
  await insertActivities(fixture, rows);
  for (const order of [{}, { endedFrom: iso(0) }]) {
    const found = await fixture.list({ project: "web", agentType: "review", ...order });
    expect(found).toMatchObject({ items: [{ id: "old" }], nextCursor: null });
    const none = await fixture.list({ project: "api", agentType: "plan", ...order });
    expect(none).toEqual({ items: [], nextCursor: null });
  }
});

test("an imported activity can be read only while its import is committed", async () => {
  const fixture = await createActivityFixture();
  const fields = { origin: "imported", keyId: "owner", status: "completed" } as const;
  const row = createActivityRow({ ...fields, id: "past", importId: "file", createdAt: 0 });
  await insertActivities(fixture, [row]);
  await fixture.history.imports.stage("file", []);
  await expect(fixture.get("past")).rejects.toMatchObject({ code: "not_found" });
  await expect(fixture.start("past")).rejects.toMatchObject({ code: "conflict" });
  await fixture.history.imports.commit("file");
  expect(await fixture.get("past")).toMatchObject({ origin: "imported" });
  await fixture.history.imports.undo("file");
  await expect(fixture.get("past")).rejects.toMatchObject({ code: "not_found" });
});
