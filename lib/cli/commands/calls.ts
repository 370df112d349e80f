import { createClient, type HeadgateClient, listAll } from "#client/index.ts";
import type { Filters } from "#client/rest-types.ts";
import type { Call, CallFilter } from "#contract/calls.ts";
import type { Live } from "#contract/live.ts";
import type { CliCommand } from "../command.ts";
import { defineTable, formatFieldList, printStream, type Report } from "../output.ts";

type CallFlags = Filters<CallFilter> & { limit?: number };

const formatCalls = defineTable<Call>("No calls match.", {
  ID: "id",
  STARTED: "startedAt",
  PROVIDER: "providerId",
  MODEL: "model",
  OUTCOME: "outcome",
  ATTEMPTS: "attempts",
  "WAITED MS": "waitedMs",
  INPUT: "inputTokens",
  OUTPUT: "outputTokens",
  "COST $": ({ costUsd }) => costUsd?.toFixed(4),
});

const formatAttempts = defineTable<Call["attemptLog"][number]>("It never reached a provider.", {
  "OFFSET MS": "offsetMs",
  PROVIDER: "providerId",
  STATUS: "status",
  RESULT: "result",
  "DURATION MS": "durationMs",
});

const formatLiveCalls = defineTable<Live["calls"][number]>("No call is running or queued.", {
  ID: "id",
  STATE: "state",
  PROVIDER: "providerId",
  MODEL: "model",
  "WAITED MS": "waitedMs",
  "BLOCKED BY": formatBlockers,
});

function formatBlockers({ blockedBy }: Pick<Call, "blockedBy">): string | null {
  return blockedBy.map(({ limit }) => limit).join(", ") || null;
}

function addCallFilterFlags(command: CliCommand): CliCommand {
  return command
    .addRangeFlags()
    .addFilterFlags("--provider <id>", "--model <name>", "--activity <id>", "--project <project>")
    .addFilterFlags("--agent-type <type>", "--subject <subject>", "--key <id>")
    .option("--outcome <outcome>", "such as ok or rate_limited; failed matches every failure")
    .option("--waste-cause <cause>", "such as rate_limit; any matches all waste")
    .option("--provider-rate-limited", "only calls that got a rate-limit error, retried or not")
    .option(
      "--rate-limit-absorbed",
      "only calls that got a rate-limit error and did not fail on one",
    )
    .option("--cancelled-while-queued", "only calls whose client left while they waited");
}

async function showCall(client: HeadgateClient, _flags: unknown, id: string): Promise<Report> {
  const call = await client.calls.get(id);
  const { attemptLog, ...rest } = call;
  const fields = { ...rest, blockedBy: formatBlockers(call) };
  return { json: call, lines: [...formatFieldList(fields), "", ...formatAttempts(attemptLog)] };
}

export function addCallsCommand(program: CliCommand): void {
  const calls = program
    .addSubcommand("calls", "read and export the call log, and cancel calls")
    .addExamples("calls --outcome failed", "calls export > calls.csv");
  addCallFilterFlags(calls.addDefaultSubcommand("list", "list finished calls, newest first"))
    .addRowLimitFlag(50)
    .setListAction(formatCalls, (client, { limit, ...filters }: CallFlags) =>
      listAll((page) => client.calls.list({ ...filters, ...page }), limit),
    );
  calls.addSubcommand("show <id>", "show a call and its attempts").setApiAction(showCall);
  const exportCommand = calls.addSubcommand("export", "print all matching calls as CSV");
  addCallFilterFlags(exportCommand).setServerAction(async ({ connection }, filters: CallFlags) =>
    printStream(await createClient(connection).calls.exportCsv(filters)),
  );
  calls
    .addSubcommand("live", "list running and queued calls, oldest first")
    .addRowLimitFlag(50, "maximum number of calls in each state")
    .setListAction(
      formatLiveCalls,
      async (client, { limit }: CallFlags) => (await client.live({ calls: limit })).calls,
    );
  calls
    .addSubcommand("cancel <id>", "cancel a running or queued call")
    .setDeleteAction((client, id) => client.calls.cancel(id), {
      jsonKey: "cancelled",
      verb: "Cancelled",
    });
}
