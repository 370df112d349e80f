import type { Call } from "#contract/calls.ts";
import type { NewProvider } from "#contract/providers.ts";
import type { SimulatedCall } from "#tools/simulator/simulated-call.ts";
import {
  type Simulator,
  type SimulatorOptions,
  startSimulator,
} from "#tools/simulator/simulator.ts";
import { RawCall } from "../gateway/raw-call.ts";
import type { Headgate } from "../support/headgate.ts";
import type { HeadgateProcess } from "../support/headgate-process.ts";
import { waitUntil } from "./wait-until.ts";

/** A replica or a load balancer. */
export interface CallTarget {
  readonly url: string;
  readonly isServing: boolean;
  readonly process?: HeadgateProcess;
}

export interface CallOptions {
  /** Identifies the call at the provider, so it must be unique. */
  name?: string;
  stream?: boolean;
  headers?: Record<string, string>;
  /** Omits the call from `listCallerErrors`. */
  isErrorExpected?: boolean;
}

interface CallResult {
  name: string;
  process: HeadgateProcess | undefined;
  /** Set if the client received a whole response with status 200. */
  callId: string | undefined;
  error: string | undefined;
}

const getCallName = (call: SimulatedCall) => String(call.headers["x-test-name"]);

/** A simulated provider, with the result of each call to it as its client saw it. */
export class TrackedProvider {
  readonly results: CallResult[] = [];
  /** The largest number of simultaneous calls at the provider, without exempt calls. */
  peakConcurrency = 0;
  readonly id: string;
  readonly key: string;
  readonly simulator: Simulator;
  #startedCount = 0;
  readonly #openCalls = new Map<string, { target: CallTarget; isExempt: boolean }>();
  readonly #runningCalls = new Set<SimulatedCall>();
  /** By call name. The counts differ between calls, so that a record cannot match another call. */
  readonly #usages = new Map<string, { input: number; output: number }>();

  constructor(id: string, key: string, simulator: Simulator) {
    this.id = id;
    this.key = key;
    this.simulator = simulator;
    simulator.configure({ usage: (call) => this.#recordArrival(call) });
  }

  /** The names of the latest calls that reached the provider, in order. */
  get receivedCallNames() {
    return this.simulator.calls.map(getCallName);
  }

  get openCallCount() {
    return this.#openCalls.size;
  }

  startCall(target: CallTarget, options: CallOptions = {}) {
    const { name = `call-${++this.#startedCount}`, stream = true, headers } = options;
    const { process } = target;
    const call = new RawCall(target.url, {
      method: "POST",
      path: `/p/${this.id}/chat/completions`,
      headers: { authorization: `Bearer ${this.key}`, "x-test-name": name, ...headers },
      body: JSON.stringify({ model: "m", stream, messages: [{ role: "user", content: "Hello" }] }),
    });
    this.#openCalls.set(name, { target, isExempt: false });
    void call.response.then(({ status, isComplete, text, headers: responseHeaders }) => {
      this.#openCalls.delete(name);
      const isServed = status === 200 && isComplete && (!stream || text.includes("data: [DONE]"));
      const callId = isServed ? String(responseHeaders["x-headgate-call-id"]) : undefined;
      const isFailed = !isServed && !options.isErrorExpected;
      const error = isFailed ? `status ${status}, body ending in ${text.slice(-300)}` : undefined;
      this.results.push({ name, process, callId, error });
    });
    return call;
  }

  /**
   * Starts one stream on each of `targets`. The provider holds these and all later streams after
   * their first event. Returns the provider's side of each stream.
   */
  async holdStreams(targets: readonly CallTarget[]) {
    this.simulator.configure({ hold: 1 });
    for (const target of targets) {
      const call = this.startCall(target);
      await waitUntil("the stream has started", () => call.text !== "");
    }
    return this.simulator.calls.slice(-targets.length);
  }

  /** Excludes the open calls of `target` from `peakConcurrency`. */
  exemptOpenCalls(target: CallTarget) {
    for (const call of this.#openCalls.values()) call.isExempt ||= call.target === target;
  }

  waitForCallsToEnd() {
    return waitUntil("every call has ended", () => this.openCallCount === 0);
  }

  /** Describes each call that was not served, unless its replica was killed. */
  listCallerErrors() {
    return this.results
      .filter(({ error, process }) => error && process?.child.signalCode !== "SIGKILL")
      .map(({ name, error }) => `${name}: ${error}`);
  }

  /**
   * Describes each served call that does not have exactly one record with the provider's token
   * counts, and any difference between the records and the rollups.
   */
  async listRecordErrors(replica: Headgate) {
    const records = await this.#fetchRecords(replica);
    const recordsById = Map.groupBy(records, ({ id }) => id);
    const errors = this.results.flatMap(({ name, callId }) => {
      if (!callId) return [];
      const { input, output } = this.#usages.get(name) ?? {};
      const expected = `ok ${input}/${output}`;
      const actual = recordsById
        .get(callId)
        ?.map(
          ({ outcome, inputTokens, outputTokens }) => `${outcome} ${inputTokens}/${outputTokens}`,
        )
        .join();
      // A second call with this id then has no record.
      recordsById.delete(callId);
      return actual === expected
        ? []
        : [`${name} (${callId}): expected ${expected}, got ${actual}`];
    });
    const okCount = records.filter(({ outcome }) => outcome === "ok").length;
    const { served } = this.simulator.counts;
    if (okCount > served) errors.push(`${okCount} records are ok, but ${served} calls were served`);
    const { totals } = await replica.api("GET", `/api/stats?provider=${this.id}`);
    const inputTokens = records.reduce((sum, record) => sum + record.inputTokens, 0);
    if (totals.calls !== records.length || totals.inputTokens !== inputTokens) {
      errors.push(
        `The rollups have ${totals.calls} calls and ${totals.inputTokens} input tokens, and the records ${records.length} and ${inputTokens}`,
      );
    }
    return errors;
  }

  [Symbol.asyncDispose]() {
    return this.simulator.close();
  }

  async #fetchRecords(replica: Headgate) {
    const records: Call[] = [];
    for (let cursor = ""; ;) {
      const page = await replica.api("GET", `/api/calls?provider=${this.id}&limit=1000${cursor}`);
      records.push(...page.items);
      if (!page.nextCursor) return records;
      cursor = `&cursor=${page.nextCursor}`;
    }
  }

  #recordArrival(arrival: SimulatedCall) {
    this.#runningCalls.add(arrival);
    for (const call of this.#runningCalls) {
      const isExempt = this.#openCalls.get(getCallName(call))?.isExempt;
      if (call.outcome || isExempt) this.#runningCalls.delete(call);
    }
    this.peakConcurrency = Math.max(this.peakConcurrency, this.#runningCalls.size);
    const index = this.#usages.size;
    const usage = { input: 100 + (index % 997), output: 3 + (index % 13) };
    return this.#usages.getOrInsert(getCallName(arrival), usage);
  }
}

let providerCount = 0;

/** Starts a simulator, and creates a provider and a client key for it through `replica`. */
export async function addTrackedProvider(
  replica: Headgate,
  fields: Partial<NewProvider>,
  simulation?: SimulatorOptions,
) {
  const simulator = await startSimulator(simulation);
  const id = `provider-${++providerCount}`;
  await replica.addProvider({ id, baseUrl: simulator.getBaseUrl("openai"), ...fields });
  return new TrackedProvider(id, (await replica.createKey(id)).key, simulator);
}
