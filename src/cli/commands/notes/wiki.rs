//! The `wiki sync` command, which syncs a project's memories with a folder of Markdown files.

use std::path::PathBuf;

use ai_memory_client::Client;
use ai_memory_client::wiki::PrivateMemories;
use ai_memory_client::workstation::markdown::folder::WikiFolder;
use ai_memory_client::workstation::markdown::{foreign_notes, foreign_wiki};
use ai_memory_client::workstation::spool::Spool;
use ai_memory_core::files;
use ai_memory_core::model::rules;
use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::exchange::NoteImportArgs;
use super::{Invocation, ProjectArg, fail_on_problems, render};

#[derive(Subcommand)]
pub enum Wiki {
    /// Import the folder's edits into the project, then write the project's memories to the folder
    Sync {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        project_arg: ProjectArg,
        /// Commit the folder afterwards, creating a Git repository if needed
        #[arg(long)]
        git: bool,
        /// Write private memories even if the folder is in a repository or the store is on a daemon
        #[arg(long)]
        include_private: bool,
        /// Say what would change in the store and in the folder, and change nothing
        #[arg(long, conflicts_with = "git")]
        dry_run: bool,
    },
}

pub async fn run(
    client: &Client,
    Wiki::Sync { folder, project_arg, git, include_private, dry_run }: Wiki,
    invocation: &Invocation<'_>,
) -> Result<()> {
    let root = files::expand_home(folder);
    let config = client.config();
    rules::require(!root.is_file(), "DIR", format_args!("{} is a file", root.display()))?;
    let marked = WikiFolder::project_of(&root);
    if marked.is_none()
        && (foreign_notes::find_folder(&root).is_some() || foreign_wiki::is_foreign_wiki(&root))
    {
        let only_read = "this folder is another tool's, so it is read and not written";
        rules::require(!git, "git", only_read)?;
        rules::require(!include_private, "include_private", only_read)?;
        render::print_warning(only_read);
        return NoteImportArgs::new(project_arg, dry_run).import_folder(client, &root, invocation).await;
    }
    let project = match marked {
        Some(project) => project,
        None => project_arg.resolve(client, !dry_run).await?,
    };
    rules::namespace("project", &project)?;
    let is_agreed = project_arg.project.iter().all(|named| *named == project);
    rules::require(
        is_agreed,
        "project",
        format_args!("this folder is of `{project}`; choose another folder"),
    )?;
    let mut folder = WikiFolder::open(&root, &project, &Spool::open(config)?, dry_run)?;
    let is_shared = git || folder.is_in_repository() || client.local_app().is_none();
    let privacy = match (include_private, is_shared) {
        (true, _) => PrivateMemories::Requested,
        (false, true) => PrivateMemories::Excluded,
        (false, false) => PrivateMemories::IncludedWhileUnshared,
    };
    let report = ai_memory_client::wiki::sync(client, &project, &mut folder, privacy).await?;
    let mut shown = json!(report);
    shown["project"] = project.as_str().into();
    if dry_run {
        shown["dry_run"] = true.into();
    }
    if git {
        shown["committed"] = folder.git_commit(&format!("Sync the memories of {project}"))?.into();
    }
    if !invocation.wants_json() {
        if let Some(it) = shown.as_object_mut() {
            it.retain(|key, value| key != "problems" && *value != 0 && *value != json!([]));
        }
        if report.private_left_out > 0 {
            render::print_warning(
                "others may read this folder, so private memories are left out; --include-private writes them",
            );
        }
    }
    render::show(&shown, invocation)?;
    fail_on_problems(&report.problems)
}
