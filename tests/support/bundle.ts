import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "#core/package.ts";
import { bundleServer } from "#scripts/bundle.ts";

/** Vitest's global setup. Each run has its own output directory, so that runs can overlap. */
export default async function bundleForTests() {
  // Several projects have this setup.
  if (process.env.HEADGATE_TEST_BUNDLE) return;
  const cacheDirectory = join(packageRoot, ".cache");
  mkdirSync(cacheDirectory, { recursive: true });
  const outputDirectory = mkdtempSync(join(cacheDirectory, "bundle-"));
  const removeBundle = () => rmSync(outputDirectory, { recursive: true, maxRetries: 3 });
  await bundleServer(outputDirectory).catch((error) => {
    removeBundle();
    throw error;
  });
  process.env.HEADGATE_TEST_BUNDLE = join(outputDirectory, "headgate.js");
  // A process writes its compiled modules when it exits normally, and later ones start sooner.
  process.env.NODE_COMPILE_CACHE = join(outputDirectory, "compile-cache");
  return removeBundle;
}
