import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { findChromium, findHaproxy, findPostgres } from "./programs.ts";
import { tryCommand } from "./steps.ts";

/** Read by Debian's PostgreSQL packages, which otherwise create and start a system cluster. */
const CLUSTER_SETTINGS_FILE = "/etc/postgresql-common/createcluster.d/headgate-tests.conf";

/** Without one of these, the tests that run it are skipped. */
const SERVERS = [
  {
    name: "PostgreSQL",
    debianPackage: "postgresql",
    findProgram: findPostgres,
    remedy: "Install PostgreSQL 15 or later, or set POSTGRES_BIN_DIR to its programs' directory.",
  },
  {
    name: "HAProxy",
    debianPackage: "haproxy",
    findProgram: findHaproxy,
    remedy: "Install HAProxy, or set HAPROXY_PATH to it.",
  },
];

function listMissingServers(): typeof SERVERS {
  return SERVERS.filter((server) => !server.findProgram());
}

/** Installs `packages` without starting a service, if this is root on a system with apt. */
async function installDebianPackages(packages: string[]): Promise<void> {
  if (packages.length === 0 || process.getuid?.() !== 0) return;
  if (!(await tryCommand("command -v apt-get > /dev/null && apt-get update"))) return;
  mkdirSync(dirname(CLUSTER_SETTINGS_FILE), { recursive: true });
  writeFileSync(CLUSTER_SETTINGS_FILE, "create_main_cluster = false\n");
  await tryCommand(`apt-get install -y --no-install-recommends ${packages.join(" ")}`, {
    DEBIAN_FRONTEND: "noninteractive",
    SYSTEMD_OFFLINE: "1",
  });
  rmSync(CLUSTER_SETTINGS_FILE);
}

/**
 * Installs the missing servers and `extraPackages` in one apt run. A server that is still missing
 * is reported when this process exits, and is a failure if `CI` is set.
 */
export async function installServers(extraPackages: string[] = []): Promise<void> {
  const packages = listMissingServers().map((server) => server.debianPackage);
  await installDebianPackages([...packages, ...extraPackages]);
  for (const { name, remedy } of listMissingServers()) {
    process.once("exit", () => {
      console.error(`The tests that require ${name} did not run. ${remedy}`);
      if (process.env.CI) process.exitCode ||= 1;
    });
  }
}

export async function installServersAndBrowser(): Promise<void> {
  const hasBrowser =
    findChromium() || (await tryCommand("playwright install --only-shell chromium"));
  await installServers(hasBrowser ? [] : ["chromium-headless-shell", "fonts-liberation"]);
  if (hasBrowser || findChromium()) return;
  console.error("The tests require a browser. Install Chromium, or set CHROMIUM_PATH to one.");
  process.exit(1);
}
