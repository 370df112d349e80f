import { Check } from "lucide-react";
import { memo, type ReactNode, useId } from "react";
import * as z from "zod";
import { limitSchema } from "#contract/fields.ts";
import { activityOverrideSchema } from "#contract/providers.ts";
import { count } from "../forms/codecs.ts";
import { useTextControl } from "../forms/fields.tsx";
import { Form } from "../forms/form.tsx";
import { useApiForm } from "../forms/use-api-form.ts";
import { Button } from "../ui/button.tsx";
import { Input } from "../ui/controls.tsx";
import { ErrorText } from "../ui/error-text.tsx";
import { type LimitInputValue, type LimitTarget, saveLimit } from "./limit-target.ts";

interface LimitEditorProps {
  label: string;
  target: LimitTarget;
  value: LimitInputValue;
}

const plainLimitSchema = z.object({ limit: limitSchema });
const overrideSchema = z.object({ limit: activityOverrideSchema });

/** A page can have dozens of editors, and each poll would render them all again. */
function isSameProps(previous: LimitEditorProps, next: LimitEditorProps): boolean {
  return JSON.stringify(previous) === JSON.stringify(next);
}

/** An inline editor for one limit: Enter saves the edit and Escape discards it. */
export const LimitEditor = memo(function LimitEditor({
  label,
  target,
  value,
}: LimitEditorProps): ReactNode {
  const isInheritable = target.kind === "activities";
  const form = useApiForm({
    schema: isInheritable ? overrideSchema : plainLimitSchema,
    values: { limit: value },
    write: ({ limit }) => saveLimit(target, limit),
  });
  return (
    <Form form={form} onKeyDown={({ key }) => key === "Escape" && form.discard()} className="w-32">
      <LimitInput
        label={label}
        placeholder={isInheritable ? "Inherited" : "Unlimited"}
        isUnsaved={form.isDirty && !form.isSaving}
        saveError={form.error}
      >
        {form.isDirty && (
          <Button
            type="submit"
            variant="primary"
            size="icon"
            aria-label="Save"
            busy={form.isSaving}
            // The button unmounts after the save, which would lose the focus.
            onClick={() => form.fields.setFocus("limit")}
          >
            <Check />
          </Button>
        )}
        <span role="status" className="text-good text-xs">
          {form.hasSaved && !form.isDirty && (
            <>
              <Check className="size-4" />
              <span className="sr-only">Saved</span>
            </>
          )}
        </span>
      </LimitInput>
    </Form>
  );
}, isSameProps);

interface LimitInputProps {
  label: string;
  placeholder: string;
  isUnsaved: boolean;
  saveError: Error | null;
  children: ReactNode;
}

function LimitInput({
  label,
  placeholder,
  isUnsaved,
  saveError,
  children,
}: LimitInputProps): ReactNode {
  const { input, error } = useTextControl("limit", count);
  const errorId = useId();
  return (
    <>
      <div className="flex items-center gap-1">
        <Input
          {...input}
          aria-label={label}
          aria-invalid={error !== undefined}
          aria-describedby={errorId}
          placeholder={placeholder}
          className="w-24 shrink-0 placeholder:text-sm"
        />
        {children}
      </div>
      <div id={errorId} className="mt-1 empty:hidden">
        <ErrorText error={error ?? saveError} />
        {isUnsaved && !error && <p className="text-warn text-xs">Unsaved</p>}
      </div>
    </>
  );
}
