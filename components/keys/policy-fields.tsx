import type { ReactNode } from "react";
import { formatInputTime } from "../format/times.ts";
import { type Codec, count, decimal, optionalText } from "../forms/codecs.ts";
import { SelectField, TextField } from "../forms/fields.tsx";

/** The text of an empty list, which allows nothing, as opposed to no list. */
const EMPTY_LIST_TEXT = "(none)";

const allowList: Codec = {
  parse(text) {
    if (text.trim() === EMPTY_LIST_TEXT) return [];
    const names = text.split(",").flatMap((name) => name.trim() || []);
    return names.length > 0 ? names : null;
  },
  format: (value) => (Array.isArray(value) ? value.join(", ") || EMPTY_LIST_TEXT : ""),
};

/** For a `datetime-local` input, whose text is in the viewer's time zone. */
const localTime: Codec = {
  parse: (text) => (text === "" ? null : (new Date(text).toJSON() ?? text)),
  format: (value) => (value ? formatInputTime(String(value)) : ""),
};

export function ExpiryField(): ReactNode {
  return (
    <TextField
      name="expiresAt"
      label="Expires"
      type="datetime-local"
      max="9999-12-30T00:00"
      codec={localTime}
      hint="In your time zone. Blank is never."
    />
  );
}

/** For a grid of two columns. */
export function PolicyFields(): ReactNode {
  return (
    <>
      <TextField
        name="budgetUsd"
        label="Budget in US dollars"
        codec={decimal}
        inputMode="decimal"
        placeholder="Unlimited"
        hint="With one, models without a price are rejected."
      />
      <TextField
        name="budgetTokens"
        label="Budget in tokens"
        codec={count}
        inputMode="numeric"
        placeholder="Unlimited"
        hint="Input and output together."
      />
      <SelectField name="budgetPeriod" label="Budgets reset" hint="At midnight UTC.">
        <option value="">Never</option>
        <option value="day">Every day</option>
        <option value="week">Every Monday</option>
        <option value="month">Every month, on the 1st</option>
      </SelectField>
      <TextField
        name="concurrency"
        label="Calls at once"
        codec={count}
        inputMode="numeric"
        placeholder="Unlimited"
        hint="Further calls wait."
      />
      <TextField
        name="providers"
        label="Allowed providers"
        codec={allowList}
        placeholder="All"
        hint="Ids of providers or pools, with commas."
      />
      <TextField
        name="models"
        label="Allowed models"
        codec={allowList}
        placeholder="All"
        hint="With commas. A name may end in *."
      />
      <TextField
        name="project"
        label="Default project"
        codec={optionalText}
        hint="For calls and activities that name none."
      />
      <ExpiryField />
    </>
  );
}
