import { type ComponentProps, type ReactNode, type SubmitEvent, useState } from "react";
import { formatInputTime } from "../format/times.ts";
import { Button } from "../ui/button.tsx";
import { Input } from "../ui/controls.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Field } from "../ui/field.tsx";
import { getViewerTimeZone, type Period } from "./time-range.ts";

interface CustomRangeDialogProps {
  initialPeriod: Period;
  onSelect: (period: Period) => void;
  onClose: () => void;
}

export function CustomRangeDialog({
  initialPeriod,
  onSelect,
  onClose,
}: CustomRangeDialogProps): ReactNode {
  const [error, setError] = useState<string>();

  function handleSubmit(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const from = new Date(String(form.get("from")));
    const to = new Date(String(form.get("to")));
    if (to <= from) {
      setError("Must be after the start");
      return;
    }
    onSelect({ from: from.toISOString(), to: to.toISOString() });
    onClose();
  }

  return (
    <Dialog
      title="Custom range"
      description={`Times are in ${getViewerTimeZone()}.`}
      onClose={onClose}
    >
      <form onSubmit={handleSubmit} className="grid gap-3 sm:grid-cols-2">
        <Field label="Start">
          {(control) => (
            <Input {...control} {...getTimeInputProps(initialPeriod.from)} name="from" />
          )}
        </Field>
        <Field label="End" error={error}>
          {(control) => <Input {...control} {...getTimeInputProps(initialPeriod.to)} name="to" />}
        </Field>
        <Button type="submit" variant="primary" className="justify-self-end sm:col-span-2">
          Show this range
        </Button>
      </form>
    </Dialog>
  );
}

function getTimeInputProps(time: string): ComponentProps<"input"> {
  return {
    type: "datetime-local",
    required: true,
    max: "9999-12-31T00:00",
    defaultValue: formatInputTime(time),
  };
}
