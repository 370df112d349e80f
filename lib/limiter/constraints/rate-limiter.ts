import type { RateUnit } from "#contract/admission.ts";
import { MINUTE_MS } from "#core/time.ts";
import { Constraint, getCharge, IMMEDIATELY, type TokenCost } from "./constraint.ts";
import { MinuteWindow, TRANSIT_MS, type WindowBucket } from "./minute-window.ts";

/** Providers may enforce a per-minute limit per second, and network jitter clusters calls. */
const INTERVAL_FACTOR = 1.03;
/** Timers fire late; without this tolerance, high rates would not be reached. */
const CATCH_UP_MS = 10;
/** A call is spaced by at most this multiple of its own charge, however large the last one was. */
const MAX_SPACING_FACTOR = 4;
/** The share of `max` that may be charged after the last export, and that a restore assumes was. */
const MAX_UNSAVED_SHARE = 1 / 60;

interface Reservation {
  readonly bucket: WindowBucket;
  charge: number;
  /** The part of `charge` that is in an unknown earlier bucket, and so cannot be refunded. */
  readonly minCharge: number;
}

export interface RateLimiterState {
  readonly buckets: readonly WindowBucket[];
  readonly debt: number;
  readonly debtSince: number;
}

/**
 * Spaces calls evenly, and never exceeds `max` in any sliding minute. A call's tokens are reserved
 * at their predicted value, and settled when they are known.
 */
export class RateLimiter extends Constraint {
  readonly #unit: RateUnit;
  readonly #window = new MinuteWindow();
  readonly #reservations = new Map<TokenCost, Reservation>();
  #max: number | null = null;
  /** The next call is due once `#debt` units have accrued since `#debtSince`. */
  #debt = 0;
  #debtSince = 0;
  #acquiredAt = -Infinity;
  /** The end of the latest wait for room in the window. */
  #roomAt = -Infinity;
  #unsavedCharge = 0;

  constructor(unit: RateUnit) {
    super();
    this.#unit = unit;
  }

  get max(): number | null {
    return this.#max;
  }

  /** Whether more has been charged since `exportState` than `restoreState` assumes. */
  get needsExport(): boolean {
    return this.#unsavedCharge > this.#getMaxUnsavedCharge();
  }

  getUsed(now: number): number {
    return this.#window.getTotal(now);
  }

  setMax(perMinute: number | null): void {
    if (perMinute === this.#max) return;
    this.#max = perMinute;
    this.notifyChanged();
  }

  getAvailableAt(cost: TokenCost, now: number): number {
    if (this.#max === null) return IMMEDIATELY;
    // A call larger than `max` goes alone; the provider may still accept it.
    const charge = getCharge(cost, this.#unit);
    const room = Math.max(0, this.#max - charge);
    const roomAt = this.#window.getTimeOfTotal(room, now);
    if (roomAt > now) this.#roomAt = roomAt;
    const spacedAt = this.#acquiredAt + (MAX_SPACING_FACTOR * charge * MINUTE_MS) / this.#max;
    return Math.max(Math.min(this.#getDueAt(this.#max), spacedAt), roomAt);
  }

  override acquire(cost: TokenCost, now: number): void {
    if (this.#max === null) return;
    const charge = getCharge(cost, this.#unit);
    const minCharge = cost.isPrecharged ? charge : 0;
    const bucket = this.#window.add(charge - minCharge, now);
    if (this.#unit !== "requests") this.#reservations.set(cost, { bucket, charge, minCharge });
    if (cost.isPrecharged) return;
    this.#unsavedCharge += charge;
    // Calls of uneven size sometimes wait for the window. Spacing must not add that wait again.
    const windowWaitMs = now - this.#roomAt < TRANSIT_MS ? (charge / this.#max) * MINUTE_MS : 0;
    this.#debtSince = Math.max(this.#getDueAt(this.#max), now - CATCH_UP_MS - windowWaitMs);
    this.#debt = Math.min(charge, this.#max);
    this.#acquiredAt = now;
  }

  /** Corrects the reservation of `cost` to its current charge. */
  settle(cost: TokenCost, now: number): void {
    const reservation = this.#reservations.size > 0 && this.#reservations.get(cost);
    if (!reservation) return;
    const charge = Math.max(getCharge(cost, this.#unit), reservation.minCharge);
    this.#window.adjust(reservation.bucket, charge - reservation.charge, now);
    this.#unsavedCharge += Math.max(0, charge - reservation.charge);
    const max = this.#max ?? 0;
    this.#debt += Math.min(charge, max) - Math.min(reservation.charge, max);
    reservation.charge = charge;
    this.notifyChanged();
  }

  override release(cost: TokenCost, now: number): void {
    if (this.#reservations.size === 0) return;
    this.settle(cost, now);
    this.#reservations.delete(cost);
  }

  exportState(now: number): RateLimiterState {
    const buckets = this.#window.exportBuckets(now);
    this.#unsavedCharge = 0;
    return { buckets, debt: this.#debt, debtSince: this.#debtSince };
  }

  /** `unsavedAt` is the latest time of a charge that the state may lack. */
  restoreState(
    { buckets, debt, debtSince }: RateLimiterState,
    offsetMs: number,
    unsavedAt: number,
  ): void {
    this.#window.restoreBuckets(buckets, offsetMs);
    const unsavedCharge = this.#getMaxUnsavedCharge();
    if (unsavedCharge > 0) this.#window.add(unsavedCharge, unsavedAt);
    this.#debt = debt;
    this.#debtSince = debtSince + offsetMs;
    this.#acquiredAt = this.#debtSince;
  }

  #getMaxUnsavedCharge(): number {
    return Math.floor((this.#max ?? 0) * MAX_UNSAVED_SHARE);
  }

  #getDueAt(max: number): number {
    return this.#debtSince + (this.#debt * MINUTE_MS * INTERVAL_FACTOR) / max;
  }
}
