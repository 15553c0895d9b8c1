//! `reindex`.

use std::collections::HashMap;

use ai_memory_agents::notes::selection::NoteView;
use ai_memory_client::Client;
use ai_memory_core::model::{Note, members};
use ai_memory_search::substance;
use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::{InProject, Invocation, NoteFilter, render};

#[derive(Args)]
pub struct Reindex {
    #[command(flatten)]
    place: InProject,
    /// Archive each note that has the text of an older one of its type, and nothing more in its title
    #[arg(long)]
    dedup: bool,
    /// Say what would be done
    #[arg(long)]
    dry_run: bool,
}

/// But for case, spacing and punctuation. One word or sign more can turn a note into its opposite.
fn wording(note: &Note) -> Vec<String> {
    let text = note.text.joined().to_lowercase();
    text.split_whitespace()
        .map(|word| word.trim_matches(['.', ',', ';', '`', '"', '。']).to_owned())
        .collect()
}

/// Each with the older one that stays.
fn repeats(notes: &[NoteView]) -> Vec<(&NoteView, &NoteView)> {
    let (mut kept, mut repeats) = (HashMap::<_, Vec<&NoteView>>::new(), Vec::new());
    for view in notes.iter().rev().filter(|it| it.note.r#type.is_some()) {
        let alike =
            kept.entry((view.note.r#type, view.scope, view.classification, wording(&view.note))).or_default();
        let says_all = |other: &Note| {
            substance(&view.note.title)
                .is_subset(&substance(&format!("{} {}", other.title, other.text.content)))
        };
        match alike.iter().find(|other| says_all(&other.note)) {
            Some(other) => repeats.push((view, *other)),
            None => alike.push(view),
        }
    }
    repeats
}

pub async fn run(client: &Client, flags: Reindex, invocation: &Invocation<'_>) -> Result<()> {
    let has_effect = flags.dedup || flags.place.project.is_none();
    ai_memory_core::model::rules::require(
        has_effect,
        "project",
        "is for --dedup, since every project is embedded",
    )?;
    let mut report = json!({ "dry_run": flags.dry_run });
    if flags.dedup {
        let (notes, mut archived) = (NoteFilter::default().notes(client, &flags.place).await?, Vec::new());
        for (repeat, kept) in repeats(&notes) {
            let input = json!({ "ids": [repeat.id], "reason": format!("repeats {:.100}", kept.id) });
            if flags.dry_run || client.ask("archive", input).await?["count"] == 1 {
                archived
                    .push(json!({ "id": repeat.id, "title": repeat.note.title, "repeats": kept.note.title }));
            }
        }
        report["duplicates"] = archived.into();
    }
    // The keyword index keeps itself current, and a daemon embeds by itself.
    if client.local().is_some() && client.config().tier != ai_memory_core::config::FeatureTier::Keyword {
        let (op, input) = (ai_memory_catalog::op("reembed"), members(json!({ "dry_run": flags.dry_run })));
        report["embedding"] = crate::commands::models::reembed(client, op, input).await?;
    } else {
        report["embedding"] = Value::from("there is nothing to do here");
    }
    render::show(&report, invocation)
}
