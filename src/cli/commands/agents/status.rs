//! The `status` command. To the store's counts and newest notes, it adds what this machine's agents were told.

use std::collections::HashSet;

use ai_memory_agents::sessions::listing::STATUS;
use ai_memory_client::Client;
use ai_memory_client::workstation::spool::Spool;
use ai_memory_client::workstation::told::{self, Told};
use ai_memory_core::model::{Object, into_object};
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_engine::ops::list::GET;
use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::Invocation;
use crate::output::render;

const MAX_TOLD: usize = 10;
const TITLE_CHARS: usize = 100;

#[derive(Serialize)]
struct ToldMemory {
    #[serde(flatten)]
    told: Told,
    title: String,
}

pub async fn show(client: &Client, input: Object, invocation: &Invocation<'_>) -> Result<()> {
    let status = client.call_with_input(STATUS, input).await?;
    let told = recently_told(client, &status.project).await?;
    let mut report = into_object(json!(status));
    if invocation.wants_json() {
        report.insert("told".to_owned(), json!(told));
        return render::print_json(&report);
    }
    report.retain(|field, _| field != "learnt");
    let mut text = render::outline(&report.into());
    let line = |id: &str, title: &str, more: String| {
        format!("  {} {}{more}\n", render::short_id(id), render::one_line(title, TITLE_CHARS))
    };
    let learnt = String::from_iter(status.learnt.iter().map(|view| {
        let note = &view.note;
        let turn = note.provenance.turn.map(|turn| format!(", turn {turn}")).unwrap_or_default();
        let source = render::printable(note.provenance.mined_from.as_deref().unwrap_or_default());
        line(
            &view.id,
            &note.title,
            format!("{} · {source}{turn} · {}", note.marks(), render::relative_time(note.date)),
        )
    }));
    let told = String::from_iter(told.iter().map(|ToldMemory { told, title }| {
        let occasion = told.occasion.map_or("briefing", Into::into);
        line(&told.id, title, format!(" · {} · {occasion} · {}", told.agent, render::relative_time(told.at)))
    }));
    for (heading, lines) in [("Learnt lately", &learnt), ("Told lately", &told)] {
        if !lines.is_empty() {
            text += &format!("\n{}\n{lines}", render::bold(heading));
        }
    }
    if !(learnt.is_empty() && told.is_empty()) {
        text += "\n`ai-memory delete ID` takes a note back, and `ai-memory notes confirm ID` confirms it.\n";
    }
    render::print(&text)
}

/// Returns the last memories that were told, without those that have since been deleted.
async fn recently_told(client: &Client, project: &str) -> Result<Vec<ToldMemory>> {
    let mut seen = HashSet::new();
    let all = told::in_project(&Spool::open(client.config())?, project)?;
    let mut memories = Vec::new();
    for told in all.into_iter().filter(|told| seen.insert(told.id.clone())).take(MAX_TOLD) {
        match client.call(GET, MemoryIdParams::new(&told.id)).await {
            Ok(found) => memories.push(ToldMemory { told, title: found.memory.fields.title }),
            Err(error) if error.is_server_error() => return Err(error.into()),
            Err(_) => {}
        }
    }
    Ok(memories)
}
