import { expect, test } from "vitest";
import { MAX_OBSERVED } from "#services/activities/bounds.ts";
import {
  Agent,
  buildClaudeHeaders,
  CALL_TOKENS,
  SCRIPTED_REPLIES,
} from "../activities/loop-fixture.ts";
import { createPolicyKey } from "../keys/fixture.ts";
import { runConcurrently } from "../support/run-concurrently.ts";
import { startHeadgateForTest, startSimulatorForTest } from "../support/suite.ts";
import { isLinux, measureResources } from "./resources.ts";
import { printReport } from "./size.ts";

/** The first round is a large installation. All rounds reach the bounds on keys, loops and links. */
const ROUND_COUNT = 10;
const KEYS_PER_ROUND = 1000;
const LOOPS_PER_ROUND = 3000;
const CALLS_PER_LOOP = 2;
/** Twice the cap of the other tests, which `MAX_OBSERVED` running loops and their keys fill. */
const HEAP_CAP_MB = 256;
const CALLER_COUNT = 32;
/** The CPU time of the last round over that of the first. It tolerates noise, but not a scan. */
const MAX_CPU_RATIO = 2.5;

test.runIf(isLinux)("ten times the keys and unfinished loops fit under a memory cap", async () => {
  const headgate = await startHeadgateForTest({
    env: { NODE_OPTIONS: `--max-old-space-size=${HEAP_CAP_MB}` },
  });
  const simulator = await startSimulatorForTest({ ...SCRIPTED_REPLIES, logSize: 0 });
  const url = await headgate.addProvider({
    id: "main",
    baseUrl: simulator.getBaseUrl("openai"),
    concurrency: 16,
  });
  const keys = [];
  const rows = [];
  for (let round = 0; round < ROUND_COUNT; round++) {
    await runConcurrently(Array(KEYS_PER_ROUND).keys(), CALLER_COUNT, async () => {
      keys.push(
        await createPolicyKey(headgate, {
          budgetTokens: 1e9,
          budgetPeriod: "month",
          concurrency: 4,
        }),
      );
    });
    const { peakMb, cpuMs } = await measureResources(headgate, () =>
      runConcurrently(Array(LOOPS_PER_ROUND).keys(), CALLER_COUNT, (index) => {
        const { token } = keys[round * KEYS_PER_ROUND + (index % KEYS_PER_ROUND)];
        const headers = index % 2 ? buildClaudeHeaders(`session-${round}-${index}`) : {};
        return new Agent({ url, key: token }, headers).callTools(CALLS_PER_LOOP);
      }),
    );
    const { activities } = await headgate.api("GET", "/api/live");
    const loopCount = (round + 1) * LOOPS_PER_ROUND;
    expect(activities.observed).toBe(Math.min(loopCount, MAX_OBSERVED));
    rows.push({
      Keys: keys.length,
      Loops: loopCount,
      "Peak resident, MB": peakMb,
      "CPU per call, µs": (1000 * cpuMs) / (LOOPS_PER_ROUND * CALLS_PER_LOOP),
    });
  }
  printReport("Keys and unfinished loops", ...rows);
  const [firstMicros, lastMicros] = [0, -1].map((index) => rows.at(index)["CPU per call, µs"]);
  expect(lastMicros / firstMicros).toBeLessThan(MAX_CPU_RATIO);

  // A restart loads all of it at once, under the same cap.
  await headgate.restart("SIGKILL");
  const { served, inputTokens, outputTokens, peak } = simulator.counts;
  expect(peak).toBeLessThanOrEqual(16);
  expect((await headgate.api("GET", "/api/stats")).totals).toMatchObject({
    calls: served,
    inputTokens,
    outputTokens,
  });
  const spentTokens = (LOOPS_PER_ROUND / KEYS_PER_ROUND) * CALLS_PER_LOOP * CALL_TOKENS;
  for (const key of [keys[0], keys.at(-1)])
    expect(await key.getUsage()).toMatchObject({ spentTokens });
  expect(headgate.logs).not.toMatch(/"level":"(error|fatal)"|Warning/);
});
