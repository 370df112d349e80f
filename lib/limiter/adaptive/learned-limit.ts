import { MINUTE_MS } from "#core/time.ts";
import { Constraint, IMMEDIATELY, type TokenCost } from "../constraints/constraint.ts";
import type { Attempt } from "./attempt-log.ts";
import type { LimitHypothesis } from "./hypotheses.ts";

/** The time from a failed probe to the next, by the number of probes that have failed. */
const PROBE_INTERVALS_MS = [0, 4000, 16_000, 16_000] as const;
/** A failed probe of a rate also costs a cooldown, so those are further apart. */
const RATE_INTERVAL_FACTOR = 2;
const MAX_CONFIRMATIONS = PROBE_INTERVALS_MS.length - 1;
const STABLE_CONFIRMATIONS = 2;
/** The ratio of two confirmed limits within which the level has held. */
const STABLE_RATIO = { min: 0.95, max: 1.05 };
/** Keeps failed probes to about 3% of attempts when calls are slow. */
const CALLS_BETWEEN_PROBES = 30;
/** With fewer calls than that, a probe is due after the limit's age squared over this. */
const PROBE_AGE_SCALE_MS = 5 * MINUTE_MS;
const MAX_PROBE_INTERVAL_MS = 30 * MINUTE_MS;
/** The step of a rate's probe, as a share of the rate. It is at least one call. */
const CONFIRMED_RATE_STEP = { min: 0.02, max: 0.25 };
const UNCONFIRMED_RATE_STEP = { min: 0.25, max: 1 };
/** Overrides "at least one call", which would double a limit of one call in a window, and always fail. */
const MAX_FIRST_RATE_STEP = 0.1;
/** A provider absorbs a small excess, so a rate stays confirmed until the step has grown this much. */
const DISPROVING_STEP_FACTOR = 8;
const ISOLATED_COST: TokenCost = { requests: 1, tokens: 0, outputTokens: 0 };

interface Probe {
  readonly limit: number;
  readonly endsAt: number;
  peakLoad: number;
  /** The attempt that started it. */
  attempt?: Attempt;
}

/**
 * Enforces the limit of one hypothesis, and probes above it when a call is waiting.
 *
 * A probe raises the limit by a step for the time that a rejection would take to arrive. If none
 * does, the step is kept and the next probe follows at once with twice the step. A provider can
 * absorb an excess rate for a whole window, so a probe of a confirmed rate lasts that long.
 */
export class LearnedLimit extends Constraint {
  /** Goes up with each failed probe and down with each successful one. */
  confirmationCount = 0;
  #hypothesis: LimitHypothesis | null = null;
  #probe: Probe | null = null;
  /** Whether a call has had to wait for this limit since the last one was sent. */
  #isBinding = false;
  #stepFactor = 1;
  #probeAt = IMMEDIATELY;
  /** When a probe is due even if `#callsUntilProbe` is not yet zero. */
  #latestProbeAt = IMMEDIATELY;
  #callsUntilProbe = 0;
  #changedAt = 0;
  /** The limit at the last confirmation, and whether it matched the one before. */
  confirmedLimit = 0;
  isLevelHeld = false;
  /** Stays true when successful probes take `confirmationCount` back to zero. */
  #wasConfirmed = false;
  /** Attempts sent under the current hypothesis. */
  #sentCount = 0;
  #lastSentAt = 0;

  get hypothesis(): LimitHypothesis | null {
    return this.#hypothesis;
  }

  get isStable(): boolean {
    return this.confirmationCount >= STABLE_CONFIRMATIONS && this.isLevelHeld;
  }

  /** The limit without the step of a probe whose outcome is not yet known. */
  getLimit(now: number): number | null {
    this.#completeProbe(now);
    return this.#hypothesis?.limit ?? null;
  }

  /** Whether probes have passed the limit since anything confirmed it. */
  get isDisproved(): boolean {
    return this.confirmationCount === 0 && this.#stepFactor > 1;
  }

  /** Whether every slot has been used again under this limit, which a rate would not allow. */
  get hasReusedSlots(): boolean {
    return this.#sentCount > (this.#hypothesis?.limit ?? 0) + MAX_CONFIRMATIONS;
  }

  isProbingConfirmed(now: number): boolean {
    this.#completeProbe(now);
    return this.#probe !== null && this.confirmationCount > 0;
  }

  enforce(hypothesis: LimitHypothesis | null, now: number): void {
    if (hypothesis === this.#hypothesis) return;
    this.confirmationCount = 0;
    this.#wasConfirmed = false;
    this.#changedAt = now;
    this.#hypothesis = hypothesis;
    this.#sentCount = 0;
    this.#probe = null;
    this.confirmedLimit = 0;
    this.isLevelHeld = false;
    this.scheduleProbe(false, now);
    this.notifyChanged();
  }

  getAvailableAt(cost: TokenCost, now: number): number {
    const hypothesis = this.#hypothesis;
    const limit = hypothesis && this.getLimit(now);
    if (!hypothesis || limit === null) return IMMEDIATELY;
    const charges = cost.isIsolated ? ISOLATED_COST : cost;
    const probe = this.#probe;
    const availableAt = this.#wasConfirmed
      ? hypothesis.getAvailableAt(probe?.limit ?? limit, charges, now)
      : hypothesis.getTentativeAvailableAt(probe?.limit ?? limit, charges, now);
    if (probe) return Math.min(availableAt, probe.endsAt);
    const probeAt = this.#getProbeAt();
    this.#isBinding ||= availableAt > now;
    if (availableAt <= Math.max(now, probeAt) || hypothesis.windowMs > 0) return availableAt;
    if (probeAt > now) return probeAt;
    return hypothesis.getAvailableAt(this.#getProbeLimit(hypothesis), charges, now);
  }

  /** Call before an attempt is counted. Starts a probe if only a probe has room for `cost`. */
  startProbeIfNeeded(cost: TokenCost, failureLatencyMs: number, now: number): void {
    const hypothesis = this.#hypothesis;
    const limit = hypothesis && this.getLimit(now);
    if (!hypothesis || limit === null || this.#probe || now < this.#getProbeAt()) return;
    const isRate = hypothesis.windowMs > 0;
    if (cost.isIsolated) return;
    if (isRate ? !this.#isBinding : hypothesis.getAvailableAt(limit, cost, now) <= now) return;
    const probeLimit = this.#getProbeLimit(hypothesis);
    // An unconfirmed rate is probed for just long enough to send one call at the new rate.
    const durationMs =
      this.confirmationCount > 0
        ? hypothesis.probeMs
        : (hypothesis.windowMs * hypothesis.getMeanCost()) / probeLimit;
    hypothesis.restartPace(now);
    this.#probe = {
      limit: probeLimit,
      endsAt: now + failureLatencyMs + durationMs,
      peakLoad: limit,
    };
  }

  /** Call after an attempt is counted. */
  recordSend(attempt: Attempt): void {
    const hypothesis = this.#hypothesis;
    if (!hypothesis) return;
    const probe = this.#probe;
    // A probe that follows another attempt at once would also fail on a rate, and so tell nothing.
    if (--this.#callsUntilProbe === 0 && hypothesis.windowMs === 0) {
      const midpointAt = attempt.sentAt + (attempt.sentAt - this.#lastSentAt) / 2;
      this.#probeAt = Math.max(this.#probeAt, midpointAt);
    }
    this.#lastSentAt = attempt.sentAt;
    this.#isBinding = false;
    this.#sentCount++;
    const testedLimit = hypothesis.recordSend(probe?.limit ?? hypothesis.limit, attempt);
    if (!probe) return;
    if (!probe.attempt) attempt.isProbe = true;
    probe.attempt ??= attempt;
    probe.peakLoad = Math.max(probe.peakLoad, testedLimit);
  }

  /** Ends a running probe without raising the limit. Returns whether there was one. */
  cancelProbe(now: number): boolean {
    this.#completeProbe(now);
    const wasProbing = this.#probe !== null;
    if (this.#probe?.attempt) this.#probe.attempt.isProbe = false;
    this.#probe = null;
    return wasProbing;
  }

  /** Call for each congestion event that is attributed to this limit. */
  scheduleProbe(isConfirmed: boolean, now: number): void {
    if (isConfirmed) {
      const level = this.#hypothesis?.limit ?? 0;
      const ratio = level / this.confirmedLimit;
      this.isLevelHeld = ratio >= STABLE_RATIO.min && ratio <= STABLE_RATIO.max;
      this.confirmedLimit = level;
      this.#wasConfirmed = true;
      this.confirmationCount = Math.min(this.confirmationCount + 1, MAX_CONFIRMATIONS);
    }
    const intervalFactor = this.#hypothesis?.windowMs ? RATE_INTERVAL_FACTOR : 1;
    const intervalMs = intervalFactor * (PROBE_INTERVALS_MS[this.confirmationCount] ?? 0);
    this.#stepFactor = 1;
    this.#probeAt = now + intervalMs;
    const ageIntervalMs = (now - this.#changedAt) ** 2 / PROBE_AGE_SCALE_MS;
    this.#latestProbeAt =
      now +
      Math.max(
        intervalMs,
        this.#hypothesis?.windowMs ?? 0,
        Math.min(ageIntervalMs, MAX_PROBE_INTERVAL_MS),
      );
    this.#callsUntilProbe = this.confirmationCount > 0 ? CALLS_BETWEEN_PROBES : 0;
  }

  restoreConfirmations(confirmationCount: number, lastRejectedAt: number): void {
    this.confirmedLimit = this.#hypothesis?.limit ?? 0;
    this.confirmationCount = Math.max(0, confirmationCount - 1);
    this.scheduleProbe(confirmationCount > 0, lastRejectedAt);
  }

  /** The next attempt that does not fit may start a probe. */
  allowProbe(): void {
    this.#probeAt = IMMEDIATELY;
    this.#latestProbeAt = IMMEDIATELY;
  }

  markUnconfirmed(): void {
    this.confirmationCount = 0;
    this.#wasConfirmed = false;
    this.allowProbe();
    this.notifyChanged();
  }

  #getProbeAt(): number {
    return this.#callsUntilProbe > 0 ? this.#latestProbeAt : this.#probeAt;
  }

  #getProbeLimit(hypothesis: LimitHypothesis): number {
    return hypothesis.probeBase + this.#getStep(hypothesis, hypothesis.limit);
  }

  #getStep(hypothesis: LimitHypothesis, limit: number): number {
    if (hypothesis.windowMs === 0) return Math.min(this.#stepFactor, limit);
    const { min, max } = this.#wasConfirmed ? CONFIRMED_RATE_STEP : UNCONFIRMED_RATE_STEP;
    const firstStep = Math.max(hypothesis.getMeanCost(), min * limit);
    const step = Math.ceil(
      Math.min(firstStep * this.#stepFactor, Math.max(firstStep, max * limit)),
    );
    return this.#wasConfirmed
      ? Math.min(step, MAX_FIRST_RATE_STEP * limit * this.#stepFactor)
      : step;
  }

  #completeProbe(now: number): void {
    const probe = this.#probe;
    if (!probe || !this.#hypothesis || now < probe.endsAt) return;
    this.#probe = null;
    this.#hypothesis.limit = probe.peakLoad;
    // A step that was not used in full says nothing about a larger one.
    if (probe.peakLoad === probe.limit) this.#stepFactor = Math.min(2 * this.#stepFactor, 2 ** 16);
    if (this.#hypothesis.windowMs === 0)
      this.confirmationCount = Math.max(0, this.confirmationCount - 1);
    else if (this.#stepFactor >= DISPROVING_STEP_FACTOR) this.confirmationCount = 0;
    this.#callsUntilProbe = 0;
  }
}
