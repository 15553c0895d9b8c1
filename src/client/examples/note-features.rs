//! Prints what the classifier of notes sees in transcripts, as JSON lines for `src/agents/notes/learning/fit.py`.
//!
//!     cargo run --example note-features -- TRANSCRIPT_OR_TSV…
//!
//! A `.tsv` file has a label and one message of a user's on each line.

use std::path::Path;

use ai_memory_agents::notes::learning::{ConversationTurn, USER, candidates, features};
use ai_memory_client::workstation::chats::ChatReader;
use ai_memory_client::workstation::chats::extraction::stretches;
use ai_memory_client::workstation::chats::redaction::Redactor;
use ai_memory_core::config::Config;
use ai_memory_core::model::TenantId;
use ai_memory_ml::inference::{Embedder, JobPriority, Models};
use anyhow::{Context, Result};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::default();
    let models = Models::new(&config);
    let embedder = models.wait_for(&models.embedder(&config.embeddings.model())).await.context("no model")?;
    for file in std::env::args().skip(1) {
        for (label, turns) in conversations_in(Path::new(&file))? {
            print_candidates(&embedder, &file, label, &turns).await?;
        }
    }
    Ok(())
}

/// Returns the turns of each request that `extract` would make, with their label if the file gives one.
fn conversations_in(file: &Path) -> Result<Vec<(Option<String>, Vec<ConversationTurn>)>> {
    let mut conversations = Vec::new();
    if file.extension().is_some_and(|extension| extension == "tsv") {
        for (label, text) in std::fs::read_to_string(file)?.lines().filter_map(|line| line.split_once('\t')) {
            let turn =
                ConversationTurn { role: USER.to_owned(), text: text.to_owned(), ..Default::default() };
            conversations.push((Some(label.to_owned()), vec![turn]));
        }
        return Ok(conversations);
    }
    let mut redactor = Redactor::new(&Default::default(), true)?;
    let mut take = |_, chat| {
        conversations
            .extend(stretches(&chat, 0, &mut redactor).into_iter().map(|stretch| (None, stretch.turns)));
        Ok(())
    };
    ChatReader::new(&mut take).read_path(file, None).unwrap_or_else(|cause| eprintln!("{cause:#}"));
    Ok(conversations)
}

async fn print_candidates(
    embedder: &Embedder,
    file: &str,
    label: Option<String>,
    turns: &[ConversationTurn],
) -> Result<()> {
    let candidates = candidates::in_conversation(turns);
    let texts = Vec::from_iter(candidates.iter().map(|it| vec![it.text.content.clone()]));
    let embeddings = embedder.embed_memories(&texts, (TenantId::DEFAULT, JobPriority::Background)).await?;
    for (candidate, embedding) in candidates.iter().zip(embeddings) {
        let row = json!({
            "model": embedder.name,
            "file": file,
            "label": label,
            "turn": turns[candidate.turn].number,
            "said": candidate.said,
            "note": candidate.text.content,
            "features": features::of(candidate, turns, embedding.as_ref()),
        });
        println!("{row}");
    }
    Ok(())
}
