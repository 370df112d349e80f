import { createCipheriv, createDecipheriv, createHmac, randomBytes, scryptSync } from "node:crypto";

const ALGORITHM = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** A stored secret cannot be decrypted, so loading it again would fail again. */
export class DecryptionError extends Error {
  override readonly name = "DecryptionError";
}

/** Encrypts the secrets that must be read back: provider keys and header values. */
export class Cipher {
  readonly #key: Buffer;

  constructor(secret: string) {
    // Stretched, because an operator's own secret may be a passphrase.
    this.#key = scryptSync(secret, "headgate stored secrets", 32);
  }

  /** A key that reveals nothing about the encryption key, or about the key of another `purpose`. */
  deriveKey(purpose: string): Buffer {
    return createHmac("sha256", this.#key).update(purpose).digest();
  }

  encrypt(text: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.#key, nonce);
    const parts = [nonce, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()];
    return Buffer.concat(parts).toString("base64");
  }

  /** Throws when another secret encrypted it, or it has been altered. */
  decrypt(encrypted: string): string {
    const bytes = Buffer.from(encrypted, "base64");
    const decipher = createDecipheriv(ALGORITHM, this.#key, bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    const text = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
    return Buffer.concat([text, decipher.final()]).toString();
  }

  /** As `decrypt`, but throws a `DecryptionError` that names `owner`, such as `provider "openai"`. */
  decryptStored(encrypted: string, owner: string): string {
    try {
      return this.decrypt(encrypted);
    } catch {
      throw new DecryptionError(
        `A stored secret of ${owner} cannot be decrypted: it was altered, or encrypted with another key. ` +
          "Restore the database from a backup, or delete that row.",
      );
    }
  }
}
