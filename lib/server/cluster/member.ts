import type { Clock } from "#core/clock.ts";
import type { ReplicaIdentity } from "#db/postgres/cluster-session.ts";
import { LINK_TIMEOUT_MS, type Link } from "./link.ts";
import type { Hello, InboundMessage, OutboundMessage, ReportedCall } from "./messages.ts";

export type MemberLink = Link<InboundMessage, OutboundMessage>;

/** The leader's state of one replica, which can be its own. */
export class Member {
  readonly identity: ReplicaIdentity;
  link: MemberLink | null = null;
  /** From a link's first message until its calls are restored. */
  hello: Hello | null = null;
  /** Messages that have arrived since `hello`. */
  backlog: OutboundMessage[] = [];
  /** Of the last `hello`. */
  linkNumber = 0;
  /** Whether the leader has known, at any time in its term, which slots the replica holds. */
  hasReported = false;
  /** Whether it knows that now. The permits that were sent just before a link closed are in doubt. */
  isReportCurrent = false;
  isDraining = false;
  isProbing = false;
  /** Of the last probe since the link closed. */
  probeResult: "reachable" | "unreachable" | null = null;
  /** Monotonic. */
  #lastContactAt: number;
  /** Monotonic. */
  #helloSentAt = 0;
  #syncWaiters: (() => void)[] = [];
  readonly #clock: Clock;

  constructor(identity: ReplicaIdentity, clock: Clock) {
    this.identity = identity;
    this.#clock = clock;
    this.#lastContactAt = clock.monotonicNow();
  }

  get lastContactAt(): number {
    return this.link?.lastReceivedAt ?? this.#lastContactAt;
  }

  attach(link: MemberLink, hello: Hello): void {
    this.link?.close();
    this.link = link;
    this.hello = hello;
    // A leader that is loading reads its sockets late. The bounds limit the error from clock skew.
    const transitMs = Math.min(Math.max(this.#clock.now() - hello.sentAt, 0), LINK_TIMEOUT_MS);
    this.#helloSentAt = this.#clock.monotonicNow() - transitMs;
    this.linkNumber = hello.linkNumber;
    this.isDraining = hello.isDraining;
    this.probeResult = null;
    this.isReportCurrent = false;
  }

  /** The waiters of `hello` with their current ages, which are comparable between replicas. */
  listWaiters(): ReportedCall[] {
    const elapsedMs = Math.round(this.#clock.monotonicNow() - this.#helloSentAt);
    return (this.hello?.calls ?? [])
      .filter(({ snapshot }) => snapshot.state === "waiting")
      .map(({ snapshot, reports }) => {
        const [ageMs, waitedMs] = [snapshot.ageMs + elapsedMs, snapshot.waitedMs + elapsedMs];
        return { snapshot: { ...snapshot, ageMs, waitedMs }, reports };
      });
  }

  detach(): void {
    this.#lastContactAt = this.lastContactAt;
    this.link = null;
    this.hello = null;
    this.backlog = [];
    this.isReportCurrent = false;
    for (const resolve of this.#syncWaiters.splice(0)) resolve();
  }

  /** Resolves when the replica has processed every earlier message, or can no longer get a permit. */
  async sync(): Promise<void> {
    if (this.link === null || this.hello !== null) return;
    this.link.send({ type: "sync" });
    await new Promise<void>((resolve) => this.#syncWaiters.push(resolve));
  }

  confirmSync(): void {
    this.#syncWaiters.shift()?.();
  }
}
