import type { Configuration } from "#contract/config-snapshot.ts";

/** No object of a `Configuration` has this key: the only keys that users choose are header names. */
const MAP_KEY = " map";

export function serializeConfiguration(configuration: Configuration): string {
  return JSON.stringify(configuration, (_key, value) =>
    value instanceof Map ? { [MAP_KEY]: [...value] } : value,
  );
}

/** Modifies `value`. A reviver for `JSON.parse` would take several times as long. */
function restoreMaps(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const fields = value as Record<string, unknown>;
  for (const key of Object.keys(fields)) fields[key] = restoreMaps(fields[key]);
  return MAP_KEY in fields ? new Map(fields[MAP_KEY] as [string, unknown][]) : fields;
}

export function parseConfiguration(json: string): Configuration {
  return restoreMaps(JSON.parse(json)) as Configuration;
}
