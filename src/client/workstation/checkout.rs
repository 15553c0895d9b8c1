//! The folder that a client or an agent works in, and the project that it belongs to.

use std::path::{Path, PathBuf};

use ai_memory_core::config::{self, Capture, Config, project};
use ai_memory_core::model::one_line;
use anyhow::Result;

use super::repository::{self, Repository, as_namespace};

pub struct Checkout {
    pub cwd: PathBuf,
    /// Its repository, else the folder that selects its project, else itself.
    pub root: PathBuf,
    pub capture: Capture,
    pub repository: Option<Repository>,
    selected: Option<String>,

    /// The variable's, else the selected project, else the configured one.
    pub chosen_namespace: Option<String>,
}

impl Checkout {
    pub fn at(cwd: &Path, config: &Config) -> Result<Self> {
        // An agent and a shell may know one folder by different links.
        let cwd = if cfg!(unix) { cwd.canonicalize().ok() } else { None }.unwrap_or_else(|| cwd.to_owned());
        let (selected, file) = project::selected_in(&cwd)?.unzip();
        let (selected_in, capture) =
            (file.and_then(|file| file.parent().map(Path::to_owned)), config.capture.clone());
        let repository = project::repository_of(&cwd).map(|root| Repository::at(root, config));
        let root =
            repository.as_ref().map(|it| it.root.clone()).or(selected_in).unwrap_or_else(|| cwd.clone());
        let configured = config.storage.default_namespace.clone();
        let chosen_namespace = config::variable("DEFAULT_NAMESPACE").or(selected.clone()).or(configured);
        Ok(Self { cwd, root, capture, repository, selected, chosen_namespace })
    }

    /// With what its folders' files keep out of `capture`.
    pub fn narrowed(mut self) -> Result<Self> {
        project::narrowings_in(&self.cwd)?.into_iter().for_each(|narrowing| self.capture.narrow(narrowing));
        Ok(self)
    }

    /// Whether a repository or a file makes it a project, rather than only its name.
    pub fn is_in_a_project(&self) -> bool {
        self.repository.is_some() || self.selected.is_some()
    }

    /// Its project, unless it is a repository that the store has not been asked about.
    pub fn known_project(&self) -> Option<String> {
        let own =
            || self.repository.as_ref().map_or_else(|| Some(self.folder_name()), Repository::known_project);
        self.chosen_namespace.clone().or_else(own)
    }

    /// What is stored from the home folder is of no project, and so is to be found from all.
    fn folder_name(&self) -> String {
        let is_home = dirs::home_dir().and_then(|home| home.canonicalize().ok()).as_ref() == Some(&self.root);
        let name =
            self.root.file_name().filter(|_| !is_home).and_then(|name| as_namespace(&name.to_string_lossy()));
        name.unwrap_or_else(|| ai_memory_core::model::DEFAULT_NAMESPACE.to_owned())
    }

    /// Its path from the checkout's name on, which is alike on every machine.
    pub fn folder(&self) -> String {
        let of_repository =
            || self.repository.as_ref().map(|it| it.known_project().unwrap_or_else(|| it.name()));
        let name = self.selected.clone().or_else(of_repository).unwrap_or_else(|| self.folder_name());
        let below = self.cwd.strip_prefix(&self.root).into_iter().flatten();
        below.fold(name, |path, part| format!("{path}/{}", part.to_string_lossy()))
    }

    /// From the root on, if it lies there.
    pub fn relative(&self, path: &Path) -> String {
        let path = self.absolute(path);
        path.strip_prefix(&self.root).unwrap_or(&path).to_string_lossy().replace('\\', "/")
    }

    /// Without `..`. The file need not exist.
    pub fn absolute(&self, path: &Path) -> PathBuf {
        let mut plain = PathBuf::new();
        for part in self.cwd.join(ai_memory_core::files::expand_home(path)).components() {
            if part == std::path::Component::ParentDir { _ = plain.pop() } else { plain.push(part) }
        }
        plain
    }

    /// Where its repository stands.
    pub fn checkpoint(&self) -> String {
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

    /// `None` if it fails, or if this is no repository.
    pub fn git(&self, arguments: &[&str]) -> Option<String> {
        repository::git(&self.repository.as_ref()?.root, arguments)
    }
}
