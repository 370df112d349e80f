import { BASE_PATHS } from "#tools/simulator/endpoints.ts";
import { MODEL } from "#tools/simulator/formats/format.ts";
import { type HeadgateServer, startHeadgateServer } from "../harness/headgate-server.ts";
import { type Gateway, type GatewayLimits, PROVIDER_KEY } from "./gateway.ts";

const PRICES = { inputPrice: 3, cachedInputPrice: 0.3, outputPrice: 15 };
/** Checked on every call, and never reached. */
const KEY_POLICY = { budgetUsd: 1e9, budgetPeriod: "month", models: [MODEL] };

function getProviderId(kind: string): string {
  return kind === "openai" ? "simulated" : `simulated-${kind}`;
}

/** Starts Headgate with a provider of each kind, stored keys, prices and a client key's policy. */
export async function startHeadgate(
  providerUrl: string,
  limits: GatewayLimits,
  nodeFlags?: string[],
): Promise<Gateway & HeadgateServer> {
  const server = await startHeadgateServer({ nodeFlags });
  for (const [kind, basePath] of Object.entries(BASE_PATHS)) {
    const id = getProviderId(kind);
    const provider = { id, kind, baseUrl: providerUrl + basePath, apiKey: PROVIDER_KEY, ...limits };
    await server.api("POST", "/api/providers", provider);
    await server.api("PUT", `/api/providers/${id}/models/${MODEL}`, PRICES);
  }
  const newKey = { name: "benchmark", ...KEY_POLICY };
  const { key } = await server.api<{ key: string }>("POST", "/api/keys", newKey);
  let checkedCount = 0;
  return {
    ...server,
    name: "Headgate",
    baseUrl: `${server.url}/p/simulated`,
    apiKey: key,
    headers: {},
    connectTo: (kind) => ({ baseUrl: `${server.url}/p/${getProviderId(kind)}` }),
    async assertRecordCount(expectedCount) {
      const { totals } = await server.api<{ totals: { calls: number } }>("GET", "/api/stats");
      const recordCount = totals.calls - checkedCount;
      checkedCount = totals.calls;
      if (recordCount !== expectedCount) {
        throw new Error(`Expected ${expectedCount} call records, got ${recordCount}.`);
      }
    },
  };
}
