import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { findFreePort } from "#tests/support/free-port.ts";
import { MODEL } from "#tools/simulator/formats/format.ts";
import { startPinnedServer } from "../harness/pinning.ts";
import type { BenchOptions } from "../harness/suite.ts";
import { createTempDirectory } from "../harness/temp-directory.ts";
import { PROVIDER_KEY, type StartGateway } from "./gateway.ts";

/** Returns LiteLLM's start function if `--litellm` is set, and otherwise an empty list. */
export function listLitellmGateways({ litellm }: BenchOptions): StartGateway[] {
  if (!litellm) return [];
  const startLitellm: StartGateway = async (providerUrl, { concurrency, rpm, tpm }) => {
    const litellm_params = {
      model: `openai/${MODEL}`,
      api_base: `${providerUrl}/v1`,
      api_key: PROVIDER_KEY,
      max_parallel_requests: concurrency,
      rpm,
      tpm,
    };
    const configFile = join(createTempDirectory(), "litellm.yaml");
    await writeFile(configFile, stringify({ model_list: [{ model_name: MODEL, litellm_params }] }));
    const port = await findFreePort();
    const url = `http://127.0.0.1:${port}`;
    const server = await startPinnedServer({
      command: [litellm, "--config", configFile, "--host", "127.0.0.1", "--port", String(port)],
      // Without this variable, LiteLLM downloads a price list at startup.
      env: { LITELLM_LOCAL_MODEL_COST_MAP: "True" },
      readyUrl: `${url}/health/liveliness`,
    });
    return { ...server, name: "LiteLLM", baseUrl: `${url}/v1`, apiKey: "unused", headers: {} };
  };
  return [startLitellm];
}
