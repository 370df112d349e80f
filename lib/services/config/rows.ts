import { defaultSettings } from "#contract/config.ts";
import type { Configuration, ProviderConfiguration, Settings } from "#contract/config-snapshot.ts";
import type { ConfigurationRows, RowChange } from "#db/queries/configuration.ts";
import type { Cipher } from "#services/auth/cipher.ts";
import type { ResourceDifference } from "./differences.ts";

/** Each resource's table, and the columns for its name and its parent's. */
const TABLES = {
  provider: ["providers", "id"],
  model: ["models", "name", "providerId"],
  pool: ["pools", "id"],
  project: ["projects", "name"],
  agent_type: ["agentTypes", "name", "project"],
  category: ["categories", "name"],
} as const;

function mapValues(
  record: Readonly<Record<string, string>>,
  convert: (value: string) => string,
): Record<string, string> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}

function indexByName<Row extends { name: string }>(rows: readonly Row[] = []): Map<string, Row> {
  return new Map(rows.map((row) => [row.name, row]));
}

/** A boolean setting is stored as 0 or 1. */
function toSettingEntry({ name, value }: ConfigurationRows["settings"][number]): [string, unknown] {
  const isBoolean = typeof defaultSettings[name as keyof Settings] === "boolean";
  return [name, isBoolean ? value === 1 : value];
}

export function toConfiguration(rows: ConfigurationRows, cipher: Cipher): Configuration {
  const models = Map.groupBy(rows.models, (model) => model.providerId);
  const agentTypes = Map.groupBy(rows.agentTypes, (agentType) => agentType.project);
  const providers = rows.providers.map(({ encryptedApiKey, encryptedHeaders, ...fields }) => ({
    ...fields,
    apiKey: encryptedApiKey && cipher.decryptStored(encryptedApiKey, `provider "${fields.id}"`),
    headers: mapValues(encryptedHeaders, (value) =>
      cipher.decryptStored(value, `provider "${fields.id}"`),
    ),
    models: indexByName(models.get(fields.id)?.map(({ providerId: _, ...model }) => model)),
  }));
  return {
    settings: {
      ...defaultSettings,
      ...Object.fromEntries(rows.settings.map(toSettingEntry)),
    },
    providers: new Map(providers.map((provider) => [provider.id, provider])),
    pools: new Map(rows.pools.map((pool) => [pool.id, pool])),
    projects: indexByName(
      rows.projects.map((row) => ({ ...row, agentTypes: indexByName(agentTypes.get(row.name)) })),
    ),
    categories: indexByName(rows.categories),
  };
}

function encryptSecrets(provider: object, cipher: Cipher): object {
  const { apiKey, headers, ...fields } = provider as ProviderConfiguration;
  const encryptedHeaders = mapValues(headers, (value) => cipher.encrypt(value));
  return { ...fields, encryptedApiKey: apiKey && cipher.encrypt(apiKey), encryptedHeaders };
}

/** The upserts and deletions that store `differences`. */
export function listRowChanges(
  differences: readonly ResourceDifference[],
  cipher: Cipher,
): RowChange[] {
  return differences.flatMap(({ resource, parent, name, from, to }): RowChange[] => {
    if (resource === "settings") {
      return Object.entries(to ?? {})
        .filter(([name, value]) => from?.[name] !== value)
        .map(([name, value]) => ({
          table: "settings",
          key: { name },
          row: { name, value: value === null ? null : Number(value) },
        }));
    }
    const [table, nameColumn, parentColumn] = TABLES[resource];
    const key = {
      ...(parentColumn && { [parentColumn]: parent }),
      [nameColumn]: name,
    } as RowChange["key"];
    const fields = to && resource === "provider" ? encryptSecrets(to, cipher) : to;
    return [{ table, key, row: fields ? { ...fields, ...key } : null }];
  });
}
