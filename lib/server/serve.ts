import { join } from "node:path";
import type { ConfigDocument } from "#contract/config-document.ts";
import { quoteShellWord } from "#contract/snippets/shell.ts";
import { packageRoot, packageVersion } from "#core/package.ts";
import { LINK_LIFETIME_MINUTES } from "#services/auth/sign-in.ts";
import { limitHeapGrowth } from "./heap-growth.ts";
import { createLog } from "./log.ts";
import { isReplicaOptions, type ServerOptions } from "./options.ts";
import { startSingleServer } from "./single-server.ts";

/** Unlike `headgate`, which is not on the PATH of a clone, this runs in any installation. */
const CLI_PATH = join(packageRoot, "dist", "headgate.js");

export interface StartupOptions {
  /** Applied before the server takes a call. */
  readonly config?: ConfigDocument;
  /** Runs before the sign-in link is printed. */
  readonly prepare?: (url: string) => Promise<void>;
}

/** Serves until SIGTERM or SIGINT. */
export async function runServer(
  options: ServerOptions,
  { config, prepare }: StartupOptions = {},
): Promise<void> {
  const { dataDir, publicUrl, shutdownGraceMs } = options;
  limitHeapGrowth();
  const log = createLog(options.logLevel, process.stderr);
  // Node's default listener prints plain text, and the log is JSON.
  process
    .removeAllListeners("warning")
    .on("warning", (err) => log.warn({ err }, "Node.js warning"));
  process.on("uncaughtException", (error) => {
    log.fatal({ err: error }, "Headgate failed");
    process.exit(1);
  });

  // Imported lazily, so that a single server does not load `pg`.
  const { server, url, createSignInLink, stop } = isReplicaOptions(options)
    ? await (await import("./cluster/replica.ts")).startReplica(options, config, log)
    : await startSingleServer(options, config, log);
  server.on("error", (error) => log.error({ err: error }, "A connection could not be accepted"));
  // The listeners are never removed, because npm forwards Ctrl-C and so it arrives twice.
  const stopSignal = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));

  const location = options.databaseUrl ? {} : { dataDir };
  log.info({ url, ...location, version: packageVersion }, "Serving");
  await prepare?.(url);
  const target = options.databaseUrl ? `--url ${url}` : `--data-dir ${quoteShellWord(dataDir)}`;
  const tokenPrefix = options.databaseUrl ? 'HEADGATE_TOKEN="$HEADGATE_ADMIN_TOKEN" ' : "";
  const signInLine = options.printSignInLink
    ? `Sign in (once, within ${LINK_LIFETIME_MINUTES} minutes): ${await createSignInLink(publicUrl ?? url)}`
    : `To sign in, run: ${tokenPrefix}node ${quoteShellWord(CLI_PATH)} login-link ${target}`;
  process.stdout.write(`Headgate is serving at ${url}\n${signInLine}\n`);

  log.info({ signal: await stopSignal, shutdownGraceMs }, "Stopping once running calls have ended");
  await stop();
  log.info("Stopped");
}
