import type { WasteCause } from "#contract/waste-cause.ts";
import { MINUTE_MS } from "#core/time.ts";
import type { Database } from "../database.ts";
import {
  addToRanks,
  ensureId,
  getRollupId,
  type RankChange,
  type RollupTuple,
  saveRollups,
  selectRollupsByIds,
} from "../queries/rollups.ts";
import { addEncoded, CounterSet } from "./counter-set.ts";
import {
  type Accumulator,
  countCallPart,
  countTermination,
  listCallParts,
  type Sign,
  toLabelKey,
} from "./counting.ts";
import type { CallEvent, EventLabels, TerminationEvent } from "./events.ts";
import { getRanking, getWindowsContaining } from "./rank-windows.ts";
import { floorToMultiple, MINUTE_RESOLUTION, MINUTE_RETENTION_MS } from "./resolutions.ts";
import {
  getEventScopes,
  getResolutions,
  type KeyScopes,
  type Scope,
  type ScopeSubset,
} from "./scopes.ts";

/** Counter sets by the start of the interval that each covers. */
type Timeline = Map<number, CounterSet>;

interface BatchAccumulator extends Accumulator {
  readonly scopes: readonly Scope[];
  readonly minutes: Timeline;
}

interface RollupChange {
  readonly id: bigint;
  readonly expiresAt: number | null;
  readonly counters: CounterSet;
}

/** Sums `timelines` in intervals of `stepMs`. An interval with one source shares its counter set. */
function mergeTimelines(timelines: readonly Timeline[], stepMs: number): Timeline {
  const merged: Timeline = new Map();
  const sums: Timeline = new Map();
  for (const timeline of timelines) {
    for (const [time, counters] of timeline) {
      const start = floorToMultiple(time, stepMs);
      const previous = merged.get(start);
      if (previous === undefined) merged.set(start, counters);
      else {
        const sum = sums.getOrInsertComputed(start, () => previous.clone());
        counters.addTo(sum);
        merged.set(start, sum);
      }
    }
  }
  return merged;
}

function listRollupChanges(
  scope: Scope,
  scopeId: number,
  minutes: Timeline,
  now: number,
): RollupChange[] {
  const changes: RollupChange[] = [];
  let timeline = minutes;
  for (const resolution of getResolutions(scope[0]).toReversed()) {
    const isMinute = resolution === MINUTE_RESOLUTION;
    if (!isMinute) timeline = mergeTimelines([timeline], resolution.ms);
    for (const [from, counters] of timeline) {
      const expiresAt = isMinute ? from + MINUTE_RETENTION_MS : null;
      if (expiresAt === null || expiresAt > now)
        changes.push({ id: getRollupId(scopeId, resolution, from), expiresAt, counters });
    }
  }
  return changes;
}

/** Collects the changes of one transaction in memory, so that each rollup is written once. */
export class RollupBatch {
  /** Minutes times scopes, which the cost of `write` is proportional to. */
  size = 0;
  readonly #db: Database;
  readonly #accumulators = new Map<string, BatchAccumulator>();
  readonly #ids = new Map<string, Promise<number>>();

  constructor(db: Database) {
    this.#db = db;
  }

  async addCall(
    call: CallEvent,
    wasteCause: WasteCause | null,
    sign: Sign,
    keyScopes?: KeyScopes,
  ): Promise<void> {
    for (const part of listCallParts(call)) {
      const accumulator = await this.#getAccumulator(part.labels, wasteCause, "whole", keyScopes);
      countCallPart(accumulator, call, part, sign);
    }
  }

  async addTermination(
    event: TerminationEvent,
    subset: ScopeSubset,
    sign: Sign,
    keyScopes?: KeyScopes,
  ): Promise<void> {
    countTermination(
      await this.#getAccumulator(event, event.wasteCause, subset, keyScopes),
      event,
      sign,
    );
  }

  async write(now: number): Promise<void> {
    const byScope = new Map<string, { scope: Scope; timelines: Timeline[] }>();
    for (const { scopes, minutes } of this.#accumulators.values()) {
      for (const scope of scopes) {
        const entry = byScope.getOrInsertComputed(JSON.stringify(scope), () => ({
          scope,
          timelines: [],
        }));
        entry.timelines.push(minutes);
      }
    }
    const changes = await Promise.all(
      byScope.values().map(async ({ scope, timelines }) => {
        const minutes = mergeTimelines(timelines, MINUTE_MS);
        const scopeId = await this.#ensureId("rollup_scope", scope);
        const ranks = await this.#listRankChanges(scope, scopeId, minutes);
        return { ranks, rollups: listRollupChanges(scope, scopeId, minutes, now) };
      }),
    );
    await addToRanks(
      this.#db,
      changes.flatMap(({ ranks }) => ranks),
    );
    await this.#addToRollups(changes.flatMap(({ rollups }) => rollups));
  }

  /** Concurrent calls for one key share a promise, so that the key is inserted once. */
  #ensureId(table: "rollup_scope" | "priced_model", key: unknown): Promise<number> {
    return this.#ids.getOrInsertComputed(JSON.stringify(key), () => ensureId(this.#db, table, key));
  }

  async #getAccumulator(
    event: Omit<EventLabels, "wasteCause">,
    wasteCause: WasteCause | null,
    subset: ScopeSubset,
    keyScopes: KeyScopes = "included",
  ): Promise<Accumulator> {
    const key = subset + keyScopes + toLabelKey(event, wasteCause);
    const existing = this.#accumulators.get(key);
    if (existing) return existing;
    // A call's row reads an empty name back as null, and must then find the same rollups.
    const labels: EventLabels = {
      providerId: event.providerId,
      model: event.model || null,
      project: event.project || null,
      agentType: event.agentType || null,
      subject: event.subject,
      keyId: event.keyId || null,
      wasteCause,
    };
    const scopes = getEventScopes(labels, subset, keyScopes);
    const minutes: Timeline = new Map();
    const addMinute = (): CounterSet => {
      this.size += scopes.length;
      return new CounterSet();
    };
    return this.#accumulators.getOrInsert(key, {
      scopes,
      minutes,
      wasteCause,
      pricedModelId: await this.#ensureId("priced_model", {
        providerId: labels.providerId,
        model: labels.model,
      }),
      getCounters: (time) =>
        minutes.getOrInsertComputed(floorToMultiple(time, MINUTE_MS), addMinute),
    });
  }

  async #addToRollups(changes: readonly RollupChange[]): Promise<void> {
    const storedRollups = await selectRollupsByIds(
      this.#db,
      changes.map(({ id }) => id),
    );
    const rollups = changes.map(({ id, expiresAt, counters }): RollupTuple => {
      const stored = storedRollups.get(id);
      // Other rollups share `counters`.
      const total = stored ? counters.clone() : counters;
      if (stored) addEncoded(stored, total);
      return [id, total.wastedTokens, expiresAt, total.encode()];
    });
    await saveRollups(this.#db, rollups);
  }

  async #listRankChanges(scope: Scope, scopeId: number, minutes: Timeline): Promise<RankChange[]> {
    const changes = new Map<number, number>();
    for (const [start, { wastedTokens }] of minutes) {
      if (wastedTokens === 0) continue;
      for (const id of getWindowsContaining(start))
        changes.set(id, (changes.get(id) ?? 0) + wastedTokens);
    }
    if (changes.size === 0) return [];
    const ranking = await getRanking(scope, (other) => this.#ensureId("rollup_scope", other));
    if (ranking === null) return [];
    return Array.from(changes, ([windowId, wastedTokens]) => ({
      scopeId,
      ranking,
      windowId,
      wastedTokens,
    }));
  }
}
