import type { AttemptFailure, RateUnit } from "#contract/admission.ts";
import { MINUTE_MS } from "#core/time.ts";
import { getCharge, type TokenCost } from "../constraints/constraint.ts";

/** Long enough to replay from the headers of an unstreamed call of several minutes. */
const RETENTION_MS = 5 * MINUTE_MS;
/** With slow calls, this many are kept for longer, so that the log spans several rejections. */
const MIN_ENTRIES = 128;
const MAX_ENTRIES = 8192;
const MEAN_SAMPLE_SIZE = 64;
const MIN_FAILURE_RUN = 3;
/** A run of failures counts once random failures would produce it less often than this. */
const FAILURE_RUN_PROBABILITY = 1e-5;
const FAILURE_SAMPLE_SIZE = 256;
const EXPORTED_MS = 2 * MINUTE_MS;

/** The charges of each second, so that its size does not grow with the rate. */
export type LogState = readonly (TokenCost & { readonly sentAt: number })[];

/** One attempt. Its charges are predictions until it is settled, and zero once it has failed. */
export class Attempt implements TokenCost {
  requests: number;
  tokens: number;
  outputTokens: number;
  /** Whether it started a probe above a learned limit. */
  isProbe = false;
  readonly sentAt: number;
  readonly sequenceNumber: number;
  /** The other attempts in flight when it was sent, in its scope and in its credential. */
  scopeLoad = 0;
  credentialLoad = 0;
  /** Those of its scope that ended within a round trip. The provider had probably freed their slots. */
  endedInTransitCount = 0;
  isSettled = false;
  /** Whether it was rejected above the learned limit, as that limit predicted. */
  isFailedProbe = false;
  /** Set if its rejection is evidence of a limit. `cost` is what it would have been charged. */
  rejection: { readonly cost: TokenCost; readonly failure: AttemptFailure } | null = null;

  constructor(cost: TokenCost, sentAt: number, sequenceNumber: number) {
    this.requests = cost.requests;
    this.tokens = cost.tokens;
    this.outputTokens = cost.outputTokens;
    this.sentAt = sentAt;
    this.sequenceNumber = sequenceNumber;
  }

  settle(cost: TokenCost): void {
    this.isSettled = true;
    this.requests = cost.requests;
    this.tokens = cost.tokens;
    this.outputTokens = cost.outputTokens;
  }

  get hasFailed(): boolean {
    return this.requests === 0;
  }
}

/** A scope's recent attempts in the order sent. Loads are computed from it when they are needed. */
export class AttemptLog {
  readonly entries: Attempt[] = [];
  #nextSequenceNumber = 0;

  get lastSequenceNumber(): number {
    return this.#nextSequenceNumber - 1;
  }

  append(cost: TokenCost, now: number): Attempt {
    const { entries } = this;
    // Half is dropped at a time, so that the cost for each attempt is constant.
    const middle = entries.length >> 1;
    const isMiddleExpired =
      middle >= MIN_ENTRIES && (entries[middle]?.sentAt ?? now) < now - RETENTION_MS;
    if (isMiddleExpired || entries.length >= MAX_ENTRIES) entries.splice(0, middle + 1);
    const attempt = new Attempt(cost, now, this.#nextSequenceNumber++);
    entries.push(attempt);
    return attempt;
  }

  /** Negative for an attempt that has been dropped. */
  getIndex(sequenceNumber: number): number {
    return sequenceNumber - this.#nextSequenceNumber + this.entries.length;
  }

  /** The index of the first attempt sent after `time`. */
  findIndexAfter(time: number): number {
    let low = 0;
    for (let high = this.entries.length; low < high;) {
      const middle = (low + high) >> 1;
      if ((this.entries[middle]?.sentAt ?? time) > time) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  sumCharges(unit: RateUnit, startIndex: number, endIndex = this.entries.length): number {
    let sum = 0;
    for (let index = Math.max(0, startIndex); index < endIndex; index++) {
      sum += getCharge(this.entries[index] as Attempt, unit);
    }
    return sum;
  }

  /** When the attempt was sent at which the charges from `startIndex` on add up to `amount`. */
  findTimeOfSum(unit: RateUnit, startIndex: number, amount: number): number | null {
    let sum = 0;
    for (let index = startIndex; index < this.entries.length; index++) {
      const attempt = this.entries[index] as Attempt;
      sum += getCharge(attempt, unit);
      if (sum >= amount) return attempt.sentAt;
    }
    return null;
  }

  /** The level at `time` of a token bucket that the attempts from `start.index` drew from. */
  replayBucket(
    unit: RateUnit,
    start: { readonly level: number; readonly at: number; readonly index: number },
    endIndex: number,
    capacity: number,
    perMs: number,
    time: number,
  ): number {
    let { level, at } = start;
    for (let index = start.index; index < endIndex; index++) {
      const attempt = this.entries[index] as Attempt;
      level = Math.min(capacity, level + (attempt.sentAt - at) * perMs);
      level -= Math.min(capacity, getCharge(attempt, unit));
      at = attempt.sentAt;
    }
    return Math.min(capacity, level + (time - at) * perMs);
  }

  /** Of the latest attempts that have not failed; 0 if there is none. */
  getMeanCharge(unit: RateUnit): number {
    const startIndex = this.entries.length - MEAN_SAMPLE_SIZE;
    return this.sumCharges(unit, startIndex) / (this.sumCharges("requests", startIndex) || 1);
  }

  /** Of the last `sampleSize` attempts. */
  countFailures(sampleSize: number): number {
    return this.entries.slice(-sampleSize).filter((attempt) => attempt.hasFailed).length;
  }

  /** Whether too many attempts in a row have failed, around this one, for that to be random. */
  isInFailureRun({ sequenceNumber }: Attempt): boolean {
    const { entries } = this;
    let startIndex = Math.max(0, this.getIndex(sequenceNumber));
    let endIndex = startIndex;
    const isShort = (): boolean => endIndex - startIndex < FAILURE_SAMPLE_SIZE;
    while (entries[startIndex - 1]?.hasFailed && isShort()) startIndex--;
    while (entries[endIndex]?.hasFailed && isShort()) endIndex++;
    const length = endIndex - startIndex;
    if (length < MIN_FAILURE_RUN) return false;
    const sample = this.entries.slice(Math.max(0, startIndex - FAILURE_SAMPLE_SIZE), startIndex);
    const failedShare = sample.filter((entry) => entry.hasFailed).length / (sample.length + 1);
    return Math.min(failedShare, 0.5) ** length < FAILURE_RUN_PROBABILITY;
  }

  exportState(now: number): LogState {
    const state = [];
    for (let index = this.findIndexAfter(now - EXPORTED_MS); index < this.entries.length;) {
      const endIndex = this.findIndexAfter((this.entries[index]?.sentAt ?? now) + 1000);
      state.push({
        sentAt: this.entries[endIndex - 1]?.sentAt ?? now,
        requests: this.sumCharges("requests", index, endIndex),
        tokens: this.sumCharges("tokens", index, endIndex),
        outputTokens: this.sumCharges("outputTokens", index, endIndex),
      });
      index = endIndex;
    }
    return state.filter(({ requests }) => requests > 0);
  }

  restoreState(state: LogState, offsetMs: number): void {
    for (const entry of state) this.append(entry, entry.sentAt + offsetMs);
  }
}
