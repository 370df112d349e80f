import { Command } from "commander";
import { createClient, type HeadgateClient, HeadgateUnreachableError } from "#client/index.ts";
import type { ClientSettings } from "#client/settings.ts";
import { findServer, type ServerFlags } from "./find-server.ts";
import { parseCount } from "./flag-values.ts";
import { printReport, type Report, type TableFormatter } from "./output.ts";

/** `flags` excludes `--json`, `--url` and `--data-dir`. `args` are the positional arguments. */
type Action<Context, Flags, Result> = (
  context: Context,
  flags: Flags,
  ...args: string[]
) => Promise<Result>;

/** Adds the flags and action types that Headgate's commands share. */
export class CliCommand extends Command {
  override createCommand(name?: string): CliCommand {
    return new CliCommand(name);
  }

  addSubcommand(usage: string, description: string): CliCommand {
    return this.command(usage).description(description);
  }

  /** Adds the subcommand that runs when the user names none. */
  addDefaultSubcommand(name: string, description: string): CliCommand {
    // Commander would pass a mistyped subcommand to the default one as an argument.
    this.hook("preSubcommand", ({ args: [typedName], commands }, subcommand) => {
      if (typedName === undefined || typedName.startsWith("-") || typedName === subcommand.name())
        return;
      const names = commands.map((command) => command.name()).join(", ");
      this.error(`error: unknown command '${typedName}'. Use one of: ${names}`);
    });
    return this.command(name, { isDefault: true }).description(description);
  }

  addExamples(...commandLines: string[]): this {
    const examples = commandLines.map((line) => `\n  headgate ${line}`).join("");
    return this.addHelpText("after", `\nExamples:${examples}`);
  }

  addJsonFlag(): this {
    return this.option("--json", "print JSON");
  }

  addServerFlags(): this {
    return this.option("--url <url>", "the server's URL (HEADGATE_URL)").option(
      "--data-dir <path>",
      "the data directory of a server on this machine (HEADGATE_DATA_DIR)",
    );
  }

  /** Each of `flags` has the form `--agent-type <type>`. */
  addFilterFlags(...flags: string[]): this {
    for (const flag of flags) {
      this.option(flag, `filter by ${flag.slice(2, flag.indexOf(" ")).replace("-", " ")}`);
    }
    return this;
  }

  addRangeFlags(): this {
    this.option("--from <time>", "start of the range, as an ISO 8601 time or date");
    return this.option("--to <time>", "end of the range, exclusive");
  }

  addRowLimitFlag(defaultCount?: number, description = "maximum number of rows"): this {
    return this.option("--limit <n>", description, parseCount, defaultCount);
  }

  /** Runs `action` with the settings of the server that the flags and environment select. */
  setServerAction<Flags>(action: Action<ClientSettings, Flags, void>): void {
    this.addServerFlags().action(async () => {
      const { url, dataDir, ...flags } = this.opts<ServerFlags>();
      const settings = findServer({ url, dataDir });
      try {
        await action(settings, flags as Flags, ...this.args);
      } catch (error) {
        const isFetchError = error instanceof TypeError && error.cause instanceof Error;
        throw isFetchError ? new HeadgateUnreachableError(settings.connection.url, error) : error;
      }
    });
  }

  /** Runs `action` with a client, and prints the report that it returns. */
  setApiAction<Flags>(action: Action<HeadgateClient, Flags, Report>): void {
    this.addJsonFlag().setServerAction<{ json?: boolean }>(
      async ({ connection }, { json, ...flags }, ...args) =>
        printReport(await action(createClient(connection), flags as Flags, ...args), json),
    );
  }

  /** Prints the items that `listItems` returns. */
  setListAction<Flags, Item>(
    formatTable: TableFormatter<Item>,
    listItems: Action<HeadgateClient, Flags, Item[]>,
  ): void {
    this.setApiAction<Flags>(async (...parameters) => {
      const items = await listItems(...parameters);
      return { json: { items }, lines: formatTable(items) };
    });
  }

  /** Prints the item that `saveItem` returns, as a table of one row. */
  setSaveAction<Flags, Item>(
    formatTable: TableFormatter<Item>,
    saveItem: Action<HeadgateClient, Flags, Item>,
  ): void {
    this.setApiAction<Flags>(async (...parameters) => {
      const item = await saveItem(...parameters);
      return { json: item, lines: formatTable([item]) };
    });
  }

  /** Prints `{ [jsonKey]: id }` or "`verb` id." after a DELETE request, which returns no body. */
  setDeleteAction<Flags>(
    deleteItem: (client: HeadgateClient, id: string, flags: Flags) => Promise<void>,
    { jsonKey = "deleted", verb = "Deleted" } = {},
  ): void {
    this.setApiAction<Flags>(async (client, flags, id) => {
      await deleteItem(client, id, flags);
      return { json: { [jsonKey]: id }, lines: [`${verb} ${id}.`] };
    });
  }
}
