import type { TreeTotals } from "#contract/activities.ts";
import {
  type ActivityTree,
  MAX_TREE_ITEMS,
  type TreeCall,
  type TreeNode,
} from "#contract/activity-tree.ts";
import { getCallIdTime } from "#contract/call-id.ts";
import type { Attempt } from "#contract/calls.ts";
import type { LiveCall } from "#contract/live.ts";
import { toIsoTime } from "#core/time.ts";
import type { Database } from "../database.ts";
import { Cost } from "../rollups/charges.ts";
import type { TerminationEvent } from "../rollups/events.ts";
import { loadPriceList, type PriceList, type Pricing } from "../rollups/prices.ts";
import type { ReportOptions } from "../rollups/query-context.ts";
import { TreeTotalsAccumulator } from "../rollups/tree-totals.ts";
import type { ActivityRow } from "../schema/activities.ts";
import { selectActivity } from "./activities.ts";
import { FROM_CALLS_WHERE, STORED_CALL_COLUMNS, type StoredCall } from "./calls.ts";
import { mapChunks, selectRowsIn } from "./multi-row.ts";

type NodeRow = Pick<ActivityRow, Exclude<keyof TreeNode, "depth" | "own" | "total" | "calls">>;

interface CallRow extends StoredCall {
  readonly activityId: string;
  readonly providerId: string;
  /** Null for a single attempt that succeeded. */
  readonly attemptLog: string | null;
}

interface LoadedNode {
  readonly row: NodeRow;
  readonly depth: number;
  readonly calls: CallRow[];
  readonly own: TreeTotals;
  readonly accumulator: TreeTotalsAccumulator;
}

const SELECT_NODES = `select id, parent_id, origin, status, reason, project, agent_type, subject,
  session_id, created_at, started_at, ended_at from activity`;

/** Activities whose calls are read together, since each query is a round trip on PostgreSQL. */
const ACTIVITIES_PER_READ = 64;

interface NodeContents {
  readonly row: NodeRow;
  readonly calls: CallRow[];
  readonly children: NodeRow[];
}

async function* readContents(db: Database, rows: readonly NodeRow[]): AsyncGenerator<NodeContents> {
  for (let start = 0; start < rows.length; start += ACTIVITIES_PER_READ) {
    const batch = rows.slice(start, start + ACTIVITIES_PER_READ);
    const ids = batch.map(({ id }) => id);
    const [calls, children] = await Promise.all([
      selectRowsIn<CallRow>(
        db,
        `select ${STORED_CALL_COLUMNS}, activity_id, attempt_log ${FROM_CALLS_WHERE} activity_id in`,
        ids,
      ),
      mapChunks(
        ids.map((id) => [id]),
        (list, params) =>
          db.selectRows<NodeRow>(
            `${SELECT_NODES} where parent_id in (${list}) order by parent_id, created_at, sequence`,
            ...params,
          ),
      ),
    ]);
    calls.sort((a, b) => a.id - b.id);
    const callsById = Map.groupBy(calls, ({ activityId }) => activityId);
    const childrenById = Map.groupBy(children.flat(), ({ parentId }) => parentId);
    for (const row of batch) {
      yield { row, calls: callsById.get(row.id) ?? [], children: childrenById.get(row.id) ?? [] };
    }
  }
}

/** Calls `onNode` in depth-first order. The result includes every descendant. */
async function sumSubtree(
  db: Database,
  prices: PriceList,
  { row, calls, children }: NodeContents,
  onNode?: (node: LoadedNode) => void,
  rootId = row.id,
  depth = 0,
): Promise<TreeTotalsAccumulator> {
  const accumulator = new TreeTotalsAccumulator(prices);
  for (const call of calls) accumulator.addEvent(call, 1);
  if (row.origin === "imported") {
    const query = "select * from ending where activity_id = ? order by id desc limit 1";
    for (const termination of await db.selectRows<TerminationEvent>(query, row.id)) {
      accumulator.addEvent(termination, 0);
    }
  }
  onNode?.({ row, depth, calls, own: accumulator.toTotals(), accumulator });
  // An id that is used again after pruning can close a cycle, which must pass through the root.
  const childRows = children.filter(({ id }) => id !== rootId);
  for await (const child of readContents(db, childRows)) {
    accumulator.include(await sumSubtree(db, prices, child, onNode, rootId, depth + 1));
  }
  return accumulator;
}

async function* readRoots(db: Database, ids: readonly string[]): AsyncGenerator<NodeContents> {
  yield* readContents(db, await selectRowsIn<NodeRow>(db, `${SELECT_NODES} where id in`, ids));
}

function toEndedCall(row: CallRow, prices: PriceList): TreeCall {
  const { providerId, model, outcome, waitedMs, durationMs, wasteCause } = row;
  const attempts: Pick<Attempt, "offsetMs" | "durationMs" | "result">[] = row.attemptLog
    ? JSON.parse(row.attemptLog)
    : [{ offsetMs: waitedMs, durationMs: durationMs - waitedMs, result: "ok" }];
  return {
    id: String(row.id),
    providerId,
    model,
    outcome,
    startedAt: toIsoTime(getCallIdTime(row.id)),
    durationMs,
    inputTokens: row.inputTokens,
    outputTokens: row.outputTokens,
    costUsd: new Cost(prices).addCall(row).toDollars(),
    wasteCause,
    attemptLog: attempts.map(({ offsetMs, durationMs, result }) => ({
      offsetMs,
      durationMs,
      result,
    })),
  };
}

function toLiveCall(call: LiveCall, now: number): TreeCall {
  const { id, providerId, model, state, startedAt, waitedMs } = call;
  const durationMs = Math.max(waitedMs, now - Date.parse(startedAt));
  const attempt = { offsetMs: waitedMs, durationMs: durationMs - waitedMs, result: "running" };
  return {
    id,
    providerId,
    model,
    outcome: state,
    startedAt,
    durationMs,
    inputTokens: 0,
    outputTokens: 0,
    costUsd: null,
    wasteCause: null,
    attemptLog: state === "running" ? [attempt] : [],
  };
}

/**
 * Returns an `ActivityTree` as JSON, so that the main thread neither clones nor serializes it.
 * `liveCalls` is null to list no calls. A call that is in it and also stored has ended since.
 */
export async function selectActivityTreeJson(
  db: Database,
  id: string,
  liveCalls: readonly LiveCall[] | null,
  { now, pricing }: ReportOptions,
): Promise<string | undefined> {
  if (!(await selectActivity(db, id))?.isPublished) return undefined;
  const prices = await loadPriceList(db, pricing);
  const nodes: LoadedNode[] = [];
  let itemCount = 0;
  for await (const root of readRoots(db, [id])) {
    await sumSubtree(db, prices, root, (node) => {
      if (itemCount++ >= MAX_TREE_ITEMS) return;
      const calls = liveCalls ? node.calls.slice(0, MAX_TREE_ITEMS - itemCount) : [];
      nodes.push({ ...node, calls });
      if (liveCalls) itemCount += node.calls.length;
    });
  }
  const liveCallsByActivity = Map.groupBy(liveCalls ?? [], (call) => call.activityId);
  const listCalls = ({ row, calls }: LoadedNode): TreeCall[] => {
    const live = (liveCallsByActivity.get(row.id) ?? []).map((call) => toLiveCall(call, now));
    const ended = calls.map((call) => toEndedCall(call, prices));
    const callsById = new Map([...live, ...ended].map((call) => [call.id, call]));
    return [...callsById.values()].sort((a, b) => Number(a.id) - Number(b.id));
  };
  const tree: ActivityTree = {
    now: toIsoTime(now),
    items: nodes.map((node) => ({
      ...node.row,
      createdAt: toIsoTime(node.row.createdAt),
      startedAt: toIsoTime(node.row.startedAt),
      endedAt: toIsoTime(node.row.endedAt),
      depth: node.depth,
      own: node.own,
      total: node.accumulator.toTotals(),
      calls: liveCalls ? listCalls(node) : undefined,
    })),
    isTruncated: itemCount > MAX_TREE_ITEMS,
  };
  return JSON.stringify(tree);
}

/** The totals of each of `ids` with its descendants. */
export async function selectTreeTotals(
  db: Database,
  ids: readonly string[],
  pricing: Pricing,
): Promise<Map<string, TreeTotals>> {
  const prices = await loadPriceList(db, pricing);
  const totals = new Map<string, TreeTotals>();
  for await (const root of readRoots(db, ids)) {
    totals.set(root.row.id, (await sumSubtree(db, prices, root)).toTotals());
  }
  return totals;
}
