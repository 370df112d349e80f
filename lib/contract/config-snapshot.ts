import type * as z from "zod";
import type { Emitter } from "#core/emitter.ts";
import type { CallLimits, ProviderLimits, TpmAccounting } from "./admission.ts";
import type { Category, settingsSchema } from "./config.ts";
import type { ErrorRule } from "./error-rules.ts";
import type { Pool } from "./pools.ts";
import type { Model, ProviderKind } from "./providers.ts";

/** `null` inherits from the next level up. */
export type ActivityOverride = Model["activityConcurrency"];

/** US dollars per million tokens; `null` selects the bundled price. */
export type ModelPrices = Readonly<Pick<Model, "inputPrice" | "cachedInputPrice" | "outputPrice">>;

export interface ModelConfiguration extends CallLimits, ModelPrices {
  readonly activityConcurrency: ActivityOverride;
}

/** Contains plaintext secrets: never log it or include it in a response. */
export interface ProviderConfiguration extends ProviderLimits {
  readonly label: string;
  readonly kind: ProviderKind;
  /** Normalised: no trailing slash and no endpoint suffix. It may have a query. */
  readonly baseUrl: string;
  readonly apiKey: string | null;
  /** Lower-case names. */
  readonly headers: Readonly<Record<string, string>>;
  readonly activityConcurrency: ActivityOverride;
  /** `null` selects the default for `baseUrl` and `kind`. */
  readonly tpmAccounting: TpmAccounting | null;
  readonly errorRules: ErrorRule[];
  readonly timeoutMs: number;
  readonly maxAttempts: number | null;
  readonly allowAllPaths: boolean;
  readonly createdAt: number;
  readonly models: ReadonlyMap<string, ModelConfiguration>;
}

export interface PoolConfiguration extends Readonly<Omit<Pool, "kind" | "createdAt">> {
  readonly createdAt: number;
}

export interface ProjectConfiguration {
  readonly concurrency: number | null;
  readonly agentTypes: ReadonlyMap<string, { readonly concurrency: number | null }>;
}

export type CategoryConfiguration = Readonly<Omit<Category, "name">>;

export type Settings = Readonly<z.infer<typeof settingsSchema>>;

/** Everything an operator has set. It is immutable: each change creates a new snapshot. */
export interface Configuration {
  readonly settings: Settings;
  readonly providers: ReadonlyMap<string, ProviderConfiguration>;
  readonly pools: ReadonlyMap<string, PoolConfiguration>;
  readonly projects: ReadonlyMap<string, ProjectConfiguration>;
  readonly categories: ReadonlyMap<string, CategoryConfiguration>;
}

export interface ConfigurationSource {
  readonly current: Configuration;
  /** Emits each later snapshot, once it is committed and before the response to the write. */
  readonly changes: Emitter<Configuration>;
}
