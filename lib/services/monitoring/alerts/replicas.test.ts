import { expect, test } from "vitest";
import { createAlertFixture } from "#tests/support/alerts.ts";

const rateLimitedCall = { outcome: "rate_limited", status: 429 };

test("a message is stored before it is sent, so the next leader does not fire it again", async () => {
  const fixture = await createAlertFixture({}, {}, true);
  const storedIds = [];
  fixture.receiver.respond = (response) => {
    const progress = fixture.client.prepare("select progress from alert").pluck().get();
    storedIds.push(...JSON.parse(progress).pending.map(({ id }) => id));
    response.end();
  };
  await fixture.recordCall(rateLimitedCall);
  await fixture.restart();
  await fixture.recordCall(rateLimitedCall);
  expect(fixture.receiver.requests.map(({ headers }) => headers["webhook-id"])).toEqual(storedIds);
  expect(storedIds).toHaveLength(1);
});

test("a leader that cannot write holds a message until it can", async () => {
  const fixture = await createAlertFixture({}, {}, true);
  fixture.client.pragma("query_only = true");
  await fixture.activityFixture.history.call(rateLimitedCall);
  for (let round = 0; round < 3; round++) {
    fixture.clock.advance(1000);
    await fixture.activityFixture.history.waitUntilIdle();
  }
  expect(fixture.getAlert()).toMatchObject({ pendingMessages: 1, lastDelivery: null });
  expect(fixture.getTypes()).toEqual([]);
  fixture.client.pragma("query_only = false");
  await fixture.writeQueue.flush();
  await fixture.advanceTime(1000);
  expect(fixture.getTypes()).toEqual(["calls.rate_limited"]);
});

test("a handover waits for the message in flight, and the next leader does not repeat it", async () => {
  const fixture = await createAlertFixture({}, {}, true);
  const { promise: response, resolve } = Promise.withResolvers();
  fixture.receiver.respond = resolve;
  await fixture.activityFixture.history.call(rateLimitedCall);
  fixture.clock.advance(0);
  await response;
  const drained = fixture.alerts.drain(1000);
  (await response).end();
  await drained;
  await fixture.restart();
  expect(fixture.getAlert()).toMatchObject({ pendingMessages: 0, lastDelivery: { ok: true } });
});
