import type { ReactNode } from "react";
import { FullPageMessage } from "#components/shell/full-page-message.tsx";
import { ButtonLink } from "#components/ui/button.tsx";

export default function NotFound(): ReactNode {
  return (
    <FullPageMessage
      title="Page not found"
      action={
        <ButtonLink href="/" variant="primary">
          Go to the overview
        </ButtonLink>
      }
    >
      Nothing is at this address. Calls to a provider go to /p/ and its ID.
    </FullPageMessage>
  );
}
