import { setTimeout as sleep } from "node:timers/promises";
import type { Certificate } from "#tools/simulator/certificate.ts";
import { BYTES_PER_TOKEN, generateReplyWords } from "#tools/simulator/reply.ts";
import { type Simulator, startSimulator } from "#tools/simulator/simulator.ts";
import { PROVIDER_KEY } from "../gateways/gateway.ts";
import { type BodyShape, generateAgentBodies, linkToolResult } from "../traffic/agent-bodies.ts";
import type { ClosedLoop, CostSample, Traffic } from "../traffic/closed-loop.ts";

export const CONNECTION_COUNT = 32;
export const STREAM_EVENT_COUNT = 500;
const RESPONSE_WORD_COUNT = 50;
const CALLS_PER_LOOP = 12;

export interface Workload extends BodyShape {
  name: string;
  /** Each caller returns results for the tool calls, so that Headgate stores activities. */
  isLoop?: boolean;
}

/** The provider discards a larger request, so that parsing it does not saturate the load core. */
const MAX_PARSED_BYTES = 4096;

export function startProvider(certificate?: Certificate): Promise<Simulator> {
  return startSimulator({
    apiKey: PROVIDER_KEY,
    logSize: 0,
    maxParsedBytes: MAX_PARSED_BYTES,
    certificate,
  });
}

/** Configures `provider` for `workload`, and returns the requests and their expected responses. */
export function prepareWorkload(workload: Workload, provider: Simulator, seed: number): Traffic {
  const { format, stream, isLoop } = workload;
  const events = stream ? STREAM_EVENT_COUNT : RESPONSE_WORD_COUNT;
  let responseCount = 0;
  provider.configure({
    events,
    // The provider streams only if it parses the request.
    maxParsedBytes: stream ? Number.POSITIVE_INFINITY : MAX_PARSED_BYTES,
    toolCalls: () =>
      isLoop && ++responseCount % CALLS_PER_LOOP > 0
        ? [{ name: "tool_0", input: { path: "a.ts" } }]
        : [],
  });
  const words = generateReplyWords(events);
  return {
    path: format.path,
    bodies: generateAgentBodies(workload, seed),
    expected: [...(stream ? words : [words.join("")]), format.endMarker],
    buildNextBody: isLoop ? linkToolResult : undefined,
  };
}

export async function runRound(
  loop: ClosedLoop,
  provider: Simulator,
  durationMs: number,
): Promise<CostSample> {
  const before = { ...provider.counts, callCount: loop.callCount, sentBytes: loop.sentBytes };
  // The sample starts and ends with no call in flight, so that no call is partly counted.
  const sample = await loop.measureCost(async () => {
    loop.addCallers(CONNECTION_COUNT);
    await sleep(durationMs);
    await loop.drain();
    // This also forces the deferred aggregation, whose CPU time belongs to this round.
    await loop.gateway.assertRecordCount?.(loop.callCount - before.callCount);
  });

  const servedCount = provider.counts.served - before.served;
  const receivedBytes = (provider.counts.inputTokens - before.inputTokens) * BYTES_PER_TOKEN;
  if (
    servedCount !== loop.callCount - before.callCount ||
    receivedBytes < loop.sentBytes - before.sentBytes
  ) {
    throw new Error(
      `${loop.gateway.name} did not forward every request body in full, exactly once.`,
    );
  }
  return sample;
}
