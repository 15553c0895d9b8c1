// Generated from openapi/openapi.json by sdk/generate.sh. Do not edit.

/** An instant, in RFC 3339. */
export type Time = string;
/** The kind of act that a policy, a permission rule or an approval applies to. */
export type Act = "store" | "link" | "promote" | "archive" | "delete" | "consolidate" | "replay";
export type AnyJson = Record<string, unknown> | unknown[] | string | number | boolean | null;
/** A time, in seconds since the Unix epoch. */
export type UnixTime = number;
export type ActionState = "pending" | "claimed" | "in_progress" | "done" | "failed" | "abandoned";
export type ActionClaimOutput = Claimed;
export type ActionDecision = "allow" | "warn" | "refuse" | "escalate";
/** How `from` relates to `to`. `requires`: `from` waits until `to` is done. `gated_by`: until done or resolved. `blocks`: `to` waits until `from` ends in any way. `unlocks` and `sibling` are informational. */
export type EdgeType = "requires" | "gated_by" | "blocks" | "unlocks" | "sibling";
/** The kind of condition that resolves a checkpoint. The default is `approval`. */
export type ConditionType = "approval" | "external_signal" | "condition_predicate" | "deadline";
/** Who vouches for a record's author: the agent's own signature (`agent_attested`), only a site's signature (`self_signed`), or nobody (`unsigned`). */
export type Vouching = "agent_attested" | "self_signed" | "unsigned";
export type CheckpointState = "pending" | "resolved" | "rejected" | "expired";
export type ActionKind = "bash" | "filesystem_write" | "network_request" | "process_spawn" | "custom";
/** A principal's role: a `reader` only reads, a `writer` also writes, and an `admin` also manages the tenant. */
export type Role = "reader" | "writer" | "admin";
/** How long a verdict also applies to similar requests from the same requester. `session` means 12 hours. */
export type Remember = "once" | "session" | "forever";
/** The status of a held request. `failed` means that the request was approved, but could no longer be carried out. */
export type PendingStatus = "pending" | "expired" | "rejected" | "failed" | "approved";
/** An instant, in RFC 3339. */
export type WrittenTime = string;
/** Only its owner, and principals with at least this clearance, can read a memory. */
export type Classification = "public" | "internal" | "confidential" | "secret";
export type ConfidenceSource =
  "default" | "caller_provided" | "auto_derived" | "calibrated" | "decayed" | "curator_derived";
/** What set a memory's expiry. Recalls extend an expiry set by the `tier`, but never one set by the `caller`. */
export type ExpirySource = "tier" | "caller";
/** Where a goal, plan or step stands. */
export type LifecycleState = "open" | "active" | "blocked" | "done" | "abandoned";
/** What sort of thing a memory records. */
export type Kind =
  | "observation"
  | "reflection"
  | "persona"
  | "concept"
  | "entity"
  | "claim"
  | "relation"
  | "event"
  | "conversation"
  | "decision"
  | "goal"
  | "plan"
  | "step"
  | "told"
  | "instruction"
  | "intervention";
/** How long a memory lives unless it is recalled: 6 hours, 7 days or for good. */
export type Tier = "short" | "mid" | "long";
export type FeedbackSignal = "helpful" | "not_helpful" | "stale" | "wrong";
export type AtomiseOutput =
  | {
      archived_at?: Time | null;
      atom_count: number;
      atom_ids: string[];
      source_id: string;
    }
  | {
      already_atomised: boolean;
      existing_atom_ids: string[];
      source_id: string;
    }
  | {
      source_id: string;
      source_too_small: boolean;
    }
  | TierLocked;
/** Which models recall may use. */
export type FeatureTier = "keyword" | "semantic" | "smart" | "autonomous";
/** Whether the author's identity is proved by a signature, or only claimed. */
export type AttestLevel = "claimed" | "agent_attested";
/** The relation of a link's source memory to its target. */
export type Relation =
  | "related_to"
  | "supersedes"
  | "contradicts"
  | "derived_from"
  | "reflects_on"
  | "derives_from"
  | "decomposes_into"
  | "depends_on"
  | "advances";
/** Who signed a link: nobody (`unsigned`), this site (`self_signed`), a site with a trusted key (`peer_attested`), or one with an untrusted key (`unverified`). */
export type LinkAttestation = "unsigned" | "self_signed" | "peer_attested" | "unverified";
export type ProposalState = "pending" | "approved" | "rejected";
export type HandoffState = "open" | "accepted" | "expired";
/** Who besides its owner may read a memory. */
export type Scope = "private" | "team" | "unit" | "org" | "collective" | "project";
/** The ranking method that a recall used. */
export type RecallMode = "keyword" | "hybrid" | "hybrid+rerank";
/** The reason that a request failed. Programs should match on this code, since messages can change. */
export type ErrorCode =
  | "VALIDATION_FAILED"
  | "SECRET_DETECTED"
  | "UNAUTHORIZED"
  | "FORBIDDEN"
  | "ATTESTATION_FAILED"
  | "GOVERNANCE_REFUSED"
  | "APPROVAL_REQUIRED"
  | "HOOK_DENIED"
  | "NOT_FOUND"
  | "METHOD_NOT_ALLOWED"
  | "CONFLICT"
  | "VERSION_CONFLICT"
  | "REPLAYED"
  | "IDEMPOTENCY_KEY_REUSED"
  | "IDEMPOTENCY_IN_PROGRESS"
  | "IDEMPOTENCY_ANSWER_GONE"
  | "IDEMPOTENCY_INTERRUPTED"
  | "REQUEST_TIMEOUT"
  | "PAYLOAD_TOO_LARGE"
  | "UNSUPPORTED_MEDIA_TYPE"
  | "QUOTA_EXCEEDED"
  | "RATE_LIMITED"
  | "OVERLOADED"
  | "UNAVAILABLE"
  | "TIMEOUT"
  | "MODEL_FAILED"
  | "REFLECTION_DEPTH_EXCEEDED"
  | "INTERNAL";
export type RowResult = RowStored | RowHeld | RowError;
/** The outcome of a store: a new memory was `stored`, the text was `merged` into a memory with the same title, or it was already `known`. */
export type StoreAction = "stored" | "merged" | "known";
export type CapabilitiesOutput = Overview | FamilyTools;
/** A group of MCP tools that a profile lists together. */
export type Family =
  | "core"
  | "lifecycle"
  | "graph"
  | "governance"
  | "power"
  | "meta"
  | "archive"
  | "other"
  | "sessions"
  | "project";
export type NameOrDefinition = string | ToolDefinition;
export type TurnAttestation = "claimed" | "host_signed";
export type CheckStatus = "ok" | "warn" | "fail";
export type ChoiceSource = "keyword" | "embedder" | "fallback";
/** Confirmed from 0.95, likely from 0.7, else ambiguous. */
export type ConfidenceTier = "ambiguous" | "likely" | "confirmed";
/** The kind of conflict. `edits` means concurrent edits of one memory. */
export type ConflictKind = "edits";
export type ConsolidateOutput = Consolidated | SessionConsolidated;
/** A part of a context: who the user is, the current `facts` that bear on the query, what the application has `shared` or documented, and the `history` of what was said. */
export type ContextSection = "profile" | "facts" | "shared" | "history";
export type Credential =
  "local" | "keyless" | "fleet_key" | "operator_token" | "api_key" | "jwt" | "user_token" | "peer" | "none";
export type StepKind = "merge" | "contradiction" | "tag" | "priority" | "atomise" | "reflect";
/** A curator step's status. `nothing` means there was nothing to do. A `refused` or `failed` step is retried after a day, and an `undone` step never. */
export type StepStatus = "planned" | "done" | "nothing" | "refused" | "failed" | "undone";
export type EventKind =
  | "memory_store"
  | "memory_update"
  | "memory_promote"
  | "memory_archive"
  | "memory_restore"
  | "memory_expire"
  | "memory_delete"
  | "memory_consolidated"
  | "memory_link_created"
  | "memory_link_invalidated"
  | "memory_link_removed"
  | "approval_requested"
  | "approval_decided"
  | "pending_action_expired"
  | "action_create"
  | "action_add_edge"
  | "action_claim"
  | "action_start"
  | "action_done"
  | "action_fail"
  | "action_abandon"
  | "lease_acquire"
  | "lease_renew"
  | "lease_release"
  | "lease_expire"
  | "signal_send"
  | "signal_read"
  | "signal_ack"
  | "checkpoint_create"
  | "checkpoint_resolve"
  | "checkpoint_reject"
  | "checkpoint_expire"
  | "routine_create"
  | "routine_freeze"
  | "routine_run";
/** The direction in which records travel: `in` to this site, or `out` to a peer. */
export type Direction = "in" | "out";
/** A memory's embedding state. Only keyword search finds `pending` (not yet embedded) and `skipped` memories (the model refuses them, or is remote and may not read them). */
export type EmbedStatus = "indexed" | "pending" | "skipped";
export type Encoding = "utf-8" | "base64";
/** `advisory` only logs what `enforce` would refuse. */
export type Enforcement = "enforce" | "advisory" | "off";
export type EventNames = string | string[];
/** The sections of an export, in the order in which they appear. Each is an array. */
export type ExportSection = "links" | "memories" | "archived" | "records";
export type NoteType = "decision" | "architecture" | "convention" | "todo" | "issue";
export type KeyedStatus = "stored" | "updated" | "known" | "refused";
export type Extractor = "llm" | "rules";
export type FactExtractor = "llm" | "rules";
/** What happens when a hook fails: `open` lets the operation continue, and `closed` stops it. */
export type FailMode = "open" | "closed";
export type PageKind =
  "fact" | "session" | "concept" | "decision" | "gotcha" | "procedure" | "note" | "rule" | "slot" | "report";
/** A page's tier. Only `episodic` pages fade. */
export type PageTier = "working" | "episodic" | "semantic" | "procedural";
/** How recently a memory was changed or recalled: `fresh` within a day, and `warm` within 30 days. */
export type Freshness = "fresh" | "warm" | "stale" | "expired";
/** The level of access. The default is `read`, and `write` includes `read`. */
export type Permission = "read" | "write";
export type HandoffStatus = "claimed" | "consumed_by_hook" | "none_pending";
/** A model's state. `off` means disabled by choice. An `unavailable` model is retried automatically, and the log says why it failed. */
export type ModelState = "off" | "loading" | "ready" | "unavailable";
export type HookEvent =
  | "pre_store"
  | "post_store"
  | "pre_recall"
  | "post_recall"
  | "pre_search"
  | "post_search"
  | "pre_delete"
  | "post_delete"
  | "pre_promote"
  | "post_promote"
  | "pre_link"
  | "post_link"
  | "pre_consolidate"
  | "post_consolidate"
  | "pre_governance_decision"
  | "post_governance_decision"
  | "pre_transcript_store"
  | "post_transcript_store"
  | "pre_reflect"
  | "post_reflect"
  | "pre_archive"
  | "pre_recall_expand"
  | "pre_compaction"
  | "on_compaction_rollback"
  | "on_index_eviction"
  | "pre_signal_send"
  | "post_signal_ack";
/** How a hook runs: `exec` starts a process for each event, and `daemon` keeps one process running. */
export type HookMode = "exec" | "daemon";
export type IngestMultistepOutput = Ingested | TierLocked;
/** A stage of the ingest pipeline, listed in running order. The first three need no model. */
export type Stage = "fts" | "jaccard" | "load_context" | "classify" | "enrich" | "emit";
export type Variant = "two_phase" | "four_step";
/** A key lineage step. The new key signs a `genesis`, the current key a `succession` or the first `recovery_key`, and the recovery key a `recovery` or a later `recovery_key`. */
export type Step = "genesis" | "succession" | "recovery_key" | "recovery";
export type LedgerRole = "user" | "assistant" | "checkpoint";
/** The direction in which to follow a memory's lineage. The default is `ancestors`. */
export type LineageDirection = "ancestors" | "descendants";
export type LintProblem = "stale" | "wrong" | "broken_link" | "duplicate" | "contradiction";
/** The effect of a matching rule: `refuse` and `escalate` stop the action, `warn` asks for confirmation, and `log` only records it. */
export type Severity = "refuse" | "escalate" | "warn" | "log";
/** The state of a rule's signature. An `unverified` rule is enforced, though no operator's key is available to check it. An `invalid` rule is skipped. */
export type RuleAttestation = "unsigned" | "operator_signed" | "unverified" | "invalid";
export type NamespaceScope = "single" | "cross_namespace";
export type ObservationKind =
  | "session-start"
  | "user-prompt"
  | "pre-tool-use"
  | "post-tool-use"
  | "pre-compact"
  | "post-compaction"
  | "notification"
  | "stop"
  | "session-end"
  | "other";
export type PromotionMode = "tier" | "vertical";
export type ProvenanceTier = "unsigned_caller" | "self_signed";
export type QuotaStatusOutput =
  | {
      /** The most new links in a UTC day. 0 means no limit. */
      max_links_per_day?: number | null;
      /** The most new memories in a UTC day. 0 means no limit. */
      max_memories_per_day?: number | null;
      /** The most requests per second on each replica. 0 means no limit. */
      max_requests_per_second?: number | null;
      /** The most bytes of titles, content and metadata, across all revisions. 0 means no limit. */
      max_storage_bytes?: number | null;
      /** The principal, or an empty string for the tenant as a whole. */
      agent_id: string;
      current_links_today: number;
      current_memories_today: number;
      current_storage_bytes: number;
      day_started_at: Time;
      namespace?: string | null;
      quota: QuotaUsage;
    }
  | {
      count: number;
      quotas: QuotaUsage[];
      tenant: QuotaUsage;
    };
/** The kind of a skill's file, by its folder: `script` in `scripts`, `reference` in `references`, and otherwise `asset`. */
export type ResourceKind = "script" | "reference" | "asset";
export type RoutineState = "draft" | "frozen";
/** Whether a run created its actions. This does not say whether workers have done them. */
export type RunState = "completed" | "failed";
/** The kind of signal. The default is `notify`. */
export type SignalType = "authorize" | "notify" | "request" | "response" | "broadcast";
export type TenantStatus = "active" | "suspended" | "erased";

export interface Acceptance {
  /** The agent that accepted the handoff. This field and `session_id` are set if the handoff was accepted at a session's start. */
  agent?: string | null;
  at: Time;
  by: string;
  session_id?: string | null;
}
export interface Action {
  /** The only principal that may claim the action. */
  assignee?: string | null;
  /** The kind of work, as a label that you choose. */
  kind: string;
  metadata?: AnyJson;
  payload?: AnyJson;
  /** The action's priority; higher goes first. The default is 0. */
  priority?: number;
  /** A one-line summary of the work. */
  title: string;
  /** The assignee, under its name in ai-memory 0.10. */
  agent_id?: string | null;
  /** How many leases the action has had. */
  attempts: number;
  claimed_by?: string | null;
  created_at: UnixTime;
  created_by: string;
  id: string;
  namespace: string;
  /** The result that the action's worker reported. */
  result: Record<string, unknown>;
  run_id?: string | null;
  state: ActionState;
  updated_at: UnixTime;
  /** The action's version number, keyed by the site that made that version. */
  vector_clock: Record<string, unknown>;
}
export interface ActionAddEdgeInput {
  /** How `from` relates to `to`. `requires`: `from` waits until `to` is done. `gated_by`: until done or resolved. `blocks`: `to` waits until `from` ends in any way. `unlocks` and `sibling` are informational. */
  edge_type: "requires" | "gated_by" | "blocks" | "unlocks" | "sibling";
  /** The full id of the edge's source action. */
  from_action: string;
  /** The full id of the target action, in the same namespace. `gated_by` also accepts a checkpoint's id. */
  to_action: string;
  tenant?: string;
}
export interface ActionAddEdgeOutput {
  ok: boolean;
}
export interface ActionClaimInput {
  /** Which of your agents will hold the lease, if you run several. */
  holder?: string;
  /** The id of an action to claim instead of the next one. */
  id?: string;
  /** The namespace to claim from. Required unless `id` is given. */
  namespace?: string;
  /** The lease's duration in seconds, from now. The default is 60. */
  ttl_secs?: number;
  /** Seconds to wait for a runnable action, up to 25. The default is 0. */
  wait_secs?: number;
  tenant?: string;
}
export interface Claimed {
  action?: Action | null;
  lease?: Lease | null;
}
export interface Lease {
  acquired_at: UnixTime;
  /** `acquired_at` in Unix milliseconds. This and `expires_at_ms` are for leases too short to measure in seconds. */
  acquired_at_ms: number;
  action_id: string;
  /** Which of the holder's agents holds the lease. */
  agent: string;
  expires_at: UnixTime;
  expires_at_ms: number;
  /** The fencing number, which is higher than that of any earlier lease on the action, at any site. */
  fence: number;
  heartbeat_at: UnixTime;
  /** The principal that holds the lease. */
  holder: string;
  /** Whether each use of the lease must give its fence. */
  needs_fence: boolean;
}
export interface ActionCreateInput {
  /** The only principal that may claim the action. */
  assignee?: string;
  /** Ids of checkpoints that must be resolved first. */
  gated_by?: string[];
  /** The kind of work, as a label that you choose. */
  kind: string;
  /** Any JSON to keep with the action. */
  metadata?: Record<string, unknown>;
  /** The action's namespace. Those who share the namespace can see and claim the action. */
  namespace: string;
  /** A JSON object with the input that the worker needs. */
  payload?: Record<string, unknown>;
  /** The action's priority; higher goes first. The default is 0. */
  priority?: number;
  /** Ids of actions that must be done first. They apply from creation, before anyone can claim. */
  requires?: string[];
  /** A one-line summary of the work. */
  title: string;
  tenant?: string;
}
export interface ActionCreateOutput {
  action: Action;
  id: string;
}
export interface ActionEdge {
  edge_type: EdgeType;
  /** The full id of the edge's source action. */
  from_action: string;
  /** The full id of the target action, in the same namespace. `gated_by` also accepts a checkpoint's id. */
  to_action: string;
}
export interface ActionEdgesInput {
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface ActionEdgesOutput {
  edges: ListedEdge[];
}
export interface ListedEdge {
  edge_type: EdgeType;
  /** The full id of the edge's source action. */
  from_action: string;
  /** The full id of the target action, in the same namespace. `gated_by` also accepts a checkpoint's id. */
  to_action: string;
  created_at: UnixTime;
}
export interface ActionFrontierInput {
  tenant?: string;
  /** The most results to return. */
  limit?: number;
  /** The exact namespace to list. */
  namespace: string;
}
export interface ActionFrontierOutput {
  actions: Action[];
  count: number;
}
export interface ActionGetInput {
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface ActionGetOutput {
  action?: Action | null;
  /** The ids of the actions and checkpoints that keep this action from being claimed. */
  waits_for: string[];
}
export interface ActionGraphInput {
  tenant?: string;
  /** The most actions to return. The default is 50. */
  limit?: number;
  /** The namespace to graph. The default is the first of the response's `namespaces`. */
  namespace?: string;
}
export interface ActionGraphOutput {
  actions: Action[];
  checkpoints: Checkpoint[];
  /** The edges between the returned actions and checkpoints. */
  edges: ActionEdge[];
  namespace?: string | null;
  /** The namespaces with actions that you can read. */
  namespaces: string[];
}
export interface Checkpoint {
  condition?: AnyJson;
  condition_type?: ConditionType;
  deadline_at?: UnixTime | null;
  metadata?: AnyJson;
  /** A one-line summary of what the checkpoint waits for. */
  title: string;
  attest_level: Vouching;
  /** The request that the agent signed. */
  proof?: Record<string, unknown> | null;
  signature: number[];
  /** The principal that signed, or `site` if the recording site signed with its own key. */
  signed_by?: string | null;
  created_at: UnixTime;
  created_by: string;
  id: string;
  namespace: string;
  resolution: unknown;
  resolution_note?: string | null;
  resolved_at?: UnixTime | null;
  /** The principal that resolved the checkpoint, or `system`. */
  resolved_by?: string | null;
  resolver_pubkey: number[];
  state: CheckpointState;
}
export interface ActionListInput {
  tenant?: string;
  /** The most actions to return. */
  limit?: number;
  /** List exactly this namespace. The default is every namespace that you can read. */
  namespace?: string;
  state?: "pending" | "claimed" | "in_progress" | "done" | "failed" | "abandoned";
}
export interface ActionListOutput {
  actions: Action[];
  count: number;
}
export interface ActionNextInput {
  tenant?: string;
  /** Find the next action for this principal instead of for you. */
  assignee?: string;
  /** The exact namespace to search for an action. */
  namespace: string;
}
export interface ActionNextOutput {
  action?: Action | null;
}
export interface ActionTransitionInput {
  /** The lease's fencing number. Required for a lease from `action_claim`. */
  fence?: number;
  /** Which of your agents holds the lease, if you run several. */
  holder?: string;
  /** Any JSON to record as the action's result. */
  result?: Record<string, unknown>;
  to: "pending" | "claimed" | "in_progress" | "done" | "failed" | "abandoned";
  /** The lease's duration in seconds, from now. The default is 60. */
  ttl_secs?: number;
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface ActionTransitionOutput {
  action: Action;
  claimed_by?: string | null;
  id: string;
  state: ActionState;
  updated_at: UnixTime;
}
export interface ActionVerdict {
  decision: ActionDecision;
  reason?: string | null;
  rule_id?: string | null;
}
export interface Agent {
  /** The agent's id, such as `ana` or `acme/eng/web/bot`. */
  agent_id: string;
  /** The kind of agent: `human`, `system` or `ai:<name>`. */
  agent_type: string;
  /** What the agent can do, as free text. */
  capabilities?: string[];
  keys: PublicKey[];
  last_seen_at: Time;
  registered_at: Time;
}
export interface PublicKey {
  bound_at: Time;
  key_id: string;
  pubkey: string;
  revoked_at?: Time | null;
}
export interface AgentListInput {
  tenant?: string;
}
export interface AgentListOutput {
  agents: Agent[];
  count: number;
}
export interface AgentRegisterInput {
  /** The agent's id, such as `ana` or `acme/eng/web/bot`. */
  agent_id: string;
  /** The kind of agent: `human`, `system` or `ai:<name>`. */
  agent_type: string;
  /** What the agent can do, as free text. */
  capabilities?: string[];
  tenant?: string;
}
export interface AgentRegisterOutput {
  /** The agent's id, such as `ana` or `acme/eng/web/bot`. */
  agent_id: string;
  /** The kind of agent: `human`, `system` or `ai:<name>`. */
  agent_type: string;
  /** What the agent can do, as free text. */
  capabilities?: string[];
  id: string;
  registered: boolean;
}
export interface AgentSession {
  agent: string;
  cwd?: string | null;
  ended_at?: Time | null;
  /** The session's first prompt that states a task. Set once the session has ended. */
  goal?: string | null;
  owner: string;
  /** The path of the session's page. */
  path?: string | null;
  project: string;
  session_id: string;
  started_at: Time;
}
export interface ApiKey {
  created_at: Time;
  expires_at?: Time | null;
  id: string;
  name?: string | null;
  principal: string;
  revoked_at?: Time | null;
  role: Role;
  /** The key's status: `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
}
export interface ApiKeyCreateInput {
  /** When the new key expires. */
  expires_at?: string;
  /** A note on what the key is for. */
  name?: string;
  /** The principal that holds the key and owns what is written with it. */
  principal: string;
  /** The key's role. The default is `writer`. */
  role?: "reader" | "writer" | "admin";
  /** The new key's lifetime in seconds, as an alternative to `expires_at`. */
  ttl_secs?: number;
  tenant?: string;
}
export interface ApiKeyCreateOutput {
  created_at: Time;
  expires_at?: Time | null;
  id: string;
  name?: string | null;
  principal: string;
  revoked_at?: Time | null;
  role: Role;
  /** The key's status: `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
  /** The secret API key, which is shown only in this response. */
  key: string;
}
export interface ApiKeyListInput {
  /** List only this principal's keys. */
  principal?: string;
  /** List only this tenant's keys. By default, the operator sees every tenant's keys. */
  tenant?: string;
}
export interface ApiKeyListOutput {
  count: number;
  keys: ApiKey[];
}
export interface ApiKeyRevokeInput {
  tenant?: string;
  /** The API key's id, not its secret. */
  id: string;
}
export interface ApiKeyRevokeOutput {
  created_at: Time;
  expires_at?: Time | null;
  id: string;
  name?: string | null;
  principal: string;
  revoked_at?: Time | null;
  role: Role;
  /** The key's status: `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
}
export interface ApiKeyRotateInput {
  /** When the new key expires. */
  expires_at?: string;
  /** How many seconds the old key stays valid. The default is 3600. */
  grace_secs?: number;
  /** The new key's lifetime in seconds, as an alternative to `expires_at`. */
  ttl_secs?: number;
  tenant?: string;
  /** The API key's id, not its secret. */
  id: string;
}
export interface ApiKeyRotateOutput {
  created_at: Time;
  expires_at?: Time | null;
  id: string;
  name?: string | null;
  principal: string;
  revoked_at?: Time | null;
  role: Role;
  /** The key's status: `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
  /** The secret API key, which is shown only in this response. */
  key: string;
}
export interface ApprovalDecideInput {
  decision: "approve" | "deny";
  /** How long a verdict also applies to similar requests from the same requester. `session` means 12 hours. */
  remember?: "once" | "session" | "forever";
  tenant?: string;
  /** The pending request's full id. */
  id: string;
}
export interface ApprovalDecideOutput {
  approved: boolean;
  decided_by?: string | null;
  /** Whether the request has been carried out. */
  executed: boolean;
  /** The reason why the request could no longer be carried out. */
  failure?: string | null;
  id: string;
  memory_id?: string | null;
  /** The id of the new held request, if another policy or hook also requires approval. */
  next_pending_id?: string | null;
  quorum: number;
  rejected: boolean;
  remember: Remember;
  status: PendingStatus;
  votes: number;
}
export interface ArchiveInput {
  /** Up to 1000 memory ids, or unique prefixes of them. */
  ids: string[];
  /** The reason for archiving, in up to 128 bytes. */
  reason?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface ArchiveListInput {
  tenant?: string;
  /** Also include other principals' private memories. Admins only; the access is journalled. */
  include_private?: boolean;
  /** The most memories to return. The default is 50. */
  limit?: number;
  /** Only this namespace. */
  namespace?: string;
  /** The number of memories to skip. */
  offset?: number;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface ArchiveListOutput {
  archived: Memory[];
  count: number;
}
export interface Memory {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  feedback?: FeedbackSignal | null;
  /** The principals with whom the owner has shared the memory, and the permission of each. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  /** The keys of `metadata` that were given as the caller's own. */
  own_metadata?: Record<string, unknown> | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Concurrent revisions from other sites that conflict with this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** The signer of the memory's text. By contrast, `metadata.agent_id` is only the name that the writer claimed. */
  signed_by?: string | null;
  /** The ids of the memories that supersede this one. Only some reads fill this in. */
  superseded_by?: string[];
  updated_at: Time;
}
export interface Citation {
  accessed_at: WrittenTime;
  /** SHA-256 of the source, in hex. */
  hash?: string | null;
  span?: Span | null;
  uri: string;
}
/** A range of bytes in a source. */
export interface Span {
  end: number;
  start: number;
}
export interface ArchiveOutput {
  /** The reason for the first refusal. */
  refusal?: string | null;
  /** How many memories were left unchanged by a refusal. */
  refused?: number | null;
  archived: string[];
  count: number;
  /** The ids that were refused, or that do not name a live memory of the caller's. */
  missing: string[];
  /** The held requests, one for each memory whose archiving waits for approval. */
  pending?: Held[];
  reason: string;
}
/** The request waits for approval, and has not run yet. */
export interface Held {
  action: Act;
  memory_id?: string | null;
  namespace: string;
  pending_id: string;
  reason: string;
  /** The status of a held request. `failed` means that the request was approved, but could no longer be carried out. */
  status: "pending" | "expired" | "rejected" | "failed" | "approved";
}
export interface ArchivePurgeInput {
  tenant?: string;
  /** Erase the whole archive. Required unless a filter or `dry_run` is given. */
  all?: boolean;
  /** Count the memories that would be erased, and change nothing. */
  dry_run?: boolean;
  /** Only this namespace. */
  namespace?: string;
  /** Only memories archived at least this many days ago. */
  older_than_days?: number;
}
export interface ArchivePurgeOutput {
  /** The reason for the first refusal. */
  refusal?: string | null;
  /** How many memories were left unchanged by a refusal. */
  refused?: number | null;
  dry_run?: boolean;
  /** The number of memories kept because they have an unresolved conflict with another site's edit. */
  kept_in_conflict?: number | null;
  /** `admin` if the purge covered every owner's memories, or `caller` if only the caller's. */
  owner_scope: string;
  purged: number;
  would_purge?: number | null;
}
export interface ArchiveRestoreInput {
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface ArchiveRestoreOutput {
  id: string;
  restored: boolean;
}
export interface ArchiveStatsInput {
  tenant?: string;
}
export interface ArchiveStatsOutput {
  archived_total: number;
  by_namespace: NamespaceCount[];
}
export interface NamespaceCount {
  count: number;
  namespace: string;
}
export interface AtomiseInput {
  /** Split an already atomised memory again, and archive its earlier atoms. */
  force_re_atomise?: boolean;
  /** The most tokens per atom, from 50 to 1000. The default is 200. */
  max_atom_tokens?: number;
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
/** The response when there is no LLM, in the format of ai-memory 0.10. The operation did not run. */
export interface TierLocked {
  current_tier: FeatureTier;
  required_tier: FeatureTier;
  "tier-locked": string;
}
export interface AttestedLink {
  created_at: Time;
  observed_by: string;
  relation: Relation;
  source_id: string;
  target_id: string;
  valid_from: Time;
  valid_until?: Time | null;
  attest_level: LinkAttestation;
}
export interface AuditHeadInput {
  tenant?: string;
}
export interface AuditHeadOutput {
  hash: string;
  position: number;
  /** The hex signature over `ai-memory/head/v1`, `tenant`, `position`, `hash` and `signed_at`, joined by line feeds. */
  signature: string;
  signed_at: Time;
  signer: string;
  tenant: string;
}
export interface AuditInput {
  tenant?: string;
  /** Only entries with this action, such as `store`, `delete` or `issue_key`. */
  action?: string;
  /** Only entries for changes that this principal made. */
  actor?: string;
  /** Only entries after this journal position, listed oldest first. */
  after?: number;
  /** Only entries before this journal position. Use it to get the next page. */
  before?: number;
  /** The kind of record that a journal entry's subjects are. */
  kind?:
    | "memory"
    | "usage"
    | "link"
    | "principal"
    | "signing_key"
    | "signature"
    | "vector"
    | "tenant"
    | "api_key"
    | "grant"
    | "project"
    | "member"
    | "quota"
    | "lineage"
    | "verdict"
    | "disclosure"
    | "revision"
    | "home"
    | "standard"
    | "precedent"
    | "rule"
    | "pending"
    | "subscription"
    | "coordination"
    | "erasure";
  /** The most entries to return. The default is 50. */
  limit?: number;
  /** Only entries at or after this time. */
  since?: string;
  /** Only entries whose subjects contain this text, such as a memory's id. */
  subject?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only entries at or before this time. */
  until?: string;
}
export interface AuditOutput {
  count: number;
  entries: JournalEntry[];
}
/** One entry of the journal. Hashes, keys and signatures are in hex. */
export interface JournalEntry {
  action: string;
  actor: string;
  /** A second signature on the entry, by the recorder, judge or stopper key. */
  countersignature?: string | null;
  digest: string;
  hash: string;
  kind: string;
  position: number;
  signature?: string | null;
  /** The site's public key. Only the last entry of each commit has `signer` and `signature`. */
  signer?: string | null;
  stamp: Time;
  /** The ids of the records that the entry concerns, separated by spaces. */
  subjects: string;
}
/** An inconsistency in the journal, or between the journal and the stored data. */
export interface AuditProblem {
  detail: string;
  /** The journal position of the faulty entry, or of the last entry about the faulty row. */
  position?: number | null;
  /** The kind of problem, such as `entry_altered`, `entries_missing` or `memory_altered`. */
  problem: string;
  /** The row at fault: a memory's id, or a table and key. */
  subject?: string | null;
  tenant?: string | null;
}
export interface AutoConsolidateInput {
  /** List the groups, and change nothing. */
  dry_run?: boolean;
  /** The fewest memories that make a group. The default is 3. */
  min_count?: number;
  /** Consolidate only memories in this namespace. */
  namespace?: string;
  /** Consolidate only short-term memories. */
  short_only?: boolean;
  tenant?: string;
}
export interface AutoConsolidateOutput {
  /** How many memories were replaced. */
  consolidated: number;
  dry_run: boolean;
  groups: TagGroup[];
  /** Whether the candidates were cut off at the limit of 5000 memories. */
  truncated: boolean;
}
export interface TagGroup {
  count: number;
  /** Why the group was not consolidated. */
  error?: string | null;
  /** The id of the memory that replaces the group. */
  id?: string | null;
  namespace: string;
  tag: string;
}
export interface AutoImproveInput {
  /** The most proposals to make, up to 5. */
  max_proposals?: number;
  /** The lowest confidence to accept, from 0 to 1. The default is 0.75. */
  min_confidence?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The agent's id for the session. The default is the latest session. */
  session_id?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface AutoImproveOutput {
  proposals: Proposal[];
  refused: RefusedOffer[];
  session_id: string;
  /** Why the session was not reviewed. */
  skipped?: string | null;
}
export interface Proposal {
  /** The version of the page that the proposal replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Supporting quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** The score from the scoring command, if one is configured. */
  score?: number | null;
  session_id: string;
  state: ProposalState;
  body: string;
  created_at: Time;
  id: string;
  project: string;
  title: string;
}
export interface RefusedOffer {
  path: string;
  reason: string;
}
export interface AutoTagInput {
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface AutoTagOutput {
  all_tags: string[];
  id: string;
  new_tags: string[];
}
export interface Baseline {
  /** A histogram of the derived confidence values, in ten equal buckets from 0 to 1. */
  buckets: number[];
  count: number;
  /** The mean of the confidence values that the memories were stored with. */
  given_mean: number;
  mean: number;
  /** The median of the derived confidence values, which `mean` and `buckets` also describe. */
  median: number;
  namespace: string;
  source: string;
}
export interface BindKeyInput {
  /** The key's base64 signature over `ai-memory/bind/v1`, the tenant's id and the principal, joined by line feeds. A non-admin needs it to bind its own key. */
  proof?: string;
  /** An Ed25519 public key in base64, hex or PEM. `pubkey_b64` is an alias. */
  pubkey: string;
  /** Also revoke the agent's other keys. */
  replace?: boolean;
  tenant?: string;
  /** The id of a registered agent. */
  agent_id: string;
}
export interface BindKeyOutput {
  agent_id: string;
  bound: boolean;
  key_id: string;
}
/** How far a conversation has been extracted. */
export interface Bookmark {
  /** A digest of the extracted turns, computed by the client. */
  digest: string;
  turns: number;
}
export interface BriefingInput {
  tenant?: string;
  /** The briefing's token budget. The default is 2500. */
  budget_tokens?: number;
  /** The working directory. */
  cwd?: string;
  /** The most memories to mention. The default is 10. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface BriefingOutput {
  handoff?: Handoff | null;
  /** The memories chosen for the briefing. The token budget may have cut the last ones from the text. */
  memories: Mention[];
  project: string;
  /** The briefing: the user's own words, and then the rest, fenced as untrusted history. Empty if there is nothing to report. */
  text: string;
  /** The briefing's estimated length in tokens. The estimate errs on the high side. */
  tokens: number;
}
export interface Handoff {
  /** The working directory. */
  cwd?: string | null;
  accepted?: Acceptance | null;
  files_touched: string[];
  /** The earlier handoff that the originating session started from. */
  follows?: string | null;
  from_agent: string;
  /** The id of the session that left the handoff. Absent if the handoff was created manually. */
  from_session_id?: string | null;
  next_steps: string[];
  open_questions: string[];
  /** The path of the originating session's page. */
  page?: string | null;
  /** The id of the originating session's record. */
  session?: string | null;
  state: HandoffState;
  to_agent?: string | null;
  written_at: Time;
  id: string;
  owner: string;
  project: string;
  /** Whether principals other than the owner may accept the handoff. */
  shared: boolean;
  summary: string;
  /** The start of the handoff's summary. */
  title: string;
}
export interface Mention {
  id: string;
  path?: string | null;
  title: string;
}
export interface BrowseInput {
  tenant?: string;
  /** Only memories that this agent wrote. */
  agent?: string;
  /** List archived and expired memories instead of live ones. */
  archived?: boolean;
  /** The previous page's `next_cursor`. A search with `query` returns only one page. */
  cursor?: string;
  /** What sort of thing a memory records. */
  kind?:
    | "observation"
    | "reflection"
    | "persona"
    | "concept"
    | "entity"
    | "claim"
    | "relation"
    | "event"
    | "conversation"
    | "decision"
    | "goal"
    | "plan"
    | "step"
    | "told"
    | "instruction"
    | "intervention";
  /** The most memories to return: 30 by default, and at most 50 with a query. */
  limit?: number;
  /** Only this namespace and those below it. */
  namespace?: string;
  /** Only memories that this principal owns. */
  owner?: string;
  /** A question or keywords. The last word may be incomplete, unless a space follows it. */
  query?: string;
  /** Only memories created at or after this time. */
  since?: string;
  tag?: string;
  /** How long a memory lives unless it is recalled: 6 hours, 7 days or for good. */
  tier?: "short" | "mid" | "long";
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
}
export interface BrowseOutput {
  memories: BrowsedMemory[];
  mode?: RecallMode | null;
  next_cursor?: string | null;
}
export interface BrowsedMemory {
  agent: string;
  archived: boolean;
  /** The start of the memory's text, or the passage that matches the query. */
  excerpt: string;
  feedback?: FeedbackSignal | null;
  id: string;
  kind: Kind;
  /** Whether the caller has the right to edit this memory. A policy may still refuse the edit. */
  may_change: boolean;
  may_delete: boolean;
  namespace: string;
  owner: string;
  scope: Scope;
  signed_by?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  updated_at: Time;
  /** The memory's version. Above 1, the last writer may differ from `owner` and `agent`; see `history`. */
  version: number;
  /** The ids of up to 16 memories with the same text. They rank after all other hits. */
  copies?: string[];
  /** The ids of newer memories that seem to replace this one, newest first. This is a guess from their texts. */
  possibly_outdated_by?: string[];
  /** How likely the memory is to answer the question, from 0 to 1. Unlike `score`, it can be compared across queries. */
  relevance?: number | null;
  /** Present if `relevance` is too low to rely on the memory as an answer. */
  weak?: boolean;
  explain?: Explanation | null;
  score?: number | null;
  /** In a search, the ids of the memories that supersede this one. */
  superseded_by?: string[];
}
/** A memory's score, broken into parts that add up to the total. */
export interface Explanation {
  /** The boost for giving a time or an amount, if the question asks for one. */
  answer_type: number;
  /** The adjustment, positive or negative, for the memory's kind, pinning, tags and feedback. */
  authority: number;
  /** The boost for also matching `context_tokens`. */
  context: number;
  /** The boost for a memory that dates from, or mentions, a time that the query names. */
  date: number;
  /** The boost from a match about the same entity, or from a top hit that names this memory's subject. */
  entities: number;
  /** The boost from a match that is linked to this memory. */
  links: number;
  /** The score for the semantic similarity between the query and the memory's closest passage. */
  meaning: number;
  /** The discount on a copy of a better hit, or on one of many turns from the same session. */
  repeats: number;
  /** The score from the cross-encoder reranker. */
  rerank: number;
  /** The boost from other matches in the same session. */
  session: number;
  /** The adjustment of a turn, by whether the query names its speaker and whether it is about its speaker. */
  speaker: number;
  /** The score from the memory's priority, access count, confidence, tier and recency. */
  standing: number;
  /** The boost that raises a memory to the score of one that it replaces. */
  successor: number;
  /** What the query's words in the title add, and the boost for being about a name in the query. */
  title: number;
  /** The BM25 score for the query's words in the text and tags. */
  words: number;
}
export interface BudgetReport {
  /** Whether the first memory alone exceeded the budget, and so was truncated. */
  budget_overflow: boolean;
  budget_tokens_remaining: number;
  budget_tokens_used: number;
  memories_dropped: number;
}
export interface BulkStoreInput {
  /** The memories, each written and signed like a single store request. `on_conflict` defaults to `keep`. */
  memories: {
    /** Who is writing. */
    agent_id?: string;
    /** The sources that it rests on. */
    citations?: {
      /** An instant, in RFC 3339. */
      accessed_at: string;
      /** SHA-256 of the source, in hex. */
      hash?: string;
      /** A range of bytes in a source. */
      span?: {
        end: number;
        start: number;
      };
      uri: string;
    }[];
    /** The clearance that a reader needs. `internal` by default. */
    classification?: "public" | "internal" | "confidential" | "secret";
    /** From 0 to 1; 1 by default. */
    confidence?: number;
    /** What the confidence rests on. */
    confidence_signals?: Record<string, unknown>;
    /** The text to remember, up to 64 KiB. */
    content: string;
    /** When it was said or signed. */
    created_at?: string;
    /** The entity that it is about. */
    entity_id?: string;
    /** When it expires, however often it is recalled. */
    expires_at?: string;
    /** What sort of thing a memory records. */
    kind?:
      | "observation"
      | "reflection"
      | "persona"
      | "concept"
      | "entity"
      | "claim"
      | "relation"
      | "event"
      | "conversation"
      | "decision"
      | "goal"
      | "plan"
      | "step"
      | "told"
      | "instruction"
      | "intervention";
    /** Where a goal, plan or step stands. */
    lifecycle_state?: "open" | "active" | "blocked" | "done" | "abandoned";
    /** Any JSON object. */
    metadata?: Record<string, unknown>;
    /** A project. In a repository, leave it out. */
    namespace?: string;
    /** If the title is taken: keep both, refuse, replace that text, or add " (2)". */
    on_conflict?: "keep" | "error" | "merge" | "version";
    /** Metadata whose keys mean nothing to the server, even `scope`. */
    own_metadata?: Record<string, unknown>;
    /** From 1 to 10; 5 by default. */
    priority?: number;
    /** `private` by default, or in a project, the project's. */
    scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
    /** Ed25519, in base64, in the envelope of ai-memory 0.10. */
    signature?: string;
    /** The channel through which a caller says that a memory came. */
    source?:
      | "user"
      | "nhi"
      | "claude"
      | "hook"
      | "api"
      | "cli"
      | "import"
      | "consolidation"
      | "system"
      | "chaos"
      | "notify";
    /** A range of bytes in a source. */
    source_span?: {
      end: number;
      start: number;
    };
    /** Where it came from, after `uri:`, `doc:` or `file:`. */
    source_uri?: string;
    /** Ids of memories that it corrects. */
    supersedes?: string[];
    /** Words to filter by later. */
    tags?: string[];
    /** `long` by default, which never expires. */
    tier?: "short" | "mid" | "long";
    /** By default, the start of the text. */
    title?: string;
    /** Seconds until it expires. */
    ttl_secs?: number;
    /** The end user to whom it belongs. */
    user_id?: string;
  }[];
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface BulkStoreOutput {
  /** How many rows were stored or merged. */
  created: number;
  /** The results of the rows that were refused. */
  errors: RowError[];
  ids: string[];
  /** The number of rows that repeated one of the caller's memories, and so added nothing. `created` excludes them. */
  known: number;
  /** The number of rows in `created` that were merged into a memory with the same title. */
  merged: number;
  /** The results of the rows that wait for approval. */
  pending?: RowHeld[];
  /** The result of each row, in request order. */
  results: RowResult[];
}
export interface RowError {
  code: ErrorCode;
  /** What went wrong, and what to do about it. */
  error: string;
  /** The row's zero-based position in the request. */
  index: number;
}
export interface RowHeld {
  action: Act;
  memory_id?: string | null;
  namespace: string;
  pending_id: string;
  reason: string;
  /** The status of a held request. `failed` means that the request was approved, but could no longer be carried out. */
  status: "pending" | "expired" | "rejected" | "failed" | "approved";
  index: number;
}
export interface RowStored {
  action: StoreAction;
  agent_id: string;
  attest_level: AttestLevel;
  /** Present if the request matched an existing memory, so that none was added. */
  duplicate?: boolean | null;
  expires_at?: Time | null;
  id: string;
  namespace: string;
  /** The ids of the newest other memories with the same title. They are kept, and rank after this memory. */
  same_title?: string[];
  /** The ids of the memories that this one supersedes, as the request asked. */
  supersedes?: string[];
  tier: Tier;
  title: string;
  version: number;
  index: number;
}
export interface CalibrateConfidenceInput {
  /** How many days of memories to report on. The default is 30. */
  days?: number;
  /** With `table`, the response also includes the report as text. */
  output_format?: "json" | "table";
  tenant?: string;
}
export interface CalibrateConfidenceOutput {
  report: CalibrationReport;
  table?: string | null;
}
export interface CalibrationReport {
  baselines: Baseline[];
  total_observations: number;
  window_days: number;
}
export interface CapabilitiesInput {
  tenant?: string;
  /** Describe only this family. */
  family?:
    | "core"
    | "lifecycle"
    | "graph"
    | "governance"
    | "power"
    | "meta"
    | "archive"
    | "other"
    | "sessions"
    | "project";
  /** With `family`, give each tool's arguments too. */
  include_schema?: boolean;
  /** Answer for this profile instead of the server's. */
  profile?: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface Overview {
  families: Families;
  features: Features;
  models: Models;
  profile: string;
  schema_version: string;
  summary: string;
  tier: FeatureTier;
  to_describe_to_user: string;
  tools: ToolStatus[];
  version: string;
}
export interface Families {
  always_on: string[];
  families: FamilyStatus[];
}
export interface FamilyStatus {
  loaded: boolean;
  name: Family;
  tool_count: number;
  tools: string[];
}
export interface Features {
  auto_tagging: boolean;
  contradiction_analysis: boolean;
  cross_encoder_reranking: boolean;
  hybrid_recall: boolean;
  keyword_search: boolean;
  query_expansion: boolean;
  semantic_search: boolean;
}
export interface Models {
  cross_encoder?: string | null;
  embedding?: string | null;
  /** The configured LLM. Being listed here does not mean that the LLM responds. */
  llm?: string | null;
}
export interface ToolStatus {
  /** Whether the caller may run the tool, even if the profile does not list it. */
  callable_now: boolean;
  family?: Family | null;
  /** Whether the active profile lists the tool. */
  loaded: boolean;
  name: string;
}
export interface FamilyTools {
  family: Family;
  loaded_under_active_profile: boolean;
  tools: NameOrDefinition[];
}
export interface ToolDefinition {
  description: string;
  inputSchema: Record<string, unknown>;
  name: string;
}
export interface CaptureTurnInput {
  content: string;
  /** Report whether the turn is already stored, and change nothing. */
  dry_run?: boolean;
  /** The host application, such as `claude-code`. */
  host_kind?: string;
  /** The host's base64 public key, which must be in `transcripts.host_keys`. */
  host_pubkey_b64?: string;
  /** The host's session id. With `host_turn_index` and `namespace`, it identifies the turn. */
  host_session_id: string;
  /** The host's base64 Ed25519 signature over the session id, turn index, role and content, joined by NUL. */
  host_signature_b64?: string;
  host_turn_index: number;
  /** The host application's version. */
  host_version?: string;
  /** Any JSON object. */
  metadata?: Record<string, unknown>;
  /** The namespace to store the turn in. */
  namespace?: string;
  /** The speaker's role, such as `user` or `assistant`. */
  role: string;
  /** When the message was sent. */
  timestamp_iso?: string;
  /** The tool calls made in the turn, as JSON objects. */
  tool_calls?: Record<string, unknown>[];
  tenant?: string;
}
export interface CaptureTurnOutput {
  attest_level: TurnAttestation;
  /** Whether the turn was already stored, so nothing changed. Different text for the same turn is stored as a separate memory. */
  dedup_hit: boolean;
  elapsed_ms: number;
  layer: string;
  memory_id: string;
}
export interface Check {
  detail: string;
  name: string;
  status: CheckStatus;
}
export interface CheckAgentActionInput {
  /** For `process_spawn`, the program's arguments. */
  args?: string[];
  /** For `process_spawn`, the program. */
  binary?: string;
  /** For `bash`, the command line. */
  command?: string;
  /** For `custom`, the name of the kind of action. */
  custom_kind?: string;
  /** The folder that a relative path starts from. */
  cwd?: string;
  /** The free space on the agent's disk, in GiB. The CLI measures it. */
  disk_free_gib?: number;
  /** For `network_request`, the host's name. */
  host?: string;
  kind: "bash" | "filesystem_write" | "network_request" | "process_spawn" | "custom";
  /** For `custom`, the namespace concerned. */
  namespace?: string;
  /** For `filesystem_write`, the file's path. */
  path?: string;
  /** For `custom`, the tier concerned. */
  tier?: "short" | "mid" | "long";
  /** For `custom`, the title concerned. */
  title?: string;
  tenant?: string;
}
export interface CheckAgentActionOutput {
  agent_id: string;
  decision: ActionVerdict;
  kind: ActionKind;
}
export interface CheckDuplicateInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** The text of the memory to check. */
  content: string;
  /** Look only in this namespace. */
  namespace?: string;
  /** The minimum similarity for a duplicate. The default is 0.85, and values below 0.5 count as 0.5. */
  threshold?: number;
  /** The title of the memory to check. */
  title?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface CheckDuplicateOutput {
  candidates_scanned: number;
  is_duplicate: boolean;
  mode: RecallMode;
  nearest?: SimilarMemory | null;
  /** The id of `nearest`, if it is a duplicate. */
  suggested_merge?: string | null;
  threshold: number;
}
export interface SimilarMemory {
  id: string;
  namespace: string;
  /** The similarity, from 0 to 1. */
  similarity: number;
  title: string;
}
export interface CheckpointCreateInput {
  /** An object with `resolvers` (who may resolve), plus `correlation_id` and `from_agent` for `external_signal`, or `actions_done` for `condition_predicate`. */
  condition?: Record<string, unknown>;
  /** The kind of condition that resolves a checkpoint. The default is `approval`. */
  condition_type?: "approval" | "external_signal" | "condition_predicate" | "deadline";
  /** Which of your agents is creating the checkpoint. */
  created_by?: string;
  /** The time, in Unix seconds, when a `deadline` checkpoint resolves or any other type expires. */
  deadline_at?: number;
  /** Any JSON to keep with the checkpoint. */
  metadata?: Record<string, unknown>;
  /** The namespace of the actions that the checkpoint will gate. */
  namespace: string;
  /** A one-line summary of what the checkpoint waits for. */
  title: string;
  tenant?: string;
}
export interface CheckpointCreateOutput {
  checkpoint: Checkpoint;
  id: string;
}
export interface CheckpointQueryInput {
  tenant?: string;
  /** The kind of condition that resolves a checkpoint. The default is `approval`. */
  condition_type?: "approval" | "external_signal" | "condition_predicate" | "deadline";
  /** The most results to return. */
  limit?: number;
  /** The exact namespace to list. */
  namespace: string;
  state?: "pending" | "resolved" | "rejected" | "expired";
}
export interface CheckpointQueryOutput {
  checkpoints: Checkpoint[];
}
export interface CheckpointResolveInput {
  /** Any JSON that says what was decided. */
  resolution?: Record<string, unknown>;
  /** The reason for the verdict. */
  resolution_note?: string;
  /** Which of your agents is deciding. The resolver is always your principal. */
  resolved_by?: string;
  state: "pending" | "resolved" | "rejected" | "expired";
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface CheckpointResolveOutput {
  attest_level: Vouching;
  checkpoint: Checkpoint;
}
export interface CheckpointVerifyInput {
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface CheckpointVerifyOutput {
  checkpoint?: Checkpoint | null;
  /** Whether the checkpoint has a verdict with a valid signature from its resolver, or else from a trusted site. */
  verified: boolean;
}
export interface CitedAnswer {
  /** The ids of the memories on which the answer rests. With none, memory does not have the answer. */
  citations: string[];
  text: string;
}
export interface ClusterInput {
  tenant?: string;
}
export interface ClusterOutput {
  enabled: boolean;
  note?: string | null;
  peers: PeerStatus[];
  /** The pin of this site's client certificate. */
  pin?: string | null;
  /** How many sites must have a write before it is acknowledged, when all peers are enrolled for that write. */
  quorum_writes: number;
  site: string;
}
export interface PeerStatus {
  caught_up_at?: Time | null;
  /** A description of the problem with the peer, if any. */
  detail?: string | null;
  heard_at?: Time | null;
  /** How many of the peer's journal entries this site has not read. Their records may already have arrived by push. */
  lag?: number | null;
  /** How many of this site's journal entries the peer has not read. */
  lag_there?: number | null;
  name: string;
  /** How many records are quarantined: the peer's that this site refused, plus this site's that the peer refused. */
  quarantined: number;
  /** Whether this site can reach the peer. Null for a peer that only makes outgoing connections. */
  reachable?: boolean | null;
  site?: string | null;
  url?: string | null;
}
export interface Companion {
  content: string;
  id: string;
  namespace: string;
  reflection_depth: number;
  /** The reflection's ranking score, from 0 to 2: up to 1 for recency, plus up to 1 for how often it was recalled. */
  score: number;
  title: string;
}
export interface Compared {
  /** This site's digest of the records that it may receive from the peer or, if it may receive none, of those it may send. */
  digest_here: string;
  digest_there: string;
  equal: boolean;
  /** How many records this site lacks, or holds in a different state. */
  lacking_here: number;
  lacking_there: number;
  records_here: number;
  records_there: number;
  refused: number;
  /** How many records the repair changed at either site. `refused` counts those that it could not change. */
  repaired: number;
  peer: string;
  tenant: string;
}
export interface ComparisonFailure {
  detail: string;
}
export interface Conflict {
  kind: ConflictKind;
  /** The conflicting versions. The first is the one that reads currently return. */
  versions: ConflictVersion[];
}
export interface ConflictVersion {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  /** The change that made this revision: `store`, `merge`, `update`, `promote`, `archive`, `restore`, `grant`, `revoke`, `reown`, `resolve`, `purge` or `import`. */
  action: string;
  attest_level: AttestLevel;
  /** The agent that made this revision. */
  author: string;
  parents: string[];
  /** The principal that the authoring agent acted for. */
  principal: string;
  /** The signature, its key's id, and what is needed to verify it again. */
  proof?: Record<string, unknown> | null;
  revision: string;
  updated_at: Time;
  /** The memory's id. */
  id: string;
  /** The site where this version was written. */
  site: string;
}
export interface ConflictResolveInput {
  /** The id, or id prefix, of the revision to keep. The default is the head revision. */
  revision?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface ConflictResolveOutput {
  id: string;
  resolved?: ConflictKind | null;
  version: number;
}
export interface ConflictsInput {
  tenant?: string;
  /** The most conflicts to return. The default is 50. */
  limit?: number;
  /** Only in or below this namespace. */
  namespace?: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface ConflictsOutput {
  conflicts: Conflict[];
  count: number;
}
export interface ConsolidateInput {
  /** The id of the calling agent. */
  agent_id?: string;
  /** For a session, return the pages without writing them. */
  dry_run?: boolean;
  /** The ids, or unique id prefixes, of 2 to 100 memories to merge. */
  ids?: string[];
  /** What to look for in the session. */
  instructions?: string;
  /** If `false`, write only the session's summary page. */
  multi_page?: boolean;
  /** The new memory's namespace. The default is the sources' namespace, or `global` if they differ. */
  namespace?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The agent's id for the session. The default is the latest session. */
  session_id?: string;
  /** The new memory's text. By default the LLM writes it, or else the sources' texts are joined. */
  summary?: string;
  /** The new memory's tier. The default is `long`. */
  tier?: "short" | "mid" | "long";
  /** The new memory's title. The default is the start of `summary`, or else the first source's title. */
  title?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface Consolidated {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  /** How many memories the new memory replaces. */
  consolidated: number;
  content: string;
  expires_at?: Time | null;
  id: string;
  memory: Memory;
  namespace: string;
  scope: Scope;
  /** The new memory's text. `content` repeats it, as in ai-memory 0.10. */
  summary: string;
  title: string;
}
export interface SessionConsolidated {
  dry_run: boolean;
  pages: LessonPage[];
  session_id: string;
  summary: string;
}
export interface LessonPage {
  body: string;
  path: string;
  /** Why the page is not written. */
  skipped?: string | null;
  title: string;
}
export interface ContextMemory {
  /** As much of the memory's text as the context has. */
  content: string;
  created_at: Time;
  id: string;
  section: ContextSection;
}
export interface ContradictionsInput {
  tenant?: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** The most memories to compare. The default is 50, and the maximum 100. */
  limit?: number;
  /** Compare only memories in this namespace. */
  namespace?: string;
  /** Words that the memories must all have. Give this, `namespace`, or both. */
  topic?: string;
}
export interface ContradictionsOutput {
  links: Disagreement[];
  memories: Memory[];
}
export interface Disagreement {
  relation: Relation;
  source_id: string;
  /** Whether the disagreement is a guess rather than a stored link: the two memories have similar titles and different texts. */
  synthesized: boolean;
  target_id: string;
}
export interface Conversation {
  conversation_id: string;
  /** Whether the conversation's turns are stored. */
  is_mined: boolean;
  notes: number;
  /** The tool that the conversation came from, such as `claude-code`. */
  source?: string | null;
  started_at: Time;
  title?: string | null;
}
export interface ConversationGetInput {
  tenant?: string;
  conversation_id: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface ConversationGetOutput {
  /** The conversation's first 1000 turns. A long turn is split into parts. */
  turns: MinedTurn[];
}
export interface MinedTurn {
  id: string;
  said_at: Time;
  speaker: string;
  text: string;
}
export interface ConversationListInput {
  tenant?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface ConversationListOutput {
  /** The conversations, newest first. */
  conversations: Conversation[];
}
export interface CurateInput {
  /** List the steps, change nothing, and call no LLM. */
  dry_run?: boolean;
  exclude_namespaces?: string[];
  /** Curate only in and below these namespaces. */
  include_namespaces?: string[];
  /** The most steps to try. This, `include_namespaces` and `exclude_namespaces` default to the curator's settings. */
  max_ops?: number;
  /** Run only steps of these kinds. */
  only?: ("merge" | "contradiction" | "tag" | "priority" | "atomise" | "reflect")[];
  /** Make this the site that curates the tenant. */
  take_over?: boolean;
  tenant?: string;
}
export interface CurateOutput {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  /** How many steps changed something. In a dry run, how many might. */
  done: number;
  dry_run: boolean;
  elapsed_ms: number;
  memories_scanned: number;
  /** Whether work is left for another pass. */
  more: boolean;
  /** The id of the pass. Use it to roll back the whole pass. */
  pass_id: string;
  /** The kinds of step that were skipped because there is no LLM. */
  skipped: StepKind[];
  /** The first 1000 steps, excluding those that found nothing to do. */
  steps: CuratorStep[];
}
export interface CuratorStep {
  at: Time;
  id: string;
  kind: StepKind;
  /** The ids of the memories that the step changed or created or, if there are none, that it examined. */
  memory_ids: string[];
  pass_id: string;
  reason?: string | null;
  status: StepStatus;
}
export interface CuratorRollbackInput {
  /** The id of the step or whole pass to roll back. */
  id?: string;
  /** How many of the latest steps to roll back, instead of `id`. */
  last?: number;
  tenant?: string;
}
export interface CuratorRollbackOutput {
  /** How many steps could not be undone. Each has its `reason` in `steps`. */
  kept: number;
  /** The first 1000 steps, starting with those that could not be undone. */
  steps: CuratorStep[];
  undone: number;
}
export interface CuratorStepsInput {
  tenant?: string;
  /** The most steps to return. The default is 50. */
  limit?: number;
}
export interface CuratorStepsOutput {
  steps: CuratorStep[];
}
export interface Day {
  count: number;
  start: Time;
}
export interface DeadLetter {
  correlation_id: string;
  event_id: string;
  event_type: EventKind;
  failed_at: Time;
  last_error: string;
  retry_count: number;
  subscription_id: string;
}
export interface DeleteInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface DeleteOutput {
  deleted: boolean;
  id: string;
  /** The ids of the memories derived from the deleted one, which were archived as a result. */
  withdrawn?: string[];
}
export interface DeletePageInput {
  tenant?: string;
  /** The page's path, or a memory's id. */
  path: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface DeletePageOutput {
  deleted: boolean;
  id: string;
  /** How many observations and handoffs were deleted with the page. */
  records_deleted: number;
}
export interface Dependent {
  id: string;
  namespace: string;
}
export interface DependentsOfInvalidatedInput {
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  tenant?: string;
}
export interface DependentsOfInvalidatedOutput {
  count: number;
  dependents: Dependent[];
  memory_id: string;
}
export interface DerefInput {
  tenant?: string;
  /** The `ref_id` that `offload` returned. */
  ref_id: string;
}
export interface DerefOutput {
  content: string;
  ref_id: string;
  sha256: string;
  stored_at: UnixTime;
}
export interface DetectContradictionInput {
  /** The first memory's id, or a unique prefix of it. */
  id_a: string;
  /** The second memory's id, or a unique prefix of it. */
  id_b: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface DetectContradictionOutput {
  contradicts: boolean;
  memory_a: TitledMemory;
  memory_b: TitledMemory;
}
export interface TitledMemory {
  id: string;
  title: string;
}
export interface DoctorInput {
  tenant?: string;
}
export interface DoctorOutput {
  checks: Check[];
  /** The number of failed checks. If there are any, the command exits with status 1. */
  failures: number;
  warnings: number;
}
export interface DocumentDeleteInput {
  tenant?: string;
  /** The document's id, which each part has in `metadata.document.id`. */
  id: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface DocumentDeleteOutput {
  deleted: boolean;
  id: string;
  parts: number;
}
export interface DocumentGetInput {
  tenant?: string;
  /** The document's id, which each part has in `metadata.document.id`. */
  id: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface DocumentGetOutput {
  created_at: Time;
  id: string;
  metadata: Record<string, unknown>;
  namespace: string;
  parts: number;
  title: string;
  user_id?: string | null;
  content: string;
  /** How many parts `content` lacks, because they were deleted singly or have not yet come from another site. */
  missing_parts: number;
}
export interface DocumentListInput {
  tenant?: string;
  /** 100 by default. */
  limit?: number;
  /** Only this namespace. */
  namespace?: string;
  /** How many to skip. */
  offset?: number;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface DocumentListOutput {
  count: number;
  /** The newest first. */
  documents: DocumentSummary[];
}
export interface DocumentSummary {
  created_at: Time;
  id: string;
  metadata: Record<string, unknown>;
  namespace: string;
  parts: number;
  title: string;
  user_id?: string | null;
}
export interface DocumentStoreInput {
  /** Up to 32 MiB of Markdown or plain text. */
  content: string;
  /** Your own keys, for every part. */
  metadata?: Record<string, unknown>;
  namespace?: string;
  /** `private` by default, or in a project, the project's. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  tags?: string[];
  /** With the namespace and the user, the title identifies the document. */
  title: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface DocumentStoreOutput {
  id: string;
  namespace: string;
  parts: number;
  /** Whether secrets or control characters were removed. */
  redacted: boolean;
  /** Whether it took the place of a document with the same title. */
  replaced: boolean;
  title: string;
}
export interface Drawn {
  facts: string[];
  kind: Kind;
  tags: string[];
}
export interface EarlierVersion {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  memory_id: string;
  updated_at: Time;
}
export interface EntityGetByAliasInput {
  tenant?: string;
  /** Any of the entity's names. */
  alias: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** The namespace to search. Without it, the newest entity with that name is returned. */
  namespace?: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface EntityGetByAliasOutput {
  aliases: string[];
  canonical_name?: string | null;
  entity_id?: string | null;
  namespace?: string | null;
  found: boolean;
}
export interface EntityRegisterInput {
  /** The id of the calling agent. */
  agent_id?: string;
  /** Other names for the entity, which are added to its existing aliases. */
  aliases?: string[];
  /** The entity's main name, which becomes its title. */
  canonical_name: string;
  /** A JSON object to merge into the entity's metadata. */
  metadata?: Record<string, unknown>;
  /** The entity's namespace. */
  namespace: string;
  /** The scope of a new entity, as for any memory. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface EntityRegisterOutput {
  aliases: string[];
  canonical_name?: string | null;
  entity_id?: string | null;
  namespace?: string | null;
  created: boolean;
}
/** An event in the store, without any memory content. Each kind of event adds fields, such as `title` or `pending_id`. */
export interface Event {
  agent_id: string;
  event: EventKind;
  id: string;
  memory_id?: string | null;
  namespace: string;
  occurred_at: Time;
  principal: string;
}
export interface EventsInput {
  tenant?: string;
  /** Start after this point: an event's id, a `next_cursor`, or `now`. */
  after?: string;
  /** The most events to return. The default is 100. */
  limit?: number;
  /** Only events in or below this namespace. */
  namespace?: string;
  /** Start at this time instead of at `after`. With neither, the latest events are returned. */
  since?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only events of these kinds. */
  types?: (
    | "memory_store"
    | "memory_update"
    | "memory_promote"
    | "memory_archive"
    | "memory_restore"
    | "memory_expire"
    | "memory_delete"
    | "memory_consolidated"
    | "memory_link_created"
    | "memory_link_invalidated"
    | "memory_link_removed"
    | "approval_requested"
    | "approval_decided"
    | "pending_action_expired"
    | "action_create"
    | "action_add_edge"
    | "action_claim"
    | "action_start"
    | "action_done"
    | "action_fail"
    | "action_abandon"
    | "lease_acquire"
    | "lease_renew"
    | "lease_release"
    | "lease_expire"
    | "signal_send"
    | "signal_read"
    | "signal_ack"
    | "checkpoint_create"
    | "checkpoint_resolve"
    | "checkpoint_reject"
    | "checkpoint_expire"
    | "routine_create"
    | "routine_freeze"
    | "routine_run"
  )[];
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface EventsOutput {
  count: number;
  events: Event[];
  has_more: boolean;
  /** The cursor to pass as `after` in the next call. */
  next_cursor: string;
  /** Whether `after` came from another site or predates a restore. If so, events may have been missed. */
  reset: boolean;
}
export interface ExpandQueryInput {
  /** The question or keywords to expand. */
  query: string;
  tenant?: string;
}
export interface ExpandQueryOutput {
  expanded_terms: string[];
  original: string;
}
export interface ExportForensicBundleInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  /** Also include the memories that this memory reflects on or derives from, recursively. */
  include_reflections?: boolean;
  /** Also include the transcripts that the bundled memories came from. */
  include_transcripts?: boolean;
}
export interface ExportForensicBundleOutput {
  /** The tar file, in base64. */
  bundle: string;
  memories: number;
  memory_id: string;
  signer: string;
}
export interface ExportPageInput {
  tenant?: string;
  /** The `next_cursor` of the previous page. */
  cursor?: string;
  /** Export only this namespace and those below it, without history. */
  namespace?: string;
  /** Omit the `records` section, which holds history, signatures and permissions. */
  no_history?: boolean;
}
export interface ExportPageOutput {
  items: Record<string, unknown>[];
  /** The cursor for the next page. Absent on the last page. */
  next_cursor?: string | null;
  section: ExportSection;
  tenant_id: string;
  tenant_name: string;
}
export interface ExportReflectionInput {
  format?: "md" | "json";
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  tenant?: string;
}
export interface ExportReflectionOutput {
  content: string;
  /** A relative path for the file that is safe on every operating system. */
  suggested_filename: string;
}
export interface Extract {
  /** What else was considered. */
  alternatives?: string | null;
  content: string;
  /** The situation in which the note arose. */
  context?: string | null;
  /** What follows from it. */
  impact?: string | null;
  /** Why this was chosen. */
  reasoning?: string | null;
  /** The conversation's title. */
  conversation?: string | null;
  conversation_id?: string | null;
  /** The source of the conversation, such as `claude-code`. */
  mined_from?: string | null;
  /** The number of the turn within the conversation, counting from 1. */
  turn?: number | null;
  author: string;
  date: Time;
  feedback?: FeedbackSignal | null;
  /** Whether a newer note in this response has the same title but different text. */
  has_newer_namesake?: boolean;
  /** Whether another site has made a conflicting edit to the note. `conflicts` shows both versions. */
  in_conflict?: boolean;
  /** Whether the note was inferred from a conversation, and has been neither confirmed nor repeated. */
  inferred?: boolean;
  resolved: boolean;
  /** The ids of the memories that supersede this note. */
  superseded_by?: string[];
  title: string;
  type?: NoteType | null;
  id: string;
  status: KeyedStatus;
}
export interface FederationAdoptInput {
  /** The id of the lost site, which must have stopped permanently. */
  site: string;
  tenant?: string;
}
export interface FederationAdoptOutput {
  adopted: number;
}
export interface FederationQuarantineInput {
  tenant?: string;
  /** The most records to return. The default is 100. */
  limit?: number;
}
export interface FederationQuarantineOutput {
  count: number;
  /** The quarantined records, grouped by tenant and oldest first. */
  records: Quarantined[];
}
export interface Quarantined {
  detail: string;
  direction: Direction;
  peer: string;
  /** The record's kind and key. */
  record: string;
  refused_at: Time;
  tenant: string;
}
export interface FederationRepairInput {
  tenant?: string;
}
export interface FederationRepairOutput {
  compared: Compared[];
  ok: boolean;
  problem_count: number;
  /** The reasons why some comparisons could not be made. */
  problems: ComparisonFailure[];
}
export interface FederationStatusInput {
  tenant?: string;
}
export interface FederationStatusOutput {
  enabled: boolean;
  note?: string | null;
  peers: PeerStatus[];
  /** The pin of this site's client certificate. */
  pin?: string | null;
  /** How many sites must have a write before it is acknowledged, when all peers are enrolled for that write. */
  quorum_writes: number;
  site: string;
}
export interface FederationVerifyInput {
  tenant?: string;
}
export interface FederationVerifyOutput {
  compared: Compared[];
  ok: boolean;
  problem_count: number;
  /** The reasons why some comparisons could not be made. */
  problems: ComparisonFailure[];
}
export interface FeedbackInput {
  /** The page's path, or a memory's id. */
  path: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Why the page has this rating. */
  reason?: string;
  signal: "helpful" | "not_helpful" | "stale" | "wrong";
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface FeedbackOutput {
  feedback?: FeedbackSignal | null;
  /** The id of the memory that holds the page. */
  id: string;
  /** Whether another site has made a conflicting edit. `conflicts` shows both versions. */
  in_conflict?: boolean;
  kind: PageKind;
  /** The page's path. Null for a memory that is not a page; use its id in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** The id of this version of the page, to pass as `expected_page_id`. */
  page_id: string;
  salience: number;
  tags: string[];
  tier?: PageTier | null;
}
export interface FinalizeSessionInput {
  /** Match only sessions of this agent, such as `codex`. */
  agent?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The agent's id for the session. The default is the latest session. */
  session_id?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface FinalizeSessionOutput {
  agent: string;
  handoff_id?: string | null;
  /** The path of the session's page. */
  path?: string | null;
  session_id: string;
  /** Whether a summary was written. False if the session had no prompt or tool use, or nothing new since it last ended. */
  summarised: boolean;
}
export interface FindPathsInput {
  /** Also follow links that are no longer valid. */
  include_invalidated?: boolean;
  /** The most links in a path. The default is 4, and the maximum 7. */
  max_depth?: number;
  /** The most paths to return. The default is 10, and the maximum 50. */
  max_results?: number;
  /** The memory to start from. */
  source_id: string;
  /** The memory to reach. */
  target_id: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface FindPathsOutput {
  count: number;
  /** The paths found. Each is a list of memory ids that includes both ends. */
  paths: string[][];
  source_id: string;
  target_id: string;
  /** Whether a path may have been missed, because the search hit a limit or a memory with very many links. */
  truncated: boolean;
}
export interface ForgetInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** Report what would be forgotten, and change nothing. */
  dry_run?: boolean;
  /** Also include other principals' private memories. Admins only; the access is journalled. */
  include_private?: boolean;
  /** Only this namespace. In a repository, the default is the repository's project. */
  namespace?: string;
  /** Only memories that have all of these words. */
  pattern?: string;
  /** Only this tier. */
  tier?: "short" | "mid" | "long";
  tenant?: string;
}
export interface ForgetOutput {
  /** The reason for the first refusal. */
  refusal?: string | null;
  /** How many memories were left unchanged by a refusal. */
  refused?: number | null;
  /** Whether the memories were archived. False if they were erased because `archive_on_gc` is off. */
  archived: boolean;
  /** The number of memories forgotten, including those that went to the archive. Clients of ai-memory 0.10 expect this field name. */
  deleted: number;
  deleted_ids: string[];
  dry_run: boolean;
  /** In a dry run, the memories that would be forgotten. */
  rows: ForgottenMemory[];
  /** Whether more memories matched than the 100 that are listed. */
  truncated: boolean;
  /** The ids of the memories derived from the forgotten ones, which were archived as a result. */
  withdrawn?: string[];
  would_delete?: number | null;
}
export interface ForgottenMemory {
  id: string;
  namespace: string;
  title: string;
}
export interface ForgetSweepInput {
  /** Report what would change, and change nothing. */
  dry_run?: boolean;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface ForgetSweepOutput {
  /** The reason for the first refusal. */
  refusal?: string | null;
  /** How many memories were left unchanged by a refusal. */
  refused?: number | null;
  archived: number;
  dry_run: boolean;
  /** The first 100 pages that were archived or purged. */
  pages: PageHead[];
  /** The number of pages that faded long ago and were erased by this sweep. */
  purged: number;
}
/** A page's summary fields. Other memories are shown in the same form. */
export interface PageHead {
  feedback?: FeedbackSignal | null;
  /** The id of the memory that holds the page. */
  id: string;
  /** Whether another site has made a conflicting edit. `conflicts` shows both versions. */
  in_conflict?: boolean;
  kind: PageKind;
  /** The page's path. Null for a memory that is not a page; use its id in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
}
export interface GcInput {
  /** Count the memories that would be collected, and change nothing. */
  dry_run?: boolean;
  tenant?: string;
}
export interface GcOutput {
  collected: number;
  dry_run: boolean;
  /** The same number as `collected`, under the name used by the REST API of ai-memory 0.10. */
  expired_deleted: number;
}
export interface GetInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface GetLinksInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface GetLinksOutput {
  count: number;
  links: AttestedLink[];
  /** Whether the list reached the page size limit, so that more links may exist. */
  truncated: boolean;
}
export interface GetOutput {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  feedback?: FeedbackSignal | null;
  /** The principals with whom the owner has shared the memory, and the permission of each. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  /** The keys of `metadata` that were given as the caller's own. */
  own_metadata?: Record<string, unknown> | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Concurrent revisions from other sites that conflict with this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** The signer of the memory's text. By contrast, `metadata.agent_id` is only the name that the writer claimed. */
  signed_by?: string | null;
  /** The ids of the memories that supersede this one. Only some reads fill this in. */
  superseded_by?: string[];
  updated_at: Time;
  links: AttestedLink[];
  memory: Memory;
}
export interface GetTaxonomyInput {
  tenant?: string;
  /** How many namespace levels to show. The default and maximum are 8. */
  depth?: number;
  /** The most namespaces to return, largest first. The default is 1000, and the maximum 10,000. */
  limit?: number;
  /** Only this namespace and those below it. */
  namespace_prefix?: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface GetTaxonomyOutput {
  /** The total number of memories, including those in namespaces that `limit` left out. */
  total_count: number;
  tree: TaxonomyNode;
  truncated: boolean;
}
export interface TaxonomyNode {
  children: TaxonomyNode[];
  /** How many memories are in this namespace, excluding those below it. */
  count: number;
  /** The last segment of the namespace's path. */
  name: string;
  namespace: string;
  subtree_count: number;
}
/** A permission on a namespace and all namespaces below it. */
export interface Grant {
  namespace: string;
  permission: Permission;
}
export interface GrantAddInput {
  /** The grant's namespace, including all namespaces below it. */
  namespace: string;
  /** The level of access. The default is `read`, and `write` includes `read`. */
  permission?: "read" | "write";
  /** The principal's id. */
  principal: string;
  tenant?: string;
}
export interface GrantAddOutput {
  namespace: string;
  permission: Permission;
  principal: string;
  /** Whether the principal was unknown before this request. */
  is_new_principal: boolean;
}
export interface GrantInput {
  /** The id of the principal that the grant is for. */
  agent_id: string;
  /** The level of access. The default is `read`, and `write` includes `read`. */
  permission?: "read" | "write";
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface GrantListInput {
  tenant?: string;
}
export interface GrantListOutput {
  count: number;
  grants: NamespaceGrant[];
}
export interface NamespaceGrant {
  namespace: string;
  permission: Permission;
  principal: string;
}
export interface GrantOutput {
  /** Each principal that the memory is now shared with, and that principal's permission. */
  grants: Record<string, unknown>;
  id: string;
}
export interface GrantRemoveInput {
  tenant?: string;
  /** The grant's namespace, including all namespaces below it. */
  namespace: string;
  /** The principal's id. */
  principal: string;
}
export interface GrantRemoveOutput {
  namespace: string;
  permission: Permission;
  principal: string;
}
export interface HandoffAcceptInput {
  /** The working directory. */
  cwd?: string;
  /** Accept only the handoff with this id. */
  handoff_id?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface HandoffAcceptOutput {
  handoff?: Handoff | null;
  status: HandoffStatus;
}
export interface HandoffBeginInput {
  /** The working directory. */
  cwd?: string;
  /** The files that were changed. */
  files_touched?: string[];
  /** What the next session should do. */
  next_steps?: string[];
  /** What is still undecided. */
  open_questions?: string[];
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** `false` hides the handoff from the project's other members. */
  shared?: boolean;
  /** What was done, and what was tried without success. */
  summary: string;
  /** The only agent whose new session takes the handoff, such as `codex`. */
  to_agent?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface HandoffBeginOutput {
  /** The working directory. */
  cwd?: string | null;
  accepted?: Acceptance | null;
  files_touched: string[];
  /** The earlier handoff that the originating session started from. */
  follows?: string | null;
  from_agent: string;
  /** The id of the session that left the handoff. Absent if the handoff was created manually. */
  from_session_id?: string | null;
  next_steps: string[];
  open_questions: string[];
  /** The path of the originating session's page. */
  page?: string | null;
  /** The id of the originating session's record. */
  session?: string | null;
  state: HandoffState;
  to_agent?: string | null;
  written_at: Time;
  id: string;
  owner: string;
  project: string;
  /** Whether principals other than the owner may accept the handoff. */
  shared: boolean;
  summary: string;
  /** The start of the handoff's summary. */
  title: string;
}
export interface HandoffCancelInput {
  tenant?: string;
  /** The id of the handoff to cancel. */
  handoff_id: string;
}
export interface HandoffCancelOutput {
  /** The working directory. */
  cwd?: string | null;
  accepted?: Acceptance | null;
  files_touched: string[];
  /** The earlier handoff that the originating session started from. */
  follows?: string | null;
  from_agent: string;
  /** The id of the session that left the handoff. Absent if the handoff was created manually. */
  from_session_id?: string | null;
  next_steps: string[];
  open_questions: string[];
  /** The path of the originating session's page. */
  page?: string | null;
  /** The id of the originating session's record. */
  session?: string | null;
  state: HandoffState;
  to_agent?: string | null;
  written_at: Time;
  id: string;
  owner: string;
  project: string;
  /** Whether principals other than the owner may accept the handoff. */
  shared: boolean;
  summary: string;
  /** The start of the handoff's summary. */
  title: string;
}
export interface HandoffListInput {
  tenant?: string;
  /** The most items to return. The default is 10. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  state?: "open" | "accepted" | "expired";
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface HandoffListOutput {
  count: number;
  handoffs: Handoff[];
}
export type HealthInput = Record<string, never>;
export interface HealthOutput {
  embedder: ModelStatus;
  /** The number of memories waiting to be embedded. Absent if the embedder is off or unavailable, and in the probe of a daemon that requires credentials. */
  embedding_backlog?: number | null;
  reranker: ModelStatus;
  tier: FeatureTier;
  /** The database backend: `sqlite` or `postgres`. */
  database: string;
  embedder_ready: boolean;
  federation_enabled: boolean;
  service: string;
  status: string;
  version: string;
}
export interface ModelStatus {
  /** The model's name. Absent if the model is turned off. */
  model?: string | null;
  state: ModelState;
}
export interface HistoryInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
  /** The most revisions to return. The default is 50. */
  limit?: number;
  /** The number of revisions to skip. */
  offset?: number;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface HistoryOutput {
  count: number;
  id: string;
  revisions: PastRevision[];
}
export interface PastRevision {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  /** The change that made this revision: `store`, `merge`, `update`, `promote`, `archive`, `restore`, `grant`, `revoke`, `reown`, `resolve`, `purge` or `import`. */
  action: string;
  attest_level: AttestLevel;
  /** The agent that made this revision. */
  author: string;
  parents: string[];
  /** The principal that the authoring agent acted for. */
  principal: string;
  /** The signature, its key's id, and what is needed to verify it again. */
  proof?: Record<string, unknown> | null;
  revision: string;
  updated_at: Time;
}
/** An operator's hook. Unknown keys are refused, so that a misspelt `fail_mode` cannot make the hook fail open. */
export interface Hook {
  command: string;
  enabled?: boolean | null;
  event: HookEvent;
  fail_mode?: FailMode;
  mode?: HookMode | null;
  namespace?: string | null;
  priority?: number;
  timeout_ms?: number | null;
}
export interface HookListInput {
  tenant?: string;
}
export interface HookListOutput {
  enforce_mode: Enforcement;
  hooks: Hook[];
  required_events: HookEvent[];
}
export interface ImportInput {
  archived?: {
    access_count?: number;
    archive_reason?: string;
    /** An instant, in RFC 3339. */
    archived_at?: string;
    cid?: string;
    citations?: {
      /** An instant, in RFC 3339. */
      accessed_at: string;
      /** SHA-256 of the source, in hex. */
      hash?: string;
      /** A range of bytes in a source. */
      span?: {
        end: number;
        start: number;
      };
      uri: string;
    }[];
    /** Only its owner, and principals with at least this clearance, can read a memory. */
    classification?: "public" | "internal" | "confidential" | "secret";
    confidence?: number;
    /** An instant, in RFC 3339. */
    confidence_decayed_at?: string;
    confidence_signals?: Record<string, unknown>;
    confidence_source?:
      "default" | "caller_provided" | "auto_derived" | "calibrated" | "decayed" | "curator_derived";
    content: string;
    /** An instant, in RFC 3339. */
    created_at?: string;
    entity_id?: string;
    /** An instant, in RFC 3339. */
    expires_at?: string;
    /** What set a memory's expiry. Recalls extend an expiry set by the `tier`, but never one set by the `caller`. */
    expiry_source?: "tier" | "caller";
    files?: {
      executable?: boolean;
      path: string;
      /** The file's SHA-256 hash, in hex. */
      sha256: string;
      size: number;
      /** The file's contents, compressed with zstd and encoded in base64. */
      zstd: string;
    }[];
    grants?: Record<string, unknown>;
    id: string;
    /** An instant, in RFC 3339. */
    last_accessed_at?: string;
    lifecycle_state?: string;
    /** What sort of thing a memory records. */
    memory_kind?:
      | "observation"
      | "reflection"
      | "persona"
      | "concept"
      | "entity"
      | "claim"
      | "relation"
      | "event"
      | "conversation"
      | "decision"
      | "goal"
      | "plan"
      | "step"
      | "told"
      | "instruction"
      | "intervention";
    metadata?: Record<string, unknown>;
    namespace?: string;
    owner?: string;
    persona_version?: number;
    priority?: number;
    reflection_depth?: number;
    source?: string;
    /** A range of bytes in a source. */
    source_span?: {
      end: number;
      start: number;
    };
    source_uri?: string;
    tags?: string[];
    /** How long a memory lives unless it is recalled: 6 hours, 7 days or for good. */
    tier?: "short" | "mid" | "long";
    title?: string;
    /** An instant, in RFC 3339. */
    updated_at?: string;
    user_id?: string;
    version?: number;
  }[];
  /** The export's fingerprint, which shows whether the export was edited. */
  fingerprint?: string;
  links?: {
    /** An instant, in RFC 3339. */
    created_at?: string;
    observed_by?: string;
    /** The relation of a link's source memory to its target. */
    relation?:
      | "related_to"
      | "supersedes"
      | "contradicts"
      | "derived_from"
      | "reflects_on"
      | "derives_from"
      | "decomposes_into"
      | "depends_on"
      | "advances";
    /** The link's signature. It is kept only if made with this site's key, or a key that the audit trusts. */
    signature?: number[];
    source_id: string;
    target_id: string;
    /** An instant, in RFC 3339. */
    valid_from?: string;
    /** An instant, in RFC 3339. */
    valid_until?: string;
  }[];
  memories?: {
    access_count?: number;
    archive_reason?: string;
    /** An instant, in RFC 3339. */
    archived_at?: string;
    cid?: string;
    citations?: {
      /** An instant, in RFC 3339. */
      accessed_at: string;
      /** SHA-256 of the source, in hex. */
      hash?: string;
      /** A range of bytes in a source. */
      span?: {
        end: number;
        start: number;
      };
      uri: string;
    }[];
    /** Only its owner, and principals with at least this clearance, can read a memory. */
    classification?: "public" | "internal" | "confidential" | "secret";
    confidence?: number;
    /** An instant, in RFC 3339. */
    confidence_decayed_at?: string;
    confidence_signals?: Record<string, unknown>;
    confidence_source?:
      "default" | "caller_provided" | "auto_derived" | "calibrated" | "decayed" | "curator_derived";
    content: string;
    /** An instant, in RFC 3339. */
    created_at?: string;
    entity_id?: string;
    /** An instant, in RFC 3339. */
    expires_at?: string;
    /** What set a memory's expiry. Recalls extend an expiry set by the `tier`, but never one set by the `caller`. */
    expiry_source?: "tier" | "caller";
    files?: {
      executable?: boolean;
      path: string;
      /** The file's SHA-256 hash, in hex. */
      sha256: string;
      size: number;
      /** The file's contents, compressed with zstd and encoded in base64. */
      zstd: string;
    }[];
    grants?: Record<string, unknown>;
    id: string;
    /** An instant, in RFC 3339. */
    last_accessed_at?: string;
    lifecycle_state?: string;
    /** What sort of thing a memory records. */
    memory_kind?:
      | "observation"
      | "reflection"
      | "persona"
      | "concept"
      | "entity"
      | "claim"
      | "relation"
      | "event"
      | "conversation"
      | "decision"
      | "goal"
      | "plan"
      | "step"
      | "told"
      | "instruction"
      | "intervention";
    metadata?: Record<string, unknown>;
    namespace?: string;
    owner?: string;
    persona_version?: number;
    priority?: number;
    reflection_depth?: number;
    source?: string;
    /** A range of bytes in a source. */
    source_span?: {
      end: number;
      start: number;
    };
    source_uri?: string;
    tags?: string[];
    /** How long a memory lives unless it is recalled: 6 hours, 7 days or for good. */
    tier?: "short" | "mid" | "long";
    title?: string;
    /** An instant, in RFC 3339. */
    updated_at?: string;
    user_id?: string;
    version?: number;
  }[];
  /** What to do when a memory's title is already taken. The default is `keep`. */
  on_conflict?: "keep" | "error" | "merge" | "version";
  /** The export's records. They are imported instead of the other sections if the caller is the operator and the export is this tenant's and unedited. */
  records?: Record<string, unknown>[];
  /** The rows that mem0's `get_all` returns. */
  results?: Record<string, unknown>[];
  /** The id of the tenant that was exported. */
  tenant_id?: string;
  /** Keep the memories' owners instead of making the importer their owner. Records always keep theirs, and need this to change keys or permissions in a tenant that has had memories. */
  trust_source?: boolean;
  tenant?: string;
}
export interface ImportKeyedInput {
  /** Report each row's outcome without storing anything. */
  dry_run?: boolean;
  /** Make the imported memories readable only by you. */
  private?: boolean;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** When an imported row replaces the text stored under its key. `changed` keeps later edits until the row's own text changes. */
  replace?: "never" | "changed" | "always";
  /** The rows to import, up to 500. */
  rows: {
    /** Only its owner, and principals with at least this clearance, can read a memory. */
    classification?: "public" | "internal" | "confidential" | "secret";
    confidence?: number;
    content: string;
    /** When the content was originally said or written. */
    created_at?: string;
    /** An instant, in RFC 3339. */
    expires_at?: string;
    /** The key that identifies the memory among yours in this project. Importing again does not restore a deleted or archived memory. */
    key: string;
    /** What sort of thing a memory records. */
    kind?:
      | "observation"
      | "reflection"
      | "persona"
      | "concept"
      | "entity"
      | "claim"
      | "relation"
      | "event"
      | "conversation"
      | "decision"
      | "goal"
      | "plan"
      | "step"
      | "told"
      | "instruction"
      | "intervention";
    /** Where a goal, plan or step stands. */
    lifecycle_state?: "open" | "active" | "blocked" | "done" | "abandoned";
    metadata?: Record<string, unknown>;
    /** The row's origin, such as a folder, if keys are unique only within that origin. */
    origin?: string;
    priority?: number;
    /** Archive the memory immediately, as resolved. */
    resolved?: boolean;
    /** The memory's scope. The default is the project's default scope. */
    scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
    source_uri?: string;
    tags?: string[];
    /** The memory's tier. The default is `long`. */
    tier?: "short" | "mid" | "long";
    /** The memory's title. The default is the start of its text. */
    title?: string;
  }[];
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface ImportKeyedOutput {
  /** The outcome of each row, in the request's order. */
  outcomes: KeyedOutcome[];
  project: string;
}
export interface KeyedOutcome {
  error?: string | null;
  id: string;
  status: KeyedStatus;
}
export interface ImportOutput {
  /** The number of deletes that this store did not already have. Only an import of records contains deletes. */
  deleted: number;
  /** An error message for each memory, link or record that was refused. */
  errors: string[];
  /** The number of memories added or updated. */
  imported: number;
  /** The number of links added or ended. */
  links: number;
  /** The imported memories that were merged into one with the same title, as a map from old id to new id. */
  merged_into: Record<string, string>;
}
export interface InboxInput {
  tenant?: string;
  /** The principal whose inbox to read. Only the operator may name another principal. */
  agent_id?: string;
  /** The most messages to return, up to 500. The default is 50. */
  limit?: number;
  /** Mark the returned messages as read. Recalling a message also marks it read. */
  mark_read?: boolean;
  /** Return only unread messages. */
  unread_only?: boolean;
}
export interface InboxOutput {
  agent_id: string;
  count: number;
  messages: Message[];
  namespace: string;
  unread_only: boolean;
}
export interface Message {
  access_count: number;
  created_at: Time;
  /** The principal that sent the message. */
  from: string;
  id: string;
  payload: string;
  priority: number;
  read: boolean;
  tier: Tier;
  title: string;
}
export interface IngestMultistepInput {
  /** The text to ingest, up to 64 KiB. */
  content: string;
  /** The namespace to store the results in. */
  namespace?: string;
  /** A custom pipeline, `{"stages": […]}`: any of fts, jaccard, load_context, classify and enrich, in that order, then emit. */
  pipeline_override?: Record<string, unknown>;
  pipeline_variant?: "two_phase" | "four_step";
  tenant?: string;
}
export interface Ingested {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  distinct_cache_keys: string[];
  final_output: Drawn;
  /** The ids of the extracted facts. If the LLM failed, the id of the original text. */
  ingested_memory_ids: string[];
  prompt_cache_consistent: boolean;
  /** The id of the memory that holds the original text. */
  source_id: string;
  stages: Staged[];
  variant: Variant;
}
export interface Staged {
  /** A hash of the prompt's prefix, for a stage that has one. */
  cache_key?: string | null;
  output: AnyJson;
  stage: Stage;
}
export interface InspectInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface InspectOutput {
  card: MemoryCard;
  memory: Memory;
}
/** A memory's summary, as shown in lists. */
export interface MemoryCard {
  agent: string;
  archived: boolean;
  /** The start of the memory's text, or the passage that matches the query. */
  excerpt: string;
  feedback?: FeedbackSignal | null;
  id: string;
  kind: Kind;
  /** Whether the caller has the right to edit this memory. A policy may still refuse the edit. */
  may_change: boolean;
  may_delete: boolean;
  namespace: string;
  owner: string;
  scope: Scope;
  signed_by?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  updated_at: Time;
  /** The memory's version. Above 1, the last writer may differ from `owner` and `agent`; see `history`. */
  version: number;
}
export interface Invocation {
  /** The id of this use of the skill. Pass it to `recall_observations` as `recall_id`. */
  event_id: string;
  recorded_at: Time;
}
export interface KeptMemory {
  id: string;
  namespace: string;
  title: string;
}
export interface KeyLineageAddInput {
  /** The public key that the new lineage record introduces. */
  pubkey: string;
  /** The base64 signature over the record's hash, as docs/guides/signing.md describes. */
  signature: string;
  /** A key lineage step. The new key signs a `genesis`, the current key a `succession` or the first `recovery_key`, and the recovery key a `recovery` or a later `recovery_key`. */
  step: "genesis" | "succession" | "recovery_key" | "recovery";
  tenant?: string;
  /** The agent's id. Only an admin may name an agent other than the caller. */
  agent_id: string;
}
export interface KeyLineageAddOutput {
  agent_id: string;
  /** The hash at the end of the chain, in hex. The next record builds on this hash. */
  head: string;
  /** The id of the key at the end of the chain. */
  key_id?: string | null;
  records: LineageRecord[];
  recovery_key_id?: string | null;
}
export interface LineageRecord {
  created_at: Time;
  key_id: string;
  pubkey: string;
  step: Step;
}
export interface KeyLineageInput {
  tenant?: string;
  /** The agent's id. Only an admin may name an agent other than the caller. */
  agent_id: string;
}
export interface KeyLineageOutput {
  agent_id: string;
  /** The hash at the end of the chain, in hex. The next record builds on this hash. */
  head: string;
  /** The id of the key at the end of the chain. */
  key_id?: string | null;
  records: LineageRecord[];
  recovery_key_id?: string | null;
}
export interface KgInvalidateInput {
  /** The relation of a link's source memory to its target. */
  relation?:
    | "related_to"
    | "supersedes"
    | "contradicts"
    | "derived_from"
    | "reflects_on"
    | "derives_from"
    | "decomposes_into"
    | "depends_on"
    | "advances";
  /** The memory that the link starts from. */
  source_id: string;
  /** The memory that the link points to. */
  target_id: string;
  /** The end user for whom this is done. */
  user_id?: string;
  /** When the link stops being valid. The default is now. */
  valid_until?: string;
  tenant?: string;
}
export interface KgInvalidateOutput {
  found: boolean;
  previous_valid_until?: Time | null;
  relation: Relation;
  source_id: string;
  target_id: string;
  valid_until?: Time | null;
}
export interface KgQueryInput {
  /** Follow only the links that these agents made. */
  allowed_agents?: string[];
  /** List the memories with this `source_uri`, instead of following links. */
  by_source_uri?: string;
  /** Also follow links that are no longer valid. */
  include_invalidated?: boolean;
  /** The most results to return. The default is 200, and the maximum 1000. */
  limit?: number;
  /** The most links in a path. The default is 1, and the maximum 5. */
  max_depth?: number;
  /** Visit only memories in this namespace. */
  namespace?: string;
  /** The memory to start from. */
  source_id?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  /** Follow the links that were valid at this time, rather than now. */
  valid_at?: string;
  tenant?: string;
}
export interface KgQueryOutput {
  count: number;
  max_depth: number;
  /** The memories reached, one entry for each path. No path visits a memory twice. */
  memories: Reached[];
  paths: string[];
  source_id?: string | null;
  /** Whether there may be more results than `limit`. */
  truncated: boolean;
}
/** A memory, and the link by which it was reached. */
export interface Reached {
  depth?: number | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  observed_by?: string | null;
  /** The ids of the memories on the path, joined by `->`. */
  path?: string | null;
  relation?: Relation | null;
  target_id: string;
  target_namespace: string;
  title: string;
  valid_from?: Time | null;
  valid_until?: Time | null;
}
export interface KgTimelineInput {
  tenant?: string;
  /** The most links to return. The default is 200, and the maximum 1000. */
  limit?: number;
  /** Only links that became valid at or after this time. */
  since?: string;
  /** The memory whose links to list. */
  source_id: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only links that became valid at or before this time. */
  until?: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface KgTimelineOutput {
  count: number;
  events: Reached[];
  source_id: string;
  /** Whether there are more links than `limit`. */
  truncated: boolean;
}
export interface LearntFact {
  action: StoreAction;
  content: string;
  id: string;
  /** The ids of the facts that this one replaces. */
  supersedes: string[];
}
export interface LeaseAcquireInput {
  /** As in `action_claim`, refuse even the current holder, and require `fence` on each use. */
  exclusive?: boolean;
  /** The lease's fencing number. Required for a lease from `action_claim`. */
  fence?: number;
  /** Which of your agents holds the lease, if you run several. */
  holder?: string;
  /** The lease's duration in seconds, from now. The default is 60. */
  ttl_secs?: number;
  tenant?: string;
  /** The action's full id. */
  action_id: string;
}
export interface LeaseAcquireOutput {
  lease?: Lease | null;
}
export interface LeaseGetInput {
  tenant?: string;
  /** The action's full id. */
  action_id: string;
}
export interface LeaseGetOutput {
  lease?: Lease | null;
}
export interface LeaseReleaseInput {
  tenant?: string;
  /** The action's full id. */
  action_id: string;
  /** The lease's fencing number. Required for a lease from `action_claim`. */
  fence?: number;
  /** Which of your agents holds the lease, if you run several. */
  holder?: string;
}
export interface LeaseReleaseOutput {
  /** Whether a lease was released. False if there was none. */
  released: boolean;
}
export interface LeaseRenewInput {
  /** The lease's fencing number. Required for a lease from `action_claim`. */
  fence?: number;
  /** Which of your agents holds the lease, if you run several. */
  holder?: string;
  /** The lease's duration in seconds, from now. The default is 60. */
  ttl_secs?: number;
  tenant?: string;
  /** The action's full id. */
  action_id: string;
}
export interface LeaseRenewOutput {
  lease?: Lease | null;
}
export interface LedgerEntry {
  agent: string;
  created_at: Time;
  id: string;
  owner: string;
  role: LedgerRole;
  session_id: string;
  text: string;
}
export interface LineageInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
  /** Shorthand for setting `direction` to `descendants`. */
  descendants?: boolean;
  /** The direction in which to follow a memory's lineage. The default is `ancestors`. */
  direction?: "ancestors" | "descendants";
  /** The most links to follow in a row. The default and maximum are 5. */
  max_depth?: number;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface LineageOutput {
  count: number;
  direction: LineageDirection;
  id: string;
  /** The ancestors or descendants. Each is listed once, at its smallest depth. */
  nodes: Relative[];
  /** Whether the limit of 1000 memories was reached, so that some may be missing. */
  truncated: boolean;
}
export interface Relative {
  /** Whether the memory is archived, as the sources of a consolidation are. */
  archived: boolean;
  cid: string;
  depth: number;
  id: string;
  relation: Relation;
  title: string;
}
/** A directed edge between two memories. */
export interface Link {
  created_at: Time;
  observed_by: string;
  relation: Relation;
  source_id: string;
  target_id: string;
  valid_from: Time;
  valid_until?: Time | null;
}
export interface LinkInput {
  /** The relation of a link's source memory to its target. */
  relation?:
    | "related_to"
    | "supersedes"
    | "contradicts"
    | "derived_from"
    | "reflects_on"
    | "derives_from"
    | "decomposes_into"
    | "depends_on"
    | "advances";
  /** The memory that the link starts from. */
  source_id: string;
  /** The memory that the link points to. */
  target_id: string;
  /** The end user for whom this is done. */
  user_id?: string;
  /** The time when the link becomes valid. The default is now. */
  valid_from?: string;
  /** The time when the link stops being valid. */
  valid_until?: string;
  tenant?: string;
}
export interface LinkOutput {
  created_at: Time;
  observed_by: string;
  relation: Relation;
  source_id: string;
  target_id: string;
  valid_from: Time;
  valid_until?: Time | null;
  attest_level: LinkAttestation;
  /** The reflections whose owners were notified that a source memory is superseded. Only reflections that you can read are listed. */
  invalidation_notified: string[];
  linked: boolean;
}
export interface LintFinding {
  /** The reason given for marking the page stale or wrong, or the path of the other page involved. */
  detail: string;
  path: string;
  problem: LintProblem;
}
export interface LintInput {
  /** Report what would change, and change nothing. */
  dry_run?: boolean;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface LintOutput {
  count: number;
  /** The first 100 findings. */
  findings: LintFinding[];
  pages_checked: number;
  /** The path of your private page that lists the findings. */
  report?: string | null;
}
export interface ListInput {
  tenant?: string;
  /** Only memories that this agent wrote. */
  agent_id?: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** See only what this agent may see. */
  as_agent?: string;
  /** The `next_cursor` of the page before. */
  cursor?: string;
  /** On metadata, as {"team": "web"}. */
  filters?: Record<string, unknown>;
  /** 20 by default. */
  limit?: number;
  /** Only memories of at least this priority. */
  min_priority?: number;
  /** Only this one; `recall` adds its ancestors. */
  namespace?: string;
  /** How many to skip. */
  offset?: number;
  /** Only memories created at or after this time. */
  since?: string;
  /** Only those with all these tags. */
  tags?: string[];
  /** Only this tier. */
  tier?: "short" | "mid" | "long";
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only memories created up to this time, or through this day. */
  until?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  /** In a call for an end user, leave out the shared memories. */
  user_only?: boolean;
}
export interface ListOutput {
  count: number;
  memories: Memory[];
  /** The cursor for the next page. Absent on the last page. */
  next_cursor?: string | null;
}
export interface ListSubscriptionsInput {
  tenant?: string;
  /** List every principal's subscriptions. For admins only. */
  all?: boolean;
}
export interface ListSubscriptionsOutput {
  count: number;
  subscriptions: Webhook[];
}
export interface Webhook {
  agent_filter?: string | null;
  events: EventNames;
  namespace_filter?: string | null;
  url: string;
  /** The same as `created_by`, under its other name in ai-memory 0.10. */
  agent_id: string;
  created_at: Time;
  created_by: string;
  /** The number of events that were delivered. */
  dispatch_count: number;
  /** The number of failed delivery attempts. */
  failure_count: number;
  id: string;
  /** Why the last delivery attempt failed, or why none is being made. */
  last_error?: string | null;
  /** `namespace_filter`, under its name in the SDK of ai-memory 0.10. */
  namespace?: string | null;
}
export interface ListedRule {
  created_at: UnixTime;
  created_by: string;
  enabled: boolean;
  id: string;
  kind: ActionKind;
  matcher: Record<string, unknown>;
  reason: string;
  removed: boolean;
  severity: Severity;
  /** The rule's version. It increases with each change, so that an old signature cannot undo a change. */
  version: number;
  attest_level: RuleAttestation;
  signature_b64?: string | null;
}
export interface ListedSkill {
  description: string;
  /** The SHA-256 of the skill's front matter, body and files. */
  digest: string;
  name: string;
  version: number;
  id: string;
  namespace: string;
  owner: string;
}
export interface LlmStatusInput {
  tenant?: string;
}
export interface LlmStatusOutput {
  requests_today: number;
  tokens_today: number;
  backend?: string | null;
  /** The daily token budget, which resets at midnight UTC. */
  daily_tokens?: number | null;
  model?: string | null;
  /** Why no LLM is available. This check does not call the LLM; `doctor` does. */
  problem?: string | null;
}
export interface LoadFamilyInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** A group of MCP tools that a profile lists together. */
  family:
    | "core"
    | "lifecycle"
    | "graph"
    | "governance"
    | "power"
    | "meta"
    | "archive"
    | "other"
    | "sessions"
    | "project";
  /** How many: 20 by default, and at most 100. */
  k?: number;
  /** Only this namespace. */
  namespace?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface LoadFamilyOutput {
  count: number;
  family: Family;
  k: number;
  memories: Memory[];
  namespace?: string | null;
}
export interface MakeLastingInput {
  /** List the memories that would be made permanent, and change nothing. */
  dry_run?: boolean;
  /** Only this namespace. */
  namespace?: string;
  tenant?: string;
}
export interface MakeLastingOutput {
  /** The reason for the first refusal. */
  refusal?: string | null;
  /** How many memories were left unchanged by a refusal. */
  refused?: number | null;
  dry_run: boolean;
  /** The number of affected memories that had already expired. */
  expired: number;
  /** The number of affected memories that had not yet expired. */
  expiring: number;
  /** The first 100 affected memories that you may read. */
  rows: KeptMemory[];
}
export interface MirrorInput {
  /** The `next` cursor of the previous page. */
  after?: string;
  /** Instead of returning a page, report which of these memory ids (up to 1000) once belonged to the project. */
  missed?: string[];
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface MirrorOutput {
  /** The ids in `missed` whose memories were deleted, moved or made unreadable to you. The other ids were never in this project. */
  gone: string[];
  /** The links from this page's memories to memories that you may read. */
  links: Tie[];
  /** One page of the project's memories, excluding inferred notes and memories with attached files. */
  memories: Memory[];
  /** The cursor to pass as `after` for the next page. Null on the last page. */
  next?: string | null;
  project: string;
}
export interface Tie {
  relation: Relation;
  source_id: string;
  target_id: string;
}
export interface NamespaceClearStandardInput {
  tenant?: string;
  /** The namespace, or `*` for all namespaces. */
  namespace: string;
}
export interface NamespaceClearStandardOutput {
  /** Whether the namespace had a standard. */
  cleared: boolean;
  namespace: string;
}
export interface NamespaceGetStandardInput {
  tenant?: string;
  /** The namespace, or `*` for all namespaces. */
  namespace: string;
  /** Also return the standards that the namespace inherits. */
  inherit?: boolean;
}
export interface NamespaceGetStandardOutput {
  content?: string | null;
  governance?: Record<string, unknown> | null;
  namespace: string;
  parent?: string | null;
  priority?: number | null;
  standard_id?: string | null;
  title?: string | null;
  chain?: string[] | null;
  count?: number | null;
  /** The namespace whose policy applies to the requested namespace. */
  governed_by?: string | null;
  standards?: NamespaceStandard[] | null;
}
/** A namespace's standard. The memory's fields are null if it is gone, or hidden from the caller. */
export interface NamespaceStandard {
  content?: string | null;
  governance?: Record<string, unknown> | null;
  namespace: string;
  parent?: string | null;
  priority?: number | null;
  standard_id?: string | null;
  title?: string | null;
}
export interface NamespaceSetStandardInput {
  /** The policy: `write`, `promote`, `delete`, `approver`, `inherit` and `required_scope`. By default, the memory's `metadata.governance`. */
  governance?: Record<string, unknown>;
  /** The memory's id, or a unique prefix of it. */
  id: string;
  /** A namespace to inherit from, in addition to this namespace's ancestors. */
  parent?: string;
  tenant?: string;
  /** The namespace, or `*` for all namespaces. */
  namespace: string;
}
export interface NamespaceSetStandardOutput {
  governance?: Record<string, unknown> | null;
  /** The policy's unrecognised keys, which are stored but have no effect. Check their spelling. */
  ignored_keys?: string[];
  namespace: string;
  set: boolean;
  standard_id: string;
}
export interface NamespacesInput {
  tenant?: string;
}
export interface NamespacesOutput {
  namespaces: NamespaceCount[];
}
export interface NeighbourhoodInput {
  tenant?: string;
  /** The most hops from the central memory, in either direction: 1 by default, at most 3. */
  depth?: number;
  /** The id of the memory at the graph's centre. If set, `namespace` is ignored. */
  id?: string;
  /** The most memories to return. The default is 150, and the maximum 300. */
  limit?: number;
  /** Only this namespace and those below it. */
  namespace?: string;
}
export interface NeighbourhoodOutput {
  /** The links that are currently valid. */
  links: Link[];
  memories: MemoryCard[];
  truncated: boolean;
}
export interface NoteBookmarksInput {
  /** Up to 1000 conversations, each as `source:id`. */
  conversations: string[];
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface NoteBookmarksOutput {
  bookmarks: Record<string, Bookmark>;
}
export interface NoteConfirmInput {
  /** Keep an inferred note private, instead of sharing it with the project. */
  private?: boolean;
  tenant?: string;
  /** The note's id, or its first 8 or more characters. */
  id: string;
}
export interface NoteConfirmOutput {
  /** What else was considered. */
  alternatives?: string | null;
  content: string;
  /** The situation in which the note arose. */
  context?: string | null;
  /** What follows from it. */
  impact?: string | null;
  /** Why this was chosen. */
  reasoning?: string | null;
  /** The conversation's title. */
  conversation?: string | null;
  conversation_id?: string | null;
  /** The source of the conversation, such as `claude-code`. */
  mined_from?: string | null;
  /** The number of the turn within the conversation, counting from 1. */
  turn?: number | null;
  author: string;
  date: Time;
  feedback?: FeedbackSignal | null;
  /** Whether a newer note in this response has the same title but different text. */
  has_newer_namesake?: boolean;
  /** Whether another site has made a conflicting edit to the note. `conflicts` shows both versions. */
  in_conflict?: boolean;
  /** Whether the note was inferred from a conversation, and has been neither confirmed nor repeated. */
  inferred?: boolean;
  resolved: boolean;
  /** The ids of the memories that supersede this note. */
  superseded_by?: string[];
  title: string;
  type?: NoteType | null;
  /** The ids of up to 16 memories with the same text. They rank after all other hits. */
  copies?: string[];
  /** The ids of newer memories that seem to replace this one, newest first. This is a guess from their texts. */
  possibly_outdated_by?: string[];
  /** How likely the memory is to answer the question, from 0 to 1. Unlike `score`, it can be compared across queries. */
  relevance?: number | null;
  /** Present if `relevance` is too low to rely on the memory as an answer. */
  weak?: boolean;
  classification?: Classification | null;
  id: string;
  /** The commits that `link-commits` has linked to the note. */
  implementations?: Record<string, unknown>[];
  scope: Scope;
  version: number;
}
export interface NoteDigestInput {
  tenant?: string;
  /** Include every author's notes, which is the same as omitting `author`. */
  all_authors?: boolean;
  /** Only notes by this author. */
  author?: string;
  /** Only notes from a conversation whose title contains this text. */
  conversation?: string;
  /** The topic to focus on. Without an LLM summary, it is the default search query. */
  focus?: string;
  /** Include resolved notes. */
  include_resolved?: boolean;
  /** The language of the LLM's summary. */
  language?: string;
  /** The most notes to return, up to 10,000. The default is 20. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The text to search for. Without a query, the newest notes come first. */
  query?: string;
  /** An instant, in RFC 3339. */
  since?: string;
  /** Only notes from a conversation whose id starts with this text. */
  source_id?: string;
  /** Have the LLM summarize the notes, if one is configured. */
  summarize?: boolean;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only notes of these types. */
  type?: ("decision" | "architecture" | "convention" | "todo" | "issue")[];
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface NoteDigestOutput {
  count: number;
  /** The number of notes that did not fit, which are the oldest or least relevant. */
  left_out: number;
  project: string;
  summarized: boolean;
  /** The digest in Markdown, at most about 8,000 tokens long. */
  text: string;
}
export interface NoteExtractInput {
  /** The notes' author. The default is the caller. */
  author?: string;
  /** The bookmark to save once the notes are stored. */
  bookmark?: {
    /** A digest of the extracted turns, computed by the client. */
    digest: string;
    turns: number;
  };
  /** Up to 100 shell commands that the agent ran, in order. Items: A shell command that an agent ran. */
  commands?: {
    /** An instant, in RFC 3339. */
    at?: string;
    command: string;
    /** What the command printed, if it failed. */
    error?: string;
    /** The number of the turn during which it ran. */
    turn?: number;
  }[];
  /** The conversation's title. */
  conversation?: string;
  conversation_id: string;
  /** Return the notes without storing anything. */
  dry_run?: boolean;
  /** The language in which the LLM writes the notes. */
  language?: string;
  /** Extract without an LLM, even if one is configured. */
  no_llm?: boolean;
  /** Make the notes readable only by you. */
  private?: boolean;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Who wrote the user's turns. Only what `you` typed is shown to your agents as your own word, or confirms a note by repeating it. */
  prompts_by?: "anyone" | "you" | "script";
  /** The tool that the conversation came from, such as `claude-code`. */
  source: string;
  /** The turns to extract notes from, with up to 24,000 bytes of text in total. */
  turns: {
    /** When the turn took place. */
    at?: string;
    /** Whether the user answered the agent's questions. Each line is then `QUESTION → ANSWER`. */
    is_answer?: boolean;
    /** Whether the turn is a reply that was read before, and is sent again only to explain the next turn. */
    is_context?: boolean;
    /** The turn's number in its conversation, which the notes from it cite. */
    number?: number;
    /** The speaker: `user` or `assistant`. */
    role: string;
    text: string;
  }[];
  /** Keep only notes of these types. */
  type?: ("decision" | "architecture" | "convention" | "todo" | "issue")[];
  /** Mark every note as inferred, because nobody asked for notes to be taken. */
  unasked?: boolean;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface NoteExtractOutput {
  extractor: Extractor;
  notes: Extract[];
  project: string;
}
export interface NoteRecallInput {
  tenant?: string;
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  query?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  type?: "decision" | "architecture" | "convention" | "todo" | "issue";
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface NoteRecallOutput {
  notes: NoteView[];
  project: string;
  /** The number of matching notes, including those beyond the limit. */
  total: number;
}
export interface NoteView {
  /** What else was considered. */
  alternatives?: string | null;
  content: string;
  /** The situation in which the note arose. */
  context?: string | null;
  /** What follows from it. */
  impact?: string | null;
  /** Why this was chosen. */
  reasoning?: string | null;
  /** The conversation's title. */
  conversation?: string | null;
  conversation_id?: string | null;
  /** The source of the conversation, such as `claude-code`. */
  mined_from?: string | null;
  /** The number of the turn within the conversation, counting from 1. */
  turn?: number | null;
  author: string;
  date: Time;
  feedback?: FeedbackSignal | null;
  /** Whether a newer note in this response has the same title but different text. */
  has_newer_namesake?: boolean;
  /** Whether another site has made a conflicting edit to the note. `conflicts` shows both versions. */
  in_conflict?: boolean;
  /** Whether the note was inferred from a conversation, and has been neither confirmed nor repeated. */
  inferred?: boolean;
  resolved: boolean;
  /** The ids of the memories that supersede this note. */
  superseded_by?: string[];
  title: string;
  type?: NoteType | null;
  /** The ids of up to 16 memories with the same text. They rank after all other hits. */
  copies?: string[];
  /** The ids of newer memories that seem to replace this one, newest first. This is a guess from their texts. */
  possibly_outdated_by?: string[];
  /** How likely the memory is to answer the question, from 0 to 1. Unlike `score`, it can be compared across queries. */
  relevance?: number | null;
  /** Present if `relevance` is too low to rely on the memory as an answer. */
  weak?: boolean;
  classification?: Classification | null;
  id: string;
  /** The commits that `link-commits` has linked to the note. */
  implementations?: Record<string, unknown>[];
  scope: Scope;
  version: number;
}
export interface NoteRememberInput {
  /** What else was considered. */
  alternatives?: string;
  content: string;
  /** The situation in which the note arose. */
  context?: string;
  /** What follows from it. */
  impact?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Why this was chosen. */
  reasoning?: string;
  /** The note's title. The default is the start of its text. */
  title?: string;
  type: "decision" | "architecture" | "convention" | "todo" | "issue";
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface NoteRememberOutput {
  id: string;
  /** The ids of other memories with the same title, newest first. */
  same_title?: string[];
  status: KeyedStatus;
}
export interface NoteResolveInput {
  /** Apply to every matching note, if several match. */
  all?: boolean;
  /** Part of a note's title, or a prefix of its id. */
  pattern: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Reopen resolved notes instead. */
  undo?: boolean;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface NoteResolveOutput {
  notes: NoteView[];
  project: string;
  /** The number of matching notes, including those beyond the limit. */
  total: number;
}
export interface NoteSearchMemoriesInput {
  tenant?: string;
  /** Include every author's notes, which is the same as omitting `author`. */
  all_authors?: boolean;
  /** Only notes by this author. */
  author?: string;
  /** Only notes from a conversation whose title contains this text. */
  conversation?: string;
  /** Include resolved notes. */
  include_resolved?: boolean;
  /** The most notes to return, up to 10,000. The default is 20. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The text to search for. Without a query, the newest notes come first. */
  query?: string;
  /** An instant, in RFC 3339. */
  since?: string;
  /** Only notes from a conversation whose id starts with this text. */
  source_id?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only notes of these types. */
  type?: ("decision" | "architecture" | "convention" | "todo" | "issue")[];
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface NoteSearchMemoriesOutput {
  notes: NoteView[];
  project: string;
  /** The number of matching notes, including those beyond the limit. */
  total: number;
}
export interface NotifyInput {
  /** The message's text. */
  payload: string;
  /** The message's priority, from 1 to 10. The default is 5. */
  priority?: number;
  /** The principal that receives the message. */
  target_agent_id: string;
  /** The message's tier. The default is `long`. */
  tier?: "short" | "mid" | "long";
  /** The message's subject. The default is the start of its text. */
  title?: string;
  tenant?: string;
}
export interface NotifyOutput {
  delivered_at: Time;
  expires_at?: Time | null;
  from: string;
  id: string;
  namespace: string;
  tier: Tier;
  to: string;
}
export interface Observation {
  consumed: boolean;
  memory_id: string;
  observed_at: Time;
  /** The memory's position in the recall's results, starting at 1. */
  rank: number;
  recall_id: string;
  /** The recall's `mode`. */
  retriever: string;
  score: number;
}
export interface ObserveInput {
  /** The agent's name, such as `claude-code` or `codex`. */
  agent: string;
  /** The working directory. */
  cwd?: string;
  /** Up to 100 observations. Secrets are redacted, and long texts are truncated. */
  observations: {
    /** When the event happened. The default is now. */
    at?: string;
    /** An idempotency key. A session stores one observation for each key. */
    key: string;
    kind:
      | "session-start"
      | "user-prompt"
      | "pre-tool-use"
      | "post-tool-use"
      | "pre-compact"
      | "post-compaction"
      | "notification"
      | "stop"
      | "session-end"
      | "other";
    /** Where a session's work stands when it is handed over. */
    progress?: {
      /** The branch, the last commit and the uncommitted files. */
      git_state?: string;
      /** The end of the agent's last reply. */
      last_reply?: string;
    };
    /** The prompt, the reply, or the tool's output. */
    text?: string;
    tool?: {
      failed?: boolean;
      /** The files that the tool changed. */
      files?: string[];
      /** The tool's input, such as a command line. */
      input?: string;
      name: string;
      /** The remaining steps, if the tool set the agent's plan. */
      plan?: string[];
      /** A change to one task of the agent's task list. */
      task?: {
        id: string;
        /** Whether the task is now done or dropped. Absent if its state is unchanged. */
        is_closed?: boolean;
        /** What the task is, if the change says so. */
        subject?: string;
      };
    };
  }[];
  /** Keep what is captured private. Overrides `shared`. */
  private?: boolean;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Whether a script runs the session, which then leaves no handoff. */
  scripted?: boolean;
  /** The agent's own id for the session. */
  session_id: string;
  /** Share what is captured, including prompts and tool output, with the project's other members. */
  shared?: boolean;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface ObserveOutput {
  /** The number of observations that were already stored, are excluded, or belong to a deleted session. */
  skipped: number;
  stored: number;
}
export interface OffloadInput {
  /** The text to offload, up to 1 MiB. */
  content: string;
  /** The namespace to store the text in. The default is `auto`. */
  namespace?: string;
  /** Seconds until the text expires. By default it never does. */
  ttl_seconds?: number;
  tenant?: string;
}
export interface OffloadOutput {
  content_sha256: string;
  expires_at?: Time | null;
  /** The id of the memory that holds the text. Use it to share or delete the text. */
  memory_id: string;
  namespace: string;
  ref_id: string;
  stored_at: UnixTime;
}
export interface OlderMemory {
  /** The start of the memory's text. */
  content: string;
  id: string;
  title: string;
}
export interface OverviewInput {
  tenant?: string;
  /** The timeline's length in days. The default is 30, and the maximum 366. */
  days?: number;
  /** Only this namespace and those below it. */
  namespace?: string;
}
/** Counts of memories. Each breakdown counts live memories, and lists the 200 largest groups. */
export interface OverviewOutput {
  agents: Share[];
  archived: number;
  live: number;
  namespaces: Share[];
  owners: Share[];
  tiers: Share[];
  /** The number of memories created on each day up to today, including archived ones. */
  timeline: Day[];
}
export interface Share {
  count: number;
  name: string;
}
export interface PageHit {
  feedback?: FeedbackSignal | null;
  /** The id of the memory that holds the page. */
  id: string;
  /** Whether another site has made a conflicting edit. `conflicts` shows both versions. */
  in_conflict?: boolean;
  kind: PageKind;
  /** The page's path. Null for a memory that is not a page; use its id in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  /** The ids of up to 16 memories with the same text. They rank after all other hits. */
  copies?: string[];
  /** The ids of newer memories that seem to replace this one, newest first. This is a guess from their texts. */
  possibly_outdated_by?: string[];
  /** How likely the memory is to answer the question, from 0 to 1. Unlike `score`, it can be compared across queries. */
  relevance?: number | null;
  /** Present if `relevance` is too low to rely on the memory as an answer. */
  weak?: boolean;
  /** The page's signer, or its owner if the page is unsigned. */
  author: string;
  explain?: Explanation | null;
  score: number;
  signed: boolean;
  /** The passage that matches best. For a session's page, the passage may come from an observation. */
  snippet: string;
  /** Whether the result is an earlier version, is archived, or has a successor. */
  superseded?: boolean;
}
export interface PendingApproval {
  agent_id: string;
  approved_at: Time;
}
export interface PendingApproveInput {
  /** How long a verdict also applies to similar requests from the same requester. `session` means 12 hours. */
  remember?: "once" | "session" | "forever";
  tenant?: string;
  /** The pending request's full id. */
  id: string;
}
export interface PendingApproveOutput {
  approved: boolean;
  decided_by?: string | null;
  /** Whether the request has been carried out. */
  executed: boolean;
  /** The reason why the request could no longer be carried out. */
  failure?: string | null;
  id: string;
  memory_id?: string | null;
  /** The id of the new held request, if another policy or hook also requires approval. */
  next_pending_id?: string | null;
  quorum: number;
  rejected: boolean;
  remember: Remember;
  status: PendingStatus;
  votes: number;
}
export interface PendingGetInput {
  tenant?: string;
  /** The pending request's full id. */
  id: string;
}
export interface PendingGetOutput {
  action_type: Act;
  approvals: PendingApproval[];
  /** Who may approve the request, in the form of a policy's `approver`. */
  approver: Record<string, unknown>;
  decided_by?: string | null;
  expires_at: Time;
  failure?: ErrorCode | null;
  id: string;
  memory_id?: string | null;
  namespace: string;
  /** The operation that runs once the request is approved. */
  operation: string;
  /** The operation's input, shown to the requester and approvers. It is erased once the request is decided. */
  payload?: Record<string, unknown> | null;
  quorum: number;
  reason?: string | null;
  requested_at: Time;
  requested_by: string;
  status: PendingStatus;
}
export interface PendingListInput {
  tenant?: string;
  /** The most requests to return. The default is 100. */
  limit?: number;
  /** The number of requests to skip. */
  offset?: number;
  /** The status of a held request. `failed` means that the request was approved, but could no longer be carried out. */
  status?: "pending" | "expired" | "rejected" | "failed" | "approved";
}
export interface PendingListOutput {
  count: number;
  /** `admin` if all requests are listed. `caller` if only the caller's own, and those that name the caller as an approver. */
  owner_scope: string;
  pending: PendingRequest[];
}
export interface PendingRequest {
  action_type: Act;
  approvals: PendingApproval[];
  /** Who may approve the request, in the form of a policy's `approver`. */
  approver: Record<string, unknown>;
  decided_by?: string | null;
  expires_at: Time;
  failure?: ErrorCode | null;
  id: string;
  memory_id?: string | null;
  namespace: string;
  /** The operation that runs once the request is approved. */
  operation: string;
  /** The operation's input, shown to the requester and approvers. It is erased once the request is decided. */
  payload?: Record<string, unknown> | null;
  quorum: number;
  reason?: string | null;
  requested_at: Time;
  requested_by: string;
  status: PendingStatus;
}
export interface PendingRejectInput {
  /** How long a verdict also applies to similar requests from the same requester. `session` means 12 hours. */
  remember?: "once" | "session" | "forever";
  tenant?: string;
  /** The pending request's full id. */
  id: string;
}
export interface PendingRejectOutput {
  approved: boolean;
  decided_by?: string | null;
  /** Whether the request has been carried out. */
  executed: boolean;
  /** The reason why the request could no longer be carried out. */
  failure?: string | null;
  id: string;
  memory_id?: string | null;
  /** The id of the new held request, if another policy or hook also requires approval. */
  next_pending_id?: string | null;
  quorum: number;
  rejected: boolean;
  remember: Remember;
  status: PendingStatus;
  votes: number;
}
export interface Persona {
  attest_level: AttestLevel;
  body_md: string;
  entity_id?: string | null;
  generated_at: Time;
  id: string;
  namespace: string;
  /** The ids of the reflections that the persona was made from. */
  sources: string[];
  version?: number | null;
}
export interface PersonaGenerateInput {
  /** The entity that the persona describes. */
  entity_id: string;
  /** The namespace to read. By default all are read, and a new persona goes to `global`. */
  namespace?: string;
  tenant?: string;
}
export interface PersonaGenerateOutput {
  namespace_scope: NamespaceScope;
  persona: Persona;
  regenerated: boolean;
}
export interface PersonaInput {
  tenant?: string;
  /** The entity that the persona describes. */
  entity_id: string;
  /** The namespace to read. By default all are read, and a new persona goes to `global`. */
  namespace?: string;
}
export interface PersonaOutput {
  persona?: Persona | null;
}
export interface PinPageInput {
  /** The page's path, or a memory's id. */
  path: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Unpin the page instead. */
  undo?: boolean;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface PinPageOutput {
  feedback?: FeedbackSignal | null;
  /** The id of the memory that holds the page. */
  id: string;
  /** Whether another site has made a conflicting edit. `conflicts` shows both versions. */
  in_conflict?: boolean;
  kind: PageKind;
  /** The page's path. Null for a memory that is not a page; use its id in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** The id of this version of the page, to pass as `expected_page_id`. */
  page_id: string;
  salience: number;
  tags: string[];
  tier?: PageTier | null;
}
export interface Precedent {
  action: Act;
  /** The exact namespace, excluding those below it. */
  namespace: string;
  /** The principal that makes the request. */
  principal: string;
  allows: boolean;
  decided_by: string;
  until?: Time | null;
  /** The policy or hook that held the original request. If that policy or hook changes, the precedent is void. */
  held_by: string;
}
export interface PrecedentForgetInput {
  tenant?: string;
  /** The kind of act that a policy, a permission rule or an approval applies to. */
  action: "store" | "link" | "promote" | "archive" | "delete" | "consolidate" | "replay";
  /** The exact namespace, excluding those below it. */
  namespace: string;
  /** The principal that makes the request. */
  principal: string;
}
export interface PrecedentForgetOutput {
  removed: boolean;
}
export interface PrecedentListInput {
  tenant?: string;
}
export interface PrecedentListOutput {
  count: number;
  precedents: Precedent[];
}
export interface Principal {
  clearance?: Classification;
  /** Whether the principal can access only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The only issuer whose tokens may authenticate this principal. */
  issuer?: string | null;
  /** The principal's position, used for the team, unit and org scopes. If null, the principal's id is used. */
  position?: string | null;
  require_signatures?: boolean;
  sign_in?: SignIn | null;
  principal: string;
}
export interface SignIn {
  confined: boolean;
  good_until: Time;
  grants: Grant[];
  issued_at: Time;
  projects: string[];
  role?: Role | null;
  /** The token's `sub` claim. */
  subject?: string | null;
}
export interface PrincipalDisableInput {
  /** Disable the principal even if it is unknown, such as a token holder who has never called. */
  force?: boolean;
  tenant?: string;
  /** The principal's id. */
  principal: string;
}
export interface PrincipalDisableOutput {
  clearance?: Classification;
  /** Whether the principal can access only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The only issuer whose tokens may authenticate this principal. */
  issuer?: string | null;
  /** The principal's position, used for the team, unit and org scopes. If null, the principal's id is used. */
  position?: string | null;
  require_signatures?: boolean;
  sign_in?: SignIn | null;
  principal: string;
  api_keys_revoked: number;
  signing_keys_revoked: number;
}
export interface PrincipalEnableInput {
  tenant?: string;
  /** The principal's id. */
  principal: string;
}
export interface PrincipalEnableOutput {
  clearance?: Classification;
  /** Whether the principal can access only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The only issuer whose tokens may authenticate this principal. */
  issuer?: string | null;
  /** The principal's position, used for the team, unit and org scopes. If null, the principal's id is used. */
  position?: string | null;
  require_signatures?: boolean;
  sign_in?: SignIn | null;
  principal: string;
}
export interface PrincipalListInput {
  tenant?: string;
}
export interface PrincipalListOutput {
  count: number;
  principals: Principal[];
}
export interface PrincipalSetInput {
  /** The highest classification that the principal may read in others' memories. */
  clearance?: "public" | "internal" | "confidential" | "secret";
  /** Whether the principal can access only the namespaces of its grants and projects. */
  confined?: boolean;
  /** The only issuer whose tokens may name this principal. If empty, the next issuer to name the principal becomes that issuer. */
  issuer?: string;
  /** The principal's position for the team, unit and org scopes, such as `acme/eng/web/ana`. An empty string resets it to the principal's id. */
  position?: string;
  /** Whether the principal must sign every write, on every surface. */
  require_signatures?: boolean;
  tenant?: string;
  /** The principal's id. */
  principal: string;
}
export interface PrincipalSetOutput {
  clearance?: Classification;
  /** Whether the principal can access only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The only issuer whose tokens may authenticate this principal. */
  issuer?: string | null;
  /** The principal's position, used for the team, unit and org scopes. If null, the principal's id is used. */
  position?: string | null;
  require_signatures?: boolean;
  sign_in?: SignIn | null;
  principal: string;
  /** Whether the principal was unknown before this request. */
  is_new_principal: boolean;
}
export interface Project {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** The members with read-only access. */
  readers: string[];
}
export interface ProjectActivity {
  changed_at: Time;
  mined_turns: number;
  open_handoffs: number;
  pending_proposals: number;
  project: string;
  sessions: number;
}
export interface ProjectActivityInput {
  tenant?: string;
}
export interface ProjectActivityOutput {
  /** The projects, most recently changed first. */
  projects: ProjectActivity[];
}
export interface ProjectCreateInput {
  /** The default scope of the project's memories. Initially `project`, which means the members. */
  default_scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** The default tier of the project's memories. Initially `long`. */
  default_tier?: "short" | "mid" | "long";
  /** The principals who are members of the project. */
  members?: string[];
  /** The project's namespace. The project includes all namespaces below it. */
  name: string;
  /** The members with read-only access. */
  readers?: string[];
  /** Whether every write to the project must be signed, on every surface. */
  require_signatures?: boolean;
  tenant?: string;
}
export interface ProjectCreateOutput {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** The members with read-only access. */
  readers: string[];
}
export interface ProjectDeleteInput {
  tenant?: string;
  /** The project's namespace. The project includes all namespaces below it. */
  name: string;
}
export interface ProjectDeleteOutput {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** The members with read-only access. */
  readers: string[];
}
export interface ProjectListInput {
  tenant?: string;
}
export interface ProjectListOutput {
  count: number;
  projects: Project[];
}
export interface ProjectUpdateInput {
  /** The principals to add as members. */
  add?: string[];
  /** The principals to add as read-only members, or to make read-only. */
  add_readers?: string[];
  /** The default scope of the project's memories. Initially `project`, which means the members. */
  default_scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** The default tier of the project's memories. Initially `long`. */
  default_tier?: "short" | "mid" | "long";
  /** The principals to remove from the project. */
  remove?: string[];
  /** Whether every write to the project must be signed, on every surface. */
  require_signatures?: boolean;
  tenant?: string;
  /** The project's namespace. The project includes all namespaces below it. */
  name: string;
}
export interface ProjectUpdateOutput {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** The members with read-only access. */
  readers: string[];
}
export interface PromoteInput {
  /** The tier to promote to. The default is `long`, which also clears any expiry. */
  target_tier?: "short" | "mid" | "long";
  /** Copy the memory to this ancestor namespace instead of changing its tier. */
  to_namespace?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface PromoteOutput {
  clone_id?: string | null;
  expires_at?: Time | null;
  /** The id of the promoted memory, or of the copy. */
  id: string;
  mode: PromotionMode;
  namespace: string;
  promoted: boolean;
  source_id?: string | null;
  tier: Tier;
  to_namespace?: string | null;
}
export interface ProposalApproveInput {
  tenant?: string;
  /** The proposal's full id. */
  id: string;
}
export interface ProposalApproveOutput {
  /** The version of the page that the proposal replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Supporting quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** The score from the scoring command, if one is configured. */
  score?: number | null;
  session_id: string;
  state: ProposalState;
  body: string;
  created_at: Time;
  id: string;
  project: string;
  title: string;
}
export interface ProposalGetInput {
  tenant?: string;
  /** The proposal's full id. */
  id: string;
}
export interface ProposalGetOutput {
  /** The version of the page that the proposal replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Supporting quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** The score from the scoring command, if one is configured. */
  score?: number | null;
  session_id: string;
  state: ProposalState;
  body: string;
  created_at: Time;
  id: string;
  project: string;
  title: string;
  /** The reason why the proposal can no longer be approved, if any. */
  conflict?: string | null;
  /** The page's current body. */
  current_body?: string | null;
  /** A unified diff from the page's current body to the proposed body. */
  diff: string;
}
export interface ProposalListInput {
  tenant?: string;
  /** The most items to return. The default is 10. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  state?: "pending" | "approved" | "rejected";
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface ProposalListOutput {
  count: number;
  proposals: Proposal[];
}
export interface ProposalRejectInput {
  tenant?: string;
  /** The proposal's full id. */
  id: string;
}
export interface ProposalRejectOutput {
  /** The version of the page that the proposal replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Supporting quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** The score from the scoring command, if one is configured. */
  score?: number | null;
  session_id: string;
  state: ProposalState;
  body: string;
  created_at: Time;
  id: string;
  project: string;
  title: string;
}
export interface PurgeInput {
  /** Delete every memory that ever contained the text, instead of replacing the text with `[purged]`. */
  delete?: boolean;
  /** Report where the text occurs, and change nothing. */
  dry_run?: boolean;
  /** The text to purge. Matching ignores case, line wrapping and percent-encoding. */
  text: string;
  tenant?: string;
}
export interface PurgeMatch {
  id: string;
  owner: string;
  revisions: number;
}
export interface PurgeOutput {
  dry_run: boolean;
  /** The number of memories that contain the text, or once did. */
  matched: number;
  /** The first 100 matching memories. */
  matches: PurgeMatch[];
  purged: number;
  /** The tables in which the text remains as part of a name, such as a namespace. Names are not rewritten. */
  remains_in: string[];
  /** The number of held requests that contain the text. The purge rejects them. */
  requests: number;
  /** The number of revisions that contain the text. */
  revisions: number;
}
export interface QualityFinding {
  /** The memory concerned, or a pair with the more recently changed one first. */
  memories: MemoryCard[];
  reason: string;
}
export interface QualityInput {
  tenant?: string;
  /** A previous response's `next_cursor`, to check the next 2,000 memories, which changed earlier. */
  cursor?: string;
  /** Only this namespace and those below it. */
  namespace?: string;
}
/** The findings of a quality check. Each list has at most 50 findings. */
export interface QualityOutput {
  /** The number of most recently changed memories that were checked for duplicates, contradictions and vagueness. */
  checked: number;
  contradictions: QualityFinding[];
  duplicates: QualityFinding[];
  next_cursor?: string | null;
  /** The memories that have gone longest without a change or a recall, including those outside the checked batch. */
  stale: QualityFinding[];
  vague: QualityFinding[];
}
export interface QueryInput {
  /** Search the pages as they were at this time. */
  as_of?: string;
  /** Include a breakdown of each score. */
  explain?: boolean;
  /** Search every project. */
  global?: boolean;
  /** Also search earlier versions of pages, and the archive. */
  include_superseded?: boolean;
  kind?:
    | "fact"
    | "session"
    | "concept"
    | "decision"
    | "gotcha"
    | "procedure"
    | "note"
    | "rule"
    | "slot"
    | "report";
  /** The most results to return. The default is 10, and the maximum 100. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A question or keywords to search for. */
  query: string;
  /** Projects to search instead of the current project. */
  scopes?: string[];
  /** Only pages with this tag. */
  tag?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface QueryOutput {
  count: number;
  hits: PageHit[];
  mode: RecallMode;
}
export interface QuotaSetInput {
  /** The most new links in a UTC day. 0 means no limit. */
  max_links_per_day?: number;
  /** The most new memories in a UTC day. 0 means no limit. */
  max_memories_per_day?: number;
  /** The most requests per second on each replica. 0 means no limit. */
  max_requests_per_second?: number;
  /** The most bytes of titles, content and metadata, across all revisions. 0 means no limit. */
  max_storage_bytes?: number;
  /** The principal to limit. If omitted, the limits apply to the whole tenant. */
  principal?: string;
  /** Restore the default limits before applying the given ones. */
  reset?: boolean;
  tenant?: string;
}
export interface QuotaSetOutput {
  /** The most new links in a UTC day. 0 means no limit. */
  max_links_per_day?: number | null;
  /** The most new memories in a UTC day. 0 means no limit. */
  max_memories_per_day?: number | null;
  /** The most requests per second on each replica. 0 means no limit. */
  max_requests_per_second?: number | null;
  /** The most bytes of titles, content and metadata, across all revisions. 0 means no limit. */
  max_storage_bytes?: number | null;
  principal?: string | null;
  tenant: string;
}
export interface QuotaStatusInput {
  /** The principal to report on. The default is the caller, or every principal for an admin. */
  agent_id?: string;
  /** Count only usage in this namespace. Limits apply to the total across namespaces. */
  namespace?: string;
  tenant?: string;
}
export interface QuotaUsage {
  /** The most new links in a UTC day. 0 means no limit. */
  max_links_per_day?: number | null;
  /** The most new memories in a UTC day. 0 means no limit. */
  max_memories_per_day?: number | null;
  /** The most requests per second on each replica. 0 means no limit. */
  max_requests_per_second?: number | null;
  /** The most bytes of titles, content and metadata, across all revisions. 0 means no limit. */
  max_storage_bytes?: number | null;
  /** The principal, or an empty string for the tenant as a whole. */
  agent_id: string;
  current_links_today: number;
  current_memories_today: number;
  current_storage_bytes: number;
  day_started_at: Time;
}
export interface ReadPageInput {
  tenant?: string;
  /** The most characters of the body to return. */
  max_chars?: number;
  /** The page's path, or a memory's id. */
  path?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Without a path, read the page that best matches this text. */
  query?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface ReadPageOutput {
  feedback?: FeedbackSignal | null;
  /** The id of the memory that holds the page. */
  id: string;
  /** Whether another site has made a conflicting edit. `conflicts` shows both versions. */
  in_conflict?: boolean;
  kind: PageKind;
  /** The page's path. Null for a memory that is not a page; use its id in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** The id of this version of the page, to pass as `expected_page_id`. */
  page_id: string;
  salience: number;
  tags: string[];
  tier?: PageTier | null;
  body: string;
  truncated: boolean;
}
export interface RecallInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** See only what this agent may see. */
  as_agent?: string;
  /** Recall what was known at this time, as it read then. */
  as_of?: string;
  /** At most so many cl100k tokens. Long texts are cut to the match. */
  budget_tokens?: number;
  /** Confirmed from 0.95, likely from 0.7, else ambiguous. */
  confidence_tier?: "ambiguous" | "likely" | "confirmed";
  /** A question, a topic or some words. */
  context: string;
  /** Words from the conversation, which reorder the matches. */
  context_tokens?: string[];
  /** Have the LLM add search terms. */
  expand?: boolean;
  /** Add each memory's score by part. */
  explain?: boolean;
  /** On metadata, as {"team": "web"}. */
  filters?: Record<string, unknown>;
  /** Only memories that cite a source. */
  has_citations?: boolean;
  /** Also recall archived and expired memories. */
  include_archived?: boolean;
  /** Only these kinds. Items: What sort of thing a memory records. */
  kinds?: (
    | "observation"
    | "reflection"
    | "persona"
    | "concept"
    | "entity"
    | "claim"
    | "relation"
    | "event"
    | "conversation"
    | "decision"
    | "goal"
    | "plan"
    | "step"
    | "told"
    | "instruction"
    | "intervention"
  )[];
  /** 10 by default, and at most 50. */
  limit?: number;
  /** Have the LLM order the results. */
  llm_rerank?: boolean;
  /** Without a model, all match by words. */
  match_by?: "both" | "words" | "meaning";
  /** Only memories of at least this priority. */
  min_priority?: number;
  /** Leave out hits whose `relevance`, from 0 to 1, is lower. */
  min_relevance?: number;
  /** Only this one; `recall` adds its ancestors. */
  namespace?: string;
  /** How many hits to skip. Pages reach to the 500th. */
  offset?: number;
  /** Only memories created at or after this time. */
  since?: string;
  /** Only memories whose source starts with this. */
  source_uri_prefix?: string;
  /** Only those with all these tags. */
  tags?: string[];
  /** Only this tier. */
  tier?: "short" | "mid" | "long";
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only memories created up to this time, or through this day. */
  until?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  /** In a call for an end user, leave out the shared memories. */
  user_only?: boolean;
  /** Add how far each memory can be trusted. */
  verbose_provenance?: boolean;
  tenant?: string;
}
export interface RecallObservationsInput {
  /** If true, return only memories that a later store cited. If false, only uncited ones. */
  consumed?: boolean;
  /** The most rows to return. The default is 200. */
  limit?: number;
  /** Return only the results of the recall with this id. */
  recall_id?: string;
  /** Only recalls at or after this time. */
  since?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only recalls at or before this time. */
  until?: string;
  tenant?: string;
}
export interface RecallObservationsOutput {
  count: number;
  /** The memories that recalls returned, newest recall first. */
  observations: Observation[];
}
export interface RecallOutput {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  /** The terms that the LLM added to the query. */
  expanded_terms?: string[] | null;
  /** Present if the LLM ordered the results. */
  llm_reranked?: boolean | null;
  budget_tokens?: number | null;
  count: number;
  memories: RecalledMemory[];
  meta?: BudgetReport | null;
  mode: RecallMode;
  recall_id: string;
  /** The standards that apply to the namespace, the most general first. */
  standards?: NamespaceStandard[];
  /** The number of tokens in the results. It is exact if `budget_tokens` is set, and otherwise an estimate. */
  tokens_used: number;
  /** How many memories have not been embedded yet, and so could match only by their words. */
  unembedded?: number | null;
}
export interface RecalledMemory {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  feedback?: FeedbackSignal | null;
  /** The principals with whom the owner has shared the memory, and the permission of each. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  /** The keys of `metadata` that were given as the caller's own. */
  own_metadata?: Record<string, unknown> | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Concurrent revisions from other sites that conflict with this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** The signer of the memory's text. By contrast, `metadata.agent_id` is only the name that the writer claimed. */
  signed_by?: string | null;
  /** The ids of the memories that supersede this one. Only some reads fill this in. */
  superseded_by?: string[];
  updated_at: Time;
  /** The part of a long `content` that matches best. */
  passage?: string | null;
  /** The score by which the hits are ordered, from 0 to 1. Scores are comparable only within one response. */
  score: number;
  /** The ids of up to 16 memories with the same text. They rank after all other hits. */
  copies?: string[];
  /** The ids of newer memories that seem to replace this one, newest first. This is a guess from their texts. */
  possibly_outdated_by?: string[];
  /** How likely the memory is to answer the question, from 0 to 1. Unlike `score`, it can be compared across queries. */
  relevance?: number | null;
  /** Present if `relevance` is too low to rely on the memory as an answer. */
  weak?: boolean;
  confidence_tier?: ConfidenceTier | null;
  explain?: Explanation | null;
  freshness_state?: Freshness | null;
  provenance_tier?: ProvenanceTier | null;
  /** Present if `content` is only the part that fits `budget_tokens`. */
  truncated?: boolean | null;
}
export interface RecentInput {
  tenant?: string;
  /** The most items to return. The default is 10. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface RecentOutput {
  count: number;
  pages: PageHead[];
}
export interface RedateInput {
  /** Count the future-dated memories, and change nothing. */
  dry_run?: boolean;
  tenant?: string;
}
export interface RedateOutput {
  dated_ahead: number;
  dry_run: boolean;
  redated: number;
  tenant: string;
}
export interface ReembedInput {
  /** How many memories one call embeds. The default is 128, and the maximum 1024. */
  batch?: number;
  /** Count the memories that need embedding, and change nothing. */
  dry_run?: boolean;
  /** The embedding model to switch to (operator only). The default is the target of an unfinished switch, or else the current model. */
  model?: string;
  tenant?: string;
}
export interface ReembedOutput {
  /** Whether the work is finished, so that no further call is needed. */
  done: boolean;
  dry_run: boolean;
  /** How many memories this call embedded. */
  embedded: number;
  /** The target embedding model. Absent in the keyword tier. */
  model?: string | null;
  /** How many memories still need embedding. Absent while the model is loading. */
  remaining?: number | null;
  /** The model that answers recalls now. */
  serving?: string | null;
}
export interface ReflectInput {
  /** The id of the calling agent. */
  agent_id?: string;
  /** The confidence, from 0 to 1. */
  confidence?: number;
  content: string;
  /** The reflection's depth. If given, it must be the deepest source's depth plus 1. */
  depth?: number;
  /** The entity that the reflection is about, used to build personas. */
  entity_id?: string;
  /** Any JSON object. */
  metadata?: Record<string, unknown>;
  /** The reflection's namespace. The default is the first source's namespace. */
  namespace?: string;
  /** The priority, from 1 to 10. */
  priority?: number;
  /** The reflection's scope, never wider than its sources'. It defaults as for any memory. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** The ids of 1 to 100 memories to reflect on. */
  source_ids: string[];
  /** Words to filter by later. */
  tags?: string[];
  /** How long a memory lives unless it is recalled: 6 hours, 7 days or for good. */
  tier?: "short" | "mid" | "long";
  /** The reflection's title. The default is the start of `content`. */
  title?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface ReflectOutput {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  expires_at?: Time | null;
  /** Why the reflection could not be exported to a file, if the namespace's policy asks for one. */
  export_error?: string | null;
  id: string;
  namespace: string;
  /** The id of the persona that was regenerated, if the namespace's policy triggered that. */
  persona_id?: string | null;
  reflection_depth: number;
  reflects_on: string[];
  scope: Scope;
}
export interface ReflectionOriginInput {
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  tenant?: string;
}
export interface ReflectionOriginOutput {
  is_reflection: boolean;
  /** The reflection's depth at this site, if it came from another site. */
  local_depth_at_arrival?: number | null;
  memory_id: string;
  original_depth: number;
  /** The id of the site that created the reflection, if that was another site. */
  peer_origin?: string | null;
  /** The principal that created the reflection. */
  signing_agent: string;
}
export interface RemindInput {
  /** What the agent is doing: taking a `prompt`, making its first `edit` of a file, or seeing a `failure`. */
  occasion: "prompt" | "edit" | "failure";
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The agent's id for the session. Notes that were learnt from this session are left out. */
  session_id?: string;
  /** The prompt, the files' paths on a line each, or the failed command with its output on the following lines. */
  text: string;
  /** The ids of up to 1000 memories that the session has already been told. */
  told?: string[];
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface RemindOutput {
  memories: Mention[];
  project: string;
  /** The text to add to the agent's context. Empty if nothing is clearly relevant. */
  text: string;
}
export interface ReownInput {
  /** Count the matching memories, and change nothing. */
  dry_run?: boolean;
  /** Transfer only memories that this principal owns. */
  from?: string;
  /** Also include other principals' private memories. Admins only; the access is journalled. */
  include_private?: boolean;
  /** Transfer only memories in or below this namespace. */
  namespace?: string;
  /** The new owner. */
  to: string;
  tenant?: string;
}
export interface ReownOutput {
  dry_run: boolean;
  /** How many memories keep their owner because they are private or hidden from the caller, and `include_private` was not given. */
  left_private: number;
  /** How many memories matched, including archived ones. */
  matched: number;
  reowned: number;
  to: string;
}
export interface ReplayInput {
  /** The id of the calling agent. */
  agent_id?: string;
  /** How many levels of `reflects_on` links to follow. The default is all. */
  depth?: number;
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  /** Also return the text of transcripts over 100 KiB. */
  verbose?: boolean;
  tenant?: string;
}
export interface ReplayOutput {
  count: number;
  memory_id: string;
  /** The transcripts that the memory came from, oldest first. */
  transcripts: Transcript[];
  /** Whether the replay was cut off at the limit of 200 memories or transcripts. */
  truncated: boolean;
}
export interface Transcript {
  content?: string | null;
  created_at: Time;
  /** The transcript's id. For a session of captured turns, the id of the first turn. */
  id: string;
  original_size: number;
  owner: string;
  /** The id of the memory that came from this transcript: the replayed memory, or one of its sources. */
  source_memory_id: string;
  span_end?: number | null;
  /** The byte offset at which the memory's source text starts in the transcript. */
  span_start?: number | null;
  /** Whether `content` is omitted because of its size. */
  truncated: boolean;
}
export interface RepositoryClaimInput {
  /** A digest unique to this clone, used when the first commit is unknown. */
  clone?: string;
  /** The project that this clone already uses, and keeps. */
  known_as?: string;
  /** Candidate namespaces, best first. The last must be unique to this repository. */
  names: string[];
  /** A digest of the address of the repository's remote. */
  remote?: string;
  /** A digest of the repository's first commit id, which forks share. */
  root_commit?: string;
  tenant?: string;
}
export interface RepositoryClaimOutput {
  /** Whether the project's name is claimed. If false, another repository may still claim the name. */
  is_claimed: boolean;
  project: string;
}
export interface RepositoryFindInput {
  /** A digest unique to this clone, used when the first commit is unknown. */
  clone?: string;
  /** The project that this clone already uses, and keeps. */
  known_as?: string;
  /** Candidate namespaces, best first. The last must be unique to this repository. */
  names: string[];
  /** A digest of the address of the repository's remote. */
  remote?: string;
  /** A digest of the repository's first commit id, which forks share. */
  root_commit?: string;
  tenant?: string;
}
export interface RepositoryFindOutput {
  /** Whether the project's name is claimed. If false, another repository may still claim the name. */
  is_claimed: boolean;
  project: string;
}
export interface ResolveInput {
  /** The id of the incorrect memory, which gets priority 1 and confidence 0.1. */
  loser_id: string;
  /** The end user for whom this is done. */
  user_id?: string;
  /** The id of the correct memory. */
  winner_id: string;
  tenant?: string;
}
export interface ResolveOutput {
  loser: string;
  resolved: boolean;
  winner: string;
}
export interface Resource {
  digest: string;
  resource_kind: ResourceKind;
  resource_path: string;
  size: number;
}
export interface RevokeInput {
  /** The id of the principal that the grant is for. */
  agent_id: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface RevokeKeyInput {
  tenant?: string;
  /** The id of a registered agent. */
  agent_id: string;
  /** Revoke only the key with this id. */
  key_id?: string;
}
export interface RevokeKeyOutput {
  agent_id: string;
  /** The number of keys that were revoked. */
  revoked: number;
}
export interface RevokeOutput {
  /** Each principal that the memory is now shared with, and that principal's permission. */
  grants: Record<string, unknown>;
  id: string;
}
export interface Routine {
  attest_level: Vouching;
  /** The request that the agent signed. */
  proof?: Record<string, unknown> | null;
  signature: number[];
  /** The principal that signed, or `site` if the recording site signed with its own key. */
  signed_by?: string | null;
  created_at: UnixTime;
  created_by: string;
  frozen_at?: UnixTime | null;
  id: string;
  metadata: unknown;
  name: string;
  namespace: string;
  parameters: unknown;
  signer_pubkey: number[];
  state: RoutineState;
  template: unknown;
}
export interface RoutineCreateInput {
  /** Which of your agents is creating the routine. */
  created_by?: string;
  /** Any JSON to keep with the routine. */
  metadata?: Record<string, unknown>;
  /** The routine's name. */
  name: string;
  /** The namespace in which the routine creates its actions. */
  namespace: string;
  /** Default values for the arguments, by name. A list of names sets no defaults. */
  parameters?: Record<string, unknown>;
  /** The plan: `actions` (with `kind`, `title`, `payload`, `priority`, `assignee`) and `edges` (with `type`, and `from` and `to` as zero-based action indexes). */
  template?: Record<string, unknown>;
  tenant?: string;
}
export interface RoutineCreateOutput {
  id: string;
  routine: Routine;
}
export interface RoutineFreezeInput {
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface RoutineFreezeOutput {
  attest_level: Vouching;
  routine: Routine;
}
export interface RoutineListInput {
  tenant?: string;
  /** The most results to return. */
  limit?: number;
  /** The exact namespace to list. */
  namespace: string;
  state?: "draft" | "frozen";
}
export interface RoutineListOutput {
  routines: Routine[];
}
export interface RoutineRun {
  arguments: unknown;
  /** The ids of the actions that the run created, in the template's order. */
  created_action_ids: string[];
  error?: string | null;
  routine_id: string;
  state: RunState;
  finished_at: UnixTime;
  id: string;
  /** Always empty, as in ai-memory 0.10. */
  metadata: Record<string, unknown>;
  namespace: string;
  started_at: UnixTime;
  started_by: string;
}
export interface RoutineRunInput {
  /** A value for each `{{name}}` placeholder in the template. */
  arguments?: Record<string, unknown>;
  tenant?: string;
  /** The full id of a frozen routine. */
  routine_id: string;
}
export interface RoutineRunOutput {
  created_action_ids: string[];
  /** Why the run failed. A failed run creates no actions. */
  error?: string | null;
  run: RoutineRun;
}
export interface RoutineStatusInput {
  tenant?: string;
  /** The run's full id. */
  run_id: string;
}
export interface RoutineStatusOutput {
  /** How many of the run's actions are in each state. */
  progress: Record<string, unknown>;
  run?: RoutineRun | null;
}
export interface RuleListInput {
  /** List only enabled rules. */
  enabled_only?: boolean;
  /** Also list removed rules. */
  include_removed?: boolean;
  kind?: "bash" | "filesystem_write" | "network_request" | "process_spawn" | "custom";
  tenant?: string;
}
export interface RuleListOutput {
  count: number;
  rules: ListedRule[];
}
export interface RulePutInput {
  rule: {
    /** A time, in seconds since the Unix epoch. */
    created_at: number;
    created_by: string;
    enabled: boolean;
    id: string;
    kind: "bash" | "filesystem_write" | "network_request" | "process_spawn" | "custom";
    matcher: Record<string, unknown>;
    reason: string;
    removed: boolean;
    /** The effect of a matching rule: `refuse` and `escalate` stop the action, `warn` asks for confirmation, and `log` only records it. */
    severity: "refuse" | "escalate" | "warn" | "log";
    /** The rule's version. It increases with each change, so that an old signature cannot undo a change. */
    version: number;
  };
  /** The operator's signature, in base64, over the message that docs/guides/governance.md describes. */
  signature: string;
  tenant?: string;
}
export interface RulePutOutput {
  created_at: UnixTime;
  created_by: string;
  enabled: boolean;
  id: string;
  kind: ActionKind;
  matcher: Record<string, unknown>;
  reason: string;
  removed: boolean;
  severity: Severity;
  /** The rule's version. It increases with each change, so that an old signature cannot undo a change. */
  version: number;
}
export interface ScoredMemory {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  feedback?: FeedbackSignal | null;
  /** The principals with whom the owner has shared the memory, and the permission of each. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  /** The keys of `metadata` that were given as the caller's own. */
  own_metadata?: Record<string, unknown> | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Concurrent revisions from other sites that conflict with this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** The signer of the memory's text. By contrast, `metadata.agent_id` is only the name that the writer claimed. */
  signed_by?: string | null;
  /** The ids of the memories that supersede this one. Only some reads fill this in. */
  superseded_by?: string[];
  updated_at: Time;
  /** The part of a long `content` that matches best. */
  passage?: string | null;
  /** The score by which the hits are ordered, from 0 to 1. Scores are comparable only within one response. */
  score: number;
}
export interface SearchInput {
  tenant?: string;
  /** Only memories that this agent wrote. */
  agent_id?: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** See only what this agent may see. */
  as_agent?: string;
  /** On metadata, as {"team": "web"}. */
  filters?: Record<string, unknown>;
  /** Also search archived and expired memories. */
  include_archived?: boolean;
  /** 20 by default. */
  limit?: number;
  /** Only memories of at least this priority. */
  min_priority?: number;
  /** Only this one; `recall` adds its ancestors. */
  namespace?: string;
  /** The words to find. `OR` and `NOT` are operators. */
  query?: string;
  /** Only memories created at or after this time. */
  since?: string;
  /** Only from exactly this source. `query` is then optional. */
  source_uri?: string;
  /** Only those with all these tags. */
  tags?: string[];
  /** Only this tier. */
  tier?: "short" | "mid" | "long";
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only memories created up to this time, or through this day. */
  until?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  /** In a call for an end user, leave out the shared memories. */
  user_only?: boolean;
}
export interface SearchOutput {
  count: number;
  /** A copy of `results`, for the Python SDK of ai-memory 0.10. */
  memories: ScoredMemory[];
  query: string;
  results: ScoredMemory[];
}
export interface SessionBeginInput {
  /** The agent's name, such as `claude-code` or `codex`. */
  agent: string;
  /** The briefing's token budget. The default is 2500. */
  budget_tokens?: number;
  /** Whether the session is resuming after a compaction, and so takes no handoff. */
  compacted?: boolean;
  /** The working directory. */
  cwd?: string;
  /** The most memories to mention. The default is 10. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Whether a script runs the session, which then takes no handoff. */
  scripted?: boolean;
  /** The agent's own id for the session. */
  session_id: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  /** The id of the workstream that the session runs in. */
  workstream_id?: string;
  tenant?: string;
}
export interface SessionBeginOutput {
  handoff?: Handoff | null;
  /** The memories chosen for the briefing. The token budget may have cut the last ones from the text. */
  memories: Mention[];
  project: string;
  /** The briefing: the user's own words, and then the rest, fenced as untrusted history. Empty if there is nothing to report. */
  text: string;
  /** The briefing's estimated length in tokens. The estimate errs on the high side. */
  tokens: number;
}
export interface SessionDeleteInput {
  tenant?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The agent's id for the session. */
  session_id: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface SessionDeleteOutput {
  records_deleted: number;
}
export interface SessionGetInput {
  tenant?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** The agent's id for the session. The default is the latest session. */
  session_id?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface SessionGetOutput {
  agent: string;
  cwd?: string | null;
  ended_at?: Time | null;
  /** The session's first prompt that states a task. Set once the session has ended. */
  goal?: string | null;
  owner: string;
  /** The path of the session's page. */
  path?: string | null;
  project: string;
  session_id: string;
  started_at: Time;
  observations: StoredObservation[];
}
export interface StoredObservation {
  at: Time;
  id: string;
  kind: ObservationKind;
  text: string;
  tool?: ToolUse | null;
}
export interface ToolUse {
  failed?: boolean;
  /** The files that the tool changed. */
  files?: string[];
  /** The tool's input, such as a command line. */
  input?: string;
  name: string;
  /** The remaining steps, if the tool set the agent's plan. */
  plan?: string[] | null;
  task?: TaskChange | null;
}
/** A change to one task of the agent's task list. */
export interface TaskChange {
  id: string;
  /** Whether the task is now done or dropped. Absent if its state is unchanged. */
  is_closed?: boolean | null;
  /** What the task is, if the change says so. */
  subject?: string | null;
}
export interface SessionListInput {
  tenant?: string;
  /** The most items to return. The default is 10. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface SessionListOutput {
  count: number;
  sessions: AgentSession[];
}
export interface SessionStartInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** The most memories to return, up to 50. The default is 10. */
  limit?: number;
  /** Only this namespace. */
  namespace?: string;
  /** Whether a configured LLM writes a `summary`. Set `false` to skip it. */
  summarise?: boolean;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface SessionStartOutput {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  count: number;
  memories: Memory[];
  mode: RecallMode;
  session_id: string;
  /** The standards that apply to the namespace, the most general first. */
  standards?: NamespaceStandard[];
  summary?: string | null;
}
export interface ShareInput {
  /** The memory to copy. */
  source_memory_id: string;
  /** The principal that gets the copy. */
  target_agent_id: string;
  tenant?: string;
}
export interface ShareOutput {
  expires_at?: Time | null;
  from_agent_id: string;
  shared_memory_id: string;
  source_memory_id: string;
  target_agent_id: string;
  target_namespace: string;
}
export interface Signal {
  body?: AnyJson;
  /** The thread's id. The default is the answered signal's thread, or else this signal's id. */
  correlation_id?: string | null;
  /** The id of the signal that this one answers. */
  in_reply_to?: string | null;
  /** The signal's namespace. */
  namespace: string;
  /** Ids of related memories, actions or anything else. */
  reference_ids?: string[];
  signal_type?: SignalType;
  /** A one-line summary of the signal. */
  subject: string;
  /** The only principal that may read the signal. By default, everyone in the namespace may. */
  to_agent?: string | null;
  attest_level: Vouching;
  /** The request that the agent signed. */
  proof?: Record<string, unknown> | null;
  signature: number[];
  /** The principal that signed, or `site` if the recording site signed with its own key. */
  signed_by?: string | null;
  acknowledged_at?: UnixTime | null;
  /** The principals that have acknowledged the signal. The sender sees them all, and others see only themselves. */
  acknowledged_by: string[];
  /** Which of the sender's agents sent the signal, as stated by the sender. */
  agent: string;
  created_at: UnixTime;
  delivered_at: UnixTime;
  expires_at?: UnixTime | null;
  /** The principal that sent the signal. */
  from_agent: string;
  id: string;
  read_at?: UnixTime | null;
  sender_pubkey: number[];
}
export interface SignalAckInput {
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface SignalAckOutput {
  /** True if this call acknowledged the signal for the first time. */
  acknowledged: boolean;
}
export interface SignalInboxInput {
  tenant?: string;
  /** The most results to return. */
  limit?: number;
  /** The exact namespace to list. */
  namespace: string;
  /** The principal whose inbox to read. Only the operator may name another principal. */
  to_agent?: string;
  /** Return only signals that you have not acknowledged. */
  unacknowledged?: boolean;
}
export interface SignalInboxOutput {
  signals: Signal[];
}
export interface SignalReadInput {
  tenant?: string;
  /** The full id, not a prefix. */
  id: string;
}
export interface SignalReadOutput {
  signal?: Signal | null;
  /** Whether the signal has a valid signature from its sender, or else from a trusted site. */
  verified: boolean;
}
export interface SignalSendInput {
  /** The signal's content, as any JSON. */
  body?: Record<string, unknown>;
  /** The thread's id. The default is the answered signal's thread, or else this signal's id. */
  correlation_id?: string;
  /** Which of your agents is sending. The sender is always your principal. */
  from_agent?: string;
  /** The id of the signal that this one answers. */
  in_reply_to?: string;
  /** The signal's namespace. */
  namespace: string;
  /** Ids of related memories, actions or anything else. */
  reference_ids?: string[];
  /** The kind of signal. The default is `notify`. */
  signal_type?: "authorize" | "notify" | "request" | "response" | "broadcast";
  /** A one-line summary of the signal. */
  subject: string;
  /** The only principal that may read the signal. By default, everyone in the namespace may. */
  to_agent?: string;
  tenant?: string;
}
export interface SignalSendOutput {
  attest_level: Vouching;
  created_at: UnixTime;
  from_agent: string;
  id: string;
  namespace: string;
  signal: Signal;
  signal_type: SignalType;
}
export interface SignalThreadInput {
  tenant?: string;
  /** The thread's id. */
  correlation_id: string;
}
export interface SignalThreadOutput {
  signals: Signal[];
}
export interface SkillCompositionalContextInput {
  /** The token budget for the reflections. The default is 4000, and the maximum 32000. */
  budget_tokens?: number;
  tenant?: string;
  /** The id of any version of the skill, or a unique prefix of it. */
  skill_id: string;
}
export interface SkillCompositionalContextOutput {
  body: string;
  budget_tokens: number;
  compositional_namespaces: string[];
  memories_dropped: number;
  reflections: Companion[];
  skill_id: string;
  tokens_used: number;
}
export interface SkillExportInput {
  /** A new or empty folder to export to. Only the CLI and `ai-memory mcp` support this. */
  target_folder?: string;
  tenant?: string;
  /** The id of any version of the skill, or a unique prefix of it. */
  skill_id: string;
}
export interface SkillExportOutput {
  /** The exported files with their contents, unless they were written to `target_folder`. */
  contents: SkillFile[];
  digest: string;
  exported: boolean;
  /** The paths of the exported files. */
  files: string[];
  resources_exported: number;
}
export interface SkillFile {
  content: string;
  encoding?: Encoding;
  executable?: boolean;
  /** The file's path relative to the skill's folder, separated by `/`. */
  path: string;
}
export interface SkillGetInput {
  tenant?: string;
  /** The id of any version of the skill, or a unique prefix of it. */
  skill_id: string;
}
export interface SkillGetOutput {
  description: string;
  /** The SHA-256 of the skill's front matter, body and files. */
  digest: string;
  name: string;
  version: number;
  id: string;
  namespace: string;
  owner: string;
  body: string;
  /** Whether this is the skill's latest version. */
  current: boolean;
  invocation_record: Invocation;
  /** The skill's front matter, including any `parameters_schema`. */
  metadata: Record<string, unknown>;
  resources: Resource[];
}
export interface SkillListInput {
  tenant?: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** Text that the skill's name or description must contain, ignoring case. */
  filter?: string;
  /** Only skills in this namespace. */
  namespace?: string;
}
export interface SkillListOutput {
  count: number;
  skills: ListedSkill[];
  /** Whether there are more skills than one page holds. */
  truncated: boolean;
}
export interface SkillPromoteFromReflectionInput {
  /** A JSON Schema for the skill's parameters. */
  parameters_schema?: Record<string, unknown>;
  /** When to use the skill. */
  skill_description: string;
  /** The skill's name: words of a-z and 0-9, joined by hyphens. */
  skill_name: string;
  tenant?: string;
  reflection_id: string;
}
export interface SkillPromoteFromReflectionOutput {
  description: string;
  /** The SHA-256 of the skill's front matter, body and files. */
  digest: string;
  name: string;
  version: number;
  namespace: string;
  /** Whether the request that registered this version was signed. */
  signed: boolean;
  /** The id of the previous version, which stays readable. */
  superseded_id?: string | null;
  derived_from_reflection_id: string;
  original_reflection_depth: number;
  promoted: boolean;
  skill_id: string;
  sources_attached: number;
}
export interface SkillRegisterInput {
  /** A folder with a SKILL.md. Only the CLI and `ai-memory mcp` can read one. */
  folder_path?: string;
  /** The text of a SKILL.md. */
  inline_skill?: string;
  /** The skill's namespace, overriding the one in its front matter. */
  namespace?: string;
  /** A JSON Schema for the skill's parameters. */
  parameters_schema?: Record<string, unknown>;
  /** The skill's other files, each with `path`, `content`, and optionally `encoding: "base64"` and `executable`. */
  resources?: Record<string, unknown>[];
  /** The skill's scope. The default is the previous version's, or else as for any memory. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  tenant?: string;
}
export interface SkillRegisterOutput {
  description: string;
  /** The SHA-256 of the skill's front matter, body and files. */
  digest: string;
  name: string;
  version: number;
  namespace: string;
  /** Whether the request that registered this version was signed. */
  signed: boolean;
  /** The id of the previous version, which stays readable. */
  superseded_id?: string | null;
  id: string;
  registered: boolean;
}
export interface SkillResourceInput {
  tenant?: string;
  /** The id of any version of the skill, or a unique prefix of it. */
  skill_id: string;
  /** The file's path, as `skill_get` lists it. */
  resource_path: string;
}
export interface SkillResourceOutput {
  digest: string;
  resource_kind: ResourceKind;
  resource_path: string;
  size: number;
  content: string;
  encoding?: Encoding;
  executable?: boolean;
  /** The file's path relative to the skill's folder, separated by `/`. */
  path: string;
  /** Always true, because a file that does not match its digest causes an error. */
  digest_verified: boolean;
}
export interface SmartLoadInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** What you are about to do. */
  intent: string;
  /** How many: 20 by default, and at most 100. */
  k?: number;
  /** Only this namespace. */
  namespace?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
}
export interface SmartLoadOutput {
  count: number;
  family: Family;
  k: number;
  memories: Memory[];
  namespace?: string | null;
  chosen_family: Family;
  chosen_family_source: ChoiceSource;
  intent: string;
  /** The fraction of the intent's words that match the chosen family, or else the semantic similarity of the two. */
  score: number;
}
export interface StatsInput {
  tenant?: string;
}
export interface StatsOutput {
  by_namespace: NamespaceCount[];
  by_tier: TierCount[];
  /** The database's size in bytes. Callers other than the operator get the size of their tenant's memories. */
  db_size_bytes: number;
  /** How many memories expire within an hour. */
  expiring_soon: number;
  links_count: number;
  total: number;
}
export interface TierCount {
  count: number;
  tier: Tier;
}
export interface StatusInput {
  tenant?: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface StatusOutput {
  ended_sessions: number;
  has_llm: boolean;
  /** The last ten notes that were learnt from your conversations. */
  learnt: NoteView[];
  /** The number of memories, including pages. */
  memories: number;
  observations: number;
  open_handoffs: number;
  open_sessions: number;
  pages: number;
  pending_proposals: number;
  project: string;
}
export interface StoreInput {
  /** Who is writing. */
  agent_id?: string;
  /** The sources that it rests on. */
  citations?: {
    /** An instant, in RFC 3339. */
    accessed_at: string;
    /** SHA-256 of the source, in hex. */
    hash?: string;
    /** A range of bytes in a source. */
    span?: {
      end: number;
      start: number;
    };
    uri: string;
  }[];
  /** Which of that recall's memories it draws on. */
  cited_memory_ids?: string[];
  /** The clearance that a reader needs. `internal` by default. */
  classification?: "public" | "internal" | "confidential" | "secret";
  /** From 0 to 1; 1 by default. */
  confidence?: number;
  /** What the confidence rests on. */
  confidence_signals?: Record<string, unknown>;
  /** The text to remember, up to 64 KiB. */
  content: string;
  /** When it was said or signed. */
  created_at?: string;
  /** The entity that it is about. */
  entity_id?: string;
  /** When it expires, however often it is recalled. */
  expires_at?: string;
  /** Skip the search for similar memories. */
  force?: boolean;
  /** What sort of thing a memory records. */
  kind?:
    | "observation"
    | "reflection"
    | "persona"
    | "concept"
    | "entity"
    | "claim"
    | "relation"
    | "event"
    | "conversation"
    | "decision"
    | "goal"
    | "plan"
    | "step"
    | "told"
    | "instruction"
    | "intervention";
  /** Where a goal, plan or step stands. */
  lifecycle_state?: "open" | "active" | "blocked" | "done" | "abandoned";
  /** Any JSON object. */
  metadata?: Record<string, unknown>;
  /** A project. In a repository, leave it out. */
  namespace?: string;
  /** If the title is taken: keep both, refuse, replace that text, or add " (2)". */
  on_conflict?: "keep" | "error" | "merge" | "version";
  /** Metadata whose keys mean nothing to the server, even `scope`. */
  own_metadata?: Record<string, unknown>;
  /** From 1 to 10; 5 by default. */
  priority?: number;
  /** The recall that this memory draws on. */
  recall_id?: string;
  /** `private` by default, or in a project, the project's. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** Ed25519, in base64, in the envelope of ai-memory 0.10. */
  signature?: string;
  /** The channel through which a caller says that a memory came. */
  source?:
    | "user"
    | "nhi"
    | "claude"
    | "hook"
    | "api"
    | "cli"
    | "import"
    | "consolidation"
    | "system"
    | "chaos"
    | "notify";
  /** A range of bytes in a source. */
  source_span?: {
    end: number;
    start: number;
  };
  /** Where it came from, after `uri:`, `doc:` or `file:`. */
  source_uri?: string;
  /** Ids of memories that it corrects. */
  supersedes?: string[];
  /** Words to filter by later. */
  tags?: string[];
  /** `long` by default, which never expires. */
  tier?: "short" | "mid" | "long";
  /** By default, the start of the text. */
  title?: string;
  /** Seconds until it expires. */
  ttl_secs?: number;
  /** The end user to whom it belongs. */
  user_id?: string;
  tenant?: string;
}
export interface StoreOutput {
  action: StoreAction;
  agent_id: string;
  attest_level: AttestLevel;
  /** Present if the request matched an existing memory, so that none was added. */
  duplicate?: boolean | null;
  expires_at?: Time | null;
  id: string;
  namespace: string;
  /** The ids of the newest other memories with the same title. They are kept, and rank after this memory. */
  same_title?: string[];
  /** The ids of the memories that this one supersedes, as the request asked. */
  supersedes?: string[];
  tier: Tier;
  title: string;
  version: number;
  /** Older memories in the same namespace that the new one seems to replace. To confirm one, store the same text again with its id in `supersedes`. */
  may_replace?: OlderMemory[] | null;
  /** Memories in the same namespace that mean nearly the same. */
  near_duplicates?: SimilarMemory[] | null;
  /** The ids of the memories in `may_replace`, under their name in ai-memory 0.10. */
  potential_contradictions?: string[] | null;
  /** Older memories that the LLM found the new one to replace. It now supersedes them. */
  replaced?: OlderMemory[] | null;
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  /** The ids of the atoms that replace the memory, which is now archived. */
  atom_ids?: string[] | null;
  auto_tags?: string[] | null;
  classified_as?: Kind | null;
  confirmed_contradictions?: string[] | null;
  synthesis?: Synthesised | null;
  /** Present if synthesis failed, so the memory was stored and no other memory was changed. */
  synthesis_failed?: boolean | null;
  embed_status?: EmbedStatus | null;
}
/** The ids of the similar memories that were updated or archived because of the new memory. */
export interface Synthesised {
  archived: string[];
  updated: string[];
}
export interface SubscribeInput {
  /** Send only events that this agent causes. */
  agent_filter?: string;
  /** The kinds of event to send, as a list. Overrides `events`. */
  event_types?: string[];
  /** The kinds of event to send, separated by commas. The default is `*`, meaning all. */
  events?: string;
  /** Send only events in exactly this namespace. */
  namespace_filter?: string;
  /** The secret that signs each delivery, required unless the server has one. On the command line, `-` reads it from standard input. */
  secret?: string;
  /** The URL to post events to. */
  url: string;
  tenant?: string;
}
export interface SubscribeOutput {
  agent_filter?: string | null;
  events: EventNames;
  namespace_filter?: string | null;
  url: string;
  /** The same as `created_by`, under its other name in ai-memory 0.10. */
  agent_id: string;
  created_at: Time;
  created_by: string;
  /** The number of events that were delivered. */
  dispatch_count: number;
  /** The number of failed delivery attempts. */
  failure_count: number;
  id: string;
  /** Why the last delivery attempt failed, or why none is being made. */
  last_error?: string | null;
  /** `namespace_filter`, under its name in the SDK of ai-memory 0.10. */
  namespace?: string | null;
}
export interface SubscriptionDlqListInput {
  /** The most dead letters to return. The default is 100. */
  limit?: number;
  /** List only this subscription's dead letters. */
  subscription_id?: string;
  tenant?: string;
}
export interface SubscriptionDlqListOutput {
  count: number;
  /** The dead letters, oldest first. */
  entries: DeadLetter[];
}
export interface SubscriptionRedeliverInput {
  /** Resend all events from this time on, instead of the dead letters. */
  since?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  tenant?: string;
  /** The subscription's id, as shown by `list-subscriptions`. */
  subscription_id: string;
}
export interface SubscriptionRedeliverOutput {
  /** How many dead letters will be tried once more. */
  requeued: number;
  /** Whether delivery starts again at `since`. */
  rewound: boolean;
}
export interface SubscriptionReplayInput {
  /** Start after this point: an event's id, a `next_cursor`, or `now`. */
  after?: string;
  /** The most events to return. The default is 100. */
  limit?: number;
  /** Start at this time instead of at `after`. With neither, the latest events are returned. */
  since?: string;
  /** The subscription's id, as shown by `list-subscriptions`. */
  subscription_id: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  tenant?: string;
}
export interface SubscriptionReplayOutput {
  count: number;
  events: Event[];
  has_more: boolean;
  /** The cursor to pass as `after` in the next call. */
  next_cursor: string;
  /** Whether `after` came from another site or predates a restore. If so, events may have been missed. */
  reset: boolean;
}
export interface SuggestTagsInput {
  /** A text that is not stored. */
  content?: string;
  /** The id of the memory to suggest tags for. Alternatively, give `title` and `content`. */
  memory_id?: string;
  /** The title of a text that is not stored. */
  title?: string;
  tenant?: string;
}
export interface SuggestTagsOutput {
  memory_id?: string | null;
  tags: string[];
}
export interface Tenant {
  created_at?: Time | null;
  id: string;
  name: string;
  status: TenantStatus;
}
export interface TenantCreateInput {
  /** The tenant's id at another site, to share the tenant with that site. */
  id?: string;
  /** The tenant's name: letters, digits and any of `_-.`. */
  name: string;
  tenant?: string;
}
export interface TenantCreateOutput {
  created_at?: Time | null;
  id: string;
  name: string;
  status: TenantStatus;
}
export interface TenantEraseInput {
  tenant?: string;
  /** The tenant's name: letters, digits and any of `_-.`. */
  name: string;
  /** Must be true, because erasing a tenant cannot be undone. */
  confirm?: boolean;
}
export interface TenantEraseOutput {
  created_at?: Time | null;
  id: string;
  name: string;
  status: TenantStatus;
}
export interface TenantExportInput {
  tenant?: string;
  /** The tenant's name: letters, digits and any of `_-.`. */
  name: string;
  /** The `next_cursor` of the previous page. */
  cursor?: string;
}
export interface TenantExportOutput {
  /** The cursor for the next page. Absent on the last page. */
  next_cursor?: string | null;
  /** The table's rows. Bytes are in hex, and times are in microseconds since the Unix epoch. */
  rows: Record<string, unknown>[];
  table: string;
  tenant: Tenant;
}
export interface TenantListInput {
  tenant?: string;
}
export interface TenantListOutput {
  count: number;
  tenants: Tenant[];
}
export interface TenantResumeInput {
  tenant?: string;
  /** The tenant's name: letters, digits and any of `_-.`. */
  name: string;
}
export interface TenantResumeOutput {
  created_at?: Time | null;
  id: string;
  name: string;
  status: TenantStatus;
}
export interface TenantSuspendInput {
  tenant?: string;
  /** The tenant's name: letters, digits and any of `_-.`. */
  name: string;
}
export interface TenantSuspendOutput {
  created_at?: Time | null;
  id: string;
  name: string;
  status: TenantStatus;
}
export interface ToolsListInput {
  tenant?: string;
  /** Answer for this profile instead of the server's. */
  profile?: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface ToolsListOutput {
  tools: ToolDefinition[];
}
export interface TranscriptStoreInput {
  /** The transcript's text, up to 8 MiB. */
  content: string;
  /** The ids of up to 200 memories that came from the transcript. */
  memory_ids?: string[];
  /** The namespace to store the transcript in. */
  namespace?: string;
  /** Each memory's byte range (`start`, `end`) in the transcript, by id. Omitted ranges are found by matching words. */
  spans?: Record<string, unknown>;
  /** The transcript's title. The default is its first words. */
  title?: string;
  tenant?: string;
}
export interface TranscriptStoreOutput {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  compressed_size: number;
  expires_at?: Time | null;
  /** The ids of the memories that the LLM extracted from the transcript, if `auto_extract` is on. */
  extracted_memory_ids: string[];
  id: string;
  namespace: string;
  original_size: number;
}
export interface UndoEditInput {
  /** Show what would be restored, and change nothing. */
  dry_run?: boolean;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface UndoEditOutput {
  applied: boolean;
  content: string;
  dry_run: boolean;
  id: string;
  /** The version whose text is restored. Null if there is no edit to undo. */
  restored_version?: number | null;
  title: string;
  version: number;
}
export interface UnlinkInput {
  tenant?: string;
  /** Remove only links with this relation. The default is every relation. */
  relation?:
    | "related_to"
    | "supersedes"
    | "contradicts"
    | "derived_from"
    | "reflects_on"
    | "derives_from"
    | "decomposes_into"
    | "depends_on"
    | "advances";
  /** The memory that the links start from. */
  source_id: string;
  /** The memory that the links point to. */
  target_id: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface UnlinkOutput {
  /** Whether any link was removed. */
  deleted: boolean;
}
export interface UnsubscribeInput {
  tenant?: string;
  /** The id of the subscription to remove. */
  id?: string;
  /** Instead of `id`, remove all your subscriptions that have this namespace filter. */
  namespace?: string;
}
export interface UnsubscribeOutput {
  id?: string | null;
  removed: boolean;
}
export interface UpdateInput {
  /** Only its owner, and principals with at least this clearance, can read a memory. */
  classification?: "public" | "internal" | "confidential" | "secret";
  /** The new confidence, from 0 to 1. */
  confidence?: number;
  /** The new text. */
  content?: string;
  /** Refuse the edit unless the memory is at this version. `If-Match` also sets it. */
  expected_version?: number;
  /** The new expiry. */
  expires_at?: string;
  /** Where a goal, plan or step stands. */
  lifecycle_state?: "open" | "active" | "blocked" | "done" | "abandoned";
  /** Replaces the metadata. If `scope` is omitted, the current scope is kept. */
  metadata?: Record<string, unknown>;
  /** The namespace to move the memory to. */
  namespace?: string;
  /** Replaces the keys that mean nothing to the server, and keeps the others. */
  own_metadata?: Record<string, unknown>;
  /** The new priority, from 1 to 10. */
  priority?: number;
  /** Who besides its owner may read a memory. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** The memory's source, starting with `uri:`, `doc:` or `file:`. */
  source_uri?: string;
  /** Replaces the tags. */
  tags?: string[];
  /** The new tier. A tier can only be raised. */
  tier?: "short" | "mid" | "long";
  /** The new title. */
  title?: string;
  /** The end user for whom this is done. */
  user_id?: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface UpdateOutput {
  /** A hash of the memory as it was first stored. */
  cid: string;
  citations: Citation[];
  classification?: Classification | null;
  confidence: number;
  confidence_decayed_at?: Time | null;
  confidence_signals?: Record<string, unknown> | null;
  confidence_source: ConfidenceSource;
  content: string;
  created_at: WrittenTime;
  entity_id?: string | null;
  expires_at?: Time | null;
  expiry_source?: ExpirySource | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  metadata: Record<string, unknown>;
  namespace: string;
  persona_version?: number | null;
  priority: number;
  reflection_depth: number;
  source: string;
  source_span?: Span | null;
  source_uri?: string | null;
  tags: string[];
  tier: Tier;
  title: string;
  /** The end user to whom the memory belongs. It never changes. */
  user_id?: string | null;
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  feedback?: FeedbackSignal | null;
  /** The principals with whom the owner has shared the memory, and the permission of each. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  /** The keys of `metadata` that were given as the caller's own. */
  own_metadata?: Record<string, unknown> | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Concurrent revisions from other sites that conflict with this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** The signer of the memory's text. By contrast, `metadata.agent_id` is only the name that the writer claimed. */
  signed_by?: string | null;
  /** The ids of the memories that supersede this one. Only some reads fill this in. */
  superseded_by?: string[];
  updated_at: Time;
}
export interface UserContextInput {
  /** Also have the LLM answer the query from the context. */
  answer?: boolean;
  /** The most cl100k tokens in `context`. The default is 1000. */
  budget_tokens?: number;
  /** Conditions on metadata, such as {"team": "web"}. */
  filters?: Record<string, unknown>;
  /** Only this namespace and its ancestors. */
  namespace?: string;
  /** What the user has just said. Without it, the context only says who they are. */
  query?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  tenant?: string;
  /** Any text that your application knows the user by. */
  user_id: string;
}
export interface UserContextOutput {
  answer?: CitedAnswer | null;
  /** The text for the prompt. It is empty if nothing is known. */
  context: string;
  /** The memories in `context`. */
  memories: ContextMemory[];
  tokens_used: number;
}
export interface UserEraseInput {
  tenant?: string;
  /** Any text that your application knows the user by. */
  user_id: string;
}
/** What an erasure did. It does not name the user, so that it can be kept. */
export interface UserEraseOutput {
  erased_at: Time;
  /** How many memories were erased at this site. */
  memories: number;
  /** Where the user's data may remain. */
  not_covered: string[];
  /** The other sites. Each erases what it holds of the user when the erasure reaches it. */
  peers: string[];
  /** The subject of the erasure's entry in the audit trail of each site. */
  receipt_id: string;
}
export interface UserExportInput {
  tenant?: string;
  /** Any text that your application knows the user by. */
  user_id: string;
}
export interface UserExportOutput {
  exported_at: Time;
  links: Link[];
  /** The user's memories, oldest first. Archived and expired ones are among them. */
  memories: Memory[];
  /** The earlier versions of those memories. */
  revisions: EarlierVersion[];
  user_id: string;
}
export interface UserListInput {
  tenant?: string;
  /** The `next_cursor` of the page before. */
  cursor?: string;
  /** 100 by default. */
  limit?: number;
}
export interface UserListOutput {
  count: number;
  /** The cursor for the next page. Absent on the last page. */
  next_cursor?: string | null;
  users: UserSummary[];
}
export interface UserSummary {
  /** How many memories the user has, archived ones included. */
  memories: number;
  updated_at: Time;
  user_id: string;
}
export interface UserMessagesInput {
  /** The conversation that the messages continue. */
  conversation_id?: string;
  /** When the messages were said, unless they have times of their own. The default is now. */
  created_at?: string;
  /** With false, only the turns are kept. */
  infer?: boolean;
  /** What the LLM should keep. The default is the policy's `extraction_instructions`. */
  instructions?: string;
  /** Up to 1000 messages, oldest first. */
  messages: {
    /** The text. Of a list of parts, the texts are kept. */
    content?: string;
    /** An instant, in RFC 3339. */
    created_at?: string;
    metadata?: Record<string, unknown>;
    /** The speaker's name. */
    name?: string;
    /** `user` or `assistant`. The messages of `system`, `developer` and `tool` are skipped. */
    role: string;
  }[];
  /** Your own keys, for every turn and fact. */
  metadata?: Record<string, unknown>;
  namespace?: string;
  tenant?: string;
  /** Any text that your application knows the user by. */
  user_id: string;
}
export interface UserMessagesOutput {
  /** The reason that the LLM step was skipped. The rest of the request completed. */
  llm_error?: string | null;
  extractor: FactExtractor;
  facts: LearntFact[];
  /** Why some facts could not be stored. The turns are stored all the same. */
  facts_error?: string | null;
  conversation_id: string;
  /** How many messages had a secret or a control character removed. */
  redacted: number;
  /** How many messages were empty, a program's, or stored by an earlier call. */
  skipped: number;
  /** The ids of the turns that were stored. */
  turns: string[];
  user_id: string;
}
export interface UserTokenInput {
  /** Let the token only read. */
  read_only?: boolean;
  /** How long the token lasts. The default is 900 seconds, and the most is a day. */
  ttl_secs?: number;
  tenant?: string;
  /** Any text that your application knows the user by. */
  user_id: string;
}
export interface UserTokenOutput {
  expires_at: Time;
  /** A bearer token for this site. It is shown only this once. */
  token: string;
}
export interface VerifyAuditTrailInput {
  /** A signed head from an earlier `audit head`. The journal must still contain that entry. */
  head?: Record<string, unknown>;
  /** Check only the entries from this time on. Rows are checked whatever their age. */
  since?: string;
  /** Check only this tenant. If no tenant, head or position is given, the operator checks every tenant. */
  tenant?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Additional public keys to trust as signers of the journal. */
  trusted_keys?: string[];
}
export interface VerifyAuditTrailOutput {
  problem_count: number;
  /** The first 100 problems. Those in the journal's hash chain come before those in rows. */
  problems: AuditProblem[];
  entries_checked: number;
  memories_checked?: number | null;
  /** Whether no problems were found. */
  ok: boolean;
  /** The number of key, permission and link rows that were checked. */
  rows_checked?: number | null;
  /** The number of commits that a trusted key has signed. */
  signatures_checked: number;
  /** The tenants that were checked. */
  tenants: string[];
}
export interface VerifyInput {
  /** The source, relation and target in one string: `<source>--<relation>--><target>`. */
  link_id?: string;
  /** The link's relation. By default, the oldest link between the two memories is verified. */
  relation?:
    | "related_to"
    | "supersedes"
    | "contradicts"
    | "derived_from"
    | "reflects_on"
    | "derives_from"
    | "decomposes_into"
    | "depends_on"
    | "advances";
  /** The memory that the link starts from. */
  source_id?: string;
  /** The memory that the link points to. */
  target_id?: string;
  tenant?: string;
}
export interface VerifyOutput {
  created_at: Time;
  observed_by: string;
  relation: Relation;
  source_id: string;
  target_id: string;
  valid_from: Time;
  valid_until?: Time | null;
  attest_level: LinkAttestation;
  /** The reasons why the link failed verification. */
  findings: string[];
  signature_present: boolean;
  /** The same value as `verified`, under the name that the MCP tool of ai-memory 0.10 uses. */
  signature_verified: boolean;
  signed_at?: Time | null;
  /** The public key of the site that signed the link. */
  signed_by?: string | null;
  /** Whether a trusted key signed the link, and the link is unchanged since. */
  verified: boolean;
}
export interface VerifySignedEventsChainInput {
  /** A signed head from an earlier `audit head`. The journal must still contain that entry. */
  head?: Record<string, unknown>;
  /** Check only the entries after this position. */
  since?: number;
  /** Check only this tenant. If no tenant, head or position is given, the operator checks every tenant. */
  tenant?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Additional public keys to trust as signers of the journal. */
  trusted_keys?: string[];
}
export interface VerifySignedEventsChainOutput {
  problem_count: number;
  /** The first 100 problems. Those in the journal's hash chain come before those in rows. */
  problems: AuditProblem[];
  entries_checked: number;
  memories_checked?: number | null;
  /** Whether no problems were found. */
  ok: boolean;
  /** The number of key, permission and link rows that were checked. */
  rows_checked?: number | null;
  /** The number of commits that a trusted key has signed. */
  signatures_checked: number;
  /** The tenants that were checked. */
  tenants: string[];
}
export interface WhoamiInput {
  tenant?: string;
  /** The end user for whom this is done. */
  user_id?: string;
}
export interface WhoamiOutput {
  clearance: Classification;
  /** Whether the caller can access only the namespaces of its grants and projects. */
  confined: boolean;
  credential: Credential;
  grants: Grant[];
  is_operator: boolean;
  is_registered: boolean;
  /** The caller's principal, which both signature envelopes include as `agent_id`. */
  principal: string;
  projects: string[];
  role: Role;
  /** The tenant's id, which the full signature envelope includes as `tenant`. */
  tenant: string;
  tenant_name: string;
}
export interface Workstream {
  /** The id of the action whose exclusive lease the workstream's single writer holds. */
  action_id: string;
  created_at: Time;
  id: string;
  /** The duration to request for the writer's lease, in seconds. */
  lease_secs: number;
  name: string;
  owner: string;
  project: string;
}
export interface WorkstreamAppendInput {
  /** The agent's name, such as `claude-code` or `codex`. */
  agent: string;
  /** Up to 100 ledger entries. Secrets are redacted, and long texts are truncated. */
  entries: {
    /** An idempotency key. A session stores one entry for each key. */
    key: string;
    role: "user" | "assistant" | "checkpoint";
    text: string;
  }[];
  /** For a session with no transcript: first add the prompts and replies that its hooks captured. */
  observed?: boolean;
  /** The agent's own id for the session. */
  session_id: string;
  tenant?: string;
  /** The workstream's full id. */
  id: string;
}
export interface WorkstreamAppendOutput {
  stored: number;
}
export interface WorkstreamLedgerInput {
  tenant?: string;
  /** The most items to return. The default is 10. */
  limit?: number;
  /** The workstream's name. */
  name: string;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface WorkstreamLedgerOutput {
  count: number;
  /** The ledger's entries, oldest first. */
  entries: LedgerEntry[];
}
export interface WorkstreamListInput {
  tenant?: string;
  /** The most items to return. The default is 10. */
  limit?: number;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
}
export interface WorkstreamListOutput {
  count: number;
  workstreams: Workstream[];
}
export interface WorkstreamOpenInput {
  /** The workstream's name. */
  name: string;
  /** `true` fails if the workstream exists, and `false` fails if it does not. */
  new?: boolean;
  /** Keep what is captured private. Overrides `shared`. */
  private?: boolean;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Share what is captured, including prompts and tool output, with the project's other members. */
  shared?: boolean;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface WorkstreamOpenOutput {
  /** The id of the action whose exclusive lease the workstream's single writer holds. */
  action_id: string;
  created_at: Time;
  id: string;
  /** The duration to request for the writer's lease, in seconds. */
  lease_secs: number;
  name: string;
  owner: string;
  project: string;
}
export interface WritePageInput {
  /** The page's text in Markdown. `[[path]]` links to another page. */
  body: string;
  /** Refuse the write if the page exists. */
  create_only?: boolean;
  /** Entity names by which the page can be found. */
  entities?: string[];
  /** Refuse the write unless the page still has this `page_id`. */
  expected_page_id?: string;
  /** An instant, in RFC 3339. */
  expires_at?: string;
  /** The page's path, such as `decisions/cents.md`. Other folders: gotchas, procedures, concepts, notes, _rules and _slots. Slots are private and start every session. */
  path: string;
  /** Pin the page, so that it starts every session and does not fade. */
  pinned?: boolean;
  /** The project's namespace. The default is this checkout's project. */
  project?: string;
  /** Words to filter by later. */
  tags?: string[];
  /** A page's tier. Only `episodic` pages fade. */
  tier?: "working" | "episodic" | "semantic" | "procedural";
  /** The page's title. The default is its heading. */
  title?: string;
  /** A parent namespace, prefixed to the project's name. */
  workspace?: string;
  tenant?: string;
}
export interface WritePageOutput {
  feedback?: FeedbackSignal | null;
  /** The id of the memory that holds the page. */
  id: string;
  /** Whether another site has made a conflicting edit. `conflicts` shows both versions. */
  in_conflict?: boolean;
  kind: PageKind;
  /** The page's path. Null for a memory that is not a page; use its id in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** The id of this version of the page, to pass as `expected_page_id`. */
  page_id: string;
  salience: number;
  tags: string[];
  tier?: PageTier | null;
}
