import { isDeepStrictEqual } from "node:util";
import type { LimitChange, LimitValue } from "#contract/config.ts";
import type { ConfigChange } from "#contract/config-document.ts";
import type { Configuration } from "#contract/config-snapshot.ts";
import { poolDefaults } from "#contract/pools.ts";
import { providerDefaults } from "#contract/providers.ts";
import { describeChange, type Fields } from "#services/auth/field-changes.ts";

/** Keys and alerts are not part of a snapshot. */
type Resource = Exclude<ConfigChange["resource"], "key" | "alert">;

/** One resource in two snapshots, without its child resources. `undefined` where it does not exist. */
export interface ResourceDifference extends Pick<ConfigChange, "parent" | "name"> {
  readonly resource: Resource;
  readonly from: Fields | undefined;
  readonly to: Fields | undefined;
}

const MODEL_LIMITS = ["concurrency", "rpm", "tpm", "outputTpm", "activityConcurrency"];
const LIMIT_FIELDS: Record<Resource, string[]> = {
  settings: [
    "callConcurrency",
    "activityConcurrency",
    "defaultActivityConcurrency",
    "subjectMaxFailures",
    "subjectMaxTokens",
  ],
  provider: [...MODEL_LIMITS, "paused", "adaptive"],
  model: MODEL_LIMITS,
  pool: [],
  project: ["concurrency"],
  agent_type: ["concurrency"],
  category: [],
};
const DEFAULT_FIELDS: Partial<Record<Resource, Fields>> = {
  provider: { ...providerDefaults, errorRules: [] },
  pool: poolDefaults,
};
const IDENTITY_FIELDS = new Set(["id", "name", "project", "createdAt"]);

/** The resources that differ. A provider precedes its models, and a project its agent types. */
export function diffResources(before: Configuration, after: Configuration): ResourceDifference[] {
  const differences: ResourceDifference[] = [];
  function compareMaps(
    resource: Resource,
    parent: string | null,
    ...maps: (ReadonlyMap<string | null, object> | undefined)[]
  ): void {
    for (const name of new Set(maps.flatMap((map) => [...(map?.keys() ?? [])]))) {
      const versions = maps.map((map) => map?.get(name) as Fields | undefined);
      const [from, to] = versions.map((fields) => fields && omitChildren(fields));
      if (!isDeepStrictEqual(from, to)) differences.push({ resource, parent, name, from, to });
      const getMaps = (field: string) => versions.map((fields) => fields?.[field]) as typeof maps;
      if (resource === "provider") compareMaps("model", name, ...getMaps("models"));
      if (resource === "project") compareMaps("agent_type", name, ...getMaps("agentTypes"));
    }
  }
  compareMaps(
    "settings",
    null,
    new Map([[null, before.settings]]),
    new Map([[null, after.settings]]),
  );
  compareMaps("provider", null, before.providers, after.providers);
  compareMaps("pool", null, before.pools, after.pools);
  compareMaps("project", null, before.projects, after.projects);
  compareMaps("category", null, before.categories, after.categories);
  return differences;
}

function omitChildren(fields: Fields): Fields {
  if (!("models" in fields || "agentTypes" in fields)) return fields;
  const { models: _models, agentTypes: _agentTypes, ...ownFields } = fields;
  return ownFields;
}

/** Every limit that differs. A resource that does not exist has no limits. */
export function diffLimits(
  differences: readonly ResourceDifference[],
): Omit<LimitChange, "changedAt">[] {
  return differences.flatMap(({ resource, parent, name, ...versions }) => {
    const owner = {
      scope: (resource === "settings" ? "global" : resource) as LimitChange["scope"],
      providerId: resource === "provider" || resource === "model" ? (parent ?? name) : null,
      model: resource === "model" ? name : null,
      project: resource === "project" || resource === "agent_type" ? (parent ?? name) : null,
      agentType: resource === "agent_type" ? name : null,
    };
    return LIMIT_FIELDS[resource].flatMap((field) => {
      // Creating or deleting a provider does not turn learning on or off.
      if (field === "adaptive" && !(versions.from && versions.to)) return [];
      const unset = field === "paused" ? false : null;
      const from = (versions.from?.[field] ?? unset) as LimitValue;
      const to = (versions.to?.[field] ?? unset) as LimitValue;
      return from === to ? [] : { ...owner, field, from, to };
    });
  });
}

/** One field for each header, and none that identifies the resource. */
function toComparedFields({ headers = {}, ...fields }: Fields): Fields {
  return Object.fromEntries([
    ...Object.entries(fields).filter(([field]) => !IDENTITY_FIELDS.has(field)),
    ...Object.entries(headers as Fields).map(([name, text]) => [`headers.${name}`, text]),
  ]);
}

/** The differences as the API reports them, with the values of secrets masked. */
export function listChanges(differences: readonly ResourceDifference[]): ConfigChange[] {
  return differences.flatMap(({ from, to, ...key }) => {
    const defaults = {
      ...DEFAULT_FIELDS[key.resource],
      ...(to?.label !== undefined && { label: key.name }),
    };
    return describeChange(
      key,
      from && toComparedFields(from),
      to && toComparedFields(to),
      toComparedFields(defaults),
    );
  });
}
