import type { ReactNode } from "react";
import type { LivePool, MemberState } from "#contract/live.ts";
import type { Pool } from "#contract/pools.ts";
import { useProviderLabels } from "../api/labels.ts";
import { joinLabels } from "../format/names.ts";
import { formatCount } from "../format/numbers.ts";
import { ConcurrencyUsage, Queue } from "../live/usage.tsx";
import { useLive } from "../live/use-live.ts";
import { Badge, type Tone } from "../ui/badge.tsx";
import { Link } from "../ui/link.tsx";
import { Paginated } from "../ui/paginated.tsx";
import { type Column, NameCell, Table } from "../ui/table.tsx";

type LiveMember = LivePool["members"][number];

const stateBadges: Record<MemberState, [Tone, string]> = {
  available: ["good", "Available"],
  paused: ["warn", "Paused"],
  cooling_down: ["warn", "Backing off"],
  down: ["bad", "Unavailable"],
  out_of_quota: ["bad", "Out of quota"],
  key_rejected: ["bad", "Key rejected"],
};

function MemberName({ member: { provider, state } }: { member: LiveMember }): ReactNode {
  const [tone, text] = stateBadges[state];
  return (
    <div className="flex flex-wrap items-center gap-x-2">
      <NameCell>
        <Link href={`/providers/${provider}`} className="link">
          {useProviderLabels()(provider)}
        </Link>
      </NameCell>
      <Badge tone={tone}>{text}</Badge>
    </div>
  );
}

const columns: Column<LiveMember>[] = [
  { header: "Member", cell: (member) => <MemberName member={member} /> },
  { header: "Weight", wideOnly: true, cell: ({ weight }) => weight },
  {
    header: "Running",
    cell: ({ running, concurrency }) => <ConcurrencyUsage running={running} limit={concurrency} />,
  },
  { header: "Queued", cell: ({ queued }) => <Queue queued={queued} oldestWaitMs={null} /> },
];

interface PoolListProps {
  pools: readonly Pool[];
  renderActions?: (pool: Pool) => ReactNode;
}

/** Each pool, with the load and the state of its members. */
export function PoolList({ pools, renderActions }: PoolListProps): ReactNode {
  const livePools = useLive().data?.pools;
  return (
    <Paginated
      label="Pools"
      items={pools.toSorted((a, b) => a.label.localeCompare(b.label))}
      getSearchText={({ id, label }) => joinLabels(id, label)}
      pageSize={5}
    >
      {(pagePools) => (
        <ul className="divide-y">
          {pagePools.map((pool) => {
            const live = livePools?.find(({ id }) => id === pool.id);
            const queued = live?.queued ? `${formatCount(live.queued)} queued` : false;
            return (
              <li key={pool.id} aria-label={pool.label}>
                <div className="flex flex-wrap items-center justify-between gap-2 px-4 pt-3 pb-1">
                  <div className="wrap-anywhere min-w-0">
                    <h3 className="font-medium">{pool.label}</h3>
                    <p className="text-muted text-xs">
                      {joinLabels(`/p/${pool.id}`, pool.strategy, queued)}
                    </p>
                  </div>
                  <div className="flex items-center gap-1">{renderActions?.(pool)}</div>
                </div>
                <Table
                  label={`Members of ${pool.label}`}
                  columns={columns}
                  rows={live?.members ?? []}
                  rowKey={({ provider }) => provider}
                />
              </li>
            );
          })}
        </ul>
      )}
    </Paginated>
  );
}
