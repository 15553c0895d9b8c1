//! The `install` command, which adds the MCP server and the hooks to an agent's settings, or removes them.

use std::path::PathBuf;

use ai_memory_client::workstation::agent::Agent;
use ai_memory_client::workstation::setup::{self, AgentSettings, FileEdit, SettingsEntry};
use ai_memory_core::config::{self, Profile, project};
use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::{rules, secrets, unified_diff};
use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Invocation, child};
use crate::output::render;

#[derive(Args)]
pub struct Install {
    /// The agent to set up: claude-code, codex, cursor, gemini-cli, opencode, kimi-code, kiro, devin,
    /// command-code or pi. MCP only: vscode, copilot-cli, claude-desktop, zed, windsurf, cline, continue,
    /// openclaw or grok-cli
    #[arg(value_parser = super::parse_agent)]
    agent: Agent,
    /// Write the changes
    #[arg(long)]
    apply: bool,
    /// Show the changes without writing them. This is the default
    #[arg(long, conflicts_with = "apply")]
    dry_run: bool,
    /// Remove ai-memory's entries from the agent's settings
    #[arg(long)]
    uninstall: bool,
    /// Use this repository's settings, which can be committed, instead of your user settings
    #[arg(long)]
    project: bool,
    /// The agent's settings file, if not in its usual place. It receives the hooks for Claude Code, hooks and
    /// MCP server for Gemini CLI, and otherwise the MCP server
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Leave the agent's hooks unchanged
    #[arg(long, conflicts_with = "no_mcp")]
    no_hooks: bool,
    /// Leave the agent's MCP server entry unchanged
    #[arg(long)]
    no_mcp: bool,
    /// Install only the hook that makes Claude Code obey the operator's rules
    #[arg(long, value_parser = ["pretool"], conflicts_with_all = ["no_hooks", "no_mcp"])]
    hook: Option<String>,
    /// The tools that the MCP server lists [default: agent]
    #[arg(long)]
    profile: Option<Profile>,
}

/// Returns this executable's path. Prefers the `ai-memory` on `PATH` if it resolves to the same file, because
/// a package's symlink stays valid across upgrades.
pub fn executable_path() -> Result<String> {
    let own = std::env::current_exe()?;
    let linked = child::find_program("ai-memory")
        .ok()
        .filter(|link| link.is_absolute() && link.canonicalize().ok() == own.canonicalize().ok());
    Ok(linked.unwrap_or(own).to_string_lossy().into_owned())
}

impl Install {
    /// The flags of a plain `install AGENT`.
    pub fn for_user(agent: Agent, apply: bool) -> Self {
        Self {
            agent,
            apply,
            dry_run: false,
            uninstall: false,
            project: false,
            config: None,
            no_hooks: false,
            no_mcp: false,
            hook: None,
            profile: None,
        }
    }

    /// Returns the edits that would change something.
    pub fn edits(&self, invocation: &Invocation<'_>) -> Result<Vec<FileEdit>> {
        let mut edits = setup::plan(&self.config_entries(invocation)?, !self.uninstall)?;
        edits.retain(FileEdit::has_changes);
        Ok(edits)
    }

    fn config_entries(&self, invocation: &Invocation<'_>) -> Result<Vec<(PathBuf, SettingsEntry)>> {
        let agent = self.agent;
        let here = std::env::current_dir()?;
        let has_password = invocation.values("store-url").next().is_some();
        rules::require(
            !has_password,
            "store-url",
            "would be written where others read it; set it in config.toml",
        )?;
        let is_our_config = std::env::args_os()
            .take_while(|word| word != "install")
            .any(|word| word.as_encoded_bytes().starts_with(b"--config"));
        rules::require(
            !is_our_config,
            "config",
            "after `install` it names the agent's file; hooks read ours where it usually is",
        )?;
        let flags = invocation.forwarded_flags()?.into_iter().filter(|forwarded| forwarded.flag != "config");
        let program = [if self.project { "ai-memory".to_owned() } else { executable_path()? }].into_iter();
        let program = program
            .chain(flags.flat_map(|forwarded| [format!("--{}", forwarded.flag), forwarded.value]))
            .collect();
        let agent_settings = AgentSettings {
            agent,
            program,
            project: self.project.then(|| project::repository_of(&here).unwrap_or(&here).to_owned()),
        };
        let mut server = agent_settings.server_file();
        let mut hooks = agent_settings.hooks_file();
        server.take_if(|_| self.uninstall && agent_settings.is_server_used_by_another());
        // If `--config` names a file, no other file is changed.
        match self.config.as_ref().map(files::expand_home) {
            Some(file) if agent == Agent::GeminiCli => (server, hooks) = (Some(file.clone()), Some(file)),
            Some(file) if self.no_mcp || (agent == Agent::ClaudeCode && !self.no_hooks) => {
                (server, hooks) = (None, hooks.and(Some(file)))
            }
            Some(file) => (server, hooks) = (Some(file), None),
            None => {}
        }
        let only_claude = "is for claude-code alone";
        rules::require(self.hook.is_none() || agent == Agent::ClaudeCode, "hook", only_claude)?;
        let profile = self.profile.as_ref().map_or(Profile::AGENT.to_owned(), Profile::to_string);
        let mut entries = Vec::from_iter(
            server
                .filter(|_| !self.no_mcp && self.hook.is_none())
                .map(|file| (file, agent_settings.server_entry(&profile))),
        );
        if let Some(file) = hooks.filter(|_| !self.no_hooks) {
            if self.hook.is_none() {
                entries.push((file.clone(), agent_settings.hooks_entry()?));
            }
            if self.hook.is_some() || (self.uninstall && agent == Agent::ClaudeCode) {
                entries.push((file, agent_settings.rules_hook_entry()?));
            }
        }
        if entries.is_empty() {
            Err(Error::invalid(
                "agent",
                format_args!("{agent} has no such settings; leave out --project or --no-mcp"),
            )
            .into())
        } else {
            Ok(entries)
        }
    }

    fn next_step(&self) -> &'static str {
        match self.agent {
            _ if self.uninstall || self.hook.is_some() => "",
            Agent::Codex if self.project => {
                "Start Codex here, and trust the folder and then the new hooks in /hooks.\n"
            }
            Agent::Codex if !self.no_hooks => {
                "Start Codex and trust the new hooks in /hooks, or it will skip them.\n"
            }
            Agent::ClaudeCode | Agent::GeminiCli if self.project => {
                "Start it here, and trust the folder and the server when it asks.\n"
            }
            _ => "It takes effect at the agent's next start.\n",
        }
    }
}

/// Returns an edit as a diff. It is redacted, because its context lines may hold other servers' API keys.
pub fn redacted_diff(edit: &FileEdit) -> String {
    secrets::sanitize(&unified_diff(&edit.file.to_string_lossy(), &edit.before, &edit.after))
}

pub fn run(flags: Install, invocation: &Invocation<'_>) -> Result<()> {
    let edits = flags.edits(invocation)?;
    for name in ["DB", "URL", "STORE_URL"]
        .into_iter()
        .filter(|name| !flags.uninstall && config::variable(name).is_some())
    {
        render::print_warning(&format!(
            "AI_MEMORY_{name} counts only where the agent has it too; a flag or config.toml always does"
        ));
    }
    if flags.project && flags.agent == Agent::KimiCode && !flags.no_hooks {
        render::print_warning("a project has no hooks of Kimi Code's; install those without --project");
    }
    let mut changes = Vec::new();
    for edit in &edits {
        // A project's settings need no backup, since version control has their history.
        let backup = if flags.apply { edit.apply(!flags.project)? } else { None };
        let diff = redacted_diff(edit);
        changes.push(
            json!({ "file": edit.file, "removed": edit.after.is_empty(), "backup": backup, "diff": diff }),
        );
    }
    if invocation.wants_json() {
        return render::print_json(
            &json!({ "agent": flags.agent.to_string(), "applied": flags.apply, "changes": changes }),
        );
    }
    let describe_change = |change: &serde_json::Value| match (flags.apply, change["backup"].is_null()) {
        (false, _) => render::text(&change["diff"]) + "\n",
        _ if change["removed"] == true => render::fill_template("removed {file}", change),
        (_, true) => render::fill_template("wrote {file}", change),
        (_, false) => render::fill_template("wrote {file}, and kept it as it was in {backup}", change),
    };
    let ending = match flags.apply {
        _ if changes.is_empty() => "Nothing to change.\n",
        true => flags.next_step(),
        false => "Nothing was written. Add --apply to make these changes.\n",
    };
    render::print(&(changes.iter().map(describe_change).collect::<String>() + ending))
}
