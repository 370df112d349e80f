import { HEADGATE_ENTRY_FILE } from "../harness/headgate-server.ts";
import { type Action, ROOT_ACTIVITY_ID, runNode } from "./installation.ts";

export const BASELINE_COMMAND = "node -e 0";

const COMMANDS = [
  "--version",
  "status",
  "providers list",
  "pools list",
  "keys list",
  "agents update type-0 --project project-0 --max-concurrency 9",
  "activities list",
  `activities show ${ROOT_ACTIVITY_ID}`,
  "audit",
  "replicas list",
  "stats --json",
  "waste --by subject",
  "run -- true",
  "config export",
  "config apply headgate.json",
];

export function createCommandAction(command: string): Action {
  return ({ commandEnv, inputDirectory }) =>
    runNode([HEADGATE_ENTRY_FILE, ...command.split(" ")], commandEnv, inputDirectory);
}

export const cliActions: Record<string, Action> = {
  [BASELINE_COMMAND]: () => runNode(["-e", "0"], {}),
  ...Object.fromEntries(COMMANDS.map((command) => [command, createCommandAction(command)])),
};
