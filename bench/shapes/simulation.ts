import { FakeClock } from "#tools/fake-clock.ts";
import type { Headers } from "#tools/simulator/formats/format.ts";
import { formatFailure, ProviderModel, TOKEN_CHARGES } from "#tools/simulator/provider-model.ts";
import { Sampler, type Scenario, type ShapeCall } from "./workload.ts";

/** Callers send their first calls at random within this time. */
export const START_SPREAD_MS = 1000;
/** A stream's headers follow its request after this share of its duration. */
const FIRST_BYTE_SHARE = 0.1;

interface AttemptHandlers {
  onError(status: number, headers: Headers, body: object): void;
  /** When a stream starts, or just before `onEnd`. */
  onHeaders?(headers: Headers): void;
  onEnd(): void;
}

/** Sends one call, with any retries, and reports whether it was served. */
export type SendCall = (call: ShapeCall, onDone: (isServed: boolean) => void) => void;
export type Contender = (simulation: Simulation) => { sendCall: SendCall; stop?(): void };

export interface RunResult {
  /** Served within the measured period, in the scenario's `workUnit`. */
  work: number;
  attemptCount: number;
  rejectedCount: number;
  /** Servable calls whose callers saw an error. */
  errorCount: number;
  /** The longest time that a call took beyond its own duration. */
  maxWaitedMs: number;
}

/** The part of a call, accepted at `elapsedMs`, that falls in the measured period. */
export function measureWork(scenario: Scenario, call: ShapeCall, elapsedMs: number): number {
  const { workUnit, provider, measureFromMs, durationMs } = scenario;
  if (workUnit === "time") {
    const endMs = Math.min(elapsedMs + call.durationMs, durationMs);
    return Math.max(0, endMs - Math.max(elapsedMs, measureFromMs));
  }
  return workUnit === "calls" ? 1 : TOKEN_CHARGES[provider.tokenAccounting ?? "total"](call);
}

/** A scenario's provider, network and callers on a fake clock. */
export class Simulation {
  readonly scenario: Scenario;
  readonly clock: FakeClock;
  readonly model: ProviderModel;
  readonly sampler: Sampler;
  readonly result: RunResult = {
    work: 0,
    attemptCount: 0,
    rejectedCount: 0,
    errorCount: 0,
    maxWaitedMs: 0,
  };
  readonly #startedAt: number;

  constructor(scenario: Scenario, seed: number) {
    this.scenario = scenario;
    this.sampler = new Sampler(~seed);
    // The run starts at any phase of a provider's fixed minute.
    this.#startedAt = Date.UTC(2026, 0, 1) + Math.floor(this.sampler.uniform(0, 60_000));
    this.clock = new FakeClock(this.#startedAt);
    this.model = new ProviderModel(this.#startedAt);
    this.model.configure(scenario.provider);
  }

  run(contender: Contender): RunResult {
    const { scenario, clock, result } = this;
    const { sendCall, stop } = contender(this);
    let callCount = 0;
    let isRunning = true;
    const sendNext = (): void => {
      const call = scenario.createCall(callCount++);
      const sentAt = clock.now();
      sendCall(call, (isServed) => {
        if (!isRunning) return;
        if (!isServed) result.errorCount++;
        result.maxWaitedMs = Math.max(result.maxWaitedMs, clock.now() - sentAt - call.durationMs);
        clock.setTimer(1, sendNext);
      });
    };
    for (let index = 0; index < scenario.callerCount; index++) {
      clock.setTimer(this.sampler.uniform(0, START_SPREAD_MS), sendNext);
    }
    const { extraCall } = scenario;
    if (extraCall) clock.setTimer(scenario.measureFromMs, () => sendCall(extraCall, () => {}));
    clock.advance(scenario.durationMs);
    isRunning = false;
    const final = { ...result };
    stop?.();
    return final;
  }

  /** Latency varies, so requests reach the provider out of order. */
  sendAttempt(call: ShapeCall, handlers: AttemptHandlers): void {
    const { scenario, clock, model } = this;
    const drawOneWayMs = (): number => (scenario.roundTripMs / 2) * this.sampler.uniform(0.5, 1.5);
    clock.setTimer(drawOneWayMs(), () => {
      const failure = this.admit(call);
      const headers = model.getRateLimitHeaders(scenario.vendor, clock.now());
      const returnMs = drawOneWayMs();
      if (failure) {
        const error = formatFailure(scenario.vendor, failure, scenario.provider);
        Object.assign(headers, error.headers);
        clock.setTimer(returnMs, () => handlers.onError(failure.status, headers, error.body));
        return;
      }
      const headersMs = call.durationMs * (scenario.isStreamed ? FIRST_BYTE_SHARE : 1);
      clock.setTimer(headersMs + returnMs, () => handlers.onHeaders?.(headers));
      clock.setTimer(call.durationMs, () => model.release(call));
      clock.setTimer(call.durationMs + returnMs, handlers.onEnd);
    });
  }

  /** Presents the call to the provider and records the outcome. */
  admit(call: ShapeCall): ReturnType<ProviderModel["admit"]> {
    const now = this.clock.now();
    const failure = this.model.admit(call, now);
    this.result.attemptCount++;
    if (failure) this.result.rejectedCount++;
    else this.result.work += measureWork(this.scenario, call, now - this.#startedAt);
    return failure;
  }
}
