import type { TpmAccounting } from "#contract/admission.ts";
import type { Usage } from "#contract/call-record.ts";
import type { Clock } from "#core/clock.ts";
import { MINUTE_MS } from "#core/time.ts";
import type { AdmissionOptions } from "../admission/admission.ts";
import type { RateLimiter } from "../constraints/rate-limiter.ts";

/** The weight that the history keeps at each call. */
const DECAY = 0.95;
/** The output that is reserved before any call has ended. */
const DEFAULT_OUTPUT_TOKENS = 500;
/** Providers keep a prompt cache for about this long. */
const CACHE_LIFETIME_MS = 5 * MINUTE_MS;
/** An unstreamed call that reports no usage within this time has already written its cache. */
const CACHE_WRITE_MS = 10_000;
/** The share of a prompt that is taken to be read from a cache that no response has yet shown. */
const ASSUMED_CACHED_SHARE = 0.95;
const MAX_ACTIVITIES = 1024;

/** What `tpm` counts of one call. `usage.inputTokens` includes cache reads and writes. */
export function countTokens(
  accounting: TpmAccounting,
  usage: Pick<Usage, "inputTokens" | "cachedInputTokens" | "outputTokens">,
  maxOutputTokens: number | null,
): number {
  const { inputTokens, cachedInputTokens, outputTokens } = usage;
  switch (accounting) {
    case "total":
      return inputTokens + outputTokens;
    case "uncached_total":
      return inputTokens - cachedInputTokens + outputTokens;
    case "input":
      return inputTokens;
    case "uncached_input":
      return inputTokens - cachedInputTokens;
    case "reserved":
      return inputTokens + (maxOutputTokens ?? outputTokens);
  }
}

/** Exponentially decayed sums over a scope's calls. */
export interface TokenHistory {
  estimatedInput: number;
  input: number;
  cachedInput: number;
  output: number;
  callCount: number;
}

/** Predicts a call's usage from its scope's history and from its activity's last call. */
export class TokenPredictor {
  history: TokenHistory = { estimatedInput: 0, input: 0, cachedInput: 0, output: 0, callCount: 0 };
  readonly #lastCalls = new Map<string, { readonly usage: Usage; readonly recordedAt: number }>();
  /** When the first call with a cache breakpoint was sent. */
  #cacheRequestedAt = Infinity;
  readonly #tpmLimiters: readonly RateLimiter[];

  constructor(tpmLimiters: readonly RateLimiter[]) {
    this.#tpmLimiters = tpmLimiters;
  }

  predictUsage(options: AdmissionOptions, clock: Clock): Usage {
    const { estimatedInputTokens, maxOutputTokens, job } = options;
    const { estimatedInput, input, output, callCount } = this.history;
    const inputTokens = Math.ceil(estimatedInputTokens * (input > 0 ? input / estimatedInput : 1));
    const meanOutput = callCount > 0 ? Math.ceil(output / callCount) : DEFAULT_OUTPUT_TOKENS;
    const outputTokens = inputTokens > 0 ? Math.min(meanOutput, maxOutputTokens ?? Infinity) : 0;
    const last = job ? this.#lastCalls.get(job.id) : undefined;
    const cachedInputTokens =
      last && clock.monotonicNow() - last.recordedAt < CACHE_LIFETIME_MS
        ? predictCacheReads(inputTokens, last.usage)
        : null;
    return {
      inputTokens,
      cachedInputTokens:
        cachedInputTokens ?? Math.floor(inputTokens * this.#predictCachedShare(options, clock)),
      cacheWriteTokens: 0,
      outputTokens,
    };
  }

  recordSend({ hasCacheBreakpoint }: AdmissionOptions, now: number): void {
    if (hasCacheBreakpoint) this.#cacheRequestedAt = Math.min(this.#cacheRequestedAt, now);
  }

  recordInput({ estimatedInputTokens, job }: AdmissionOptions, usage: Usage, now: number): void {
    const { history } = this;
    if (estimatedInputTokens === 0) return;
    // The first call has to write the cache that later calls read.
    const cachedTokens =
      usage.cachedInputTokens + (history.input === 0 ? usage.cacheWriteTokens : 0);
    history.estimatedInput = history.estimatedInput * DECAY + estimatedInputTokens;
    history.input = history.input * DECAY + usage.inputTokens;
    history.cachedInput = history.cachedInput * DECAY + cachedTokens;
    if (!job) return;
    this.#lastCalls.delete(job.id);
    this.#lastCalls.set(job.id, { usage, recordedAt: now });
    if (this.#lastCalls.size <= MAX_ACTIVITIES) return;
    const [oldestId = ""] = this.#lastCalls.keys();
    this.#lastCalls.delete(oldestId);
  }

  recordOutput({ outputTokens }: Usage): void {
    const { history } = this;
    history.output = history.output * DECAY + outputTokens;
    history.callCount = history.callCount * DECAY + 1;
  }

  #predictCachedShare(
    { hasCacheBreakpoint, estimatedInputTokens }: AdmissionOptions,
    clock: Clock,
  ): number {
    const { input, cachedInput } = this.history;
    if (input > 0) return cachedInput / input;
    if (!hasCacheBreakpoint) return 0;
    const isWritten = clock.monotonicNow() >= this.#cacheRequestedAt + CACHE_WRITE_MS;
    // A provider can accept a prompt over its whole limit only by reading it from the cache.
    const isOverLimit = this.#tpmLimiters.some(
      ({ max }) => estimatedInputTokens > (max ?? Infinity),
    );
    return isWritten || isOverLimit ? ASSUMED_CACHED_SHARE : 0;
  }
}

/** An agent's prompt extends its last one. `null` if the last call shows no use of a cache. */
function predictCacheReads(inputTokens: number, last: Usage): number | null {
  // After a call that only wrote the cache, all of its prompt is read.
  if (last.cachedInputTokens === 0) {
    return last.cacheWriteTokens > 0 ? Math.min(inputTokens, last.cacheWriteTokens) : null;
  }
  const lastUncachedTokens = last.inputTokens - last.cachedInputTokens;
  return Math.max(0, Math.min(last.inputTokens, inputTokens - lastUncachedTokens));
}
