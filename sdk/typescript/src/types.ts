// Generated from openapi/openapi.json by sdk/generate.sh. Do not edit.

/** An instant, in RFC 3339. */
export type Time = string;
/** What a policy, a permission rule or an approval is about. */
export type Act = "store" | "link" | "promote" | "archive" | "delete" | "consolidate" | "replay";
export type AnyJson = Record<string, unknown> | unknown[] | string | number | boolean | null;
/** Unix seconds. */
export type UnixTime = number;
export type ActionState = "pending" | "claimed" | "in_progress" | "done" | "failed" | "abandoned";
export type ActionClaimOutput = Claimed;
export type ActionDecision = "allow" | "warn" | "refuse" | "escalate";
/** The first waits until the second is done (`requires`), or done or resolved (`gated_by`). With `blocks`, the second waits until the first has ended in any way. `unlocks` and `sibling` only inform. */
export type EdgeType = "requires" | "gated_by" | "blocks" | "unlocks" | "sibling";
/** `approval` by default. */
export type ConditionType = "approval" | "external_signal" | "condition_predicate" | "deadline";
/** The agent's own signature, only a site's word for who the agent was, or neither. */
export type Vouching = "agent_attested" | "self_signed" | "unsigned";
export type CheckpointState = "pending" | "resolved" | "rejected" | "expired";
export type ActionKind = "bash" | "filesystem_write" | "network_request" | "process_spawn" | "custom";
/** A reader only reads, a writer also writes, and an admin also manages the tenant. */
export type Role = "reader" | "writer" | "admin";
/** For how long a verdict also answers the requester's like requests. A session is 12 hours. */
export type Remember = "once" | "session" | "forever";
/** `failed` was approved, and could then no longer be done. */
export type PendingStatus = "pending" | "expired" | "rejected" | "failed" | "approved";
/** An instant, in RFC 3339. */
export type WrittenTime = string;
/** Only its owner, and principals with at least this clearance, can read a memory. */
export type Classification = "public" | "internal" | "confidential" | "secret";
export type ConfidenceSource =
  "default" | "caller_provided" | "auto_derived" | "calibrated" | "decayed" | "curator_derived";
/** Who chose the expiry. Recalls extend one that comes from the `tier`, and never a `caller`'s. */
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
/** Whether the author proved who it is, or only said so. */
export type AttestLevel = "claimed" | "agent_attested";
/** What a link says of its source and target. */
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
/** Who has signed a link: nobody, this site, a site whose key is trusted here, or one whose key is not. */
export type LinkAttestation = "unsigned" | "self_signed" | "peer_attested" | "unverified";
export type ProposalState = "pending" | "approved" | "rejected";
export type HandoffState = "open" | "accepted" | "expired";
/** Who besides its owner may read a memory. */
export type Scope = "private" | "team" | "unit" | "org" | "collective" | "project";
/** What the ranking used. */
export type RecallMode = "keyword" | "hybrid" | "hybrid+rerank";
/** Why a request failed. Programs may match on these; messages can change. */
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
/** A new memory was `stored`, or the text was `merged` into one with its title, or it was `known` already. */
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
/** `edits` of one memory. */
export type ConflictKind = "edits";
export type ConsolidateOutput = Consolidated | SessionConsolidated;
export type Credential =
  "local" | "keyless" | "fleet_key" | "operator_token" | "api_key" | "jwt" | "peer" | "none";
export type StepKind = "merge" | "contradiction" | "tag" | "priority" | "atomise" | "reflect";
/** `nothing` was found to do. What is `refused` or has `failed` is tried again after a day, and what is `undone`, never. */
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
/** Which way records travel, as this site sees it. */
export type Direction = "in" | "out";
/** A `pending` memory is found by its words until it has been embedded. A `skipped` one always is: the model refuses it, or is remote and may not read it. */
export type EmbedStatus = "indexed" | "pending" | "skipped";
export type Encoding = "utf-8" | "base64";
/** `advisory` only logs what `enforce` would refuse. */
export type Enforcement = "enforce" | "advisory" | "off";
export type EventNames = string | string[];
/** The arrays of an export, in their order there. */
export type ExportSection = "links" | "memories" | "archived" | "records";
export type NoteType = "decision" | "architecture" | "convention" | "todo" | "issue";
export type KeyedStatus = "stored" | "updated" | "known" | "refused";
export type Extractor = "llm" | "rules";
/** Whether a hook that fails lets the operation go on, or stops it. */
export type FailMode = "open" | "closed";
export type FeedbackSignal = "helpful" | "not_helpful" | "stale" | "wrong";
export type PageKind =
  "fact" | "session" | "concept" | "decision" | "gotcha" | "procedure" | "note" | "rule" | "slot" | "report";
/** Only episodic pages fade. */
export type PageTier = "working" | "episodic" | "semantic" | "procedural";
/** Fresh for a day after its last change or recall, and warm for 30. */
export type Freshness = "fresh" | "warm" | "stale" | "expired";
/** `read` by default. `write` includes it. */
export type Permission = "read" | "write";
export type HandoffStatus = "claimed" | "consumed_by_hook" | "none_pending";
/** `off` is by choice. An `unavailable` model is tried again by itself, and the log says why. */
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
/** A process for each event, or one that stays. */
export type HookMode = "exec" | "daemon";
export type IngestMultistepOutput = Ingested | TierLocked;
/** In the order in which they may run. The first three need no model. */
export type Stage = "fts" | "jaccard" | "load_context" | "classify" | "enrich" | "emit";
export type Variant = "two_phase" | "four_step";
/** A `genesis` is signed by its own key, a `succession` by the present key, and a `recovery` by the recovery key. The first `recovery_key` is signed by the present key, and each later one by the one before. */
export type Step = "genesis" | "succession" | "recovery_key" | "recovery";
export type LedgerRole = "user" | "assistant" | "checkpoint";
/** `ancestors` by default. */
export type LineageDirection = "ancestors" | "descendants";
export type LintProblem = "stale" | "wrong" | "broken_link" | "duplicate" | "contradiction";
/** `refuse` and `escalate` stop the action, `warn` asks, and `log` only records. */
export type Severity = "refuse" | "escalate" | "warn" | "log";
/** `unverified` is enforced for want of the operator's key to check it with. `invalid` is skipped. */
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
      /** New links in a UTC day; 0 is no limit. */
      max_links_per_day?: number | null;
      /** New memories in a UTC day; 0 is no limit. */
      max_memories_per_day?: number | null;
      /** On each replica; 0 is no limit. */
      max_requests_per_second?: number | null;
      /** The titles, content and metadata of every revision; 0 is no limit. */
      max_storage_bytes?: number | null;
      /** Empty for the tenant as a whole. */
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
/** By its folder: `scripts`, `references`, or any other. */
export type ResourceKind = "script" | "reference" | "asset";
export type RoutineState = "draft" | "frozen";
/** Whether its actions were created. Doing them is up to the workers. */
export type RunState = "completed" | "failed";
/** `notify` by default. */
export type SignalType = "authorize" | "notify" | "request" | "response" | "broadcast";
export type TenantStatus = "active" | "suspended" | "erased";

export interface Acceptance {
  /** These two are there if a session's start took it. */
  agent?: string | null;
  at: Time;
  by: string;
  session_id?: string | null;
}
export interface Action {
  /** The only principal that may claim it. */
  assignee?: string | null;
  /** What sort of work it is, in your own word. */
  kind: string;
  metadata?: AnyJson;
  payload?: AnyJson;
  /** Higher goes first. 0 by default. */
  priority?: number;
  /** What it is, in a line. */
  title: string;
  /** The assignee, under its name in ai-memory 0.10. */
  agent_id?: string | null;
  /** How many leases it has had. */
  attempts: number;
  claimed_by?: string | null;
  created_at: UnixTime;
  created_by: string;
  id: string;
  namespace: string;
  /** What its worker handed in. */
  result: Record<string, unknown>;
  run_id?: string | null;
  state: ActionState;
  updated_at: UnixTime;
  /** Its version, by the site that made it. */
  vector_clock: Record<string, unknown>;
}
export interface ActionAddEdgeInput {
  /** The first waits until the second is done (`requires`), or done or resolved (`gated_by`). With `blocks`, the second waits until the first has ended in any way. `unlocks` and `sibling` only inform. */
  edge_type: "requires" | "gated_by" | "blocks" | "unlocks" | "sibling";
  /** An action's whole id. */
  from_action: string;
  /** Another's, in the same namespace. For `gated_by`, it may be a checkpoint's. */
  to_action: string;
  tenant?: string;
}
export interface ActionAddEdgeOutput {
  ok: boolean;
}
export interface ActionClaimInput {
  /** Which of your agents is to hold it, if you run several. */
  holder?: string;
  /** This action, rather than the next. */
  id?: string;
  /** Where to look. */
  namespace?: string;
  /** For how long, from now: 60 seconds by default. */
  ttl_secs?: number;
  /** How long to wait for one to become runnable: at most 25 seconds, and none by default. */
  wait_secs?: number;
  tenant?: string;
}
export interface Claimed {
  action?: Action | null;
  lease?: Lease | null;
}
export interface Lease {
  acquired_at: UnixTime;
  /** These two are in milliseconds, for leases too short to count in seconds. */
  acquired_at_ms: number;
  action_id: string;
  /** Which of its agents. */
  agent: string;
  expires_at: UnixTime;
  expires_at_ms: number;
  /** Higher than that of any earlier lease on the action, at any site. */
  fence: number;
  heartbeat_at: UnixTime;
  /** The principal. */
  holder: string;
  /** Whether each use of the lease must give its fence. */
  needs_fence: boolean;
}
export interface ActionCreateInput {
  /** The only principal that may claim it. */
  assignee?: string;
  /** Checkpoints that must be resolved first. */
  gated_by?: string[];
  /** What sort of work it is, in your own word. */
  kind: string;
  /** Any JSON. */
  metadata?: Record<string, unknown>;
  /** Those who share it can see and claim the action. */
  namespace: string;
  /** A JSON object with what its worker needs. */
  payload?: Record<string, unknown>;
  /** Higher goes first. 0 by default. */
  priority?: number;
  /** Actions that must be done first. Given here, they hold before anyone can claim it. */
  requires?: string[];
  /** What it is, in a line. */
  title: string;
  tenant?: string;
}
export interface ActionCreateOutput {
  action: Action;
  id: string;
}
export interface ActionEdge {
  edge_type: EdgeType;
  /** An action's whole id. */
  from_action: string;
  /** Another's, in the same namespace. For `gated_by`, it may be a checkpoint's. */
  to_action: string;
}
export interface ActionEdgesInput {
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface ActionEdgesOutput {
  edges: ListedEdge[];
}
export interface ListedEdge {
  edge_type: EdgeType;
  /** An action's whole id. */
  from_action: string;
  /** Another's, in the same namespace. For `gated_by`, it may be a checkpoint's. */
  to_action: string;
  created_at: UnixTime;
}
export interface ActionFrontierInput {
  tenant?: string;
  /** How many, at most. */
  limit?: number;
  /** Exactly this one. */
  namespace: string;
}
export interface ActionFrontierOutput {
  actions: Action[];
  count: number;
}
export interface ActionGetInput {
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface ActionGetOutput {
  action?: Action | null;
  /** The actions and checkpoints that keep it from being claimed. */
  waits_for: string[];
}
export interface ActionGraphInput {
  tenant?: string;
  /** How many actions: 50 by default. */
  limit?: number;
  /** By default, the first of `namespaces`. */
  namespace?: string;
}
export interface ActionGraphOutput {
  actions: Action[];
  checkpoints: Checkpoint[];
  /** Between these. */
  edges: ActionEdge[];
  namespace?: string | null;
  /** Those with actions that you can read. */
  namespaces: string[];
}
export interface Checkpoint {
  condition?: AnyJson;
  condition_type?: ConditionType;
  deadline_at?: UnixTime | null;
  metadata?: AnyJson;
  /** What is being waited for, in a line. */
  title: string;
  attest_level: Vouching;
  /** The request that the agent signed. */
  proof?: Record<string, unknown> | null;
  signature: number[];
  /** The principal, or `site` for the key of the site that recorded it. */
  signed_by?: string | null;
  created_at: UnixTime;
  created_by: string;
  id: string;
  namespace: string;
  resolution: unknown;
  resolution_note?: string | null;
  resolved_at?: UnixTime | null;
  /** The principal, or `system`. */
  resolved_by?: string | null;
  resolver_pubkey: number[];
  state: CheckpointState;
}
export interface ActionListInput {
  tenant?: string;
  /** How many, at most. */
  limit?: number;
  /** Exactly this one. By default, all that you can read. */
  namespace?: string;
  state?: "pending" | "claimed" | "in_progress" | "done" | "failed" | "abandoned";
}
export interface ActionListOutput {
  actions: Action[];
  count: number;
}
export interface ActionNextInput {
  tenant?: string;
  /** For this principal, rather than for you. */
  assignee?: string;
  /** Exactly this one. */
  namespace: string;
}
export interface ActionNextOutput {
  action?: Action | null;
}
export interface ActionTransitionInput {
  /** The lease's fencing number. One from `action_claim` needs it. */
  fence?: number;
  /** Which of your agents holds it, if you run several. */
  holder?: string;
  /** Any JSON to hand on with the action. */
  result?: Record<string, unknown>;
  to: "pending" | "claimed" | "in_progress" | "done" | "failed" | "abandoned";
  /** For how long, from now: 60 seconds by default. */
  ttl_secs?: number;
  tenant?: string;
  /** Its whole id. */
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
  /** `human`, `system` or `ai:<name>`. */
  agent_type: string;
  /** What it can do, in free words. */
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
  /** `human`, `system` or `ai:<name>`. */
  agent_type: string;
  /** What it can do, in free words. */
  capabilities?: string[];
  tenant?: string;
}
export interface AgentRegisterOutput {
  /** The agent's id, such as `ana` or `acme/eng/web/bot`. */
  agent_id: string;
  /** `human`, `system` or `ai:<name>`. */
  agent_type: string;
  /** What it can do, in free words. */
  capabilities?: string[];
  id: string;
  registered: boolean;
}
export interface AgentSession {
  agent: string;
  cwd?: string | null;
  ended_at?: Time | null;
  /** Its first prompt, once it has ended. */
  goal?: string | null;
  owner: string;
  /** Of its page. */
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
  /** `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
}
export interface ApiKeyCreateInput {
  /** When the new key stops working. */
  expires_at?: string;
  /** A note on what it is for. */
  name?: string;
  /** Who holds it, and owns what it writes. */
  principal: string;
  /** `writer` by default. */
  role?: "reader" | "writer" | "admin";
  /** Or after how many seconds. */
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
  /** `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
  /** The secret, which is shown only here. */
  key: string;
}
export interface ApiKeyListInput {
  /** Only this principal's. */
  principal?: string;
  /** Only this tenant's. Without it, the operator sees every tenant's. */
  tenant?: string;
}
export interface ApiKeyListOutput {
  count: number;
  keys: ApiKey[];
}
export interface ApiKeyRevokeInput {
  tenant?: string;
  /** The key's id, not the key. */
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
  /** `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
}
export interface ApiKeyRotateInput {
  /** When the new key stops working. */
  expires_at?: string;
  /** For how many seconds the old key goes on working. 3600 by default. */
  grace_secs?: number;
  /** Or after how many seconds. */
  ttl_secs?: number;
  tenant?: string;
  /** The key's id, not the key. */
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
  /** `active`, `expired` or `revoked`. */
  status: string;
  tenant: string;
  /** The secret, which is shown only here. */
  key: string;
}
export interface ApprovalDecideInput {
  decision: "approve" | "deny";
  /** For how long a verdict also answers the requester's like requests. A session is 12 hours. */
  remember?: "once" | "session" | "forever";
  tenant?: string;
  /** The pending request's whole id. */
  id: string;
}
export interface ApprovalDecideOutput {
  approved: boolean;
  decided_by?: string | null;
  /** Whether the request has been carried out. */
  executed: boolean;
  /** Why it could no longer be done. */
  failure?: string | null;
  id: string;
  memory_id?: string | null;
  /** If another policy or hook holds it too, the request that waits now. */
  next_pending_id?: string | null;
  quorum: number;
  rejected: boolean;
  remember: Remember;
  status: PendingStatus;
  votes: number;
}
export interface ArchiveInput {
  /** Up to 1000 ids, or unique prefixes. */
  ids: string[];
  /** Why, in up to 128 bytes. */
  reason?: string;
  tenant?: string;
}
export interface ArchiveListInput {
  tenant?: string;
  /** For an admin: also others' private memories. It is journalled. */
  include_private?: boolean;
  /** 50 by default. */
  limit?: number;
  /** Only this namespace. */
  namespace?: string;
  /** How many to skip. */
  offset?: number;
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
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  /** The principals with whom the owner has shared it. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Edits that other sites made at the same time, and that contradict this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** Whose signature vouches for the text. `metadata.agent_id` is only what the writer called itself. */
  signed_by?: string | null;
  /** The ids of the memories that replace it, where a read looks for them. */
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
  /** Why the first of them was. */
  refusal?: string | null;
  /** How many were left as they are. */
  refused?: number | null;
  archived: string[];
  count: number;
  /** Those that are not live memories of the caller's, or were refused. */
  missing: string[];
  /** Those that wait for approval, each by itself. */
  pending?: Held[];
  reason: string;
}
/** Nothing has been done yet. It is, once it is approved. */
export interface Held {
  action: Act;
  memory_id?: string | null;
  namespace: string;
  pending_id: string;
  reason: string;
  /** `failed` was approved, and could then no longer be done. */
  status: "pending" | "expired" | "rejected" | "failed" | "approved";
}
export interface ArchivePurgeInput {
  tenant?: string;
  /** Erase the whole archive. It takes this or a filter. */
  all?: boolean;
  /** Count them, and change nothing. */
  dry_run?: boolean;
  /** Only this namespace. */
  namespace?: string;
  /** Only those archived at least this many days ago. */
  older_than_days?: number;
}
export interface ArchivePurgeOutput {
  /** Why the first of them was. */
  refusal?: string | null;
  /** How many were left as they are. */
  refused?: number | null;
  dry_run?: boolean;
  /** How many were kept because another site's edit of them is not resolved yet. */
  kept_in_conflict?: number | null;
  /** `admin` if every owner's rows were reached, else `caller`. */
  owner_scope: string;
  purged: number;
  would_purge?: number | null;
}
export interface ArchiveRestoreInput {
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
  /** Split it again, and archive its earlier atoms. */
  force_re_atomise?: boolean;
  /** From 50 to 1000; 200 by default. */
  max_atom_tokens?: number;
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  tenant?: string;
}
/** The answer of ai-memory 0.10 when there is no LLM. Nothing was done. */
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
  /** In hex, over `ai-memory/head/v1` and the first four members, with a line feed between them. */
  signature: string;
  signed_at: Time;
  signer: string;
  tenant: string;
}
export interface AuditInput {
  tenant?: string;
  /** Such as `store`, `delete` or `issue_key`. */
  action?: string;
  /** Only what this principal did. */
  actor?: string;
  /** Only entries after this position, and oldest first. */
  after?: number;
  /** Only entries before this position, for the next page. */
  before?: number;
  /** What sort of record an entry's subjects are. */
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
    | "coordination";
  /** 50 by default. */
  limit?: number;
  /** Only entries at or after this time. */
  since?: string;
  /** Only entries whose subjects hold this text, such as a memory's id. */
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
  /** By the recorder, judge or stopper key. */
  countersignature?: string | null;
  digest: string;
  hash: string;
  kind: string;
  position: number;
  signature?: string | null;
  /** The site's key and signature are on the last entry of each commit. */
  signer?: string | null;
  stamp: Time;
  /** Ids, with spaces between them. */
  subjects: string;
}
/** Something that is not as the journal says. */
export interface AuditProblem {
  detail: string;
  /** The entry at fault, or the last that speaks of the row at fault. */
  position?: number | null;
  /** Such as `entry_altered`, `entries_missing` or `memory_altered`. */
  problem: string;
  /** The row at fault: a memory's id, or a table and key. */
  subject?: string | null;
  tenant?: string | null;
}
export interface AutoConsolidateInput {
  /** List the groups, and change nothing. */
  dry_run?: boolean;
  /** The fewest memories that make a group: 3 by default. */
  min_count?: number;
  /** Only this namespace. */
  namespace?: string;
  /** Only short-term memories. */
  short_only?: boolean;
  tenant?: string;
}
export interface AutoConsolidateOutput {
  /** How many memories were replaced. */
  consolidated: number;
  dry_run: boolean;
  groups: TagGroup[];
  /** Whether there were more than 5000 to choose from. */
  truncated: boolean;
}
export interface TagGroup {
  count: number;
  /** Why there is none. */
  error?: string | null;
  /** The new memory. */
  id?: string | null;
  namespace: string;
  tag: string;
}
export interface AutoImproveInput {
  /** At most 5. */
  max_proposals?: number;
  /** 0.75 by default. */
  min_confidence?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** The agent's id for the session. By default, the last. */
  session_id?: string;
  /** A namespace above the project. */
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
  /** The text that it replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** From the scoring command, if there is one. */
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
  /** How many fall in each tenth from 0 to 1. */
  buckets: number[];
  count: number;
  /** Of the values that the memories came with. */
  given_mean: number;
  mean: number;
  /** Of the derived values, as are the next two. */
  median: number;
  namespace: string;
  source: string;
}
export interface BindKeyInput {
  /** What a principal that is no admin needs to bind its own key: that key's signature, in base64, over `ai-memory/bind/v1`, the tenant's id and the principal, with a line feed between them. */
  proof?: string;
  /** An Ed25519 public key in base64, hex or PEM. `pubkey_b64` means the same. */
  pubkey: string;
  /** Also revoke the agent's other keys. */
  replace?: boolean;
  tenant?: string;
  /** A registered agent. */
  agent_id: string;
}
export interface BindKeyOutput {
  agent_id: string;
  bound: boolean;
  key_id: string;
}
/** How far a conversation has been read. */
export interface Bookmark {
  /** Of those turns, as the client reckons it. */
  digest: string;
  turns: number;
}
export interface BriefingInput {
  tenant?: string;
  /** 2500 by default. */
  budget_tokens?: number;
  /** The folder that the work is in. */
  cwd?: string;
  /** How many memories to mention: 10 by default. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface BriefingOutput {
  handoff?: Handoff | null;
  /** Those that were chosen for it. The budget may have cut the last. */
  memories: Mention[];
  project: string;
  /** Fenced as untrusted history. It is empty if there is nothing to tell. */
  text: string;
  /** An estimate, which errs on the high side. */
  tokens: number;
}
export interface Handoff {
  /** The folder that the work is in. */
  cwd?: string | null;
  accepted?: Acceptance | null;
  files_touched: string[];
  /** The handoff that its session had started from. */
  follows?: string | null;
  from_agent: string;
  /** Absent if it was left by hand. */
  from_session_id?: string | null;
  next_steps: string[];
  open_questions: string[];
  /** The path of its session's page. */
  page?: string | null;
  /** The id of its session's record. */
  session?: string | null;
  state: HandoffState;
  to_agent?: string | null;
  written_at: Time;
  id: string;
  owner: string;
  project: string;
  /** Whether others than its owner may take it. */
  shared: boolean;
  summary: string;
  /** The start of its summary. */
  title: string;
}
export interface Mention {
  id: string;
  path?: string | null;
  title: string;
}
export interface BrowseInput {
  tenant?: string;
  /** Only what this agent wrote. */
  agent?: string;
  /** The archived and expired ones, instead of the live. */
  archived?: boolean;
  /** The `next_cursor` of the page before. A query has one page. */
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
  /** 30 by default, and with a query at most 50. */
  limit?: number;
  /** Only this namespace and those below it. */
  namespace?: string;
  /** Only what this principal owns. */
  owner?: string;
  /** A question or some words. The last may be unfinished, unless a space follows it. */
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
  /** The start of its text, or the part that matches. */
  excerpt: string;
  id: string;
  kind: Kind;
  /** Whether the caller's rights let it correct this one. A policy may still refuse. */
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
  /** Past 1, its last writer may be another than its owner and agent. `history` says. */
  version: number;
  explain?: Explanation | null;
  score?: number | null;
}
/** A memory's score by part. The parts add up to it. */
export interface Explanation {
  /** What its kind, pin, tags and feedback add to the parts above, or take from them. */
  authority: number;
  /** It also matches `context_tokens`. */
  context: number;
  /** It is from, or names, a time that the query names. */
  date: number;
  /** Lent by a match about the same entity. */
  entities: number;
  /** Lent by a match that is linked to it. */
  links: number;
  /** The similarity of its closest passage. */
  meaning: number;
  /** The cross-encoder's judgement. */
  rerank: number;
  /** Lent by matches in its session. */
  session: number;
  /** Priority, accesses, confidence, tier and recency. */
  standing: number;
  /** What lifts it to a memory that it supersedes, or to an older one with its title. */
  successor: number;
  /** One of the query's words is in its title. */
  title: number;
  /** The query's words, by BM25. */
  words: number;
}
export interface BudgetReport {
  /** Whether the first memory alone was over the budget, and so is cut. */
  budget_overflow: boolean;
  budget_tokens_remaining: number;
  budget_tokens_used: number;
  memories_dropped: number;
}
export interface BulkStoreInput {
  /** Each as for a single store, and signed as one. `on_conflict` is `keep` by default. */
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
    /** Words to filter by later. */
    tags?: string[];
    /** `long` by default, which never expires. */
    tier?: "short" | "mid" | "long";
    /** By default, the start of the text. */
    title?: string;
    /** The same, in seconds from now. */
    ttl_secs?: number;
  }[];
  tenant?: string;
}
export interface BulkStoreOutput {
  /** How many rows were stored or merged. */
  created: number;
  /** The results of the rows that were refused. */
  errors: RowError[];
  ids: string[];
  /** How many other rows repeated a memory of the caller's, and so added none. */
  known: number;
  /** How many of those went into a memory that had their title. */
  merged: number;
  /** Those of the rows that wait for approval. */
  pending?: RowHeld[];
  /** One for each row, in order. */
  results: RowResult[];
}
export interface RowError {
  code: ErrorCode;
  /** What went wrong, and what to do about it. */
  error: string;
  /** The row's place in the request, from 0. */
  index: number;
}
export interface RowHeld {
  action: Act;
  memory_id?: string | null;
  namespace: string;
  pending_id: string;
  reason: string;
  /** `failed` was approved, and could then no longer be done. */
  status: "pending" | "expired" | "rejected" | "failed" | "approved";
  index: number;
}
export interface RowStored {
  action: StoreAction;
  agent_id: string;
  attest_level: AttestLevel;
  /** Present if no memory was added. */
  duplicate?: boolean | null;
  expires_at?: Time | null;
  id: string;
  namespace: string;
  /** The ids of the newest other memories with this title. They are kept, and rank after this one. */
  same_title?: string[];
  tier: Tier;
  title: string;
  version: number;
  index: number;
}
export interface CalibrateConfidenceInput {
  /** 30 by default. */
  days?: number;
  /** With `table`, the answer also has the report as text. */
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
  /** That it is set up does not mean that it answers. */
  llm?: string | null;
}
export interface ToolStatus {
  /** Whether this caller may run it, listed or not. */
  callable_now: boolean;
  family?: Family | null;
  /** Whether the profile lists it. */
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
  /** Say whether it is stored already, and change nothing. */
  dry_run?: boolean;
  /** Such as `claude-code`. */
  host_kind?: string;
  /** One of `transcripts.host_keys`. */
  host_pubkey_b64?: string;
  /** With the index and the namespace, it names the turn. */
  host_session_id: string;
  /** Ed25519, over the session, index, role and content, joined by NUL. */
  host_signature_b64?: string;
  host_turn_index: number;
  host_version?: string;
  metadata?: Record<string, unknown>;
  namespace?: string;
  /** Such as `user` or `assistant`. */
  role: string;
  /** When it was said. */
  timestamp_iso?: string;
  tool_calls?: Record<string, unknown>[];
  tenant?: string;
}
export interface CaptureTurnOutput {
  attest_level: TurnAttestation;
  /** Whether it was stored before. If so, nothing has changed. Another text for that turn is kept beside it. */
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
  /** Its arguments. */
  args?: string[];
  /** For `process_spawn`, the program. */
  binary?: string;
  /** For `bash`, the command line. */
  command?: string;
  /** For `custom`, its name. */
  custom_kind?: string;
  /** The folder that a relative path starts from. */
  cwd?: string;
  /** The free space on the agent's disk. The CLI measures it. */
  disk_free_gib?: number;
  /** For `network_request`, the host's name. */
  host?: string;
  kind: "bash" | "filesystem_write" | "network_request" | "process_spawn" | "custom";
  /** For `custom`, the namespace concerned. */
  namespace?: string;
  /** For `filesystem_write`, the file. */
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
  content: string;
  /** Look only in this namespace. */
  namespace?: string;
  /** The similarity from which it is a duplicate. 0.85 by default; less than 0.5 counts as 0.5. */
  threshold?: number;
  title?: string;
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
  /** From 0 to 1. */
  similarity: number;
  title: string;
}
export interface CheckpointCreateInput {
  /** `resolvers`; for `external_signal`, `correlation_id` and `from_agent`; for `condition_predicate`, `actions_done`. */
  condition?: Record<string, unknown>;
  /** `approval` by default. */
  condition_type?: "approval" | "external_signal" | "condition_predicate" | "deadline";
  /** Which of your agents is making it. */
  created_by?: string;
  /** When a `deadline` is resolved, and any other expires, in Unix seconds. */
  deadline_at?: number;
  /** Any JSON. */
  metadata?: Record<string, unknown>;
  /** That of the actions which it is to gate. */
  namespace: string;
  /** What is being waited for, in a line. */
  title: string;
  tenant?: string;
}
export interface CheckpointCreateOutput {
  checkpoint: Checkpoint;
  id: string;
}
export interface CheckpointQueryInput {
  tenant?: string;
  /** `approval` by default. */
  condition_type?: "approval" | "external_signal" | "condition_predicate" | "deadline";
  /** How many, at most. */
  limit?: number;
  /** Exactly this one. */
  namespace: string;
  state?: "pending" | "resolved" | "rejected" | "expired";
}
export interface CheckpointQueryOutput {
  checkpoints: Checkpoint[];
}
export interface CheckpointResolveInput {
  /** Any JSON that says what was decided. */
  resolution?: Record<string, unknown>;
  /** Why. */
  resolution_note?: string;
  /** Which of your agents is deciding. The resolver is always you. */
  resolved_by?: string;
  state: "pending" | "resolved" | "rejected" | "expired";
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface CheckpointResolveOutput {
  attest_level: Vouching;
  checkpoint: Checkpoint;
}
export interface CheckpointVerifyInput {
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface CheckpointVerifyOutput {
  checkpoint?: Checkpoint | null;
  /** Whether it has a verdict that is as its resolver, or else a site that is trusted here, signed it. */
  verified: boolean;
}
export interface ClusterInput {
  tenant?: string;
}
export interface ClusterOutput {
  enabled: boolean;
  note?: string | null;
  peers: PeerStatus[];
  /** Of the certificate with which this site dials. */
  pin?: string | null;
  /** How many sites must have a write that all are enrolled for. */
  quorum_writes: number;
  site: string;
}
export interface PeerStatus {
  caught_up_at?: Time | null;
  /** What is wrong, if anything. */
  detail?: string | null;
  heard_at?: Time | null;
  /** The entries of its journals that this site has not read. Pushes may have brought their records. */
  lag?: number | null;
  /** The entries of this site's journals that it has not read. */
  lag_there?: number | null;
  name: string;
  /** Its records that were refused here, and this site's that were refused there. */
  quarantined: number;
  /** Null for one that only dials out. */
  reachable?: boolean | null;
  site?: string | null;
  url?: string | null;
}
export interface Companion {
  content: string;
  id: string;
  namespace: string;
  reflection_depth: number;
  /** Up to 1 for being new, and up to 1 for being recalled. */
  score: number;
  title: string;
}
export interface Compared {
  /** Of what may come here. Where nothing may, of what may go there. */
  digest_here: string;
  digest_there: string;
  equal: boolean;
  /** Records that this site lacks, or has in another state. */
  lacking_here: number;
  lacking_there: number;
  records_here: number;
  records_there: number;
  refused: number;
  /** How many records a repair has changed, at either site, and how many it could not. */
  repaired: number;
  peer: string;
  tenant: string;
}
export interface ComparisonFailure {
  detail: string;
}
export interface Conflict {
  kind: ConflictKind;
  /** The first is what readers now get. */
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
  version: number;
  /** `store`, `merge`, `update`, `promote`, `archive`, `restore`, `grant`, `revoke`, `reown`, `resolve`, `purge` or `import`. */
  action: string;
  attest_level: AttestLevel;
  /** The agent that made this revision. */
  author: string;
  parents: string[];
  /** The principal behind that agent. */
  principal: string;
  /** The signature, its key's id, and what is needed to verify it again. */
  proof?: Record<string, unknown> | null;
  revision: string;
  updated_at: Time;
  /** The memory's. */
  id: string;
  /** Where it was written. */
  site: string;
}
export interface ConflictResolveInput {
  /** Of a memory's edits, the one to keep, or a prefix of it. By default, the one that readers now get. */
  revision?: string;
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
  /** 50 by default. */
  limit?: number;
  /** Only in or below this namespace. */
  namespace?: string;
}
export interface ConflictsOutput {
  conflicts: Conflict[];
  count: number;
}
export interface ConsolidateInput {
  /** Who is writing. */
  agent_id?: string;
  /** For a session: show the pages, and write none. */
  dry_run?: boolean;
  /** From 2 to 100 ids, or unique prefixes. */
  ids?: string[];
  /** What to look for in the session. */
  instructions?: string;
  /** `false` only sums the session up on its own page. */
  multi_page?: boolean;
  /** By default theirs, or `global` if they have several. */
  namespace?: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** The agent's id for the session. By default, the last. */
  session_id?: string;
  /** Its text. By default the LLM writes it, or else it is theirs, one after another. */
  summary?: string;
  /** `long` by default. */
  tier?: "short" | "mid" | "long";
  /** Of the new memory. By default, the start of `summary`, or else the title of the first. */
  title?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface Consolidated {
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  /** How many memories it replaces. */
  consolidated: number;
  content: string;
  expires_at?: Time | null;
  id: string;
  memory: Memory;
  namespace: string;
  scope: Scope;
  /** These two repeat the memory's text, as in ai-memory 0.10. */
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
  /** Why it is not written. */
  skipped?: string | null;
  title: string;
}
export interface ContradictionsInput {
  tenant?: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** 50 by default, and at most 100. */
  limit?: number;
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
  /** Whether it is no stored link, but a guess: their titles are alike and their texts are not the same. */
  synthesized: boolean;
  target_id: string;
}
export interface Conversation {
  conversation_id: string;
  /** Whether its turns are stored. */
  is_mined: boolean;
  notes: number;
  /** Such as `claude-code`. */
  source?: string | null;
  started_at: Time;
  title?: string | null;
}
export interface ConversationGetInput {
  tenant?: string;
  conversation_id: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface ConversationGetOutput {
  /** The first 1000. A long turn comes in parts. */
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
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface ConversationListOutput {
  /** Newest first. */
  conversations: Conversation[];
}
export interface CurateInput {
  /** List the steps, change nothing, and call no LLM. */
  dry_run?: boolean;
  exclude_namespaces?: string[];
  /** Only in and below these. */
  include_namespaces?: string[];
  /** The most steps to try. This and the next two are the settings' by default. */
  max_ops?: number;
  /** Only steps of these kinds. */
  only?: ("merge" | "contradiction" | "tag" | "priority" | "atomise" | "reflect")[];
  /** Make this the site that curates the tenant. */
  take_over?: boolean;
  tenant?: string;
}
export interface CurateOutput {
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  /** How many steps changed something. In a dry run, how many might. */
  done: number;
  dry_run: boolean;
  elapsed_ms: number;
  memories_scanned: number;
  /** Whether work is left for another pass. */
  more: boolean;
  /** To roll all of it back by. */
  pass_id: string;
  /** The kinds that were left out, as there is no LLM. */
  skipped: StepKind[];
  /** The first 1000, without those that found nothing to do. */
  steps: CuratorStep[];
}
export interface CuratorStep {
  at: Time;
  id: string;
  kind: StepKind;
  /** Those that it changed or made. If none, those that it looked at. */
  memory_ids: string[];
  pass_id: string;
  reason?: string | null;
  status: StepStatus;
}
export interface CuratorRollbackInput {
  /** A step's id, or a whole pass's. */
  id?: string;
  /** Or else so many of the latest steps. */
  last?: number;
  tenant?: string;
}
export interface CuratorRollbackOutput {
  /** How many stand, each with its `reason` in `steps`. */
  kept: number;
  /** The first 1000, those that stand first. */
  steps: CuratorStep[];
  undone: number;
}
export interface CuratorStepsInput {
  tenant?: string;
  /** 50 by default. */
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
}
export interface DeleteOutput {
  deleted: boolean;
  id: string;
  /** What was made from it, and has gone to the archive with it. */
  withdrawn?: string[];
}
export interface DeletePageInput {
  tenant?: string;
  /** Or a memory's id. */
  path: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface DeletePageOutput {
  deleted: boolean;
  id: string;
  /** How many observations and handoffs went with it. */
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
  /** As `offload` gave it. */
  ref_id: string;
}
export interface DerefOutput {
  content: string;
  ref_id: string;
  sha256: string;
  stored_at: UnixTime;
}
export interface DetectContradictionInput {
  /** A memory's id, or a unique prefix of it. */
  id_a: string;
  /** Another's. */
  id_b: string;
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
  /** With any, the command exits with 1. */
  failures: number;
  warnings: number;
}
export interface Drawn {
  facts: string[];
  kind: Kind;
  tags: string[];
}
export interface EntityGetByAliasInput {
  tenant?: string;
  /** One of its names. */
  alias: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** Without it, the newest entity of that name is given. */
  namespace?: string;
}
export interface EntityGetByAliasOutput {
  aliases: string[];
  canonical_name?: string | null;
  entity_id?: string | null;
  namespace?: string | null;
  found: boolean;
}
export interface EntityRegisterInput {
  /** Who is writing. */
  agent_id?: string;
  /** Its other names. They are added to those that it has. */
  aliases?: string[];
  /** Its main name, which is its title. */
  canonical_name: string;
  /** Any JSON object, which is merged into its metadata. */
  metadata?: Record<string, unknown>;
  /** Where it belongs. */
  namespace: string;
  /** For a new one, as for any memory. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  tenant?: string;
}
export interface EntityRegisterOutput {
  aliases: string[];
  canonical_name?: string | null;
  entity_id?: string | null;
  namespace?: string | null;
  created: boolean;
}
/** It holds no content. Each kind adds members, such as `title` or `pending_id`. */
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
  /** An event's id, a `next_cursor`, or `now`. */
  after?: string;
  /** 100 by default. */
  limit?: number;
  /** Only in or below this namespace. */
  namespace?: string;
  /** Start at this time instead. With neither, the latest events are given. */
  since?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only these kinds. */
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
}
export interface EventsOutput {
  count: number;
  events: Event[];
  has_more: boolean;
  /** The `after` of the next call. */
  next_cursor: string;
  /** Whether `after` is from another site, or from before a restore. Events may have been missed. */
  reset: boolean;
}
export interface ExpandQueryInput {
  /** A question or some words. */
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
  /** Also pack the memories that it reflects on or derives from, and theirs in turn. */
  include_reflections?: boolean;
  /** Also pack the transcripts that those memories came from. */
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
  /** The `next_cursor` of the page before. */
  cursor?: string;
  /** Only this namespace and those below it, without history. */
  namespace?: string;
  /** Leave out the records, which hold history, signatures and rights. */
  no_history?: boolean;
}
export interface ExportPageOutput {
  items: Record<string, unknown>[];
  /** Absent on the last page. */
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
  /** A relative path that is safe on every system. */
  suggested_filename: string;
}
export interface Extract {
  alternatives?: string | null;
  content: string;
  context?: string | null;
  impact?: string | null;
  reasoning?: string | null;
  /** Its title. */
  conversation?: string | null;
  conversation_id?: string | null;
  /** Such as `claude-code`. */
  mined_from?: string | null;
  author: string;
  date: Time;
  /** Whether a newer note in this answer has its title, and another text. */
  has_newer_namesake?: boolean;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  resolved: boolean;
  /** The ids of the memories that replace it. */
  superseded_by?: string[];
  title: string;
  type?: NoteType | null;
  id: string;
  status: KeyedStatus;
}
export interface FederationAdoptInput {
  /** The id of the lost site. It must have stopped for good. */
  site: string;
  tenant?: string;
}
export interface FederationAdoptOutput {
  adopted: number;
}
export interface FederationQuarantineInput {
  tenant?: string;
  /** 100 by default. */
  limit?: number;
}
export interface FederationQuarantineOutput {
  count: number;
  /** Oldest first, by tenant. */
  records: Quarantined[];
}
export interface Quarantined {
  detail: string;
  direction: Direction;
  peer: string;
  /** Its kind and its key. */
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
  /** Why some could not be compared. */
  problems: ComparisonFailure[];
}
export interface FederationStatusInput {
  tenant?: string;
}
export interface FederationStatusOutput {
  enabled: boolean;
  note?: string | null;
  peers: PeerStatus[];
  /** Of the certificate with which this site dials. */
  pin?: string | null;
  /** How many sites must have a write that all are enrolled for. */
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
  /** Why some could not be compared. */
  problems: ComparisonFailure[];
}
export interface FeedbackInput {
  /** Or a memory's id. */
  path: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  reason?: string;
  signal: "helpful" | "not_helpful" | "stale" | "wrong";
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface FeedbackOutput {
  feedback?: FeedbackSignal | null;
  /** The memory's. */
  id: string;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  kind: PageKind;
  /** Null for a memory that is no page. Its id serves in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** Stands for this text, in `expected_page_id`. */
  page_id: string;
  salience: number;
  tags: string[];
  tier?: PageTier | null;
}
export interface FinalizeSessionInput {
  /** Only this agent's, such as `codex`. */
  agent?: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** The agent's id for the session. By default, the last. */
  session_id?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface FinalizeSessionOutput {
  agent: string;
  handoff_id?: string | null;
  /** Of its page. */
  path?: string | null;
  session_id: string;
  /** False if it had no prompt and no use of a tool, or nothing new since its last end. */
  summarised: boolean;
}
export interface FindPathsInput {
  /** Follow links that have ended, too. */
  include_invalidated?: boolean;
  /** How many hops: 4 by default, and at most 7. */
  max_depth?: number;
  /** 10 by default, and at most 50. */
  max_results?: number;
  /** The memory to start from. */
  source_id: string;
  /** The memory to reach. */
  target_id: string;
  tenant?: string;
}
export interface FindPathsOutput {
  count: number;
  /** Each is the ids on the way, with both ends. */
  paths: string[][];
  source_id: string;
  target_id: string;
  /** Whether a hub or a bound cut the search short, so that a path may have been missed. */
  truncated: boolean;
}
export interface ForgetInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** Say what would go, and change nothing. */
  dry_run?: boolean;
  /** For an admin: also others' private memories. It is journalled. */
  include_private?: boolean;
  /** Only this namespace. In a repository, by default its project. */
  namespace?: string;
  /** Only memories that have all of these words. */
  pattern?: string;
  /** Only this tier. */
  tier?: "short" | "mid" | "long";
  tenant?: string;
}
export interface ForgetOutput {
  /** Why the first of them was. */
  refusal?: string | null;
  /** How many were left as they are. */
  refused?: number | null;
  /** False if `archive_on_gc` is off, and they were erased. */
  archived: boolean;
  /** How many are no longer recalled. Clients of ai-memory 0.10 read this name, though they are in the archive. */
  deleted: number;
  deleted_ids: string[];
  dry_run: boolean;
  /** What a dry run would forget. */
  rows: ForgottenMemory[];
  /** Whether there were more than the 100 that are named. */
  truncated: boolean;
  /** What was made from them, and has gone to the archive too. */
  withdrawn?: string[];
  would_delete?: number | null;
}
export interface ForgottenMemory {
  id: string;
  namespace: string;
  title: string;
}
export interface ForgetSweepInput {
  /** Change nothing. */
  dry_run?: boolean;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface ForgetSweepOutput {
  /** Why the first of them was. */
  refusal?: string | null;
  /** How many were left as they are. */
  refused?: number | null;
  archived: number;
  dry_run: boolean;
  /** The first 100 of both. */
  pages: PageHead[];
  /** How many had faded long ago, and are now erased. */
  purged: number;
}
/** A page, or another memory as one. */
export interface PageHead {
  feedback?: FeedbackSignal | null;
  /** The memory's. */
  id: string;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  kind: PageKind;
  /** Null for a memory that is no page. Its id serves in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
}
export interface GcInput {
  /** Count them, and change nothing. */
  dry_run?: boolean;
  tenant?: string;
}
export interface GcOutput {
  collected: number;
  dry_run: boolean;
  /** The same number, under its name in the REST API of ai-memory 0.10. */
  expired_deleted: number;
}
export interface GetInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface GetLinksInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface GetLinksOutput {
  count: number;
  links: AttestedLink[];
  /** Whether there may be more than one page holds. */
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
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  /** The principals with whom the owner has shared it. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Edits that other sites made at the same time, and that contradict this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** Whose signature vouches for the text. `metadata.agent_id` is only what the writer called itself. */
  signed_by?: string | null;
  /** The ids of the memories that replace it, where a read looks for them. */
  superseded_by?: string[];
  updated_at: Time;
  links: AttestedLink[];
  memory: Memory;
}
export interface GetTaxonomyInput {
  tenant?: string;
  /** How many levels to show: 8 by default, and at most. */
  depth?: number;
  /** The fullest so many namespaces: 1000 by default, and at most 10,000. */
  limit?: number;
  /** Only this namespace and those below it. */
  namespace_prefix?: string;
}
export interface GetTaxonomyOutput {
  /** With those in namespaces beyond the limit. */
  total_count: number;
  tree: TaxonomyNode;
  truncated: boolean;
}
export interface TaxonomyNode {
  children: TaxonomyNode[];
  /** In exactly this namespace. */
  count: number;
  /** The last segment. */
  name: string;
  namespace: string;
  subtree_count: number;
}
/** A right to a namespace and all below it. */
export interface Grant {
  namespace: string;
  permission: Permission;
}
export interface GrantAddInput {
  /** The namespace, with all below it. */
  namespace: string;
  /** `read` by default. `write` includes it. */
  permission?: "read" | "write";
  /** The principal's id. */
  principal: string;
  tenant?: string;
}
export interface GrantAddOutput {
  namespace: string;
  permission: Permission;
  principal: string;
  /** Whether nobody had this name before. */
  is_new_principal: boolean;
}
export interface GrantInput {
  /** The principal. */
  agent_id: string;
  /** `read` by default. `write` includes it. */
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
  /** Everyone with whom it is now shared, and their permission. */
  grants: Record<string, unknown>;
  id: string;
}
export interface GrantRemoveInput {
  tenant?: string;
  /** The namespace, with all below it. */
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
  /** The folder that the work is in. */
  cwd?: string;
  /** Only this one, by its id. */
  handoff_id?: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface HandoffAcceptOutput {
  handoff?: Handoff | null;
  status: HandoffStatus;
}
export interface HandoffBeginInput {
  /** The folder that the work is in. */
  cwd?: string;
  files_touched?: string[];
  next_steps?: string[];
  open_questions?: string[];
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** `false` keeps it from the project's other members. */
  shared?: boolean;
  /** What was done, and what was tried in vain. */
  summary: string;
  /** Only this agent's start takes it, such as `codex`. */
  to_agent?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface HandoffBeginOutput {
  /** The folder that the work is in. */
  cwd?: string | null;
  accepted?: Acceptance | null;
  files_touched: string[];
  /** The handoff that its session had started from. */
  follows?: string | null;
  from_agent: string;
  /** Absent if it was left by hand. */
  from_session_id?: string | null;
  next_steps: string[];
  open_questions: string[];
  /** The path of its session's page. */
  page?: string | null;
  /** The id of its session's record. */
  session?: string | null;
  state: HandoffState;
  to_agent?: string | null;
  written_at: Time;
  id: string;
  owner: string;
  project: string;
  /** Whether others than its owner may take it. */
  shared: boolean;
  summary: string;
  /** The start of its summary. */
  title: string;
}
export interface HandoffCancelInput {
  tenant?: string;
  /** Its id. */
  handoff_id: string;
}
export interface HandoffCancelOutput {
  /** The folder that the work is in. */
  cwd?: string | null;
  accepted?: Acceptance | null;
  files_touched: string[];
  /** The handoff that its session had started from. */
  follows?: string | null;
  from_agent: string;
  /** Absent if it was left by hand. */
  from_session_id?: string | null;
  next_steps: string[];
  open_questions: string[];
  /** The path of its session's page. */
  page?: string | null;
  /** The id of its session's record. */
  session?: string | null;
  state: HandoffState;
  to_agent?: string | null;
  written_at: Time;
  id: string;
  owner: string;
  project: string;
  /** Whether others than its owner may take it. */
  shared: boolean;
  summary: string;
  /** The start of its summary. */
  title: string;
}
export interface HandoffListInput {
  tenant?: string;
  /** 10 by default. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  state?: "open" | "accepted" | "expired";
  /** A namespace above the project. */
  workspace?: string;
}
export interface HandoffListOutput {
  count: number;
  handoffs: Handoff[];
}
export type HealthInput = Record<string, never>;
export interface HealthOutput {
  embedder: ModelStatus;
  /** How many memories wait to be embedded. Absent while there is no embedder, and from a guarded daemon's probe. */
  embedding_backlog?: number | null;
  reranker: ModelStatus;
  tier: FeatureTier;
  /** `sqlite` or `postgres`. */
  database: string;
  embedder_ready: boolean;
  federation_enabled: boolean;
  service: string;
  status: string;
  version: string;
}
export interface ModelStatus {
  /** Absent if it is off. */
  model?: string | null;
  state: ModelState;
}
export interface HistoryInput {
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
  /** 50 by default. */
  limit?: number;
  /** How many to skip. */
  offset?: number;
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
  version: number;
  /** `store`, `merge`, `update`, `promote`, `archive`, `restore`, `grant`, `revoke`, `reown`, `resolve`, `purge` or `import`. */
  action: string;
  attest_level: AttestLevel;
  /** The agent that made this revision. */
  author: string;
  parents: string[];
  /** The principal behind that agent. */
  principal: string;
  /** The signature, its key's id, and what is needed to verify it again. */
  proof?: Record<string, unknown> | null;
  revision: string;
  updated_at: Time;
}
/** A misspelt `fail_mode` must not leave a hook open. */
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
    /** Who chose the expiry. Recalls extend one that comes from the `tier`, and never a `caller`'s. */
    expiry_source?: "tier" | "caller";
    files?: {
      executable?: boolean;
      path: string;
      /** In hex. */
      sha256: string;
      size: number;
      /** In base64. */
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
    version?: number;
  }[];
  /** As in the export. */
  fingerprint?: string;
  links?: {
    /** An instant, in RFC 3339. */
    created_at?: string;
    observed_by?: string;
    /** What a link says of its source and target. */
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
    /** It is kept if it is by this site's key, or by one that the audit trusts. */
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
    /** Who chose the expiry. Recalls extend one that comes from the `tier`, and never a `caller`'s. */
    expiry_source?: "tier" | "caller";
    files?: {
      executable?: boolean;
      path: string;
      /** In hex. */
      sha256: string;
      size: number;
      /** In base64. */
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
    version?: number;
  }[];
  /** For a memory whose title is another's. `keep` by default. */
  on_conflict?: "keep" | "error" | "merge" | "version";
  /** From the operator, they are taken instead of the rest, if they are this tenant's and nothing was edited. */
  records?: Record<string, unknown>[];
  /** Of the tenant that was exported. */
  tenant_id?: string;
  /** Keep the memories' owners, rather than make them the importer's. Records always keep theirs, and need this to change keys or rights in a tenant that has had memories. */
  trust_source?: boolean;
  tenant?: string;
}
export interface ImportKeyedInput {
  /** Say what would become of each, and store nothing. */
  dry_run?: boolean;
  /** Only you will read them. */
  private?: boolean;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** When a row replaces the text under its key. `changed` keeps an edit until the row itself is another. */
  replace?: "never" | "changed" | "always";
  /** Up to 500. */
  rows: {
    /** Only its owner, and principals with at least this clearance, can read a memory. */
    classification?: "public" | "internal" | "confidential" | "secret";
    confidence?: number;
    content: string;
    /** When it was said or written. */
    created_at?: string;
    /** An instant, in RFC 3339. */
    expires_at?: string;
    /** It names the memory among yours in this project. One that was deleted or archived stays so. */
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
    /** Where it comes from, if keys are unique only there, as paths are in one folder. */
    origin?: string;
    priority?: number;
    /** It goes straight to the archive. */
    resolved?: boolean;
    /** By default, the project's. */
    scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
    source_uri?: string;
    tags?: string[];
    /** `long` by default. */
    tier?: "short" | "mid" | "long";
    /** By default, the start of the text. */
    title?: string;
  }[];
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface ImportKeyedOutput {
  /** In the order of the rows. */
  outcomes: KeyedOutcome[];
  project: string;
}
export interface KeyedOutcome {
  error?: string | null;
  id: string;
  status: KeyedStatus;
}
export interface ImportOutput {
  /** The deletes that were news here. Only records hold any. */
  deleted: number;
  /** One for each memory, link or record that was refused. */
  errors: string[];
  /** The memories that were added or brought up to date. */
  imported: number;
  /** The links that were added or ended. */
  links: number;
  /** By their old ids, the memories that went into one with their title. */
  merged_into: Record<string, string>;
}
export interface InboxInput {
  tenant?: string;
  /** Whose inbox. Only the operator may name another's. */
  agent_id?: string;
  /** 50 by default, and at most 500. */
  limit?: number;
  /** Count those that are returned as read. A recall that finds one does so too. */
  mark_read?: boolean;
  /** Leave out those that have been read. */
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
  /** The principal that sent it. */
  from: string;
  id: string;
  payload: string;
  priority: number;
  read: boolean;
  tier: Tier;
  title: string;
}
export interface IngestMultistepInput {
  /** Up to 64 KiB. */
  content: string;
  namespace?: string;
  /** `{"stages": […]}`, with some of fts, jaccard, load_context, classify and enrich in this order, and then emit. */
  pipeline_override?: Record<string, unknown>;
  pipeline_variant?: "two_phase" | "four_step";
  tenant?: string;
}
export interface Ingested {
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  distinct_cache_keys: string[];
  final_output: Drawn;
  /** The facts. If the LLM failed, the text itself. */
  ingested_memory_ids: string[];
  prompt_cache_consistent: boolean;
  /** The text as it was sent. */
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
/** A memory as a list shows it. */
export interface MemoryCard {
  agent: string;
  archived: boolean;
  /** The start of its text, or the part that matches. */
  excerpt: string;
  id: string;
  kind: Kind;
  /** Whether the caller's rights let it correct this one. A policy may still refuse. */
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
  /** Past 1, its last writer may be another than its owner and agent. `history` says. */
  version: number;
}
export interface Invocation {
  /** A `recall_id` for `recall_observations`. */
  event_id: string;
  recorded_at: Time;
}
export interface KeptMemory {
  id: string;
  namespace: string;
  title: string;
}
export interface KeyLineageAddInput {
  /** The key that the record introduces. */
  pubkey: string;
  /** In base64, over the hash that docs/guides/signing.md describes. */
  signature: string;
  /** A `genesis` is signed by its own key, a `succession` by the present key, and a `recovery` by the recovery key. The first `recovery_key` is signed by the present key, and each later one by the one before. */
  step: "genesis" | "succession" | "recovery_key" | "recovery";
  tenant?: string;
  /** The caller, unless that is an admin. */
  agent_id: string;
}
export interface KeyLineageAddOutput {
  agent_id: string;
  /** The hash that the next record continues, in hex. */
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
  /** The caller, unless that is an admin. */
  agent_id: string;
}
export interface KeyLineageOutput {
  agent_id: string;
  /** The hash that the next record continues, in hex. */
  head: string;
  /** The id of the key at the end of the chain. */
  key_id?: string | null;
  records: LineageRecord[];
  recovery_key_id?: string | null;
}
export interface KgInvalidateInput {
  /** What a link says of its source and target. */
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
  /** The memory that it points to. */
  target_id: string;
  /** The first moment at which it no longer holds. Now, by default. */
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
  /** List the memories from this source instead. */
  by_source_uri?: string;
  /** Follow links that have ended, too. */
  include_invalidated?: boolean;
  /** 200 by default, and at most 1000. */
  limit?: number;
  /** How many hops: 1 by default, and at most 5. */
  max_depth?: number;
  /** Go only through this namespace. */
  namespace?: string;
  /** The memory to start from. */
  source_id?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Follow the links that held at this time, rather than now. */
  valid_at?: string;
  tenant?: string;
}
export interface KgQueryOutput {
  count: number;
  max_depth: number;
  /** One for each path. No path has a memory twice. */
  memories: Reached[];
  paths: string[];
  source_id?: string | null;
  /** Whether there may be more than the limit. */
  truncated: boolean;
}
/** A memory, and the link by which it was reached. */
export interface Reached {
  depth?: number | null;
  lifecycle_state: LifecycleState;
  memory_kind: Kind;
  observed_by?: string | null;
  /** Ids, with `->` between them. */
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
  /** 200 by default, and at most 1000. */
  limit?: number;
  /** Only those that began at or after this time. */
  since?: string;
  /** The memory whose links to list. */
  source_id: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** Only those that began at or before this time. */
  until?: string;
}
export interface KgTimelineOutput {
  count: number;
  events: Reached[];
  source_id: string;
  /** Whether there are more than the limit. */
  truncated: boolean;
}
export interface LeaseAcquireInput {
  /** As `action_claim`: refuse even its holder, and demand the fence for each use. */
  exclusive?: boolean;
  /** The lease's fencing number. One from `action_claim` needs it. */
  fence?: number;
  /** Which of your agents holds it, if you run several. */
  holder?: string;
  /** For how long, from now: 60 seconds by default. */
  ttl_secs?: number;
  tenant?: string;
  /** The action's whole id. */
  action_id: string;
}
export interface LeaseAcquireOutput {
  lease?: Lease | null;
}
export interface LeaseGetInput {
  tenant?: string;
  /** The action's whole id. */
  action_id: string;
}
export interface LeaseGetOutput {
  lease?: Lease | null;
}
export interface LeaseReleaseInput {
  tenant?: string;
  /** The action's whole id. */
  action_id: string;
  /** The lease's fencing number. One from `action_claim` needs it. */
  fence?: number;
  /** Which of your agents holds it, if you run several. */
  holder?: string;
}
export interface LeaseReleaseOutput {
  /** False if there was no lease. */
  released: boolean;
}
export interface LeaseRenewInput {
  /** The lease's fencing number. One from `action_claim` needs it. */
  fence?: number;
  /** Which of your agents holds it, if you run several. */
  holder?: string;
  /** For how long, from now: 60 seconds by default. */
  ttl_secs?: number;
  tenant?: string;
  /** The action's whole id. */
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
  /** Short for the direction `descendants`. */
  descendants?: boolean;
  /** `ancestors` by default. */
  direction?: "ancestors" | "descendants";
  /** How many hops: 5 by default, and at most. */
  max_depth?: number;
}
export interface LineageOutput {
  count: number;
  direction: LineageDirection;
  id: string;
  /** Each once, at its least depth. */
  nodes: Relative[];
  /** Whether there may be more than 1000. */
  truncated: boolean;
}
export interface Relative {
  /** As the sources of a consolidation are. */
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
  /** What a link says of its source and target. */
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
  /** The memory that it points to. */
  target_id: string;
  /** From when it holds. Now, by default. */
  valid_from?: string;
  /** When it stops holding. */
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
  /** The reflections that you can see whose owners were told that their source is superseded. */
  invalidation_notified: string[];
  linked: boolean;
}
export interface LintFinding {
  /** The reason that was given, or the other page. */
  detail: string;
  path: string;
  problem: LintProblem;
}
export interface LintInput {
  /** Change nothing. */
  dry_run?: boolean;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface LintOutput {
  count: number;
  /** The first 100. */
  findings: LintFinding[];
  pages_checked: number;
  /** The path of the page, yours alone, that lists them. */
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
}
export interface ListOutput {
  count: number;
  memories: Memory[];
  /** Absent on the last page. */
  next_cursor?: string | null;
}
export interface ListSubscriptionsInput {
  tenant?: string;
  /** As an admin, everyone's. */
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
  /** The same, under its other name in ai-memory 0.10. */
  agent_id: string;
  created_at: Time;
  created_by: string;
  /** Events that were delivered. */
  dispatch_count: number;
  /** Attempts that failed. */
  failure_count: number;
  id: string;
  /** Why the last attempt failed, or why none is made. */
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
  /** Rises with each change, so that an old signature cannot undo one. */
  version: number;
  attest_level: RuleAttestation;
  signature_b64?: string | null;
}
export interface ListedSkill {
  description: string;
  /** SHA-256 of its front matter, body and files. */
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
  /** The budget, which starts anew at midnight UTC. */
  daily_tokens?: number | null;
  model?: string | null;
  /** Why there is none. It is not called to find out; `doctor` does that. */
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
  /** Say which they are, and change nothing. */
  dry_run?: boolean;
  /** Only this namespace. */
  namespace?: string;
  tenant?: string;
}
export interface MakeLastingOutput {
  /** Why the first of them was. */
  refusal?: string | null;
  /** How many were left as they are. */
  refused?: number | null;
  dry_run: boolean;
  /** How many had expired. */
  expired: number;
  /** How many were still to expire. */
  expiring: number;
  /** The first 100 of those that you may read. */
  rows: KeptMemory[];
}
export interface MirrorInput {
  /** The `next` of the page before. */
  after?: string;
  /** Instead of a page: which of these ids, up to 1000, were once the project's. */
  missed?: string[];
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface MirrorOutput {
  /** Of `missed`. They were deleted, moved or closed to you, whereas the others were never here. */
  gone: string[];
  /** From these to what you may read. */
  links: Tie[];
  /** Without those that carry files. */
  memories: Memory[];
  /** Null on the last page. */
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
  /** `*` stands for all. */
  namespace: string;
}
export interface NamespaceClearStandardOutput {
  /** Whether it had one. */
  cleared: boolean;
  namespace: string;
}
export interface NamespaceGetStandardInput {
  tenant?: string;
  /** `*` stands for all. */
  namespace: string;
  /** Add the standards that it inherits. */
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
  /** The namespace whose policy is in force here. */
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
  /** Another namespace to inherit from, besides those above it. */
  parent?: string;
  tenant?: string;
  /** `*` stands for all. */
  namespace: string;
}
export interface NamespaceSetStandardOutput {
  governance?: Record<string, unknown> | null;
  /** The keys of the policy that are kept, and have no effect. Check their spelling. */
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
  /** How many links away from it, in either direction: 1 by default, and at most 3. */
  depth?: number;
  /** The memory in the middle. With it, `namespace` is not heeded. */
  id?: string;
  /** How many memories: 150 by default, and at most 300. */
  limit?: number;
  /** Only this namespace and those below it. */
  namespace?: string;
}
export interface NeighbourhoodOutput {
  /** Those that hold now. */
  links: Link[];
  memories: MemoryCard[];
  truncated: boolean;
}
export interface NoteBookmarksInput {
  /** Up to 1000, each as `source:id`. */
  conversations: string[];
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface NoteBookmarksOutput {
  bookmarks: Record<string, Bookmark>;
}
export interface NoteDigestInput {
  tenant?: string;
  /** Everyone's, as without `author`. */
  all_authors?: boolean;
  /** Only this author's. */
  author?: string;
  /** A part of its title. */
  conversation?: string;
  /** What it should dwell on. */
  focus?: string;
  include_resolved?: boolean;
  /** What it should write in. */
  language?: string;
  /** 20 by default, and at most 10,000. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** Without one, the newest come first. */
  query?: string;
  /** An instant, in RFC 3339. */
  since?: string;
  /** The start of the id of the conversation that they are from. */
  source_id?: string;
  /** Have the LLM condense them, if there is one. */
  summarize?: boolean;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  type?: ("decision" | "architecture" | "convention" | "todo" | "issue")[];
  /** A namespace above the project. */
  workspace?: string;
}
export interface NoteDigestOutput {
  count: number;
  /** The oldest or the least relevant, which did not fit. */
  left_out: number;
  project: string;
  summarized: boolean;
  /** Of about 8,000 tokens at most. */
  text: string;
}
export interface NoteExtractInput {
  /** You, by default. */
  author?: string;
  /** It is kept once the notes are. */
  bookmark?: {
    /** Of those turns, as the client reckons it. */
    digest: string;
    turns: number;
  };
  /** Its title. */
  conversation?: string;
  conversation_id: string;
  /** Find them, and store nothing. */
  dry_run?: boolean;
  /** What an LLM writes in. */
  language?: string;
  /** Use the rules, though there is an LLM. */
  no_llm?: boolean;
  /** Only you will read the notes. */
  private?: boolean;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** Such as `claude-code`. */
  source: string;
  /** With up to 24,000 bytes of text together. */
  turns: {
    /** When it was said. */
    at?: string;
    /** `user` or `assistant`. */
    role: string;
    text: string;
  }[];
  /** Keep only these types. */
  type?: ("decision" | "architecture" | "convention" | "todo" | "issue")[];
  /** A namespace above the project. */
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
  /** Its namespace. By default, this checkout's. */
  project?: string;
  query?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  type?: "decision" | "architecture" | "convention" | "todo" | "issue";
  /** A namespace above the project. */
  workspace?: string;
}
export interface NoteRecallOutput {
  notes: NoteView[];
  project: string;
  /** Also of those past the limit. */
  total: number;
}
export interface NoteView {
  alternatives?: string | null;
  content: string;
  context?: string | null;
  impact?: string | null;
  reasoning?: string | null;
  /** Its title. */
  conversation?: string | null;
  conversation_id?: string | null;
  /** Such as `claude-code`. */
  mined_from?: string | null;
  author: string;
  date: Time;
  /** Whether a newer note in this answer has its title, and another text. */
  has_newer_namesake?: boolean;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  resolved: boolean;
  /** The ids of the memories that replace it. */
  superseded_by?: string[];
  title: string;
  type?: NoteType | null;
  classification?: Classification | null;
  id: string;
  /** The commits that `link-commits` has linked. */
  implementations?: Record<string, unknown>[];
  scope: Scope;
  version: number;
}
export interface NoteRememberInput {
  alternatives?: string;
  content: string;
  context?: string;
  impact?: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  reasoning?: string;
  /** By default, the start of the text. */
  title?: string;
  type: "decision" | "architecture" | "convention" | "todo" | "issue";
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface NoteRememberOutput {
  id: string;
  /** Other memories of this title, the newest first. */
  same_title?: string[];
  status: KeyedStatus;
}
export interface NoteResolveInput {
  /** Take all that match, if several do. */
  all?: boolean;
  /** A part of the title, or the start of the id. */
  pattern: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** Bring resolved ones back. */
  undo?: boolean;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface NoteResolveOutput {
  notes: NoteView[];
  project: string;
  /** Also of those past the limit. */
  total: number;
}
export interface NoteSearchMemoriesInput {
  tenant?: string;
  /** Everyone's, as without `author`. */
  all_authors?: boolean;
  /** Only this author's. */
  author?: string;
  /** A part of its title. */
  conversation?: string;
  include_resolved?: boolean;
  /** 20 by default, and at most 10,000. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** Without one, the newest come first. */
  query?: string;
  /** An instant, in RFC 3339. */
  since?: string;
  /** The start of the id of the conversation that they are from. */
  source_id?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  type?: ("decision" | "architecture" | "convention" | "todo" | "issue")[];
  /** A namespace above the project. */
  workspace?: string;
}
export interface NoteSearchMemoriesOutput {
  notes: NoteView[];
  project: string;
  /** Also of those past the limit. */
  total: number;
}
export interface NotifyInput {
  /** Its text. */
  payload: string;
  /** From 1 to 10; 5 by default. */
  priority?: number;
  /** The principal whose inbox it goes to. */
  target_agent_id: string;
  /** `long` by default. */
  tier?: "short" | "mid" | "long";
  /** Its subject. By default, the start of its text. */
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
  /** From 1. */
  rank: number;
  recall_id: string;
  /** The recall's `mode`. */
  retriever: string;
  score: number;
}
export interface ObserveInput {
  /** Such as `claude-code` or `codex`. */
  agent: string;
  /** The folder that the work is in. */
  cwd?: string;
  /** Up to 100. Secrets are redacted, and long texts cut. */
  observations: {
    /** When it happened. By default, now. */
    at?: string;
    /** Within its session, an observation with this key is stored once. */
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
    /** The prompt, the reply, or what the tool answered. */
    text?: string;
    tool?: {
      failed?: boolean;
      /** Those that it changed. */
      files?: string[];
      /** Such as its command line. */
      input?: string;
      name: string;
      /** If it set the agent's plan, the steps that are still to do. */
      plan?: string[];
    };
  }[];
  /** Overrules `shared`. */
  private?: boolean;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** The agent's own id for the session. */
  session_id: string;
  /** Shows it, with its prompts and tool output, to the project's other members. */
  shared?: boolean;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface ObserveOutput {
  /** How many were stored before, are left out, or belong to a session that was deleted. */
  skipped: number;
  stored: number;
}
export interface OffloadInput {
  /** Up to 1 MiB. */
  content: string;
  /** `auto` by default. */
  namespace?: string;
  /** Without it, it is kept for good. */
  ttl_seconds?: number;
  tenant?: string;
}
export interface OffloadOutput {
  content_sha256: string;
  expires_at?: Time | null;
  /** The memory that holds it, to share or delete. */
  memory_id: string;
  namespace: string;
  ref_id: string;
  stored_at: UnixTime;
}
export interface OverviewInput {
  tenant?: string;
  /** The length of the timeline: 30 by default, and at most 366. */
  days?: number;
  /** Only this namespace and those below it. */
  namespace?: string;
}
/** Each list of shares has the 200 largest, and counts live memories. */
export interface OverviewOutput {
  agents: Share[];
  archived: number;
  live: number;
  namespaces: Share[];
  owners: Share[];
  tiers: Share[];
  /** How many were created on each day up to today, archived ones included. */
  timeline: Day[];
}
export interface Share {
  count: number;
  name: string;
}
export interface PageHit {
  feedback?: FeedbackSignal | null;
  /** The memory's. */
  id: string;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  kind: PageKind;
  /** Null for a memory that is no page. Its id serves in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  /** Its signer, or else its owner. */
  author: string;
  explain?: Explanation | null;
  score: number;
  signed: boolean;
  /** The part that matches best. For a session's page it may be of an observation. */
  snippet: string;
  /** Whether this is an earlier text, is in the archive, or has a successor. */
  superseded?: boolean;
}
export interface PendingApproval {
  agent_id: string;
  approved_at: Time;
}
export interface PendingApproveInput {
  /** For how long a verdict also answers the requester's like requests. A session is 12 hours. */
  remember?: "once" | "session" | "forever";
  tenant?: string;
  /** The pending request's whole id. */
  id: string;
}
export interface PendingApproveOutput {
  approved: boolean;
  decided_by?: string | null;
  /** Whether the request has been carried out. */
  executed: boolean;
  /** Why it could no longer be done. */
  failure?: string | null;
  id: string;
  memory_id?: string | null;
  /** If another policy or hook holds it too, the request that waits now. */
  next_pending_id?: string | null;
  quorum: number;
  rejected: boolean;
  remember: Remember;
  status: PendingStatus;
  votes: number;
}
export interface PendingGetInput {
  tenant?: string;
  /** The pending request's whole id. */
  id: string;
}
export interface PendingGetOutput {
  action_type: Act;
  approvals: PendingApproval[];
  /** As in the policy. */
  approver: Record<string, unknown>;
  decided_by?: string | null;
  expires_at: Time;
  failure?: ErrorCode | null;
  id: string;
  memory_id?: string | null;
  namespace: string;
  /** The one that will be run. */
  operation: string;
  /** The operation's input, for its requester and approvers. It is erased once the request is decided. */
  payload?: Record<string, unknown> | null;
  quorum: number;
  reason?: string | null;
  requested_at: Time;
  requested_by: string;
  status: PendingStatus;
}
export interface PendingListInput {
  tenant?: string;
  /** 100 by default. */
  limit?: number;
  /** How many to skip. */
  offset?: number;
  /** `failed` was approved, and could then no longer be done. */
  status?: "pending" | "expired" | "rejected" | "failed" | "approved";
}
export interface PendingListOutput {
  count: number;
  /** `admin` if everyone's are listed, else `caller`: its own, and those that name it as an approver. */
  owner_scope: string;
  pending: PendingRequest[];
}
export interface PendingRequest {
  action_type: Act;
  approvals: PendingApproval[];
  /** As in the policy. */
  approver: Record<string, unknown>;
  decided_by?: string | null;
  expires_at: Time;
  failure?: ErrorCode | null;
  id: string;
  memory_id?: string | null;
  namespace: string;
  /** The one that will be run. */
  operation: string;
  /** The operation's input, for its requester and approvers. It is erased once the request is decided. */
  payload?: Record<string, unknown> | null;
  quorum: number;
  reason?: string | null;
  requested_at: Time;
  requested_by: string;
  status: PendingStatus;
}
export interface PendingRejectInput {
  /** For how long a verdict also answers the requester's like requests. A session is 12 hours. */
  remember?: "once" | "session" | "forever";
  tenant?: string;
  /** The pending request's whole id. */
  id: string;
}
export interface PendingRejectOutput {
  approved: boolean;
  decided_by?: string | null;
  /** Whether the request has been carried out. */
  executed: boolean;
  /** Why it could no longer be done. */
  failure?: string | null;
  id: string;
  memory_id?: string | null;
  /** If another policy or hook holds it too, the request that waits now. */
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
  /** The ids of its reflections. */
  sources: string[];
  version?: number | null;
}
export interface PersonaGenerateInput {
  /** Whom or what it is about. */
  entity_id: string;
  /** Without it, all are read, and a new persona goes to `global`. */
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
  /** Whom or what it is about. */
  entity_id: string;
  /** Without it, all are read, and a new persona goes to `global`. */
  namespace?: string;
}
export interface PersonaOutput {
  persona?: Persona | null;
}
export interface PinPageInput {
  /** Or a memory's id. */
  path: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** Take its pin off instead. */
  undo?: boolean;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface PinPageOutput {
  feedback?: FeedbackSignal | null;
  /** The memory's. */
  id: string;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  kind: PageKind;
  /** Null for a memory that is no page. Its id serves in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** Stands for this text, in `expected_page_id`. */
  page_id: string;
  salience: number;
  tags: string[];
  tier?: PageTier | null;
}
export interface Precedent {
  action: Act;
  /** Exactly this one. */
  namespace: string;
  /** The requester. */
  principal: string;
  allows: boolean;
  decided_by: string;
  until?: Time | null;
  /** The policy or hook that had held the request. Once that changes, the precedent is void. */
  held_by: string;
}
export interface PrecedentForgetInput {
  tenant?: string;
  /** What a policy, a permission rule or an approval is about. */
  action: "store" | "link" | "promote" | "archive" | "delete" | "consolidate" | "replay";
  /** Exactly this one. */
  namespace: string;
  /** The requester. */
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
  /** Whether it reaches only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The one issuer whose tokens may name it. */
  issuer?: string | null;
  /** Its place for the team, unit and org scopes. If null, its id. */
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
  /** The token's `sub`. */
  subject?: string | null;
}
export interface PrincipalDisableInput {
  /** Also if it has never called, as someone may not have for whom an issuer still vouches. */
  force?: boolean;
  tenant?: string;
  /** The principal's id. */
  principal: string;
}
export interface PrincipalDisableOutput {
  clearance?: Classification;
  /** Whether it reaches only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The one issuer whose tokens may name it. */
  issuer?: string | null;
  /** Its place for the team, unit and org scopes. If null, its id. */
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
  /** Whether it reaches only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The one issuer whose tokens may name it. */
  issuer?: string | null;
  /** Its place for the team, unit and org scopes. If null, its id. */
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
  /** The highest classification that it reads in others' memories. */
  clearance?: "public" | "internal" | "confidential" | "secret";
  /** Whether it reaches only the namespaces of its grants and projects. */
  confined?: boolean;
  /** The one issuer whose tokens may name it. Empty leaves that to the next that does. */
  issuer?: string;
  /** Its place for the team, unit and org scopes, such as `acme/eng/web/ana`. Empty resets it to its id. */
  position?: string;
  /** Whether all that it writes must be signed, on every surface. */
  require_signatures?: boolean;
  tenant?: string;
  /** The principal's id. */
  principal: string;
}
export interface PrincipalSetOutput {
  clearance?: Classification;
  /** Whether it reaches only the namespaces of its grants and projects. */
  confined?: boolean;
  disabled_at?: Time | null;
  /** The one issuer whose tokens may name it. */
  issuer?: string | null;
  /** Its place for the team, unit and org scopes. If null, its id. */
  position?: string | null;
  require_signatures?: boolean;
  sign_in?: SignIn | null;
  principal: string;
  /** Whether nobody had this name before. */
  is_new_principal: boolean;
}
export interface Project {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** Members who may only read. */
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
  /** The last changed first. */
  projects: ProjectActivity[];
}
export interface ProjectCreateInput {
  /** Of a memory that is stored there with none. At first `project`: the members. */
  default_scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** Likewise. At first `long`. */
  default_tier?: "short" | "mid" | "long";
  /** The principals who belong to it. */
  members?: string[];
  /** The project's namespace. Those below it belong to it too. */
  name: string;
  /** Members who may only read. */
  readers?: string[];
  /** Whether all that is written there must be signed, on every surface. */
  require_signatures?: boolean;
  tenant?: string;
}
export interface ProjectCreateOutput {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** Members who may only read. */
  readers: string[];
}
export interface ProjectDeleteInput {
  tenant?: string;
  /** The project's namespace. Those below it belong to it too. */
  name: string;
}
export interface ProjectDeleteOutput {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** Members who may only read. */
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
  /** Principals who join. */
  add?: string[];
  /** Principals who join to read only, or who may only read from now on. */
  add_readers?: string[];
  /** Of a memory that is stored there with none. At first `project`: the members. */
  default_scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** Likewise. At first `long`. */
  default_tier?: "short" | "mid" | "long";
  /** Principals who leave. */
  remove?: string[];
  /** Whether all that is written there must be signed, on every surface. */
  require_signatures?: boolean;
  tenant?: string;
  /** The project's namespace. Those below it belong to it too. */
  name: string;
}
export interface ProjectUpdateOutput {
  default_scope: Scope;
  default_tier: Tier;
  require_signatures: boolean;
  members: string[];
  name: string;
  /** Members who may only read. */
  readers: string[];
}
export interface PromoteInput {
  /** `long` by default, which also clears any expiry. */
  target_tier?: "short" | "mid" | "long";
  /** Copies the memory to this ancestor of its namespace instead. */
  to_namespace?: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface PromoteOutput {
  clone_id?: string | null;
  expires_at?: Time | null;
  /** The promoted memory, or the copy. */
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
  /** Its whole id. */
  id: string;
}
export interface ProposalApproveOutput {
  /** The text that it replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** From the scoring command, if there is one. */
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
  /** Its whole id. */
  id: string;
}
export interface ProposalGetOutput {
  /** The text that it replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** From the scoring command, if there is one. */
  score?: number | null;
  session_id: string;
  state: ProposalState;
  body: string;
  created_at: Time;
  id: string;
  project: string;
  title: string;
  /** Why it can no longer be approved. */
  conflict?: string | null;
  /** Of the page as it is now. */
  current_body?: string | null;
  /** Unified, from that. */
  diff: string;
}
export interface ProposalListInput {
  tenant?: string;
  /** 10 by default. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  state?: "pending" | "approved" | "rejected";
  /** A namespace above the project. */
  workspace?: string;
}
export interface ProposalListOutput {
  count: number;
  proposals: Proposal[];
}
export interface ProposalRejectInput {
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface ProposalRejectOutput {
  /** The text that it replaces. Null for a new page. */
  base_page_id?: string | null;
  confidence: number;
  decided_at?: Time | null;
  decided_by?: string | null;
  /** Quotes that were found in the session. */
  evidence: string[];
  path: string;
  proposed_by: string;
  rationale: string;
  /** From the scoring command, if there is one. */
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
  /** Delete the memories that ever held it, rather than put `[purged]` in its place. */
  delete?: boolean;
  /** Say where it is, and change nothing. */
  dry_run?: boolean;
  /** The text, which is matched in any case, also where it is wrapped over lines or percent-encoded. */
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
  /** How many memories hold or held it. */
  matched: number;
  /** The first 100. */
  matches: PurgeMatch[];
  purged: number;
  /** The tables in which it is part of a name, such as a namespace. Names are not rewritten. */
  remains_in: string[];
  /** How many requests that wait for approval hold it. They are rejected. */
  requests: number;
  /** In how many revisions. */
  revisions: number;
}
export interface QualityFinding {
  /** One, or two with the later changed first. */
  memories: MemoryCard[];
  reason: string;
}
export interface QualityInput {
  tenant?: string;
  /** The `next_cursor` of an answer, to check the 2,000 memories that changed before its own. */
  cursor?: string;
  /** Only this namespace and those below it. */
  namespace?: string;
}
/** Each list has at most 50. */
export interface QualityOutput {
  /** How many of the last changed memories were read for duplicates, disagreement and vagueness. */
  checked: number;
  contradictions: QualityFinding[];
  duplicates: QualityFinding[];
  next_cursor?: string | null;
  /** Those that have gone longest with no change and no recall, of all. */
  stale: QualityFinding[];
  vague: QualityFinding[];
}
export interface QueryInput {
  /** Search what was known then. */
  as_of?: string;
  /** Add each score by part. */
  explain?: boolean;
  /** Search every project. */
  global?: boolean;
  /** Also pages' earlier texts, and the archive. */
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
  /** 10 by default, and at most 100. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A question, or some words. */
  query: string;
  /** Search these projects instead. */
  scopes?: string[];
  tag?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface QueryOutput {
  count: number;
  hits: PageHit[];
  mode: RecallMode;
}
export interface QuotaSetInput {
  /** New links in a UTC day; 0 is no limit. */
  max_links_per_day?: number;
  /** New memories in a UTC day; 0 is no limit. */
  max_memories_per_day?: number;
  /** On each replica; 0 is no limit. */
  max_requests_per_second?: number;
  /** The titles, content and metadata of every revision; 0 is no limit. */
  max_storage_bytes?: number;
  /** Without one, the limits are on the tenant as a whole. */
  principal?: string;
  /** First go back to the defaults. */
  reset?: boolean;
  tenant?: string;
}
export interface QuotaSetOutput {
  /** New links in a UTC day; 0 is no limit. */
  max_links_per_day?: number | null;
  /** New memories in a UTC day; 0 is no limit. */
  max_memories_per_day?: number | null;
  /** On each replica; 0 is no limit. */
  max_requests_per_second?: number | null;
  /** The titles, content and metadata of every revision; 0 is no limit. */
  max_storage_bytes?: number | null;
  principal?: string | null;
  tenant: string;
}
export interface QuotaStatusInput {
  /** A principal. By default the caller, or for an admin, all of them. */
  agent_id?: string;
  /** Count only this namespace. The limits are on the sum over all. */
  namespace?: string;
  tenant?: string;
}
export interface QuotaUsage {
  /** New links in a UTC day; 0 is no limit. */
  max_links_per_day?: number | null;
  /** New memories in a UTC day; 0 is no limit. */
  max_memories_per_day?: number | null;
  /** On each replica; 0 is no limit. */
  max_requests_per_second?: number | null;
  /** The titles, content and metadata of every revision; 0 is no limit. */
  max_storage_bytes?: number | null;
  /** Empty for the tenant as a whole. */
  agent_id: string;
  current_links_today: number;
  current_memories_today: number;
  current_storage_bytes: number;
  day_started_at: Time;
}
export interface ReadPageInput {
  tenant?: string;
  max_chars?: number;
  /** Or a memory's id. */
  path?: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  query?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface ReadPageOutput {
  feedback?: FeedbackSignal | null;
  /** The memory's. */
  id: string;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  kind: PageKind;
  /** Null for a memory that is no page. Its id serves in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** Stands for this text, in `expected_page_id`. */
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
  /** Only this one; `recall` adds its ancestors. */
  namespace?: string;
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
  /** Add how far each memory can be trusted. */
  verbose_provenance?: boolean;
  tenant?: string;
}
export interface RecallObservationsInput {
  /** Only the memories that a later store cited, or only those that none did. */
  consumed?: boolean;
  /** 200 by default. */
  limit?: number;
  /** Only this recall. */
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
  /** The newest recall first. */
  observations: Observation[];
}
export interface RecallOutput {
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  /** What the LLM added to the query. */
  expanded_terms?: string[] | null;
  /** Present if the LLM ordered the results. */
  llm_reranked?: boolean | null;
  budget_tokens?: number | null;
  count: number;
  memories: RecalledMemory[];
  meta?: BudgetReport | null;
  mode: RecallMode;
  recall_id: string;
  /** The standards that hold in the namespace, the most general first. */
  standards?: NamespaceStandard[];
  /** Exact with a budget, and otherwise an estimate. */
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
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  /** The principals with whom the owner has shared it. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Edits that other sites made at the same time, and that contradict this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** Whose signature vouches for the text. `metadata.agent_id` is only what the writer called itself. */
  signed_by?: string | null;
  /** The ids of the memories that replace it, where a read looks for them. */
  superseded_by?: string[];
  updated_at: Time;
  /** The part of a long `content` that matches best. */
  passage?: string | null;
  /** From 0 to 1, and comparable within one answer only. */
  score: number;
  confidence_tier?: ConfidenceTier | null;
  explain?: Explanation | null;
  freshness_state?: Freshness | null;
  provenance_tier?: ProvenanceTier | null;
  /** Present if `content` is only the part that fits `budget_tokens`. */
  truncated?: boolean | null;
}
export interface RecentInput {
  tenant?: string;
  /** 10 by default. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface RecentOutput {
  count: number;
  pages: PageHead[];
}
export interface RedateInput {
  /** Count them, and change nothing. */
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
  /** How many memories one step embeds. 128 by default, and at most 1024. */
  batch?: number;
  /** Count them, and change nothing. */
  dry_run?: boolean;
  /** The model to change to, which only the operator may. By default, the one of an unfinished change, or else the present one. */
  model?: string;
  tenant?: string;
}
export interface ReembedOutput {
  /** Whether there is nothing more to call for. */
  done: boolean;
  dry_run: boolean;
  /** In this step. */
  embedded: number;
  /** Absent in the keyword tier. */
  model?: string | null;
  /** Absent while the model is loading. */
  remaining?: number | null;
  /** The model that answers recalls now. */
  serving?: string | null;
}
export interface ReflectInput {
  /** Who is writing. */
  agent_id?: string;
  confidence?: number;
  content: string;
  /** If given, it must be the deepest source's plus 1. */
  depth?: number;
  /** Whom or what it is about, for personas. */
  entity_id?: string;
  metadata?: Record<string, unknown>;
  /** The first source's by default. */
  namespace?: string;
  priority?: number;
  /** As for any memory by default, and never wider than its sources'. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** From 1 to 100 memories. */
  source_ids: string[];
  tags?: string[];
  /** How long a memory lives unless it is recalled: 6 hours, 7 days or for good. */
  tier?: "short" | "mid" | "long";
  /** By default, the start of the text. */
  title?: string;
  tenant?: string;
}
export interface ReflectOutput {
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  expires_at?: Time | null;
  /** Why there is no file, though the policy asks for one. */
  export_error?: string | null;
  id: string;
  namespace: string;
  /** The persona that the policy had made anew. */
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
  /** Its depth here, if it came from another site. */
  local_depth_at_arrival?: number | null;
  memory_id: string;
  original_depth: number;
  /** The id of the site that made it, if that is another. */
  peer_origin?: string | null;
  /** The principal that made it. */
  signing_agent: string;
}
export interface ReownInput {
  /** Count them, and change nothing. */
  dry_run?: boolean;
  /** Only this principal's. */
  from?: string;
  /** For an admin: also others' private memories. It is journalled. */
  include_private?: boolean;
  /** Only those in or below this namespace. */
  namespace?: string;
  /** The new owner. */
  to: string;
  tenant?: string;
}
export interface ReownOutput {
  dry_run: boolean;
  /** How many stay with their owner, since they are private or kept from you, and `include_private` was not given. */
  left_private: number;
  /** Archived memories count too. */
  matched: number;
  reowned: number;
  to: string;
}
export interface ReplayInput {
  /** Who is reading. */
  agent_id?: string;
  /** How many `reflects_on` links to follow. All by default. */
  depth?: number;
  /** The memory's id, or a unique prefix of it. */
  memory_id: string;
  /** Give texts of more than 100 KiB too. */
  verbose?: boolean;
  tenant?: string;
}
export interface ReplayOutput {
  count: number;
  memory_id: string;
  /** Oldest first. */
  transcripts: Transcript[];
  /** Whether it rests on more than 200 memories or transcripts. */
  truncated: boolean;
}
export interface Transcript {
  content?: string | null;
  created_at: Time;
  /** For a session of captured turns, its first. */
  id: string;
  original_size: number;
  owner: string;
  /** The memory, or the source of it, that came from this. */
  source_memory_id: string;
  span_end?: number | null;
  /** The bytes that it came from. */
  span_start?: number | null;
  /** Whether `content` is left out for its size. */
  truncated: boolean;
}
export interface RepositoryClaimInput {
  /** A digest that only this clone has, for one whose first commit is not known. */
  clone?: string;
  /** The project that this clone has had so far, and keeps. */
  known_as?: string;
  /** The namespaces that it may have, the best first. The last must be its own. */
  names: string[];
  /** A digest of the address of its remote. */
  remote?: string;
  /** A digest of the id of its first commit, which forks share. */
  root_commit?: string;
  tenant?: string;
}
export interface RepositoryClaimOutput {
  /** If not, another repository may still claim this name. */
  is_claimed: boolean;
  project: string;
}
export interface RepositoryFindInput {
  /** A digest that only this clone has, for one whose first commit is not known. */
  clone?: string;
  /** The project that this clone has had so far, and keeps. */
  known_as?: string;
  /** The namespaces that it may have, the best first. The last must be its own. */
  names: string[];
  /** A digest of the address of its remote. */
  remote?: string;
  /** A digest of the id of its first commit, which forks share. */
  root_commit?: string;
  tenant?: string;
}
export interface RepositoryFindOutput {
  /** If not, another repository may still claim this name. */
  is_claimed: boolean;
  project: string;
}
export interface ResolveInput {
  /** The one that is not. It gets priority 1 and confidence 0.1. */
  loser_id: string;
  /** The memory that is right. */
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
  /** The principal. */
  agent_id: string;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface RevokeKeyInput {
  tenant?: string;
  /** A registered agent. */
  agent_id: string;
  /** Only this key. */
  key_id?: string;
}
export interface RevokeKeyOutput {
  agent_id: string;
  /** How many keys. */
  revoked: number;
}
export interface RevokeOutput {
  /** Everyone with whom it is now shared, and their permission. */
  grants: Record<string, unknown>;
  id: string;
}
export interface Routine {
  attest_level: Vouching;
  /** The request that the agent signed. */
  proof?: Record<string, unknown> | null;
  signature: number[];
  /** The principal, or `site` for the key of the site that recorded it. */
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
  /** Which of your agents is making it. */
  created_by?: string;
  /** Any JSON. */
  metadata?: Record<string, unknown>;
  /** What to call it. */
  name: string;
  /** Where its actions go. */
  namespace: string;
  /** Defaults for arguments, by name. A list of names sets none. */
  parameters?: Record<string, unknown>;
  /** `actions` with `kind`, `title`, `payload`, `priority` and `assignee`, and `edges` with `from` and `to`, which count from 0, and `type`. */
  template?: Record<string, unknown>;
  tenant?: string;
}
export interface RoutineCreateOutput {
  id: string;
  routine: Routine;
}
export interface RoutineFreezeInput {
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface RoutineFreezeOutput {
  attest_level: Vouching;
  routine: Routine;
}
export interface RoutineListInput {
  tenant?: string;
  /** How many, at most. */
  limit?: number;
  /** Exactly this one. */
  namespace: string;
  state?: "draft" | "frozen";
}
export interface RoutineListOutput {
  routines: Routine[];
}
export interface RoutineRun {
  arguments: unknown;
  /** In the template's order. */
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
  /** A value for each `{{name}}`. */
  arguments?: Record<string, unknown>;
  tenant?: string;
  /** A frozen routine's whole id. */
  routine_id: string;
}
export interface RoutineRunOutput {
  created_action_ids: string[];
  /** Why the run failed, and created nothing. */
  error?: string | null;
  run: RoutineRun;
}
export interface RoutineStatusInput {
  tenant?: string;
  /** The run's whole id. */
  run_id: string;
}
export interface RoutineStatusOutput {
  /** How many of its actions are in each state. */
  progress: Record<string, unknown>;
  run?: RoutineRun | null;
}
export interface RuleListInput {
  /** Leave out the disabled ones. */
  enabled_only?: boolean;
  /** Add the removed ones. */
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
    /** Unix seconds. */
    created_at: number;
    created_by: string;
    enabled: boolean;
    id: string;
    kind: "bash" | "filesystem_write" | "network_request" | "process_spawn" | "custom";
    matcher: Record<string, unknown>;
    reason: string;
    removed: boolean;
    /** `refuse` and `escalate` stop the action, `warn` asks, and `log` only records. */
    severity: "refuse" | "escalate" | "warn" | "log";
    /** Rises with each change, so that an old signature cannot undo one. */
    version: number;
  };
  /** In base64, over the message that docs/guides/governance.md describes. */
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
  /** Rises with each change, so that an old signature cannot undo one. */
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
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  /** The principals with whom the owner has shared it. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Edits that other sites made at the same time, and that contradict this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** Whose signature vouches for the text. `metadata.agent_id` is only what the writer called itself. */
  signed_by?: string | null;
  /** The ids of the memories that replace it, where a read looks for them. */
  superseded_by?: string[];
  updated_at: Time;
  /** The part of a long `content` that matches best. */
  passage?: string | null;
  /** From 0 to 1, and comparable within one answer only. */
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
}
export interface SearchOutput {
  count: number;
  /** The same rows, where the Python SDK of ai-memory 0.10 looks for them. */
  memories: ScoredMemory[];
  query: string;
  results: ScoredMemory[];
}
export interface SessionBeginInput {
  /** Such as `claude-code` or `codex`. */
  agent: string;
  /** 2500 by default. */
  budget_tokens?: number;
  /** Whether the session goes on after a compaction, and so takes no handoff. */
  compacted?: boolean;
  /** The folder that the work is in. */
  cwd?: string;
  /** How many memories to mention: 10 by default. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** The agent's own id for the session. */
  session_id: string;
  /** A namespace above the project. */
  workspace?: string;
  /** The id of the workstream that it runs in. */
  workstream_id?: string;
  tenant?: string;
}
export interface SessionBeginOutput {
  handoff?: Handoff | null;
  /** Those that were chosen for it. The budget may have cut the last. */
  memories: Mention[];
  project: string;
  /** Fenced as untrusted history. It is empty if there is nothing to tell. */
  text: string;
  /** An estimate, which errs on the high side. */
  tokens: number;
}
export interface SessionDeleteInput {
  tenant?: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** The agent's id for it. */
  session_id: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface SessionDeleteOutput {
  records_deleted: number;
}
export interface SessionGetInput {
  tenant?: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** The agent's id for the session. By default, the last. */
  session_id?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface SessionGetOutput {
  agent: string;
  cwd?: string | null;
  ended_at?: Time | null;
  /** Its first prompt, once it has ended. */
  goal?: string | null;
  owner: string;
  /** Of its page. */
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
  /** Those that it changed. */
  files?: string[];
  /** Such as its command line. */
  input?: string;
  name: string;
  /** If it set the agent's plan, the steps that are still to do. */
  plan?: string[] | null;
}
export interface SessionListInput {
  tenant?: string;
  /** 10 by default. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface SessionListOutput {
  count: number;
  sessions: AgentSession[];
}
export interface SessionStartInput {
  /** Other projects too. */
  all_projects?: boolean;
  /** 10 by default, and at most 50. */
  limit?: number;
  /** Only this namespace. */
  namespace?: string;
  /** `false` keeps the LLM, if there is one, from writing a `summary`. */
  summarise?: boolean;
  tenant?: string;
}
export interface SessionStartOutput {
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  count: number;
  memories: Memory[];
  mode: RecallMode;
  session_id: string;
  /** The standards that hold in the namespace, the most general first. */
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
  /** Names its thread. By default, that of the signal that it answers, or else its own id. */
  correlation_id?: string | null;
  /** The signal that it answers. */
  in_reply_to?: string | null;
  /** Where it belongs. */
  namespace: string;
  /** Ids of memories, actions or anything else. */
  reference_ids?: string[];
  signal_type?: SignalType;
  /** What it is about, in a line. */
  subject: string;
  /** The only principal that may read it. Without one, all in the namespace may. */
  to_agent?: string | null;
  attest_level: Vouching;
  /** The request that the agent signed. */
  proof?: Record<string, unknown> | null;
  signature: number[];
  /** The principal, or `site` for the key of the site that recorded it. */
  signed_by?: string | null;
  acknowledged_at?: UnixTime | null;
  /** All of them for its sender, and otherwise you. */
  acknowledged_by: string[];
  /** Which of its agents, by its own word. */
  agent: string;
  created_at: UnixTime;
  delivered_at: UnixTime;
  expires_at?: UnixTime | null;
  /** The principal. */
  from_agent: string;
  id: string;
  read_at?: UnixTime | null;
  sender_pubkey: number[];
}
export interface SignalAckInput {
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface SignalAckOutput {
  /** True the first time. */
  acknowledged: boolean;
}
export interface SignalInboxInput {
  tenant?: string;
  /** How many, at most. */
  limit?: number;
  /** Exactly this one. */
  namespace: string;
  /** Whose inbox. Only the operator may name another's. */
  to_agent?: string;
  /** Leave out those that you have acknowledged. */
  unacknowledged?: boolean;
}
export interface SignalInboxOutput {
  signals: Signal[];
}
export interface SignalReadInput {
  tenant?: string;
  /** Its whole id. */
  id: string;
}
export interface SignalReadOutput {
  signal?: Signal | null;
  /** Whether it is as its sender, or else a site that is trusted here, signed it. */
  verified: boolean;
}
export interface SignalSendInput {
  /** Any JSON. */
  body?: Record<string, unknown>;
  /** Names its thread. By default, that of the signal that it answers, or else its own id. */
  correlation_id?: string;
  /** Which of your agents is sending. The sender is always you. */
  from_agent?: string;
  /** The signal that it answers. */
  in_reply_to?: string;
  /** Where it belongs. */
  namespace: string;
  /** Ids of memories, actions or anything else. */
  reference_ids?: string[];
  /** `notify` by default. */
  signal_type?: "authorize" | "notify" | "request" | "response" | "broadcast";
  /** What it is about, in a line. */
  subject: string;
  /** The only principal that may read it. Without one, all in the namespace may. */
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
  /** Names the thread. */
  correlation_id: string;
}
export interface SignalThreadOutput {
  signals: Signal[];
}
export interface SkillCompositionalContextInput {
  /** For the reflections: 4000 by default, and at most 32000. */
  budget_tokens?: number;
  tenant?: string;
  /** Of any version, or a unique prefix of it. */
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
  /** A new or empty folder. Only the CLI and `ai-memory mcp` can write one. */
  target_folder?: string;
  tenant?: string;
  /** Of any version, or a unique prefix of it. */
  skill_id: string;
}
export interface SkillExportOutput {
  /** The files themselves, unless they went to a folder. */
  contents: SkillFile[];
  digest: string;
  exported: boolean;
  /** The paths. */
  files: string[];
  resources_exported: number;
}
export interface SkillFile {
  content: string;
  encoding?: Encoding;
  executable?: boolean;
  /** Below the skill's folder, with `/`. */
  path: string;
}
export interface SkillGetInput {
  tenant?: string;
  /** Of any version, or a unique prefix of it. */
  skill_id: string;
}
export interface SkillGetOutput {
  description: string;
  /** SHA-256 of its front matter, body and files. */
  digest: string;
  name: string;
  version: number;
  id: string;
  namespace: string;
  owner: string;
  body: string;
  /** Whether no version has replaced it. */
  current: boolean;
  invocation_record: Invocation;
  /** Its front matter, with any `parameters_schema`. */
  metadata: Record<string, unknown>;
  resources: Resource[];
}
export interface SkillListInput {
  tenant?: string;
  /** Other projects too. */
  all_projects?: boolean;
  /** Text that the name or the description must have, in any case. */
  filter?: string;
  namespace?: string;
}
export interface SkillListOutput {
  count: number;
  skills: ListedSkill[];
  /** Whether there are more than a page holds. */
  truncated: boolean;
}
export interface SkillPromoteFromReflectionInput {
  /** A JSON Schema for its parameters. */
  parameters_schema?: Record<string, unknown>;
  /** When to use it. */
  skill_description: string;
  /** Words of a-z and 0-9, with hyphens between. */
  skill_name: string;
  tenant?: string;
  reflection_id: string;
}
export interface SkillPromoteFromReflectionOutput {
  description: string;
  /** SHA-256 of its front matter, body and files. */
  digest: string;
  name: string;
  version: number;
  namespace: string;
  /** Whether the request was. */
  signed: boolean;
  /** The version before, which stays readable. */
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
  /** Instead of the one in its front matter. */
  namespace?: string;
  /** A JSON Schema for its parameters. */
  parameters_schema?: Record<string, unknown>;
  /** Its other files, each with `path` and `content`, and maybe `encoding: "base64"` and `executable`. */
  resources?: Record<string, unknown>[];
  /** That of the version before by default, or else as for any memory. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  tenant?: string;
}
export interface SkillRegisterOutput {
  description: string;
  /** SHA-256 of its front matter, body and files. */
  digest: string;
  name: string;
  version: number;
  namespace: string;
  /** Whether the request was. */
  signed: boolean;
  /** The version before, which stays readable. */
  superseded_id?: string | null;
  id: string;
  registered: boolean;
}
export interface SkillResourceInput {
  tenant?: string;
  /** Of any version, or a unique prefix of it. */
  skill_id: string;
  /** As `skill_get` lists it. */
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
  /** Below the skill's folder, with `/`. */
  path: string;
  /** Always true, as a file that does not match is an error. */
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
  /** The share of the intent's words that speak for the family, or else how close it is in meaning. */
  score: number;
}
export interface StatsInput {
  tenant?: string;
}
export interface StatsOutput {
  by_namespace: NamespaceCount[];
  by_tier: TierCount[];
  /** For anyone but the operator, what the tenant's memories weigh. */
  db_size_bytes: number;
  /** Within an hour. */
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
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface StatusOutput {
  ended_sessions: number;
  has_llm: boolean;
  /** Pages included. */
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
  /** Skip the search for duplicates and contradictions. */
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
  /** Words to filter by later. */
  tags?: string[];
  /** `long` by default, which never expires. */
  tier?: "short" | "mid" | "long";
  /** By default, the start of the text. */
  title?: string;
  /** The same, in seconds from now. */
  ttl_secs?: number;
  tenant?: string;
}
export interface StoreOutput {
  action: StoreAction;
  agent_id: string;
  attest_level: AttestLevel;
  /** Present if no memory was added. */
  duplicate?: boolean | null;
  expires_at?: Time | null;
  id: string;
  namespace: string;
  /** The ids of the newest other memories with this title. They are kept, and rank after this one. */
  same_title?: string[];
  tier: Tier;
  title: string;
  version: number;
  /** Memories in the same namespace that mean nearly the same. */
  near_duplicates?: SimilarMemory[] | null;
  /** The ids of memories in the same namespace that have a similar title and say something else. */
  potential_contradictions?: string[] | null;
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  /** They replace the memory, which is in the archive. */
  atom_ids?: string[] | null;
  auto_tags?: string[] | null;
  classified_as?: Kind | null;
  confirmed_contradictions?: string[] | null;
  synthesis?: Synthesised | null;
  /** Present if the memory was only stored, and no other was changed. */
  synthesis_failed?: boolean | null;
  embed_status?: EmbedStatus | null;
}
/** The ids of the similar memories that the new one has changed. */
export interface Synthesised {
  archived: string[];
  updated: string[];
}
export interface SubscribeInput {
  /** Only what this agent does. */
  agent_filter?: string;
  /** The same as a list, which beats `events`. */
  event_types?: string[];
  /** The kinds of event, with commas between them. By default `*`, which is all. */
  events?: string;
  /** Only in exactly this namespace. */
  namespace_filter?: string;
  /** Signs each post. It is required, unless the server has one. On the command line, - reads it. */
  secret?: string;
  /** Where to post. */
  url: string;
  tenant?: string;
}
export interface SubscribeOutput {
  agent_filter?: string | null;
  events: EventNames;
  namespace_filter?: string | null;
  url: string;
  /** The same, under its other name in ai-memory 0.10. */
  agent_id: string;
  created_at: Time;
  created_by: string;
  /** Events that were delivered. */
  dispatch_count: number;
  /** Attempts that failed. */
  failure_count: number;
  id: string;
  /** Why the last attempt failed, or why none is made. */
  last_error?: string | null;
  /** `namespace_filter`, under its name in the SDK of ai-memory 0.10. */
  namespace?: string | null;
}
export interface SubscriptionDlqListInput {
  /** 100 by default. */
  limit?: number;
  /** Only this subscription's. */
  subscription_id?: string;
  tenant?: string;
}
export interface SubscriptionDlqListOutput {
  count: number;
  /** Oldest first. */
  entries: DeadLetter[];
}
export interface SubscriptionRedeliverInput {
  /** Send everything from this time on, rather than the dead letters. */
  since?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  tenant?: string;
  /** As `list-subscriptions` gives it. */
  subscription_id: string;
}
export interface SubscriptionRedeliverOutput {
  /** How many dead letters will be tried once more. */
  requeued: number;
  /** Whether delivery starts again at `since`. */
  rewound: boolean;
}
export interface SubscriptionReplayInput {
  /** An event's id, a `next_cursor`, or `now`. */
  after?: string;
  /** 100 by default. */
  limit?: number;
  /** Start at this time instead. With neither, the latest events are given. */
  since?: string;
  /** As `list-subscriptions` gives it. */
  subscription_id: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  tenant?: string;
}
export interface SubscriptionReplayOutput {
  count: number;
  events: Event[];
  has_more: boolean;
  /** The `after` of the next call. */
  next_cursor: string;
  /** Whether `after` is from another site, or from before a restore. Events may have been missed. */
  reset: boolean;
}
export interface SuggestTagsInput {
  content?: string;
  /** A stored memory, or else give `title` and `content`. */
  memory_id?: string;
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
  /** Its id at another site, with which it is to be shared. */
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
  /** Must be set, since nothing can undo this. */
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
  /** The `next_cursor` of the page before. */
  cursor?: string;
}
export interface TenantExportOutput {
  /** Absent on the last page. */
  next_cursor?: string | null;
  /** Bytes are in hex, and times in microseconds since 1970. */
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
}
export interface ToolsListOutput {
  tools: ToolDefinition[];
}
export interface TranscriptStoreInput {
  /** Up to 8 MiB. */
  content: string;
  /** Up to 200 memories that came from it. */
  memory_ids?: string[];
  namespace?: string;
  /** By each of those ids, the `start` and `end` of the bytes that it came from. Others are found by their words. */
  spans?: Record<string, unknown>;
  /** Its first words by default. */
  title?: string;
  tenant?: string;
}
export interface TranscriptStoreOutput {
  /** Why the LLM's part was left out. The rest of the request was done. */
  llm_error?: string | null;
  compressed_size: number;
  expires_at?: Time | null;
  /** The memories that the LLM drew from it, under `auto_extract`. */
  extracted_memory_ids: string[];
  id: string;
  namespace: string;
  original_size: number;
}
export interface UndoEditInput {
  /** Show what would come back, and change nothing. */
  dry_run?: boolean;
  tenant?: string;
  /** The memory's id, or a unique prefix of it. */
  id: string;
}
export interface UndoEditOutput {
  applied: boolean;
  content: string;
  dry_run: boolean;
  id: string;
  /** The version whose text comes back. Null if there is no edit to undo. */
  restored_version?: number | null;
  title: string;
  version: number;
}
export interface UnlinkInput {
  tenant?: string;
  /** Only this one. By default, every relation. */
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
  /** The memory that they point to. */
  target_id: string;
}
export interface UnlinkOutput {
  /** Whether there was any link. */
  deleted: boolean;
}
export interface UnsubscribeInput {
  tenant?: string;
  /** The subscription's. */
  id?: string;
  /** Instead, all of yours that have this filter. */
  namespace?: string;
}
export interface UnsubscribeOutput {
  id?: string | null;
  removed: boolean;
}
export interface UpdateInput {
  /** Only its owner, and principals with at least this clearance, can read a memory. */
  classification?: "public" | "internal" | "confidential" | "secret";
  /** From 0 to 1. */
  confidence?: number;
  /** The new text. */
  content?: string;
  /** Refuses the edit if the memory is at another version. `If-Match` sets this too. */
  expected_version?: number;
  /** The new expiry. */
  expires_at?: string;
  /** Where a goal, plan or step stands. */
  lifecycle_state?: "open" | "active" | "blocked" | "done" | "abandoned";
  /** Replaces the metadata. If it has no `scope`, that stays. */
  metadata?: Record<string, unknown>;
  /** Moves the memory. */
  namespace?: string;
  /** From 1 to 10. */
  priority?: number;
  /** Who besides its owner may read a memory. */
  scope?: "private" | "team" | "unit" | "org" | "collective" | "project";
  /** Where it came from, after `uri:`, `doc:` or `file:`. */
  source_uri?: string;
  /** Replaces the tags. */
  tags?: string[];
  /** A higher tier. */
  tier?: "short" | "mid" | "long";
  /** The new title. */
  title?: string;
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
  version: number;
  access_count: number;
  archive_reason?: string | null;
  archived_at?: Time | null;
  /** The principals with whom the owner has shared it. */
  grants?: Record<string, unknown>;
  id: string;
  last_accessed_at?: Time | null;
  owner: string;
  /** The id of the head revision. */
  revision: string;
  /** Edits that other sites made at the same time, and that contradict this one. `conflicts` shows them. */
  rival_revisions?: string[];
  /** Whose signature vouches for the text. `metadata.agent_id` is only what the writer called itself. */
  signed_by?: string | null;
  /** The ids of the memories that replace it, where a read looks for them. */
  superseded_by?: string[];
  updated_at: Time;
}
export interface VerifyAuditTrailInput {
  /** What `audit head` gave earlier. The journal must still hold that entry. */
  head?: Record<string, unknown>;
  /** Check only the entries from this time on. Rows are checked whatever their age. */
  since?: string;
  /** Only this tenant. Without it, a head or a position, the operator checks every tenant. */
  tenant?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** More public keys that may have signed the journal. */
  trusted_keys?: string[];
}
export interface VerifyAuditTrailOutput {
  problem_count: number;
  /** The first 100, the chain's before the rows'. */
  problems: AuditProblem[];
  entries_checked: number;
  memories_checked?: number | null;
  /** Whether nothing was found. */
  ok: boolean;
  /** Keys, rights and links. */
  rows_checked?: number | null;
  /** The commits that a trusted key has signed. */
  signatures_checked: number;
  /** Those that were checked. */
  tenants: string[];
}
export interface VerifyInput {
  /** All three at once: `<source>--<relation>--><target>`. */
  link_id?: string;
  /** By default, the oldest link between them. */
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
  /** The memory that it points to. */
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
  /** Why it is not verified. */
  findings: string[];
  signature_present: boolean;
  /** The same, under its name in the MCP tool of ai-memory 0.10. */
  signature_verified: boolean;
  signed_at?: Time | null;
  /** The site's public key. */
  signed_by?: string | null;
  /** Whether it is as a trusted key signed it. */
  verified: boolean;
}
export interface VerifySignedEventsChainInput {
  /** What `audit head` gave earlier. The journal must still hold that entry. */
  head?: Record<string, unknown>;
  /** Check only the entries after this position. */
  since?: number;
  /** Only this tenant. Without it, a head or a position, the operator checks every tenant. */
  tenant?: string;
  /** Such as Europe/Paris. By default local, or UTC over HTTP. */
  timezone?: string;
  /** More public keys that may have signed the journal. */
  trusted_keys?: string[];
}
export interface VerifySignedEventsChainOutput {
  problem_count: number;
  /** The first 100, the chain's before the rows'. */
  problems: AuditProblem[];
  entries_checked: number;
  memories_checked?: number | null;
  /** Whether nothing was found. */
  ok: boolean;
  /** Keys, rights and links. */
  rows_checked?: number | null;
  /** The commits that a trusted key has signed. */
  signatures_checked: number;
  /** Those that were checked. */
  tenants: string[];
}
export interface WhoamiInput {
  tenant?: string;
}
export interface WhoamiOutput {
  clearance: Classification;
  /** Whether it reaches only the namespaces of its grants and projects. */
  confined: boolean;
  credential: Credential;
  grants: Grant[];
  is_operator: boolean;
  is_registered: boolean;
  /** What both envelopes sign as `agent_id`. */
  principal: string;
  projects: string[];
  role: Role;
  /** What the full envelope signs as `tenant`. */
  tenant: string;
  tenant_name: string;
}
export interface Workstream {
  /** The action whose exclusive lease its one writer holds. */
  action_id: string;
  created_at: Time;
  id: string;
  /** How long to take that lease for. */
  lease_secs: number;
  name: string;
  owner: string;
  project: string;
}
export interface WorkstreamAppendInput {
  /** Such as `claude-code` or `codex`. */
  agent: string;
  /** Up to 100. Secrets are redacted, and long texts cut. */
  entries: {
    /** Within its session, an entry with this key is stored once. */
    key: string;
    role: "user" | "assistant" | "checkpoint";
    text: string;
  }[];
  /** For a session with no transcript: first add the prompts and replies that its hooks captured. */
  observed?: boolean;
  /** The agent's own id for the session. */
  session_id: string;
  tenant?: string;
  /** The workstream's whole id. */
  id: string;
}
export interface WorkstreamAppendOutput {
  stored: number;
}
export interface WorkstreamLedgerInput {
  tenant?: string;
  /** 10 by default. */
  limit?: number;
  /** The workstream's. */
  name: string;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface WorkstreamLedgerOutput {
  count: number;
  /** Oldest first. */
  entries: LedgerEntry[];
}
export interface WorkstreamListInput {
  tenant?: string;
  /** 10 by default. */
  limit?: number;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** A namespace above the project. */
  workspace?: string;
}
export interface WorkstreamListOutput {
  count: number;
  workstreams: Workstream[];
}
export interface WorkstreamOpenInput {
  /** The workstream's. */
  name: string;
  /** `true` refuses one that is there, and `false` one that is not. */
  new?: boolean;
  /** Overrules `shared`. */
  private?: boolean;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  /** Shows it, with its prompts and tool output, to the project's other members. */
  shared?: boolean;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface WorkstreamOpenOutput {
  /** The action whose exclusive lease its one writer holds. */
  action_id: string;
  created_at: Time;
  id: string;
  /** How long to take that lease for. */
  lease_secs: number;
  name: string;
  owner: string;
  project: string;
}
export interface WritePageInput {
  /** Markdown. `[[path]]` links to a page. */
  body: string;
  create_only?: boolean;
  /** Names that it is found by. */
  entities?: string[];
  /** Refuse unless it still has the `page_id` that you read. */
  expected_page_id?: string;
  /** An instant, in RFC 3339. */
  expires_at?: string;
  /** Such as `decisions/cents.md`. Other folders: gotchas, procedures, concepts, notes, _rules, and _slots, which are yours alone and start every session. */
  path: string;
  /** It starts every session, and does not fade. */
  pinned?: boolean;
  /** Its namespace. By default, this checkout's. */
  project?: string;
  tags?: string[];
  /** Only episodic pages fade. */
  tier?: "working" | "episodic" | "semantic" | "procedural";
  /** By default, its heading. */
  title?: string;
  /** A namespace above the project. */
  workspace?: string;
  tenant?: string;
}
export interface WritePageOutput {
  feedback?: FeedbackSignal | null;
  /** The memory's. */
  id: string;
  /** Whether another site has edited it differently. `conflicts` shows both. */
  in_conflict?: boolean;
  kind: PageKind;
  /** Null for a memory that is no page. Its id serves in place of a path. */
  path?: string | null;
  pinned?: boolean;
  project: string;
  title: string;
  updated_at: Time;
  entities: string[];
  expires_at?: Time | null;
  owner: string;
  /** Stands for this text, in `expected_page_id`. */
  page_id: string;
  salience: number;
  tags: string[];
  tier?: PageTier | null;
}
