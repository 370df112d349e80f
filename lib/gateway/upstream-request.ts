import type { Readable } from "node:stream";
import type { Dispatcher } from "undici";
import { concatChunks } from "#core/growing-buffer.ts";
import { applyEdits, listModelEdits } from "#protocols/model-rewrite.ts";
import { addUsageOption } from "#protocols/usage-option.ts";
import type { RequestMetadata } from "#protocols/wire-format.ts";
import { joinQueries } from "./call-url.ts";
import { credentialHeaders } from "./caller.ts";
import { buildUpstreamHeaders, type HeaderList } from "./headers.ts";
import type { InboundRequest } from "./inbound-request.ts";
import type { UpstreamTarget } from "./upstream-target.ts";

/** A smaller body costs less memory than its connection does, and less CPU as a `Buffer`. */
const MIN_STREAMED_BODY_BYTES = 16 * 1024;

/** What an attempt needs to interpret its response. The body is only in the dispatch options. */
export interface UpstreamRequest {
  readonly inbound: InboundRequest;
  readonly target: UpstreamTarget;
  readonly metadata: RequestMetadata;
  /** The gateway added `stream_options.include_usage`, which the client did not set. */
  readonly hasAddedUsageOption: boolean;
}

/** A pool's mapping from the requested model to a member's name for it. */
export interface ModelRewrite {
  readonly from: string;
  readonly to: string;
}

export function buildUpstreamRequest(
  inbound: InboundRequest,
  metadata: RequestMetadata,
  target: UpstreamTarget,
  canAddUsageOption: boolean,
  rewrite: ModelRewrite | null,
  isFirstAttempt: boolean,
): [UpstreamRequest, Dispatcher.DispatchOptions] {
  const { caller, body } = inbound;
  const { endpoint, provider } = target;
  const headers = buildUpstreamHeaders(inbound.headers, selectCredentialHeaders(inbound, target));
  const { bytes } = body.decoded;
  const contentType = inbound.headers["content-type"] ?? "";
  const edits = rewrite
    ? listModelEdits(bytes, metadata, contentType, rewrite.from, rewrite.to)
    : [];
  const usageEdit = canAddUsageOption ? addUsageOption(endpoint, bytes, metadata) : null;
  if (usageEdit !== null) edits.push(usageEdit);
  const edited = edits.length > 0 ? applyEdits(bytes, edits) : null;
  if (edited === null && body.encoding !== null) headers.push("content-encoding", body.encoding);
  // Such a body is deallocated when its response starts, or else that response ends soon.
  const mayBeRetained = isFirstAttempt && edited === null && metadata.stream !== true;
  const query = joinQueries(target.baseQuery, caller.query);
  const options = {
    origin: target.origin,
    path: query === "" ? target.path : `${target.path}?${query}`,
    method: inbound.method,
    headers,
    body: mayBeRetained ? body.raw.bytes : createUpstreamBody(edited ?? [body.raw.bytes], headers),
    headersTimeout: provider.timeoutMs,
    bodyTimeout: provider.timeoutMs,
  };
  return [{ inbound, target, metadata, hasAddedUsageOption: usageEdit !== null }, options];
}

/**
 * undici retains a `Buffer` until the response ends, after `BodyBudget` has released its bytes. An
 * iterable avoids that, but undici closes its connection if the response ends before `drain`.
 */
function createUpstreamBody(chunks: Buffer[], headers: HeaderList): Buffer | Readable {
  const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
  if (length < MIN_STREAMED_BODY_BYTES) return concatChunks(chunks) ?? Buffer.alloc(0);
  headers.push("content-length", String(length));
  // undici accepts an iterable, which costs less CPU than a stream, but its types omit it.
  return yieldChunks(chunks) as unknown as Readable;
}

/** A generator drops its arguments when it finishes. */
function* yieldChunks(chunks: readonly Buffer[]): Generator<Buffer> {
  yield* chunks;
}

function selectCredentialHeaders(
  { caller, headers }: InboundRequest,
  { isStoredKeyAllowed, storedHeaders, provider }: UpstreamTarget,
): Readonly<Record<string, string>> {
  if (caller.credential === null) return storedHeaders;
  // Stored headers can be secrets, so an arbitrary credential must not send them to other paths.
  const selected = isStoredKeyAllowed ? { ...provider.headers } : {};
  for (const name of credentialHeaders) {
    if (caller.credential.sources.includes(name)) selected[name] = String(headers[name]);
    else delete selected[name];
  }
  return selected;
}
