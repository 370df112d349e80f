import type { Logger } from "pino";
import type { CallRecord } from "#contract/call-record.ts";
import type { Clock } from "#core/clock.ts";
import type { ActivityLabels } from "#gateway/call-control.ts";
import type { LoopRequest, LoopResponse } from "#gateway/loop-evidence.ts";
import type { ActivityLink } from "./activity-link.ts";
import type { ActivityState, StoppableCall } from "./activity-state.ts";
import { hasFailed, type LoopActivities } from "./loop-activities.ts";
import { Loop, type LoopLink } from "./loop-links.ts";
import { LoopScope } from "./loop-scope.ts";
import type { ActivityRegistry } from "./registry.ts";
import type { ActivityTracker } from "./tracker.ts";

/** These mark no compaction, but it is their only call without tools in the middle of a loop. */
const OPENCODE_AGENT_TYPES: readonly (string | null)[] = ["opencode", "kilo"];

export interface LoopCallDependencies {
  readonly loops: LoopActivities;
  readonly tracker: ActivityTracker;
  readonly registry: ActivityRegistry;
  readonly clock: Clock;
  readonly log: Logger;
}

export interface LoopCallOptions {
  readonly call: StoppableCall;
  readonly request: LoopRequest;
  readonly keyId: string;
  readonly startedAt: number;
  readonly labels: ActivityLabels;
  /** The activity that the call names. Under one, only a sub-agent's call is examined. */
  readonly explicitLink: ActivityLink | null;
  /** Set for a restored call that has made an attempt. */
  readonly wasAdmitted: boolean;
}

/**
 * Detects the loop of one call, in three phases: `join` before it is queued, and `resolve` and
 * `end` around the counting of its record. No phase throws.
 *
 * A call is a step or a side call. A step answers the loop's latest tool calls, and its response
 * can complete or fail the loop. A side call, such as a title, a compaction or a repeated request,
 * only adds its tokens. A call with no tool result may be either a side call or the first step of
 * a new loop, and only its response tells which.
 */
export class LoopCall {
  /** The activity that the call currently belongs to. */
  #link: ActivityLink | null;
  readonly #dependencies: LoopCallDependencies;
  readonly #options: LoopCallOptions;
  readonly #scope: LoopScope;
  /** Its own, until the call is known to belong to another. */
  #loop: Loop;
  #continuedLink: LoopLink | null = null;
  #wasContinued = false;
  #isUnmarkedCompaction = false;
  #isStep = false;
  #isInRunningStepCount = false;

  constructor(dependencies: LoopCallDependencies, options: LoopCallOptions) {
    const { request, keyId, startedAt, labels, explicitLink } = options;
    const { session } = request;
    this.#dependencies = dependencies;
    this.#options = options;
    this.#link = explicitLink;
    this.#scope = new LoopScope(dependencies, options);
    const origin = {
      keyId,
      startedAt,
      monotonicStartedAt: dependencies.clock.monotonicNow(),
      project: labels.project,
      agentType: (session?.parentAgentId ? null : labels.agentType) ?? request.agentType,
      subject: labels.subject,
      sessionId: session?.sessionId ?? null,
    };
    this.#loop = new Loop(origin, this.#scope.agentHash, request.hasTools);
  }

  get isSideCall(): boolean {
    return !this.#isStep && this.#link !== this.#options.explicitLink;
  }

  /** Returns the activity under which the call is scheduled. */
  async join(): Promise<ActivityLink | null> {
    const { continuedIds, session } = this.#options.request;
    if (continuedIds === null && session === null) return this.#link;
    try {
      const { loops, registry } = this.#dependencies;
      using _pin = registry.pin();
      const link = continuedIds && this.#scope.findLink(continuedIds);
      if (link) await loops.load(link.loop);
      if (session?.parentAgentId) await loops.load(this.#scope.getParentAgent()?.latest);
      if (!(link && this.#joinLinked(link))) this.#joinUnlinked();
      this.#isInRunningStepCount = this.#isStep;
      if (this.#isStep) this.#loop.runningStepCount++;
    } catch (error) {
      this.#logError(error);
    }
    return this.#link;
  }

  /** Returns the activity of the call's record, and settles `isSideCall`. */
  resolve(response: LoopResponse | null): ActivityLink | null {
    try {
      const { purpose, session, continuedIds } = this.#options.request;
      // Restored calls join together, so the previous step may have ended only since then.
      const isUnlinked = this.#options.wasAdmitted && !this.#isStep && this.#continuedLink === null;
      const lateLink = isUnlinked && continuedIds && this.#scope.findLink(continuedIds);
      if (lateLink) {
        this.abandon();
        this.#joinLinked(lateLink);
      }
      const callsTools = purpose === "step" && Boolean(response?.ids.length);
      if (this.#continuedLink !== null) {
        // Of concurrent requests with the same results, the first to succeed is the step.
        const isDuplicate = this.#continuedLink.isContinued && !this.#wasContinued;
        this.#isStep = callsTools || (this.#isStep && !isDuplicate);
      } else if (session !== null && !this.#isStep) this.#resolveUnlinked(callsTools);
    } catch (error) {
      this.#logError(error);
    }
    return this.#link;
  }

  /** Call after `ActivityLink.leave`, in the same event-loop iteration. */
  end(record: CallRecord, response: LoopResponse | null): void {
    try {
      const { loops } = this.#dependencies;
      const agent = this.#scope.getAgent();
      if (agent?.starting === this.#loop) agent.starting = null;
      const isOwnLoop = this.#loop.activityId === null;
      const loop =
        isOwnLoop && this.isSideCall ? (this.#scope.getRunningLoop() ?? this.#loop) : this.#loop;
      if (this.#isInRunningStepCount) loop.runningStepCount--;
      this.#isInRunningStepCount = false;
      const type = record.outcome === "ok" ? response?.type : undefined;
      if (this.#isStep && (type === "final" || type === "tool_calls")) {
        loop.hasFinalResponse = type === "final";
        if (this.#continuedLink) this.#continuedLink.isContinued = true;
      }
      const isCompacted = type === "compaction" || (type === "final" && this.#isUnmarkedCompaction);
      if (isCompacted) loop.expectsPrompt = true;
      // A client may run the tool calls of a response that failed later, so those link too.
      if (response?.ids.length) {
        this.#scope.addLinks(loop, response.ids);
        loop.hasCalledOutputTool = response.callsOutputTool === true;
        if (loop.activityId === null && this.#link === null) loop.firstRecord ??= record;
      }
      loops.save(loop);
    } catch (error) {
      this.#logError(error);
    }
  }

  /** Replaces `resolve` and `end` for a call that gets no record here. A repeat does nothing. */
  abandon(): void {
    const agent = this.#scope.getAgent();
    if (agent?.starting === this.#loop) agent.starting = null;
    if (this.#isInRunningStepCount) this.#loop.runningStepCount--;
    this.#isInRunningStepCount = false;
  }

  /**
   * A loop can end on a tool call, whose result is then sent with the next prompt. User content
   * after a result is otherwise a reminder, or advice to a loop that has failed.
   */
  #isNewPrompt({ loop, isContinued }: LoopLink): boolean {
    const { endsWithUserContent, purpose } = this.#options.request;
    if (!endsWithUserContent || purpose !== "step" || isContinued) return false;
    const isIdle = this.#dependencies.loops.get(loop)?.row.status === "unreported";
    return loop.hasCalledOutputTool || isIdle;
  }

  /** Returns `false` if the loop has ended for good, in which case the call may begin another. */
  #joinLinked(link: LoopLink): boolean {
    const { loops } = this.#dependencies;
    const { loop, isContinued } = link;
    if (this.#isNewPrompt(link)) {
      loop.hasFinalResponse ||= loop.hasCalledOutputTool;
      loops.save(loop);
      return false;
    }
    const isStepPurpose = this.#options.request.purpose === "step";
    const isNew = loop.activityId === null && loop.firstRecord !== null;
    const activity = isNew ? loops.create(loop, this.#scope.getParent()) : loops.get(loop);
    if (!activity || activity.haltedBy || activity.row.status === "completed") return false;
    const isExpected = !isContinued || loop.expectsPrompt || hasFailed(activity);
    loops.revive(activity);
    if (this.#scope.agentHash !== null && this.#scope.agentHash !== loop.agentHash) {
      loops.links.ensureAgent(this.#scope.agentHash).latest = loop;
    }
    this.#loop = loop;
    this.#continuedLink = link;
    this.#wasContinued = isContinued;
    this.#attach(activity, isStepPurpose && isExpected);
    return true;
  }

  #joinUnlinked(): void {
    const { loops } = this.#dependencies;
    const { purpose, hasTools, agentType } = this.#options.request;
    if (this.#scope.agentHash === null) return;
    const running = this.#scope.getRunningLoop();
    this.#isUnmarkedCompaction =
      running?.hasTools === true && !hasTools && OPENCODE_AGENT_TYPES.includes(agentType);
    if (purpose === "step" && running?.expectsPrompt && (hasTools || !running.hasTools)) {
      this.#loop = running;
      this.#attach(loops.get(running), true);
    } else if (running) this.#attachToSession();
    if (purpose !== "step" || this.#isStep) return;
    const parent = running ? null : this.#scope.getParent();
    if (parent) this.#startActivity(parent);
    const agent = loops.links.ensureAgent(this.#scope.agentHash);
    if (!parent && (hasTools || agent.starting === null)) agent.starting = this.#loop;
  }

  #resolveUnlinked(callsTools: boolean): void {
    // With unknown tool results, the call may be of the running loop or of a parallel one.
    const isFirstStep =
      this.#options.request.continuedIds === null || !this.#scope.getRunningLoop();
    if (this.#loop.activityId !== null)
      this.#attach(this.#dependencies.loops.get(this.#loop), true);
    else if (!callsTools) this.#attachToSession();
    else if (isFirstStep) this.#startActivity(this.#scope.getParent());
  }

  /** Makes it a side call of the agent's running loop, if it can be one. */
  #attachToSession(): void {
    const { purpose, continuedIds } = this.#options.request;
    const activity = this.#dependencies.loops.get(this.#scope.getRunningLoop());
    if (activity === null) return;
    // After a failure, a call is more likely a new prompt, whose tokens must not become waste.
    const isSideCall =
      purpose !== "step" ||
      this.#isUnmarkedCompaction ||
      (continuedIds === null && !hasFailed(activity));
    if (isSideCall) this.#attach(activity, false);
  }

  #startActivity(parent: ActivityState | null): void {
    const { loops } = this.#dependencies;
    if (parent === null && this.#options.explicitLink !== null) return;
    if (parent) loops.revive(parent);
    this.#attach(loops.create(this.#loop, parent), true);
  }

  #attach(activity: ActivityState | null, isStep: boolean): void {
    const { call } = this.#options;
    if (activity === null) return;
    this.#isStep = isStep;
    if (this.#link?.id === activity.row.id) return;
    this.#link?.detach();
    this.#link = this.#dependencies.tracker.attach(activity, call);
  }

  #logError(err: unknown): void {
    this.#dependencies.log.error({ err }, "The agent loop of a call could not be detected");
  }
}
