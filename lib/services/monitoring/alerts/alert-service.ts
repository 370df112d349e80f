import { randomBytes } from "node:crypto";
import {
  type Alert,
  type AlertPatch,
  alertDefaults,
  type CreatedAlert,
  type Delivery,
  type NewAlert,
} from "#contract/alerts.ts";
import type { Page } from "#contract/fields.ts";
import { waitWithTimeout } from "#core/clock.ts";
import { HeadgateError } from "#core/errors.ts";
import type { AlertRow } from "#db/queries/alerts.ts";
import type { PageQuery } from "#db/queries/rows.ts";
import type { AuditLog, PreparedChange } from "#services/auth/audit-log.ts";
import { describeChange } from "#services/auth/field-changes.ts";
import { getOrThrow } from "#services/config/views.ts";
import { AlertChannel, type AlertChannelDependencies } from "./channel.ts";
import { buildTestPayload } from "./payloads.ts";

export const MAX_ALERTS = 20;

type Dependencies = AlertChannelDependencies & { readonly auditLog: AuditLog };
type AlertRule = AlertChannel["rule"];
type SecretField = { readonly secret?: string };

export function assertAlertCount(alertCount: number): void {
  if (alertCount <= MAX_ALERTS) return;
  throw new HeadgateError("conflict", `There can be at most ${MAX_ALERTS} alerts`);
}

function applyDefaults({ events, callWaitMs, activityWaitMs }: AlertPatch): typeof alertDefaults {
  return {
    events: events ?? alertDefaults.events,
    callWaitMs: callWaitMs ?? alertDefaults.callWaitMs,
    activityWaitMs: activityWaitMs ?? alertDefaults.activityWaitMs,
  };
}

/** The configured alerts. A change takes effect only after it is committed. */
export class AlertService {
  readonly channels = new Map<string, AlertChannel>();
  readonly #dependencies: Dependencies;

  static async load(dependencies: Dependencies): Promise<AlertService> {
    const alerts = new AlertService(dependencies);
    const { storage, cipher } = dependencies;
    for (const row of await storage.lookup.selectAlerts()) {
      // Checked now, because a delivery runs on a timer, where the error would end the process.
      for (const encrypted of [row.encryptedUrl, row.encryptedSecret])
        cipher.decryptStored(encrypted, `alert "${row.name}"`);
      alerts.#openChannel(row);
    }
    return alerts;
  }

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  async list(query: PageQuery): Promise<Page<Alert>> {
    const { items, nextCursor } = await this.#dependencies.storage.read.selectAlertPage(query);
    return { items: items.flatMap(({ id }) => this.channels.get(id)?.getView() ?? []), nextCursor };
  }

  get(id: string): Alert {
    return getOrThrow(this.channels, id, "alert").getView();
  }

  async create(alert: NewAlert): Promise<CreatedAlert> {
    const { id, secret } = await this.#dependencies.auditLog.commit(() => {
      assertAlertCount(this.channels.size + 1);
      return this.prepareCreate(alert);
    });
    return { ...this.get(id), secret };
  }

  async update(id: string, patch: AlertPatch): Promise<Alert> {
    await this.#dependencies.auditLog.commit(() => this.prepareUpdate(id, patch));
    return this.get(id);
  }

  async remove(id: string): Promise<void> {
    await this.#dependencies.auditLog.commit(() => this.prepareRemove(id));
  }

  prepareCreate({
    name,
    url,
    secret = `whsec_${randomBytes(32).toString("base64")}`,
    ...rule
  }: NewAlert & SecretField): PreparedChange & Pick<CreatedAlert, "id" | "secret"> {
    const { cipher, clock } = this.#dependencies;
    const row: AlertRow = {
      id: `alert_${randomBytes(8).toString("hex")}`,
      name,
      ...applyDefaults(rule),
      encryptedUrl: cipher.encrypt(url),
      encryptedSecret: cipher.encrypt(secret),
      createdAt: clock.now(),
      progress: { causes: {}, pending: [], lastDelivery: null },
    };
    return {
      id: row.id,
      secret,
      changes: this.#describeChange(row, undefined, row),
      writes: [["insertAlert", row]],
      publish: () => this.#openChannel(row),
    };
  }

  prepareUpdate(id: string, { url, secret, ...patch }: AlertPatch & SecretField): PreparedChange {
    const { cipher } = this.#dependencies;
    const channel = getOrThrow(this.channels, id, "alert");
    const patched = { ...channel.rule, ...patch };
    const rule = { ...patched, ...applyDefaults(patched) };
    if (url !== undefined) rule.encryptedUrl = cipher.encrypt(url);
    if (secret !== undefined) rule.encryptedSecret = cipher.encrypt(secret);
    return {
      changes: this.#describeChange(rule, channel.rule, rule),
      writes: [["updateAlert", id, rule]],
      publish: () => channel.setRule(rule),
    };
  }

  prepareRemove(id: string): PreparedChange {
    const channel = getOrThrow(this.channels, id, "alert");
    return {
      changes: this.#describeChange(channel.rule, channel.rule, undefined),
      writes: [["deleteAlert", id]],
      publish: () => {
        channel.close();
        this.channels.delete(id);
      },
    };
  }

  test(id: string): Promise<Delivery> {
    const { outbox, rule } = getOrThrow(this.channels, id, "alert");
    return outbox.sendMessageOnce(buildTestPayload(rule.name));
  }

  /** Call before `close`. Waits up to `timeoutMs` for the messages in flight, so none is sent twice. */
  async drain(timeoutMs: number): Promise<void> {
    const drained = Promise.all(this.channels.values().map(({ outbox }) => outbox.drain()));
    await waitWithTimeout(drained, timeoutMs, this.#dependencies.clock);
  }

  /** A message in flight stays pending, and is sent again after the next start. */
  close(): void {
    for (const channel of this.channels.values()) {
      channel.flush();
      channel.close();
    }
  }

  #describeChange(
    { id, name }: AlertRule,
    ...versions: (AlertRule | undefined)[]
  ): PreparedChange["changes"] {
    const { cipher } = this.#dependencies;
    const [from, to] = versions.map((rule) => {
      if (!rule) return undefined;
      const [url, secret] = [
        cipher.decrypt(rule.encryptedUrl),
        cipher.decrypt(rule.encryptedSecret),
      ];
      return { name: rule.name, url, secret, ...applyDefaults(rule) };
    });
    const identity = { resource: "alert" as const, parent: null, name, resourceId: id };
    return describeChange(identity, from, to, { name, ...alertDefaults });
  }

  #openChannel(row: AlertRow): AlertChannel {
    return this.channels.getOrInsert(row.id, new AlertChannel(row, this.#dependencies));
  }
}
