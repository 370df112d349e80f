import { clsx } from "clsx";
import type { ReactNode } from "react";
import type { LimitStatus, LiveProvider } from "#contract/live.ts";
import type { Provider } from "#contract/providers.ts";
import { getClient } from "../api/client.ts";
import { useApiMutation, useProviders } from "../api/queries.ts";
import { joinLabels } from "../format/names.ts";
import { LimitEditor } from "../limits/limit-editor.tsx";
import { formatCallBlocker } from "../live/limit-names.ts";
import { Sparkline } from "../live/sparkline.tsx";
import { ConcurrencyUsage, Queue } from "../live/usage.tsx";
import { useLive } from "../live/use-live.ts";
import { useRole } from "../session/role.tsx";
import { Badge } from "../ui/badge.tsx";
import { Switch } from "../ui/controls.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { ErrorText } from "../ui/error-text.tsx";
import { Link } from "../ui/link.tsx";
import { Paginated } from "../ui/paginated.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";
import { type LearnedLimit, listModelLimits, listProviderLimits } from "./learned-limits.ts";
import { LimitNotices } from "./limit-notices.tsx";
import { StatusNotices } from "./status-notices.tsx";

function PauseSwitch({ provider }: { provider: Provider }): ReactNode {
  const pause = useApiMutation((paused: boolean) =>
    getClient().providers.update(provider.id, { paused }),
  );
  if (useRole() !== "admin") return <span>{provider.paused ? "Yes" : "No"}</span>;
  return (
    <div>
      <Switch
        aria-label={`Pause ${provider.label}`}
        title="Holds new calls in the queue"
        checked={pause.isPending ? pause.variables : provider.paused}
        onChange={({ target }) => pause.mutate(target.checked)}
      />
      <ErrorText error={pause.error} />
    </div>
  );
}

/** A table on a wide screen; on a narrow one each provider stacks and its cells get labels. */
const gridClass =
  "grid grid-cols-3 gap-x-4 gap-y-3 px-4 lg:grid-cols-[minmax(0,3fr)_minmax(0,1.2fr)_minmax(0,1.6fr)_7rem_8rem_2.5rem] lg:items-center";

const noticesClass = "col-span-full flex flex-col gap-2 text-xs empty:hidden";

const PAGE_SIZE = 10;

const headings = ["Provider", "Running", "Recent use", "Queued", "Limit", "Pause"];

function Cell({
  label,
  className,
  children,
}: {
  label: string;
  className?: string;
  children: ReactNode;
}): ReactNode {
  return (
    <dl className={clsx("min-w-0", className)}>
      <dt className="mb-1 text-muted text-xs lg:sr-only">{label}</dt>
      <dd>{children}</dd>
    </dl>
  );
}

function ModelRow({
  providerId,
  live,
  learnedLimits,
}: {
  providerId: string;
  live: LiveProvider["models"][number];
  learnedLimits: LearnedLimit[];
}): ReactNode {
  return (
    <div className={clsx(gridClass, "pb-3")}>
      <p className="wrap-anywhere col-span-full border-l-2 pl-3 text-muted lg:col-span-1">
        {live.model}
      </p>
      <Cell label="Running" className="col-span-2 lg:col-span-1">
        <ConcurrencyUsage running={live.running} limit={live.concurrency} />
      </Cell>
      <Cell label="Queued" className="lg:col-start-4">
        <Queue queued={live.queued} oldestWaitMs={null} />
      </Cell>
      <Cell label="Limit" className="col-span-2 lg:col-span-1">
        <LimitEditor
          label={`Limit of ${live.model}`}
          target={{ kind: "calls", providerId, model: live.model }}
          value={live.concurrency}
        />
      </Cell>
      <div className={noticesClass}>
        <LimitNotices
          providerId={providerId}
          model={live.model}
          learnedLimits={learnedLimits}
          reportedLimits={live.reportedLimits}
        />
      </div>
    </div>
  );
}

function isBusy({ running, queued, pausedUntil, unavailableSince }: LimitStatus): boolean {
  return running + queued > 0 || pausedUntil !== null || unavailableSince !== null;
}

/** The models that have a configured or a learned limit. */
function ModelRows({ provider, live }: { provider: Provider; live: LiveProvider }): ReactNode {
  const models = live.models
    .map((model) => ({ ...model, learnedLimits: listModelLimits(model, live, provider) }))
    .filter(({ concurrency, learnedLimits }) => concurrency !== null || learnedLimits.length > 0);
  return (
    <Paginated
      label={`Models of ${provider.label}`}
      items={models}
      getSearchText={({ model }) => model}
      isBusy={isBusy}
      pageSize={PAGE_SIZE}
    >
      {(pageModels) =>
        pageModels.map((model) => (
          <ModelRow
            key={model.model}
            providerId={provider.id}
            live={model}
            learnedLimits={model.learnedLimits}
          />
        ))
      }
    </Paginated>
  );
}

function ProviderRow({ provider }: { provider: Provider }): ReactNode {
  const { id, label } = provider;
  const { data } = useLive();
  const live = data?.providers.find((candidate) => candidate.id === id);
  const limit = live ? live.concurrency : provider.concurrency;
  return (
    <li aria-label={label}>
      <div className={clsx(gridClass, "py-3")}>
        <div className="col-span-full min-w-0 lg:col-span-1">
          <div className="flex flex-wrap items-center gap-x-2">
            <Link href={`/providers/${id}`} className="link wrap-anywhere min-w-0 font-medium">
              {label}
            </Link>
            {provider.paused && <Badge tone="warn">Paused</Badge>}
            {live?.unavailableSince ? (
              <Badge tone="bad">Unavailable</Badge>
            ) : (
              live?.pausedUntil && <Badge tone="warn">Backing off</Badge>
            )}
          </div>
          <p className="wrap-anywhere text-muted text-xs">
            /p/{id} → {provider.baseUrl}
          </p>
        </div>
        <Cell label="Running">
          {live && <ConcurrencyUsage running={live.running} limit={limit} />}
        </Cell>
        <Cell label="Recent use">
          <Sparkline samples={data?.trends.get(id) ?? []} limit={limit} />
        </Cell>
        <Cell label="Queued">
          {live && <Queue queued={live.queued} oldestWaitMs={live.oldestWaitMs} />}
        </Cell>
        <Cell label="Limit" className="col-span-2 lg:col-span-1">
          <LimitEditor
            label={`Limit of ${label}`}
            target={{ kind: "calls", providerId: id }}
            value={limit}
          />
        </Cell>
        <Cell label="Pause">
          <PauseSwitch provider={provider} />
        </Cell>
        {data && live && (
          <div className={noticesClass}>
            {live.blockedBy.length > 0 && (
              <p className="text-muted">
                The oldest queued call waits for:{" "}
                {joinLabels(...live.blockedBy.map(formatCallBlocker))}
              </p>
            )}
            <StatusNotices live={live} now={Date.parse(data.now)} maxWaitMs={provider.maxWaitMs} />
            <LimitNotices
              providerId={id}
              learnedLimits={listProviderLimits(live)}
              reportedLimits={live.reportedLimits}
            />
          </div>
        )}
      </div>
      {live && <ModelRows provider={provider} live={live} />}
    </li>
  );
}

export function ProviderRows({ providers }: { providers: readonly Provider[] }): ReactNode {
  return (
    <>
      <div
        aria-hidden="true"
        className={clsx(gridClass, "border-b py-2 font-medium text-muted text-xs max-lg:hidden")}
      >
        {headings.map((heading) => (
          <span key={heading}>{heading}</span>
        ))}
      </div>
      <ul className="divide-y">
        {providers.map((provider) => (
          <ProviderRow key={provider.id} provider={provider} />
        ))}
      </ul>
    </>
  );
}

export function ProviderList({ emptyAction }: { emptyAction?: ReactNode }): ReactNode {
  const busyIds = new Set(
    useLive()
      .data?.providers.filter(isBusy)
      .map(({ id }) => id),
  );
  return (
    <QueryPanel
      query={useProviders()}
      empty={(providers) =>
        providers.length === 0 && (
          <EmptyState title="No providers yet" action={emptyAction}>
            Add the account that your calls go to. Calls over its limit will then wait instead of
            failing.
          </EmptyState>
        )
      }
    >
      {(providers) => (
        <Paginated
          label="Providers"
          items={providers.toSorted((a, b) => a.label.localeCompare(b.label))}
          getSearchText={({ id, label }) => joinLabels(id, label)}
          isBusy={({ id }) => busyIds.has(id)}
          pageSize={PAGE_SIZE}
        >
          {(pageProviders) => <ProviderRows providers={pageProviders} />}
        </Paginated>
      )}
    </QueryPanel>
  );
}
