import type { IncomingMessage } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Fetch } from "#client/request.ts";

/** `fetch` reports a network failure as a `TypeError`, and an abort as the signal's reason. */
function toFetchError(cause: unknown, signal: AbortSignal | undefined): unknown {
  return signal?.aborted ? signal.reason : new TypeError("The request failed", { cause });
}

/**
 * The part of `fetch` that the client uses. Loading Node's own `fetch` takes longer than all the
 * rest of a command.
 */
export const httpFetch: Fetch = async (url, { method, headers, body, signal }) => {
  const { request } = process.getBuiltinModule(
    /^https:/i.test(url) ? "node:https" : "node:http",
  ) as typeof import("node:http");
  const throwFetchError = (error: unknown): never => {
    throw toFetchError(error, signal);
  };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = request(url, { method, headers, signal }, resolve).on("error", reject);
    if (typeof body !== "object") return void outgoing.end(body);
    outgoing.setHeader("content-length", body.size);
    pipeline(body.stream(), outgoing).catch(reject);
  }).catch(throwFetchError);
  const status = response.statusCode ?? 0;
  return {
    url,
    status,
    ok: status < 300,
    headers: { has: (name: string): boolean => name in response.headers },
    text: (): Promise<string> => text(response).catch(throwFetchError),
    get body(): ReadableStream {
      return Readable.toWeb(response) as ReadableStream;
    },
  } as Response;
};
