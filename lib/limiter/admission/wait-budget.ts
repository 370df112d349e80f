/**
 * Total queue time over all attempts. Time while the provider is `paused` counts toward
 * `clientTimeoutMs` but not `maxWaitMs`.
 */
export class WaitBudget {
  readonly #maxMs: number;
  readonly #clientTimeoutMs: number;
  #waitedMs = 0;
  #chargedMs = 0;
  #since: number | null = null;
  #isCharging = false;

  constructor(maxMs: number, clientTimeoutMs: number) {
    this.#clientTimeoutMs = clientTimeoutMs;
    this.#maxMs = maxMs;
  }

  /** Adds time that the call waited under another scheduler. */
  addWait(durationMs: number, maxChargeMs: number): void {
    this.#waitedMs += durationMs;
    this.#chargedMs += Math.min(durationMs, maxChargeMs);
  }

  getWaitedMs(now: number): number {
    return this.#waitedMs + (this.#since === null ? 0 : now - this.#since);
  }

  /** While waiting: when the charged time reaches `ms`. Infinite while nothing is charged. */
  getTimeOfCharge(ms: number): number {
    if (this.#since === null || !this.#isCharging) return Number.POSITIVE_INFINITY;
    return this.#since + ms - this.#chargedMs;
  }

  /** The charged time of the current wait alone. */
  getCurrentChargeMs(now: number): number {
    return this.#since !== null && this.#isCharging ? now - this.#since : 0;
  }

  get deadline(): number {
    const clientDeadline = (this.#since ?? Infinity) + this.#clientTimeoutMs - this.#waitedMs;
    return Math.min(this.getTimeOfCharge(this.#maxMs), clientDeadline);
  }

  start(now: number, isPaused: boolean): void {
    this.stop(now);
    this.#since = now;
    this.#isCharging = !isPaused || this.#maxMs === 0;
  }

  stop(now: number): void {
    if (this.#since === null) return;
    this.#waitedMs += now - this.#since;
    if (this.#isCharging) this.#chargedMs += now - this.#since;
    this.#since = null;
  }
}
