import { installServersAndBrowser } from "./install-programs.ts";
import { runCommand } from "./steps.ts";
import { buildPackage, installPackages } from "./targets.ts";

async function checkAndBuild(): Promise<void> {
  await runCommand("biome ci");
  await runCommand("tsc");
  await buildPackage();
}

await installPackages();
await Promise.all([installServersAndBrowser(), checkAndBuild()]);
await runCommand("vitest run");
await runCommand("playwright test");
