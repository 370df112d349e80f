import { expect, test } from "vitest";
import { sendRaw, signIn } from "../support/raw-http.ts";
import { getSessionHeaders } from "../support/session.ts";
import { startHeadgateForTest } from "../support/suite.ts";

const provider = { id: "main", kind: "openai", baseUrl: "http://provider.invalid/v1" };

async function listEntries(headgate, query = "") {
  return (await headgate.api("GET", `/api/audit${query}`)).items.toReversed();
}

const summarizeEntry = ({ action, resource, name, fields }) =>
  `${action} ${resource} ${name} [${fields.map(({ field }) => field)}]`;

test("each kind of change has an entry without secrets, which survives a restart", async () => {
  const headgate = await startHeadgateForTest();
  const api = headgate.api.bind(headgate);
  const startedAt = Date.now();
  await api("POST", "/api/providers", {
    ...provider,
    baseUrl: `${provider.baseUrl}?account=hidden-1`,
    apiKey: "hidden-2",
    headers: { "x-team": "hidden-3" },
  });
  await api("PATCH", "/api/providers/main", { apiKey: "hidden-4", baseUrl: provider.baseUrl });
  await api("PUT", "/api/providers/main/models/m", { rpm: 5 });
  await api("POST", "/api/pools", { id: "team", members: [{ provider: "main" }] });
  await api("PATCH", "/api/settings", { retentionDays: 30 });
  await api("PUT", "/api/projects/shop", { concurrency: 2 });
  const key = await api("POST", "/api/keys", { name: "bot", budgetUsd: 5 });
  await api("PATCH", `/api/keys/${key.id}`, { name: "robot", project: "shop" });
  await api("DELETE", `/api/keys/${key.id}`);
  const alert = await api("POST", "/api/alerts", { name: "ops", url: "http://a.invalid/hidden-5" });
  await api("PATCH", `/api/alerts/${alert.id}`, { url: "http://a.invalid/hidden-6" });
  await api("DELETE", `/api/alerts/${alert.id}`);
  await api("PUT", "/api/config", { projects: [{ name: "shop", concurrency: 3 }] });
  await headgate.restart("SIGKILL");

  const entries = await listEntries(headgate);
  expect(entries.map(summarizeEntry)).toEqual([
    expect.stringMatching(/^create provider main .*apiKey.*headers\.x-team/),
    expect.stringMatching(/^update provider main \[(baseUrl,apiKey|apiKey,baseUrl)\]/),
    "create model m [rpm]",
    "create pool team [members]",
    "update settings null [retentionDays]",
    "create project shop [concurrency]",
    "create key bot [role,budgetUsd]",
    "update key robot [name,project]",
    "delete key robot []",
    "create alert ops [url,secret]",
    "update alert ops [url]",
    "delete alert ops []",
    "update project shop [concurrency]",
  ]);
  expect(entries.at(-1)).toMatchObject({
    actor: "admin",
    address: "127.0.0.1",
    request: "PUT /api/config",
    fields: [{ field: "concurrency", from: 2, to: 3 }],
  });
  expect(Date.parse(entries[0].changedAt)).toBeGreaterThanOrEqual(startedAt);
  for (const secret of ["hidden-", key.key, key.prefix, alert.secret, headgate.adminToken]) {
    expect(JSON.stringify(entries)).not.toContain(secret);
  }
  const keyEntries = await listEntries(headgate, "?resource=key");
  expect(keyEntries.map(({ resourceId }) => resourceId)).toEqual([key.id, key.id, key.id]);
  expect(await listEntries(headgate, "?to=2000-01-01")).toEqual([]);
});

test("concurrent changes by the token and by two browsers each have their own actor", async () => {
  const headgate = await startHeadgateForTest();
  const startSession = async () =>
    getSessionHeaders(await signIn(headgate.url, headgate.adminToken));
  const credentials = [
    { authorization: `Bearer ${headgate.adminToken}` },
    await startSession(),
    await startSession(),
  ];
  await Promise.all(
    [0, 1, 2, 3, 4, 5].map((index) =>
      sendRaw(`${headgate.url}/api/projects/${index}`, {
        method: "PUT",
        headers: credentials[index % 3],
      }),
    ),
  );
  const entries = (await listEntries(headgate)).sort((a, b) => a.name - b.name);
  const actors = entries.map(({ actor }) => actor);
  expect(actors.slice(3)).toEqual(actors.slice(0, 3));
  expect(new Set(actors).size).toBe(3);
  expect(actors[0]).toBe("admin");
  expect(await listEntries(headgate, `?actor=${actors[1]}`)).toHaveLength(2);
});

test("a rejected change, a dry run and a change to the same value have no entry", async () => {
  const headgate = await startHeadgateForTest();
  await headgate.send("PUT", "/api/providers/missing/models/m", { rpm: 1 });
  await headgate.api("PUT", "/api/config?dryRun=true", { providers: [provider] });
  await headgate.api("PATCH", "/api/settings", { retentionDays: 90 });
  expect(await listEntries(headgate)).toEqual([]);
});

test("if an entry cannot be stored, no part of the change is made", async () => {
  const headgate = await startHeadgateForTest();
  await headgate.createKey("bot");
  const before = await headgate.api("GET", "/api/config");
  await headgate.runSql(
    headgate.databaseUrl
      ? "alter table audit_entry add check (resource <> 'alert')"
      : `create trigger reject_entry before insert on audit_entry
        when new.resource = 'alert' begin select raise(abort, 'rejected'); end`,
  );
  const { status } = await headgate.send("PUT", "/api/config", {
    providers: [provider],
    keys: [{ name: "bot", budgetUsd: 1 }],
    alerts: [{ name: "ops", url: "http://alerts.invalid" }],
  });
  expect(status).toBe(500);
  expect(await headgate.api("GET", "/api/config")).toEqual(before);
  await headgate.restart();
  expect(await headgate.api("GET", "/api/config")).toEqual(before);
  expect(await listEntries(headgate)).toHaveLength(1);
});
