import type { IncomingHttpHeaders } from "node:http";
import { decodeLatin1AsUtf8 } from "#core/latin1.ts";
import type { HeaderMap } from "#protocols/wire-format.ts";
import { credentialHeaders, generatedToken } from "./caller.ts";
import { isEdgeHeader } from "./edge-headers.ts";
import { redactText } from "./redactor.ts";
import type { Secrets } from "./secrets.ts";

/** Alternating names and values, which `node:http` and undici both accept. */
export type HeaderList = string[];

/** RFC 9110, section 7.6.1, and `content-length`, which each hop computes. */
const hopByHopHeaders = [
  "connection",
  "keep-alive",
  "proxy-connection",
  "proxy-authenticate",
  "proxy-authorization",
  "te",
  "trailer",
  "transfer-encoding",
  "upgrade",
  "http2-settings",
  "content-length",
];

const droppedRequestHeaders = new Set([
  ...hopByHopHeaders,
  ...credentialHeaders,
  "host",
  "expect",
  "accept-encoding",
  "content-encoding",
  // A server that honours one of these would run another method than the one that was checked.
  "x-http-method-override",
  "x-http-method",
  "x-method-override",
]);

const droppedResponseHeaders = new Set([
  ...hopByHopHeaders,
  "content-encoding",
  "x-accel-buffering",
  // A browser would apply these to Headgate's own origin.
  "set-cookie",
  "alt-svc",
  "strict-transport-security",
  "clear-site-data",
  "access-control-allow-origin",
  "access-control-allow-credentials",
]);

/** The client's headers, with each one in `added` replacing any of the same name. */
export function buildUpstreamHeaders(
  headers: IncomingHttpHeaders,
  added: Readonly<Record<string, string>>,
): HeaderList {
  const list = copyHeaders(
    headers,
    (name) =>
      droppedRequestHeaders.has(name) ||
      name in added ||
      isEdgeHeader(name) ||
      generatedToken.test(String(headers[name])),
  );
  for (const name in added) list.push(name, added[name] as string);
  list.push("accept-encoding", "identity");
  return list;
}

export function buildResponseHeaders(headers: HeaderMap, secrets: Secrets): HeaderList {
  const list = copyHeaders(headers, (name) => droppedResponseHeaders.has(name)).map(
    (text, index, texts) => {
      const isFixedText = index % 2 === 0 || texts[index - 1] === "content-type";
      return redactText(text, isFixedText ? secrets.distinctive : secrets.all);
    },
  );
  // A provider's page, opened through the gateway, must not run in the dashboard's origin.
  if (!String(headers["content-type"]).startsWith("application/json")) {
    list.push("content-security-policy", "sandbox");
  }
  return list;
}

function copyHeaders(headers: HeaderMap, isDropped: (name: string) => boolean): HeaderList {
  const connection = String(headers.connection ?? "keep-alive");
  const connectionOptions =
    connection === "keep-alive" ? null : new Set(connection.toLowerCase().split(/[\s,]+/));
  const list: HeaderList = [];
  for (const name in headers) {
    if (isDropped(name) || name.startsWith("x-headgate-") || connectionOptions?.has(name)) continue;
    const value = headers[name];
    if (typeof value === "string") list.push(name, value);
    else for (const item of value ?? []) list.push(name, item);
  }
  return list;
}

export function decodeHeader(value: string | string[] | undefined): string | null {
  if (typeof value !== "string" || value === "") return null;
  // Node reads header bytes as Latin-1, and curl sends UTF-8.
  return decodeLatin1AsUtf8(value);
}
