"""Generated from openapi/openapi.json by sdk/generate.sh. Do not edit."""

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Act: TypeAlias = Literal["store", "link", "promote", "archive", "delete", "consolidate", "replay"]


class ActionAddEdgeInput(TypedDict):
    edge_type: Literal["requires", "gated_by", "blocks", "unlocks", "sibling"]
    from_action: str
    to_action: str
    tenant: NotRequired[str]


class ActionAddEdgeOutput(TypedDict):
    ok: bool


class ActionClaimInput(TypedDict):
    holder: NotRequired[str]
    id: NotRequired[str]
    namespace: NotRequired[str]
    ttl_secs: NotRequired[int]
    wait_secs: NotRequired[int]
    tenant: NotRequired[str]


class ActionCreateInput(TypedDict):
    assignee: NotRequired[str]
    gated_by: NotRequired[list[str]]
    kind: str
    metadata: NotRequired[dict[str, Any]]
    namespace: str
    payload: NotRequired[dict[str, Any]]
    priority: NotRequired[int]
    requires: NotRequired[list[str]]
    title: str
    tenant: NotRequired[str]


ActionDecision: TypeAlias = Literal["allow", "warn", "refuse", "escalate"]


class ActionEdgesInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class ActionFrontierInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    namespace: str


class ActionGetInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class ActionGraphInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    namespace: NotRequired[str]


ActionKind: TypeAlias = Literal["bash", "filesystem_write", "network_request", "process_spawn", "custom"]


class ActionListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    state: NotRequired[Literal["pending", "claimed", "in_progress", "done", "failed", "abandoned"]]


class ActionNextInput(TypedDict):
    tenant: NotRequired[str]
    assignee: NotRequired[str]
    namespace: str


ActionState: TypeAlias = Literal["pending", "claimed", "in_progress", "done", "failed", "abandoned"]


class ActionTransitionInput(TypedDict):
    fence: NotRequired[int]
    holder: NotRequired[str]
    result: NotRequired[dict[str, Any]]
    to: Literal["pending", "claimed", "in_progress", "done", "failed", "abandoned"]
    ttl_secs: NotRequired[int]
    tenant: NotRequired[str]
    id: str


class ActionVerdict(TypedDict):
    decision: ActionDecision
    reason: NotRequired[str | None]
    rule_id: NotRequired[str | None]


class AgentListInput(TypedDict):
    tenant: NotRequired[str]


class AgentRegisterInput(TypedDict):
    agent_id: str
    agent_type: str
    capabilities: NotRequired[list[str]]
    tenant: NotRequired[str]


class AgentRegisterOutput(TypedDict):
    agent_id: str
    agent_type: str
    capabilities: NotRequired[list[str]]
    id: str
    registered: bool


AnyJson: TypeAlias = dict[str, Any] | list[Any] | str | float | bool | None


class ApiKeyCreateInput(TypedDict):
    expires_at: NotRequired[str]
    name: NotRequired[str]
    principal: str
    role: NotRequired[Literal["reader", "writer", "admin"]]
    ttl_secs: NotRequired[int]
    tenant: NotRequired[str]


class ApiKeyListInput(TypedDict):
    principal: NotRequired[str]
    tenant: NotRequired[str]


class ApiKeyRevokeInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class ApiKeyRotateInput(TypedDict):
    expires_at: NotRequired[str]
    grace_secs: NotRequired[int]
    ttl_secs: NotRequired[int]
    tenant: NotRequired[str]
    id: str


class ApprovalDecideInput(TypedDict):
    decision: Literal["approve", "deny"]
    remember: NotRequired[Literal["once", "session", "forever"]]
    tenant: NotRequired[str]
    id: str


class ArchiveInput(TypedDict):
    ids: list[str]
    reason: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class ArchiveListInput(TypedDict):
    tenant: NotRequired[str]
    include_private: NotRequired[bool]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    offset: NotRequired[int]
    user_id: NotRequired[str]


class ArchivePurgeInput(TypedDict):
    tenant: NotRequired[str]
    all: NotRequired[bool]
    dry_run: NotRequired[bool]
    namespace: NotRequired[str]
    older_than_days: NotRequired[int]


class ArchivePurgeOutput(TypedDict):
    refusal: NotRequired[str | None]
    refused: NotRequired[int | None]
    dry_run: NotRequired[bool]
    kept_in_conflict: NotRequired[int | None]
    owner_scope: str
    purged: int
    would_purge: NotRequired[int | None]


class ArchiveRestoreInput(TypedDict):
    user_id: NotRequired[str]
    tenant: NotRequired[str]
    id: str


class ArchiveRestoreOutput(TypedDict):
    id: str
    restored: bool


class ArchiveStatsInput(TypedDict):
    tenant: NotRequired[str]


class AtomiseInput(TypedDict):
    force_re_atomise: NotRequired[bool]
    max_atom_tokens: NotRequired[int]
    memory_id: str
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class AtomiseOutputAtomiseOutput1(TypedDict):
    already_atomised: bool
    existing_atom_ids: list[str]
    source_id: str


class AtomiseOutputAtomiseOutput2(TypedDict):
    source_id: str
    source_too_small: bool


AttestLevel: TypeAlias = Literal["claimed", "agent_attested"]


class AuditHeadInput(TypedDict):
    tenant: NotRequired[str]


class AuditInput(TypedDict):
    tenant: NotRequired[str]
    action: NotRequired[str]
    actor: NotRequired[str]
    after: NotRequired[int]
    before: NotRequired[int]
    kind: NotRequired[
        Literal[
            "memory",
            "usage",
            "link",
            "principal",
            "signing_key",
            "signature",
            "vector",
            "tenant",
            "api_key",
            "grant",
            "project",
            "member",
            "quota",
            "lineage",
            "verdict",
            "disclosure",
            "revision",
            "home",
            "standard",
            "precedent",
            "rule",
            "pending",
            "subscription",
            "coordination",
            "erasure",
        ]
    ]
    limit: NotRequired[int]
    since: NotRequired[str]
    subject: NotRequired[str]
    timezone: NotRequired[str]
    until: NotRequired[str]


class AuditProblem(TypedDict):
    detail: str
    position: NotRequired[int | None]
    problem: str
    subject: NotRequired[str | None]
    tenant: NotRequired[str | None]


class AutoConsolidateInput(TypedDict):
    dry_run: NotRequired[bool]
    min_count: NotRequired[int]
    namespace: NotRequired[str]
    short_only: NotRequired[bool]
    tenant: NotRequired[str]


class AutoImproveInput(TypedDict):
    max_proposals: NotRequired[int]
    min_confidence: NotRequired[float]
    project: NotRequired[str]
    session_id: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class AutoTagInput(TypedDict):
    user_id: NotRequired[str]
    tenant: NotRequired[str]
    id: str


class AutoTagOutput(TypedDict):
    all_tags: list[str]
    id: str
    new_tags: list[str]


class Baseline(TypedDict):
    buckets: list[int]
    count: int
    given_mean: float
    mean: float
    median: float
    namespace: str
    source: str


class BindKeyInput(TypedDict):
    proof: NotRequired[str]
    pubkey: str
    replace: NotRequired[bool]
    tenant: NotRequired[str]
    agent_id: str


class BindKeyOutput(TypedDict):
    agent_id: str
    bound: bool
    key_id: str


class Bookmark(TypedDict):
    digest: str
    turns: int


class BriefingInput(TypedDict):
    tenant: NotRequired[str]
    budget_tokens: NotRequired[int]
    cwd: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    workspace: NotRequired[str]


class BrowseInput(TypedDict):
    tenant: NotRequired[str]
    agent: NotRequired[str]
    archived: NotRequired[bool]
    cursor: NotRequired[str]
    kind: NotRequired[
        Literal[
            "observation",
            "reflection",
            "persona",
            "concept",
            "entity",
            "claim",
            "relation",
            "event",
            "conversation",
            "decision",
            "goal",
            "plan",
            "step",
            "told",
            "instruction",
            "intervention",
        ]
    ]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    owner: NotRequired[str]
    query: NotRequired[str]
    since: NotRequired[str]
    tag: NotRequired[str]
    tier: NotRequired[Literal["short", "mid", "long"]]
    timezone: NotRequired[str]


class BudgetReport(TypedDict):
    budget_overflow: bool
    budget_tokens_remaining: int
    budget_tokens_used: int
    memories_dropped: int


class BulkStoreInputMemoryCitationSpan(TypedDict):
    end: int
    start: int


class BulkStoreInputMemoryCitation(TypedDict):
    accessed_at: str
    hash: NotRequired[str]
    span: NotRequired[BulkStoreInputMemoryCitationSpan]
    uri: str


class BulkStoreInputMemorySourceSpan(TypedDict):
    end: int
    start: int


class BulkStoreInputMemory(TypedDict):
    agent_id: NotRequired[str]
    citations: NotRequired[list[BulkStoreInputMemoryCitation]]
    classification: NotRequired[Literal["public", "internal", "confidential", "secret"]]
    confidence: NotRequired[float]
    confidence_signals: NotRequired[dict[str, Any]]
    content: str
    created_at: NotRequired[str]
    entity_id: NotRequired[str]
    expires_at: NotRequired[str]
    kind: NotRequired[
        Literal[
            "observation",
            "reflection",
            "persona",
            "concept",
            "entity",
            "claim",
            "relation",
            "event",
            "conversation",
            "decision",
            "goal",
            "plan",
            "step",
            "told",
            "instruction",
            "intervention",
        ]
    ]
    lifecycle_state: NotRequired[Literal["open", "active", "blocked", "done", "abandoned"]]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    on_conflict: NotRequired[Literal["keep", "error", "merge", "version"]]
    own_metadata: NotRequired[dict[str, Any]]
    priority: NotRequired[int]
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    signature: NotRequired[str]
    source: NotRequired[
        Literal[
            "user",
            "nhi",
            "claude",
            "hook",
            "api",
            "cli",
            "import",
            "consolidation",
            "system",
            "chaos",
            "notify",
        ]
    ]
    source_span: NotRequired[BulkStoreInputMemorySourceSpan]
    source_uri: NotRequired[str]
    supersedes: NotRequired[list[str]]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    ttl_secs: NotRequired[int]
    user_id: NotRequired[str]


class BulkStoreInput(TypedDict):
    memories: list[BulkStoreInputMemory]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class CalibrateConfidenceInput(TypedDict):
    days: NotRequired[int]
    output_format: NotRequired[Literal["json", "table"]]
    tenant: NotRequired[str]


class CalibrationReport(TypedDict):
    baselines: list[Baseline]
    total_observations: int
    window_days: int


class CapabilitiesInput(TypedDict):
    tenant: NotRequired[str]
    family: NotRequired[
        Literal[
            "core",
            "lifecycle",
            "graph",
            "governance",
            "power",
            "meta",
            "archive",
            "other",
            "sessions",
            "project",
        ]
    ]
    include_schema: NotRequired[bool]
    profile: NotRequired[str]
    user_id: NotRequired[str]


class CaptureTurnInput(TypedDict):
    content: str
    dry_run: NotRequired[bool]
    host_kind: NotRequired[str]
    host_pubkey_b64: NotRequired[str]
    host_session_id: str
    host_signature_b64: NotRequired[str]
    host_turn_index: int
    host_version: NotRequired[str]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    role: str
    timestamp_iso: NotRequired[str]
    tool_calls: NotRequired[list[dict[str, Any]]]
    tenant: NotRequired[str]


class CheckAgentActionInput(TypedDict):
    args: NotRequired[list[str]]
    binary: NotRequired[str]
    command: NotRequired[str]
    custom_kind: NotRequired[str]
    cwd: NotRequired[str]
    disk_free_gib: NotRequired[float]
    host: NotRequired[str]
    kind: Literal["bash", "filesystem_write", "network_request", "process_spawn", "custom"]
    namespace: NotRequired[str]
    path: NotRequired[str]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    tenant: NotRequired[str]


class CheckAgentActionOutput(TypedDict):
    agent_id: str
    decision: ActionVerdict
    kind: ActionKind


class CheckDuplicateInput(TypedDict):
    all_projects: NotRequired[bool]
    content: str
    namespace: NotRequired[str]
    threshold: NotRequired[float]
    title: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


CheckStatus: TypeAlias = Literal["ok", "warn", "fail"]


class CheckpointCreateInput(TypedDict):
    condition: NotRequired[dict[str, Any]]
    condition_type: NotRequired[Literal["approval", "external_signal", "condition_predicate", "deadline"]]
    created_by: NotRequired[str]
    deadline_at: NotRequired[int]
    metadata: NotRequired[dict[str, Any]]
    namespace: str
    title: str
    tenant: NotRequired[str]


class CheckpointQueryInput(TypedDict):
    tenant: NotRequired[str]
    condition_type: NotRequired[Literal["approval", "external_signal", "condition_predicate", "deadline"]]
    limit: NotRequired[int]
    namespace: str
    state: NotRequired[Literal["pending", "resolved", "rejected", "expired"]]


class CheckpointResolveInput(TypedDict):
    resolution: NotRequired[dict[str, Any]]
    resolution_note: NotRequired[str]
    resolved_by: NotRequired[str]
    state: Literal["pending", "resolved", "rejected", "expired"]
    tenant: NotRequired[str]
    id: str


CheckpointState: TypeAlias = Literal["pending", "resolved", "rejected", "expired"]


class CheckpointVerifyInput(TypedDict):
    tenant: NotRequired[str]
    id: str


ChoiceSource: TypeAlias = Literal["keyword", "embedder", "fallback"]


class CitedAnswer(TypedDict):
    citations: list[str]
    text: str


Classification: TypeAlias = Literal["public", "internal", "confidential", "secret"]


class ClusterInput(TypedDict):
    tenant: NotRequired[str]


class Companion(TypedDict):
    content: str
    id: str
    namespace: str
    reflection_depth: int
    score: float
    title: str


class Compared(TypedDict):
    digest_here: str
    digest_there: str
    equal: bool
    lacking_here: int
    lacking_there: int
    records_here: int
    records_there: int
    refused: int
    repaired: int
    peer: str
    tenant: str


class ComparisonFailure(TypedDict):
    detail: str


ConditionType: TypeAlias = Literal["approval", "external_signal", "condition_predicate", "deadline"]


ConfidenceSource: TypeAlias = Literal[
    "default", "caller_provided", "auto_derived", "calibrated", "decayed", "curator_derived"
]


ConfidenceTier: TypeAlias = Literal["ambiguous", "likely", "confirmed"]


ConflictKind: TypeAlias = Literal["edits"]


class ConflictResolveInput(TypedDict):
    revision: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]
    id: str


class ConflictResolveOutput(TypedDict):
    id: str
    resolved: NotRequired[ConflictKind | None]
    version: int


class ConflictsInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    user_id: NotRequired[str]


class ConsolidateInput(TypedDict):
    agent_id: NotRequired[str]
    dry_run: NotRequired[bool]
    ids: NotRequired[list[str]]
    instructions: NotRequired[str]
    multi_page: NotRequired[bool]
    namespace: NotRequired[str]
    project: NotRequired[str]
    session_id: NotRequired[str]
    summary: NotRequired[str]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


ContextSection: TypeAlias = Literal["profile", "facts", "shared", "history"]


class ContradictionsInput(TypedDict):
    tenant: NotRequired[str]
    all_projects: NotRequired[bool]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    topic: NotRequired[str]


class ConversationGetInput(TypedDict):
    tenant: NotRequired[str]
    conversation_id: str
    project: NotRequired[str]
    workspace: NotRequired[str]


class ConversationListInput(TypedDict):
    tenant: NotRequired[str]
    project: NotRequired[str]
    workspace: NotRequired[str]


Credential: TypeAlias = Literal[
    "local", "keyless", "fleet_key", "operator_token", "api_key", "jwt", "user_token", "peer", "none"
]


class CurateInput(TypedDict):
    dry_run: NotRequired[bool]
    exclude_namespaces: NotRequired[list[str]]
    include_namespaces: NotRequired[list[str]]
    max_ops: NotRequired[int]
    only: NotRequired[list[Literal["merge", "contradiction", "tag", "priority", "atomise", "reflect"]]]
    take_over: NotRequired[bool]
    tenant: NotRequired[str]


class CuratorRollbackInput(TypedDict):
    id: NotRequired[str]
    last: NotRequired[int]
    tenant: NotRequired[str]


class CuratorStepsInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]


class DeleteInput(TypedDict):
    tenant: NotRequired[str]
    id: str
    user_id: NotRequired[str]


class DeleteOutput(TypedDict):
    deleted: bool
    id: str
    withdrawn: NotRequired[list[str]]


class DeletePageInput(TypedDict):
    tenant: NotRequired[str]
    path: str
    project: NotRequired[str]
    workspace: NotRequired[str]


class DeletePageOutput(TypedDict):
    deleted: bool
    id: str
    records_deleted: int


class Dependent(TypedDict):
    id: str
    namespace: str


class DependentsOfInvalidatedInput(TypedDict):
    memory_id: str
    tenant: NotRequired[str]


class DependentsOfInvalidatedOutput(TypedDict):
    count: int
    dependents: list[Dependent]
    memory_id: str


class DerefInput(TypedDict):
    tenant: NotRequired[str]
    ref_id: str


class DetectContradictionInput(TypedDict):
    id_a: str
    id_b: str
    user_id: NotRequired[str]
    tenant: NotRequired[str]


Direction: TypeAlias = Literal["in", "out"]


class DoctorInput(TypedDict):
    tenant: NotRequired[str]


class DocumentDeleteInput(TypedDict):
    tenant: NotRequired[str]
    id: str
    user_id: NotRequired[str]


class DocumentDeleteOutput(TypedDict):
    deleted: bool
    id: str
    parts: int


class DocumentGetInput(TypedDict):
    tenant: NotRequired[str]
    id: str
    user_id: NotRequired[str]


class DocumentListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    offset: NotRequired[int]
    user_id: NotRequired[str]


class DocumentStoreInput(TypedDict):
    content: str
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    tags: NotRequired[list[str]]
    title: str
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class DocumentStoreOutput(TypedDict):
    id: str
    namespace: str
    parts: int
    redacted: bool
    replaced: bool
    title: str


EdgeType: TypeAlias = Literal["requires", "gated_by", "blocks", "unlocks", "sibling"]


EmbedStatus: TypeAlias = Literal["indexed", "pending", "skipped"]


Encoding: TypeAlias = Literal["utf-8", "base64"]


Enforcement: TypeAlias = Literal["enforce", "advisory", "off"]


class EntityGetByAliasInput(TypedDict):
    tenant: NotRequired[str]
    alias: str
    all_projects: NotRequired[bool]
    namespace: NotRequired[str]
    user_id: NotRequired[str]


class EntityGetByAliasOutput(TypedDict):
    aliases: list[str]
    canonical_name: NotRequired[str | None]
    entity_id: NotRequired[str | None]
    namespace: NotRequired[str | None]
    found: bool


class EntityRegisterInput(TypedDict):
    agent_id: NotRequired[str]
    aliases: NotRequired[list[str]]
    canonical_name: str
    metadata: NotRequired[dict[str, Any]]
    namespace: str
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class EntityRegisterOutput(TypedDict):
    aliases: list[str]
    canonical_name: NotRequired[str | None]
    entity_id: NotRequired[str | None]
    namespace: NotRequired[str | None]
    created: bool


ErrorCode: TypeAlias = Literal[
    "VALIDATION_FAILED",
    "SECRET_DETECTED",
    "UNAUTHORIZED",
    "FORBIDDEN",
    "ATTESTATION_FAILED",
    "GOVERNANCE_REFUSED",
    "APPROVAL_REQUIRED",
    "HOOK_DENIED",
    "NOT_FOUND",
    "METHOD_NOT_ALLOWED",
    "CONFLICT",
    "VERSION_CONFLICT",
    "REPLAYED",
    "IDEMPOTENCY_KEY_REUSED",
    "IDEMPOTENCY_IN_PROGRESS",
    "IDEMPOTENCY_ANSWER_GONE",
    "IDEMPOTENCY_INTERRUPTED",
    "REQUEST_TIMEOUT",
    "PAYLOAD_TOO_LARGE",
    "UNSUPPORTED_MEDIA_TYPE",
    "QUOTA_EXCEEDED",
    "RATE_LIMITED",
    "OVERLOADED",
    "UNAVAILABLE",
    "TIMEOUT",
    "MODEL_FAILED",
    "REFLECTION_DEPTH_EXCEEDED",
    "INTERNAL",
]


EventKind: TypeAlias = Literal[
    "memory_store",
    "memory_update",
    "memory_promote",
    "memory_archive",
    "memory_restore",
    "memory_expire",
    "memory_delete",
    "memory_consolidated",
    "memory_link_created",
    "memory_link_invalidated",
    "memory_link_removed",
    "approval_requested",
    "approval_decided",
    "pending_action_expired",
    "action_create",
    "action_add_edge",
    "action_claim",
    "action_start",
    "action_done",
    "action_fail",
    "action_abandon",
    "lease_acquire",
    "lease_renew",
    "lease_release",
    "lease_expire",
    "signal_send",
    "signal_read",
    "signal_ack",
    "checkpoint_create",
    "checkpoint_resolve",
    "checkpoint_reject",
    "checkpoint_expire",
    "routine_create",
    "routine_freeze",
    "routine_run",
]


EventNames: TypeAlias = str | list[str]


class EventsInput(TypedDict):
    tenant: NotRequired[str]
    after: NotRequired[str]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    since: NotRequired[str]
    timezone: NotRequired[str]
    types: NotRequired[
        list[
            Literal[
                "memory_store",
                "memory_update",
                "memory_promote",
                "memory_archive",
                "memory_restore",
                "memory_expire",
                "memory_delete",
                "memory_consolidated",
                "memory_link_created",
                "memory_link_invalidated",
                "memory_link_removed",
                "approval_requested",
                "approval_decided",
                "pending_action_expired",
                "action_create",
                "action_add_edge",
                "action_claim",
                "action_start",
                "action_done",
                "action_fail",
                "action_abandon",
                "lease_acquire",
                "lease_renew",
                "lease_release",
                "lease_expire",
                "signal_send",
                "signal_read",
                "signal_ack",
                "checkpoint_create",
                "checkpoint_resolve",
                "checkpoint_reject",
                "checkpoint_expire",
                "routine_create",
                "routine_freeze",
                "routine_run",
            ]
        ]
    ]
    user_id: NotRequired[str]


class ExpandQueryInput(TypedDict):
    query: str
    tenant: NotRequired[str]


class ExpandQueryOutput(TypedDict):
    expanded_terms: list[str]
    original: str


ExpirySource: TypeAlias = Literal["tier", "caller"]


class Explanation(TypedDict):
    answer_type: float
    authority: float
    context: float
    date: float
    entities: float
    links: float
    meaning: float
    repeats: float
    rerank: float
    session: float
    speaker: float
    standing: float
    successor: float
    title: float
    words: float


class ExportForensicBundleInput(TypedDict):
    tenant: NotRequired[str]
    memory_id: str
    include_reflections: NotRequired[bool]
    include_transcripts: NotRequired[bool]


class ExportForensicBundleOutput(TypedDict):
    bundle: str
    memories: int
    memory_id: str
    signer: str


class ExportPageInput(TypedDict):
    tenant: NotRequired[str]
    cursor: NotRequired[str]
    namespace: NotRequired[str]
    no_history: NotRequired[bool]


class ExportReflectionInput(TypedDict):
    format: NotRequired[Literal["md", "json"]]
    memory_id: str
    tenant: NotRequired[str]


class ExportReflectionOutput(TypedDict):
    content: str
    suggested_filename: str


ExportSection: TypeAlias = Literal["links", "memories", "archived", "records"]


Extractor: TypeAlias = Literal["llm", "rules"]


FactExtractor: TypeAlias = Literal["llm", "rules"]


FailMode: TypeAlias = Literal["open", "closed"]


Family: TypeAlias = Literal[
    "core", "lifecycle", "graph", "governance", "power", "meta", "archive", "other", "sessions", "project"
]


class FamilyStatus(TypedDict):
    loaded: bool
    name: Family
    tool_count: int
    tools: list[str]


FeatureTier: TypeAlias = Literal["keyword", "semantic", "smart", "autonomous"]


class Features(TypedDict):
    auto_tagging: bool
    contradiction_analysis: bool
    cross_encoder_reranking: bool
    hybrid_recall: bool
    keyword_search: bool
    query_expansion: bool
    semantic_search: bool


class FederationAdoptInput(TypedDict):
    site: str
    tenant: NotRequired[str]


class FederationAdoptOutput(TypedDict):
    adopted: int


class FederationQuarantineInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]


class FederationRepairInput(TypedDict):
    tenant: NotRequired[str]


class FederationRepairOutput(TypedDict):
    compared: list[Compared]
    ok: bool
    problem_count: int
    problems: list[ComparisonFailure]


class FederationStatusInput(TypedDict):
    tenant: NotRequired[str]


class FederationVerifyInput(TypedDict):
    tenant: NotRequired[str]


class FederationVerifyOutput(TypedDict):
    compared: list[Compared]
    ok: bool
    problem_count: int
    problems: list[ComparisonFailure]


class FeedbackInput(TypedDict):
    path: str
    project: NotRequired[str]
    reason: NotRequired[str]
    signal: Literal["helpful", "not_helpful", "stale", "wrong"]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


FeedbackSignal: TypeAlias = Literal["helpful", "not_helpful", "stale", "wrong"]


class FinalizeSessionInput(TypedDict):
    agent: NotRequired[str]
    project: NotRequired[str]
    session_id: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class FinalizeSessionOutput(TypedDict):
    agent: str
    handoff_id: NotRequired[str | None]
    path: NotRequired[str | None]
    session_id: str
    summarised: bool


class FindPathsInput(TypedDict):
    include_invalidated: NotRequired[bool]
    max_depth: NotRequired[int]
    max_results: NotRequired[int]
    source_id: str
    target_id: str
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class FindPathsOutput(TypedDict):
    count: int
    paths: list[list[str]]
    source_id: str
    target_id: str
    truncated: bool


class ForgetInput(TypedDict):
    all_projects: NotRequired[bool]
    dry_run: NotRequired[bool]
    include_private: NotRequired[bool]
    namespace: NotRequired[str]
    pattern: NotRequired[str]
    tier: NotRequired[Literal["short", "mid", "long"]]
    tenant: NotRequired[str]


class ForgetSweepInput(TypedDict):
    dry_run: NotRequired[bool]
    project: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class ForgottenMemory(TypedDict):
    id: str
    namespace: str
    title: str


Freshness: TypeAlias = Literal["fresh", "warm", "stale", "expired"]


class GcInput(TypedDict):
    dry_run: NotRequired[bool]
    tenant: NotRequired[str]


class GcOutput(TypedDict):
    collected: int
    dry_run: bool
    expired_deleted: int


class GetInput(TypedDict):
    tenant: NotRequired[str]
    id: str
    user_id: NotRequired[str]


class GetLinksInput(TypedDict):
    tenant: NotRequired[str]
    id: str
    user_id: NotRequired[str]


class GetTaxonomyInput(TypedDict):
    tenant: NotRequired[str]
    depth: NotRequired[int]
    limit: NotRequired[int]
    namespace_prefix: NotRequired[str]
    user_id: NotRequired[str]


class GrantAddInput(TypedDict):
    namespace: str
    permission: NotRequired[Literal["read", "write"]]
    principal: str
    tenant: NotRequired[str]


class GrantInput(TypedDict):
    agent_id: str
    permission: NotRequired[Literal["read", "write"]]
    tenant: NotRequired[str]
    id: str


class GrantListInput(TypedDict):
    tenant: NotRequired[str]


class GrantOutput(TypedDict):
    grants: dict[str, Any]
    id: str


class GrantRemoveInput(TypedDict):
    tenant: NotRequired[str]
    namespace: str
    principal: str


class HandoffAcceptInput(TypedDict):
    cwd: NotRequired[str]
    handoff_id: NotRequired[str]
    project: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class HandoffBeginInput(TypedDict):
    cwd: NotRequired[str]
    files_touched: NotRequired[list[str]]
    next_steps: NotRequired[list[str]]
    open_questions: NotRequired[list[str]]
    project: NotRequired[str]
    shared: NotRequired[bool]
    summary: str
    to_agent: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class HandoffCancelInput(TypedDict):
    tenant: NotRequired[str]
    handoff_id: str


class HandoffListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    state: NotRequired[Literal["open", "accepted", "expired"]]
    workspace: NotRequired[str]


HandoffState: TypeAlias = Literal["open", "accepted", "expired"]


HandoffStatus: TypeAlias = Literal["claimed", "consumed_by_hook", "none_pending"]


class HealthInput(TypedDict):
    pass


class Held(TypedDict):
    action: Act
    memory_id: NotRequired[str | None]
    namespace: str
    pending_id: str
    reason: str
    status: Literal["pending", "expired", "rejected", "failed", "approved"]


class HistoryInput(TypedDict):
    tenant: NotRequired[str]
    id: str
    limit: NotRequired[int]
    offset: NotRequired[int]
    user_id: NotRequired[str]


HookEvent: TypeAlias = Literal[
    "pre_store",
    "post_store",
    "pre_recall",
    "post_recall",
    "pre_search",
    "post_search",
    "pre_delete",
    "post_delete",
    "pre_promote",
    "post_promote",
    "pre_link",
    "post_link",
    "pre_consolidate",
    "post_consolidate",
    "pre_governance_decision",
    "post_governance_decision",
    "pre_transcript_store",
    "post_transcript_store",
    "pre_reflect",
    "post_reflect",
    "pre_archive",
    "pre_recall_expand",
    "pre_compaction",
    "on_compaction_rollback",
    "on_index_eviction",
    "pre_signal_send",
    "post_signal_ack",
]


class HookListInput(TypedDict):
    tenant: NotRequired[str]


HookMode: TypeAlias = Literal["exec", "daemon"]


class ImportInputArchivedItemCitationSpan(TypedDict):
    end: int
    start: int


class ImportInputArchivedItemCitation(TypedDict):
    accessed_at: str
    hash: NotRequired[str]
    span: NotRequired[ImportInputArchivedItemCitationSpan]
    uri: str


class ImportInputArchivedItemFile(TypedDict):
    executable: NotRequired[bool]
    path: str
    sha256: str
    size: int
    zstd: str


class ImportInputArchivedItemSourceSpan(TypedDict):
    end: int
    start: int


class ImportInputArchivedItem(TypedDict):
    access_count: NotRequired[int]
    archive_reason: NotRequired[str]
    archived_at: NotRequired[str]
    cid: NotRequired[str]
    citations: NotRequired[list[ImportInputArchivedItemCitation]]
    classification: NotRequired[Literal["public", "internal", "confidential", "secret"]]
    confidence: NotRequired[float]
    confidence_decayed_at: NotRequired[str]
    confidence_signals: NotRequired[dict[str, Any]]
    confidence_source: NotRequired[
        Literal["default", "caller_provided", "auto_derived", "calibrated", "decayed", "curator_derived"]
    ]
    content: str
    created_at: NotRequired[str]
    entity_id: NotRequired[str]
    expires_at: NotRequired[str]
    expiry_source: NotRequired[Literal["tier", "caller"]]
    files: NotRequired[list[ImportInputArchivedItemFile]]
    grants: NotRequired[dict[str, Any]]
    id: str
    last_accessed_at: NotRequired[str]
    lifecycle_state: NotRequired[str]
    memory_kind: NotRequired[
        Literal[
            "observation",
            "reflection",
            "persona",
            "concept",
            "entity",
            "claim",
            "relation",
            "event",
            "conversation",
            "decision",
            "goal",
            "plan",
            "step",
            "told",
            "instruction",
            "intervention",
        ]
    ]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    owner: NotRequired[str]
    persona_version: NotRequired[int]
    priority: NotRequired[int]
    reflection_depth: NotRequired[int]
    source: NotRequired[str]
    source_span: NotRequired[ImportInputArchivedItemSourceSpan]
    source_uri: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    updated_at: NotRequired[str]
    user_id: NotRequired[str]
    version: NotRequired[int]


class ImportInputLink(TypedDict):
    created_at: NotRequired[str]
    observed_by: NotRequired[str]
    relation: NotRequired[
        Literal[
            "related_to",
            "supersedes",
            "contradicts",
            "derived_from",
            "reflects_on",
            "derives_from",
            "decomposes_into",
            "depends_on",
            "advances",
        ]
    ]
    signature: NotRequired[list[int]]
    source_id: str
    target_id: str
    valid_from: NotRequired[str]
    valid_until: NotRequired[str]


class ImportInputMemoryCitationSpan(TypedDict):
    end: int
    start: int


class ImportInputMemoryCitation(TypedDict):
    accessed_at: str
    hash: NotRequired[str]
    span: NotRequired[ImportInputMemoryCitationSpan]
    uri: str


class ImportInputMemoryFile(TypedDict):
    executable: NotRequired[bool]
    path: str
    sha256: str
    size: int
    zstd: str


class ImportInputMemorySourceSpan(TypedDict):
    end: int
    start: int


class ImportInputMemory(TypedDict):
    access_count: NotRequired[int]
    archive_reason: NotRequired[str]
    archived_at: NotRequired[str]
    cid: NotRequired[str]
    citations: NotRequired[list[ImportInputMemoryCitation]]
    classification: NotRequired[Literal["public", "internal", "confidential", "secret"]]
    confidence: NotRequired[float]
    confidence_decayed_at: NotRequired[str]
    confidence_signals: NotRequired[dict[str, Any]]
    confidence_source: NotRequired[
        Literal["default", "caller_provided", "auto_derived", "calibrated", "decayed", "curator_derived"]
    ]
    content: str
    created_at: NotRequired[str]
    entity_id: NotRequired[str]
    expires_at: NotRequired[str]
    expiry_source: NotRequired[Literal["tier", "caller"]]
    files: NotRequired[list[ImportInputMemoryFile]]
    grants: NotRequired[dict[str, Any]]
    id: str
    last_accessed_at: NotRequired[str]
    lifecycle_state: NotRequired[str]
    memory_kind: NotRequired[
        Literal[
            "observation",
            "reflection",
            "persona",
            "concept",
            "entity",
            "claim",
            "relation",
            "event",
            "conversation",
            "decision",
            "goal",
            "plan",
            "step",
            "told",
            "instruction",
            "intervention",
        ]
    ]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    owner: NotRequired[str]
    persona_version: NotRequired[int]
    priority: NotRequired[int]
    reflection_depth: NotRequired[int]
    source: NotRequired[str]
    source_span: NotRequired[ImportInputMemorySourceSpan]
    source_uri: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    updated_at: NotRequired[str]
    user_id: NotRequired[str]
    version: NotRequired[int]


class ImportInput(TypedDict):
    archived: NotRequired[list[ImportInputArchivedItem]]
    fingerprint: NotRequired[str]
    links: NotRequired[list[ImportInputLink]]
    memories: NotRequired[list[ImportInputMemory]]
    on_conflict: NotRequired[Literal["keep", "error", "merge", "version"]]
    records: NotRequired[list[dict[str, Any]]]
    results: NotRequired[list[dict[str, Any]]]
    tenant_id: NotRequired[str]
    trust_source: NotRequired[bool]
    tenant: NotRequired[str]


class ImportKeyedInputRow(TypedDict):
    classification: NotRequired[Literal["public", "internal", "confidential", "secret"]]
    confidence: NotRequired[float]
    content: str
    created_at: NotRequired[str]
    expires_at: NotRequired[str]
    key: str
    kind: NotRequired[
        Literal[
            "observation",
            "reflection",
            "persona",
            "concept",
            "entity",
            "claim",
            "relation",
            "event",
            "conversation",
            "decision",
            "goal",
            "plan",
            "step",
            "told",
            "instruction",
            "intervention",
        ]
    ]
    lifecycle_state: NotRequired[Literal["open", "active", "blocked", "done", "abandoned"]]
    metadata: NotRequired[dict[str, Any]]
    origin: NotRequired[str]
    priority: NotRequired[int]
    resolved: NotRequired[bool]
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    source_uri: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]


class ImportKeyedInput(TypedDict):
    dry_run: NotRequired[bool]
    private: NotRequired[bool]
    project: NotRequired[str]
    replace: NotRequired[Literal["never", "changed", "always"]]
    rows: list[ImportKeyedInputRow]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class ImportOutput(TypedDict):
    deleted: int
    errors: list[str]
    imported: int
    links: int
    merged_into: dict[str, str]


class InboxInput(TypedDict):
    tenant: NotRequired[str]
    agent_id: NotRequired[str]
    limit: NotRequired[int]
    mark_read: NotRequired[bool]
    unread_only: NotRequired[bool]


class IngestMultistepInput(TypedDict):
    content: str
    namespace: NotRequired[str]
    pipeline_override: NotRequired[dict[str, Any]]
    pipeline_variant: NotRequired[Literal["two_phase", "four_step"]]
    tenant: NotRequired[str]


class InspectInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class KeptMemory(TypedDict):
    id: str
    namespace: str
    title: str


class KeyLineageAddInput(TypedDict):
    pubkey: str
    signature: str
    step: Literal["genesis", "succession", "recovery_key", "recovery"]
    tenant: NotRequired[str]
    agent_id: str


class KeyLineageInput(TypedDict):
    tenant: NotRequired[str]
    agent_id: str


KeyedStatus: TypeAlias = Literal["stored", "updated", "known", "refused"]


class KgInvalidateInput(TypedDict):
    relation: NotRequired[
        Literal[
            "related_to",
            "supersedes",
            "contradicts",
            "derived_from",
            "reflects_on",
            "derives_from",
            "decomposes_into",
            "depends_on",
            "advances",
        ]
    ]
    source_id: str
    target_id: str
    user_id: NotRequired[str]
    valid_until: NotRequired[str]
    tenant: NotRequired[str]


class KgQueryInput(TypedDict):
    allowed_agents: NotRequired[list[str]]
    by_source_uri: NotRequired[str]
    include_invalidated: NotRequired[bool]
    limit: NotRequired[int]
    max_depth: NotRequired[int]
    namespace: NotRequired[str]
    source_id: NotRequired[str]
    timezone: NotRequired[str]
    user_id: NotRequired[str]
    valid_at: NotRequired[str]
    tenant: NotRequired[str]


class KgTimelineInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    since: NotRequired[str]
    source_id: str
    timezone: NotRequired[str]
    until: NotRequired[str]
    user_id: NotRequired[str]


Kind: TypeAlias = Literal[
    "observation",
    "reflection",
    "persona",
    "concept",
    "entity",
    "claim",
    "relation",
    "event",
    "conversation",
    "decision",
    "goal",
    "plan",
    "step",
    "told",
    "instruction",
    "intervention",
]


class LeaseAcquireInput(TypedDict):
    exclusive: NotRequired[bool]
    fence: NotRequired[int]
    holder: NotRequired[str]
    ttl_secs: NotRequired[int]
    tenant: NotRequired[str]
    action_id: str


class LeaseGetInput(TypedDict):
    tenant: NotRequired[str]
    action_id: str


class LeaseReleaseInput(TypedDict):
    tenant: NotRequired[str]
    action_id: str
    fence: NotRequired[int]
    holder: NotRequired[str]


class LeaseReleaseOutput(TypedDict):
    released: bool


class LeaseRenewInput(TypedDict):
    fence: NotRequired[int]
    holder: NotRequired[str]
    ttl_secs: NotRequired[int]
    tenant: NotRequired[str]
    action_id: str


LedgerRole: TypeAlias = Literal["user", "assistant", "checkpoint"]


class LessonPage(TypedDict):
    body: str
    path: str
    skipped: NotRequired[str | None]
    title: str


LifecycleState: TypeAlias = Literal["open", "active", "blocked", "done", "abandoned"]


LineageDirection: TypeAlias = Literal["ancestors", "descendants"]


class LineageInput(TypedDict):
    tenant: NotRequired[str]
    id: str
    descendants: NotRequired[bool]
    direction: NotRequired[Literal["ancestors", "descendants"]]
    max_depth: NotRequired[int]
    user_id: NotRequired[str]


LinkAttestation: TypeAlias = Literal["unsigned", "self_signed", "peer_attested", "unverified"]


class LinkInput(TypedDict):
    relation: NotRequired[
        Literal[
            "related_to",
            "supersedes",
            "contradicts",
            "derived_from",
            "reflects_on",
            "derives_from",
            "decomposes_into",
            "depends_on",
            "advances",
        ]
    ]
    source_id: str
    target_id: str
    user_id: NotRequired[str]
    valid_from: NotRequired[str]
    valid_until: NotRequired[str]
    tenant: NotRequired[str]


class LintInput(TypedDict):
    dry_run: NotRequired[bool]
    project: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


LintProblem: TypeAlias = Literal["stale", "wrong", "broken_link", "duplicate", "contradiction"]


class ListInput(TypedDict):
    tenant: NotRequired[str]
    agent_id: NotRequired[str]
    all_projects: NotRequired[bool]
    as_agent: NotRequired[str]
    cursor: NotRequired[str]
    filters: NotRequired[dict[str, Any]]
    limit: NotRequired[int]
    min_priority: NotRequired[int]
    namespace: NotRequired[str]
    offset: NotRequired[int]
    since: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    timezone: NotRequired[str]
    until: NotRequired[str]
    user_id: NotRequired[str]
    user_only: NotRequired[bool]


class ListSubscriptionsInput(TypedDict):
    tenant: NotRequired[str]
    all: NotRequired[bool]


class ListedSkill(TypedDict):
    description: str
    digest: str
    name: str
    version: int
    id: str
    namespace: str
    owner: str


class LlmStatusInput(TypedDict):
    tenant: NotRequired[str]


class LlmStatusOutput(TypedDict):
    requests_today: int
    tokens_today: int
    backend: NotRequired[str | None]
    daily_tokens: NotRequired[int | None]
    model: NotRequired[str | None]
    problem: NotRequired[str | None]


class LoadFamilyInput(TypedDict):
    all_projects: NotRequired[bool]
    family: Literal[
        "core", "lifecycle", "graph", "governance", "power", "meta", "archive", "other", "sessions", "project"
    ]
    k: NotRequired[int]
    namespace: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class MakeLastingInput(TypedDict):
    dry_run: NotRequired[bool]
    namespace: NotRequired[str]
    tenant: NotRequired[str]


class MakeLastingOutput(TypedDict):
    refusal: NotRequired[str | None]
    refused: NotRequired[int | None]
    dry_run: bool
    expired: int
    expiring: int
    rows: list[KeptMemory]


class Mention(TypedDict):
    id: str
    path: NotRequired[str | None]
    title: str


class MirrorInput(TypedDict):
    after: NotRequired[str]
    missed: NotRequired[list[str]]
    project: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


ModelState: TypeAlias = Literal["off", "loading", "ready", "unavailable"]


class ModelStatus(TypedDict):
    model: NotRequired[str | None]
    state: ModelState


class Models(TypedDict):
    cross_encoder: NotRequired[str | None]
    embedding: NotRequired[str | None]
    llm: NotRequired[str | None]


class NamespaceClearStandardInput(TypedDict):
    tenant: NotRequired[str]
    namespace: str


class NamespaceClearStandardOutput(TypedDict):
    cleared: bool
    namespace: str


class NamespaceCount(TypedDict):
    count: int
    namespace: str


class NamespaceGetStandardInput(TypedDict):
    tenant: NotRequired[str]
    namespace: str
    inherit: NotRequired[bool]


NamespaceScope: TypeAlias = Literal["single", "cross_namespace"]


class NamespaceSetStandardInput(TypedDict):
    governance: NotRequired[dict[str, Any]]
    id: str
    parent: NotRequired[str]
    tenant: NotRequired[str]
    namespace: str


class NamespaceSetStandardOutput(TypedDict):
    governance: NotRequired[dict[str, Any] | None]
    ignored_keys: NotRequired[list[str]]
    namespace: str
    set: bool
    standard_id: str


class NamespaceStandard(TypedDict):
    content: NotRequired[str | None]
    governance: NotRequired[dict[str, Any] | None]
    namespace: str
    parent: NotRequired[str | None]
    priority: NotRequired[int | None]
    standard_id: NotRequired[str | None]
    title: NotRequired[str | None]


class NamespacesInput(TypedDict):
    tenant: NotRequired[str]


class NamespacesOutput(TypedDict):
    namespaces: list[NamespaceCount]


class NeighbourhoodInput(TypedDict):
    tenant: NotRequired[str]
    depth: NotRequired[int]
    id: NotRequired[str]
    limit: NotRequired[int]
    namespace: NotRequired[str]


class NoteBookmarksInput(TypedDict):
    conversations: list[str]
    project: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class NoteBookmarksOutput(TypedDict):
    bookmarks: dict[str, Bookmark]


class NoteConfirmInput(TypedDict):
    private: NotRequired[bool]
    tenant: NotRequired[str]
    id: str


class NoteDigestInput(TypedDict):
    tenant: NotRequired[str]
    all_authors: NotRequired[bool]
    author: NotRequired[str]
    conversation: NotRequired[str]
    focus: NotRequired[str]
    include_resolved: NotRequired[bool]
    language: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    query: NotRequired[str]
    since: NotRequired[str]
    source_id: NotRequired[str]
    summarize: NotRequired[bool]
    timezone: NotRequired[str]
    type: NotRequired[list[Literal["decision", "architecture", "convention", "todo", "issue"]]]
    workspace: NotRequired[str]


class NoteDigestOutput(TypedDict):
    count: int
    left_out: int
    project: str
    summarized: bool
    text: str


class NoteExtractInputBookmark(TypedDict):
    digest: str
    turns: int


class NoteExtractInputCommand(TypedDict):
    at: NotRequired[str]
    command: str
    error: NotRequired[str]
    turn: NotRequired[int]


class NoteExtractInputTurn(TypedDict):
    at: NotRequired[str]
    is_answer: NotRequired[bool]
    is_context: NotRequired[bool]
    number: NotRequired[int]
    role: str
    text: str


class NoteExtractInput(TypedDict):
    author: NotRequired[str]
    bookmark: NotRequired[NoteExtractInputBookmark]
    commands: NotRequired[list[NoteExtractInputCommand]]
    conversation: NotRequired[str]
    conversation_id: str
    dry_run: NotRequired[bool]
    language: NotRequired[str]
    no_llm: NotRequired[bool]
    private: NotRequired[bool]
    project: NotRequired[str]
    prompts_by: NotRequired[Literal["anyone", "you", "script"]]
    source: str
    turns: list[NoteExtractInputTurn]
    type: NotRequired[list[Literal["decision", "architecture", "convention", "todo", "issue"]]]
    unasked: NotRequired[bool]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class NoteRecallInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    query: NotRequired[str]
    timezone: NotRequired[str]
    type: NotRequired[Literal["decision", "architecture", "convention", "todo", "issue"]]
    workspace: NotRequired[str]


class NoteRememberInput(TypedDict):
    alternatives: NotRequired[str]
    content: str
    context: NotRequired[str]
    impact: NotRequired[str]
    project: NotRequired[str]
    reasoning: NotRequired[str]
    title: NotRequired[str]
    type: Literal["decision", "architecture", "convention", "todo", "issue"]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class NoteRememberOutput(TypedDict):
    id: str
    same_title: NotRequired[list[str]]
    status: KeyedStatus


class NoteResolveInput(TypedDict):
    all: NotRequired[bool]
    pattern: str
    project: NotRequired[str]
    undo: NotRequired[bool]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class NoteSearchMemoriesInput(TypedDict):
    tenant: NotRequired[str]
    all_authors: NotRequired[bool]
    author: NotRequired[str]
    conversation: NotRequired[str]
    include_resolved: NotRequired[bool]
    limit: NotRequired[int]
    project: NotRequired[str]
    query: NotRequired[str]
    since: NotRequired[str]
    source_id: NotRequired[str]
    timezone: NotRequired[str]
    type: NotRequired[list[Literal["decision", "architecture", "convention", "todo", "issue"]]]
    workspace: NotRequired[str]


NoteType: TypeAlias = Literal["decision", "architecture", "convention", "todo", "issue"]


class NotifyInput(TypedDict):
    payload: str
    priority: NotRequired[int]
    target_agent_id: str
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    tenant: NotRequired[str]


ObservationKind: TypeAlias = Literal[
    "session-start",
    "user-prompt",
    "pre-tool-use",
    "post-tool-use",
    "pre-compact",
    "post-compaction",
    "notification",
    "stop",
    "session-end",
    "other",
]


class ObserveInputObservationProgress(TypedDict):
    git_state: NotRequired[str]
    last_reply: NotRequired[str]


class ObserveInputObservationToolTask(TypedDict):
    id: str
    is_closed: NotRequired[bool]
    subject: NotRequired[str]


class ObserveInputObservationTool(TypedDict):
    failed: NotRequired[bool]
    files: NotRequired[list[str]]
    input: NotRequired[str]
    name: str
    plan: NotRequired[list[str]]
    task: NotRequired[ObserveInputObservationToolTask]


class ObserveInputObservation(TypedDict):
    at: NotRequired[str]
    key: str
    kind: Literal[
        "session-start",
        "user-prompt",
        "pre-tool-use",
        "post-tool-use",
        "pre-compact",
        "post-compaction",
        "notification",
        "stop",
        "session-end",
        "other",
    ]
    progress: NotRequired[ObserveInputObservationProgress]
    text: NotRequired[str]
    tool: NotRequired[ObserveInputObservationTool]


class ObserveInput(TypedDict):
    agent: str
    cwd: NotRequired[str]
    observations: list[ObserveInputObservation]
    private: NotRequired[bool]
    project: NotRequired[str]
    scripted: NotRequired[bool]
    session_id: str
    shared: NotRequired[bool]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class ObserveOutput(TypedDict):
    skipped: int
    stored: int


class OffloadInput(TypedDict):
    content: str
    namespace: NotRequired[str]
    ttl_seconds: NotRequired[int]
    tenant: NotRequired[str]


class OlderMemory(TypedDict):
    content: str
    id: str
    title: str


class OverviewInput(TypedDict):
    tenant: NotRequired[str]
    days: NotRequired[int]
    namespace: NotRequired[str]


PageKind: TypeAlias = Literal[
    "fact", "session", "concept", "decision", "gotcha", "procedure", "note", "rule", "slot", "report"
]


PageTier: TypeAlias = Literal["working", "episodic", "semantic", "procedural"]


class PendingApproveInput(TypedDict):
    remember: NotRequired[Literal["once", "session", "forever"]]
    tenant: NotRequired[str]
    id: str


class PendingGetInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class PendingListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    offset: NotRequired[int]
    status: NotRequired[Literal["pending", "expired", "rejected", "failed", "approved"]]


class PendingRejectInput(TypedDict):
    remember: NotRequired[Literal["once", "session", "forever"]]
    tenant: NotRequired[str]
    id: str


PendingStatus: TypeAlias = Literal["pending", "expired", "rejected", "failed", "approved"]


Permission: TypeAlias = Literal["read", "write"]


class PersonaGenerateInput(TypedDict):
    entity_id: str
    namespace: NotRequired[str]
    tenant: NotRequired[str]


class PersonaInput(TypedDict):
    tenant: NotRequired[str]
    entity_id: str
    namespace: NotRequired[str]


class PinPageInput(TypedDict):
    path: str
    project: NotRequired[str]
    undo: NotRequired[bool]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class PrecedentForgetInput(TypedDict):
    tenant: NotRequired[str]
    action: Literal["store", "link", "promote", "archive", "delete", "consolidate", "replay"]
    namespace: str
    principal: str


class PrecedentForgetOutput(TypedDict):
    removed: bool


class PrecedentListInput(TypedDict):
    tenant: NotRequired[str]


class PrincipalDisableInput(TypedDict):
    force: NotRequired[bool]
    tenant: NotRequired[str]
    principal: str


class PrincipalEnableInput(TypedDict):
    tenant: NotRequired[str]
    principal: str


class PrincipalListInput(TypedDict):
    tenant: NotRequired[str]


class PrincipalSetInput(TypedDict):
    clearance: NotRequired[Literal["public", "internal", "confidential", "secret"]]
    confined: NotRequired[bool]
    issuer: NotRequired[str]
    position: NotRequired[str]
    require_signatures: NotRequired[bool]
    tenant: NotRequired[str]
    principal: str


class ProjectActivityInput(TypedDict):
    tenant: NotRequired[str]


class ProjectCreateInput(TypedDict):
    default_scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    default_tier: NotRequired[Literal["short", "mid", "long"]]
    members: NotRequired[list[str]]
    name: str
    readers: NotRequired[list[str]]
    require_signatures: NotRequired[bool]
    tenant: NotRequired[str]


class ProjectDeleteInput(TypedDict):
    tenant: NotRequired[str]
    name: str


class ProjectListInput(TypedDict):
    tenant: NotRequired[str]


class ProjectUpdateInput(TypedDict):
    add: NotRequired[list[str]]
    add_readers: NotRequired[list[str]]
    default_scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    default_tier: NotRequired[Literal["short", "mid", "long"]]
    remove: NotRequired[list[str]]
    require_signatures: NotRequired[bool]
    tenant: NotRequired[str]
    name: str


class PromoteInput(TypedDict):
    target_tier: NotRequired[Literal["short", "mid", "long"]]
    to_namespace: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]
    id: str


PromotionMode: TypeAlias = Literal["tier", "vertical"]


class ProposalApproveInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class ProposalGetInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class ProposalListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    state: NotRequired[Literal["pending", "approved", "rejected"]]
    workspace: NotRequired[str]


class ProposalRejectInput(TypedDict):
    tenant: NotRequired[str]
    id: str


ProposalState: TypeAlias = Literal["pending", "approved", "rejected"]


ProvenanceTier: TypeAlias = Literal["unsigned_caller", "self_signed"]


class PurgeInput(TypedDict):
    delete: NotRequired[bool]
    dry_run: NotRequired[bool]
    text: str
    tenant: NotRequired[str]


class PurgeMatch(TypedDict):
    id: str
    owner: str
    revisions: int


class PurgeOutput(TypedDict):
    dry_run: bool
    matched: int
    matches: list[PurgeMatch]
    purged: int
    remains_in: list[str]
    requests: int
    revisions: int


class QualityInput(TypedDict):
    tenant: NotRequired[str]
    cursor: NotRequired[str]
    namespace: NotRequired[str]


QueryInput = TypedDict(
    "QueryInput",
    {
        "as_of": NotRequired[str],
        "explain": NotRequired[bool],
        "global": NotRequired[bool],
        "include_superseded": NotRequired[bool],
        "kind": NotRequired[
            Literal[
                "fact",
                "session",
                "concept",
                "decision",
                "gotcha",
                "procedure",
                "note",
                "rule",
                "slot",
                "report",
            ]
        ],
        "limit": NotRequired[int],
        "project": NotRequired[str],
        "query": str,
        "scopes": NotRequired[list[str]],
        "tag": NotRequired[str],
        "timezone": NotRequired[str],
        "workspace": NotRequired[str],
        "tenant": NotRequired[str],
    },
)


class QuotaSetInput(TypedDict):
    max_links_per_day: NotRequired[int]
    max_memories_per_day: NotRequired[int]
    max_requests_per_second: NotRequired[int]
    max_storage_bytes: NotRequired[int]
    principal: NotRequired[str]
    reset: NotRequired[bool]
    tenant: NotRequired[str]


class QuotaSetOutput(TypedDict):
    max_links_per_day: NotRequired[int | None]
    max_memories_per_day: NotRequired[int | None]
    max_requests_per_second: NotRequired[int | None]
    max_storage_bytes: NotRequired[int | None]
    principal: NotRequired[str | None]
    tenant: str


class QuotaStatusInput(TypedDict):
    agent_id: NotRequired[str]
    namespace: NotRequired[str]
    tenant: NotRequired[str]


class ReadPageInput(TypedDict):
    tenant: NotRequired[str]
    max_chars: NotRequired[int]
    path: NotRequired[str]
    project: NotRequired[str]
    query: NotRequired[str]
    workspace: NotRequired[str]


class RecallInput(TypedDict):
    all_projects: NotRequired[bool]
    as_agent: NotRequired[str]
    as_of: NotRequired[str]
    budget_tokens: NotRequired[int]
    confidence_tier: NotRequired[Literal["ambiguous", "likely", "confirmed"]]
    context: str
    context_tokens: NotRequired[list[str]]
    expand: NotRequired[bool]
    explain: NotRequired[bool]
    filters: NotRequired[dict[str, Any]]
    has_citations: NotRequired[bool]
    include_archived: NotRequired[bool]
    kinds: NotRequired[
        list[
            Literal[
                "observation",
                "reflection",
                "persona",
                "concept",
                "entity",
                "claim",
                "relation",
                "event",
                "conversation",
                "decision",
                "goal",
                "plan",
                "step",
                "told",
                "instruction",
                "intervention",
            ]
        ]
    ]
    limit: NotRequired[int]
    llm_rerank: NotRequired[bool]
    match_by: NotRequired[Literal["both", "words", "meaning"]]
    min_priority: NotRequired[int]
    min_relevance: NotRequired[float]
    namespace: NotRequired[str]
    offset: NotRequired[int]
    since: NotRequired[str]
    source_uri_prefix: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    timezone: NotRequired[str]
    until: NotRequired[str]
    user_id: NotRequired[str]
    user_only: NotRequired[bool]
    verbose_provenance: NotRequired[bool]
    tenant: NotRequired[str]


RecallMode: TypeAlias = Literal["keyword", "hybrid", "hybrid+rerank"]


class RecallObservationsInput(TypedDict):
    consumed: NotRequired[bool]
    limit: NotRequired[int]
    recall_id: NotRequired[str]
    since: NotRequired[str]
    timezone: NotRequired[str]
    until: NotRequired[str]
    tenant: NotRequired[str]


class RecentInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    workspace: NotRequired[str]


class RedateInput(TypedDict):
    dry_run: NotRequired[bool]
    tenant: NotRequired[str]


class RedateOutput(TypedDict):
    dated_ahead: int
    dry_run: bool
    redated: int
    tenant: str


class ReembedInput(TypedDict):
    batch: NotRequired[int]
    dry_run: NotRequired[bool]
    model: NotRequired[str]
    tenant: NotRequired[str]


class ReembedOutput(TypedDict):
    done: bool
    dry_run: bool
    embedded: int
    model: NotRequired[str | None]
    remaining: NotRequired[int | None]
    serving: NotRequired[str | None]


class ReflectInput(TypedDict):
    agent_id: NotRequired[str]
    confidence: NotRequired[float]
    content: str
    depth: NotRequired[int]
    entity_id: NotRequired[str]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    priority: NotRequired[int]
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    source_ids: list[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class ReflectionOriginInput(TypedDict):
    memory_id: str
    tenant: NotRequired[str]


class ReflectionOriginOutput(TypedDict):
    is_reflection: bool
    local_depth_at_arrival: NotRequired[int | None]
    memory_id: str
    original_depth: int
    peer_origin: NotRequired[str | None]
    signing_agent: str


class RefusedOffer(TypedDict):
    path: str
    reason: str


Relation: TypeAlias = Literal[
    "related_to",
    "supersedes",
    "contradicts",
    "derived_from",
    "reflects_on",
    "derives_from",
    "decomposes_into",
    "depends_on",
    "advances",
]


class Relative(TypedDict):
    archived: bool
    cid: str
    depth: int
    id: str
    relation: Relation
    title: str


Remember: TypeAlias = Literal["once", "session", "forever"]


class RemindInput(TypedDict):
    occasion: Literal["prompt", "edit", "failure"]
    project: NotRequired[str]
    session_id: NotRequired[str]
    text: str
    told: NotRequired[list[str]]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class RemindOutput(TypedDict):
    memories: list[Mention]
    project: str
    text: str


ReownInput = TypedDict(
    "ReownInput",
    {
        "dry_run": NotRequired[bool],
        "from": NotRequired[str],
        "include_private": NotRequired[bool],
        "namespace": NotRequired[str],
        "to": str,
        "tenant": NotRequired[str],
    },
)


class ReownOutput(TypedDict):
    dry_run: bool
    left_private: int
    matched: int
    reowned: int
    to: str


class ReplayInput(TypedDict):
    agent_id: NotRequired[str]
    depth: NotRequired[int]
    memory_id: str
    verbose: NotRequired[bool]
    tenant: NotRequired[str]


class RepositoryClaimInput(TypedDict):
    clone: NotRequired[str]
    known_as: NotRequired[str]
    names: list[str]
    remote: NotRequired[str]
    root_commit: NotRequired[str]
    tenant: NotRequired[str]


class RepositoryClaimOutput(TypedDict):
    is_claimed: bool
    project: str


class RepositoryFindInput(TypedDict):
    clone: NotRequired[str]
    known_as: NotRequired[str]
    names: list[str]
    remote: NotRequired[str]
    root_commit: NotRequired[str]
    tenant: NotRequired[str]


class RepositoryFindOutput(TypedDict):
    is_claimed: bool
    project: str


class ResolveInput(TypedDict):
    loser_id: str
    user_id: NotRequired[str]
    winner_id: str
    tenant: NotRequired[str]


class ResolveOutput(TypedDict):
    loser: str
    resolved: bool
    winner: str


ResourceKind: TypeAlias = Literal["script", "reference", "asset"]


class RevokeInput(TypedDict):
    agent_id: str
    tenant: NotRequired[str]
    id: str


class RevokeKeyInput(TypedDict):
    tenant: NotRequired[str]
    agent_id: str
    key_id: NotRequired[str]


class RevokeKeyOutput(TypedDict):
    agent_id: str
    revoked: int


class RevokeOutput(TypedDict):
    grants: dict[str, Any]
    id: str


Role: TypeAlias = Literal["reader", "writer", "admin"]


class RoutineCreateInput(TypedDict):
    created_by: NotRequired[str]
    metadata: NotRequired[dict[str, Any]]
    name: str
    namespace: str
    parameters: NotRequired[dict[str, Any]]
    template: NotRequired[dict[str, Any]]
    tenant: NotRequired[str]


class RoutineFreezeInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class RoutineListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    namespace: str
    state: NotRequired[Literal["draft", "frozen"]]


class RoutineRunInput(TypedDict):
    arguments: NotRequired[dict[str, Any]]
    tenant: NotRequired[str]
    routine_id: str


RoutineState: TypeAlias = Literal["draft", "frozen"]


class RoutineStatusInput(TypedDict):
    tenant: NotRequired[str]
    run_id: str


class RowError(TypedDict):
    code: ErrorCode
    error: str
    index: int


class RowHeld(TypedDict):
    action: Act
    memory_id: NotRequired[str | None]
    namespace: str
    pending_id: str
    reason: str
    status: Literal["pending", "expired", "rejected", "failed", "approved"]
    index: int


RuleAttestation: TypeAlias = Literal["unsigned", "operator_signed", "unverified", "invalid"]


class RuleListInput(TypedDict):
    enabled_only: NotRequired[bool]
    include_removed: NotRequired[bool]
    kind: NotRequired[Literal["bash", "filesystem_write", "network_request", "process_spawn", "custom"]]
    tenant: NotRequired[str]


class RulePutInputRule(TypedDict):
    created_at: int
    created_by: str
    enabled: bool
    id: str
    kind: Literal["bash", "filesystem_write", "network_request", "process_spawn", "custom"]
    matcher: dict[str, Any]
    reason: str
    removed: bool
    severity: Literal["refuse", "escalate", "warn", "log"]
    version: int


class RulePutInput(TypedDict):
    rule: RulePutInputRule
    signature: str
    tenant: NotRequired[str]


RunState: TypeAlias = Literal["completed", "failed"]


Scope: TypeAlias = Literal["private", "team", "unit", "org", "collective", "project"]


class SearchInput(TypedDict):
    tenant: NotRequired[str]
    agent_id: NotRequired[str]
    all_projects: NotRequired[bool]
    as_agent: NotRequired[str]
    filters: NotRequired[dict[str, Any]]
    include_archived: NotRequired[bool]
    limit: NotRequired[int]
    min_priority: NotRequired[int]
    namespace: NotRequired[str]
    query: NotRequired[str]
    since: NotRequired[str]
    source_uri: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    timezone: NotRequired[str]
    until: NotRequired[str]
    user_id: NotRequired[str]
    user_only: NotRequired[bool]


class SessionBeginInput(TypedDict):
    agent: str
    budget_tokens: NotRequired[int]
    compacted: NotRequired[bool]
    cwd: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    scripted: NotRequired[bool]
    session_id: str
    workspace: NotRequired[str]
    workstream_id: NotRequired[str]
    tenant: NotRequired[str]


class SessionConsolidated(TypedDict):
    dry_run: bool
    pages: list[LessonPage]
    session_id: str
    summary: str


class SessionDeleteInput(TypedDict):
    tenant: NotRequired[str]
    project: NotRequired[str]
    session_id: str
    workspace: NotRequired[str]


class SessionDeleteOutput(TypedDict):
    records_deleted: int


class SessionGetInput(TypedDict):
    tenant: NotRequired[str]
    project: NotRequired[str]
    session_id: NotRequired[str]
    workspace: NotRequired[str]


class SessionListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    workspace: NotRequired[str]


class SessionStartInput(TypedDict):
    all_projects: NotRequired[bool]
    limit: NotRequired[int]
    namespace: NotRequired[str]
    summarise: NotRequired[bool]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


Severity: TypeAlias = Literal["refuse", "escalate", "warn", "log"]


class Share(TypedDict):
    count: int
    name: str


class ShareInput(TypedDict):
    source_memory_id: str
    target_agent_id: str
    tenant: NotRequired[str]


class SignalAckInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class SignalAckOutput(TypedDict):
    acknowledged: bool


class SignalInboxInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    namespace: str
    to_agent: NotRequired[str]
    unacknowledged: NotRequired[bool]


class SignalReadInput(TypedDict):
    tenant: NotRequired[str]
    id: str


class SignalSendInput(TypedDict):
    body: NotRequired[dict[str, Any]]
    correlation_id: NotRequired[str]
    from_agent: NotRequired[str]
    in_reply_to: NotRequired[str]
    namespace: str
    reference_ids: NotRequired[list[str]]
    signal_type: NotRequired[Literal["authorize", "notify", "request", "response", "broadcast"]]
    subject: str
    to_agent: NotRequired[str]
    tenant: NotRequired[str]


class SignalThreadInput(TypedDict):
    tenant: NotRequired[str]
    correlation_id: str


SignalType: TypeAlias = Literal["authorize", "notify", "request", "response", "broadcast"]


class SimilarMemory(TypedDict):
    id: str
    namespace: str
    similarity: float
    title: str


class SkillCompositionalContextInput(TypedDict):
    budget_tokens: NotRequired[int]
    tenant: NotRequired[str]
    skill_id: str


class SkillCompositionalContextOutput(TypedDict):
    body: str
    budget_tokens: int
    compositional_namespaces: list[str]
    memories_dropped: int
    reflections: list[Companion]
    skill_id: str
    tokens_used: int


class SkillExportInput(TypedDict):
    target_folder: NotRequired[str]
    tenant: NotRequired[str]
    skill_id: str


class SkillFile(TypedDict):
    content: str
    encoding: NotRequired[Encoding]
    executable: NotRequired[bool]
    path: str


class SkillGetInput(TypedDict):
    tenant: NotRequired[str]
    skill_id: str


class SkillListInput(TypedDict):
    tenant: NotRequired[str]
    all_projects: NotRequired[bool]
    filter: NotRequired[str]
    namespace: NotRequired[str]


class SkillListOutput(TypedDict):
    count: int
    skills: list[ListedSkill]
    truncated: bool


class SkillPromoteFromReflectionInput(TypedDict):
    parameters_schema: NotRequired[dict[str, Any]]
    skill_description: str
    skill_name: str
    tenant: NotRequired[str]
    reflection_id: str


class SkillPromoteFromReflectionOutput(TypedDict):
    description: str
    digest: str
    name: str
    version: int
    namespace: str
    signed: bool
    superseded_id: NotRequired[str | None]
    derived_from_reflection_id: str
    original_reflection_depth: int
    promoted: bool
    skill_id: str
    sources_attached: int


class SkillRegisterInput(TypedDict):
    folder_path: NotRequired[str]
    inline_skill: NotRequired[str]
    namespace: NotRequired[str]
    parameters_schema: NotRequired[dict[str, Any]]
    resources: NotRequired[list[dict[str, Any]]]
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    tenant: NotRequired[str]


class SkillRegisterOutput(TypedDict):
    description: str
    digest: str
    name: str
    version: int
    namespace: str
    signed: bool
    superseded_id: NotRequired[str | None]
    id: str
    registered: bool


class SkillResourceInput(TypedDict):
    tenant: NotRequired[str]
    skill_id: str
    resource_path: str


class SkillResourceOutput(TypedDict):
    digest: str
    resource_kind: ResourceKind
    resource_path: str
    size: int
    content: str
    encoding: NotRequired[Encoding]
    executable: NotRequired[bool]
    path: str
    digest_verified: bool


class SmartLoadInput(TypedDict):
    all_projects: NotRequired[bool]
    intent: str
    k: NotRequired[int]
    namespace: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class Span(TypedDict):
    end: int
    start: int


Stage: TypeAlias = Literal["fts", "jaccard", "load_context", "classify", "enrich", "emit"]


class Staged(TypedDict):
    cache_key: NotRequired[str | None]
    output: AnyJson
    stage: Stage


class StatsInput(TypedDict):
    tenant: NotRequired[str]


class StatusInput(TypedDict):
    tenant: NotRequired[str]
    project: NotRequired[str]
    workspace: NotRequired[str]


Step: TypeAlias = Literal["genesis", "succession", "recovery_key", "recovery"]


StepKind: TypeAlias = Literal["merge", "contradiction", "tag", "priority", "atomise", "reflect"]


StepStatus: TypeAlias = Literal["planned", "done", "nothing", "refused", "failed", "undone"]


StoreAction: TypeAlias = Literal["stored", "merged", "known"]


class StoreInputCitationSpan(TypedDict):
    end: int
    start: int


class StoreInputCitation(TypedDict):
    accessed_at: str
    hash: NotRequired[str]
    span: NotRequired[StoreInputCitationSpan]
    uri: str


class StoreInputSourceSpan(TypedDict):
    end: int
    start: int


class StoreInput(TypedDict):
    agent_id: NotRequired[str]
    citations: NotRequired[list[StoreInputCitation]]
    cited_memory_ids: NotRequired[list[str]]
    classification: NotRequired[Literal["public", "internal", "confidential", "secret"]]
    confidence: NotRequired[float]
    confidence_signals: NotRequired[dict[str, Any]]
    content: str
    created_at: NotRequired[str]
    entity_id: NotRequired[str]
    expires_at: NotRequired[str]
    force: NotRequired[bool]
    kind: NotRequired[
        Literal[
            "observation",
            "reflection",
            "persona",
            "concept",
            "entity",
            "claim",
            "relation",
            "event",
            "conversation",
            "decision",
            "goal",
            "plan",
            "step",
            "told",
            "instruction",
            "intervention",
        ]
    ]
    lifecycle_state: NotRequired[Literal["open", "active", "blocked", "done", "abandoned"]]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    on_conflict: NotRequired[Literal["keep", "error", "merge", "version"]]
    own_metadata: NotRequired[dict[str, Any]]
    priority: NotRequired[int]
    recall_id: NotRequired[str]
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    signature: NotRequired[str]
    source: NotRequired[
        Literal[
            "user",
            "nhi",
            "claude",
            "hook",
            "api",
            "cli",
            "import",
            "consolidation",
            "system",
            "chaos",
            "notify",
        ]
    ]
    source_span: NotRequired[StoreInputSourceSpan]
    source_uri: NotRequired[str]
    supersedes: NotRequired[list[str]]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    ttl_secs: NotRequired[int]
    user_id: NotRequired[str]
    tenant: NotRequired[str]


class SubscribeInput(TypedDict):
    agent_filter: NotRequired[str]
    event_types: NotRequired[list[str]]
    events: NotRequired[str]
    namespace_filter: NotRequired[str]
    secret: NotRequired[str]
    url: str
    tenant: NotRequired[str]


class SubscriptionDlqListInput(TypedDict):
    limit: NotRequired[int]
    subscription_id: NotRequired[str]
    tenant: NotRequired[str]


class SubscriptionRedeliverInput(TypedDict):
    since: NotRequired[str]
    timezone: NotRequired[str]
    tenant: NotRequired[str]
    subscription_id: str


class SubscriptionRedeliverOutput(TypedDict):
    requeued: int
    rewound: bool


class SubscriptionReplayInput(TypedDict):
    after: NotRequired[str]
    limit: NotRequired[int]
    since: NotRequired[str]
    subscription_id: str
    timezone: NotRequired[str]
    tenant: NotRequired[str]


class SuggestTagsInput(TypedDict):
    content: NotRequired[str]
    memory_id: NotRequired[str]
    title: NotRequired[str]
    tenant: NotRequired[str]


class SuggestTagsOutput(TypedDict):
    memory_id: NotRequired[str | None]
    tags: list[str]


class Synthesised(TypedDict):
    archived: list[str]
    updated: list[str]


class TagGroup(TypedDict):
    count: int
    error: NotRequired[str | None]
    id: NotRequired[str | None]
    namespace: str
    tag: str


class TaskChange(TypedDict):
    id: str
    is_closed: NotRequired[bool | None]
    subject: NotRequired[str | None]


class TaxonomyNode(TypedDict):
    children: list[TaxonomyNode]
    count: int
    name: str
    namespace: str
    subtree_count: int


class TenantCreateInput(TypedDict):
    id: NotRequired[str]
    name: str
    tenant: NotRequired[str]


class TenantEraseInput(TypedDict):
    tenant: NotRequired[str]
    name: str
    confirm: NotRequired[bool]


class TenantExportInput(TypedDict):
    tenant: NotRequired[str]
    name: str
    cursor: NotRequired[str]


class TenantListInput(TypedDict):
    tenant: NotRequired[str]


class TenantResumeInput(TypedDict):
    tenant: NotRequired[str]
    name: str


TenantStatus: TypeAlias = Literal["active", "suspended", "erased"]


class TenantSuspendInput(TypedDict):
    tenant: NotRequired[str]
    name: str


class Tie(TypedDict):
    relation: Relation
    source_id: str
    target_id: str


Tier: TypeAlias = Literal["short", "mid", "long"]


class TierCount(TypedDict):
    count: int
    tier: Tier


TierLocked = TypedDict(
    "TierLocked",
    {
        "current_tier": FeatureTier,
        "required_tier": FeatureTier,
        "tier-locked": str,
    },
)


Time: TypeAlias = str


class TitledMemory(TypedDict):
    id: str
    title: str


class ToolDefinition(TypedDict):
    description: str
    inputSchema: dict[str, Any]
    name: str


class ToolStatus(TypedDict):
    callable_now: bool
    family: NotRequired[Family | None]
    loaded: bool
    name: str


class ToolUse(TypedDict):
    failed: NotRequired[bool]
    files: NotRequired[list[str]]
    input: NotRequired[str]
    name: str
    plan: NotRequired[list[str] | None]
    task: NotRequired[TaskChange | None]


class ToolsListInput(TypedDict):
    tenant: NotRequired[str]
    profile: NotRequired[str]
    user_id: NotRequired[str]


class ToolsListOutput(TypedDict):
    tools: list[ToolDefinition]


class Transcript(TypedDict):
    content: NotRequired[str | None]
    created_at: Time
    id: str
    original_size: int
    owner: str
    source_memory_id: str
    span_end: NotRequired[int | None]
    span_start: NotRequired[int | None]
    truncated: bool


class TranscriptStoreInput(TypedDict):
    content: str
    memory_ids: NotRequired[list[str]]
    namespace: NotRequired[str]
    spans: NotRequired[dict[str, Any]]
    title: NotRequired[str]
    tenant: NotRequired[str]


class TranscriptStoreOutput(TypedDict):
    llm_error: NotRequired[str | None]
    compressed_size: int
    expires_at: NotRequired[Time | None]
    extracted_memory_ids: list[str]
    id: str
    namespace: str
    original_size: int


TurnAttestation: TypeAlias = Literal["claimed", "host_signed"]


class UndoEditInput(TypedDict):
    dry_run: NotRequired[bool]
    user_id: NotRequired[str]
    tenant: NotRequired[str]
    id: str


class UndoEditOutput(TypedDict):
    applied: bool
    content: str
    dry_run: bool
    id: str
    restored_version: NotRequired[int | None]
    title: str
    version: int


UnixTime: TypeAlias = int


class UnlinkInput(TypedDict):
    tenant: NotRequired[str]
    relation: NotRequired[
        Literal[
            "related_to",
            "supersedes",
            "contradicts",
            "derived_from",
            "reflects_on",
            "derives_from",
            "decomposes_into",
            "depends_on",
            "advances",
        ]
    ]
    source_id: str
    target_id: str
    user_id: NotRequired[str]


class UnlinkOutput(TypedDict):
    deleted: bool


class UnsubscribeInput(TypedDict):
    tenant: NotRequired[str]
    id: NotRequired[str]
    namespace: NotRequired[str]


class UnsubscribeOutput(TypedDict):
    id: NotRequired[str | None]
    removed: bool


class UpdateInput(TypedDict):
    classification: NotRequired[Literal["public", "internal", "confidential", "secret"]]
    confidence: NotRequired[float]
    content: NotRequired[str]
    expected_version: NotRequired[int]
    expires_at: NotRequired[str]
    lifecycle_state: NotRequired[Literal["open", "active", "blocked", "done", "abandoned"]]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    own_metadata: NotRequired[dict[str, Any]]
    priority: NotRequired[int]
    scope: NotRequired[Literal["private", "team", "unit", "org", "collective", "project"]]
    source_uri: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["short", "mid", "long"]]
    title: NotRequired[str]
    user_id: NotRequired[str]
    tenant: NotRequired[str]
    id: str


class UserContextInput(TypedDict):
    answer: NotRequired[bool]
    budget_tokens: NotRequired[int]
    filters: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    query: NotRequired[str]
    timezone: NotRequired[str]
    tenant: NotRequired[str]
    user_id: str


class UserEraseInput(TypedDict):
    tenant: NotRequired[str]
    user_id: str


class UserEraseOutput(TypedDict):
    erased_at: Time
    memories: int
    not_covered: list[str]
    peers: list[str]
    receipt_id: str


class UserExportInput(TypedDict):
    tenant: NotRequired[str]
    user_id: str


class UserListInput(TypedDict):
    tenant: NotRequired[str]
    cursor: NotRequired[str]
    limit: NotRequired[int]


class UserMessagesInputMessage(TypedDict):
    content: NotRequired[str]
    created_at: NotRequired[str]
    metadata: NotRequired[dict[str, Any]]
    name: NotRequired[str]
    role: str


class UserMessagesInput(TypedDict):
    conversation_id: NotRequired[str]
    created_at: NotRequired[str]
    infer: NotRequired[bool]
    instructions: NotRequired[str]
    messages: list[UserMessagesInputMessage]
    metadata: NotRequired[dict[str, Any]]
    namespace: NotRequired[str]
    tenant: NotRequired[str]
    user_id: str


class UserSummary(TypedDict):
    memories: int
    updated_at: Time
    user_id: str


class UserTokenInput(TypedDict):
    read_only: NotRequired[bool]
    ttl_secs: NotRequired[int]
    tenant: NotRequired[str]
    user_id: str


class UserTokenOutput(TypedDict):
    expires_at: Time
    token: str


Variant: TypeAlias = Literal["two_phase", "four_step"]


class VerifyAuditTrailInput(TypedDict):
    head: NotRequired[dict[str, Any]]
    since: NotRequired[str]
    tenant: NotRequired[str]
    timezone: NotRequired[str]
    trusted_keys: NotRequired[list[str]]


class VerifyAuditTrailOutput(TypedDict):
    problem_count: int
    problems: list[AuditProblem]
    entries_checked: int
    memories_checked: NotRequired[int | None]
    ok: bool
    rows_checked: NotRequired[int | None]
    signatures_checked: int
    tenants: list[str]


class VerifyInput(TypedDict):
    link_id: NotRequired[str]
    relation: NotRequired[
        Literal[
            "related_to",
            "supersedes",
            "contradicts",
            "derived_from",
            "reflects_on",
            "derives_from",
            "decomposes_into",
            "depends_on",
            "advances",
        ]
    ]
    source_id: NotRequired[str]
    target_id: NotRequired[str]
    tenant: NotRequired[str]


class VerifyOutput(TypedDict):
    created_at: Time
    observed_by: str
    relation: Relation
    source_id: str
    target_id: str
    valid_from: Time
    valid_until: NotRequired[Time | None]
    attest_level: LinkAttestation
    findings: list[str]
    signature_present: bool
    signature_verified: bool
    signed_at: NotRequired[Time | None]
    signed_by: NotRequired[str | None]
    verified: bool


class VerifySignedEventsChainInput(TypedDict):
    head: NotRequired[dict[str, Any]]
    since: NotRequired[int]
    tenant: NotRequired[str]
    timezone: NotRequired[str]
    trusted_keys: NotRequired[list[str]]


class VerifySignedEventsChainOutput(TypedDict):
    problem_count: int
    problems: list[AuditProblem]
    entries_checked: int
    memories_checked: NotRequired[int | None]
    ok: bool
    rows_checked: NotRequired[int | None]
    signatures_checked: int
    tenants: list[str]


Vouching: TypeAlias = Literal["agent_attested", "self_signed", "unsigned"]


class Webhook(TypedDict):
    agent_filter: NotRequired[str | None]
    events: EventNames
    namespace_filter: NotRequired[str | None]
    url: str
    agent_id: str
    created_at: Time
    created_by: str
    dispatch_count: int
    failure_count: int
    id: str
    last_error: NotRequired[str | None]
    namespace: NotRequired[str | None]


class WhoamiInput(TypedDict):
    tenant: NotRequired[str]
    user_id: NotRequired[str]


class Workstream(TypedDict):
    action_id: str
    created_at: Time
    id: str
    lease_secs: int
    name: str
    owner: str
    project: str


class WorkstreamAppendInputEntry(TypedDict):
    key: str
    role: Literal["user", "assistant", "checkpoint"]
    text: str


class WorkstreamAppendInput(TypedDict):
    agent: str
    entries: list[WorkstreamAppendInputEntry]
    observed: NotRequired[bool]
    session_id: str
    tenant: NotRequired[str]
    id: str


class WorkstreamAppendOutput(TypedDict):
    stored: int


class WorkstreamLedgerInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    name: str
    project: NotRequired[str]
    workspace: NotRequired[str]


class WorkstreamListInput(TypedDict):
    tenant: NotRequired[str]
    limit: NotRequired[int]
    project: NotRequired[str]
    workspace: NotRequired[str]


class WorkstreamListOutput(TypedDict):
    count: int
    workstreams: list[Workstream]


class WorkstreamOpenInput(TypedDict):
    name: str
    new: NotRequired[bool]
    private: NotRequired[bool]
    project: NotRequired[str]
    shared: NotRequired[bool]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class WorkstreamOpenOutput(TypedDict):
    action_id: str
    created_at: Time
    id: str
    lease_secs: int
    name: str
    owner: str
    project: str


class WritePageInput(TypedDict):
    body: str
    create_only: NotRequired[bool]
    entities: NotRequired[list[str]]
    expected_page_id: NotRequired[str]
    expires_at: NotRequired[str]
    path: str
    pinned: NotRequired[bool]
    project: NotRequired[str]
    tags: NotRequired[list[str]]
    tier: NotRequired[Literal["working", "episodic", "semantic", "procedural"]]
    title: NotRequired[str]
    workspace: NotRequired[str]
    tenant: NotRequired[str]


class WritePageOutput(TypedDict):
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    in_conflict: NotRequired[bool]
    kind: PageKind
    path: NotRequired[str | None]
    pinned: NotRequired[bool]
    project: str
    title: str
    updated_at: Time
    entities: list[str]
    expires_at: NotRequired[Time | None]
    owner: str
    page_id: str
    salience: float
    tags: list[str]
    tier: NotRequired[PageTier | None]


WrittenTime: TypeAlias = str


class Acceptance(TypedDict):
    agent: NotRequired[str | None]
    at: Time
    by: str
    session_id: NotRequired[str | None]


class Action(TypedDict):
    assignee: NotRequired[str | None]
    kind: str
    metadata: NotRequired[AnyJson]
    payload: NotRequired[AnyJson]
    priority: NotRequired[int]
    title: str
    agent_id: NotRequired[str | None]
    attempts: int
    claimed_by: NotRequired[str | None]
    created_at: UnixTime
    created_by: str
    id: str
    namespace: str
    result: Any
    run_id: NotRequired[str | None]
    state: ActionState
    updated_at: UnixTime
    vector_clock: dict[str, Any]


class ActionCreateOutput(TypedDict):
    action: Action
    id: str


class ActionEdge(TypedDict):
    edge_type: EdgeType
    from_action: str
    to_action: str


class ActionFrontierOutput(TypedDict):
    actions: list[Action]
    count: int


class ActionGetOutput(TypedDict):
    action: NotRequired[Action | None]
    waits_for: list[str]


class ActionListOutput(TypedDict):
    actions: list[Action]
    count: int


class ActionNextOutput(TypedDict):
    action: NotRequired[Action | None]


class ActionTransitionOutput(TypedDict):
    action: Action
    claimed_by: NotRequired[str | None]
    id: str
    state: ActionState
    updated_at: UnixTime


class AgentSession(TypedDict):
    agent: str
    cwd: NotRequired[str | None]
    ended_at: NotRequired[Time | None]
    goal: NotRequired[str | None]
    owner: str
    path: NotRequired[str | None]
    project: str
    session_id: str
    started_at: Time


class ApiKey(TypedDict):
    created_at: Time
    expires_at: NotRequired[Time | None]
    id: str
    name: NotRequired[str | None]
    principal: str
    revoked_at: NotRequired[Time | None]
    role: Role
    status: str
    tenant: str


class ApiKeyCreateOutput(TypedDict):
    created_at: Time
    expires_at: NotRequired[Time | None]
    id: str
    name: NotRequired[str | None]
    principal: str
    revoked_at: NotRequired[Time | None]
    role: Role
    status: str
    tenant: str
    key: str


class ApiKeyListOutput(TypedDict):
    count: int
    keys: list[ApiKey]


class ApiKeyRevokeOutput(TypedDict):
    created_at: Time
    expires_at: NotRequired[Time | None]
    id: str
    name: NotRequired[str | None]
    principal: str
    revoked_at: NotRequired[Time | None]
    role: Role
    status: str
    tenant: str


class ApiKeyRotateOutput(TypedDict):
    created_at: Time
    expires_at: NotRequired[Time | None]
    id: str
    name: NotRequired[str | None]
    principal: str
    revoked_at: NotRequired[Time | None]
    role: Role
    status: str
    tenant: str
    key: str


class ApprovalDecideOutput(TypedDict):
    approved: bool
    decided_by: NotRequired[str | None]
    executed: bool
    failure: NotRequired[str | None]
    id: str
    memory_id: NotRequired[str | None]
    next_pending_id: NotRequired[str | None]
    quorum: int
    rejected: bool
    remember: Remember
    status: PendingStatus
    votes: int


class ArchiveOutput(TypedDict):
    refusal: NotRequired[str | None]
    refused: NotRequired[int | None]
    archived: list[str]
    count: int
    missing: list[str]
    pending: NotRequired[list[Held]]
    reason: str


class ArchiveStatsOutput(TypedDict):
    archived_total: int
    by_namespace: list[NamespaceCount]


class AtomiseOutputAtomiseOutput(TypedDict):
    archived_at: NotRequired[Time | None]
    atom_count: int
    atom_ids: list[str]
    source_id: str


AtomiseOutput: TypeAlias = (
    AtomiseOutputAtomiseOutput | AtomiseOutputAtomiseOutput1 | AtomiseOutputAtomiseOutput2 | TierLocked
)


class AttestedLink(TypedDict):
    created_at: Time
    observed_by: str
    relation: Relation
    source_id: str
    target_id: str
    valid_from: Time
    valid_until: NotRequired[Time | None]
    attest_level: LinkAttestation


class AuditHeadOutput(TypedDict):
    hash: str
    position: int
    signature: str
    signed_at: Time
    signer: str
    tenant: str


class AutoConsolidateOutput(TypedDict):
    consolidated: int
    dry_run: bool
    groups: list[TagGroup]
    truncated: bool


class BrowsedMemory(TypedDict):
    agent: str
    archived: bool
    excerpt: str
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    kind: Kind
    may_change: bool
    may_delete: bool
    namespace: str
    owner: str
    scope: Scope
    signed_by: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    updated_at: Time
    version: int
    copies: NotRequired[list[str]]
    possibly_outdated_by: NotRequired[list[str]]
    relevance: NotRequired[float | None]
    weak: NotRequired[bool]
    explain: NotRequired[Explanation | None]
    score: NotRequired[float | None]
    superseded_by: NotRequired[list[str]]


class CalibrateConfidenceOutput(TypedDict):
    report: CalibrationReport
    table: NotRequired[str | None]


class CaptureTurnOutput(TypedDict):
    attest_level: TurnAttestation
    dedup_hit: bool
    elapsed_ms: int
    layer: str
    memory_id: str


class Check(TypedDict):
    detail: str
    name: str
    status: CheckStatus


class CheckDuplicateOutput(TypedDict):
    candidates_scanned: int
    is_duplicate: bool
    mode: RecallMode
    nearest: NotRequired[SimilarMemory | None]
    suggested_merge: NotRequired[str | None]
    threshold: float


class Checkpoint(TypedDict):
    condition: NotRequired[AnyJson]
    condition_type: NotRequired[ConditionType]
    deadline_at: NotRequired[UnixTime | None]
    metadata: NotRequired[AnyJson]
    title: str
    attest_level: Vouching
    proof: NotRequired[dict[str, Any] | None]
    signature: list[int]
    signed_by: NotRequired[str | None]
    created_at: UnixTime
    created_by: str
    id: str
    namespace: str
    resolution: Any
    resolution_note: NotRequired[str | None]
    resolved_at: NotRequired[UnixTime | None]
    resolved_by: NotRequired[str | None]
    resolver_pubkey: list[int]
    state: CheckpointState


class CheckpointCreateOutput(TypedDict):
    checkpoint: Checkpoint
    id: str


class CheckpointQueryOutput(TypedDict):
    checkpoints: list[Checkpoint]


class CheckpointResolveOutput(TypedDict):
    attest_level: Vouching
    checkpoint: Checkpoint


class CheckpointVerifyOutput(TypedDict):
    checkpoint: NotRequired[Checkpoint | None]
    verified: bool


class Citation(TypedDict):
    accessed_at: WrittenTime
    hash: NotRequired[str | None]
    span: NotRequired[Span | None]
    uri: str


class ConflictVersion(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    action: str
    attest_level: AttestLevel
    author: str
    parents: list[str]
    principal: str
    proof: NotRequired[dict[str, Any] | None]
    revision: str
    updated_at: Time
    id: str
    site: str


class ContextMemory(TypedDict):
    content: str
    created_at: Time
    id: str
    section: ContextSection


class Conversation(TypedDict):
    conversation_id: str
    is_mined: bool
    notes: int
    source: NotRequired[str | None]
    started_at: Time
    title: NotRequired[str | None]


class ConversationListOutput(TypedDict):
    conversations: list[Conversation]


class CuratorStep(TypedDict):
    at: Time
    id: str
    kind: StepKind
    memory_ids: list[str]
    pass_id: str
    reason: NotRequired[str | None]
    status: StepStatus


class CuratorStepsOutput(TypedDict):
    steps: list[CuratorStep]


class Day(TypedDict):
    count: int
    start: Time


class DeadLetter(TypedDict):
    correlation_id: str
    event_id: str
    event_type: EventKind
    failed_at: Time
    last_error: str
    retry_count: int
    subscription_id: str


class DerefOutput(TypedDict):
    content: str
    ref_id: str
    sha256: str
    stored_at: UnixTime


class DetectContradictionOutput(TypedDict):
    contradicts: bool
    memory_a: TitledMemory
    memory_b: TitledMemory


class Disagreement(TypedDict):
    relation: Relation
    source_id: str
    synthesized: bool
    target_id: str


class DoctorOutput(TypedDict):
    checks: list[Check]
    failures: int
    warnings: int


class DocumentGetOutput(TypedDict):
    created_at: Time
    id: str
    metadata: dict[str, Any]
    namespace: str
    parts: int
    title: str
    user_id: NotRequired[str | None]
    content: str
    missing_parts: int


class DocumentSummary(TypedDict):
    created_at: Time
    id: str
    metadata: dict[str, Any]
    namespace: str
    parts: int
    title: str
    user_id: NotRequired[str | None]


class Drawn(TypedDict):
    facts: list[str]
    kind: Kind
    tags: list[str]


class EarlierVersion(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    memory_id: str
    updated_at: Time


class Event(TypedDict):
    agent_id: str
    event: EventKind
    id: str
    memory_id: NotRequired[str | None]
    namespace: str
    occurred_at: Time
    principal: str


class EventsOutput(TypedDict):
    count: int
    events: list[Event]
    has_more: bool
    next_cursor: str
    reset: bool


class ExportPageOutput(TypedDict):
    items: list[dict[str, Any]]
    next_cursor: NotRequired[str | None]
    section: ExportSection
    tenant_id: str
    tenant_name: str


class Extract(TypedDict):
    alternatives: NotRequired[str | None]
    content: str
    context: NotRequired[str | None]
    impact: NotRequired[str | None]
    reasoning: NotRequired[str | None]
    conversation: NotRequired[str | None]
    conversation_id: NotRequired[str | None]
    mined_from: NotRequired[str | None]
    turn: NotRequired[int | None]
    author: str
    date: Time
    feedback: NotRequired[FeedbackSignal | None]
    has_newer_namesake: NotRequired[bool]
    in_conflict: NotRequired[bool]
    inferred: NotRequired[bool]
    resolved: bool
    superseded_by: NotRequired[list[str]]
    title: str
    type: NotRequired[NoteType | None]
    id: str
    status: KeyedStatus


class Families(TypedDict):
    always_on: list[str]
    families: list[FamilyStatus]


class FeedbackOutput(TypedDict):
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    in_conflict: NotRequired[bool]
    kind: PageKind
    path: NotRequired[str | None]
    pinned: NotRequired[bool]
    project: str
    title: str
    updated_at: Time
    entities: list[str]
    expires_at: NotRequired[Time | None]
    owner: str
    page_id: str
    salience: float
    tags: list[str]
    tier: NotRequired[PageTier | None]


class ForgetOutput(TypedDict):
    refusal: NotRequired[str | None]
    refused: NotRequired[int | None]
    archived: bool
    deleted: int
    deleted_ids: list[str]
    dry_run: bool
    rows: list[ForgottenMemory]
    truncated: bool
    withdrawn: NotRequired[list[str]]
    would_delete: NotRequired[int | None]


class GetLinksOutput(TypedDict):
    count: int
    links: list[AttestedLink]
    truncated: bool


class GetTaxonomyOutput(TypedDict):
    total_count: int
    tree: TaxonomyNode
    truncated: bool


class Grant(TypedDict):
    namespace: str
    permission: Permission


class GrantAddOutput(TypedDict):
    namespace: str
    permission: Permission
    principal: str
    is_new_principal: bool


class GrantRemoveOutput(TypedDict):
    namespace: str
    permission: Permission
    principal: str


class Handoff(TypedDict):
    cwd: NotRequired[str | None]
    accepted: NotRequired[Acceptance | None]
    files_touched: list[str]
    follows: NotRequired[str | None]
    from_agent: str
    from_session_id: NotRequired[str | None]
    next_steps: list[str]
    open_questions: list[str]
    page: NotRequired[str | None]
    session: NotRequired[str | None]
    state: HandoffState
    to_agent: NotRequired[str | None]
    written_at: Time
    id: str
    owner: str
    project: str
    shared: bool
    summary: str
    title: str


class HandoffAcceptOutput(TypedDict):
    handoff: NotRequired[Handoff | None]
    status: HandoffStatus


class HandoffBeginOutput(TypedDict):
    cwd: NotRequired[str | None]
    accepted: NotRequired[Acceptance | None]
    files_touched: list[str]
    follows: NotRequired[str | None]
    from_agent: str
    from_session_id: NotRequired[str | None]
    next_steps: list[str]
    open_questions: list[str]
    page: NotRequired[str | None]
    session: NotRequired[str | None]
    state: HandoffState
    to_agent: NotRequired[str | None]
    written_at: Time
    id: str
    owner: str
    project: str
    shared: bool
    summary: str
    title: str


class HandoffCancelOutput(TypedDict):
    cwd: NotRequired[str | None]
    accepted: NotRequired[Acceptance | None]
    files_touched: list[str]
    follows: NotRequired[str | None]
    from_agent: str
    from_session_id: NotRequired[str | None]
    next_steps: list[str]
    open_questions: list[str]
    page: NotRequired[str | None]
    session: NotRequired[str | None]
    state: HandoffState
    to_agent: NotRequired[str | None]
    written_at: Time
    id: str
    owner: str
    project: str
    shared: bool
    summary: str
    title: str


class HandoffListOutput(TypedDict):
    count: int
    handoffs: list[Handoff]


class HealthOutput(TypedDict):
    embedder: ModelStatus
    embedding_backlog: NotRequired[int | None]
    reranker: ModelStatus
    tier: FeatureTier
    database: str
    embedder_ready: bool
    federation_enabled: bool
    service: str
    status: str
    version: str


class Hook(TypedDict):
    command: str
    enabled: NotRequired[bool | None]
    event: HookEvent
    fail_mode: NotRequired[FailMode]
    mode: NotRequired[HookMode | None]
    namespace: NotRequired[str | None]
    priority: NotRequired[int]
    timeout_ms: NotRequired[int | None]


class HookListOutput(TypedDict):
    enforce_mode: Enforcement
    hooks: list[Hook]
    required_events: list[HookEvent]


class Ingested(TypedDict):
    llm_error: NotRequired[str | None]
    distinct_cache_keys: list[str]
    final_output: Drawn
    ingested_memory_ids: list[str]
    prompt_cache_consistent: bool
    source_id: str
    stages: list[Staged]
    variant: Variant


class Invocation(TypedDict):
    event_id: str
    recorded_at: Time


class JournalEntry(TypedDict):
    action: str
    actor: str
    countersignature: NotRequired[str | None]
    digest: str
    hash: str
    kind: str
    position: int
    signature: NotRequired[str | None]
    signer: NotRequired[str | None]
    stamp: Time
    subjects: str


class KeyedOutcome(TypedDict):
    error: NotRequired[str | None]
    id: str
    status: KeyedStatus


class KgInvalidateOutput(TypedDict):
    found: bool
    previous_valid_until: NotRequired[Time | None]
    relation: Relation
    source_id: str
    target_id: str
    valid_until: NotRequired[Time | None]


class LearntFact(TypedDict):
    action: StoreAction
    content: str
    id: str
    supersedes: list[str]


class Lease(TypedDict):
    acquired_at: UnixTime
    acquired_at_ms: int
    action_id: str
    agent: str
    expires_at: UnixTime
    expires_at_ms: int
    fence: int
    heartbeat_at: UnixTime
    holder: str
    needs_fence: bool


class LeaseAcquireOutput(TypedDict):
    lease: NotRequired[Lease | None]


class LeaseGetOutput(TypedDict):
    lease: NotRequired[Lease | None]


class LeaseRenewOutput(TypedDict):
    lease: NotRequired[Lease | None]


class LedgerEntry(TypedDict):
    agent: str
    created_at: Time
    id: str
    owner: str
    role: LedgerRole
    session_id: str
    text: str


class LineageOutput(TypedDict):
    count: int
    direction: LineageDirection
    id: str
    nodes: list[Relative]
    truncated: bool


class LineageRecord(TypedDict):
    created_at: Time
    key_id: str
    pubkey: str
    step: Step


class Link(TypedDict):
    created_at: Time
    observed_by: str
    relation: Relation
    source_id: str
    target_id: str
    valid_from: Time
    valid_until: NotRequired[Time | None]


class LinkOutput(TypedDict):
    created_at: Time
    observed_by: str
    relation: Relation
    source_id: str
    target_id: str
    valid_from: Time
    valid_until: NotRequired[Time | None]
    attest_level: LinkAttestation
    invalidation_notified: list[str]
    linked: bool


class LintFinding(TypedDict):
    detail: str
    path: str
    problem: LintProblem


class LintOutput(TypedDict):
    count: int
    findings: list[LintFinding]
    pages_checked: int
    report: NotRequired[str | None]


class ListSubscriptionsOutput(TypedDict):
    count: int
    subscriptions: list[Webhook]


class ListedEdge(TypedDict):
    edge_type: EdgeType
    from_action: str
    to_action: str
    created_at: UnixTime


class ListedRule(TypedDict):
    created_at: UnixTime
    created_by: str
    enabled: bool
    id: str
    kind: ActionKind
    matcher: dict[str, Any]
    reason: str
    removed: bool
    severity: Severity
    version: int
    attest_level: RuleAttestation
    signature_b64: NotRequired[str | None]


class Memory(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    access_count: int
    archive_reason: NotRequired[str | None]
    archived_at: NotRequired[Time | None]
    feedback: NotRequired[FeedbackSignal | None]
    grants: NotRequired[dict[str, Any]]
    id: str
    last_accessed_at: NotRequired[Time | None]
    own_metadata: NotRequired[dict[str, Any] | None]
    owner: str
    revision: str
    rival_revisions: NotRequired[list[str]]
    signed_by: NotRequired[str | None]
    superseded_by: NotRequired[list[str]]
    updated_at: Time


class MemoryCard(TypedDict):
    agent: str
    archived: bool
    excerpt: str
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    kind: Kind
    may_change: bool
    may_delete: bool
    namespace: str
    owner: str
    scope: Scope
    signed_by: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    updated_at: Time
    version: int


Message = TypedDict(
    "Message",
    {
        "access_count": int,
        "created_at": Time,
        "from": str,
        "id": str,
        "payload": str,
        "priority": int,
        "read": bool,
        "tier": Tier,
        "title": str,
    },
)


class MinedTurn(TypedDict):
    id: str
    said_at: Time
    speaker: str
    text: str


class MirrorOutput(TypedDict):
    gone: list[str]
    links: list[Tie]
    memories: list[Memory]
    next: NotRequired[str | None]
    project: str


NameOrDefinition: TypeAlias = str | ToolDefinition


class NamespaceGetStandardOutput(TypedDict):
    content: NotRequired[str | None]
    governance: NotRequired[dict[str, Any] | None]
    namespace: str
    parent: NotRequired[str | None]
    priority: NotRequired[int | None]
    standard_id: NotRequired[str | None]
    title: NotRequired[str | None]
    chain: NotRequired[list[str] | None]
    count: NotRequired[int | None]
    governed_by: NotRequired[str | None]
    standards: NotRequired[list[NamespaceStandard] | None]


class NamespaceGrant(TypedDict):
    namespace: str
    permission: Permission
    principal: str


class NeighbourhoodOutput(TypedDict):
    links: list[Link]
    memories: list[MemoryCard]
    truncated: bool


class NoteConfirmOutput(TypedDict):
    alternatives: NotRequired[str | None]
    content: str
    context: NotRequired[str | None]
    impact: NotRequired[str | None]
    reasoning: NotRequired[str | None]
    conversation: NotRequired[str | None]
    conversation_id: NotRequired[str | None]
    mined_from: NotRequired[str | None]
    turn: NotRequired[int | None]
    author: str
    date: Time
    feedback: NotRequired[FeedbackSignal | None]
    has_newer_namesake: NotRequired[bool]
    in_conflict: NotRequired[bool]
    inferred: NotRequired[bool]
    resolved: bool
    superseded_by: NotRequired[list[str]]
    title: str
    type: NotRequired[NoteType | None]
    copies: NotRequired[list[str]]
    possibly_outdated_by: NotRequired[list[str]]
    relevance: NotRequired[float | None]
    weak: NotRequired[bool]
    classification: NotRequired[Classification | None]
    id: str
    implementations: NotRequired[list[dict[str, Any]]]
    scope: Scope
    version: int


class NoteExtractOutput(TypedDict):
    extractor: Extractor
    notes: list[Extract]
    project: str


class NoteView(TypedDict):
    alternatives: NotRequired[str | None]
    content: str
    context: NotRequired[str | None]
    impact: NotRequired[str | None]
    reasoning: NotRequired[str | None]
    conversation: NotRequired[str | None]
    conversation_id: NotRequired[str | None]
    mined_from: NotRequired[str | None]
    turn: NotRequired[int | None]
    author: str
    date: Time
    feedback: NotRequired[FeedbackSignal | None]
    has_newer_namesake: NotRequired[bool]
    in_conflict: NotRequired[bool]
    inferred: NotRequired[bool]
    resolved: bool
    superseded_by: NotRequired[list[str]]
    title: str
    type: NotRequired[NoteType | None]
    copies: NotRequired[list[str]]
    possibly_outdated_by: NotRequired[list[str]]
    relevance: NotRequired[float | None]
    weak: NotRequired[bool]
    classification: NotRequired[Classification | None]
    id: str
    implementations: NotRequired[list[dict[str, Any]]]
    scope: Scope
    version: int


NotifyOutput = TypedDict(
    "NotifyOutput",
    {
        "delivered_at": Time,
        "expires_at": NotRequired[Time | None],
        "from": str,
        "id": str,
        "namespace": str,
        "tier": Tier,
        "to": str,
    },
)


class Observation(TypedDict):
    consumed: bool
    memory_id: str
    observed_at: Time
    rank: int
    recall_id: str
    retriever: str
    score: float


class OffloadOutput(TypedDict):
    content_sha256: str
    expires_at: NotRequired[Time | None]
    memory_id: str
    namespace: str
    ref_id: str
    stored_at: UnixTime


class Overview(TypedDict):
    families: Families
    features: Features
    models: Models
    profile: str
    schema_version: str
    summary: str
    tier: FeatureTier
    to_describe_to_user: str
    tools: list[ToolStatus]
    version: str


class OverviewOutput(TypedDict):
    agents: list[Share]
    archived: int
    live: int
    namespaces: list[Share]
    owners: list[Share]
    tiers: list[Share]
    timeline: list[Day]


class PageHead(TypedDict):
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    in_conflict: NotRequired[bool]
    kind: PageKind
    path: NotRequired[str | None]
    pinned: NotRequired[bool]
    project: str
    title: str
    updated_at: Time


class PageHit(TypedDict):
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    in_conflict: NotRequired[bool]
    kind: PageKind
    path: NotRequired[str | None]
    pinned: NotRequired[bool]
    project: str
    title: str
    updated_at: Time
    copies: NotRequired[list[str]]
    possibly_outdated_by: NotRequired[list[str]]
    relevance: NotRequired[float | None]
    weak: NotRequired[bool]
    author: str
    explain: NotRequired[Explanation | None]
    score: float
    signed: bool
    snippet: str
    superseded: NotRequired[bool]


class PastRevision(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    action: str
    attest_level: AttestLevel
    author: str
    parents: list[str]
    principal: str
    proof: NotRequired[dict[str, Any] | None]
    revision: str
    updated_at: Time


class PeerStatus(TypedDict):
    caught_up_at: NotRequired[Time | None]
    detail: NotRequired[str | None]
    heard_at: NotRequired[Time | None]
    lag: NotRequired[int | None]
    lag_there: NotRequired[int | None]
    name: str
    quarantined: int
    reachable: NotRequired[bool | None]
    site: NotRequired[str | None]
    url: NotRequired[str | None]


class PendingApproval(TypedDict):
    agent_id: str
    approved_at: Time


class PendingApproveOutput(TypedDict):
    approved: bool
    decided_by: NotRequired[str | None]
    executed: bool
    failure: NotRequired[str | None]
    id: str
    memory_id: NotRequired[str | None]
    next_pending_id: NotRequired[str | None]
    quorum: int
    rejected: bool
    remember: Remember
    status: PendingStatus
    votes: int


class PendingGetOutput(TypedDict):
    action_type: Act
    approvals: list[PendingApproval]
    approver: Any
    decided_by: NotRequired[str | None]
    expires_at: Time
    failure: NotRequired[ErrorCode | None]
    id: str
    memory_id: NotRequired[str | None]
    namespace: str
    operation: str
    payload: NotRequired[dict[str, Any] | None]
    quorum: int
    reason: NotRequired[str | None]
    requested_at: Time
    requested_by: str
    status: PendingStatus


class PendingRejectOutput(TypedDict):
    approved: bool
    decided_by: NotRequired[str | None]
    executed: bool
    failure: NotRequired[str | None]
    id: str
    memory_id: NotRequired[str | None]
    next_pending_id: NotRequired[str | None]
    quorum: int
    rejected: bool
    remember: Remember
    status: PendingStatus
    votes: int


class PendingRequest(TypedDict):
    action_type: Act
    approvals: list[PendingApproval]
    approver: Any
    decided_by: NotRequired[str | None]
    expires_at: Time
    failure: NotRequired[ErrorCode | None]
    id: str
    memory_id: NotRequired[str | None]
    namespace: str
    operation: str
    payload: NotRequired[dict[str, Any] | None]
    quorum: int
    reason: NotRequired[str | None]
    requested_at: Time
    requested_by: str
    status: PendingStatus


class Persona(TypedDict):
    attest_level: AttestLevel
    body_md: str
    entity_id: NotRequired[str | None]
    generated_at: Time
    id: str
    namespace: str
    sources: list[str]
    version: NotRequired[int | None]


class PersonaGenerateOutput(TypedDict):
    namespace_scope: NamespaceScope
    persona: Persona
    regenerated: bool


class PersonaOutput(TypedDict):
    persona: NotRequired[Persona | None]


class PinPageOutput(TypedDict):
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    in_conflict: NotRequired[bool]
    kind: PageKind
    path: NotRequired[str | None]
    pinned: NotRequired[bool]
    project: str
    title: str
    updated_at: Time
    entities: list[str]
    expires_at: NotRequired[Time | None]
    owner: str
    page_id: str
    salience: float
    tags: list[str]
    tier: NotRequired[PageTier | None]


class Precedent(TypedDict):
    action: Act
    namespace: str
    principal: str
    allows: bool
    decided_by: str
    until: NotRequired[Time | None]
    held_by: str


class PrecedentListOutput(TypedDict):
    count: int
    precedents: list[Precedent]


class Project(TypedDict):
    default_scope: Scope
    default_tier: Tier
    require_signatures: bool
    members: list[str]
    name: str
    readers: list[str]


class ProjectActivity(TypedDict):
    changed_at: Time
    mined_turns: int
    open_handoffs: int
    pending_proposals: int
    project: str
    sessions: int


class ProjectActivityOutput(TypedDict):
    projects: list[ProjectActivity]


class ProjectCreateOutput(TypedDict):
    default_scope: Scope
    default_tier: Tier
    require_signatures: bool
    members: list[str]
    name: str
    readers: list[str]


class ProjectDeleteOutput(TypedDict):
    default_scope: Scope
    default_tier: Tier
    require_signatures: bool
    members: list[str]
    name: str
    readers: list[str]


class ProjectListOutput(TypedDict):
    count: int
    projects: list[Project]


class ProjectUpdateOutput(TypedDict):
    default_scope: Scope
    default_tier: Tier
    require_signatures: bool
    members: list[str]
    name: str
    readers: list[str]


class PromoteOutput(TypedDict):
    clone_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    id: str
    mode: PromotionMode
    namespace: str
    promoted: bool
    source_id: NotRequired[str | None]
    tier: Tier
    to_namespace: NotRequired[str | None]


class Proposal(TypedDict):
    base_page_id: NotRequired[str | None]
    confidence: float
    decided_at: NotRequired[Time | None]
    decided_by: NotRequired[str | None]
    evidence: list[str]
    path: str
    proposed_by: str
    rationale: str
    score: NotRequired[float | None]
    session_id: str
    state: ProposalState
    body: str
    created_at: Time
    id: str
    project: str
    title: str


class ProposalApproveOutput(TypedDict):
    base_page_id: NotRequired[str | None]
    confidence: float
    decided_at: NotRequired[Time | None]
    decided_by: NotRequired[str | None]
    evidence: list[str]
    path: str
    proposed_by: str
    rationale: str
    score: NotRequired[float | None]
    session_id: str
    state: ProposalState
    body: str
    created_at: Time
    id: str
    project: str
    title: str


class ProposalGetOutput(TypedDict):
    base_page_id: NotRequired[str | None]
    confidence: float
    decided_at: NotRequired[Time | None]
    decided_by: NotRequired[str | None]
    evidence: list[str]
    path: str
    proposed_by: str
    rationale: str
    score: NotRequired[float | None]
    session_id: str
    state: ProposalState
    body: str
    created_at: Time
    id: str
    project: str
    title: str
    conflict: NotRequired[str | None]
    current_body: NotRequired[str | None]
    diff: str


class ProposalListOutput(TypedDict):
    count: int
    proposals: list[Proposal]


class ProposalRejectOutput(TypedDict):
    base_page_id: NotRequired[str | None]
    confidence: float
    decided_at: NotRequired[Time | None]
    decided_by: NotRequired[str | None]
    evidence: list[str]
    path: str
    proposed_by: str
    rationale: str
    score: NotRequired[float | None]
    session_id: str
    state: ProposalState
    body: str
    created_at: Time
    id: str
    project: str
    title: str


class PublicKey(TypedDict):
    bound_at: Time
    key_id: str
    pubkey: str
    revoked_at: NotRequired[Time | None]


class QualityFinding(TypedDict):
    memories: list[MemoryCard]
    reason: str


class QualityOutput(TypedDict):
    checked: int
    contradictions: list[QualityFinding]
    duplicates: list[QualityFinding]
    next_cursor: NotRequired[str | None]
    stale: list[QualityFinding]
    vague: list[QualityFinding]


class Quarantined(TypedDict):
    detail: str
    direction: Direction
    peer: str
    record: str
    refused_at: Time
    tenant: str


class QueryOutput(TypedDict):
    count: int
    hits: list[PageHit]
    mode: RecallMode


class QuotaUsage(TypedDict):
    max_links_per_day: NotRequired[int | None]
    max_memories_per_day: NotRequired[int | None]
    max_requests_per_second: NotRequired[int | None]
    max_storage_bytes: NotRequired[int | None]
    agent_id: str
    current_links_today: int
    current_memories_today: int
    current_storage_bytes: int
    day_started_at: Time


class Reached(TypedDict):
    depth: NotRequired[int | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    observed_by: NotRequired[str | None]
    path: NotRequired[str | None]
    relation: NotRequired[Relation | None]
    target_id: str
    target_namespace: str
    title: str
    valid_from: NotRequired[Time | None]
    valid_until: NotRequired[Time | None]


class ReadPageOutput(TypedDict):
    feedback: NotRequired[FeedbackSignal | None]
    id: str
    in_conflict: NotRequired[bool]
    kind: PageKind
    path: NotRequired[str | None]
    pinned: NotRequired[bool]
    project: str
    title: str
    updated_at: Time
    entities: list[str]
    expires_at: NotRequired[Time | None]
    owner: str
    page_id: str
    salience: float
    tags: list[str]
    tier: NotRequired[PageTier | None]
    body: str
    truncated: bool


class RecallObservationsOutput(TypedDict):
    count: int
    observations: list[Observation]


class RecalledMemory(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    access_count: int
    archive_reason: NotRequired[str | None]
    archived_at: NotRequired[Time | None]
    feedback: NotRequired[FeedbackSignal | None]
    grants: NotRequired[dict[str, Any]]
    id: str
    last_accessed_at: NotRequired[Time | None]
    own_metadata: NotRequired[dict[str, Any] | None]
    owner: str
    revision: str
    rival_revisions: NotRequired[list[str]]
    signed_by: NotRequired[str | None]
    superseded_by: NotRequired[list[str]]
    updated_at: Time
    passage: NotRequired[str | None]
    score: float
    copies: NotRequired[list[str]]
    possibly_outdated_by: NotRequired[list[str]]
    relevance: NotRequired[float | None]
    weak: NotRequired[bool]
    confidence_tier: NotRequired[ConfidenceTier | None]
    explain: NotRequired[Explanation | None]
    freshness_state: NotRequired[Freshness | None]
    provenance_tier: NotRequired[ProvenanceTier | None]
    truncated: NotRequired[bool | None]


class RecentOutput(TypedDict):
    count: int
    pages: list[PageHead]


class ReflectOutput(TypedDict):
    llm_error: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    export_error: NotRequired[str | None]
    id: str
    namespace: str
    persona_id: NotRequired[str | None]
    reflection_depth: int
    reflects_on: list[str]
    scope: Scope


class ReplayOutput(TypedDict):
    count: int
    memory_id: str
    transcripts: list[Transcript]
    truncated: bool


class Resource(TypedDict):
    digest: str
    resource_kind: ResourceKind
    resource_path: str
    size: int


class Routine(TypedDict):
    attest_level: Vouching
    proof: NotRequired[dict[str, Any] | None]
    signature: list[int]
    signed_by: NotRequired[str | None]
    created_at: UnixTime
    created_by: str
    frozen_at: NotRequired[UnixTime | None]
    id: str
    metadata: Any
    name: str
    namespace: str
    parameters: Any
    signer_pubkey: list[int]
    state: RoutineState
    template: Any


class RoutineCreateOutput(TypedDict):
    id: str
    routine: Routine


class RoutineFreezeOutput(TypedDict):
    attest_level: Vouching
    routine: Routine


class RoutineListOutput(TypedDict):
    routines: list[Routine]


class RoutineRun(TypedDict):
    arguments: Any
    created_action_ids: list[str]
    error: NotRequired[str | None]
    routine_id: str
    state: RunState
    finished_at: UnixTime
    id: str
    metadata: dict[str, Any]
    namespace: str
    started_at: UnixTime
    started_by: str


class RoutineRunOutput(TypedDict):
    created_action_ids: list[str]
    error: NotRequired[str | None]
    run: RoutineRun


class RoutineStatusOutput(TypedDict):
    progress: dict[str, Any]
    run: NotRequired[RoutineRun | None]


class RowStored(TypedDict):
    action: StoreAction
    agent_id: str
    attest_level: AttestLevel
    duplicate: NotRequired[bool | None]
    expires_at: NotRequired[Time | None]
    id: str
    namespace: str
    same_title: NotRequired[list[str]]
    supersedes: NotRequired[list[str]]
    tier: Tier
    title: str
    version: int
    index: int


class RuleListOutput(TypedDict):
    count: int
    rules: list[ListedRule]


class RulePutOutput(TypedDict):
    created_at: UnixTime
    created_by: str
    enabled: bool
    id: str
    kind: ActionKind
    matcher: dict[str, Any]
    reason: str
    removed: bool
    severity: Severity
    version: int


class ScoredMemory(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    access_count: int
    archive_reason: NotRequired[str | None]
    archived_at: NotRequired[Time | None]
    feedback: NotRequired[FeedbackSignal | None]
    grants: NotRequired[dict[str, Any]]
    id: str
    last_accessed_at: NotRequired[Time | None]
    own_metadata: NotRequired[dict[str, Any] | None]
    owner: str
    revision: str
    rival_revisions: NotRequired[list[str]]
    signed_by: NotRequired[str | None]
    superseded_by: NotRequired[list[str]]
    updated_at: Time
    passage: NotRequired[str | None]
    score: float


class SearchOutput(TypedDict):
    count: int
    memories: list[ScoredMemory]
    query: str
    results: list[ScoredMemory]


class SessionBeginOutput(TypedDict):
    handoff: NotRequired[Handoff | None]
    memories: list[Mention]
    project: str
    text: str
    tokens: int


class SessionListOutput(TypedDict):
    count: int
    sessions: list[AgentSession]


class SessionStartOutput(TypedDict):
    llm_error: NotRequired[str | None]
    count: int
    memories: list[Memory]
    mode: RecallMode
    session_id: str
    standards: NotRequired[list[NamespaceStandard]]
    summary: NotRequired[str | None]


class ShareOutput(TypedDict):
    expires_at: NotRequired[Time | None]
    from_agent_id: str
    shared_memory_id: str
    source_memory_id: str
    target_agent_id: str
    target_namespace: str


class SignIn(TypedDict):
    confined: bool
    good_until: Time
    grants: list[Grant]
    issued_at: Time
    projects: list[str]
    role: NotRequired[Role | None]
    subject: NotRequired[str | None]


class Signal(TypedDict):
    body: NotRequired[AnyJson]
    correlation_id: NotRequired[str | None]
    in_reply_to: NotRequired[str | None]
    namespace: str
    reference_ids: NotRequired[list[str]]
    signal_type: NotRequired[SignalType]
    subject: str
    to_agent: NotRequired[str | None]
    attest_level: Vouching
    proof: NotRequired[dict[str, Any] | None]
    signature: list[int]
    signed_by: NotRequired[str | None]
    acknowledged_at: NotRequired[UnixTime | None]
    acknowledged_by: list[str]
    agent: str
    created_at: UnixTime
    delivered_at: UnixTime
    expires_at: NotRequired[UnixTime | None]
    from_agent: str
    id: str
    read_at: NotRequired[UnixTime | None]
    sender_pubkey: list[int]


class SignalInboxOutput(TypedDict):
    signals: list[Signal]


class SignalReadOutput(TypedDict):
    signal: NotRequired[Signal | None]
    verified: bool


class SignalSendOutput(TypedDict):
    attest_level: Vouching
    created_at: UnixTime
    from_agent: str
    id: str
    namespace: str
    signal: Signal
    signal_type: SignalType


class SignalThreadOutput(TypedDict):
    signals: list[Signal]


class SkillExportOutput(TypedDict):
    contents: list[SkillFile]
    digest: str
    exported: bool
    files: list[str]
    resources_exported: int


class SkillGetOutput(TypedDict):
    description: str
    digest: str
    name: str
    version: int
    id: str
    namespace: str
    owner: str
    body: str
    current: bool
    invocation_record: Invocation
    metadata: dict[str, Any]
    resources: list[Resource]


class SmartLoadOutput(TypedDict):
    count: int
    family: Family
    k: int
    memories: list[Memory]
    namespace: NotRequired[str | None]
    chosen_family: Family
    chosen_family_source: ChoiceSource
    intent: str
    score: float


class StatsOutput(TypedDict):
    by_namespace: list[NamespaceCount]
    by_tier: list[TierCount]
    db_size_bytes: int
    expiring_soon: int
    links_count: int
    total: int


class StatusOutput(TypedDict):
    ended_sessions: int
    has_llm: bool
    learnt: list[NoteView]
    memories: int
    observations: int
    open_handoffs: int
    open_sessions: int
    pages: int
    pending_proposals: int
    project: str


class StoreOutput(TypedDict):
    action: StoreAction
    agent_id: str
    attest_level: AttestLevel
    duplicate: NotRequired[bool | None]
    expires_at: NotRequired[Time | None]
    id: str
    namespace: str
    same_title: NotRequired[list[str]]
    supersedes: NotRequired[list[str]]
    tier: Tier
    title: str
    version: int
    may_replace: NotRequired[list[OlderMemory] | None]
    near_duplicates: NotRequired[list[SimilarMemory] | None]
    potential_contradictions: NotRequired[list[str] | None]
    replaced: NotRequired[list[OlderMemory] | None]
    llm_error: NotRequired[str | None]
    atom_ids: NotRequired[list[str] | None]
    auto_tags: NotRequired[list[str] | None]
    classified_as: NotRequired[Kind | None]
    confirmed_contradictions: NotRequired[list[str] | None]
    synthesis: NotRequired[Synthesised | None]
    synthesis_failed: NotRequired[bool | None]
    embed_status: NotRequired[EmbedStatus | None]


class StoredObservation(TypedDict):
    at: Time
    id: str
    kind: ObservationKind
    text: str
    tool: NotRequired[ToolUse | None]


class SubscribeOutput(TypedDict):
    agent_filter: NotRequired[str | None]
    events: EventNames
    namespace_filter: NotRequired[str | None]
    url: str
    agent_id: str
    created_at: Time
    created_by: str
    dispatch_count: int
    failure_count: int
    id: str
    last_error: NotRequired[str | None]
    namespace: NotRequired[str | None]


class SubscriptionDlqListOutput(TypedDict):
    count: int
    entries: list[DeadLetter]


class SubscriptionReplayOutput(TypedDict):
    count: int
    events: list[Event]
    has_more: bool
    next_cursor: str
    reset: bool


class Tenant(TypedDict):
    created_at: NotRequired[Time | None]
    id: str
    name: str
    status: TenantStatus


class TenantCreateOutput(TypedDict):
    created_at: NotRequired[Time | None]
    id: str
    name: str
    status: TenantStatus


class TenantEraseOutput(TypedDict):
    created_at: NotRequired[Time | None]
    id: str
    name: str
    status: TenantStatus


class TenantExportOutput(TypedDict):
    next_cursor: NotRequired[str | None]
    rows: list[dict[str, Any]]
    table: str
    tenant: Tenant


class TenantListOutput(TypedDict):
    count: int
    tenants: list[Tenant]


class TenantResumeOutput(TypedDict):
    created_at: NotRequired[Time | None]
    id: str
    name: str
    status: TenantStatus


class TenantSuspendOutput(TypedDict):
    created_at: NotRequired[Time | None]
    id: str
    name: str
    status: TenantStatus


class UpdateOutput(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    access_count: int
    archive_reason: NotRequired[str | None]
    archived_at: NotRequired[Time | None]
    feedback: NotRequired[FeedbackSignal | None]
    grants: NotRequired[dict[str, Any]]
    id: str
    last_accessed_at: NotRequired[Time | None]
    own_metadata: NotRequired[dict[str, Any] | None]
    owner: str
    revision: str
    rival_revisions: NotRequired[list[str]]
    signed_by: NotRequired[str | None]
    superseded_by: NotRequired[list[str]]
    updated_at: Time


class UserContextOutput(TypedDict):
    answer: NotRequired[CitedAnswer | None]
    context: str
    memories: list[ContextMemory]
    tokens_used: int


class UserExportOutput(TypedDict):
    exported_at: Time
    links: list[Link]
    memories: list[Memory]
    revisions: list[EarlierVersion]
    user_id: str


class UserListOutput(TypedDict):
    count: int
    next_cursor: NotRequired[str | None]
    users: list[UserSummary]


class UserMessagesOutput(TypedDict):
    llm_error: NotRequired[str | None]
    extractor: FactExtractor
    facts: list[LearntFact]
    facts_error: NotRequired[str | None]
    conversation_id: str
    redacted: int
    skipped: int
    turns: list[str]
    user_id: str


class WhoamiOutput(TypedDict):
    clearance: Classification
    confined: bool
    credential: Credential
    grants: list[Grant]
    is_operator: bool
    is_registered: bool
    principal: str
    projects: list[str]
    role: Role
    tenant: str
    tenant_name: str


class WorkstreamLedgerOutput(TypedDict):
    count: int
    entries: list[LedgerEntry]


class ActionEdgesOutput(TypedDict):
    edges: list[ListedEdge]


class ActionGraphOutput(TypedDict):
    actions: list[Action]
    checkpoints: list[Checkpoint]
    edges: list[ActionEdge]
    namespace: NotRequired[str | None]
    namespaces: list[str]


class Agent(TypedDict):
    agent_id: str
    agent_type: str
    capabilities: NotRequired[list[str]]
    keys: list[PublicKey]
    last_seen_at: Time
    registered_at: Time


class AgentListOutput(TypedDict):
    agents: list[Agent]
    count: int


class ArchiveListOutput(TypedDict):
    archived: list[Memory]
    count: int


class AuditOutput(TypedDict):
    count: int
    entries: list[JournalEntry]


class AutoImproveOutput(TypedDict):
    proposals: list[Proposal]
    refused: list[RefusedOffer]
    session_id: str
    skipped: NotRequired[str | None]


class BriefingOutput(TypedDict):
    handoff: NotRequired[Handoff | None]
    memories: list[Mention]
    project: str
    text: str
    tokens: int


class BrowseOutput(TypedDict):
    memories: list[BrowsedMemory]
    mode: NotRequired[RecallMode | None]
    next_cursor: NotRequired[str | None]


class Claimed(TypedDict):
    action: NotRequired[Action | None]
    lease: NotRequired[Lease | None]


class ClusterOutput(TypedDict):
    enabled: bool
    note: NotRequired[str | None]
    peers: list[PeerStatus]
    pin: NotRequired[str | None]
    quorum_writes: int
    site: str


class Conflict(TypedDict):
    kind: ConflictKind
    versions: list[ConflictVersion]


class ConflictsOutput(TypedDict):
    conflicts: list[Conflict]
    count: int


class Consolidated(TypedDict):
    llm_error: NotRequired[str | None]
    consolidated: int
    content: str
    expires_at: NotRequired[Time | None]
    id: str
    memory: Memory
    namespace: str
    scope: Scope
    summary: str
    title: str


class ContradictionsOutput(TypedDict):
    links: list[Disagreement]
    memories: list[Memory]


class ConversationGetOutput(TypedDict):
    turns: list[MinedTurn]


class CurateOutput(TypedDict):
    llm_error: NotRequired[str | None]
    done: int
    dry_run: bool
    elapsed_ms: int
    memories_scanned: int
    more: bool
    pass_id: str
    skipped: list[StepKind]
    steps: list[CuratorStep]


class CuratorRollbackOutput(TypedDict):
    kept: int
    steps: list[CuratorStep]
    undone: int


class DocumentListOutput(TypedDict):
    count: int
    documents: list[DocumentSummary]


class FamilyTools(TypedDict):
    family: Family
    loaded_under_active_profile: bool
    tools: list[NameOrDefinition]


class FederationQuarantineOutput(TypedDict):
    count: int
    records: list[Quarantined]


class FederationStatusOutput(TypedDict):
    enabled: bool
    note: NotRequired[str | None]
    peers: list[PeerStatus]
    pin: NotRequired[str | None]
    quorum_writes: int
    site: str


class ForgetSweepOutput(TypedDict):
    refusal: NotRequired[str | None]
    refused: NotRequired[int | None]
    archived: int
    dry_run: bool
    pages: list[PageHead]
    purged: int


class GetOutput(TypedDict):
    cid: str
    citations: list[Citation]
    classification: NotRequired[Classification | None]
    confidence: float
    confidence_decayed_at: NotRequired[Time | None]
    confidence_signals: NotRequired[dict[str, Any] | None]
    confidence_source: ConfidenceSource
    content: str
    created_at: WrittenTime
    entity_id: NotRequired[str | None]
    expires_at: NotRequired[Time | None]
    expiry_source: NotRequired[ExpirySource | None]
    lifecycle_state: LifecycleState
    memory_kind: Kind
    metadata: dict[str, Any]
    namespace: str
    persona_version: NotRequired[int | None]
    priority: int
    reflection_depth: int
    source: str
    source_span: NotRequired[Span | None]
    source_uri: NotRequired[str | None]
    tags: list[str]
    tier: Tier
    title: str
    user_id: NotRequired[str | None]
    version: int
    access_count: int
    archive_reason: NotRequired[str | None]
    archived_at: NotRequired[Time | None]
    feedback: NotRequired[FeedbackSignal | None]
    grants: NotRequired[dict[str, Any]]
    id: str
    last_accessed_at: NotRequired[Time | None]
    own_metadata: NotRequired[dict[str, Any] | None]
    owner: str
    revision: str
    rival_revisions: NotRequired[list[str]]
    signed_by: NotRequired[str | None]
    superseded_by: NotRequired[list[str]]
    updated_at: Time
    links: list[AttestedLink]
    memory: Memory


class GrantListOutput(TypedDict):
    count: int
    grants: list[NamespaceGrant]


class HistoryOutput(TypedDict):
    count: int
    id: str
    revisions: list[PastRevision]


class ImportKeyedOutput(TypedDict):
    outcomes: list[KeyedOutcome]
    project: str


class InboxOutput(TypedDict):
    agent_id: str
    count: int
    messages: list[Message]
    namespace: str
    unread_only: bool


IngestMultistepOutput: TypeAlias = Ingested | TierLocked


class InspectOutput(TypedDict):
    card: MemoryCard
    memory: Memory


class KeyLineageAddOutput(TypedDict):
    agent_id: str
    head: str
    key_id: NotRequired[str | None]
    records: list[LineageRecord]
    recovery_key_id: NotRequired[str | None]


class KeyLineageOutput(TypedDict):
    agent_id: str
    head: str
    key_id: NotRequired[str | None]
    records: list[LineageRecord]
    recovery_key_id: NotRequired[str | None]


class KgQueryOutput(TypedDict):
    count: int
    max_depth: int
    memories: list[Reached]
    paths: list[str]
    source_id: NotRequired[str | None]
    truncated: bool


class KgTimelineOutput(TypedDict):
    count: int
    events: list[Reached]
    source_id: str
    truncated: bool


class ListOutput(TypedDict):
    count: int
    memories: list[Memory]
    next_cursor: NotRequired[str | None]


class LoadFamilyOutput(TypedDict):
    count: int
    family: Family
    k: int
    memories: list[Memory]
    namespace: NotRequired[str | None]


class NoteRecallOutput(TypedDict):
    notes: list[NoteView]
    project: str
    total: int


class NoteResolveOutput(TypedDict):
    notes: list[NoteView]
    project: str
    total: int


class NoteSearchMemoriesOutput(TypedDict):
    notes: list[NoteView]
    project: str
    total: int


class PendingListOutput(TypedDict):
    count: int
    owner_scope: str
    pending: list[PendingRequest]


class Principal(TypedDict):
    clearance: NotRequired[Classification]
    confined: NotRequired[bool]
    disabled_at: NotRequired[Time | None]
    issuer: NotRequired[str | None]
    position: NotRequired[str | None]
    require_signatures: NotRequired[bool]
    sign_in: NotRequired[SignIn | None]
    principal: str


class PrincipalDisableOutput(TypedDict):
    clearance: NotRequired[Classification]
    confined: NotRequired[bool]
    disabled_at: NotRequired[Time | None]
    issuer: NotRequired[str | None]
    position: NotRequired[str | None]
    require_signatures: NotRequired[bool]
    sign_in: NotRequired[SignIn | None]
    principal: str
    api_keys_revoked: int
    signing_keys_revoked: int


class PrincipalEnableOutput(TypedDict):
    clearance: NotRequired[Classification]
    confined: NotRequired[bool]
    disabled_at: NotRequired[Time | None]
    issuer: NotRequired[str | None]
    position: NotRequired[str | None]
    require_signatures: NotRequired[bool]
    sign_in: NotRequired[SignIn | None]
    principal: str


class PrincipalListOutput(TypedDict):
    count: int
    principals: list[Principal]


class PrincipalSetOutput(TypedDict):
    clearance: NotRequired[Classification]
    confined: NotRequired[bool]
    disabled_at: NotRequired[Time | None]
    issuer: NotRequired[str | None]
    position: NotRequired[str | None]
    require_signatures: NotRequired[bool]
    sign_in: NotRequired[SignIn | None]
    principal: str
    is_new_principal: bool


class QuotaStatusOutputQuotaStatusOutput(TypedDict):
    max_links_per_day: NotRequired[int | None]
    max_memories_per_day: NotRequired[int | None]
    max_requests_per_second: NotRequired[int | None]
    max_storage_bytes: NotRequired[int | None]
    agent_id: str
    current_links_today: int
    current_memories_today: int
    current_storage_bytes: int
    day_started_at: Time
    namespace: NotRequired[str | None]
    quota: QuotaUsage


class QuotaStatusOutputQuotaStatusOutput1(TypedDict):
    count: int
    quotas: list[QuotaUsage]
    tenant: QuotaUsage


QuotaStatusOutput: TypeAlias = QuotaStatusOutputQuotaStatusOutput | QuotaStatusOutputQuotaStatusOutput1


class RecallOutput(TypedDict):
    llm_error: NotRequired[str | None]
    expanded_terms: NotRequired[list[str] | None]
    llm_reranked: NotRequired[bool | None]
    budget_tokens: NotRequired[int | None]
    count: int
    memories: list[RecalledMemory]
    meta: NotRequired[BudgetReport | None]
    mode: RecallMode
    recall_id: str
    standards: NotRequired[list[NamespaceStandard]]
    tokens_used: int
    unembedded: NotRequired[int | None]


RowResult: TypeAlias = RowStored | RowHeld | RowError


class SessionGetOutput(TypedDict):
    agent: str
    cwd: NotRequired[str | None]
    ended_at: NotRequired[Time | None]
    goal: NotRequired[str | None]
    owner: str
    path: NotRequired[str | None]
    project: str
    session_id: str
    started_at: Time
    observations: list[StoredObservation]


ActionClaimOutput: TypeAlias = Claimed


class BulkStoreOutput(TypedDict):
    created: int
    errors: list[RowError]
    ids: list[str]
    known: int
    merged: int
    pending: NotRequired[list[RowHeld]]
    results: list[RowResult]


CapabilitiesOutput: TypeAlias = Overview | FamilyTools


ConsolidateOutput: TypeAlias = Consolidated | SessionConsolidated
