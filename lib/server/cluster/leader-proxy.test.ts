import { once } from "node:events";
import { createServer, request } from "node:http";
import { connect, createServer as createTcpServer } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { getClientAddress } from "#services/auth/request-source.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { forwardedAttempts } from "../http/route.ts";
import { LeaderProxy } from "./leader-proxy.ts";
import { encodeHeaderValue, FORWARDING_HEADER, TunnelServer } from "./tunnel-server.ts";

const LEASE_PATH = "/api/activities/a/lease";

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** A replica's proxy, and leaders whose requests the test responds to. */
async function createFixture() {
  const clock = new FakeClock();
  let nextLeader = Promise.withResolvers();
  const proxy = new LeaderProxy({ waitForLeader: () => nextLeader.promise, replicaId: 7, clock });
  const replica = createServer((incoming, response) => proxy.handle(incoming, response));
  const url = `http://127.0.0.1:${await listen(replica)}`;
  onTestFinished(() => replica.closeAllConnections());

  /** Advances the clock until `getValue` returns a truthy value. */
  async function waitUntil(getValue) {
    const advanceAndGet = () => {
      clock.advance(50);
      return getValue();
    };
    await expect.poll(advanceAndGet, { interval: 2 }).toBeTruthy();
    return getValue();
  }

  async function startLeader() {
    const requests = [];
    const sockets = [];
    const link = new AbortController();
    const tunnels = new TunnelServer(
      (incoming, response) =>
        requests.push({ incoming, response, attempt: forwardedAttempts.get(incoming) }),
      clock,
    );
    const port = await listen(
      createTcpServer((socket) => {
        sockets.push(socket);
        tunnels.accept(socket);
      }),
    );
    nextLeader.resolve({ openTunnel: async () => connect(port, "127.0.0.1"), signal: link.signal });
    const closeLink = () => {
      nextLeader = Promise.withResolvers();
      link.abort();
    };
    return {
      requests,
      tunnels,
      waitForRequest: (index = 0) => waitUntil(() => requests[index]),
      handOver: () => tunnels.close().then(closeLink),
      freeze() {
        for (const socket of sockets) socket.write = () => true;
        return closeLink;
      },
      crash() {
        for (const socket of sockets) socket.end();
        closeLink();
      },
    };
  }

  /** Resolves once the replica has received the request. */
  async function send(path, init = {}) {
    const response = fetch(url + path, init);
    response.catch(() => {});
    await once(replica, "request");
    return { response };
  }
  return { clock, proxy, url, startLeader, send, waitUntil };
}

test("a change is held until there is a leader, and for at most 30 seconds", async () => {
  const { clock, startLeader, send } = await createFixture();
  const early = await send("/api/keys", { method: "POST", body: "early" });
  clock.advance(30_000);
  expect((await early.response).headers.get("x-headgate-error")).toBe("leader_unavailable");

  const late = await send("/api/keys", { method: "POST", body: "late" });
  const leader = await startLeader();
  const { incoming, response } = await leader.waitForRequest();
  response.end(await text(incoming));
  expect(await (await late.response).text()).toBe("late");
  expect(leader.requests).toHaveLength(1);
});

test("after a crash, a read and an idempotent change are sent again, and another change is not", async () => {
  const { clock, startLeader, send } = await createFixture();
  const first = await startLeader();
  const change = await send("/api/keys", { method: "POST", body: "key" });
  await first.waitForRequest();
  const start = await send("/api/activities", { method: "POST", body: "activity" });
  const { incoming, attempt } = await first.waitForRequest(1);
  await text(incoming);
  attempt.allowRetry({ id: "first" });
  const read = await send("/api/live");
  await first.waitForRequest(2);
  clock.advance(5000);
  first.crash();
  expect((await change.response).headers.get("x-headgate-error")).toBe("leader_lost");

  const second = await startLeader();
  await second.waitForRequest(1);
  for (const { incoming, response, attempt } of second.requests) {
    expect(attempt.elapsedMs).toBeGreaterThanOrEqual(5000);
    response.end(`${await text(incoming)} ${attempt.allowRetry({ id: "second" }).id}`);
  }
  expect(await (await start.response).text()).toBe("activity first");
  expect(await (await read.response).text()).toBe(" second");
});

test("a change that a frozen leader has not acknowledged runs only on the next leader", async () => {
  const { startLeader, send } = await createFixture();
  const first = await startLeader();
  const read = await send("/api/live");
  (await first.waitForRequest()).response.end();
  await (await read.response).text();

  const closeLink = first.freeze();
  const change = await send("/api/keys/a", { method: "DELETE" });
  closeLink();
  const second = await startLeader();
  (await second.waitForRequest()).response.end("deleted");
  expect(await (await change.response).text()).toBe("deleted");
  expect(first.requests).toHaveLength(1);
});

test("a handover waits for a change that is in progress", async () => {
  const { startLeader, send } = await createFixture();
  const leader = await startLeader();
  const change = await send("/api/keys", { method: "POST" });
  const { response } = await leader.waitForRequest();
  const handover = leader.handOver().then(() => response.writableFinished);
  setImmediate(() => response.end("created"));
  expect(await handover).toBe(true);
  expect(await (await change.response).text()).toBe("created");
});

test("a lease continues on the next leader with whole events, after any time without one", async () => {
  const { clock, startLeader, send, waitUntil } = await createFixture();
  const first = await startLeader();
  const lease = await send(LEASE_PATH);
  (await first.waitForRequest()).response.write("data: 1\n\ndata: trunc");
  let received = "";
  const reading = (async () => {
    for await (const chunk of (await lease.response).body) received += Buffer.from(chunk);
  })();
  await waitUntil(() => received);
  first.crash();
  await waitUntil(() => {
    clock.advance(30_000);
    return received.includes("keep-alive");
  });
  (await (await startLeader()).waitForRequest()).response.end("data: 2\n\n");
  await reading;
  expect(received).toMatch(/^data: 1\n\n(: keep-alive\n\n)+data: 2\n\n$/);
});

test.each(["client", "replica", "leader"])(
  "a lease's request is complete only if its client closes it: %s",
  async (closer) => {
    const { proxy, startLeader, send } = await createFixture();
    const leader = await startLeader();
    const client = new AbortController();
    const lease = await send(LEASE_PATH, { signal: client.signal });
    const { incoming, response } = await leader.waitForRequest();
    response.write("data: 1\n\n");
    await lease.response;
    if (closer === "client") client.abort();
    else if (closer === "replica") void proxy.close();
    else leader.tunnels.disconnectReplica(7);
    await once(response, "close");
    expect(incoming.complete).toBe(closer === "client");
  },
);

test("a client cannot set its address or retry state, and a trusted proxy can set the address", async () => {
  const { startLeader, send } = await createFixture();
  const leader = await startLeader();
  const forged = encodeHeaderValue({ address: "192.0.2.1", retryState: { id: "forged" } });
  await send("/api/live", {
    headers: { [FORWARDING_HEADER]: forged, "x-forwarded-for": "192.0.2.2" },
  });
  const { incoming, attempt } = await leader.waitForRequest();
  expect(getClientAddress(incoming, { trustedProxies: 0 })).toBe("127.0.0.1");
  expect(getClientAddress(incoming, { trustedProxies: 1 })).toBe("192.0.2.2");
  expect(attempt.allowRetry({ id: "own" })).toEqual({ id: "own" });
});

test.each(["upload", "download"])(
  "an unread %s is not buffered, and a disconnect reaches the leader",
  async (direction) => {
    const { url, startLeader } = await createFixture();
    const leader = await startLeader();
    const client = request(url, { method: "POST" }).on("error", () => {});
    client.on("response", () => {}).write("a");
    const { incoming, response } = await leader.waitForRequest();
    const writer = direction === "upload" ? client : response;
    const megabyte = Buffer.alloc(1024 * 1024);
    let writtenMegabytes = 0;
    const writeNext = (error) => {
      if (!error && ++writtenMegabytes < 200) writer.write(megabyte, writeNext);
    };
    writeNext();
    const samples = [];
    const isStalled = () =>
      samples.push(writtenMegabytes) > 1 && samples.at(-2) === writtenMegabytes;
    await expect.poll(isStalled, { interval: 100 }).toBe(true);
    expect(writtenMegabytes).toBeLessThan(100);

    client.destroy();
    incoming.resume();
    await once(response, "close");
  },
);
