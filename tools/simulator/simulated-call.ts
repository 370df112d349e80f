import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { RequestBody, ToolCall, Usage } from "./formats/format.ts";
import type { ReceivedBody } from "./request-body.ts";

export type SimulatedOutcome = "served" | "rateLimited" | "failed" | "disconnected";

/** The hold position before the headers; from 0 up, positions count content events. */
export const BEFORE_HEADERS = -1;

/** One request as the provider saw it, and the hold that a test releases to let its response out. */
export class SimulatedCall {
  readonly method: string;
  /** The path with its query. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  readonly json: RequestBody;
  /** What the call costs, once it has been admitted. */
  usage: Usage | undefined;
  /** The tool calls of its response. */
  toolCalls: ToolCall[] = [];
  outcome: SimulatedOutcome | undefined;
  readonly #ended = Promise.withResolvers<SimulatedOutcome>();
  readonly ended = this.#ended.promise;

  readonly #socket: Socket;
  #stopAt: number;
  #wake: (() => void) | undefined;
  readonly arrivedAt: number;

  constructor(
    request: IncomingMessage,
    body: ReceivedBody,
    hold: boolean | number,
    arrivedAt: number,
  ) {
    this.arrivedAt = arrivedAt;
    this.method = request.method ?? "";
    this.url = request.url ?? "";
    this.headers = request.headers;
    this.body = body.raw;
    this.json = body.json ?? {};
    this.#socket = request.socket;
    if (typeof hold === "number") this.#stopAt = hold;
    else this.#stopAt = hold ? BEFORE_HEADERS : Infinity;
  }

  get socketClosed(): boolean {
    return !this.#socket.readable;
  }

  /** The key it carried, wherever its SDK puts one. */
  get apiKey(): string | undefined {
    const { authorization, ...rest } = this.headers;
    const header = rest["x-api-key"] ?? rest["x-goog-api-key"] ?? rest["api-key"];
    const query = new URLSearchParams(this.url.split("?")[1]);
    return header?.toString() ?? query.get("key") ?? authorization?.replace(/^Bearer /, "");
  }

  /** Lets a held call send `events` more content events, or else all the rest. */
  release(events = Infinity): void {
    this.#stopAt = Math.max(this.#stopAt, 0) + events;
    this.#wake?.();
  }

  isHeldAt(position: number): boolean {
    return !this.outcome && position >= this.#stopAt;
  }

  async waitAt(position: number): Promise<void> {
    while (this.isHeldAt(position)) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
  }

  end(outcome: SimulatedOutcome): void {
    this.outcome = outcome;
    this.#ended.resolve(outcome);
    this.#wake?.();
  }
}
