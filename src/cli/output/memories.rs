//! Memories, notes, revisions and conflicts as text for people.

use ai_memory_agents::notes::selection::NoteView;
use ai_memory_core::model::{Marks, MemoryView, Provenance, Tier, into_object};
use ai_memory_engine::ops::conflicts::Conflict;
use ai_memory_engine::ops::history::PastRevision;
use ai_memory_engine::ops::links::AttestedLink;
use ai_memory_engine::ops::recall::RecalledMemory;
use ai_memory_engine::ops::search::ScoredMemory;
use ai_memory_engine::recall::hits::Assessment;
use ai_memory_search::Explanation;
use anstyle::AnsiColor;
use serde_json::{Value, json};

use super::render::{
    BOLD, DIM, ID, PREVIEW_CHARS, indented, one_line, outline, printable, relative_time, short_id, styled,
    text,
};

const NONE_FOUND: &str = "No memories found.\n";

pub fn list(memories: &[MemoryView]) -> String {
    let entry = |memory| summary(memory, None, &Assessment::default(), None);
    or_none_found(memories.iter().map(entry).collect())
}

pub fn search_results(hits: &[ScoredMemory]) -> String {
    or_none_found(hits.iter().map(|hit| scored(hit, &Assessment::default())).collect())
}

pub fn recalled(hits: &[RecalledMemory]) -> String {
    let entry =
        |hit: &RecalledMemory| scored(&hit.scored, &hit.assessment) + &score_breakdown(hit.explain.as_ref());
    or_none_found(hits.iter().map(entry).collect())
}

fn scored(hit: &ScoredMemory, assessment: &Assessment) -> String {
    summary(&hit.memory, hit.passage.as_deref(), assessment, Some(figures(hit.score, assessment)))
}

/// A hit's score, its relevance if it has one, and whether it has copies.
pub fn figures(score: f64, assessment: &Assessment) -> String {
    let mut parts = vec![format!("score {}", json!(score))];
    parts.extend(relevance(assessment));
    parts.extend(match assessment.copies.len() {
        0 => None,
        1 => Some("has a copy".to_owned()),
        _ => Some("has copies".to_owned()),
    });
    parts.join(" · ")
}

fn relevance(assessment: &Assessment) -> Option<String> {
    let weak = if assessment.weak { " (weak)" } else { "" };
    assessment.relevance.map(|relevance| format!("relevance {relevance:.2}{weak}"))
}

pub fn history(revisions: &[PastRevision]) -> String {
    or_none_found(revisions.iter().map(revision).collect())
}

fn or_none_found(text: String) -> String {
    if text.is_empty() { NONE_FOUND.to_owned() } else { text }
}

/// Two lines: the memory's title and attributes, and the start of its text or of the passage that matched.
fn summary(
    memory: &MemoryView,
    passage: Option<&str>,
    assessment: &Assessment,
    figures: Option<String>,
) -> String {
    format!(
        "{} {}  {}\n    {}\n",
        styled(ID, short_id(&memory.id)),
        styled(BOLD, one_line(&memory.fields.title, PREVIEW_CHARS) + &status_markers(memory, assessment)),
        attributes(memory, figures),
        one_line(passage.unwrap_or(&memory.fields.content), PREVIEW_CHARS),
    )
}

/// A memory's whole text, and an outline of its other fields.
pub fn in_full(memory: &MemoryView, links: &[AttestedLink]) -> String {
    let fields = &memory.fields;
    let details = json!({
        "id": memory.id,
        "owner": memory.owner,
        "classification": fields.classification,
        "grants": (!memory.grants.is_empty()).then_some(&memory.grants),
        "memory_kind": fields.memory_kind,
        "lifecycle_state": fields.lifecycle_state,
        "priority": fields.priority,
        "confidence": fields.confidence,
        "version": fields.version,
        "rival_revisions": memory.rival_revisions,
        "access_count": memory.access_count,
        "created_at": fields.created_at,
        "expires_at": fields.expires_at,
        "source_uri": fields.source_uri,
        "metadata": fields.metadata,
        "citations": fields.citations,
        "links": links,
    });
    format!(
        "{}  {}\n\n{}\n{}",
        styled(BOLD, printable(&fields.title) + &status_markers(memory, &Assessment::default())),
        attributes(memory, None),
        indented(&fields.content),
        outline(&details)
    )
}

/// The warnings after a memory's title.
fn status_markers(memory: &MemoryView, assessment: &Assessment) -> String {
    let marks = Marks {
        superseded_by: &memory.superseded_by,
        feedback: memory.feedback,
        is_in_conflict: !memory.rival_revisions.is_empty(),
        is_inferred: memory.fields.is_inferred(),
        ..Marks::default()
    };
    printable(&assessment.add_to(marks).to_string())
}

fn attributes(memory: &MemoryView, figures: Option<String>) -> String {
    let fields = &memory.fields;
    let tier_colour = match fields.tier {
        Tier::Long => AnsiColor::Green,
        Tier::Mid => AnsiColor::Cyan,
        Tier::Short => AnsiColor::Magenta,
    };
    // For a memory that was mined from a chat or backdated by its writer, the time it was said matters most.
    let created_at = fields.created_at.instant;
    let is_backdated = fields.version == 1 && created_at < memory.updated_at;
    let is_mined = Provenance::from_fields(fields).mined_from.is_some();
    let time = if is_backdated || is_mined { created_at } else { memory.updated_at };

    let mut parts = vec![fields.namespace.clone(), relative_time(time)];
    parts.extend(fields.deadline().map(|end| format!("ends {:.16}Z", end.to_string())));
    if !fields.tags.is_empty() {
        parts.push(format!("tags {}", fields.tags.join(", ")));
    }
    parts.extend(memory.signed_by.as_ref().map(|signer| format!("signed by {signer}")));
    if let Some(archived_at) = memory.archived_at {
        let reason = memory.archive_reason.as_deref().unwrap_or_default();
        parts.push(format!("archived {} ({reason})", relative_time(archived_at)));
    }
    parts.extend(figures);
    format!(
        "{} {}",
        styled(tier_colour.on_default(), fields.tier),
        styled(DIM, format!("· {}", printable(&parts.join(" · "))))
    )
}

/// The parts of a hit's score as a sum, or nothing if they were not asked for.
pub fn score_breakdown(explanation: Option<&Explanation>) -> String {
    let parts = into_object(json!(explanation));
    let terms: Vec<String> = parts
        .iter()
        .filter_map(|(name, part)| Some((name, part.as_f64().filter(|part| *part != 0.0)?)))
        .map(|(name, part)| format!("{name} {part:.3}"))
        .collect();
    if terms.is_empty() { String::new() } else { format!("    = {}\n", terms.join(" + ")) }
}

/// A note, with the commits that are linked to it and any revisions that are given.
pub fn note(view: &NoteView, revisions: &[PastRevision]) -> String {
    let note = &view.note;
    let attributes = [
        note.r#type.map(|r#type| r#type.to_string()),
        Some(note.author.clone()),
        Some(format!("{:.10}", note.date.to_string())),
        note.provenance.conversation.clone(),
        note.resolved.then(|| "resolved".to_owned()),
        relevance(&view.assessment),
    ];
    let attributes: Vec<String> = attributes.into_iter().flatten().filter(|part| !part.is_empty()).collect();
    let markers = view.assessment.add_to(note.marks()).to_string();
    let commit = |commit: &Value| {
        format!("    commit {} {}\n", styled(ID, text(&commit["short"])), text(&commit["subject"]))
    };
    let commits: String = view.implementations.iter().map(commit).collect();
    let past: String = revisions.iter().map(revision).collect();
    let past: String = past.lines().map(|line| format!("    {line}\n")).collect();
    format!(
        "{} {}  {}\n    {}\n{commits}{past}",
        styled(ID, short_id(&view.id)),
        styled(BOLD, one_line(&note.title, PREVIEW_CHARS) + &printable(&markers)),
        styled(DIM, printable(&attributes.join(" · "))),
        one_line(&note.text.content, PREVIEW_CHARS),
    )
}

fn revision(past: &PastRevision) -> String {
    let PastRevision { action, principal, author, attest_level, fields, .. } = past;
    let through = if author == principal { String::new() } else { format!(" through {author}") };
    let details =
        format!("{action} by {principal}{through} · {} · {attest_level}", relative_time(past.updated_at));
    format!(
        "{} {}  {}\n{}",
        styled(ID, format!("v{}", fields.version)),
        styled(BOLD, printable(&fields.title)),
        styled(DIM, printable(&details)),
        indented(&fields.content)
    )
}

/// The versions that sites wrote at once, each with the command that keeps it.
pub fn conflict(conflict: &Conflict) -> String {
    let mut text = "Edited at once. Readers get the first:\n".to_owned();
    for version in &conflict.versions {
        let past = &version.revision;
        let origin = format!(
            "{} in {} · from the site {}",
            past.fields.scope(),
            printable(&past.fields.namespace),
            short_id(&version.site)
        );
        let command =
            format!("conflicts resolve {} --revision {}", short_id(&version.id), short_id(&past.revision));
        text +=
            &format!("{}    {} · to keep it: {}\n", revision(past), styled(DIM, origin), styled(ID, command));
    }
    text + "\n"
}
