import {
  keepPreviousData,
  MutationCache,
  QueryCache,
  QueryClient,
  type QueryKey,
  type UseMutationResult,
  type UseQueryResult,
  useMutation,
  useQuery,
  useQueryClient,
} from "@tanstack/react-query";
import { useId } from "react";
import { HeadgateApiError, listAll, type PageOptions } from "#client/request.ts";
import type { RestClient } from "#client/rest-client.ts";
import type { Filters } from "#client/rest-types.ts";
import type { Call, CallFilter } from "#contract/calls.ts";
import type { Settings } from "#contract/config-snapshot.ts";
import type { Page } from "#contract/fields.ts";
import type { Health } from "#contract/health.ts";
import type { Key } from "#contract/keys.ts";
import type { Pool } from "#contract/pools.ts";
import type { Provider } from "#contract/providers.ts";
import type { Replica } from "#contract/replicas.ts";
import type { Session } from "#contract/sessions.ts";
import { getClient } from "./client.ts";

export type CallFilters = Filters<CallFilter>;

const SIGN_IN_PATH = "/sign-in";
/** Every query is polled, because scripts and other tabs also change what a page shows. */
const DEFAULT_REFRESH_MS = 10_000;

function redirectIfUnauthorized(error: Error): void {
  const { pathname, search } = window.location;
  if (error instanceof HeadgateApiError && error.status === 401 && pathname !== SIGN_IN_PATH) {
    window.location.replace(`${SIGN_IN_PATH}?${new URLSearchParams({ next: pathname + search })}`);
  }
}

export function createQueryClient(): QueryClient {
  return new QueryClient({
    queryCache: new QueryCache({ onError: redirectIfUnauthorized }),
    mutationCache: new MutationCache({ onError: redirectIfUnauthorized }),
    // "always", because a server on localhost responds while the browser is offline.
    defaultOptions: {
      queries: { networkMode: "always", retry: false },
      mutations: { networkMode: "always" },
    },
  });
}

/**
 * `queryKey` must contain every value that `fetchData` depends on. The previous data stays on screen
 * while a changed key loads. Polling every `refreshMs` stops while the tab is hidden.
 */
export function useApiQuery<Data>(
  queryKey: QueryKey,
  fetchData: (client: RestClient) => Promise<Data>,
  refreshMs: number | false = DEFAULT_REFRESH_MS,
): UseQueryResult<Data> {
  return useQuery({
    queryKey,
    queryFn: ({ signal }) => fetchData(getClient(signal)),
    placeholderData: keepPreviousData,
    refetchInterval: refreshMs,
  });
}

/** Fetches every page. Use it only for lists that operators maintain, which stay short. */
export function useApiList<Item>(
  queryKey: QueryKey,
  fetchPage: (client: RestClient, page: PageOptions) => Promise<Page<Item>>,
  refreshMs: number | false = DEFAULT_REFRESH_MS,
): UseQueryResult<Item[]> {
  return useQuery({
    queryKey,
    queryFn: ({ signal }) => listAll((page) => fetchPage(getClient(signal), page)),
    refetchInterval: refreshMs,
  });
}

/**
 * Invalidates every query on success, and stays pending until the active ones have refetched.
 * `mutate` has no effect while the mutation is pending, even before the component has rendered that.
 */
export function useApiMutation<Input = void, Result = unknown>(
  write: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  const queryClient = useQueryClient();
  const mutationKey = [useId()];
  const mutation = useMutation({
    mutationKey,
    mutationFn: write,
    onSuccess: () => queryClient.invalidateQueries(),
  });
  return {
    ...mutation,
    mutate(...args) {
      if (queryClient.isMutating({ mutationKey }) === 0) mutation.mutate(...args);
    },
  };
}

export function useProviders(): UseQueryResult<Provider[]> {
  return useApiList(["providers"], (client, page) => client.providers.list(page));
}

export function useSession(): UseQueryResult<Session> {
  return useApiQuery(["session"], (client) => client.session());
}

export function usePools(): UseQueryResult<Pool[]> {
  return useApiList(["pools"], (client, page) => client.pools.list(page));
}

export function useKeys(): UseQueryResult<Key[]> {
  return useApiList(["keys"], (client, page) => client.keys.list(page));
}

export function useSettings(refreshMs?: number): UseQueryResult<Settings> {
  return useApiQuery(["settings"], (client) => client.settings.get(), refreshMs);
}

/** Empty for a server that uses SQLite, and then not polled. */
export function useReplicas(refreshMs: number | false): Replica[] {
  const isCluster = (replicas: Replica[]): boolean => replicas.some(({ url }) => url !== null);
  const { data = [] } = useQuery({
    queryKey: ["replicas"],
    queryFn: ({ signal }) => listAll(getClient(signal).replicas.list),
    refetchInterval: ({ state }) => (!state.data || isCluster(state.data)) && refreshMs,
  });
  return isCluster(data) ? data : [];
}

export function useHealth(refreshMs?: number): UseQueryResult<Health> {
  return useApiQuery(["health"], (client) => client.health(), refreshMs);
}

/** A page of at most one call: the newest that matches `filters`. */
export function useLatestCall(
  filters: CallFilters,
  refreshMs?: number,
): UseQueryResult<Page<Call>> {
  return useApiQuery(
    ["latestCall", filters],
    (client) => client.calls.list({ ...filters, limit: 1 }),
    refreshMs,
  );
}
