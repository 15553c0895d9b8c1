//! The `governance` commands, which check an agent's next action against the rules, also as Claude Code's
//! PreToolUse hook.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ai_memory_client::Client;
use ai_memory_client::workstation::capture;
use ai_memory_core::config::StoreLocation;
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::{ActionKind, Object, apply_defaults, into_object};
use ai_memory_engine::governance::action_rules::{ActionDecision, CHECK_AGENT_ACTION, CheckActionResponse};
use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Value, json};

use super::rules;
use crate::output::render;
use crate::shared_flags::Invocation;
use crate::with_client;

/// How long the hook waits for the store before it denies the action. The hook must answer first, because an
/// agent treats a hook that times out as "allow".
const CHECK_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_SYMLINKS: usize = 40;

#[derive(Subcommand)]
pub enum GovernanceAction {
    /// Check whether the rules allow an action. The exit code is 4 if they refuse it
    CheckAction {
        /// Read Claude Code's PreToolUse input from stdin, and answer as its hook. The exit code is always 0
        #[arg(long, conflicts_with = "kind")]
        from_pretool_stdin: bool,
        /// The kind of action: bash, filesystem_write, network_request, process_spawn or custom
        #[arg(long, required_unless_present = "from_pretool_stdin")]
        kind: Option<ActionKind>,
        #[command(flatten)]
        subject: ActionArgs,
    },
    /// Enable the four built-in rules
    InstallDefaults {
        /// Confirm that the built-in rules should be enabled
        #[arg(long, required = true)]
        yes: bool,
    },
}

#[derive(Args, Serialize)]
pub struct ActionArgs {
    /// The command line, for --kind bash
    #[arg(long, allow_hyphen_values = true)]
    command: Option<String>,
    /// The file to be written, for --kind filesystem_write
    #[arg(long)]
    path: Option<String>,
    /// The host name, for --kind network_request
    #[arg(long)]
    host: Option<String>,
    /// The program, for --kind process_spawn
    #[arg(long)]
    binary: Option<String>,
    /// The name of the custom kind, for --kind custom
    #[arg(long)]
    custom_kind: Option<String>,
}

pub async fn run(action: GovernanceAction, invocation: &Invocation<'_>) -> Result<()> {
    match action {
        GovernanceAction::InstallDefaults { .. } => {
            rules::edit_rules(invocation, rules::seed_ids(), |rule| rule.enabled = true).await
        }
        GovernanceAction::CheckAction { kind: Some(kind), subject, .. } => {
            check(kind, into_object(json!(subject)), invocation).await
        }
        GovernanceAction::CheckAction { .. } => answer_as_hook(invocation).await,
    }
}

/// Checks an action against the rules and prints the decision. Fails if the action is denied.
pub async fn check(kind: ActionKind, action: Object, invocation: &Invocation<'_>) -> Result<()> {
    let answer = evaluate_action(kind, action, invocation).await?;
    if invocation.wants_json() {
        render::print_json(&answer)?;
    } else {
        render::show(&answer.decision, invocation)?;
    }
    match hook_permission(&answer) {
        Some(("deny", reason)) => Err(Error::new(Code::GovernanceRefused, reason).into()),
        _ => Ok(()),
    }
}

/// Converts a rule check's answer to a PreToolUse permission decision and its reason. `None` leaves the
/// decision to the agent's own settings.
fn hook_permission(answer: &CheckActionResponse) -> Option<(&'static str, String)> {
    let verdict = &answer.decision;
    let permission = match verdict.decision {
        ActionDecision::Allow => return None,
        ActionDecision::Warn => "ask",
        _ => "deny",
    };
    let reason = verdict.reason.as_deref().unwrap_or_default();
    let rule = verdict.rule_id.as_deref().unwrap_or_default();
    Some((permission, format!("{reason} (ai-memory rule {rule})")))
}

async fn answer_as_hook(invocation: &Invocation<'_>) -> Result<()> {
    let Some(tool_call) = capture::read_payload(std::io::stdin()).map(|it| parse_tool_call(&it?)).transpose()
    else {
        return Ok(());
    };
    let asking = async {
        let (kind, action) = tool_call?;
        // Require an existing store. A misspelt path would create a new one with no rules, which allows
        // everything.
        let config = invocation.config()?;
        if let (None, StoreLocation::Sqlite(file)) = (&config.url, config.store_location()?) {
            ensure!(file.exists(), "there is no store at {}", file.display());
        }
        evaluate_action(kind, action, invocation).await
    };
    let answer = tokio::time::timeout(CHECK_TIMEOUT, asking).await.context("the store does not answer");
    let unchecked = |cause: anyhow::Error| {
        Some(("deny", format!("ai-memory could not check this against its rules: {cause:#}")))
    };
    let Some((decision, reason)) = answer.flatten().map_or_else(unchecked, |answer| hook_permission(&answer))
    else {
        return Ok(());
    };
    let output = json!({ "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason });
    render::print(&format!("{}\n", json!({ "hookSpecificOutput": output })))
}

/// Converts a PreToolUse payload to the action to check. Returns `None` if the payload is not a tool call, or
/// if no kind of rule applies to the tool.
fn parse_tool_call(tool_call: &Value) -> Option<(ActionKind, Object)> {
    let input = &tool_call["tool_input"];
    let (kind, action) = match tool_call["tool_name"].as_str()? {
        // Treat any tool with a `command` input as a shell: `PowerShell` and `Monitor` run commands too, and
        // so may future tools.
        name if name == "Bash" || input["command"].is_string() => {
            (ActionKind::Bash, json!({ "command": input["command"] }))
        }
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
            let path = input.get("file_path").or(input.get("notebook_path"));
            (ActionKind::FilesystemWrite, json!({ "path": path, "cwd": tool_call["cwd"] }))
        }
        _ => return None,
    };
    Some((kind, into_object(action)))
}

/// Checks an action against the rules, after adding this machine's working directory and free disk space. A
/// path is checked both as given and with symlinks resolved, and the stricter answer wins.
async fn evaluate_action(
    kind: ActionKind,
    mut action: Object,
    invocation: &Invocation<'_>,
) -> Result<CheckActionResponse> {
    let here = std::env::current_dir().unwrap_or_default();
    let free = fs4::available_space(&here).ok().map(|bytes| bytes as f64 / f64::from(1 << 30));
    apply_defaults(&mut action, into_object(json!({ "cwd": here.to_string_lossy(), "disk_free_gib": free })));
    action.insert("kind".to_owned(), json!(kind));
    let text = |field| action.get(field).and_then(Value::as_str);
    let real_path = text("path").map(|path| {
        resolve_symlinks(
            &Path::new(text("cwd").unwrap_or_default()).join(files::expand_home(path)),
            MAX_SYMLINKS,
        )
    });
    let asking = async |client: &Client| {
        let mut answers = vec![client.call_with_input(CHECK_AGENT_ACTION, action.clone()).await?];
        if let Some(path) = real_path {
            action.insert("path".to_owned(), path.to_string_lossy().into());
            answers.push(client.call_with_input(CHECK_AGENT_ACTION, action).await?);
        }
        let strictness = |answer: &CheckActionResponse| {
            hook_permission(answer).map(|(permission, _)| permission == "deny")
        };
        answers.into_iter().max_by_key(strictness).context("nothing was checked")
    };
    with_client(invocation.config()?, false, asking).await
}

/// Like `Path::canonicalize`, except that neither the file nor a symlink's target needs to exist.
fn resolve_symlinks(path: &Path, links_left: usize) -> PathBuf {
    let (Some(folder), Some(name), Err(_)) = (path.parent(), path.file_name(), path.canonicalize()) else {
        return path.canonicalize().unwrap_or_else(|_| path.to_owned());
    };
    let folder = resolve_symlinks(folder, links_left);
    match folder.join(name).read_link() {
        Ok(target) if links_left > 0 => resolve_symlinks(&folder.join(target), links_left - 1),
        _ => folder.join(name),
    }
}
