import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { TLSSocket } from "node:tls";
import type { Logger } from "pino";
import { CallIdGenerator } from "#contract/call-id.ts";
import type { ConfigDocument } from "#contract/config-document.ts";
import { createLeaderUnavailableError, createShuttingDownError } from "#core/errors.ts";
import { packageVersion } from "#core/package.ts";
import { systemClock as clock } from "#core/system-clock.ts";
import { ClusterSession } from "#db/postgres/cluster-session.ts";
import { createPostgresDriver } from "#db/postgres/threads.ts";
import { createStorage } from "#db/storage.ts";
import { Gateway } from "#gateway/gateway.ts";
import { createAuthenticator } from "#services/auth/activity-keys.ts";
import { Authorizer } from "#services/auth/authorizer.ts";
import { Cipher, DecryptionError } from "#services/auth/cipher.ts";
import { hashToken } from "#services/auth/tokens.ts";
import { DashboardProxy } from "../dashboard/dashboard-proxy.ts";
import { Dispatcher } from "../http/dispatcher.ts";
import {
  getLocalUrl,
  type RequestHandler,
  routeRequest,
  startListening,
  stopListening,
} from "../http/http-server.ts";
import type { ReplicaOptions } from "../options.ts";
import { FINAL_WRITE_TIMEOUT_MS, type RunningServer } from "../running-server.ts";
import { createServices } from "../services.ts";
import { Election } from "./election.ts";
import { LeaderConnection, type LinkedLeader } from "./leader-connection.ts";
import { type LeaderEndpoint, LeaderProxy } from "./leader-proxy.ts";
import { PROTOCOL_VERSION } from "./messages.ts";
import { getDefaultAdvertiseUrl, joinDatabase } from "./registration.ts";
import { createReplicaRoutes } from "./replica-routes.ts";
import { Tunnels } from "./tunnels.ts";

/** A draining replica stops listening once no request has arrived for this long. */
const QUIET_PERIOD_MS = 3000;
/** Or after this long, if nothing in front of it checks its health. */
const MAX_LISTENING_MS = 15_000;
const POLL_INTERVAL_MS = 25;

async function waitUntil(condition: () => boolean, deadline: number): Promise<void> {
  while (!condition() && clock.monotonicNow() < deadline) await sleep(POLL_INTERVAL_MS);
}

/** Starts one of the servers that share a PostgreSQL database. Resolves once it has a leader. */
export async function startReplica(
  options: ReplicaOptions,
  config: ConfigDocument | undefined,
  log: Logger,
): Promise<RunningServer> {
  const { databaseUrl, secret, adminToken, shutdownGraceMs } = options;
  const driver = createPostgresDriver(databaseUrl);
  driver.warmUp();
  const cipher = new Cipher(secret);
  const registration = await joinDatabase(databaseUrl, secret, cipher);
  const { replicaId, keyCheck, databaseId } = registration;
  const session = new ClusterSession(databaseUrl);
  const connection = new LeaderConnection(session, clock, log);
  let election: Election | null = null;
  let isStarted = false;
  let lastRequestAt = -Infinity;

  const callIds = new CallIdGenerator();
  callIds.setReplicaId(replicaId);
  const authenticate = createAuthenticator(connection.keyIndex, cipher);
  const { configuration, control } = connection;
  const gateway = new Gateway({
    configuration,
    authenticate,
    control,
    callIds,
    clock,
    log,
    getStaleCopyError: () => (connection.leader ? null : createLeaderUnavailableError()),
  });
  const noSessions = { authenticate: () => null, hasCookie: () => false };
  const ownApi = new Dispatcher({
    routes: createReplicaRoutes({ connection, getElection: () => (isStarted ? election : null) }),
    authorizer: new Authorizer(authenticate, noSessions, options),
    proxy: options,
    clock,
    log,
    createShutdownError: createShuttingDownError,
  });
  const dashboard = new DashboardProxy(
    options.pagesDir,
    (incoming) => Boolean(election?.term?.services?.authorizer.canAccessDashboard(incoming)),
    log,
  );
  const endpoints = new WeakMap<LinkedLeader, LeaderEndpoint>();
  const proxy = new LeaderProxy({
    replicaId,
    clock,
    async waitForLeader(signal) {
      const leader = await connection.waitForLeader(signal);
      const url = election?.term ? localUrl : leader.url;
      const openTunnel = (): Promise<TLSSocket> => tunnels.connect(url, "http", replicaId);
      return endpoints.getOrInsert(leader, { openTunnel, signal: leader.signal });
    },
  });
  // A copy of the database lists the original's replicas, which must not accept its leader.
  const tunnels: Tunnels = new Tunnels(cipher.deriveKey(`tunnels ${keyCheck} ${databaseId}`), {
    link: (socket) => (election ? election.accept(socket) : socket.destroy()),
    http: (socket) => {
      const tunnelServer = election?.term?.tunnelServer;
      if (tunnelServer) tunnelServer.accept(socket);
      else socket.destroy();
    },
  });

  const started = Promise.withResolvers<void>();
  const handleCall: Gateway["handle"] = (incoming, response) => {
    lastRequestAt = clock.monotonicNow();
    if (connection.isDraining) response.shouldKeepAlive = false;
    if (isStarted) gateway.handle(incoming, response);
    else void started.promise.then(() => response.destroyed || gateway.handle(incoming, response));
  };
  const api: RequestHandler = {
    handle(incoming, response, path) {
      if (connection.isDraining) response.shouldKeepAlive = false;
      if (/^\/api\/health\/?$/.test(path)) return ownApi.handle(incoming, response, path);
      if (/^\/metrics\/?$/.test(path))
        return (election?.term?.services?.api ?? ownApi).handle(incoming, response, path);
      lastRequestAt = clock.monotonicNow();
      return proxy.handle(incoming, response);
    },
  };
  const handlers = { gateway: { handle: handleCall }, api, dashboard: api, tunnels };
  const server = await startListening(handlers, options);
  const localUrl: string = getLocalUrl(server);

  const url =
    options.advertiseUrl ?? getDefaultAdvertiseUrl(server.address() as AddressInfo, registration);
  const [version, protocolVersion, startedAt] = [packageVersion, PROTOCOL_VERSION, clock.now()];
  log.info({ replicaId, advertiseUrl: url }, "Joining the replicas");
  const startFailure = Promise.withResolvers<never>();
  election = new Election({
    identity: { id: replicaId, url, version, protocolVersion, startedAt },
    session,
    connection,
    clock,
    log,
    connect: (peerUrl) => tunnels.connect(peerUrl, "link", replicaId),
    handleRequest: ({ api }, incoming, response) =>
      routeRequest({ api, dashboard }, incoming, response),
    loadServices: (epoch, termClock, listReplicas) =>
      createServices({ storage: createStorage(driver, epoch), cipher, adminToken }, options, {
        clock: termClock,
        log,
        installationId: keyCheck,
        listReplicas,
        createShutdownError: createLeaderUnavailableError,
      }),
    // A replica that has started keeps running, because it may be relaying calls.
    onTermFailed(error) {
      if (!isStarted && error instanceof DecryptionError) startFailure.reject(error);
    },
  });
  void election.checkAdvertisedUrl();
  await Promise.race([connection.waitForLeader(), startFailure.promise]);
  if (connection.keyIndex.findByHash(hashToken(adminToken)) === undefined)
    log.warn(
      "HEADGATE_ADMIN_TOKEN differs from the leader's. It applies only while this replica leads",
    );
  if (config) await connection.runCommand({ name: "applyConfig", config });
  isStarted = true;
  started.resolve();

  return {
    server,
    url: localUrl,
    createSignInLink: async (origin) =>
      String(await connection.runCommand({ name: "createSignInLink", origin })),
    /** Calls that are queued, or that a load balancer still sends, are served like any other. */
    async stop(): Promise<void> {
      const now = clock.monotonicNow();
      connection.markDraining();
      const isAlone = election.view?.replicas.length === 1;
      await waitUntil(
        () => isAlone || clock.monotonicNow() - Math.max(lastRequestAt, now) >= QUIET_PERIOD_MS,
        now + Math.min(MAX_LISTENING_MS, shutdownGraceMs / 2),
      );
      // A replica that leads, or may have to, keeps its port open for the API and the other replicas.
      if (election.term || connection.leader === null) gateway.isAccepting = false;
      else server.close();
      log.info({ callCount: control.callCount }, "No longer accepting calls");
      const isLeadingDrain = (): boolean =>
        Boolean(
          election.term?.membership.listOthers().some((each) => each.link && each.isDraining),
        );
      await waitUntil(() => control.callCount === 0 && !isLeadingDrain(), now + shutdownGraceMs);
      await gateway.close(0);
      await proxy.close();
      const { outbox } = connection;
      await waitUntil(() => outbox.size === 0, clock.monotonicNow() + FINAL_WRITE_TIMEOUT_MS);
      await election.stop(FINAL_WRITE_TIMEOUT_MS);
      tunnels.close();
      await stopListening(server);
      await driver.close();
      if (outbox.size > 0) {
        throw new Error(`${outbox.size} call records were not confirmed before the shutdown`);
      }
    },
  };
}
