import type { Duplex } from "node:stream";
import type { Clock, Timer } from "#core/clock.ts";

/** Shorter than `LOCK_TIMEOUT_MS`, so a replica stops taking permits before its slots are reassigned. */
export const LINK_TIMEOUT_MS = 3000;
const HEARTBEAT_INTERVAL_MS = 500;

/**
 * Ordered messages between two replicas. The messages of one event-loop iteration are one line of
 * JSON. Nothing is delivered after `LINK_TIMEOUT_MS` without a line, so a process that was frozen
 * never acts on a permit that waited in its socket.
 */
export class Link<Sent, Received> {
  /** An exception closes the link. */
  onMessage: (message: Received) => void = () => {};
  /** Called once, and never synchronously from `send`. */
  onClose: (error?: Error) => void = () => {};
  /** Monotonic. */
  lastReceivedAt: number;
  readonly #socket: Duplex;
  readonly #clock: Clock;
  #batch: Sent[] = [];
  #partialLine = "";
  #timer: Timer | undefined;
  #isClosed = false;

  constructor(socket: Duplex, clock: Clock) {
    this.#socket = socket;
    this.#clock = clock;
    this.lastReceivedAt = clock.monotonicNow();
    socket
      .setEncoding("utf8")
      .on("data", (text: string) => this.#receive(text))
      .on("error", (error) => this.close(error))
      .on("end", () => this.close())
      .on("close", () => this.close());
    this.#scheduleHeartbeat();
  }

  /** Closes the link if it has timed out. */
  checkIsOpen(): boolean {
    if (this.#clock.monotonicNow() - this.lastReceivedAt > LINK_TIMEOUT_MS) {
      this.close(new Error(`Nothing was received for ${LINK_TIMEOUT_MS} ms`));
    }
    return !this.#isClosed;
  }

  send(message: Sent): void {
    if (this.#batch.push(message) === 1) setImmediate(() => this.#flush());
  }

  /** Sends what is queued, unless there is an `error`. */
  close(error?: Error): void {
    if (this.#isClosed) return;
    if (!error) this.#flush();
    this.#isClosed = true;
    this.#timer?.cancel();
    this.#socket.end();
    this.#clock.setTimer(error ? 0 : LINK_TIMEOUT_MS, () => this.#socket.destroy());
    this.onClose(error);
  }

  #flush(): void {
    const batch = this.#batch;
    this.#batch = [];
    if (!this.#isClosed) this.#socket.write(`${JSON.stringify(batch)}\n`);
  }

  #scheduleHeartbeat(): void {
    this.#timer = this.#clock.setTimer(HEARTBEAT_INTERVAL_MS, () => {
      if (!this.checkIsOpen()) return;
      this.#flush();
      this.#scheduleHeartbeat();
    });
  }

  #receive(text: string): void {
    if (!this.checkIsOpen()) return;
    this.lastReceivedAt = this.#clock.monotonicNow();
    const lines = text.split("\n");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";
    try {
      for (const line of lines) {
        for (const message of JSON.parse(line)) if (!this.#isClosed) this.onMessage(message);
      }
    } catch (error) {
      this.close(error as Error);
    }
  }
}
