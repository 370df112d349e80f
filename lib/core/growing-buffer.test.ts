import { expect, it } from "vitest";
import { GrowingBuffer } from "./growing-buffer.ts";

const CHUNK_BYTES = 64 * 1024;

it("frees the chunks that it has copied, and then its own storage", () => {
  const buffer = new GrowingBuffer();
  const letters = [..."abcdef"];
  const chunks = letters.map((letter) => Buffer.alloc(CHUNK_BYTES, letter));
  for (const chunk of chunks) buffer.addAndDeallocate(chunk);
  const { bytes } = buffer;
  expect(String(bytes)).toBe(letters.map((letter) => letter.repeat(CHUNK_BYTES)).join(""));
  expect(chunks.filter((chunk) => !chunk.buffer.detached)).toEqual([]);
  buffer.deallocate();
  expect([bytes.buffer.detached, buffer.length]).toEqual([true, 0]);
});

it("never frees an allocation that a chunk shares", () => {
  const shared = Buffer.alloc(2 * CHUNK_BYTES, "a");
  for (const starts of [[0], [0, CHUNK_BYTES]]) {
    const buffer = new GrowingBuffer();
    for (const start of starts)
      buffer.addAndDeallocate(shared.subarray(start, start + CHUNK_BYTES));
    buffer.deallocate();
  }
  expect(shared.buffer.detached).toBe(false);
});

it("a buffer of known length reaches its final allocation after an eighth of its bytes", () => {
  const chunk = Buffer.alloc(64 * 1024, 1);
  const buffer = new GrowingBuffer(33 * chunk.length);
  for (let index = 0; index < 5; index++) buffer.add(chunk);
  const allocation = buffer.bytes.buffer;
  for (let index = 5; index < 33; index++) buffer.add(chunk);
  expect(buffer.bytes.buffer === allocation).toBe(true);
  expect(buffer.bytes.equals(Buffer.alloc(33 * chunk.length, 1))).toBe(true);
});
