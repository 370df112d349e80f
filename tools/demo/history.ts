import { DEMO_PROVIDER_ID } from "#contract/demo.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "#core/time.ts";
import { MODEL } from "../simulator/formats/format.ts";
import { createSeededRandom } from "../simulator/seeded-random.ts";
import { generateLabels } from "./labels.ts";

const DAY_COUNT = 7;
const MAX_DURATION_MS = 5 * MINUTE_MS;
/** Excludes the history from the shortest chart range, where it would dominate the live data. */
const GAP_MS = 15 * MINUTE_MS;

/** Generates a week of activities, whose share of rate-limit failures rises with the hour's load. */
export function generateHistory(now: number, seed: number): object[] {
  const random = createSeededRandom(seed);
  const rows = [];
  for (let startedAt = now - DAY_COUNT * DAY_MS; startedAt < now - GAP_MS - MAX_DURATION_MS;) {
    const load = Math.sin((Math.PI * (startedAt % DAY_MS)) / DAY_MS) ** 2;
    const percentile = random(0, 99);
    const otherError = percentile >= 96 ? "The diff is too large to review" : null;
    const error = percentile < 10 + 50 * load ? "429 Too Many Requests" : otherError;
    const inputTokens = random(20_000, 400_000);
    rows.push({
      ...generateLabels(random, 100 + Math.floor(rows.length / 40)),
      provider: DEMO_PROVIDER_ID,
      model: MODEL,
      status: error ? "failed" : "completed",
      startedAt,
      endedAt: startedAt + random(MINUTE_MS, MAX_DURATION_MS),
      inputTokens,
      outputTokens: Math.round(inputTokens / random(40, 90)),
      error,
    });
    startedAt += random(1, Math.round(HOUR_MS / (2 + 10 * load)));
  }
  return rows;
}
