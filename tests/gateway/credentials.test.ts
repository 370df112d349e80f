import { expect, test } from "vitest";
import { buildChatDelta, eventStream, formatDataEvent } from "../support/sample-streams.ts";
import { type ProviderFixture, startGateway, storedKey } from "./fixture.ts";

const { headgate, addProvider } = await startGateway();

function getReceivedText({ sim }: ProviderFixture) {
  return JSON.stringify(sim.calls.map(({ url, headers }) => ({ url, headers })));
}

test("a call needs a valid key", async () => {
  const provider = await addProvider();
  const revoked = await headgate.createKey("revoked");
  await headgate.api("DELETE", `/api/keys/${revoked.id}`);
  for (const token of [null, "wrong", storedKey, revoked.key]) {
    expect(await provider.call({ token })).toMatchObject({
      status: 401,
      errorCode: "unauthorized",
    });
  }
  expect(provider.sim.counts.received).toBe(0);
});

test.each([
  ["openai", "authorization", `Bearer ${storedKey}`],
  ["anthropic", "x-api-key", storedKey],
  ["gemini", "x-goog-api-key", storedKey],
  ["azure", "api-key", storedKey],
] as const)("%s gets the stored key in %s, and no Headgate header", async (kind, name, value) => {
  const provider = await addProvider({ kind, headers: { "x-team": "blue" } });
  const headers = {
    [name]: provider.key,
    "x-headgate-key": provider.key,
    "x-headgate-priority": "low",
    cookie: "session=1",
  };
  expect((await provider.call({ token: headgate.adminToken, headers })).status).toBe(200);

  expect(provider.sim.calls[0].headers).toMatchObject({ [name]: value, "x-team": "blue" });
  for (const secret of [provider.key, headgate.adminToken, "x-headgate", "cookie"]) {
    expect(getReceivedText(provider)).not.toContain(secret);
  }
});

test("a key in the query is accepted, and neither forwarded nor recorded", async () => {
  const provider = await addProvider({ kind: "gemini" }, { apiKey: storedKey });
  const path = "/v1beta/models/m:streamGenerateContent";
  expect(
    (await provider.call({ token: null, path: `${path}?key=${provider.key}&alt=sse` })).status,
  ).toBe(200);
  expect(provider.sim.calls[0].url).toBe(`${path}?alt=sse`);
  expect(JSON.stringify(await provider.waitForRecords(1)) + headgate.logs).not.toContain(
    provider.key,
  );
});

test("a client's provider credential is forwarded instead of the stored key, on any path", async () => {
  const provider = await addProvider({ kind: "anthropic" });
  const passThrough = { token: "subscription-login", headers: { "x-headgate-key": provider.key } };
  await provider.call(passThrough);
  await provider.call({ ...passThrough, method: "GET", path: "/v1/files" });

  expect(provider.sim.calls.map(({ headers }) => headers.authorization)).toEqual(
    Array(2).fill("Bearer subscription-login"),
  );
  expect(getReceivedText(provider)).not.toContain(storedKey);
  expect(getReceivedText(provider)).not.toContain(provider.key);
});

test.each([
  ["GET", "/files"],
  ["GET", "/responses/resp_1"],
  ["POST", "/fine_tuning/jobs"],
  ["DELETE", "/models/tuned"],
])("the stored key reaches %s %s only with allowAllPaths", async (method, path) => {
  const provider = await addProvider();
  expect(await provider.call({ method, path })).toMatchObject({
    status: 403,
    errorCode: "path_not_allowed",
  });
  expect(await provider.waitForRecords(1)).toMatchObject([
    { outcome: "refused", status: 403, attempts: 0 },
  ]);
  expect(provider.sim.counts.received).toBe(0);

  await provider.updateProvider({ allowAllPaths: true });
  await provider.call({ method, path });
  expect(provider.sim.calls).toMatchObject([{ method, url: `/v1${path}`, apiKey: storedKey }]);
});

test("a key that the provider echoes is in no response, record, export, log or file", async () => {
  const provider = await addProvider();
  const error = { error: { message: `Bad key ${storedKey}`, code: storedKey } };
  const fragments = (buildChatDelta({ content: "a" }) + formatDataEvent(error)).split(/(?=4f9a)/);
  provider.sim.injectFault({ type: "echo-key" });
  provider.sim.injectFault({
    type: "status",
    status: 400,
    body: error,
    headers: { "x-debug": storedKey },
  });
  provider.sim.injectFault({ type: "status", status: 200, body: error });
  provider.sim.injectFault({
    type: "custom",
    handle: (response) =>
      response
        .writeHead(200, { "content-type": eventStream })
        .write(fragments[0], () => response.end(fragments.slice(1).join(""))),
  });
  const responses = [
    await provider.call(),
    await provider.call(),
    await provider.call(),
    await provider.call({ stream: true }),
  ];
  for (const { text } of responses) expect(text).toContain("*".repeat(storedKey.length));

  const pages = await Promise.all(
    ["providers", "live", "calls.csv"].map((name) => headgate.send("GET", `/api/${name}`)),
  );
  expect(pages.map(({ status }) => status)).toEqual([200, 200, 200]);
  const files = await headgate.readStoredData();
  expect(
    JSON.stringify([
      responses,
      await provider.waitForRecords(4),
      pages,
      headgate.logs,
      files,
    ]).includes(storedKey),
  ).toBe(false);
});

test.each([
  ["text/event-stream", 'data: {"error":', "}\n\n"],
  ["text/event-stream", "event: error\ndata: ", "\n\n"],
  ["application/json", '{"error":', "}"],
])(
  "a key repeated throughout a 3 MB error in a 200 of %s is redacted (%j)",
  async (type, start, end) => {
    const provider = await addProvider({ maxAttempts: 1 });
    const error = { message: `${storedKey} `.repeat(150_000) };
    const body = start + JSON.stringify(error) + end;
    provider.sim.injectFault({
      type: "status",
      status: 200,
      headers: { "content-type": type },
      body,
    });
    const { text } = await provider.call();
    expect([text.length, text.includes(storedKey)]).toEqual([body.length, false]);
  },
);
