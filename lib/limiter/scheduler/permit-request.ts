import { type Priority, priorities } from "#contract/admission.ts";
import type { HeapItem } from "#core/heap.ts";
import { type Constraint, type TokenCost, ZERO_COST } from "../constraints/constraint.ts";

export interface PermitOptions<Kind extends Constraint = Constraint> {
  /** All or none. Each at most once. */
  readonly constraints: readonly Kind[];
  /** Slots are shared fairly between keys. */
  readonly key: string;
  readonly priority: Priority;
  /** When the work that this is part of began. The oldest goes first. */
  readonly since: number;
  /** From `createSequenceNumber` at `since`. It orders work that began in the same millisecond. */
  readonly workSequenceNumber?: number;
  /** When this request was first queued. It orders the requests of the same work. */
  readonly arrivedAt?: number;
  readonly cost?: TokenCost;
  /** The same work's other permits and this one, best first. The first that is unblocked is granted. */
  readonly listAlternatives?: () => readonly PermitRequest[];
}

export const NOT_AGED = Number.MAX_SAFE_INTEGER;

let lastSequenceNumber = 0;

export function createSequenceNumber(): number {
  return ++lastSequenceNumber;
}

/**
 * A queue entry, and then the handle of a grant. It keeps its position when it waits again.
 * Only a `Scheduler` changes it.
 */
export class PermitRequest<Kind extends Constraint = Constraint> implements HeapItem {
  state: "idle" | "waiting" | "held" = "idle";
  constraints: readonly Kind[];
  agingRank = NOT_AGED;
  heapIndex = -1;
  /** Granted only when no other waiter can be. Change it only while the permit is idle. */
  isStandby = false;
  /** Whether it adds to `Constraint.queued`. Change it only while the permit is idle. */
  isCounted = true;
  readonly key: string;
  readonly since: number;
  readonly arrivedAt: number;
  readonly sequenceNumber = createSequenceNumber();
  readonly workSequenceNumber: number;
  readonly cost: TokenCost;
  readonly listAlternatives: PermitOptions["listAlternatives"];
  readonly onGrant: () => void;
  readonly #priorityIndex: number;

  /** `onGrant` follows `Scheduler.wait`, and may use the scheduler. */
  constructor(options: PermitOptions<Kind>, onGrant: () => void) {
    this.constraints = options.constraints;
    this.key = options.key;
    this.listAlternatives = options.listAlternatives;
    this.#priorityIndex = priorities.indexOf(options.priority);
    this.since = options.since;
    this.workSequenceNumber = options.workSequenceNumber ?? this.sequenceNumber;
    this.arrivedAt = options.arrivedAt ?? 0;
    this.cost = options.cost ?? ZERO_COST;
    this.onGrant = onGrant;
  }

  get tier(): number {
    return this.#priorityIndex + (this.isStandby ? priorities.length : 0);
  }
}

/** The order within one key. */
export function isOrderedBefore(a: PermitRequest, b: PermitRequest): boolean {
  return (
    (a.tier - b.tier ||
      a.agingRank - b.agingRank ||
      a.since - b.since ||
      a.workSequenceNumber - b.workSequenceNumber ||
      a.arrivedAt - b.arrivedAt ||
      a.sequenceNumber - b.sequenceNumber) < 0
  );
}
