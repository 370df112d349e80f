import { join } from "node:path";
import { findFreePort } from "#tests/support/free-port.ts";
import { installPeer } from "../harness/peers.ts";
import { startPinnedServer } from "../harness/pinning.ts";
import { PROVIDER_KEY, type StartGateway } from "./gateway.ts";

const PRELOAD_URL = new URL("./loopback-only.mjs", import.meta.url).href;

export function installPortkey(): Promise<string> {
  return installPeer("@portkey-ai/gateway", "1.15.2");
}

/** Portkey has no queue, so it ignores the limits and can only retry after a 429. */
export function createPortkeyStarter(maxRetries: number): StartGateway {
  return async (providerUrl) => {
    const entry = join(await installPortkey(), "build/start-server.js");
    const port = await findFreePort();
    const url = `http://127.0.0.1:${port}`;
    const server = await startPinnedServer({
      command: [process.execPath, "--import", PRELOAD_URL, entry, `--port=${port}`, "--headless"],
      readyUrl: url,
    });
    const headers = {
      "x-portkey-provider": "openai",
      "x-portkey-custom-host": `${providerUrl}/v1`,
      ...(maxRetries > 0 && {
        "x-portkey-config": JSON.stringify({ retry: { attempts: maxRetries } }),
      }),
    };
    return {
      ...server,
      name: "Portkey",
      baseUrl: `${url}/v1`,
      apiKey: PROVIDER_KEY,
      headers,
      // It has no route for Gemini's or Ollama's own API.
      connectTo: (kind) =>
        kind === "anthropic"
          ? { baseUrl: url, headers: { ...headers, "x-portkey-provider": kind } }
          : undefined,
    };
  };
}
