import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { generateCertificate } from "#tools/simulator/certificate.ts";

/** The certificate lasts as long as the test file. */
export function createCertificate() {
  const directory = mkdtempSync(join(tmpdir(), "headgate-"));
  afterAll(() => rmSync(directory, { recursive: true }));
  return generateCertificate(directory);
}
