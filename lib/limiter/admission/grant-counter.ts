/** A scheduler that has had this many successors is forgotten, and its grants are charged again. */
const MAX_PREDECESSOR_COUNT = 8;

/** Identifies one attempt among all that any scheduler has granted at one provider. */
export type GrantId = readonly [counterId: number, sequenceNumber: number];

/** Numbers a provider's grants, so that a saved state tells which of them its rate windows include. */
export class GrantCounter {
  readonly #id = Math.floor(Math.random() * 2 ** 30);
  #count = 0;
  /** The last grant of each earlier counter that the restored state includes, newest first. */
  #predecessors: readonly GrantId[] = [];
  /** The grants of earlier counters that were charged here. */
  readonly #restoredGrants = new Set<string>();

  createGrantId(): GrantId {
    return [this.#id, ++this.#count];
  }

  /** Returns whether the grant was already included. */
  addRestoredGrant([counterId, sequenceNumber]: GrantId): boolean {
    const key = `${counterId} ${sequenceNumber}`;
    if (this.#restoredGrants.has(key)) return true;
    if (this.exportState().some(([id, count]) => id === counterId && sequenceNumber <= count))
      return true;
    this.#restoredGrants.add(key);
    return false;
  }

  exportState(): readonly GrantId[] {
    return [[this.#id, this.#count], ...this.#predecessors];
  }

  restoreState(state: readonly GrantId[]): void {
    this.#predecessors = state.slice(0, MAX_PREDECESSOR_COUNT);
  }
}
