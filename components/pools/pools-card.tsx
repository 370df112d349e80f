import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import type { Pool } from "#contract/pools.ts";
import type { Provider } from "#contract/providers.ts";
import { getClient } from "../api/client.ts";
import { usePools, useProviders } from "../api/queries.ts";
import { ConnectPanel } from "../connect/connect-panel.tsx";
import { Card } from "../ui/card.tsx";
import { RemoveButton } from "../ui/confirm-button.tsx";
import { Dialog, DialogButton, EditButton } from "../ui/dialog.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { listPoolableProviders, PoolDialog } from "./pool-dialog.tsx";
import { PoolList } from "./pool-list.tsx";

function PoolActions({ pool, providers }: { pool: Pool; providers: Provider[] }): ReactNode {
  const firstMember = providers.find(({ id }) => id === pool.members[0]?.provider);
  return (
    <>
      <DialogButton
        size="small"
        dialog={(close) => (
          <Dialog
            wide
            title={`Connect to ${pool.label}`}
            description="A pool is called like any of its members."
            onClose={close}
          >
            {firstMember && <ConnectPanel provider={firstMember} addressId={pool.id} />}
          </Dialog>
        )}
      >
        Connect
      </DialogButton>
      <EditButton
        name={pool.label}
        dialog={(close) => <PoolDialog pool={pool} providers={providers} onClose={close} />}
      />
      <RemoveButton
        name={pool.label}
        onRemove={() => getClient().pools.delete(pool.id)}
        consequence={`Calls to /p/${pool.id} fail, including those that are queued. Its members stay.`}
      />
    </>
  );
}

/** Hidden until there is a pool, or there are two providers that could form one. */
export function PoolsCard(): ReactNode {
  const providers = useProviders().data ?? [];
  const pools = usePools().data;
  if (!pools || (pools.length === 0 && listPoolableProviders(providers).length === 0)) return null;
  return (
    <Card
      flush
      id="pools"
      title="Pools"
      description="One address over several providers."
      actions={
        <DialogButton
          size="small"
          dialog={(close) => <PoolDialog providers={providers} onClose={close} />}
        >
          <Plus />
          Add a pool
        </DialogButton>
      }
    >
      {pools.length === 0 ? (
        <EmptyState title="No pools">
          A pool spreads calls over its members, and skips one that is spent or down.
        </EmptyState>
      ) : (
        <PoolList
          pools={pools}
          renderActions={(pool) => <PoolActions pool={pool} providers={providers} />}
        />
      )}
    </Card>
  );
}
