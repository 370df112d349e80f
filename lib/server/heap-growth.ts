import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/** Less would make large request bodies, which count toward the limit, force full collections. */
const SMALL_HEAP_GROWTH_PERCENT = 120;
const LARGE_HEAP_GROWTH_PERCENT = 40;
/** About 5,000 queued calls. */
const LARGE_HEAP_BYTES = 80 * 2 ** 20;
const CHECK_INTERVAL_MS = 500;

/**
 * Sets how far the heap may grow after a full collection. Queued calls become old-generation
 * garbage, which V8 would let grow to 3 times the live heap.
 */
export function limitHeapGrowth(): void {
  let currentPercent = 0;
  function updateLimit(): void {
    const oldSpace = getHeapSpaceStatistics().find(({ space_name }) => space_name === "old_space");
    const isLarge = (oldSpace?.space_used_size ?? 0) > LARGE_HEAP_BYTES;
    const percent = isLarge ? LARGE_HEAP_GROWTH_PERCENT : SMALL_HEAP_GROWTH_PERCENT;
    if (percent !== currentPercent) setFlagsFromString(`--heap-growing-percent=${percent}`);
    currentPercent = percent;
  }
  updateLimit();
  setInterval(updateLimit, CHECK_INTERVAL_MS).unref();
}
