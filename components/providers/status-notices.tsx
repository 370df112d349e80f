import type { ReactNode } from "react";
import type { LiveProvider } from "#contract/live.ts";
import type { LimitCause } from "#contract/live-view.ts";
import { MINUTE_MS } from "#core/time.ts";
import { getClient } from "../api/client.ts";
import { buildPageLink, buildProviderFieldLink } from "../filters/list-links.ts";
import { formatList } from "../format/names.ts";
import { formatCountWithNoun } from "../format/numbers.ts";
import { formatDuration, formatRecentTime } from "../format/times.ts";
import { AdminOnly } from "../session/role.tsx";
import { ActionButton } from "../ui/action-button.tsx";
import { ButtonLink } from "../ui/button.tsx";
import { Notice } from "../ui/notice.tsx";

/** A notice for a shorter cooldown would only cause layout shifts. */
const MIN_NOTICE_COOLDOWN_MS = 5000;
const OVERLOAD_NOTICE_MS = 5 * MINUTE_MS;

interface StatusProps {
  live: LiveProvider;
  /** The server's time. */
  now: number;
  maxWaitMs: number;
}

type Evidence = NonNullable<LiveProvider["evidence"]>;

/** The evidence of each model whose latest errors have `cause`. */
function listEvidence(live: LiveProvider, cause: LimitCause): Evidence[] {
  const matches = [live, ...live.models].flatMap(({ evidence }) =>
    evidence?.cause === cause ? [[evidence.model, evidence] as const] : [],
  );
  return [...new Map(matches).values()];
}

/** " for a and b", or "" if no model is named. */
function formatModels(items: { model: string | null }[]): string {
  const models = items.flatMap(({ model }) => model ?? []);
  return models.length === 0 ? "" : ` for ${formatList(models.toSorted())}`;
}

function OutageNotice({ live, now, maxWaitMs }: StatusProps): ReactNode {
  const { unavailableSince, models } = live;
  if (unavailableSince === null) return null;
  const isHolding = now - Date.parse(unavailableSince) < maxWaitMs;
  return (
    <Notice tone="bad">
      <strong className="font-semibold">
        Unavailable since {formatRecentTime(unavailableSince)}
        {formatModels(models.filter((model) => model.unavailableSince))}.
      </strong>{" "}
      The provider was serving calls, and then several failed in a row.{" "}
      {isHolding
        ? `Calls are held in the queue for up to ${formatDuration(maxWaitMs)}, while one at a time tests whether it has recovered.`
        : `The outage has outlasted the maximum wait of ${formatDuration(maxWaitMs)}, so calls fail without being held until one succeeds.`}
    </Notice>
  );
}

function AccountNotice({ live }: StatusProps): ReactNode {
  const evidence = listEvidence(live, "account");
  if (evidence.length === 0) return null;
  const actions = (
    <div className="flex gap-2">
      <ButtonLink
        size="small"
        href={buildPageLink("/calls", null, { provider: live.id, outcome: "failed" })}
      >
        See failed calls
      </ButtonLink>
      <AdminOnly>
        <ButtonLink size="small" href={buildProviderFieldLink(live.id, "apiKey")}>
          Change the key
        </ButtonLink>
      </AdminOnly>
    </div>
  );
  return (
    <Notice tone="bad" action={actions}>
      <strong className="font-semibold">
        The account is out of quota, or its key was rejected.
      </strong>{" "}
      Calls{formatModels(evidence)} overflow if they can, and otherwise get the provider's error.
    </Notice>
  );
}

function CooldownNotice({ live, now }: StatusProps): ReactNode {
  const { id, pausedUntil, unavailableSince } = live;
  if (pausedUntil === null || unavailableSince !== null) return null;
  if (Date.parse(pausedUntil) - now <= MIN_NOTICE_COOLDOWN_MS) return null;
  const cause = live.evidence?.cause;
  const reason =
    (cause === "account" && "the quota resets then") ||
    (cause === "reported_limit" && "the provider's rate-limit headers show too little left") ||
    "the provider rate-limited a call";
  const button = (
    <ActionButton size="small" action={() => getClient().providers.clearPause(id)}>
      Resume now
    </ActionButton>
  );
  return (
    <Notice tone="warn" action={button}>
      Backing off until {formatRecentTime(pausedUntil)}, because {reason}.
    </Notice>
  );
}

function OverloadNotice({ live, now }: StatusProps): ReactNode {
  const evidence = listEvidence(live, "random_overload").filter(
    ({ lastFailedAt }) => now - Date.parse(lastFailedAt) < OVERLOAD_NOTICE_MS,
  );
  if (evidence.length === 0) return null;
  const failureCount = evidence.reduce((sum, item) => sum + item.failureCount, 0);
  const isStable = evidence.every((item) => item.isStable);
  return (
    <Notice tone="neutral">
      <strong className="font-semibold">
        This provider {isStable ? "is" : "may be"} overloaded at random.
      </strong>{" "}
      {formatCountWithNoun(failureCount, "attempt")}
      {formatModels(evidence)} failed, and no limit explains it. Headgate retries such calls and
      lowers no limit. {isStable ? "This finding is stable." : "It is still measuring."}
    </Notice>
  );
}

/** Why a provider is failing calls or holding them, apart from its learned limits. */
export function StatusNotices(props: StatusProps): ReactNode {
  return (
    <>
      <OutageNotice {...props} />
      <AccountNotice {...props} />
      <CooldownNotice {...props} />
      <OverloadNotice {...props} />
    </>
  );
}
