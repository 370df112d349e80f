import { setTimeout as sleep } from "node:timers/promises";
import { BYTES_PER_TOKEN } from "#tools/simulator/reply.ts";
import type { SimulatedCall } from "#tools/simulator/simulated-call.ts";
import { startSimulator } from "#tools/simulator/simulator.ts";
import { PROVIDER_KEY } from "../gateways/gateway.ts";
import type { HeadgateServer } from "../harness/headgate-server.ts";
import { measureWork, type RunResult, START_SPREAD_MS } from "./simulation.ts";
import { Sampler, type Scenario, type ShapeCall } from "./workload.ts";

const PATHS = {
  openai: "/chat/completions",
  azure: "/v1/chat/completions",
  anthropic: "/v1/messages",
};
const EXTRA_CALL_INDEX = -1;

/** Runs a scenario in real time: its callers, the built Headgate and the simulator, over loopback. */
export async function runOverSockets(
  server: HeadgateServer,
  providerId: string,
  scenario: Scenario,
  seed: number,
): Promise<Omit<RunResult, "maxWaitedMs">> {
  const { extraCall, vendor } = scenario;
  const kind = vendor.kind as keyof typeof PATHS;
  const getCall = (index: number): ShapeCall =>
    index === EXTRA_CALL_INDEX && extraCall ? extraCall : scenario.createCall(index);
  const readCall = ({ json }: SimulatedCall): ShapeCall => getCall(Number(json.user));
  const result = { work: 0, errorCount: 0 };
  const { key } = await server.api<{ key: string }>("POST", "/api/keys", { name: providerId });
  const simulator = await startSimulator({
    ...scenario.provider,
    logSize: 0,
    usage: (request) => readCall(request).usage,
    // The simulator reads it once for each call that it accepts.
    latencyMs(request) {
      const call = readCall(request);
      result.work += measureWork(scenario, call, performance.now() - startedAt);
      return call.durationMs;
    },
  });
  const startedAt = performance.now();
  const signal = AbortSignal.timeout(Math.round(scenario.durationMs));
  const baseUrl = simulator.getBaseUrl(kind);
  await server.api("POST", "/api/providers", {
    id: providerId,
    kind,
    baseUrl,
    apiKey: PROVIDER_KEY,
    ...scenario.limits,
  });

  async function sendCall(index: number): Promise<void> {
    const { model, maxTokens, estimatedInputTokens, isUnservable, usage } = getCall(index);
    const content = "".padEnd(estimatedInputTokens * BYTES_PER_TOKEN, "Review this change. ");
    try {
      const response = await fetch(`${server.url}/p/${providerId}${PATHS[kind]}`, {
        method: "POST",
        headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
        body: JSON.stringify({
          model,
          max_tokens: maxTokens,
          user: String(index),
          messages: [{ role: "user", content }],
          ...(usage.cached > 0 && { cache_control: { type: "ephemeral" } }),
        }),
        signal: AbortSignal.any([signal]),
      });
      await response.arrayBuffer();
      if (!response.ok && !isUnservable) result.errorCount++;
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  const sampler = new Sampler(~seed);
  let callCount = 0;
  async function runCaller(): Promise<void> {
    await sleep(sampler.uniform(0, START_SPREAD_MS));
    while (!signal.aborted) await sendCall(callCount++);
  }
  await Promise.all([
    ...Array.from({ length: scenario.callerCount }, runCaller),
    extraCall && sleep(scenario.measureFromMs).then(() => sendCall(EXTRA_CALL_INDEX)),
  ]);
  const { received, rateLimited, failed } = simulator.counts;
  const final = { ...result, attemptCount: received, rejectedCount: rateLimited + failed };
  await simulator.close();
  return final;
}
