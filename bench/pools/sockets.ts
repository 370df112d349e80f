import { startSimulator } from "#tools/simulator/simulator.ts";
import { PROVIDER_KEY } from "../gateways/gateway.ts";
import type { HeadgateServer } from "../harness/headgate-server.ts";
import { Sampler } from "../shapes/workload.ts";
import {
  CALLS_PER_JOB,
  createEmptyResult,
  type PoolResult,
  type PoolScenario,
  PromptCache,
} from "./scenario.ts";

interface ChatResponse {
  choices: [{ message: { tool_calls?: [{ id: string }] } }];
}

/**
 * Runs a scenario in real time against the built Headgate. Each job is a tool loop that sends no
 * Headgate header, so that only detection can keep it on one member.
 */
export async function runOverSockets(
  server: HeadgateServer,
  poolId: string,
  { caps, areLimitsSet, callerCount, meanCallMs, durationMs, spentIndex }: PoolScenario,
  seed: number,
): Promise<PoolResult> {
  const result = createEmptyResult();
  const members = await Promise.all(
    caps.map(async (cap, index) => {
      const cache = new PromptCache();
      const simulator = await startSimulator({
        concurrency: cap,
        logSize: 0,
        toolCalls: ({ json }) =>
          json.tool_choice === "required" ? [{ name: "read", input: {} }] : [],
        // The simulator reads it once for each call that it accepts.
        latencyMs({ json }) {
          const [jobId = "", step] = String(json.user).split(" ");
          cache.serve(jobId, Number(step), result);
          return json.max_tokens ?? 0;
        },
      });
      const provider = `${poolId}-${index}`;
      await server.api("POST", "/api/providers", {
        id: provider,
        kind: "openai",
        baseUrl: simulator.getBaseUrl("openai"),
        apiKey: PROVIDER_KEY,
        concurrency: areLimitsSet ? cap : null,
      });
      return { simulator, provider, weight: areLimitsSet ? cap : 1 };
    }),
  );
  const { key } = await server.api<{ key: string }>("POST", "/api/keys", { name: poolId });
  await server.api("POST", "/api/pools", {
    id: poolId,
    members: members.map(({ provider, weight }) => ({ provider, weight })),
  });
  const signal = AbortSignal.timeout(durationMs);
  const spendTimer = setTimeout(
    () => members[spentIndex ?? -1]?.simulator.configure({ fault: { type: "quota" } }),
    durationMs / 2,
  );

  let jobCount = 0;
  async function runJob(): Promise<void> {
    const jobIndex = ++jobCount;
    const sampler = new Sampler(seed, jobIndex);
    const messages: object[] = [{ role: "user", content: "Review this change." }];
    for (let step = 0; step < CALLS_PER_JOB; step++) {
      const response = await fetch(`${server.url}/p/${poolId}/chat/completions`, {
        method: "POST",
        headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
        body: JSON.stringify({
          model: "model",
          user: `${jobIndex} ${step}`,
          max_tokens: Math.round(meanCallMs * sampler.uniform(0.5, 1.5)),
          tool_choice: step + 1 < CALLS_PER_JOB ? "required" : "none",
          messages,
        }),
        signal: AbortSignal.any([signal]),
      });
      const body = (await response.json()) as ChatResponse;
      result[response.ok ? "servedCount" : "errorCount"]++;
      if (!response.ok) return;
      const { message } = body.choices[0];
      messages.push(message, {
        role: "tool",
        tool_call_id: message.tool_calls?.[0].id,
        content: "",
      });
    }
  }
  async function runCaller(): Promise<void> {
    try {
      while (!signal.aborted) await runJob();
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }
  await Promise.all(Array.from({ length: callerCount }, runCaller));
  clearTimeout(spendTimer);
  await Promise.all(members.map(({ simulator }) => simulator.close()));
  return result;
}
