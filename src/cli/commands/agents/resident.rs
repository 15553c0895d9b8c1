//! The `resident` command, and how other commands come to use the process that it runs.

use ai_memory_client::Client;
use ai_memory_client::resident::Resident;
use ai_memory_core::config::{Backend, Config, FeatureTier};
use ai_memory_store::auth::Surface;
use anyhow::Result;

use super::Invocation;

/// Returns the resident process for this command's flags and settings, whether or not it is running.
pub fn locate(invocation: &Invocation<'_>, config: &Config) -> Result<Option<Resident>> {
    let variables = invocation.forwarded_flags()?.into_iter();
    Resident::for_config(
        config,
        variables.map(|it| (format!("AI_MEMORY_{}", it.variable), it.value)).collect(),
    )
}

/// Starts the resident process, unless it is running, and does not wait for it.
pub async fn start(invocation: &Invocation<'_>, config: &Config) -> Result<()> {
    match locate(invocation, config)? {
        Some(resident) if !resident.is_running().await => Ok(resident.spawn().map(drop)?),
        _ => Ok(()),
    }
}

/// Whether each process would otherwise load its own copy of a model.
pub fn has_a_local_model(config: &Config) -> bool {
    config.tier != FeatureTier::Keyword && config.embeddings.backend == Backend::Local
}

/// Returns a client of the resident process, if that is running.
pub async fn client_if_running(invocation: &Invocation<'_>, config: &Config) -> Result<Option<Client>> {
    Ok(match locate(invocation, config)? {
        Some(resident) if resident.is_running().await => {
            Some(Client::through(resident, config.clone(), Surface::Cli))
        }
        _ => None,
    })
}

/// Connects a stdio MCP server: through the resident process if that saves a model, and otherwise directly. If the
/// resident cannot start, connecting directly either works or says why not.
pub async fn connect_mcp(invocation: &Invocation<'_>) -> Result<Client> {
    let config = invocation.config()?;
    match locate(invocation, &config)?.filter(|_| has_a_local_model(&config)) {
        Some(resident) if resident.ensure_running().await => {
            Ok(Client::through(resident, config, Surface::Mcp))
        }
        _ => Client::connect(config, Surface::Mcp).await,
    }
}

#[cfg(not(unix))]
pub async fn run(_: &Invocation<'_>) -> Result<()> {
    anyhow::bail!("this platform has no Unix sockets")
}

#[cfg(unix)]
pub async fn run(invocation: &Invocation<'_>) -> Result<()> {
    use anyhow::Context;

    let config = invocation.config()?;
    let resident = locate(invocation, &config)?
        .context("it is for a local store, with capture.resident_secs above 0")?;
    super::resident_listener::serve(config, &resident.socket()?).await
}
