import { hash } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { openStorage } from "#tests/support/storage.ts";
import { matchActivities } from "./matching.ts";
import { parseFile } from "./parse-file.ts";
import { buildImportResult } from "./result.ts";
import { storeImport } from "./staging.ts";

const ID_FORMATS = {
  none: () => "",
  numbered: (_job, index) => index + 1,
  rounded: () => "1.23457E+11",
  unique: (job) => `${job}-of-the-agent`,
};
const ignoreProgress = () => {};

/** Job `n` has `2 ** n` tokens. */
function formatFile({ jobs, idFormat, timeLength }) {
  const rows = jobs.map((job, index) => {
    const time = new Date(Date.UTC(2026, 2, 2, job, 7, 31)).toISOString().slice(0, timeLength);
    return `${ID_FORMATS[idFormat](job, index)},failed,${time},${2 ** job}`;
  });
  return Buffer.from(["id,status,started_at,input_tokens", ...rows].join("\n"));
}

async function importFile(storage, id, step) {
  const job = { id, createdAt: 0, file: formatFile(step), options: { tz: step.tz } };
  const file = parseFile(job.file, job.options, ignoreProgress);
  const matches = await matchActivities(storage, file, job.options, ignoreProgress);
  await storeImport(storage, buildImportResult(job, file, matches), file, matches, ignoreProgress);
}

const stepsArbitrary = fc.constantFrom("numbered", "unique").chain((idFormat) => {
  const importStep = fc.record({
    jobs: fc.shuffledSubarray([0, 1, 2, 3, 4, 5], { minLength: 1 }),
    idFormat: fc.constantFrom("none", "rounded", idFormat),
    timeLength: fc.constantFrom(16, 19),
    tz: fc.constantFrom("UTC", "America/Chicago", "Asia/Kolkata"),
  });
  return fc.array(fc.oneof(importStep, importStep, fc.record({ undo: fc.nat() })), {
    size: "small",
  });
});

test("after any imports and undos, the stored jobs are those of the kept files", async () => {
  const property = fc.asyncProperty(stepsArbitrary, async (steps) => {
    const { storage, connection, selectValues } = openStorage();
    // Unless an id clashes, two numbers for one job are taken as two jobs.
    const isNumbered = steps.some(({ idFormat }) => idFormat === "numbered");
    const keptJobs = new Map();
    for (const [index, step] of steps.entries()) {
      if (step.jobs) {
        const id = hash("sha256", String(index));
        await importFile(storage, id, step);
        keptJobs.set(id, step.jobs);
      } else if (keptJobs.size > 0) {
        const id = [...keptJobs.keys()][step.undo % keptJobs.size];
        keptJobs.delete(id);
        await storage.durableWrite.undoImport(id);
        while (await storage.write.deleteImportBatch(id, 2));
        while ((await storage.write.aggregateBatch(0)).isFull);
      }
      const jobs = new Set([...keptJobs.values()].flat());
      const expected = [...jobs].sort().map((job) => 2 ** job);
      for (const table of ["activity", "ending"]) {
        const query = `select ${isNumbered ? "distinct" : ""} input_tokens from ${table} order by 1`;
        expect(await selectValues(query), table).toEqual(expected);
      }
    }
    await connection.close();
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
