import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Certificate {
  /** The path of `cert`, for `NODE_EXTRA_CA_CERTS`. */
  file: string;
  cert: Buffer;
  key: Buffer;
}

/** Writes a self-signed certificate for 127.0.0.1 and provider.invalid into `directory`. */
export function generateCertificate(directory: string): Certificate {
  const command = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=provider
    -addext subjectAltName=IP:127.0.0.1,DNS:provider.invalid -keyout key.pem -out cert.pem`;
  execFileSync("openssl", command.split(/\s+/), { cwd: directory, stdio: "pipe" });
  const file = join(directory, "cert.pem");
  return { file, cert: readFileSync(file), key: readFileSync(join(directory, "key.pem")) };
}
