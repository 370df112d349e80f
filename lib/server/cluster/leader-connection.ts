import { EventEmitter, once } from "node:events";
import type { Duplex } from "node:stream";
import type { Logger } from "pino";
import type { Configuration } from "#contract/config-snapshot.ts";
import type { Clock } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import type { ClusterSession, ClusterView, ReplicaIdentity } from "#db/postgres/cluster-session.ts";
import { KeyIndex } from "#services/auth/key-index.ts";
import { parseConfiguration } from "./configuration-json.ts";
import { Link } from "./link.ts";
import type {
  CallList,
  Command,
  InboundMessage,
  LeaderAddress,
  OutboundMessage,
} from "./messages.ts";
import { ReleaseOutbox } from "./release-outbox.ts";
import { RemoteCallControl } from "./remote-call-control.ts";

type CommandResult = Extract<InboundMessage, { type: "result" }>;

export interface LinkedLeader extends LeaderAddress {
  /** Aborts when the link closes. */
  readonly signal: AbortSignal;
}

/** A replica's side of its link to the leader, and its copies of the configuration and the keys. */
export class LeaderConnection {
  readonly outbox: ReleaseOutbox;
  readonly control: RemoteCallControl;
  readonly keyIndex: KeyIndex;
  /** `current` is unset until the first `waitForLeader` has resolved. */
  readonly configuration = {
    current: undefined as unknown as Configuration,
    changes: new Emitter<Configuration>(),
  };
  /** The leader that the link goes to, once it has restored this replica's calls. */
  leader: LinkedLeader | null = null;
  isDraining = false;
  /** Monotonic. The last time at which `leader` was set. */
  #lastLeaderAt: number;
  #linkNumber = 0;
  #link: Link<OutboundMessage, InboundMessage> | null = null;
  readonly #events = new EventEmitter().setMaxListeners(0);
  /** `null` resolves a command whose link has closed. */
  #resolveCommand: ((result: CommandResult | null) => void) | null = null;
  #storedLinkNumber = -1;
  readonly #session: ClusterSession;
  readonly #clock: Clock;
  readonly #log: Logger;

  constructor(session: ClusterSession, clock: Clock, log: Logger) {
    this.#session = session;
    this.#clock = clock;
    this.#log = log;
    this.#lastLeaderAt = clock.monotonicNow();
    this.outbox = new ReleaseOutbox(session);
    this.control = new RemoteCallControl(this.outbox, clock);
    this.keyIndex = new KeyIndex(clock);
  }

  get isLinked(): boolean {
    return this.#link !== null;
  }

  get leaderlessMs(): number {
    return this.leader ? 0 : this.#clock.monotonicNow() - this.#lastLeaderAt;
  }

  async waitForLeader(signal?: AbortSignal): Promise<LinkedLeader> {
    while (this.leader === null) await once(this.#events, "welcome", { signal });
    return this.leader;
  }

  open(socket: Duplex, leader: LeaderAddress, replica: ReplicaIdentity): void {
    const link = new Link<OutboundMessage, InboundMessage>(socket, this.#clock);
    this.#link = link;
    const closed = new AbortController();
    const linkedLeader = { ...leader, signal: closed.signal };
    link.onMessage = (message) => this.#handleMessage(message, linkedLeader);
    link.onClose = (error) => {
      this.#handleClose(error);
      closed.abort();
    };
    const calls = this.control.attach(link);
    const [linkNumber, isDraining] = [++this.#linkNumber, this.isDraining];
    const [epoch, sentAt] = [leader.epoch, this.#clock.now()];
    link.send({ type: "hello", epoch, replica, isDraining, sentAt, linkNumber, calls });
  }

  /** While there is no link, reports the running calls to the leader of `epoch` through PostgreSQL. */
  async storeRunningCalls(replicaId: number, { epoch, replicas }: ClusterView): Promise<void> {
    const linkNumber = this.#linkNumber;
    // The leader deletes the row of a replica that has lost its lock, and the list with it.
    const isStored = replicas.some((row) => row.id === replicaId && row.reportedEpoch === epoch);
    if (this.isLinked || (isStored && linkNumber === this.#storedLinkNumber)) return;
    const list: CallList = { linkNumber, calls: this.control.listRunningCalls() };
    await this.#session.saveRunningCalls(replicaId, epoch, JSON.stringify(list));
    this.#storedLinkNumber = linkNumber;
  }

  /** One command at a time. It is repeated if the leader changes before it has a result. */
  async runCommand(command: Command): Promise<string | undefined> {
    await this.waitForLeader();
    const result = await new Promise<CommandResult | null>((resolve) => {
      this.#resolveCommand = resolve;
      if (this.#link) this.#link.send({ type: "command", command });
      else resolve(null);
    });
    if (result?.error !== undefined) throw new Error(result.error);
    return result ? result.value : this.runCommand(command);
  }

  markDraining(): void {
    this.isDraining = true;
    this.#link?.send({ type: "draining" });
  }

  leave(): void {
    this.#link?.send({ type: "leave" });
    this.close();
  }

  close(): void {
    this.#link?.close();
  }

  #handleMessage(message: InboundMessage, leader: LinkedLeader): void {
    switch (message.type) {
      case "permit":
        this.control.resolvePermit(message.callId, message.permit);
        break;
      case "released":
        this.outbox.confirm(message.callId, message.isCommitted);
        break;
      case "cancel":
        this.control.cancellations.emit(message.cancellation);
        break;
      case "configuration":
        this.configuration.current = parseConfiguration(message.json);
        this.configuration.changes.emit(this.configuration.current);
        break;
      case "keys":
        this.keyIndex.replaceEntries(message.entries);
        break;
      case "key":
        this.keyIndex.setEntry(message.keyId, message.entry);
        break;
      case "sync":
        this.#link?.send({ type: "synced" });
        break;
      case "result":
        this.#resolveCommand?.(message);
        break;
      case "welcome":
        this.#log.info({ leaderUrl: leader.url, epoch: leader.epoch }, "Connected to the leader");
        this.leader = leader;
        this.control.markLeaderReady();
        this.#events.emit("welcome");
    }
  }

  #handleClose(error: Error | undefined): void {
    if (this.leader) {
      this.#log[error ? "warn" : "info"]({ err: error }, "Disconnected from the leader");
      this.#lastLeaderAt = this.#clock.monotonicNow();
    }
    this.#link = null;
    this.leader = null;
    this.control.detach();
    this.#resolveCommand?.(null);
  }
}
