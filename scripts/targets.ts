import { removeCheckoutPath } from "./checkout-path.ts";
import { buildIfStale, runCommand } from "./steps.ts";

const LOCK_FILE = "package-lock.json";
const SHARED_SOURCES = ["lib", "scripts", "package.json", "tsconfig.json", LOCK_FILE];
const SERVER_SOURCES = ["db", "tools", ...SHARED_SOURCES];

let installation: Promise<void> | undefined;

/** Concurrent callers share one `npm install`. */
export function installPackages(): Promise<void> {
  // Some packages contain platform-specific binaries.
  const salt = `${process.platform} ${process.arch}`;
  installation ??= buildIfStale(
    { outputDirectory: "node_modules", sources: [LOCK_FILE], salt },
    // Unlike `npm ci`, this keeps packages that are up to date. The build needs the dev
    // dependencies, and lifecycle scripts are disabled because `prepare` would recurse.
    () => runCommand("npm install --no-save --include=dev --ignore-scripts --no-audit --no-fund"),
  );
  return installation;
}

function buildServer(): Promise<void> {
  // The CLI's bytecode is specific to one build of Node.
  const salt = `${process.version} ${process.platform} ${process.arch}`;
  return buildIfStale({ outputDirectory: "dist", sources: SERVER_SOURCES, salt }, async () => {
    await installPackages();
    await runCommand("node scripts/build-server.ts");
  });
}

/** Must run after `buildServer`, which empties `dist`. */
function buildClientTypes(): Promise<void> {
  return buildIfStale({ outputDirectory: "dist/types", sources: SERVER_SOURCES }, async () => {
    await installPackages();
    await runCommand("tsc --project scripts/tsconfig.client.json");
  });
}

function buildPages(): Promise<void> {
  const outputDirectory = process.env.HEADGATE_PAGES_DIR || ".next";
  const configFiles = ["next.config.mjs", "postcss.config.mjs"];
  const sources = ["app", "components", "public", ...configFiles, ...SHARED_SOURCES];
  return buildIfStale({ outputDirectory, sources }, async () => {
    await installPackages();
    await runCommand("next build", { NODE_ENV: "production" });
    removeCheckoutPath(outputDirectory);
  });
}

/** Builds everything that the tarball contains. */
export async function buildPackage(): Promise<void> {
  await Promise.all([buildServer().then(buildClientTypes), buildPages()]);
}

/** Builds only what serving requires. */
export async function installAndBuild(): Promise<void> {
  await Promise.all([installPackages(), buildServer(), buildPages()]);
}
