"""Each function describes a call, which a client makes.

Generated from openapi/openapi.json by sdk/generate.sh. Do not edit.
"""

from typing import Unpack

from . import types
from ._call import Call, PagedCall


def action_add_edge(**fields: Unpack[types.ActionAddEdgeInput]) -> Call[types.ActionAddEdgeOutput]:
    """Make an action wait for another, or for a checkpoint."""
    return Call("action_add_edge", "POST", "/actions/edges", fields, writes=True)


def action_claim(**fields: Unpack[types.ActionClaimInput]) -> Call[types.ActionClaimOutput]:
    """Lease the next runnable action, or wait for one."""
    return Call("action_claim", "POST", "/actions/claim", fields, writes=True)


def action_create(**fields: Unpack[types.ActionCreateInput]) -> Call[types.ActionCreateOutput]:
    """Add a piece of work for an agent to claim."""
    return Call("action_create", "POST", "/actions", fields, writes=True)


def action_edges(**fields: Unpack[types.ActionEdgesInput]) -> Call[types.ActionEdgesOutput]:
    """List an action's edges, in both directions."""
    return Call("action_edges", "GET", "/actions/{id}/edges", fields)


def action_frontier(**fields: Unpack[types.ActionFrontierInput]) -> Call[types.ActionFrontierOutput]:
    """List the actions that can be claimed now, best first."""
    return Call("action_frontier", "GET", "/actions/frontier", fields)


def action_get(**fields: Unpack[types.ActionGetInput]) -> Call[types.ActionGetOutput]:
    """Read an action, and what it still waits for."""
    return Call("action_get", "GET", "/actions/{id}", fields)


def action_graph(**fields: Unpack[types.ActionGraphInput]) -> Call[types.ActionGraphOutput]:
    """List a namespace's newest actions, with their edges and checkpoints."""
    return Call("action_graph", "GET", "/actions/graph", fields)


def action_list(**fields: Unpack[types.ActionListInput]) -> Call[types.ActionListOutput]:
    """List actions, newest first."""
    return Call("action_list", "GET", "/actions", fields)


def action_next(**fields: Unpack[types.ActionNextInput]) -> Call[types.ActionNextOutput]:
    """Show the action that you would get, and claim nothing."""
    return Call("action_next", "GET", "/actions/next", fields)


def action_transition(**fields: Unpack[types.ActionTransitionInput]) -> Call[types.ActionTransitionOutput]:
    """Move an action on: claimed, in_progress, then done or failed."""
    return Call("action_transition", "POST", "/actions/{id}/transition", fields, writes=True)


def agent_list(**fields: Unpack[types.AgentListInput]) -> Call[types.AgentListOutput]:
    """List the registered agents and their keys."""
    return Call("agent_list", "GET", "/agents", fields)


def agent_register(**fields: Unpack[types.AgentRegisterInput]) -> Call[types.AgentRegisterOutput]:
    """Register an agent, so that keys can be bound to it."""
    return Call("agent_register", "POST", "/agents", fields, writes=True)


def api_key_create(**fields: Unpack[types.ApiKeyCreateInput]) -> Call[types.ApiKeyCreateOutput]:
    """Issue an API key to a principal."""
    return Call("api_key_create", "POST", "/keys", fields, writes=True)


def api_key_list(**fields: Unpack[types.ApiKeyListInput]) -> Call[types.ApiKeyListOutput]:
    """List the API keys, without their secrets."""
    return Call("api_key_list", "GET", "/keys", fields)


def api_key_revoke(**fields: Unpack[types.ApiKeyRevokeInput]) -> Call[types.ApiKeyRevokeOutput]:
    """End an API key now, for good."""
    return Call("api_key_revoke", "DELETE", "/keys/{id}", fields, writes=True)


def api_key_rotate(**fields: Unpack[types.ApiKeyRotateInput]) -> Call[types.ApiKeyRotateOutput]:
    """Issue a key like this one, and let this one expire."""
    return Call("api_key_rotate", "POST", "/keys/{id}/rotate", fields, writes=True)


def approval_decide(**fields: Unpack[types.ApprovalDecideInput]) -> Call[types.ApprovalDecideOutput]:
    """Approve or reject a held request."""
    return Call("approval_decide", "POST", "/approvals/{id}", fields, writes=True)


def archive(**fields: Unpack[types.ArchiveInput]) -> Call[types.ArchiveOutput]:
    """Move memories to the archive."""
    return Call("archive", "POST", "/archive", fields, writes=True)


def archive_list(**fields: Unpack[types.ArchiveListInput]) -> PagedCall[types.ArchiveListOutput]:
    """List archived and expired memories, latest first."""
    return PagedCall("archive_list", "GET", "/archive", fields, paging="offset")


def archive_purge(**fields: Unpack[types.ArchivePurgeInput]) -> Call[types.ArchivePurgeOutput]:
    """Erase archived memories for good."""
    return Call("archive_purge", "DELETE", "/archive", fields, writes=True)


def archive_restore(**fields: Unpack[types.ArchiveRestoreInput]) -> Call[types.ArchiveRestoreOutput]:
    """Bring a memory back from the archive."""
    return Call("archive_restore", "POST", "/archive/{id}/restore", fields, writes=True)


def archive_stats(**fields: Unpack[types.ArchiveStatsInput]) -> Call[types.ArchiveStatsOutput]:
    """Count archived memories by namespace."""
    return Call("archive_stats", "GET", "/archive/stats", fields)


def atomise(**fields: Unpack[types.AtomiseInput]) -> Call[types.AtomiseOutput]:
    """Have the LLM split a memory into facts."""
    return Call("atomise", "POST", "/memory_atomise", fields, writes=True)


def audit(**fields: Unpack[types.AuditInput]) -> Call[types.AuditOutput]:
    """List the journal's entries, newest first."""
    return Call("audit", "GET", "/audit", fields)


def audit_head(**fields: Unpack[types.AuditHeadInput]) -> Call[types.AuditHeadOutput]:
    """Sign where the journal ends, to keep elsewhere."""
    return Call("audit_head", "GET", "/audit/head", fields)


def auto_consolidate(**fields: Unpack[types.AutoConsolidateInput]) -> Call[types.AutoConsolidateOutput]:
    """Consolidate your short- and mid-term memories that share a tag."""
    return Call("auto_consolidate", "POST", "/auto_consolidate", fields, writes=True)


def auto_improve(**fields: Unpack[types.AutoImproveInput]) -> Call[types.AutoImproveOutput]:
    """Propose changes to pages from an ended session, for approval."""
    return Call("auto_improve", "POST", "/proposals", fields, writes=True)


def auto_tag(**fields: Unpack[types.AutoTagInput]) -> Call[types.AutoTagOutput]:
    """Have the LLM add tags to a memory."""
    return Call("auto_tag", "POST", "/memories/{id}/auto_tag", fields, writes=True)


def bind_key(**fields: Unpack[types.BindKeyInput]) -> Call[types.BindKeyOutput]:
    """Add a public key with which an agent signs."""
    return Call("bind_key", "PUT", "/agents/{agent_id}/pubkey", fields, writes=True)


def briefing(**fields: Unpack[types.BriefingInput]) -> Call[types.BriefingOutput]:
    """Read what a new session here is told, and accept nothing."""
    return Call("briefing", "GET", "/briefing", fields)


def browse(**fields: Unpack[types.BrowseInput]) -> PagedCall[types.BrowseOutput]:
    """List the last changed memories, or rank them as recall would."""
    return PagedCall("browse", "GET", "/browse", fields, paging="cursor")


def bulk_store(**fields: Unpack[types.BulkStoreInput]) -> Call[types.BulkStoreOutput]:
    """Store up to 1000 memories, with a result for each."""
    return Call("bulk_store", "POST", "/memories/bulk", fields, writes=True, rows="memories")


def calibrate_confidence(
    **fields: Unpack[types.CalibrateConfidenceInput],
) -> Call[types.CalibrateConfidenceOutput]:
    """Compare derived and given confidence."""
    return Call("calibrate_confidence", "POST", "/memory_calibrate_confidence", fields)


def capabilities(**fields: Unpack[types.CapabilitiesInput]) -> Call[types.CapabilitiesOutput]:
    """Say what this server can do, and describe the tools that are not listed."""
    return Call("capabilities", "GET", "/capabilities", fields)


def capture_turn(**fields: Unpack[types.CaptureTurnInput]) -> Call[types.CaptureTurnOutput]:
    """Store one turn of a chat, once."""
    return Call("capture_turn", "POST", "/capture_turn", fields, writes=True)


def check_agent_action(**fields: Unpack[types.CheckAgentActionInput]) -> Call[types.CheckAgentActionOutput]:
    """Ask whether the rules allow a command or another action."""
    return Call("check_agent_action", "POST", "/memory_check_agent_action", fields)


def check_duplicate(**fields: Unpack[types.CheckDuplicateInput]) -> Call[types.CheckDuplicateOutput]:
    """Find the stored memory that is most like a text."""
    return Call("check_duplicate", "POST", "/check_duplicate", fields)


def checkpoint_create(**fields: Unpack[types.CheckpointCreateInput]) -> Call[types.CheckpointCreateOutput]:
    """Make a gate for actions to wait at."""
    return Call("checkpoint_create", "POST", "/checkpoints", fields, writes=True)


def checkpoint_query(**fields: Unpack[types.CheckpointQueryInput]) -> Call[types.CheckpointQueryOutput]:
    """List a namespace's checkpoints, newest first."""
    return Call("checkpoint_query", "GET", "/checkpoints", fields)


def checkpoint_resolve(**fields: Unpack[types.CheckpointResolveInput]) -> Call[types.CheckpointResolveOutput]:
    """Resolve or reject a checkpoint, once, with a signed verdict."""
    return Call("checkpoint_resolve", "POST", "/checkpoints/{id}/resolve", fields, writes=True)


def checkpoint_verify(**fields: Unpack[types.CheckpointVerifyInput]) -> Call[types.CheckpointVerifyOutput]:
    """Read a checkpoint, and check the signature on its verdict."""
    return Call("checkpoint_verify", "GET", "/checkpoints/{id}", fields)


def cluster(**fields: Unpack[types.ClusterInput]) -> Call[types.ClusterOutput]:
    """Show the peers, for the SDK of ai-memory 0.10."""
    return Call("cluster", "POST", "/cluster", fields)


def conflict_resolve(**fields: Unpack[types.ConflictResolveInput]) -> Call[types.ConflictResolveOutput]:
    """End a conflict, by choosing the version to keep."""
    return Call("conflict_resolve", "POST", "/conflicts/{id}/resolve", fields, writes=True)


def conflicts(**fields: Unpack[types.ConflictsInput]) -> Call[types.ConflictsOutput]:
    """List the memories whose edits at two sites contradict."""
    return Call("conflicts", "GET", "/conflicts", fields)


def consolidate(**fields: Unpack[types.ConsolidateInput]) -> Call[types.ConsolidateOutput]:
    """Replace the memories in `ids` with one, or else turn a session into pages."""
    return Call("consolidate", "POST", "/consolidate", fields, writes=True)


def contradictions(**fields: Unpack[types.ContradictionsInput]) -> Call[types.ContradictionsOutput]:
    """List a topic's memories, and those of them that may disagree."""
    return Call("contradictions", "GET", "/contradictions", fields)


def conversation_get(**fields: Unpack[types.ConversationGetInput]) -> Call[types.ConversationGetOutput]:
    """Read the mined turns of a conversation, in order."""
    return Call("conversation_get", "GET", "/conversations/turns", fields)


def conversation_list(**fields: Unpack[types.ConversationListInput]) -> Call[types.ConversationListOutput]:
    """List the conversations that were mined or extracted."""
    return Call("conversation_list", "GET", "/conversations", fields)


def curate(**fields: Unpack[types.CurateInput]) -> Call[types.CurateOutput]:
    """Run a pass of the curator now."""
    return Call("curate", "POST", "/curator/passes", fields, writes=True)


def curator_rollback(**fields: Unpack[types.CuratorRollbackInput]) -> Call[types.CuratorRollbackOutput]:
    """Undo steps of the curator."""
    return Call("curator_rollback", "POST", "/curator/rollback", fields, writes=True)


def curator_steps(**fields: Unpack[types.CuratorStepsInput]) -> Call[types.CuratorStepsOutput]:
    """List what the curator has done, newest first."""
    return Call("curator_steps", "GET", "/curator/steps", fields)


def delete(**fields: Unpack[types.DeleteInput]) -> Call[types.DeleteOutput]:
    """Erase a memory for good, with its history and links."""
    return Call("delete", "DELETE", "/memories/{id}", fields, writes=True)


def delete_page(**fields: Unpack[types.DeletePageInput]) -> Call[types.DeletePageOutput]:
    """Erase a page for good. A session's takes what was captured along."""
    return Call("delete_page", "DELETE", "/page", fields, writes=True)


def dependents_of_invalidated(
    **fields: Unpack[types.DependentsOfInvalidatedInput],
) -> Call[types.DependentsOfInvalidatedOutput]:
    """List the reflections on a memory."""
    return Call("dependents_of_invalidated", "POST", "/memory_dependents_of_invalidated", fields)


def deref(**fields: Unpack[types.DerefInput]) -> Call[types.DerefOutput]:
    """Read an offloaded text."""
    return Call("deref", "GET", "/offloads/{ref_id}", fields)


def detect_contradiction(
    **fields: Unpack[types.DetectContradictionInput],
) -> Call[types.DetectContradictionOutput]:
    """Ask the LLM if two memories contradict."""
    return Call("detect_contradiction", "POST", "/detect_contradiction", fields)


def doctor(**fields: Unpack[types.DoctorInput]) -> Call[types.DoctorOutput]:
    """Check the store, its isolation and its keys."""
    return Call("doctor", "GET", "/doctor", fields)


def document_delete(**fields: Unpack[types.DocumentDeleteInput]) -> Call[types.DocumentDeleteOutput]:
    """Erase every part of a document for good."""
    return Call("document_delete", "DELETE", "/documents/{id}", fields, writes=True)


def document_get(**fields: Unpack[types.DocumentGetInput]) -> Call[types.DocumentGetOutput]:
    """Read a whole document."""
    return Call("document_get", "GET", "/documents/{id}", fields)


def document_list(**fields: Unpack[types.DocumentListInput]) -> PagedCall[types.DocumentListOutput]:
    """List documents."""
    return PagedCall("document_list", "GET", "/documents", fields, paging="offset")


def document_store(**fields: Unpack[types.DocumentStoreInput]) -> Call[types.DocumentStoreOutput]:
    """Store a long text in parts, in place of any with its title."""
    return Call("document_store", "POST", "/documents", fields, writes=True)


def entity_get_by_alias(**fields: Unpack[types.EntityGetByAliasInput]) -> Call[types.EntityGetByAliasOutput]:
    """Find an entity by any of its names, in any case."""
    return Call("entity_get_by_alias", "GET", "/entities/by_alias", fields)


def entity_register(**fields: Unpack[types.EntityRegisterInput]) -> Call[types.EntityRegisterOutput]:
    """Name a person, system or thing, or give it more aliases."""
    return Call("entity_register", "POST", "/entities", fields, writes=True)


def events(**fields: Unpack[types.EventsInput]) -> PagedCall[types.EventsOutput]:
    """List what has happened, oldest first."""
    return PagedCall("events", "GET", "/events/page", fields, paging="after")


def expand_query(**fields: Unpack[types.ExpandQueryInput]) -> Call[types.ExpandQueryOutput]:
    """Have the LLM suggest search terms."""
    return Call("expand_query", "POST", "/expand_query", fields)


def export_forensic_bundle(
    **fields: Unpack[types.ExportForensicBundleInput],
) -> Call[types.ExportForensicBundleOutput]:
    """Pack a memory's signed history, to verify offline."""
    return Call("export_forensic_bundle", "GET", "/memories/{memory_id}/forensic-bundle", fields)


def export_page(**fields: Unpack[types.ExportPageInput]) -> PagedCall[types.ExportPageOutput]:
    """Read a page of what `GET /export` streams as one document."""
    return PagedCall("export_page", "GET", "/export/pages", fields, paging="cursor")


def export_reflection(**fields: Unpack[types.ExportReflectionInput]) -> Call[types.ExportReflectionOutput]:
    """Render a reflection as a file's text."""
    return Call("export_reflection", "POST", "/memory_export_reflection", fields)


def federation_adopt(**fields: Unpack[types.FederationAdoptInput]) -> Call[types.FederationAdoptOutput]:
    """Make this the home of a lost site's records in one tenant."""
    return Call("federation_adopt", "POST", "/federation/adopt", fields, writes=True)


def federation_quarantine(
    **fields: Unpack[types.FederationQuarantineInput],
) -> Call[types.FederationQuarantineOutput]:
    """List the records that were refused, and why."""
    return Call("federation_quarantine", "GET", "/federation/quarantine", fields)


def federation_repair(**fields: Unpack[types.FederationRepairInput]) -> Call[types.FederationRepairOutput]:
    """Catch up with each peer now, and exchange what still differs."""
    return Call("federation_repair", "POST", "/federation/repair", fields, writes=True)


def federation_status(**fields: Unpack[types.FederationStatusInput]) -> Call[types.FederationStatusOutput]:
    """Show each peer's reachability, lag and quarantine."""
    return Call("federation_status", "GET", "/federation/status", fields)


def federation_verify(**fields: Unpack[types.FederationVerifyInput]) -> Call[types.FederationVerifyOutput]:
    """Compare digests with each peer."""
    return Call("federation_verify", "GET", "/federation/verify", fields)


def feedback(**fields: Unpack[types.FeedbackInput]) -> Call[types.FeedbackOutput]:
    """Say whether a page helped, or is stale or wrong."""
    return Call("feedback", "POST", "/page/feedback", fields, writes=True)


def finalize_session(**fields: Unpack[types.FinalizeSessionInput]) -> Call[types.FinalizeSessionOutput]:
    """End a session whose agent did not, with its page and handoff."""
    return Call("finalize_session", "POST", "/sessions/finalize", fields, writes=True)


def find_paths(**fields: Unpack[types.FindPathsInput]) -> Call[types.FindPathsOutput]:
    """Find how two memories are connected, shortest path first."""
    return Call("find_paths", "POST", "/kg/find_paths", fields)


def forget(**fields: Unpack[types.ForgetInput]) -> Call[types.ForgetOutput]:
    """Move the memories that match to the archive."""
    return Call("forget", "POST", "/forget", fields, writes=True)


def forget_sweep(**fields: Unpack[types.ForgetSweepInput]) -> Call[types.ForgetSweepOutput]:
    """Archive the episodic pages that have faded."""
    return Call("forget_sweep", "POST", "/pages/sweep", fields, writes=True)


def gc(**fields: Unpack[types.GcInput]) -> Call[types.GcOutput]:
    """Move expired memories to the archive now."""
    return Call("gc", "POST", "/gc", fields, writes=True)


def get(**fields: Unpack[types.GetInput]) -> Call[types.GetOutput]:
    """Read one memory, with its links."""
    return Call("get", "GET", "/memories/{id}", fields)


def get_links(**fields: Unpack[types.GetLinksInput]) -> Call[types.GetLinksOutput]:
    """List a memory's links, in both directions."""
    return Call("get_links", "GET", "/links/{id}", fields)


def get_taxonomy(**fields: Unpack[types.GetTaxonomyInput]) -> Call[types.GetTaxonomyOutput]:
    """Show the namespaces as a tree, with how many memories each has."""
    return Call("get_taxonomy", "GET", "/taxonomy", fields)


def grant(**fields: Unpack[types.GrantInput]) -> Call[types.GrantOutput]:
    """Let another principal read, or also correct, one memory."""
    return Call("grant", "POST", "/memories/{id}/grant", fields, writes=True)


def grant_add(**fields: Unpack[types.GrantAddInput]) -> Call[types.GrantAddOutput]:
    """Open a namespace to a principal, and confine it to its grants."""
    return Call("grant_add", "POST", "/grants", fields, writes=True)


def grant_list(**fields: Unpack[types.GrantListInput]) -> Call[types.GrantListOutput]:
    """List the namespace grants."""
    return Call("grant_list", "GET", "/grants", fields)


def grant_remove(**fields: Unpack[types.GrantRemoveInput]) -> Call[types.GrantRemoveOutput]:
    """Take a namespace grant back. The principal stays confined."""
    return Call("grant_remove", "DELETE", "/grants", fields, writes=True)


def handoff_accept(**fields: Unpack[types.HandoffAcceptInput]) -> Call[types.HandoffAcceptOutput]:
    """Take the handoff that waits, unless the session's start did."""
    return Call("handoff_accept", "POST", "/handoffs/accept", fields, writes=True)


def handoff_begin(**fields: Unpack[types.HandoffBeginInput]) -> Call[types.HandoffBeginOutput]:
    """Leave a note for the next session in this project."""
    return Call("handoff_begin", "POST", "/handoffs", fields, writes=True)


def handoff_cancel(**fields: Unpack[types.HandoffCancelInput]) -> Call[types.HandoffCancelOutput]:
    """Withdraw an open handoff."""
    return Call("handoff_cancel", "DELETE", "/handoffs/{handoff_id}", fields, writes=True)


def handoff_list(**fields: Unpack[types.HandoffListInput]) -> Call[types.HandoffListOutput]:
    """List handoffs, and accept none."""
    return Call("handoff_list", "GET", "/handoffs", fields)


def health(**fields: Unpack[types.HealthInput]) -> Call[types.HealthOutput]:
    """Check that the store can be written."""
    return Call("health", "GET", "/health", fields)


def history(**fields: Unpack[types.HistoryInput]) -> PagedCall[types.HistoryOutput]:
    """List what a memory said at each version, newest first."""
    return PagedCall("history", "GET", "/memories/{id}/history", fields, paging="offset")


def hook_list(**fields: Unpack[types.HookListInput]) -> Call[types.HookListOutput]:
    """List the hooks that this process has loaded."""
    return Call("hook_list", "GET", "/hooks", fields)


def import_(**fields: Unpack[types.ImportInput]) -> Call[types.ImportOutput]:
    """Merge an export of up to 1000 memories into the store."""
    return Call("import", "POST", "/import", fields, writes=True)


def import_keyed(**fields: Unpack[types.ImportKeyedInput]) -> Call[types.ImportKeyedOutput]:
    """Store dated memories under keys of yours, each once."""
    return Call("import_keyed", "POST", "/import/keyed", fields, writes=True)


def inbox(**fields: Unpack[types.InboxInput]) -> Call[types.InboxOutput]:
    """Read the messages that were left for you, newest first."""
    return Call("inbox", "GET", "/inbox", fields)


def ingest_multistep(**fields: Unpack[types.IngestMultistepInput]) -> Call[types.IngestMultistepOutput]:
    """Store a text as the facts in it."""
    return Call("ingest_multistep", "POST", "/ingest_multistep", fields, writes=True)


def inspect(**fields: Unpack[types.InspectInput]) -> Call[types.InspectOutput]:
    """Read a live or archived memory, with what you may do to it."""
    return Call("inspect", "GET", "/browse/{id}", fields)


def key_lineage(**fields: Unpack[types.KeyLineageInput]) -> Call[types.KeyLineageOutput]:
    """Check and list the succession of an agent's signing keys."""
    return Call("key_lineage", "GET", "/agents/{agent_id}/lineage", fields)


def key_lineage_add(**fields: Unpack[types.KeyLineageAddInput]) -> Call[types.KeyLineageAddOutput]:
    """Add a signed record to the succession of an agent's keys."""
    return Call("key_lineage_add", "POST", "/agents/{agent_id}/lineage", fields, writes=True)


def kg_invalidate(**fields: Unpack[types.KgInvalidateInput]) -> Call[types.KgInvalidateOutput]:
    """End a link, and keep it as history."""
    return Call("kg_invalidate", "POST", "/kg/invalidate", fields, writes=True)


def kg_query(**fields: Unpack[types.KgQueryInput]) -> Call[types.KgQueryOutput]:
    """Follow a memory's links outward, nearest first."""
    return Call("kg_query", "POST", "/kg/query", fields)


def kg_timeline(**fields: Unpack[types.KgTimelineInput]) -> Call[types.KgTimelineOutput]:
    """List a memory's outward links by when they began to hold, ended ones too."""
    return Call("kg_timeline", "GET", "/kg/timeline", fields)


def lease_acquire(**fields: Unpack[types.LeaseAcquireInput]) -> Call[types.LeaseAcquireOutput]:
    """Take an action's lease, if it is free or yours."""
    return Call("lease_acquire", "POST", "/leases/{action_id}", fields, writes=True)


def lease_get(**fields: Unpack[types.LeaseGetInput]) -> Call[types.LeaseGetOutput]:
    """Say who holds an action's lease."""
    return Call("lease_get", "GET", "/leases/{action_id}", fields)


def lease_release(**fields: Unpack[types.LeaseReleaseInput]) -> Call[types.LeaseReleaseOutput]:
    """Give up your lease, which returns the action to the frontier."""
    return Call("lease_release", "DELETE", "/leases/{action_id}", fields, writes=True)


def lease_renew(**fields: Unpack[types.LeaseRenewInput]) -> Call[types.LeaseRenewOutput]:
    """Extend your lease before it runs out."""
    return Call("lease_renew", "PUT", "/leases/{action_id}", fields, writes=True)


def lineage(**fields: Unpack[types.LineageInput]) -> Call[types.LineageOutput]:
    """Trace what a memory was derived from, or what was derived from it."""
    return Call("lineage", "GET", "/memories/{id}/lineage", fields)


def link(**fields: Unpack[types.LinkInput]) -> Call[types.LinkOutput]:
    """Relate one memory to another."""
    return Call("link", "POST", "/links", fields, writes=True)


def lint(**fields: Unpack[types.LintInput]) -> Call[types.LintOutput]:
    """Find stale, wrong, duplicate and contradicting pages, and broken links."""
    return Call("lint", "POST", "/pages/lint", fields, writes=True)


def list(**fields: Unpack[types.ListInput]) -> PagedCall[types.ListOutput]:
    """List memories by priority, then by latest update."""
    return PagedCall("list", "GET", "/memories", fields, paging="cursor")


def list_subscriptions(**fields: Unpack[types.ListSubscriptionsInput]) -> Call[types.ListSubscriptionsOutput]:
    """List your webhooks, and how their deliveries go."""
    return Call("list_subscriptions", "GET", "/subscriptions", fields)


def llm_status(**fields: Unpack[types.LlmStatusInput]) -> Call[types.LlmStatusOutput]:
    """Name the LLM, and say what the tenant has spent on it today."""
    return Call("llm_status", "GET", "/llm", fields)


def load_family(**fields: Unpack[types.LoadFamilyInput]) -> Call[types.LoadFamilyOutput]:
    """Load the memories whose metadata.family is this family."""
    return Call("load_family", "POST", "/memory_load_family", fields)


def make_lasting(**fields: Unpack[types.MakeLastingInput]) -> Call[types.MakeLastingOutput]:
    """Keep for good the memories that an earlier release made mid-term, expired ones too."""
    return Call("make_lasting", "POST", "/make_lasting", fields, writes=True)


def mirror(**fields: Unpack[types.MirrorInput]) -> Call[types.MirrorOutput]:
    """Page through a project's memories, archived too, and their links."""
    return Call("mirror", "POST", "/mirror", fields)


def namespace_clear_standard(
    **fields: Unpack[types.NamespaceClearStandardInput],
) -> Call[types.NamespaceClearStandardOutput]:
    """Take a namespace's standard and policy away."""
    return Call("namespace_clear_standard", "DELETE", "/namespaces/{namespace}/standard", fields, writes=True)


def namespace_get_standard(
    **fields: Unpack[types.NamespaceGetStandardInput],
) -> Call[types.NamespaceGetStandardOutput]:
    """Show a namespace's standard, and the policy in force there."""
    return Call("namespace_get_standard", "GET", "/namespaces/{namespace}/standard", fields)


def namespace_set_standard(
    **fields: Unpack[types.NamespaceSetStandardInput],
) -> Call[types.NamespaceSetStandardOutput]:
    """Make a memory a namespace's standard, with an optional policy."""
    return Call("namespace_set_standard", "POST", "/namespaces/{namespace}/standard", fields, writes=True)


def namespaces(**fields: Unpack[types.NamespacesInput]) -> Call[types.NamespacesOutput]:
    """List the namespaces, fullest first."""
    return Call("namespaces", "GET", "/namespaces", fields)


def neighbourhood(**fields: Unpack[types.NeighbourhoodInput]) -> Call[types.NeighbourhoodOutput]:
    """List the links around a memory, or the newest, with their ends."""
    return Call("neighbourhood", "GET", "/neighbourhood", fields)


def note_bookmarks(**fields: Unpack[types.NoteBookmarksInput]) -> Call[types.NoteBookmarksOutput]:
    """Say how far you have extracted these conversations."""
    return Call("note_bookmarks", "POST", "/notes/bookmarks", fields)


def note_confirm(**fields: Unpack[types.NoteConfirmInput]) -> Call[types.NoteConfirmOutput]:
    """Confirm a note of yours, so that agents take it as your word."""
    return Call("note_confirm", "POST", "/notes/{id}/confirm", fields, writes=True)


def note_digest(**fields: Unpack[types.NoteDigestInput]) -> Call[types.NoteDigestOutput]:
    """Put a project's notes in one Markdown text."""
    return Call("note_digest", "GET", "/notes/digest", fields)


def note_extract(**fields: Unpack[types.NoteExtractInput]) -> Call[types.NoteExtractOutput]:
    """Find the notes in a stretch of a conversation, and store them."""
    return Call("note_extract", "POST", "/notes/extract", fields, writes=True)


def note_recall(**fields: Unpack[types.NoteRecallInput]) -> Call[types.NoteRecallOutput]:
    """Recall the project's decisions, conventions and other notes."""
    return Call("note_recall", "GET", "/notes/recall", fields)


def note_remember(**fields: Unpack[types.NoteRememberInput]) -> Call[types.NoteRememberOutput]:
    """Note a decision, architecture, convention, todo or issue."""
    return Call("note_remember", "POST", "/notes", fields, writes=True)


def note_resolve(**fields: Unpack[types.NoteResolveInput]) -> Call[types.NoteResolveOutput]:
    """Archive the notes that are done with, or bring them back."""
    return Call("note_resolve", "POST", "/notes/resolve", fields, writes=True)


def note_search_memories(
    **fields: Unpack[types.NoteSearchMemoriesInput],
) -> Call[types.NoteSearchMemoriesOutput]:
    """Find the project's notes, also by author or resolved."""
    return Call("note_search_memories", "GET", "/notes", fields)


def notify(**fields: Unpack[types.NotifyInput]) -> Call[types.NotifyOutput]:
    """Leave a message in another agent's inbox."""
    return Call("notify", "POST", "/notify", fields, writes=True)


def observe(**fields: Unpack[types.ObserveInput]) -> Call[types.ObserveOutput]:
    """Store events of an agent's session, each once."""
    return Call("observe", "POST", "/sessions/observations", fields, writes=True)


def offload(**fields: Unpack[types.OffloadInput]) -> Call[types.OffloadOutput]:
    """Put a long text aside, for a short id."""
    return Call("offload", "POST", "/offloads", fields, writes=True)


def overview(**fields: Unpack[types.OverviewInput]) -> Call[types.OverviewOutput]:
    """Count what you can see, by namespace, author, agent and day."""
    return Call("overview", "GET", "/overview", fields)


def pending_approve(**fields: Unpack[types.PendingApproveInput]) -> Call[types.PendingApproveOutput]:
    """Approve a held request, which then runs."""
    return Call("pending_approve", "POST", "/pending/{id}/approve", fields, writes=True)


def pending_get(**fields: Unpack[types.PendingGetInput]) -> Call[types.PendingGetOutput]:
    """Show one held request, with what it would do."""
    return Call("pending_get", "GET", "/pending/{id}", fields)


def pending_list(**fields: Unpack[types.PendingListInput]) -> PagedCall[types.PendingListOutput]:
    """List the requests that were held for approval, newest first."""
    return PagedCall("pending_list", "GET", "/pending", fields, paging="offset")


def pending_reject(**fields: Unpack[types.PendingRejectInput]) -> Call[types.PendingRejectOutput]:
    """Reject a held request, or withdraw your own."""
    return Call("pending_reject", "POST", "/pending/{id}/reject", fields, writes=True)


def persona(**fields: Unpack[types.PersonaInput]) -> Call[types.PersonaOutput]:
    """Read an entity's persona."""
    return Call("persona", "GET", "/persona", fields)


def persona_generate(**fields: Unpack[types.PersonaGenerateInput]) -> Call[types.PersonaGenerateOutput]:
    """Have the LLM write an entity's persona."""
    return Call("persona_generate", "POST", "/persona", fields, writes=True)


def pin_page(**fields: Unpack[types.PinPageInput]) -> Call[types.PinPageOutput]:
    """Pin a page, so that it starts every session and does not fade."""
    return Call("pin_page", "POST", "/page/pin", fields, writes=True)


def precedent_forget(**fields: Unpack[types.PrecedentForgetInput]) -> Call[types.PrecedentForgetOutput]:
    """Withdraw a remembered verdict, as its approver or an admin."""
    return Call("precedent_forget", "DELETE", "/precedents", fields, writes=True)


def precedent_list(**fields: Unpack[types.PrecedentListInput]) -> Call[types.PrecedentListOutput]:
    """List the verdicts that are remembered."""
    return Call("precedent_list", "GET", "/precedents", fields)


def principal_disable(**fields: Unpack[types.PrincipalDisableInput]) -> Call[types.PrincipalDisableOutput]:
    """End a principal's keys, tokens and streams at once."""
    return Call("principal_disable", "POST", "/principals/{principal}/disable", fields, writes=True)


def principal_enable(**fields: Unpack[types.PrincipalEnableInput]) -> Call[types.PrincipalEnableOutput]:
    """Let a disabled principal in again. It needs new keys."""
    return Call("principal_enable", "POST", "/principals/{principal}/enable", fields, writes=True)


def principal_list(**fields: Unpack[types.PrincipalListInput]) -> Call[types.PrincipalListOutput]:
    """List the principals, and what is settled about each."""
    return Call("principal_list", "GET", "/principals", fields)


def principal_set(**fields: Unpack[types.PrincipalSetInput]) -> Call[types.PrincipalSetOutput]:
    """Set a principal's position, clearance and bounds."""
    return Call("principal_set", "PUT", "/principals/{principal}", fields, writes=True)


def project_activity(**fields: Unpack[types.ProjectActivityInput]) -> Call[types.ProjectActivityOutput]:
    """List the projects with sessions, handoffs, proposals or chats."""
    return Call("project_activity", "GET", "/sessions/projects", fields)


def project_create(**fields: Unpack[types.ProjectCreateInput]) -> Call[types.ProjectCreateOutput]:
    """Give a namespace members, who share what they store there."""
    return Call("project_create", "POST", "/projects", fields, writes=True)


def project_delete(**fields: Unpack[types.ProjectDeleteInput]) -> Call[types.ProjectDeleteOutput]:
    """Dissolve a project. Its memories stay with their owners."""
    return Call("project_delete", "DELETE", "/projects/{name}", fields, writes=True)


def project_list(**fields: Unpack[types.ProjectListInput]) -> Call[types.ProjectListOutput]:
    """List your projects, or for an admin, all."""
    return Call("project_list", "GET", "/projects", fields)


def project_update(**fields: Unpack[types.ProjectUpdateInput]) -> Call[types.ProjectUpdateOutput]:
    """Change a project's members or defaults."""
    return Call("project_update", "PUT", "/projects/{name}", fields, writes=True)


def promote(**fields: Unpack[types.PromoteInput]) -> Call[types.PromoteOutput]:
    """Keep a memory for longer, or copy it to an ancestor namespace."""
    return Call("promote", "POST", "/memories/{id}/promote", fields, writes=True)


def proposal_approve(**fields: Unpack[types.ProposalApproveInput]) -> Call[types.ProposalApproveOutput]:
    """Write a proposal's page, unless that has changed since."""
    return Call("proposal_approve", "POST", "/proposals/{id}/approve", fields, writes=True)


def proposal_get(**fields: Unpack[types.ProposalGetInput]) -> Call[types.ProposalGetOutput]:
    """Read a proposal, with what it would change."""
    return Call("proposal_get", "GET", "/proposals/{id}", fields)


def proposal_list(**fields: Unpack[types.ProposalListInput]) -> Call[types.ProposalListOutput]:
    """List the proposals that wait."""
    return Call("proposal_list", "GET", "/proposals", fields)


def proposal_reject(**fields: Unpack[types.ProposalRejectInput]) -> Call[types.ProposalRejectOutput]:
    """Reject a proposal."""
    return Call("proposal_reject", "POST", "/proposals/{id}/reject", fields, writes=True)


def purge(**fields: Unpack[types.PurgeInput]) -> Call[types.PurgeOutput]:
    """Erase a text from every memory, old revision and archived row."""
    return Call("purge", "POST", "/purge", fields, writes=True)


def quality(**fields: Unpack[types.QualityInput]) -> PagedCall[types.QualityOutput]:
    """Find duplicate, contradicting, vague and stale memories."""
    return PagedCall("quality", "GET", "/quality", fields, paging="cursor")


def query(**fields: Unpack[types.QueryInput]) -> Call[types.QueryOutput]:
    """Search this project's pages, memories and past sessions."""
    return Call("query", "POST", "/query", fields)


def quota_set(**fields: Unpack[types.QuotaSetInput]) -> Call[types.QuotaSetOutput]:
    """Set a principal's limits, or as the operator, a tenant's."""
    return Call("quota_set", "PUT", "/quota", fields, writes=True)


def quota_status(**fields: Unpack[types.QuotaStatusInput]) -> Call[types.QuotaStatusOutput]:
    """Say how much of its quotas an agent, or each, has used."""
    return Call("quota_status", "POST", "/quota/status", fields)


def read_page(**fields: Unpack[types.ReadPageInput]) -> Call[types.ReadPageOutput]:
    """Read a page, by its path or as the best for a query."""
    return Call("read_page", "GET", "/page", fields)


def recall(**fields: Unpack[types.RecallInput]) -> PagedCall[types.RecallOutput]:
    """Recall the memories that best answer a question or topic."""
    return PagedCall("recall", "POST", "/recall", fields, paging="offset")


def recall_observations(
    **fields: Unpack[types.RecallObservationsInput],
) -> Call[types.RecallObservationsOutput]:
    """List what your recalls returned, and which of it was cited."""
    return Call("recall_observations", "POST", "/memory_recall_observations", fields)


def recent(**fields: Unpack[types.RecentInput]) -> Call[types.RecentOutput]:
    """List the pages and memories that changed last."""
    return Call("recent", "GET", "/pages", fields)


def redate(**fields: Unpack[types.RedateInput]) -> Call[types.RedateOutput]:
    """Mend the dates that a fast clock put in the future."""
    return Call("redate", "POST", "/redate", fields, writes=True)


def reembed(**fields: Unpack[types.ReembedInput]) -> Call[types.ReembedOutput]:
    """Embed what lacks vectors, or change the model. Call until `done`."""
    return Call("reembed", "POST", "/reembed", fields, writes=True)


def reflect(**fields: Unpack[types.ReflectInput]) -> Call[types.ReflectOutput]:
    """Store an insight, linked to its sources."""
    return Call("reflect", "POST", "/memory_reflect", fields, writes=True)


def reflection_origin(**fields: Unpack[types.ReflectionOriginInput]) -> Call[types.ReflectionOriginOutput]:
    """Say where a reflection was made."""
    return Call("reflection_origin", "POST", "/memory_reflection_origin", fields)


def remind(**fields: Unpack[types.RemindInput]) -> Call[types.RemindOutput]:
    """Find the few memories that clearly bear on a prompt, a file or a failure."""
    return Call("remind", "POST", "/sessions/remind", fields)


def reown(**fields: Unpack[types.ReownInput]) -> Call[types.ReownOutput]:
    """Hand memories to another owner. Authors and signatures stay."""
    return Call("reown", "POST", "/reown", fields, writes=True)


def replay(**fields: Unpack[types.ReplayInput]) -> Call[types.ReplayOutput]:
    """Read the transcripts that a memory came from."""
    return Call("replay", "POST", "/memory_replay", fields)


def repository_claim(**fields: Unpack[types.RepositoryClaimInput]) -> Call[types.RepositoryClaimOutput]:
    """Give a git repository its project for good."""
    return Call("repository_claim", "POST", "/repositories/claim", fields, writes=True)


def repository_find(**fields: Unpack[types.RepositoryFindInput]) -> Call[types.RepositoryFindOutput]:
    """Find the project of a git repository."""
    return Call("repository_find", "POST", "/repositories/find", fields)


def resolve(**fields: Unpack[types.ResolveInput]) -> Call[types.ResolveOutput]:
    """Settle a contradiction: one memory supersedes another, which is demoted."""
    return Call("resolve", "POST", "/resolve", fields, writes=True)


def revoke(**fields: Unpack[types.RevokeInput]) -> Call[types.RevokeOutput]:
    """Take back what `grant` gave."""
    return Call("revoke", "POST", "/memories/{id}/revoke", fields, writes=True)


def revoke_key(**fields: Unpack[types.RevokeKeyInput]) -> Call[types.RevokeKeyOutput]:
    """Revoke one of an agent's keys, or all, for good."""
    return Call("revoke_key", "DELETE", "/agents/{agent_id}/pubkey", fields, writes=True)


def routine_create(**fields: Unpack[types.RoutineCreateInput]) -> Call[types.RoutineCreateOutput]:
    """Draft a routine: actions and edges, with {{parameters}}."""
    return Call("routine_create", "POST", "/routines", fields, writes=True)


def routine_freeze(**fields: Unpack[types.RoutineFreezeInput]) -> Call[types.RoutineFreezeOutput]:
    """Sign your routine, so that it can be run."""
    return Call("routine_freeze", "POST", "/routines/{id}/freeze", fields, writes=True)


def routine_list(**fields: Unpack[types.RoutineListInput]) -> Call[types.RoutineListOutput]:
    """List a namespace's routines, newest first."""
    return Call("routine_list", "GET", "/routines", fields)


def routine_run(**fields: Unpack[types.RoutineRunInput]) -> Call[types.RoutineRunOutput]:
    """Create all of a frozen routine's actions, or none."""
    return Call("routine_run", "POST", "/routines/{routine_id}/run", fields, writes=True)


def routine_status(**fields: Unpack[types.RoutineStatusInput]) -> Call[types.RoutineStatusOutput]:
    """Show a run, and how far its actions have come."""
    return Call("routine_status", "GET", "/runs/{run_id}", fields)


def rule_list(**fields: Unpack[types.RuleListInput]) -> Call[types.RuleListOutput]:
    """List the agent-action rules."""
    return Call("rule_list", "POST", "/memory_rule_list", fields)


def rule_put(**fields: Unpack[types.RulePutInput]) -> Call[types.RulePutOutput]:
    """Store a version of a rule that the operator's key has signed."""
    return Call("rule_put", "PUT", "/rules", fields, writes=True)


def search(**fields: Unpack[types.SearchInput]) -> Call[types.SearchOutput]:
    """Find the memories that have all of these words."""
    return Call("search", "GET", "/search", fields)


def session_begin(**fields: Unpack[types.SessionBeginInput]) -> Call[types.SessionBeginOutput]:
    """Brief a session that starts, and give it the handoff that waits."""
    return Call("session_begin", "POST", "/sessions/begin", fields, writes=True)


def session_delete(**fields: Unpack[types.SessionDeleteInput]) -> Call[types.SessionDeleteOutput]:
    """Erase a session, with its page, observations and handoffs."""
    return Call("session_delete", "DELETE", "/sessions", fields, writes=True)


def session_get(**fields: Unpack[types.SessionGetInput]) -> Call[types.SessionGetOutput]:
    """Read what was captured of a session."""
    return Call("session_get", "GET", "/sessions/observations", fields)


def session_list(**fields: Unpack[types.SessionListInput]) -> Call[types.SessionListOutput]:
    """List a project's sessions, the last changed first."""
    return Call("session_list", "GET", "/sessions", fields)


def session_start(**fields: Unpack[types.SessionStartInput]) -> Call[types.SessionStartOutput]:
    """Load the most important recent memories to start a session."""
    return Call("session_start", "POST", "/session/start", fields)


def share(**fields: Unpack[types.ShareInput]) -> Call[types.ShareOutput]:
    """Give another agent a copy of a memory."""
    return Call("share", "POST", "/share", fields, writes=True)


def signal_ack(**fields: Unpack[types.SignalAckInput]) -> Call[types.SignalAckOutput]:
    """Tell a signal's sender that you have dealt with it."""
    return Call("signal_ack", "POST", "/signals/{id}/ack", fields, writes=True)


def signal_inbox(**fields: Unpack[types.SignalInboxInput]) -> Call[types.SignalInboxOutput]:
    """List the signals for you or for all, newest first."""
    return Call("signal_inbox", "GET", "/signals", fields)


def signal_read(**fields: Unpack[types.SignalReadInput]) -> Call[types.SignalReadOutput]:
    """Read a signal, check its signature, and note that you have."""
    return Call("signal_read", "POST", "/signals/{id}/read", fields)


def signal_send(**fields: Unpack[types.SignalSendInput]) -> Call[types.SignalSendOutput]:
    """Send a signed signal to one agent, or to a whole namespace."""
    return Call("signal_send", "POST", "/signals", fields, writes=True)


def signal_thread(**fields: Unpack[types.SignalThreadInput]) -> Call[types.SignalThreadOutput]:
    """List the signals of one conversation, oldest first."""
    return Call("signal_thread", "GET", "/signals/thread", fields)


def skill_compositional_context(
    **fields: Unpack[types.SkillCompositionalContextInput],
) -> Call[types.SkillCompositionalContextOutput]:
    """Read a skill with its reflections."""
    return Call("skill_compositional_context", "POST", "/skill/{skill_id}/compose", fields)


def skill_export(**fields: Unpack[types.SkillExportInput]) -> Call[types.SkillExportOutput]:
    """Get all of a skill's files."""
    return Call("skill_export", "POST", "/skill/{skill_id}/export", fields)


def skill_get(**fields: Unpack[types.SkillGetInput]) -> Call[types.SkillGetOutput]:
    """Read a skill."""
    return Call("skill_get", "GET", "/skill/{skill_id}", fields)


def skill_list(**fields: Unpack[types.SkillListInput]) -> Call[types.SkillListOutput]:
    """List the current skills."""
    return Call("skill_list", "GET", "/skill/list", fields)


def skill_promote_from_reflection(
    **fields: Unpack[types.SkillPromoteFromReflectionInput],
) -> Call[types.SkillPromoteFromReflectionOutput]:
    """Make a skill of a reflection."""
    return Call(
        "skill_promote_from_reflection", "POST", "/skill/{reflection_id}/promote", fields, writes=True
    )


def skill_register(**fields: Unpack[types.SkillRegisterInput]) -> Call[types.SkillRegisterOutput]:
    """Add a skill, or a version of one."""
    return Call("skill_register", "POST", "/skill/register", fields, writes=True)


def skill_resource(**fields: Unpack[types.SkillResourceInput]) -> Call[types.SkillResourceOutput]:
    """Read a skill's file."""
    return Call("skill_resource", "GET", "/skill/{skill_id}/resource", fields)


def smart_load(**fields: Unpack[types.SmartLoadInput]) -> Call[types.SmartLoadOutput]:
    """Pick the family that fits an intent, and load its memories."""
    return Call("smart_load", "POST", "/memory_smart_load", fields)


def stats(**fields: Unpack[types.StatsInput]) -> Call[types.StatsOutput]:
    """Count memories by tier and namespace."""
    return Call("stats", "GET", "/stats", fields)


def status(**fields: Unpack[types.StatusInput]) -> Call[types.StatusOutput]:
    """Show what a project has, and what was learnt lately."""
    return Call("status", "GET", "/sessions/status", fields)


def store(**fields: Unpack[types.StoreInput]) -> Call[types.StoreOutput]:
    """Store a memory."""
    return Call("store", "POST", "/memories", fields, writes=True)


def subscribe(**fields: Unpack[types.SubscribeInput]) -> Call[types.SubscribeOutput]:
    """Have the events that you may see posted to a URL."""
    return Call("subscribe", "POST", "/subscriptions", fields, writes=True)


def subscription_dlq_list(
    **fields: Unpack[types.SubscriptionDlqListInput],
) -> Call[types.SubscriptionDlqListOutput]:
    """List the events that your webhooks did not take."""
    return Call("subscription_dlq_list", "POST", "/memory_subscription_dlq_list", fields)


def subscription_redeliver(
    **fields: Unpack[types.SubscriptionRedeliverInput],
) -> Call[types.SubscriptionRedeliverOutput]:
    """Send a webhook's dead letters again, or all since some time."""
    return Call(
        "subscription_redeliver", "POST", "/subscriptions/{subscription_id}/redeliver", fields, writes=True
    )


def subscription_replay(
    **fields: Unpack[types.SubscriptionReplayInput],
) -> PagedCall[types.SubscriptionReplayOutput]:
    """List a webhook's events from some time on, oldest first."""
    return PagedCall("subscription_replay", "POST", "/memory_subscription_replay", fields, paging="after")


def suggest_tags(**fields: Unpack[types.SuggestTagsInput]) -> Call[types.SuggestTagsOutput]:
    """Have the LLM suggest tags, and change nothing."""
    return Call("suggest_tags", "POST", "/auto_tag", fields)


def tenant_create(**fields: Unpack[types.TenantCreateInput]) -> Call[types.TenantCreateOutput]:
    """Make a tenant, which shares nothing with any other."""
    return Call("tenant_create", "POST", "/tenants", fields, writes=True)


def tenant_erase(**fields: Unpack[types.TenantEraseInput]) -> Call[types.TenantEraseOutput]:
    """Erase a tenant and all that it stored, for good."""
    return Call("tenant_erase", "DELETE", "/tenants/{name}", fields, writes=True)


def tenant_export(**fields: Unpack[types.TenantExportInput]) -> PagedCall[types.TenantExportOutput]:
    """Export every row of a tenant, as JSON Lines or page by page."""
    return PagedCall("tenant_export", "GET", "/tenants/{name}/export", fields, paging="cursor")


def tenant_list(**fields: Unpack[types.TenantListInput]) -> Call[types.TenantListOutput]:
    """List the tenants."""
    return Call("tenant_list", "GET", "/tenants", fields)


def tenant_resume(**fields: Unpack[types.TenantResumeInput]) -> Call[types.TenantResumeOutput]:
    """End a suspension."""
    return Call("tenant_resume", "POST", "/tenants/{name}/resume", fields, writes=True)


def tenant_suspend(**fields: Unpack[types.TenantSuspendInput]) -> Call[types.TenantSuspendOutput]:
    """Refuse a tenant's callers, and keep its data."""
    return Call("tenant_suspend", "POST", "/tenants/{name}/suspend", fields, writes=True)


def tools_list(**fields: Unpack[types.ToolsListInput]) -> Call[types.ToolsListOutput]:
    """List the MCP tools of a profile."""
    return Call("tools_list", "GET", "/tools/list", fields)


def transcript_store(**fields: Unpack[types.TranscriptStoreInput]) -> Call[types.TranscriptStoreOutput]:
    """Store a conversation, for `replay`."""
    return Call("transcript_store", "POST", "/transcripts", fields, writes=True)


def undo_edit(**fields: Unpack[types.UndoEditInput]) -> Call[types.UndoEditOutput]:
    """Undo the last edit of a title, text or tags."""
    return Call("undo_edit", "POST", "/memories/{id}/undo", fields, writes=True)


def unlink(**fields: Unpack[types.UnlinkInput]) -> Call[types.UnlinkOutput]:
    """Remove the links from one memory to another."""
    return Call("unlink", "DELETE", "/links", fields, writes=True)


def unsubscribe(**fields: Unpack[types.UnsubscribeInput]) -> Call[types.UnsubscribeOutput]:
    """Remove a webhook, with its dead letters."""
    return Call("unsubscribe", "DELETE", "/subscriptions", fields, writes=True)


def update(**fields: Unpack[types.UpdateInput]) -> Call[types.UpdateOutput]:
    """Change some fields of a memory, and keep the rest."""
    return Call("update", "PUT", "/memories/{id}", fields, writes=True)


def user_context(**fields: Unpack[types.UserContextInput]) -> Call[types.UserContextOutput]:
    """Say who an end user is and what bears on a query, ready for a prompt."""
    return Call("user_context", "POST", "/users/{user_id}/context", fields)


def user_erase(**fields: Unpack[types.UserEraseInput]) -> Call[types.UserEraseOutput]:
    """Erase all of an end user's memories for good, at every site."""
    return Call("user_erase", "DELETE", "/users/{user_id}", fields, writes=True)


def user_export(**fields: Unpack[types.UserExportInput]) -> Call[types.UserExportOutput]:
    """Export all of an end user's memories, with their history and links."""
    return Call("user_export", "GET", "/users/{user_id}/export", fields)


def user_list(**fields: Unpack[types.UserListInput]) -> PagedCall[types.UserListOutput]:
    """List the end users who have memories that you can read."""
    return PagedCall("user_list", "GET", "/users", fields, paging="cursor")


def user_messages(**fields: Unpack[types.UserMessagesInput]) -> Call[types.UserMessagesOutput]:
    """Remember an end user's messages, and the facts in them."""
    return Call("user_messages", "POST", "/users/{user_id}/messages", fields, writes=True)


def user_token(**fields: Unpack[types.UserTokenInput]) -> Call[types.UserTokenOutput]:
    """Make a short-lived token that acts for one end user."""
    return Call("user_token", "POST", "/users/{user_id}/token", fields, writes=True)


def verify(**fields: Unpack[types.VerifyInput]) -> Call[types.VerifyOutput]:
    """Check a link's signature."""
    return Call("verify", "POST", "/links/verify", fields)


def verify_audit_trail(**fields: Unpack[types.VerifyAuditTrailInput]) -> Call[types.VerifyAuditTrailOutput]:
    """Check the journal, and every row against it."""
    return Call("verify_audit_trail", "GET", "/audit/verify", fields)


def verify_signed_events_chain(
    **fields: Unpack[types.VerifySignedEventsChainInput],
) -> Call[types.VerifySignedEventsChainOutput]:
    """Check the journal's hashes and signatures."""
    return Call("verify_signed_events_chain", "GET", "/audit/verify-chain", fields)


def whoami(**fields: Unpack[types.WhoamiInput]) -> Call[types.WhoamiOutput]:
    """Say whom the store takes you for."""
    return Call("whoami", "GET", "/whoami", fields)


def workstream_append(**fields: Unpack[types.WorkstreamAppendInput]) -> Call[types.WorkstreamAppendOutput]:
    """Add to a workstream's ledger, each entry once."""
    return Call("workstream_append", "POST", "/workstreams/{id}/ledger", fields, writes=True)


def workstream_ledger(**fields: Unpack[types.WorkstreamLedgerInput]) -> Call[types.WorkstreamLedgerOutput]:
    """Read the end of a workstream's ledger."""
    return Call("workstream_ledger", "GET", "/workstreams/ledger", fields)


def workstream_list(**fields: Unpack[types.WorkstreamListInput]) -> Call[types.WorkstreamListOutput]:
    """List a project's workstreams."""
    return Call("workstream_list", "GET", "/workstreams", fields)


def workstream_open(**fields: Unpack[types.WorkstreamOpenInput]) -> Call[types.WorkstreamOpenOutput]:
    """Find a workstream by its name, or make it."""
    return Call("workstream_open", "POST", "/workstreams", fields, writes=True)


def write_page(**fields: Unpack[types.WritePageInput]) -> Call[types.WritePageOutput]:
    """Write a Markdown page. Its old text stays in its history."""
    return Call("write_page", "PUT", "/page", fields, writes=True)
