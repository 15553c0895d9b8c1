//! Measures recall quality: stores each turn of a history as a memory, asks the history's questions, and
//! counts the evidence turns retrieved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use ai_memory_core::config::Config;
use ai_memory_core::error::Error;
use ai_memory_core::model::{Tier, into_object};
use ai_memory_engine::write::draft::StoreRequest;
use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::json;

use super::data_sets::{self, History, Turn};
use super::percentile_ms;
use super::scratch::ScratchStore;

#[derive(Serialize)]
pub struct Report {
    /// The ranking modes that the recalls reported. More than one means that a model became available or
    /// unavailable during the run.
    modes: BTreeSet<String>,
    histories: usize,
    memories: u64,
    /// How many turns were not valid memories, such as empty ones.
    refused: u64,
    median_recall_ms: f64,
    overall: Score,
    by_category: BTreeMap<String, Score>,
}

/// The mean percentage of a question's evidence turns that are among the top 5 and the top 10 results.
#[derive(Serialize)]
struct Score {
    questions: usize,
    recall_at_5: f64,
    recall_at_10: f64,
}

impl Score {
    fn of(shares: &[[f64; 2]]) -> Self {
        let percent = |at: usize| {
            (shares.iter().map(|share| share[at]).sum::<f64>() / shares.len() as f64 * 1e3).round() / 10.0
        };
        Self { questions: shares.len(), recall_at_5: percent(0), recall_at_10: percent(1) }
    }
}

/// Runs the benchmark with the configured tier and models, on a temporary store.
pub async fn run(config: Config, path: &Path, limit: Option<usize>) -> Result<Report> {
    let mut histories =
        data_sets::read(path).map_err(|error| Error::invalid("path", format_args!("{error:#}")))?;
    histories.truncate(limit.unwrap_or(usize::MAX));
    let scratch = ScratchStore::in_temp_file(config).await?;

    let mut modes = BTreeSet::new();
    let mut times = Vec::new();
    let mut memories = 0;
    let mut by_category: BTreeMap<String, Vec<[f64; 2]>> = BTreeMap::new();
    let progress = ProgressBar::new(histories.iter().map(|history| history.questions.len() as u64).sum());
    for (number, History { turns, questions }) in histories.iter().enumerate() {
        let namespace = format!("history-{number}");
        memories += scratch.load(turns.iter().map(|turn| memory_of(turn, &namespace))).await?.len() as u64;
        for question in questions {
            let start = Instant::now();
            let answer = scratch.recall(question.text.clone(), &namespace).await?;
            times.push(start.elapsed());
            modes.insert(answer.mode.to_string());
            let share_in = |first: usize| {
                let keys = answer.memories.iter().take(first);
                let found = keys
                    .filter_map(|hit| question.evidence.get(hit.scored.memory.fields.metadata_text("turn")?));
                found.count() as f64 / question.evidence.len() as f64
            };
            by_category.entry(question.category.clone()).or_default().push([share_in(5), share_in(10)]);
            progress.inc(1);
        }
    }
    progress.finish_and_clear();
    Ok(Report {
        modes,
        histories: histories.len(),
        memories,
        refused: histories.iter().map(|history| history.turns.len() as u64).sum::<u64>() - memories,
        median_recall_ms: percentile_ms(&mut times, 50),
        overall: Score::of(&by_category.values().flatten().copied().collect::<Vec<_>>()),
        by_category: by_category.into_iter().map(|(name, shares)| (name, Score::of(&shares))).collect(),
    })
}

fn memory_of(Turn { key, session, speaker, date, text }: &Turn, namespace: &str) -> StoreRequest {
    StoreRequest {
        title: Some(format!("{speaker}, {date} ({key})")),
        content: text.clone(),
        namespace: Some(namespace.to_owned()),
        tier: Some(Tier::Long),
        metadata: into_object(json!({ "session_id": session, "turn": key })),
        ..StoreRequest::default()
    }
}
