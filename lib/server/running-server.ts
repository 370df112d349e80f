import type { Server } from "node:http";

/** How long shutdown retries a database that cannot be written before buffered records are lost. */
export const FINAL_WRITE_TIMEOUT_MS = 10_000;

/** A single server or a replica that is serving. */
export interface RunningServer {
  readonly server: Server;
  /** Where a client on this machine reaches it. */
  readonly url: string;
  createSignInLink(origin: string): Promise<string>;
  /** Resolves once its calls have ended and their records are written. */
  stop(): Promise<void>;
}
