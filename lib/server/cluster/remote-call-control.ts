import type { Clock } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import type {
  CallCancellation,
  CallControl,
  CallRelease,
  CallReport,
  PermitRequest,
  PermitResponse,
} from "#gateway/call-control.ts";
import type { OutboundMessage, ReportedCall } from "./messages.ts";
import type { ReleaseOutbox } from "./release-outbox.ts";
import { TrackedCall } from "./tracked-call.ts";

interface Sender {
  send(message: OutboundMessage): void;
}

/**
 * The `CallControl` of every replica's gateway, including the leader's. It grants nothing itself:
 * without a leader, running calls continue and the others wait.
 */
export class RemoteCallControl implements CallControl {
  readonly cancellations = new Emitter<CallCancellation>();
  readonly #calls = new Map<string, TrackedCall>();
  readonly #outbox: ReleaseOutbox;
  readonly #clock: Clock;
  #link: Sender | null = null;
  #isLeaderReady = false;

  constructor(outbox: ReleaseOutbox, clock: Clock) {
    this.#outbox = outbox;
    this.#clock = clock;
  }

  get callCount(): number {
    return this.#calls.size;
  }

  acquire(request: PermitRequest): Promise<PermitResponse> {
    const call = this.#getCall(request.callId);
    const permit = call.acquire(request);
    if (call.state === "waiting") this.#send(call, { type: "acquire", request });
    if (!this.#isLeaderReady) call.startTimeout();
    return permit;
  }

  report(report: CallReport): void {
    if (report.type === "rejected") this.#link?.send({ type: "report", report });
    else if (report.type === "started") {
      this.#calls.set(report.callId, new TrackedCall(report, this.#clock));
    } else {
      const call = this.#getCall(report.callId);
      call.addReport(report);
      this.#send(call, { type: "report", report });
    }
  }

  release(release: CallRelease): Promise<void> {
    const call = this.#getCall(release.record.id);
    this.#calls.delete(release.record.id);
    this.#send(call, { type: "release", release });
    return this.#outbox.add(call, release, this.#link !== null);
  }

  resolvePermit(callId: string, permit: PermitResponse): void {
    this.#calls.get(callId)?.resolvePermit(permit);
  }

  listRunningCalls(): ReportedCall[] {
    const calls = this.#calls.values().filter(({ state }) => state === "running");
    return calls.map((call) => call.toReportedCall()).toArray();
  }

  /** Returns the calls that the first message on `link` must report. */
  attach(link: Sender): ReportedCall[] {
    this.#link = link;
    const calls = [...this.#calls.values()];
    for (const call of calls) call.isKnownToLeader = call.state !== "idle";
    return calls.filter((call) => call.isKnownToLeader).map((call) => call.toReportedCall());
  }

  /** Call when the leader has restored the calls. */
  markLeaderReady(): void {
    this.#isLeaderReady = true;
    for (const call of this.#calls.values()) call.cancelTimeout();
  }

  detach(): void {
    this.#link = null;
    this.#isLeaderReady = false;
    for (const call of this.#calls.values()) call.startTimeout();
    this.#outbox.storeUnconfirmed();
  }

  /** `started` goes with the call's next message, which saves the leader a read. */
  #send(call: TrackedCall, message: OutboundMessage): void {
    if (!call.isKnownToLeader) this.#link?.send({ type: "report", report: call.start });
    call.isKnownToLeader = true;
    this.#link?.send(message);
  }

  #getCall(callId: string): TrackedCall {
    return this.#calls.get(callId) as TrackedCall;
  }
}
