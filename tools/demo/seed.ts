import { createClient, type HeadgateClient } from "#client/index.ts";
import type { Connection } from "#client/request.ts";
import { DEMO_CONCURRENCY, DEMO_PROVIDER_ID } from "#contract/demo.ts";
import { MODEL } from "../simulator/formats/format.ts";
import { startSimulator } from "../simulator/simulator.ts";
import { WORKLOAD_SETTINGS } from "../simulator/workload.ts";
import { runAgents } from "./agents.ts";
import { generateHistory } from "./history.ts";
import { runUntaggedAgents, TOOL_LOOP_SETTINGS } from "./untagged-agents.ts";

const SEED = 1;
const POOL_ID = "team";
const MEMBER_NUMBERS = [1, 2];
const TOKENS_PER_MINUTE = 30_000;
const PRICES = { inputPrice: 3, outputPrice: 15 };

/** Adds a pool of providers that report a token limit in headers, and starts untagged agents on it. */
async function seedTokenLimitedPool(client: HeadgateClient): Promise<void> {
  const members = [];
  for (const number of MEMBER_NUMBERS) {
    const simulator = await startSimulator({
      ...TOOL_LOOP_SETTINGS,
      tokenRate: { limit: TOKENS_PER_MINUTE },
      tokenAccounting: "uncached_input",
      rateLimitHeaders: true,
      logSize: 1,
    });
    const { id } = await client.providers.create({
      id: `token-limited-${number}`,
      label: `Token-limited account ${number}`,
      kind: "anthropic",
      baseUrl: simulator.getBaseUrl("anthropic"),
    });
    await client.providers.putModel(id, MODEL, PRICES);
    members.push({ provider: id });
  }
  await client.pools.create({ id: POOL_ID, label: "Team accounts", members });
  const { key } = await client.keys.create({ name: "Untagged agents" });
  runUntaggedAgents(client.baseUrl(POOL_ID), key, SEED);
}

/** Populates an empty server through its API, and starts the agents. */
export async function seedDemo(admin: Connection): Promise<void> {
  const simulator = await startSimulator({
    ...WORKLOAD_SETTINGS,
    concurrency: DEMO_CONCURRENCY,
    retryAfterMs: null,
    logSize: 1,
  });
  const client = createClient(admin);
  await client.providers.create({
    id: DEMO_PROVIDER_ID,
    label: "Simulated provider",
    kind: "openai",
    baseUrl: simulator.getBaseUrl("openai"),
    // With no limit, retries or adaptation, every rate-limit error reaches an agent.
    maxAttempts: 1,
    adaptive: false,
  });
  await client.providers.putModel(DEMO_PROVIDER_ID, MODEL, PRICES);
  const history = new Blob([JSON.stringify(generateHistory(Date.now(), SEED))]);
  await client.imports.activities(history, { name: "Simulated history" });
  const { key } = await client.keys.create({ name: "Simulated agents" });
  void runAgents(admin.url, key, SEED);
  await seedTokenLimitedPool(client);
}
