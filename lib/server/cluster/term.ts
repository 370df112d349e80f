import type { IncomingMessage, ServerResponse } from "node:http";
import type { Logger } from "pino";
import type { Replica } from "#contract/replicas.ts";
import type { Clock } from "#core/clock.ts";
import { Mutex } from "#core/mutex.ts";
import { createScopedClock } from "#core/scoped-clock.ts";
import { toIsoTime } from "#core/time.ts";
import type { ClusterSession, ClusterView } from "#db/postgres/cluster-session.ts";
import type { Services } from "../services.ts";
import { applyStartupConfig } from "../startup-config.ts";
import { CallBroker } from "./call-broker.ts";
import { serializeConfiguration } from "./configuration-json.ts";
import type { Member, MemberLink } from "./member.ts";
import { Membership, type MembershipDependencies } from "./membership.ts";
import type { CallList, Command, Hello, InboundMessage, OutboundMessage } from "./messages.ts";
import { TunnelServer } from "./tunnel-server.ts";

/** A list in PostgreSQL has no waiters, so a new leader first gives each replica time to connect. */
const HELLO_TIMEOUT_MS = 1000;

export interface TermDependencies extends MembershipDependencies {
  readonly session: ClusterSession;
  readonly log: Logger;
  handleRequest(services: Services, incoming: IncomingMessage, response: ServerResponse): void;
  /** Every write of the services is fenced by `epoch`. */
  loadServices(epoch: number, clock: Clock, listReplicas: () => Replica[]): Promise<Services>;
}

/** One replica's time as the leader. It admits nothing until every live replica has reported. */
export class Term {
  readonly epoch: number;
  readonly membership: Membership;
  /** `null` until they are loaded. */
  services: Services | null = null;
  tunnelServer: TunnelServer | null = null;
  /** Set if the term cannot continue. */
  failure: unknown = null;
  #broker: CallBroker | null = null;
  #isAdmitting = false;
  #isClosed = false;
  #isReconcileQueued = false;
  readonly #reconcileMutex = new Mutex();
  readonly #ended = new AbortController();
  readonly #startedAt: number;
  readonly #loading: Promise<void>;
  readonly #dependencies: TermDependencies;

  constructor(epoch: number, dependencies: TermDependencies) {
    this.epoch = epoch;
    this.#dependencies = dependencies;
    this.#startedAt = dependencies.clock.monotonicNow();
    this.membership = new Membership(dependencies);
    this.#loading = this.#loadServices().catch((error) => {
      this.failure = error;
    });
  }

  /** Call after each heartbeat. The first `view` must have been read after the epoch was stored. */
  update(view: ClusterView | null): void {
    const leader = { epoch: this.epoch, url: this.#dependencies.identity.url };
    this.membership.update(view, leader, () => this.#scheduleReconcile());
    this.#scheduleReconcile();
  }

  accept(link: MemberLink, hello: Hello): void {
    const member = this.membership.add(hello.replica);
    member.attach(link, hello);
    link.onMessage = (message) => {
      if (member.hello) member.backlog.push(message);
      else this.#handleMessage(member, message);
    };
    link.onClose = (err) => {
      member.detach();
      if (this.#isClosed) return;
      const replicaId = member.identity.id;
      if (err) {
        this.#dependencies.log.warn({ err, replicaId }, "A replica has disconnected");
        this.tunnelServer?.disconnectReplica(replicaId);
      }
      this.#broker?.abandonWaiters(member);
    };
    this.#scheduleReconcile();
  }

  /** Writes what is unsaved for up to `flushTimeoutMs`. The replicas keep all uncommitted records. */
  async close(flushTimeoutMs: number): Promise<void> {
    const tunnelsClosed = this.tunnelServer?.close();
    if (flushTimeoutMs > 0) await tunnelsClosed;
    this.#isClosed = true;
    for (const { link } of this.membership.list()) link?.close();
    await this.#loading;
    const { services } = this;
    services?.stop();
    services?.api.close();
    if (flushTimeoutMs === 0) services?.writeQueue.abandon();
    await services
      ?.close(flushTimeoutMs)
      .catch((err) => this.#dependencies.log.warn({ err }, "The last changes were not saved"));
    services?.writeQueue.abandon();
    this.#ended.abort();
  }

  async #loadServices(): Promise<void> {
    const { loadServices, handleRequest, clock } = this.#dependencies;
    const termClock = createScopedClock(clock, this.#ended.signal);
    const services = await loadServices(this.epoch, termClock, () => this.#listReplicas());
    services.configuration.changes.subscribe((configuration) =>
      this.#broadcast({ type: "configuration", json: serializeConfiguration(configuration) }),
    );
    services.apiKeyStore.index.changes.subscribe((change) =>
      this.#broadcast({ type: "key", ...change }),
    );
    services.auditLog.waitForReplicas = () =>
      Promise.all(this.membership.list().map((member) => member.sync()));
    this.services = services;
    this.tunnelServer = new TunnelServer(handleRequest.bind(null, services), clock);
    this.#broker = new CallBroker(services);
    this.#scheduleReconcile();
  }

  #broadcast(message: InboundMessage): void {
    for (const { link } of this.membership.list()) link?.send(message);
  }

  #handleMessage(member: Member, message: OutboundMessage): void {
    const broker = this.#broker;
    if (message.type === "release" && !broker?.hasCall(message.release.record.id)) {
      // The replica then stores the call in PostgreSQL, with all that is needed to record it.
      member.link?.close(
        new Error("The replica has released a call that the leader does not know"),
      );
    } else if (message.type === "report") broker?.report(member, message.report);
    else if (message.type === "acquire") broker?.acquire(message.request);
    else if (message.type === "release") void broker?.release(message.release);
    else if (message.type === "synced") member.confirmSync();
    else if (message.type === "draining") member.isDraining = true;
    else if (message.type === "leave") this.membership.remove(member);
    else if (message.type === "command") {
      const { link } = member;
      this.#runCommand(message.command).then(
        (value) => link?.send({ type: "result", value }),
        (error) => link?.send({ type: "result", error: error.message }),
      );
    }
  }

  async #runCommand(command: Command): Promise<string | undefined> {
    const services = this.services as Services;
    if (command.name === "createSignInLink") return services.signIn.createLink(command.origin).url;
    await applyStartupConfig(services, command.config, this.#dependencies.log);
  }

  #scheduleReconcile(): void {
    if (this.#isReconcileQueued) return;
    this.#isReconcileQueued = true;
    this.#reconcileMutex
      .runExclusive(async () => {
        this.#isReconcileQueued = false;
        if (this.#broker && !this.#isClosed) await this.#reconcile(this.#broker);
      })
      .catch((error) => {
        this.failure ??= error;
      });
  }

  /** Brings the scheduler up to date with each replica that has connected, disconnected or died. */
  async #reconcile(broker: CallBroker): Promise<void> {
    const { membership } = this;
    const { session, log } = this.#dependencies;
    const { view } = membership;
    if (view === null && !this.#isAdmitting) return;
    // Each of these steps is repeated after the next heartbeat.
    const logFailure = (err: unknown): void => log.warn({ err }, "A replica's report was not read");
    broker.confirmBufferedRecords();
    const hellos = new Map(membership.list().map((member) => [member, member.hello]));
    if (view && (view.hasReleasedCalls || hellos.values().some(Boolean))) {
      await broker.releaseStoredCalls(session).catch(logFailure);
    }
    for (const [member, hello] of hellos) {
      if (membership.isDead(member)) await this.#removeDeadMember(broker, member);
      else if (!member.isReportCurrent) {
        const list = member.link
          ? hello
          : await this.#readStoredList(broker, member).catch(logFailure);
        if (!list || list.linkNumber < member.linkNumber) continue;
        member.hasReported = true;
        member.isReportCurrent = true;
        await broker.restoreRunningCalls(member, list.calls);
      }
    }
    this.#isAdmitting ||= membership.list().every(({ hasReported }) => hasReported);
    if (!this.#isAdmitting) return;
    const isJoining = (member: Member): boolean =>
      member.hello !== null && member.hello === hellos.get(member);
    const joining = membership.list().filter(isJoining);
    for (const { link } of joining) this.#sendSnapshot(link);
    await broker.restoreWaiters(joining);
    for (const member of joining.filter(isJoining)) {
      member.hello = null;
      member.link?.send({ type: "welcome" });
      for (const message of member.backlog.splice(0)) this.#handleMessage(member, message);
    }
  }

  #sendSnapshot(link: MemberLink | null): void {
    const { configuration, apiKeyStore } = this.services as Services;
    link?.send({ type: "configuration", json: serializeConfiguration(configuration.current) });
    link?.send({ type: "keys", entries: apiKeyStore.index.listEntries() });
  }

  async #readStoredList(broker: CallBroker, { identity }: Member): Promise<CallList | null> {
    const { session, clock } = this.#dependencies;
    const row = this.membership.view?.replicas.find(({ id }) => id === identity.id);
    if (row?.reportedEpoch !== this.epoch) return null;
    if (clock.monotonicNow() - this.#startedAt < HELLO_TIMEOUT_MS) return null;
    const list: CallList | null = JSON.parse((await session.selectRunningCalls(row.id)) ?? "null");
    return list && { ...list, calls: await broker.omitReleased(list.calls) };
  }

  async #removeDeadMember(broker: CallBroker, member: Member): Promise<void> {
    const { session, log } = this.#dependencies;
    await broker.restoreRunningCalls(member, []);
    // Without PostgreSQL the replica may only be cut off, so it still counts toward the majority.
    if (this.membership.view === null || member.link !== null) return;
    log.info({ replicaId: member.identity.id }, "A replica has stopped, and its slots are free");
    this.membership.remove(member);
    await session.deleteReplica(member.identity.id).catch(() => {});
  }

  #listReplicas(): Replica[] {
    const { clock, identity: leader } = this.#dependencies;
    const offsetMs = clock.now() - clock.monotonicNow();
    return this.membership.list().map((member) => {
      const { id, url, version, startedAt } = member.identity;
      return {
        id: String(id),
        role: id === leader.id ? "leader" : "follower",
        state: member.isDraining ? "draining" : member.link ? "connected" : "disconnected",
        url,
        version,
        startedAt: toIsoTime(startedAt),
        lastContactAt: toIsoTime(member.lastContactAt + offsetMs),
        runningCalls: this.#broker?.countCalls(member, "running") ?? 0,
        queuedCalls: this.#broker?.countCalls(member, "waiting") ?? 0,
      };
    });
  }
}
