import type { CallRecord } from "#contract/call-record.ts";
import type { LiveCall } from "#contract/live.ts";
import type { Principal } from "#contract/principal.ts";
import type { ActivityLabels } from "#gateway/call-control.ts";
import type { LoopRequest, LoopResponse } from "#gateway/loop-evidence.ts";
import type { ActivityLink } from "#services/activities/activity-link.ts";
import type { ActivityService } from "#services/activities/activity-service.ts";
import type { StoppableCall } from "#services/activities/activity-state.ts";
import type { LoopCall } from "#services/activities/loop-call.ts";

type AttributedCall = StoppableCall & { readonly principal: Principal; readonly startedAt: number };

export type AttributionFields = Pick<LiveCall, "activityId" | "project" | "agentType" | "subject">;

/** The activity that one call counts toward, named or detected, and the call's labels. */
export class CallAttribution {
  link: ActivityLink | null = null;
  /** Set for a restored call that has made an attempt, and so has already joined once. */
  wasAdmitted = false;
  readonly #activities: ActivityService;
  readonly #call: AttributedCall;
  #labels: ActivityLabels;
  #loopCall: LoopCall | null = null;
  /** Set once the call is counted or abandoned. A `join` that is still pending then undoes itself. */
  #hasEnded = false;

  constructor(activities: ActivityService, call: AttributedCall, labels: ActivityLabels) {
    this.#activities = activities;
    this.#call = call;
    this.#labels = labels;
  }

  /** An explicit activity wins: under one, only a sub-agent is detected. */
  async join(activityId: string | null, request: LoopRequest | null): Promise<void> {
    const [call, labels] = [this.#call, this.#labels];
    const { principal, startedAt } = call;
    if (activityId !== null) {
      this.link = await this.#activities.tracker.join(
        activityId,
        labels,
        principal,
        call,
        this.wasAdmitted,
      );
    }
    const explicitLink = this.link;
    if (this.#hasEnded) return this.abandon();
    if (!request) return;
    if (explicitLink && (!request.session?.parentAgentId || explicitLink.getRejectionError()))
      return;
    const { keyId } = principal;
    const options = {
      call,
      request,
      keyId,
      startedAt,
      labels,
      explicitLink,
      wasAdmitted: this.wasAdmitted,
    };
    this.#loopCall = this.#activities.createLoopCall(options);
    this.link = await this.#loopCall.join();
    if (this.#hasEnded) this.abandon();
  }

  /** Detaches the call from its activity and its loop, without counting it. */
  abandon(): void {
    this.#hasEnded = true;
    this.link?.detach();
    this.#loopCall?.abandon();
  }

  /** For a call that names no activity, and retrieves the background response of `creator`. */
  inherit(creator: AttributionFields): void {
    const { project, agentType, subject } = this.#labels;
    this.#labels = {
      project: creator.project ?? project,
      agentType: creator.agentType ?? agentType,
      subject: creator.subject ?? subject,
    };
    if (creator.activityId === null || this.#hasEnded) return;
    const call = this.#call;
    this.link = this.#activities.tracker.joinIfRunning(creator.activityId, call.principal, call);
  }

  getFields(): AttributionFields {
    const [link, labels] = [this.link, this.#labels];
    return {
      activityId: link?.id ?? null,
      project: link?.project ?? labels.project,
      agentType: link?.agentType ?? labels.agentType,
      subject: link?.subject ?? labels.subject,
    };
  }

  /** Counts `record` in its activity, which `response` can change, and returns it with its labels. */
  countRecord(record: CallRecord, response: LoopResponse | null): CallRecord {
    const loopCall = this.#loopCall;
    this.#hasEnded = true;
    if (loopCall) this.link = loopCall.resolve(response);
    const labeledRecord = { ...record, ...this.getFields() };
    this.link?.leave(labeledRecord, loopCall?.isSideCall);
    loopCall?.end(labeledRecord, response);
    return labeledRecord;
  }
}
