import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { Agent, get, type IncomingMessage, type ServerResponse } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Worker } from "node:worker_threads";
import type { Logger } from "pino";
import { packageRoot } from "#core/package.ts";
import type { Reply } from "../http/route.ts";
import { STALLED_READER_TIMEOUT_MS, sendReply } from "../http/send-reply.ts";

/** The sign-in page, and the scripts, styles and icons that it needs. */
const PUBLIC_PATH = /^\/(sign-in$|_next\/static\/|[^/]+\.\w+$)/;

/** A path with an id, in which Next would read a suffix such as `.rsc` as a request for raw data. */
const RESOURCE_PATH = /^\/(?!_next\/)[^/?]+\/[^?]+/;

const MAX_CONCURRENT_REQUESTS = 32;

const SECURITY_HEADERS = {
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
  "referrer-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "permissions-policy": "camera=(), microphone=(), geolocation=()",
};

function buildContentSecurityPolicy(nonce: string): string {
  return [
    "default-src 'self'",
    `script-src 'self' 'nonce-${nonce}' 'strict-dynamic'`,
    // Charts and popovers are positioned with style attributes, which cannot carry a nonce.
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
  ].join("; ");
}

function createErrorPage(status: number, title: string, html: string): Reply {
  const content = `<!doctype html><html lang="en"><title>Headgate</title><h1>${title}</h1><p>${html}</p></html>`;
  return { status, headers: { "content-type": "text/html; charset=utf-8" }, content };
}

const NOT_BUILT_PAGE = createErrorPage(
  503,
  "The dashboard is not built",
  "Calls and the API work. Run <code>npm run build</code> and reload this page.",
);
const FAILURE_PAGE = createErrorPage(500, "The dashboard failed", "The log has the cause.");
const NOT_FOUND_PAGE = createErrorPage(404, "Not found", "Calls go to <code>/p/PROVIDER/…</code>.");

/** Authorizes dashboard requests and proxies them to Next.js, which starts on the first one. */
export class DashboardProxy {
  #workerPort: Promise<number> | undefined;
  readonly #agent = new Agent({ keepAlive: true, maxSockets: MAX_CONCURRENT_REQUESTS });
  readonly #pagesDir: string;
  readonly #canAccess: (request: IncomingMessage) => boolean;
  readonly #log: Logger;

  constructor(pagesDir: string, canAccess: (request: IncomingMessage) => boolean, log: Logger) {
    this.#pagesDir = pagesDir;
    this.#canAccess = canAccess;
    this.#log = log;
  }

  async handle(request: IncomingMessage, response: ServerResponse, path: string): Promise<void> {
    try {
      const rejection = this.#getRejection(request, path);
      await (rejection ? sendReply(response, rejection) : this.#proxyRequest(request, response));
    } catch (error) {
      if (response.destroyed) return;
      this.#log.error({ err: error, path }, "A dashboard request failed");
      await sendReply(response, FAILURE_PAGE);
    }
  }

  #getRejection(request: IncomingMessage, path: string): Reply | null {
    const isRead = request.method === "GET" || request.method === "HEAD";
    if (!isRead || !/^\/(?![/\\])/.test(path)) return NOT_FOUND_PAGE;
    if (!existsSync(join(packageRoot, this.#pagesDir, "BUILD_ID"))) return NOT_BUILT_PAGE;
    if (PUBLIC_PATH.test(path) || this.#canAccess(request)) return null;
    const location = `/sign-in?${new URLSearchParams({ next: request.url ?? path })}`;
    return { status: 302, headers: { location } };
  }

  async #proxyRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const nonce = randomBytes(16).toString("base64");
    // Next reads the nonce from the request's copy of the policy.
    const policy = { "content-security-policy": buildContentSecurityPolicy(nonce) };
    const {
      "content-length": _length,
      "transfer-encoding": _coding,
      ...forwarded
    } = request.headers;
    this.#workerPort ??= this.#startWorker(this.#pagesDir);
    const options = {
      agent: this.#agent,
      host: "127.0.0.1",
      port: await this.#workerPort,
      path: request.url?.replace(RESOURCE_PATH, (path) => path.replaceAll(".", "%2E")),
      headers: { ...forwarded, ...policy, "x-nonce": nonce, connection: "keep-alive" },
    };
    const page = await new Promise<IncomingMessage>((resolve, reject) => {
      get(options, resolve).on("error", reject);
    });
    const { connection: _connection, "transfer-encoding": _chunked, ...headers } = page.headers;
    response.writeHead(page.statusCode ?? 500, { ...headers, ...SECURITY_HEADERS, ...policy });
    response.setTimeout(STALLED_READER_TIMEOUT_MS);
    await pipeline(page, response);
  }

  /**
   * Starts Next.js on a worker thread and resolves with its loopback port. On the main thread, loading
   * and rendering would stall every stream, and Next would patch `fetch`, promises and error handlers.
   */
  #startWorker(pagesDir: string): Promise<number> {
    const worker = new Worker(new URL("./dashboard-worker.js", import.meta.url), {
      // Pages are rendered without data, so the worker gets none of the server's secrets.
      env: {
        NODE_ENV: "production",
        NEXT_TELEMETRY_DISABLED: "1",
        HEADGATE_PAGES_DIR: pagesDir,
        NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE ?? "",
      },
      stdout: true,
      stderr: true,
    });
    worker.stdout.on("data", (text) => this.#log.debug({ from: "next" }, String(text).trim()));
    worker.stderr.on("data", (text) => this.#log.warn({ from: "next" }, String(text).trim()));
    worker.on("error", (error) => this.#log.error({ err: error }, "The dashboard worker failed"));
    return new Promise((resolve, reject) => {
      worker.once("message", resolve);
      worker.once("exit", () => {
        this.#workerPort = undefined;
        reject(new Error("The dashboard worker exited"));
      });
    });
  }
}
