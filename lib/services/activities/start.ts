import type { StartActivity } from "#contract/activities.ts";
import type { Configuration, ConfigurationSource } from "#contract/config-snapshot.ts";
import type { KeyPolicy } from "#contract/keys.ts";
import type { Principal } from "#contract/principal.ts";
import { createInvalidFieldsError } from "#contract/validate.ts";
import type { Clock } from "#core/clock.ts";
import { createKeyRevokedError, HeadgateError } from "#core/errors.ts";
import type { ActivityRow } from "#db/schema/activities.ts";
import { getScopeError } from "#services/auth/key-policy.ts";
import { createActivityRow } from "#services/history/activity-row.ts";
import { ActivityState } from "./activity-state.ts";
import { MAX_CHILDREN, MAX_DEPTH, MAX_QUEUED, MAX_UNFINISHED } from "./bounds.ts";
import type { DedupKeys } from "./dedup.ts";
import type { ActivityLifecycle } from "./lifecycle.ts";
import type { LongPollRegistry } from "./long-polls.ts";
import type { ActivityRegistry } from "./registry.ts";
import type { SlotManager } from "./slots.ts";
import type { SubjectRegistry } from "./subjects.ts";

interface StartDependencies {
  readonly registry: ActivityRegistry;
  readonly subjects: SubjectRegistry;
  readonly slots: SlotManager;
  readonly lifecycle: ActivityLifecycle;
  readonly polls: LongPollRegistry;
  readonly dedupKeys: DedupKeys;
  readonly configuration: ConfigurationSource;
  readonly clock: Clock;
  readonly isKeyActive: (keyId: string) => boolean;
  readonly getKeyPolicy: (keyId: string) => KeyPolicy | null;
}

export function splitModel(model: string): { providerId: string; modelName: string } {
  const slashIndex = model.indexOf("/");
  return { providerId: model.slice(0, slashIndex), modelName: model.slice(slashIndex + 1) };
}

function assertAcceptsChild(parent: ActivityState, principal: Principal): void {
  if (parent.haltedBy) throw parent.haltedBy.createEndedError();
  parent.assertKeyNotExpired(principal);
  if (parent.ancestorChain.length >= MAX_DEPTH) {
    throw createInvalidFieldsError({ parentId: `Activities nest at most ${MAX_DEPTH} deep` });
  }
  if (parent.childCount >= MAX_CHILDREN) {
    throw createInvalidFieldsError({ parentId: `It has the maximum of ${MAX_CHILDREN} children` });
  }
}

/** The timings are fixed here, because the client schedules its heartbeats by the response. */
function createRow(
  start: StartActivity,
  parent: ActivityRow | undefined,
  { settings, categories }: Configuration,
  { id, keyId, createdAt }: Pick<ActivityRow, "id" | "keyId" | "createdAt">,
): ActivityRow {
  const category = categories.get(start.category ?? "");
  const model = start.model ?? category?.model ?? null;
  return createActivityRow({
    id,
    origin: "managed",
    keyId: parent?.keyId ?? keyId,
    status: "queued",
    createdAt,
    project: start.project ?? parent?.project ?? null,
    agentType: start.agentType ?? null,
    subject: start.subject ?? parent?.subject ?? null,
    category: start.category ?? null,
    model,
    ...(model === null ? {} : splitModel(model)),
    parentId: parent?.id ?? null,
    priority: start.priority ?? parent?.priority ?? "normal",
    dedupKey: start.dedupKey ?? null,
    maxTokens: start.maxTokens ?? null,
    ifBusy: start.ifBusy ?? "queue",
    waitMs: start.waitMs ?? 0,
    initialWaitMs: start.initialWaitMs ?? category?.initialWaitMs ?? settings.initialWaitMs,
    pollIntervalMs: start.pollIntervalMs ?? category?.pollIntervalMs ?? settings.pollIntervalMs,
    timeoutMs: start.timeoutMs ?? category?.timeoutMs ?? settings.timeoutMs,
  });
}

function assertCapacity(slots: SlotManager, activity: ActivityState): void {
  const isBlocked = slots.getBlockers(activity).length > 0;
  if (isBlocked && activity.row.ifBusy === "reject") {
    const message = `No slot is free in these limits: ${slots.describeBlockers(activity)}`;
    throw new HeadgateError("busy", message);
  }
  const isQueueFull = isBlocked && slots.queuedCount >= MAX_QUEUED;
  if (!isQueueFull && slots.unfinishedCount <= MAX_UNFINISHED) return;
  const bound = isQueueFull ? `${MAX_QUEUED} queued` : `${MAX_UNFINISHED} unfinished`;
  const message = `The maximum of ${bound} activities is reached`;
  throw new HeadgateError("queue_full", message, { retryAfterMs: 5000 });
}

/** Returns the activity that an earlier start with the same id created, if there is one. */
export async function startActivity(
  dependencies: StartDependencies,
  start: StartActivity,
  principal: Principal,
  defaultId: string,
): Promise<{ activity: ActivityState; isNew: boolean }> {
  const { registry, subjects, slots, dedupKeys, configuration, clock } = dependencies;
  const { keyId } = principal;
  using _pin = registry.pin();
  await registry.assertKeyActivityExists(principal);
  const existing = start.id ? await registry.load(start.id) : undefined;
  if (existing?.isAccessibleTo(principal)) return { activity: existing, isNew: false };
  if (existing) {
    throw new HeadgateError("conflict", "This id is not available", { fields: { id: "Is taken" } });
  }
  const parentId = start.parentId ?? principal.activityId;
  const parent = parentId ? await registry.loadAccessible(parentId, principal) : null;
  const row = createRow(start, parent?.row, configuration.current, {
    id: start.id ?? defaultId,
    keyId,
    createdAt: clock.now(),
  });
  const policy = dependencies.getKeyPolicy(keyId);
  const scopeError = policy && getScopeError(policy, row.providerId, row.modelName);
  if (scopeError) throw scopeError;
  row.project ??= policy?.project ?? null;
  const subject = await subjects.loadOwn(row, parent);
  // During those loads, another request may have taken the id, revoked the key or ended the parent.
  if (registry.get(row.id))
    return startActivity(dependencies, { ...start, id: row.id }, principal, defaultId);
  if (!dependencies.isKeyActive(keyId)) throw createKeyRevokedError(keyId);
  if (parent) assertAcceptsChild(parent, principal);
  dependencies.polls.assertNotFull(start.waitMs ?? 0);
  row.wasteCause = parent?.row.wasteCause ?? null;
  const activity = new ActivityState(row, parent, subject, () => clock.monotonicNow());
  dedupKeys.assertNotDuplicate(activity, principal);
  subjects.assertAvailable(activity);
  slots.claim(activity);
  try {
    assertCapacity(slots, activity);
    dedupKeys.add(row, activity.monotonic.createdAt);
    await dependencies.lifecycle.begin(activity);
  } catch (error) {
    dedupKeys.release(activity);
    slots.release([activity]);
    throw error;
  }
  return { activity, isNew: true };
}
