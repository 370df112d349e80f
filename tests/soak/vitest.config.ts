import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // A `.soak.ts` file has no reduced size, so `npm test` omits it.
    include: ["tests/soak/*.{test,soak}.ts"],
    env: { SOAK_SIZE: "full" },
    globalSetup: "tests/support/bundle.ts",
    // Two of the three longest files, `connections` and `replicas`, mostly wait for timeouts.
    maxWorkers: 4,
    // A million calls can take half an hour on a machine that is busy with other work.
    testTimeout: 3 * 60 * 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 20 } },
    disableConsoleIntercept: true,
  },
});
