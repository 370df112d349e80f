import * as z from "zod";
import { descriptions } from "./descriptions.ts";
import { createPageSchema, nameSchema, timeSchema } from "./fields.ts";
import { statsQuerySchema } from "./stats.ts";

export const MAX_FILE_MB = 100;

/** The maximum length of each list of rows in an import's result. */
export const MAX_LISTED_ROWS = 100;

function isEncodingLabel(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

export const importOptionsSchema = z.strictObject({
  name: nameSchema.optional().describe("A label for the list of imports, such as the file name"),
  tz: statsQuerySchema.shape.tz
    .unwrap()
    .optional()
    .describe("The time zone of timestamps that have none"),
  dateOrder: z.enum(["dmy", "mdy"]).optional().describe("How to read a date such as 01/02/2026"),
  decimal: z.enum(["point", "comma"]).optional().describe("The file's decimal mark"),
  encoding: z
    .string()
    .max(64)
    .refine(isEncodingLabel, "Must be a WHATWG encoding label, such as windows-1252")
    .optional()
    .describe("The encoding of a file that is not UTF-8 and has no byte order mark"),
  likelyDuplicates: z
    .enum(["skip", "import"])
    .optional()
    .describe("What to do with rows that are likely duplicates; skip by default"),
  dryRun: z.stringbool().optional().describe("Report what would be imported, and store nothing"),
});

export const historyImportSchema = z.strictObject({
  id: z.string().describe("The import's id"),
  name: z.string().nullable().describe("The import's name"),
  createdAt: timeSchema.describe("When it was created"),
  imported: z.int().describe("The number of activities that were stored"),
  skipped: z.int().describe("Rows that were already stored, or had not ended"),
  from: timeSchema.nullable().describe("When the earliest imported activity started"),
  to: timeSchema.nullable().describe("When the latest imported activity ended"),
  notes: z.array(z.string()).describe("The rows and columns that were not imported, with reasons"),
});

const positionSchema = z.string().describe('Such as "Row 12", or "Record 12" in JSON');
const tokensSchema = z.int().nullable();

const matchedRowsSchema = z.strictObject({
  count: z.int().describe("The number of such rows"),
  rows: z
    .array(
      z.strictObject({
        position: positionSchema,
        activityId: z.string().describe("The id of the other activity"),
        startedAt: timeSchema.describe("When this row started"),
        otherStartedAt: timeSchema.describe("When the other activity started"),
      }),
    )
    .describe(`The first ${MAX_LISTED_ROWS}`),
});

export const importResultSchema = historyImportSchema.extend({
  id: z.string().describe("Empty in a dry run"),
  dryRun: z.boolean().describe("Whether this is a preview"),
  columns: z
    .strictObject({
      matched: z
        .array(
          z.strictObject({
            heading: z.string().describe("The column's name in the file"),
            field: z.string().describe("The field that it is read as"),
          }),
        )
        .describe("The columns that are read"),
      unused: z.array(z.string()).describe("The headings of the other columns"),
    })
    .describe("How the file's columns are used"),
  sample: z
    .array(
      z.strictObject({
        position: positionSchema,
        id: z.string().nullable().describe("The row's own id, if it has one"),
        provider: z.string().nullable().describe("The provider's name"),
        model: z.string().nullable().describe("The model's name"),
        project: z.string().nullable().describe(descriptions.project),
        agentType: z.string().nullable().describe(descriptions.agentType),
        subject: z.string().nullable().describe(descriptions.subject),
        status: z.string().describe("How the activity ended"),
        startedAt: timeSchema.describe("When the activity started"),
        endedAt: timeSchema.nullable().describe("When it ended; null if unknown"),
        inputTokens: tokensSchema.describe(descriptions.inputTokens),
        cachedInputTokens: tokensSchema.describe(descriptions.cachedInputTokens),
        outputTokens: tokensSchema.describe(descriptions.outputTokens),
        error: z.string().nullable().describe("The error message of a failure"),
      }),
    )
    .describe("The first rows, as they were read"),
  totals: z
    .strictObject({
      completedActivities: z.int().describe(descriptions.completedActivities),
      failedActivities: z.int().describe(descriptions.failedActivities),
      rateLimitedActivities: z.int().describe(descriptions.rateLimitedActivities),
      inputTokens: z.number().describe(descriptions.inputTokens),
      cachedInputTokens: z.number().describe(descriptions.cachedInputTokens),
      outputTokens: z.number().describe(descriptions.outputTokens),
      wastedInputTokens: z.number().describe(descriptions.wastedInputTokens),
      rateLimitWastedInputTokens: z.number().describe(descriptions.rateLimitWastedInputTokens),
    })
    .describe("What the imported rows add to the statistics"),
  duplicates: z.int().describe("Skipped rows that equal a stored activity or an earlier row"),
  likelyDuplicates: matchedRowsSchema.describe(
    "Skipped rows that match another activity, but with another precision, time zone or value",
  ),
  clashes: matchedRowsSchema.describe(
    "Rows whose id belongs to a different activity. They are imported with a suffix on the id",
  ),
  hasBareDates: z.boolean().describe("Whether a date has no time of day, and so depends on tz"),
  questions: z
    .array(
      z.strictObject({
        option: z
          .enum(["encoding", "dateOrder", "tz", "decimal"])
          .describe("The query option to set"),
        message: z.string().describe("The first value that needs it"),
      }),
    )
    .describe("The options that must be set. Until they are, the other fields are provisional"),
  problems: z.array(z.string()).describe(`The first ${MAX_LISTED_ROWS} errors in the file`),
  problemCount: z.int().describe("The number of all errors in the file"),
});

export const importPageSchema = createPageSchema(historyImportSchema);

export const importProgressSchema = z.strictObject({
  running: z
    .strictObject({
      name: z.string().nullable().describe("The import's name"),
      phase: z
        .enum(["receiving", "reading", "writing", "counting"])
        .describe("The step that it has reached"),
      fraction: z
        .number()
        .nullable()
        .describe("Progress of this phase from 0 to 1; null if unknown"),
    })
    .nullable()
    .describe("The import in progress, if any"),
});

export type ImportOptions = z.infer<typeof importOptionsSchema>;
export type DateOrder = NonNullable<ImportOptions["dateOrder"]>;
export type DecimalMark = NonNullable<ImportOptions["decimal"]>;
export type HistoryImport = z.infer<typeof historyImportSchema>;
export type ImportResult = z.infer<typeof importResultSchema>;
export type MatchedRows = ImportResult["clashes"];
export type ImportQuestion = ImportResult["questions"][number];
export type ParseOption = ImportQuestion["option"];
export type ImportProgress = z.infer<typeof importProgressSchema>;
export type RunningImport = NonNullable<ImportProgress["running"]>;
export type ImportPhase = RunningImport["phase"];
