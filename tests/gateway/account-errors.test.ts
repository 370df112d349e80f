import { describe, expect, test } from "vitest";
import { startGateway } from "./fixture.ts";

const { headgate, addProvider } = await startGateway();

const createFault = (status, error, headers = {}) => ({
  type: "status",
  status,
  body: { error },
  headers,
});
const ownCredential = (provider) => ({
  token: "sk-own-77c1d2",
  headers: { "x-headgate-key": provider.key },
});

const emptyBalance = createFault(429, { message: "Insufficient balance. Please recharge." });
const weeklyLimit = createFault(429, { message: "You have reached your weekly usage limit." });
const extraUsage = createFault(429, {
  type: "rate_limit_error",
  message: "Extra usage is required for long context requests.",
});

test.each([
  [
    "Kimi's 403 for concurrency",
    createFault(403, {
      type: "permission_error",
      message: "You have reached your concurrent request limit.",
    }),
  ],
  [
    "DashScope's per-minute insufficient_quota",
    createFault(429, {
      code: "insufficient_quota",
      message: "Allocated quota exceeded. See https://example.org/error-code#token-limit",
    }),
  ],
  ["Together's 503", createFault(503, { type: "service_unavailable", message: "Unavailable" })],
  [
    "Groq's daily limit with a short delay",
    createFault(429, {
      code: "rate_limit_exceeded",
      message: "Rate limit reached on tokens per day (TPD). Please try again in 0.2s.",
    }),
  ],
])("%s is retried", async (_name, fault) => {
  const provider = await addProvider();
  provider.sim.injectFault(fault);
  const response = await provider.call();
  expect(response).toMatchObject({ status: 200, headers: { "x-headgate-attempts": "2" } });
});

test.each([
  ["an empty balance", emptyBalance, "quota_exhausted"],
  ["a weekly limit", weeklyLimit, "quota_exhausted"],
  ["a request that needs extra usage", extraUsage, "quota_exhausted"],
  ["a rejected stored key", createFault(401, { message: "Bad key." }), "provider_auth_error"],
])("%s takes one attempt, and is relayed", async (_name, fault, outcome) => {
  const provider = await addProvider();
  provider.sim.injectFault(fault);
  const response = await provider.call();
  expect(response).toMatchObject({ status: fault.status, text: JSON.stringify(fault.body) });
  expect((await provider.call()).status).toBe(200);
  const [record] = await provider.waitForRecords(2);
  expect(record).toMatchObject({ outcome, attempts: 1, inputTokens: 0 });
  expect(record.attemptLog[0].isRequestSpecific).toBe(fault === extraUsage || undefined);
});

describe("with overflowTo", () => {
  async function addProviders() {
    const overflow = await addProvider();
    return { overflow, primary: await addProvider({ overflowTo: overflow.id }) };
  }

  test.each([
    ["is out of credit", emptyBalance],
    ["returns 402", createFault(402, { message: "Payment required." })],
    ["has a quota that resets in days", { ...weeklyLimit, headers: { "retry-after": "259200" } }],
    [
      "reports its quota inside a 200",
      { type: "error-event", afterEvents: 0, failureType: "quota" },
    ],
    ["rejects its key", { type: "echo-key" }],
  ])("the other provider serves each call if the first %s", async (_name, fault) => {
    const { primary, overflow } = await addProviders();
    primary.sim.configure({ fault });
    for (const stream of [true, false]) expect((await primary.call({ stream })).status).toBe(200);
    expect(await overflow.waitForRecords(2)).toMatchObject([
      { outcome: "ok", overflowedFrom: primary.id, attempts: 2, inputTokens: 40 },
      { outcome: "ok", overflowedFrom: primary.id, attempts: 1 },
    ]);
  });

  test("each account gets one attempt if both fail, and the last error is relayed", async () => {
    const { primary, overflow } = await addProviders();
    primary.sim.injectFault(emptyBalance);
    overflow.sim.injectFault({ type: "echo-key" });
    expect((await primary.call()).status).toBe(401);
    const [{ outcome, attemptLog }] = await overflow.waitForRecords(1);
    expect(outcome).toBe("provider_auth_error");
    expect(attemptLog.map(({ result }) => result)).toEqual(["quota_exhausted", "auth_error"]);
  });

  test("a request that needs extra usage overflows alone", async () => {
    const { primary, overflow } = await addProviders();
    primary.sim.injectFault(extraUsage);
    for (const name of ["long", "short"]) expect((await primary.call({ name })).status).toBe(200);
    expect(overflow.receivedCallNames).toEqual(["long"]);
  });

  test("a quota error after content is not retried", async () => {
    const { primary, overflow } = await addProviders();
    const body = [{ choices: [{ delta: { content: "word" } }] }, emptyBalance.body]
      .map((event) => `data: ${JSON.stringify(event)}\n\n`)
      .join("");
    const headers = { "content-type": "text/event-stream" };
    primary.sim.injectFault({ type: "status", status: 200, headers, body });
    expect((await primary.call({ stream: true })).text).toBe(body);
    expect(overflow.sim.calls).toEqual([]);
  });

  test("a 401 for the caller's own credential is bad_request, and affects no other client", async () => {
    const { primary, overflow } = await addProviders();
    primary.sim.injectFault({ type: "echo-key" });
    expect((await primary.call(ownCredential(primary))).status).toBe(401);
    await primary.call();
    expect(await primary.waitForOutcomes(2)).toEqual(["bad_request", "ok"]);
    expect(overflow.sim.calls).toEqual([]);
  });
});

describe("errorRules", () => {
  const error = { code: "E_SNOOZE", message: "Node is snoozing." };

  test.each([
    ["rate_limit", 400, "rate_limit", "ok"],
    ["rate_limit", 200, "rate_limit", "ok"],
    ["unavailable", 400, "unavailable", "ok"],
    ["quota", 429, "quota_exhausted", "quota_exhausted"],
    ["bad_request", 503, "caller_fault", "bad_request"],
  ])("treatAs %s applies to a %i", async (treatAs, status, result, outcome) => {
    const provider = await addProvider({ errorRules: [{ contains: "SNOOZING", treatAs }] });
    provider.sim.injectFault(createFault(status, error));
    await provider.call();
    const [record] = await provider.waitForRecords(1);
    expect([record.outcome, record.attemptLog[0].result]).toEqual([outcome, result]);
    expect(record.attemptLog.filter((attempt) => "isUnrecognized" in attempt)).toEqual([]);
  });

  test("an error that no rule matches is logged as unrecognized", async () => {
    const provider = await addProvider();
    provider.sim.injectFault(createFault(400, error));
    const { headers } = await provider.call();
    const call = await headgate.api("GET", `/api/calls/${headers["x-headgate-call-id"]}`);
    expect(call.attemptLog).toMatchObject([{ errorCode: "E_SNOOZE", isUnrecognized: true }]);
  });
});
