//! Runs one of the catalog's operations from the command line.

use ai_memory_catalog::{FORMAT, Format};
use ai_memory_client::Client;
use ai_memory_core::error::{Code, Error};
use ai_memory_core::model::{Object, rules};
use ai_memory_engine::app::{ALL_PROJECTS, Op};
use ai_memory_engine::ops::bulk;
use anyhow::Result;
use serde_json::Value;

use crate::arguments::{self, CONFIRM_GLOBAL, FAIL_ON_WARN, HISTORY, OUTPUT, REGENERATE, SIGN, is_set};
use crate::commands::exports;
use crate::output::render;
use crate::shared_flags::Invocation;

/// Runs an operation with the command line's flags as its input, and prints the answer and its warnings.
/// Fails if the answer reports a failure.
pub async fn run(client: &Client, op: &Op, invocation: &Invocation<'_>) -> Result<()> {
    let matches = invocation.leaf();
    let mut input = arguments::parse_input(op, matches)?;
    if crate::unused_flags::wants_keyword_match(invocation, client.config()) {
        input.entry("match_by").or_insert("words".into());
    }
    if op.name == "forget" {
        if is_set(matches, CONFIRM_GLOBAL) {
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
    let is_narrowed = client.is_limited_to_project(op, &input);
    let signs = is_set(matches, SIGN);
    let client = if signs { &client.with_signer().await? } else { client };
    let query_text = ["context", "query"]
        .iter()
        .find_map(|field| input.get(*field)?.as_str())
        .unwrap_or_default()
        .to_owned();
    let mut answer = match op.rows.and_then(|field| input.remove_entry(field)) {
        Some((field, Value::Array(rows))) => call_in_batches(client, op, &field, &rows).await?,
        _ if op.name == "reembed" => crate::commands::models::reembed(client, op, input).await?,
        _ if op.name == "tenant_export" => {
            return exports::export_tenant(client, op, input, invocation).await;
        }
        _ if op.name == "export_forensic_bundle" => {
            return exports::export_forensic_bundle(client, op, input, invocation).await;
        }
        _ if is_set(matches, REGENERATE) => {
            client.call(ai_memory_catalog::op("persona_generate"), input, None).await?
        }
        _ if op.name == "deref"
            && !(invocation.wants_json() && matches.get_one::<String>(OUTPUT).is_none()) =>
        {
            return exports::export_offloaded(client, op, input, invocation).await;
        }
        _ => client.call(op, input, None).await?,
    };

    if let Some(checks) =
        answer.get_mut("checks").and_then(Value::as_array_mut).filter(|_| op.name == "doctor")
    {
        crate::commands::notes::add_doctor_checks(checks);
    }
    if is_set(matches, HISTORY) {
        for note in answer["notes"].as_array_mut().into_iter().flatten() {
            note["history"] =
                client.ask("history", serde_json::json!({ "id": note["id"] })).await?["revisions"].take();
        }
    }
    let format =
        matches.try_get_one::<String>(FORMAT).ok().flatten().and_then(|name| name.parse::<Format>().ok());
    match format.and_then(|format| format.render(op, &answer)) {
        Some(toon) => render::print(&toon)?,
        None if invocation.wants_json() || format == Some(Format::Json) => render::print_json(&answer)?,
        None => render::print(&render::highlight_matches(&render::format_answer(op, &answer), &query_text))?,
    }
    if !invocation.wants_json() {
        if is_narrowed && answer["count"] == 0 {
            render::print_warning("other projects were left out; --all-projects covers them");
        } else if is_narrowed && answer["deleted"] == 0 && answer["dry_run"] == false {
            render::print_warning("only the project's own namespace was covered; --namespace names another");
        }
        for caution in render::collect_warnings(&answer).iter() {
            render::print_warning(caution);
        }
    }
    if let Some(why) = answer["tier-locked"].as_str() {
        return Err(Error::new(Code::Unavailable, why).into());
    }
    if signs && answer["attest_level"] == "claimed" {
        render::print_warning(
            "it is stored as only claimed: either the key is not bound (see `agents bind-key`), or the text was redacted",
        );
    }
    anyhow::ensure!(
        op.name != "doctor" || answer["failures"].as_u64().unwrap_or(0) == 0,
        "a check has failed"
    );
    if is_set(matches, FAIL_ON_WARN) && answer["warnings"] != 0 {
        anyhow::bail!("there are warnings");
    }
    if op.name == "routine_run"
        && let Some(why) = answer["error"].as_str()
    {
        return Err(Error::new(Code::ValidationFailed, why).into());
    }
    fail_on_failed_verification(&answer)?;
    fail_on_refused_rows(&answer)
}

/// Fails if the answer reports `ok: false`, so that a script cannot mistake a verification that found
/// problems for a success.
pub fn fail_on_failed_verification(answer: &Value) -> Result<()> {
    anyhow::ensure!(
        answer["ok"] != false,
        "the verification failed; problems found: {}",
        answer["problem_count"]
    );
    Ok(())
}

/// Sends any number of rows in batches, and merges the answers as if there had been one request.
async fn call_in_batches(client: &Client, op: &Op, field: &str, rows: &[Value]) -> Result<Value> {
    let mut merged = Object::new();
    for (number, batch) in rows.chunks(bulk::MAX_ROWS).enumerate() {
        let input = Object::from_iter([(field.to_owned(), batch.into())]);
        let answer: Object = serde_json::from_value(client.call(op, input, None).await?)?;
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
    Ok(merged.into())
}

/// Fails if a bulk operation refused any rows, so that a script cannot mistake a partial store for a success.
fn fail_on_refused_rows(answer: &Value) -> Result<()> {
    let refused = answer["errors"].as_array().map_or(&[][..], Vec::as_slice);
    let Some(first) = refused.first() else { return Ok(()) };
    let describe = |row: &Value| {
        format!(
            "\n  row {}: {}",
            row["index"].as_u64().unwrap_or(0) + 1,
            row["error"].as_str().unwrap_or_default()
        )
    };
    let message = format!("{} refused:{}", refused.len(), refused.iter().map(describe).collect::<String>());
    Err(Error::new(serde_json::from_value(first["code"].clone())?, message).into())
}
