import type { ReactNode } from "react";
import type { Replica } from "#contract/replicas.ts";
import { useReplicas } from "../api/queries.ts";
import { formatCount } from "../format/numbers.ts";
import { formatDateTime, formatDuration } from "../format/times.ts";
import { useRefreshMs } from "../live/refresh-rate.tsx";
import { Badge, type Tone } from "../ui/badge.tsx";
import { Card } from "../ui/card.tsx";
import { type Column, NameCell, Table } from "../ui/table.tsx";

const STATE_BADGES: Record<Replica["state"], [label: string, tone: Tone]> = {
  connected: ["Connected", "good"],
  disconnected: ["Disconnected", "bad"],
  draining: ["Draining", "warn"],
};

function createColumns(leaderVersion: string | undefined, now: number): Column<Replica>[] {
  const renderVersion = ({ version }: Replica): ReactNode =>
    version === leaderVersion ? version : <Badge tone="warn">{version} differs</Badge>;
  const formatLastContact = ({ lastContactAt }: Replica): string => {
    const ageSeconds = Math.floor((now - Date.parse(lastContactAt)) / 1000);
    return ageSeconds < 2 ? "Just now" : `${formatDuration(ageSeconds * 1000)} ago`;
  };
  return [
    {
      header: "Replica",
      cell: (replica) => (
        <NameCell
          detail={
            <>
              {replica.role === "leader" ? <Badge tone="accent">Leader</Badge> : "Follower"}{" "}
              <span className="md:hidden">{renderVersion(replica)}</span>
            </>
          }
        >
          {replica.url?.replace("http://", "")}
        </NameCell>
      ),
    },
    {
      header: "State",
      cell: (replica) => {
        const [label, tone] = STATE_BADGES[replica.state];
        return (
          <>
            <Badge tone={tone}>{label}</Badge>
            <p className="text-muted text-xs md:hidden">{formatLastContact(replica)}</p>
          </>
        );
      },
    },
    { header: "Version", wideOnly: true, cell: renderVersion },
    { header: "Started", wideOnly: true, cell: ({ startedAt }) => formatDateTime(startedAt) },
    { header: "Last contact", wideOnly: true, cell: formatLastContact },
    {
      header: "Running",
      alignRight: true,
      cell: ({ runningCalls, queuedCalls }) => (
        <>
          {formatCount(runningCalls)}
          {queuedCalls > 0 && (
            <p className="text-warn text-xs md:hidden">{formatCount(queuedCalls)} queued</p>
          )}
        </>
      ),
    },
    {
      header: "Queued",
      alignRight: true,
      wideOnly: true,
      cell: ({ queuedCalls }) => formatCount(queuedCalls),
    },
  ];
}

/** Renders nothing for a server that uses SQLite. `now` is the leader's time. */
export function ReplicasCard({ now }: { now: number }): ReactNode {
  const replicas = useReplicas(useRefreshMs());
  if (replicas.length === 0) return null;
  const leader = replicas.find(({ role }) => role === "leader");
  return (
    <Card flush id="replicas" title="Replicas">
      <Table
        label="Replicas"
        columns={createColumns(leader?.version, now)}
        rows={replicas.toSorted((a, b) => String(a.url).localeCompare(String(b.url)))}
        rowKey={({ id }) => id}
      />
    </Card>
  );
}
