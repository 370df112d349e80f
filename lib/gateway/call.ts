import type { ServerResponse } from "node:http";
import type { Logger } from "pino";
import type { Dispatcher } from "undici";
import type { RateLimitHeaders } from "#contract/admission.ts";
import type { CallIdGenerator } from "#contract/call-id.ts";
import type { CallOutcome, Usage } from "#contract/call-record.ts";
import { waitForCheckPhase } from "#core/check-phase.ts";
import type { Clock } from "#core/clock.ts";
import { AccountIdScanner } from "#protocols/account-ids.ts";
import { replacePathModel } from "#protocols/endpoints.ts";
import { ToolCalls } from "#protocols/tool-calls.ts";
import type { RequestMetadata } from "#protocols/wire-format.ts";
import { type AttemptListener, UpstreamAttempt } from "./attempt.ts";
import { isUsageOptionRejected } from "./attempt-classifier.ts";
import {
  type AttemptOutcome,
  callOutcomeByResult,
  createUpstreamError,
} from "./attempt-outcome.ts";
import type { CallControl, CallError, PermitResponse } from "./call-control.ts";
import { CallRecordBuilder, type CallResult } from "./call-record-builder.ts";
import { explainQueueTimeout } from "./client-timeout.ts";
import type { HeaderList } from "./headers.ts";
import {
  buildPermitRequest,
  type InboundRequest,
  type RoutingDependencies,
} from "./inbound-request.ts";
import { acceptsInterimResponses, InterimResponder } from "./interim-responses.ts";
import { buildLoopResponse } from "./loop-evidence.ts";
import { createErrorWriter, toCallError } from "./response-writer.ts";
import { createSharedErrorWriter } from "./shared-error.ts";
import { buildUpstreamRequest } from "./upstream-request.ts";
import { assertPathAllowed, isRoutedProvider, resolveUpstreamTarget } from "./upstream-target.ts";

const CLIENT_CLOSED_RESULT: CallResult = { writer: null, outcome: "cancelled", errorCode: null };

export interface GatewayDependencies extends RoutingDependencies {
  readonly control: CallControl;
  readonly clock: Clock;
  readonly log: Logger;
  readonly callIds?: CallIdGenerator;
  /** Replaces the error for an unknown key or provider while a replica may have missed new ones. */
  getStaleCopyError?(): Error | null;
}

/** The state that all calls of one gateway share. */
export interface GatewayContext extends GatewayDependencies {
  readonly callIds: CallIdGenerator;
  readonly dispatcher: Dispatcher;
  /** Opens a connection for each request, since other pooled ones may be as stale as the first. */
  readonly unpooledDispatcher: Dispatcher;
  /** The base URLs that have rejected `stream_options.include_usage`. */
  readonly baseUrlsWithoutUsageOption: Set<string>;
  onCallEnd(callId: string): void;
}

/** One proxied request. `run` is its whole sequence. */
export class Call implements AttemptListener {
  readonly response: ServerResponse;
  /** The running attempt. */
  attempt: UpstreamAttempt | null = null;
  /** Of the last attempt. `null` unless loops are detected. */
  toolCalls: ToolCalls | null = null;
  /** Of the last attempt. `null` unless its provider shares an address. */
  accountIds: AccountIdScanner | null = null;
  readonly #context: GatewayContext;
  readonly #request: InboundRequest;
  readonly #record: CallRecordBuilder;
  /** The result of the first cancellation. No attempt starts once it is set. */
  #cancellation: CallResult | null = null;
  #isReleased = false;
  #hasDroppedUsageOption = false;
  #wasConnectionStale = false;

  constructor(context: GatewayContext, request: InboundRequest, response: ServerResponse) {
    this.response = response;
    this.#context = context;
    this.#request = request;
    this.#record = new CallRecordBuilder(request, context.callIds, context.clock);
  }

  get id(): string {
    return this.#record.id;
  }

  async run(): Promise<void> {
    const { control, clock } = this.#context;
    const request = this.#request;
    const record = this.#record;
    this.response.on("close", this.#abort.bind(this));
    control.report(record.toStartReport());
    const interimResponder = acceptsInterimResponses(this.response.req)
      ? new InterimResponder(this.response, clock)
      : null;

    let result = CLIENT_CLOSED_RESULT;
    /** Of the last attempt, until it is passed to `control`. */
    let outcome: AttemptOutcome | null = null;
    try {
      assertPathAllowed(request.target, request.caller);
      const metadata = await request.body.read(this.response.req, this.#detectsLoops());
      record.setMetadata(metadata);

      let shouldRetry = true;
      while (shouldRetry) {
        const permit = await control.acquire(
          outcome === null
            ? buildPermitRequest(record.id, request, metadata, record.requestedModel)
            : { type: "retry", callId: record.id, outcome },
        );
        outcome = null;
        record.waitedMs = permit.waitedMs;
        // A cancellation can arrive between the grant of a permit and this line.
        if (permit.providerId === null || this.#cancellation !== null) {
          result = this.#cancellation ?? this.#getRejectionResult(permit) ?? result;
          break;
        }

        const attempt = this.#startAttempt(permit.providerId, permit.model, metadata);
        outcome = await attempt.outcome;
        // A failure is handled at once, so that a cancellation finds its call queued for the retry.
        if (outcome.result === "ok") await waitForCheckPhase();
        this.attempt = null;
        record.addAttempt(attempt, outcome);
        result = this.#getAttemptResult(attempt, outcome);
        shouldRetry = this.#decideRetry(attempt, outcome);
        if (outcome.result === "ok" && !shouldRetry) this.#releaseBody(attempt);
      }
    } catch (error) {
      result = this.#cancellation ?? this.#toResult(toCallError(error, this.#context.log));
    }

    this.#isReleased = true;
    request.body.release();
    // The response ends after the commit, so a call that the client saw complete survives a crash.
    const loop = this.toolCalls && buildLoopResponse(request.headers, this.toolCalls);
    await control.release({ record: record.toRecord(result), outcome, loop });
    interimResponder?.stop();
    if (result.isTruncated) result.writer?.abort();
    else result.writer?.end();
    // The slot is free, but a client that has stopped reading would keep the rest in memory.
    if (this.response.writableLength > 0)
      this.response.setTimeout(request.target.provider.timeoutMs);
    this.#context.onCallEnd(record.id);
  }

  cancel(error: CallError, outcome: CallOutcome): void {
    this.#abort(this.#toResult(error, outcome));
  }

  addGatewayHeaders(headers: HeaderList): void {
    headers.push("x-headgate-call-id", this.id);
    headers.push("x-headgate-waited-ms", String(this.#record.waitedMs));
    headers.push("x-headgate-attempts", String(this.#record.attemptCount));
  }

  onRateLimitHeaders(headers: RateLimitHeaders): void {
    this.#context.control.report({ type: "rate_limits", callId: this.id, headers });
  }

  onAccepted(usage: Usage | null): void {
    this.#context.control.report({ type: "accepted", callId: this.id, usage });
    this.#releaseBody(this.attempt);
  }

  onBackgroundResponse(responseId: string): void {
    this.#context.control.report({ type: "background", callId: this.id, responseId });
  }

  onAccountIds(keys: readonly string[]): void {
    this.#context.control.report({ type: "account_ids", callId: this.id, keys });
  }

  #releaseBody(lastAttempt: UpstreamAttempt | null): void {
    // The socket of an earlier attempt could still be writing the body.
    const isBodyUnused = this.#record.attemptCount === 1 && lastAttempt?.handler.isRequestWritten;
    if (isBodyUnused) this.#request.body.deallocate();
    else this.#request.body.release();
  }

  #detectsLoops(): boolean {
    const { detectActivities } = this.#context.configuration.current.settings;
    return detectActivities && this.#request.target.endpoint.operation === "inference";
  }

  /** Interrupts whatever `run` awaits: the attempt, the body or the permit. */
  #abort(result = CLIENT_CLOSED_RESULT): void {
    if (this.#isReleased) return;
    this.#cancellation ??= result;
    if (this.attempt !== null) this.attempt.cancel();
    else {
      this.#request.body.release();
      this.#context.control.report({ type: "withdrawn", callId: this.id });
    }
  }

  /** Separate from `run`, whose suspended frame would keep the upstream request's body alive. */
  #startAttempt(
    providerId: string,
    model: string | undefined,
    metadata: RequestMetadata,
  ): UpstreamAttempt {
    const { configuration, baseUrlsWithoutUsageOption, dispatcher, unpooledDispatcher, clock } =
      this.#context;
    const request = this.#request;
    const { requestedModel } = this.#record;
    const rewrite = model && requestedModel ? { from: requestedModel, to: model } : null;
    const address = rewrite
      ? { method: request.method, path: replacePathModel(request.path, rewrite.to) }
      : request;
    // The configuration may have changed while the call was queued.
    const target = resolveUpstreamTarget(configuration.current, providerId, address);
    assertPathAllowed(target, request.caller);
    const canAddUsageOption = !baseUrlsWithoutUsageOption.has(target.provider.baseUrl);
    const [upstreamRequest, options] = buildUpstreamRequest(
      request,
      metadata,
      target,
      canAddUsageOption,
      rewrite,
      this.#record.attemptCount === 0,
    );
    this.#record.model = model ?? requestedModel;
    this.accountIds = isRoutedProvider(configuration.current, providerId)
      ? AccountIdScanner.create(target.endpoint, metadata.hasThread)
      : null;
    this.#record.attemptCount += 1;
    if (metadata.conversation) this.toolCalls = new ToolCalls();
    const attempt = new UpstreamAttempt(upstreamRequest, this, clock);
    if (!this.#wasConnectionStale) dispatcher.dispatch(options, attempt.handler);
    else unpooledDispatcher.dispatch({ ...options, reset: true }, attempt.handler);
    this.attempt = attempt;
    return attempt;
  }

  #decideRetry(attempt: UpstreamAttempt, outcome: AttemptOutcome): boolean {
    const { baseUrlsWithoutUsageOption } = this.#context;
    const { baseUrl } = attempt.request.target.provider;
    this.#wasConnectionStale = attempt.isConnectionStale;
    if (isUsageOptionRejected(attempt) && this.#cancellation === null) {
      this.#hasDroppedUsageOption = true;
      baseUrlsWithoutUsageOption.add(baseUrl);
      return true;
    }
    // The request also failed without the option, so the option was not the cause.
    if (this.#hasDroppedUsageOption && outcome.result === "caller_fault") {
      baseUrlsWithoutUsageOption.delete(baseUrl);
    }
    if (!outcome.isRetryable || attempt.writer?.headersSent || this.#cancellation) return false;
    const { maxAttempts } = this.#request.target.provider;
    return this.#record.attemptCount < (maxAttempts ?? Infinity);
  }

  /** The call's result if no further attempt follows. */
  #getAttemptResult(attempt: UpstreamAttempt, attemptOutcome: AttemptOutcome): CallResult {
    const { writer, isTruncated } = attempt;
    const outcome = callOutcomeByResult[attemptOutcome.result];
    const cancellation = outcome === "cancelled" ? this.#cancellation : null;
    if (attempt.redirectError === null && writer !== null && (writer.headersSent || !isTruncated)) {
      return {
        writer,
        isTruncated,
        outcome,
        errorCode: (cancellation ?? attemptOutcome).errorCode,
      };
    }
    if (cancellation !== null) return cancellation;
    const { provider } = attempt.request.target;
    const error = attempt.redirectError ?? createUpstreamError(attemptOutcome, provider);
    return this.#toResult(error, outcome);
  }

  /** `null` if the last attempt's response is final. */
  #getRejectionResult({ error, cooldown, waitedMs }: PermitResponse): CallResult | null {
    const { headers, target } = this.#request;
    if (cooldown === undefined) {
      const maxWaitMs = this.#request.maxWaitMs ?? target.provider.maxWaitMs;
      return error && this.#toResult(explainQueueTimeout(error, headers, { maxWaitMs, waitedMs }));
    }
    const { wireFormat } = target.endpoint;
    return {
      writer: createSharedErrorWriter(this, wireFormat, cooldown.error, cooldown.remainingMs),
      outcome: callOutcomeByResult[cooldown.error.result],
      errorCode: cooldown.error.errorCode,
    };
  }

  #toResult(error: CallError, outcome?: CallOutcome): CallResult {
    const { code } = error;
    return {
      writer: createErrorWriter(this, this.#request.target.endpoint.wireFormat, error),
      outcome: outcome ?? (code === "queue_full" || code === "queue_timeout" ? code : "refused"),
      errorCode: code,
    };
  }
}
