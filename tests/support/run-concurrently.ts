/** Calls `run` for each of `items` in order, with at most `concurrency` calls pending. */
export async function runConcurrently<Item>(
  items: Iterable<Item>,
  concurrency: number,
  run: (item: Item) => Promise<unknown>,
): Promise<void> {
  const iterator = Iterator.from(items);
  await Promise.all(
    Array.from({ length: concurrency }, async () => {
      for (const item of iterator) await run(item);
    }),
  );
}
