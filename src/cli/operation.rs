//! Runs one of the catalog's operations from the command line.

use ai_memory_admin::accounts::tenant_data::TENANT_EXPORT;
use ai_memory_admin::audit::forensic::EXPORT_FORENSIC_BUNDLE;
use ai_memory_admin::status::doctor::DOCTOR;
use ai_memory_agents::notes::selection::NOTE_SEARCH_MEMORIES;
use ai_memory_catalog::{FORMAT, Format};
use ai_memory_client::{Client, decode_response};
use ai_memory_core::model::{AttestLevel, Object, rules};
use ai_memory_engine::app::{ALL_PROJECTS, Op, Reply, With};
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_engine::ops::bulk;
use ai_memory_engine::ops::delete::FORGET;
use ai_memory_engine::ops::history::{self, HistoryRequest};
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::ops::reembed::REEMBED;
use ai_memory_engine::ops::store::STORE;
use ai_memory_knowledge::attachments::offload::DEREF;
use ai_memory_knowledge::derive::personas::PERSONA_GENERATE;
use anyhow::Result;
use serde_json::{Value, json};

use crate::arguments::{self, CONFIRM_GLOBAL, FAIL_ON_WARN, HISTORY, OUTPUT, REGENERATE, SIGN, is_set};
use crate::commands::{agents, exports, models, notes};
use crate::output::{layouts, memories, outcome, render};
use crate::shared_flags::Invocation;
use ai_memory_agents::sessions::listing::STATUS;

/// Runs an operation with the command line's flags as its input, and prints the response and its warnings.
/// Fails if the response reports a failure.
pub async fn run(client: &Client, op: &Op, invocation: &Invocation<'_>) -> Result<()> {
    let matches = invocation.leaf();
    let input = read_input(client, op, invocation)?;
    let signs = is_set(matches, SIGN);
    let client = if signs { &client.with_signer().await? } else { client };

    let has_output_file = invocation.values(OUTPUT).next().is_some();
    if op.is(TENANT_EXPORT) {
        return exports::export_tenant(client, input, invocation).await;
    } else if op.is(EXPORT_FORENSIC_BUNDLE) {
        return exports::export_forensic_bundle(client, input, invocation).await;
    } else if op.is(DEREF) && (has_output_file || !invocation.wants_json()) {
        return exports::export_offloaded(client, input, invocation).await;
    } else if op.is(STATUS) {
        return agents::status::show(client, input, invocation).await;
    } else if is_set(matches, HISTORY) {
        return list_notes_with_history(client, input, invocation).await;
    }

    let is_narrowed = client.is_limited_to_project(op, &input);
    let question = question_in(&input);
    let reply = send(client, op, input, invocation).await?;
    print(op, &reply, &question, invocation)?;
    if is_narrowed && !invocation.wants_json() {
        warn_of_other_projects(op, &reply)?;
    }
    if signs
        && op.is(STORE)
        && reply.held.is_none()
        && decode_response(STORE, &reply.body)?.stored.attest_level == AttestLevel::Claimed
    {
        render::print_warning(
            "it is stored as only claimed: either the key is not bound (see `agents bind-key`), or the text was redacted",
        );
    }
    outcome::require_success(op, &reply)?;
    if is_set(matches, FAIL_ON_WARN) {
        anyhow::ensure!(decode_response(DOCTOR, &reply.body)?.warnings == 0, "there are warnings");
    }
    Ok(())
}

fn read_input(client: &Client, op: &Op, invocation: &Invocation<'_>) -> Result<Object> {
    let mut input = arguments::parse_input(op, invocation.leaf())?;
    if crate::unused_flags::wants_keyword_match(invocation, client.config()) {
        input.entry("match_by").or_insert("words".into());
    }
    if op.is(FORGET) {
        if is_set(invocation.leaf(), CONFIRM_GLOBAL) {
            input.insert(ALL_PROJECTS.to_owned(), true.into());
        }
        let is_true = |field: &str| input.get(field).is_some_and(|value| value == true);
        let is_bounded = input.contains_key("namespace")
            || is_true("dry_run")
            || is_true(ALL_PROJECTS)
            || client.is_limited_to_project(op, &input);
        rules::require(
            is_bounded,
            "namespace",
            "give --namespace, or --confirm-global to forget in all of them",
        )?;
    }
    Ok(input)
}

/// Makes the call, or the several calls that some commands stand for.
async fn send(client: &Client, op: &Op, mut input: Object, invocation: &Invocation<'_>) -> Result<Reply> {
    if let Some((field, Value::Array(rows))) = op.rows.and_then(|field| input.remove_entry(field)) {
        call_in_batches(client, op, &field, &rows).await
    } else if op.is(REEMBED) {
        Ok(json!(models::reembed(client, input).await?).into())
    } else if op.is(DOCTOR) {
        let mut diagnosis = client.call_with_input(DOCTOR, input).await?;
        notes::add_doctor_checks(&mut diagnosis.checks);
        Ok(json!(diagnosis).into())
    } else if is_set(invocation.leaf(), REGENERATE) {
        Ok(client.call_op(ai_memory_catalog::op(PERSONA_GENERATE), input, None).await?)
    } else {
        Ok(client.call_op(op, input, None).await?)
    }
}

/// Prints a response in the format that was asked for. For people, it underlines the words of `question`,
/// and adds the response's warnings.
pub fn print(op: &Op, reply: &Reply, question: &str, invocation: &Invocation<'_>) -> Result<()> {
    let format = invocation.leaf().try_get_one::<String>(FORMAT).ok().flatten();
    let format = format.and_then(|name| name.parse::<Format>().ok());
    match format.and_then(|format| format.render(op, &reply.body)) {
        Some(toon) => render::print(&toon)?,
        None if invocation.wants_json() || format == Some(Format::Json) => render::print_json(&reply.body)?,
        None => render::print(&render::highlight_matches(&layouts::format(op, reply)?, question))?,
    }
    if !invocation.wants_json() {
        for warning in outcome::warnings(op, reply)? {
            render::print_warning(&warning);
        }
    }
    Ok(())
}

/// Says so if a command found nothing in this project, since the user may have meant another.
fn warn_of_other_projects(op: &Op, reply: &Reply) -> Result<()> {
    if op.is(FORGET) && reply.held.is_none() {
        let forgotten = decode_response(FORGET, &reply.body)?;
        if forgotten.deleted == 0 && !forgotten.dry_run {
            render::print_warning("only the project's own namespace was covered; --namespace names another");
        }
    } else if reply.body["count"] == 0
        || (op.is(RECALL) && decode_response(RECALL, &reply.body)?.is_all_weak())
    {
        render::print_warning("other projects were left out; --all-projects covers them");
    }
    Ok(())
}

async fn list_notes_with_history(client: &Client, input: Object, invocation: &Invocation<'_>) -> Result<()> {
    let question = question_in(&input);
    let found = client.call_with_input(NOTE_SEARCH_MEMORIES, input).await?;
    let mut as_json = json!(found);
    let mut text = String::new();
    for (index, note) in found.notes.iter().enumerate() {
        let request = With(MemoryIdParams::new(&note.id), HistoryRequest::default());
        let revisions = client.call(history::HISTORY, request).await?.revisions;
        text += &memories::note(note, &revisions);
        as_json["notes"][index]["history"] = json!(revisions);
    }
    if invocation.wants_json() {
        render::print_json(&as_json)
    } else {
        let text = if found.notes.is_empty() { "No notes found.\n" } else { &text };
        render::print(&render::highlight_matches(text, &question))
    }
}

/// Sends any number of rows in batches, and merges the answers as if there had been one request.
async fn call_in_batches(client: &Client, op: &Op, field: &str, rows: &[Value]) -> Result<Reply> {
    let mut merged = Object::new();
    for (number, batch) in rows.chunks(bulk::MAX_ROWS).enumerate() {
        let input = Object::from_iter([(field.to_owned(), batch.into())]);
        let answer: Object = serde_json::from_value(client.call_op(op, input, None).await?.body)?;
        for (name, mut part) in answer {
            for index in part.as_array_mut().into_iter().flatten().filter_map(|row| row.get_mut("index")) {
                *index = (index.as_u64().unwrap_or(0) + (number * bulk::MAX_ROWS) as u64).into();
            }
            match (merged.entry(&name).or_insert(Value::Null), part) {
                (Value::Array(known), Value::Array(more)) => known.extend(more),
                (known, Value::Number(more)) if matches!(&*name, "quorum_acks" | "acks" | "needed") => {
                    *known = known.as_u64().into_iter().chain(more.as_u64()).min().into()
                }
                (known, Value::Number(more)) => {
                    *known = (known.as_u64().unwrap_or(0) + more.as_u64().unwrap_or(0)).into()
                }
                (known, part) => *known = part,
            }
        }
    }
    Ok(Reply::from_json(merged.into()))
}

/// The words that a command searches for, or nothing if it is no search.
fn question_in(input: &Object) -> String {
    ["context", "query"].iter().find_map(|field| input.get(*field)?.as_str()).unwrap_or_default().to_owned()
}
