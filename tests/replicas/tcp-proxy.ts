import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** `reset` fails connections at once. `black hole` delivers nothing, not even a close, until `restore`. */
export const partitionModes = ["reset", "black hole"] as const;
export type PartitionMode = (typeof partitionModes)[number];

interface Connection {
  readonly sockets: Socket[];
  /** The `x-headgate-replica` header of the connection's first request. */
  readonly replicaId: string | undefined;
  /** Writes and closes that a black hole has deferred. */
  readonly deferredActions: (() => void)[];
}

/** A TCP proxy on loopback that simulates network partitions. */
export class TcpProxy {
  targetPort = 0;
  #partition: { mode: PartitionMode; replicaId: string | undefined } | undefined;
  readonly #connections = new Set<Connection>();
  // Both HTTP and PostgreSQL clients send first.
  readonly #server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    client.on("error", () => {}).once("data", (chunk: Buffer) => this.#relay(client, chunk));
  });

  get port() {
    return (this.#server.address() as AddressInfo).port;
  }

  async listen() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  /** Partitions the open and future connections: those from `replicaId`, or else all. */
  partition(mode: PartitionMode, replicaId?: string) {
    this.#partition = { mode, replicaId };
    for (const connection of this.#connections) {
      if (this.#getMode(connection) === "reset") this.#destroy(connection);
    }
  }

  /** Ends the partition, and delivers what it deferred, as TCP retransmission would. */
  restore() {
    this.#partition = undefined;
    for (const { deferredActions } of this.#connections) {
      for (const action of deferredActions.splice(0)) action();
    }
  }

  close() {
    this.#server.close();
    for (const connection of this.#connections) this.#destroy(connection);
  }

  #getMode({ replicaId }: Connection) {
    const partitionedId = this.#partition?.replicaId ?? replicaId;
    return partitionedId === replicaId ? this.#partition?.mode : undefined;
  }

  #destroy(connection: Connection) {
    this.#connections.delete(connection);
    for (const socket of connection.sockets) socket.destroy();
  }

  #relay(client: Socket, firstChunk: Buffer) {
    const replicaId = /^x-headgate-replica: *(\S+)/im.exec(firstChunk.toString("latin1"))?.[1];
    const connection: Connection = { sockets: [client], replicaId, deferredActions: [] };
    if (this.#getMode(connection) === "reset") return void client.resetAndDestroy();
    const address = { host: "127.0.0.1", port: this.targetPort };
    const server = connect({ ...address, allowHalfOpen: true, noDelay: true });
    connection.sockets.push(server.on("error", () => {}));
    this.#connections.add(connection);

    const deliver = (action: () => void) =>
      this.#getMode(connection) ? connection.deferredActions.push(action) : action();
    const forward = (source: Socket, destination: Socket) => {
      source.on("data", (chunk) => deliver(() => destination.write(chunk)));
      source.on("end", () => deliver(() => destination.end()));
      source.on("close", () =>
        deliver(() => {
          destination.destroySoon();
          if (destination.closed) this.#connections.delete(connection);
        }),
      );
    };
    deliver(() => server.write(firstChunk));
    forward(client, server);
    forward(server, client);
  }
}
