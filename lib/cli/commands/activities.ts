import { type Activity, type HeadgateClient, listAll, type Subject } from "#client/index.ts";
import type { ActivityFilters } from "#client/rest-types.ts";
import type { TreeNode } from "#contract/activity-tree.ts";
import type { CliCommand } from "../command.ts";
import { defineTable, formatDollars, formatFieldList, type Report } from "../output.ts";

/** Describes the limits that block a queued activity. */
export function describeBlockers({ blockedBy = [] }: Activity): string {
  const descriptions = blockedBy.map(({ limit, name, used, max }) => {
    const label = limit.replace("_", " ") + (name === null ? "" : ` ${name}`);
    return `${label} (${used} of ${max ?? "unlimited"} in use)`;
  });
  return descriptions.join(", ");
}

const formatActivities = defineTable<Activity>("No activities match.", {
  ID: "id",
  STATUS: "status",
  PROJECT: "project",
  "AGENT TYPE": "agentType",
  SUBJECT: "subject",
  CREATED: "createdAt",
  TOKENS: "spentTokens",
  REASON: (activity) => describeBlockers(activity) || activity.reason,
});

const formatTree = defineTable<TreeNode>("", {
  ID: ({ depth, id }) => `${"  ".repeat(depth)}${id}`,
  STATUS: "status",
  "AGENT TYPE": "agentType",
  CALLS: ({ total }) => total.calls,
  TOKENS: ({ total }) => total.inputTokens + total.outputTokens,
  WASTED: ({ total }) => total.wastedTokens,
  COST: ({ total }) => formatDollars(total.costUsd),
});

const formatSubjects = defineTable<Subject>("No subject is blocked.", {
  SUBJECT: "subject",
  PROJECT: "project",
  "AGENT TYPE": "agentType",
  FAILURES: "failures",
  TOKENS: "spentTokens",
  UNTIL: ({ blockedUntil, overBudget }) => (overBudget ? "cleared" : blockedUntil),
});

async function showActivity(client: HeadgateClient, _flags: unknown, id: string): Promise<Report> {
  const detail = await client.activities.get(id);
  const { children, total: _total, ...activity } = detail;
  const fields = formatFieldList({ ...activity, blockedBy: describeBlockers(activity) || null });
  const childLines = children.length > 0 ? formatActivities(children) : ["It has no children."];
  return { json: detail, lines: [...fields, "", ...childLines] };
}

export function addActivitiesCommand(program: CliCommand): void {
  const activities = program
    .addSubcommand("activities", "list and cancel activities, and unblock their subjects")
    .addExamples(
      "activities list --status queued,running",
      "activities unblock 'web!42' --project web --agent-type reviewer",
    );
  activities
    .addDefaultSubcommand("list", "list activities, newest first")
    .addRangeFlags()
    .option("--status <statuses>", "filter by a comma-separated list of statuses")
    .addFilterFlags(
      "--project <project>",
      "--agent-type <type>",
      "--subject <subject>",
      "--session <id>",
    )
    .addFilterFlags("--provider <id>", "--model <name>", "--key <id>", "--origin <origin>")
    .addFilterFlags("--reason <reason>", "--waste-cause <cause>")
    .option("--top-level", "list only activities with no parent")
    .addRowLimitFlag(50)
    .setListAction(formatActivities, (client, { limit, ...filters }: ActivityFilters) =>
      listAll((page) => client.activities.list({ ...filters, ...page }), limit),
    );
  activities
    .addSubcommand("show <id>", "show an activity and its children")
    .setApiAction(showActivity);
  activities
    .addSubcommand(
      "tree <id>",
      "show an activity and every descendant, each with its subtree's totals",
    )
    .setApiAction(async (client, _flags, id) => {
      const json = await client.activities.tree(id);
      return { json, lines: formatTree(json.items) };
    });
  activities
    .addSubcommand("cancel <id>", "cancel an activity, its children and its calls")
    .setApiAction(async (client, _flags, id) => {
      const json = await client.activities.finish(id, { status: "cancelled" });
      if (json.status !== "cancelled") throw new Error(`${id} had already ended: ${json.status}`);
      return { json, lines: [`Cancelled ${id}.`] };
    });
  activities
    .addSubcommand("blocked", "list blocked subjects")
    .setListAction(formatSubjects, (client) =>
      listAll((page) => client.subjects.list({ state: "blocked", ...page })),
    );
  activities
    .addSubcommand("unblock <subject>", "allow a subject to run again")
    .option("--project <project>", "the subject's project")
    .option("--agent-type <type>", "the subject's agent type")
    .setApiAction(async (client, flags: { project?: string; agentType?: string }, subject) => ({
      json: await client.subjects.clear({ ...flags, subject }),
      lines: [`Unblocked ${subject}.`],
    }));
}
