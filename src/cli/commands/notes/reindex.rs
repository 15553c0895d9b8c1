//! The `reindex` command, which embeds memories that lack vectors and can archive duplicate notes.

use std::collections::HashMap;

use ai_memory_agents::notes::selection::NoteView;
use ai_memory_client::Client;
use ai_memory_core::model::{Note, into_object};
use ai_memory_engine::ops::archive::{ARCHIVE, ArchiveRequest};
use ai_memory_search::content_terms;
use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::{Invocation, NoteFilter, ProjectArg, render};

#[derive(Args)]
pub struct Reindex {
    #[command(flatten)]
    project_arg: ProjectArg,
    /// Archive each note that repeats the text of an older note of the same type, unless its title adds
    /// something
    #[arg(long)]
    dedup: bool,
    /// Say what would be done
    #[arg(long)]
    dry_run: bool,
}

/// Returns a note's words, ignoring only case, spacing and surrounding punctuation. The comparison is
/// otherwise exact, because one more word or symbol can reverse a note's meaning.
fn normalized_words(note: &Note) -> Vec<String> {
    let text = note.text.joined().to_lowercase();
    text.split_whitespace()
        .map(|word| word.trim_matches(['.', ',', ';', '`', '"', '。']).to_owned())
        .collect()
}

/// Returns each duplicate note, paired with the older note that is kept.
fn find_duplicates(notes: &[NoteView]) -> Vec<(&NoteView, &NoteView)> {
    let mut kept = HashMap::<_, Vec<&NoteView>>::new();
    let mut duplicates = Vec::new();
    for view in notes.iter().rev().filter(|it| it.note.r#type.is_some()) {
        let alike = kept
            .entry((view.note.r#type, view.scope, view.classification, normalized_words(&view.note)))
            .or_default();
        let covers_title = |other: &Note| {
            content_terms(&view.note.title)
                .is_subset(&content_terms(&format!("{} {}", other.title, other.text.content)))
        };
        match alike.iter().find(|other| covers_title(&other.note)) {
            Some(other) => duplicates.push((view, *other)),
            None => alike.push(view),
        }
    }
    duplicates
}

pub async fn run(client: &Client, flags: Reindex, invocation: &Invocation<'_>) -> Result<()> {
    let has_effect = flags.dedup || flags.project_arg.project.is_none();
    ai_memory_core::model::rules::require(
        has_effect,
        "project",
        "is for --dedup, since every project is embedded",
    )?;
    let mut report = json!({ "dry_run": flags.dry_run });
    if flags.dedup {
        let notes = NoteFilter::default().fetch_notes(client, &flags.project_arg).await?;
        let mut archived = Vec::new();
        for (duplicate, kept) in find_duplicates(&notes) {
            let request = ArchiveRequest {
                ids: vec![duplicate.id.clone()],
                reason: Some(format!("repeats {:.100}", kept.id)),
            };
            if flags.dry_run || client.call(ARCHIVE, request).await?.count == 1 {
                archived.push(
                    json!({ "id": duplicate.id, "title": duplicate.note.title, "repeats": kept.note.title }),
                );
            }
        }
        report["duplicates"] = archived.into();
    }
    // Only a local store with an embedding model needs this step: the keyword index updates itself, and a
    // daemon embeds in the background.
    if client.local_app().is_some() && client.config().tier != ai_memory_core::config::FeatureTier::Keyword {
        let input = into_object(json!({ "dry_run": flags.dry_run }));
        report["embedding"] = json!(crate::commands::models::reembed(client, input).await?);
    } else {
        report["embedding"] = Value::from("there is nothing to do here");
    }
    render::show(&report, invocation)
}
