import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";
import type { DiagnosticsChannel, Dispatcher } from "undici";
import type { HeaderMap } from "#protocols/wire-format.ts";
import { createDecoder, type Decoder, parseEncoding } from "./compression.ts";

interface UpstreamResponseListener {
  onHeaders(status: number, headers: HeaderMap): void;
  onChunk(bytes: Buffer): void;
  onEnd(): void;
  onError(error: NodeJS.ErrnoException): void;
}

const abortError = new Error("The gateway aborted the request");

const usedSockets = new WeakSet<Socket>();
let startingHandler: UpstreamResponseHandler | null = null;

// undici gives a handler no socket, but publishes it synchronously after `onRequestStart`.
subscribe("undici:client:sendHeaders", (message) => {
  const { socket } = message as DiagnosticsChannel.ClientSendHeadersMessage;
  startingHandler?.onSocket(socket, usedSockets.has(socket));
  usedSockets.add(socket);
  startingHandler = null;
});

/** Decodes the response to one request. The listener is not called after `abort`. */
export class UpstreamResponseHandler implements Dispatcher.DispatchHandler {
  #controller: Dispatcher.DispatchController | null = null;
  #decoder: Decoder | null = null;
  /** Set once the response has ended, failed or been aborted. */
  isClosed = false;
  /** According to the response's `Content-Length`. */
  #remainingBytes = Infinity;
  #hasBody = false;
  #socket: Socket | null = null;
  #isSocketReused = false;
  #bytesReadBeforeRequest = 0;
  #isBodyConsumed = false;
  /** Reported only after the decoder has processed the bytes that preceded it. */
  #connectionError: Error | null = null;
  readonly #listener: UpstreamResponseListener;

  constructor(listener: UpstreamResponseListener) {
    this.#listener = listener;
  }

  /** Whether the request may have reached the provider. */
  get isSent(): boolean {
    return this.#controller !== null;
  }

  /** Whether the request was sent on a reused connection, and no byte has arrived on it since. */
  get hasNoResponseOnReusedConnection(): boolean {
    return this.#isSocketReused && this.#socket?.bytesRead === this.#bytesReadBeforeRequest;
  }

  /** Whether the kernel has the whole request. A provider may respond before that. */
  get isRequestWritten(): boolean {
    return this.#isBodyConsumed && this.#socket?.writableLength === 0;
  }

  get isDecoding(): boolean {
    return this.#decoder !== null;
  }

  pause(): void {
    if (this.#decoder === null) this.#pauseSocket();
    else this.#decoder.pause();
  }

  resume(): void {
    if (!this.isClosed) (this.#decoder ?? this.#controller)?.resume();
  }

  abort(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#decoder?.destroy();
    this.#controller?.abort(abortError);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (this.isClosed) controller.abort(abortError);
    else this.#controller = controller;
    startingHandler = this;
  }

  onSocket(socket: Socket, isReused: boolean): void {
    this.#socket = socket;
    this.#isSocketReused = isReused;
    this.#bytesReadBeforeRequest = socket.bytesRead;
  }

  onRequestSent(): void {
    this.#isBodyConsumed = true;
  }

  onResponseStart(
    controller: Dispatcher.DispatchController,
    status: number,
    headers: HeaderMap,
  ): void {
    if (status < 200) return;
    this.#remainingBytes = Number(headers["content-length"] ?? Infinity);
    const encoding = parseEncoding(headers["content-encoding"]);
    if (encoding !== null) this.#startDecoder(encoding, controller);
    if (!this.isClosed) this.#listener.onHeaders(status, headers);
  }

  onResponseData(_controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.isClosed) return;
    this.#remainingBytes -= chunk.length;
    this.#hasBody ||= chunk.length > 0;
    if (this.#decoder === null) this.#listener.onChunk(chunk);
    else if (!this.#decoder.write(chunk)) this.#pauseSocket();
  }

  onResponseEnd(): void {
    this.#endInput();
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    if (this.isClosed) return;
    this.#connectionError = error;
    this.#endInput();
  }

  #endInput(): void {
    const decoder = this.#decoder;
    // The flush delivers the output of a truncated body, which `end` alone would drop with its error.
    if (decoder !== null && this.#hasBody) decoder.flush(() => decoder.end());
    else this.#end();
  }

  /** If paused on the last byte, undici reports the provider's closing of the socket as an error. */
  #pauseSocket(): void {
    if (this.#remainingBytes > 0) this.#controller?.pause();
  }

  #startDecoder(encoding: string, controller: Dispatcher.DispatchController): void {
    const decoder = createDecoder(encoding);
    if (decoder === undefined) {
      this.#fail(Object.assign(new Error(encoding), { code: "UNKNOWN_CONTENT_ENCODING" }));
      return;
    }
    this.#decoder = decoder
      .on("data", (bytes: Buffer) => this.isClosed || this.#listener.onChunk(bytes))
      .on("drain", () => controller.resume())
      .on("end", () => this.#end())
      .on("error", (error) => this.#fail(this.#connectionError ?? error));
  }

  #end(): void {
    if (this.#connectionError !== null) this.#fail(this.#connectionError);
    if (this.isClosed) return;
    this.isClosed = true;
    this.#decoder?.destroy();
    this.#listener.onEnd();
  }

  #fail(error: Error): void {
    if (this.isClosed) return;
    this.abort();
    this.#listener.onError(error);
  }
}
