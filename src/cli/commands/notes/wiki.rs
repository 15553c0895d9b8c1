//! `wiki`.

use std::path::PathBuf;

use ai_memory_client::Client;
use ai_memory_client::wiki::Privacy;
use ai_memory_client::workstation::markdown::folder::Folder;
use ai_memory_client::workstation::markdown::{foreign_notes, foreign_wiki};
use ai_memory_client::workstation::spool::Spool;
use ai_memory_core::files;
use ai_memory_core::model::rules;
use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use super::exchange::Intake;
use super::{InProject, Invocation, refuse_if_any, render};

#[derive(Subcommand)]
pub enum Wiki {
    /// Take the folder's edits into the project, and write the project's memories to the folder
    Sync {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        place: InProject,
        /// Commit the folder afterwards, in a new repository if it is in none
        #[arg(long)]
        git: bool,
        /// Write private memories, though the folder is in a repository or the store is a daemon's
        #[arg(long)]
        include_private: bool,
        /// Say what would change in the store and in the folder, and change nothing
        #[arg(long, conflicts_with = "git")]
        dry_run: bool,
    },
}

pub async fn run(
    client: &Client,
    Wiki::Sync { folder, place, git, include_private, dry_run }: Wiki,
    invocation: &Invocation<'_>,
) -> Result<()> {
    let (root, config) = (files::expand_home(folder), client.config());
    rules::require(!root.is_file(), "DIR", format_args!("{} is a file", root.display()))?;
    let marked = Folder::project_of(&root);
    if marked.is_none() && (foreign_notes::folder_at(&root).is_some() || foreign_wiki::is_at(&root)) {
        let only_read = "this folder is another tool's, so it is read and not written";
        rules::require(!git, "git", only_read)?;
        rules::require(!include_private, "include_private", only_read)?;
        render::print_warning(only_read);
        return Intake::at(place, dry_run).folder(client, &root, invocation).await;
    }
    let project = match marked {
        Some(project) => project,
        None => place.name(client, !dry_run).await?,
    };
    rules::namespace("project", &project)?;
    let is_agreed = place.project.iter().all(|named| *named == project);
    rules::require(
        is_agreed,
        "project",
        format_args!("this folder is of `{project}`; choose another folder"),
    )?;
    let mut folder = Folder::open(&root, &project, &Spool::of(config)?, dry_run)?;
    let is_shared = git || folder.is_in_a_repository() || client.local().is_none();
    let privacy = match (include_private, is_shared) {
        (true, _) => Privacy::AskedFor,
        (false, true) => Privacy::LeftOut,
        (false, false) => Privacy::Unshared,
    };
    let report = ai_memory_client::wiki::sync(client, &project, &mut folder, privacy).await?;
    let mut shown = json!(report);
    shown["project"] = project.as_str().into();
    if dry_run {
        shown["dry_run"] = true.into();
    }
    if git {
        shown["committed"] = folder.commit(&format!("Sync the memories of {project}"))?.into();
    }
    if !invocation.wants_json() {
        shown
            .as_object_mut()
            .into_iter()
            .for_each(|it| it.retain(|key, value| key != "problems" && *value != 0 && *value != json!([])));
        if report.private_left_out > 0 {
            render::print_warning(
                "others may read this folder, so private memories are left out; --include-private writes them",
            );
        }
    }
    render::show(&shown, invocation)?;
    refuse_if_any(&report.problems)
}
