import { createSeededRandom } from "./seeded-random.ts";
import type { Settings } from "./settings.ts";

export interface JobShape {
  chains: number;
  callsPerChain: number;
  minCallMs: number;
  maxCallMs: number;
}

export interface PlannedCall {
  promptTokens: number;
  durationMs: number;
}

/** An agent's work: a plan, then chains of calls in parallel, then a final call. */
export interface Job {
  plan: PlannedCall;
  chains: PlannedCall[][];
  write: PlannedCall;
  /** Each call but `write` gets a tool call, which the next one answers. It needs a single chain. */
  isToolLoop?: boolean;
}

export const DEFAULT_JOB_SHAPE: JobShape = {
  chains: 3,
  callsPerChain: 4,
  minCallMs: 100,
  maxCallMs: 300,
};

/**
 * A model that writes all of `max_tokens`, one a millisecond. A call's duration then travels in
 * its body, and is the same through any proxy and on every attempt.
 */
export const WORKLOAD_SETTINGS: Partial<Settings> = {
  latencyMs: ({ json }) => json.max_tokens ?? 0,
  usage: ({ json }) => ({ output: json.max_tokens }),
  toolCalls: ({ json }) => (json.tool_choice === "required" ? [{ name: "read", input: {} }] : []),
};

/** Each call of the result returns the next job of a sequence that the seed fixes. */
export function createJobGenerator(shape: JobShape, seed: number): () => Job {
  const random = createSeededRandom(seed);
  // An agent's context grows with each step.
  const planCall = (step: number): PlannedCall => ({
    promptTokens: random(200, 400) + step * 150,
    durationMs: random(shape.minCallMs, shape.maxCallMs),
  });
  return () => ({
    plan: planCall(0),
    chains: Array.from({ length: shape.chains }, () =>
      Array.from({ length: shape.callsPerChain }, (_, index) => planCall(index + 1)),
    ),
    write: planCall(shape.callsPerChain + 1),
  });
}

export function listPlannedCalls({ plan, chains, write }: Job): PlannedCall[] {
  return [plan, ...chains.flat(), write];
}
