import { expect } from "@playwright/test";
import { expectAccessible } from "./support/accessibility.ts";
import { test } from "./support/fixtures.ts";
import { listClippedElements } from "./support/long-names.ts";

test("only several replicas are listed, with a disconnected one and another version marked", async ({
  page,
  headgate,
}) => {
  const table = page.getByRole("region", { name: "Replicas" }).first();
  await Promise.all([page.waitForResponse("**/api/replicas*"), page.goto("/live")]);
  await expect(page.getByRole("heading", { name: "Call limits" })).toBeVisible();
  await expect(table).toHaveCount(0);

  const [server] = (await headgate.api("GET", "/api/replicas")).items;
  const follower = { role: "follower", state: "disconnected", version: "10.0.1", queuedCalls: 12 };
  const items = [
    { ...server, url: "http://172.18.0.10:4290" },
    { ...server, ...follower, id: "2", url: "http://172.18.0.11:4290" },
  ];
  await page.route("**/api/replicas*", (route) =>
    route.fulfill({ json: { items, nextCursor: null } }),
  );
  await page.setViewportSize({ width: 375, height: 800 });
  await page.goto("/keys");
  await expect(page.getByText("http://172.18.0.11:4290 is disconnected")).toBeVisible();
  await page.getByRole("link", { name: "Show replicas" }).click();
  await expect(table.getByRole("row")).toHaveText([
    /Replica/,
    /0\.10:4290Leader.*Connected/,
    /0\.11:4290Follower 10\.0\.1 differsDisconnected.*12 queued/,
  ]);
  expect(await listClippedElements(page)).toEqual([]);
  await expectAccessible(page);
});
