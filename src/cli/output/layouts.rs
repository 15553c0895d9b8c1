//! Custom text layouts for answers that the generic outline would make hard to read, such as graph walks,
//! trees, queues and approvals.

use ai_memory_core::model::into_object;
use ai_memory_engine::app::Op;
use serde_json::Value;

use super::render::{
    SHORT_ID_CHARS, fill_template, format_score_breakdown, indented, outline, printable, table, text,
};

/// Renders an operation's answer in its custom layout, or returns `None` if it has none.
pub fn custom_layout(op: &Op, answer: &Value) -> Option<String> {
    let listing = |field: &str, columns: &[&str], empty: &str| {
        let pick = |row: &Value| columns.iter().map(|column| (*column, row[column].clone())).collect();
        let rows: Vec<Value> = rows(answer, field).map(pick).collect();
        if rows.is_empty() { format!("{empty}\n") } else { table(&rows) }
    };
    Some(match op.name {
        "kg_query" => {
            listing("memories", &["title", "depth", "relation", "target_id"], "It links to nothing.")
        }
        "kg_timeline" => listing(
            "events",
            &["title", "relation", "valid_from", "valid_until", "target_id"],
            "It links to nothing.",
        ),
        "lineage" => {
            listing("nodes", &["id", "title", "depth", "relation", "archived"], "It has no lineage.")
        }
        "note_search_memories" if answer["total"] == 0 => "No notes found.\n".to_owned(),
        "note_search_memories" | "note_resolve" => {
            rows(answer, "notes").map(super::render::format_note).collect()
        }
        "forget" if answer["dry_run"] != true && answer["archived"] == true => fill_template(
            "moved {deleted} memories to the archive; `archive restore` brings one back, and `archive purge` erases them",
            answer,
        ),
        "forget" if answer["dry_run"] != true => fill_template("erased {deleted} memories", answer),
        "find_paths" if answer["count"] == 0 => "No path was found.\n".to_owned(),
        "find_paths" => rows(answer, "paths").map(format_path).collect(),
        "calibrate_confidence" if answer["table"].is_null() => outline(&answer["report"]),
        "get_taxonomy" => format_tree(&answer["tree"], 0),
        "pending_list" => listing(
            "pending",
            &["id", "namespace", "operation", "requested_by", "requested_at", "status"],
            "No request was held.",
        ),
        "pending_approve" => fill_template(approval_template(answer), answer),
        "rule_list" => {
            listing("rules", &["id", "kind", "severity", "enabled", "attest_level", "matcher"], "No rules.")
        }
        "inbox" => listing("messages", &["title", "from", "created_at", "read", "payload"], "No messages."),
        "events" | "subscription_replay" => {
            let columns = ["event", "occurred_at", "namespace", "principal", "memory_id", "title"];
            listing("events", &columns, "No events.")
                + &fill_template("to go on: --after {next_cursor}", answer)
        }
        "skill_list" => {
            listing("skills", &["id", "name", "namespace", "version", "description"], "No skills.")
        }
        "skill_get" => format!("{}\n", printable(answer["body"].as_str()?)),
        "skill_resource" if answer["encoding"] == "utf-8" => printable(answer["content"].as_str()?),
        "persona" => format!(
            "{}\n",
            printable(
                answer["persona"]["body_md"].as_str().unwrap_or("No persona; --regenerate writes one.")
            )
        ),
        "expand_query" => rows(answer, "expanded_terms").map(|term| text(term) + "\n").collect(),
        "calibrate_confidence" if answer["table"].is_string() => printable(answer["table"].as_str()?),
        "replay" if answer["count"] == 0 => "No transcript is linked to it.\n".to_owned(),
        "replay" => rows(answer, "transcripts").map(format_transcript).collect(),
        "curate" | "curator_steps" | "curator_rollback" => {
            let steps = listing("steps", &["kind", "status", "id", "memory_ids", "reason"], "No steps.");
            steps + &if op.name == "curate" { format_curator_pass(answer) } else { String::new() }
        }
        "action_list" | "action_frontier" => {
            listing("actions", &["id", "title", "kind", "priority", "state", "claimed_by"], "No actions.")
        }
        "signal_inbox" | "signal_thread" => listing(
            "signals",
            &["id", "from_agent", "subject", "created_at", "signed_by", "acknowledged_at"],
            "No signals.",
        ),
        "checkpoint_query" => listing(
            "checkpoints",
            &["id", "title", "condition_type", "state", "deadline_at", "resolved_by"],
            "No checkpoints.",
        ),
        "routine_list" => {
            listing("routines", &["id", "name", "state", "created_by", "signed_by"], "No routines.")
        }
        "action_get" | "action_next" | "action_claim" | "lease_acquire" | "lease_renew" | "lease_get"
        | "signal_read" | "checkpoint_verify" | "routine_run" | "routine_status" => flattened_outline(answer),
        "query" if answer["count"] == 0 => "Nothing found.\n".to_owned(),
        "query" => rows(answer, "hits").map(format_hit).collect(),
        "read_page" => {
            format!("{}{}\n", text(&answer["body"]).trim_end(), super::render::status_markers(answer))
        }
        "recent" => listing("pages", &["title", "path", "kind", "updated_at"], "No pages."),
        "briefing" => format!("{}\n", text(&answer["text"])),
        "session_list" => listing(
            "sessions",
            &["session_id", "agent", "owner", "started_at", "ended_at", "goal"],
            "No sessions.",
        ),
        "session_get" => rows(answer, "observations").map(format_observation).collect(),
        "handoff_list" => listing(
            "handoffs",
            &["id", "title", "from_agent", "owner", "state", "written_at"],
            "No handoffs.",
        ),
        "handoff_accept" if answer["handoff"].is_null() => "No handoff waits.\n".to_owned(),
        "handoff_accept" => fill_template("{status}", answer) + &outline(&answer["handoff"]),
        "proposal_list" => {
            listing("proposals", &["id", "title", "path", "confidence", "created_at"], "No proposals.")
        }
        "proposal_get" => {
            let about = ["state", "rationale", "evidence", "session_id", "conflict"]
                .map(|field| (field, answer[field].clone()));
            format!("{}\n{}", outline(&about.into_iter().collect()), text(&answer["diff"]))
        }
        "auto_improve" if answer["skipped"].is_null() => {
            let refusals = rows(answer, "refused").map(|it| fill_template("refused {path}: {reason}", it));
            listing("proposals", &["id", "title", "path", "state"], "No proposals.")
                + &refusals.collect::<String>()
        }
        "consolidate" if answer.get("session_id").is_some() => {
            format!("{}\n", text(&answer["summary"]))
                + &listing("pages", &["title", "path", "skipped"], "No pages.")
        }
        "workstream_list" => listing("workstreams", &["name", "owner", "created_at"], "No workstreams."),
        "workstream_ledger" => rows(answer, "entries")
            .map(|it| fill_template("{agent}, {role}", it) + &indented(&it["text"]))
            .collect(),
        "hook_list" if answer["hooks"][0].is_null() => outline(answer) + "No hooks are loaded.\n",
        _ => return None,
    })
}

fn rows<'a>(answer: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
    answer[field].as_array().into_iter().flatten()
}

/// Renders an answer as one outline, merging in the fields of its nested records and omitting keys,
/// signatures, proofs and vector clocks.
fn flattened_outline(answer: &Value) -> String {
    const RECORDS: [&str; 5] = ["action", "lease", "signal", "checkpoint", "run"];
    let mut flat = into_object(answer.clone());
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

fn format_hit(hit: &Value) -> String {
    let name = text(if hit["path"].is_null() { &hit["id"] } else { &hit["path"] });
    let age = if hit["superseded"] == true { " · superseded" } else { "" };
    let heading = fill_template("{title}", hit).trim_end().to_owned() + &super::render::status_markers(hit);
    let reasons = format_score_breakdown(hit);
    format!(
        "{heading}  {name} · {} · score {}{age}\n{}{reasons}",
        text(&hit["kind"]),
        hit["score"],
        indented(&hit["snippet"])
    )
}

fn format_observation(seen: &Value) -> String {
    let tool = &seen["tool"];
    let heading = match tool["failed"].as_bool() {
        Some(_) if seen["kind"] == "pre-tool-use" => fill_template("about to use {name}: {input}", tool),
        Some(failed) => {
            fill_template("{name}", tool).trim_end().to_owned()
                + if failed { " failed: " } else { ": " }
                + &text(&tool["input"])
                + "\n"
        }
        None => fill_template("{kind}", seen),
    };
    heading + &indented(&seen["text"])
}

fn format_path(ids: &Value) -> String {
    let short = |id: &Value| text(id).chars().take(SHORT_ID_CHARS).collect::<String>();
    ids.as_array().into_iter().flatten().map(short).collect::<Vec<_>>().join(" — ") + "\n"
}

fn format_tree(node: &Value, level: usize) -> String {
    let name = Some(text(&node["name"])).filter(|name| !name.is_empty()).unwrap_or_else(|| "all".to_owned());
    let children: String = rows(node, "children").map(|child| format_tree(child, level + 1)).collect();
    format!("{}{name}  {}\n{children}", "  ".repeat(level), node["subtree_count"])
}

fn approval_template(answer: &Value) -> &'static str {
    match answer["status"].as_str() {
        Some("pending") => "{votes} of {quorum} have approved {id}",
        Some("failed") => "approved {id}, but it could not be done: {failure}",
        _ if answer["executed"] == true => "approved {id}, and it is done",
        _ => "approved {id}; it now waits as {next_pending_id}",
    }
}

fn format_transcript(transcript: &Value) -> String {
    let content = transcript["content"].as_str().unwrap_or("It is long; --verbose shows it.");
    format!(
        "{}{}\n",
        fill_template("{id}, of {created_at}, {original_size} bytes", transcript),
        printable(content.trim_end())
    )
}

fn format_curator_pass(answer: &Value) -> String {
    let mut text = if answer["dry_run"] == true {
        fill_template("read {memories_scanned} memories, and would try {done} steps", answer)
    } else if answer["done"] == 0 {
        fill_template("read {memories_scanned} memories, and changed none", answer)
    } else {
        fill_template(
            "read {memories_scanned} memories, and took {done} steps; to undo them: --rollback {pass_id}",
            answer,
        )
    };
    text.extend(
        rows(answer, "skipped")
            .next()
            .map(|_| fill_template("left out, as there is no LLM: {skipped}", answer)),
    );
    text + if answer["more"] == true { "there is more to do; run it again\n" } else { "" }
}
