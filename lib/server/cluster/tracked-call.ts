import type { Clock, Timer } from "#core/clock.ts";
import type {
  CallReport,
  CallSnapshot,
  CallStartReport,
  InitialPermitRequest,
  PermitRequest,
  PermitResponse,
} from "#gateway/call-control.ts";
import type { ReportedCall } from "./messages.ts";

/** For a call that takes no slot, and so has no wait budget. */
const DEFAULT_MAX_WAIT_MS = 60_000;
const RETRY_AFTER_MS = 1000;

/** A replica's state of one call, from which any leader can restore it. */
export class TrackedCall {
  readonly start: CallStartReport;
  /** Whether the current leader has received `start`. */
  isKnownToLeader = false;
  state: CallSnapshot["state"] = "idle";
  readonly #clock: Clock;
  readonly #startedAt: number;
  readonly #reports: CallReport[] = [];
  #request: InitialPermitRequest | null = null;
  #permit: PermitResponse | null = null;
  #resolvePermit: ((permit: PermitResponse) => void) | null = null;
  #timer: Timer | null = null;
  #attemptCount = 0;
  /** Excludes a pending `acquire`. */
  #waitedMs = 0;
  #waitingSince = 0;
  #retryAgeMs: number | undefined;
  #isWithdrawn = false;

  constructor(start: CallStartReport, clock: Clock) {
    this.start = start;
    this.#clock = clock;
    this.#startedAt = clock.monotonicNow();
  }

  acquire(request: PermitRequest): Promise<PermitResponse> {
    const { promise, resolve } = Promise.withResolvers<PermitResponse>();
    this.state = "waiting";
    this.#waitingSince = this.#clock.monotonicNow();
    if (request.type === "initial") this.#request = request;
    else
      this.#retryAgeMs = this.#waitingSince - this.#startedAt + (request.outcome.retryAfterMs ?? 0);
    this.#resolvePermit = resolve;
    if (this.#isWithdrawn) this.#reject(null);
    return promise;
  }

  /** Does nothing unless the call is waiting: it may have been withdrawn since the leader sent this. */
  resolvePermit(permit: PermitResponse): void {
    if (this.state !== "waiting") return;
    this.cancelTimeout();
    this.#waitedMs = permit.waitedMs;
    this.state = permit.providerId === null ? "idle" : "running";
    if (permit.providerId !== null) {
      this.#permit = permit;
      this.#attemptCount += 1;
    }
    this.#resolvePermit?.(permit);
  }

  addReport(report: CallReport): void {
    if (report.type === "withdrawn") {
      this.#isWithdrawn = true;
      this.#reject(null);
    } else if (report.type !== "rate_limits") this.#reports.push(report);
  }

  /** Enforces the wait budget of a pending `acquire` while no leader does. */
  startTimeout(): void {
    if (this.state !== "waiting" || this.#timer !== null) return;
    const { maxWaitMs = DEFAULT_MAX_WAIT_MS, clientTimeoutMs } = this.#request?.slot ?? {};
    const waitedMs = this.#getWaitedMs();
    // Only time under an operator's pause can exceed the budget, and that time is not charged.
    const remainingMs =
      waitedMs <= maxWaitMs
        ? maxWaitMs - waitedMs
        : Math.min(maxWaitMs, (clientTimeoutMs ?? Infinity) - waitedMs);
    const message = `Queue timeout: this replica reached no leader within maxWaitMs=${maxWaitMs}.`;
    const details = { retryAfterMs: RETRY_AFTER_MS };
    this.#timer = this.#clock.setTimer(remainingMs, () =>
      // After an attempt, the client gets the provider's last response.
      this.#reject(this.#attemptCount > 0 ? null : { code: "queue_timeout", message, details }),
    );
  }

  cancelTimeout(): void {
    this.#timer?.cancel();
    this.#timer = null;
  }

  toReportedCall(): ReportedCall {
    const snapshot = {
      start: this.start,
      request: this.#request,
      state: this.state,
      permit: this.#permit,
      attemptCount: this.#attemptCount,
      isAccepted: this.#reports.some(({ type }) => type === "accepted"),
      ageMs: this.#clock.monotonicNow() - this.#startedAt,
      retryAgeMs: this.#retryAgeMs,
      waitedMs: this.#getWaitedMs(),
    };
    return { snapshot, reports: [...this.#reports] };
  }

  #reject(error: PermitResponse["error"]): void {
    this.resolvePermit({ providerId: null, error, waitedMs: this.#getWaitedMs() });
  }

  #getWaitedMs(): number {
    const pendingMs =
      this.state === "waiting" ? this.#clock.monotonicNow() - this.#waitingSince : 0;
    return Math.round(this.#waitedMs + pendingMs);
  }
}
