import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { createGzip, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { buildPostHead, MB, openSocket } from "../soak/sockets.ts";
import { buildChatDelta } from "../support/sample-streams.ts";
import { startGateway } from "./fixture.ts";

const { addProvider } = await startGateway();
const eventStream = { "content-type": "text/event-stream" };
const gzipped = { "content-encoding": "gzip" };

test.each([false, true])(
  "a caller that stops reading applies back-pressure, and then loses its slot (gzip: %s)",
  async (gzip) => {
    const provider = await addProvider({ timeoutMs: 500 });
    const event = buildChatDelta({ content: randomBytes(50_000).toString("base64") });
    let sentBytes = 0;
    function* generateEndlessChunks() {
      for (; ; sentBytes += event.length) yield event;
    }
    provider.sim.injectFault({
      type: "custom",
      handle(response) {
        const events = Readable.from(generateEndlessChunks());
        response.writeHead(200, { ...eventStream, ...(gzip && gzipped) });
        (gzip ? events.pipe(createGzip({ level: 1 })) : events).pipe(response);
      },
    });
    const call = provider.start({ stream: true });
    (await call.head).pause();

    expect(await provider.waitForOutcomes(1)).toEqual(["cancelled"]);
    // The sockets' own buffers hold several megabytes.
    expect(sentBytes).toBeLessThan(64 * MB);
    call.disconnect();
  },
);

test.each(["length", "chunks", "closing"])(
  "a gzipped response framed by %s is complete although its provider closes while the caller pauses",
  async (framing) => {
    const provider = await addProvider();
    const text = JSON.stringify({ data: "a".repeat(24 * MB), usage: { prompt_tokens: 5 } });
    const bytes = gzipSync(text);
    const closed = new Promise((resolve) => {
      provider.sim.injectFault({
        type: "custom",
        handle(response) {
          const { socket } = response;
          if (framing === "length") response.setHeader("content-length", bytes.length);
          if (framing === "closing") response.removeHeader("transfer-encoding");
          response.writeHead(200, { "content-type": "application/json", ...gzipped });
          response.end(bytes, () => socket.end(() => resolve(null)));
        },
      });
    });
    const call = provider.start();
    const response = (await call.head).pause();
    await closed;
    await provider.waitForState({ running: 1 });
    response.resume();

    const result = await call.response;
    expect([result.isComplete, result.text === text]).toEqual([true, true]);
    expect(await provider.waitForRecords(1)).toMatchObject([{ outcome: "ok", inputTokens: 5 }]);
  },
);

test("a caller that does not read a finished response is disconnected", async () => {
  const provider = await addProvider({ timeoutMs: 500 });
  provider.sim.injectFault({ type: "status", status: 400, body: "a".repeat(15 * MB) });
  const { socket } = openSocket(provider.url);
  socket
    .pause()
    .write(buildPostHead(`${provider.url}/chat/completions`, provider.key, "content-length: 0"));
  expect(await provider.waitForOutcomes(1)).toEqual(["bad_request"]);
  // Only a write detects a closed peer. Blank lines between requests are ignored.
  const isOpen = () => socket.writable && socket.write("\r\n");
  await expect.poll(isOpen, { interval: 1500 }).toBe(false);
});

test("pipelined calls on one connection get their responses in order, and end when it closes", async () => {
  const provider = await addProvider({ concurrency: 5 });
  const body = '{"stream":true}';
  const url = `${provider.url}/chat/completions`;
  const request = buildPostHead(url, provider.key, `content-length: ${body.length}`) + body;
  const peer = openSocket(url);
  peer.socket.write(request.repeat(3));
  await expect.poll(() => peer.receivedText.match(/\[DONE\]/g)).toHaveLength(3);

  provider.sim.configure({ hold: 1 });
  peer.socket.write(request.repeat(3));
  await provider.sim.waitForRequest(4);
  peer.socket.destroy();
  await provider.waitForState({ running: 0, queued: 0 });

  const overLimit = openSocket(url);
  overLimit.socket.write(request.repeat(200));
  await overLimit.closed;
});
