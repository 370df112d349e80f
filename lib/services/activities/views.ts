import {
  type Activity,
  type ActivityDetail,
  type ActivityQuery,
  activitySchema,
  type LiveActivities,
  type LiveLimit,
} from "#contract/activities.ts";
import type { Page } from "#contract/fields.ts";
import { toIsoTime } from "#core/time.ts";
import type { ActivityRow } from "#db/schema/activities.ts";
import type { Storage } from "#db/storage.ts";
import type { ActivityState } from "./activity-state.ts";
import { MAX_LIVE_LIMITS } from "./bounds.ts";
import type { ActivityLimit } from "./limits.ts";
import type { ActivityRegistry } from "./registry.ts";
import type { SlotManager } from "./slots.ts";
import { splitModel } from "./start.ts";

type PublicFields = Pick<ActivityRow, keyof ActivityRow & keyof Activity>;

function pickPublicFields(row: ActivityRow): PublicFields {
  const entries = Object.entries(row).filter(([field]) => field in activitySchema.shape);
  return Object.fromEntries(entries) as PublicFields;
}

function toLiveLimit({ rule, used, max, queued, members }: ActivityLimit, now: number): LiveLimit {
  let oldestWaitMs: number | null = null;
  for (const { isQueued, monotonic } of queued > 0 ? members : []) {
    if (isQueued) oldestWaitMs = Math.max(oldestWaitMs ?? 0, now - monotonic.createdAt);
  }
  return { ...rule, used, max, queued, oldestWaitMs };
}

/** A subject's limit is shown only while something waits for it. The longest queues come first. */
export function toLiveView(
  slots: SlotManager,
  observedCount: number,
  now: number,
  listsLimits: boolean,
): LiveActivities {
  const limits = slots.limits.getAll();
  return {
    running: limits.find(({ rule }) => rule.limit === "global")?.used ?? 0,
    queued: slots.queuedCount,
    observed: observedCount,
    limits: (listsLimits ? limits : [])
      .filter(({ rule, isFull, queued }) => rule.limit !== "subject" || (isFull && queued > 0))
      .sort((a, b) => b.queued - a.queued || b.used - a.used)
      .slice(0, MAX_LIVE_LIMITS)
      .map((limit) => toLiveLimit(limit, now)),
  };
}

/** Activities as the API shows them. */
export class ActivityViews {
  readonly #storage: Storage;
  readonly #registry: ActivityRegistry;
  readonly #slots: SlotManager;

  constructor(storage: Storage, registry: ActivityRegistry, slots: SlotManager) {
    this.#storage = storage;
    this.#registry = registry;
    this.#slots = slots;
  }

  /** Uses the row in memory if there is one, since it may be newer than `stored`. */
  toView(stored: ActivityRow): Activity {
    const activity = stored.importId === null ? this.#registry.get(stored.id) : undefined;
    const row = activity?.row ?? stored;
    const view: Activity = {
      ...pickPublicFields(row),
      createdAt: toIsoTime(row.createdAt),
      startedAt: toIsoTime(row.startedAt),
      endedAt: toIsoTime(row.endedAt),
      wasted: row.wasteCause !== null,
    };
    if (!activity?.isQueued) return view;
    const blockedBy = this.#slots
      .getBlockers(activity)
      .map(({ rule: { limit, name }, used, max }) => ({ limit, name, used, max }));
    return { ...view, position: this.#slots.getPosition(activity), blockedBy };
  }

  async loadDetail({ row, childCount }: ActivityState): Promise<ActivityDetail> {
    const children = childCount > 0 ? await this.#storage.lookup.selectChildActivities(row.id) : [];
    return { ...this.toView(row), children: children.map((child) => this.toView(child.row)) };
  }

  /** Searches the stored rows, so flush the write queue first. */
  async list(query: ActivityQuery): Promise<Page<Activity>> {
    const resolvedQuery = await this.#resolveModel(query);
    const { items, nextCursor } = await this.#storage.read.selectActivityPage(resolvedQuery);
    return { items: items.map((row) => this.toView(row)), nextCursor };
  }

  /** A model's own name can contain a slash, so `provider/model` applies only if that has no match. */
  async #resolveModel(query: ActivityQuery): Promise<ActivityQuery> {
    const { model } = query;
    if (!model?.includes("/")) return query;
    const { providerId, modelName } = splitModel(model);
    if ((query.provider ?? providerId) !== providerId) return query;
    const { items } = await this.#storage.read.selectActivityPage({ model, limit: 1 });
    return items.length > 0 ? query : { ...query, provider: providerId, model: modelName };
  }
}
