import { type ReactNode, useState } from "react";
import { type FieldErrors, useController } from "react-hook-form";
import * as z from "zod";
import type { Attempt } from "#contract/calls.ts";
import { type ErrorRule, errorRuleSchema } from "#contract/error-rules.ts";
import type { Provider } from "#contract/providers.ts";
import { getClient } from "../api/client.ts";
import { useProviders } from "../api/queries.ts";
import { buildProviderFieldLink } from "../filters/list-links.ts";
import { joinLabels } from "../format/names.ts";
import { FormDialog } from "../forms/form.tsx";
import { ErrorRuleFields } from "../providers/error-rule-fields.tsx";
import { AdminOnly } from "../session/role.tsx";
import { ButtonLink } from "../ui/button.tsx";
import { DialogButton } from "../ui/dialog.tsx";
import { Notice } from "../ui/notice.tsx";

const formSchema = z.object({ rule: errorRuleSchema });

interface AttemptProps {
  attempt: Attempt;
  provider: Provider;
}

/** A rule with the same condition is replaced, since it would keep the new one from matching. */
async function addErrorRule(providerId: string, rule: ErrorRule): Promise<Provider> {
  const { providers } = getClient();
  const { errorRules } = await providers.get(providerId);
  const index = errorRules.findIndex(
    ({ status, contains }) =>
      status === rule.status && contains.toLowerCase() === rule.contains.toLowerCase(),
  );
  return providers.update(providerId, {
    errorRules: index === -1 ? [...errorRules, rule] : errorRules.with(index, rule),
  });
}

function RuleField(): ReactNode {
  const { field, fieldState } = useController({ name: "rule" });
  return (
    <ErrorRuleFields
      rule={field.value}
      errors={fieldState.error as FieldErrors<ErrorRule> | undefined}
      textRef={field.ref}
      onChange={field.onChange}
    />
  );
}

function UnrecognizedErrorNotice({ attempt, provider }: AttemptProps): ReactNode {
  const [isSaved, setIsSaved] = useState(false);
  const { errorCode } = attempt;
  const status = attempt.status !== null && attempt.status >= 400 ? attempt.status : 200;
  const rule = { status, contains: errorCode ?? "", treatAs: "" as ErrorRule["treatAs"] };
  const hint = errorCode
    ? ""
    : " This error had no code, and Headgate stores no messages, so type a part of the message that your program received.";

  function renderDialog(close: () => void): ReactNode {
    return (
      <FormDialog
        wide
        title="Add an error rule"
        description={`It applies to later errors from ${provider.label} whose body contains the text, in any letter case.${hint}`}
        submitLabel="Add rule"
        schema={formSchema}
        values={{ rule }}
        write={(values) => addErrorRule(provider.id, values.rule)}
        onSaved={() => {
          setIsSaved(true);
          close();
        }}
        onClose={close}
      >
        <RuleField />
      </FormDialog>
    );
  }

  const button = (
    <DialogButton size="small" dialog={renderDialog}>
      Add an error rule
    </DialogButton>
  );
  return (
    <Notice tone={isSaved ? "good" : "neutral"} action={button}>
      {isSaved
        ? `The rule is saved, and applies to later errors from ${provider.label}.`
        : `Headgate did not recognize this error from ${provider.label} (${joinLabels(String(attempt.status), errorCode)}), and classified it by its status alone.`}
    </Notice>
  );
}

function RejectedKeyNotice({ provider }: { provider: Provider }): ReactNode {
  const link = (
    <AdminOnly>
      <ButtonLink size="small" href={buildProviderFieldLink(provider.id, "apiKey")}>
        Change the key
      </ButtonLink>
    </AdminOnly>
  );
  return (
    <Notice tone="warn" action={link}>
      The stored key was rejected by {provider.label}.
    </Notice>
  );
}

/** Offers a fix for each distinct error in `attempts` whose provider still exists. */
export function ErrorNotices({ attempts }: { attempts: Attempt[] }): ReactNode {
  const providers = useProviders().data;
  const notices = new Map<string, ReactNode>();
  for (const attempt of attempts) {
    const { providerId, status, errorCode } = attempt;
    const provider = providers?.find(({ id }) => id === providerId);
    if (provider && attempt.result === "auth_error") {
      notices.set(providerId, <RejectedKeyNotice key={providerId} provider={provider} />);
    }
    if (provider && attempt.isUnrecognized) {
      const key = JSON.stringify([providerId, status, errorCode]);
      notices.set(key, <UnrecognizedErrorNotice key={key} attempt={attempt} provider={provider} />);
    }
  }
  return (
    <div className="mt-4 flex flex-col gap-2 text-xs empty:hidden">{[...notices.values()]}</div>
  );
}
