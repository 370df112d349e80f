import { join } from "node:path";
import { expect, test } from "vitest";
import { startHeadgateForFile, startSimulatorForTest } from "../support/suite.ts";
import { createCliRunner } from "./cli.ts";

const headgate = startHeadgateForFile();
const cli = createCliRunner(headgate);

test("each SDK's calls belong to the activity, and the program never receives the admin token", async () => {
  const simulator = await startSimulatorForTest();
  const kinds = ["openai", "anthropic", "gemini"] as const;
  for (const kind of kinds) {
    await headgate.addProvider({
      id: kind,
      kind,
      baseUrl: simulator.getBaseUrl(kind),
      apiKey: "stored",
    });
  }
  const providers = kinds.flatMap((kind) => ["--provider", kind]);
  const program = [process.execPath, join(import.meta.dirname, "sdk-program.mjs")];
  const { code, stderr } = await cli.run(
    ["run", "--project", "sdks", ...providers, "--", ...program],
    {
      HEADGATE_ADMIN_TOKEN: headgate.adminToken,
      GOOGLE_API_KEY: "the-user's-own",
    },
  );

  expect(code, stderr).toBe(0);
  expect(stderr).toContain(`${headgate.url}/p/gemini`);
  expect(stderr).not.toContain(headgate.adminToken);
  expect((await headgate.api("GET", "/api/activities?project=sdks")).items).toMatchObject([
    { status: "completed", calls: 5, inputTokens: simulator.counts.inputTokens },
  ]);
});

test("the program receives neither the server's secret nor its database URL", async () => {
  const program = [process.execPath, "-p", "JSON.stringify(process.env)"];
  const { code, stdout, stderr } = await cli.run(["run", "--", ...program], {
    HEADGATE_SECRET: "secret-of-the-server",
    HEADGATE_DATABASE_URL: "postgres://headgate:database-password@db.invalid/headgate",
  });
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("HEADGATE_ACTIVITY");
  expect(stdout).not.toMatch(/secret-of-the-server|database-password/);
});

test("the calls of a nested run belong to the child", async () => {
  const simulator = await startSimulatorForTest();
  await headgate.addProvider({ id: "outer", baseUrl: simulator.getBaseUrl("openai") });
  const call = `fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {
    method: "POST",
    headers: { authorization: "Bearer " + process.env.OPENAI_API_KEY },
    body: '{"model": "m", "messages": []}',
  }).then((response) => response.text())`;
  const inner = [
    process.execPath,
    `${process.env.HEADGATE_TEST_BUNDLE}`,
    "run",
    process.execPath,
    "-e",
    call,
  ];
  await cli.expectSuccess(["run", "--project", "nested", "--provider", "outer", ...inner]);
  expect((await headgate.api("GET", "/api/activities?project=nested")).items).toMatchObject([
    { calls: 1 },
    { calls: 0, parentId: null },
  ]);
});

test("an unknown provider is rejected before anything starts", async () => {
  expect(await cli.expectFailure("run --project typo --provider nope -- true")).toContain(
    'no provider "nope"',
  );
  expect((await headgate.api("GET", "/api/activities?project=typo")).items).toEqual([]);
});
