import { hash } from "node:crypto";
import { relative } from "node:path";
import type { Plugin } from "esbuild";
import { packageRoot } from "#core/package.ts";

/** Each export is a pure expression, so that the bundler removes those that are not imported. */
function generateBuiltinModule(id: string): string {
  const load = `globalThis.process.getBuiltinModule("${id}")`;
  const names = Object.keys(process.getBuiltinModule(id) ?? {}).filter(
    (name) => name !== "default" && /^[a-z]\w*$/i.test(name),
  );
  return [
    `const getExport = (name) => ${load}[name];`,
    `export default /* @__PURE__ */ ${load};`,
    ...names.map((name) => `export const ${name} = /* @__PURE__ */ getExport("${name}");`),
  ].join("\n");
}

/**
 * An `import` of a built-in module evaluates all its lazy exports. For `node:http`, those load Node's
 * own copy of undici. With this plugin, a bundle evaluates only the exports that it uses.
 */
export const builtinsPlugin: Plugin = {
  name: "builtins",
  setup(bundler): void {
    bundler.onResolve({ filter: /^node:/ }, ({ path, kind, importer }) =>
      // One module for each importer, since a shared one would become a file of its own.
      kind === "import-statement"
        ? {
            path,
            suffix: `?${hash("sha1", relative(packageRoot, importer))}`,
            namespace: "builtin",
          }
        : undefined,
    );
    bundler.onLoad({ filter: /^node:/, namespace: "builtin" }, ({ path }) => ({
      contents: generateBuiltinModule(path),
    }));
  },
};
