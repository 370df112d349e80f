import type {
  Configuration,
  ConfigurationSource,
  ProviderConfiguration,
} from "#contract/config-snapshot.ts";
import type { Page } from "#contract/fields.ts";
import type { Clock } from "#core/clock.ts";
import { Emitter } from "#core/emitter.ts";
import type { ConfigurationTable } from "#db/queries/configuration.ts";
import type { PageQuery } from "#db/queries/rows.ts";
import type { Storage } from "#db/storage.ts";
import type { AuditLog, PreparedChange } from "#services/auth/audit-log.ts";
import type { Cipher } from "#services/auth/cipher.ts";
import { checkConfiguration, type GetProviderPath } from "./check.ts";
import { diffLimits, diffResources, listChanges, type ResourceDifference } from "./differences.ts";
import { type ConfigTransaction, createDraft } from "./mutations.ts";
import { listRowChanges, toConfiguration } from "./rows.ts";

interface StoreDependencies {
  readonly storage: Storage;
  readonly cipher: Cipher;
  readonly clock: Clock;
  readonly auditLog: AuditLog;
}

/** Subscribers compare providers by identity, to skip those that a change leaves as they were. */
function shareUnchangedProviders(
  before: Configuration,
  draft: { readonly providers: Map<string, ProviderConfiguration> },
  differences: readonly ResourceDifference[],
): void {
  const unchanged = new Map<string | null, ProviderConfiguration>(before.providers);
  for (const { resource, parent, name } of differences) {
    if (resource === "provider" || resource === "model") unchanged.delete(parent ?? name);
  }
  for (const provider of unchanged.values()) draft.providers.set(provider.id, provider);
}

/** The only way to change the configuration, so that every change is checked, logged and published. */
export class ConfigurationStore implements ConfigurationSource {
  readonly changes = new Emitter<Configuration>();
  current: Configuration;
  readonly #dependencies: StoreDependencies;

  static async load(dependencies: StoreDependencies): Promise<ConfigurationStore> {
    const rows = await dependencies.storage.lookup.selectConfiguration();
    return new ConfigurationStore(dependencies, toConfiguration(rows, dependencies.cipher));
  }

  constructor(dependencies: StoreDependencies, current: Configuration) {
    this.#dependencies = dependencies;
    this.current = current;
  }

  async change<Result>(mutate: (transaction: ConfigTransaction) => Result): Promise<Result> {
    const { auditLog } = this.#dependencies;
    return (await auditLog.commit(() => this.prepareChange(mutate))).result;
  }

  /** Runs `mutate` on a copy of the snapshot. The change writes the difference and publishes the copy. */
  prepareChange<Result>(
    mutate: (transaction: ConfigTransaction) => Result,
    getProviderPath?: GetProviderPath,
  ): PreparedChange & { readonly result: Result } {
    const { cipher, clock } = this.#dependencies;
    const [before, now] = [this.current, clock.now()];
    const draft = createDraft(before);
    const result = mutate({ draft, before, now });
    checkConfiguration(before, draft, getProviderPath);
    const differences = diffResources(before, draft);
    shareUnchangedProviders(before, draft, differences);
    const limitChanges = diffLimits(differences).map((change) => ({ ...change, changedAt: now }));
    return {
      result,
      changes: listChanges(differences),
      writes: [["saveConfiguration", listRowChanges(differences, cipher), limitChanges, now]],
      publish: () => {
        this.current = draft;
        this.changes.emit(draft);
      },
    };
  }

  /** Newest first. `getItem` reads an item from the snapshot, by its name or id. */
  list<Item>(
    table: ConfigurationTable,
    query: PageQuery & { readonly providerId?: string },
    getItem: (configuration: Configuration, name: string) => Item,
  ): Promise<Page<Item>> {
    // Exclusive, so that the rows and the snapshot agree.
    return this.#dependencies.auditLog.mutex.runExclusive(async () => {
      const { lookup } = this.#dependencies.storage;
      const { items, nextCursor } = await lookup.selectConfigurationPage(table, query);
      return { items: items.map((name) => getItem(this.current, name)), nextCursor };
    });
  }
}
