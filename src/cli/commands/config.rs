//! The `config migrate` command, which upgrades an older `config.toml`.

use ai_memory_core::error::Error;
use ai_memory_core::{config, files};
use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;

use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Subcommand)]
pub enum ConfigAction {
    /// Move the flat keys of an older config.toml into their sections
    Migrate {
        /// Say what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(ConfigAction::Migrate { dry_run }: ConfigAction, invocation: &Invocation<'_>) -> Result<()> {
    let file = invocation.config_file().map(files::expand_home).or_else(config::users_file);
    let file = file.context("no home folder; name the file with --config")?;
    // Resolve symlinks, so that the link's target is the file that is rewritten.
    let file = file.canonicalize().map_err(|_| Error::not_found(file.display()))?;
    let (text, changes) =
        config::upgrade(&files::read_text(&file)?).with_context(|| file.display().to_string())?;
    let mut report = json!({ "file": file, "dry_run": dry_run, "changes": changes });
    if !dry_run && !changes.is_empty() {
        let original =
            files::with_suffix(&file, &format!(".bak.{}", ai_memory_core::model::Time::now().millis()));
        // Write in place, so that the file keeps its owner and mode.
        let rewriting = std::fs::copy(&file, &original).and_then(|_| std::fs::write(&file, text));
        rewriting.with_context(|| format!("cannot rewrite {}", file.display()))?;
        report["original"] = json!(original);
    }
    render::show(&report, invocation)
}
