import { availableParallelism } from "node:os";
import { defineConfig } from "@playwright/test";
import { findChromium } from "./scripts/programs.ts";

const disabledFeatures = [
  // Each test's window would spend a second of CPU on its address bar's pop-ups.
  "WebUIOmniboxPopup",
  "WebUIOmniboxAimPopup",
  // This list replaces Playwright's. These of its entries keep input steady and the browser offline.
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "PaintHolding",
  "AimEnabled",
  "HttpsUpgrades",
  "LensOverlay",
  "MediaRouter",
  "NetworkTimeServiceQuerying",
  "OptimizationHints",
  "PreconnectToSearch",
];

/** The benchmarks use these too. */
export const launchOptions = {
  executablePath: findChromium(),
  args: [
    // Without it, tabs and toolbars that nobody sees are drawn in software.
    "--kiosk",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    `--disable-features=${disabledFeatures}`,
  ],
};

export default defineConfig({
  testDir: "tests/browser",
  globalSetup: ["./tests/support/bundle.ts", "./tests/browser/support/compile-cache.ts"],
  forbidOnly: true,
  fullyParallel: true,
  // A test often waits for a page to poll, so more workers than cores pay.
  workers: availableParallelism() + 1,
  reporter: "list",
  // Generous, so that a busy machine fails no test.
  timeout: 120_000,
  expect: { timeout: 20_000 },
  use: {
    actionTimeout: 20_000,
    // Spinners would be redrawn for as long as anything loads.
    contextOptions: { reducedMotion: "reduce" },
    locale: "en-US",
    timezoneId: "UTC",
    permissions: ["clipboard-read", "clipboard-write"],
    screenshot: "only-on-failure",
    launchOptions: {
      ...launchOptions,
      // A test closes its page before optimizing the scripts pays.
      args: [...launchOptions.args, "--js-flags=--no-turbofan --no-maglev"],
    },
  },
});
