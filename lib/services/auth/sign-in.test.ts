import { expect, test } from "vitest";
import { MINUTE_MS } from "#core/time.ts";
import { openStorage } from "#tests/support/storage.ts";
import { isPostgres } from "#tests/support/store.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { createAuthenticator } from "./activity-keys.ts";
import { ApiKeyStore } from "./api-key-store.ts";
import { AuditLog } from "./audit-log.ts";
import { Cipher } from "./cipher.ts";
import { SessionStore } from "./session-store.ts";
import { SignInService } from "./sign-in.ts";

function createFixture() {
  const { storage, client } = openStorage();
  const clock = new FakeClock();
  const sessions = new SessionStore({
    storage,
    clock,
    adminToken: "right",
    installationId: "data",
    isKeyActive: () => true,
  });
  const signIn = new SignInService(
    sessions,
    createAuthenticator(
      new ApiKeyStore(storage, clock, "right", new AuditLog(storage, clock)).index,
      new Cipher("secret"),
    ),
    clock,
  );
  const attemptSignIn = (token: string, address = "a") =>
    signIn.attemptSignIn({ token, address, isSecure: false });
  const createLinkToken = () => signIn.createLink("").url.split("=")[1] ?? "";
  return { client, clock, sessions, attemptSignIn, createLinkToken };
}

test("a link expires after fifteen minutes", async () => {
  const { clock, attemptSignIn, createLinkToken } = createFixture();
  const [early, late] = [createLinkToken(), createLinkToken()];
  clock.advance(15 * MINUTE_MS);
  expect((await attemptSignIn(early)).setCookie).toContain("HttpOnly");
  clock.advance(1);
  await expect(attemptSignIn(late)).rejects.toThrow("expired");
});

test.skipIf(isPostgres)(
  "a link is not consumed by a sign-in that the database could not store",
  async () => {
    const { client, attemptSignIn, createLinkToken } = createFixture();
    const token = createLinkToken();
    client.pragma("query_only = ON");
    await expect(attemptSignIn(token)).rejects.toThrow("readonly");
    client.pragma("query_only = OFF");
    expect((await attemptSignIn(token)).setCookie).toContain("HttpOnly");
  },
);

test("a session ends after thirty days", async () => {
  const { clock, sessions, attemptSignIn } = createFixture();
  const { setCookie, sessionSecret } = await attemptSignIn("right");
  const cookie = `theme=dark; ${setCookie.split(";")[0]}`;
  const headers = { cookie, "x-headgate-session": sessionSecret };
  clock.advance(30 * 24 * 60 * MINUTE_MS - 1);
  expect(sessions.authenticate(headers)?.role).toBe("admin");
  clock.advance(1);
  expect(sessions.authenticate(headers)).toBeNull();
});

test("a key's sessions evict only each other", async () => {
  const { sessions } = createFixture();
  async function startSession(principal) {
    const { setCookie, sessionSecret } = await sessions.createSession(principal, false);
    return { cookie: setCookie.split(";")[0], "x-headgate-session": sessionSecret };
  }
  const reader = { role: "reader", keyId: "viewer" };
  const admin = await startSession({ role: "admin", keyId: "admin" });
  const oldest = await startSession(reader);
  expect(sessions.authenticate(oldest)).toEqual(reader);
  for (let count = 0; count < 1000; count += 1) await startSession(reader);
  expect(sessions.authenticate(oldest)).toBeNull();
  expect(sessions.authenticate(admin)?.role).toBe("admin");
});

test("failures are counted for each address, and reset after a minute", async () => {
  const { clock, attemptSignIn } = createFixture();
  for (let count = 0; count < 10; count += 1) {
    await expect(attemptSignIn("wrong")).rejects.toThrow("not the admin token");
  }
  await expect(attemptSignIn("wrong")).rejects.toThrow("Too many");
  await expect(attemptSignIn("wrong", "b")).rejects.toThrow("not the admin token");
  clock.advance(MINUTE_MS - 1);
  await expect(attemptSignIn("wrong")).rejects.toThrow("Too many");
  clock.advance(2);
  await expect(attemptSignIn("wrong")).rejects.toThrow("not the admin token");
});

test("a step of the wall clock neither expires nor extends a link", async () => {
  const { clock, attemptSignIn, createLinkToken } = createFixture();
  const [early, late] = [createLinkToken(), createLinkToken()];
  clock.stepWallClock(180 * MINUTE_MS);
  expect((await attemptSignIn(early)).setCookie).toContain("HttpOnly");
  clock.stepWallClock(-360 * MINUTE_MS);
  clock.advance(16 * MINUTE_MS);
  await expect(attemptSignIn(late)).rejects.toThrow("expired");
});
