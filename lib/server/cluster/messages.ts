/** What replicas send to each other over a `Link`, and leave for the leader in PostgreSQL. */
import type { ConfigDocument } from "#contract/config-document.ts";
import type { ReplicaIdentity } from "#db/postgres/cluster-session.ts";
import type {
  CallCancellation,
  CallRelease,
  CallReport,
  CallSnapshot,
  PermitRequest,
  PermitResponse,
} from "#gateway/call-control.ts";
import type { KeyEntry } from "#services/auth/key-index.ts";

/** Replicas run together only if it is equal. Increment it when an older release cannot read a message. */
export const PROTOCOL_VERSION = 1;

export interface LeaderAddress {
  readonly epoch: number;
  readonly url: string;
}

export interface ReportedCall {
  readonly snapshot: CallSnapshot;
  /** The reports that a leader must also receive. Each is harmless to repeat. */
  readonly reports: readonly CallReport[];
}

export interface ReleasedCall extends ReportedCall {
  readonly release: CallRelease;
}

/** What a starting replica asks of the leader's services. */
export type Command =
  | { readonly name: "applyConfig"; readonly config: ConfigDocument }
  | { readonly name: "createSignInLink"; readonly origin: string };

/** A replica's calls, as it opens link `linkNumber` or after that link has closed. */
export interface CallList {
  /** Counts the links that the replica has opened. */
  readonly linkNumber: number;
  readonly calls: readonly ReportedCall[];
}

export interface Hello extends CallList {
  readonly type: "hello";
  readonly epoch: number;
  readonly replica: ReplicaIdentity;
  readonly isDraining: boolean;
  /** The wall time at which `calls` had their ages. */
  readonly sentAt: number;
}

/** From the side that connects. The first message is `hello`, or `announce` from a leader. */
export type OutboundMessage =
  | Hello
  | { readonly type: "announce"; readonly leader: LeaderAddress }
  | { readonly type: "report"; readonly report: CallReport }
  | { readonly type: "acquire"; readonly request: PermitRequest }
  | { readonly type: "release"; readonly release: CallRelease }
  | { readonly type: "command"; readonly command: Command }
  /** Responds to `sync`. */
  | { readonly type: "synced" }
  | { readonly type: "draining" }
  /** The replica has no calls, and is about to exit. */
  | { readonly type: "leave" };

export type InboundMessage =
  /** Responds to `announce`. */
  | { readonly type: "identity"; readonly replicaId: number; readonly isDraining: boolean }
  /** Contains plaintext secrets. */
  | { readonly type: "configuration"; readonly json: string }
  | { readonly type: "keys"; readonly entries: readonly KeyEntry[] }
  | { readonly type: "key"; readonly keyId: string; readonly entry: KeyEntry | null }
  /** The leader has restored the calls of `hello`, and enforces their wait budgets. */
  | { readonly type: "welcome" }
  | { readonly type: "permit"; readonly callId: string; readonly permit: PermitResponse }
  /** Sent again with `isCommitted` once a buffered record is committed. */
  | { readonly type: "released"; readonly callId: string; readonly isCommitted: boolean }
  | { readonly type: "cancel"; readonly cancellation: CallCancellation }
  | { readonly type: "result"; readonly value?: string; readonly error?: string }
  | { readonly type: "sync" };
