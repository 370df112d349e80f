import type { Logger } from "pino";
import type { Replica } from "#contract/replicas.ts";
import type { Clock } from "#core/clock.ts";
import { packageVersion } from "#core/package.ts";
import { toIsoTime } from "#core/time.ts";
import { Gateway } from "#gateway/gateway.ts";
import { DashboardProxy } from "./dashboard/dashboard-proxy.ts";
import type { ServerOptions } from "./options.ts";
import { createServices, type Installation, type Services } from "./services.ts";

/** All parts of a single server, whose gateway calls the services directly. */
export interface Runtime extends Services {
  readonly gateway: Gateway;
  readonly dashboard: DashboardProxy;
  /** Rejects new and queued calls, and gives running calls `graceMs` to complete. */
  drain(graceMs: number): Promise<void>;
}

export async function createRuntime(
  installation: Installation,
  options: ServerOptions,
  clock: Clock,
  log: Logger,
): Promise<Runtime> {
  const startedAt = toIsoTime(clock.now());
  let state: Replica["state"] = "connected";
  const services: Services = await createServices(installation, options, {
    clock,
    log,
    installationId: options.dataDir,
    createShutdownError: () => gateway.createShutdownError(),
    listReplicas() {
      const { now, global } = control.getLiveView(0);
      const calls = { runningCalls: global.running, queuedCalls: global.queued };
      const identity = { id: "1", url: null, version: packageVersion, startedAt };
      return [{ ...identity, role: "leader", state, lastContactAt: now, ...calls }];
    },
  });
  const { configuration, authenticate, authorizer, callControl: control } = services;
  const gateway: Gateway = new Gateway({ configuration, authenticate, control, clock, log });
  const canAccess = authorizer.canAccessDashboard.bind(authorizer);
  return {
    ...services,
    gateway,
    dashboard: new DashboardProxy(options.pagesDir, canAccess, log),
    async drain(graceMs: number): Promise<void> {
      state = "draining";
      services.stop();
      // The API stays open meanwhile, so that an activity can be finished after its last call.
      await gateway.close(graceMs);
      services.api.close();
    },
  };
}
