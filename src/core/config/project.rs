//! The `.ai-memory.toml` file, with which a repository selects its project.
//!
//! The file names a namespace, and what agent hooks must not capture. A repository is untrusted, so the file
//! must not be able to send a key or a memory to another daemon.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::chats::Chats;
use super::read_toml;
use super::sessions::Narrowing;
use crate::model::rules;

pub const FILE: &str = ".ai-memory.toml";

/// The contents of the file. Each reader gives a strict type only to the table that it uses, so that a
/// mistake in `[capture]` or `[chats]` stops nothing else.
#[derive(Deserialize)]
struct Selection<C, H = IgnoredAny> {
    project: Option<String>,
    capture: Option<C>,
    chats: Option<H>,
}

fn files_over(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.ancestors().map(|folder| folder.join(FILE)).filter(|file| file.is_file())
}

/// Returns the project named by the nearest file that names one, in this folder or above, and that file's
/// path.
pub fn selected_in(folder: &Path) -> Result<Option<(String, PathBuf)>> {
    for file in files_over(folder) {
        // Warn of unknown keys, because a misspelt `[capture]` would otherwise silently exclude nothing.
        let warn = |key: &str| tracing::warn!("{}: `{key}` is no setting, and has no effect", file.display());
        match read_toml::<Selection<toml::Value, toml::Value>>(&file, warn)? {
            Selection { project: Some(project), .. } => {
                rules::namespace("project", &project).with_context(|| file.display().to_string())?;
                return Ok(Some((project, file)));
            }
            Selection { capture: None, chats: None, .. } => {
                tracing::warn!("{} has no `project`, and so no effect", file.display())
            }
            _ => {}
        }
    }
    Ok(None)
}

/// Returns the `[capture]` table of every file in this folder and above, so that a cloned repository cannot
/// undo its user's exclusions.
pub fn narrowings_in(folder: &Path) -> Result<Vec<Narrowing>> {
    files_over(folder)
        .filter_map(|file| read_toml::<Selection<Narrowing>>(&file, |_| ()).map(|it| it.capture).transpose())
        .collect()
}

/// Returns the `[chats]` table of the nearest file that has one.
pub fn chats_in(folder: &Path) -> Result<Chats> {
    let of_file = |file: PathBuf| {
        read_toml::<Selection<IgnoredAny, Chats>>(&file, |_| ()).map(|it| it.chats).transpose()
    };
    let found = files_over(folder).find_map(of_file).transpose();
    Ok(found
        .map_err(|why| crate::error::Error::invalid("chats", format_args!("{why:#}")))?
        .unwrap_or_default())
}

pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// Writes the project to the file at the repository's root, or else in the working folder, and returns the
/// file's path.
pub fn select(project: &str) -> Result<PathBuf> {
    rules::namespace("project", project)?;
    let here = std::env::current_dir()?;
    let file = repository_of(&here).unwrap_or(&here).join(FILE);
    let mut table: toml::Table = if file.exists() { read_toml(&file, |_| ())? } else { toml::Table::new() };
    table.insert("project".to_owned(), project.into());
    std::fs::write(&file, table.to_string()).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}
