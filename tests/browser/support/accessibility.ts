import { readFileSync } from "node:fs";
import { expect, type Page } from "@playwright/test";
import type axe from "axe-core";

const axeSource = readFileSync(new URL(import.meta.resolve("axe-core/axe.min.js")), "utf8");

/** Disables the rules whose impact is always below serious, since their findings are not asserted. */
const RUN_AXE = `axe.run({
  resultTypes: ["violations"],
  rules: Object.fromEntries(axe._audit.rules
    .filter(({ impact }) => impact === "minor" || impact === "moderate")
    .map(({ id }) => [id, { enabled: false }])),
}).then((results) => results.violations)`;

const views = [
  { colorScheme: "dark", width: 375 },
  { colorScheme: "light", width: 1280 },
] as const;

/** Asserts no serious axe violation and no horizontal scroll, in each of `views`. */
export async function expectAccessible(page: Page) {
  if (await page.evaluate("!window.axe")) await page.evaluate(axeSource);
  for (const { colorScheme, width } of views) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const violations = await page.evaluate<axe.Result[]>(RUN_AXE);
    const findings = violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
    expect(findings, `${colorScheme}, ${width} px`).toEqual([]);
    await expect
      .poll(() => page.evaluate(() => document.documentElement.scrollWidth))
      .toBeLessThanOrEqual(width);
  }
}
