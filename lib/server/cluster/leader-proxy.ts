import { addAbortListener } from "node:events";
import { Agent, type IncomingMessage, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { type Clock, waitWithTimeout } from "#core/clock.ts";
import { FINAL_HOLD_TIMEOUT_MS, ForwardedRequest } from "./forwarded-request.ts";

/** A response that was written before the end of a link can arrive after it. */
const DISCONNECT_GRACE_MS = 250;

/** One object for each link to a leader. */
export interface LeaderEndpoint {
  openTunnel(): Promise<Duplex>;
  /** Aborts when the link closes. */
  readonly signal: AbortSignal;
}

interface LeaderProxyDependencies {
  /** Resolves once there is a leader. `signal` aborts when the caller stops waiting. */
  waitForLeader(signal: AbortSignal): Promise<LeaderEndpoint>;
  readonly replicaId: number;
  readonly clock: Clock;
}

/**
 * Forwards API and page requests to the leader's `TunnelServer`, as HTTP. The leader forwards to
 * itself, so that its clients also outlive its term. A request is held while there is no leader,
 * and is sent again after a disconnect only if that cannot apply it twice:
 *
 * - A GET or HEAD is sent again until its response has begun.
 * - Any other request has `Expect: 100-continue`, and the leader runs it only once its body has
 *   begun or ended. It is sent again if no 100 arrived, or if its route called `allowRetry`.
 * - A lease is reopened behind its open response. Its request body stays open, and is ended when the
 *   client disconnects, so that the leader can tell that from the failure of this replica.
 */
export class LeaderProxy {
  readonly #agents = new WeakMap<LeaderEndpoint, Agent>();
  readonly #requests = new Map<ForwardedRequest, Promise<void>>();
  #isClosing = false;
  readonly #dependencies: LeaderProxyDependencies;

  constructor(dependencies: LeaderProxyDependencies) {
    this.#dependencies = dependencies;
  }

  handle(incoming: IncomingMessage, response: ServerResponse): void {
    const { waitForLeader, replicaId, clock } = this.#dependencies;
    const waitForAgent = async (signal: AbortSignal): Promise<Agent> =>
      this.#agents.getOrInsertComputed(await waitForLeader(signal), this.#createAgent);
    const request = new ForwardedRequest(incoming, response, { waitForAgent, replicaId, clock });
    if (this.#isClosing) request.stopWaiting();
    const completion = request.run().finally(() => this.#requests.delete(request));
    this.#requests.set(request, completion);
  }

  /** Ends the leases without ending their activities, and makes each long-poll respond. */
  async close(): Promise<void> {
    this.#isClosing = true;
    for (const request of this.#requests.keys()) request.stopWaiting();
    // The last replica is its own leader, and its term must outlast these responses.
    await waitWithTimeout(
      Promise.all(this.#requests.values()),
      FINAL_HOLD_TIMEOUT_MS,
      this.#dependencies.clock,
    );
  }

  readonly #createAgent = (leader: LeaderEndpoint): Agent => {
    const agent = new Agent({ keepAlive: true });
    agent.createConnection = (_options, callback): undefined => {
      leader.openTunnel().then(
        (socket) => {
          callback?.(null, socket);
          if (leader.signal.aborted) socket.destroy();
        },
        (error) => callback?.(error, undefined as never),
      );
    };
    addAbortListener(leader.signal, () =>
      this.#dependencies.clock.setTimer(DISCONNECT_GRACE_MS, () => agent.destroy()),
    );
    return agent;
  };
}
