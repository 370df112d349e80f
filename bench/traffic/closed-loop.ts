import type { Gateway } from "../gateways/gateway.ts";
import { readLiveThreadCpuMicros } from "../harness/proc.ts";
import { ChatConnection } from "./chat-connection.ts";

export interface Traffic {
  /** After the gateway's `baseUrl`. The default is that of chat completions. */
  path?: string;
  bodies: Buffer[];
  /** Substrings that every response must contain, in order. */
  expected: string[];
  /** Returns the request that follows a caller's last response, which is empty at first. */
  buildNextBody?(body: Buffer, lastResponse: string): Buffer;
}

export interface CostSample {
  cpuMicrosPerCall: number;
  callsPerSecond: number;
}

/** Callers that each send the next request as soon as the previous response ends. */
export class ClosedLoop {
  callCount = 0;
  sentBytes = 0;
  #startedCount = 0;
  #callers: Promise<void>[] = [];
  #isStopping = false;
  #error: unknown;
  readonly gateway: Gateway;
  readonly traffic: Traffic;

  constructor(gateway: Gateway, traffic: Traffic) {
    this.gateway = gateway;
    this.traffic = traffic;
  }

  addCallers(count: number): void {
    for (let index = 0; index < count; index++) this.#callers.push(this.#runCaller());
  }

  /** Measures the gateway's CPU time and throughput while `work` runs. */
  async measureCost(work: () => Promise<void>): Promise<CostSample> {
    const { pid } = this.gateway;
    const readCpu = (): number => (pid ? readLiveThreadCpuMicros(pid) : Number.NaN);
    const before = { cpu: readCpu(), callCount: this.callCount, time: performance.now() };
    await work();
    const usedMicros = readCpu() - before.cpu;
    const callCount = this.callCount - before.callCount;
    const elapsedMs = performance.now() - before.time;
    return {
      cpuMicrosPerCall: usedMicros / callCount,
      callsPerSecond: (callCount * 1000) / elapsedMs,
    };
  }

  /** Stops the callers after their in-flight calls. Throws the first error of any call. */
  async drain(): Promise<void> {
    this.#isStopping = true;
    await Promise.all(this.#callers.splice(0));
    this.#isStopping = false;
    if (this.#error) throw this.#error;
  }

  async #runCaller(): Promise<void> {
    const { path, bodies, expected, buildNextBody } = this.traffic;
    const connection = new ChatConnection(this.gateway, path);
    let response = "";
    try {
      while (!this.#isStopping && !this.#error) {
        const body = bodies[this.#startedCount++ % bodies.length] as Buffer;
        const nextBody = buildNextBody?.(body, response) ?? body;
        response = "";
        await connection.send(nextBody, expected, (text) => {
          response += text;
        });
        this.callCount++;
        this.sentBytes += body.length;
      }
    } catch (error) {
      this.#error ??= error;
    }
    await connection.close();
  }
}
