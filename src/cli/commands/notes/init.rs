//! The `init` command, and the checks of this machine that `doctor` adds to its report.

use std::path::Path;

use ai_memory_admin::status::doctor::{Check, CheckStatus};
use ai_memory_client::Client;
use ai_memory_client::workstation::agent::Agent;
use ai_memory_client::workstation::chats::Source;
use ai_memory_client::workstation::cron::schedule;
use ai_memory_client::workstation::setup::{self, AgentSettings};
use ai_memory_core::config::project;
use ai_memory_core::files;
use ai_memory_core::model::rules;
use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use strum::VariantArray;

use super::{Invocation, ProjectArg, current_checkout, render};

const CHATS_TEMPLATE: &str = r#"
[chats]
# sources = ["claude-code", "codex", "cursor", "copilot", "windsurf", "specstory"]
# ignore = ["the start of an id", "or a whole title"]
# min_turns = 1
# language = "English"
"#;

/// The environment variables copied into the cron job, since cron does not set them. They select the store
/// and the chat histories, and hold no secrets.
const CRON_ENV_VARS: [&str; 8] = [
    "AI_MEMORY_DB",
    "AI_MEMORY_URL",
    "AI_MEMORY_TIER",
    "AI_MEMORY_CONFIG",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
];

#[derive(Args)]
pub struct Init {
    #[command(flatten)]
    project_arg: ProjectArg,
    /// Add the ai-memory MCP server to this repository's settings for each detected editor
    #[arg(long)]
    with_mcp: bool,
    /// Add a cron job that runs `extract` in this repository every day at 09:00
    #[arg(long)]
    schedule: bool,
    /// Remove this repository's cron job, and do nothing else
    #[arg(long, conflicts_with_all = ["schedule", "with_mcp", "project"])]
    unschedule: bool,
}

fn installed_editors() -> Vec<Source> {
    Source::WITH_LOCAL_HISTORY.into_iter().filter(|it| !it.history_dirs().is_empty()).collect()
}

pub async fn run(client: &Client, flags: Init, invocation: &Invocation<'_>) -> Result<()> {
    let root = current_checkout(client.config())?.root;
    if flags.unschedule {
        return render::show(&json!({ "unscheduled": schedule(&root, None)? }), invocation);
    }
    let file = root.join(project::FILE);
    let name = flags.project_arg.resolve(client, true).await?;
    rules::namespace("project", &name)?;
    let before = if file.exists() { files::read_text(&file)? } else { String::new() };
    let mut settings: toml_edit::DocumentMut =
        before.parse().with_context(|| format!("{} is no TOML", file.display()))?;
    let is_renamed = settings
        .get("project")
        .is_none_or(|old| flags.project_arg.project.is_some() && old.as_str() != Some(&name));
    if is_renamed {
        settings["project"] = toml_edit::value(&name);
    }
    if is_renamed || !settings.contains_key("chats") {
        let more = if settings.contains_key("chats") { "" } else { CHATS_TEMPLATE };
        files::replace(&file, format!("{settings}{more}").as_bytes(), false)?;
    }
    let mut report = json!({ "project": name, "settings": file, "editors": Vec::from_iter(installed_editors().iter().map(Source::to_string)) });
    if flags.with_mcp {
        report["mcp"] = json!(install_mcp_server(&root)?);
    }
    if flags.schedule {
        let store =
            invocation.forwarded_flags()?.into_iter().flat_map(|it| [format!("--{}", it.flag), it.value]);
        rules::require(
            invocation.values("store-url").next().is_none(),
            "store-url",
            "would be in the crontab; set it in config.toml",
        )?;
        let variables =
            CRON_ENV_VARS.iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
        let command = Vec::from_iter(
            ["env".to_owned()]
                .into_iter()
                .chain(variables)
                .chain([crate::commands::agents::executable_path()?])
                .chain(store)
                .chain(["extract".to_owned()]),
        );
        schedule(&root, Some(&command))?;
        report["scheduled"] = "every day at 09:00".into();
    }
    report["next"] = "ai-memory extract && ai-memory rules --target agents-md".into();
    render::show(&report, invocation)
}

fn agent_config_paths(agent: Agent, project: Option<&Path>) -> AgentSettings {
    AgentSettings { agent, program: vec!["ai-memory".to_owned()], project: project.map(Into::into) }
}

/// Adds the MCP server to the repository's settings for each editor found, and returns the files that now
/// list it. A file that already lists it is not changed.
fn install_mcp_server(root: &Path) -> Result<Vec<std::path::PathBuf>> {
    let mut agents =
        Vec::from_iter(installed_editors().iter().filter_map(|it| it.to_string().parse::<Agent>().ok()));
    agents.retain(|agent| agent_config_paths(*agent, Some(root)).server_file().is_some());
    if agents.is_empty() {
        agents = vec![Agent::ClaudeCode, Agent::Cursor];
    }
    let pieces = agents
        .into_iter()
        .map(|it| agent_config_paths(it, Some(root)))
        .filter_map(|it| Some((it.server_file()?, it.server_entry("project"))));
    let (set_up, pieces): (Vec<_>, Vec<_>) = pieces.partition(|(file, _)| has_our_server(file));
    setup::plan(&pieces, true)?.iter().try_for_each(|edit| edit.apply(false).map(drop))?;
    Ok(set_up.into_iter().chain(pieces).map(|(file, _)| file).collect())
}

fn has_our_server(file: &Path) -> bool {
    let names = regex::Regex::new(r#""ai-memory"\s*:|mcp_servers\."?ai-memory"#).expect("it is valid");
    files::read_text(file).is_ok_and(|text| names.is_match(&text))
}

/// Appends the LLM, editor and MCP checks to `doctor`'s list. None of them is ever a warning, because a
/// server needs none of these things.
pub fn add_doctor_checks(checks: &mut Vec<Check>) {
    let root = std::env::current_dir().unwrap_or_default();
    let root = project::repository_of(&root).unwrap_or(&root);
    let is_set_up = |agent: &&Agent| {
        [None, Some(root)]
            .into_iter()
            .filter_map(|it| agent_config_paths(**agent, it).server_file())
            .any(|it| has_our_server(&it))
    };
    let check = |name: &str, found: Vec<String>, none: &str| Check {
        name: name.to_owned(),
        status: CheckStatus::Ok,
        detail: if found.is_empty() { none.to_owned() } else { found.join(", ") },
    };
    if checks.iter().all(|it| it.name != "llm") {
        checks.push(check("llm", Vec::new(), "none is set up, so `extract` uses rules"));
    }
    checks.extend([
        check(
            "editors",
            installed_editors().iter().map(Source::to_string).collect(),
            "no editor's history was found",
        ),
        check(
            "mcp",
            Agent::VARIANTS.iter().filter(is_set_up).map(Agent::to_string).collect(),
            "no client has our server; see `install`",
        ),
    ]);
}
