import { AsyncLocalStorage } from "node:async_hooks";
import type { AuditSource } from "#contract/audit.ts";
import type { ConfigChange } from "#contract/config-document.ts";
import type { Clock } from "#core/clock.ts";
import { Mutex } from "#core/mutex.ts";
import type { AuditedWrite } from "#db/queries/audit.ts";
import type { Storage } from "#db/storage.ts";

/** The API runs each handler in this context, so no route has to pass its caller on. */
export const auditSource = new AsyncLocalStorage<AuditSource>();

const SERVER_SOURCE: AuditSource = { actor: "server", address: null, request: null };

/** A validated change that has had no effect yet. */
export interface PreparedChange {
  readonly changes: readonly (ConfigChange & { readonly resourceId?: string })[];
  readonly writes: readonly AuditedWrite[];
  /** Applies the change in memory, once it is committed. */
  publish(): void;
}

export function combineChanges(parts: readonly PreparedChange[]): PreparedChange {
  return {
    changes: parts.flatMap(({ changes }) => changes),
    writes: parts.flatMap(({ writes }) => writes),
    publish() {
      for (const part of parts) part.publish();
    },
  };
}

/** A query can hold a credential under any name, and an entry outlives the URL's correction. */
function maskUrlQuery(change: ConfigChange["fields"][number]): ConfigChange["fields"][number] {
  if (change.field !== "baseUrl") return change;
  const maskValue = (url: unknown): string | null =>
    typeof url === "string" ? url.replace(/\?.*/s, "?***") : null;
  return { ...change, from: maskValue(change.from), to: maskValue(change.to) };
}

/** The only way to change the configuration, a key or an alert. Changes run one at a time. */
export class AuditLog {
  readonly mutex = new Mutex();
  /** Resolves once every replica has the changes that were published so far. */
  waitForReplicas: () => Promise<unknown> = async () => {};
  readonly #storage: Storage;
  readonly #clock: Clock;

  constructor(storage: Storage, clock: Clock) {
    this.#storage = storage;
    this.#clock = clock;
  }

  /** Commits the change and its entries in one transaction, and then publishes it. */
  async commit<Change extends PreparedChange>(
    prepare: () => Change,
    dryRun = false,
  ): Promise<Change> {
    const source = auditSource.getStore() ?? SERVER_SOURCE;
    const change = await this.mutex.runExclusive(async () => {
      const prepared = prepare();
      if (dryRun) return prepared;
      const changedAt = this.#clock.now();
      const entries = prepared.changes.map((change) => ({
        ...source,
        ...change,
        changedAt,
        fields: change.fields.map(maskUrlQuery),
      }));
      await this.#storage.durableWrite.commitChange([...prepared.writes], entries);
      prepared.publish();
      return prepared;
    });
    await this.waitForReplicas();
    return change;
  }
}
