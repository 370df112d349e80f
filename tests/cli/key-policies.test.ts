import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startHeadgateForFile, startHeadgateForTest } from "../support/suite.ts";
import { createCliRunner } from "./cli.ts";

const headgate = startHeadgateForFile();
const { expectSuccess, expectFailure } = createCliRunner(headgate);

const getKey = ({ id }) => headgate.api("GET", `/api/keys/${id}`);

test("flags set and clear a policy, and a key reads its own usage", async () => {
  const flags =
    "--budget-usd 2.5 --budget-period month --models a,b* --project shop --expires-at 2999-01-01";
  const created = JSON.parse(await expectSuccess(`keys create flags ${flags} --json`));
  await expectSuccess(`keys update ${created.id} --project none --concurrency 2`);
  expect(await getKey(created)).toMatchObject({
    name: "flags",
    budgetUsd: 2.5,
    budgetPeriod: "month",
    models: ["a", "b*"],
    project: null,
    concurrency: 2,
    expiresAt: "2999-01-01T00:00:00.000Z",
  });
  expect(await expectSuccess("usage", { HEADGATE_TOKEN: created.key })).toContain("0.00/2.5");
});

test("a config file sets policies by name, and its export changes nothing", async () => {
  const [first, second] = [await headgate.createKey("ci"), await headgate.createKey("ci")];
  const apply = (text, flags = "") => expectSuccess(`config apply -${flags}`, {}, text);
  const yaml = "keys: [{ name: ci, budgetTokens: 1_000, project: 1.10, expiresAt: 2999-01-01 }]";
  expect(await apply(yaml, " --dry-run")).toContain("~ key ci: budgetTokens none -> 1000");
  expect((await getKey(first)).budgetTokens).toBeNull();
  await apply(yaml);
  expect(await getKey(second)).toMatchObject({ budgetTokens: 1000, project: "1.10" });

  await headgate.api("PATCH", `/api/keys/${second.id}`, { models: [] });
  const exported = await expectSuccess("config export");
  expect(exported).not.toContain(first.key);
  expect(await apply(exported, " --prune")).toContain("Nothing to change");
  expect(await apply("settings: {}", " --prune")).toContain("Nothing to change");

  const misspelled = "settings: { retentionDays: 3 }\nkeys: [{ name: cj }]";
  expect(await expectFailure("config apply -", {}, misspelled)).toContain("keys.0.name");
  expect((await headgate.api("GET", "/api/settings")).retentionDays).not.toBe(3);
  await apply("keys: []", " --prune");
  expect(await getKey(second)).toMatchObject({ budgetTokens: null, models: null });
});

test("at start, the entry of an unknown key is skipped with a warning", async () => {
  const key = await headgate.createKey("nightly");
  const file = join(headgate.dataDir, "headgate.yaml");
  writeFileSync(file, "keys: [{ name: revoked }, { name: nightly, concurrency: 3 }]");
  await headgate.restart("SIGTERM", { HEADGATE_CONFIG: file });
  expect((await getKey(key)).concurrency).toBe(3);
  expect(headgate.logs).toContain("names an unknown key");
});

test("keys list --search lists only the keys whose name contains the text", async () => {
  const cli = createCliRunner(await startHeadgateForTest());
  for (const name of ["ci-web", "nightly-ci", "prometheus"])
    await cli.expectSuccess(`keys create ${name}`);
  const { items } = await cli.runJson("keys list --search ci");
  expect(items.map(({ name }) => name).sort()).toEqual(["ci-web", "nightly-ci"]);
  expect(await cli.expectSuccess("keys list --search absent")).toBe("There are no keys.\n");
});
