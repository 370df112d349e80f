import { MODEL } from "#tools/simulator/formats/format.ts";
import { startSimulator } from "#tools/simulator/simulator.ts";
import { startHeadgateServer } from "../harness/headgate-server.ts";
import { checkBelow, printTable } from "../harness/report.ts";
import { getMedian, measureDurationMs, measureInterleaved } from "../harness/statistics.ts";
import type { Target } from "../harness/suite.ts";

const CHILD_COUNT = 1000;
const CALLS_PER_CHILD = 10;
const CALLER_COUNT = 20;
const PATHS = ["/root/tree", "/root/tree?calls=true", "?topLevel=true&totals=true"];

export async function measureActivityTree(): Promise<Target[]> {
  const provider = await startSimulator({ logSize: 0 });
  const server = await startHeadgateServer();
  const baseUrl = provider.getBaseUrl("openai");
  await server.api("POST", "/api/providers", { id: "main", kind: "openai", baseUrl });
  await server.api("POST", "/api/activities", { id: "root" });

  let childCount = 0;
  async function runChildren(): Promise<void> {
    while (childCount++ < CHILD_COUNT) {
      const { id } = await server.api<{ id: string }>("POST", "/api/activities", {
        parentId: "root",
      });
      for (let index = 0; index < CALLS_PER_CHILD; index++) {
        const response = await fetch(`${server.url}/p/main/chat/completions`, {
          method: "POST",
          headers: { authorization: `Bearer ${server.adminToken}`, "x-headgate-activity": id },
          body: JSON.stringify({ model: MODEL, messages: [] }),
        });
        if (!response.ok) throw new Error(`A call returned status ${response.status}.`);
        await response.arrayBuffer();
      }
      await server.api("POST", `/api/activities/${id}/finish`, { status: "completed" });
    }
  }
  await Promise.all(Array.from({ length: CALLER_COUNT }, runChildren));

  const samples = await measureInterleaved(PATHS, 7, (path) =>
    measureDurationMs(() => server.api("GET", `/api/activities${path}`)),
  );
  await server.stop();
  await provider.close();
  const rows = PATHS.map((path) => ({ Query: path, ms: getMedian(samples.get(path) ?? []) }));
  printTable("A tree of 1,000 children and 10,000 calls", rows);
  return [
    checkBelow("Slowest query of that tree", Math.max(...rows.map(({ ms }) => ms)), 250, " ms"),
  ];
}
