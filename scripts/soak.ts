import { installServers } from "./install-programs.ts";
import { runCommand } from "./steps.ts";
import { installAndBuild } from "./targets.ts";

await Promise.all([installServers(), installAndBuild()]);
const quotedArguments = process.argv.slice(2).map((argument) => JSON.stringify(argument));
await runCommand(`vitest run --config tests/soak/vitest.config.ts ${quotedArguments.join(" ")}`);
