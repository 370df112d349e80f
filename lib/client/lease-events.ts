import type { Activity } from "#contract/activities.ts";
import { startResponseTimeout } from "./timers.ts";

/** Three of the server's keep-alive intervals. */
const IDLE_TIMEOUT_MS = 45_000;

/** Parses the event stream of a lease. It also ends after `IDLE_TIMEOUT_MS` without any data. */
export async function* readLeaseEvents(response: Response): AsyncGenerator<Activity, void> {
  const reader = response.body?.getReader();
  if (!reader) return;
  const closeStream = (): void => void reader.cancel().catch(() => {});
  const decoder = new TextDecoder();
  let partialLine = "";
  try {
    for (;;) {
      const cancelTimeout = startResponseTimeout(IDLE_TIMEOUT_MS, closeStream);
      const { value, done } = await reader.read().finally(cancelTimeout);
      if (done) return;
      const lines = (partialLine + decoder.decode(value, { stream: true })).split("\n");
      partialLine = lines.pop() ?? "";
      for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
    }
  } finally {
    closeStream();
  }
}
