import type { ActivityState } from "./activity-state.ts";
import { acceptsChild } from "./loop-activities.ts";
import type { LoopCallDependencies, LoopCallOptions } from "./loop-call.ts";
import { type AgentLoops, hashIds, type Loop, type LoopLink } from "./loop-links.ts";

/** The loops that one call can belong to: those of its key, its agent and its agent's parent. */
export class LoopScope {
  /** `null` without session headers. */
  readonly agentHash: string | null;
  readonly #dependencies: LoopCallDependencies;
  readonly #options: LoopCallOptions;

  constructor(dependencies: LoopCallDependencies, options: LoopCallOptions) {
    const { session } = options.request;
    this.#dependencies = dependencies;
    this.#options = options;
    this.agentHash = session && this.#hashAgent(session.agentId);
  }

  /** Looks in the agent's own scope, and then in the key's, since a session's id can change. */
  findLink(ids: readonly string[]): LoopLink | null {
    const { links } = this.#dependencies.loops;
    const { keyId, request } = this.#options;
    if (this.agentHash === null) return links.find(keyId, ids);
    // Within one agent, a tool result can also answer a tool call that had no id.
    const ownLink = links.find(this.agentHash, [...ids, ""]);
    // A sub-agent may inherit its parent's history.
    if (ownLink || request.session?.parentAgentId) return ownLink;
    const link = links.find(keyId, ids);
    // Otherwise the session is a fork, and the loop goes on without it.
    return link && !link.isContinued && link.loop.runningStepCount === 0 ? link : null;
  }

  addLinks(loop: Loop, ids: readonly string[]): void {
    const { loops } = this.#dependencies;
    const { keyId, request } = this.#options;
    const agentHash = this.agentHash;
    const unlinkedLoops = loops.links.add(
      loop,
      request.session?.parentAgentId ? [] : ids.filter(Boolean).map((id) => hashIds(keyId, id)),
      agentHash === null ? [] : ids.map((id) => hashIds(agentHash, id)),
    );
    for (const unlinkedLoop of unlinkedLoops) loops.save(unlinkedLoop);
  }

  /** The activity under which a sub-agent's loop is created. It may have completed. */
  getParent(): ActivityState | null {
    const { loops, registry } = this.#dependencies;
    const { explicitLink } = this.#options;
    const { latest, starting } = this.getParentAgent() ?? {};
    let parent = loops.get(latest);
    // A first call with tools supersedes a loop that was interrupted or has failed.
    const isSuperseded = starting?.hasTools && latest?.runningStepCount === 0;
    const isParentRunning = parent?.isTerminal === false && !isSuperseded;
    if (explicitLink === null && starting?.activityId === null && !isParentRunning) {
      parent = loops.create(starting, null);
    }
    const candidates = [parent, explicitLink && registry.get(explicitLink.id)];
    return candidates.find((activity) => activity && acceptsChild(activity)) ?? null;
  }

  getRunningLoop(): Loop | null {
    const loop = this.getAgent()?.latest ?? null;
    return this.#dependencies.loops.get(loop)?.isTerminal === false ? loop : null;
  }

  getAgent(): AgentLoops | undefined {
    const { agents } = this.#dependencies.loops.links;
    return this.agentHash === null ? undefined : agents.get(this.agentHash);
  }

  getParentAgent(): AgentLoops | undefined {
    const parentId = this.#options.request.session?.parentAgentId;
    return parentId
      ? this.#dependencies.loops.links.agents.get(this.#hashAgent(parentId))
      : undefined;
  }

  #hashAgent(agentId: string): string {
    return hashIds(this.#options.keyId, this.#options.explicitLink?.id ?? "", agentId);
  }
}
