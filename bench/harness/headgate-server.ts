import { randomBytes } from "node:crypto";
import { fileURLToPath } from "node:url";
import { findFreePort } from "#tests/support/free-port.ts";
import { type PinnedServer, startPinnedServer } from "./pinning.ts";
import { createTempDirectory } from "./temp-directory.ts";

export const HEADGATE_ENTRY_FILE = fileURLToPath(
  new URL("../../dist/headgate.js", import.meta.url),
);

export interface HeadgateServer extends PinnedServer {
  url: string;
  adminToken: string;
  /** Calls the REST API with `adminToken`. Throws unless the status is 2xx. */
  api<Body>(method: string, path: string, body?: object): Promise<Body>;
}

/** Starts the built Headgate, with all of its threads pinned to `SERVER_CORE`. */
export async function startHeadgateServer(
  options: { dataDir?: string; nodeFlags?: string[]; env?: Record<string, string> } = {},
): Promise<HeadgateServer> {
  const { dataDir = createTempDirectory(), nodeFlags = [], env } = options;
  const port = await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  const adminToken = randomBytes(24).toString("hex");
  const server = await startPinnedServer({
    command: [process.execPath, ...nodeFlags, HEADGATE_ENTRY_FILE, "serve", `--port=${port}`],
    env: { HEADGATE_ADMIN_TOKEN: adminToken, HEADGATE_DATA_DIR: dataDir, ...env },
    readyUrl: `${url}/api/health`,
  });
  return {
    ...server,
    url,
    adminToken,
    async api(method, path, body) {
      const response = await fetch(url + path, {
        method,
        headers: { authorization: `Bearer ${adminToken}`, "content-type": "application/json" },
        body: body && JSON.stringify(body),
      });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path} returned ${response.status}: ${text}`);
      return text ? JSON.parse(text) : undefined;
    },
  };
}
