"use client";

import type { ReactNode } from "react";
import type { Live } from "#contract/live.ts";
import { usePools } from "../api/queries.ts";
import { LimitEditor } from "../limits/limit-editor.tsx";
import { PoolList } from "../pools/pool-list.tsx";
import { ProviderList } from "../providers/provider-list.tsx";
import { ReplicasCard } from "../replicas/replicas-card.tsx";
import { ButtonLink } from "../ui/button.tsx";
import { Card } from "../ui/card.tsx";
import { PageHeader } from "../ui/page-header.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";
import { ActivityLimits } from "./activity-limits.tsx";
import { LiveActivitiesCard } from "./live-activities.tsx";
import { LiveCallsCard } from "./live-calls.tsx";
import { RefreshRate } from "./refresh-rate.tsx";
import { useLive } from "./use-live.ts";

function LivePoolsCard(): ReactNode {
  return (
    <Card flush title="Pools">
      <QueryPanel query={usePools()}>{(pools) => <PoolList pools={pools} />}</QueryPanel>
    </Card>
  );
}

function LiveCards({ live }: { live: Live }): ReactNode {
  const globalLimit = (
    <>
      <span className="text-muted text-xs">All providers together</span>
      <LimitEditor
        label="Limit of all providers together"
        target={{ kind: "setting", field: "callConcurrency" }}
        value={live.global.concurrency}
      />
    </>
  );
  return (
    <>
      <Card flush id="calls" title="Call limits" actions={globalLimit}>
        <ProviderList emptyAction={<ButtonLink href="/providers">Go to providers</ButtonLink>} />
      </Card>
      {live.pools.length > 0 && <LivePoolsCard />}
      <ReplicasCard now={Date.parse(live.now)} />
      <Card flush title="Calls">
        <LiveCallsCard live={live} />
      </Card>
      <div id="activities" className="flex flex-col gap-4">
        {live.activities.limits.length > 0 && (
          <Card flush title="Activity limits">
            <ActivityLimits limits={live.activities.limits} />
          </Card>
        )}
        <Card flush title="Activities">
          <LiveActivitiesCard now={Date.parse(live.now)} />
        </Card>
      </div>
    </>
  );
}

export function LivePage(): ReactNode {
  return (
    <>
      <PageHeader
        title="Live"
        description="Running and queued work, and the limits that it waits for."
        actions={<RefreshRate />}
      />
      <QueryPanel query={useLive()}>{(live) => <LiveCards live={live} />}</QueryPanel>
    </>
  );
}
