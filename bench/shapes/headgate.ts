import type { Usage } from "#contract/call-record.ts";
import { providerDefaults } from "#contract/providers.ts";
import { TPM_ACCOUNTING_BY_KIND } from "#contract/tpm-accounting.ts";
import type { AdmissionRequest } from "#limiter/admission/admission.ts";
import { CallScheduler } from "#limiter/admission/call-scheduler.ts";
import { toAttemptFailure } from "#protocols/attempt-failure.ts";
import { classifyError } from "#protocols/classify.ts";
import { parseRateLimitHeaders } from "#protocols/rate-limit-headers.ts";
import type { Headers } from "#tools/simulator/formats/format.ts";
import { buildAdmissionOptions, UNLIMITED_PROVIDER } from "../tuning/calls.ts";
import type { Contender, SendCall } from "./simulation.ts";

/** The real call scheduler, header parser and error classifier, with default settings. */
export const headgate: Contender = (simulation) => {
  const { clock, scenario, sampler } = simulation;
  const provider = {
    ...UNLIMITED_PROVIDER,
    maxWaitMs: providerDefaults.maxWaitMs,
    tokenAccounting: TPM_ACCOUNTING_BY_KIND[scenario.vendor.kind],
    ...scenario.limits,
  };
  const scheduler = new CallScheduler({ clock, random: () => sampler.uniform() });
  scheduler.configure({ callConcurrency: null, providers: new Map([[provider.id, provider]]) });
  const openRequests = new Set<AdmissionRequest>();

  const sendCall: SendCall = (call, onDone) => {
    const usage: Usage = {
      inputTokens: call.usage.input,
      cachedInputTokens: call.usage.cached,
      cacheWriteTokens: 0,
      outputTokens: call.usage.output,
    };
    function finish(isServed: boolean): void {
      request.end(isServed ? usage : null);
      openRequests.delete(request);
      onDone(isServed);
    }
    function onAdmit(): void {
      const sentAt = clock.now();
      function reportHeaders(headers: Headers): void {
        const rateLimits = parseRateLimitHeaders(headers, sentAt);
        if (rateLimits) request.reportRateLimitHeaders(rateLimits);
      }
      simulation.sendAttempt(call, {
        onHeaders(headers) {
          reportHeaders(headers);
          // Only Anthropic's streams start with the usage of the prompt.
          request.accept(scenario.vendor.kind === "anthropic" ? usage : undefined);
        },
        onEnd: () => finish(true),
        onError(status, headers, body) {
          reportHeaders(headers);
          const bytes = Buffer.from(JSON.stringify(body));
          const { kind, retryAfterMs, isRetryable } = classifyError(
            status,
            headers,
            bytes,
            clock.now(),
          );
          const failure = toAttemptFailure({ result: kind, retryAfterMs });
          if (!failure || !request.scheduleRetry(failure, isRetryable)) finish(false);
        },
      });
    }
    const request = scheduler.createAdmissionRequest(
      {
        ...buildAdmissionOptions(provider),
        model: call.model,
        estimatedInputTokens: call.estimatedInputTokens,
        hasCacheBreakpoint: call.usage.cached > 0,
        maxOutputTokens: call.maxTokens,
      },
      { onAdmit, onReject: () => finish(false) },
    );
    openRequests.add(request);
    request.start();
  };

  return {
    sendCall,
    // A provider's limiter is shared by the whole process, so it must be left empty.
    stop() {
      scheduler.shutDown();
      for (const request of openRequests) request.end(null);
    },
  };
};
