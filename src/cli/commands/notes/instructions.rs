//! The `write-rules` command (also `rules --target`), which writes notes to agents' instruction files.

use std::path::PathBuf;

use ai_memory_client::Client;
use ai_memory_client::workstation::markdown::instructions;
use ai_memory_core::model::{Classification, Scope, rules};
use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Invocation, NoteFilter, ProjectArg, current_checkout, render};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    /// A section of AGENTS.md
    AgentsMd,
    /// .cursor/rules/ai-memory-conventions.mdc
    Cursor,
    /// .claude/skills/ai-memory-*/SKILL.md
    Skills,
    /// AGENTS.md and Cursor's rules
    Both,
}

#[derive(Args)]
pub struct WriteRules {
    #[arg(long, required = true, value_delimiter = ',')]
    target: Vec<Target>,
    /// The file to write instead of AGENTS.md, such as CLAUDE.md
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    project_arg: ProjectArg,
    #[command(flatten)]
    filter: NoteFilter,
    /// Also include classified notes and, when using a daemon, your private notes
    #[arg(long)]
    include_private: bool,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(client: &Client, flags: WriteRules, invocation: &Invocation<'_>) -> Result<()> {
    let wants = |target| {
        flags.target.contains(&target) || (target != Target::Skills && flags.target.contains(&Target::Both))
    };
    rules::require(
        flags.output.is_none() || wants(Target::AgentsMd),
        "output",
        "is for the target agents-md",
    )?;
    rules::require(
        !flags.filter.include_resolved,
        "include_resolved",
        "agents are given only the rules that hold",
    )?;
    let root = current_checkout(client.config())?.root;
    let mut found = flags.filter.fetch_notes(client, &flags.project_arg).await?;
    found.retain(|it| it.note.r#type.is_some());
    let superseded =
        found.extract_if(.., |it| !it.note.superseded_by.is_empty() || it.note.feedback.is_some()).count();
    if superseded > 0 {
        render::print_warning(&format!(
            "{superseded} superseded notes are left out, counting those reported stale or wrong"
        ));
    }
    let inferred = found.extract_if(.., |it| it.note.inferred).count();
    if inferred > 0 {
        render::print_warning(&format!(
            "{inferred} inferred notes are left out; `notes confirm ID` takes one in"
        ));
    }
    let may_be_private = flags.include_private || client.local_app().is_some();
    let left_out = found
        .extract_if(.., |it| {
            (it.scope == Scope::Private && !may_be_private)
                || (it.classification > Some(Classification::Internal) && !flags.include_private)
        })
        .count();
    if left_out > 0 {
        render::print_warning(&format!(
            "{left_out} private or classified notes are left out; --include-private takes them"
        ));
    }
    // Put the oldest note first, so that a new note only adds lines at the end of a file.
    let notes = Vec::from_iter(found.into_iter().rev().map(|it| it.note));
    let mut outputs = Vec::new();
    if notes.is_empty() && inferred == 0 {
        render::print_warning("this project has no notes yet; `extract` finds some in your chats");
    }
    if wants(Target::AgentsMd) {
        let file = flags.output.as_ref().map_or(root.join("AGENTS.md"), ai_memory_core::files::expand_home);
        outputs.push(instructions::agents_md(file, &notes)?);
    }
    outputs.extend(wants(Target::Cursor).then(|| instructions::cursor_rules(&root, &notes)).transpose()?);
    outputs.extend(
        wants(Target::Skills)
            .then(|| instructions::skill_files(&root, &notes))
            .transpose()?
            .unwrap_or_default(),
    );
    // In a fresh clone, the files may hold a teammate's rules that this store has never seen. Do not
    // overwrite them with nothing.
    if notes.is_empty()
        && let Some(output) = outputs.iter().find(|output| output.has_rules())
    {
        let ever = NoteFilter { include_resolved: true, ..NoteFilter::default() }
            .fetch_notes(client, &flags.project_arg)
            .await?;
        let problem = format!(
            "{} has rules, and this store has no notes to put in their place; nothing was written",
            output.file.display()
        );
        anyhow::ensure!(
            ever.iter().any(|it| it.note.r#type.is_some()),
            ai_memory_core::error::Error::conflict(problem)
        );
    }
    let mut files = Vec::new();
    let mut text = String::new();
    for output in outputs {
        if let Some(outcome) = output.write(flags.dry_run)? {
            let file = output.file.strip_prefix(&root).unwrap_or(&output.file);
            text +=
                &format!("{}{outcome} {}\n", if flags.dry_run { "would be " } else { "" }, file.display());
            files.push(json!({ "file": output.file, "outcome": outcome }));
        }
    }
    if invocation.wants_json() {
        render::print_json(&json!({ "files": files, "dry_run": flags.dry_run }))
    } else {
        render::print(&text)
    }
}
