//! The file with which a repository selects its project.
//!
//! It names a namespace and nothing else. Anyone can write a repository, so the file must not be
//! able to send a key or a memory to another daemon.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::read_toml;
use crate::model::rules;

pub const FILE: &str = ".ai-memory.toml";

#[derive(Deserialize)]
struct Selection {
    project: Option<String>,
}

/// The project of the nearest file that names one, in the current folder or above.
pub fn selected() -> Result<Option<String>> {
    for file in upwards(FILE).filter(|file| file.is_file()) {
        let Selection { project: Some(project) } = read_toml(&file, |_| ())? else {
            tracing::warn!("{} has no `project`, and so no effect", file.display());
            continue;
        };
        rules::namespace("project", &project).with_context(|| file.display().to_string())?;
        return Ok(Some(project));
    }
    Ok(None)
}

/// Selects a project at the root of the repository, or else here, and says in which file.
pub fn select(project: &str) -> Result<PathBuf> {
    rules::namespace("project", project)?;
    let root = upwards(".git").find(|git| git.exists()).and_then(|git| git.parent().map(Path::to_owned));
    let file = root.map_or_else(std::env::current_dir, Ok)?.join(FILE);
    let mut table: toml::Table = if file.exists() { read_toml(&file, |_| ())? } else { toml::Table::new() };
    table.insert("project".to_owned(), project.into());
    std::fs::write(&file, table.to_string()).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}

fn upwards(name: &str) -> impl Iterator<Item = PathBuf> {
    let here = std::env::current_dir().unwrap_or_default();
    here.ancestors().map(|folder| folder.join(name)).collect::<Vec<_>>().into_iter()
}
