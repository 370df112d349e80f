import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { Webhook } from "standardwebhooks";
import type { AlertProgress, Delivery, PendingMessage } from "#contract/alerts.ts";
import type { Clock, Timer } from "#core/clock.ts";
import { toIsoTime } from "#core/time.ts";
import { sendSingleRequest } from "#gateway/single-request.ts";
import { type AlertPayload, toMessage } from "./payloads.ts";

export const MAX_PENDING_MESSAGES = 200;
const RETRY_DELAYS_SECONDS = [5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600];
const COMMIT_RETRY_DELAY_MS = 1000;
const REQUEST_LIMITS = { timeoutSeconds: 15, maxResponseBytes: 4096 };

interface OutboxDependencies {
  /** Each `dueAt` is a `monotonicNow` reading. */
  readonly progress: AlertProgress;
  readonly clock: Clock;
  readonly log: Logger;
  getTarget(): { url: string; secret: string };
  saveProgress(): void;
  /** Stores the pending messages, and resolves with whether they may be sent. */
  commitProgress(): Promise<boolean>;
}

function describeResponse(status: number, body: string, url: string): string {
  if (status < 300) return "Delivered";
  if (status < 400) return `The receiver redirects (${status}). Use the final URL`;
  // Slack's error body is one word, such as no_service. A longer body may quote the secret URL.
  const errorCode = /^\w{1,64}$/.test(body) && !url.includes(body) ? `: ${body}` : "";
  return `The receiver responded with status ${status}${errorCode}`;
}

/** Delivers an alert's messages one at a time, retrying each after `RETRY_DELAYS_SECONDS`. */
export class Outbox {
  readonly #dependencies: OutboxDependencies;
  #timer: Timer | undefined;
  #attempt: Promise<void> | null = null;
  readonly #abortController = new AbortController();
  #isClosed = false;

  constructor(dependencies: OutboxDependencies) {
    this.#dependencies = dependencies;
    // A stored `dueAt` is too late if the wall clock was set back while the server was stopped.
    for (const pending of dependencies.progress.pending) {
      const maxDelayMs = (RETRY_DELAYS_SECONDS[pending.failures - 1] ?? 0) * 1000;
      pending.dueAt = Math.min(pending.dueAt, dependencies.clock.monotonicNow() + maxDelayMs);
    }
    this.#scheduleNextAttempt();
  }

  enqueueMessage(payload: AlertPayload, causeKey?: string): void {
    const { progress, log, saveProgress } = this.#dependencies;
    progress.pending.push({ ...this.#createPendingMessage(payload), causeKey });
    if (progress.pending.length > MAX_PENDING_MESSAGES) {
      const type = progress.pending.shift()?.message.type;
      log.error({ type }, `Dropped the oldest alert message: ${MAX_PENDING_MESSAGES} are pending`);
    }
    saveProgress();
    this.#scheduleNextAttempt();
  }

  /** Makes one attempt immediately, bypassing the pending messages. */
  async sendMessageOnce(payload: AlertPayload): Promise<Delivery> {
    const delivery = await this.#postWebhook(this.#createPendingMessage(payload));
    this.#dependencies.saveProgress();
    return delivery;
  }

  /** Call after the URL has changed. The pending messages are sent to it immediately. */
  resetDeliveries(): void {
    const { progress, clock } = this.#dependencies;
    progress.lastDelivery = null;
    for (const pending of progress.pending) {
      Object.assign(pending, { failures: 0, dueAt: clock.monotonicNow() });
    }
    this.#scheduleNextAttempt();
  }

  /** The message that is due first, of those that follow no pending message of their cause. */
  get nextMessage(): PendingMessage | undefined {
    const { pending } = this.#dependencies.progress;
    const byCause = Map.groupBy(pending, ({ causeKey, id }) => causeKey ?? id);
    const candidates = [...byCause.values()].flatMap((messages) => messages.slice(0, 1));
    return candidates.sort((a, b) => a.dueAt - b.dueAt)[0];
  }

  /** Starts no further attempt, and resolves once the result of the running one is queued. */
  async drain(): Promise<void> {
    this.#isClosed = true;
    this.#timer?.cancel();
    await this.#attempt;
  }

  close(): void {
    void this.drain();
    this.#abortController.abort();
  }

  #createPendingMessage(payload: AlertPayload): PendingMessage {
    const { clock } = this.#dependencies;
    const message = toMessage(payload, clock.now());
    return { id: `msg_${randomUUID()}`, message, failures: 0, dueAt: clock.monotonicNow() };
  }

  #scheduleNextAttempt(minDelayMs = 0): void {
    const { clock } = this.#dependencies;
    this.#timer?.cancel();
    const next = this.nextMessage;
    if (!next || this.#attempt || this.#isClosed) return;
    this.#timer = clock.setTimer(Math.max(next.dueAt - clock.monotonicNow(), minDelayMs), () => {
      this.#attempt = this.#runAttempt(next);
    });
  }

  async #runAttempt(pending: PendingMessage): Promise<void> {
    const { progress, clock, log, saveProgress, commitProgress } = this.#dependencies;
    if (!(await commitProgress()) || this.#isClosed) {
      this.#attempt = null;
      this.#scheduleNextAttempt(COMMIT_RETRY_DELAY_MS);
      return;
    }
    const { ok, type, message: problem } = await this.#postWebhook(pending);
    this.#attempt = null;
    if (this.#abortController.signal.aborted) return;
    const retryInSeconds = ok ? undefined : RETRY_DELAYS_SECONDS[pending.failures++];
    if (retryInSeconds === undefined) {
      progress.pending = progress.pending.filter((other) => other !== pending);
      if (ok) log.info({ type }, "An alert was delivered");
      else log.error({ type, problem }, "Alert delivery failed on the final attempt");
    } else {
      pending.dueAt = clock.monotonicNow() + retryInSeconds * 1000;
      log.warn({ type, problem, retryInSeconds }, "Alert delivery failed and will be retried");
    }
    saveProgress();
    this.#scheduleNextAttempt();
  }

  /** Sends one request, signed as Standard Webhooks specifies, and records it as `lastDelivery`. */
  async #postWebhook({ id, message }: PendingMessage): Promise<Delivery> {
    const { progress, getTarget, clock } = this.#dependencies;
    const { url, secret } = getTarget();
    const { origin, pathname, search } = new URL(url);
    const now = clock.now();
    const body = JSON.stringify(message);
    const headers = {
      "content-type": "application/json",
      "user-agent": "Headgate",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now / 1000)),
      "webhook-signature": new Webhook(secret).sign(id, new Date(now), body),
    };
    const { signal } = this.#abortController;
    const request = { method: "POST", origin, path: pathname + search, headers, body, signal };
    const result = await sendSingleRequest(request, REQUEST_LIMITS, clock).then(
      ({ status, bytes }) => {
        const description = describeResponse(status, bytes.toString().trim(), url);
        return { ok: status < 300, status, message: description };
      },
      (error: NodeJS.ErrnoException) => {
        const description = `The receiver could not be reached: ${error.code ?? error.message}`;
        return { ok: false, status: null, message: description };
      },
    );
    const delivery = { type: message.type, at: toIsoTime(now), ...result };
    if (getTarget().url === url) progress.lastDelivery = delivery;
    return delivery;
  }
}
