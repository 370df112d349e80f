// Compiles the CLI script in the directory given as the argument. It is a process of its own, because
// it changes V8's flags, and V8 accepts bytecode only under the flags that it was written with.
import { writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { getBytecodePath, loadCliScript } from "#cli/cli-script.ts";

const [directory = "."] = process.argv.slice(2);

// By default, V8 compiles a function only when it is first called.
setFlagsFromString("--no-lazy");
const script = loadCliScript(directory);
setFlagsFromString("--lazy");
writeFileSync(getBytecodePath(directory), script.createCachedData());
