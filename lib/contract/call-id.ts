/** A call's id is its start time in milliseconds, followed by a three-digit sequence number. */
const IDS_PER_MS = 1000;

export function getFirstCallIdAt(time: number): number {
  return Math.floor(time) * IDS_PER_MS;
}

export function getCallIdTime(id: number): number {
  return Math.floor(id / IDS_PER_MS);
}

const OFFSET_PER_CLOCK_STEP = 100;

/** Divides `OFFSET_PER_CLOCK_STEP`, so that a replica's ids keep their remainder. */
export const MAX_REPLICAS = 50;

/** Ids increase for as long as wall time does, and follow it when it steps back. */
export class CallIdGenerator {
  #lastStartedAt = 0;
  #lastId = 0;
  /** Changes with each step back, so that a millisecond that repeats does not repeat its ids. */
  #offset = 0;
  #step = 1;

  /** Call before `next`. Every id then has the remainder of `replicaId` when divided by `MAX_REPLICAS`. */
  setReplicaId(replicaId: number): void {
    this.#offset = replicaId % MAX_REPLICAS;
    this.#step = MAX_REPLICAS;
  }

  next(startedAt: number): number {
    if (startedAt < this.#lastStartedAt) {
      this.#offset = (this.#offset + OFFSET_PER_CLOCK_STEP) % IDS_PER_MS;
      this.#lastId = 0;
    }
    this.#lastStartedAt = startedAt;
    this.#lastId = Math.max(this.#lastId + this.#step, getFirstCallIdAt(startedAt) + this.#offset);
    return this.#lastId;
  }
}
