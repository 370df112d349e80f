import { type Connection, type Fetch, respondingUrls } from "./request.ts";
import { RESTART_TIMEOUT_MS } from "./retry.ts";

export const DEFAULT_URL = "http://127.0.0.1:4290";
const FIRST_CONTACT_TIMEOUT_MS = 2000;

export interface ClientOptions {
  /** Defaults to `HEADGATE_URL`, then to `http://127.0.0.1:4290`. */
  readonly url?: string;
  /** A client key or the admin token. Defaults to `HEADGATE_TOKEN`. */
  readonly token?: string;
  /** Whether an activity runs without a slot, or throws, when Headgate is unreachable. */
  readonly whenUnreachable?: "continue" | "fail";
  /** The retry timeout. Defaults to 30 s, or to 2 s for a start if the server has never responded. */
  readonly patienceMs?: number;
  /** Defaults to the global `fetch`. */
  readonly fetch?: Fetch;
  /** Defaults to `console.warn`. */
  readonly onWarning?: (warning: Error) => void;
}

export interface ClientSettings {
  readonly connection: Connection;
  readonly isFailOpen: boolean;
  readonly retryTimeoutMs: number;
  readonly getStartRetryTimeoutMs: () => number;
  /** The starts whose leases are not open yet. */
  readonly pendingStarts: Set<Promise<unknown>>;
  readonly onRetry?: () => void;
  readonly warn: (warning: Error) => void;
}

export function resolveSettings(options: ClientOptions): ClientSettings {
  const environment = globalThis.process?.env ?? {};
  const url = (options.url ?? environment.HEADGATE_URL ?? DEFAULT_URL).trim();
  const token = (options.token ?? environment.HEADGATE_TOKEN)?.trim();
  // `fetch` throws the same error for an invalid `url` or `token` as for a network failure.
  if (!/^https?:\/\/[^@]+$/i.test(url) || !URL.canParse(url)) {
    throw new TypeError(
      "Headgate's URL must start with http:// or https:// and contain no password",
    );
  }
  if (token && /[^ -~]/.test(token)) throw new TypeError("Headgate's token must be plain ASCII");
  const connection = { url: url.replace(/\/+$/, ""), token, fetch: options.fetch };
  return {
    connection,
    isFailOpen: options.whenUnreachable !== "fail",
    retryTimeoutMs: options.patienceMs ?? RESTART_TIMEOUT_MS,
    getStartRetryTimeoutMs: () =>
      options.patienceMs ??
      (respondingUrls.has(connection.url) ? RESTART_TIMEOUT_MS : FIRST_CONTACT_TIMEOUT_MS),
    pendingStarts: new Set(),
    warn: options.onWarning ?? ((warning) => console.warn(`headgate: ${warning.message}`)),
  };
}
