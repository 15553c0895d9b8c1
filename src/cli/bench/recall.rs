//! Measures recall quality: stores each history's documents as memories, asks its questions, and scores the hits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ai_memory_core::config::Config;
use ai_memory_core::error::Error;
use ai_memory_core::model::Tier;
use ai_memory_engine::ops::recall::RECALL;
use ai_memory_engine::write::draft::StoreRequest;
use ai_memory_eval::scores::{self, Outcome, RecallScore, SetScore};
use ai_memory_eval::{Document, History};
use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;

use super::percentile_ms;
use super::scratch::{ScratchStore, recall_request};

#[derive(Serialize)]
pub struct Report {
    /// The ranking modes that the recalls reported. More than one means that a model became available or
    /// unavailable during the run.
    modes: BTreeSet<String>,
    histories: usize,
    memories: usize,
    /// How many documents were not valid memories, such as empty ones.
    refused: usize,
    median_recall_ms: f64,
    overall: RecallScore,
    by_category: BTreeMap<String, RecallScore>,
    by_set: BTreeMap<String, SetReport>,
}

#[derive(Serialize)]
struct SetReport {
    #[serde(flatten)]
    score: SetScore,
    median_recall_ms: f64,
    /// The median of the recalls in which a hit was marked as possibly outdated.
    #[serde(skip_serializing_if = "Option::is_none")]
    median_with_outdated_ms: Option<f64>,
}

/// One question's result.
struct Trial {
    outcome: Outcome,
    time: Duration,
    mode: String,
    has_outdated: bool,
}

fn median_ms<'a>(trials: impl Iterator<Item = &'a Trial>) -> Option<f64> {
    let mut times = Vec::from_iter(trials.map(|trial| trial.time));
    (!times.is_empty()).then(|| percentile_ms(&mut times, 50))
}

/// Runs the benchmark with the configured tier and models, on a temporary store. `limit` caps the histories
/// of each set.
pub async fn run(config: Config, paths: &[PathBuf], limit: Option<usize>) -> Result<Report> {
    let mut sets = Vec::new();
    for path in paths {
        sets.extend(
            ai_memory_eval::read(path).map_err(|error| Error::invalid("path", format_args!("{error:#}")))?,
        );
    }
    let mut histories = Vec::new();
    for set in &sets {
        histories.extend(
            set.histories.iter().take(limit.unwrap_or(usize::MAX)).map(|history| (&set.name, history)),
        );
    }
    let scratch = ScratchStore::in_temp_file(config).await?;
    let progress =
        ProgressBar::new(histories.iter().map(|(_, history)| history.questions.len() as u64).sum());
    let mut memories = 0;
    let mut by_set = BTreeMap::<&String, Vec<Trial>>::new();
    for (number, (name, history)) in histories.iter().enumerate() {
        let namespace = format!("history-{number}");
        memories += scratch.load(history.documents.iter().map(|it| memory_of(it, &namespace))).await?.len();
        by_set.entry(name).or_default().extend(ask_all(&scratch, history, &namespace).await?);
        progress.inc(history.questions.len() as u64);
    }
    progress.finish_and_clear();

    let trials = || by_set.values().flatten();
    let outcomes = || trials().map(|trial| &trial.outcome);
    let set_report = |trials: &[Trial]| SetReport {
        score: SetScore::of(&Vec::from_iter(trials.iter().map(|trial| trial.outcome.clone()))),
        median_recall_ms: median_ms(trials.iter()).unwrap_or_default(),
        median_with_outdated_ms: median_ms(trials.iter().filter(|trial| trial.has_outdated)),
    };
    Ok(Report {
        modes: trials().map(|trial| trial.mode.clone()).collect(),
        histories: histories.len(),
        memories,
        refused: histories.iter().map(|(_, history)| history.documents.len()).sum::<usize>() - memories,
        median_recall_ms: median_ms(trials()).unwrap_or_default(),
        overall: RecallScore::of(outcomes()),
        by_category: scores::by_category(outcomes())
            .into_iter()
            .map(|(name, it)| (name, RecallScore::of(it)))
            .collect(),
        by_set: by_set.iter().map(|(name, trials)| ((*name).clone(), set_report(trials))).collect(),
    })
}

async fn ask_all(scratch: &ScratchStore, history: &History, namespace: &str) -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for question in &history.questions {
        let mut request = recall_request(question.text.clone(), namespace);
        request.0.limit = Some(history.hits_needed());
        let start = Instant::now();
        let answer = scratch.client.call(RECALL, request).await?;
        let time = start.elapsed();
        let hits = &answer.memories;
        let keys = hits.iter().filter_map(|hit| hit.scored.memory.fields.metadata_text(Document::KEY));
        trials.push(Trial {
            outcome: Outcome::new(question, keys, hits.first().is_some_and(|hit| hit.assessment.weak)),
            time,
            mode: answer.mode.to_string(),
            has_outdated: hits.iter().any(|hit| !hit.assessment.possibly_outdated_by.is_empty()),
        });
    }
    Ok(trials)
}

fn memory_of(document: &Document, namespace: &str) -> StoreRequest {
    StoreRequest {
        title: Some(document.title.clone()),
        content: document.content.clone(),
        namespace: Some(namespace.to_owned()),
        tier: Some(Tier::Long),
        metadata: document.metadata(),
        ..StoreRequest::default()
    }
}
