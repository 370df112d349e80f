import { spawnSync } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { providerDefaults } from "#contract/providers.ts";
import { findFreePort } from "#tests/support/free-port.ts";
import { startPinnedServer } from "../harness/pinning.ts";
import { createTempDirectory } from "../harness/temp-directory.ts";
import { PROVIDER_KEY, type StartGateway } from "./gateway.ts";

export const startHaproxy: StartGateway = async (providerUrl, limits) => {
  // Debian installs HAProxy in /usr/sbin, which is only on root's PATH.
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  if (spawnSync("haproxy", ["-v"], { env: { ...process.env, ...env } }).error) {
    throw new Error("HAProxy is missing. Install it, for example with `sudo apt install haproxy`.");
  }
  const { concurrency = 0, maxWaitMs = providerDefaults.maxWaitMs } = limits;
  const address = `127.0.0.1:${await findFreePort()}`;
  const configFile = join(createTempDirectory(), "haproxy.cfg");
  await writeFile(
    configFile,
    `global
  nbthread 1
  maxconn 4096
listen gateway
  mode http
  bind ${address}
  monitor-uri /ready
  http-reuse always
  timeout connect 10s
  timeout client 10m
  timeout server 10m
  timeout queue ${maxWaitMs}ms
  server provider ${new URL(providerUrl).host} maxconn ${concurrency}
`,
  );
  const server = await startPinnedServer({
    command: ["haproxy", "-db", "-f", configFile],
    env,
    readyUrl: `http://${address}/ready`,
  });
  const baseUrl = `http://${address}/v1`;
  return { ...server, name: "HAProxy", baseUrl, apiKey: PROVIDER_KEY, headers: {} };
};
