import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import { packageRoot } from "#core/package.ts";

export type Environment = Record<string, string | undefined>;

/** Omits the developer's Headgate and proxy variables, which must not affect a test's server. */
function getInheritedEnvironment(): Environment {
  const entries = Object.entries(process.env);
  return Object.fromEntries(
    entries.filter(([name]) => !/^(HEADGATE_(?!PAGES_DIR)|JOURNAL_STREAM$|\w+_PROXY$)/i.test(name)),
  );
}

/** Spawns `program`, and collects its stdout and stderr. */
export function spawnProgram(program: string, args: string[], env: Environment = {}, cwd?: string) {
  const childEnv = { ...getInheritedEnvironment(), ...env } as NodeJS.ProcessEnv;
  const child = spawn(program, args, { env: childEnv, cwd });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const killChild = () => child.kill("SIGKILL");
  process.once("exit", killChild);
  const exited = new Promise<number | null>((resolve) => child.once("close", resolve));
  void exited.then(() => process.off("exit", killChild));
  return { child, output, exited };
}

/** Spawns the bundled CLI, or another `entry` of the bundle. */
export function spawnHeadgate(args: string[], env: Environment = {}, entry = "headgate.js") {
  const bundle = process.env.HEADGATE_TEST_BUNDLE ?? join(packageRoot, "dist/headgate.js");
  return spawnProgram(process.execPath, [join(dirname(bundle), entry), ...args], env);
}

export type HeadgateProcess = ReturnType<typeof spawnHeadgate>;

/** Runs a CLI command until it exits. */
export async function runHeadgate(args: string[], env: Environment = {}) {
  const { output, exited } = spawnHeadgate(args, env);
  return { code: await exited, ...output };
}

export function waitUntilServing({ child, output, exited }: HeadgateProcess) {
  return new Promise<{ url: string; signInLink: string }>((resolve, reject) => {
    child.stdout.on("data", () => {
      const [, url, signInLink] = /serving at (\S+)\n.*: (\S+)\n/.exec(output.stdout) ?? [];
      if (url && signInLink) resolve({ url, signInLink });
    });
    void exited.then((code) => reject(new Error(`Headgate exited ${code}: ${output.stderr}`)));
  });
}
