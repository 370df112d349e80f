/*
 * How an explanation of a provider's rejections is scored.
 *
 * An explanation gives each attempt a load, such as the calls in flight or the tokens of the last
 * minute. If the provider limits that load, a rejected attempt has a higher load than the accepted
 * attempts around it. An accepted attempt whose load was as high is an inversion. The loss is
 *
 *   sum over runs of weight * (ln(1 + inversions before the run) + ln(1 + inversions after it))
 *
 * where a run is a sequence of rejections with no acceptance between them. The loss needs no value
 * for the limit and compares only neighbours, so a limit that changes costs one term.
 */
import type { AttemptFailure } from "#contract/admission.ts";
import type { Attempt, AttemptLog } from "./attempt-log.ts";

const MAX_RUN_COUNT = 10;
/** The weight of a run, relative to the next. */
const RUN_DECAY = 0.9;
/** Of a longer run, this many rejections at each end are used. */
const RUN_END_SIZE = 4;
/** This many accepted attempts on each side of a run are compared with it, and then ever fewer. */
const NEIGHBOUR_COUNT = 12;
const NEIGHBOUR_STRIDE_FACTOR = 1.25;
/** The loss of a run in which an attempt was rejected under no load at all. */
const NO_LOAD_LOSS = 4;
/**
 * A limit that is obeyed rejects little, and load falls after every rejection whatever its cause.
 * So the loss of chance follows the number of acceptances before a run, and is negative for few.
 */
const RANDOM_GAP_LOSS = { factor: 1.3, evenGap: 5 };
/** The least loss of chance for a run that a limit predicted, or if a limit is likely. */
const MIN_PREDICTED_RUN_LOSS = 0.4;
/** Random rejections seldom follow each other. */
const RANDOM_REPEAT_LOSS = { each: 0.5, max: 4 };
const EPSILON = 1e-6;

/** Both functions take an index in the log. */
export interface LoadModel {
  /** The load that the attempt met, without its own charge. */
  getLoad(index: number): number;
  /** What the attempt added to the load, or would have added. */
  getCharge(index: number): number;
}

export interface RejectionRun {
  readonly weight: number;
  readonly size: number;
  /** The number of acceptances since the run before. */
  readonly gap: number;
  /** Its rejections, less the acceptances among them and since the run before. */
  readonly excessRejectionCount: number;
  readonly isFailedProbe: boolean;
  /** Of its last rejection. */
  readonly failure: AttemptFailure;
  readonly lastIndex: number;
  /** Each rejection's index, and that of the last accepted attempt that may have overtaken it. */
  readonly rejections: readonly (readonly [index: number, overtakerIndex: number | null])[];
  /** The indexes of accepted attempts. */
  readonly before: readonly number[];
  readonly after: readonly number[];
}

/** The latest runs of rejections in a log, newest first, with the acceptances around them. */
export class Evidence {
  readonly entries: readonly Attempt[];
  readonly runs: readonly RejectionRun[];
  readonly #acceptedIndexes: readonly number[];

  /** Attempts from `undecidedIndex` may yet fail. Those within `jitterMs` can arrive in any order. */
  constructor({ entries }: AttemptLog, undecidedIndex: number, jitterMs: number) {
    const accepted: number[] = [];
    const groups: { indexes: number[]; startedAt: number; start: number; end: number }[] = [];
    for (const [index, { rejection, hasFailed, isFailedProbe, sentAt }] of entries.entries()) {
      if (!hasFailed && index < undecidedIndex) accepted.push(index);
      if (!rejection) continue;
      const last = groups.at(-1);
      // An attempt just before a failed probe may have been the probe, and taken its slot.
      while (
        isFailedProbe &&
        accepted.length > (last?.end ?? 0) + 1 &&
        (entries[accepted.at(-1) ?? 0]?.sentAt ?? 0) > sentAt - jitterMs
      )
        accepted.pop();
      const end = accepted.length;
      if (last && (last.end === end || sentAt - last.startedAt < 2 * jitterMs)) {
        last.indexes.push(index);
        last.end = end;
      } else groups.push({ indexes: [index], startedAt: sentAt, start: end, end });
    }
    this.entries = entries;
    this.#acceptedIndexes = accepted;
    const latest = groups.slice(-MAX_RUN_COUNT - 1).reverse();
    this.runs = latest.slice(0, MAX_RUN_COUNT).map(({ indexes, start, end }, age) => {
      const lastIndex = indexes.at(-1) ?? 0;
      const beforeCount = start - (latest[age + 1]?.end ?? 0);
      const afterCount = (latest[age - 1]?.start ?? accepted.length) - end;
      const gap = latest[age + 1] ? beforeCount : Math.max(beforeCount, RANDOM_GAP_LOSS.evenGap);
      // Rejections that are scattered through one burst count as one of their average.
      const isScattered = end - start > indexes.length;
      return {
        weight: RUN_DECAY ** age,
        size: isScattered ? 1 : indexes.length,
        excessRejectionCount: indexes.length - (gap + end - start),
        isFailedProbe: entries[indexes[0] ?? 0]?.isFailedProbe ?? false,
        gap: isScattered ? (gap + end - start) / indexes.length : gap,
        failure: entries[lastIndex]?.rejection?.failure as AttemptFailure,
        lastIndex,
        rejections: indexes
          .toSpliced(RUN_END_SIZE, indexes.length - 2 * RUN_END_SIZE)
          .map((index) => [index, findOvertaker(entries, index, jitterMs)] as const),
        before: sampleNeighbours(accepted, start - 1, -1, beforeCount),
        after: sampleNeighbours(accepted, end, 1, afterCount),
      };
    });
  }

  /** The `retryAfterMs` of every run, if there are several and it is the same. */
  get constantRetryAfterMs(): number | null {
    const [latest = null, ...earlier] = this.runs.map(({ failure }) => failure.retryAfterMs);
    return earlier.length > 0 && earlier.every((delayMs) => delayMs === latest) ? latest : null;
  }

  /** The sum of `getCharge` over the attempts that were accepted in the log's last `durationMs`. */
  sumAccepted(durationMs: number, getCharge: (attempt: Attempt) => number): number {
    const since = (this.entries.at(-1)?.sentAt ?? 0) - durationMs;
    let sum = 0;
    for (const index of this.#acceptedIndexes) {
      const attempt = this.entries[index] as Attempt;
      if (attempt.sentAt > since) sum += getCharge(attempt);
    }
    return sum;
  }

  /** Returns `Infinity` as soon as the loss exceeds `maxLoss`. */
  getLoss(model: LoadModel, maxLoss = Infinity): number {
    let loss = 0;
    for (const run of this.runs) {
      const { load, charge } = getMinRejectedLoad(run, model);
      const rejectedLoad = load + charge - EPSILON;
      const beforeLoss = Math.log1p(countInversions(run.before, model, rejectedLoad));
      const afterLoss = Math.log1p(countInversions(run.after, model, rejectedLoad));
      loss += run.weight * (beforeLoss + afterLoss + (load > EPSILON ? 0 : NO_LOAD_LOSS));
      if (loss > maxLoss) return Infinity;
    }
    return loss;
  }

  /** The loss of the explanation that rejections do not depend on any load. */
  getRandomLoss(isLimitLikely: boolean): number {
    return this.sumOverRuns(({ gap, size, isFailedProbe }) => {
      const gapLoss = RANDOM_GAP_LOSS.factor * Math.log((gap + 1) / RANDOM_GAP_LOSS.evenGap);
      const repeatLoss = Math.min(RANDOM_REPEAT_LOSS.each * (size - 1), RANDOM_REPEAT_LOSS.max);
      return (
        (isFailedProbe || isLimitLikely ? Math.max(gapLoss, MIN_PREDICTED_RUN_LOSS) : gapLoss) +
        repeatLoss
      );
    });
  }

  sumOverRuns(getLoss: (run: RejectionRun) => number): number {
    return this.runs.reduce((sum, run) => sum + run.weight * getLoss(run), 0);
  }

  /** The highest load that was accepted, of those below the latest run's rejections. */
  getLimit(model: LoadModel): number {
    const [latest] = this.runs;
    if (!latest) return 0;
    const { load, charge } = getMinRejectedLoad(latest, model);
    const loads = this.runs
      .flatMap(({ before }) => before)
      .map((index) => model.getLoad(index) + model.getCharge(index));
    return Math.max(load, ...loads.filter((accepted) => accepted < load + charge - EPSILON));
  }
}

function findOvertaker(
  entries: readonly Attempt[],
  index: number,
  jitterMs: number,
): number | null {
  const latestAt = (entries[index]?.sentAt ?? 0) + jitterMs;
  let overtakerIndex = null;
  for (let next = index + 1; (entries[next]?.sentAt ?? Infinity) <= latestAt; next++) {
    if (!entries[next]?.hasFailed) overtakerIndex = next;
  }
  return overtakerIndex;
}

function sampleNeighbours(
  indexes: readonly number[],
  start: number,
  direction: 1 | -1,
  count: number,
): number[] {
  const sample = [];
  for (let offset = 0; offset < Math.max(count, NEIGHBOUR_COUNT);) {
    const index = indexes[start + direction * offset];
    if (index === undefined) break;
    sample.push(index);
    offset = offset < NEIGHBOUR_COUNT ? offset + 1 : Math.ceil(offset * NEIGHBOUR_STRIDE_FACTOR);
  }
  return sample;
}

function getMinRejectedLoad(run: RejectionRun, model: LoadModel): { load: number; charge: number } {
  let min = { load: Infinity, charge: 0 };
  for (const [index, overtaker] of run.rejections) {
    const overtakenLoad =
      overtaker === null ? 0 : model.getLoad(overtaker) + model.getCharge(overtaker);
    const load = Math.max(model.getLoad(index), overtakenLoad);
    const charge = model.getCharge(index);
    if (load + charge < min.load + min.charge) min = { load, charge };
  }
  return min;
}

function countInversions(indexes: readonly number[], model: LoadModel, minLoad: number): number {
  let count = 0;
  for (const index of indexes)
    if (model.getLoad(index) + model.getCharge(index) >= minLoad) count++;
  return count;
}
