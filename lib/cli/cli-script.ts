import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Script } from "node:vm";

/** The bundle of `main.ts`: a script that evaluates to a `CliFunction`. */
export const CLI_SCRIPT_NAME = "cli.js";

/** A script cannot use `import()` without an experimental option, so it receives `importModule`. */
export type CliFunction = (importModule: (specifier: string) => Promise<unknown>) => void;

/** Bytecode is valid only for the Node that compiled it. */
export function getBytecodePath(directory: string): string {
  return join(directory, `cli-${process.version}-${process.platform}-${process.arch}.bytecode`);
}

/**
 * Uses the bytecode that the build wrote to `directory`, and compiles the source if there is none or
 * V8 rejects it. Unlike Node's compile cache, it needs no writable directory and covers every function.
 */
export function loadCliScript(directory: string): Script {
  const filename = join(directory, CLI_SCRIPT_NAME);
  const bytecodePath = getBytecodePath(directory);
  const cachedData = existsSync(bytecodePath) ? readFileSync(bytecodePath) : undefined;
  return new Script(readFileSync(filename, "utf8"), { filename, cachedData });
}
