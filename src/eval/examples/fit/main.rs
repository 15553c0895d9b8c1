//! Fits the ranking's weights and classifiers to data sets, and writes them to `weights.json`.
//!
//! Usage: `cargo run --release --example fit -- STEP PATH... [--held-back PATH...]`. The step is `all`,
//! `classifiers` (keeps the ranking's weights) or `report` (changes nothing).

mod classifiers;
mod corpus;
mod logistic;
mod ranking;
mod report;
mod sets;

use std::path::Path;

use ai_memory_core::config::Config;
use ai_memory_core::model::title_for;
use ai_memory_eval::{DataSet, History};
use ai_memory_ml::inference::Models;
use ai_memory_search::weights::Weights;
use anyhow::{Context, Result, ensure};

use corpus::Corpus;
use sets::Set;

const WEIGHTS_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../search/weights/weights.json");
const CACHE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/fit");

#[tokio::main]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let step = arguments.next().unwrap_or_default();
    ensure!(
        ["all", "classifiers", "report"].contains(&&*step),
        "the first argument is all, classifiers or report"
    );
    let sets = load(arguments).await?;
    let mut weights: Weights = serde_json::from_slice(&std::fs::read(WEIGHTS_FILE)?)?;
    if step != "report" {
        let has_facts = sets.iter().any(|set| set.has_facts() && !set.is_held_back);
        ensure!(has_facts, "the classifiers need a set of facts, such as those in tests/fixtures/facts");
        if step == "all" {
            ranking::fit(&sets, &mut weights);
        }
        classifiers::fit(&sets, &mut weights);
        std::fs::write(WEIGHTS_FILE, serde_json::to_string_pretty(&weights)? + "\n")?;
    }
    report::print(&sets, &weights);
    Ok(())
}

async fn load(paths: impl Iterator<Item = String>) -> Result<Vec<Set>> {
    let config = Config::default();
    let models = Models::new(&config);
    let slot = models.embedder(&config.embeddings.model());
    let embedder = models.wait_for(&slot).await.with_context(|| slot.problem().unwrap_or_default())?;
    let mut sets = Vec::new();
    let mut is_held_back = false;
    for path in paths {
        if path == "--held-back" {
            is_held_back = true;
            continue;
        }
        for set in ai_memory_eval::read(Path::new(&path))? {
            let build = async |name: String, histories: Vec<History>, is_twin: bool| -> Result<Set> {
                let mut corpora = Vec::new();
                for history in histories {
                    corpora.push(Corpus::build(history, &embedder, Path::new(CACHE)).await?);
                }
                Ok(Set { name, corpora, is_held_back, is_twin })
            };
            let DataSet { name, mut histories } = set;
            let titled = build(name.clone(), histories.clone(), false).await?;
            let has_facts = titled.has_facts();
            sets.push(titled);
            if has_facts {
                for document in histories.iter_mut().flat_map(|history| &mut history.documents) {
                    document.title = title_for(&document.content);
                }
                sets.push(build(format!("{name}, untitled"), histories, true).await?);
            }
        }
    }
    Ok(sets)
}
