//! Identifies a git repository, and caches its project on this machine.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use ai_memory_agents::sessions::repositories::RepositoryKeys;
use ai_memory_core::config::Config;
use ai_memory_core::files;
use ai_memory_core::model::{DEFAULT_NAMESPACE, EXPORT_NAMESPACES, digest, is_session_namespace, rules};
use serde::{Deserialize, Serialize};

use super::spool::Spool;

/// A git repository on this machine.
pub struct Repository {
    /// The top folder of the work tree.
    pub root: PathBuf,
    /// The `.git` folder that all of the repository's worktrees share.
    common_dir: PathBuf,
    /// The file that caches the repository's project for the configured store, so that an agent hook need not
    /// run git or ask the store.
    cache_file: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct CachedProject {
    project: String,
    /// The modification time of `.git/config` when this was cached. A different time means that the remote
    /// may have changed.
    configured_at: Option<SystemTime>,
    root_commit: Option<String>,
}

impl Repository {
    pub fn open(root: &Path, config: &Config) -> Self {
        let own_dir = root.join(".git");
        let shared = own_dir.is_file().then(|| git(root, &["rev-parse", "--git-common-dir"])).flatten();
        let common_dir = shared.and_then(|path| root.join(path).canonicalize().ok()).unwrap_or(own_dir);
        let mut repository = Self { root: root.to_owned(), common_dir, cache_file: None };
        let name = format!("repository-{}.json", repository.clone_key());
        repository.cache_file = Spool::open(config).ok().map(|spool| spool.folder.join(name));
        repository
    }

    /// Returns git's name for the work tree, if `git worktree add` made it.
    pub fn worktree_name(&self) -> Option<String> {
        let pointer = std::fs::read_to_string(self.root.join(".git")).ok()?;
        let own_dir = Path::new(pointer.trim().strip_prefix("gitdir: ")?);
        own_dir
            .parent()?
            .ends_with("worktrees")
            .then_some(own_dir.file_name()?.to_string_lossy().into_owned())
    }

    /// Returns a digest that identifies this clone. The creation time of `.git` distinguishes it from an
    /// earlier repository at the same path, and the inode lets the key survive a move.
    fn clone_key(&self) -> String {
        let folder = self.common_dir.metadata().ok();
        let made_at = folder.as_ref().and_then(|it| it.created().ok());
        #[cfg(unix)]
        let inode = folder.as_ref().filter(|_| made_at.is_some()).map(std::os::unix::fs::MetadataExt::ino);
        #[cfg(not(unix))]
        let inode: Option<u64> = None;
        let location = inode.map_or_else(|| self.common_dir.display().to_string(), |inode| inode.to_string());
        hash_key(&format!("{:?} {location} {made_at:?}", gethostname::gethostname()))
    }

    fn read_cache(&self) -> Option<CachedProject> {
        serde_json::from_slice(&std::fs::read(self.cache_file.as_ref()?).ok()?).ok()
    }

    fn config_mtime(&self) -> Option<SystemTime> {
        self.common_dir.join("config").metadata().and_then(|it| it.modified()).ok()
    }

    pub fn cached_project(&self) -> Option<String> {
        self.read_cache().map(|cached| cached.project)
    }

    /// Returns the cached project, unless the store must first be told of a possible new remote or a first
    /// commit.
    pub fn fresh_cached_project(&self) -> Option<String> {
        let cached = self.read_cache().filter(|cached| cached.configured_at == self.config_mtime())?;
        (cached.root_commit.is_some() || self.root_commit().is_none()).then_some(cached.project)
    }

    /// Caches the repository's project. Errors are ignored, since without the cache the store is simply asked
    /// again.
    pub fn cache_project(&self, project: &str, keys: &RepositoryKeys) {
        let project = project.to_owned();
        let root_commit = keys.root_commit.clone();
        let cached =
            serde_json::to_vec(&CachedProject { project, configured_at: self.config_mtime(), root_commit });
        for (file, cached) in self.cache_file.iter().zip(cached) {
            files::replace_private(file, &cached).ok();
        }
    }

    /// Returns the digests and candidate names with which the store finds or claims this repository's
    /// project.
    pub fn keys(&self) -> RepositoryKeys {
        let address = self.remote_address();
        let root_commit = self.root_commit().map(|id| hash_key(&id));
        let remote = (!address.is_empty()).then(|| hash_key(&address.join("/").to_lowercase()));
        let name = self.name_from(&address);
        let owner = address.iter().rev().nth(1).and_then(|owner| as_namespace(&format!("{owner}-{name}")));
        let own_key = root_commit.clone().or(remote.clone()).unwrap_or_else(|| self.clone_key());
        // Every project reads these namespaces, so no repository may claim one as its project.
        let is_reserved = name == DEFAULT_NAMESPACE || EXPORT_NAMESPACES.contains(&name.as_str());
        let names = [(!is_reserved).then(|| name.clone()), owner, Some(format!("{name}-{own_key:.6}"))];
        let names = names.into_iter().flatten().collect();
        RepositoryKeys {
            clone: Some(self.clone_key()),
            root_commit,
            remote,
            names,
            known_as: self.cached_project(),
        }
    }

    /// Returns the repository's name. Its project may be named differently, if another repository claimed
    /// this name first.
    pub fn name(&self) -> String {
        self.name_from(&self.remote_address())
    }

    fn name_from(&self, address: &[String]) -> String {
        // The folder names come from `common_dir`, so a worktree gets the name of its main folder. A bare
        // repository's `.git` suffix is dropped.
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

    /// Returns the id of the first commit. A shallow clone gives `None`, because git would report the oldest
    /// fetched commit instead.
    fn root_commit(&self) -> Option<String> {
        let is_whole = !self.common_dir.join("shallow").exists();
        is_whole.then(|| git(&self.root, &["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"]))?
    }

    /// Returns the host and path segments of `origin`, or else of the first remote. They are the same for SSH
    /// and HTTPS URLs, and empty if there is no remote.
    fn remote_address(&self) -> Vec<String> {
        let settings = git(&self.root, &["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
        let urls = settings.lines().filter_map(|line| line.split_once(' '));
        let url = urls.min_by_key(|(name, _)| *name != "remote.origin.url").map_or("", |(_, url)| url);
        let plain = match url::Url::parse(url).ok().filter(url::Url::has_host) {
            // The path is taken from the raw URL, because the parser would percent-encode spaces in it.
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

/// Hashes an identifying value, so that the store never learns a remote's address or a local path.
fn hash_key(fact: &str) -> String {
    digest("ai-memory/repository/v1", &[fact.as_bytes()]).to_hex()[..32].to_owned()
}

/// Converts a folder's or repository's name into one segment of a namespace. Returns `None` if the result
/// would not be valid.
pub fn as_namespace(name: &str) -> Option<String> {
    let name =
        Vec::from_iter(name.split(|c: char| c.is_whitespace() || c.is_control() || c == '\\')).join("-");
    (rules::namespace("namespace", &name).is_ok() && !is_session_namespace(&name)).then_some(name)
}

/// Runs git in `folder` and returns its trimmed output, or `None` if it fails.
pub fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let git = Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output().ok()?;
    git.status.success().then(|| String::from_utf8_lossy(&git.stdout).trim().to_owned())
}
