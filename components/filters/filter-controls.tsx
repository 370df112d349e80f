import { X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { MAX_NAME_LENGTH } from "#contract/fields.ts";
import { useNames } from "../api/labels.ts";
import { formatCode } from "../format/names.ts";
import { Button } from "../ui/button.tsx";
import { Input, Select } from "../ui/controls.tsx";
import type { Filters } from "./url-state.ts";

interface FilterProps<Name extends string> {
  filters: Filters<Name>;
  name: Name;
  label: string;
}

const WIDTH_CLASS = "grow basis-36 sm:max-w-44";
/** A longer list, such as thousands of keys, is rendered when its control is first used. */
const MAX_EAGER_OPTIONS = 50;

/** Applies on Enter or blur, because a partial name matches nothing. */
export function TextFilter<Name extends string>({
  filters,
  name,
  label,
}: FilterProps<Name>): ReactNode {
  const [draft, setDraft] = useState<string | null>(null);

  function applyDraft(): void {
    if (draft !== null) filters.set(name, draft.trim());
    setDraft(null);
  }

  return (
    <Input
      aria-label={label}
      placeholder={label}
      maxLength={MAX_NAME_LENGTH}
      className={WIDTH_CLASS}
      value={draft ?? filters.values[name] ?? ""}
      onChange={(event) => setDraft(event.target.value)}
      onBlur={applyDraft}
      onKeyDown={(event) => event.key === "Enter" && applyDraft()}
    />
  );
}

export function SelectFilter<Name extends string>({
  filters,
  name,
  label,
  options,
}: FilterProps<Name> & {
  options: readonly (readonly [value: string, label: string])[];
}): ReactNode {
  const selected = filters.values[name];
  const [wasActivated, setWasActivated] = useState(false);
  const renderedOptions =
    wasActivated || options.length <= MAX_EAGER_OPTIONS
      ? options
      : options.filter(([value]) => value === selected);
  return (
    <Select
      aria-label={label}
      className={WIDTH_CLASS}
      value={selected ?? ""}
      onChange={(event) => filters.set(name, event.target.value)}
      onFocus={() => setWasActivated(true)}
      onPointerDown={() => setWasActivated(true)}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {renderedOptions.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
      {/* The URL can hold a value that is not an option. */}
      {selected && !options.some(([value]) => value === selected) && <option>{selected}</option>}
    </Select>
  );
}

export function ProviderFilter({ filters }: { filters: Filters<"provider"> }): ReactNode {
  const options = (useNames().data?.providers ?? []).map(
    ({ id, label, deleted }) => [id, deleted ? `${label} (deleted)` : label] as const,
  );
  return <SelectFilter filters={filters} name="provider" label="Provider" options={options} />;
}

export function KeyFilter({ filters }: { filters: Filters<"key"> }): ReactNode {
  const options = (useNames().data?.keys ?? []).map(
    ({ id, name, revoked }) => [id, revoked ? `${name} (revoked)` : name] as const,
  );
  return <SelectFilter filters={filters} name="key" label="Client key" options={options} />;
}

/** A removable chip for a filter that only links set. Renders nothing while it is unset. */
export function FilterChip<Name extends string>({
  filters,
  name,
  label,
}: FilterProps<Name>): ReactNode {
  if (filters.values[name] === undefined) return null;
  return (
    <Button
      className="h-auto! min-h-8 max-w-full py-1 text-xs"
      onClick={() => filters.set(name, null)}
    >
      <span className="sr-only">Remove filter: </span>
      <span className="wrap-anywhere whitespace-normal text-left">{label}</span>
      <X className="shrink-0 text-muted" />
    </Button>
  );
}

export function WasteCauseChip({ filters }: { filters: Filters<"wasteCause"> }): ReactNode {
  const cause = filters.values.wasteCause ?? "any";
  const label = { any: "Wasted", none: "Not wasted" }[cause] ?? `Wasted: ${formatCode(cause)}`;
  return <FilterChip filters={filters} name="wasteCause" label={label} />;
}

export function FilterBar<Name extends string>({
  filters,
  children,
}: {
  filters: Filters<Name>;
  children: ReactNode;
}): ReactNode {
  return (
    <search aria-label="Filters" className="flex flex-wrap items-center gap-2">
      {children}
      {filters.isActive && (
        <Button variant="ghost" onClick={filters.clear}>
          Clear filters
        </Button>
      )}
    </search>
  );
}
