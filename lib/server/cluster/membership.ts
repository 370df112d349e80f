import type { Duplex } from "node:stream";
import type { Clock } from "#core/clock.ts";
import {
  type ClusterView,
  LOCK_TIMEOUT_MS,
  type ReplicaIdentity,
} from "#db/postgres/cluster-session.ts";
import { Link } from "./link.ts";
import { Member } from "./member.ts";
import type { InboundMessage, LeaderAddress, OutboundMessage } from "./messages.ts";

export interface MembershipDependencies {
  readonly identity: ReplicaIdentity;
  readonly clock: Clock;
  connect(url: string): Promise<Duplex>;
}

/** Announces `leader` to the replica. Resolves with `null` unless that replica responds at its URL. */
export async function probeReplica(
  { id, url }: ReplicaIdentity,
  leader: LeaderAddress,
  { connect, clock }: MembershipDependencies,
): Promise<{ isDraining: boolean } | null> {
  const socket = await connect(url).catch(() => null);
  if (socket === null) return null;
  const link = new Link<OutboundMessage, InboundMessage>(socket, clock);
  link.send({ type: "announce", leader });
  return new Promise((resolve) => {
    // A restarted replica has the same URL and another id.
    link.onMessage = (message) =>
      resolve(message.type === "identity" && message.replicaId === id ? message : null);
    link.onClose = () => resolve(null);
  });
}

/**
 * The replicas that a leader knows. One is alive if it has a link, holds its lock or responds to a
 * probe, so losing either the leader or PostgreSQL does not cost it the slots of its running calls.
 */
export class Membership {
  /** `null` while PostgreSQL is unreachable. */
  view: ClusterView | null = null;
  readonly #members = new Map<number, Member>();
  readonly #dependencies: MembershipDependencies;

  constructor(dependencies: MembershipDependencies) {
    this.#dependencies = dependencies;
    this.add(dependencies.identity);
  }

  list(): Member[] {
    return [...this.#members.values()];
  }

  listOthers(): Member[] {
    return this.list().filter(({ identity }) => identity.id !== this.#dependencies.identity.id);
  }

  add(identity: ReplicaIdentity): Member {
    const { clock } = this.#dependencies;
    return this.#members.getOrInsertComputed(identity.id, () => new Member(identity, clock));
  }

  remove({ identity }: Member): void {
    this.#members.delete(identity.id);
  }

  hasMajority(): boolean {
    return this.list().filter(({ link }) => link?.checkIsOpen()).length > this.#members.size / 2;
  }

  /** A replica without a link counts, because a draining leader may have closed its port. */
  hasSuccessor(): boolean {
    return this.listOthers().some(
      ({ link, probeResult, isDraining }) =>
        !isDraining && (link !== null || probeResult === "reachable"),
    );
  }

  isDead({ identity, link, probeResult, lastContactAt }: Member): boolean {
    if (link !== null || probeResult !== "unreachable") return false;
    if (this.view === null)
      return this.#dependencies.clock.monotonicNow() - lastContactAt > LOCK_TIMEOUT_MS;
    return !this.view.replicas.some(({ id, isLocked }) => id === identity.id && isLocked);
  }

  /** Probes each replica that has no link, which also sends it the leader's address. */
  update(view: ClusterView | null, leader: LeaderAddress, onUnreachable: () => void): void {
    this.view = view;
    for (const row of view?.replicas ?? []) this.add(row);
    for (const member of this.listOthers()) {
      if (member.link !== null || member.isProbing) continue;
      member.isProbing = true;
      void probeReplica(member.identity, leader, this.#dependencies).then((reply) => {
        member.isProbing = false;
        if (member.link !== null) return;
        member.probeResult = reply ? "reachable" : "unreachable";
        if (reply) member.isDraining = reply.isDraining;
        else onUnreachable();
      });
    }
  }
}
