import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { migrationsDirectory, packageVersion } from "#core/package.ts";
import { type FileLock, tryLockFile } from "#db/sqlite/file-lock.ts";
import { inspectDatabase } from "#db/sqlite/inspect.ts";
import { createSqliteDriver } from "#db/sqlite/threads.ts";
import { createStorage } from "#db/storage.ts";
import { Cipher } from "#services/auth/cipher.ts";
import { assertSecretLength, createToken } from "#services/auth/tokens.ts";
import { accessFile, readDataFile, writeDataFile } from "./data-files.ts";
import type { ServerOptions } from "./options.ts";
import type { Installation } from "./services.ts";

/** A data directory whose lock this process holds. */
export interface DataDirectory extends Installation {
  close(): Promise<void>;
}

function lockDataDirectory(dataDir: string): FileLock {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const lock = accessFile(join(dataDir, "server.lock"), tryLockFile);
  if (lock) return lock;
  const url = readDataFile(dataDir, "server.url");
  throw new Error(
    `The data directory ${dataDir} is already in use by another Headgate${url ? `, at ${url}` : ""}. ` +
      "Stop that server, or pass a different --data-dir.",
  );
}

export function createNewerReleaseError(file: string): Error {
  return new Error(
    `${file} comes from a newer release than this one (${packageVersion}). ` +
      "Upgrade Headgate, or restore an older backup. Nothing has been changed.",
  );
}

/** Throws unless the key decrypts `keyCheck`. If that is `null`, a missing key is generated. */
export function loadCipher(
  { dataDir, secret: envSecret }: Pick<ServerOptions, "dataDir" | "secret">,
  keyCheck: string | null,
): Cipher {
  const secret = envSecret ?? readDataFile(dataDir, "secret.key");
  if (keyCheck === null) {
    return new Cipher(secret ?? writeDataFile(dataDir, "secret.key", createToken()));
  }
  try {
    const cipher = new Cipher(secret ?? "");
    cipher.decrypt(keyCheck);
    return cipher;
  } catch {
    throw new Error(
      `The encryption key is ${secret ? "not the one that encrypted this database" : "missing"}. ` +
        `Set HEADGATE_SECRET to the correct key, or unset it and restore ${join(dataDir, "secret.key")}. ` +
        "Nothing has been changed.",
    );
  }
}

/**
 * A key or a token without a database means that the database was lost, unless `markerFile` shows that a first
 * start was interrupted. The marker is written before the key and removed after the first commit.
 */
function beginFirstStart(
  dataDir: string,
  file: string,
  markerFile: string,
  wasLocked: boolean,
): void {
  // An operator can write the token before the first start, which creates the lock file.
  const names = ["secret.key", ...(wasLocked ? ["admin.token"] : [])].filter((name) =>
    existsSync(join(dataDir, name)),
  );
  if (names[0] !== undefined && !existsSync(markerFile)) {
    throw new Error(
      `${file} is ${existsSync(file) ? "empty" : "missing"}, but ${join(dataDir, names[0])} shows that this data directory was in use. ` +
        `Restore a backup, or remove ${names.join(" and ")} to start with no data. Nothing has been changed.`,
    );
  }
  writeFileSync(markerFile, "", { flush: true });
}

export async function openDataDirectory(options: ServerOptions): Promise<DataDirectory> {
  const { dataDir } = options;
  const adminToken = options.adminToken ?? readDataFile(dataDir, "admin.token");
  // `readOptions` has checked the variable, so only the file's token can be too short here.
  assertSecretLength(adminToken, join(dataDir, "admin.token"));
  const wasLocked = existsSync(join(dataDir, "server.lock"));
  const lock = lockDataDirectory(dataDir);
  const file = join(dataDir, "headgate.db");
  const { isEmpty, fromNewerRelease, keyCheck } = accessFile(file, () =>
    inspectDatabase(file, migrationsDirectory),
  );
  if (fromNewerRelease) throw createNewerReleaseError(file);
  // Checked only for a new key, because an existing database cannot switch to a longer one.
  if (keyCheck === null) assertSecretLength(options.secret, "HEADGATE_SECRET");
  const markerFile = join(dataDir, "first-start");
  if (isEmpty) beginFirstStart(dataDir, file, markerFile, wasLocked);
  const cipher = loadCipher(options, keyCheck);
  // SQLite would create the file world-readable, and a pre-existing `dataDir` may not be private.
  writeFileSync(file, "", { flag: "a", mode: 0o600 });
  const driver = createSqliteDriver({ file, migrationsDirectory });
  const storage = createStorage(driver);
  if (keyCheck === null) await storage.durableWrite.insertInstallation(cipher.encrypt("headgate"));
  rmSync(markerFile, { force: true });
  return {
    storage,
    cipher,
    adminToken: adminToken ?? writeDataFile(dataDir, "admin.token", createToken()),
    async close(): Promise<void> {
      await driver.close();
      rmSync(join(dataDir, "server.url"), { force: true });
      lock.release();
    },
  };
}
