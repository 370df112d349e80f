import type { Browser, Page } from "@playwright/test";
import { checkAtMost, formatMeasurement, printTable } from "../harness/report.ts";
import { getMedian, measureInterleaved } from "../harness/statistics.ts";
import type { Target } from "../harness/suite.ts";
import { type Installation, ROOT_ACTIVITY_ID } from "./installation.ts";

const ROUND_COUNT = 3;
const MAX_RATIO = 1.5;

/** By path: selectors in `main` that match once the page shows its data. */
const PAGES: Record<string, string[]> = {
  "/": ['[aria-label="By provider"] td', "svg text"],
  "/live": ['li[aria-label="provider-0"] [name=limit]', '[aria-label="Members of pool-0"] td'],
  "/waste": ["td"],
  "/calls": ["td"],
  "/activities": ["td"],
  [`/activities/${ROOT_ACTIVITY_ID}`]: ['[aria-label="Trace"] li'],
  "/providers": ['[aria-label="Limit of model-0"]', '[aria-label="Members of pool-0"] td'],
  "/providers/provider-0": ['[aria-label="Limit of model-0"]', '[aria-label="Models"] td'],
  "/limits": ['[aria-label="Project limits"] td', '[aria-label="Categories"] td'],
  "/keys": ["td"],
  "/audit": ['[aria-label="Changes"] li'],
  "/alerts": ["h1"],
  "/import": ["h1"],
  "/reference": ["h2"],
};

interface PageLoad {
  ms: number;
  /** The CPU time of the page's main thread. */
  cpuMs: number;
  elementCount: number;
  apiKilobytes: number;
}

/** Runs in the browser, before each frame. Returns false until the data is shown. */
function readLoadedPage(selectors: string[]): Omit<PageLoad, "cpuMs"> | false {
  const main = document.querySelector("main");
  if (!main || !selectors.every((selector) => main.querySelector(selector))) return false;
  if (main.textContent.includes("This could not be loaded"))
    throw new Error(`${location.pathname} shows an error.`);
  const statuses = [...main.querySelectorAll("[role=status]")];
  if (statuses.some(({ textContent }) => textContent === "Loading")) return false;
  // Forces the layout, so that its time is included.
  main.getBoundingClientRect();
  const resources = performance.getEntriesByType("resource") as PerformanceResourceTiming[];
  return {
    ms: performance.now(),
    elementCount: document.querySelectorAll("*").length,
    apiKilobytes: resources
      .filter(({ name }) => name.includes("/api/"))
      .reduce((total, { decodedBodySize }) => total + decodedBodySize / 1000, 0),
  };
}

/** Each installation gets its own context, because cookies do not distinguish ports. */
async function openSignedInPage(browser: Browser, { client }: Installation): Promise<Page> {
  const page = await browser.newPage();
  await page.goto((await client.createSignInLink()).url);
  await page.waitForURL((url) => url.pathname === "/");
  await leavePage(page);
  return page;
}

/** Stops the page's polls, which would slow the other installation's page. */
async function leavePage(page: Page): Promise<void> {
  await page.goto(new URL("/api/health", page.url()).href);
}

async function loadPage(page: Page, path: string, selectors: string[]): Promise<PageLoad> {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  await page.goto(new URL(path, page.url()).href, { waitUntil: "commit" });
  const load = await (await page.waitForFunction(readLoadedPage, selectors)).jsonValue();
  const { metrics } = await session.send("Performance.getMetrics");
  await session.detach();
  await leavePage(page);
  const cpuSeconds = metrics.find(({ name }) => name === "TaskDuration")?.value ?? Number.NaN;
  return { ...(load as Exclude<typeof load, false>), cpuMs: cpuSeconds * 1000 };
}

/** Times full page loads in a signed-in browser, from the navigation until the data is shown. */
export async function measurePages(
  browser: Browser,
  installations: Installation[],
): Promise<Target[]> {
  const pages = await Array.fromAsync(installations, (installation) =>
    openSignedInPage(browser, installation),
  );
  const rows = [];
  for (const [path, selectors] of Object.entries(PAGES)) {
    const samples = await measureInterleaved(pages, ROUND_COUNT, (page) =>
      loadPage(page, path, selectors),
    );
    const getMedians = (field: keyof PageLoad): number[] =>
      [...samples.values()].map((loads) => getMedian(loads.map((load) => load[field])));
    const formatMedians = (field: keyof PageLoad): string =>
      getMedians(field)
        .map((value) => formatMeasurement(value))
        .join(" / ");
    const [smallMs = Number.NaN, largeMs = Number.NaN] = getMedians("ms");
    rows.push({
      Page: path,
      ms: formatMedians("ms"),
      Ratio: largeMs / smallMs,
      "Browser CPU, ms": formatMedians("cpuMs"),
      Elements: formatMedians("elementCount"),
      "API responses, KB": formatMedians("apiKilobytes"),
    });
  }
  printTable(`Pages, small / large, median of ${ROUND_COUNT}`, rows);
  const maxRatio = Math.max(...rows.map(({ Ratio }) => Ratio));
  return [checkAtMost("any page, large over small", maxRatio, MAX_RATIO, "×")];
}
