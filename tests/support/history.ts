import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { CallIdGenerator } from "#contract/call-id.ts";
import type { CallRecord } from "#contract/call-record.ts";
import { callPageSchema } from "#contract/calls.ts";
import { statsSchema, wasteSchema } from "#contract/stats.ts";
import {
  recordTermination,
  retractTermination,
  setActivityWaste,
} from "#db/queries/terminations.ts";
import { WriteQueue } from "#db/write-queue.ts";
import { createCallRoutes } from "#server/routes/calls.ts";
import { createStatsRoutes } from "#server/routes/stats.ts";
import { createActivityRow } from "#services/history/activity-row.ts";
import { createHistoryService } from "#services/history/history-service.ts";
import { FakeClock } from "#tools/fake-clock.ts";
import { type ConfigurationFields, TestConfiguration } from "./configuration.ts";
import { openStorage } from "./storage.ts";

export const NOW = Date.parse("2026-11-20T12:00:30Z");

export const iso = (time: number) => new Date(time).toISOString();

export type CallFields = Partial<Omit<CallRecord, "startedAt">> & { startedAt?: number | string };

export function buildTermination(fields: object) {
  return {
    activityId: "job",
    endedAt: NOW,
    status: "failed",
    reason: null,
    providerId: "main",
    model: "small",
    project: null,
    agentType: null,
    subject: null,
    inputTokens: 0,
    cachedInputTokens: 0,
    outputTokens: 0,
    ...fields,
  };
}

export function buildRecord(call: Partial<CallRecord>): CallRecord {
  return {
    id: String(NOW * 1000),
    startedAt: NOW,
    providerId: "main",
    overflowedFrom: null,
    model: "small",
    keyId: "admin",
    activityId: null,
    project: null,
    agentType: null,
    subject: null,
    method: "POST",
    path: "/chat/completions",
    streamed: false,
    status: 200,
    outcome: "ok",
    errorCode: null,
    waitedMs: 0,
    durationMs: 100,
    inputTokens: 100,
    cachedInputTokens: 0,
    cacheWriteTokens: 0,
    outputTokens: 10,
    usageEstimated: false,
    attempts: 1,
    providerRateLimits: 0,
    attemptLog: [],
    ...call,
  };
}

export function createTempDatabaseFile() {
  const directory = mkdtempSync(join(tmpdir(), "headgate-history-"));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return join(directory, "history.db");
}

/** The history service on a real database. Queries pass through its routes and their schemas. */
export function createHistoryFixture(fields: ConfigurationFields = {}, file = ":memory:") {
  const database = openStorage(file);
  const { storage, connection } = database;
  const clock = new FakeClock(NOW);
  const configuration = new TestConfiguration(fields);
  const log = pino({ level: "silent" });
  const writeQueue = new WriteQueue(storage, clock, log);
  const history = createHistoryService({ storage, writeQueue, configuration, clock, log });
  const routes = [...createCallRoutes(history.reports), ...createStatsRoutes(history.reports)];
  onTestFinished(async () => {
    history.close();
    await database.waitUntilIdle();
    await connection.close();
  });

  /** Runs a query that `saveActivity` would run, in a transaction of its own. */
  const asTransaction =
    (query) =>
    async (...args) => {
      await database.transact((db) => query(db, ...args, clock.now()));
      history.aggregator.scheduleAggregation(1);
    };

  const imports = {
    /** Returns the terminations that were stored. */
    async stage(id: string, terminations) {
      await storage.write.beginImport({ id, createdAt: clock.now() }).catch(() => {});
      const rows = terminations.map(({ activityId, model, ...fields }) =>
        createActivityRow({
          ...fields,
          id: activityId,
          modelName: model,
          origin: "imported",
          keyId: "admin",
          importId: id,
          createdAt: 0,
          startedAt: 0,
        }),
      );
      const results = await storage.write.stageImportBatch(id, rows);
      return terminations.filter((_, index) => results[index] === "imported");
    },
    async commit(id: string) {
      await storage.durableWrite.commitImport(id, {});
      history.aggregator.scheduleImport();
    },
    async undo(id: string) {
      await storage.durableWrite.undoImport(id);
      history.aggregator.scheduleImport();
    },
  };

  const callIds = new CallIdGenerator();
  const record = (call: CallFields): CallRecord => {
    const startedAt = new Date(call.startedAt ?? clock.now()).getTime();
    return buildRecord({ id: String(callIds.next(startedAt)), ...call, startedAt });
  };

  const write = (records: CallRecord[]) =>
    Promise.all(records.map((one) => history.recorder.recordCall(one)));

  const get = async (path: string, query: object = {}, params: object = {}) => {
    const route = routes.find((candidate) => candidate.path === path);
    return route.handle({ query: route.query?.parse(query), params: route.params?.parse(params) });
  };

  return {
    ...database,
    clock,
    configuration,
    writeQueue,
    history,
    imports,
    recordTermination: asTransaction(recordTermination),
    retractTermination: asTransaction(retractTermination),
    setActivityWaste: asTransaction(setActivityWaste),
    record,
    write,
    get,
    /** Oldest first. */
    async call(...calls: CallFields[]) {
      const records = calls.map(record);
      await write(records);
      return records;
    },
    stats: async (query = {}) => statsSchema.parse((await get("/api/stats", query)).json),
    waste: async (query = {}) => wasteSchema.parse((await get("/api/waste", query)).json),
    calls: async (query = {}) => callPageSchema.parse((await get("/api/calls", query)).json),
  };
}
