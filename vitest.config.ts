import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { postgresInstallation } from "./tests/support/postgres-cluster.ts";

/** These replace a module, so they cannot share loaded modules with other files. */
const MOCKING = ["lib/services/activities/bounds.test.ts"];

/** The storage and API tests, which run a second time on PostgreSQL. */
const ON_BOTH_STORES = [
  "db/unusual-values.test.ts",
  "lib/services/history/*.test.ts",
  "lib/services/history/imports/matching.test.ts",
  "lib/services/config/store.test.ts",
  "lib/services/activities/{lists,subjects}.test.ts",
  "tests/api/*.test.ts",
];

export default defineConfig({
  test: {
    // Whole-process tests spend part of their time waiting, so more workers than cores pay.
    maxWorkers: availableParallelism() + 2,
    // Loading the same libraries for every file would take longer than most files' tests.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    unstubGlobals: true,
    // Generous, so that a busy machine fails no test; nothing waits this long when all is well.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000, interval: 20 } },
    globalSetup: "tests/support/postgres-setup.ts",
    projects: [
      {
        extends: true,
        test: {
          name: "unit",
          include: ["{bench,db,examples,lib,scripts,tools}/**/*.test.ts"],
          exclude: MOCKING,
          // Vite's module runner turns each use of an import into a call, which slows the simulations.
          experimental: { viteModuleRunner: false, nodeLoader: false },
        },
      },
      // These import JSX, which Node cannot load.
      { extends: true, test: { name: "pages", include: ["{app,components}/**/*.test.{ts,tsx}"] } },
      { extends: true, test: { name: "isolated", include: MOCKING, isolate: true } },
      {
        extends: true,
        test: {
          name: "process",
          include: ["tests/**/*.test.ts"],
          globalSetup: "tests/support/bundle.ts",
        },
      },
      {
        extends: true,
        test: {
          name: "postgres",
          include: postgresInstallation ? ON_BOTH_STORES : [],
          env: { HEADGATE_TEST_STORE: "postgres" },
          globalSetup: "tests/support/bundle.ts",
        },
      },
    ],
  },
});
