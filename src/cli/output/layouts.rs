//! Chooses how each operation's response looks. One with no layout here prints its template, if it declares
//! one, or else an outline of all its fields.

use ai_memory_admin::accounts::quotas::QUOTA_STATUS;
use ai_memory_admin::events::messages::{INBOX, NOTIFY, SHARE};
use ai_memory_admin::events::{EVENTS, EventsResponse};
use ai_memory_admin::webhooks::ops::SUBSCRIPTION_REPLAY;
use ai_memory_agents::coordination::actions::{ACTION_GET, ACTION_LIST, ActionListResponse};
use ai_memory_agents::coordination::checkpoints::{CHECKPOINT_QUERY, CHECKPOINT_VERIFY};
use ai_memory_agents::coordination::frontier::{ACTION_CLAIM, ACTION_FRONTIER, ACTION_NEXT};
use ai_memory_agents::coordination::leases::{LEASE_ACQUIRE, LEASE_GET, LEASE_RENEW};
use ai_memory_agents::coordination::routines::ROUTINE_LIST;
use ai_memory_agents::coordination::runs::{ROUTINE_RUN, ROUTINE_STATUS};
use ai_memory_agents::coordination::signals::{SIGNAL_INBOX, SIGNAL_READ, SIGNAL_THREAD, SignalListResponse};
use ai_memory_agents::notes::editing::{NOTE_REMEMBER, NOTE_RESOLVE};
use ai_memory_agents::notes::selection::NOTE_SEARCH_MEMORIES;
use ai_memory_agents::pages::consolidation::{CONSOLIDATE, ConsolidateResponse};
use ai_memory_agents::pages::improvement::AUTO_IMPROVE;
use ai_memory_agents::pages::ops::{READ_PAGE, RECENT, WRITE_PAGE};
use ai_memory_agents::pages::proposals::{PROPOSAL_GET, PROPOSAL_LIST};
use ai_memory_agents::pages::query::{PageHit, QUERY};
use ai_memory_agents::sessions::briefing::BRIEFING;
use ai_memory_agents::sessions::handoffs::{HANDOFF_ACCEPT, HANDOFF_LIST};
use ai_memory_agents::sessions::listing::{SESSION_GET, SESSION_LIST, StoredObservation};
use ai_memory_agents::sessions::observation::ObservationKind;
use ai_memory_agents::sessions::workstreams::{LedgerEntry, WORKSTREAM_LEDGER, WORKSTREAM_LIST};
use ai_memory_catalog::PENDING_APPROVE;
use ai_memory_catalog::approvals::PendingDecisionResponse;
use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, into_object};
use ai_memory_engine::app::{Op, Reply};
use ai_memory_engine::governance::action_rules::RULE_LIST;
use ai_memory_engine::governance::hooks::HOOK_LIST;
use ai_memory_engine::governance::pending::PENDING_LIST;
use ai_memory_engine::ops::archive::ARCHIVE_LIST;
use ai_memory_engine::ops::conflicts::{CONFLICT_RESOLVE, CONFLICTS};
use ai_memory_engine::ops::delete::FORGET;
use ai_memory_engine::ops::families::{LOAD_FAMILY, SESSION_START, SMART_LOAD};
use ai_memory_engine::ops::history::HISTORY;
use ai_memory_engine::ops::list::{GET, LIST};
use ai_memory_engine::ops::promote::PROMOTE;
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::ops::search::SEARCH;
use ai_memory_engine::ops::store::STORE;
use ai_memory_engine::ops::update::UPDATE;
use ai_memory_knowledge::attachments::replay::{REPLAY, Transcript};
use ai_memory_knowledge::attachments::transcripts::TRANSCRIPT_STORE;
use ai_memory_knowledge::curator::pass::CurateResponse;
use ai_memory_knowledge::curator::steps::CuratorStep;
use ai_memory_knowledge::curator::{CURATE, CURATOR_ROLLBACK, CURATOR_STEPS};
use ai_memory_knowledge::derive::calibration::CALIBRATE_CONFIDENCE;
use ai_memory_knowledge::derive::contradictions::CONTRADICTIONS;
use ai_memory_knowledge::derive::llm::EXPAND_QUERY;
use ai_memory_knowledge::derive::personas::PERSONA;
use ai_memory_knowledge::derive::reflection::REFLECT;
use ai_memory_knowledge::graph::lineage::LINEAGE;
use ai_memory_knowledge::graph::paths::FIND_PATHS;
use ai_memory_knowledge::graph::query::{KG_QUERY, KG_TIMELINE};
use ai_memory_knowledge::graph::taxonomy::{GET_TAXONOMY, TaxonomyNode};
use ai_memory_knowledge::skills::document::Encoding;
use ai_memory_knowledge::skills::{SKILL_GET, SKILL_LIST, SKILL_RESOURCE};
use ai_memory_knowledge::users::data::USER_EXPORT;
use ai_memory_store::tables::pending::PendingStatus;
use serde_json::{Value, json};

use super::render::{
    DIM, bold, fill_template, indented, outline, printable, relative_time, short_id, styled, table,
};
use super::{ByOp, memories, quotas};

/// A table of some fields of each row, or the given sentence if there are no rows. A column is headed with
/// the last name in its field's path.
macro_rules! listing {
    ($rows:expr, $when_empty:literal: $($($field:ident).+),+) => {{
        let columns = [$(stringify!($($field).+)),+];
        table_or($when_empty, columns, $rows.iter().map(|row| [$(json!(row.$($field).+)),+]).collect())
    }};
}

fn table_or<const N: usize>(when_empty: &str, columns: [&str; N], rows: Vec<[Value; N]>) -> String {
    if rows.is_empty() {
        return format!("{when_empty}\n");
    }
    let headings = columns.map(|path| path.rsplit('.').next().unwrap_or(path).trim());
    let rows: Vec<Value> = rows.into_iter().map(|cells| headings.into_iter().zip(cells).collect()).collect();
    table(&rows)
}

fn lines_or<T>(when_empty: &str, rows: &[T], line: impl Fn(&T) -> String) -> String {
    if rows.is_empty() { format!("{when_empty}\n") } else { rows.iter().map(line).collect() }
}

pub fn format(op: &Op, reply: &Reply) -> Result<String> {
    if let Some(held) = &reply.held {
        let (reason, id) = (bold(&held.reason), bold(&held.pending_id));
        return Ok(format!("not done yet: {reason}\nit waits as {id}, for `ai-memory pending approve`\n"));
    }
    let body = &reply.body;
    let groups = [memory_layouts, knowledge_layouts, coordination_layouts, session_layouts, admin_layouts];
    if let Some(text) = groups.into_iter().fold(ByOp::new(op, body), |layouts, add| add(layouts)).finish()? {
        return Ok(text);
    }
    match op.cli.output_template.filter(|_| body["dry_run"] != true) {
        Some(template) => Ok(fill_template(template, body) + &remarks_on_a_write(op, body)?),
        None => Ok(outline(body)),
    }
}

/// The lines that follow a write's template: when the memory expires, and which others have its title.
fn remarks_on_a_write(op: &Op, body: &Value) -> Result<String> {
    let expiry = |time: Option<Time>| time.map(|time| expiry_notice(time) + "\n").unwrap_or_default();
    let same_title = |ids: &[String]| {
        if ids.is_empty() { String::new() } else { format!("kept beside {}, of the same title\n", bold(ids)) }
    };
    let remarks = ByOp::new(op, body)
        .on(STORE, |it| expiry(it.stored.expires_at) + &same_title(&it.stored.same_title))
        .on(NOTE_REMEMBER, |it| same_title(&it.same_title))
        .on(UPDATE, |it| expiry(it.fields.expires_at))
        .on(PROMOTE, |it| expiry(it.expires_at))
        .on(NOTIFY, |it| expiry(it.expires_at))
        .on(SHARE, |it| expiry(it.expires_at))
        .on(WRITE_PAGE, |it| expiry(it.expires_at))
        .on(TRANSCRIPT_STORE, |it| expiry(it.expires_at))
        .on(REFLECT, |it| expiry(it.expires_at));
    Ok(remarks.finish()?.unwrap_or_default())
}

pub fn expiry_notice(time: Time) -> String {
    format!("it expires {}, at {time}", relative_time(time))
}

fn memory_layouts(layouts: ByOp<'_, String>) -> ByOp<'_, String> {
    let body = layouts.body;
    layouts
        .on(RECALL, |it| memories::recalled(&it.memories))
        .on(SEARCH, |it| memories::search_results(&it.memories))
        .on(GET, |it| memories::in_full(&it.memory, &it.links))
        .on(LIST, |it| {
            let more = |cursor: String| styled(DIM, format!("There are more: add --cursor {}", printable(&cursor))) + "\n";
            memories::list(&it.memories) + &it.next_cursor.map(more).unwrap_or_default()
        })
        .on(ARCHIVE_LIST, |it| memories::list(&it.archived))
        .on(SESSION_START, |it| memories::list(&it.memories))
        .on(LOAD_FAMILY, |it| memories::list(&it.memories))
        .on(SMART_LOAD, |it| memories::list(&it.loaded.memories))
        .on(HISTORY, |it| memories::history(&it.revisions))
        .on(CONFLICTS, |it| lines_or("No conflicts.", &it.conflicts, memories::conflict))
        .on(CONFLICT_RESOLVE, |it| match it.resolved {
            Some(_) => format!("kept {}, at version {}\n", bold(it.id), bold(it.version)),
            None => format!("{} has no conflict\n", bold(it.id)),
        })
        .on(FORGET, |it| {
            let count = bold(it.deleted);
            if it.dry_run {
                outline(body)
            } else if it.archived {
                format!("moved {count} memories to the archive; `archive restore` brings one back, and `archive purge` erases them\n")
            } else {
                format!("erased {count} memories\n")
            }
        })
        .on(NOTE_SEARCH_MEMORIES, |it| lines_or("No notes found.", &it.notes, |note| memories::note(note, &[])))
        .on(NOTE_RESOLVE, |it| it.notes.iter().map(|note| memories::note(note, &[])).collect())
}

fn knowledge_layouts(layouts: ByOp<'_, String>) -> ByOp<'_, String> {
    let body = layouts.body;
    layouts
        .on(USER_EXPORT, |_| format!("{body:#}\n"))
        .on(KG_QUERY, |it| listing!(it.memories, "It links to nothing.": title, depth, relation, target_id))
        .on(KG_TIMELINE, |it| listing!(it.events, "It links to nothing.": title, relation, valid_from, valid_until, target_id))
        .on(LINEAGE, |it| listing!(it.nodes, "It has no lineage.": id, title, depth, relation, archived))
        .on(FIND_PATHS, |it| {
            let path = |ids: &Vec<String>| ids.iter().map(|id| short_id(id)).collect::<Vec<_>>().join(" — ") + "\n";
            lines_or("No path was found.", &it.paths, path)
        })
        .on(GET_TAXONOMY, |it| tree(&it.tree, 0))
        .on(CONTRADICTIONS, |it| memories::list(&it.memories))
        .on(CALIBRATE_CONFIDENCE, |it| it.table.map_or_else(|| outline(&json!(it.report)), |table| printable(&table)))
        .on(SKILL_LIST, |it| listing!(it.skills, "No skills.": id, label.name, namespace, label.version, label.description))
        .on(SKILL_GET, |it| printable(&it.body) + "\n")
        .on(SKILL_RESOURCE, |it| if it.file.encoding == Encoding::Base64 { outline(body) } else { printable(&it.file.content) })
        .on(PERSONA, |it| it.persona.map_or("No persona; --regenerate writes one.".to_owned(), |it| printable(&it.body_md)) + "\n")
        .on(EXPAND_QUERY, |it| it.expanded_terms.iter().map(|term| printable(term) + "\n").collect())
        .on(REPLAY, |it| lines_or("No transcript is linked to it.", &it.transcripts, transcript))
        .on(CURATE, |it| curator_steps(&it.steps) + &curator_pass(&it))
        .on(CURATOR_STEPS, |it| curator_steps(&it.steps))
        .on(CURATOR_ROLLBACK, |it| curator_steps(&it.steps))
}

fn coordination_layouts(layouts: ByOp<'_, String>) -> ByOp<'_, String> {
    let body = layouts.body;
    let actions = |it: ActionListResponse| listing!(it.actions, "No actions.": id, task.title, task.kind, task.priority, state, claimed_by);
    let signals = |it: SignalListResponse| listing!(it.signals, "No signals.": id, from_agent, content.subject, created_at, signed.signed_by, acknowledged_at);
    let with_one_record = [
        ACTION_GET.name,
        ACTION_NEXT.name,
        ACTION_CLAIM.name,
        LEASE_ACQUIRE.name,
        LEASE_RENEW.name,
        LEASE_GET.name,
        SIGNAL_READ.name,
        CHECKPOINT_VERIFY.name,
        ROUTINE_RUN.name,
        ROUTINE_STATUS.name,
    ];
    if with_one_record.contains(&layouts.op.name) {
        return ByOp { result: Some(Ok(flattened_record(body))), ..layouts };
    }
    layouts
        .on(ACTION_LIST, actions)
        .on(ACTION_FRONTIER, actions)
        .on(SIGNAL_INBOX, signals)
        .on(SIGNAL_THREAD, signals)
        .on(CHECKPOINT_QUERY, |it| listing!(it.checkpoints, "No checkpoints.": id, spec.title, spec.condition_type, state, spec.deadline_at, resolved_by))
        .on(ROUTINE_LIST, |it| listing!(it.routines, "No routines.": id, name, state, created_by, signed.signed_by))
}

fn session_layouts(layouts: ByOp<'_, String>) -> ByOp<'_, String> {
    let body = layouts.body;
    layouts
        .on(QUERY, |it| lines_or("Nothing found.", &it.hits, page_hit))
        .on(READ_PAGE, |it| format!("{}{}\n", printable(&it.body).trim_end(), it.page.head.marks()))
        .on(RECENT, |it| listing!(it.pages, "No pages.": id, title, path, kind, updated_at))
        .on(BRIEFING, |it| printable(&it.text) + "\n")
        .on(SESSION_LIST, |it| listing!(it.sessions, "No sessions.": session_id, agent, owner, started_at, ended_at, goal))
        .on(SESSION_GET, |it| it.observations.iter().map(observation).collect())
        .on(HANDOFF_LIST, |it| listing!(it.handoffs, "No handoffs.": id, title, handoff.from_agent, owner, handoff.state, handoff.written_at))
        .on(HANDOFF_ACCEPT, |it| match it.handoff {
            Some(handoff) => format!("{}\n{}", bold(it.status), outline(&json!(handoff))),
            None => "No handoff waits.\n".to_owned(),
        })
        .on(PROPOSAL_LIST, |it| listing!(it.proposals, "No proposals.": id, title, details.path, details.confidence, created_at))
        .on(PROPOSAL_GET, |it| {
            let terms = &it.proposal.details;
            let about = json!({
                "state": terms.state,
                "rationale": terms.rationale,
                "evidence": terms.evidence,
                "session_id": terms.session_id,
                "conflict": it.conflict,
            });
            format!("{}\n{}", outline(&about), printable(&it.diff))
        })
        .on(AUTO_IMPROVE, |it| {
            if it.skipped.is_some() {
                return outline(body);
            }
            let refusals = it.refused.iter().map(|it| format!("refused {}: {}\n", bold(&it.path), bold(&it.reason)));
            listing!(it.proposals, "No proposals.": id, title, details.path, details.state) + &refusals.collect::<String>()
        })
        .on(CONSOLIDATE, |it| match it {
            ConsolidateResponse::Memories(it) => {
let done = format!("consolidated {} memories into {}, in {}\n", bold(it.consolidated), bold(it.id), bold(it.namespace));
done + &it.expires_at.map(|time| expiry_notice(time) + "\n").unwrap_or_default()
}
            ConsolidateResponse::Session(it) => printable(&it.summary) + "\n" + &listing!(it.pages, "No pages.": title, path, skipped),
        })
        .on(WORKSTREAM_LIST, |it| listing!(it.workstreams, "No workstreams.": name, owner, created_at))
        .on(WORKSTREAM_LEDGER, |it| {
            let entry = |entry: &LedgerEntry| format!("{}, {}\n{}", bold(&entry.agent), bold(entry.role), indented(&entry.text));
            it.entries.iter().map(entry).collect()
        })
}

fn admin_layouts(layouts: ByOp<'_, String>) -> ByOp<'_, String> {
    let body = layouts.body;
    layouts
        .on(PENDING_LIST, |it| listing!(it.pending, "No request was held.": id, namespace, operation, requested_by, requested_at, status))
        .on(PENDING_APPROVE, approval)
        .on(RULE_LIST, |it| listing!(it.rules, "No rules.": rule.id, rule.kind, rule.severity, rule.enabled, attest_level, rule.matcher))
        .on(HOOK_LIST, |it| outline(body) + if it.hooks.is_empty() { "No hooks are loaded.\n" } else { "" })
        .on(INBOX, |it| listing!(it.messages, "No messages.": title, from, created_at, read, payload))
        .on(EVENTS, events)
        .on(SUBSCRIPTION_REPLAY, events)
        .on(QUOTA_STATUS, quotas::table)
}

/// One outline of a response that wraps a record, such as an action with its lease. It leaves out keys,
/// signatures, proofs and vector clocks, which are too long to read.
fn flattened_record(body: &Value) -> String {
    const RECORDS: [&str; 5] = ["action", "lease", "signal", "checkpoint", "run"];
    let mut flat = into_object(body.clone());
    let records: Vec<Value> = RECORDS.iter().filter_map(|name| flat.remove(*name)).collect();
    if records.iter().all(Value::is_null) {
        return "There is none.\n".to_owned();
    }
    flat.extend(records.into_iter().flat_map(into_object));
    flat.retain(|name, _| {
        !name.ends_with("_pubkey") && !["signature", "proof", "vector_clock"].contains(&name.as_str())
    });
    outline(&flat.into())
}

fn page_hit(hit: &PageHit) -> String {
    let head = &hit.head;
    format!(
        "{}{}  {} · {} · {}{}\n{}{}",
        bold(&head.title),
        printable(&hit.assessment.add_to(head.marks()).to_string()),
        printable(head.path.as_ref().unwrap_or(&head.id)),
        head.kind,
        memories::figures(hit.score, &hit.assessment),
        if hit.superseded { " · superseded" } else { "" },
        indented(&hit.snippet),
        memories::score_breakdown(hit.explain.as_ref()),
    )
}

fn observation(observation: &StoredObservation) -> String {
    let heading = match &observation.tool {
        Some(tool) if observation.kind == ObservationKind::PreToolUse => {
            format!("about to use {}: {}", bold(&tool.name), bold(&tool.input))
        }
        Some(tool) => format!(
            "{}{}: {}",
            bold(&tool.name),
            if tool.failed { " failed" } else { "" },
            printable(&tool.input)
        ),
        None => bold(observation.kind),
    };
    format!("{heading}\n{}", indented(&observation.text))
}

fn tree(node: &TaxonomyNode, level: usize) -> String {
    let name = if node.name.is_empty() { "all".to_owned() } else { printable(&node.name) };
    let children: String = node.children.iter().map(|child| tree(child, level + 1)).collect();
    format!("{}{name}  {}\n{children}", "  ".repeat(level), node.subtree_count)
}

fn approval(decided: PendingDecisionResponse) -> String {
    let id = bold(&decided.id);
    match decided.status {
        PendingStatus::Pending => {
            format!("{} of {} have approved {id}\n", bold(decided.votes), bold(decided.quorum))
        }
        PendingStatus::Failed => {
            format!("approved {id}, but it could not be done: {}\n", bold(decided.failure))
        }
        _ if decided.executed => format!("approved {id}, and it is done\n"),
        _ => format!("approved {id}; it now waits as {}\n", bold(decided.next_pending_id)),
    }
}

fn events(page: EventsResponse) -> String {
    let columns = ["event", "occurred_at", "namespace", "principal", "memory_id", "title"];
    let rows = page.events.iter().map(|it| {
        [
            json!(it.event),
            json!(it.occurred_at),
            json!(it.namespace),
            json!(it.principal),
            json!(it.memory_id),
            json!(it.details.get("title")),
        ]
    });
    format!(
        "{}to go on: --after {}\n",
        table_or("No events.", columns, rows.collect()),
        bold(page.next_cursor)
    )
}

fn transcript(transcript: &Transcript) -> String {
    let content = transcript.content.as_deref().unwrap_or("It is long; --verbose shows it.");
    format!(
        "{}, of {}, {} bytes\n{}\n",
        bold(&transcript.id),
        bold(transcript.created_at),
        bold(transcript.original_size),
        printable(content.trim_end())
    )
}

fn curator_steps(steps: &[CuratorStep]) -> String {
    listing!(steps, "No steps.": kind, status, id, memory_ids, reason)
}

fn curator_pass(pass: &CurateResponse) -> String {
    let read = format!("read {} memories", bold(pass.memories_scanned));
    let steps = bold(pass.done);
    let mut text = if pass.dry_run {
        format!("{read}, and would try {steps} steps\n")
    } else if pass.done == 0 {
        format!("{read}, and changed none\n")
    } else {
        format!("{read}, and took {steps} steps; to undo them: --rollback {}\n", bold(&pass.pass_id))
    };
    if !pass.skipped.is_empty() {
        text += &format!("left out, as there is no LLM: {}\n", bold(&pass.skipped));
    }
    if pass.more {
        text += "there is more to do; run it again\n";
    }
    text
}
