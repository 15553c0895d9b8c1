//! A folder that is synced with a project, and the sync state that this machine keeps for it.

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

/// The file that names the folder's project. A folder without it is new or not mounted, so absent files must
/// not be taken for deletions.
const MARKER_FILE: &str = ".ai-memory-wiki";

/// The state of a file when it last matched its memory. It holds digests, and none of the text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrackedFile {
    pub path: String,
    pub digests: BTreeMap<String, String>,
    /// The file's links, with their targets resolved to ids.
    pub links: BTreeSet<(Relation, String)>,
    /// The memory's revision at that time. `named_revision` is the one in the file's front matter, which may
    /// come from another store.
    pub revision: String,
    pub named_revision: Option<String>,
    /// Whether the user added this file or asked for it. If so, it stays in the folder even though its memory
    /// is private.
    pub is_wanted: bool,
}

/// A synced folder. It holds a lock, so that only one sync of the folder runs at a time.
pub struct WikiFolder {
    pub root: PathBuf,
    /// The sync state of each file, by memory id.
    pub tracked: BTreeMap<String, TrackedFile>,
    /// Whether this is a dry run, in which nothing is written.
    pub is_dry_run: bool,
    state_file: PathBuf,
    _lock: File,
}

impl WikiFolder {
    pub fn project_of(root: &Path) -> Option<String> {
        files::read_text(&root.join(MARKER_FILE))
            .ok()
            .map(|name| name.trim().to_owned())
            .filter(|it| !it.is_empty())
    }

    pub fn open(root: &Path, project: &str, spool: &Spool, is_dry_run: bool) -> Result<Self> {
        let marked = Self::project_of(root);
        if !is_dry_run {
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
            is_dry_run,
            _lock: lock?,
        };
        if marked.is_some() {
            let state =
                std::fs::read(&folder.state_file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            folder.tracked = state.unwrap_or_default();
        } else {
            folder.save()?;
            folder.write(MARKER_FILE, None, &format!("{project}\n"), false)?;
        }
        Ok(folder)
    }

    /// Lists the folder's Markdown files. In a dry run the folder may not exist yet, and the list is then
    /// empty.
    pub fn files(&self) -> Result<Vec<String>> {
        if self.is_dry_run && !self.root.exists() { Ok(Vec::new()) } else { super::list_files(&self.root) }
    }

    pub fn save(&self) -> Result<()> {
        if self.is_dry_run {
            return Ok(());
        }
        Ok(files::replace_private(&self.state_file, &serde_json::to_vec(&self.tracked)?)?)
    }

    /// Returns a file's full path, after checking that it is not behind a symbolic link and still contains
    /// `expected`. This keeps a sync from overwriting an edit that was made while it ran.
    fn require_unchanged(&self, path: &str, expected: Option<&str>) -> Result<PathBuf> {
        let file = self.root.join(path);
        let is_linked = file.ancestors().take_while(|it| *it != self.root).any(Path::is_symlink);
        ensure!(!is_linked, "it lies behind a symbolic link");
        let now = file.exists().then(|| super::read(&file)).transpose()?;
        ensure!(now.as_deref() == expected, "it changed during the sync; run that again");
        Ok(file)
    }

    pub fn write(&self, path: &str, expected: Option<&str>, text: &str, is_private: bool) -> Result<()> {
        let file = self.require_unchanged(path, expected)?;
        if self.is_dry_run { Ok(()) } else { Ok(files::replace(&file, text.as_bytes(), is_private)?) }
    }

    pub fn remove(&self, path: &str, expected: &str) -> Result<()> {
        let file = self.require_unchanged(path, Some(expected))?;
        if self.is_dry_run { Ok(()) } else { Ok(std::fs::remove_file(file)?) }
    }

    pub fn is_in_repository(&self) -> bool {
        ai_memory_core::config::project::repository_of(&self.root).is_some()
    }

    /// Commits this folder to git, leaving out anything else that is staged. Returns whether there was
    /// anything to commit.
    pub fn git_commit(&self, message: &str) -> Result<bool> {
        let git = |arguments: &[&str]| {
            let run = Command::new("git")
                .args(arguments)
                .current_dir(&self.root)
                .output()
                .context("cannot run git")?;
            ensure!(run.status.success(), "git failed: {}", String::from_utf8_lossy(&run.stderr).trim());
            Ok(run.stdout)
        };
        if !self.is_in_repository() {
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
