import type { Configuration, PoolConfiguration } from "#contract/config-snapshot.ts";
import { createInvalidFieldsError } from "#contract/validate.ts";
import { HeadgateError } from "#core/errors.ts";

/** Returns the prefix of the paths of a provider's or a pool's fields in the request. */
export type GetProviderPath = (id: string) => string;

/** The thread that relays streams copies and compares the whole snapshot for each change. */
const MAX_COUNTS = {
  providers: 500,
  models: 2000,
  pools: 200,
  projects: 2000,
  "agent types": 2000,
  categories: 500,
};

export function assertWithinSizeLimits(counts: typeof MAX_COUNTS): void {
  for (const [resource, maxCount] of Object.entries(MAX_COUNTS)) {
    if (Reflect.get(counts, resource) <= maxCount) continue;
    throw new HeadgateError("conflict", `There can be at most ${maxCount} ${resource}`);
  }
}

function isInOverflowCycle(id: string, providers: Configuration["providers"]): boolean {
  const reachedIds = new Set([providers.get(id)?.overflowTo]);
  for (const reachedId of reachedIds) reachedIds.add(providers.get(reachedId ?? "")?.overflowTo);
  return reachedIds.has(id);
}

export function createDuplicateIdError(owner: "provider" | "pool", id: string): HeadgateError {
  const problem = `A ${owner} "${id}" already exists`;
  return new HeadgateError("conflict", problem, { fields: { id: problem } });
}

function checkPool(
  { id, members }: PoolConfiguration,
  before: Configuration,
  { providers }: Configuration,
  path: string,
): void {
  if (providers.has(id))
    throw createDuplicateIdError(before.pools.has(id) ? "pool" : "provider", id);
  const first = providers.get(members[0]?.provider ?? "");
  for (const [index, { provider: memberId }] of members.entries()) {
    const createError = (problem: string): HeadgateError =>
      createInvalidFieldsError({ [`${path}members.${index}.provider`]: problem });
    const member = providers.get(memberId);
    if (!member && before.providers.has(memberId)) {
      const message = `"${memberId}" is a member of pool "${id}". Remove it from the pool first`;
      throw new HeadgateError("conflict", message);
    }
    if (!member) throw createError(`There is no provider "${memberId}"`);
    if (first && member.kind !== first.kind) {
      const problem = `Pool "${id}" cannot have both "${first.id}" (${first.kind}) and "${memberId}" (${member.kind})`;
      throw createError(`${problem}: their wire formats differ`);
    }
  }
}

/** Checks the rules that span rows. They apply to the end result, so edits may come in any order. */
export function checkConfiguration(
  before: Configuration,
  after: Configuration,
  getProviderPath: GetProviderPath = () => "",
): void {
  const { providers, pools, projects, categories } = after;
  assertWithinSizeLimits({
    providers: providers.size,
    models: providers.values().reduce((sum, { models }) => sum + models.size, 0),
    pools: pools.size,
    projects: projects.size,
    "agent types": projects.values().reduce((sum, { agentTypes }) => sum + agentTypes.size, 0),
    categories: categories.size,
  });
  for (const pool of pools.values()) checkPool(pool, before, after, getProviderPath(pool.id));
  for (const { id, kind, overflowTo } of providers.values()) {
    if (overflowTo === null) continue;
    const createError = (problem: string): HeadgateError =>
      createInvalidFieldsError({ [`${getProviderPath(id)}overflowTo`]: problem });
    const target = providers.get(overflowTo);
    if (!target && before.providers.has(overflowTo)) {
      const message = `"${id}" overflows to "${overflowTo}". Change its overflowTo first`;
      throw new HeadgateError("conflict", message);
    }
    if (!target) throw createError(`There is no provider "${overflowTo}"`);
    if (target.kind !== kind) {
      const problem = `"${id}" (${kind}) cannot overflow to "${overflowTo}" (${target.kind})`;
      throw createError(`${problem}: their wire formats differ`);
    }
    if (isInOverflowCycle(id, providers)) throw createError(`Overflow from "${id}" forms a cycle`);
  }
}
