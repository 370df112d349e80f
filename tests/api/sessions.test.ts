import { expect, test } from "vitest";
import { sendRaw, signIn } from "../support/raw-http.ts";
import { listRoutes } from "../support/routes.ts";
import { getSessionHeaders } from "../support/session.ts";
import { startHeadgateForFile } from "../support/suite.ts";

const headgate = startHeadgateForFile();

const getLinkToken = (link: string) => new URL(link).hash.replace("#token=", "");

async function getStatus(
  method: string,
  path: string,
  headers: Record<string, string | undefined>,
) {
  return (await sendRaw(headgate.url + path, { method, headers })).status;
}

async function startSession() {
  return getSessionHeaders(await signIn(headgate.url, headgate.adminToken));
}

test("no route accepts a session's cookie or secret without the other", async () => {
  const [session, otherSession] = [await startSession(), await startSession()];
  const { cookie, "x-headgate-session": secret } = session;
  const cookieValue = cookie.split("=")[1];
  const incompleteCredentials = [
    { cookie },
    { cookie, origin: headgate.url, "sec-fetch-site": "same-origin" },
    { cookie, "x-headgate-session": "" },
    { cookie, "x-headgate-session": cookieValue },
    { cookie, authorization: `Bearer ${cookieValue}` },
    { ...otherSession, cookie },
    { "x-headgate-session": secret },
    { authorization: `Bearer ${secret}` },
    { cookie: cookie.replace(cookieValue, secret), "x-headgate-session": secret },
  ];
  const routes = listRoutes().filter(({ access }) => access !== "public");
  for (const headers of incompleteCredentials) {
    const statuses = await Promise.all(
      routes.map(({ method, path }) => getStatus(method, path.replace(/\{\w+\}/g, "x"), headers)),
    );
    expect(new Set(statuses), JSON.stringify(headers)).toEqual(new Set([401]));
    await getStatus("DELETE", "/api/session", headers);
  }
  for (const token of [cookieValue, secret]) {
    expect((await signIn(headgate.url, token)).status).toBe(401);
  }
  for (const headers of [session, otherSession]) {
    expect(await getStatus("GET", "/api/keys", headers)).toBe(200);
  }
});

test("the secret is returned once, and is in no file or log", async () => {
  const headers = await startSession();
  const response = await sendRaw(`${headgate.url}/api/session`, { headers });
  expect(response.status).toBe(200);
  expect([response.text, headgate.logs, await headgate.readStoredData()].join()).not.toContain(
    headers["x-headgate-session"],
  );
});

test("the printed link and a new one each sign in once", async () => {
  const createdLink = await headgate.api("POST", "/api/sign-in-links");
  for (const link of [headgate.signInLink, createdLink.url]) {
    expect(link).toContain(`${headgate.url}/sign-in#`);
    expect((await headgate.send("GET", "/api/keys", undefined, getLinkToken(link))).status).toBe(
      401,
    );
    const response = await signIn(headgate.url, getLinkToken(link));
    const session = getSessionHeaders(response);
    expect(response.setCookie).toMatch(/; HttpOnly; SameSite=Lax$/);
    expect(await getStatus("GET", "/api/keys", session)).toBe(200);
    expect((await signIn(headgate.url, getLinkToken(link))).status).toBe(401);
  }
});

test("a client key does not sign a browser in", async () => {
  const { key } = await headgate.createKey("client");
  expect((await signIn(headgate.url, key)).status).toBe(401);
});

test("a read-only key's session has the key's access to every route, also after a restart", async () => {
  const { id, key } = await headgate.createKey("viewer", "reader");
  const session = getSessionHeaders(await signIn(headgate.url, key));
  await headgate.restart();
  const { text } = await sendRaw(`${headgate.url}/api/session`, { headers: session });
  expect(JSON.parse(text).role).toBe("reader");
  for (const { method, path } of listRoutes().filter(({ access }) => access !== "public")) {
    const url = path.replace(/\{\w+\}/g, "x");
    const expected = await getStatus(method, url, { authorization: `Bearer ${key}` });
    expect(await getStatus(method, url, session), `${method} ${path}`).toBe(expected);
    if (method !== "GET") expect(expected, `${method} ${path}`).toBe(403);
  }
  await headgate.api("DELETE", `/api/keys/${id}`);
  expect(await getStatus("GET", "/api/session", session)).toBe(401);
});

test("a session ends when its key expires, and a later expiry does not restore it", async () => {
  const { id, key } = await headgate.createKey("viewer", "reader");
  const session = getSessionHeaders(await signIn(headgate.url, key));
  expect(await getStatus("GET", "/api/live", session)).toBe(200);
  for (const expiresAt of ["2020-01-01T00:00:00Z", null]) {
    await headgate.api("PATCH", `/api/keys/${id}`, { expiresAt });
    expect(await getStatus("GET", "/api/live", session)).toBe(401);
  }
});

test("signing out also deletes the session on the server", async () => {
  const session = await startSession();
  expect(await getStatus("DELETE", "/api/session", session)).toBe(204);
  expect(await getStatus("GET", "/api/session", session)).toBe(401);
});

test("a session cannot authorize gateway calls", async () => {
  const session = await startSession();
  expect(await getStatus("POST", "/p/any/chat/completions", session)).toBe(401);
});

test.each([
  { "sec-fetch-site": "cross-site" },
  { "sec-fetch-site": "same-site", origin: "http://127.0.0.1:1" },
  { origin: "http://127.0.0.1:1" },
  { origin: "null" },
  { origin: "http://other.invalid", "x-forwarded-host": "other.invalid" },
])("a page that sends %j can neither read nor change anything", async (crossOriginHeaders) => {
  const session = await startSession();
  expect(await getStatus("GET", "/api/keys", { ...session, ...crossOriginHeaders })).toBe(403);
  expect(await getStatus("POST", "/api/sign-in-links", { ...session, ...crossOriginHeaders })).toBe(
    403,
  );
  expect(await getStatus("DELETE", "/api/session", { ...session, ...crossOriginHeaders })).toBe(
    403,
  );
  expect((await signIn(headgate.url, headgate.adminToken, crossOriginHeaders)).status).toBe(403);
  const preflight = await sendRaw(`${headgate.url}/api/keys`, {
    method: "OPTIONS",
    headers: crossOriginHeaders,
  });
  expect(preflight.headers["access-control-allow-origin"]).toBeUndefined();

  expect(await getStatus("POST", "/api/sign-in-links", { ...session, origin: headgate.url })).toBe(
    201,
  );
});

test("failed sign-ins are rate-limited regardless of x-forwarded-for, and a valid token still works", async () => {
  const signInWithWrongToken = (index: number) =>
    signIn(headgate.url, "wrong", { "x-forwarded-for": `192.0.2.${index}` });
  for (let index = 0; index < 10; index += 1) await signInWithWrongToken(index);
  const limited = await signInWithWrongToken(10);
  expect(limited.status).toBe(429);
  expect(Number(limited.headers["retry-after"])).toBeGreaterThan(0);
  expect((await signIn(headgate.url, headgate.adminToken)).status).toBe(200);
});

test("a session survives a restart, but not a new admin token", async () => {
  const session = await startSession();
  await headgate.restart();
  expect(await getStatus("GET", "/api/session", session)).toBe(200);
  await headgate.restart("SIGTERM", { HEADGATE_ADMIN_TOKEN: "another-admin-token" });
  expect(await getStatus("GET", "/api/session", session)).toBe(401);
});
