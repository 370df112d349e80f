import type {
  Activity,
  ActivityDetail,
  ActivityQuery,
  FinishActivity,
  StartActivity,
  Subject,
  SubjectName,
  SubjectQuery,
} from "#contract/activities.ts";
import type { ActivityTree, TreeQuery } from "#contract/activity-tree.ts";
import type { Advice } from "#contract/advice.ts";
import type { Alert, AlertPatch, CreatedAlert, Delivery, NewAlert } from "#contract/alerts.ts";
import type { AuditEntry, AuditQuery } from "#contract/audit.ts";
import type { Call, CallFilter } from "#contract/calls.ts";
import type {
  AgentType,
  Category,
  CategoryPatch,
  ConcurrencyPatch,
  LimitChange,
  LimitChangeQuery,
  Project,
  PutOptions,
  SettingsPatch,
} from "#contract/config.ts";
import type {
  ApplyOptions,
  ApplyResult,
  ConfigDocument,
  ExportedConfig,
} from "#contract/config-document.ts";
import type { Settings } from "#contract/config-snapshot.ts";
import type { Page } from "#contract/fields.ts";
import type { Health } from "#contract/health.ts";
import type {
  HistoryImport,
  ImportOptions,
  ImportProgress,
  ImportResult,
} from "#contract/imports.ts";
import type {
  ActivityKey,
  CreatedKey,
  Key,
  KeyPatch,
  KeyQuery,
  KeyUsage,
  NewKey,
} from "#contract/keys.ts";
import type { Live } from "#contract/live.ts";
import type { OpenApiDocument } from "#contract/openapi.ts";
import type { NewPool, Pool, PoolPatch } from "#contract/pools.ts";
import type {
  ConnectionTestResult,
  Model,
  ModelPatch,
  NewProvider,
  Provider,
  ProviderEndpoint,
  ProviderPatch,
} from "#contract/providers.ts";
import type { Replica } from "#contract/replicas.ts";
import type { NewSession, Session, SignInLink } from "#contract/sessions.ts";
import type {
  HistoryFilter,
  Names,
  ProviderStats,
  ProviderStatsQuery,
  Stats,
  StatsQuery,
  Waste,
  WasteQuery,
} from "#contract/stats.ts";
import type { PageOptions } from "./request.ts";

/** The parameters of `Query` as a request sends them: all optional, with ISO 8601 times. */
export type Filters<Query> = Partial<Omit<Query, "from" | "to">> & { from?: string; to?: string };

type ActivityTextFilter = "status" | "wasteCause" | "origin" | "endedFrom" | "endedTo";

/** `status` is one status, or a comma-separated list. */
export type ActivityFilters = Filters<
  Omit<ActivityQuery, ActivityTextFilter> & Record<ActivityTextFilter, string>
>;

export type AuditFilters = Filters<AuditQuery>;
type ConnectionField = "kind" | "baseUrl" | "apiKey" | "headers";

export interface Abortable {
  readonly signal?: AbortSignal;
}

interface LongPollOptions extends Abortable {
  /** Maximum time that the server keeps the request open while the activity is unchanged. */
  readonly waitMs?: number;
}

/** Each method sends one request and does not retry. */
export interface RestClient {
  readonly activities: {
    start(activity?: StartActivity, options?: Abortable): Promise<Activity>;
    get(
      id: string,
      options?: LongPollOptions & { readonly revision?: number; readonly peek?: boolean },
    ): Promise<ActivityDetail>;
    /** Keeps the activity alive until the loop over its states ends, or `signal` aborts. */
    lease(id: string, options?: Abortable): Promise<AsyncGenerator<Activity, void>>;
    heartbeat(id: string, options?: LongPollOptions): Promise<Activity>;
    finish(id: string, outcome: FinishActivity, options?: Abortable): Promise<Activity>;
    list(filters?: ActivityFilters): Promise<Page<Activity>>;
    tree(id: string, options?: Partial<TreeQuery>): Promise<ActivityTree>;
  };
  readonly subjects: {
    list(filters?: Partial<SubjectQuery>): Promise<Page<Subject>>;
    clear(name: SubjectName): Promise<Subject>;
  };
  readonly providers: {
    list(page?: PageOptions): Promise<Page<Provider>>;
    get(id: string): Promise<Provider>;
    create(provider: NewProvider): Promise<Provider>;
    update(id: string, patch: ProviderPatch): Promise<Provider>;
    delete(id: string): Promise<void>;
    /** Tests the connection of a saved provider, with unsaved `edits` applied. */
    test(id: string, edits?: Pick<ProviderPatch, ConnectionField>): Promise<ConnectionTestResult>;
    testUnsaved(provider: Pick<NewProvider, ConnectionField>): Promise<ConnectionTestResult>;
    /** Ends the cooldown that a rate-limit error from the provider started. */
    clearPause(id: string): Promise<void>;
    endpoint(id: string): Promise<ProviderEndpoint>;
    listModels(id: string, page?: PageOptions): Promise<Page<Model>>;
    putModel(id: string, model: string, patch: ModelPatch, options?: PutOptions): Promise<Model>;
    deleteModel(id: string, model: string): Promise<void>;
  };
  readonly pools: {
    list(query?: PageOptions): Promise<Page<Pool>>;
    get(id: string): Promise<Pool>;
    create(pool: NewPool): Promise<Pool>;
    update(id: string, patch: PoolPatch): Promise<Pool>;
    delete(id: string): Promise<void>;
  };
  readonly settings: {
    get(): Promise<Settings>;
    update(patch: SettingsPatch): Promise<Settings>;
  };
  readonly projects: {
    list(page?: PageOptions): Promise<Page<Project>>;
    put(name: string, patch: ConcurrencyPatch, options?: PutOptions): Promise<Project>;
    delete(name: string): Promise<void>;
    putAgentType(
      project: string,
      type: string,
      patch: ConcurrencyPatch,
      options?: PutOptions,
    ): Promise<AgentType>;
    deleteAgentType(project: string, type: string): Promise<void>;
  };
  readonly categories: {
    list(page?: PageOptions): Promise<Page<Category>>;
    put(name: string, patch: CategoryPatch, options?: PutOptions): Promise<Category>;
    delete(name: string): Promise<void>;
  };
  readonly config: {
    get(): Promise<ExportedConfig>;
    apply(document: ConfigDocument, options?: Partial<ApplyOptions>): Promise<ApplyResult>;
    limitChanges(filters?: Filters<LimitChangeQuery>): Promise<Page<LimitChange>>;
  };
  readonly replicas: {
    list(page?: PageOptions): Promise<Page<Replica>>;
  };
  readonly audit: {
    list(filters?: AuditFilters): Promise<Page<AuditEntry>>;
  };
  readonly imports: {
    /** `file` is CSV, JSON or NDJSON. */
    activities(file: Blob, options?: ImportOptions): Promise<ImportResult>;
    list(page?: PageOptions): Promise<Page<HistoryImport>>;
    progress(): Promise<ImportProgress>;
    undo(id: string): Promise<void>;
  };
  readonly alerts: {
    list(page?: PageOptions): Promise<Page<Alert>>;
    get(id: string): Promise<Alert>;
    create(alert: NewAlert): Promise<CreatedAlert>;
    update(id: string, patch: AlertPatch): Promise<Alert>;
    delete(id: string): Promise<void>;
    /** Sends a test message. */
    test(id: string): Promise<Delivery>;
  };
  readonly keys: {
    list(filters?: Partial<KeyQuery>): Promise<Page<Key>>;
    create(key: Pick<NewKey, "name"> & Partial<NewKey>): Promise<CreatedKey>;
    get(id: string): Promise<Key>;
    update(id: string, patch: KeyPatch): Promise<Key>;
    revoke(id: string): Promise<void>;
    /** Creates a key whose calls and activities all belong to `activityId`. */
    forActivity(activityId: string): Promise<ActivityKey>;
  };
  /** Returns the spend, policy and reset time of the client's own key. */
  usage(): Promise<KeyUsage>;
  /** Returns the server's version and public URL. */
  session(): Promise<Session>;
  /** Creates a browser session from the admin token, a read-only key or the token of a sign-in link. */
  signIn(body: { token: string }): Promise<NewSession>;
  signOut(): Promise<void>;
  getOpenApiDocument(): Promise<OpenApiDocument>;
  createSignInLink(): Promise<SignInLink>;
  health(): Promise<Health>;
  live(options?: { calls?: number; limits?: boolean }): Promise<Live>;
  stats(filters?: Filters<StatsQuery>): Promise<Stats>;
  providerStats(filters?: Filters<ProviderStatsQuery>): Promise<ProviderStats>;
  names(): Promise<Names>;
  waste(filters?: Filters<WasteQuery>): Promise<Waste>;
  advice(filters?: HistoryFilter): Promise<Page<Advice>>;
  /** Returns the Prometheus text format. */
  metrics(): Promise<string>;
  readonly calls: {
    list(filters?: Filters<CallFilter> & PageOptions): Promise<Page<Call>>;
    get(id: string): Promise<Call>;
    /** Cancels a running or queued call. */
    cancel(id: string): Promise<void>;
    /** Returns the response with its body unread, so that it can be streamed. */
    exportCsv(filters?: Filters<CallFilter>): Promise<Response>;
  };
}
