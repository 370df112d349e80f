"use client";

import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { MAX_NAME_LENGTH } from "#contract/fields.ts";
import type { Key } from "#contract/keys.ts";
import { getClient } from "../api/client.ts";
import { usePagedList } from "../filters/history-queries.ts";
import { ShowMore } from "../filters/record-list.tsx";
import { formatRecentTime } from "../format/times.ts";
import { Card } from "../ui/card.tsx";
import { ConfirmButton } from "../ui/confirm-button.tsx";
import { Input } from "../ui/controls.tsx";
import { DialogButton } from "../ui/dialog.tsx";
import { PageHeader } from "../ui/page-header.tsx";
import { QueryTable } from "../ui/query-panel.tsx";
import { type Column, createActionsColumn } from "../ui/table.tsx";
import { KeyNameCell, RestrictionsCell, SpendCell } from "./key-cells.tsx";
import { EditKeyDialog, NewKeyDialog } from "./key-dialogs.tsx";

const columns: Column<Key>[] = [
  { header: "Name", cell: (key) => <KeyNameCell apiKey={key} /> },
  { header: "Spend", cell: (key) => <SpendCell apiKey={key} /> },
  { header: "Restrictions", wideOnly: true, cell: (key) => <RestrictionsCell apiKey={key} /> },
  { header: "Made", wideOnly: true, cell: ({ createdAt }) => formatRecentTime(createdAt) },
  createActionsColumn((key) => (
    <div className="flex justify-end gap-2 max-sm:flex-col">
      <DialogButton
        size="small"
        aria-label={`Edit ${key.name}`}
        dialog={(close) => <EditKeyDialog apiKey={key} onClose={close} />}
      >
        Edit
      </DialogButton>
      <ConfirmButton
        size="small"
        aria-label={`Revoke ${key.name}`}
        question={`Revoke ${key.name}?`}
        consequence="Whatever uses this key is rejected from now on. This cannot be undone."
        confirmLabel="Revoke key"
        onConfirm={() => getClient().keys.revoke(key.id)}
      >
        Revoke
      </ConfirmButton>
    </div>
  )),
];

export function KeysPage(): ReactNode {
  const [searchText, setSearchText] = useState("");
  const search = searchText.trim() || undefined;
  const keys = usePagedList(["keyPages", search], null, (client, page) =>
    client.keys.list({ ...page, search }),
  );
  return (
    <>
      <PageHeader
        title="Keys"
        description="Programs call Headgate with one of these, and never see a provider's key."
        actions={
          <DialogButton variant="primary" dialog={(close) => <NewKeyDialog onClose={close} />}>
            <Plus />
            Make a key
          </DialogButton>
        }
      />
      <Input
        type="search"
        aria-label="Search keys"
        placeholder="Search by name"
        maxLength={MAX_NAME_LENGTH}
        className="sm:max-w-56"
        value={searchText}
        onChange={({ target }) => setSearchText(target.value)}
      />
      <Card flush>
        <QueryTable
          query={keys}
          label="Keys"
          columns={columns}
          rowKey={(key) => key.id}
          emptyTitle={search ? "No keys match" : "No keys"}
          emptyHint={
            search
              ? "No active key has this text in its name."
              : "Every call needs one, even from this machine. Make a key and put it where your SDK takes its API key."
          }
        />
        <ShowMore list={keys} label="Show older keys" />
      </Card>
    </>
  );
}
