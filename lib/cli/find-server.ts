import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type ClientSettings, DEFAULT_URL, resolveSettings } from "#client/settings.ts";
import { sleep } from "#client/timers.ts";
import { accessFile, defaultDataDir, readDataFile } from "#server/data-files.ts";
import { httpFetch } from "./http-fetch.ts";
import { printMessage } from "./output.ts";
import { isFileLocked } from "./server-lock.ts";

const POLL_INTERVAL_MS = 250;

export interface ServerFlags {
  readonly url?: string;
  readonly dataDir?: string;
}

/** Treats an empty variable as unset. */
export function readVariable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

function getExplicitDataDir(flags: ServerFlags): string | undefined {
  return flags.dataDir ?? readVariable("HEADGATE_DATA_DIR");
}

export function findDataDir(flags: ServerFlags): string {
  return resolve(getExplicitDataDir(flags) ?? defaultDataDir);
}

export function readAdminToken(dataDir: string): string | undefined {
  return readVariable("HEADGATE_ADMIN_TOKEN") ?? readDataFile(dataDir, "admin.token");
}

/** Checks the lock, since `server.url` is stale after a crash and its port may have been reused. */
function readLocalServerUrl(dataDir: string): string | undefined {
  const lockFile = join(dataDir, "server.lock");
  if (!existsSync(lockFile)) return undefined;
  return accessFile(lockFile, isFileLocked) ? readDataFile(dataDir, "server.url") : undefined;
}

/** Returns the URL of the data directory's server, unless `--url` or `HEADGATE_URL` differs. */
export function findLocalServer(flags: ServerFlags): string | undefined {
  const localUrl = readLocalServerUrl(findDataDir(flags));
  const explicitUrl = getExplicitUrl(flags)
    ?.replace(/\/+$/, "")
    .replace("//localhost:", "//127.0.0.1:");
  return explicitUrl === undefined || explicitUrl === localUrl ? localUrl : undefined;
}

/** Waits for a server that has run on the data directory, if `findServer` depends on it. */
export async function waitForLocalServer(
  flags: ServerFlags,
  timeoutMs: number,
  onWait: () => void,
): Promise<void> {
  if (readVariable("HEADGATE_TOKEN") && (getExplicitUrl(flags) || !getExplicitDataDir(flags)))
    return;
  const dataDir = findDataDir(flags);
  // The lock file remains after its server has stopped.
  if (!existsSync(join(dataDir, "server.lock")) || readLocalServerUrl(dataDir)) return;
  onWait();
  const deadline = performance.now() + timeoutMs;
  while (performance.now() < deadline && !readLocalServerUrl(dataDir)) {
    await sleep(POLL_INTERVAL_MS);
  }
}

export function getExplicitUrl(flags: ServerFlags): string | undefined {
  return flags.url ?? readVariable("HEADGATE_URL");
}

/** The admin token is sent only to the data directory's own server, unless it is `HEADGATE_TOKEN`. */
export function findServer(flags: ServerFlags): ClientSettings {
  const createSettings = (url: string, token = ""): ClientSettings =>
    resolveSettings({
      url,
      token,
      whenUnreachable: "fail",
      onWarning: ({ message }) => printMessage(message),
      fetch: httpFetch,
    });
  const url = getExplicitUrl(flags);
  const token = readVariable("HEADGATE_TOKEN");
  if (url && token) return createSettings(url, token);
  const dataDir = findDataDir(flags);
  const localUrl = findLocalServer(flags);
  if (localUrl) return createSettings(localUrl, token ?? readAdminToken(dataDir));
  if (url || (token && !getExplicitDataDir(flags)))
    return createSettings(url ?? DEFAULT_URL, token);
  throw new Error(
    `No Headgate is running on ${dataDir}. Start one with "headgate serve", or set ` +
      "HEADGATE_DATA_DIR, or HEADGATE_URL and HEADGATE_TOKEN",
  );
}
