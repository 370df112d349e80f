import type { ServerResponse } from "node:http";
import type { Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { constants, createGzip, gzipSync } from "node:zlib";
import { type Clock, sleep } from "#core/clock.ts";
import { createFailure, type Fault } from "./faults.ts";
import type { EventStream, Failure, Headers, SimulatedResponse, Vendor } from "./formats/format.ts";
import { formatFailure } from "./provider-model.ts";
import { resolveSetting, type Settings } from "./settings.ts";
import { BEFORE_HEADERS, type SimulatedCall, type SimulatedOutcome } from "./simulated-call.ts";

export type Interruption = Extract<
  Fault,
  { type: "reset" | "stall" | "early-end" | "error-event" }
>;

export interface ResponseWriterDependencies {
  call: SimulatedCall;
  response: ServerResponse;
  vendor: Vendor;
  settings: Settings;
  clock: Clock;
  /** Called before the last byte leaves, so that a caller who has it finds the slot free. */
  end(outcome: SimulatedOutcome): void;
}

/** Writes the response to one call, with the delays and holds of its settings. */
export class SimulatedResponseWriter {
  readonly headers: Headers = { "content-type": "application/json" };
  readonly dependencies: ResponseWriterDependencies;

  constructor(dependencies: ResponseWriterDependencies) {
    this.dependencies = dependencies;
    if (dependencies.settings.gzip) this.headers["content-encoding"] = "gzip";
  }

  fail(failure: Failure, outcome: SimulatedOutcome = "failed"): void {
    const { vendor, settings } = this.dependencies;
    const { headers, body } = formatFailure(vendor, failure, settings);
    Object.assign(this.headers, headers);
    this.send(failure.status, body, outcome);
  }

  send(status: number, body: string | object, outcome: SimulatedOutcome): void {
    const { response, settings, end } = this.dependencies;
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const payload = settings.gzip ? gzipSync(text) : text;
    this.headers["content-length"] = String(Buffer.byteLength(payload));
    end(outcome);
    response.writeHead(status, this.headers).end(payload);
  }

  /** Waits for `latencyMs` and any hold. False if the caller disconnected meanwhile. */
  async waitUntilReady(): Promise<boolean> {
    const { call, settings } = this.dependencies;
    const latencyMs = resolveSetting(call, settings.latencyMs);
    if (latencyMs > 0) await this.#sleep(latencyMs);
    await call.waitAt(BEFORE_HEADERS);
    return !call.outcome;
  }

  async respond(simulated: SimulatedResponse, interruption?: Interruption): Promise<void> {
    const { call, vendor } = this.dependencies;
    if (interruption && interruption.afterEvents === undefined) this.#interrupt(interruption);
    else if ("stream" in simulated) await this.#stream(simulated.stream, interruption);
    else if (interruption?.type === "error-event") {
      this.send(200, vendor.buildErrorBody(createEventFailure(interruption)), "failed");
    } else if (interruption || call.isHeldAt(1)) {
      await this.#stream(splitIntoStream(simulated.whole), interruption);
    } else this.send(200, simulated.whole, "served");
  }

  async #stream(stream: EventStream, interruption?: Interruption): Promise<void> {
    const { call, settings, end } = this.dependencies;
    const body = this.#openBody(stream.contentType);
    // Node joins the writes of one event-loop iteration into one packet, where a provider sends each by itself.
    const write = (event: string): Promise<void> => {
      body.write(event);
      return setImmediate();
    };
    const content = stream.content.slice(0, interruption?.afterEvents);

    for (const event of stream.opening) await write(event);
    for (const [position, event] of content.entries()) {
      if (settings.eventIntervalMs > 0) await this.#sleep(settings.eventIntervalMs);
      if (call.isHeldAt(position)) await call.waitAt(position);
      if (call.outcome) return;
      await write(event);
    }
    await call.waitAt(content.length);
    if (call.outcome) return;

    let closing = stream.closing;
    if (interruption?.type === "error-event") {
      closing = stream.fail(createEventFailure(interruption), content.length);
    } else if (interruption?.type === "early-end") closing = [];
    else if (interruption) return this.#interrupt(interruption);
    end(interruption ? "failed" : "served");
    for (const event of closing.slice(0, -1)) await write(event);
    body.end(closing.at(-1));
  }

  #openBody(contentType: string): Writable {
    const { response, settings } = this.dependencies;
    response.writeHead(200, { ...this.headers, "content-type": contentType }).flushHeaders();
    if (!settings.gzip) return response;
    const gzip = createGzip({ flush: constants.Z_SYNC_FLUSH });
    gzip.pipe(response);
    return gzip;
  }

  /** A stall leaves the call running until its caller disconnects. */
  #interrupt({ type }: Interruption): void {
    if (type !== "reset") return;
    const { response, end } = this.dependencies;
    end("failed");
    // A true reset may discard bytes that the caller has yet to read, so a started response is closed.
    if (response.headersSent) response.socket?.destroySoon();
    else response.socket?.resetAndDestroy();
  }

  #sleep(delayMs: number): Promise<void> {
    return sleep(delayMs, this.dependencies.clock);
  }
}

function createEventFailure(fault: Extract<Fault, { type: "error-event" }>): Failure {
  return createFailure(fault.failureType ?? "overloaded");
}

/** An unstreamed body as one content event and a closing one, so that it can be held or interrupted. */
function splitIntoStream(whole: object): EventStream {
  const characters = [...JSON.stringify(whole)];
  const secondHalf = characters.splice(characters.length >> 1);
  return {
    contentType: "application/json",
    opening: [],
    content: [characters.join("")],
    closing: [secondHalf.join("")],
    fail: () => [],
  };
}
