import { requestJson } from "#client/request.ts";
import type { HistoryImport } from "#contract/imports.ts";
import { MINUTE_MS } from "#core/time.ts";
import { createSeededRandom } from "#tools/simulator/seeded-random.ts";
import type { HeadgateServer } from "../harness/headgate-server.ts";
import { generateActivity } from "./traffic.ts";

const ROW_COUNT = 100_000;
const HEADER =
  "provider,model,project,agent_type,subject,status,started_at,input_tokens,output_tokens,error\n";

/** Generates a CSV file without an `id` column, which is the slower kind to import. */
export function generateHistoryFile(seed: number, rowCount = ROW_COUNT): Blob {
  const random = createSeededRandom(seed);
  const now = Date.now();
  const lines = Array.from({ length: rowCount }, (_, index) => {
    const startedAt = now - (rowCount - index) * MINUTE_MS;
    const { termination } = generateActivity(random, index, startedAt);
    const { providerId, model, project, agentType, subject, status, reason } = termination;
    const values = [new Date(startedAt).toISOString(), random(0, 900_000), random(0, 9000)];
    return `${[providerId, model, project, agentType, subject, status, ...values, reason]}\n`;
  });
  return new Blob([HEADER + lines.join("")]);
}

export async function importAndUndo(server: HeadgateServer, content: Blob): Promise<void> {
  const connection = { url: server.url, token: server.adminToken };
  const path = "/api/imports/activities";
  const { id, imported } = await requestJson<HistoryImport>(connection, "POST", path, { content });
  if (imported !== ROW_COUNT)
    throw new Error(`Expected ${ROW_COUNT} imported rows, got ${imported}.`);
  await server.api("DELETE", `/api/imports/${id}`);
}
