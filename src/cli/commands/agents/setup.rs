//! The `setup` command, which takes a new user from an installed binary to agents that share a memory.

use std::io::Write;
use std::path::{Path, PathBuf};

use ai_memory_agents::notes::keyed::ReplaceMode;
use ai_memory_agents::sessions::ProjectRef;
use ai_memory_agents::sessions::briefing::{BRIEFING, BriefingLimits};
use ai_memory_agents::sessions::project_ref::WorkingDir;
use ai_memory_client::Client;
use ai_memory_client::workstation::agent::Agent;
use ai_memory_client::workstation::chats::Source;
use ai_memory_client::workstation::checkout::Checkout;
use ai_memory_client::workstation::markdown::{adr, sections};
use ai_memory_client::workstation::setup::AgentSettings;
use ai_memory_core::config::{self, Config};
use ai_memory_core::files;
use ai_memory_core::model::{Kind, MAX_PRIORITY, Scope, into_object, rules};
use ai_memory_engine::app::With;
use ai_memory_engine::lookup::MemoryIdParams;
use ai_memory_engine::ops::delete::DELETE;
use ai_memory_engine::ops::store::STORE;
use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use strum::VariantArray;

use super::install::{self, Install};
use super::{Invocation, child};
use crate::commands::notes::ProjectArg;
use crate::commands::notes::exchange::{BatchUploader, NoteImportArgs};
use crate::commands::notes::extract::{self, Extract};
use crate::output::render;
use crate::with_client;

const LLM_AGENTS: [Agent; 3] = [Agent::ClaudeCode, Agent::Codex, Agent::GeminiCli];

#[derive(Args)]
pub struct Setup {
    /// Agree to every step without asking, except for using an agent as the LLM
    #[arg(long, short)]
    yes: bool,
    /// Show what was found and what would change, and do nothing
    #[arg(long, conflicts_with_all = ["yes", "llm"])]
    dry_run: bool,
    /// Use this agent as the LLM, which spends your allowance with it
    #[arg(long, value_name = "AGENT", value_parser = ["claude-code", "codex", "gemini-cli"])]
    llm: Option<String>,
}

impl Setup {
    fn agrees(&self, question: &str) -> Result<bool> {
        if self.dry_run || self.yes {
            render::print(&format!("{question} {}\n", if self.yes { "Yes." } else { "Not in a dry run." }))?;
            return Ok(self.yes);
        }
        ask(question, true)
    }
}

/// Asks a question on the terminal. The end of the input is a no.
fn ask(question: &str, usual: bool) -> Result<bool> {
    render::print(&format!("{question} {} ", if usual { "[Y/n]" } else { "[y/N]" }))?;
    std::io::stdout().flush()?;
    let Some(answer) = std::io::stdin().lines().next().transpose()? else {
        return render::print("No.\n").map(|()| false);
    };
    Ok(if answer.trim().is_empty() { usual } else { answer.trim().to_lowercase().starts_with('y') })
}

pub async fn run(flags: Setup, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    rules::require(flags.llm.is_none() || config.url.is_none(), "llm", "a daemon has its own")?;
    let checkout = Checkout::discover(&std::env::current_dir()?, &config)?;
    let agents = Vec::from_iter(Agent::VARIANTS.iter().copied().filter(|agent| is_on_this_machine(*agent)));
    if agents.is_empty() {
        render::print("No coding agent was found. `ai-memory install AGENT` sets one up by name.\n")?;
    }
    // One agent's broken settings, or one unreadable file, must not stop the other steps.
    let mut failures = Vec::new();
    let mut connected = Vec::new();
    for agent in &agents {
        match connect(&flags, *agent, invocation) {
            Ok(is_connected) => connected.extend(is_connected.then(|| agent.to_string())),
            Err(cause) => failures.push(cause),
        }
    }
    let mut wanted = Vec::new();
    for knowledge in Knowledge::find(&checkout) {
        let question = format!("\nTake in {}?", knowledge.describe(&checkout.root));
        wanted.extend(flags.agrees(&question)?.then_some(knowledge));
    }
    if !flags.dry_run {
        let working = async |client: &Client| {
            for knowledge in &wanted {
                render::print(&format!("\nFrom {}:\n", knowledge.describe(&checkout.root)))?;
                failures.extend(knowledge.import(client, &checkout, invocation).await.err());
            }
            prove(client, &checkout).await
        };
        with_client(config.clone(), true, working).await?;
        offer_llm(&flags, &config, &agents, invocation)?;
        let names = if connected.is_empty() { "no agent".to_owned() } else { connected.join(", ") };
        render::print(&format!(
            "\nConnected: {names}. `ai-memory status` shows what agents learn and are told.\n"
        ))?;
    }
    let causes = String::from_iter(failures.iter().map(|cause| format!("\n  {cause:#}")));
    ensure!(failures.is_empty(), "some steps failed, and the rest are done:{causes}");
    Ok(())
}

fn is_on_this_machine(agent: Agent) -> bool {
    AgentSettings { agent, program: Vec::new(), project: None }.folder().is_dir() || can_run(agent)
}

/// Whether the agent's program is on `PATH`. Other programs share the name `pi`.
fn can_run(agent: Agent) -> bool {
    agent != Agent::Pi
        && agent.launcher().is_some_and(|launcher| child::find_program(launcher.program).is_ok())
}

/// Shows the changes to an agent's settings, and makes them if the user agrees. Returns whether it is now connected.
fn connect(flags: &Setup, agent: Agent, invocation: &Invocation<'_>) -> Result<bool> {
    let edits = Install::for_user(agent, false).edits(invocation)?;
    if edits.is_empty() {
        return Ok(true);
    }
    let diffs =
        String::from_iter(edits.iter().map(|edit| render::text(&install::redacted_diff(edit).into()) + "\n"));
    render::print(&format!("\n{}\n{diffs}", render::bold(agent.to_string())))?;
    let agrees = flags.agrees(&format!("Make these changes for {agent}?"))?;
    if agrees {
        install::run(Install::for_user(agent, true), invocation)?;
    }
    Ok(agrees)
}

/// Something that a repository or its agents already know.
enum Knowledge {
    Instructions(&'static str),
    Decisions(PathBuf),
    ClaudeCodeMemory(PathBuf),
    Chats,
}

impl Knowledge {
    fn find(checkout: &Checkout) -> Vec<Self> {
        if !checkout.is_in_project() {
            return Vec::new();
        }
        let root = &checkout.root;
        // A link is skipped, since it repeats another of these files, or leads out of the repository.
        let has_text = |name: &&str| {
            let file = root.join(name);
            !file.is_symlink()
                && file.is_file()
                && !sections::rows(root, name).is_ok_and(|rows| rows.is_empty())
        };
        let slug = root.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let memory =
            Source::ClaudeCode.history_dirs().into_iter().map(|projects| projects.join(&slug).join("memory"));
        let memory =
            memory.filter(|folder| folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()));
        let has_chats = Source::WITH_LOCAL_HISTORY.iter().any(|source| !source.history_dirs().is_empty());
        let instructions = sections::INSTRUCTION_FILES.into_iter().filter(has_text).map(Self::Instructions);
        instructions
            .chain(adr::folders_in(root).into_iter().map(Self::Decisions))
            .chain(memory.map(Self::ClaudeCodeMemory))
            .chain(has_chats.then_some(Self::Chats))
            .collect()
    }

    fn describe(&self, root: &Path) -> String {
        match self {
            Self::Instructions(name) => format!("the sections of {name}"),
            Self::Decisions(folder) => {
                format!("the decision records in {}", folder.strip_prefix(root).unwrap_or(folder).display())
            }
            Self::ClaudeCodeMemory(_) => "Claude Code's memory of this repository".to_owned(),
            Self::Chats => "your past chats in this repository".to_owned(),
        }
    }

    async fn import(&self, client: &Client, checkout: &Checkout, invocation: &Invocation<'_>) -> Result<()> {
        let as_pages = NoteImportArgs::new(ProjectArg::default(), false);
        match self {
            Self::Instructions(name) => {
                let mut upload = BatchUploader::new(client, ReplaceMode::Changed, false);
                upload.set_project(&client.project_of(checkout, true).await?).await?;
                for row in sections::rows(&checkout.root, name).context(*name)? {
                    upload.add(row).await?;
                }
                upload.finish(json!({}), invocation).await
            }
            Self::Decisions(folder) => as_pages.import_folder(client, folder, invocation).await,
            // Claude Code's notes are about one user, and are not in the repository for teammates to read.
            Self::ClaudeCodeMemory(folder) => {
                as_pages.private().import_folder(client, folder, invocation).await
            }
            Self::Chats => extract::run(client, Extract::without_llm(), invocation).await,
        }
    }
}

/// Stores a memory, checks that a new session would be told it, and deletes it.
async fn prove(client: &Client, checkout: &Checkout) -> Result<()> {
    let project = client.project_of(checkout, true).await?;
    let text = format!("This is check {} of the setup", std::process::id());
    let memory = json!({
        "content": text, "namespace": project, "kind": Kind::Instruction, "priority": MAX_PRIORITY,
        "scope": Scope::Private, "force": true,
    });
    let stored =
        client.call_with_input(STORE, into_object(memory)).await.context("a memory could not be stored")?;
    let request = With(With(ProjectRef::named(&project), WorkingDir::default()), BriefingLimits::default());
    let briefing = client.call(BRIEFING, request).await;
    client.call(DELETE, MemoryIdParams::new(&stored.stored.id)).await?;
    ensure!(briefing?.text.contains(&text), "a memory was stored, but a new session would not be told it");
    render::print(&format!(
        "\nChecked: a rule that is stored in `{project}` is in the next session's briefing.\n"
    ))
}

/// Offers one of the user's agents as the LLM, if the store is local and has none.
fn offer_llm(flags: &Setup, config: &Config, agents: &[Agent], invocation: &Invocation<'_>) -> Result<()> {
    let is_open = !flags.yes && config.url.is_none() && !config.llm.is_named() && !config.has_llm();
    let offered = LLM_AGENTS.into_iter().find(|agent| is_open && agents.contains(agent) && can_run(*agent));
    let question = |agent| {
        format!(
            "\nWith an LLM, each session that ends is summed up, and yields more notes.\nUse {agent} for that? It spends your allowance."
        )
    };
    let backend = match (&flags.llm, offered) {
        (Some(named), _) => named.clone(),
        (None, Some(agent)) if ask(&question(agent), false)? => agent.to_string(),
        _ => return Ok(()),
    };
    let file =
        invocation.config_file().or_else(config::users_file).context("there is no folder for config.toml")?;
    let text = if file.exists() { files::read_text(&file)? } else { String::new() };
    let mut settings: toml_edit::DocumentMut = text.parse()?;
    let llm = settings.entry("llm").or_insert_with(toml_edit::table);
    llm["backend"] = toml_edit::value(&backend);
    // An agent takes seconds to start, which a store must not wait for.
    llm["judge_replacements"] = toml_edit::value(false);
    llm["timeout_secs"] = toml_edit::value(180);
    file.parent().map(files::create_private_dir).transpose()?;
    files::replace_private(&file, settings.to_string().as_bytes())?;
    render::print(&format!("Set llm.backend to {backend} in {}.\n", file.display()))
}
