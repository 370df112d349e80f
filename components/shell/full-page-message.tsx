import type { ReactNode } from "react";
import { Logo } from "./logo.tsx";

interface FullPageMessageProps {
  title: string;
  action: ReactNode;
  children: ReactNode;
}

/** A full-page error message with one action. */
export function FullPageMessage({ title, action, children }: FullPageMessageProps): ReactNode {
  return (
    <main className="mx-auto flex min-h-dvh max-w-sm flex-col items-start justify-center px-4 pb-24">
      <Logo />
      <h1 className="mt-6 font-semibold text-lg tracking-tight">{title}</h1>
      <p className="mt-1 mb-4 text-muted">{children}</p>
      {action}
    </main>
  );
}
