import type { Clock } from "#core/clock.ts";
import { Heap } from "#core/heap.ts";
import { SweptMap } from "#core/swept-map.ts";
import { type Constraint, NEVER } from "../constraints/constraint.ts";
import { Limiter } from "../limiter.ts";
import { isOrderedBefore, type PermitRequest } from "./permit-request.ts";
import {
  FairShareState,
  getGroupKey,
  hasHigherRank,
  type WaiterGroup,
  WaitQueue,
} from "./waiter-group.ts";

const MAX_TIMER_MS = 3_600_000;

/**
 * Grants a waiter all of its constraints or none.
 *
 * Waiters of one key with the same constraints form a group, and each group is queued at one
 * constraint that blocks it. When that constraint changes, its best group is either granted or moved
 * to the constraint that blocks it next, until the first blocks again. No waiter is inspected while
 * its constraint is unavailable.
 */
export class Scheduler {
  readonly #clock: Clock;
  // Idle keys are retained, so that an intermittent key is not always the least recently served.
  readonly #shares = new SweptMap<FairShareState>(
    (share) => share.held === 0 && share.groups.size === 0,
  );
  readonly #waitQueues = new Map<Constraint, WaitQueue>();
  readonly #woken: WaitQueue[] = [];
  /** Holds unblocked groups until the next drain. */
  readonly #readyQueue = new Limiter();
  #grantCount = 0;
  #batchDepth = 0;
  #suspensionCount = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /**
   * Acquires an idle permit's constraints unless that overtakes a waiter. `onGrant` is not called.
   */
  tryAcquire(permit: PermitRequest): boolean {
    const now = this.#clock.monotonicNow();
    if (permit.state !== "idle" || this.#suspensionCount > 0 || this.#findBlocker(permit, now))
      return false;
    this.#grant(permit, now);
    return true;
  }

  /** Enqueues an idle permit. Its `onGrant` may be called before this returns. */
  wait(permit: PermitRequest): void {
    if (permit.state !== "idle") return;
    this.#enqueue(permit);
    this.#drain();
  }

  /** Acquires the constraints even over their limits, for work that already runs. No `onGrant`. */
  force(permit: PermitRequest): void {
    if (permit.state === "held") return;
    if (permit.state === "waiting") this.#dequeue(permit);
    this.#grant(permit, this.#clock.monotonicNow());
    this.#drain();
  }

  /** Leaves the queue or frees the slots. A repeat does nothing. */
  release(permit: PermitRequest): void {
    if (permit.state === "waiting") this.#dequeue(permit);
    else if (permit.state === "held") {
      permit.state = "idle";
      this.#getShare(permit).held--;
      this.#releaseConstraints(permit, permit.constraints);
    }
    this.#drain();
  }

  /** A waiter keeps its position. A holder releases what it drops and force-acquires the rest. */
  setConstraints<Kind extends Constraint>(
    permit: PermitRequest<Kind>,
    constraints: readonly Kind[],
  ): void {
    const { state, constraints: before } = permit;
    if (state === "waiting") this.#dequeue(permit);
    permit.constraints = constraints;
    if (state === "waiting") this.#enqueue(permit);
    else if (state === "held") {
      const now = this.#clock.monotonicNow();
      for (const constraint of constraints)
        if (!before.includes(constraint)) constraint.acquire(permit.cost, now);
      this.#releaseConstraints(
        permit,
        before.filter((constraint) => !constraints.includes(constraint)),
      );
    }
    this.#drain();
  }

  /** Within its priority and key, a lower `agingRank` goes first, whatever its age. */
  setAgingRank(permit: PermitRequest, agingRank: number): void {
    permit.agingRank = agingRank;
    const group = this.#getGroup(permit);
    if (!group) return;
    group.permits.reorder(permit);
    this.#refresh(group);
    this.#drain();
  }

  /** No waiter is granted until `change` has returned. */
  batch<Result>(change: () => Result): Result {
    this.#batchDepth++;
    try {
      return change();
    } finally {
      this.#batchDepth--;
      this.#drain();
    }
  }

  /** As `batch`, for an asynchronous change. `tryAcquire` also fails until the result is disposed. */
  suspendGrants(): Disposable {
    this.#suspensionCount++;
    return {
      [Symbol.dispose]: (): void => {
        this.#suspensionCount--;
        this.#drain();
      },
    };
  }

  /** The permit's constraints that are unavailable to it, or at which other waiters are queued. */
  getBlockers<Kind extends Constraint>(permit: PermitRequest<Kind>): Kind[] {
    if (permit.state === "held") return [];
    const now = this.#clock.monotonicNow();
    return permit.constraints.filter((constraint) => this.#isBlocking(constraint, permit, now));
  }

  #isBlocking(constraint: Constraint, permit: PermitRequest, now: number): boolean {
    if (constraint.getAvailableAt(permit.cost, now) > now) return true;
    return constraint.listeners.size > 0 && this.#waitQueues.get(constraint)?.first !== undefined;
  }

  #findBlocker(permit: PermitRequest, now: number): Constraint | undefined {
    for (const constraint of permit.constraints)
      if (this.#isBlocking(constraint, permit, now)) return constraint;
    return undefined;
  }

  #getShare({ key }: PermitRequest): FairShareState {
    return this.#shares.get(key) ?? this.#shares.add(key, new FairShareState());
  }

  #getGroup(permit: PermitRequest): WaiterGroup | undefined {
    if (permit.state !== "waiting") return undefined;
    return this.#getShare(permit).groups.get(getGroupKey(permit.constraints));
  }

  #grant(permit: PermitRequest, now: number): void {
    const share = this.#getShare(permit);
    share.held++;
    share.lastServed = ++this.#grantCount;
    permit.state = "held";
    for (const constraint of permit.constraints) constraint.acquire(permit.cost, now);
  }

  /** Releases every constraint before any grant, so that the best waiter of them all goes first. */
  #releaseConstraints(permit: PermitRequest, constraints: readonly Constraint[]): void {
    const now = this.#clock.monotonicNow();
    this.#batchDepth++;
    for (const constraint of constraints) constraint.release(permit.cost, now);
    this.#batchDepth--;
  }

  #enqueue(permit: PermitRequest): void {
    permit.state = "waiting";
    if (permit.isCounted) for (const constraint of permit.constraints) constraint.queued++;
    const group = this.#getGroup(permit) ?? this.#createGroup(permit);
    group.permits.add(permit);
    if (group.permits.first === permit) this.#refresh(group);
  }

  #createGroup(head: PermitRequest): WaiterGroup {
    const share = this.#getShare(head);
    const waitQueue = this.#getWaitQueue(
      this.#findBlocker(head, this.#clock.monotonicNow()) ?? this.#readyQueue,
    );
    const group = { share, permits: new Heap(isOrderedBefore), head, waitQueue, heapIndex: -1 };
    share.groups.set(getGroupKey(head.constraints), group);
    waitQueue.add(group);
    return group;
  }

  #dequeue(permit: PermitRequest, group = this.#getGroup(permit)): void {
    permit.state = "idle";
    if (permit.isCounted) for (const constraint of permit.constraints) constraint.queued--;
    group?.permits.remove(permit);
    if (group?.head === permit) this.#refresh(group);
  }

  #refresh(group: WaiterGroup): void {
    const head = group.permits.first;
    if (head) group.waitQueue.setHead(group, head);
    else {
      group.waitQueue.remove(group);
      group.share.groups.delete(getGroupKey(group.head.constraints));
    }
    this.#wake(group.waitQueue);
  }

  #getWaitQueue(constraint: Constraint): WaitQueue {
    const known = this.#waitQueues.get(constraint);
    if (known) return known;
    const waitQueue: WaitQueue = new WaitQueue(constraint, () => {
      this.#wake(waitQueue);
      this.#drain();
    });
    this.#waitQueues.set(constraint, waitQueue);
    constraint.listeners.add(waitQueue.wake);
    return waitQueue;
  }

  #wake(waitQueue: WaitQueue): void {
    if (waitQueue.isWoken) return;
    waitQueue.isWoken = true;
    this.#woken.push(waitQueue);
  }

  #drain(): void {
    if (this.#batchDepth > 0 || this.#suspensionCount > 0 || this.#woken.length === 0) return;
    this.#batchDepth++;
    try {
      while (this.#woken.length > 0) {
        const now = this.#clock.monotonicNow();
        const group = this.#findBestWokenGroup(now);
        if (group) this.#advance(group, now);
      }
    } finally {
      this.#batchDepth--;
    }
  }

  /** Also removes from `#woken` each wait queue that is empty or blocked. */
  #findBestWokenGroup(now: number): WaiterGroup | undefined {
    let best: WaiterGroup | undefined;
    let kept = 0;
    for (const waitQueue of this.#woken) {
      const group = waitQueue.first;
      const availableAt = group ? waitQueue.constraint.getAvailableAt(group.head.cost, now) : NEVER;
      if (group && availableAt <= now) {
        this.#woken[kept++] = waitQueue;
        if (!best || hasHigherRank(group, best)) best = group;
        continue;
      }
      waitQueue.isWoken = false;
      this.#setTimer(waitQueue, availableAt, now);
      if (group) continue;
      this.#waitQueues.delete(waitQueue.constraint);
      waitQueue.constraint.listeners.delete(waitQueue.wake);
    }
    while (this.#woken.length > kept) this.#woken.pop();
    return best;
  }

  #advance(group: WaiterGroup, now: number): void {
    const permit = group.head;
    for (const constraint of permit.constraints) {
      if (constraint.getAvailableAt(permit.cost, now) <= now) continue;
      group.waitQueue.remove(group);
      this.#getWaitQueue(constraint).add(group);
      this.#wake(group.waitQueue);
      return;
    }
    const granted =
      permit
        .listAlternatives?.()
        .find((other) => other === permit || this.#canGrantInstead(other, now)) ?? permit;
    this.#dequeue(granted, granted === permit ? group : undefined);
    this.#grant(granted, now);
    granted.onGrant();
  }

  #canGrantInstead({ state, constraints, cost }: PermitRequest, now: number): boolean {
    const isAvailable = (constraint: Constraint): boolean =>
      constraint.getAvailableAt(cost, now) <= now;
    return state === "waiting" && constraints.every(isAvailable);
  }

  #setTimer(waitQueue: WaitQueue, at: number, now: number): void {
    if (waitQueue.timer?.at === at) return;
    waitQueue.timer?.timer.cancel();
    waitQueue.timer = null;
    if (at === NEVER) return;
    const timer = this.#clock.setTimer(Math.min(Math.ceil(at - now), MAX_TIMER_MS), () => {
      waitQueue.timer = null;
      waitQueue.wake();
    });
    waitQueue.timer = { at, timer };
  }
}
