// Generated from openapi/openapi.json by sdk/generate.sh. Do not edit.

import type * as types from "./types.js";

export interface Operations {
  /** Make an action wait for another, or for a checkpoint. */
  action_add_edge: { input: types.ActionAddEdgeInput; output: types.ActionAddEdgeOutput };
  /** Lease the next runnable action, or wait for one. */
  action_claim: { input: types.ActionClaimInput; output: types.ActionClaimOutput };
  /** Add a piece of work for an agent to claim. */
  action_create: { input: types.ActionCreateInput; output: types.ActionCreateOutput };
  /** List an action's edges, in both directions. */
  action_edges: { input: types.ActionEdgesInput; output: types.ActionEdgesOutput };
  /** List the actions that can be claimed now, best first. */
  action_frontier: { input: types.ActionFrontierInput; output: types.ActionFrontierOutput };
  /** Read an action, and what it still waits for. */
  action_get: { input: types.ActionGetInput; output: types.ActionGetOutput };
  /** List a namespace's newest actions, with their edges and checkpoints. */
  action_graph: { input: types.ActionGraphInput; output: types.ActionGraphOutput };
  /** List actions, newest first. */
  action_list: { input: types.ActionListInput; output: types.ActionListOutput };
  /** Show the action that you would get, and claim nothing. */
  action_next: { input: types.ActionNextInput; output: types.ActionNextOutput };
  /** Move an action on: claimed, in_progress, then done or failed. */
  action_transition: { input: types.ActionTransitionInput; output: types.ActionTransitionOutput };
  /** List the registered agents and their keys. */
  agent_list: { input: types.AgentListInput; output: types.AgentListOutput };
  /** Register an agent, so that keys can be bound to it. */
  agent_register: { input: types.AgentRegisterInput; output: types.AgentRegisterOutput };
  /** Issue an API key to a principal. */
  api_key_create: { input: types.ApiKeyCreateInput; output: types.ApiKeyCreateOutput };
  /** List the API keys, without their secrets. */
  api_key_list: { input: types.ApiKeyListInput; output: types.ApiKeyListOutput };
  /** End an API key now, for good. */
  api_key_revoke: { input: types.ApiKeyRevokeInput; output: types.ApiKeyRevokeOutput };
  /** Issue a key like this one, and let this one expire. */
  api_key_rotate: { input: types.ApiKeyRotateInput; output: types.ApiKeyRotateOutput };
  /** Approve or reject a held request. */
  approval_decide: { input: types.ApprovalDecideInput; output: types.ApprovalDecideOutput };
  /** Move memories to the archive. */
  archive: { input: types.ArchiveInput; output: types.ArchiveOutput };
  /** List archived and expired memories, latest first. */
  archive_list: { input: types.ArchiveListInput; output: types.ArchiveListOutput };
  /** Erase archived memories for good. */
  archive_purge: { input: types.ArchivePurgeInput; output: types.ArchivePurgeOutput };
  /** Bring a memory back from the archive. */
  archive_restore: { input: types.ArchiveRestoreInput; output: types.ArchiveRestoreOutput };
  /** Count archived memories by namespace. */
  archive_stats: { input: types.ArchiveStatsInput; output: types.ArchiveStatsOutput };
  /** Have the LLM split a memory into facts. */
  atomise: { input: types.AtomiseInput; output: types.AtomiseOutput };
  /** List the journal's entries, newest first. */
  audit: { input: types.AuditInput; output: types.AuditOutput };
  /** Sign where the journal ends, to keep elsewhere. */
  audit_head: { input: types.AuditHeadInput; output: types.AuditHeadOutput };
  /** Consolidate your short- and mid-term memories that share a tag. */
  auto_consolidate: { input: types.AutoConsolidateInput; output: types.AutoConsolidateOutput };
  /** Propose changes to pages from an ended session, for approval. */
  auto_improve: { input: types.AutoImproveInput; output: types.AutoImproveOutput };
  /** Have the LLM add tags to a memory. */
  auto_tag: { input: types.AutoTagInput; output: types.AutoTagOutput };
  /** Add a public key with which an agent signs. */
  bind_key: { input: types.BindKeyInput; output: types.BindKeyOutput };
  /** Read what a new session here is told, and accept nothing. */
  briefing: { input: types.BriefingInput; output: types.BriefingOutput };
  /** List the last changed memories, or rank them as recall would. */
  browse: { input: types.BrowseInput; output: types.BrowseOutput };
  /** Store up to 1000 memories, with a result for each. */
  bulk_store: { input: types.BulkStoreInput; output: types.BulkStoreOutput };
  /** Compare derived and given confidence. */
  calibrate_confidence: { input: types.CalibrateConfidenceInput; output: types.CalibrateConfidenceOutput };
  /** Say what this server can do, and describe the tools that are not listed. */
  capabilities: { input: types.CapabilitiesInput; output: types.CapabilitiesOutput };
  /** Store one turn of a chat, once. */
  capture_turn: { input: types.CaptureTurnInput; output: types.CaptureTurnOutput };
  /** Ask whether the rules allow a command or another action. */
  check_agent_action: { input: types.CheckAgentActionInput; output: types.CheckAgentActionOutput };
  /** Find the stored memory that is most like a text. */
  check_duplicate: { input: types.CheckDuplicateInput; output: types.CheckDuplicateOutput };
  /** Make a gate for actions to wait at. */
  checkpoint_create: { input: types.CheckpointCreateInput; output: types.CheckpointCreateOutput };
  /** List a namespace's checkpoints, newest first. */
  checkpoint_query: { input: types.CheckpointQueryInput; output: types.CheckpointQueryOutput };
  /** Resolve or reject a checkpoint, once, with a signed verdict. */
  checkpoint_resolve: { input: types.CheckpointResolveInput; output: types.CheckpointResolveOutput };
  /** Read a checkpoint, and check the signature on its verdict. */
  checkpoint_verify: { input: types.CheckpointVerifyInput; output: types.CheckpointVerifyOutput };
  /** Show the peers, for the SDK of ai-memory 0.10. */
  cluster: { input: types.ClusterInput; output: types.ClusterOutput };
  /** End a conflict, by choosing the version to keep. */
  conflict_resolve: { input: types.ConflictResolveInput; output: types.ConflictResolveOutput };
  /** List the memories whose edits at two sites contradict. */
  conflicts: { input: types.ConflictsInput; output: types.ConflictsOutput };
  /** Replace the memories in `ids` with one, or else turn a session into pages. */
  consolidate: { input: types.ConsolidateInput; output: types.ConsolidateOutput };
  /** List a topic's memories, and those of them that may disagree. */
  contradictions: { input: types.ContradictionsInput; output: types.ContradictionsOutput };
  /** Read the mined turns of a conversation, in order. */
  conversation_get: { input: types.ConversationGetInput; output: types.ConversationGetOutput };
  /** List the conversations that were mined or extracted. */
  conversation_list: { input: types.ConversationListInput; output: types.ConversationListOutput };
  /** Run a pass of the curator now. */
  curate: { input: types.CurateInput; output: types.CurateOutput };
  /** Undo steps of the curator. */
  curator_rollback: { input: types.CuratorRollbackInput; output: types.CuratorRollbackOutput };
  /** List what the curator has done, newest first. */
  curator_steps: { input: types.CuratorStepsInput; output: types.CuratorStepsOutput };
  /** Erase a memory for good, with its history and links. */
  delete: { input: types.DeleteInput; output: types.DeleteOutput };
  /** Erase a page for good. A session's takes what was captured along. */
  delete_page: { input: types.DeletePageInput; output: types.DeletePageOutput };
  /** List the reflections on a memory. */
  dependents_of_invalidated: {
    input: types.DependentsOfInvalidatedInput;
    output: types.DependentsOfInvalidatedOutput;
  };
  /** Read an offloaded text. */
  deref: { input: types.DerefInput; output: types.DerefOutput };
  /** Ask the LLM if two memories contradict. */
  detect_contradiction: { input: types.DetectContradictionInput; output: types.DetectContradictionOutput };
  /** Check the store, its isolation and its keys. */
  doctor: { input: types.DoctorInput; output: types.DoctorOutput };
  /** Erase every part of a document for good. */
  document_delete: { input: types.DocumentDeleteInput; output: types.DocumentDeleteOutput };
  /** Read a whole document. */
  document_get: { input: types.DocumentGetInput; output: types.DocumentGetOutput };
  /** List documents. */
  document_list: { input: types.DocumentListInput; output: types.DocumentListOutput };
  /** Store a long text in parts, in place of any with its title. */
  document_store: { input: types.DocumentStoreInput; output: types.DocumentStoreOutput };
  /** Find an entity by any of its names, in any case. */
  entity_get_by_alias: { input: types.EntityGetByAliasInput; output: types.EntityGetByAliasOutput };
  /** Name a person, system or thing, or give it more aliases. */
  entity_register: { input: types.EntityRegisterInput; output: types.EntityRegisterOutput };
  /** List what has happened, oldest first. */
  events: { input: types.EventsInput; output: types.EventsOutput };
  /** Have the LLM suggest search terms. */
  expand_query: { input: types.ExpandQueryInput; output: types.ExpandQueryOutput };
  /** Pack a memory's signed history, to verify offline. */
  export_forensic_bundle: {
    input: types.ExportForensicBundleInput;
    output: types.ExportForensicBundleOutput;
  };
  /** Read a page of what `GET /export` streams as one document. */
  export_page: { input: types.ExportPageInput; output: types.ExportPageOutput };
  /** Render a reflection as a file's text. */
  export_reflection: { input: types.ExportReflectionInput; output: types.ExportReflectionOutput };
  /** Make this the home of a lost site's records in one tenant. */
  federation_adopt: { input: types.FederationAdoptInput; output: types.FederationAdoptOutput };
  /** List the records that were refused, and why. */
  federation_quarantine: { input: types.FederationQuarantineInput; output: types.FederationQuarantineOutput };
  /** Catch up with each peer now, and exchange what still differs. */
  federation_repair: { input: types.FederationRepairInput; output: types.FederationRepairOutput };
  /** Show each peer's reachability, lag and quarantine. */
  federation_status: { input: types.FederationStatusInput; output: types.FederationStatusOutput };
  /** Compare digests with each peer. */
  federation_verify: { input: types.FederationVerifyInput; output: types.FederationVerifyOutput };
  /** Say whether a page helped, or is stale or wrong. */
  feedback: { input: types.FeedbackInput; output: types.FeedbackOutput };
  /** End a session whose agent did not, with its page and handoff. */
  finalize_session: { input: types.FinalizeSessionInput; output: types.FinalizeSessionOutput };
  /** Find how two memories are connected, shortest path first. */
  find_paths: { input: types.FindPathsInput; output: types.FindPathsOutput };
  /** Move the memories that match to the archive. */
  forget: { input: types.ForgetInput; output: types.ForgetOutput };
  /** Archive the episodic pages that have faded. */
  forget_sweep: { input: types.ForgetSweepInput; output: types.ForgetSweepOutput };
  /** Move expired memories to the archive now. */
  gc: { input: types.GcInput; output: types.GcOutput };
  /** Read one memory, with its links. */
  get: { input: types.GetInput; output: types.GetOutput };
  /** List a memory's links, in both directions. */
  get_links: { input: types.GetLinksInput; output: types.GetLinksOutput };
  /** Show the namespaces as a tree, with how many memories each has. */
  get_taxonomy: { input: types.GetTaxonomyInput; output: types.GetTaxonomyOutput };
  /** Let another principal read, or also correct, one memory. */
  grant: { input: types.GrantInput; output: types.GrantOutput };
  /** Open a namespace to a principal, and confine it to its grants. */
  grant_add: { input: types.GrantAddInput; output: types.GrantAddOutput };
  /** List the namespace grants. */
  grant_list: { input: types.GrantListInput; output: types.GrantListOutput };
  /** Take a namespace grant back. The principal stays confined. */
  grant_remove: { input: types.GrantRemoveInput; output: types.GrantRemoveOutput };
  /** Take the handoff that waits, unless the session's start did. */
  handoff_accept: { input: types.HandoffAcceptInput; output: types.HandoffAcceptOutput };
  /** Leave a note for the next session in this project. */
  handoff_begin: { input: types.HandoffBeginInput; output: types.HandoffBeginOutput };
  /** Withdraw an open handoff. */
  handoff_cancel: { input: types.HandoffCancelInput; output: types.HandoffCancelOutput };
  /** List handoffs, and accept none. */
  handoff_list: { input: types.HandoffListInput; output: types.HandoffListOutput };
  /** Check that the store can be written. */
  health: { input: types.HealthInput; output: types.HealthOutput };
  /** List what a memory said at each version, newest first. */
  history: { input: types.HistoryInput; output: types.HistoryOutput };
  /** List the hooks that this process has loaded. */
  hook_list: { input: types.HookListInput; output: types.HookListOutput };
  /** Merge an export of up to 1000 memories into the store. */
  import: { input: types.ImportInput; output: types.ImportOutput };
  /** Store dated memories under keys of yours, each once. */
  import_keyed: { input: types.ImportKeyedInput; output: types.ImportKeyedOutput };
  /** Read the messages that were left for you, newest first. */
  inbox: { input: types.InboxInput; output: types.InboxOutput };
  /** Store a text as the facts in it. */
  ingest_multistep: { input: types.IngestMultistepInput; output: types.IngestMultistepOutput };
  /** Read a live or archived memory, with what you may do to it. */
  inspect: { input: types.InspectInput; output: types.InspectOutput };
  /** Check and list the succession of an agent's signing keys. */
  key_lineage: { input: types.KeyLineageInput; output: types.KeyLineageOutput };
  /** Add a signed record to the succession of an agent's keys. */
  key_lineage_add: { input: types.KeyLineageAddInput; output: types.KeyLineageAddOutput };
  /** End a link, and keep it as history. */
  kg_invalidate: { input: types.KgInvalidateInput; output: types.KgInvalidateOutput };
  /** Follow a memory's links outward, nearest first. */
  kg_query: { input: types.KgQueryInput; output: types.KgQueryOutput };
  /** List a memory's outward links by when they began to hold, ended ones too. */
  kg_timeline: { input: types.KgTimelineInput; output: types.KgTimelineOutput };
  /** Take an action's lease, if it is free or yours. */
  lease_acquire: { input: types.LeaseAcquireInput; output: types.LeaseAcquireOutput };
  /** Say who holds an action's lease. */
  lease_get: { input: types.LeaseGetInput; output: types.LeaseGetOutput };
  /** Give up your lease, which returns the action to the frontier. */
  lease_release: { input: types.LeaseReleaseInput; output: types.LeaseReleaseOutput };
  /** Extend your lease before it runs out. */
  lease_renew: { input: types.LeaseRenewInput; output: types.LeaseRenewOutput };
  /** Trace what a memory was derived from, or what was derived from it. */
  lineage: { input: types.LineageInput; output: types.LineageOutput };
  /** Relate one memory to another. */
  link: { input: types.LinkInput; output: types.LinkOutput };
  /** Find stale, wrong, duplicate and contradicting pages, and broken links. */
  lint: { input: types.LintInput; output: types.LintOutput };
  /** List memories by priority, then by latest update. */
  list: { input: types.ListInput; output: types.ListOutput };
  /** List your webhooks, and how their deliveries go. */
  list_subscriptions: { input: types.ListSubscriptionsInput; output: types.ListSubscriptionsOutput };
  /** Name the LLM, and say what the tenant has spent on it today. */
  llm_status: { input: types.LlmStatusInput; output: types.LlmStatusOutput };
  /** Load the memories whose metadata.family is this family. */
  load_family: { input: types.LoadFamilyInput; output: types.LoadFamilyOutput };
  /** Keep for good the memories that an earlier release made mid-term, expired ones too. */
  make_lasting: { input: types.MakeLastingInput; output: types.MakeLastingOutput };
  /** Page through a project's memories, archived too, and their links. */
  mirror: { input: types.MirrorInput; output: types.MirrorOutput };
  /** Take a namespace's standard and policy away. */
  namespace_clear_standard: {
    input: types.NamespaceClearStandardInput;
    output: types.NamespaceClearStandardOutput;
  };
  /** Show a namespace's standard, and the policy in force there. */
  namespace_get_standard: {
    input: types.NamespaceGetStandardInput;
    output: types.NamespaceGetStandardOutput;
  };
  /** Make a memory a namespace's standard, with an optional policy. */
  namespace_set_standard: {
    input: types.NamespaceSetStandardInput;
    output: types.NamespaceSetStandardOutput;
  };
  /** List the namespaces, fullest first. */
  namespaces: { input: types.NamespacesInput; output: types.NamespacesOutput };
  /** List the links around a memory, or the newest, with their ends. */
  neighbourhood: { input: types.NeighbourhoodInput; output: types.NeighbourhoodOutput };
  /** Say how far you have extracted these conversations. */
  note_bookmarks: { input: types.NoteBookmarksInput; output: types.NoteBookmarksOutput };
  /** Confirm a note of yours, so that agents take it as your word. */
  note_confirm: { input: types.NoteConfirmInput; output: types.NoteConfirmOutput };
  /** Put a project's notes in one Markdown text. */
  note_digest: { input: types.NoteDigestInput; output: types.NoteDigestOutput };
  /** Find the notes in a stretch of a conversation, and store them. */
  note_extract: { input: types.NoteExtractInput; output: types.NoteExtractOutput };
  /** Recall the project's decisions, conventions and other notes. */
  note_recall: { input: types.NoteRecallInput; output: types.NoteRecallOutput };
  /** Note a decision, architecture, convention, todo or issue. */
  note_remember: { input: types.NoteRememberInput; output: types.NoteRememberOutput };
  /** Archive the notes that are done with, or bring them back. */
  note_resolve: { input: types.NoteResolveInput; output: types.NoteResolveOutput };
  /** Find the project's notes, also by author or resolved. */
  note_search_memories: { input: types.NoteSearchMemoriesInput; output: types.NoteSearchMemoriesOutput };
  /** Leave a message in another agent's inbox. */
  notify: { input: types.NotifyInput; output: types.NotifyOutput };
  /** Store events of an agent's session, each once. */
  observe: { input: types.ObserveInput; output: types.ObserveOutput };
  /** Put a long text aside, for a short id. */
  offload: { input: types.OffloadInput; output: types.OffloadOutput };
  /** Count what you can see, by namespace, author, agent and day. */
  overview: { input: types.OverviewInput; output: types.OverviewOutput };
  /** Approve a held request, which then runs. */
  pending_approve: { input: types.PendingApproveInput; output: types.PendingApproveOutput };
  /** Show one held request, with what it would do. */
  pending_get: { input: types.PendingGetInput; output: types.PendingGetOutput };
  /** List the requests that were held for approval, newest first. */
  pending_list: { input: types.PendingListInput; output: types.PendingListOutput };
  /** Reject a held request, or withdraw your own. */
  pending_reject: { input: types.PendingRejectInput; output: types.PendingRejectOutput };
  /** Read an entity's persona. */
  persona: { input: types.PersonaInput; output: types.PersonaOutput };
  /** Have the LLM write an entity's persona. */
  persona_generate: { input: types.PersonaGenerateInput; output: types.PersonaGenerateOutput };
  /** Pin a page, so that it starts every session and does not fade. */
  pin_page: { input: types.PinPageInput; output: types.PinPageOutput };
  /** Withdraw a remembered verdict, as its approver or an admin. */
  precedent_forget: { input: types.PrecedentForgetInput; output: types.PrecedentForgetOutput };
  /** List the verdicts that are remembered. */
  precedent_list: { input: types.PrecedentListInput; output: types.PrecedentListOutput };
  /** End a principal's keys, tokens and streams at once. */
  principal_disable: { input: types.PrincipalDisableInput; output: types.PrincipalDisableOutput };
  /** Let a disabled principal in again. It needs new keys. */
  principal_enable: { input: types.PrincipalEnableInput; output: types.PrincipalEnableOutput };
  /** List the principals, and what is settled about each. */
  principal_list: { input: types.PrincipalListInput; output: types.PrincipalListOutput };
  /** Set a principal's position, clearance and bounds. */
  principal_set: { input: types.PrincipalSetInput; output: types.PrincipalSetOutput };
  /** List the projects with sessions, handoffs, proposals or chats. */
  project_activity: { input: types.ProjectActivityInput; output: types.ProjectActivityOutput };
  /** Give a namespace members, who share what they store there. */
  project_create: { input: types.ProjectCreateInput; output: types.ProjectCreateOutput };
  /** Dissolve a project. Its memories stay with their owners. */
  project_delete: { input: types.ProjectDeleteInput; output: types.ProjectDeleteOutput };
  /** List your projects, or for an admin, all. */
  project_list: { input: types.ProjectListInput; output: types.ProjectListOutput };
  /** Change a project's members or defaults. */
  project_update: { input: types.ProjectUpdateInput; output: types.ProjectUpdateOutput };
  /** Keep a memory for longer, or copy it to an ancestor namespace. */
  promote: { input: types.PromoteInput; output: types.PromoteOutput };
  /** Write a proposal's page, unless that has changed since. */
  proposal_approve: { input: types.ProposalApproveInput; output: types.ProposalApproveOutput };
  /** Read a proposal, with what it would change. */
  proposal_get: { input: types.ProposalGetInput; output: types.ProposalGetOutput };
  /** List the proposals that wait. */
  proposal_list: { input: types.ProposalListInput; output: types.ProposalListOutput };
  /** Reject a proposal. */
  proposal_reject: { input: types.ProposalRejectInput; output: types.ProposalRejectOutput };
  /** Erase a text from every memory, old revision and archived row. */
  purge: { input: types.PurgeInput; output: types.PurgeOutput };
  /** Find duplicate, contradicting, vague and stale memories. */
  quality: { input: types.QualityInput; output: types.QualityOutput };
  /** Search this project's pages, memories and past sessions. */
  query: { input: types.QueryInput; output: types.QueryOutput };
  /** Set a principal's limits, or as the operator, a tenant's. */
  quota_set: { input: types.QuotaSetInput; output: types.QuotaSetOutput };
  /** Say how much of its quotas an agent, or each, has used. */
  quota_status: { input: types.QuotaStatusInput; output: types.QuotaStatusOutput };
  /** Read a page, by its path or as the best for a query. */
  read_page: { input: types.ReadPageInput; output: types.ReadPageOutput };
  /** Recall the memories that best answer a question or topic. */
  recall: { input: types.RecallInput; output: types.RecallOutput };
  /** List what your recalls returned, and which of it was cited. */
  recall_observations: { input: types.RecallObservationsInput; output: types.RecallObservationsOutput };
  /** List the pages and memories that changed last. */
  recent: { input: types.RecentInput; output: types.RecentOutput };
  /** Mend the dates that a fast clock put in the future. */
  redate: { input: types.RedateInput; output: types.RedateOutput };
  /** Embed what lacks vectors, or change the model. Call until `done`. */
  reembed: { input: types.ReembedInput; output: types.ReembedOutput };
  /** Store an insight, linked to its sources. */
  reflect: { input: types.ReflectInput; output: types.ReflectOutput };
  /** Say where a reflection was made. */
  reflection_origin: { input: types.ReflectionOriginInput; output: types.ReflectionOriginOutput };
  /** Find the few memories that clearly bear on a prompt, a file or a failure. */
  remind: { input: types.RemindInput; output: types.RemindOutput };
  /** Hand memories to another owner. Authors and signatures stay. */
  reown: { input: types.ReownInput; output: types.ReownOutput };
  /** Read the transcripts that a memory came from. */
  replay: { input: types.ReplayInput; output: types.ReplayOutput };
  /** Give a git repository its project for good. */
  repository_claim: { input: types.RepositoryClaimInput; output: types.RepositoryClaimOutput };
  /** Find the project of a git repository. */
  repository_find: { input: types.RepositoryFindInput; output: types.RepositoryFindOutput };
  /** Settle a contradiction: one memory supersedes another, which is demoted. */
  resolve: { input: types.ResolveInput; output: types.ResolveOutput };
  /** Take back what `grant` gave. */
  revoke: { input: types.RevokeInput; output: types.RevokeOutput };
  /** Revoke one of an agent's keys, or all, for good. */
  revoke_key: { input: types.RevokeKeyInput; output: types.RevokeKeyOutput };
  /** Draft a routine: actions and edges, with {{parameters}}. */
  routine_create: { input: types.RoutineCreateInput; output: types.RoutineCreateOutput };
  /** Sign your routine, so that it can be run. */
  routine_freeze: { input: types.RoutineFreezeInput; output: types.RoutineFreezeOutput };
  /** List a namespace's routines, newest first. */
  routine_list: { input: types.RoutineListInput; output: types.RoutineListOutput };
  /** Create all of a frozen routine's actions, or none. */
  routine_run: { input: types.RoutineRunInput; output: types.RoutineRunOutput };
  /** Show a run, and how far its actions have come. */
  routine_status: { input: types.RoutineStatusInput; output: types.RoutineStatusOutput };
  /** List the agent-action rules. */
  rule_list: { input: types.RuleListInput; output: types.RuleListOutput };
  /** Store a version of a rule that the operator's key has signed. */
  rule_put: { input: types.RulePutInput; output: types.RulePutOutput };
  /** Find the memories that have all of these words. */
  search: { input: types.SearchInput; output: types.SearchOutput };
  /** Brief a session that starts, and give it the handoff that waits. */
  session_begin: { input: types.SessionBeginInput; output: types.SessionBeginOutput };
  /** Erase a session, with its page, observations and handoffs. */
  session_delete: { input: types.SessionDeleteInput; output: types.SessionDeleteOutput };
  /** Read what was captured of a session. */
  session_get: { input: types.SessionGetInput; output: types.SessionGetOutput };
  /** List a project's sessions, the last changed first. */
  session_list: { input: types.SessionListInput; output: types.SessionListOutput };
  /** Load the most important recent memories to start a session. */
  session_start: { input: types.SessionStartInput; output: types.SessionStartOutput };
  /** Give another agent a copy of a memory. */
  share: { input: types.ShareInput; output: types.ShareOutput };
  /** Tell a signal's sender that you have dealt with it. */
  signal_ack: { input: types.SignalAckInput; output: types.SignalAckOutput };
  /** List the signals for you or for all, newest first. */
  signal_inbox: { input: types.SignalInboxInput; output: types.SignalInboxOutput };
  /** Read a signal, check its signature, and note that you have. */
  signal_read: { input: types.SignalReadInput; output: types.SignalReadOutput };
  /** Send a signed signal to one agent, or to a whole namespace. */
  signal_send: { input: types.SignalSendInput; output: types.SignalSendOutput };
  /** List the signals of one conversation, oldest first. */
  signal_thread: { input: types.SignalThreadInput; output: types.SignalThreadOutput };
  /** Read a skill with its reflections. */
  skill_compositional_context: {
    input: types.SkillCompositionalContextInput;
    output: types.SkillCompositionalContextOutput;
  };
  /** Get all of a skill's files. */
  skill_export: { input: types.SkillExportInput; output: types.SkillExportOutput };
  /** Read a skill. */
  skill_get: { input: types.SkillGetInput; output: types.SkillGetOutput };
  /** List the current skills. */
  skill_list: { input: types.SkillListInput; output: types.SkillListOutput };
  /** Make a skill of a reflection. */
  skill_promote_from_reflection: {
    input: types.SkillPromoteFromReflectionInput;
    output: types.SkillPromoteFromReflectionOutput;
  };
  /** Add a skill, or a version of one. */
  skill_register: { input: types.SkillRegisterInput; output: types.SkillRegisterOutput };
  /** Read a skill's file. */
  skill_resource: { input: types.SkillResourceInput; output: types.SkillResourceOutput };
  /** Pick the family that fits an intent, and load its memories. */
  smart_load: { input: types.SmartLoadInput; output: types.SmartLoadOutput };
  /** Count memories by tier and namespace. */
  stats: { input: types.StatsInput; output: types.StatsOutput };
  /** Show what a project has, and what was learnt lately. */
  status: { input: types.StatusInput; output: types.StatusOutput };
  /** Store a memory. */
  store: { input: types.StoreInput; output: types.StoreOutput };
  /** Have the events that you may see posted to a URL. */
  subscribe: { input: types.SubscribeInput; output: types.SubscribeOutput };
  /** List the events that your webhooks did not take. */
  subscription_dlq_list: { input: types.SubscriptionDlqListInput; output: types.SubscriptionDlqListOutput };
  /** Send a webhook's dead letters again, or all since some time. */
  subscription_redeliver: {
    input: types.SubscriptionRedeliverInput;
    output: types.SubscriptionRedeliverOutput;
  };
  /** List a webhook's events from some time on, oldest first. */
  subscription_replay: { input: types.SubscriptionReplayInput; output: types.SubscriptionReplayOutput };
  /** Have the LLM suggest tags, and change nothing. */
  suggest_tags: { input: types.SuggestTagsInput; output: types.SuggestTagsOutput };
  /** Make a tenant, which shares nothing with any other. */
  tenant_create: { input: types.TenantCreateInput; output: types.TenantCreateOutput };
  /** Erase a tenant and all that it stored, for good. */
  tenant_erase: { input: types.TenantEraseInput; output: types.TenantEraseOutput };
  /** Export every row of a tenant, as JSON Lines or page by page. */
  tenant_export: { input: types.TenantExportInput; output: types.TenantExportOutput };
  /** List the tenants. */
  tenant_list: { input: types.TenantListInput; output: types.TenantListOutput };
  /** End a suspension. */
  tenant_resume: { input: types.TenantResumeInput; output: types.TenantResumeOutput };
  /** Refuse a tenant's callers, and keep its data. */
  tenant_suspend: { input: types.TenantSuspendInput; output: types.TenantSuspendOutput };
  /** List the MCP tools of a profile. */
  tools_list: { input: types.ToolsListInput; output: types.ToolsListOutput };
  /** Store a conversation, for `replay`. */
  transcript_store: { input: types.TranscriptStoreInput; output: types.TranscriptStoreOutput };
  /** Undo the last edit of a title, text or tags. */
  undo_edit: { input: types.UndoEditInput; output: types.UndoEditOutput };
  /** Remove the links from one memory to another. */
  unlink: { input: types.UnlinkInput; output: types.UnlinkOutput };
  /** Remove a webhook, with its dead letters. */
  unsubscribe: { input: types.UnsubscribeInput; output: types.UnsubscribeOutput };
  /** Change some fields of a memory, and keep the rest. */
  update: { input: types.UpdateInput; output: types.UpdateOutput };
  /** Say who an end user is and what bears on a query, ready for a prompt. */
  user_context: { input: types.UserContextInput; output: types.UserContextOutput };
  /** Erase all of an end user's memories for good, at every site. */
  user_erase: { input: types.UserEraseInput; output: types.UserEraseOutput };
  /** Export all of an end user's memories, with their history and links. */
  user_export: { input: types.UserExportInput; output: types.UserExportOutput };
  /** List the end users who have memories that you can read. */
  user_list: { input: types.UserListInput; output: types.UserListOutput };
  /** Remember an end user's messages, and the facts in them. */
  user_messages: { input: types.UserMessagesInput; output: types.UserMessagesOutput };
  /** Make a short-lived token that acts for one end user. */
  user_token: { input: types.UserTokenInput; output: types.UserTokenOutput };
  /** Check a link's signature. */
  verify: { input: types.VerifyInput; output: types.VerifyOutput };
  /** Check the journal, and every row against it. */
  verify_audit_trail: { input: types.VerifyAuditTrailInput; output: types.VerifyAuditTrailOutput };
  /** Check the journal's hashes and signatures. */
  verify_signed_events_chain: {
    input: types.VerifySignedEventsChainInput;
    output: types.VerifySignedEventsChainOutput;
  };
  /** Say whom the store takes you for. */
  whoami: { input: types.WhoamiInput; output: types.WhoamiOutput };
  /** Add to a workstream's ledger, each entry once. */
  workstream_append: { input: types.WorkstreamAppendInput; output: types.WorkstreamAppendOutput };
  /** Read the end of a workstream's ledger. */
  workstream_ledger: { input: types.WorkstreamLedgerInput; output: types.WorkstreamLedgerOutput };
  /** List a project's workstreams. */
  workstream_list: { input: types.WorkstreamListInput; output: types.WorkstreamListOutput };
  /** Find a workstream by its name, or make it. */
  workstream_open: { input: types.WorkstreamOpenInput; output: types.WorkstreamOpenOutput };
  /** Write a Markdown page. Its old text stays in its history. */
  write_page: { input: types.WritePageInput; output: types.WritePageOutput };
}

export const ROUTES = {
  action_add_edge: { method: "POST", path: "/actions/edges", writes: true },
  action_claim: { method: "POST", path: "/actions/claim", writes: true },
  action_create: { method: "POST", path: "/actions", writes: true },
  action_edges: { method: "GET", path: "/actions/{id}/edges" },
  action_frontier: { method: "GET", path: "/actions/frontier" },
  action_get: { method: "GET", path: "/actions/{id}" },
  action_graph: { method: "GET", path: "/actions/graph" },
  action_list: { method: "GET", path: "/actions" },
  action_next: { method: "GET", path: "/actions/next" },
  action_transition: { method: "POST", path: "/actions/{id}/transition", writes: true },
  agent_list: { method: "GET", path: "/agents" },
  agent_register: { method: "POST", path: "/agents", writes: true },
  api_key_create: { method: "POST", path: "/keys", writes: true },
  api_key_list: { method: "GET", path: "/keys" },
  api_key_revoke: { method: "DELETE", path: "/keys/{id}", writes: true },
  api_key_rotate: { method: "POST", path: "/keys/{id}/rotate", writes: true },
  approval_decide: { method: "POST", path: "/approvals/{id}", writes: true },
  archive: { method: "POST", path: "/archive", writes: true },
  archive_list: { method: "GET", path: "/archive", paging: "offset" },
  archive_purge: { method: "DELETE", path: "/archive", writes: true },
  archive_restore: { method: "POST", path: "/archive/{id}/restore", writes: true },
  archive_stats: { method: "GET", path: "/archive/stats" },
  atomise: { method: "POST", path: "/memory_atomise", writes: true },
  audit: { method: "GET", path: "/audit" },
  audit_head: { method: "GET", path: "/audit/head" },
  auto_consolidate: { method: "POST", path: "/auto_consolidate", writes: true },
  auto_improve: { method: "POST", path: "/proposals", writes: true },
  auto_tag: { method: "POST", path: "/memories/{id}/auto_tag", writes: true },
  bind_key: { method: "PUT", path: "/agents/{agent_id}/pubkey", writes: true },
  briefing: { method: "GET", path: "/briefing" },
  browse: { method: "GET", path: "/browse", paging: "cursor" },
  bulk_store: { method: "POST", path: "/memories/bulk", writes: true, rows: "memories" },
  calibrate_confidence: { method: "POST", path: "/memory_calibrate_confidence" },
  capabilities: { method: "GET", path: "/capabilities" },
  capture_turn: { method: "POST", path: "/capture_turn", writes: true },
  check_agent_action: { method: "POST", path: "/memory_check_agent_action" },
  check_duplicate: { method: "POST", path: "/check_duplicate" },
  checkpoint_create: { method: "POST", path: "/checkpoints", writes: true },
  checkpoint_query: { method: "GET", path: "/checkpoints" },
  checkpoint_resolve: { method: "POST", path: "/checkpoints/{id}/resolve", writes: true },
  checkpoint_verify: { method: "GET", path: "/checkpoints/{id}" },
  cluster: { method: "POST", path: "/cluster" },
  conflict_resolve: { method: "POST", path: "/conflicts/{id}/resolve", writes: true },
  conflicts: { method: "GET", path: "/conflicts" },
  consolidate: { method: "POST", path: "/consolidate", writes: true },
  contradictions: { method: "GET", path: "/contradictions" },
  conversation_get: { method: "GET", path: "/conversations/turns" },
  conversation_list: { method: "GET", path: "/conversations" },
  curate: { method: "POST", path: "/curator/passes", writes: true },
  curator_rollback: { method: "POST", path: "/curator/rollback", writes: true },
  curator_steps: { method: "GET", path: "/curator/steps" },
  delete: { method: "DELETE", path: "/memories/{id}", writes: true },
  delete_page: { method: "DELETE", path: "/page", writes: true },
  dependents_of_invalidated: { method: "POST", path: "/memory_dependents_of_invalidated" },
  deref: { method: "GET", path: "/offloads/{ref_id}" },
  detect_contradiction: { method: "POST", path: "/detect_contradiction" },
  doctor: { method: "GET", path: "/doctor" },
  document_delete: { method: "DELETE", path: "/documents/{id}", writes: true },
  document_get: { method: "GET", path: "/documents/{id}" },
  document_list: { method: "GET", path: "/documents", paging: "offset" },
  document_store: { method: "POST", path: "/documents", writes: true },
  entity_get_by_alias: { method: "GET", path: "/entities/by_alias" },
  entity_register: { method: "POST", path: "/entities", writes: true },
  events: { method: "GET", path: "/events/page", paging: "after" },
  expand_query: { method: "POST", path: "/expand_query" },
  export_forensic_bundle: { method: "GET", path: "/memories/{memory_id}/forensic-bundle" },
  export_page: { method: "GET", path: "/export/pages", paging: "cursor" },
  export_reflection: { method: "POST", path: "/memory_export_reflection" },
  federation_adopt: { method: "POST", path: "/federation/adopt", writes: true },
  federation_quarantine: { method: "GET", path: "/federation/quarantine" },
  federation_repair: { method: "POST", path: "/federation/repair", writes: true },
  federation_status: { method: "GET", path: "/federation/status" },
  federation_verify: { method: "GET", path: "/federation/verify" },
  feedback: { method: "POST", path: "/page/feedback", writes: true },
  finalize_session: { method: "POST", path: "/sessions/finalize", writes: true },
  find_paths: { method: "POST", path: "/kg/find_paths" },
  forget: { method: "POST", path: "/forget", writes: true },
  forget_sweep: { method: "POST", path: "/pages/sweep", writes: true },
  gc: { method: "POST", path: "/gc", writes: true },
  get: { method: "GET", path: "/memories/{id}" },
  get_links: { method: "GET", path: "/links/{id}" },
  get_taxonomy: { method: "GET", path: "/taxonomy" },
  grant: { method: "POST", path: "/memories/{id}/grant", writes: true },
  grant_add: { method: "POST", path: "/grants", writes: true },
  grant_list: { method: "GET", path: "/grants" },
  grant_remove: { method: "DELETE", path: "/grants", writes: true },
  handoff_accept: { method: "POST", path: "/handoffs/accept", writes: true },
  handoff_begin: { method: "POST", path: "/handoffs", writes: true },
  handoff_cancel: { method: "DELETE", path: "/handoffs/{handoff_id}", writes: true },
  handoff_list: { method: "GET", path: "/handoffs" },
  health: { method: "GET", path: "/health" },
  history: { method: "GET", path: "/memories/{id}/history", paging: "offset" },
  hook_list: { method: "GET", path: "/hooks" },
  import: { method: "POST", path: "/import", writes: true },
  import_keyed: { method: "POST", path: "/import/keyed", writes: true },
  inbox: { method: "GET", path: "/inbox" },
  ingest_multistep: { method: "POST", path: "/ingest_multistep", writes: true },
  inspect: { method: "GET", path: "/browse/{id}" },
  key_lineage: { method: "GET", path: "/agents/{agent_id}/lineage" },
  key_lineage_add: { method: "POST", path: "/agents/{agent_id}/lineage", writes: true },
  kg_invalidate: { method: "POST", path: "/kg/invalidate", writes: true },
  kg_query: { method: "POST", path: "/kg/query" },
  kg_timeline: { method: "GET", path: "/kg/timeline" },
  lease_acquire: { method: "POST", path: "/leases/{action_id}", writes: true },
  lease_get: { method: "GET", path: "/leases/{action_id}" },
  lease_release: { method: "DELETE", path: "/leases/{action_id}", writes: true },
  lease_renew: { method: "PUT", path: "/leases/{action_id}", writes: true },
  lineage: { method: "GET", path: "/memories/{id}/lineage" },
  link: { method: "POST", path: "/links", writes: true },
  lint: { method: "POST", path: "/pages/lint", writes: true },
  list: { method: "GET", path: "/memories", paging: "cursor" },
  list_subscriptions: { method: "GET", path: "/subscriptions" },
  llm_status: { method: "GET", path: "/llm" },
  load_family: { method: "POST", path: "/memory_load_family" },
  make_lasting: { method: "POST", path: "/make_lasting", writes: true },
  mirror: { method: "POST", path: "/mirror" },
  namespace_clear_standard: { method: "DELETE", path: "/namespaces/{namespace}/standard", writes: true },
  namespace_get_standard: { method: "GET", path: "/namespaces/{namespace}/standard" },
  namespace_set_standard: { method: "POST", path: "/namespaces/{namespace}/standard", writes: true },
  namespaces: { method: "GET", path: "/namespaces" },
  neighbourhood: { method: "GET", path: "/neighbourhood" },
  note_bookmarks: { method: "POST", path: "/notes/bookmarks" },
  note_confirm: { method: "POST", path: "/notes/{id}/confirm", writes: true },
  note_digest: { method: "GET", path: "/notes/digest" },
  note_extract: { method: "POST", path: "/notes/extract", writes: true },
  note_recall: { method: "GET", path: "/notes/recall" },
  note_remember: { method: "POST", path: "/notes", writes: true },
  note_resolve: { method: "POST", path: "/notes/resolve", writes: true },
  note_search_memories: { method: "GET", path: "/notes" },
  notify: { method: "POST", path: "/notify", writes: true },
  observe: { method: "POST", path: "/sessions/observations", writes: true },
  offload: { method: "POST", path: "/offloads", writes: true },
  overview: { method: "GET", path: "/overview" },
  pending_approve: { method: "POST", path: "/pending/{id}/approve", writes: true },
  pending_get: { method: "GET", path: "/pending/{id}" },
  pending_list: { method: "GET", path: "/pending", paging: "offset" },
  pending_reject: { method: "POST", path: "/pending/{id}/reject", writes: true },
  persona: { method: "GET", path: "/persona" },
  persona_generate: { method: "POST", path: "/persona", writes: true },
  pin_page: { method: "POST", path: "/page/pin", writes: true },
  precedent_forget: { method: "DELETE", path: "/precedents", writes: true },
  precedent_list: { method: "GET", path: "/precedents" },
  principal_disable: { method: "POST", path: "/principals/{principal}/disable", writes: true },
  principal_enable: { method: "POST", path: "/principals/{principal}/enable", writes: true },
  principal_list: { method: "GET", path: "/principals" },
  principal_set: { method: "PUT", path: "/principals/{principal}", writes: true },
  project_activity: { method: "GET", path: "/sessions/projects" },
  project_create: { method: "POST", path: "/projects", writes: true },
  project_delete: { method: "DELETE", path: "/projects/{name}", writes: true },
  project_list: { method: "GET", path: "/projects" },
  project_update: { method: "PUT", path: "/projects/{name}", writes: true },
  promote: { method: "POST", path: "/memories/{id}/promote", writes: true },
  proposal_approve: { method: "POST", path: "/proposals/{id}/approve", writes: true },
  proposal_get: { method: "GET", path: "/proposals/{id}" },
  proposal_list: { method: "GET", path: "/proposals" },
  proposal_reject: { method: "POST", path: "/proposals/{id}/reject", writes: true },
  purge: { method: "POST", path: "/purge", writes: true },
  quality: { method: "GET", path: "/quality", paging: "cursor" },
  query: { method: "POST", path: "/query" },
  quota_set: { method: "PUT", path: "/quota", writes: true },
  quota_status: { method: "POST", path: "/quota/status" },
  read_page: { method: "GET", path: "/page" },
  recall: { method: "POST", path: "/recall", paging: "offset" },
  recall_observations: { method: "POST", path: "/memory_recall_observations" },
  recent: { method: "GET", path: "/pages" },
  redate: { method: "POST", path: "/redate", writes: true },
  reembed: { method: "POST", path: "/reembed", writes: true },
  reflect: { method: "POST", path: "/memory_reflect", writes: true },
  reflection_origin: { method: "POST", path: "/memory_reflection_origin" },
  remind: { method: "POST", path: "/sessions/remind" },
  reown: { method: "POST", path: "/reown", writes: true },
  replay: { method: "POST", path: "/memory_replay" },
  repository_claim: { method: "POST", path: "/repositories/claim", writes: true },
  repository_find: { method: "POST", path: "/repositories/find" },
  resolve: { method: "POST", path: "/resolve", writes: true },
  revoke: { method: "POST", path: "/memories/{id}/revoke", writes: true },
  revoke_key: { method: "DELETE", path: "/agents/{agent_id}/pubkey", writes: true },
  routine_create: { method: "POST", path: "/routines", writes: true },
  routine_freeze: { method: "POST", path: "/routines/{id}/freeze", writes: true },
  routine_list: { method: "GET", path: "/routines" },
  routine_run: { method: "POST", path: "/routines/{routine_id}/run", writes: true },
  routine_status: { method: "GET", path: "/runs/{run_id}" },
  rule_list: { method: "POST", path: "/memory_rule_list" },
  rule_put: { method: "PUT", path: "/rules", writes: true },
  search: { method: "GET", path: "/search" },
  session_begin: { method: "POST", path: "/sessions/begin", writes: true },
  session_delete: { method: "DELETE", path: "/sessions", writes: true },
  session_get: { method: "GET", path: "/sessions/observations" },
  session_list: { method: "GET", path: "/sessions" },
  session_start: { method: "POST", path: "/session/start" },
  share: { method: "POST", path: "/share", writes: true },
  signal_ack: { method: "POST", path: "/signals/{id}/ack", writes: true },
  signal_inbox: { method: "GET", path: "/signals" },
  signal_read: { method: "POST", path: "/signals/{id}/read" },
  signal_send: { method: "POST", path: "/signals", writes: true },
  signal_thread: { method: "GET", path: "/signals/thread" },
  skill_compositional_context: { method: "POST", path: "/skill/{skill_id}/compose" },
  skill_export: { method: "POST", path: "/skill/{skill_id}/export" },
  skill_get: { method: "GET", path: "/skill/{skill_id}" },
  skill_list: { method: "GET", path: "/skill/list" },
  skill_promote_from_reflection: { method: "POST", path: "/skill/{reflection_id}/promote", writes: true },
  skill_register: { method: "POST", path: "/skill/register", writes: true },
  skill_resource: { method: "GET", path: "/skill/{skill_id}/resource" },
  smart_load: { method: "POST", path: "/memory_smart_load" },
  stats: { method: "GET", path: "/stats" },
  status: { method: "GET", path: "/sessions/status" },
  store: { method: "POST", path: "/memories", writes: true },
  subscribe: { method: "POST", path: "/subscriptions", writes: true },
  subscription_dlq_list: { method: "POST", path: "/memory_subscription_dlq_list" },
  subscription_redeliver: {
    method: "POST",
    path: "/subscriptions/{subscription_id}/redeliver",
    writes: true,
  },
  subscription_replay: { method: "POST", path: "/memory_subscription_replay", paging: "after" },
  suggest_tags: { method: "POST", path: "/auto_tag" },
  tenant_create: { method: "POST", path: "/tenants", writes: true },
  tenant_erase: { method: "DELETE", path: "/tenants/{name}", writes: true },
  tenant_export: { method: "GET", path: "/tenants/{name}/export", paging: "cursor" },
  tenant_list: { method: "GET", path: "/tenants" },
  tenant_resume: { method: "POST", path: "/tenants/{name}/resume", writes: true },
  tenant_suspend: { method: "POST", path: "/tenants/{name}/suspend", writes: true },
  tools_list: { method: "GET", path: "/tools/list" },
  transcript_store: { method: "POST", path: "/transcripts", writes: true },
  undo_edit: { method: "POST", path: "/memories/{id}/undo", writes: true },
  unlink: { method: "DELETE", path: "/links", writes: true },
  unsubscribe: { method: "DELETE", path: "/subscriptions", writes: true },
  update: { method: "PUT", path: "/memories/{id}", writes: true },
  user_context: { method: "POST", path: "/users/{user_id}/context" },
  user_erase: { method: "DELETE", path: "/users/{user_id}", writes: true },
  user_export: { method: "GET", path: "/users/{user_id}/export" },
  user_list: { method: "GET", path: "/users", paging: "cursor" },
  user_messages: { method: "POST", path: "/users/{user_id}/messages", writes: true },
  user_token: { method: "POST", path: "/users/{user_id}/token", writes: true },
  verify: { method: "POST", path: "/links/verify" },
  verify_audit_trail: { method: "GET", path: "/audit/verify" },
  verify_signed_events_chain: { method: "GET", path: "/audit/verify-chain" },
  whoami: { method: "GET", path: "/whoami" },
  workstream_append: { method: "POST", path: "/workstreams/{id}/ledger", writes: true },
  workstream_ledger: { method: "GET", path: "/workstreams/ledger" },
  workstream_list: { method: "GET", path: "/workstreams" },
  workstream_open: { method: "POST", path: "/workstreams", writes: true },
  write_page: { method: "PUT", path: "/page", writes: true },
} as const;
