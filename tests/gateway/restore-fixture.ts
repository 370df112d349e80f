import { setImmediate } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { getFirstCallIdAt } from "#contract/call-id.ts";
import { buildRecord } from "../support/history.ts";
import { startFakeClockServer } from "./fake-clock-server.ts";

const work = {
  kind: "inference",
  isModelAmbiguous: false,
  mayRunInBackground: false,
  toolModels: [],
  usageKind: "input_and_output",
  isUnmetered: false,
};

let callCount = 0;

/** A server on a fake clock, whose `CallControlService` is driven as a replica would drive it. */
export async function startLeader(providerFields = {}, storage?, startAt?) {
  const server = await startFakeClockServer(providerFields, storage, startAt);
  const { callControl, clock } = server;
  onTestFinished(() => callControl.close());
  const permits = new Map();
  const cancellations = [];
  callControl.cancellations.subscribe((cancellation) => cancellations.push(cancellation));

  function buildSnapshot(state, fields = {}) {
    const { keyId = server.keyId, providerId = "main", poolId = null, waitedMs = 0 } = fields;
    const callId = String(getFirstCallIdAt(clock.now()) + (callCount++ % 1000));
    const isRunning = state === "running";
    const labels = { project: null, agentType: null, subject: null };
    const principal = { role: "client", keyId };
    const startedAt = clock.now() - waitedMs;
    return {
      start: { type: "started", callId, principal, providerId, poolId, startedAt, labels },
      request: {
        type: "initial",
        callId,
        model: "test-model",
        work,
        credential: null,
        accountKeys: null,
        activityId: null,
        loop: null,
        slot: {
          priority: null,
          estimatedInputTokens: 100,
          maxOutputTokens: null,
          maxWaitMs: 60_000,
          clientTimeoutMs: null,
          ...fields.slot,
        },
        ...fields.request,
      },
      state,
      permit: isRunning ? { providerId, error: null, waitedMs, ...fields.permit } : null,
      attemptCount: isRunning ? 1 : 0,
      isAccepted: false,
      ageMs: waitedMs,
      waitedMs,
    };
  }

  return {
    ...server,
    /** By call id, in the order of their arrival. */
    permits,
    cancellations,
    buildSnapshot,
    restore: (...snapshots) =>
      callControl.restoreCalls(snapshots, (callId, permit) => permits.set(callId, permit)),
    /** Starts a new call, and returns its snapshot once it is running or queued. */
    async startCall(fields = {}) {
      const snapshot = buildSnapshot("waiting", fields);
      callControl.report(snapshot.start);
      void callControl.acquire(snapshot.request).then((permit) => {
        permits.set(snapshot.start.callId, permit);
        if (permit.providerId)
          Object.assign(snapshot, { state: "running", permit, attemptCount: 1 });
      });
      await setImmediate();
      return snapshot;
    },
    release({ start }, fields = {}, loop = null) {
      const { callId: id, providerId, startedAt, principal } = start;
      const record = buildRecord({ id, providerId, startedAt, keyId: principal.keyId, ...fields });
      return callControl.release({ record, outcome: null, loop });
    },
    getLiveView: () => callControl.getLiveView(1000),
  };
}
