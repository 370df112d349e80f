import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { MAX_NAME_LENGTH } from "#contract/fields.ts";
import { type ImportOptions, type ImportResult, MAX_FILE_MB } from "#contract/imports.ts";
import { describeError, getClient } from "../api/client.ts";
import { useApiMutation } from "../api/queries.ts";
import { getViewerTimeZone } from "../filters/time-range.ts";

export interface FileImport {
  file: File | undefined;
  options: ImportOptions;
  preview: ImportResult | undefined;
  result: ImportResult | undefined;
  error: string | undefined;
  isPreviewing: boolean;
  isImporting: boolean;
  chooseFile(file: File): void;
  setOptions(options: ImportOptions): void;
  refreshPreview(): void;
  startImport(): void;
}

interface Selection {
  readonly file?: File;
  /** Distinguishes two choices of the same file in the query key. */
  readonly version: number;
  readonly options: ImportOptions;
}

class UnusableFileError extends Error {}

async function sendFile(
  file: File,
  options: ImportOptions,
  signal?: AbortSignal,
): Promise<ImportResult> {
  if (file.size > MAX_FILE_MB * 2 ** 20) {
    throw new UnusableFileError(
      `${file.name} is over ${MAX_FILE_MB} MB. Split it and import each part.`,
    );
  }
  // A browser cannot read a file that has changed since it was chosen, and `fetch` reports
  // that as a network error.
  const content = await file.arrayBuffer().catch(() => {
    throw new UnusableFileError(
      `${file.name} has changed or moved since you chose it. Choose it again.`,
    );
  });
  const name = file.name.slice(0, MAX_NAME_LENGTH);
  return getClient(signal).imports.activities(new Blob([content]), { ...options, name });
}

/** Previews the chosen file whenever it or an option changes, and imports it on request. */
export function useFileImport(): FileImport {
  const [selection, setSelection] = useState<Selection>({ version: 0, options: {} });
  const { file, version, options } = selection;
  const upload = useApiMutation(async (chosen: File) => {
    const result = await sendFile(chosen, options);
    setSelection({ version: version + 1, options: {} });
    return result;
  });
  const preview = useQuery({
    queryKey: ["importPreview", version, options],
    queryFn: async ({ signal }) => {
      const result = await sendFile(file as File, { ...options, dryRun: true }, signal);
      // A bare date then stays on its day in this viewer's charts. Other times still get a question.
      const isZoneAsked = result.questions.some(({ option }) => option === "tz");
      if (result.hasBareDates && !isZoneAsked && !options.tz && !signal.aborted) {
        setSelection({ ...selection, options: { ...options, tz: getViewerTimeZone() } });
      }
      return result;
    },
    enabled: file !== undefined,
    placeholderData: keepPreviousData,
    // Each fetch uploads the whole file, so only a mutation or `refreshPreview` repeats it.
    staleTime: Infinity,
    gcTime: 0,
  });
  const error = upload.error ?? preview.error;

  function updateSelection(next: Partial<Selection>): void {
    if (upload.isPending) return;
    upload.reset();
    setSelection({ ...selection, ...next });
  }

  return {
    file,
    options,
    preview: file && !error ? preview.data : undefined,
    result: upload.data,
    error:
      error instanceof UnusableFileError ? error.message : error ? describeError(error) : undefined,
    isPreviewing: preview.isFetching,
    isImporting: upload.isPending,
    chooseFile(chosen) {
      // The same file keeps its options, but may have been saved again as UTF-8.
      const kept = chosen.name === file?.name ? { ...options, encoding: undefined } : {};
      updateSelection({ file: chosen, version: version + 1, options: kept });
    },
    setOptions: (next) => updateSelection({ options: next }),
    refreshPreview: () => updateSelection({ version: version + 1 }),
    startImport: () => file && upload.mutate(file),
  };
}
