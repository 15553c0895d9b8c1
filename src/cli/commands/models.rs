//! The `fetch-models` command, and the loop that drives `reembed`.

use ai_memory_client::Client;
use ai_memory_core::model::Object;
use ai_memory_engine::app::Op;
use ai_memory_ml::inference;
use anyhow::Result;
use indicatif::ProgressBar;
use serde_json::{Value, json};

use crate::output::render;
use crate::shared_flags::Invocation;

pub async fn fetch(invocation: &Invocation<'_>) -> Result<()> {
    render::show(&json!({ "folders": inference::fetch_all(&invocation.config()?).await? }), invocation)
}

/// Calls the `reembed` operation until it is done. Returns the last answer, with `embedded` summed over all
/// calls.
pub async fn reembed(client: &Client, op: &Op, input: Object) -> Result<Value> {
    let progress = ProgressBar::no_length();
    loop {
        let mut step = client.call(op, input.clone(), None).await?;
        progress.inc(step["embedded"].as_u64().unwrap_or(0));
        if step["done"] == true {
            progress.finish_and_clear();
            step["embedded"] = progress.position().into();
            return Ok(step);
        }
        match step["remaining"].as_u64() {
            Some(remaining) => progress.set_length(progress.position() + remaining),
            // The daemon is still downloading the model.
            None => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
        }
    }
}
