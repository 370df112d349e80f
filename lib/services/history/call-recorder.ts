import type { Logger } from "pino";
import type { CallRecord } from "#contract/call-record.ts";
import { Emitter } from "#core/emitter.ts";
import type { WriteQueue } from "#db/write-queue.ts";

export class CallRecorder {
  /** Emits each record once, as it is queued for writing. */
  readonly records: Emitter<CallRecord>;
  readonly #writeQueue: WriteQueue;

  constructor(writeQueue: WriteQueue, log: Logger) {
    this.#writeQueue = writeQueue;
    this.records = new Emitter((err) => log.error({ err }, "A listener for call records failed"));
  }

  /** Resolves as `WriteQueue.appendRecord` does, with whether the record is committed. */
  recordCall(record: CallRecord, expectedCount = 0): Promise<boolean> {
    this.records.emit(record);
    return this.#writeQueue.appendRecord(record, expectedCount);
  }
}
