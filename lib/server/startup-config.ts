import type { Logger } from "pino";
import type { ConfigDocument } from "#contract/config-document.ts";
import { applyDocument, type DocumentStores } from "#services/config/document.ts";
import { matchesEntry } from "#services/config/key-policies.ts";

/** Applies the file of `serve --config`. */
export async function applyStartupConfig(
  stores: DocumentStores,
  config: ConfigDocument,
  log: Logger,
): Promise<void> {
  // Only a running server can create a key, and revoking one must not prevent the next start.
  const keys = config.keys?.filter((entry) => {
    const isKnown = stores.apiKeyStore.rows.values().some((key) => matchesEntry(key, entry));
    if (!isKnown) log.warn({ keyName: entry.name }, "The configuration file names an unknown key");
    return isKnown;
  });
  const options = { dryRun: false, prune: false };
  const { changes, skippedAlerts } = await applyDocument(stores, { ...config, keys }, options);
  if (skippedAlerts)
    log.warn({ skippedAlerts }, "The configuration file has new alerts without a url");
  log.info({ changes: changes.length }, "Applied the configuration file");
}
