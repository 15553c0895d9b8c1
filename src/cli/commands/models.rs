//! The `fetch-models` command, and the loop that drives `reembed`.

use ai_memory_client::Client;
use ai_memory_core::model::Object;
use ai_memory_engine::ops::reembed::{REEMBED, ReembedResponse};
use ai_memory_ml::inference;
use anyhow::Result;
use indicatif::ProgressBar;
use serde_json::json;

use crate::output::render;
use crate::shared_flags::Invocation;

pub async fn fetch(invocation: &Invocation<'_>) -> Result<()> {
    render::show(&json!({ "folders": inference::fetch_all(&invocation.config()?).await? }), invocation)
}

/// Calls the `reembed` operation until it is done. Returns the last answer, with `embedded` summed over all
/// calls.
pub async fn reembed(client: &Client, input: Object) -> Result<ReembedResponse> {
    let progress = ProgressBar::no_length();
    loop {
        let mut step = client.call_with_input(REEMBED, input.clone()).await?;
        progress.inc(step.embedded as u64);
        if step.done {
            progress.finish_and_clear();
            step.embedded = progress.position() as usize;
            return Ok(step);
        }
        match step.remaining {
            Some(remaining) => progress.set_length(progress.position() + remaining as u64),
            // The daemon is still downloading the model.
            None => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
        }
    }
}
