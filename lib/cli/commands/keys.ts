import { listAll } from "#client/index.ts";
import type { Key, KeyPatch, KeyUsage, NewKey } from "#contract/keys.ts";
import type { CliCommand } from "../command.ts";
import { findDataDir, readAdminToken, type ServerFlags } from "../find-server.ts";
import {
  CLEARING_HELP,
  parseCommaList,
  parseLimit,
  parsePrice,
  resolveClearedFlags,
} from "../flag-values.ts";
import { defineTable, formatCell, printMessage, printReport } from "../output.ts";

type Usage = Omit<KeyUsage, "keyId">;

function formatSpend(spent: string, budget: number | null): string {
  return budget === null
    ? spent
    : `${spent}/${budget.toLocaleString("en-US", { maximumFractionDigits: 6 })}`;
}

function formatAllowList(names: string[] | null): string | null {
  return names && (names.join(",") || "(none)");
}

const usageColumns = {
  USD: ({ spentUsd, budgetUsd }: Usage) =>
    formatSpend(spentUsd.toFixed(spentUsd > 0 && spentUsd < 1 ? 4 : 2), budgetUsd),
  TOKENS: ({ spentTokens, budgetTokens }: Usage) =>
    formatSpend(formatCell(spentTokens), budgetTokens),
  RESETS: "resetsAt",
  CONCURRENCY: "concurrency",
  PROVIDERS: ({ providers }: Usage) => formatAllowList(providers),
  MODELS: ({ models }: Usage) => formatAllowList(models),
  PROJECT: "project",
  EXPIRES: "expiresAt",
} as const;

const formatKeys = defineTable<Key>("There are no keys.", {
  ID: "id",
  NAME: "name",
  ROLE: "role",
  PREFIX: "prefix",
  CREATED: "createdAt",
  REVOKED: "revokedAt",
  ...usageColumns,
});

const formatUsage = defineTable<KeyUsage>("", { KEY: "keyId", ...usageColumns });

function addPolicyFlags(command: CliCommand): CliCommand {
  return command
    .option("--budget-usd <usd>", "US dollars that the key may spend in each period", parsePrice)
    .option("--budget-tokens <n>", "tokens that the key may use in each period", parseLimit)
    .option("--budget-period <period>", "day, week or month, in UTC; none is the key's lifetime")
    .option("--concurrency <n>", "calls that may run at once", parseLimit)
    .option(
      "--providers <ids>",
      "allowed providers and pools, such as openai,azure",
      parseCommaList,
    )
    .option("--models <names>", "allowed models, each of which may end in *", parseCommaList)
    .option("--project <name>", "the project of calls and activities that name none")
    .option("--expires-at <time>", "when the key expires, as an ISO 8601 time or date")
    .addHelpText("after", CLEARING_HELP);
}

export function addUsageCommand(program: CliCommand): void {
  program
    .addSubcommand("usage", "show the spend and budget of the key in HEADGATE_TOKEN")
    .setSaveAction(formatUsage, (client) => client.usage());
}

export function addKeysCommand(program: CliCommand): void {
  const keys = program
    .addSubcommand("keys", "create, restrict and revoke keys")
    .addExamples(
      "keys create ci --budget-usd 50 --budget-period month",
      "keys create prometheus --role reader",
    );
  keys
    .addDefaultSubcommand("list", "list keys")
    .option("--include-revoked", "include revoked keys")
    .option("--search <text>", "only keys whose name contains this text")
    .setListAction(formatKeys, (client, flags: { includeRevoked?: boolean; search?: string }) =>
      listAll((page) => client.keys.list({ ...flags, ...page })),
    );
  addPolicyFlags(keys.addSubcommand("create <name>", "create a key and print it"))
    .option("--role <role>", "client makes calls; reader has read-only access", "client")
    .setApiAction(async (client, { role, ...policy }: NewKey, name) => {
      const created = await client.keys.create({ ...resolveClearedFlags(policy), name, role });
      printMessage(`Created ${created.id}. The key is not shown again`);
      return { json: created, lines: [created.key] };
    });
  addPolicyFlags(keys.addSubcommand("update <id>", "change a key's name or policy"))
    .option("--name <name>", "the new name")
    .setSaveAction(formatKeys, (client, { name, ...policy }: KeyPatch, id) =>
      client.keys.update(id, { ...resolveClearedFlags(policy), name }),
    );
  keys
    .addSubcommand("revoke <id>", "revoke a key")
    .setDeleteAction((client, id) => client.keys.revoke(id), {
      jsonKey: "revoked",
      verb: "Revoked",
    });
}

export function addLoginLinkCommand(program: CliCommand): void {
  program
    .addSubcommand("login-link", "print a single-use sign-in link")
    .setApiAction(async (client) => {
      const link = await client.createSignInLink();
      return { json: link, lines: [link.url] };
    });
}

export function addAdminTokenCommand(program: CliCommand): void {
  program
    .addSubcommand("admin-token", "print the admin token of a server on this machine")
    .addJsonFlag()
    .option("--data-dir <path>", "the server's data directory (HEADGATE_DATA_DIR)")
    .action((flags: ServerFlags & { json?: boolean }) => {
      const dataDir = findDataDir(flags);
      const token = readAdminToken(dataDir);
      if (!token)
        throw new Error(`${dataDir} has no admin.token, and HEADGATE_ADMIN_TOKEN is not set`);
      printReport({ json: { token }, lines: [token] }, flags.json);
    });
}
