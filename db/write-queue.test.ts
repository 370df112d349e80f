import { setImmediate as nextIteration } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { pino } from "pino";
import { expect, test, vi } from "vitest";
import {
  buildRecord,
  createHistoryFixture,
  createTempDatabaseFile,
  iso,
  NOW,
} from "#tests/support/history.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { MAX_BUFFERED_RECORDS, WriteQueue } from "./write-queue.ts";

const healthy = { writable: true, bufferedRecords: 0, droppedRecords: 0 };

test("a record is committed when appendRecord resolves", async () => {
  const file = createTempDatabaseFile();
  const first = createHistoryFixture({}, file);
  const [{ id }] = await first.call({});
  first.client.close();
  expect((await createHistoryFixture({}, file).calls()).items).toMatchObject([{ id }]);
});

test("a call whose id was used before the clock was set back is kept too", async () => {
  const file = createTempDatabaseFile();
  await createHistoryFixture({}, file).call({ model: "before" });
  const later = createHistoryFixture({}, file);
  await later.call({ model: "after" });
  expect((await later.calls()).items).toMatchObject([{ model: "after" }, { model: "before" }]);
});

test("under a lock, records are buffered, queries succeed, and recovery is automatic", async () => {
  const file = createTempDatabaseFile();
  const { call, clock, stats, waitUntilIdle, writeQueue } = createHistoryFixture({}, file);
  await call({});
  await stats();
  const other = new Sqlite(file).exec("begin immediate");
  await call({}, {});
  clock.advance(1000);
  expect(writeQueue.getHealth()).toEqual({
    writable: false,
    bufferedRecords: 2,
    droppedRecords: 0,
  });
  expect((await stats()).totals.calls).toBe(1);

  other.close();
  clock.advance(250);
  await waitUntilIdle();
  expect(writeQueue.getHealth()).toEqual(healthy);
  expect((await stats()).totals.calls).toBe(3);
});

test("a full database loses no record once it has free space", async () => {
  const { call, clock, stats, waitUntilIdle, client, writeQueue } = createHistoryFixture();
  client.pragma("max_page_count = 1");
  await call(...Array(700).fill({}));
  expect(writeQueue.getHealth()).toMatchObject({ writable: false, bufferedRecords: 700 });

  client.pragma("max_page_count = 100000");
  clock.advance(250);
  await waitUntilIdle();
  expect(writeQueue.getHealth()).toEqual(healthy);
  expect((await stats()).totals.calls).toBe(700);
});

test("the buffer is bounded, and counts dropped records", async () => {
  const { record, write, client, writeQueue } = createHistoryFixture();
  client.pragma("max_page_count = 1");
  await write(Array(MAX_BUFFERED_RECORDS + 3).fill(record({})));
  expect(writeQueue.getHealth()).toMatchObject({
    bufferedRecords: MAX_BUFFERED_RECORDS,
    droppedRecords: 3,
  });
});

test("closing writes the records of the current event-loop iteration", async () => {
  const file = createTempDatabaseFile();
  const { record, client, writeQueue } = createHistoryFixture({}, file);
  void writeQueue.appendRecord(record({}));
  await writeQueue.close(0);
  client.close();
  await nextIteration();
  expect((await createHistoryFixture({}, file).stats()).totals.calls).toBe(1);
});

test("each listener receives each record, even if another throws", async () => {
  const { call, history } = createHistoryFixture();
  const received = [];
  history.recorder.records.subscribe(() => {
    throw new Error("broken");
  });
  history.recorder.records.subscribe((record) => received.push(record));
  expect(received).toEqual(await call({}, {}));
});

test("start times follow a wall clock that is corrected, and ids stay unique", async () => {
  const { call, calls, clock } = createHistoryFixture();
  const records = await call({ model: "before" });
  for (const stepMs of [3 * 3_600_000, -3 * 3_600_000]) {
    clock.stepWallClock(stepMs);
    records.push(...(await call({ model: String(stepMs) })));
  }
  const stored = (await calls()).items.map(({ id, startedAt }) => [id, Date.parse(startedAt)]);
  expect(stored.sort()).toEqual(records.map(({ id, startedAt }) => [id, startedAt]).sort());
});

test("closing rejects, with the count, when records cannot be written", async () => {
  const { call, client, writeQueue } = createHistoryFixture();
  client.pragma("query_only = on");
  await call({}, {});
  await expect(writeQueue.close(0)).rejects.toThrow("2 call records and 0 changed rows were lost");
});

test("a report writes nothing when no event is pending", async () => {
  const { call, stats, waste, calls, client } = createHistoryFixture();
  await call({});
  await stats();
  const changeCount = client.prepare("select total_changes()").pluck();
  const before = changeCount.get();
  await Promise.all([
    stats({ from: iso(NOW - 7), to: iso(NOW + 7) }),
    waste({ by: "model" }),
    calls(),
  ]);
  expect(changeCount.get()).toBe(before);
});

test("appendRecord tells a committed record from a buffered one", async () => {
  const { writeQueue, client } = createHistoryFixture();
  expect(await writeQueue.appendRecord(buildRecord({}))).toBe(true);
  client.pragma("query_only = true");
  expect(await writeQueue.appendRecord(buildRecord({}))).toBe(false);
  expect(await writeQueue.appendRecord(buildRecord({}))).toBe(false);
});

test("an abandoned queue settles what is pending, even in flight, and writes nothing", async () => {
  const writeBatch = vi.fn(() => new Promise(() => {}));
  const clock = new FakeClock();
  const writeQueue = new WriteQueue({ write: { writeBatch } }, clock, pino({ enabled: false }));
  const appendAndFlush = () => [writeQueue.appendRecord(buildRecord({})), writeQueue.flush()];
  const inFlight = appendAndFlush();
  await nextIteration();
  await nextIteration();
  const queued = appendAndFlush();
  writeQueue.abandon();
  for (const results of [inFlight, queued, appendAndFlush()].map((all) =>
    Promise.allSettled(all),
  )) {
    expect(await results).toMatchObject([
      { value: false },
      { reason: { code: "storage_unavailable" } },
    ]);
  }
  await writeQueue.close(0);
  expect(writeBatch).toHaveBeenCalledOnce();
  expect(clock.hasTimers).toBe(false);
});
