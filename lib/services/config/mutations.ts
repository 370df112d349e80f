import type * as z from "zod";
import {
  type AgentType,
  type Category,
  type CategoryPatch,
  type ConcurrencyPatch,
  categoryPatchSchema,
  defaultSettings,
  type Project,
  type SettingsPatch,
} from "#contract/config.ts";
import type {
  CategoryConfiguration,
  Configuration,
  ModelConfiguration,
  ProjectConfiguration,
  ProviderConfiguration,
  Settings,
} from "#contract/config-snapshot.ts";
import { type NewPool, type Pool, type PoolPatch, poolDefaults } from "#contract/pools.ts";
import {
  type Model,
  type ModelPatch,
  modelPatchSchema,
  type NewProvider,
  type Provider,
  type ProviderPatch,
} from "#contract/providers.ts";
import { HeadgateError } from "#core/errors.ts";
import { createDuplicateIdError } from "./check.ts";
import { applyProviderDefaults, patchProvider } from "./provider-patch.ts";
import { getCategory, getModel, getOrThrow, getPool, getProject, getProvider } from "./views.ts";

/** Makes the fields and the maps of `Value` mutable, but not the maps' items. */
type Mutable<Value> = {
  -readonly [Field in keyof Value]: Value[Field] extends ReadonlyMap<string, infer Item>
    ? Map<string, Item>
    : Value[Field];
};

/** Its other resources are shared with the snapshot, so a mutation replaces them. */
interface Draft extends Mutable<Omit<Configuration, "providers" | "projects">> {
  readonly providers: Map<string, Mutable<ProviderConfiguration>>;
  readonly projects: Map<string, Mutable<ProjectConfiguration>>;
}

/** A change in progress. Mutations edit `draft`, which `ConfigurationStore` commits or discards. */
export interface ConfigTransaction {
  readonly draft: Draft;
  readonly before: Configuration;
  readonly now: number;
}

export function createDraft(snapshot: Configuration): Draft {
  const { settings, providers, pools, projects, categories } = snapshot;
  return {
    settings,
    providers: new Map(
      providers.entries().map(([id, item]) => [id, { ...item, models: new Map(item.models) }]),
    ),
    pools: new Map(pools),
    projects: new Map(
      projects
        .entries()
        .map(([name, item]) => [name, { ...item, agentTypes: new Map(item.agentTypes) }]),
    ),
    categories: new Map(categories),
  };
}

export function createNullFields<Fields>({ shape }: z.ZodObject): Fields {
  return Object.fromEntries(Object.keys(shape).map((field) => [field, null])) as Fields;
}

export const EMPTY_MODEL = createNullFields<ModelConfiguration>(modelPatchSchema);
export const EMPTY_CATEGORY = createNullFields<CategoryConfiguration>(categoryPatchSchema);

export function updateSettings({ draft }: ConfigTransaction, patch: SettingsPatch): Settings {
  const merged = { ...draft.settings, ...patch };
  draft.settings = {
    ...merged,
    initialWaitMs: merged.initialWaitMs ?? defaultSettings.initialWaitMs,
    pollIntervalMs: merged.pollIntervalMs ?? defaultSettings.pollIntervalMs,
  };
  return draft.settings;
}

export function createProvider({ draft, now }: ConfigTransaction, provider: NewProvider): Provider {
  if (draft.providers.has(provider.id)) throw createDuplicateIdError("provider", provider.id);
  const fields = applyProviderDefaults(provider);
  draft.providers.set(provider.id, { ...fields, createdAt: now, models: new Map() });
  return getProvider(draft, provider.id);
}

export function updateProvider(
  { draft }: ConfigTransaction,
  id: string,
  patch: ProviderPatch,
): Provider {
  const provider = getOrThrow(draft.providers, id, "provider");
  Object.assign(provider, patchProvider(provider, patch));
  return getProvider(draft, id);
}

/** Also deletes its models. Its history stays. */
export function deleteProvider({ draft }: ConfigTransaction, id: string): void {
  getOrThrow(draft.providers, id, "provider");
  draft.providers.delete(id);
}

export function putModel(
  { draft }: ConfigTransaction,
  providerId: string,
  name: string,
  patch: ModelPatch,
): Model {
  const { models } = getOrThrow(draft.providers, providerId, "provider");
  models.set(name, { ...EMPTY_MODEL, ...models.get(name), ...patch });
  return getModel(draft, providerId, name);
}

export function deleteModel({ draft }: ConfigTransaction, providerId: string, name: string): void {
  if (draft.providers.get(providerId)?.models.delete(name)) return;
  throw new HeadgateError(
    "not_found",
    `Provider "${providerId}" has no settings for model "${name}"`,
  );
}

export function createPool(transaction: ConfigTransaction, { id, ...patch }: NewPool): Pool {
  const { draft, now } = transaction;
  if (draft.pools.has(id)) throw createDuplicateIdError("pool", id);
  draft.pools.set(id, { id, label: id, members: [], ...poolDefaults, createdAt: now });
  return updatePool(transaction, id, patch);
}

export function updatePool({ draft }: ConfigTransaction, id: string, patch: PoolPatch): Pool {
  const merged = { ...getOrThrow(draft.pools, id, "pool"), ...patch };
  draft.pools.set(id, {
    ...merged,
    label: merged.label ?? id,
    members: merged.members.map(({ provider, weight = 1, models = {} }) => ({
      provider,
      weight,
      models,
    })),
    strategy: merged.strategy ?? poolDefaults.strategy,
    affinityWaitMs: merged.affinityWaitMs ?? poolDefaults.affinityWaitMs,
  });
  return getPool(draft, id);
}

export function deletePool({ draft }: ConfigTransaction, id: string): void {
  getOrThrow(draft.pools, id, "pool");
  draft.pools.delete(id);
}

export function putProject(
  { draft }: ConfigTransaction,
  name: string,
  patch: ConcurrencyPatch,
): Project {
  const project = draft.projects.getOrInsert(name, { concurrency: null, agentTypes: new Map() });
  Object.assign(project, patch);
  return getProject(draft, name);
}

/** Also deletes its agent types. */
export function deleteProject({ draft }: ConfigTransaction, name: string): void {
  getOrThrow(draft.projects, name, "project");
  draft.projects.delete(name);
}

/** Adds the project too, with no limit of its own, if it is new. */
export function putAgentType(
  { draft }: ConfigTransaction,
  project: string,
  name: string,
  patch: ConcurrencyPatch,
): AgentType {
  const emptyProject = { concurrency: null, agentTypes: new Map() };
  const { agentTypes } = draft.projects.getOrInsert(project, emptyProject);
  const agentType = { concurrency: null, ...agentTypes.get(name), ...patch };
  agentTypes.set(name, agentType);
  return { project, name, ...agentType };
}

export function deleteAgentType({ draft }: ConfigTransaction, project: string, name: string): void {
  if (draft.projects.get(project)?.agentTypes.delete(name)) return;
  throw new HeadgateError("not_found", `Project "${project}" has no agent type "${name}"`);
}

export function putCategory(
  { draft }: ConfigTransaction,
  name: string,
  patch: CategoryPatch,
): Category {
  draft.categories.set(name, { ...EMPTY_CATEGORY, ...draft.categories.get(name), ...patch });
  return getCategory(draft, name);
}

export function deleteCategory({ draft }: ConfigTransaction, name: string): void {
  getOrThrow(draft.categories, name, "category");
  draft.categories.delete(name);
}
