import { setImmediate } from "node:timers/promises";
import { pino } from "pino";
import { expect, onTestFinished, vi } from "vitest";
import { Gateway } from "#gateway/gateway.ts";
import { getLocalUrl, startListening, stopListening } from "#server/http/http-server.ts";
import { readOptions } from "#server/options.ts";
import { createRuntime } from "#server/runtime.ts";
import { Cipher } from "#services/auth/cipher.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { startSimulator } from "#tools/simulator/simulator.ts";
import { openStorage } from "../support/storage.ts";
import { ProviderFixture } from "./fixture.ts";

const adminToken = "admin-token-of-the-tests";

/** Starts a server on a fake clock, with a gateway whose `CallControl` messages cross JSON. */
export async function startFakeClockServer(
  providerFields = {},
  storage = openStorage().storage,
  startAt?,
) {
  const clock = new FakeClock(startAt);
  const log = pino({ enabled: false });
  const options = readOptions({ port: "0" }, {});
  const directory = { storage, cipher: new Cipher("secret"), adminToken };
  const runtime = await createRuntime(directory, options, clock, log);
  const messages = [];
  const serialize = (message) => {
    const copy = JSON.parse(JSON.stringify(message));
    messages.push({ message, copy });
    return copy;
  };
  const { callControl, configuration, authenticate } = runtime;
  const control = {
    acquire: vi.fn(async (request) => serialize(await callControl.acquire(serialize(request)))),
    report: (report) => callControl.report(serialize(report)),
    release: vi.fn((release) => callControl.release(serialize(release))),
    cancellations: {
      subscribe: (listener) =>
        callControl.cancellations.subscribe((message) => listener(serialize(message))),
    },
  };
  const gateway = new Gateway({ configuration, authenticate, control, clock, log });
  const server = await startListening({ ...runtime, gateway }, options);
  const simulator = await startSimulator({ clock, usage: { input: 40, output: 7 } });
  onTestFinished(async () => {
    await Promise.all([gateway.close(0), runtime.drain(0), simulator.close()]);
    await stopListening(server);
    await runtime.close(0);
    // `toStrictEqual` also compares prototypes, and detects `undefined` and `Infinity`.
    for (const { message, copy } of messages) expect(copy).toStrictEqual(message);
  });

  const url = getLocalUrl(server);
  async function api(method, path, json?, token = adminToken) {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(json) });
    expect(response.status).toBeLessThan(300);
    return response.status === 204 ? undefined : response.json();
  }
  /** Advances the clock through retry delays and socket-close delays until `promise` settles. */
  async function advanceUntilSettled(promise) {
    let isSettled = false;
    const settled = promise.finally(() => (isSettled = true));
    for (; !isSettled; await setImmediate()) clock.advance(1);
    return settled;
  }
  const { id: keyId, key } = await api("POST", "/api/keys", { name: "tests", role: "client" });
  const baseUrl = simulator.getBaseUrl("openai");
  const fields = { id: "main", kind: "openai", baseUrl, concurrency: 1, ...providerFields };
  if (!configuration.current.providers.has(fields.id)) await api("POST", "/api/providers", fields);
  const provider = new ProviderFixture({ url, api }, key, fields.id, "openai", simulator);
  return {
    provider,
    api,
    clock,
    control,
    callControl,
    runtime,
    keyId,
    messages,
    advanceUntilSettled,
  };
}
