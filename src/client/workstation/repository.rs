//! What identifies a git repository, and what this machine remembers of its project.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use ai_memory_agents::sessions::repositories::RepositoryKeys;
use ai_memory_core::config::Config;
use ai_memory_core::files;
use ai_memory_core::model::{DEFAULT_NAMESPACE, EXPORT_NAMESPACES, digest, is_backstage, rules};
use serde::{Deserialize, Serialize};

use super::spool::Spool;

pub struct Repository {
    /// The top of the work tree.
    pub root: PathBuf,
    /// The `.git` folder that all of its worktrees share.
    common_dir: PathBuf,
    /// Where its project in one store is remembered, so that a hook needs neither git nor the store.
    memo_file: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Memo {
    project: String,
    /// When git's settings had last changed, and with them perhaps the remote.
    configured_at: Option<SystemTime>,
    root_commit: Option<String>,
}

impl Repository {
    pub fn at(root: &Path, config: &Config) -> Self {
        let own_dir = root.join(".git");
        let shared = own_dir.is_file().then(|| git(root, &["rev-parse", "--git-common-dir"])).flatten();
        let common_dir = shared.and_then(|path| root.join(path).canonicalize().ok()).unwrap_or(own_dir);
        let mut repository = Self { root: root.to_owned(), common_dir, memo_file: None };
        let name = format!("repository-{}.json", repository.clone_key());
        repository.memo_file = Spool::of(config).ok().map(|spool| spool.folder.join(name));
        repository
    }

    /// Its time of making tells a new repository from the one that was at this path before, and outlasts a move.
    fn clone_key(&self) -> String {
        let folder = self.common_dir.metadata().ok();
        let made_at = folder.as_ref().and_then(|it| it.created().ok());
        #[cfg(unix)]
        let inode = folder.as_ref().filter(|_| made_at.is_some()).map(std::os::unix::fs::MetadataExt::ino);
        #[cfg(not(unix))]
        let inode: Option<u64> = None;
        let place = inode.map_or_else(|| self.common_dir.display().to_string(), |inode| inode.to_string());
        key_of(&format!("{:?} {place} {made_at:?}", gethostname::gethostname()))
    }

    fn memo(&self) -> Option<Memo> {
        serde_json::from_slice(&std::fs::read(self.memo_file.as_ref()?).ok()?).ok()
    }

    fn configured_at(&self) -> Option<SystemTime> {
        self.common_dir.join("config").metadata().and_then(|it| it.modified()).ok()
    }

    pub fn known_project(&self) -> Option<String> {
        self.memo().map(|memo| memo.project)
    }

    /// The known project, unless the store has yet to hear of a new remote or a first commit.
    pub fn settled_project(&self) -> Option<String> {
        let memo = self.memo().filter(|memo| memo.configured_at == self.configured_at())?;
        (memo.root_commit.is_some() || self.root_commit().is_none()).then_some(memo.project)
    }

    /// Without the memo, the store is only asked again.
    pub fn remember(&self, project: &str, keys: &RepositoryKeys) {
        let (project, root_commit) = (project.to_owned(), keys.root_commit.clone());
        let memo = serde_json::to_vec(&Memo { project, configured_at: self.configured_at(), root_commit });
        self.memo_file.iter().zip(memo).for_each(|(file, memo)| drop(files::replace_private(file, &memo)));
    }

    pub fn keys(&self) -> RepositoryKeys {
        let (address, root_commit) = (self.remote_address(), self.root_commit().map(|id| key_of(&id)));
        let remote = (!address.is_empty()).then(|| key_of(&address.join("/").to_lowercase()));
        let name = self.name_from(&address);
        let owner = address.iter().rev().nth(1).and_then(|owner| as_namespace(&format!("{owner}-{name}")));
        let own_key = root_commit.clone().or(remote.clone()).unwrap_or_else(|| self.clone_key());
        // Every project reads these namespaces, so none may be one repository's.
        let is_everyones = name == DEFAULT_NAMESPACE || EXPORT_NAMESPACES.contains(&name.as_str());
        let names = [(!is_everyones).then(|| name.clone()), owner, Some(format!("{name}-{own_key:.6}"))];
        let names = names.into_iter().flatten().collect();
        RepositoryKeys {
            clone: Some(self.clone_key()),
            root_commit,
            remote,
            names,
            known_as: self.known_project(),
        }
    }

    /// What the repository is called, though another may have claimed that as its project.
    pub fn name(&self) -> String {
        self.name_from(&self.remote_address())
    }

    fn name_from(&self, address: &[String]) -> String {
        // A worktree has the name of its main folder, and a bare repository is called `NAME.git`.
        let folders = self.common_dir.iter().rev().map(|name| name.to_string_lossy());
        let mut names = address
            .last()
            .map(Into::into)
            .into_iter()
            .chain(folders.filter(|it| it != ".git" && it != ".bare"));
        names
            .find_map(|name| as_namespace(name.trim_end_matches(".git")))
            .unwrap_or_else(|| "repository".to_owned())
    }

    /// A shallow clone does not have it, and git would name the oldest commit that it has.
    fn root_commit(&self) -> Option<String> {
        let is_whole = !self.common_dir.join("shallow").exists();
        is_whole.then(|| git(&self.root, &["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"]))?
    }

    /// The host and path of `origin`, or else of the first remote, alike over SSH and HTTPS. Empty if there is none.
    fn remote_address(&self) -> Vec<String> {
        let settings = git(&self.root, &["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
        let urls = settings.lines().filter_map(|line| line.split_once(' '));
        let url = urls.min_by_key(|(name, _)| *name != "remote.origin.url").map_or("", |(_, url)| url);
        let plain = match url::Url::parse(url).ok().filter(url::Url::has_host) {
            // The path is taken as it is written, since parsing would escape a blank in it.
            Some(parsed) => format!(
                "{}/{}",
                parsed.host_str().unwrap_or_default(),
                url.splitn(4, '/').nth(3).unwrap_or_default()
            ),
            None => url.split_once('@').map_or(url, |(_, address)| address).to_owned(),
        };
        let parts = plain.trim_end_matches(['/', '\\']).trim_end_matches(".git").split(['/', '\\', ':']);
        parts.filter(|part| !part.is_empty()).map(Into::into).collect()
    }
}

/// The store is told no address or path.
fn key_of(fact: &str) -> String {
    digest("ai-memory/repository/v1", &[fact.as_bytes()]).to_hex()[..32].to_owned()
}

/// A folder's or a repository's name as one segment of a namespace, if it can be one.
pub fn as_namespace(name: &str) -> Option<String> {
    let name =
        Vec::from_iter(name.split(|c: char| c.is_whitespace() || c.is_control() || c == '\\')).join("-");
    (rules::namespace("namespace", &name).is_ok() && !is_backstage(&name)).then_some(name)
}

/// `None` if it fails.
pub fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let git = Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output().ok()?;
    git.status.success().then(|| String::from_utf8_lossy(&git.stdout).trim().to_owned())
}
