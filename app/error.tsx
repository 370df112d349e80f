"use client";

import type { ReactNode } from "react";
import { FullPageMessage } from "#components/shell/full-page-message.tsx";
import { Button } from "#components/ui/button.tsx";

export default function PageError(): ReactNode {
  return (
    <FullPageMessage
      title="This page failed"
      action={
        <Button variant="primary" onClick={() => window.location.reload()}>
          Reload
        </Button>
      }
    >
      Calls do not depend on the dashboard. If Headgate was just upgraded, a reload will fix it.
    </FullPageMessage>
  );
}
