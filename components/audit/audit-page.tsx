"use client";

import type { ReactNode } from "react";
import type { AuditEntry } from "#contract/audit.ts";
import { resourceKinds } from "#contract/resource-kinds.ts";
import { usePagedList } from "../filters/history-queries.ts";
import { ShowMore } from "../filters/record-list.tsx";
import { useFilters } from "../filters/url-state.ts";
import { formatDateTime } from "../format/times.ts";
import { Badge } from "../ui/badge.tsx";
import { Card } from "../ui/card.tsx";
import { Select } from "../ui/controls.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { PageHeader } from "../ui/page-header.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";

const actionBadges = {
  create: <Badge tone="good">Created</Badge>,
  update: <Badge tone="accent">Changed</Badge>,
  delete: <Badge tone="bad">Deleted</Badge>,
};

function formatValue(value: unknown): string {
  return Array.isArray(value) ? JSON.stringify(value) : String(value ?? "none");
}

function formatActor(actor: string): string {
  if (actor === "admin") return "Admin token";
  return actor === "server" ? "Config file at start" : `Browser ${actor}`;
}

function EntryRow({ entry }: { entry: AuditEntry }): ReactNode {
  const { action, resource, parent, name, fields, actor, address, request } = entry;
  const isRevocation = resource === "key" && action === "delete";
  return (
    <li className="wrap-anywhere grid gap-x-6 gap-y-1 px-4 py-3 md:grid-cols-[minmax(0,1fr)_18rem]">
      <div>
        <p>
          {isRevocation ? <Badge tone="bad">Revoked</Badge> : actionBadges[action]}{" "}
          {resource.replace("_", " ")}{" "}
          <span className="font-medium" title={entry.resourceId ?? undefined}>
            {parent === null ? name : `${parent}/${name}`}
          </span>
        </p>
        {fields.map(({ field, from, to }) => (
          <p key={field} className="mt-1 font-mono text-xs">
            <span className="text-muted">{field}: </span>
            {action === "update" && `${formatValue(from)} → `}
            {formatValue(to)}
          </p>
        ))}
      </div>
      <div className="text-muted text-xs md:text-right">
        <time dateTime={entry.changedAt}>{formatDateTime(entry.changedAt)}</time>
        <p>{address ? `${formatActor(actor)}, from ${address}` : formatActor(actor)}</p>
        <p>{request}</p>
      </div>
    </li>
  );
}

export function AuditPage(): ReactNode {
  const filters = useFilters(["resource"]);
  const resource = resourceKinds.find((kind) => kind === filters.values.resource);
  const list = usePagedList(["audit", resource], null, (client, page) =>
    client.audit.list({ ...page, resource }),
  );
  const emptyState = (
    <EmptyState title={resource ? "No changes match" : "No changes yet"}>
      Each change to the configuration, a key or an alert appears here.
    </EmptyState>
  );
  return (
    <>
      <PageHeader
        title="Audit log"
        description="Who changed the configuration, keys and alerts, and when. Secrets show as ***."
        actions={
          <Select
            aria-label="Resource"
            value={resource ?? ""}
            onChange={({ target }) => filters.set("resource", target.value)}
          >
            <option value="">All resources</option>
            {resourceKinds.map((kind) => (
              <option key={kind} value={kind}>
                {kind.replace("_", " ")}
              </option>
            ))}
          </Select>
        }
      />
      <Card flush>
        <QueryPanel query={list} empty={(entries) => entries.length === 0 && emptyState}>
          {(entries) => (
            <>
              <ul aria-label="Changes" className="divide-y">
                {entries.map((entry) => (
                  <EntryRow key={entry.id} entry={entry} />
                ))}
              </ul>
              <ShowMore list={list} label="Show older changes" />
            </>
          )}
        </QueryPanel>
      </Card>
    </>
  );
}
