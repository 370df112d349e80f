import type { IncomingMessage } from "node:http";
import { setImmediate } from "node:timers/promises";
import { waitForCheckPhase } from "#core/check-phase.ts";
import { HeadgateError } from "#core/errors.ts";
import { GrowingBuffer } from "#core/growing-buffer.ts";
import { readRequestMetadata } from "#protocols/request-metadata.ts";
import type { RequestMetadata } from "#protocols/wire-format.ts";
import type { BodyBudget } from "./body-budget.ts";
import { decodeBody, parseEncoding } from "./compression.ts";

const MAX_BODY_MB = 128;
const MAX_BODY_BYTES = MAX_BODY_MB * 2 ** 20;

const releasedError = new Error("The request body was released before it was read");

function assertBodySize(byteCount: number): void {
  if (byteCount <= MAX_BODY_BYTES) return;
  throw new HeadgateError("body_too_large", `The request body is over ${MAX_BODY_MB} MB.`);
}

/** A request's body, counted against the `BodyBudget` from its first byte until it is released. */
export class RequestBody {
  /** As the client sent it. */
  readonly raw: GrowingBuffer;
  readonly decoded: GrowingBuffer;
  readonly encoding: string | null;
  #acquiredBytes = 0;
  #pendingRead: PromiseWithResolvers<RequestMetadata> | null = null;
  readonly #budget: BodyBudget;
  readonly #providerId: string;

  constructor(incoming: IncomingMessage, budget: BodyBudget, providerId: string) {
    this.#budget = budget;
    this.#providerId = providerId;
    this.encoding = parseEncoding(incoming.headers["content-encoding"]);
    this.raw = new GrowingBuffer(Number(incoming.headers["content-length"] ?? MAX_BODY_BYTES));
    this.decoded = this.encoding === null ? this.raw : new GrowingBuffer();
  }

  /** After a rejection, the rest is read and discarded, so that the client receives the error. */
  read(incoming: IncomingMessage, readsConversation = false): Promise<RequestMetadata> {
    assertBodySize(Number(incoming.headers["content-length"] ?? 0));
    this.#pendingRead = Promise.withResolvers();
    const onData = this.#onData.bind(this);
    const onEnd = (): void => {
      // The listeners would otherwise take memory for as long as the call is queued.
      incoming.off("data", onData).off("end", onEnd);
      void this.#parse(incoming.headers["content-type"] ?? "", readsConversation);
    };
    incoming.on("data", onData).on("end", onEnd);
    return this.#pendingRead.promise;
  }

  /** As `release`, and frees the memory at once. No socket may have a pending write of the bytes. */
  deallocate(): void {
    this.raw.deallocate();
    this.decoded.deallocate();
    this.release();
  }

  /** Drops the bytes, and rejects a pending `read` with `error`. Idempotent. */
  release(error: unknown = releasedError): void {
    this.#pendingRead?.reject(error);
    this.#pendingRead = null;
    this.raw.clear();
    this.decoded.clear();
    this.#budget.release(this.#providerId, this.#acquiredBytes);
    this.#acquiredBytes = 0;
  }

  #onData(chunk: Buffer): void {
    try {
      if (this.#pendingRead === null) return;
      this.#acquireBytes(this.raw, chunk.length);
      this.raw.addAndDeallocate(chunk);
    } catch (error) {
      this.release(error);
    }
  }

  #acquireBytes(buffer: GrowingBuffer, byteCount: number): void {
    assertBodySize(buffer.length + byteCount);
    this.#budget.acquire(this.#providerId, byteCount);
    this.#acquiredBytes += byteCount;
  }

  async #parse(contentType: string, readsConversation: boolean): Promise<void> {
    const { encoding } = this;
    try {
      if (encoding !== null && this.raw.length > 0) {
        await this.#budget.runWithDecoderSlot(() => this.#decode(encoding));
      }
      const yieldToEventLoop = async (): Promise<boolean> => {
        await setImmediate();
        return this.#pendingRead !== null;
      };
      const { bytes } = this.decoded;
      const metadata = await readRequestMetadata(
        bytes,
        contentType,
        yieldToEventLoop,
        readsConversation,
      );
      await waitForCheckPhase();
      this.#pendingRead?.resolve(metadata);
      this.#pendingRead = null;
    } catch (error) {
      this.release(error);
    }
  }

  async #decode(encoding: string): Promise<void> {
    for await (const chunk of decodeBody(this.raw.bytes, encoding)) {
      if (this.#pendingRead === null) return;
      this.#acquireBytes(this.decoded, chunk.length);
      this.decoded.add(chunk);
    }
  }
}
