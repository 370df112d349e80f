import type { Logger } from "pino";
import type { ConfigDocument } from "#contract/config-document.ts";
import { isHeadgateError } from "#core/errors.ts";
import { systemClock } from "#core/system-clock.ts";
import { openDataDirectory } from "./data-directory.ts";
import { writeDataFile } from "./data-files.ts";
import { getLocalUrl, startListening, stopListening } from "./http/http-server.ts";
import type { ServerOptions } from "./options.ts";
import { FINAL_WRITE_TIMEOUT_MS, type RunningServer } from "./running-server.ts";
import { createRuntime } from "./runtime.ts";
import { applyStartupConfig } from "./startup-config.ts";

/** Adds `error.path`, or else `dataDir`, to SQLite and I/O errors whose messages name neither. */
function throwWithPath(error: NodeJS.ErrnoException, dataDir: string): never {
  if (isHeadgateError(error) || error.message.includes(dataDir)) throw error;
  throw new Error(`Cannot use ${error.path ?? `the data directory ${dataDir}`}: ${error.message}`);
}

/** Starts the default server: one process, with SQLite in its data directory. */
export async function startSingleServer(
  options: ServerOptions,
  config: ConfigDocument | undefined,
  log: Logger,
): Promise<RunningServer> {
  const { dataDir, shutdownGraceMs } = options;
  const onStorageError = (error: Error): never => throwWithPath(error, dataDir);
  const directory = await openDataDirectory(options).catch(onStorageError);
  const runtime = await createRuntime(directory, options, systemClock, log).catch(onStorageError);
  if (config) await applyStartupConfig(runtime, config, log).catch(onStorageError);
  const server = await startListening(runtime, options);
  return {
    server,
    url: writeDataFile(dataDir, "server.url", getLocalUrl(server)),
    createSignInLink: async (origin) => runtime.signIn.createLink(origin).url,
    async stop(): Promise<void> {
      await runtime.drain(shutdownGraceMs);
      await stopListening(server);
      log.info("Writing the last records");
      await runtime.close(FINAL_WRITE_TIMEOUT_MS).catch(onStorageError);
      await directory.close();
    },
  };
}
