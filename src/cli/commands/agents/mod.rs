//! The commands that connect a coding agent to the store: `setup`, `install`, `hook`, `spool`, `resident`,
//! `boot`, `wrap` and `run`.

mod boot;
mod child;
mod hook;
mod install;
mod remind;
pub(crate) mod resident;
#[cfg(unix)]
mod resident_listener;
pub(crate) mod run;
mod setup;
mod spool;
pub(crate) mod status;

use ai_memory_client::workstation::agent::Agent;
use anyhow::Result;
use clap::Subcommand;
use strum::VariantArray;

use crate::shared_flags::Invocation;

pub use child::Exit;
pub use install::executable_path;

/// The name of the agent hook command. It must always exit with 0, because an agent treats a failing hook as
/// an objection.
pub const HOOK: &str = "hook";

#[derive(Subcommand)]
pub enum AgentAction {
    /// Connect the coding agents on this machine, and take in what this repository already knows
    Setup(setup::Setup),
    /// Set up MCP and hooks for a coding agent or another client. Without --apply, only preview the changes
    Install(install::Install),
    /// Capture an agent's event from stdin, and tell it what is relevant. The exit code is always 0
    Hook(hook::Hook),
    /// Show the captured events that the store does not have yet
    Spool {
        /// Deliver the spooled events now, including those that the store refused earlier
        #[arg(long)]
        flush: bool,
    },
    /// Keep a local store and its model loaded. Hooks and MCP servers start this themselves
    Resident,
    /// Print the briefing for a session in this folder
    Boot(boot::Boot),
    /// Start an agent that has no hooks, and pass it the briefing from `boot`
    Wrap(boot::Wrap),
    /// Run an agent in a workstream, which the next agent can resume
    Run(run::Run),
}

pub async fn run(action: AgentAction, invocation: &Invocation<'_>) -> Result<()> {
    match action {
        AgentAction::Setup(flags) => Box::pin(setup::run(flags, invocation)).await,
        AgentAction::Resident => resident::run(invocation).await,
        AgentAction::Install(flags) => install::run(flags, invocation),
        AgentAction::Hook(flags) => {
            hook::run(flags, invocation).await.unwrap_or_else(|cause| eprintln!("ai-memory hook: {cause:#}"));
            Ok(())
        }
        AgentAction::Spool { flush } => spool::show(flush, invocation).await,
        AgentAction::Boot(flags) => boot::boot(flags, invocation).await,
        AgentAction::Wrap(flags) => boot::wrap(flags, invocation).await,
        AgentAction::Run(flags) => run::run(flags, invocation).await,
    }
}

fn parse_agent(name: &str) -> Result<Agent, String> {
    name.parse().map_err(|_| {
        format!("expected one of {}", Vec::from_iter(Agent::VARIANTS.iter().map(<&str>::from)).join(", "))
    })
}
