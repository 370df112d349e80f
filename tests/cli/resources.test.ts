import { expect, test } from "vitest";
import { sendChat, startHeadgateForFile, startSimulatorForTest } from "../support/suite.ts";
import { createCliRunner } from "./cli.ts";

const headgate = startHeadgateForFile();
const cli = createCliRunner(headgate);

test("a provider is added, used, limited, paused and removed", async () => {
  const simulator = await startSimulatorForTest();
  const create = `providers create sim --kind openai --base-url ${simulator.getBaseUrl("openai")}`;
  await cli.expectSuccess(
    `${create} --concurrency 3 --api-key-stdin --header-env x-team=TEAM`,
    { TEAM: "blue" },
    "sk-stored\n",
  );
  const key = (await cli.expectSuccess("keys create ci")).trim();
  await (await sendChat(`${headgate.url}/p/sim`, key)).text();
  expect(simulator.calls[0]?.headers).toMatchObject({
    authorization: "Bearer sk-stored",
    "x-team": "blue",
  });
  expect((await cli.runJson("stats")).totals.calls).toBe(1);
  await cli.expectSuccess("providers test sim");

  expect(await cli.runJson("providers update sim --concurrency none --rpm 60")).toMatchObject({
    concurrency: null,
    rpm: 60,
    hasApiKey: true,
    headerNames: ["x-team"],
    adaptive: true,
  });
  expect(await cli.expectSuccess("providers models set sim org/large --concurrency 2")).toMatch(
    /org\/large +2/,
  );
  await cli.expectSuccess("providers pause sim");
  expect(await cli.expectSuccess("status")).toMatch(/sim .* paused/);
  expect(await cli.runJson("providers resume sim")).toMatchObject({ paused: false });
  await cli.expectSuccess("providers delete sim");
  expect(await cli.expectFailure("providers show sim")).toBe(
    'headgate: There is no provider "sim"\n',
  );
});

test("an agent type's limit is set, kept and cleared", async () => {
  expect(await cli.expectFailure("agents update reviewer --project a/b")).toContain(
    "has no agent type",
  );
  await cli.expectSuccess("agents create reviewer --project a/b --max-concurrency 2");
  expect(await cli.expectFailure("agents create reviewer --project a/b")).toContain("already has");
  expect(await cli.runJson("agents update reviewer --project a/b")).toMatchObject({
    concurrency: 2,
  });
  await cli.expectSuccess("agents update reviewer --project a/b --max-concurrency none");
  expect(await cli.expectFailure("agents create .. --project a/b")).toContain(
    "cannot be used as a name",
  );
  expect((await cli.runJson("agents list")).items).toEqual([
    { project: "a/b", name: "reviewer", concurrency: null },
  ]);
});

test("--project is optional while only one project has the agent type", async () => {
  await cli.expectSuccess("agents create linter --project one");
  expect(await cli.runJson("agents update linter --max-concurrency 3")).toEqual({
    project: "one",
    name: "linter",
    concurrency: 3,
  });
  await cli.expectSuccess("agents create linter --project two");
  expect(await cli.expectFailure("agents delete linter")).toContain("Pass --project");
});

test("a group defaults to list, and --json is accepted at any position", async () => {
  const { items } = await headgate.api("GET", "/api/keys");
  for (const line of ["--json keys", "keys --json", "keys --json list"]) {
    expect(JSON.parse(await cli.expectSuccess(line))).toEqual({ items });
  }
  expect(await cli.expectFailure("--json run -- true")).toContain("does not take --json");
});

test.each(["0", "-1", "1.5", "many"])("a limit of %s is rejected", async (value) => {
  const message = await cli.expectFailure(`agents create x --project p --max-concurrency ${value}`);
  expect(message).toContain("Must be an integer of at least 1");
});

test("control characters are escaped in tables and preserved in JSON", async () => {
  const error = "\u001b[2J\u009b31m\nforged\u202e";
  await headgate.api("POST", "/api/activities", { id: "noisy" });
  await headgate.api("POST", "/api/activities/noisy/finish", { status: "failed", error });
  expect(await cli.expectSuccess("activities show noisy")).toContain(
    String.raw`\u001b[2J\u009b31m\u000aforged\u202e`,
  );
  const json = await cli.expectSuccess("activities list --status failed --json");
  expect(json).toMatch(/^[\n -~]+$/);
  expect(JSON.parse(json).items[0].error).toBe(error);
});

test("activities are filtered by reason and origin", async () => {
  await headgate.api("POST", "/api/activities", { id: "large" });
  await headgate.api("POST", "/api/activities/large/finish", { status: "failed", reason: "size" });
  const listIds = async (origin: string) => {
    const json = await cli.expectSuccess(`activities list --reason size --origin ${origin} --json`);
    return JSON.parse(json).items.map(({ id }) => id);
  };
  expect(await Promise.all(["managed", "detected"].map(listIds))).toEqual([["large"], []]);
});

test("a blocked subject is listed and unblocked", async () => {
  await headgate.api("PATCH", "/api/settings", { subjectMaxFailures: 1 });
  await headgate.api("POST", "/api/activities", { id: "bad", project: "web", subject: "web!1" });
  await headgate.api("POST", "/api/activities/bad/finish", { status: "failed" });
  expect(await cli.expectSuccess("activities blocked")).toMatch(/web!1 +web/);
  await cli.expectSuccess("activities unblock web!1 --project web");
  expect((await headgate.api("GET", "/api/subjects?state=blocked")).items).toEqual([]);
});

test("a closed stdout pipe is not an error", async () => {
  const { child, output, exited } = cli.start("config export");
  child.stdout.destroy();
  expect({ code: await exited, stderr: output.stderr }).toEqual({ code: 0, stderr: "" });
});

test("an unknown command is reported with the list of valid commands", async () => {
  expect(await cli.expectFailure("keys add ci")).toContain(
    "unknown command 'add'. Use one of: list, create, update, revoke",
  );
});
