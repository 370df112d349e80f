import { startHeadgate } from "#tests/support/headgate.ts";

/** Playwright's global setup. The tests kill their servers, so none of those writes the cache. */
export default async function fillCompileCache() {
  const headgate = await startHeadgate();
  await headgate.api("GET", "/api/stats");
  await headgate.send("GET", "/sign-in");
  await headgate.stop();
  await headgate.close();
}
