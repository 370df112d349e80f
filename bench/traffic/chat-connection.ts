import { Client } from "undici";
import type { Gateway } from "../gateways/gateway.ts";

/** The names are those that OpenAI's and Anthropic's SDKs send. */
const SDK_HEADERS = {
  accept: "application/json",
  "accept-encoding": "gzip, deflate",
  "content-type": "application/json",
  "user-agent": "OpenAI/JS 6.0.0",
  "x-stainless-arch": "x64",
  "x-stainless-lang": "js",
  "x-stainless-os": "Linux",
  "x-stainless-package-version": "6.0.0",
  "x-stainless-retry-count": "0",
  "x-stainless-runtime": "node",
  "x-stainless-runtime-version": process.version,
};

export class UnexpectedResponseError extends Error {}

/**
 * One keep-alive connection. It uses undici's `dispatch` so that the client is not the bottleneck.
 */
export class ChatConnection {
  readonly #client: Client;
  readonly #path: string;
  readonly #headers: string[];

  constructor({ baseUrl, apiKey, headers }: Gateway, path = "/chat/completions") {
    const { origin, pathname } = new URL(baseUrl);
    this.#client = new Client(origin, { headersTimeout: 120_000, connectTimeout: 60_000 });
    this.#path = pathname.replace(/\/$/, "") + path;
    const defaultHeaders = {
      authorization: `Bearer ${apiKey}`,
      ...SDK_HEADERS,
    };
    this.#headers = Object.entries({ ...defaultHeaders, ...headers }).flat();
  }

  /** Rejects unless the status is 200 and the body contains all of `expected`, in order. */
  async send(body: Buffer, expected: string[], onText?: (text: string) => void): Promise<void> {
    let status = 0;
    let responseText = "";
    await new Promise<void>((resolve, reject) => {
      this.#client.dispatch(
        { method: "POST", path: this.#path, headers: this.#headers, body },
        {
          onRequestStart: () => {},
          onResponseStart(_controller, statusCode) {
            status = statusCode;
          },
          onResponseData(_controller, chunk) {
            const text = chunk.toString("latin1");
            responseText += text;
            onText?.(text);
          },
          onResponseEnd: () => resolve(),
          onResponseError: (_controller, error) => reject(error),
        },
      );
    });
    if (status !== 200 || !containsInOrder(responseText, expected)) {
      throw new UnexpectedResponseError(
        `Unexpected response with status ${status}: ${responseText.slice(0, 300)}`,
      );
    }
  }

  close(): Promise<void> {
    return this.#client.destroy();
  }
}

function containsInOrder(text: string, parts: string[]): boolean {
  let position = 0;
  return parts.every((part) => {
    position = text.indexOf(part, position);
    return position >= 0;
  });
}
