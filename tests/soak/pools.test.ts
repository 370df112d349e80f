import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import { Agent, CALL_TOKENS, SCRIPTED_REPLIES } from "../activities/loop-fixture.ts";
import { createPolicyKey } from "../keys/fixture.ts";
import { startHeadgateForTest, startSimulatorForTest } from "../support/suite.ts";
import { queryDatabase } from "./history-checks.ts";
import { isLinux, memoryCapOptions } from "./resources.ts";
import { isFullSize, printReport, selectBySize } from "./size.ts";

const CALL_COUNT = selectBySize(400, 40_000);
const CALLS_PER_OUTAGE = selectBySize(100, 1000);
const MEMBER_IDS = ["a", "b", "c"];
const MEMBER_CONCURRENCY = 4;
const TEAM_COUNT = 8;
const AGENTS_PER_KEY = 3;
/** Every member is down at once in each outage whose index is a multiple of this. */
const TOTAL_OUTAGE_INTERVAL = 10;
const TOTAL_OUTAGE_MS = 3000;
const TOOL_CALL = { reply: [{ name: "read", input: {} }] };

test.runIf(isLinux)(
  `${CALL_COUNT} calls of detected loops through a pool, with budgets and outages`,
  async () => {
    const headgate = await startHeadgateForTest(memoryCapOptions);
    const random = createSeededRandom(11);
    const simulators = await Array.fromAsync(MEMBER_IDS, async (id) => {
      const simulator = await startSimulatorForTest({
        ...SCRIPTED_REPLIES,
        latencyMs: 5,
        logSize: 0,
      });
      const baseUrl = simulator.getBaseUrl("openai");
      await headgate.addProvider({
        id,
        baseUrl,
        apiKey: `sk-stored-key-${id}`,
        concurrency: MEMBER_CONCURRENCY,
      });
      return simulator;
    });
    await headgate.api("POST", "/api/pools", {
      id: "pool",
      members: MEMBER_IDS.map((provider) => ({ provider })),
    });
    const counts = { calls: 0, keys: 0, completedLoops: 0, completedLoopCalls: 0, outages: 0 };

    /** Runs one loop to its end, or until the budget is spent. Returns the number of served calls. */
    async function runLoop(key: string, callCount: number) {
      const agent = new Agent({ url: `${headgate.url}/p/pool`, key });
      for (let index = 0; index < callCount; index++) {
        const status = await agent.send(index < callCount - 1 ? TOOL_CALL : {});
        if (status === 402) return index;
        expect(status).toBe(200);
        counts.calls++;
      }
      counts.completedLoops++;
      counts.completedLoopCalls += callCount;
      return callCount;
    }

    async function spendBudget() {
      const budgetCallCount = random(10, selectBySize(30, 200));
      const { token, getUsage } = await createPolicyKey(headgate, {
        budgetTokens: budgetCallCount * CALL_TOKENS,
      });
      let servedCount = 0;
      async function runAgent() {
        for (let isSpent = false; !isSpent;) {
          const callCount = random(2, 12);
          const loopServedCount = await runLoop(token, callCount);
          servedCount += loopServedCount;
          isSpent = loopServedCount < callCount;
        }
      }
      await Promise.all(Array.from({ length: AGENTS_PER_KEY }, runAgent));
      // The other agents' running calls finish after the budget is reached.
      expect(servedCount).toBeGreaterThanOrEqual(budgetCallCount);
      expect(servedCount).toBeLessThan(budgetCallCount + AGENTS_PER_KEY);
      expect((await getUsage()).spentTokens).toBe(servedCount * CALL_TOKENS);
      counts.keys++;
    }

    function setDownMembers(downSimulators: typeof simulators) {
      const fault = { type: "status", status: [502, 503, 504][random(0, 2)] } as const;
      for (const simulator of simulators) {
        simulator.configure({ fault: downSimulators.includes(simulator) ? fault : undefined });
      }
    }

    async function injectOutages() {
      while (counts.calls < CALL_COUNT - CALLS_PER_OUTAGE) {
        await expect
          .poll(() => counts.calls)
          .toBeGreaterThanOrEqual((counts.outages + 1) * CALLS_PER_OUTAGE);
        if (++counts.outages % TOTAL_OUTAGE_INTERVAL === 0) {
          setDownMembers(simulators);
          await sleep(TOTAL_OUTAGE_MS);
        }
        setDownMembers([simulators[random(0, simulators.length - 1)]]);
      }
    }

    async function runTeam() {
      while (counts.calls < CALL_COUNT) await spendBudget();
    }
    const startedAt = performance.now();
    await Promise.all([injectOutages(), ...Array.from({ length: TEAM_COUNT }, runTeam)]);
    const seconds = (performance.now() - startedAt) / 1000;

    expect(await headgate.api("GET", "/api/live")).toMatchObject({
      global: { running: 0, queued: 0 },
    });
    const rows = await Array.fromAsync(
      simulators.entries(),
      async ([index, { counts: provided }]) => {
        const { totals } = await headgate.api("GET", `/api/stats?provider=${MEMBER_IDS[index]}`);
        expect(totals).toMatchObject({
          inputTokens: provided.inputTokens,
          outputTokens: provided.outputTokens,
        });
        expect(provided.peak).toBeLessThanOrEqual(MEMBER_CONCURRENCY);
        if (isFullSize) expect(provided.failed).toBeGreaterThan(0);
        return {
          Member: MEMBER_IDS[index],
          Served: provided.served,
          "Failed attempts": provided.failed,
          Peak: provided.peak,
        };
      },
    );
    const completedLoopsSql = `select count(distinct activity.id) as loops, count(*) as calls
    from call join activity on activity.id = activity_id where activity.status = 'completed'`;
    expect(queryDatabase(headgate, completedLoopsSql)).toEqual([
      { loops: counts.completedLoops, calls: counts.completedLoopCalls },
    ]);
    expect(headgate.logs).not.toMatch(/"level":"(error|fatal)"|Warning/);
    printReport("A pool with outages, by member", ...rows);
    printReport("A pool with outages", {
      Calls: counts.calls,
      "Completed loops": counts.completedLoops,
      "Spent budgets": counts.keys,
      Outages: counts.outages,
      Seconds: seconds,
    });
  },
);
