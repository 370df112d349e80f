import { expect, onTestFinished, test } from "vitest";
import { SECRET_PATH, startReceiver } from "../support/receiver.ts";
import { sendChat, startHeadgateForFile, startSimulatorForTest } from "../support/suite.ts";
import { createCliRunner } from "./cli.ts";

const headgate = startHeadgateForFile();
const cli = createCliRunner(headgate);

test("an alert is added, tested, changed and removed", async () => {
  const receiver = await startReceiver();
  onTestFinished(() => receiver.close());
  const { id, secret } = await cli.runJson("alerts create on-call --webhook-env HOOK", {
    HOOK: receiver.url,
  });
  await cli.expectSuccess(`alerts test ${id}`);
  expect(receiver.messages(secret)).toMatchObject([{ type: "alert.test" }]);
  receiver.setResponse(500);
  expect(await cli.expectFailure(`alerts test ${id}`)).toContain("500");

  await cli.expectSuccess(`alerts update ${id} --events queue.long,subject.blocked`);
  const list = await cli.expectSuccess("alerts");
  expect(list).toMatch(/on-call .* queue.long,subject.blocked/);
  expect(list).not.toContain(SECRET_PATH);
  await cli.expectSuccess(`alerts delete ${id}`);
  expect((await headgate.api("GET", "/api/alerts")).items).toEqual([]);
});

test("a single server lists itself as the leader", async () => {
  expect(await cli.expectSuccess("replicas")).toMatch(
    /^ID .*\n1 +leader +connected +- .* 0 +0 .*\n$/,
  );
});

test("a running call is found and cancelled, and is then in the log and its export", async () => {
  const simulator = await startSimulatorForTest({ hold: true });
  const url = await headgate.addProvider({ id: "held", baseUrl: simulator.getBaseUrl("openai") });
  const response = sendChat(url, headgate.adminToken);
  await simulator.waitForRequest(1);
  const [{ id }] = (await cli.runJson("calls live")).items;
  await cli.expectSuccess(`calls cancel ${id}`);
  expect((await response).status).toBe(410);

  expect(await cli.expectSuccess("calls --outcome cancelled")).toContain(id);
  expect(await cli.expectSuccess("calls --outcome ok")).toBe("No calls match.\n");
  expect(await cli.expectSuccess(`calls show ${id}`)).toMatch(/providerId +held/);
  expect(await cli.expectSuccess("calls export --provider held")).toContain(id);
});

test("waste is ranked, and a subject is printed with its project", async () => {
  const csv = `status,started_at,project,subject,input_tokens
    failed,2026-10-02T09:00:00Z,web,42,900
    failed,2026-10-02T09:00:00Z,api,42,50`;
  await fetch(`${headgate.url}/api/imports/activities`, {
    method: "POST",
    headers: { authorization: `Bearer ${headgate.adminToken}` },
    body: csv,
  });
  expect(await cli.expectSuccess("waste --by subject --from 2026-10-02 --to 2026-10-03")).toMatch(
    /web \/ 42 +900 .*\napi \/ 42 +50 /,
  );
});

test("the dates of stats are days in the time zone of --tz", async () => {
  const days = "stats --from 2026-10-25 --to 2026-10-27 --bucket day --tz";
  const printed = await cli.expectSuccess(`${days} Europe/Paris`);
  expect(printed).toContain("From 2026-10-25T00:00:00+02:00 to 2026-10-27T00:00:00+01:00");
  expect(printed.match(/^2026\S+/gm)).toEqual([
    "2026-10-25T00:00:00+02:00",
    "2026-10-26T00:00:00+01:00",
  ]);
  expect(await cli.expectFailure(`${days} Paris`)).toContain("Must be an IANA time zone");
});
