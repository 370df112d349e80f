import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect } from "vitest";
import type { Headgate } from "../support/headgate.ts";
import { sample } from "./sample.ts";

export const sampleFiles = readdirSync(import.meta.dirname).filter((name) => name.endsWith(".sql"));
export const readSample = (name: string) => readFileSync(new URL(name, import.meta.url), "utf8");

/** Writes the files that a killed server leaves, with every row still in the write-ahead log. */
export function writeDataDirectory(
  { dataDir, adminToken }: Pick<Headgate, "dataDir" | "adminToken">,
  sql: string,
) {
  const sourceFile = join(dataDir, "source.db");
  const client = new Sqlite(sourceFile);
  client.exec("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF");
  client.exec(sql);
  const tables = client
    .prepare("select name from sqlite_master where type = 'table'")
    .pluck()
    .all();
  expect(tables.filter((table) => !client.prepare(`select 1 from "${table}"`).get())).toEqual([]);
  for (const suffix of ["", "-wal", "-shm"])
    copyFileSync(sourceFile + suffix, join(dataDir, `headgate.db${suffix}`));
  client.close();
  rmSync(sourceFile);

  const textFiles = {
    "admin.token": `${adminToken}\n`,
    "secret.key": `${sample.secret}\n`,
    "server.lock": "",
    "server.url": "http://127.0.0.1:4290\n",
  };
  for (const [name, text] of Object.entries(textFiles)) writeFileSync(join(dataDir, name), text);
}
