import type { Logger } from "pino";
import type { Configuration } from "#contract/config-snapshot.ts";
import type { Authenticate } from "#contract/principal.ts";
import type { Replica } from "#contract/replicas.ts";
import type { Clock } from "#core/clock.ts";
import type { HeadgateError } from "#core/errors.ts";
import type { Storage } from "#db/storage.ts";
import { WriteQueue } from "#db/write-queue.ts";
import { CallScheduler } from "#limiter/admission/call-scheduler.ts";
import { createActivityService } from "#services/activities/activity-service.ts";
import { ActivityKeys, createAuthenticator } from "#services/auth/activity-keys.ts";
import { ApiKeyStore } from "#services/auth/api-key-store.ts";
import { AuditLog } from "#services/auth/audit-log.ts";
import { Authorizer } from "#services/auth/authorizer.ts";
import type { Cipher } from "#services/auth/cipher.ts";
import { SessionStore } from "#services/auth/session-store.ts";
import { SignInService } from "#services/auth/sign-in.ts";
import { BackgroundResponseStore } from "#services/call-control/background-responses.ts";
import { CallControlService } from "#services/call-control/call-control-service.ts";
import { KeyPolicyEnforcer } from "#services/call-control/key-policy-enforcer.ts";
import { LimiterStateStore } from "#services/call-control/limiter-state-store.ts";
import { MemberDirectory } from "#services/call-control/member-directory.ts";
import { toScheduledProvider } from "#services/call-control/scheduled-provider.ts";
import type { DocumentStores } from "#services/config/document.ts";
import { ConfigurationStore } from "#services/config/store.ts";
import { createHistoryService } from "#services/history/history-service.ts";
import { Importer } from "#services/history/imports/importer.ts";
import { createAlertSection } from "#services/monitoring/alerts/alert-document.ts";
import { AlertService } from "#services/monitoring/alerts/alert-service.ts";
import { watchForAlerts } from "#services/monitoring/alerts/watch.ts";
import { createMonitoring } from "#services/monitoring/monitoring.ts";
import { Dispatcher } from "./http/dispatcher.ts";
import type { Route } from "./http/route.ts";
import { addOpenApiRoute } from "./openapi/document.ts";
import type { ServerOptions } from "./options.ts";
import { createActivityRoutes } from "./routes/activities.ts";
import { createActivityTreeRoute } from "./routes/activity-tree.ts";
import { createAlertRoutes } from "./routes/alerts.ts";
import { createAuditRoute } from "./routes/audit.ts";
import { createCallRoutes } from "./routes/calls.ts";
import { createConfigDocumentRoutes, createConfigurationRoutes } from "./routes/config.ts";
import { createImportRoutes } from "./routes/imports.ts";
import { createActivityKeyRoute, createKeyRoutes } from "./routes/keys.ts";
import { createLiveRoutes } from "./routes/live.ts";
import {
  createAdviceRoute,
  createHealthRoute,
  createMetricsRoute,
  createStorageCheck,
} from "./routes/monitoring.ts";
import { createPoolRoutes } from "./routes/pools.ts";
import { createConnectionTestRoutes, createProviderRoutes } from "./routes/providers.ts";
import { createReplicaRoute } from "./routes/replicas.ts";
import { createSessionRoutes } from "./routes/sessions.ts";
import { createStatsRoutes } from "./routes/stats.ts";

/** No activity times out while a new leader waits for the replicas and their leases. */
const ELECTION_GRACE_MS = 10_000;
/** A message that is not awaited is sent again after the next start. */
const ALERT_DRAIN_TIMEOUT_MS = 2000;

export interface Installation {
  readonly storage: Storage;
  readonly cipher: Cipher;
  readonly adminToken: string;
}

/** What differs between a single server and the leader of several replicas. */
export interface ServiceHost {
  readonly clock: Clock;
  readonly log: Logger;
  readonly installationId: string;
  listReplicas(): Replica[];
  /** For an API request that arrives after `stop`. */
  createShutdownError(): HeadgateError;
}

/** Everything behind `CallControl` and the API. Among replicas, only the leader has them. */
export interface Services extends DocumentStores {
  readonly storage: Storage;
  readonly writeQueue: WriteQueue;
  readonly callControl: CallControlService;
  readonly authenticate: Authenticate;
  readonly authorizer: Authorizer;
  readonly api: Dispatcher;
  readonly routes: readonly Route[];
  readonly signIn: SignInService;
  listProblems(): Promise<string[]>;
  /** Rejects new and queued calls. */
  stop(): void;
  /** Flushes the write queue. Rejects if that is not possible within `timeoutMs`. */
  close(timeoutMs: number): Promise<void>;
}

function createCallScheduler(configuration: ConfigurationStore, clock: Clock): CallScheduler {
  const scheduler = new CallScheduler({ clock });
  const configure = ({ settings, providers, pools }: Configuration): void =>
    scheduler.configure({
      callConcurrency: settings.callConcurrency,
      pools,
      providers: new Map(
        providers.entries().map(([id, provider]) => [id, toScheduledProvider(provider)]),
      ),
    });
  configure(configuration.current);
  configuration.changes.subscribe(configure);
  return scheduler;
}

export async function createServices(
  { storage, cipher, adminToken }: Installation,
  options: ServerOptions,
  { clock, log, installationId, listReplicas, createShutdownError }: ServiceHost,
): Promise<Services> {
  const isReplicated = options.databaseUrl !== undefined;
  const writeQueue = new WriteQueue(storage, clock, log);
  const auditLog = new AuditLog(storage, clock);
  const apiKeyStore = await ApiKeyStore.load(storage, clock, adminToken, auditLog);
  const sessions = await SessionStore.load({
    storage,
    clock,
    adminToken,
    installationId,
    isKeyActive: apiKeyStore.isKeyActive,
  });
  const configuration = await ConfigurationStore.load({ storage, cipher, clock, auditLog });
  const base = { storage, writeQueue, configuration, clock, log };
  const callScheduler = createCallScheduler(configuration, clock);
  const limiterStates = await LimiterStateStore.load({ ...base, callScheduler });
  const history = createHistoryService(base);
  const { isKeyActive, getKeyPolicy } = apiKeyStore;
  const activities = await createActivityService({
    ...base,
    isKeyActive,
    getKeyPolicy,
    startupGraceMs: isReplicated ? ELECTION_GRACE_MS : 0,
  });
  const services = { ...base, callScheduler, history, activities };
  const activityKeys = new ActivityKeys(apiKeyStore.index, cipher, activities);
  const authenticate = createAuthenticator(apiKeyStore.index, cipher);
  const signIn = new SignInService(sessions, authenticate, clock);
  const authorizer = new Authorizer(authenticate, sessions, options);
  const importer = new Importer({ ...base, aggregator: history.aggregator });
  const monitoring = createMonitoring({
    ...services,
    listReplicas,
    getKeyName: (keyId) => apiKeyStore.rows.get(keyId)?.name,
  });
  const alerts = await AlertService.load({ ...base, cipher, auditLog, isReplicated });
  const stores = { auditLog, configuration, apiKeyStore, alertSection: createAlertSection(alerts) };
  const { recorder, reports, keySpends } = history;
  const alertWatch = watchForAlerts(alerts, {
    ...services,
    apiKeyStore,
    keySpends,
    callRecords: recorder.records,
  });
  const { onRequestRejected } = monitoring;
  const callControl = new CallControlService({
    ...services,
    limiterStates,
    keyPolicies: new KeyPolicyEnforcer(apiKeyStore, keySpends, configuration),
    memberDirectory: new MemberDirectory(base),
    backgroundResponses: new BackgroundResponseStore(base),
    recorder,
    onRequestRejected,
  });

  let isStopping = false;
  const listProblems = createStorageCheck(storage, writeQueue, clock);
  const routes = addOpenApiRoute([
    createHealthRoute(
      () => (isStopping ? Promise.reject(createShutdownError()) : listProblems()),
      options.simulated,
    ),
    ...createSessionRoutes(signIn, sessions, options),
    ...createKeyRoutes(apiKeyStore, { reports, clock }),
    createActivityKeyRoute(activityKeys),
    ...createProviderRoutes(configuration),
    ...createPoolRoutes(configuration),
    ...createConnectionTestRoutes(configuration, clock),
    ...createConfigurationRoutes(storage, configuration),
    ...createConfigDocumentRoutes(stores),
    createAuditRoute(storage),
    createReplicaRoute(listReplicas),
    ...createLiveRoutes(callControl, configuration),
    ...createCallRoutes(reports),
    ...createStatsRoutes(reports),
    ...createActivityRoutes(activities, reports),
    createActivityTreeRoute(activities, callControl, reports),
    ...createImportRoutes(importer),
    createAdviceRoute({ ...services, reports, callControl }),
    ...createAlertRoutes(alerts),
    createMetricsRoute(monitoring),
  ]);
  const api = new Dispatcher({
    routes,
    authorizer,
    proxy: options,
    clock,
    log,
    createShutdownError,
  });
  apiKeyStore.updates.subscribe((keyId) => callControl.applyKeyPolicy(keyId));
  const endKeySessions = (): void =>
    void sessions
      .deleteSessionsOfInactiveKeys()
      .catch((err) => log.warn({ err }, "Sessions could not be deleted"));
  endKeySessions();
  apiKeyStore.revocations.subscribe((keyId) => {
    endKeySessions();
    // Calls and requests go first, so that they get 401 instead of 410 `activity_ended`.
    callControl.revokeKey(keyId);
    api.revokeKey(keyId);
    activities.cancelForRevokedKey(keyId);
  });

  return {
    storage,
    writeQueue,
    callControl,
    authenticate,
    api,
    authorizer,
    listProblems,
    routes,
    signIn,
    ...stores,
    stop(): void {
      isStopping = true;
      callScheduler.shutDown();
    },
    async close(timeoutMs: number): Promise<void> {
      callControl.close();
      apiKeyStore.close();
      limiterStates.close();
      importer.close();
      activities.close();
      history.close();
      alertWatch.cancel();
      await alerts.drain(Math.min(timeoutMs, ALERT_DRAIN_TIMEOUT_MS));
      alerts.close();
      monitoring.close();
      return writeQueue.close(timeoutMs);
    },
  };
}
