import { HeadgateUnreachableError, hasStatus } from "./errors.ts";
import { type Connection, HeadgateApiError, respondingUrls } from "./request.ts";
import { sleep, startResponseTimeout } from "./timers.ts";

/** Longer than a server restart. */
export const RESTART_TIMEOUT_MS = 30_000;
const RESPONSE_TIMEOUT_MS = 10_000;
const MIN_RETRY_DELAY_MS = 100;
const MAX_RETRY_DELAY_MS = 1000;

interface RetryOptions {
  readonly connection: Connection;
  /** Measured from the first failure. 0 allows one attempt. A function is called after each failure. */
  readonly retryTimeoutMs: number | (() => number);
  /** The request's `waitMs`, which extends its response timeout. */
  readonly waitMs?: number;
  readonly signal?: AbortSignal;
  /** Called before the first retry. */
  readonly onRetry?: () => void;
}

function isOutage(error: unknown): boolean {
  if (!(error instanceof HeadgateApiError)) return error instanceof TypeError;
  if (error.code === "unexpected_answer") return error.status >= 500;
  // A 502 or 504 is from a proxy, even with our error body, or from a replica that lost its leader.
  return ["shutting_down", "leader_unavailable"].includes(error.code) || hasStatus(error, 502, 504);
}

/**
 * Retries an idempotent request during an outage or on `storage_unavailable`. Throws any other
 * error immediately. Only an outage becomes a `HeadgateUnreachableError`.
 */
export async function retryRequest<Body>(
  { connection, retryTimeoutMs, waitMs = 0, signal, onRetry }: RetryOptions,
  sendAttempt: (signal: AbortSignal) => Promise<Body>,
): Promise<Body> {
  let firstFailureAt: number | undefined;
  for (let delayMs = MIN_RETRY_DELAY_MS; ; delayMs = Math.min(delayMs * 2, MAX_RETRY_DELAY_MS)) {
    signal?.throwIfAborted();
    const timeout = new AbortController();
    const cancelTimeout = startResponseTimeout(waitMs + RESPONSE_TIMEOUT_MS, () =>
      timeout.abort(new Error("response timeout")),
    );
    try {
      return await sendAttempt(signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal);
    } catch (error) {
      signal?.throwIfAborted();
      const isUnreachable = timeout.signal.aborted || isOutage(error);
      const code = error instanceof HeadgateApiError ? error.code : undefined;
      if (!isUnreachable && code !== "storage_unavailable") throw error;
      firstFailureAt ??= performance.now();
      const timeoutMs = typeof retryTimeoutMs === "number" ? retryTimeoutMs : retryTimeoutMs();
      if (performance.now() >= firstFailureAt + timeoutMs) {
        if (!isUnreachable) throw error;
        // An outage this long is not a restart, so later starts do not wait for it.
        if (timeoutMs >= RESTART_TIMEOUT_MS) respondingUrls.delete(connection.url);
        throw new HeadgateUnreachableError(connection.url, error);
      }
    } finally {
      cancelTimeout();
    }
    if (delayMs === MIN_RETRY_DELAY_MS) onRetry?.();
    await sleep(delayMs, signal);
  }
}
