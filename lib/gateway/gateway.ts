import type { IncomingMessage, ServerResponse } from "node:http";
import { CallIdGenerator } from "#contract/call-id.ts";
import { createShuttingDownError, type HeadgateError } from "#core/errors.ts";
import { TransientMap } from "#core/transient-map.ts";
import { guessWireFormat } from "#protocols/endpoints.ts";
import { BodyBudget } from "./body-budget.ts";
import { Call, type GatewayContext, type GatewayDependencies } from "./call.ts";
import { splitCallUrl } from "./call-url.ts";
import { parseInboundRequest } from "./inbound-request.ts";
import { createErrorWriter, toCallError } from "./response-writer.ts";
import { createUpstreamDispatcher } from "./upstream.ts";

/** Proxies the requests whose path starts with `/p/`. */
export class Gateway {
  /** While it is false, new calls get `shutting_down`. */
  isAccepting = true;
  readonly #calls = new TransientMap<string, Call>();
  readonly #bodyBudget = new BodyBudget();
  readonly #context: GatewayContext;
  /** Set by `close`, and resolved when no call remains. */
  #drained: PromiseWithResolvers<void> | null = null;
  #drainDeadline = 0;

  constructor(dependencies: GatewayDependencies) {
    this.#context = {
      callIds: new CallIdGenerator(),
      ...dependencies,
      dispatcher: createUpstreamDispatcher(),
      unpooledDispatcher: createUpstreamDispatcher(),
      baseUrlsWithoutUsageOption: new Set(),
      onCallEnd: (callId): void => {
        this.#calls.delete(callId);
        if (this.#calls.size === 0) this.#drained?.resolve();
      },
    };
    dependencies.control.cancellations.subscribe(({ callId, error, outcome }) => {
      const call = this.#calls.get(callId);
      if (outcome === "cancelled" || !call?.attempt?.handler.isSent) call?.cancel(error, outcome);
    });
  }

  handle(incoming: IncomingMessage, response: ServerResponse): void {
    const context = this.#context;
    const url = splitCallUrl(incoming.url ?? "");
    try {
      if (!this.isAccepting) throw this.createShutdownError();
      const request = parseInboundRequest(incoming, url, context, this.#bodyBudget);
      const call = new Call(context, request, response);
      this.#calls.set(call.id, call);
      void call.run();
    } catch (cause) {
      // These requests get no call record, so unauthenticated clients cannot grow the database.
      let error = toCallError(cause, context.log);
      if (error.code === "unauthorized" || error.code === "unknown_provider")
        error = toCallError(context.getStaleCopyError?.() ?? cause, context.log);
      context.control.report({ type: "rejected", error });
      const wireFormat = guessWireFormat(url.path, incoming.headers);
      createErrorWriter({ response, addGatewayHeaders() {} }, wireFormat, error).end();
    }
  }

  /** Its `Retry-After` covers the remaining drain time. */
  createShutdownError(): HeadgateError {
    const remainingMs = this.#drainDeadline - this.#context.clock.monotonicNow();
    return createShuttingDownError(Math.max(remainingMs, 0));
  }

  /** Rejects new and queued calls, cancels running ones after `graceMs`, and awaits all records. */
  async close(graceMs: number): Promise<void> {
    const { clock, dispatcher, unpooledDispatcher } = this.#context;
    const calls = this.#calls;
    this.isAccepting = false;
    this.#drained = Promise.withResolvers();
    if (calls.values().some((call) => call.attempt !== null)) {
      this.#drainDeadline = clock.monotonicNow() + graceMs;
    }
    for (const call of calls.values()) {
      if (call.attempt === null) call.cancel(this.createShutdownError(), "refused");
    }
    const timer = clock.setTimer(graceMs, () => {
      for (const call of calls.values()) call.cancel(this.createShutdownError(), "cancelled");
    });
    if (calls.size > 0) await this.#drained.promise;
    timer.cancel();
    await Promise.all([dispatcher.destroy(), unpooledDispatcher.destroy()]);
    this.#drainDeadline = 0;
  }
}
