import { type Duplex, duplexPair } from "node:stream";
import type { Timer } from "#core/clock.ts";
import { type ClusterView, LOCK_TIMEOUT_MS } from "#db/postgres/cluster-session.ts";
import type { LeaderConnection } from "./leader-connection.ts";
import { Link } from "./link.ts";
import type { MemberLink } from "./member.ts";
import { probeReplica } from "./membership.ts";
import type { LeaderAddress } from "./messages.ts";
import { Term, type TermDependencies } from "./term.ts";

const HEARTBEAT_INTERVAL_MS = 250;
const LEADERLESS_INTERVAL_MS = 50;
/** How long after a heartbeat was sent its leader relies on the lock. */
const LOCK_LEASE_MS = LOCK_TIMEOUT_MS - 1000;
/** How long a replica that has a reason not to lead leaves the lock to others. */
const CAMPAIGN_DELAY_MS = 3000;
const HANDOVER_FLUSH_TIMEOUT_MS = 2000;
const WARNING_INTERVAL_MS = 10_000;

export interface ElectionDependencies extends TermDependencies {
  readonly connection: LeaderConnection;
  /** Called when a term of this replica ends with `error`. The replica later campaigns again. */
  onTermFailed(error: unknown): void;
}

/**
 * Keeps one replica's locks, makes it the leader when the leader's lock is free, and keeps its link
 * to whichever replica leads. Limits hold because a replica takes permits from one leader at a
 * time, and a new leader grants none until every live replica has left the old one.
 */
export class Election {
  /** Set while this replica is the leader. */
  term: Term | null = null;
  /** `null` while PostgreSQL is unreachable. */
  view: ClusterView | null = null;
  #leader: LeaderAddress | null = null;
  #isConnecting = false;
  #connectError: unknown;
  #isStopped = false;
  #timer: Timer | undefined;
  #heartbeat: Promise<void> | null = null;
  #resignation: Promise<void> = Promise.resolve();
  /** These three are monotonic times. */
  #lockConfirmedAt = -Infinity;
  #lockSeenAt = -Infinity;
  #termFailedAt = -Infinity;
  readonly #lastWarningTimes = new Map<string, number>();
  readonly #dependencies: ElectionDependencies;

  constructor(dependencies: ElectionDependencies) {
    this.#dependencies = dependencies;
    this.#runHeartbeat();
    this.#monitorAuthority();
  }

  /** Handles a connection from a follower, from a leader's probe, or from this replica itself. */
  accept(socket: Duplex): void {
    const link: MemberLink = new Link(socket, this.#dependencies.clock);
    link.onMessage = (message) => {
      if (message.type === "announce") void this.#handleAnnouncement(link, message.leader);
      else if (message.type === "hello" && message.epoch === this.term?.epoch)
        this.term.accept(link, message);
      else link.close();
    };
  }

  /** A wrong URL would otherwise have no effect until this replica leads. */
  async checkAdvertisedUrl(): Promise<void> {
    const { identity, log } = this.#dependencies;
    if (await probeReplica(identity, { epoch: 0, url: identity.url }, this.#dependencies)) return;
    const message = "This replica cannot reach itself. Check its HEADGATE_ADVERTISE_URL";
    log.warn({ advertiseUrl: identity.url }, message);
  }

  /** Gives a leader `flushTimeoutMs` to write what is unsaved, and frees the locks. */
  async stop(flushTimeoutMs: number): Promise<void> {
    const { session, connection, identity } = this.#dependencies;
    this.#isStopped = true;
    this.#timer?.cancel();
    await this.#heartbeat;
    connection.leave();
    // If this fails, the next leader deletes the row.
    await session.deleteReplica(identity.id).catch(() => {});
    await this.#resign("The replica is stopping", flushTimeoutMs);
    session.close();
  }

  /** The leader of a database snapshot also has this replica's URL and key, but is not in its database. */
  async #handleAnnouncement(link: MemberLink, leader: LeaderAddress): Promise<void> {
    const { session, identity, connection } = this.#dependencies;
    const isVerifiable = this.view !== null && leader.url !== identity.url;
    const view = isVerifiable ? await session.selectView().catch(() => null) : null;
    const isForeign = view !== null && view.leaderUrl !== leader.url;
    if (!isForeign)
      link.send({ type: "identity", replicaId: identity.id, isDraining: connection.isDraining });
    link.close();
    if (isForeign || this.#isStopped || leader.epoch <= (this.#leader?.epoch ?? 0)) return;
    this.#setLeader(leader);
    await this.#connect();
  }

  #runHeartbeat(): void {
    const { clock, connection } = this.#dependencies;
    this.#heartbeat = this.#sendHeartbeat()
      .catch((error) => {
        this.view = null;
        this.#warn("PostgreSQL is unreachable", { err: error });
      })
      .then(() => {
        if (this.#isStopped) return;
        this.term?.update(this.view);
        void this.#connect();
        const isElecting = this.view !== null && connection.leader === null;
        const isUrgent = isElecting && connection.leaderlessMs < LOCK_TIMEOUT_MS;
        const delayMs = isUrgent ? LEADERLESS_INTERVAL_MS : HEARTBEAT_INTERVAL_MS;
        this.#timer = clock.setTimer(delayMs, () => this.#runHeartbeat());
      });
  }

  async #sendHeartbeat(): Promise<void> {
    const { session, connection, identity, clock, log } = this.#dependencies;
    await this.#resignation;
    // A term can end while its query for the lock is in progress.
    if (!this.term) await session.unlockLeader();
    const sentAt = clock.monotonicNow();
    const knownLeader = this.#leader;
    const view = await session.readView(identity);
    if (view.isLeaderLocked || this.view === null) this.#lockSeenAt = sentAt;
    this.view = view;
    // An announcement that arrived during the query is newer than its result.
    if (this.#leader === knownLeader && view.leaderUrl && view.epoch !== knownLeader?.epoch) {
      this.#setLeader({ epoch: view.epoch, url: view.leaderUrl });
    }
    if (this.term?.epoch === view.epoch) {
      if (await session.tryLockLeader()) this.#lockConfirmedAt = sentAt;
      if (connection.isDraining && this.term?.membership.hasSuccessor()) {
        await this.#resign("The replica is draining", HANDOVER_FLUSH_TIMEOUT_MS);
      }
    } else if (this.term) await this.#resign("Another replica is the leader", 0);
    else if (!view.isLeaderLocked && this.#shouldCampaign(sentAt)) {
      const epoch = await session.tryLead(identity.id);
      if (epoch === null) return;
      this.view = await session.readView(identity);
      this.#lockConfirmedAt = sentAt;
      this.#setLeader({ epoch, url: identity.url });
      this.term = new Term(epoch, this.#dependencies);
      log.info({ epoch }, "This replica is the leader");
    }
    void connection.outbox.store();
    if (!this.term) await connection.storeRunningCalls(identity.id, view);
  }

  #shouldCampaign(now: number): boolean {
    const { isLinked, isDraining } = this.#dependencies.connection;
    if (now - this.#termFailedAt < CAMPAIGN_DELAY_MS) return false;
    // A leader that still has its links may only be reconnecting to PostgreSQL.
    return !(isLinked || isDraining) || now - this.#lockSeenAt > CAMPAIGN_DELAY_MS;
  }

  #hasLockLease(): boolean {
    const { session, clock } = this.#dependencies;
    return session.holdsLeaderLock && clock.monotonicNow() - this.#lockConfirmedAt < LOCK_LEASE_MS;
  }

  /** Has its own timer, because a heartbeat can wait for PostgreSQL. */
  #monitorAuthority(): void {
    const { clock, log, onTermFailed } = this.#dependencies;
    if (this.#isStopped) return;
    if (this.term?.failure) {
      log.error({ err: this.term.failure }, "The leader's services failed");
      onTermFailed(this.term.failure);
      this.#termFailedAt = clock.monotonicNow();
      void this.#resign("Its services failed", 0);
    } else if (this.term && !this.#hasLockLease() && !this.term.membership.hasMajority()) {
      void this.#resign("It has neither its lock nor a majority of the replicas", 0);
    }
    clock.setTimer(HEARTBEAT_INTERVAL_MS, () => this.#monitorAuthority());
  }

  #setLeader(leader: LeaderAddress): void {
    this.#leader = leader;
    void this.#resign("Another replica is the leader", 0);
    this.#dependencies.connection.close();
  }

  #resign(reason: string, flushTimeoutMs: number): Promise<void> {
    const { term } = this;
    const { session, log } = this.#dependencies;
    if (term === null) return this.#resignation;
    this.term = null;
    log.info({ epoch: term.epoch, reason }, "This replica is no longer the leader");
    const closing = term.close(flushTimeoutMs);
    // A failed query closes the session, which also frees the lock.
    this.#resignation = closing.then(() => session.unlockLeader().catch(() => {}));
    return this.#resignation;
  }

  async #connect(): Promise<void> {
    const { connection, identity, connect } = this.#dependencies;
    const leader = this.#leader;
    if (leader === null || connection.isLinked || this.#isConnecting) return;
    if (!this.term && this.view?.isLeaderLocked && connection.leaderlessMs > LOCK_TIMEOUT_MS) {
      const message = "The leader is unreachable. Check its HEADGATE_ADVERTISE_URL";
      this.#warn(message, { err: this.#connectError, leaderUrl: leader.url });
    }
    // After a freeze, a leader must not be its own majority before it has seen the current epoch.
    if (this.term ? !this.#hasLockLease() : leader.url === identity.url) return;
    this.#isConnecting = true;
    this.#connectError = undefined;
    try {
      const socket = this.term ? this.#connectLocally() : await connect(leader.url);
      // A leader should count the calls that have ended before it admits their successors.
      if (this.view) await connection.outbox.store();
      if (this.#leader === leader && !this.#isStopped) connection.open(socket, leader, identity);
      else socket.destroy();
    } catch (error) {
      this.#connectError = error;
    }
    this.#isConnecting = false;
  }

  #connectLocally(): Duplex {
    const [socket, peerSocket] = duplexPair();
    this.accept(peerSocket);
    return socket;
  }

  #warn(message: string, fields: object): void {
    const { clock, log } = this.#dependencies;
    const now = clock.monotonicNow();
    if (now - (this.#lastWarningTimes.get(message) ?? -Infinity) < WARNING_INTERVAL_MS) return;
    this.#lastWarningTimes.set(message, now);
    log.warn(fields, message);
  }
}
