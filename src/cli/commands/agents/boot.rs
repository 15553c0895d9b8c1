//! The `boot` and `wrap` commands, which give a briefing to agents and programs that have no hooks.

use std::time::Duration;

use ai_memory_agents::sessions::ProjectRef;
use ai_memory_agents::sessions::briefing::{
    BRIEFING, BriefingLimits, BriefingRequest, BriefingResponse, SESSION_BEGIN, SessionBeginRequest,
};
use ai_memory_agents::sessions::project_ref::WorkingDir;
use ai_memory_agents::sessions::session::AgentSessionId;
use ai_memory_client::Client;
use ai_memory_client::workstation::agent::{Agent, inject_text};
use ai_memory_engine::app::{OpId, With};
use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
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
    /// The project's namespace. The default is this folder's project
    #[arg(long, short)]
    namespace: Option<String>,
    /// The most memories to mention in the briefing
    #[arg(long, default_value_t = 10)]
    limit: usize,
    /// The briefing's token budget
    #[arg(long, default_value_t = 4096)]
    budget_tokens: usize,
}

#[derive(Args)]
pub struct Boot {
    #[command(flatten)]
    briefing: BriefingArgs,
    /// The output format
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
    briefing: BriefingArgs,
    /// Pass the briefing to the program as the value of this flag
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true, conflicts_with = "system_env")]
    system_flag: Option<String>,
    /// Pass the briefing to the program in this environment variable
    #[arg(long, value_name = "NAME")]
    system_env: Option<String>,
    /// Start the program without a briefing
    #[arg(long, conflicts_with_all = ["namespace", "limit", "budget_tokens", "system_flag", "system_env"])]
    no_boot: bool,
    /// The arguments to pass to the program
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl BriefingArgs {
    fn to_request(&self) -> BriefingRequest {
        let project = ProjectRef { project: self.namespace.clone(), ..ProjectRef::default() };
        let limits = BriefingLimits { budget_tokens: Some(self.budget_tokens), limit: Some(self.limit) };
        With(With(project, WorkingDir::default()), limits)
    }
}

/// Calls one of the operations that return a briefing, and gives up if the store is slow.
async fn fetch_briefing<I: Serialize>(
    id: OpId<I, BriefingResponse>,
    request: I,
    invocation: &Invocation<'_>,
) -> Result<BriefingResponse> {
    let asking = with_client(invocation.config()?, false, async |client: &Client| {
        Ok(client.call(id, request).await?)
    });
    tokio::time::timeout(STORE_TIMEOUT, asking).await.context("the store does not answer")?
}

pub async fn boot(flags: Boot, invocation: &Invocation<'_>) -> Result<()> {
    let briefing = match fetch_briefing(BRIEFING, flags.briefing.to_request(), invocation).await {
        Err(_) if flags.quiet => return Ok(()),
        briefing => briefing?,
    };
    match (flags.format.as_str(), render::printable(&briefing.text)) {
        (format, _) if format == "json" || invocation.wants_json() => render::print_json(&briefing),
        (_, text) if text.is_empty() && flags.quiet => Ok(()),
        (_, text) if text.is_empty() => {
            render::print(&format!("Nothing is known of {} yet.\n", render::bold(&briefing.project)))
        }
        ("toon", _) => {
            let rows: Vec<Value> = briefing.memories.iter().map(|memory| json!(memory)).collect();
            render::print(&ai_memory_catalog::table("memories", &["id", "title", "path"], &rows))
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
        let session = AgentSessionId {
            agent: agent.map_or("wrapped", Into::into).to_owned(),
            session_id: uuid::Uuid::new_v4().to_string(),
        };
        let request = With(flags.briefing.to_request(), With(session, SessionBeginRequest::default()));
        match fetch_briefing(SESSION_BEGIN, request, invocation).await {
            Ok(briefing) => text = render::printable(&briefing.text),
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
