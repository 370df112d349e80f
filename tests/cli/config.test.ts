import { expect, test } from "vitest";
import { runHeadgate } from "../support/headgate-process.ts";
import { startHeadgateForFile, startHeadgateForTest } from "../support/suite.ts";
import { createCliRunner, createTempDirectory, createTempFile } from "./cli.ts";

const headgate = startHeadgateForFile();
const cli = createCliRunner(headgate);

const YAML = `
settings: { callConcurrency: 9 }
providers:
  - id: main
    kind: openai
    baseUrl: http://provider.invalid/v1
    apiKey: { env: MAIN_KEY }
    concurrency: 3
projects:
  - name: __proto__
    agentTypes: [{ name: "1.10", concurrency: 2 }]
`;
const env = { MAIN_KEY: "sk-very-secret" };

test("--check exits 1 on drift and changes nothing, and audit lists the apply", async () => {
  const cli = createCliRunner(await startHeadgateForTest());
  const yaml = "alerts: [{ name: ops, url: { env: HOOK }, callWaitMs: 5 }]";
  const env = { HOOK: "http://alerts.invalid/hidden" };
  const drift = await cli.run("config apply - --check", env, yaml);
  expect(drift).toMatchObject({ code: 1, stdout: expect.stringContaining("+ alert ops: url ***") });
  expect(await cli.expectSuccess("config apply -", env, yaml)).toContain("Made 1 change");
  expect(await cli.expectSuccess("config apply - --check", env, yaml)).toBe("Nothing to change.\n");
  const plainUrl = `alerts: [{ name: ops, url: "${env.HOOK}" }]`;
  expect(await cli.expectFailure("config apply -", {}, plainUrl)).toContain("alerts.0.url");
  expect(await cli.expectSuccess("audit --resource alert")).toMatch(/admin .* \+ alert ops/);
});

test("errorRules, outputTpm and tpmAccounting are listed as changes, exported and pruned", async () => {
  const cli = createCliRunner(await startHeadgateForTest());
  const applyYaml = (fields: string, flags = "") =>
    cli.expectSuccess(
      `config apply -${flags}`,
      {},
      `providers: [{ id: a, kind: openai, baseUrl: "http://provider.invalid", ${fields} }]`,
    );
  const rules = '[{"status":400,"contains":"1302","treatAs":"rate_limit"}]';
  const fields = `tpmAccounting: input, models: [{ name: m, outputTpm: 8_000 }],
    errorRules: [{ treatAs: rate_limit, contains: 1302, status: 400 }]`;
  expect(await applyYaml("")).not.toContain("errorRules");
  const plan = await applyYaml(fields, " --dry-run");
  expect(plan).toContain(`errorRules [] -> ${rules}`);
  expect(plan).toContain("+ model a/m: outputTpm 8000");
  expect(await applyYaml(fields)).toBe(plan.replace("Would make", "Made"));
  expect(await applyYaml("rpm: 5")).toContain("~ provider a: rpm none -> 5\n");

  const exported = await cli.expectSuccess("config export");
  expect(await cli.expectSuccess("config apply - --prune", {}, exported)).toBe(
    "Nothing to change.\n",
  );
  const pruned = await applyYaml("", " --prune");
  expect(pruned).toContain("tpmAccounting input -> none");
  expect(pruned).toContain(`errorRules ${rules} -> []`);
});

test("a file is applied after a dry run, and applying its export changes nothing", async () => {
  const file = createTempFile("headgate.yaml", YAML);
  const before = await headgate.api("GET", "/api/config");
  expect(await cli.expectFailure(`config apply ${file}`)).toContain(
    "providers.0.apiKey: The environment variable MAIN_KEY is not set",
  );
  const plan = await cli.expectSuccess(`config apply ${file} --dry-run`, env);
  expect(plan).toContain("~ settings: callConcurrency none -> 9");
  expect(await headgate.api("GET", "/api/config")).toEqual(before);

  expect(await cli.expectSuccess(`config apply ${file}`, env)).toBe(
    plan.replace("Would make", "Made"),
  );
  const exported = await cli.expectSuccess("config export");
  expect(plan + exported).not.toContain(env.MAIN_KEY);
  expect(await cli.expectSuccess("config apply - --prune", {}, exported)).toBe(
    "Nothing to change.\n",
  );
  const json = Buffer.from(`\ufeff${await cli.expectSuccess("config export --json")}`, "utf16le");
  expect(
    (await cli.runJson(`config apply ${createTempFile("c.json", json)} --prune`)).changes,
  ).toEqual([]);
  expect(await headgate.api("GET", "/api/providers/main")).toMatchObject({
    hasApiKey: true,
    concurrency: 3,
  });
});

test.each([
  [
    "providers: [{ id: a, apiKey: sk-in-the-file }]",
    "providers.0.apiKey: Must name an environment variable",
  ],
  ["settings: {}\nsettings: {}", "unique at line 2"],
  [
    'settings:\r  retentionDays: "30"',
    "retentionDays: Must be a whole number of at least 1, without quotes",
  ],
  ["settings:\n  retentionDays:\u00a030", "Line 2 has a non-breaking space"],
  ["", "Must contain settings"],
  ["providers: [{ id: a, apiKey: {} }]", "providers.0.apiKey.env: Is required"],
  ["providers: [{ id: a, apiKey: { env: 5 } }]", "apiKey.env: Must name an environment variable"],
  ["providers: [{ id: a, apiKey: { env: PATH, b: 1 } }]", "providers.0.apiKey.b: Unknown field"],
  ["providers: [{ id: a, headers: { b: sk-in-the-file } }]", "providers.0.headers.b: Must name"],
  ["alerts: [{ name: a, secret: sk-in-the-file }]", "alerts.0.secret: Must name"],
  ["providers: { a: { apiKey: sk-in-the-file } }", "providers: Must be a list of entries"],
  ["settings: { callConcurrency: .inf }", "-: settings.callConcurrency: Must be"],
  ["settings: &a { b: *a }", "-: settings.b: Unknown field"],
])("%j is rejected", async (text, expected) => {
  const message = await cli.expectFailure("config apply -", {}, text);
  expect(message).toContain(expected);
  expect(message).not.toContain("sk-in-the-file");
});

test("an invalid file is reported by name, whether or not the server accepts the token", async () => {
  const file = createTempFile("headgate.yaml", "settings: { colour: red }");
  const expected = `headgate: ${file}: settings.colour: Unknown field\n`;
  expect(await cli.expectFailure(`config apply ${file}`)).toBe(expected);
  expect(await cli.expectFailure(`config apply ${file}`, { HEADGATE_TOKEN: "a" })).toBe(expected);
});

test("a secret that a YAML alias repeats is resolved for each provider", async () => {
  const yaml = `
providers:
  - &first { id: first, kind: openai, baseUrl: "http://provider.invalid", apiKey: { env: MAIN_KEY } }
  - { <<: *first, id: second }
`;
  const plan = await cli.expectSuccess("config apply - --dry-run", env, yaml);
  expect(plan).toMatch(/provider first: .*apiKey.*\n.*provider second: .*apiKey/);
});

test("a file in big-endian UTF-16 is read", async () => {
  const bytes = Buffer.from("\ufeffprojects: [{ name: é }]", "utf16le").swap16();
  const file = createTempFile("headgate.yaml", bytes);
  expect(await cli.expectSuccess(`config apply ${file} --dry-run`)).toContain("+ project é");
});

test("serve applies its file before it listens, or does not start", async () => {
  const file = createTempFile("headgate.yaml", YAML);
  const served = await startHeadgateForTest({ env: { HEADGATE_CONFIG: file, ...env } });
  expect(await served.api("GET", "/api/providers/main")).toMatchObject({ hasApiKey: true });
  const broken = createTempFile("broken.yaml", "providers: [{ id: half }]");
  const args = ["serve", "--port", "0", "--data-dir", createTempDirectory(), "--config", broken];
  expect(await runHeadgate(args)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("providers.0.kind"),
  });
});

test("a document is read from a pipe that is still being written", async () => {
  const { child, output, exited } = cli.start("config apply - --dry-run");
  // Exceeds the pipe buffer, so the write completes only after the command has started reading.
  await new Promise((resolve) => child.stdin.write(`# ${"x".repeat(500_000)}\n`, resolve));
  child.stdin.end("settings: { dedupMs: 7 }");
  expect(await exited, output.stderr).toBe(0);
  expect(output.stdout).toContain("dedupMs 60000 -> 7");
});

test("empty sections, numeric names and digit separators are normalized", async () => {
  const yaml = `
settings:
providers:
  # None yet.
projects:
  - name: 1.10
    concurrency: 1_000
    agentTypes:
`;
  expect(await cli.expectSuccess("config apply - --dry-run", {}, yaml)).toBe(
    "+ project 1.10: concurrency 1000\nWould make 1 change.\n",
  );
});
