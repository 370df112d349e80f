import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import type { Model } from "#contract/providers.ts";
import { getClient } from "../api/client.ts";
import { useApiList } from "../api/queries.ts";
import { formatCount } from "../format/numbers.ts";
import { Card } from "../ui/card.tsx";
import { RemoveButton } from "../ui/confirm-button.tsx";
import { DialogButton, EditButton } from "../ui/dialog.tsx";
import { QueryTable } from "../ui/query-panel.tsx";
import { type Column, createActionsColumn, NameCell } from "../ui/table.tsx";
import { ModelDialog, prices } from "./model-dialog.tsx";

const notSet = <span className="text-muted">–</span>;

function renderLimit(limit: Model["activityConcurrency"]): ReactNode {
  if (limit === null) return notSet;
  return limit === "unlimited" ? "Unlimited" : formatCount(limit);
}

const metricColumn = { alignRight: true, wideOnly: true };

const columns: Column<Model>[] = [
  { header: "Model", cell: ({ name }) => <NameCell>{name}</NameCell> },
  { header: "Concurrency", alignRight: true, cell: (model) => renderLimit(model.concurrency) },
  { header: "Requests/min", ...metricColumn, cell: (model) => renderLimit(model.rpm) },
  {
    header: "Tokens/min",
    ...metricColumn,
    cell: ({ tpm, outputTpm }) => (
      <>
        {renderLimit(tpm)}
        {outputTpm !== null && (
          <span className="block text-muted text-xs">{formatCount(outputTpm)} output</span>
        )}
      </>
    ),
  },
  {
    header: "Activities",
    ...metricColumn,
    cell: (model) => renderLimit(model.activityConcurrency),
  },
  {
    header: "Input / cached / output price",
    ...metricColumn,
    cell: (model) =>
      prices.map(({ name }) => (model[name] === null ? "–" : `$${model[name]}`)).join(" / "),
  },
  createActionsColumn((model) => (
    <>
      <EditButton
        name={model.name}
        dialog={(close) => (
          <ModelDialog providerId={model.providerId} model={model} onClose={close} />
        )}
      />
      <RemoveButton
        name={model.name}
        onRemove={() => getClient().providers.deleteModel(model.providerId, model.name)}
        consequence="It can still be called, under the provider's limits and at the bundled price."
      />
    </>
  )),
];

export function ModelsCard({ providerId }: { providerId: string }): ReactNode {
  const models = useApiList(["models", providerId], (client, page) =>
    client.providers.listModels(providerId, page),
  );
  return (
    <Card
      flush
      title="Models"
      actions={
        <DialogButton
          size="small"
          dialog={(close) => <ModelDialog providerId={providerId} onClose={close} />}
        >
          <Plus />
          Add model
        </DialogButton>
      }
    >
      <QueryTable
        query={models}
        label="Models"
        columns={columns}
        pagination={{ getSearchText: (model) => model.name }}
        rowKey={(model) => model.name}
        emptyTitle="Every model shares the provider's limits"
        emptyHint="Add a model only to give it its own limit or price."
      />
    </Card>
  );
}
