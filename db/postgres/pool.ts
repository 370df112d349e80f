import type { StorageDriver, StorageRequest } from "../storage.ts";
import { PostgresConnection } from "./connection.ts";

const READER_COUNT = 3;

/** Runs operations on the calling thread. A connection is opened when it is first needed. */
export class PostgresPool implements StorageDriver {
  readonly #writer: PostgresConnection;
  readonly #readers: PostgresConnection[];

  constructor(url: string) {
    this.#writer = new PostgresConnection(url, "writer");
    this.#readers = Array.from(
      { length: READER_COUNT },
      () => new PostgresConnection(url, "reader"),
    );
  }

  runOperation(request: StorageRequest): Promise<unknown> {
    if (request.mode !== "read") return this.#writer.runOperation(request);
    return this.#readers
      .reduce((best, reader) => (reader.pendingCount < best.pendingCount ? reader : best))
      .runOperation(request);
  }

  async close(): Promise<void> {
    await Promise.all([this.#writer, ...this.#readers].map((connection) => connection.close()));
  }
}
