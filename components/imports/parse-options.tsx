import type { ReactNode } from "react";
import type { ImportOptions, ImportQuestion, ParseOption } from "#contract/imports.ts";
import { getViewerTimeZone } from "../filters/time-range.ts";
import { Select } from "../ui/controls.tsx";
import { Field } from "../ui/field.tsx";

interface OptionDefinition {
  label: string;
  /** Each value with its label. */
  getChoices(): [string, string][];
}

const optionDefinitions: Record<ParseOption, OptionDefinition> = {
  encoding: {
    label: "Encoding of the file",
    getChoices: () =>
      Object.entries({
        "windows-1252": "Western European",
        "windows-1250": "Central European",
        "windows-1251": "Cyrillic",
        "windows-1253": "Greek",
        "windows-1254": "Turkish",
        "windows-1255": "Hebrew",
        "windows-1256": "Arabic",
        "windows-1257": "Baltic",
        "windows-1258": "Vietnamese",
        "windows-874": "Thai",
        macintosh: "Mac Roman",
        shift_jis: "Japanese",
        "euc-kr": "Korean",
        gb18030: "Simplified Chinese",
        big5: "Traditional Chinese",
        "utf-16le": "Unicode",
      }).map(([label, name]) => [label, `${name} (${label})`]),
  },
  tz: {
    label: "Time zone of the file",
    getChoices: () =>
      [...new Set(["UTC", getViewerTimeZone(), ...Intl.supportedValuesOf("timeZone")])].map(
        (zone) => [zone, zone],
      ),
  },
  dateOrder: {
    label: "01/02/2026 means",
    getChoices: () => [
      ["dmy", "1 February"],
      ["mdy", "January 2"],
    ],
  },
  decimal: {
    label: "Numbers are written",
    getChoices: () => [
      ["point", "1,234.5 (decimal point)"],
      ["comma", "1.234,5 (decimal comma)"],
    ],
  },
};

interface ParseOptionsProps {
  options: ImportOptions;
  questions: readonly ImportQuestion[];
  onChange(options: ImportOptions): void;
}

/** Shows a field for each option that the server asks for or that is set. */
export function ParseOptions({ options, questions, onChange }: ParseOptionsProps): ReactNode {
  return (Object.keys(optionDefinitions) as ParseOption[]).map((option) => {
    const { label, getChoices } = optionDefinitions[option];
    const question = questions.find((candidate) => candidate.option === option);
    if (!question && options[option] === undefined) return null;
    // The last sentence of a question names the option that an API client must set.
    const hint = question?.message.replace(/\. Set [^"]*$/, ".");
    return (
      <Field key={option} label={label} hint={hint} className="wrap-anywhere">
        {(control) => (
          <Select
            {...control}
            value={options[option] ?? ""}
            onChange={({ target }) => onChange({ ...options, [option]: target.value || undefined })}
          >
            <option value="">Choose…</option>
            {getChoices().map(([value, text]) => (
              <option key={value} value={value}>
                {text}
              </option>
            ))}
          </Select>
        )}
      </Field>
    );
  });
}
