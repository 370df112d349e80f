import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { CallRecord } from "#contract/call-record.ts";
import type { ActivityLabels } from "#gateway/call-control.ts";
import { MAX_LOOP_LINKS, MAX_OBSERVED } from "./bounds.ts";

/** 132 bits in base64. */
const HASH_LENGTH = 22;

/** What the first call of a loop says of the activity that the loop may become. */
export interface LoopOrigin extends ActivityLabels {
  readonly keyId: string;
  readonly sessionId: string | null;
  readonly startedAt: number;
  readonly monotonicStartedAt: number;
}

/** A chain of calls. Every call that continues no other begins one, and most end there. */
export class Loop {
  activityId: string | null = null;
  /** Held from the end of the first call until the loop becomes an activity. */
  firstRecord: CallRecord | null = null;
  /** The hashes of the latest response with tool calls, except those that are ambiguous. */
  linkHashes: readonly string[] = [];
  /** Whether that response calls an output tool, after which an agent makes no further call. */
  hasCalledOutputTool = false;
  /** Whether the next step has no tool result: it is the first, or it follows a compaction. */
  expectsPrompt = true;
  runningStepCount = 0;
  /** The activity completes once `runningStepCount` is 0, unless a step calls a tool first. */
  hasFinalResponse = false;
  readonly origin: LoopOrigin;
  /** `null` without session headers. */
  readonly agentHash: string | null;
  readonly hasTools: boolean;

  constructor(origin: LoopOrigin, agentHash: string | null, hasTools: boolean) {
    this.origin = origin;
    this.agentHash = agentHash;
    this.hasTools = hasTools;
  }
}

/** A response with tool calls, to which a later request can link. */
export interface LoopLink {
  readonly loop: Loop;
  /** Whether a request with its tool results has succeeded. Another one is a repeat or a fork. */
  isContinued: boolean;
}

/** One agent of a session. */
export interface AgentLoops {
  /** Its latest loop that became an activity. */
  latest: Loop | null;
  /** The loop of a running first call. A sub-agent can start before that call has ended. */
  starting: Loop | null;
}

export function hashIds(...ids: string[]): string {
  return hash("sha256", JSON.stringify(ids), "base64url").slice(0, HASH_LENGTH);
}

/** Finds loops by the hashes of ids. Both maps drop their least recently used entries. */
export class LoopLinks {
  readonly agents = new LRUCache<string, AgentLoops>({ max: MAX_OBSERVED });
  readonly #links = new LRUCache<string, LoopLink | "ambiguous">({ max: MAX_LOOP_LINKS });

  ensureAgent(agentHash: string): AgentLoops {
    const agent = this.agents.get(agentHash) ?? { latest: null, starting: null };
    this.agents.set(agentHash, agent);
    return agent;
  }

  /** `scope` is the key's id or an agent's hash, so no id links calls of two keys. */
  find(scope: string, ids: readonly string[]): LoopLink | null {
    for (const id of ids) {
      const link = this.#links.get(hashIds(scope, id));
      if (link !== undefined && link !== "ambiguous") return link;
    }
    return null;
  }

  /**
   * Links the hashes of one response to `loop`, and returns the other loops that lose a link. An id
   * that two responses carried links nothing, except among `agentHashes`, which are in one agent's
   * scope, if the earlier response was continued or is of the same loop.
   */
  add(loop: Loop, keyHashes: readonly string[], agentHashes: readonly string[] = []): Set<Loop> {
    const link = { loop, isContinued: false };
    const hashes = new Set([...keyHashes, ...agentHashes]);
    const unlinkedLoops = new Set<Loop>();
    for (const idHash of hashes) {
      const earlier = this.#links.get(idHash);
      const isReplaceable =
        typeof earlier === "object" &&
        (earlier.isContinued || earlier.loop === loop) &&
        agentHashes.includes(idHash);
      this.#links.set(idHash, earlier === undefined || isReplaceable ? link : "ambiguous");
      if (typeof earlier !== "object" || earlier.loop === loop) continue;
      earlier.loop.linkHashes = earlier.loop.linkHashes.filter((other) => other !== idHash);
      unlinkedLoops.add(earlier.loop);
    }
    loop.linkHashes = [...hashes].filter((idHash) => this.#links.peek(idHash) === link);
    loop.expectsPrompt = false;
    return unlinkedLoops;
  }
}
