import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Tunnels } from "./tunnels.ts";

const key = Buffer.alloc(32, 1);

async function listen(onUpgrade?) {
  const server = createServer((_request, response) => response.end()).listen(0, "127.0.0.1");
  if (onUpgrade) server.on("upgrade", (_request, socket) => onUpgrade(socket));
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

async function startTunnels() {
  const listeners = {
    link: vi.fn((socket) => socket.end("a link")),
    http: vi.fn((socket) => socket.end("a request")),
  };
  const tunnels = new Tunnels(key, listeners);
  onTestFinished(() => tunnels.close());
  return { tunnels, listeners, url: await listen((socket) => tunnels.accept(socket)) };
}

test.each([
  ["link", "a link"],
  ["http", "a request"],
])("a tunnel of kind %s reaches its listener", async (kind, expected) => {
  const { tunnels, url } = await startTunnels();
  const socket = await tunnels.connect(url, kind, 1);
  expect((await socket.toArray()).join("")).toBe(expected);
});

test("a client with another key reaches no listener", async () => {
  const { listeners, url } = await startTunnels();
  const other = new Tunnels(Buffer.alloc(32, 2), listeners);
  await expect(other.connect(url, "link", 1)).rejects.toThrow();
  expect(listeners.link).not.toHaveBeenCalled();
});

test("a server that is not a replica is named as the cause", async () => {
  const { tunnels } = await startTunnels();
  await expect(tunnels.connect(await listen(), "link", 1)).rejects.toThrow("got status 200");
});
