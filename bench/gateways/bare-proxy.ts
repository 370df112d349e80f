import { fileURLToPath } from "node:url";
import { findFreePort } from "#tests/support/free-port.ts";
import { BASE_PATHS } from "#tools/simulator/endpoints.ts";
import { startPinnedServer } from "../harness/pinning.ts";
import { PROVIDER_KEY, type StartGateway } from "./gateway.ts";

const ENTRY_FILE = fileURLToPath(new URL("./bare-proxy-main.ts", import.meta.url));

/** It has no queue, so it ignores the limits. */
export const startBareProxy: StartGateway = async (providerUrl) => {
  const port = await findFreePort();
  const url = `http://127.0.0.1:${port}`;
  const server = await startPinnedServer({
    command: [process.execPath, ENTRY_FILE, providerUrl, String(port)],
    readyUrl: `${url}/ready`,
  });
  return {
    ...server,
    name: "Bare proxy",
    baseUrl: `${url}/v1`,
    apiKey: PROVIDER_KEY,
    headers: {},
    connectTo: (kind) => ({ baseUrl: url + BASE_PATHS[kind] }),
  };
};
