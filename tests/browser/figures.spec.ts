import { expect, type Page } from "@playwright/test";
import type { Headgate } from "#tests/support/headgate.ts";
import { expectAccessible } from "./support/accessibility.ts";
import { test } from "./support/fixtures.ts";
import { connectProvider, getTableRows, getValueByLabel } from "./support/history.ts";

function sendChat(
  headgate: Headgate,
  providerId: string,
  { headers = {}, signal = undefined } = {},
) {
  return fetch(`${headgate.url}/p/${providerId}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${headgate.adminToken}`, ...headers },
    body: JSON.stringify({ model: "house-model", messages: [] }),
    signal,
  }).then((response) => response.text());
}

async function expectCallCount(page: Page, count: number) {
  await expect(page).toHaveURL(/\/calls\?/);
  await expect(getTableRows(page, "Calls")).toHaveCount(count);
  await page.goBack();
}

test("ranks providers, links each figure to its calls, and keeps a deleted provider", async ({
  page,
  headgate,
  simulator,
}) => {
  await headgate.addProvider({
    id: "spare",
    label: "Spare account",
    baseUrl: simulator.getBaseUrl("openai"),
  });
  await headgate.api("PUT", "/api/providers/spare/models/house-model", {
    inputPrice: 1000,
    outputPrice: 0,
  });
  const { call } = await connectProvider(headgate, simulator, {
    label: "Main account",
    concurrency: 4,
    overflowTo: "spare",
  });
  await call();
  simulator.injectFault({ type: "status", status: 429, headers: { "retry-after": "600" } });
  await call();
  await call();
  await headgate.api("PATCH", "/api/providers/main", { overflowTo: null });
  await headgate.api("DELETE", "/api/providers/spare");

  await page.goto("/");
  const rows = getTableRows(page, "By provider");
  const getCells = (index: number) => rows.nth(index).getByRole("cell");
  await expect(getCells(0)).toHaveText([
    "Main account",
    "1",
    "1",
    "0",
    "0",
    /ms$/,
    /% of 4$/,
    "0",
    "Unknown",
  ]);
  await expect(getCells(1)).toHaveText([
    "Spare account",
    "2",
    "0",
    "0",
    "0",
    /ms$/,
    "–",
    "0",
    "$2.47",
  ]);
  await page.setViewportSize({ width: 375, height: 800 });
  const table = page.getByRole("group", { name: "By provider" });
  expect(await table.evaluate((element) => element.scrollWidth - element.clientWidth)).toBe(0);
  await expectAccessible(page);
  await getCells(0).nth(2).getByRole("link").click();
  await expect(getTableRows(page, "Calls")).toHaveText([/Main account → Spare account.*\$1\.23/]);
  await page.goBack();
  await getCells(1).last().getByRole("link").click();
  await expectCallCount(page, 2);

  const sortButton = page.getByRole("columnheader").getByRole("button", { name: "Calls" });
  await sortButton.click();
  await expect(rows).toHaveText([/^Spare/, /^Main/]);
  await sortButton.click();
  await expect(rows).toHaveText([/^Main/, /^Spare/]);

  await page
    .getByRole("search")
    .getByLabel("Provider")
    .selectOption({ label: "Spare account (deleted)" });
  await expect(getValueByLabel(page, "Cost")).toHaveText("$2.47");
});

test("shows a lower bound for the cost of waste, and links each series to what it counted", async ({
  page,
  headgate,
  simulator,
}) => {
  const { call, run, sendRateLimitedCall } = await connectProvider(headgate, simulator, {
    adaptive: false,
  });
  await headgate.api("PUT", "/api/providers/main/models/house-model", {
    inputPrice: 1264,
    outputPrice: 0,
  });
  await run({ id: "job" }, { status: "failed" });
  await sendRateLimitedCall();
  await sendRateLimitedCall();
  await headgate.api("PATCH", "/api/providers/main", { maxAttempts: 1 });
  for (let count = 0; count < 3; count++) await sendRateLimitedCall();
  await headgate.api("POST", "/api/activities", { id: "unpriced" });
  await call({ model: "no-price", activity: "unpriced" });
  await headgate.api("POST", "/api/activities/unpriced/finish", { status: "failed" });

  await page.goto("/");
  await expect(page.getByText("≥ $1.56 wasted")).toBeVisible();
  await page.getByRole("link", { name: "2 absorbed" }).click();
  await expectCallCount(page, 2);
  // A range this long has one bar for each month.
  const from = new Date(Date.now() - 3_600_000).toISOString();
  await page.goto(`/?from=${from}&to=${new Date(Date.now() + 200 * 86_400_000).toISOString()}`);
  for (const [chart, series, count] of [
    ["Did rate limits get through?", "Absorbed", 2],
    ["Did calls succeed?", "Succeeded or cancelled", 4],
    ["How many tokens were wasted?", "Useful", 2],
  ]) {
    await page
      .getByRole("slider", { name: chart })
      .locator(`path[data-series="${series}"]`)
      .click();
    await expectCallCount(page, count);
  }
});

test("advice follows the filter, and turning learning on leaves a marker", async ({
  page,
  headgate,
  simulator,
}) => {
  const { sendRateLimitedCall } = await connectProvider(headgate, simulator, { adaptive: false });
  for (let count = 0; count < 3; count++) await sendRateLimitedCall();
  await headgate.addProvider({ id: "quiet", baseUrl: simulator.getBaseUrl("openai") });
  await sendChat(headgate, "quiet");

  await page.goto("/");
  const advice = page.getByRole("list", { name: "Advice" });
  await expect(advice).toContainText("is sent more than it accepts");
  await page.getByRole("search").getByLabel("Provider").selectOption("quiet");
  await expect(advice).toBeHidden();
  await page.goBack();
  await advice.getByRole("button", { name: "Learn its limit" }).click();
  await expect(page.getByRole("slider").first().getByText("learning on")).toBeVisible();
});

test("warns of callers that gave up, and says why each call ended", async ({
  page,
  headgate,
  simulator,
}) => {
  const { call } = await connectProvider(headgate, simulator, { concurrency: 1 });
  simulator.configure({ hold: true });
  const running = call();
  await simulator.waitForRequest(1);
  const controller = new AbortController();
  const { signal } = controller;
  const queued = Promise.allSettled(
    Array.from({ length: 10 }, () => sendChat(headgate, "main", { signal })),
  );
  const getQueuedCount = async () => (await headgate.api("GET", "/api/live")).global.queued;
  await expect.poll(getQueuedCount).toBe(10);
  controller.abort();
  await queued;
  await expect.poll(getQueuedCount).toBe(0);

  await page.goto("/");
  await expect(page.getByText("10 callers gave up while waiting.")).toBeVisible();
  const advice = page.getByRole("list", { name: "Advice" });
  await expect(advice).toContainText("behind the provider's limit of 1 call at once");
  await advice.getByRole("link", { name: "See the calls" }).click();
  await expect(getTableRows(page, "Calls")).toHaveText(
    Array(10).fill(/Gave up waiting.*Provider limit/),
  );

  await sendChat(headgate, "main", { headers: { "x-headgate-max-wait-ms": "1" } });
  simulator.release();
  await running;
  // A reset discards unread bytes, and a call that has relayed no content is retried.
  // `injectFault` could hit the page's own request for the model list instead.
  simulator.configure({ eventIntervalMs: 200, fault: { type: "reset", afterEvents: 3 } });
  const request = headgate.send("POST", "/p/main/chat/completions", { model: "m", stream: true });
  await expect(request).rejects.toThrow("terminated");
  for (const [outcome, sentence] of [
    [
      "queue_timeout",
      /timed out in the queue after .* behind the provider's limit of 1 call at once\. Raise that limit/,
    ],
    [
      "provider_error",
      /closed the connection or failed before its response was complete\..*Let the client retry/,
    ],
  ]) {
    await page.goto(`/calls?outcome=${outcome}`);
    await getTableRows(page, "Calls").getByRole("button").click();
    await expect(page.getByRole("dialog")).toContainText(sentence);
  }
});
