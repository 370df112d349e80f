import { setImmediate } from "node:timers/promises";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { AuditLog } from "#services/auth/audit-log.ts";
import { Cipher } from "#services/auth/cipher.ts";
import { AlertService } from "#services/monitoring/alerts/alert-service.ts";
import { watchForAlerts } from "#services/monitoring/alerts/watch.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { createActivityFixture } from "./activities.ts";
import { createCallFixture } from "./call-fixture.ts";
import type { ConfigurationFields } from "./configuration.ts";
import { startReceiver } from "./receiver.ts";

/** Less than the delivery timeout, which a larger step would trigger. */
const STEP_MS = 5000;

const cipher = new Cipher("secret of the tests");

/** One alert on a real database, history service and schedulers, with a receiver and a fake clock. */
export async function createAlertFixture(
  rule = {},
  fields: ConfigurationFields = {},
  isReplicated = false,
) {
  const activityFixture = await createActivityFixture(fields);
  const { storage, writeQueue, history, client, clock, waitUntilIdle } = activityFixture.history;
  const calls = createCallFixture(
    { main: { concurrency: 1, maxWaitMs: 2 ** 31 - 1 } },
    null,
    new FakeClock(clock.now()),
  );
  const receiver = await startReceiver();
  const startAlerts = async () => {
    const alerts = await AlertService.load({
      storage,
      writeQueue,
      cipher,
      isReplicated,
      auditLog: new AuditLog(storage, clock),
      clock,
      log: pino({ level: "silent" }),
    });
    const { activities } = activityFixture;
    const watch = watchForAlerts(alerts, {
      callRecords: history.recorder.records,
      activities,
      callScheduler: calls.scheduler,
      apiKeyStore: { rows: new Map(), isKeyActive: () => true },
      keySpends: history.keySpends,
      clock,
    });
    const close = () => {
      watch.cancel();
      alerts.close();
    };
    return { alerts, close };
  };
  let current = await startAlerts();
  onTestFinished(() => {
    current.close();
    receiver.close();
  });
  const { id, secret } = await current.alerts.create({ name: "ops", url: receiver.url, ...rule });
  const getNextDueAt = () => current.alerts.channels.get(id)?.outbox.nextMessage?.dueAt ?? Infinity;

  /** Advances both clocks, and waits for a delivery attempt of every message that is due. */
  async function advanceTime(durationMs = 0) {
    for (let remainingMs = durationMs; remainingMs >= 0; remainingMs -= STEP_MS) {
      for (const fakeClock of [calls.clock, clock])
        fakeClock.advance(Math.min(remainingMs, STEP_MS));
      await waitUntilIdle();
      while (getNextDueAt() <= clock.monotonicNow()) {
        await setImmediate();
        clock.advance(0);
      }
    }
  }

  return {
    id,
    secret,
    client,
    writeQueue,
    clock,
    activityFixture,
    calls,
    receiver,
    advanceTime,
    get alerts() {
      return current.alerts;
    },
    getAlert: () => current.alerts.get(id),
    getMessages: () => receiver.requests.map(({ body }) => JSON.parse(body)),
    getTypes: () => receiver.requests.map(({ body }) => JSON.parse(body).type),
    async recordCall(call = {}) {
      await activityFixture.history.call(call);
      await advanceTime();
    },
    async restart(onStopped = () => {}) {
      current.close();
      await writeQueue.flush();
      onStopped();
      current = await startAlerts();
    },
  };
}
