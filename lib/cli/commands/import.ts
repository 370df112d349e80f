import { openAsBlob, statSync } from "node:fs";
import { basename } from "node:path";
import { listAll } from "#client/index.ts";
import type { HistoryImport, ImportOptions, ImportResult } from "#contract/imports.ts";
import type { CliCommand } from "../command.ts";
import { defineTable, formatCell, formatFieldList } from "../output.ts";
import { formatChanges } from "./config.ts";

const formatImports = defineTable<HistoryImport>("No history has been imported.", {
  ID: "id",
  NAME: "name",
  CREATED: "createdAt",
  ACTIVITIES: "imported",
});

const OPTION_FLAGS = {
  encoding: "--encoding",
  dateOrder: "--date-order",
  tz: "--tz",
  decimal: "--decimal",
};

function formatList(title: string, items: readonly string[]): string[] {
  return items.length > 0 ? ["", title, ...items.map((item) => `- ${item}`)] : [];
}

function formatNotes(notes: readonly string[]): string[] {
  return formatList("Not imported:", notes);
}

function formatSummary({ imported, skipped }: HistoryImport): string {
  const noun = imported === 1 ? "activity" : "activities";
  return `Imported ${formatCell(imported)} ${noun} and skipped ${formatCell(skipped)}.`;
}

const formatSample = defineTable<ImportResult["sample"][number]>("No row could be read.", {
  POSITION: "position",
  ID: "id",
  PROJECT: "project",
  STATUS: "status",
  STARTED: "startedAt",
  INPUT: "inputTokens",
  OUTPUT: "outputTokens",
});

function formatPreview(preview: ImportResult): string[] {
  const { imported, skipped, totals, columns, questions, problems, problemCount } = preview;
  const errors = [
    ...questions.map(({ option, message }) => `${message} (${OPTION_FLAGS[option]})`),
    ...problems,
  ];
  if (problemCount > problems.length) errors.push(`And ${problemCount - problems.length} more`);
  return [
    `Would import ${formatCell(imported)} and skip ${formatCell(skipped)}. Nothing was stored.`,
    "",
    ...formatFieldList({
      Columns: columns.matched
        .map(({ heading, field }) => (heading === field ? field : `${heading} as ${field}`))
        .join(", "),
      "Input tokens": totals.inputTokens,
      "Output tokens": totals.outputTokens,
      "Wasted input tokens": totals.wastedInputTokens,
      Duplicates: preview.duplicates,
      "Likely duplicates": preview.likelyDuplicates.count,
      "Clashing ids": preview.clashes.count,
    }),
    "",
    ...formatSample(preview.sample),
    ...formatList("Notes:", preview.notes),
    ...formatList("To resolve before importing:", errors),
  ];
}

export function addImportCommand(program: CliCommand): void {
  const imports = program
    .addSubcommand("import", "import history, providers and limits from other tools")
    .addExamples(
      "import activities history.csv --tz Europe/Paris",
      "import proval proval.db",
      "import oh-my-opencode oh-my-opencode.jsonc --dry-run",
    );
  imports
    .addSubcommand("activities <file>", "import history from CSV, JSON or NDJSON")
    .option("--tz <zone>", "the time zone of times that have no offset")
    .option("--date-order <order>", "dmy or mdy, for a date such as 01/02/2026")
    .option("--decimal <mark>", "point or comma")
    .option("--encoding <label>", "the encoding of a file that is not UTF-8, such as windows-1252")
    .option("--likely-duplicates <action>", "skip or import; skip by default")
    .option("--dry-run", "show a preview without storing anything")
    .setApiAction(async (client, flags: ImportOptions, file) => {
      if (!statSync(file).isFile()) throw new Error(`${file} is not a file`);
      const options = { name: basename(file), ...flags };
      const result = await client.imports.activities(await openAsBlob(file), options);
      if (result.questions.length + result.problemCount > 0) process.exitCode = 1;
      if (result.dryRun) return { json: result, lines: formatPreview(result) };
      return {
        json: result,
        lines: [formatSummary(result), ...formatList("Notes:", result.notes)],
      };
    });
  imports
    .addSubcommand("proval <file>", "import providers and history from Proval's SQLite file")
    .setApiAction(async (client, _flags, file) => {
      const { importProval } = await import("../importers/proval.ts");
      const { applied, history, notes } = await importProval(client, file);
      const summary = history ? formatSummary(history) : "There is no history.";
      const lines = [...formatChanges(applied), summary, ...formatNotes(notes)];
      return { json: { changes: applied.changes, history, notes }, lines };
    });
  imports
    .addSubcommand("oh-my-opencode <file>", "import limits and timings from its configuration")
    .option("--dry-run", "list the changes without applying them")
    .setApiAction(async (client, options: { dryRun?: boolean }, file) => {
      const { convertOhMyOpencode } = await import("../importers/oh-my-opencode.ts");
      const providers = await listAll(client.providers.list);
      const { document, notes } = await convertOhMyOpencode(file, providers);
      const applied = await client.config.apply(document, options);
      const lines = [...formatChanges(applied), ...formatNotes(notes)];
      return { json: { ...applied, notes }, lines };
    });
  imports
    .addSubcommand("list", "list history imports")
    .setListAction(formatImports, (client) => listAll(client.imports.list));
  imports
    .addSubcommand("undo <id>", "delete the activities that a history import added")
    .setDeleteAction((client, id) => client.imports.undo(id), { jsonKey: "undone", verb: "Undid" });
}
