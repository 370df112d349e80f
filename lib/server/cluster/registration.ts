import type { AddressInfo } from "node:net";
import { isIPv6 } from "node:net";
import { type Registration, registerReplica } from "#db/postgres/cluster-setup.ts";
import type { Cipher } from "#services/auth/cipher.ts";
import { assertSecretLength } from "#services/auth/tokens.ts";
import { PROTOCOL_VERSION } from "./messages.ts";

export function joinDatabase(url: string, secret: string, cipher: Cipher): Promise<Registration> {
  return registerReplica(url, {
    protocolVersion: PROTOCOL_VERSION,
    createKeyCheck(): string {
      // Checked only for a new key, because an existing database cannot switch to a longer one.
      assertSecretLength(secret, "HEADGATE_SECRET");
      return cipher.encrypt("headgate");
    },
    verifyKeyCheck(keyCheck: string): void {
      try {
        cipher.decrypt(keyCheck);
      } catch {
        throw new Error(
          "HEADGATE_SECRET is not the secret that encrypted this database. " +
            "Give every replica the same value. Nothing has been changed.",
        );
      }
    },
  });
}

/** A replica that listens on every interface advertises the one that reaches PostgreSQL. */
export function getDefaultAdvertiseUrl(
  { address, port }: AddressInfo,
  { localAddress }: Registration,
): string {
  const isUsable = localAddress !== undefined && (address === "::" || !isIPv6(localAddress));
  const isWildcard = address === "0.0.0.0" || address === "::";
  const host = isWildcard ? (isUsable ? localAddress : "127.0.0.1") : address;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}
