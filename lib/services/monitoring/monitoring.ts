import type { Logger } from "pino";
import type { Replica } from "#contract/replicas.ts";
import type { Clock } from "#core/clock.ts";
import type { HeadgateError } from "#core/errors.ts";
import type { WriteQueue } from "#db/write-queue.ts";
import type { CallScheduler } from "#limiter/admission/call-scheduler.ts";
import type { ActivityService } from "#services/activities/activity-service.ts";
import type { HistoryService } from "#services/history/history-service.ts";
import { getBlockFields } from "./alerts/payloads.ts";
import { ActivityMetrics, CallMetrics, WasteMetrics } from "./event-metrics.ts";
import { createCounter, LabelCounter, type MetricFamily } from "./prometheus.ts";
import { type SpendDependencies, SpendMetrics } from "./spend-metrics.ts";
import * as stateMetrics from "./state-metrics.ts";
import { ThrottledErrorLog } from "./throttled-error-log.ts";

export interface MonitoringDependencies extends SpendDependencies {
  readonly history: Pick<HistoryService, "recorder" | "aggregator">;
  readonly writeQueue: WriteQueue;
  readonly activities: ActivityService;
  readonly callScheduler: CallScheduler;
  readonly clock: Clock;
  readonly log: Logger;
  listReplicas(): Replica[];
}

export interface Monitoring {
  readMetrics(): Promise<MetricFamily[]>;
  /** For a request that is rejected before it has a call record. */
  onRequestRejected(error: HeadgateError): void;
  close(): void;
}

/** Subscribes the metrics and the log to the events of calls and activities. */
export function createMonitoring(dependencies: MonitoringDependencies): Monitoring {
  const { history, writeQueue, activities, callScheduler, clock, log } = dependencies;
  const errorLog = new ThrottledErrorLog(log, clock);
  const callMetrics = new CallMetrics();
  const spendMetrics = new SpendMetrics(dependencies);
  const wasteMetrics = new WasteMetrics();
  const activityMetrics = new ActivityMetrics();
  const rejections = new LabelCounter("code");

  history.recorder.records.subscribe((call) => {
    spendMetrics.recordCall(call, callMetrics.recordCall(call));
    errorLog.recordCall(call);
  });
  history.aggregator.wasteChanges.subscribe((change) => wasteMetrics.recordChange(change));
  activities.onEnded((activity, times) => activityMetrics.recordTermination(activity, times));
  activities.onSubjectBlocked((blocked, cause) => {
    activityMetrics.subjectBlockCount += 1;
    log.warn(getBlockFields(blocked, cause), "A subject was blocked");
  });

  return {
    async readMetrics() {
      await spendMetrics.pricePending();
      return [
        ...callMetrics.readMetrics(),
        ...spendMetrics.readMetrics(),
        createCounter(
          "headgate_calls_turned_away_total",
          "Requests rejected before a call record was created",
          rejections.getSamples(),
        ),
        ...stateMetrics.readCallGauges(callScheduler.getLiveView()),
        ...wasteMetrics.readMetrics(),
        ...activityMetrics.readMetrics(),
        ...stateMetrics.readActivityGauges(activities.getLiveView()),
        ...stateMetrics.readStorageMetrics(writeQueue.getHealth()),
        stateMetrics.readReplicaCounts(dependencies.listReplicas()),
        ...stateMetrics.readProcessMetrics({ isLeader: true, isConnected: true }),
      ];
    },
    onRequestRejected(error) {
      rejections.increment(error.code);
      errorLog.recordRejectedRequest(error);
    },
    close: () => errorLog.close(),
  };
}
