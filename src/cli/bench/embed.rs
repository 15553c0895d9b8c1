//! Measures how long a query takes to embed, including tokenization and queueing in the inference pool.

use std::time::Instant;

use ai_memory_core::config::Config;
use ai_memory_ml::inference::Models;
use anyhow::{Context, Result};
use serde::Serialize;

use super::percentile_ms;

const WARM_UP: usize = 20;

#[derive(Serialize)]
pub struct Report {
    model: String,
    runs: usize,
    median_ms: f64,
}

pub async fn run(config: &Config, text: &str, runs: usize) -> Result<Report> {
    let models = Models::new(config);
    let model = config.embeddings.model();
    let embedder = models.wait_for(&models.embedder(&model)).await.context("there is no model to measure")?;
    let mut times = Vec::new();
    for _ in 0..WARM_UP.saturating_add(runs) {
        let start = Instant::now();
        embedder.embed_query(ai_memory_core::model::TenantId::DEFAULT, text).await?;
        times.push(start.elapsed());
    }
    Ok(Report { model, runs, median_ms: percentile_ms(&mut times[WARM_UP..], 50) })
}
