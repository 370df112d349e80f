import type { Logger } from "pino";
import type { Alert, AlertCause, AlertEvent, AlertProgress } from "#contract/alerts.ts";
import { type Clock, createMonotonicConverter, MIN_CLOCK_STEP_MS } from "#core/clock.ts";
import { toIsoTime } from "#core/time.ts";
import type { AlertRow } from "#db/queries/alerts.ts";
import type { Storage } from "#db/storage.ts";
import type { WriteQueue } from "#db/write-queue.ts";
import type { Cipher } from "#services/auth/cipher.ts";
import { Outbox } from "./outbox.ts";
import { buildResolvedPayload, type CausePayload } from "./payloads.ts";

/** A cause ends once it has been absent for this long, so a flapping cause alerts once. */
export const QUIET_PERIOD_MS = 10 * 60_000;
const QUIET_PERIODS_MS: Record<AlertEvent, number> = {
  "calls.rate_limited": QUIET_PERIOD_MS,
  "quota.exhausted": QUIET_PERIOD_MS,
  "provider.unavailable": 60_000,
  "queue.long": QUIET_PERIOD_MS,
  "subject.blocked": 0,
  "key.budget": 0,
};
/** Clients choose subjects, so their number has no other bound. */
export const MAX_SUBJECT_CAUSES = 200;

export interface AlertChannelDependencies {
  readonly storage: Storage;
  readonly writeQueue: WriteQueue;
  readonly cipher: Cipher;
  readonly clock: Clock;
  readonly log: Logger;
  /** Set if another replica may lead. No message is then sent until a fenced write has succeeded. */
  readonly isReplicated?: boolean;
}

function getCauseKey({ type, data }: CausePayload): string {
  const { providerId, keyId, project, agentType, subject } = data;
  const scope =
    subject === undefined ? (keyId ?? providerId) : JSON.stringify([project, agentType, subject]);
  return `${type} ${scope ?? ""}`;
}

/** For a stored cause that has only its key. */
function restorePayload(causeKey: string, now: number): AlertCause["payload"] {
  const [type, providerId] = causeKey.split(" ") as [AlertEvent, string];
  const text = `${type} was reported for ${providerId || "activities"}.`;
  return { type, since: toIsoTime(now), text, data: { providerId: providerId || null } };
}

function convertTimes(source: AlertProgress, convertTime: (time: number) => number): AlertProgress {
  const progress = structuredClone(source);
  for (const cause of Object.values(progress.causes)) cause.endsAt = convertTime(cause.endsAt);
  for (const message of progress.pending) message.dueAt = convertTime(message.dueAt);
  return progress;
}

/** The runtime state of one alert. It is in memory, so a single server sends while writes fail. */
export class AlertChannel {
  readonly table = "alert";
  readonly outbox: Outbox;
  /** `endsAt` and `dueAt` are monotonic here, and wall time in `row`. */
  readonly progress: AlertProgress & { causes: Record<string, AlertCause> };
  rule: Omit<AlertRow, "progress">;
  readonly #dependencies: AlertChannelDependencies;
  /** The clock offset that the stored times reflect; `null` if `progress` has unsaved changes. */
  #savedOffsetMs: number | null = null;
  #isClosed = false;

  constructor({ progress, ...rule }: AlertRow, dependencies: AlertChannelDependencies) {
    const { cipher, clock, log } = dependencies;
    this.rule = rule;
    this.#dependencies = dependencies;
    const { causes, ...deliveries } = convertTimes(progress, createMonotonicConverter(clock));
    this.progress = { ...deliveries, causes: {} };
    for (const [key, cause] of Object.entries(causes)) {
      if (!cause.payload && !cause.awaitsRecovery && cause.endsAt <= clock.monotonicNow()) continue;
      const payload = cause.payload ?? restorePayload(key, clock.now());
      // A stored `endsAt` is too late if the wall clock was set back while the server was stopped.
      const endsAt = Math.min(cause.endsAt, this.#getCauseEnd(payload));
      this.progress.causes[key] = { ...cause, payload, endsAt };
    }
    this.outbox = new Outbox({
      progress: this.progress,
      clock,
      log: log.child({ alertId: rule.id }),
      getTarget: () => ({
        url: cipher.decrypt(this.rule.encryptedUrl),
        secret: cipher.decrypt(this.rule.encryptedSecret),
      }),
      saveProgress: () => this.#saveProgress(),
      commitProgress: () => this.#commitProgress(),
    });
  }

  /** Oldest first. */
  get causes(): AlertCause[] {
    return Object.values<AlertCause>(this.progress.causes);
  }

  get row(): AlertRow {
    const offsetMs = this.#getClockOffsetMs();
    return { ...this.rule, progress: convertTimes(this.progress, (time) => time + offsetMs) };
  }

  getView(): Alert {
    const { encryptedUrl, encryptedSecret: _secret, createdAt, ...fields } = this.rule;
    return {
      ...fields,
      host: new URL(this.#dependencies.cipher.decrypt(encryptedUrl)).host,
      createdAt: toIsoTime(createdAt),
      firing: this.causes.map(({ payload }) => payload),
      lastDelivery: this.progress.lastDelivery,
      pendingMessages: this.progress.pending.length,
    };
  }

  /** Drops the causes of removed events, without a message. */
  setRule(rule: AlertChannel["rule"]): void {
    const { cipher } = this.#dependencies;
    const previousUrl = cipher.decrypt(this.rule.encryptedUrl);
    this.rule = rule;
    for (const { payload } of this.causes) {
      if (!rule.events.includes(payload.type)) delete this.progress.causes[getCauseKey(payload)];
    }
    if (cipher.decrypt(rule.encryptedUrl) !== previousUrl) this.outbox.resetDeliveries();
    this.#saveProgress();
  }

  /** A `providerId` of `null` means the activity queue. */
  getQueueThresholdMs(providerId: unknown): number {
    return providerId === null ? this.rule.activityWaitMs : this.rule.callWaitMs;
  }

  /** Sends a message, unless the cause is still firing from an earlier occurrence. */
  recordCause(payload: CausePayload): void {
    const { type } = payload;
    if (!this.rule.events.includes(type)) return;
    const { causes } = this.progress;
    const key = getCauseKey(payload);
    const previous = causes[key];
    // Each block of a subject and each threshold of a budget is emitted once, so a repeat is new.
    const isNew = previous === undefined || type === "subject.blocked" || type === "key.budget";
    const since = previous?.payload.since ?? toIsoTime(this.#dependencies.clock.now());
    causes[key] = {
      payload: isNew ? { ...payload, since } : previous.payload,
      endsAt: this.#getCauseEnd(payload),
      awaitsRecovery: type !== "calls.rate_limited" && type !== "queue.long",
    };
    this.#savedOffsetMs = null;
    if (!isNew) return;
    const blocks = this.causes.filter((cause) => cause.payload.type === "subject.blocked");
    for (const dropped of blocks.slice(0, -MAX_SUBJECT_CAUSES)) {
      delete causes[getCauseKey(dropped.payload)];
    }
    this.outbox.enqueueMessage(payload, key);
  }

  /** Call once the provider of `cause` has served a billable call, or its subject is unblocked. */
  recordRecovery(cause: AlertCause): void {
    if (!cause.awaitsRecovery) return;
    cause.awaitsRecovery = false;
    this.#savedOffsetMs = null;
  }

  /** A cause is removed in the same write that stores its message, so it is resolved only once. */
  resolveEndedCauses(): void {
    for (const { payload, endsAt, awaitsRecovery } of this.causes) {
      if (awaitsRecovery || this.#dependencies.clock.monotonicNow() < endsAt) continue;
      const key = getCauseKey(payload);
      delete this.progress.causes[key];
      this.outbox.enqueueMessage(buildResolvedPayload(payload), key);
    }
  }

  /** Saves changes to causes, which are too frequent for one write each, and wall clock steps. */
  flush(): void {
    const stepMs = this.#getClockOffsetMs() - (this.#savedOffsetMs ?? Infinity);
    if (Math.abs(stepMs) >= MIN_CLOCK_STEP_MS) this.#saveProgress();
  }

  close(): void {
    this.#isClosed = true;
    this.outbox.close();
  }

  #getClockOffsetMs(): number {
    return this.#dependencies.clock.now() - this.#dependencies.clock.monotonicNow();
  }

  /** The monotonic time at which a cause that occurs now ends, unless it recurs. */
  #getCauseEnd({ type, data }: CausePayload): number {
    // A queue that recurs is detected only once its oldest wait reaches the threshold again.
    const detectionDelayMs = type === "queue.long" ? this.getQueueThresholdMs(data.providerId) : 0;
    return this.#dependencies.clock.monotonicNow() + QUIET_PERIODS_MS[type] + detectionDelayMs;
  }

  async #commitProgress(): Promise<boolean> {
    const { writeQueue, isReplicated } = this.#dependencies;
    this.#saveProgress();
    await writeQueue.flushIfWritable();
    return !isReplicated || writeQueue.getHealth().writable;
  }

  #saveProgress(): void {
    if (this.#isClosed) return;
    this.#savedOffsetMs = this.#getClockOffsetMs();
    this.#dependencies.writeQueue.saveRows([this]);
  }
}
