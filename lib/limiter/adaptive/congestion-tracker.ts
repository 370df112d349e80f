import type { AttemptFailure } from "#contract/admission.ts";
import { TRANSIT_MS } from "../constraints/minute-window.ts";
import type { Attempt, AttemptLog } from "./attempt-log.ts";
import { Evidence } from "./evidence.ts";
import { JITTER_MS } from "./hypotheses.ts";

const MIN_FAILURE_LATENCY_MS = 40;
const MAX_FAILURE_LATENCY_MS = 5000;
/** During an outage, a failure can take as long as a connection timeout. */
const MAX_OUTAGE_LATENCY_MS = 30_000;
const LATENCY_DECAY = 0.9;

/**
 * An unstreamed response shows nothing until it ends, so an attempt counts as accepted once it has
 * run for twice the time that failures take. Failures of attempts that were in flight together form
 * one congestion event.
 */
export class CongestionTracker {
  acceptedCount = 0;
  /** Cooldowns since an attempt was last accepted. */
  cooldownCount = 0;
  unavailableSince: number | null = null;
  readonly #log: AttemptLog;
  #latencyMs = MIN_FAILURE_LATENCY_MS;
  /** The first attempt that is not yet known to be accepted or failed. */
  #undecidedSequenceNumber = Infinity;
  /** The last attempt that was sent before the current congestion event began. */
  #eventLastSequenceNumber = -1;

  constructor(log: AttemptLog) {
    this.#log = log;
  }

  /** The time after which an attempt that has not failed counts as accepted. */
  get failureLatencyMs(): number {
    const maxMs = this.unavailableSince === null ? MAX_FAILURE_LATENCY_MS : MAX_OUTAGE_LATENCY_MS;
    return Math.min(Math.max(this.#latencyMs, MIN_FAILURE_LATENCY_MS), maxMs);
  }

  /** Whether every attempt of the current event is known to be accepted or failed. */
  get isEventDecided(): boolean {
    return this.#undecidedSequenceNumber > this.#eventLastSequenceNumber;
  }

  isAfterEvent({ sequenceNumber }: Attempt): boolean {
    return sequenceNumber > this.#eventLastSequenceNumber;
  }

  recordFailure({ sentAt, sequenceNumber }: Attempt, { kind }: AttemptFailure, now: number): void {
    if (kind !== "transient")
      this.#latencyMs = Math.max(2 * (now - sentAt), LATENCY_DECAY * this.failureLatencyMs);
    this.#undecidedSequenceNumber = Math.min(this.#undecidedSequenceNumber, sequenceNumber);
  }

  /** The provider freed the slot of `ended` before its response arrived here. */
  recordEnd(ended: Attempt, now: number): void {
    const log = this.#log;
    for (let index = log.entries.length - 1; index > log.getIndex(ended.sequenceNumber); index--) {
      const later = log.entries[index];
      if (!later || later.sentAt <= now - this.#jitterMs) return;
      later.endedInTransitCount++;
    }
  }

  /** Returns whether the failed attempt starts an event. `isEvidence` if its load will be scored. */
  startEventIfNew(attempt: Attempt, isEvidence: boolean): boolean {
    // Until the event's own attempts are all decided, the load that a later one met is not known.
    if (!this.isAfterEvent(attempt) || (isEvidence && !this.isEventDecided)) return false;
    this.#eventLastSequenceNumber = this.#log.lastSequenceNumber;
    return true;
  }

  /** Calls `onAccepted` once for each attempt that has been accepted, from the first failure on. */
  confirmAttempts(now: number, onAccepted: (attempt: Attempt) => void): void {
    if (this.#undecidedSequenceNumber === Infinity) return;
    const log = this.#log;
    for (let index = Math.max(0, log.getIndex(this.#undecidedSequenceNumber)); ; index++) {
      const attempt = log.entries[index];
      if (!attempt) return;
      if (!attempt.hasFailed && attempt.sentAt > now - this.failureLatencyMs) return;
      this.#undecidedSequenceNumber = attempt.sequenceNumber + 1;
      if (attempt.hasFailed) continue;
      this.acceptedCount++;
      onAccepted(attempt);
    }
  }

  /** Until the next failure, `confirmAttempts` does nothing. */
  stopConfirming(): void {
    this.#undecidedSequenceNumber = Infinity;
  }

  recordRecovery(): void {
    this.cooldownCount = 0;
    this.unavailableSince = null;
  }

  collectEvidence(): Evidence {
    return new Evidence(
      this.#log,
      this.#log.getIndex(this.#undecidedSequenceNumber),
      this.#jitterMs,
    );
  }

  get #jitterMs(): number {
    return Math.min(Math.max(this.failureLatencyMs / 2, JITTER_MS), TRANSIT_MS);
  }
}
