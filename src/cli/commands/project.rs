//! The `projects use` command, which selects a repository's project.

use ai_memory_admin::accounts::projects::PROJECT_LIST;
use ai_memory_client::Client;
use ai_memory_core::config::project;
use ai_memory_core::model::covers;
use ai_memory_engine::app::NoInput;
use ai_memory_store::auth::Surface;
use anyhow::Result;
use serde_json::json;

use crate::output::render;
use crate::shared_flags::Invocation;

pub async fn select(invocation: &Invocation<'_>) -> Result<()> {
    let name = invocation.values("name").last().map_or("", String::as_str);
    let config = invocation.config()?;
    render::show(&json!({ "project": name, "file": project::select(name)? }), invocation)?;
    // Warn if the daemon does not list the project: with a misspelt name, memories would silently stay
    // private and expire.
    if config.url.is_some()
        && let Ok(known) = Client::connect(config, Surface::Cli).await?.call(PROJECT_LIST, NoInput {}).await
        && !known.projects.iter().any(|project| covers(&project.name, name))
    {
        render::print_warning(&format!("`{name}` is none of your projects; `ai-memory projects` lists them"));
    }
    Ok(())
}
