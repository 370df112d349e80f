import type { AgentConnection } from "#tools/simulator/agent.ts";
import type { Vendor } from "#tools/simulator/formats/format.ts";

/** The simulator requires this key, which verifies that each gateway sends its stored key. */
export const PROVIDER_KEY = "sk-benchmark-provider";

/** The limits configured on a gateway, named as Headgate's provider fields are. */
export interface GatewayLimits {
  concurrency?: number;
  rpm?: number;
  tpm?: number;
  maxWaitMs?: number;
  maxQueue?: number;
}

export interface Gateway extends AgentConnection {
  name: string;
  /** Undefined if calls go directly to the provider. */
  pid?: number;
  /** What differs for another kind of provider than `openai`. Undefined if it is not supported. */
  connectTo?(kind: Vendor["kind"]): Partial<AgentConnection> | undefined;
  /** Throws unless the gateway has recorded exactly `expectedCount` calls since the last check. */
  assertRecordCount?(expectedCount: number): Promise<void>;
  stop(): Promise<void>;
}

export type StartGateway = (providerUrl: string, limits: GatewayLimits) => Promise<Gateway>;

export const connectDirectly: StartGateway = async (providerUrl) => ({
  name: "Direct",
  baseUrl: `${providerUrl}/v1`,
  apiKey: PROVIDER_KEY,
  headers: {},
  stop: async () => {},
});
