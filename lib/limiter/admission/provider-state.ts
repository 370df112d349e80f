import type { Clock } from "#core/clock.ts";
import type { EstimatorState } from "../adaptive/limit-estimator.ts";
import type { TokenHistory } from "../adaptive/token-predictor.ts";
import type { LimitSetState } from "../constraints/limit-set.ts";
import type { GrantId } from "./grant-counter.ts";
import type { ProviderQueue } from "./provider-queue.ts";

/** Increase it whenever the shape or the meaning of any part of `ProviderState` changes. */
const STATE_VERSION = 2;

/** A change that is made this long after an export must be exported at once. */
export const MAX_UNSAVED_MS = 2000;

interface ScopeState {
  readonly model: string | null;
  readonly credential: string | null;
  readonly usedAt: number;
  readonly tokenHistory: TokenHistory;
  readonly estimator: EstimatorState;
}

/** JSON data. Every time inside it is a reading of the exporting process's monotonic clock. */
export interface ProviderState {
  readonly version: number;
  /** The moment of the export, in wall time and in monotonic time. */
  readonly exportedAt: number;
  readonly exportedAtMonotonic: number;
  readonly rates: LimitSetState;
  readonly modelRates: readonly (readonly [model: string, LimitSetState])[];
  /** The last grants that the rates include. */
  readonly grants?: readonly GrantId[];
  readonly resumedAt?: number | null;
  readonly upstreamDigest: string;
  readonly hasServed: boolean;
  readonly scopes: readonly ScopeState[];
}

export function exportProviderState(
  { limits, own, scopes, grants, resumedAt }: ProviderQueue,
  clock: Clock,
): ProviderState {
  const now = clock.monotonicNow();
  return {
    version: STATE_VERSION,
    exportedAt: clock.now(),
    exportedAtMonotonic: now,
    rates: own.exportState(now),
    modelRates: Array.from(limits.models.keys(), (model) => [
      model,
      scopes.getModelLimits(model).exportState(now),
    ]),
    grants: grants.exportState(),
    resumedAt,
    upstreamDigest: limits.upstreamDigest,
    hasServed: scopes.hasServed,
    scopes: Array.from(
      scopes.scopes,
      ({ model, credential, usedAt, tokenPredictor, estimator }) => ({
        model,
        credential,
        usedAt,
        tokenHistory: { ...tokenPredictor.history },
        estimator: estimator.exportState(now),
      }),
    ),
  };
}

/** State of another version is ignored. So is what was learned from another URL or key. */
export function restoreProviderState(
  provider: ProviderQueue,
  state: ProviderState,
  clock: Clock,
): void {
  if (state.version !== STATE_VERSION) return;
  const { limits, own, scopes, grants } = provider;
  // If the wall clock went back, no time is taken to have passed.
  const elapsedMs = Math.max(0, clock.now() - state.exportedAt);
  const offsetMs = clock.monotonicNow() - elapsedMs - state.exportedAtMonotonic;
  grants.restoreState(state.grants ?? []);
  provider.resumedAt = state.resumedAt ? state.resumedAt + offsetMs : null;
  const unsavedAt = clock.monotonicNow() - Math.max(0, elapsedMs - MAX_UNSAVED_MS);
  own.restoreState(state.rates, offsetMs, unsavedAt);
  for (const [model, rates] of state.modelRates)
    scopes.getModelLimits(model).restoreState(rates, offsetMs, unsavedAt);
  if (state.upstreamDigest !== limits.upstreamDigest) return;
  scopes.hasServed = state.hasServed;
  for (const { model, credential, usedAt, tokenHistory, estimator } of state.scopes) {
    const scope = scopes.enter(model, credential, clock.monotonicNow());
    scope.usedAt = usedAt + offsetMs;
    scope.tokenPredictor.history = { ...tokenHistory };
    scope.estimator.restoreState(estimator, offsetMs);
    scopes.leave(scope);
  }
}
