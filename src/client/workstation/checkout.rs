//! The folder that a client or an agent works in, and the project that the folder belongs to.

use std::path::{Path, PathBuf};

use ai_memory_agents::sessions::project_ref::WORKTREE_MARK;
use ai_memory_core::config::{self, Capture, Config, project};
use ai_memory_core::model::one_line;
use anyhow::Result;

use super::repository::{self, Repository, as_namespace};

/// A working folder, with its repository, project and capture settings.
pub struct Checkout {
    pub cwd: PathBuf,
    /// The root of the git repository, or else the folder whose settings file selects the project, or else
    /// `cwd`.
    pub root: PathBuf,
    pub capture: Capture,
    pub repository: Option<Repository>,
    selected_project: Option<String>,

    /// The namespace that was set explicitly: by `AI_MEMORY_DEFAULT_NAMESPACE`, or else a project's settings
    /// file, or else the configuration.
    pub explicit_namespace: Option<String>,
}

impl Checkout {
    pub fn discover(cwd: &Path, config: &Config) -> Result<Self> {
        // Symbolic links are resolved, because an agent and a shell may reach the same folder by different
        // paths.
        let cwd = if cfg!(unix) { cwd.canonicalize().ok() } else { None }.unwrap_or_else(|| cwd.to_owned());
        let (selected_project, file) = project::selected_in(&cwd)?.unzip();
        let selected_in = file.and_then(|file| file.parent().map(Path::to_owned));
        let capture = config.capture.clone();
        let repository = project::repository_of(&cwd).map(|root| Repository::open(root, config));
        let root =
            repository.as_ref().map(|it| it.root.clone()).or(selected_in).unwrap_or_else(|| cwd.clone());
        let configured = config.storage.default_namespace.clone();
        let explicit_namespace =
            config::variable("DEFAULT_NAMESPACE").or(selected_project.clone()).or(configured);
        Ok(Self { cwd, root, capture, repository, selected_project, explicit_namespace })
    }

    /// Restricts `capture` further by the settings files in this folder and the folders above it.
    pub fn with_capture_overrides(mut self) -> Result<Self> {
        for narrowing in project::narrowings_in(&self.cwd)? {
            self.capture.narrow(narrowing);
        }
        Ok(self)
    }

    /// Whether the folder is in a git repository or has its project selected by a settings file. Otherwise
    /// its project comes only from its name.
    pub fn is_in_project(&self) -> bool {
        self.repository.is_some() || self.selected_project.is_some()
    }

    /// Returns the project if it is known without asking the store. It is unknown only for a repository with
    /// no cached project.
    pub fn known_project(&self) -> Option<String> {
        let own =
            || self.repository.as_ref().map_or_else(|| Some(self.folder_name()), Repository::cached_project);
        self.explicit_namespace.clone().or_else(own)
    }

    /// Returns the root folder's name as a namespace. The home folder gets the default namespace, so that
    /// what is stored from there can be found from every project.
    fn folder_name(&self) -> String {
        let is_home = dirs::home_dir().and_then(|home| home.canonicalize().ok()).as_ref() == Some(&self.root);
        let name =
            self.root.file_name().filter(|_| !is_home).and_then(|name| as_namespace(&name.to_string_lossy()));
        name.unwrap_or_else(|| ai_memory_core::model::DEFAULT_NAMESPACE.to_owned())
    }

    /// Returns the working folder as the project's name followed by the path below the root. This is the same
    /// on every machine.
    pub fn portable_path(&self) -> String {
        let of_repository =
            || self.repository.as_ref().map(|it| it.cached_project().unwrap_or_else(|| it.name()));
        let name = self.selected_project.clone().or_else(of_repository).unwrap_or_else(|| self.folder_name());
        // Parallel worktrees are on different tasks, so each has its own handoffs.
        let worktree = self.repository.as_ref().and_then(Repository::worktree_name);
        let name =
            worktree.into_iter().fold(name, |name, worktree| format!("{name}{WORKTREE_MARK}{worktree}"));
        let below = self.cwd.strip_prefix(&self.root).into_iter().flatten();
        below.fold(name, |path, part| format!("{path}/{}", part.to_string_lossy()))
    }

    /// Returns a path relative to the checkout's root, or the absolute path if it lies outside.
    pub fn relative_path(&self, path: &Path) -> String {
        let path = self.absolute_path(path);
        path.strip_prefix(&self.root).unwrap_or(&path).to_string_lossy().replace('\\', "/")
    }

    /// Makes a path absolute, and resolves `~` and `..` without touching the file system. The file need not
    /// exist.
    pub fn absolute_path(&self, path: &Path) -> PathBuf {
        let mut plain = PathBuf::new();
        for part in self.cwd.join(ai_memory_core::files::expand_home(path)).components() {
            if part == std::path::Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
        }
        plain
    }

    /// Describes the repository's branch, latest commit and uncommitted files in one line.
    pub fn describe_git_state(&self) -> String {
        const MAX_FILES: usize = 30;
        let Some(status) = self.git(&["--no-optional-locks", "status", "--short"]) else {
            return "The folder is no git repository.".to_owned();
        };
        let branch = self.git(&["branch", "--show-current"]).filter(|name| !name.is_empty());
        let head = self.git(&["log", "-1", "--no-show-signature", "--format=%h %s"]);
        let mut changes = Vec::from_iter(status.lines().take(MAX_FILES).map(|line| one_line(line, 200)));
        let more = status.lines().count() - changes.len();
        changes.extend((more > 0).then(|| format!("and {more} more")));
        format!(
            "On {} at {}. Uncommitted: {}",
            branch.as_deref().unwrap_or("no branch"),
            head.as_deref().unwrap_or("no commit"),
            if changes.is_empty() { "nothing".to_owned() } else { changes.join(", ") }
        )
    }

    /// Runs git in the repository and returns its output. Returns `None` if git fails or there is no
    /// repository.
    pub fn git(&self, arguments: &[&str]) -> Option<String> {
        repository::git(&self.repository.as_ref()?.root, arguments)
    }
}
