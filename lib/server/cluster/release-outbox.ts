import type { ClusterSession } from "#db/postgres/cluster-session.ts";
import { MAX_BUFFERED_RECORDS } from "#db/write-queue.ts";
import type { CallRelease } from "#gateway/call-control.ts";
import type { ReleasedCall } from "./messages.ts";
import type { TrackedCall } from "./tracked-call.ts";

const CALLS_PER_INSERT = 500;

interface PendingRelease {
  readonly call: TrackedCall;
  readonly release: CallRelease;
  /** Lets the call's response end. */
  resolve(): void;
}

/**
 * A replica's releases until they are durable. Each is either committed by the leader that it was
 * sent to, or stored in PostgreSQL for any leader, which ignores it if its record exists.
 */
export class ReleaseOutbox {
  /** Releases that were lost because `MAX_BUFFERED_RECORDS` were pending. */
  droppedCount = 0;
  readonly #session: Pick<ClusterSession, "insertReleasedCalls">;
  /** Sent to the leader, by call id. */
  readonly #sent = new Map<string, PendingRelease>();
  readonly #unstored: PendingRelease[] = [];
  /** The number of `#unstored` that a failed insert has resolved. */
  #resolvedCount = 0;
  #storing: Promise<void> | null = null;

  constructor(session: Pick<ClusterSession, "insertReleasedCalls">) {
    this.#session = session;
  }

  get size(): number {
    return this.#sent.size + this.#unstored.length;
  }

  /** Resolves once the release is durable, or buffered because the database cannot be written. */
  add(call: TrackedCall, release: CallRelease, isSent: boolean): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    if (this.size >= MAX_BUFFERED_RECORDS) {
      this.droppedCount += 1;
      resolve();
    } else if (isSent) this.#sent.set(release.record.id, { call, release, resolve });
    else {
      this.#unstored.push({ call, release, resolve });
      void this.store();
    }
    return promise;
  }

  confirm(callId: string, isCommitted: boolean): void {
    this.#sent.get(callId)?.resolve();
    if (isCommitted) this.#sent.delete(callId);
  }

  /** Call when the link has closed. */
  storeUnconfirmed(): void {
    for (const pending of this.#sent.values()) this.#unstored.push(pending);
    this.#sent.clear();
    void this.store();
  }

  /** Never rejects. What fails stays for the next call of this method. */
  store(): Promise<void> {
    this.#storing ??= this.#insertAll().finally(() => {
      this.#storing = null;
      if (this.#unstored.length > this.#resolvedCount) void this.store();
    });
    return this.#storing;
  }

  async #insertAll(): Promise<void> {
    try {
      while (this.#unstored.length > 0) {
        const batch = this.#unstored.slice(0, CALLS_PER_INSERT);
        await this.#session.insertReleasedCalls(
          batch.map(({ release }) => release.record.id),
          batch.map(({ call, release }) =>
            JSON.stringify({ ...call.toReportedCall(), release } satisfies ReleasedCall),
          ),
        );
        for (const { resolve } of this.#unstored.splice(0, batch.length)) resolve();
        this.#resolvedCount = Math.max(this.#resolvedCount - batch.length, 0);
      }
    } catch {
      // The election loop logs that PostgreSQL is unreachable.
      for (const { resolve } of this.#unstored.slice(this.#resolvedCount)) resolve();
      this.#resolvedCount = this.#unstored.length;
    }
  }
}
