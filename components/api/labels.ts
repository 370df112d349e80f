import type { UseQueryResult } from "@tanstack/react-query";
import type { Names } from "#contract/stats.ts";
import { useApiQuery } from "./queries.ts";

/** Includes deleted providers and revoked keys, which history still names. */
export function useNames(): UseQueryResult<Names> {
  return useApiQuery(["names"], (client) => client.names());
}

/** Returns a function from a provider's id to its label. An unknown id is its own label. */
export function useProviderLabels(): (providerId: string) => string {
  const providers = useNames().data?.providers;
  return (providerId) => providers?.find(({ id }) => id === providerId)?.label ?? providerId;
}

/** Returns a function from a key's id to its name. An unknown id is its own name. */
export function useKeyNames(): (keyId: string) => string {
  const keys = useNames().data?.keys;
  return (keyId) => keys?.find(({ id }) => id === keyId)?.name ?? keyId;
}
