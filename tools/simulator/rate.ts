import type { RateLimitStatus } from "./formats/format.ts";

export interface RateSetting {
  limit: number;
  /** A minute unless given. */
  windowMs?: number;
  /**
   * A bucket refills evenly. A sliding window returns each charge one window later. A fixed window
   * returns all charges at each multiple of `windowMs`.
   */
  algorithm?: "bucket" | "window" | "fixed";
  /** Whether a rejected call is charged too. */
  chargesRejected?: boolean;
  /** The size of a bucket; `limit` unless given. */
  burst?: number;
}

export interface Rate {
  /** How long until `amount` fits: 0 if it does now, `Infinity` if it never will. */
  getWaitMs(amount: number, now: number): number;
  charge(amount: number, now: number): void;
  getStatus(now: number): RateLimitStatus;
}

export function createRate(setting: RateSetting): Rate {
  const { limit, windowMs = 60_000, algorithm, burst = limit } = setting;
  if (algorithm === "fixed") return createFixedWindow(limit, windowMs);
  return algorithm === "window"
    ? createSlidingWindow(limit, windowMs)
    : createTokenBucket(limit, windowMs, burst);
}

function createTokenBucket(limit: number, windowMs: number, size: number): Rate {
  const msPerUnit = windowMs / limit;
  let debtMs = 0;
  let chargedAt = 0;
  const getFullInMs = (now: number): number => Math.max(0, debtMs - (now - chargedAt));
  return {
    getWaitMs: (amount, now) =>
      amount > size ? Infinity : Math.max(0, getFullInMs(now) - (size - amount) * msPerUnit),
    charge(amount, now) {
      debtMs = getFullInMs(now) + amount * msPerUnit;
      chargedAt = now;
    },
    getStatus: (now) => ({
      limit,
      remaining: Math.max(0, Math.floor(size - getFullInMs(now) / msPerUnit)),
      fullInMs: getFullInMs(now),
    }),
  };
}

function createSlidingWindow(limit: number, windowMs: number): Rate {
  const charges: { amount: number; expiresAt: number }[] = [];
  let used = 0;
  function removeExpiredCharges(now: number): void {
    for (let oldest = charges[0]; oldest && oldest.expiresAt <= now; oldest = charges[0]) {
      used -= oldest.amount;
      charges.shift();
    }
  }
  return {
    getWaitMs(amount, now) {
      removeExpiredCharges(now);
      let excess = used + amount - limit;
      if (excess <= 0) return 0;
      for (const charge of charges) {
        excess -= charge.amount;
        if (excess <= 0) return charge.expiresAt - now;
      }
      return Infinity;
    },
    charge(amount, now) {
      charges.push({ amount, expiresAt: now + windowMs });
      used += amount;
    },
    getStatus(now) {
      removeExpiredCharges(now);
      return { limit, remaining: limit - used, fullInMs: (charges.at(-1)?.expiresAt ?? now) - now };
    },
  };
}

function createFixedWindow(limit: number, windowMs: number): Rate {
  let used = 0;
  let resetAt = -Infinity;
  function getRemaining(now: number): number {
    if (now >= resetAt) {
      used = 0;
      resetAt = (Math.floor(now / windowMs) + 1) * windowMs;
    }
    return Math.max(0, limit - used);
  }
  return {
    getWaitMs(amount, now) {
      if (amount > limit) return Infinity;
      return amount <= getRemaining(now) ? 0 : resetAt - now;
    },
    charge(amount, now) {
      getRemaining(now);
      used += amount;
    },
    getStatus: (now) => ({ limit, remaining: getRemaining(now), fullInMs: resetAt - now }),
  };
}
