import type { ReactNode } from "react";
import { useReplicas } from "../api/queries.ts";
import { ButtonLink } from "../ui/button.tsx";
import { Notice } from "../ui/notice.tsx";

const REFRESH_MS = 5000;

export function ReplicaNotice(): ReactNode {
  const disconnected = useReplicas(REFRESH_MS).filter(({ state }) => state === "disconnected");
  if (disconnected.length === 0) return null;
  const subject =
    disconnected.length === 1
      ? `The replica at ${disconnected[0]?.url} is`
      : `${disconnected.length} replicas are`;
  return (
    <Notice tone="bad" action={<ButtonLink href="/live#replicas">Show replicas</ButtonLink>}>
      {subject} disconnected from the leader and cannot start calls.
    </Notice>
  );
}
