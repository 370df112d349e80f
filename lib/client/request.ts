import type { Page } from "#contract/fields.ts";

const MAX_PAGE_SIZE = 1000;

/** Each `Connection.url` at which Headgate has responded to this process, also with an error. */
export const respondingUrls: Set<string> = new Set();

export type Fetch = (
  url: string,
  init: {
    method: string;
    headers: Record<string, string>;
    body?: string | Blob;
    signal?: AbortSignal;
  },
) => Promise<Response>;

export interface Connection {
  /** Defaults to the global `fetch`. */
  readonly fetch?: Fetch;
  /** The server's URL, without a trailing slash. Empty in a page that Headgate served. */
  readonly url: string;
  readonly token?: string;
  /** Sent with every request. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Aborts every request that has no `signal` of its own. */
  readonly signal?: AbortSignal;
}

export type QueryValues = Readonly<Record<string, string | number | boolean | null | undefined>>;

export type PageOptions = { limit?: number; cursor?: string };

export interface RequestOptions {
  readonly query?: QueryValues;
  readonly json?: unknown;
  /** A file to send as the body, instead of `json`. */
  readonly content?: Blob;
  readonly signal?: AbortSignal;
}

/** An error response from the server. */
export class HeadgateApiError extends Error {
  override readonly name = "HeadgateApiError";
  readonly status: number;
  /** `unexpected_answer` when the response is not from Headgate, but from a proxy for example. */
  readonly code: string;
  readonly fields: Readonly<Record<string, string>>;

  constructor(
    status: number,
    code: string,
    message: string,
    fields: Readonly<Record<string, string>> = {},
  ) {
    super(message);
    this.status = status;
    this.code = code;
    this.fields = fields;
  }
}

interface ErrorBody {
  error?: { code?: string; message?: string; fields?: Record<string, string> };
}

/** A template tag that encodes each name as one path segment. */
export function buildApiPath(parts: TemplateStringsArray, ...names: string[]): string {
  // URL normalization removes these in any encoding, so the request would reach another resource.
  const invalidName = names.find((name) => /^\.{0,2}$/.test(name));
  if (invalidName !== undefined) throw new RangeError(`"${invalidName}" cannot be used as a name`);
  return String.raw(parts, ...names.map(encodeURIComponent));
}

export function appendQuery(path: string, query: QueryValues = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== null && value !== undefined) search.set(name, String(value));
  }
  return search.size > 0 ? `${path}?${search}` : path;
}

/** Returns a 2xx response with its body unread. Throws `HeadgateApiError` for any other status. */
export async function sendRequest(
  connection: Connection,
  method: string,
  path: string,
  { query, json, content, signal = connection.signal }: RequestOptions = {},
): Promise<Response> {
  const headers = { ...connection.headers };
  if (connection.token) headers.authorization = `Bearer ${connection.token}`;
  if (json !== undefined) headers["content-type"] = "application/json";
  const response = await (connection.fetch ?? fetch)(connection.url + appendQuery(path, query), {
    method,
    headers,
    body: json === undefined ? content : JSON.stringify(json),
    signal,
  });
  if (response.ok || response.headers.has("x-headgate-error")) respondingUrls.add(connection.url);
  if (response.ok) return response;
  const body = (await response
    .text()
    .then(JSON.parse)
    .catch(() => null)) as ErrorBody | null;
  throw new HeadgateApiError(
    response.status,
    body?.error?.code ?? "unexpected_answer",
    body?.error?.message ?? `${method} ${path} returned status ${response.status}`,
    body?.error?.fields,
  );
}

export async function requestJson<Body>(...args: Parameters<typeof sendRequest>): Promise<Body> {
  const response = await sendRequest(...args);
  const text = await response.text();
  if (response.status === 204) return undefined as Body;
  try {
    return JSON.parse(text);
  } catch {
    const message = `The response from ${response.url} is not JSON, so it is not from Headgate`;
    throw new HeadgateApiError(response.status, "unexpected_answer", message);
  }
}

/** Requests successive pages until the list ends or `maxCount` items have been read. */
export async function listAll<Item>(
  listPage: (page: PageOptions) => Promise<Page<Item>>,
  maxCount = Number.POSITIVE_INFINITY,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const limit = Math.min(maxCount - items.length, MAX_PAGE_SIZE);
    const page = await listPage({ limit, cursor });
    items.push(...page.items);
    cursor = page.nextCursor ?? undefined;
  } while (cursor !== undefined && items.length < maxCount);
  return items;
}
