import type { RateUnit } from "#contract/admission.ts";

/** What one attempt is charged against each kind of rate. It can change until the attempt ends. */
export interface TokenCost extends Readonly<Record<RateUnit, number>> {
  /** The provider rejects this call while it serves others, so its size must delay no other call. */
  readonly isIsolated?: boolean;
  /** The attempt is restored, and the rate windows already include its reservation. */
  readonly isPrecharged?: boolean;
}

export const ZERO_COST: TokenCost = { requests: 0, tokens: 0, outputTokens: 0 };

/** Faster than `cost[unit]`, whose key varies. */
export function getCharge(cost: TokenCost, unit: RateUnit): number {
  if (unit === "requests") return cost.requests;
  return unit === "tokens" ? cost.tokens : cost.outputTokens;
}

export const IMMEDIATELY = 0;
export const NEVER = Number.POSITIVE_INFINITY;

let lastId = 0;

/** A condition for admission, such as a concurrency limit, a rate limit or a cooldown. */
export abstract class Constraint {
  readonly id = ++lastId;
  /** The waiters that need this constraint, whichever one blocks them. Kept by the scheduler. */
  queued = 0;
  /** One for each scheduler with waiters blocked by this constraint. */
  readonly listeners = new Set<() => void>();

  /** When `cost` can be acquired: `IMMEDIATELY`, a time, or `NEVER` until `notifyChanged`. */
  abstract getAvailableAt(cost: TokenCost, now: number): number;

  acquire(_cost: TokenCost, _now: number): void {}

  release(_cost: TokenCost, _now: number): void {}

  /** Call whenever `getAvailableAt` may return an earlier time than it last did. */
  notifyChanged(): void {
    if (this.listeners.size > 0) for (const wake of this.listeners) wake();
  }
}
