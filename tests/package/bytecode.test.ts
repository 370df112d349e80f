import { cpSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { CLI_SCRIPT_NAME, getBytecodePath } from "#cli/cli-script.ts";
import { packageRoot } from "#core/package.ts";
import { createTempDirectory } from "../cli/cli.ts";
import { execute, readManifest } from "./installation.ts";

const bundleDirectory = dirname(process.env.HEADGATE_TEST_BUNDLE);

test("Node accepts the bytecode that the build wrote", async () => {
  const program = `
    import { loadCliScript } from "${import.meta.resolve("../../lib/cli/cli-script.ts")}";
    console.log(String(loadCliScript(process.argv[1]).cachedDataRejected));`;
  const args = ["--input-type=module", "--eval", program, bundleDirectory];
  const { stdout } = await execute(process.execPath, args, { env: {} });
  expect(stdout).toBe("false\n");
});

test.each([
  ["missing", undefined],
  ["invalid", "x".repeat(1000)],
])("the CLI runs when its bytecode is %s", async (_state, bytecode) => {
  const directory = createTempDirectory();
  const entryFile = join(directory, "headgate.mjs");
  cpSync(process.env.HEADGATE_TEST_BUNDLE, entryFile);
  cpSync(join(bundleDirectory, CLI_SCRIPT_NAME), join(directory, CLI_SCRIPT_NAME));
  if (bytecode) writeFileSync(getBytecodePath(directory), bytecode);
  expect(await execute(process.execPath, [entryFile, "--version"])).toEqual({
    stdout: `${readManifest(packageRoot).version}\n`,
    stderr: "",
  });
});
