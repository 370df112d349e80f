/**
 * A map for values that are deleted soon after they are set, in order of insertion.
 *
 * Once a `Map` is in V8's old generation, each rehash leaves a dead table there that still refers
 * to its values, so they survive until a full collection. Here such a table has only empty cells.
 */
export class TransientMap<Key, Value> {
  readonly #cells = new Map<Key, { value: Value | undefined }>();

  get size(): number {
    return this.#cells.size;
  }

  get(key: Key): Value | undefined {
    return this.#cells.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.#cells.getOrInsert(key, { value }).value = value;
  }

  delete(key: Key): void {
    const cell = this.#cells.get(key);
    if (cell !== undefined) cell.value = undefined;
    this.#cells.delete(key);
  }

  keys(): MapIterator<Key> {
    return this.#cells.keys();
  }

  values(): IteratorObject<Value> {
    return this.#cells.values().map(({ value }) => value as Value);
  }
}
