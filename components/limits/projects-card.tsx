import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { concurrencyPatchSchema, type Project } from "#contract/config.ts";
import { nameSchema } from "#contract/fields.ts";
import { getClient } from "../api/client.ts";
import { useApiList } from "../api/queries.ts";
import { count, optionalText } from "../forms/codecs.ts";
import { TextField } from "../forms/fields.tsx";
import { FormDialog } from "../forms/form.tsx";
import { Card } from "../ui/card.tsx";
import { RemoveButton } from "../ui/confirm-button.tsx";
import { DialogButton } from "../ui/dialog.tsx";
import { EmptyState } from "../ui/empty-state.tsx";
import { QueryPanel } from "../ui/query-panel.tsx";
import { type Column, createActionsColumn, NameCell, Table } from "../ui/table.tsx";
import { LimitEditor } from "./limit-editor.tsx";
import { saveLimit } from "./limit-target.ts";

interface Row {
  project: string;
  agentType: string | null;
  concurrency: number | null;
}

const newRowSchema = concurrencyPatchSchema.extend({
  project: nameSchema,
  agentType: nameSchema.nullable(),
});

function getProjectRows({ name: project, concurrency, agentTypes }: Project): Row[] {
  return [
    { project, agentType: null, concurrency },
    ...agentTypes.map(({ name, concurrency }) => ({ project, agentType: name, concurrency })),
  ];
}

function getRowName({ project, agentType }: Row): string {
  return agentType === null ? project : `${agentType} in ${project}`;
}

function deleteRow({ project, agentType }: Row): Promise<void> {
  const { projects } = getClient();
  return agentType === null
    ? projects.delete(project)
    : projects.deleteAgentType(project, agentType);
}

const columns: Column<Row>[] = [
  {
    header: "Applies to",
    cell: ({ project, agentType }) => (
      <NameCell detail={agentType === null ? "All agent types" : `Agent type ${agentType}`}>
        {project}
      </NameCell>
    ),
  },
  {
    header: "Activities at once",
    cell: (row) => (
      <LimitEditor
        label={`Limit of ${getRowName(row)}`}
        target={{ kind: "project", project: row.project, agentType: row.agentType }}
        value={row.concurrency}
      />
    ),
  },
  createActionsColumn((row) => (
    <RemoveButton
      name={getRowName(row)}
      onRemove={() => deleteRow(row)}
      consequence={
        row.agentType === null
          ? "Its limit and those of its agent types are lifted. Its history stays."
          : "Its limit is lifted. Its history stays."
      }
    />
  )),
];

function NewLimitDialog({ onClose }: { onClose: () => void }): ReactNode {
  return (
    <FormDialog
      title="Add a project limit"
      description="Use the names that your activities start with. Those already running count against it."
      submitLabel="Add limit"
      schema={newRowSchema}
      values={{ project: "", agentType: null, concurrency: null }}
      write={({ project, agentType, concurrency = null }) =>
        saveLimit({ kind: "project", project, agentType }, concurrency, { createOnly: true })
      }
      onClose={onClose}
    >
      <TextField name="project" label="Project" />
      <TextField
        name="agentType"
        label="Agent type"
        codec={optionalText}
        placeholder="All"
        hint="Leave it blank to limit the project as a whole."
      />
      <TextField
        name="concurrency"
        label="Activities at once"
        codec={count}
        placeholder="Unlimited"
      />
    </FormDialog>
  );
}

export function ProjectsCard(): ReactNode {
  const projects = useApiList(["projects"], (client, page) => client.projects.list(page));
  return (
    <Card
      flush
      title="Projects and agent types"
      description="An activity takes a slot in its project and one in its agent type."
      actions={
        <DialogButton size="small" dialog={(close) => <NewLimitDialog onClose={close} />}>
          <Plus />
          Add limit
        </DialogButton>
      }
    >
      <QueryPanel
        query={projects}
        empty={(items) =>
          items.length === 0 && (
            <EmptyState title="No project has a limit">
              Add one to stop a busy project, or ten copies of one agent, from taking every slot.
            </EmptyState>
          )
        }
      >
        {(items) => (
          <Table
            label="Project limits"
            columns={columns}
            rows={items.flatMap(getProjectRows)}
            pagination={{ getSearchText: getRowName }}
            rowKey={({ project, agentType }) => JSON.stringify([project, agentType])}
          />
        )}
      </QueryPanel>
    </Card>
  );
}
