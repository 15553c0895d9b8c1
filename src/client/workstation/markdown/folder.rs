//! A folder that is kept level with a project, and what this machine remembers of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use ai_memory_core::error::{Error, Result as Checked};
use ai_memory_core::files;
use ai_memory_core::model::{Relation, digest};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::workstation::spool::Spool;

/// It names the project. A folder without it is new or not mounted, and so its files are not missing.
const MARKER: &str = ".ai-memory-wiki";

/// A file as it was when it and its memory were last alike. It holds none of their text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tracked {
    pub path: String,
    pub digests: BTreeMap<String, String>,
    /// With their targets' ids.
    pub links: BTreeSet<(Relation, String)>,
    /// The memory's, and the one that the file named, which may be another store's.
    pub revision: String,
    pub named_revision: Option<String>,
    /// Whether the user brought it here or asked for it, and so it may stay though it is private.
    pub is_wanted: bool,
}

pub struct Folder {
    pub root: PathBuf,
    /// By the memories' ids.
    pub tracked: BTreeMap<String, Tracked>,
    /// Whether nothing is to be written.
    pub is_dry: bool,
    state_file: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn project_of(root: &Path) -> Option<String> {
        files::read_text(&root.join(MARKER))
            .ok()
            .map(|name| name.trim().to_owned())
            .filter(|it| !it.is_empty())
    }

    pub fn open(root: &Path, project: &str, spool: &Spool, is_dry: bool) -> Result<Self> {
        let marked = Self::project_of(root);
        if !is_dry {
            std::fs::create_dir_all(root).with_context(|| format!("cannot make {}", root.display()))?;
        }
        let root = root.canonicalize().or_else(|_| std::path::absolute(root))?;
        let name = digest("ai-memory/wiki/v1", &[root.as_os_str().as_encoded_bytes(), project.as_bytes()]);
        let name = format!("wiki-{}", &name.to_hex()[..16]);
        let lock: Checked<File> =
            spool.try_lock(&name)?.ok_or_else(|| Error::conflict("another sync of this folder is running"));
        let mut folder = Self {
            state_file: spool.folder.join(name + ".json"),
            root,
            tracked: BTreeMap::new(),
            is_dry,
            _lock: lock?,
        };
        if marked.is_some() {
            let state =
                std::fs::read(&folder.state_file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            folder.tracked = state.unwrap_or_default();
        } else {
            folder.save()?;
            folder.write(MARKER, None, &format!("{project}\n"), false)?;
        }
        Ok(folder)
    }

    /// The paths of its Markdown files. In a dry run, the folder may not be there yet.
    pub fn files(&self) -> Result<Vec<String>> {
        if self.is_dry && !self.root.exists() { Ok(Vec::new()) } else { super::files_in(&self.root) }
    }

    pub fn save(&self) -> Result<()> {
        if self.is_dry {
            return Ok(());
        }
        Ok(files::replace_private(&self.state_file, &serde_json::to_vec(&self.tracked)?)?)
    }

    /// Fails unless it still holds `expected`, so that no edit made meanwhile is lost.
    fn unchanged(&self, path: &str, expected: Option<&str>) -> Result<PathBuf> {
        let file = self.root.join(path);
        let is_linked = file.ancestors().take_while(|it| *it != self.root).any(Path::is_symlink);
        ensure!(!is_linked, "it lies behind a symbolic link");
        let now = file.exists().then(|| super::read(&file)).transpose()?;
        ensure!(now.as_deref() == expected, "it changed during the sync; run that again");
        Ok(file)
    }

    pub fn write(&self, path: &str, expected: Option<&str>, text: &str, is_private: bool) -> Result<()> {
        let file = self.unchanged(path, expected)?;
        if self.is_dry { Ok(()) } else { Ok(files::replace(&file, text.as_bytes(), is_private)?) }
    }

    pub fn remove(&self, path: &str, expected: &str) -> Result<()> {
        let file = self.unchanged(path, Some(expected))?;
        if self.is_dry { Ok(()) } else { Ok(std::fs::remove_file(file)?) }
    }

    pub fn is_in_a_repository(&self) -> bool {
        ai_memory_core::config::project::repository_of(&self.root).is_some()
    }

    /// Only this folder, whatever else is staged. Says whether anything had changed.
    pub fn commit(&self, message: &str) -> Result<bool> {
        let git = |arguments: &[&str]| {
            let run = Command::new("git")
                .args(arguments)
                .current_dir(&self.root)
                .output()
                .context("cannot run git")?;
            ensure!(run.status.success(), "git failed: {}", String::from_utf8_lossy(&run.stderr).trim());
            Ok(run.stdout)
        };
        if !self.is_in_a_repository() {
            git(&["init", "--quiet"])?;
        }
        git(&["add", "--all", "--", "."])?;
        if git(&["status", "--porcelain", "--", "."])?.is_empty() {
            return Ok(false);
        }
        let nobody = ["-c", "user.name=ai-memory", "-c", "user.email=ai-memory@localhost"];
        let author = if git(&["config", "user.email"]).is_ok() { &[][..] } else { &nobody };
        git(&[author, &["commit", "--quiet", "--message", message, "--", "."]].concat()).map(|_| true)
    }
}
