import { expect } from "@playwright/test";
import { expectAccessible } from "./support/accessibility.ts";
import { test } from "./support/fixtures.ts";

test("every provider of a long list is reachable by page, search and activity", async ({
  page,
  headgate,
  simulator,
}) => {
  const providers = Array.from({ length: 12 }, (_, index) => ({
    id: `p${index + 10}`,
    kind: "openai",
    baseUrl: simulator.getBaseUrl("openai"),
    paused: true,
  }));
  await headgate.api("PUT", "/api/config", { providers });
  await page.goto("/providers");
  const controls = page.getByRole("search", { name: "Providers" });
  const links = page.getByRole("link", { name: /^p\d\d$/ });
  await expect(controls).toContainText("1–10 of 12");
  await expect(links).toHaveCount(10);
  await expectAccessible(page);
  await controls.getByRole("button", { name: "Next page" }).click();
  await expect(links).toHaveText(["p20", "p21"]);

  await controls.getByRole("searchbox").fill("P13");
  await expect(links).toHaveText(["p13"]);
  await controls.getByRole("searchbox").fill("absent");
  await expect(page.getByText("No matches")).toBeVisible();
  await controls.getByRole("searchbox").clear();

  const abortController = new AbortController();
  const queuedCall = fetch(`${headgate.url}/p/p21/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${headgate.adminToken}` },
    body: JSON.stringify({ model: "gpt-4o", messages: [] }),
    signal: abortController.signal,
  });
  await controls.getByRole("switch", { name: "Busy only (1)" }).check();
  await expect(links).toHaveText(["p21"]);
  abortController.abort();
  await expect(queuedCall).rejects.toThrow();
});

test("the oldest of many keys can be listed, searched for and selected as a filter", async ({
  page,
  headgate,
}) => {
  const { id } = await headgate.createKey("oldest");
  await Promise.all(Array.from({ length: 50 }, (_, index) => headgate.createKey(`bot-${index}`)));
  await page.goto("/keys");
  const editButtons = page.locator('[aria-label^="Edit "]');
  await expect(editButtons).toHaveCount(50);
  await page.getByText("Show older keys").click();
  await expect(editButtons).toHaveCount(51);
  await page.getByLabel("Search keys").fill("OLD");
  await expect(editButtons).toHaveCount(1);
  await expect(editButtons).toHaveAccessibleName("Edit oldest");

  await page.goto(`/calls?key=${id}`);
  const options = page.getByLabel("Client key").locator("option");
  await expect(options).toHaveText(["Any client key", "oldest"]);
  await page.getByLabel("Client key").focus();
  await expect(options).toHaveCount(53);
});
