import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Duplex } from "node:stream";
import { connect, createServer, type Server, type TLSSocket } from "node:tls";

const UPGRADE_PROTOCOL = "headgate-replica";
const CONNECT_TIMEOUT_MS = 1500;
const TLS_OPTIONS = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256" } as const;

/** A `link` carries a `Link`, and `http` carries requests that a follower forwards. */
const tunnelKinds = ["link", "http"] as const;

export type TunnelKind = (typeof tunnelKinds)[number];

/**
 * Connections between replicas. Each starts as an HTTP upgrade on the public port, and continues as
 * TLS with a pre-shared key, which encrypts it and authenticates both ends.
 */
export class Tunnels {
  readonly #key: Buffer;
  readonly #server: Server;
  readonly #sockets = new Set<Duplex>();

  constructor(key: Buffer, listeners: Record<TunnelKind, (socket: TLSSocket) => void>) {
    this.#key = key;
    const options = {
      ...TLS_OPTIONS,
      ALPNProtocols: [...tunnelKinds],
      handshakeTimeout: CONNECT_TIMEOUT_MS,
      pskCallback: () => key,
    };
    this.#server = createServer(options, (socket) =>
      listeners[socket.alpnProtocol === "link" ? "link" : "http"](socket),
    ).on("tlsClientError", (_error, socket) => socket.destroy());
  }

  isTunnelRequest(incoming: IncomingMessage): boolean {
    return incoming.headers.upgrade === UPGRADE_PROTOCOL;
  }

  accept(socket: Duplex): void {
    this.#sockets.add(socket);
    socket.on("error", () => socket.destroy()).once("close", () => this.#sockets.delete(socket));
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${UPGRADE_PROTOCOL}\r\n\r\n`,
    );
    this.#server.emit("connection", socket);
  }

  /** `replicaId` only labels the connection, for the logs of a proxy. */
  async connect(url: string, kind: TunnelKind, replicaId: number): Promise<TLSSocket> {
    const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
    const headers = {
      connection: "upgrade",
      upgrade: UPGRADE_PROTOCOL,
      "x-headgate-replica": replicaId,
    };
    const upgrade = request(url, { agent: false, headers });
    upgrade.on("response", ({ statusCode }) =>
      upgrade.emit("error", new Error(`Expected a replica, but got status ${statusCode}`)),
    );
    let secureSocket: TLSSocket | undefined;
    try {
      const [, socket] = await once(upgrade.end(), "upgrade", { signal });
      secureSocket = connect({
        ...TLS_OPTIONS,
        socket: socket.setNoDelay(),
        ALPNProtocols: [kind],
        pskCallback: () => ({ psk: this.#key, identity: "replica" }),
        // Called only if the server presented a certificate instead of proving the key.
        checkServerIdentity: () => new Error("The server does not have this HEADGATE_SECRET"),
      });
      await once(secureSocket, "secureConnect", { signal });
      return secureSocket;
    } catch (error) {
      (secureSocket ?? upgrade).on("error", () => {}).destroy();
      throw error;
    }
  }

  /** Destroys the accepted connections, which the HTTP server does not track. */
  close(): void {
    for (const socket of this.#sockets) socket.destroy();
  }
}
