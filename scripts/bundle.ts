import { execFile } from "node:child_process";
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { type BuildOptions, build, type Metafile, type Plugin } from "esbuild";
import { CLI_SCRIPT_NAME } from "#cli/cli-script.ts";
import { packageRoot } from "#core/package.ts";
import { builtinsPlugin } from "./builtins-plugin.ts";

/**
 * A native addon, the framework that loads the dashboard's build, and the demo's SDKs. Every other
 * package is inlined, because loading its many small modules would dominate the startup time.
 */
const EXTERNAL_PACKAGES = ["better-sqlite3", "next", "openai", "@anthropic-ai/sdk"];

/** The inlined CommonJS packages load Node's built-in modules with `require`. */
const REQUIRE_BANNER = `import { createRequire as requireFrom } from "node:module";
const require = requireFrom(import.meta.url);`;

/**
 * The modules that the CLI imports lazily from the server's bundle, by output name. They load the
 * database or the schemas. The two bundles share no module state and no class.
 */
const SERVER_MODULES: Record<string, string> = {
  options: "lib/server/options.ts",
  serve: "lib/server/serve.ts",
  "migrate-data-directory": "lib/server/migrate-data-directory.ts",
  "copy-database": "db/sqlite/copy-database.ts",
  "config-validation": "lib/cli/config-validation.ts",
  proval: "lib/cli/importers/proval.ts",
  "oh-my-opencode": "lib/cli/importers/oh-my-opencode.ts",
};

/** Resolves an `import()` of one of `SERVER_MODULES` to its output file. */
const serverModulesPlugin: Plugin = {
  name: "server-modules",
  setup(bundler): void {
    const namesByPath = new Map(
      Object.entries(SERVER_MODULES).map(([name, path]) => [join(packageRoot, path), name]),
    );
    bundler.onResolve({ filter: /\.ts$/ }, async ({ path, kind, resolveDir }) => {
      if (kind !== "dynamic-import") return undefined;
      const resolved = await bundler.resolve(path, { kind: "import-statement", resolveDir });
      const name = namesByPath.get(resolved.path);
      return name ? { path: `./${name}.js`, external: true } : undefined;
    });
  },
};

/** Concatenates the licence files of the inlined packages. */
function collectLicenses(inputs: string[]): string {
  const directories = inputs.flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  const notices = [...new Set(directories)].sort().map((directory) => {
    const cwd = join(packageRoot, directory);
    const readText = (file: string): string => readFileSync(join(cwd, file), "utf8");
    const { name, version, license } = JSON.parse(readText("package.json"));
    const texts = globSync("{LICEN[CS]E,licen[cs]e,NOTICE}*", { cwd }).map(readText);
    return [`${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return notices.join("\n\n-----\n\n");
}

function createBuildOptions(outdir: string) {
  return {
    absWorkingDir: packageRoot,
    outdir,
    bundle: true,
    external: EXTERNAL_PACKAGES,
    alias: {
      // The `main` file of jsonc-parser calls `require` in a way that cannot be bundled.
      "jsonc-parser": "jsonc-parser/lib/esm/main.js",
      // Only this build of yaml consists of ES modules, whose unused exports can be removed.
      yaml: "./node_modules/yaml/browser/index.js",
    },
    plugins: [builtinsPlugin],
    platform: "node",
    format: "esm",
    target: "node26",
    metafile: true,
  } satisfies BuildOptions;
}

/** Writes the executable, the script that it loads with `loadCliScript`, and that script's bytecode. */
async function bundleCli(outdir: string): Promise<Metafile> {
  const options = createBuildOptions(outdir);
  await build({ ...options, entryPoints: { headgate: "lib/cli/bin.ts" } });
  const { metafile, outputFiles } = await build({
    ...options,
    entryPoints: ["lib/cli/main.ts"],
    plugins: [...options.plugins, serverModulesPlugin],
    format: "iife",
    write: false,
  });
  const body = outputFiles[0]?.text.replaceAll(/\bimport\((?="\.\/)/g, "importModule(");
  writeFileSync(
    join(outdir, CLI_SCRIPT_NAME),
    `(function (importModule) {"use strict";\n${body}})`,
  );
  const args = [join(import.meta.dirname, "write-bytecode.ts"), outdir];
  await promisify(execFile)(process.execPath, args, { env: { ...process.env, NODE_OPTIONS: "" } });
  return metafile;
}

async function bundleServerModules(outdir: string): Promise<Metafile> {
  const { metafile } = await build({
    ...createBuildOptions(outdir),
    entryPoints: {
      ...SERVER_MODULES,
      demo: "tools/demo/main.ts",
      "storage-worker": "db/sqlite/storage-worker.ts",
      "postgres-worker": "db/postgres/postgres-worker.ts",
      "import-worker": "lib/services/history/imports/import-worker.ts",
      "dashboard-worker": "lib/server/dashboard/worker-main.ts",
    },
    splitting: true,
    banner: { js: REQUIRE_BANNER },
  });
  return metafile;
}

/** Bundles the CLI and the server into `outdir`, which must be inside the package. */
export async function bundleServer(outdir: string): Promise<void> {
  const metafiles = await Promise.all([bundleCli(outdir), bundleServerModules(outdir)]);
  const inputs = metafiles.flatMap(({ inputs }) => Object.keys(inputs));
  writeFileSync(join(outdir, "THIRD-PARTY-LICENSES.txt"), collectLicenses(inputs));
}
