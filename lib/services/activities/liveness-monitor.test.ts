import { expect, test } from "vitest";
import { MINUTE_MS } from "#core/time.ts";
import { createActivityFixture, operator } from "#tests/support/activities.ts";
import { MAX_OPEN_POLLS } from "./bounds.ts";

const quick = { initialWaitMs: 1000, pollIntervalMs: 100 };

test("each timing comes from the activity, else its category, else the settings", async () => {
  const fixture = await createActivityFixture({
    settings: { initialWaitMs: 1, pollIntervalMs: 2, timeoutMs: 3 },
    categories: { deep: { initialWaitMs: 10, pollIntervalMs: 20 } },
  });
  const activity = await fixture.start("a", { category: "deep", initialWaitMs: 0 });
  expect(activity).toMatchObject({ initialWaitMs: 0, pollIntervalMs: 20, timeoutMs: 3 });
});

test("an activity is lost three intervals after its initial wait or its last heartbeat", async () => {
  const fixture = await createActivityFixture();
  for (const id of ["no-heartbeat", "with-heartbeat", "calling"]) await fixture.start(id, quick);
  const call = await fixture.join("calling");
  fixture.clock.advance(1299);
  await fixture.heartbeat("with-heartbeat");
  expect(await fixture.getStatuses("no-heartbeat")).toEqual(["running"]);
  fixture.clock.advance(1);
  expect(await fixture.getStatuses("no-heartbeat", "with-heartbeat")).toEqual(["lost", "running"]);
  fixture.clock.advance(299);
  expect(await fixture.getStatuses("with-heartbeat", "calling")).toEqual(["lost", "running"]);
  await call.end();
  fixture.clock.advance(299);
  expect(await fixture.getStatuses("calling")).toEqual(["running"]);
  fixture.clock.advance(1);
  expect(await fixture.getStatuses("calling")).toEqual(["lost"]);
});

test("a queued activity stays alive while it is polled, and times out from its start", async () => {
  const fixture = await createActivityFixture({ settings: { activityConcurrency: 1 } });
  await fixture.start("holder");
  await fixture.start("asked", { ...quick, timeoutMs: 500 });
  await fixture.start("only-looked-at", quick);
  const poll = fixture.get("asked", { query: { waitMs: MINUTE_MS }, principal: operator });
  const peek = fixture.get("only-looked-at", { query: { waitMs: MINUTE_MS, peek: "true" } });
  await fixture.waitUntilIdle();
  fixture.clock.advance(5000);
  expect(await peek).toMatchObject({ status: "lost" });
  await fixture.finish("holder");
  expect(await poll).toMatchObject({ status: "running" });
  fixture.clock.advance(499);
  expect(await fixture.getStatuses("asked")).toEqual(["running"]);
  fixture.clock.advance(1);
  expect(await fixture.get("asked")).toMatchObject({
    status: "timed_out",
    error: "Still running after 500 ms",
  });
});

test("a read-only key's poll does not keep an activity alive", async () => {
  const fixture = await createActivityFixture();
  await fixture.start("a", quick);
  const principal = { role: "reader", keyId: "viewer" };
  const poll = fixture.get("a", { query: { waitMs: MINUTE_MS }, principal });
  await fixture.waitUntilIdle();
  fixture.clock.advance(5000);
  expect(await poll).toMatchObject({ status: "lost" });
});

test.each(["down", "suspended"])(
  "time during which Headgate was %s does not count toward the heartbeat timeout",
  async (how) => {
    const fixture = await createActivityFixture({ settings: { activityConcurrency: 1 } });
    for (const id of ["running", "queued"]) await fixture.start(id, { ...quick, initialWaitMs: 0 });
    fixture.clock.advance(290);
    if (how === "down") await fixture.restart(60 * MINUTE_MS);
    else fixture.clock.jump(60 * MINUTE_MS);
    fixture.clock.advance(0);
    fixture.clock.advance(299);
    expect(await fixture.getStatuses("running", "queued")).toEqual(["running", "queued"]);
    fixture.clock.advance(1);
    expect(await fixture.getStatuses("running")).toEqual(["lost"]);
  },
);

test("a parent's poll returns at once on a child's timeout, even one that fell between two polls", async () => {
  const fixture = await createActivityFixture();
  const { revision } = await fixture.start("parent");
  await fixture.start("child", { parentId: "parent", timeoutMs: 50 });
  const waiting = fixture.get("parent", { query: { waitMs: MINUTE_MS } });
  await fixture.waitUntilIdle();
  fixture.clock.advance(50);
  const endedStatuses = { status: "running", children: [{ id: "child", status: "timed_out" }] };
  expect(await waiting).toMatchObject(endedStatuses);
  expect(await fixture.get("parent", { query: { waitMs: MINUTE_MS, revision } })).toMatchObject(
    endedStatuses,
  );
});

test("a poll ends after waitMs, or when its signal aborts", async () => {
  const fixture = await createActivityFixture({ settings: { activityConcurrency: 1 } });
  await fixture.start("holder");
  const starting = fixture.start("waiter", { ...quick, waitMs: 2000 });
  await fixture.waitUntilIdle();
  fixture.clock.advance(2000);
  expect(await starting).toMatchObject({ status: "queued" });
  const caller = new AbortController();
  const waiting = fixture.get("waiter", { query: { waitMs: MINUTE_MS }, signal: caller.signal });
  await fixture.waitUntilIdle();
  caller.abort();
  await waiting;
  fixture.clock.advance(300);
  expect(await fixture.getStatuses("waiter")).toEqual(["lost"]);
});

test("at the bound on open polls, a start that would wait is rejected before it is made", async () => {
  const fixture = await createActivityFixture();
  await fixture.start("job");
  const wait = () => fixture.get("job", { query: { waitMs: 1000 } });
  const open = Array.from({ length: MAX_OPEN_POLLS }, wait);
  await expect(wait()).rejects.toMatchObject({ code: "queue_full" });
  await expect(fixture.start("next", { waitMs: 1 })).rejects.toMatchObject({ code: "queue_full" });
  expect(fixture.getLiveView().running).toBe(1);
  fixture.clock.advance(1000);
  await Promise.all(open);
  expect(await fixture.start("next", { waitMs: 1 })).toMatchObject({ status: "running" });
});

test("repeating a start shows the first request, and does not count as a heartbeat once it runs", async () => {
  const fixture = await createActivityFixture();
  await fixture.start("job", { ...quick, initialWaitMs: 0, ifBusy: "reject", waitMs: 5 });
  fixture.clock.advance(299);
  expect(await fixture.start("job")).toMatchObject({
    status: "running",
    ifBusy: "reject",
    waitMs: 5,
  });
  fixture.clock.advance(1);
  expect(await fixture.getStatuses("job")).toEqual(["lost"]);
});

test("a call that is rejected on arrival does not count as a heartbeat", async () => {
  const fixture = await createActivityFixture();
  await fixture.start("job", { ...quick, initialWaitMs: 0, maxTokens: 1 });
  await fixture.call("job");
  fixture.clock.advance(299);
  await expect(fixture.call("job")).rejects.toMatchObject({ code: "budget_exceeded" });
  fixture.clock.advance(1);
  expect(await fixture.get("job")).toMatchObject({ status: "lost", reason: "budget_exceeded" });
});

test("the heartbeat timeout of a restored activity starts after startupGraceMs", async () => {
  const fixture = await createActivityFixture();
  await fixture.start("job", quick);
  await fixture.restart(60_000, { startupGraceMs: 5000 });
  fixture.clock.advance(5299);
  expect(await fixture.getStatuses("job")).toEqual(["running"]);
  fixture.clock.advance(1);
  expect(await fixture.getStatuses("job")).toEqual(["lost"]);
});
