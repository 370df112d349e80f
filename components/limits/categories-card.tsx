import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { useWatch } from "react-hook-form";
import { type Category, categorySchema } from "#contract/config.ts";
import { nameSchema } from "#contract/fields.ts";
import { getClient } from "../api/client.ts";
import { useApiList, useProviders } from "../api/queries.ts";
import { joinLabels } from "../format/names.ts";
import { duration, optionalText } from "../forms/codecs.ts";
import { TextField } from "../forms/fields.tsx";
import { FormDialog } from "../forms/form.tsx";
import { Card } from "../ui/card.tsx";
import { RemoveButton } from "../ui/confirm-button.tsx";
import { DialogButton, EditButton } from "../ui/dialog.tsx";
import { QueryTable } from "../ui/query-panel.tsx";
import { type Column, createActionsColumn, NameCell } from "../ui/table.tsx";
import { TimingFields, timings } from "./timing-fields.tsx";

const formSchema = categorySchema.extend({ name: nameSchema });

const emptyCategory: Category = {
  name: "",
  model: null,
  initialWaitMs: null,
  pollIntervalMs: null,
  timeoutMs: null,
};

/** A warning only, because activities may be limited by a model that is not called through Headgate. */
function UnknownProviderWarning({ model }: { model: string | null }): ReactNode {
  const providers = useProviders().data;
  const providerId = model?.match(/^([^/]+)\//)?.[1];
  if (!providers || !providerId || providers.some(({ id }) => id === providerId)) return null;
  return (
    <span className="wrap-anywhere block text-warn text-xs">
      No provider has the ID "{providerId}", so only the default limit for each model applies.
    </span>
  );
}

function ModelField(): ReactNode {
  return (
    <TextField
      name="model"
      label="Model"
      codec={optionalText}
      placeholder="provider/model"
      hint={
        <>
          A provider's ID, a slash and a model. It selects the activity limit.
          <UnknownProviderWarning model={useWatch({ name: "model" })} />
        </>
      }
    />
  );
}

function CategoryDialog({
  category,
  onClose,
}: {
  category?: Category;
  onClose: () => void;
}): ReactNode {
  return (
    <FormDialog
      title={category ? `Edit ${category.name}` : "Add a category"}
      description="It applies to new activities. Times take a unit, such as 90 s; a blank one comes from the settings."
      submitLabel="Save category"
      schema={formSchema}
      values={category ?? emptyCategory}
      write={({ name }, { name: _, ...patch }) =>
        getClient().categories.put(name, patch, { createOnly: !category })
      }
      onClose={onClose}
    >
      {!category && <TextField name="name" label="Name" />}
      <ModelField />
      <TimingFields />
    </FormDialog>
  );
}

const columns: Column<Category>[] = [
  { header: "Category", cell: ({ name }) => <NameCell>{name}</NameCell> },
  {
    header: "Model",
    cell: ({ model }) =>
      model ? (
        <NameCell>
          {model}
          <UnknownProviderWarning model={model} />
        </NameCell>
      ) : (
        <span className="text-muted">None</span>
      ),
  },
  ...timings.map(({ name, label }) => ({
    header: label,
    wideOnly: true,
    cell: (category: Category) =>
      duration.format(category[name]) || <span className="text-muted">Inherited</span>,
  })),
  createActionsColumn((category) => (
    <>
      <EditButton
        name={category.name}
        dialog={(close) => <CategoryDialog category={category} onClose={close} />}
      />
      <RemoveButton
        name={category.name}
        onRemove={() => getClient().categories.delete(category.name)}
        consequence="New activities of this category take their timings from the settings."
      />
    </>
  )),
];

export function CategoriesCard(): ReactNode {
  const categories = useApiList(["categories"], (client, page) => client.categories.list(page));
  return (
    <Card
      flush
      title="Categories"
      description="A model and timings that an activity takes by naming its category."
      actions={
        <DialogButton size="small" dialog={(close) => <CategoryDialog onClose={close} />}>
          <Plus />
          Add category
        </DialogButton>
      }
    >
      <QueryTable
        query={categories}
        label="Categories"
        columns={columns}
        pagination={{ getSearchText: ({ name, model }) => joinLabels(name, model) }}
        rowKey={({ name }) => name}
        emptyTitle="No categories"
        emptyHint="Add one when quick and slow kinds of work need different timings."
      />
    </Card>
  );
}
