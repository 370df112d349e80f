"use client";

import type { ReactNode } from "react";
import { DemoNotice } from "../demo/demo-notice.tsx";
import { ReplicaNotice } from "../replicas/replica-notice.tsx";
import { PageAccess } from "../session/page-access.tsx";
import { getButtonClass } from "../ui/button.tsx";
import { HealthBanners } from "./health-banners.tsx";
import { LiveCounts } from "./live-counts.tsx";
import { Sidebar } from "./sidebar.tsx";
import type { Theme } from "./theme.ts";

const columnClass = "mx-auto w-full max-w-7xl px-4 md:px-6";

export function Shell({ theme, children }: { theme: Theme; children: ReactNode }): ReactNode {
  return (
    <div className="md:grid md:grid-cols-[14.5rem_minmax(0,1fr)]">
      <a
        href="#content"
        className={getButtonClass({
          className: "fixed top-2 left-2 z-50 not-focus:-translate-y-16 not-focus:opacity-0",
        })}
      >
        Skip to content
      </a>
      <Sidebar theme={theme} />
      <div>
        <section aria-label="Right now" className="sticky top-0 z-30 border-b bg-canvas">
          <div className={columnClass}>
            <LiveCounts />
          </div>
        </section>
        <main
          id="content"
          tabIndex={-1}
          className={`${columnClass} flex flex-col gap-4 pt-5 pb-12 outline-none`}
        >
          <DemoNotice />
          <HealthBanners />
          <ReplicaNotice />
          <PageAccess>{children}</PageAccess>
        </main>
      </div>
    </div>
  );
}
