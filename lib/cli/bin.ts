#!/usr/bin/env node
// This import is first, because the rest would fail on an unsupported version of Node.
import "#scripts/check-node-version.cjs";
import { type CliFunction, loadCliScript } from "./cli-script.ts";

const runCli: CliFunction = loadCliScript(import.meta.dirname).runInThisContext();
runCli((specifier) => import(specifier));
