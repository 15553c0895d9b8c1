//! The `boot` and `wrap` commands, which give a briefing to agents and programs that have no hooks.

use std::time::Duration;

use ai_memory_client::Client;
use ai_memory_client::workstation::agent::{Agent, inject_text};
use ai_memory_core::model::into_object;
use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};
use tokio::process::Command;

use super::{Invocation, child};
use crate::output::render;
use crate::with_client;

const STORE_TIMEOUT: Duration = Duration::from_secs(10);
/// The flag that passes the briefing to a program whose own convention is unknown.
const DEFAULT_SYSTEM_FLAG: &str = "--system";

#[derive(Args)]
struct BriefingArgs {
    /// The project. By default, this folder's
    #[arg(long, short)]
    namespace: Option<String>,
    /// How many memories to mention
    #[arg(long, default_value_t = 10)]
    limit: usize,
    /// The most tokens that the text may have
    #[arg(long, default_value_t = 4096)]
    budget_tokens: usize,
}

#[derive(Args)]
pub struct Boot {
    #[command(flatten)]
    extent: BriefingArgs,
    /// How to print it
    #[arg(long, default_value = "text", value_parser = ["text", "json", "toon"])]
    format: String,
    /// If the store cannot be read, print nothing and exit with 0
    #[arg(long)]
    quiet: bool,
}

#[derive(Args)]
pub struct Wrap {
    /// An agent's name, or any program
    agent: String,
    #[command(flatten)]
    extent: BriefingArgs,
    /// Pass the text after this flag
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, conflicts_with = "system_env")]
    system_flag: Option<String>,
    /// Pass it in this variable
    #[arg(long, value_name = "NAME")]
    system_env: Option<String>,
    /// Pass nothing
    #[arg(long, conflicts_with_all = ["namespace", "limit", "budget_tokens", "system_flag", "system_env"])]
    no_boot: bool,
    /// For the program
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl BriefingArgs {
    async fn request(&self, operation: &str, more: Value, invocation: &Invocation<'_>) -> Result<Value> {
        let mut input = into_object(
            json!({ "project": self.namespace, "limit": self.limit, "budget_tokens": self.budget_tokens }),
        );
        input.extend(into_object(more));
        let asking = with_client(invocation.config()?, false, async |client: &Client| {
            Ok(client.ask(operation, input.into()).await?)
        });
        tokio::time::timeout(STORE_TIMEOUT, asking).await.context("the store does not answer")?
    }
}

pub async fn boot(flags: Boot, invocation: &Invocation<'_>) -> Result<()> {
    let briefing = match flags.extent.request("briefing", json!({}), invocation).await {
        Err(_) if flags.quiet => return Ok(()),
        briefing => briefing?,
    };
    match (flags.format.as_str(), render::text(&briefing["text"])) {
        (format, _) if format == "json" || invocation.wants_json() => render::print_json(&briefing),
        (_, text) if text.is_empty() && flags.quiet => Ok(()),
        (_, text) if text.is_empty() => {
            render::print(&render::fill_template("Nothing is known of {project} yet.", &briefing))
        }
        ("toon", _) => {
            let rows = briefing["memories"].as_array().map_or(&[][..], Vec::as_slice);
            render::print(&ai_memory_catalog::table("memories", &["id", "title", "path"], rows))
        }
        (_, text) => render::print(&(text + "\n")),
    }
}

pub async fn wrap(flags: Wrap, invocation: &Invocation<'_>) -> Result<()> {
    let agent = flags.agent.parse::<Agent>().ok();
    let mut command = Command::new(child::find_program(
        agent.and_then(Agent::launcher).map_or(&flags.agent, |it| it.program),
    )?);
    let mut text = String::new();
    if !flags.no_boot {
        let session =
            json!({ "agent": agent.map_or("wrapped", Into::into), "session_id": uuid::Uuid::new_v4() });
        match flags.extent.request("session_begin", session, invocation).await {
            Ok(briefing) => text = render::text(&briefing["text"]),
            Err(cause) => render::print_warning(&format!("starting without a briefing: {cause:#}")),
        }
    }
    let agent_args = flags.arguments;
    match (flags.system_env, flags.system_flag) {
        _ if text.is_empty() => command.args(agent_args),
        (Some(name), _) => command.env(name, text).args(agent_args),
        (_, Some(flag)) => command.args(inject_text(&[&flag], &text, agent_args)),
        _ => command.args(
            agent
                .and_then(|agent| agent.args_with_context(&text, agent_args.clone()))
                .unwrap_or_else(|| inject_text(&[DEFAULT_SYSTEM_FLAG], &text, agent_args)),
        ),
    };
    child::run(&mut command).await?.into_result()
}
