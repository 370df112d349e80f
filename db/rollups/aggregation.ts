import { getOutcomeWasteCause, type WasteCause } from "#contract/waste-cause.ts";
import type { Database } from "../database.ts";
import { completeCallAdoption, selectAdoptedCalls } from "../queries/call-adoptions.ts";
import {
  drainJournal,
  ensureCallGroup,
  getGroupLabels,
  insertCalls,
  selectActivityCalls,
  setCallWaste,
} from "../queries/calls.ts";
import { selectUnaggregatedImports, setImportState } from "../queries/imports.ts";
import {
  advanceReaggregation,
  NOT_IMPORTED,
  selectNextReaggregation,
  selectTerminationsInState,
  selectWasteCauses,
  setTerminationStates,
  type TerminationState,
} from "../queries/terminations.ts";
import { ChargeResolver } from "./charges.ts";
import type { Sign } from "./counting.ts";
import type { CallEvent, TerminationEvent, WasteChange } from "./events.ts";
import { KeyBackfill } from "./key-backfill.ts";
import { RollupBatch } from "./rollup-batch.ts";
import type { ScopeSubset } from "./scopes.ts";

/** Bounds one transaction, as call records wait behind it. See `RollupBatch.size`. */
const DEFAULT_LIMITS = { rowCount: 500, rollupSize: 250 };
/** Old events write no minute rollups, and large batches rewrite fewer of the long ones. */
const IMPORT_SIZE_FACTOR = 4;
const ROWS_PER_READ = 32;

/** Counts the terminations in one state, and moves them to the next or deletes them. */
type Pass = readonly [
  from: TerminationState,
  count: [ScopeSubset, Sign] | null,
  to: TerminationState | null,
];

const LIVE_PASSES: readonly Pass[] = [
  ["retracted", ["whole", -1], null],
  ["new", ["whole", 1], "posted"],
];

/**
 * An import is counted in two passes: in order of time for the scopes that projects have in common,
 * then project by project for their own. The writes of a batch then merge and are adjacent on disk.
 */
const IMPORT_PASSES: readonly Pass[] = [
  ["new", ["common", 1], "common"],
  ["common", ["project", 1], "posted"],
];

const UNDO_PASSES: readonly Pass[] = [
  ["new", null, null],
  ["common", ["common", -1], null],
  ["posted", ["common", -1], "project"],
  ["project", ["project", -1], null],
];

export interface AggregationResult {
  /** Work may remain. */
  readonly isFull: boolean;
  /** Only imports and the key backfill can remain. They come last, so that they delay nothing else. */
  readonly isLiveDone: boolean;
  readonly wasteChanges: readonly WasteChange[];
}

/**
 * Moves one batch of events into the rollups. Each event changes its stored state in the
 * transaction that counts it, so a crash can neither lose nor repeat one.
 */
export async function aggregateBatch(
  db: Database,
  now: number,
  limits = DEFAULT_LIMITS,
): Promise<AggregationResult> {
  const batch = new RollupBatch(db);
  const chargeResolver = await ChargeResolver.load(db);
  const keyBackfill = await KeyBackfill.load(db);
  const wasteChanges: WasteChange[] = [];
  const groupIds = new Map<string, Promise<number>>();
  let rowCount = 0;
  let maxSize = limits.rollupSize;
  const isFull = (): boolean => rowCount >= limits.rowCount || batch.size >= maxSize;

  async function addCall(call: CallEvent, cause: WasteCause | null, sign: Sign): Promise<void> {
    await batch.addCall(call, cause, sign, keyBackfill.hasCounted(call) ? "included" : "excluded");
    if (cause)
      wasteChanges.push({
        cause,
        sign,
        inputTokens: call.inputTokens,
        outputTokens: call.outputTokens,
      });
  }

  function ensureGroupId(call: Omit<CallEvent, "pricedModelId">): Promise<number> {
    const labels = getGroupLabels(call);
    return groupIds.getOrInsertComputed(labels.join("\0"), () => ensureCallGroup(db, labels));
  }

  async function aggregateJournal(): Promise<void> {
    for await (const records of drainJournal(db)) {
      const causes = await selectWasteCauses(
        db,
        records.map((record) => record.activityId),
      );
      const calls = await Promise.all(
        records.map(async (record) => ({
          id: Number(record.id),
          groupId: await ensureGroupId(record),
          record: Object.assign(record, await chargeResolver.resolveCall(record)),
          wasteCause: causes.get(record.activityId) ?? getOutcomeWasteCause(record.outcome),
        })),
      );
      await insertCalls(db, calls);
      for (const { record, wasteCause } of calls) await addCall(record, wasteCause, 1);
      rowCount += records.length;
      if (isFull()) return;
    }
  }

  /** Moves the first call of each new detected activity to its agent type and waste cause. */
  async function adoptCalls(): Promise<void> {
    for (
      let readCount = ROWS_PER_READ;
      readCount === ROWS_PER_READ && !isFull();
      rowCount += readCount
    ) {
      const calls = await selectAdoptedCalls(db, ROWS_PER_READ);
      const causes = await selectWasteCauses(
        db,
        calls.map((call) => call.adopterId),
      );
      for (const call of calls) {
        const wasteCause = causes.get(call.adopterId) ?? call.wasteCause;
        const adopted = { ...call, agentType: call.adopterAgentType ?? call.agentType, wasteCause };
        if (adopted.agentType !== call.agentType || wasteCause !== call.wasteCause) {
          await addCall(call, call.wasteCause, -1);
          await addCall(adopted, wasteCause, 1);
        }
        await completeCallAdoption(db, adopted, await ensureGroupId(adopted));
      }
      readCount = calls.length;
    }
  }

  /** Moves the calls of activities whose waste cause has changed from the old cause to the new. */
  async function reaggregateCalls(): Promise<void> {
    while (!isFull()) {
      const next = await selectNextReaggregation(db);
      if (!next) return;
      const calls = await selectActivityCalls(db, next.activityId, next.afterCallId, ROWS_PER_READ);
      for (const call of calls) {
        const cause = next.cause ?? getOutcomeWasteCause(call.outcome);
        if (cause === call.wasteCause) continue;
        await addCall(call, call.wasteCause, -1);
        await addCall(call, cause, 1);
        await setCallWaste(db, call.id, cause);
      }
      await advanceReaggregation(db, next.activityId, calls[ROWS_PER_READ - 1]?.id ?? null);
      rowCount += 1 + calls.length;
    }
  }

  /** Returns whether every pass is complete. */
  async function runPasses(importId: string, passes: readonly Pass[]): Promise<boolean> {
    for (const [from, count, to] of passes) {
      for (let readCount = ROWS_PER_READ; readCount === ROWS_PER_READ; rowCount += readCount) {
        if (isFull()) return false;
        const events = await selectTerminationsInState(db, importId, from, ROWS_PER_READ);
        const pricedEvents: TerminationEvent[] = [];
        for (const row of events) {
          const event =
            from === "new"
              ? { ...row, pricedModelId: await chargeResolver.resolveTermination(row) }
              : row;
          const keyScopes = event.keyId === null ? "excluded" : "included";
          if (count) await batch.addTermination(event, ...count, keyScopes);
          pricedEvents.push(event);
        }
        await setTerminationStates(db, pricedEvents, to);
        readCount = events.length;
      }
    }
    return true;
  }

  await aggregateJournal();
  await adoptCalls();
  await runPasses(NOT_IMPORTED, LIVE_PASSES);
  await reaggregateCalls();
  const isLiveDone = !isFull();
  if (isLiveDone) maxSize *= IMPORT_SIZE_FACTOR;
  for (const { id, state } of await selectUnaggregatedImports(db)) {
    const isUndone = state === "undone";
    const isComplete = await runPasses(id, isUndone ? UNDO_PASSES : IMPORT_PASSES);
    if (isComplete) await setImportState(db, id, isUndone ? null : "posted");
  }
  while (!isFull() && !keyBackfill.isComplete) rowCount += await keyBackfill.countNext(batch);
  await batch.write(now);
  return { isFull: isFull(), isLiveDone, wasteChanges };
}
