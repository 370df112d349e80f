import { setTimeout as sleep } from "node:timers/promises";
import { MODEL } from "#tools/simulator/formats/format.ts";
import { generateReplyWords } from "#tools/simulator/reply.ts";
import { type Simulator, startSimulator } from "#tools/simulator/simulator.ts";
import { startBareProxy } from "../gateways/bare-proxy.ts";
import { connectDirectly, type Gateway, PROVIDER_KEY } from "../gateways/gateway.ts";
import { startHeadgate } from "../gateways/headgate.ts";
import { checkAtMost, formatMeasurement, printTable } from "../harness/report.ts";
import { getMedian, getPercentile, measureInterleaved } from "../harness/statistics.ts";
import type { Target } from "../harness/suite.ts";
import { ChatConnection } from "../traffic/chat-connection.ts";

const STREAM_COUNT = 2000;
const STREAMS_PER_BATCH = 250;
const EVENT_INTERVAL_MS = 100;
const EVENT_COUNT = 60;
const WARM_UP_EVENT_COUNT = 15;
const ROUND_COUNT = 3;

interface Stream {
  /** The send time of each event that the client has not yet received. */
  sendTimes: number[];
  release(): void;
}

export async function measureOpenStreams(): Promise<Target[]> {
  // One extra event keeps every stream open until the measurement ends.
  const settings = { apiKey: PROVIDER_KEY, events: EVENT_COUNT + 1, logSize: STREAM_COUNT };
  const provider = await startSimulator(settings);
  const direct = await connectDirectly(provider.url, {});
  const headgate = await startHeadgate(provider.url, {});
  const bareProxy = await startBareProxy(provider.url, {});
  const gateways = [direct, bareProxy, headgate];
  const samples = await measureInterleaved<Gateway, number[]>(gateways, ROUND_COUNT, (gateway) =>
    measureEventDelays(gateway, provider),
  );
  await headgate.assertRecordCount?.(ROUND_COUNT * STREAM_COUNT);
  for (const gateway of gateways) await gateway.stop();
  await provider.close();

  const getDelayMs = (gateway: Gateway, percent: number): number =>
    getMedian(samples.get(gateway)?.map((delays) => getPercentile(delays, percent)) ?? []);
  const name = `${formatMeasurement(STREAM_COUNT)} open streams`;
  printTable(
    `Delay of an event, ${name} at ${1000 / EVENT_INTERVAL_MS} events a second`,
    gateways.map((gateway) => ({
      Through: gateway.name,
      "p50, ms": getDelayMs(gateway, 50),
      "p99, ms": getDelayMs(gateway, 99),
    })),
  );
  const ratio = getDelayMs(headgate, 99) / getDelayMs(bareProxy, 99);
  return [checkAtMost(`${name}, p99 delay over the bare proxy's`, ratio, 1.5, "×")];
}

async function measureEventDelays(gateway: Gateway, provider: Simulator): Promise<number[]> {
  provider.configure({ hold: 0 });
  const expected = [...generateReplyWords(EVENT_COUNT + 1), "data: [DONE]"];
  const delays: number[] = [];
  const sendTimesByStream = Array.from({ length: STREAM_COUNT }, (): number[] => []);
  const responses: Promise<void>[] = [];
  const receivedBefore = provider.counts.received;

  for (const [index, sendTimes] of sendTimesByStream.entries()) {
    const messages = [{ role: "user", content: "Take your time." }];
    const body = JSON.stringify({ model: MODEL, stream: true, user: String(index), messages });
    const connection = new ChatConnection(gateway);
    const response = connection.send(
      Buffer.from(body),
      expected,
      createDelayRecorder(sendTimes, delays),
    );
    responses.push(response.finally(() => connection.close()));
    if (responses.length % STREAMS_PER_BATCH === 0) {
      await Promise.race([
        provider.waitForRequest(receivedBefore + responses.length),
        Promise.all(responses),
      ]);
    }
  }

  await sendEventsEvenly(
    provider.calls.map((call) => ({
      sendTimes: sendTimesByStream[Number(call.json.user)] ?? [],
      release: () => call.release(1),
    })),
  );
  // Closing all streams causes a burst of work, which must not delay the last timed events.
  await sleep(5 * EVENT_INTERVAL_MS);
  provider.release();
  await Promise.all(responses);
  const expectedCount = STREAM_COUNT * (EVENT_COUNT - WARM_UP_EVENT_COUNT);
  if (delays.length !== expectedCount)
    throw new Error(`Expected ${expectedCount} timed events, got ${delays.length}.`);
  return delays;
}

function createDelayRecorder(sendTimes: number[], delays: number[]): (text: string) => void {
  let partialEvent = "";
  let receivedCount = 0;
  return (text) => {
    const events = (partialEvent + text).split("\n\n");
    partialEvent = events.pop() ?? "";
    for (const event of events) {
      const sendTime = event.includes('"word') ? sendTimes.shift() : undefined;
      if (sendTime && ++receivedCount > WARM_UP_EVENT_COUNT)
        delays.push(performance.now() - sendTime);
    }
  };
}

/** Distributes the streams' events evenly over each interval, as with independent streams. */
async function sendEventsEvenly(streams: Stream[]): Promise<void> {
  const startedAt = performance.now();
  const totalCount = STREAM_COUNT * EVENT_COUNT;
  for (let sentCount = 0; sentCount < totalCount; await sleep(1)) {
    const now = performance.now();
    const dueCount = Math.min(totalCount, ((now - startedAt) / EVENT_INTERVAL_MS) * STREAM_COUNT);
    for (; sentCount < dueCount; sentCount++) {
      const stream = streams[sentCount % STREAM_COUNT];
      stream?.sendTimes.push(now);
      stream?.release();
    }
  }
}
