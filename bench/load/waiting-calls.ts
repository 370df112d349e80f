import { setTimeout as sleep } from "node:timers/promises";
import { generateReplyWords } from "#tools/simulator/reply.ts";
import { startSimulator } from "#tools/simulator/simulator.ts";
import { PROVIDER_KEY } from "../gateways/gateway.ts";
import { startHeadgate } from "../gateways/headgate.ts";
import { readPeakResidentMegabytes } from "../harness/proc.ts";
import { checkAtMost, checkBelow, formatMeasurement, printTable } from "../harness/report.ts";
import { getMedian, getSum, measureInterleaved } from "../harness/statistics.ts";
import type { Target } from "../harness/suite.ts";
import { ClosedLoop, type CostSample } from "../traffic/closed-loop.ts";
import { generateChatBodies } from "../traffic/prompts.ts";

const CONCURRENCY = 32;
const WAITER_COUNT = 10_000;
// Below the listen backlog. If that overflows, a client's connect is retried after a second.
const CALLERS_PER_BATCH = 400;
const EVENT_COUNT = 50;
const ROUND_COUNT = 3;
const ROUND_MS = 3000;
const FILL_TIMEOUT_MS = 60_000;

export async function measureWaitingCalls(seed: number): Promise<Target[]> {
  const provider = await startSimulator({ apiKey: PROVIDER_KEY, events: EVENT_COUNT, logSize: 0 });
  const headgate = await startHeadgate(provider.url, {
    concurrency: CONCURRENCY,
    maxQueue: 2 * WAITER_COUNT,
  });
  const loop = new ClosedLoop(headgate, {
    bodies: generateChatBodies(1024, seed),
    expected: [generateReplyWords(EVENT_COUNT).join("")],
  });

  async function fillQueue(waiterCount: number): Promise<void> {
    const deadline = performance.now() + FILL_TIMEOUT_MS;
    for (let addedCount = 0, queuedCount = 0; queuedCount < waiterCount;) {
      if (performance.now() > deadline) {
        throw new Error(
          `Only ${queuedCount} of ${waiterCount} calls queued. Is \`ulimit -n\` too low?`,
        );
      }
      if (queuedCount === addedCount) {
        const batchSize = Math.min(CALLERS_PER_BATCH, waiterCount - addedCount);
        loop.addCallers(batchSize);
        addedCount += batchSize;
      }
      await sleep(20);
      const live = await headgate.api<{ providers: { queued: number }[] }>("GET", "/api/live");
      queuedCount = getSum(live.providers.map(({ queued }) => queued));
    }
  }

  // A caller sends its next call after each response, so the queue length stays constant.
  async function measureWithQueue(waiterCount: number): Promise<CostSample> {
    provider.configure({ hold: true });
    loop.addCallers(CONCURRENCY);
    await fillQueue(waiterCount);
    provider.release();
    const sample = await loop.measureCost(() => sleep(ROUND_MS));
    await loop.drain();
    return sample;
  }

  await measureWithQueue(0);
  const samples = await measureInterleaved([0, WAITER_COUNT], ROUND_COUNT, measureWithQueue);
  const megabytes = readPeakResidentMegabytes(headgate.pid);
  await headgate.assertRecordCount?.(loop.callCount);
  await headgate.stop();
  await provider.close();

  const getMedianField = (waiterCount: number, field: keyof CostSample): number =>
    getMedian(samples.get(waiterCount)?.map((sample) => sample[field]) ?? []);
  printTable(
    "Cost of a 1 KB call behind a queue",
    [0, WAITER_COUNT].map((waiterCount) => ({
      Waiting: waiterCount,
      "Calls a second": getMedianField(waiterCount, "callsPerSecond"),
      "CPU per call, µs": getMedianField(waiterCount, "cpuMicrosPerCall"),
    })),
  );
  const name = `${formatMeasurement(WAITER_COUNT)} waiting calls`;
  const ratio =
    getMedianField(WAITER_COUNT, "cpuMicrosPerCall") / getMedianField(0, "cpuMicrosPerCall");
  return [
    checkBelow(`${name}, peak resident memory`, megabytes, 450, " MB"),
    checkAtMost(`${name}, CPU per call over an empty queue's`, ratio, 1.5, "×"),
  ];
}
