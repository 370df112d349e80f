import { extname } from "node:path";
import { parentPort, Worker } from "node:worker_threads";
import type { HeadgateError } from "#core/errors.ts";
import type { StorageDriver, StorageRequest } from "./storage.ts";

/** V8 would grow each thread's young generation to 32 MB or more, although little in it survives. */
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 6 };

interface WorkerRequest {
  readonly id: number;
  readonly request: StorageRequest | "close";
}

interface WorkerResponse {
  readonly id: number;
  readonly result?: unknown;
  readonly error?: object;
}

/** A driver on a worker thread, started by its first request. An `error` event is fatal. */
export class StorageThread {
  readonly #url: URL;
  readonly #workerData: unknown;
  readonly #pendingRequests = new Map<number, PromiseWithResolvers<unknown>>();
  #nextId = 0;
  #worker: Worker | undefined;

  /** The worker's module is `name`, in the directory of `siblingUrl`. */
  constructor(name: string, siblingUrl: string, workerData: unknown) {
    // The extension is `.js` in the bundle and `.ts` in the sources.
    this.#url = new URL(name + extname(siblingUrl), siblingUrl);
    this.#workerData = workerData;
  }

  start(): Worker {
    this.#worker ??= new Worker(this.#url, {
      workerData: this.#workerData,
      resourceLimits: RESOURCE_LIMITS,
    }).on("message", ({ id, result, error }: WorkerResponse) => {
      const pending = this.#pendingRequests.get(id);
      this.#pendingRequests.delete(id);
      if (error) pending?.reject(Object.assign(new Error(), error));
      else pending?.resolve(result);
    });
    return this.#worker;
  }

  send(request: WorkerRequest["request"]): Promise<unknown> {
    const id = this.#nextId++;
    this.start().postMessage({ id, request });
    return this.#pendingRequests.getOrInsert(id, Promise.withResolvers()).promise;
  }

  async close(): Promise<void> {
    if (this.#worker) await this.send("close");
    await this.#worker?.terminate();
  }
}

/** Runs reports on `reader`, and every other operation on `writer`. */
export function createThreadDriver(writer: StorageThread, reader: StorageThread): StorageDriver {
  return {
    runOperation: (request) => (request.mode === "read" ? reader : writer).send(request),
    async close(): Promise<void> {
      // SQLite's last connection to close removes the write-ahead log, which a reader cannot do.
      await reader.close();
      await writer.close();
    },
  };
}

/** The worker's side of a `StorageThread`. The first operation calls `openDriver`. */
export function serveRequests(openDriver: () => StorageDriver): void {
  let driver: StorageDriver | undefined;

  async function handleRequest({ id, request }: WorkerRequest): Promise<WorkerResponse> {
    try {
      if (request === "close") return { id, result: await driver?.close() };
      driver ??= openDriver();
      return { id, result: await driver.runOperation(request) };
    } catch (error) {
      // A structured clone of the error itself would lose its own fields.
      const { name, message, stack, code, status, details } = error as HeadgateError;
      return { id, error: { name, message, stack, code, status, details } };
    }
  }

  parentPort?.on("message", async (message) =>
    parentPort?.postMessage(await handleRequest(message)),
  );
}
