import { expect, test } from "vitest";
import { createShuttingDownError } from "#core/errors.ts";
import { HOUR_MS } from "#core/time.ts";
import { createActivityFixture, otherClient, owner } from "#tests/support/activities.ts";
import { MAX_OPEN_LEASES } from "./bounds.ts";

const shortTimings = { initialWaitMs: 0, pollIntervalMs: 100 };

async function createLeaseFixture(fields = {}) {
  const fixture = await createActivityFixture(fields);
  async function openLease(id: string, principal = owner) {
    const controller = new AbortController();
    const events = await fixture.activities.openLease(id, { principal, signal: controller.signal });
    return {
      close: (reason?) => controller.abort(reason),
      readStatuses: () => Array.fromAsync(events, (event) => event?.status ?? "keep-alive"),
    };
  }
  async function expectLostAfter(id: string, delayMs: number) {
    fixture.clock.advance(delayMs - 1);
    expect(await fixture.getStatuses(id)).not.toEqual(["lost"]);
    fixture.clock.advance(1);
    expect(await fixture.getStatuses(id)).toEqual(["lost"]);
  }
  return Object.assign(fixture, { openLease, expectLostAfter });
}

test("a lease sends each status and a keep-alive every 15 s, and ends with the activity", async () => {
  const fixture = await createLeaseFixture({ settings: { activityConcurrency: 1 } });
  await fixture.start("holder");
  await fixture.start("a", shortTimings);
  const lease = await fixture.openLease("a");
  fixture.clock.advance(15_000);
  await fixture.finish("holder");
  fixture.clock.advance(30_000);
  await fixture.finish("a");
  expect((await lease.readStatuses()).join(" ")).toBe(
    "queued queued running keep-alive keep-alive completed",
  );
  expect(await (await fixture.openLease("a")).readStatuses()).toEqual(["completed"]);
});

test.each([
  ["default", {}],
  ["short", shortTimings],
])("with %s timings, an activity is lost 10 s after its last lease closes", async (_, timings) => {
  const fixture = await createLeaseFixture();
  await fixture.start("a", timings);
  const [first, second] = [await fixture.openLease("a"), await fixture.openLease("a")];
  first.close();
  fixture.clock.advance(60_000);
  second.close();
  await fixture.expectLostAfter("a", 10_000);
  expect((await fixture.get("a")).error).toContain("closed its lease");
});

test("a grant does not extend the timeout of a lease that closed while queued", async () => {
  const fixture = await createLeaseFixture({ settings: { activityConcurrency: 1 } });
  await fixture.start("holder");
  await fixture.start("a");
  (await fixture.openLease("a")).close();
  fixture.clock.advance(4000);
  await fixture.get("a");
  await fixture.finish("holder");
  await fixture.expectLostAfter("a", 6000);
});

test("a new lease cancels the timeout", async () => {
  const fixture = await createLeaseFixture();
  await fixture.start("a");
  (await fixture.openLease("a")).close();
  fixture.clock.advance(9999);
  await fixture.openLease("a");
  fixture.clock.advance(HOUR_MS);
  expect(await fixture.getStatuses("a")).toEqual(["running"]);
});

test.each(["heartbeat", "call"])("a %s after the close restores the timers", async (method) => {
  const fixture = await createLeaseFixture();
  await fixture.start("a", { initialWaitMs: 0 });
  (await fixture.openLease("a")).close();
  fixture.clock.advance(9999);
  await fixture[method]("a");
  await fixture.expectLostAfter("a", 180_000);
});

test.each(["ok", "cancelled"])(
  "a call in flight at the close, which ends %s, only restarts the 10 s",
  async (outcome) => {
    const fixture = await createLeaseFixture();
    await fixture.start("a");
    const lease = await fixture.openLease("a");
    const call = await fixture.join("a");
    lease.close();
    fixture.clock.advance(20_500);
    await call.end({ outcome });
    await fixture.expectLostAfter("a", 10_000);
  },
);

test("a lease that the server closes restores the timers, also over a restart", async () => {
  const fixture = await createLeaseFixture();
  await fixture.start("a", { initialWaitMs: 0 });
  const lease = await fixture.openLease("a");
  fixture.clock.advance(HOUR_MS);
  lease.close(createShuttingDownError(0));
  await fixture.waitUntilIdle();
  fixture.clock.advance(60_000);
  await fixture.openLease("a");
  await fixture.restart(HOUR_MS);
  await fixture.expectLostAfter("a", 180_000);
});

test("a stall of the server does not count toward the 10 s", async () => {
  const fixture = await createLeaseFixture();
  await fixture.start("a");
  (await fixture.openLease("a")).close();
  fixture.clock.jump(60_000);
  await fixture.expectLostAfter("a", 9000);
});

test("a lease does not extend timeoutMs", async () => {
  const fixture = await createLeaseFixture();
  await fixture.start("a", { timeoutMs: 1000 });
  const lease = await fixture.openLease("a");
  fixture.clock.advance(1000);
  expect(await lease.readStatuses()).toEqual(["running", "timed_out"]);
});

test("another key gets no lease, and the number of leases is bounded", async () => {
  const fixture = await createLeaseFixture();
  await fixture.start("a");
  await expect(fixture.openLease("a", otherClient)).rejects.toMatchObject({ code: "not_found" });
  const leases = await Array.fromAsync({ length: MAX_OPEN_LEASES }, () => fixture.openLease("a"));
  await expect(fixture.openLease("a")).rejects.toMatchObject({ code: "queue_full" });
  leases[0].close();
  await expect(fixture.openLease("a")).resolves.toBeDefined();
});
