import type { ClusterSession } from "#db/postgres/cluster-session.ts";
import { MAX_RELEASED_CALLS_PER_READ } from "#db/postgres/cluster-session.ts";
import type {
  CallCancellation,
  CallRelease,
  CallReport,
  CallSnapshot,
  PermitRequest,
  PermitResponse,
} from "#gateway/call-control.ts";
import type { Services } from "../services.ts";
import type { Member } from "./member.ts";
import type { ReleasedCall, ReportedCall } from "./messages.ts";

interface BrokeredCall {
  /** `null` for a call that is restored only to be released. */
  readonly member: Member | null;
  state: CallSnapshot["state"];
  /** Kept for a replica that reconnects. */
  cancellation?: CallCancellation;
}

function getCallId({ snapshot }: ReportedCall): string {
  return snapshot.start.callId;
}

/** Connects the calls of all replicas to the leader's `CallControlService`. */
export class CallBroker {
  readonly #calls = new Map<string, BrokeredCall>();
  /** The ids of released calls whose records are not committed. */
  readonly #uncommittedIds = new Set<string>();
  /** Those of them that the write queue has buffered. */
  readonly #bufferedCalls = new Map<string, Member | null>();
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
    services.callControl.cancellations.subscribe((cancellation) => {
      const call = this.#calls.get(cancellation.callId);
      if (call === undefined) return;
      if (call.cancellation?.outcome !== "cancelled") call.cancellation = cancellation;
      call.member?.link?.send({ type: "cancel", cancellation });
    });
  }

  hasCall(callId: string): boolean {
    return this.#calls.has(callId);
  }

  /** A message is ignored if its call was released through PostgreSQL first. */
  report(member: Member, report: CallReport): void {
    if (report.type === "started") this.#calls.set(report.callId, { member, state: "idle" });
    if (report.type === "rejected" || this.#calls.has(report.callId)) {
      this.#services.callControl.report(report);
    }
  }

  acquire(request: PermitRequest): void {
    const call = this.#calls.get(request.callId);
    if (call === undefined) return;
    call.state = "waiting";
    void this.#services.callControl
      .acquire(request)
      .then((permit) => this.#sendPermit(request.callId, call, permit));
  }

  async release(release: CallRelease): Promise<void> {
    const callId = release.record.id;
    const call = this.#calls.get(callId);
    if (call === undefined) return;
    this.#calls.delete(callId);
    this.#uncommittedIds.add(callId);
    const isCommitted = await this.#services.callControl.release(release);
    if (isCommitted) this.#uncommittedIds.delete(callId);
    else this.#bufferedCalls.set(callId, call.member);
    call.member?.link?.send({ type: "released", callId, isCommitted });
  }

  /** Confirms the buffered records once the write queue has committed all of them. */
  confirmBufferedRecords(): void {
    const { writable, bufferedRecords } = this.#services.writeQueue.getHealth();
    if (!writable || bufferedRecords > 0) return;
    for (const [callId, member] of this.#bufferedCalls) {
      this.#uncommittedIds.delete(callId);
      member?.link?.send({ type: "released", callId, isCommitted: true });
    }
    this.#bufferedCalls.clear();
  }

  countCalls(member: Member, state: CallSnapshot["state"]): number {
    const isCounted = (call: BrokeredCall): boolean =>
      call.member === member && call.state === state;
    return this.#calls.values().reduce((count, call) => count + Number(isCounted(call)), 0);
  }

  /** Forgets the calls of `member` that hold no slot. It reports them again when it reconnects. */
  abandonWaiters(member: Member): void {
    this.#abandonCalls(member, (_callId, { state }) => state !== "running");
  }

  /** Makes the slots of `member` those of the running calls among `calls`. */
  async restoreRunningCalls(member: Member, calls: readonly ReportedCall[]): Promise<void> {
    const running = calls.filter(({ snapshot }) => snapshot.state === "running");
    const runningIds = new Set(running.map(getCallId));
    const unknown = running.filter((call) => !this.#calls.has(getCallId(call)));
    await this.#restore(unknown.map((call) => [member, call]));
    this.#abandonCalls(member, (callId) => !runningIds.has(callId));
    for (const call of running) {
      for (const report of call.reports) this.report(member, report);
      const cancellation = this.#calls.get(getCallId(call))?.cancellation;
      if (cancellation) member.link?.send({ type: "cancel", cancellation });
    }
  }

  /** Queues the waiters of all `members` together, so that they keep their order. */
  restoreWaiters(members: readonly Member[]): Promise<void> {
    return this.#restore(
      members.flatMap((member) =>
        member.listWaiters().map((call): [Member, ReportedCall] => [member, call]),
      ),
    );
  }

  /** Omits the calls that this leader or an earlier one has released. */
  async omitReleased<Call extends ReportedCall>(calls: readonly Call[]): Promise<Call[]> {
    const unreleased = calls.filter((call) => !this.#uncommittedIds.has(getCallId(call)));
    const ids = unreleased.map(getCallId).filter((callId) => !this.#calls.has(callId));
    const { lookup } = this.#services.storage;
    const storedIds = new Set(ids.length > 0 ? await lookup.selectStoredCallIds(ids) : []);
    return unreleased.filter((call) => !storedIds.has(getCallId(call)));
  }

  /** Releases the calls that replicas have stored in PostgreSQL, each exactly once. */
  async releaseStoredCalls(session: ClusterSession): Promise<void> {
    const rows = await session.selectReleasedCalls();
    const calls = rows.map((json): ReleasedCall => JSON.parse(json));
    const knownIds = new Set(calls.map(getCallId).filter((callId) => this.#calls.has(callId)));
    const unreleased = await this.omitReleased(calls);
    const unknown = unreleased.filter((call) => !knownIds.has(getCallId(call)));
    await this.#restore(unknown.map((call) => [null, call]));
    for (const call of unreleased) {
      if (!this.#calls.has(getCallId(call))) continue;
      for (const report of call.reports) this.#services.callControl.report(report);
    }
    await Promise.all(unreleased.map(({ release }) => this.release(release)));
    const committedIds = calls.map(getCallId).filter((callId) => !this.#uncommittedIds.has(callId));
    if (committedIds.length > 0) await session.deleteReleasedCalls(committedIds);
    if (committedIds.length === MAX_RELEASED_CALLS_PER_READ) await this.releaseStoredCalls(session);
  }

  async #restore(calls: readonly (readonly [Member | null, ReportedCall])[]): Promise<void> {
    if (calls.length === 0) return;
    const restored = new Map<string, BrokeredCall>(
      calls.map(([member, call]) => [getCallId(call), { member, state: call.snapshot.state }]),
    );
    for (const [callId, call] of restored) this.#calls.set(callId, call);
    await this.#services.callControl.restoreCalls(
      calls.map(([, { snapshot }]) => snapshot),
      (callId, permit) => this.#sendPermit(callId, restored.get(callId), permit),
    );
  }

  #sendPermit(callId: string, call: BrokeredCall | undefined, permit: PermitResponse): void {
    // The call may have been abandoned, and even restored, since it asked.
    if (call === undefined || this.#calls.get(callId) !== call) return;
    call.state = permit.providerId === null ? "idle" : "running";
    call.member?.link?.send({ type: "permit", callId, permit });
  }

  #abandonCalls(member: Member, isSelected: (callId: string, call: BrokeredCall) => boolean): void {
    for (const [callId, call] of this.#calls) {
      if (call.member !== member || !isSelected(callId, call)) continue;
      this.#calls.delete(callId);
      this.#services.callControl.abandonCall(callId);
    }
  }
}
