import type { ConfigDocument } from "#contract/config-document.ts";
import type { NewKey } from "#contract/keys.ts";
import { MODEL } from "#tools/simulator/formats/format.ts";
import type { Random } from "#tools/simulator/seeded-random.ts";
import type { Simulator } from "#tools/simulator/simulator.ts";

export const SMALL = {
  calls: 1000,
  providers: 2,
  models: 3,
  pools: 1,
  keys: 5,
  children: 5,
  importRows: 100,
  items: 10,
  promptBytes: 1000,
  events: 5,
};

export type Size = typeof SMALL;

export const LARGE: Size = {
  calls: 100_000,
  providers: 200,
  models: 300,
  pools: 50,
  keys: 2000,
  children: 500,
  importRows: 10_000,
  items: 1000,
  promptBytes: 400_000,
  events: 500,
};

const KINDS = ["openai", "azure", "anthropic", "gemini", "ollama"] as const;

export function buildArray<Item>(length: number, buildItem: (index: number) => Item): Item[] {
  return Array.from({ length }, (_, index) => buildItem(index));
}

/** `provider-0` has `size.models` models. There are as many projects as providers. */
export function generateConfig(size: Size, simulator: Simulator, random: Random): ConfigDocument {
  const generateLimits = (prefix: string, count: number): { name: string; concurrency: number }[] =>
    buildArray(count, (index) => ({ name: `${prefix}-${index}`, concurrency: random(1, 50) }));
  return {
    providers: [
      ...KINDS.map((kind) => ({ id: kind, kind, baseUrl: simulator.getBaseUrl(kind) })),
      ...buildArray(size.providers, (index) => ({
        id: `provider-${index}`,
        kind: "openai" as const,
        baseUrl: simulator.getBaseUrl("openai"),
        concurrency: random(20, 200),
        models: [
          { name: MODEL, inputPrice: random(1, 5), outputPrice: random(5, 25) },
          ...generateLimits("model", index === 0 ? size.models : random(0, 6)),
        ],
      })),
    ],
    pools: buildArray(size.pools, (poolIndex) => ({
      id: `pool-${poolIndex}`,
      members: buildArray(random(2, Math.min(size.providers, 8)), (index) => ({
        provider: `provider-${(poolIndex + index) % size.providers}`,
        weight: random(1, 4),
      })),
    })),
    projects: buildArray(size.providers, (index) => ({
      name: `project-${index}`,
      agentTypes: generateLimits("type", random(1, 8)),
    })),
    categories: buildArray(size.pools, (index) => ({
      name: `category-${index}`,
      model: `provider-${random(0, size.providers - 1)}/${MODEL}`,
    })),
  };
}

/** The budget is checked on every call, and never reached. */
export function generateKey(size: Size, index: number, random: Random): NewKey {
  return {
    name: `key-${index}`,
    role: "client",
    budgetUsd: random(1000, 9000),
    budgetPeriod: (["day", "week", "month"] as const)[random(0, 2)] ?? null,
    concurrency: random(1, 20),
    models: [MODEL, "model-*"],
    project: `project-${random(0, size.providers - 1)}`,
  };
}
