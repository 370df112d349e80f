import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { DAY_MS, MINUTE_MS } from "#core/time.ts";
import { startFakeClockServer } from "./fake-clock-server.ts";
import { startGateway, storedKey } from "./fixture.ts";

const { headgate, addProvider } = await startGateway();

const RESET_SECONDS = (3 * DAY_MS) / 1000;
const limitMessage = "You have reached your weekly usage limit. It resets in 3 days.";

function createQuotaFault(
  body = { error: { type: "usage_limit_reached", message: limitMessage } },
) {
  const headers = {
    "retry-after": String(RESET_SECONDS),
    "anthropic-ratelimit-unified-status": "rejected",
    "x-request-id": "first-request",
  };
  return { type: "status", status: 429, headers, body };
}

test("queued and later calls get the provider's error and its outcome, also after SIGKILL", async () => {
  const provider = await addProvider({ concurrency: 1 });
  provider.sim.injectFault(createQuotaFault());
  const [first] = await provider.occupySlots(1);
  const queued = await provider.enqueue();
  provider.sim.release();
  const { text } = await first.response;
  const responses = [await queued.response, await provider.call({ stream: true })];
  await headgate.restart("SIGKILL");
  responses.push(await provider.call());

  for (const { headers, ...response } of responses) {
    expect(response).toMatchObject({ status: 429, text, errorCode: undefined });
    expect(headers).toMatchObject({
      "content-type": "application/json",
      "anthropic-ratelimit-unified-status": "rejected",
      "x-headgate-attempts": "0",
    });
    expect(headers["x-request-id"]).toBeUndefined();
    expect(Number(headers["retry-after"])).toBeCloseTo(RESET_SECONDS, -3);
  }
  expect(provider.sim.counts.received).toBe(1);
  const expected = { status: 429, outcome: "quota_exhausted", errorCode: "usage_limit_reached" };
  expect(await provider.waitForRecords(4)).toMatchObject(Array(4).fill(expected));
});

test("a rate limit's cooldown gives rate_limited to a call that cannot wait for it", async () => {
  const provider = await addProvider();
  provider.sim.injectFault({ type: "status", status: 429, headers: { "retry-after": "600" } });
  const { text } = await provider.call();
  expect(await provider.call()).toMatchObject({ status: 429, text });
  expect(await provider.waitForRecords(2)).toMatchObject([
    { outcome: "rate_limited", providerRateLimits: 1 },
    { outcome: "rate_limited", providerRateLimits: 0, attempts: 0 },
  ]);
});

test("the error reaches only calls with the same credential and model", async () => {
  const provider = await addProvider();
  const callWith = (token) => provider.call({ token, headers: { "x-headgate-key": provider.key } });
  const token = "sk-own-9f3b7a1c5e";
  provider.sim.injectFault(createQuotaFault({ error: { message: `${limitMessage} ${token}` } }));
  await callWith(token);
  expect(await callWith(token)).toMatchObject({ status: 429 });
  expect(await headgate.readStoredData()).not.toContain("9f3b7a1c5e");
  expect(await callWith("sk-own-other")).toMatchObject({ status: 200 });
  expect(await provider.call()).toMatchObject({ status: 200 });

  provider.sim.injectFault(createQuotaFault());
  await provider.call();
  expect(await provider.call()).toMatchObject({ status: 429 });
  expect(await provider.call({ model: "other" })).toMatchObject({ status: 200 });
  expect(await callWith("sk-own-other")).toMatchObject({ status: 200 });
});

const prompt = 'Acquire "Zanzibar"\nfor 48151623 euros; 合并计划';
const messages = [{ role: "user", content: prompt }];
const quoteIn = (text) => ({ error: { message: `${limitMessage} ${text}` } });

test.each([
  ["the prompt", quoteIn(prompt), limitMessage],
  ["a truncated prompt", quoteIn("Zanzib…"), limitMessage],
  ["a URL-encoded prompt", quoteIn(encodeURIComponent(prompt)), limitMessage],
  ["the prompt in upper case", quoteIn(prompt.toUpperCase()), limitMessage],
  ["a number from the prompt", { ...quoteIn(""), value: 48151623 }, limitMessage],
  ["the stored key", quoteIn(storedKey), limitMessage],
  ["the prompt in plain text", `${limitMessage} ${prompt}`, limitMessage],
  ["the prompt as a member name", { ...quoteIn(""), [prompt]: 1 }, limitMessage],
  ["the request", { ...quoteIn(""), request: { Zanzibar: 48151623 } }, "cooldown"],
  ["a prompt of 1 MB", quoteIn(prompt.repeat(25_000)), "cooldown"],
])("an error that quotes %s is stored and shared without it", async (_name, body, expectedText) => {
  const provider = await addProvider();
  provider.sim.injectFault(createQuotaFault(body));
  const request = gzipSync(JSON.stringify({ model: "test-model", messages }));
  await provider.call({ body: request, headers: { "content-encoding": "gzip" } });
  const { status, text } = await provider.call();

  expect([status, provider.sim.counts.received]).toEqual([429, 1]);
  expect(text).toContain(expectedText);
  expect(text.length).toBeLessThan(4096);
  const quoted = new RegExp(`Zanzib|48151623|合并|%E5%90|${storedKey}`, "i").exec(
    text + (await headgate.readStoredData()),
  );
  expect(quoted?.[0]).toBeUndefined();
});

test("an error inside a stream is shared as a 429 in the caller's format", async () => {
  const provider = await addProvider({ kind: "anthropic" });
  const event = { type: "error", error: { type: "rate_limit_error", message: limitMessage } };
  const headers = { "content-type": "text/event-stream" };
  const body = `event: error\ndata: ${JSON.stringify(event)}\n\n`;
  provider.sim.injectFault({ type: "status", status: 200, headers, body });
  await provider.call({ stream: true });
  const { status, text } = await provider.call();
  expect([status, JSON.parse(text).error.type]).toEqual([429, "rate_limit_error"]);
  expect(await provider.waitForOutcomes(2)).toEqual(["quota_exhausted", "quota_exhausted"]);
});

test("one call a minute probes a long cooldown, and its success ends it", async () => {
  const { provider, clock } = await startFakeClockServer();
  const sendCalls = async () => [(await provider.call()).status, (await provider.call()).status];
  provider.sim.configure({ fault: createQuotaFault() });
  for (const arrivedCount of [1, 2, 3]) {
    expect(await sendCalls()).toEqual([429, 429]);
    expect(provider.sim.counts.received).toBe(arrivedCount);
    clock.advance(MINUTE_MS / 2);
    const { headers } = await provider.call();
    expect(Number(headers["retry-after"])).toBe(RESET_SECONDS - 30);
    clock.advance(MINUTE_MS / 2);
  }
  provider.sim.configure({ fault: undefined });
  expect(await sendCalls()).toEqual([200, 200]);
  expect((await provider.getLiveState()).pausedUntil).toBeNull();
});
