import { duplexPair } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { FakeClock } from "#tools/fake-clock.ts";
import { LINK_TIMEOUT_MS, Link } from "./link.ts";

function openLink(socket, clock) {
  return Object.assign(new Link(socket, clock), { onMessage: vi.fn(), onClose: vi.fn() });
}

test("messages arrive in order, however their bytes are split", async () => {
  const [socket, peerSocket] = duplexPair();
  const link = openLink(socket, new FakeClock());
  const messages = [{ text: "línea\nuno 🙂" }, { index: 2 }, { index: 3 }];
  const lines = `${JSON.stringify(messages.slice(0, 2))}\n[]\n${JSON.stringify(messages.slice(2))}\n`;
  for (const byte of Buffer.from(lines)) peerSocket.write(Buffer.of(byte));
  await expect.poll(() => link.onMessage.mock.calls.flat()).toEqual(messages);
});

test("heartbeats keep an idle link open, and closing it delivers what is queued", async () => {
  const clock = new FakeClock();
  const [link, peer] = duplexPair().map((socket) => openLink(socket, clock));
  for (let elapsedMs = 0; elapsedMs < 3 * LINK_TIMEOUT_MS; elapsedMs += 500) {
    clock.advance(500);
    await setImmediate();
  }
  link.send("last");
  link.close();
  await expect.poll(() => peer.onClose.mock.calls).toEqual([[undefined]]);
  expect(peer.onMessage.mock.calls).toEqual([["last"]]);
});

test("a process that was frozen does not receive what waited in its socket", async () => {
  const [socket, peerSocket] = duplexPair();
  const clock = new FakeClock();
  const link = openLink(socket, clock);
  clock.jump(LINK_TIMEOUT_MS + 1);
  peerSocket.write('["permit"]\n');
  await expect.poll(() => link.onClose.mock.calls).toEqual([[expect.any(Error)]]);
  expect(link.onMessage).not.toHaveBeenCalled();
});
